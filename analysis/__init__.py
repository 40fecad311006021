"""Horizons, hazards and trends from tables of runs. Data frames go in and come out.

`read_runs` reads files and run folders, and `analyze` does all that ``longtask analyze`` does.
The other functions each give one estimate quickly.
"""

from .dates import read_dates
from .halving import Halving, halving_time
from .hazard import Hazard, HazardRatio, hazard, hazard_by, hazard_ratio
from .reading import read_runs
from .repeats import incoherence, pass_at_k
from .study import Analysis, analyze
from .survival import kaplan_meier

__all__ = [
    "Analysis",
    "Halving",
    "Hazard",
    "HazardRatio",
    "analyze",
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
