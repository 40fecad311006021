"""What actions do. Both clocks call these functions, and nothing else changes a task.

``act`` applies ``action`` at the moment it starts and sets ``until``. If it leads to a step,
``memory.remember`` gives that its facts, and ``show_step`` its first vote. The clock then runs the
world's events up to ``until``, and ``settle`` ends the action. The functions here take the state of
one env or a block of them, because they are made of the stages of ``core.simd``. Stages join
conditions with ``&`` and ``|``, because on a block every env would pay for a branch.
"""

import functools
from collections.abc import Callable

import numpy as np

from ...core.clock import MINUTE, SECOND
from ...core.jit import exactly, rule
from ...core.keyed import below, draw, unit
from .actions import (
    COST_PER_MINUTE,
    OPTIONS,
    REPLY_SECONDS,
    STEP_REWARD,
    WAIT_SECONDS,
    Action,
    NotebookAction,
)
from .arrival import cast_votes, leave_step, reach_step, wipe_scratchpad
from .events import next_distractor, reschedule
from .layout import PACE_MINUTES
from .mistakes import blame, commit, required_option
from .packed import action_set, contains, seconds_for, set_option, squash
from .params import Params
from .state import NEVER, Cause, ChainState, Need, Phase, Purpose, StateBlock, stage

_TRIES = Action.TRY_0.value
_NOTES = NotebookAction.NOTE_0.value
_NO_EFFECT = 255


@functools.cache
def _chose(first: int, last: int | None = None) -> Callable[[ChainState, Params], bool]:
    """The condition that this action, or one of this run of actions, takes effect."""
    low = int(first)
    high = low if last is None else int(last)
    return lambda state, params: (low <= state.effect) & (state.effect <= high)


def _errs_first(state: ChainState, params: Params) -> bool:
    """Whether a wrong option is done while all earlier work is right."""
    is_wrong = (state.effect <= Action.DO_3) & (state.effect != required_option(state))
    return is_wrong & (state.mistake < 0)


@rule
def act(state: ChainState | StateBlock, params: Params) -> None:
    """Begin ``state.action``. Each stage applies only where its own condition holds."""
    _begin(state, params)
    if params.action_failure:
        _fail_at_random(state, params)
    if params.remembers or params.practice:
        _judge(state, params)
    _make_mistake(state, params)
    _do(state, params)
    if params.practice:
        _forgive(state, params)
    _think(state, params)
    _ponder(state, params)
    _dry_run(state, params)
    _verify(state, params)
    _roll_back(state, params)
    _ask(state, params)
    _wait(state, params)
    _read(state, params)
    _submit(state, params)
    if params.notebook:
        _use_notebook(state, params)
    reach_step(state, params)


@rule
def settle(state: ChainState | StateBlock, params: Params) -> None:
    _settle(state, params)
    if params.practice:
        _pay_at_once(state, params)


@stage()
def _settle(state: ChainState, params: Params) -> None:
    """End the running action, and set the reward for all that happened since the last."""
    state.reward = 0
    if state.phase == Phase.WORKING:
        _end_action(state, params)
    elif state.phase == Phase.STARTING:
        state.phase = Phase.WORKING
    usual_time = (state.length - state.step + 1) * PACE_MINUTES * MINUTE
    state.time_left = squash(state.limit - state.now, usual_time)


@rule
def _end_action(state: ChainState, params: Params) -> None:
    """Move the clock to the action's end, apply its verdict and banking, and set the reward."""
    state.now = state.until
    state.actions += 1
    state.waiting = False
    # Subtracting, since negating would give -0.0 for an action that took no time.
    reward = 0.0 - exactly(state.now - state.began) * (COST_PER_MINUTE / MINUTE)
    state.began = state.now
    if state.cause == Cause.RUNNING:
        state.cause = state.verdict
        state.doing = False
        if state.banking:
            reward += STEP_REWARD * (state.step - state.banked)
            state.banked = state.step
            state.checked = state.step
            state.unchecked = 0
            state.banking = False
    if params.sparse:
        reward = 1.0 if state.cause == Cause.SUCCESS else 0.0
    state.reward = reward


@rule
def sensible_actions(state: ChainState) -> np.uint32:
    """The set of actions that can have an effect now. This rests on what the agent sees."""
    on_step = action_set(Action.DO_0.value, Action.PONDER.value, True)
    on_step |= action_set(_NOTES, NotebookAction.LOOK_UP.value, True)
    on_step |= _only(Action.ASK.value, (state.asks_left > 0) & (not state.asked))
    for option in range(OPTIONS):
        on_step |= _only(_TRIES + option, (not state.passed) & (state.marks[option] == 0))
    return np.uint32(
        (_only(Action.SUBMIT.value, True) if state.ready else on_step)
        | _only(Action.VERIFY.value, (state.unchecked > 0) & (not state.alarm))
        | _only(Action.ROLLBACK.value, state.alarm > 0)
        | _only(Action.READ.value, state.inbox > 0)
        | _only(Action.WAIT.value, state.inbox == 0)
    )


@rule
def _only(action: int, condition: bool | np.bool_) -> np.uint32:
    """The set of this one action if the condition holds, or else the empty set."""
    return action_set(action, action, condition)


@rule
def write_note(state: ChainState, kind: int, action: int) -> None:
    option = -1 if action == NotebookAction.ERASE else action - _NOTES
    set_option(state.notes, kind, option)


@stage()
def _begin(state: ChainState, params: Params) -> None:
    """Decide whether the action has an effect, and when it ends. It takes its time anyway."""
    running = state.cause == Cause.RUNNING  # The task may have ended while the agent decided.
    running &= state.phase == Phase.WORKING
    makes_sense = contains(sensible_actions(state), state.action)
    state.effect = state.action if running & makes_sense else _NO_EFFECT
    state.now = state.until
    state.until += seconds_for(state.action) * SECOND if running else 0  # type: ignore[assignment]


@stage()
def _fail_at_random(state: ChainState, params: Params) -> None:
    if unit(draw(state.luck, Purpose.FAILURE, 0, state.actions)) < params.action_failure:
        state.effect = _NO_EFFECT


@stage(_chose(Action.DO_0, Action.DO_3))
def _judge(state: ChainState, params: Params) -> None:
    """Note how the step went, for the log of recalls and for the pay of practice."""
    state.missed = state.effect != required_option(state)
    state.recalled = (state.need != Need.NOTHING) & (state.shift == 0)


@stage(_errs_first, heavy=True)
def _make_mistake(state: ChainState, params: Params) -> None:
    """Keep the step of a first mistake as it is now, for a rollback and for feedback."""
    state.mistake = state.step
    state.mistake_option = state.effect
    state.mistake_cause = blame(state, params)
    state.mistake_visible = not (state.blind | params.practice)
    state.mistake_need = state.need
    state.mistake_right = state.right
    state.mistake_shift = state.shift
    state.mistake_known_shift = state.known_shift
    state.mistake_stale = state.stale
    for option in range(OPTIONS):
        # Marks made before a change may rule out what is now right.
        was_ruled_out = (state.marks[option] < 0) & (not state.stale)
        state.mistake_marks[option] = -1 if was_ruled_out | (option == state.effect) else 0


@stage(_chose(Action.DO_0, Action.DO_3))
def _do(state: ChainState, params: Params) -> None:
    if state.irreversible:
        commit(state)
    state.doing = True
    state.step += 1
    leave_step(state)


@stage(_chose(Action.DO_0, Action.DO_3))
def _forgive(state: ChainState, params: Params) -> None:
    """In practice an irreversible step never fails the task, and banking pays nothing more."""
    state.banking = bool(state.irreversible > 0)
    state.verdict = Cause.RUNNING
    state.banked = state.step


@stage(_chose(Action.DO_0, Action.DO_3))
def _pay_at_once(state: ChainState, params: Params) -> None:
    """In practice, pay for a step done right, unless the end of the task cut it off."""
    state.reward += 0.0 if state.missed | state.doing else STEP_REWARD


@stage(_chose(Action.THINK))
def _think(state: ChainState, params: Params) -> None:
    state.thoughts += 1
    state.voting = True


@stage(_chose(Action.PONDER), rare=True)
def _ponder(state: ChainState, params: Params) -> None:
    state.thoughts += params.ponder_votes
    cast_votes(state, params.ponder_votes)


@stage(_chose(Action.TRY_0, Action.TRY_3))
def _dry_run(state: ChainState, params: Params) -> None:
    state.passed = state.blind | (state.effect - _TRIES == required_option(state))
    mark = np.float32(1 if state.passed else -1)
    for option in range(OPTIONS):  # The option is unmarked, so adding sets its mark.
        state.marks[option] += mark if state.effect - _TRIES == option else np.float32(0)


@stage(_chose(Action.VERIFY))
def _verify(state: ChainState, params: Params) -> None:
    state.checked = state.step
    state.unchecked = 0
    state.alarm = (state.mistake >= 0) & state.mistake_visible


@stage(_chose(Action.ROLLBACK), rare=True)
def _roll_back(state: ChainState, params: Params) -> None:
    state.step = state.mistake
    state.checked = state.mistake
    state.mistake = -1
    state.alarm = False
    state.rollbacks += 1
    leave_step(state)
    state.shift = state.mistake_shift
    state.known_shift = state.mistake_known_shift
    state.stale = state.mistake_stale
    for option in range(OPTIONS):
        state.marks[option] = state.mistake_marks[option]


@stage(_chose(Action.ASK), rare=True)
def _ask(state: ChainState, params: Params) -> None:
    soonest, latest = REPLY_SECONDS
    bits = draw(state.luck, Purpose.REPLY, 0, state.interventions)
    delay = soonest * SECOND + below(bits, (latest - soonest) * SECOND + 1)
    state.reply_due = state.now + delay
    state.reply_step = state.step
    state.asked = True
    state.interventions += 1
    state.asks_left = squash(params.asks - state.interventions, 1)
    reschedule(state)


@stage(_chose(Action.WAIT))
def _wait(state: ChainState, params: Params) -> None:
    state.waiting = True
    state.until = state.now + WAIT_SECONDS * SECOND


@stage(_chose(Action.READ), rare=True)
def _read(state: ChainState, params: Params) -> None:
    """Empty the inbox: answer requests, take in changes, and apply the user's reply."""
    state.inbox = 0
    state.urgent = False
    state.mistake_stale = False
    state.expiry_due = NEVER
    state.distractor_due = next_distractor(state, params)
    state.mistake_known_shift = state.mistake_shift
    if state.stale:  # What was thought and tried under the old requirement no longer holds.
        state.stale = False
        state.known_shift = state.shift
        wipe_scratchpad(state)
    if state.reply_ready:
        state.reply_ready = False
        state.asked = False
        if state.reply_step == state.step:
            state.passed = True
            for option in range(OPTIONS):
                state.marks[option] = 1 if option == required_option(state) else -1
    reschedule(state)


@stage(_chose(Action.SUBMIT), rare=True)
def _submit(state: ChainState, params: Params) -> None:
    commit(state)
    state.verdict = Cause.SUCCESS.value if state.mistake < 0 else state.mistake_cause


@stage(_chose(NotebookAction.NOTE_0, NotebookAction.LOOK_UP))
def _use_notebook(state: ChainState, params: Params) -> None:
    if state.effect == NotebookAction.LOOK_UP:
        state.looked_up = True
    else:
        write_note(state, state.kind_index, state.effect)
