"""An experiment's claims and plot, measured from its records."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...analysis.estimators.intervals import Estimate
from ...analysis.estimators.measures import Point, Sample
from ..losses import has_lost_episodes
from .definition import Claim, Experiment, PlotSpec, describe, points
from .formulas import Formula


def verdict(found: Estimate, above: float, below: float) -> str:
    """A claim holds if the whole interval is in its range, and fails if none of it is."""
    # An end that is unknown may be anywhere, but it is still inside a range with no such end.
    low = -sys.float_info.max if found.low is None else found.low
    high = sys.float_info.max if found.high is None else found.high
    if above < low and high < below:
        return "holds"
    if high <= above or low >= below:
        return "fails"
    return "undecided"


def judge(experiment: Experiment, played: Sequence[pd.DataFrame]) -> dict[str, Any]:
    """The verdict on each of an experiment's claims, and its plot's values.

    ``played`` holds each combination's records, with their ``task`` and ``checkpoint``.
    """
    evidence = _Evidence(experiment, played)
    claims = []
    for claim in experiment.claims:
        for point in points(experiment.variables, claim.each):
            found = evidence.estimate(experiment.formula(claim.value), point)
            claims.append(_judged(claim, point, found))
    plot = _plotted(experiment, experiment.plot, evidence) if experiment.plot else []
    return {"claims": claims, "plot": plot}


class _Evidence:
    """An experiment's records. ``lost`` has the combinations of which nothing is measured."""

    def __init__(self, experiment: Experiment, played: Sequence[pd.DataFrame]) -> None:
        cells = [
            (combination.point, records)
            for combination, records in zip(experiment.combinations, played, strict=True)
        ]
        train_seeds = experiment.vary.get("seed", []) if experiment.train else []
        self._sample = Sample(cells, experiment.episodes, train_seeds)
        self.lost = [point for point, records in cells if has_lost_episodes(records)]

    def estimate(self, formula: Formula, point: Point) -> Estimate:
        return self._sample.estimate(formula.evaluate(point, self._measure))

    def _measure(self, name: str, numbers: tuple[float, ...], chosen: Point) -> np.ndarray:
        """A measure's value and bootstrap draws. All are NaN if it takes in a lost combination."""
        draws = self._sample.measure(name, numbers, chosen)
        for point in self.lost:
            # A variable that isn't chosen is pooled, and so matches any value.
            if all(chosen.get(key, value) == value for key, value in point.items()):
                return np.full_like(draws, np.nan)
        return draws


def _judged(claim: Claim, point: Point, found: Estimate) -> dict[str, Any]:
    return {
        "text": claim.text,
        "for": describe(point),
        "formula": claim.value,
        "above": claim.above if math.isfinite(claim.above) else None,
        "below": claim.below if math.isfinite(claim.below) else None,
        **found.fields("value"),
        "verdict": verdict(found, claim.above, claim.below),
    }


def _plotted(experiment: Experiment, plot: PlotSpec, evidence: _Evidence) -> list[dict[str, Any]]:
    found = []
    for name, (formula, point) in experiment.lines(plot).items():
        for x in plot.at:
            value = evidence.estimate(formula, point | {plot.x: x})
            found.append({"line": name, "x": x, **value.fields("value")})
    return found
