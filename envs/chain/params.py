"""An env's settings and conditions as one struct, which the compiled rules read."""

import numpy as np

from ...core.clock import MINUTE, ticks
from ...core.conditions import Conditions
from ...core.structs import dtype_of, struct_of
from .actions import PONDER_VOTES
from .settings import OPERATION_NAMES, Settings

_LONGEST_MEAN_GAP = 1e16  # 300,000 years. It keeps a waiting time within 64 bits at any rate.


class Params(Settings, Conditions):
    """Every setting and condition that is a number or a flag, and these. Times are in ticks."""

    # Those that may be None, for which 0 stands.
    facts: int
    tasks: int
    kind_slots: int
    vote_noise: float

    # The two ends of each pair.
    shortest: int
    longest: int
    clarity_low: float
    clarity_high: float
    youngest: int
    oldest: int
    shallowest: int
    deepest: int

    # The mean time between two events, or 0 if there are none.
    change_gap: float
    request_gap: float
    distractor_gap: float

    step_allowance: float
    extra_allowance: float
    deadline_per_step: float
    request_window: int
    latency: int
    operation_code: int  # An ``Operation``.
    max_actions: int  # 0 for no limit.
    ponder_votes: int  # Not a constant, or LLVM would cast them one by one, not all at once.
    sparse: bool  # Only a success is paid.
    remembers: bool


PARAMS = dtype_of(Params)


def remembers(settings: Settings, conditions: Conditions) -> bool:
    """Whether some step wants what an earlier one, or feedback, showed."""
    return bool(settings.facts or settings.gap or conditions.tasks)


def make_params(settings: Settings, conditions: Conditions, max_actions: int = 0) -> np.ndarray:
    """An array that holds one ``Params``."""
    youngest, oldest = settings.age or (0, 0)
    shallowest, deepest = settings.depth or (0, 0)
    values = {
        **vars(settings),
        **vars(conditions),
        "facts": settings.facts or 0,
        "tasks": conditions.tasks or 0,
        "kind_slots": settings.kind_slots or settings.kinds,
        "vote_noise": settings.vote_noise or 0.0,
        "shortest": settings.length[0],
        "longest": settings.length[1],
        "clarity_low": settings.clarity[0],
        "clarity_high": settings.clarity[1],
        "youngest": youngest,
        "oldest": oldest,
        "shallowest": shallowest,
        "deepest": deepest,
        "change_gap": _mean_gap(settings.changes_per_minute),
        "request_gap": _mean_gap(settings.requests_per_minute),
        "distractor_gap": _mean_gap(conditions.distractors_per_minute),
        "step_allowance": settings.minutes_per_step * MINUTE,
        "extra_allowance": settings.extra_minutes * MINUTE,
        "deadline_per_step": (conditions.slack or 0) * MINUTE,
        "request_window": ticks(settings.request_seconds),
        "latency": ticks(conditions.latency_seconds),
        "operation_code": OPERATION_NAMES.index(settings.operation),
        "max_actions": max_actions,
        "ponder_votes": PONDER_VOTES,
        "sparse": settings.reward == "success",
        "remembers": remembers(settings, conditions),
    }
    return struct_of(PARAMS, **values)


def _mean_gap(per_minute: float) -> float:
    if per_minute == 0:
        return 0.0
    return min(MINUTE / per_minute, _LONGEST_MEAN_GAP)
