"""An agent beside its twin, where nothing need be remembered. Both are summaries, as of `eval`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .intervals import Estimate, difference, ratio

Summary = Mapping[str, Any]
_SLIGHT = 0.05
"""A twin with less than this share of the hazard leaves little to get wrong."""
_SLIPS = 1.25
"""Slips make recalls fail about as often as other steps do: up to this many times."""
_WIDEST = 0.9
"""An interval for a share that is wider than this says nothing."""


def against_twin(own: Summary, twin: Summary) -> dict[str, Any]:
    """The twin's hazard and miss rate, and ``forgetting_share``: 1 − its hazard / the agent's.
    Its interval takes the two as independent. They share their tasks, so it errs on the wide side.
    Where the twin can't tell, the share is None and ``forgetting_share_reason`` says why.
    """
    twin_hazard = _hazard(twin)
    share, reason = _forgetting_share(own, twin)
    return {
        **twin_hazard.fields("twin_hazard"),
        **Estimate.read(twin, "miss_rate").fields("twin_miss_rate"),
        **share.fields("forgetting_share"),
        "forgetting_share_reason": reason and f"There is no forgetting share, because {reason}.",
    }


def memory_cost(model: Summary, plain: Summary) -> Estimate:
    """How much higher a memory model's hazard on the twin is than that of a model without one."""
    return difference(Estimate.read(model, "twin_hazard"), Estimate.read(plain, "twin_hazard"))


def _hazard(summary: Summary) -> Estimate:
    """Read a summary's hazard, with 0 in place of None for an agent that never failed."""
    level = Estimate.read(summary, "hazard")
    if level.high is not None and not level.low:
        return Estimate(0.0, 0.0, level.high)
    return level


def _forgetting_share(own: Summary, twin: Summary) -> tuple[Estimate, str | None]:
    """1 − the twin's hazard / the agent's, or else the reason why that can't be given."""
    own_hazard = _hazard(own)
    twin_hazard = _hazard(twin)
    if own_hazard.value is None or twin_hazard.value is None:
        return Estimate(), "the hazard isn't known both with the twin and without"
    if own_hazard.value == 0:
        return Estimate(), "no task failed"

    kept = (
        ratio(twin_hazard, own_hazard)
        if twin_hazard.value
        else Estimate(0.0, 0.0, twin_hazard.high / own_hazard.low)
    )
    share = Estimate(*np.clip([1 - kept.value, 1 - kept.high, 1 - kept.low], 0, 1).tolist())
    if _forgets_on_the_twin(own, twin):
        if kept.value < _SLIGHT:  # What is left may be forgetting too.
            return share._replace(high=1.0), None
        return Estimate(), (
            "the agent misses recalls on the twin too, where the answer is in view. So the twin "
            "doesn't show what it would lose with nothing to remember"
        )
    if kept.low > 1:
        return Estimate(), "the agent does worse on the twin, which may be unlike what it knows"
    if share.high - share.low > _WIDEST:
        return Estimate(), "the failures are too few to tell. Play more episodes"
    return share, None


def _forgets_on_the_twin(own: Summary, twin: Summary) -> bool:
    """Whether the twin's misses are more than the slips that the agent makes on any step."""
    missed = Estimate.read(twin, "miss_rate")
    if not missed.value:
        # An agent that stalls on the twin's recalls has an interval, and no value.
        return missed.value is None and missed.high is not None
    if _rises_with_age(twin.get("miss_rate_by_age", [])):
        return True
    level = _hazard(twin)
    was_helped = missed.high < (own.get("miss_rate_low") or 0)
    if was_helped:
        return bool(missed.low > _SLIPS * level.high)
    return bool(missed.value > _SLIPS * level.value)


def _rises_with_age(curve: list[dict[str, Any]]) -> bool:
    """Whether some age is clearly missed at least twice as often as a younger one."""
    lowest_so_far = np.inf
    for point in curve:
        if point["miss_rate_low"] is None:
            continue
        if point["miss_rate_low"] > 2 * lowest_so_far:
            return True
        lowest_so_far = min(lowest_so_far, point["miss_rate_high"])
    return False
