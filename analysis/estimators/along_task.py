"""Hazard by position in tasks that go on after a mistake, and a test of whether it is constant."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..words import p_value
from .clusters import codes, effective_count, rank
from .columns import numbers
from .intervals import t_test
from .marks import StepMarks
from .shapes import ALPHA, MIN_CLUSTERS

_SPANS = 10


def hazard_by_span(marks: StepMarks) -> list[dict[str, Any]]:
    """The share of steps that were wrong, in each of up to ten equal spans of the task."""
    edges = np.unique(np.linspace(0, marks.step.max(), _SPANS + 1).round().astype(int))
    rows = []
    for start, end in pairwise(edges.tolist()):
        rate = marks.rate((marks.step > start) & (marks.step <= end))
        value, low, high = rate.estimate()
        rows.append(
            {
                "first_step": start + 1,
                "last_step": end,
                "mistakes": int(rate.events.sum()),
                "exposure": int(rate.trials.sum()),
                "hazard": value or None,
                "low": low or None,
                "high": high,
            }
        )
    return rows


def constant_share(marks: StepMarks) -> dict[str, Any]:
    """Test that every place in the task has the same hazard.

    There are two score tests: for a trend along the task, and for a bend, where the middle differs
    from the ends. Their variance comes from the clusters, so runs of mistakes don't pass for
    either. ``p`` is the smaller of their p-values, doubled (Bonferroni).
    """
    obstacle = _obstacle(marks)
    if obstacle:
        sentence = f"Whether hazard is constant can't be tested: {obstacle}."
        return {"verdict": None, "p": None, "sentence": sentence}

    # Compare only within tasks of one length, since longer tasks may have harder steps.
    length = codes(pd.Series(numbers(marks.tasks, "length")).fillna(0))
    stratum = rank(length[marks.row])
    from_middle = _centred(marks.step, stratum)
    residual = _centred(marks.wrong, stratum)
    cluster = rank(marks.cluster)
    clusters = effective_count(np.bincount(cluster))
    trend = _t_statistic(np.bincount(cluster, from_middle * residual))
    bend = _t_statistic(np.bincount(cluster, _centred(from_middle**2, stratum) * residual))
    p = min(2 * t_test(max(abs(trend), abs(bend)), clusters), 1.0)

    if p < ALPHA and abs(bend) > abs(trend):
        distance = np.abs(from_middle)
        is_middle = distance < distance.mean()
        middle = marks.rate(is_middle).estimate()
        ends = marks.rate(~is_middle).estimate()
        sentence = (
            f"Hazard is not constant: it is {middle} in the middle of the task and {ends} towards "
            f"its ends ({p_value(p)})."
        )
        return {"verdict": "uneven", "p": p, "sentence": sentence}

    early = marks.rate(from_middle <= 0).estimate()
    late = marks.rate(from_middle > 0).estimate()
    evidence = f"it is {early} in the first half of the task and {late} in the second"
    if p >= ALPHA:
        sentence = f"A constant hazard is not rejected: {evidence} ({p_value(p)})."
        return {"verdict": "not rejected", "p": p, "sentence": sentence}
    verdict = "rising" if trend > 0 else "falling"
    sentence = f"Hazard is {verdict}: {evidence} ({p_value(p)})."
    return {"verdict": verdict, "p": p, "sentence": sentence}


def _obstacle(marks: StepMarks) -> str | None:
    if marks.step.max() == 1:
        return "no task has a second step"
    with_mistakes = len(np.unique(marks.cluster[marks.wrong]))
    with_right_steps = len(np.unique(marks.cluster[~marks.wrong]))
    if min(with_mistakes, with_right_steps) < MIN_CLUSTERS:
        return f"fewer than {MIN_CLUSTERS} independent tasks have mistakes, or have right steps"
    return None


def _centred(values: np.ndarray, stratum: np.ndarray) -> np.ndarray:
    """Each value less the mean of its stratum."""
    return values - (np.bincount(stratum, values) / np.bincount(stratum))[stratum]


def _t_statistic(scores: np.ndarray) -> float:
    """Student's statistic for a mean score of 0. It is infinite if all have one other score."""
    mean = float(scores.mean())
    if math.isclose(mean, 0, abs_tol=1e-9):
        return 0.0
    error = float(scores.std(ddof=1)) / math.sqrt(len(scores))
    return mean / error if error else math.copysign(math.inf, mean)
