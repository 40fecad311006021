"""The 50% horizon from success rates at several task lengths, with no assumed curve.

It is the longest length at which half of the tasks succeed. Very short tasks can be harder: a
learned agent may stall on one, and under a deadline one slow step has no others to make up for it.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import optimize

from .intervals import TRIM, Estimate, cosine, mean, ratio, wilson
from .success import success_rate


class SuccessCurve:
    """Success by length. Length 0 always succeeds.

    Args:
        results: For each length, its successes or its success rate, and how many tasks were played.

    Attributes:
        first: The index of the last length that is clearly above a half.
        last: That of the length from which all are clearly below, or else of the longest.
        closed: Whether there is such a length.
    """

    def __init__(self, results: Mapping[int, tuple[int | Estimate, int]]) -> None:
        self.lengths = np.array([0, *sorted(results)])
        rows = [(1.0, 1.0, 1.0, 1)]
        for length in sorted(results):
            won, tasks = results[length]
            rate = won if isinstance(won, Estimate) else wilson(won, tasks)
            rows.append((rate.value, rate.low, rate.high, tasks))
        self.rate, self.low, self.high, self.tasks = np.array(rows, float).T

        # The last length that isn't clearly below a half. Length 0 never is.
        doubtful = int(np.flatnonzero(self.high >= 0.5)[-1])
        self.closed = doubtful + 1 < len(self.lengths)
        self.last = doubtful + 1 if self.closed else doubtful
        self.first = int(np.flatnonzero(self.low[: self.last + 1] > 0.5)[-1])

    @classmethod
    def of(cls, played: Mapping[int, pd.DataFrame]) -> "SuccessCurve":
        """Make the curve from the records at each length, less those whose rate has no value."""
        results = {}
        for length, records in played.items():
            rate = success_rate(records, wilson=True)
            if rate.value is not None:
                results[length] = rate, int(records["success"].count())
        return cls(results)

    def horizon(self) -> Estimate:
        """The 50% horizon. Its interval holds the lengths at which a half isn't rejected."""
        if self.first == self.last:
            return Estimate(low=float(self.lengths[-1]))
        low = self._length_at(self.first, _share_to_half(self.low, self.first)) or None
        high = None
        if self.closed:
            high = self._length_at(self.last - 1, _share_to_half(self.high, self.last - 1))
        place = self.crossing()
        value = self._length_at(*place) if place else None
        if not value:  # A crossing at length 0 means that nothing succeeded: only a bound is left.
            return Estimate(None, low, high)
        return Estimate(value, low and min(low, value), high and max(high, value))

    def crossing(self) -> tuple[int, float] | None:
        """Where the isotonic (never rising) fit to the rates falls to a half, or None.

        Returns the index of the length before that, and the share of the way to the next.
        """
        # What comes before the highest rate is the rise on very short tasks.
        earliest = max(self.first, 1)
        peak = earliest + int(self.rate[earliest : self.last + 1].argmax())
        window = slice(peak, self.last + 1) if self.rate[peak] > 0.5 else slice(0, 2)
        rates = optimize.isotonic_regression(
            self.rate[window], weights=self.tasks[window], increasing=False
        ).x
        under = np.flatnonzero(rates <= 0.5)
        if not len(under):
            return None
        before = int(under[0]) - 1
        return window.start + before, _share_to_half(rates, before)

    @property
    def rises(self) -> bool:
        """Whether some length clearly succeeds more often than a shorter one."""
        return bool((self.low[1:] > np.minimum.accumulate(self.high)[:-1]).any())

    def _length_at(self, index: int, share: float) -> float:
        """The length that lies this share of the way from the one at ``index`` to the next."""
        shorter, longer = self.lengths[index : index + 2]
        return float(shorter + share * (longer - shorter))


def _share_to_half(rates: np.ndarray, index: int) -> float:
    """The share of the way from ``index`` to the next at which the success rate is a half.

    It interpolates the log of the rate, as for a constant hazard between the two.
    """
    before, after = rates[index : index + 2]
    return math.log(before / 0.5) / math.log(before / after) if after > 0 else 0.0


def point(horizon: Estimate) -> float:
    """One number for a horizon: its value, or else its lower bound, or else 0."""
    return horizon.value or horizon.low or 0.0


def score(horizon: Estimate, floor: float, best: float, longest: int) -> Estimate:
    """Rescale log(1 + horizon) so that ``floor`` scores 0 and ``best`` scores 1.

    A horizon whose lower bound is the ``longest`` task counts as exactly that.
    """
    value, low, high = horizon
    if low is None and high is not None:  # It is at least 0, and may be 0 itself.
        value = value or 0.0
        low = 0.0
    if low == longest:
        value = high = low

    def scaled(length: float | None) -> float | None:
        if length is None:
            return None
        return (math.log1p(length) - math.log1p(floor)) / (math.log1p(best) - math.log1p(floor))

    return Estimate(scaled(value), scaled(low), scaled(high))


def horizon_ratio(a: Estimate, b: Estimate, parts_a: pd.Series, parts_b: pd.Series) -> Estimate:
    """One horizon over another, with an interval that allows for their shared tasks.

    ``parts_a`` and ``parts_b`` hold each task's outcome by seed. Their correlation stands for that
    of the horizons.
    """
    correlation = cosine(parts_a - parts_a.mean(), parts_b - parts_b.mean())
    # Agents that agreed on every task here may differ on a few that weren't played.
    return ratio(a, b, correlation * len(parts_a) / (len(parts_a) + 4))


def horizon_over_seeds(members: Sequence[Estimate]) -> Estimate:
    """Join the training seeds' horizons by the interquartile mean of log(1 + horizon).

    The result is only a lower bound if a seed that isn't trimmed from the top has only that.
    """
    if not any(map(point, members)):
        return Estimate(high=max(member.high or 0.0 for member in members))
    ordered = sorted(members, key=point)
    logs = [math.log1p(point(member)) for member in ordered]
    margins = []  # The longer arm of each seed's own interval.
    for member, centre in zip(ordered, logs, strict=True):
        ends = [end for end in (member.low, member.high) if end is not None]
        margins.append(max(abs(math.log1p(end) - centre) for end in ends))
    joined = mean(logs, TRIM, float(np.mean(margins)))
    value, low, high = (max(math.expm1(end), 0.0) for end in joined)
    kept = ordered[: len(ordered) - int(TRIM * len(ordered))]
    if any(member.value is None and member.high is None for member in kept):
        return Estimate(low=point(ordered[0]) if len(set(logs)) == 1 else low)
    return Estimate(value, low, high)
