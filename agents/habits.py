"""How a scripted agent of the chain world chooses an action, as compiled code."""

from typing import NamedTuple

import numpy as np

from ..core.jit import kernel, rule
from ..envs.chain import layout
from ..envs.chain.actions import OPTIONS, PONDER_VOTES, Action

UNKNOWN = -1
"""In place of an option, a key or a place in the observation."""
# An option's score is its support, from 0 to 1, plus these.
_REMEMBERED = 2
_PASSED = 4
_RULED_OUT = -4


class Habits(NamedTuple):
    """How much a scripted agent thinks and checks. ``Scripted`` describes each field."""

    lead: int
    verify_every: int
    dry_runs: bool


@rule
def is_on(seen: np.ndarray, place: int) -> bool:
    """Whether a flag of the observation is set. Noise may have left it between 0 and 1."""
    return seen[place] > 0.5


@rule
def is_ruled_out(seen: np.ndarray, option: int) -> bool:
    return seen[layout.MARK + option] < -0.5


@rule
def decide(seen: np.ndarray, habits: Habits, remembered: int) -> int:
    """The action for an observation. ``remembered`` is the option that memory gives, if any."""
    # First, what comes before the next step: messages, a repair, a check, or the submission.
    if is_on(seen, layout.INBOX):
        return Action.READ.value
    irreversible = is_on(seen, layout.IRREVERSIBLE)
    ready = is_on(seen, layout.READY)
    if habits.verify_every:
        if is_on(seen, layout.ALARM):
            return Action.ROLLBACK.value
        due = 1 if irreversible | ready else habits.verify_every
        # This tests n >= due, where n unchecked steps are shown as n / (n + 1).
        if seen[layout.UNCHECKED] * (due + 0.5) > due - 0.5:
            return Action.VERIFY.value
    if ready:
        return Action.SUBMIT.value

    # Then the step: think until the best option leads by enough, and dry-run it or do it.
    best, is_settled = _best_option(seen, remembered)
    if is_settled:
        return Action.DO_0.value + best
    missing_votes = habits.lead - _lead(seen)
    thought_helps = (best != remembered) & (seen[layout.CLARITY] > 1 / OPTIONS)
    if thought_helps & (missing_votes > 0.5):
        return Action.PONDER.value if missing_votes > PONDER_VOTES / 2 - 0.5 else Action.THINK.value
    if habits.dry_runs & irreversible:
        return Action.TRY_0.value + best
    return Action.DO_0.value + best


@rule
def _best_option(seen: np.ndarray, remembered: int) -> tuple[int, bool]:
    """The option with the highest score, and whether it has passed or is the last one open."""
    best = 0
    best_score = -np.inf
    open_options = OPTIONS
    for option in range(OPTIONS):
        # No ``if`` statements: across a batch's envs, the CPU couldn't predict their branches.
        bonus = _REMEMBERED if option == remembered else 0
        bonus += _PASSED if is_on(seen, layout.MARK + option) else 0
        bonus += _RULED_OUT if is_ruled_out(seen, option) else 0
        open_options -= 1 if is_ruled_out(seen, option) else 0
        score = seen[layout.SUPPORT + option] + bonus
        best = option if score > best_score else best
        best_score = max(score, best_score)
    return best, (best_score >= _PASSED) | (open_options <= 1)


@rule
def _lead(seen: np.ndarray) -> float:
    """The votes by which the leader is ahead of the next option."""
    first = 0.0
    second = 0.0
    for option in range(OPTIONS):
        support = seen[layout.SUPPORT + option]
        second = max(second, min(first, support))
        first = max(first, support)
    return (first - second) * layout.MAX_LEAD


@kernel
def decide_all(
    rows: np.ndarray, lead: int, verify_every: int, dry_runs: bool, actions: np.ndarray
) -> None:
    habits = Habits(lead, verify_every, dry_runs)
    for row in range(len(rows)):
        actions[row] = decide(rows[row], habits, UNKNOWN)
