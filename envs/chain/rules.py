"""What actions do. Both clocks call these functions, and nothing else changes a task.

``act`` applies an action at the moment it starts and sets ``until``. The clock then runs the
world's events up to that time, and ``settle`` ends the action.
"""

import numpy as np

from ...core.clock import MINUTE, SECOND
from ...core.jit import rule
from ...core.keyed import below, draw, unit
from .actions import (
    ACTION_SECONDS,
    COST_PER_MINUTE,
    OPTIONS,
    PONDER_VOTES,
    REPLY_SECONDS,
    STEP_REWARD,
    WAIT_SECONDS,
    Action,
    NotebookAction,
)
from .content import kind_of, load_step
from .events import reschedule
from .layout import MAX_LEAD, STEPS_SCALE
from .state import NEVER, Cause, Need, Phase, Purpose, Record

_ACTION_TICKS = np.array(ACTION_SECONDS) * SECOND
_SUPPORT = np.linspace(1, 0, MAX_LEAD + 1, dtype=np.float32)
_TRIES = Action.TRY_0.value
_NOTES = NotebookAction.NOTE_0.value


@rule
def makes_sense(s: Record, action: int) -> bool:
    """Whether an action can have an effect now. This rests only on what the agent sees."""
    if action <= Action.PONDER:
        return not s.ready
    if action <= Action.TRY_3:
        return (not s.ready) & (not s.passed) & (s.marks[action - _TRIES] == 0)
    if action == Action.VERIFY:
        return (s.unchecked > 0) & (not s.alarm)
    if action == Action.ROLLBACK:
        return s.alarm > 0
    if action == Action.ASK:
        return (not s.ready) & (s.asks_left > 0) & (not s.asked)
    if action == Action.WAIT:
        return not s.inbox
    if action == Action.READ:
        return s.inbox > 0
    return (s.ready > 0) == (action == Action.SUBMIT)


@rule
def act(s: Record, r: Record, action: int) -> None:
    s.until = s.now + _ACTION_TICKS[action]
    if r.action_failure and unit(draw(s.luck, Purpose.FAILURE, 0, s.actions)) < r.action_failure:
        return
    if not makes_sense(s, action):
        return
    if action <= Action.DO_3:
        _do(s, r, action)
    elif action == Action.THINK:
        _vote(s, 1)
        s.thoughts += 1
    elif action == Action.PONDER:
        _vote(s, PONDER_VOTES)
        s.thoughts += PONDER_VOTES
    elif action <= Action.TRY_3:
        option = action - _TRIES
        s.passed = s.blind | (option == _required(s))
        s.marks[option] = 2 * s.passed - 1
    elif action == Action.VERIFY:
        s.checked = s.step
        s.unchecked = 0
        s.alarm = (s.mistake >= 0) & s.mistake_visible
    elif action == Action.ROLLBACK:
        _roll_back(s, r)
    elif action == Action.ASK:
        _ask(s, r)
    elif action == Action.WAIT:
        s.waiting = True
        s.until = s.now + WAIT_SECONDS * SECOND
    elif action == Action.READ:
        _read(s)
    elif action == Action.SUBMIT:
        _commit(s)
        s.verdict = Cause.SUCCESS.value if s.mistake < 0 else s.mistake_cause
    elif action == NotebookAction.LOOK_UP:
        s.looked_up = True
    else:
        write_note(s, s.kind_index, action)


@rule
def settle(s: Record, r: Record, began: int) -> float:
    """End the running action, and return the reward for all that happened since ``began``."""
    s.now = s.until
    s.actions += 1
    s.waiting = False
    reward = (began - s.now) * (COST_PER_MINUTE / MINUTE)
    if s.cause == Cause.RUNNING:
        s.cause = s.verdict
        s.doing = False
        if s.banking:
            reward += STEP_REWARD * (s.step - s.banked)
            s.banked = s.checked = s.step
            s.unchecked = 0
            s.banking = False
    return 1.0 * (s.cause == Cause.SUCCESS) if r.sparse else reward


@rule
def progress(s: Record) -> int:
    """Steps done right before the first mistake that stayed. A step cut off isn't done."""
    return s.mistake if s.mistake >= 0 else s.step - s.doing


@rule
def arrive(s: Record, r: Record, shift: int, known_shift: int) -> None:
    """Begin step ``s.step`` with a clean scratchpad and one free vote."""
    s.shift = shift
    s.known_shift = known_shift
    s.stale = s.looked_up = False
    s.ready = s.step == s.length
    s.steps_left = squash(s.length - s.step, STEPS_SCALE)
    s.unchecked = squash(s.step - s.checked, 1)
    # A first visit has the same votes whatever came before. A return has fresh ones.
    s.drawn = 0 if s.step > s.furthest else s.rollbacks << 32
    s.furthest = max(s.furthest, s.step)
    if s.ready:
        s.kind = s.clarity = s.irreversible = 0
    else:
        load_step(s, r)
    _start_scratchpad(s)


@rule
def write_note(s: Record, kind: int, action: int) -> None:
    s.notes[kind] = -1 if action == NotebookAction.ERASE else action - _NOTES


@rule
def lesson_kind(s: Record, r: Record) -> int:
    """The kind of step that a finished task's feedback is about, or -1."""
    return kind_of(s, r, s.mistake) if s.mistake >= 0 else -1


@rule
def _required(s: Record) -> int:
    return (s.right + s.shift) % OPTIONS


@rule
def _start_scratchpad(s: Record) -> None:
    for option in range(OPTIONS):
        s.behind[option] = s.marks[option] = 0
    s.passed = False
    _vote(s, 0 if s.ready else 1)


@rule
def _vote(s: Record, count: int) -> None:
    tally = 0  # A byte for each option.
    for number in range(count):
        bits = draw(s.luck, Purpose.VOTE, s.step, s.drawn + number)
        astray = (unit(bits) >= s.clarity) * (1 + below(bits, OPTIONS - 1))
        tally += 1 << 8 * ((s.favoured + s.known_shift + astray) % OPTIONS)
    s.drawn += count
    behind = (
        s.behind[0] - (tally & 255),
        s.behind[1] - (tally >> 8 & 255),
        s.behind[2] - (tally >> 16 & 255),
        s.behind[3] - (tally >> 24),
    )
    least = min(behind[0], behind[1], behind[2], behind[3])
    for option in range(OPTIONS):
        s.behind[option] = gap = behind[option] - least
        s.support[option] = _SUPPORT[min(gap, MAX_LEAD)]


@rule
def squash(count: int, scale: int) -> np.float32:
    """A count of any size as a number in [0, 1)."""
    return np.float32(count) / np.float32(count + scale)


@rule
def _do(s: Record, r: Record, option: int) -> None:
    if (s.mistake < 0) & (option != _required(s)):
        s.mistake = s.step
        s.mistake_option = option
        s.mistake_cause = _blame(s)
        s.mistake_visible = not s.blind
        s.mistake_shift = s.shift
        s.mistake_known_shift = s.known_shift
        s.mistake_stale = s.stale
        for other in range(OPTIONS):  # Marks made before a change may rule out what is now right.
            s.mistake_marks[other] = -1 * ((other == option) | (s.marks[other] < 0) & (not s.stale))
    if s.irreversible:
        _commit(s)
    s.doing = True
    s.step += 1
    arrive(s, r, 0, 0)


@rule
def _blame(s: Record) -> int:
    if s.need != Need.NOTHING:
        return Cause.FORGOT.value
    if s.blind:
        return Cause.BLIND_SPOT.value
    if s.shift != s.known_shift:
        return Cause.STALE.value
    return Cause.TRAP.value if s.trap else Cause.SLIP.value


@rule
def _commit(s: Record) -> None:
    """Bank the work when the action ends, or fail then if any of it is wrong."""
    s.banking = s.mistake < 0
    s.verdict = s.mistake_cause * (s.mistake >= 0)


@rule
def _roll_back(s: Record, r: Record) -> None:
    s.step = s.checked = s.mistake
    s.mistake = -1
    s.alarm = False
    s.rollbacks += 1
    arrive(s, r, s.mistake_shift, s.mistake_known_shift)
    s.stale = s.mistake_stale
    for option in range(OPTIONS):
        s.marks[option] = s.mistake_marks[option]


@rule
def _ask(s: Record, r: Record) -> None:
    soonest, latest = REPLY_SECONDS
    bits = draw(s.luck, Purpose.REPLY, 0, s.interventions)
    s.reply_due = s.now + soonest * SECOND + below(bits, (latest - soonest) * SECOND + 1)
    s.reply_step = s.step
    s.asked = True
    s.interventions += 1
    s.asks_left = squash(r.asks - s.interventions, 1)
    reschedule(s)


@rule
def _read(s: Record) -> None:
    s.inbox = 0
    s.urgent = s.mistake_stale = False
    s.expiry_due = NEVER
    s.mistake_known_shift = s.mistake_shift
    if s.stale:  # What was thought and tried under the old requirement no longer holds.
        s.stale = False
        s.known_shift = s.shift
        _start_scratchpad(s)
    if s.reply_ready:
        s.reply_ready = s.asked = False
        if s.reply_step == s.step:
            s.passed = True
            for option in range(OPTIONS):
                s.marks[option] = 1 if option == _required(s) else -1
    reschedule(s)
