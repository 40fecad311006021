"""What is right at a step, what a mistake is blamed on, and what it leads to."""

from ...core.jit import rule
from .actions import OPTIONS
from .content import kind_of
from .params import Params
from .state import Cause, ChainState, Need


@rule
def required_option(state: ChainState) -> int:
    """The right option of the step in view, after any change of requirement."""
    return (state.right + state.shift) % OPTIONS


@rule
def blame(state: ChainState, params: Params) -> int:
    """The cause of the mistake that is being made."""
    unchanged = state.shift == 0
    if params.remembers & unchanged & (state.effect == state.outdated):
        return Cause.OUTDATED.value
    # Each need after ``HOUSE_RULE`` is one that only memory can meet.
    forgot_lesson = unchanged & (state.need == Need.HOUSE_RULE)
    if forgot_lesson | (state.need > Need.HOUSE_RULE):
        return Cause.FORGOT.value
    # In a career that is all blind spots, that cause would tell no mistake from another.
    some_steps_checked = (params.tasks == 0) | (params.blind_share < 1)
    if state.blind & some_steps_checked:
        return Cause.BLIND_SPOT.value
    if state.shift != state.known_shift:
        return Cause.STALE.value
    return Cause.TRAP.value if state.trap else Cause.SLIP.value


@rule
def commit(state: ChainState) -> None:
    """Bank the work when the action ends, or fail then if any of it is wrong."""
    state.banking = state.mistake < 0
    state.verdict = state.mistake_cause if state.mistake >= 0 else Cause.RUNNING.value


@rule
def progress(state: ChainState) -> int:
    """Steps done right before the first mistake that stayed. A step cut off isn't done."""
    if state.mistake >= 0:
        return state.mistake
    return state.step - 1 if state.doing else state.step


@rule
def lesson_kind(state: ChainState, params: Params) -> int:
    """The kind of step that a finished task's feedback is about, or -1."""
    return kind_of(state, params, state.mistake) if state.mistake >= 0 else -1
