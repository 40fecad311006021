"""95% intervals that need no knowledge of records: shares, means, ratios and trimmed means."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from ..words import estimate

Z = float(special.ndtri(0.975))
TRIM = 0.25


class Estimate(NamedTuple):
    """A value and its 95% interval. What is unknown is None, so a bound has only one end."""

    value: Any = None
    low: Any = None
    high: Any = None

    @classmethod
    def read(cls, entry: Mapping[str, Any], key: str) -> "Estimate":
        """Take ``key``, ``key_low`` and ``key_high`` from an entry: the inverse of `fields`."""
        return cls(*map(entry.get, cls().fields(key)))

    def fields(self, key: str) -> dict[str, Any]:
        return {key: self.value, f"{key}_low": self.low, f"{key}_high": self.high}

    def holds(self, truth: float) -> bool:
        """Whether the interval holds this number. An end that is unknown is open."""
        return (self.low is None or self.low <= truth) and (self.high is None or truth <= self.high)

    def or_nan(self) -> "Estimate":
        """The same estimate with NaN for None, as a table has it."""
        return Estimate(*(math.nan if end is None else end for end in self))

    def __str__(self) -> str:
        return estimate(*self)


def t_critical(count: float) -> float:
    """Student's t for a 95% interval from ``count`` clusters: count − 1 degrees of freedom."""
    return float(special.stdtrit(max(count - 1, 1), 0.975))


def t_test(statistic: float, count: float) -> float:
    """The two-sided p-value that goes with ``t_critical``."""
    return float(2 * special.stdtr(max(count - 1, 1), -abs(statistic)))


def jeffreys(rate: float, trials: float) -> Estimate:
    """Jeffreys' interval for a rate: the middle 95% of Beta(events + ½, non-events + ½).

    At a rate of 0 or 1 it is the exact one-sided 95% bound.
    """
    if rate == 0:
        return Estimate(0.0, 0.0, -math.expm1(math.log(0.05) / trials))
    if rate == 1:
        return Estimate(1.0, 0.05 ** (1 / trials), 1.0)
    low, high = special.betaincinv(rate * trials + 0.5, (1 - rate) * trials + 0.5, [0.025, 0.975])
    return Estimate(rate, min(float(low), rate), max(float(high), rate))


def wilson(wins: float, tasks: float) -> Estimate:
    """Wilson's score interval. The counts need not be whole."""
    share = float(wins / tasks)
    centre = (wins + Z**2 / 2) / (tasks + Z**2)
    margin = Z * math.sqrt(max(tasks * share * (1 - share), 0) + Z**2 / 4) / (tasks + Z**2)
    low = 0.0 if share <= 0 else float(centre - margin)
    high = 1.0 if share >= 1 else float(centre + margin)
    return Estimate(share, low, high)


def mean(values: ArrayLike, trim: float = 0, margin: float = 0) -> Estimate:
    """The mean with Student's interval, or with ``trim`` cut from each end, Tukey–McLaughlin's.

    ``margin`` is the half-width of a source of error that the spread of the values doesn't show.
    """
    ordered = np.sort(values)
    trimmed = int(trim * len(ordered))
    kept = ordered[trimmed : len(ordered) - trimmed]
    winsorised = ordered.clip(kept[0], kept[-1])
    variance = winsorised.var() * len(ordered) / len(kept) / (len(kept) - 1)
    centre = float(kept.mean())
    margin = math.hypot(t_critical(len(kept)) * math.sqrt(variance), margin)
    return Estimate(centre, centre - margin, centre + margin)


def interquartile_mean(members: Sequence[Estimate]) -> Estimate:
    """The mean of the middle half, as rliable defines it. Under four values, it is their mean.

    The members play the same tasks, so their spread doesn't show that luck, and it is added.
    """
    values, lows, highs = np.transpose(members)
    return mean(values, TRIM, float(np.mean(highs - lows)) / 2)


def ratio(a: Estimate, b: Estimate, correlation: float = 0) -> Estimate:
    """``a`` over ``b``, by Zou and Donner's method (MOVER), which keeps each interval's skew.

    If any of the six numbers is 0 or unknown, each end is just that of ``a`` over the opposite end
    of ``b``, where both are there.
    """
    if not (all(a) and all(b)):
        ends = zip(a, (b.value, b.high, b.low), strict=True)
        return Estimate(*(top / bottom if top and bottom else None for top, bottom in ends))
    # How far each estimate's interval can move the log of the ratio: down, and then up.
    by_top = np.log([a.value / a.low, a.high / a.value])
    by_bottom = np.log([b.high / b.value, b.value / b.low])
    squares = by_top**2 + by_bottom**2 - 2 * correlation * by_top * by_bottom
    down, up = np.sqrt(np.maximum(squares, 0))
    value = a.value / b.value
    return Estimate(value, value * math.exp(-down), value * math.exp(up))


def difference(a: Estimate, b: Estimate) -> Estimate:
    """``a`` less ``b``, for independent estimates, by Zou and Donner's method (MOVER)."""
    if None in (*a, *b):
        return Estimate()
    value = a.value - b.value
    down = math.hypot(a.value - a.low, b.high - b.value)
    up = math.hypot(a.high - a.value, b.value - b.low)
    return Estimate(value, value - down, value + up)


def cosine(u: np.ndarray | pd.Series, v: np.ndarray | pd.Series) -> float:
    """Cosine similarity. Of each task's influence on two estimates, it is their correlation."""
    scale = math.sqrt((u**2).sum() * (v**2).sum())
    return float((u * v).sum() / scale) if scale else 0.0


def probability_of_improvement(x: np.ndarray, y: np.ndarray) -> Estimate:
    """The chance that a draw from ``x`` is above one from ``y``. A tie counts a half.

    The value is rliable's. The interval is Newcombe's (2006, method 5) with a continuity
    correction, because a bootstrap says 1 to 1 whenever three seeds all beat three others.
    """
    from scipy import optimize  # Slow to import, and eval doesn't need it.

    value = float(np.sign(np.subtract.outer(x, y)).mean() + 1) / 2
    others = (len(x) + len(y)) / 2 - 1
    pairs = len(x) * len(y)

    def excess(p: float) -> float:
        """Above 0 where a true chance of p is rejected. The interval's ends are its roots."""
        variance = p * (1 - p) * (1 + others * ((1 - p) / (2 - p) + p / (1 + p)))
        return abs(p - value) - 0.5 / pairs - Z * math.sqrt(variance / pairs)

    def end_towards(limit: float) -> float:
        return limit if excess(limit) <= 0 else optimize.brentq(excess, value, limit)

    return Estimate(value, end_towards(0.0), end_towards(1.0))
