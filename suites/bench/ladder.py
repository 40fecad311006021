"""The search for the 50% horizon: which task lengths an agent plays.

Hazard need not be constant here. A few questions are free, part of the time allowed is fixed, and
a slow agent runs out of time near the end of a task of any length. So a hazard that is measured at
one length doesn't give the horizon, and a rule that picked that length would move the answer.

Instead, success is measured at lengths on both sides of the horizon. Each length has a fixed
list of tasks, so its success rate is the same whether or not, and whenever, it is played. The
search only decides which rates are worth looking up.
"""

import math
from collections.abc import Sequence

from ...analysis.estimators.lengths import SuccessCurve

STRIDE = 4
"""The most that one move on the ladder changes the length by."""
_CLIFF = 0.3
"""A constant hazard loses about 0.12 from rung to rung. A larger drop is looked at more closely."""
_LEAST_GAP = 1.15
"""A rung that is nearer than this factor to either end of the ladder is left out."""


def rungs(shortest: int, longest: int) -> list[int]:
    """1, 2, 3, 4, 6, 8, 11, 16, ...: two to each doubling, and both ends."""
    lengths = {round(2 ** (step / 2)) for step in range(2 * longest.bit_length())}
    inner = {
        length
        for length in lengths
        if shortest * _LEAST_GAP < length and length * _LEAST_GAP < longest
    }
    return sorted({shortest, *inner, longest})


def nearest(lengths: Sequence[int], target: float) -> int:
    """The length that is nearest by ratio."""
    target = max(target, 0.5)
    return min(lengths, key=lambda length: abs(math.log(length / target)))


def next_length(curve: SuccessCurve, ladder: Sequence[int]) -> int | None:
    """The length to play next, or None when the horizon is pinned down."""
    # First play every rung between the last clear pass and the first clear failure.
    passed = curve.lengths[curve.first]
    failed = curve.lengths[curve.last] if curve.closed else math.inf
    unplayed = [rung for rung in ladder if passed < rung < failed and rung not in curve.lengths]
    if unplayed:
        return nearest(unplayed, guess_horizon(curve))

    # Then bisect any step over which success falls steeply.
    for index in range(curve.first, curve.last):
        shorter = int(curve.lengths[index])
        longer = int(curve.lengths[index + 1])
        is_cliff = curve.rate[index] - curve.rate[index + 1] > _CLIFF
        if is_cliff and longer - shorter > 1 and shorter >= ladder[0]:
            return (shorter + longer) // 2
    return None


def guess_horizon(curve: SuccessCurve) -> float:
    """Where a constant hazard would put the horizon, going by the rate nearest a half.

    With a success rate p at length L, that is L log(1/2) / log(p). It is kept within a factor of
    ``STRIDE`` of L.
    """
    # Half a success and half a failure more keep a rate off 0 and 1, whose logs are of no use.
    rates = (curve.rate * curve.tasks + 0.5) / (curve.tasks + 1)
    candidates = range(max(curve.first, 1), curve.last + 1)
    closest = min(candidates, key=lambda index: abs(rates[index] - 0.5))
    factor = math.log(0.5) / math.log(rates[closest])
    return curve.lengths[closest] * min(max(factor, 1 / STRIDE), STRIDE)
