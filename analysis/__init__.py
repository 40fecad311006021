"""Horizons, hazards and trends from tables of runs. Data frames go in and come out.

`read_runs` reads files and run folders, and `analyze` does all that ``longtask analyze`` does.
The other functions each give one estimate quickly.
"""

from .estimators.bias_variance import incoherence
from .estimators.forgetting import forgetting
from .estimators.halving import Halving, halving_time
from .estimators.hazard import Hazard, HazardRatio, hazard, hazard_by, hazard_ratio
from .estimators.repeats import pass_at_k
from .estimators.survival import kaplan_meier
from .readers.dates import read_dates
from .readers.reading import read_runs
from .study import Analysis, analyze

__all__ = [
    "Analysis",
    "Halving",
    "Hazard",
    "HazardRatio",
    "analyze",
    "forgetting",
    "halving_time",
    "hazard",
    "hazard_by",
    "hazard_ratio",
    "incoherence",
    "kaplan_meier",
    "pass_at_k",
    "read_dates",
    "read_runs",
]
