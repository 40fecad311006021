"""An experiment's claims and plot, measured from its records."""

import math
import sys
from typing import Any

import pandas as pd

from ...analysis.estimators.hazard import count
from ...analysis.estimators.intervals import Estimate
from ...analysis.estimators.measures import Point, Sample
from ...runner.driver import first_error
from .definition import Experiment, describe, points
from .formulas import Formula


def verdict(found: Estimate, above: float, below: float) -> str:
    """A claim holds if the whole interval is in its range, and fails if none of it is."""
    low = -sys.float_info.max if found.low is None else found.low
    high = sys.float_info.max if found.high is None else found.high
    if above < low and high < below:
        return "holds"
    return "fails" if high <= above or low >= below else "undecided"


def conclude(experiment: Experiment, played: list[pd.DataFrame]) -> dict[str, Any]:
    """``played`` holds each cell's records, with their ``task`` and ``checkpoint`` from 0."""
    cells = zip((cell.point for cell in experiment.cells), played, strict=True)
    seeds = experiment.vary.get("seed", []) if experiment.train else []
    sample = Sample(list(cells), experiment.episodes, seeds)

    def measured(formula: Formula, point: Point) -> Estimate:
        return sample.estimate(formula.evaluate(point, sample.measure))

    claims, lines = [], []
    for stated in experiment.claims:
        limits = {"above": stated.above, "below": stated.below}
        claims += [
            {"text": stated.text, "for": describe(point), "formula": stated.value}
            | {key: x if math.isfinite(x) else None for key, x in limits.items()}
            | (found := measured(experiment.formula(stated.value), point)).fields("value")
            | {"verdict": verdict(found, **limits)}
            for point in points(experiment.variables, stated.each)
        ]
    if plot := experiment.plot:
        lines = [
            {"line": name, "x": x, **measured(formula, point | {plot.x: x}).fields("value")}
            for name, (formula, point) in experiment.lines(plot).items()
            for x in plot.at
        ]
    counts = pd.DataFrame(map(count, played)).sum().rename({"episodes": "tasks"}).to_dict()
    reason = next(filter(None, map(first_error, played)), None)
    head = {"name": experiment.name, "note": experiment.note, **counts, "reason": reason}
    return head | {"claims": claims, "plot": lines}
