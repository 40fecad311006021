"""The search for the 50% horizon: which task lengths an agent plays.

Hazard need not be constant here. A few questions are free, part of the time allowed is fixed, and
a slow agent runs out of time near the end of a task of any length. So a hazard that is measured at
one length doesn't give the horizon, and a rule that picked that length would move the answer.

Instead, success is measured at lengths on both sides of the horizon. Each length has a fixed
list of tasks, so its success rate is the same whether or not, and whenever, it is played. The
search only decides which rates are worth looking up.
"""

import math
from itertools import pairwise

from ...analysis.estimators.lengths import SuccessCurve

STRIDE = 4
"""The most that one move on the ladder changes the length by."""
_CLIFF = 0.3
"""A constant hazard loses about 0.12 from rung to rung. A larger drop is looked at more closely."""


def rungs(longest: int) -> list[int]:
    """1, 2, 3, 4, 6, 8, 11, 16, ...: two to each doubling."""
    lengths = {round(2 ** (half / 2)) for half in range(2 * longest.bit_length())}
    return sorted({length for length in lengths if length * 1.15 < longest} | {longest})


def nearest(lengths: list[int], guess: float) -> int:
    return min(lengths, key=lambda length: abs(math.log(length / max(guess, 0.5))))


def next_length(curve: SuccessCurve, longest: int) -> int | None:
    """The length to play next, or None when the horizon is pinned down."""
    start = curve.lengths[curve.first]
    end = curve.lengths[curve.last] if curve.closed else longest + 1
    if open_rungs := [x for x in rungs(longest) if start < x < end and x not in curve.lengths]:
        return nearest(open_rungs, guess(curve))
    for a, b in pairwise(range(curve.first, curve.last + 1)):
        shorter, longer = curve.lengths[[a, b]]
        if longer - shorter > 1 and curve.rate[a] - curve.rate[b] > _CLIFF:
            return int(shorter + longer) // 2
    return None


def guess(curve: SuccessCurve) -> float:
    """Where a constant hazard would put the horizon, going by the rate nearest a half."""
    rates = (curve.rate * curve.tasks + 0.5) / (curve.tasks + 1)
    index = min(range(max(curve.first, 1), curve.last + 1), key=lambda i: abs(rates[i] - 0.5))
    factor = math.log(0.5) / math.log(rates[index])
    return curve.lengths[index] * min(max(factor, 1 / STRIDE), STRIDE)
