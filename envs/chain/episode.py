"""How episodes and tasks begin and end. An episode is one task, or a career of them."""

import numpy as np

from ...core.jit import rule
from ...core.keyed import draw, follow_on, scramble
from .actions import NotebookAction
from .arrival import leave_step, reach_step, show_step
from .content import draw_length, draw_workplace, drift_workplace
from .events import deadline, start_world
from .memory import remember
from .mistakes import lesson_kind, progress
from .packed import erase_all, squash
from .params import Params
from .rules import settle, write_note
from .state import Cause, ChainState, EndedTask, Phase, Purpose


@rule
def open_episode(state: ChainState, params: Params, seed: int, task: int) -> None:
    """Begin an episode, and choose its first task.

    A negative ``seed`` follows on from the last episode's. A negative ``task`` is the seed.
    """
    if seed >= 0:
        state.seed = seed
    else:
        state.seed = follow_on(draw(scramble(state.seed), Purpose.NEXT_SEED, 0, 0))
    state.task = task if task >= 0 else state.seed
    state.shortest = params.shortest
    state.longest = params.longest
    state.position = 0
    state.earlier_actions = 0
    state.earlier_steps = 0
    erase_all(state.notes)
    erase_all(state.lessons)


@rule
def leave_feedback(state: ChainState, params: Params) -> None:
    """Choose a career's next task. If the action is a note or an erase, apply it first."""
    kind = lesson_kind(state, params)
    if kind >= 0 and NotebookAction.NOTE_0 <= state.action <= NotebookAction.ERASE:
        write_note(state, kind, state.action)
    state.earlier_actions += state.actions + 1
    state.position += 1
    state.task = follow_on(draw(state.content, Purpose.NEXT_TASK, 0, 0))


@rule
def start_task(state: ChainState, params: Params) -> None:
    """Draw the task that ``open_episode`` or ``leave_feedback`` chose."""
    state.content = scramble(state.task)
    state.luck = draw(scramble(state.seed), Purpose.LUCK, state.position, 0)
    if state.position == 0 or params.control:
        draw_workplace(state, params)
    elif params.drift:
        drift_workplace(state, params)
    state.length = draw_length(state)
    allowance = int(params.step_allowance * state.length + params.extra_allowance + 0.5)
    state.limit = min(allowance, deadline(state, params))
    state.asks_left = squash(params.asks, 1)
    state.phase = Phase.STARTING
    _clear_task(state)
    start_world(state, params)
    leave_step(state)


@rule
def _clear_task(state: ChainState) -> None:
    state.cause = Cause.RUNNING
    state.verdict = Cause.RUNNING
    state.began = 0
    state.now = 0
    state.until = 0
    state.actions = 0
    state.thoughts = 0
    state.interventions = 0
    state.rollbacks = 0
    state.step = 0
    state.banked = 0
    state.checked = 0
    state.inbox = 0
    state.recalls = 0
    state.mistake = -1
    state.furthest = -1
    state.shown_key = -1
    state.wanted_key = -1
    state.alarm = False
    state.urgent = False
    state.asked = False
    state.reply_ready = False
    state.waiting = False
    state.doing = False
    state.banking = False


@rule
def begin_work(
    state: ChainState, params: Params, memories: np.ndarray, logs: np.ndarray, slot: int
) -> None:
    """Load and show a starting task's first step. In the batch, an ordinary step does this."""
    reach_step(state, params)
    if params.remembers:
        remember(state, params, memories[slot], logs[slot])
    show_step(state, params)
    settle(state, params)


@rule
def end_task(state: ChainState, params: Params, ended: EndedTask) -> None:
    """Write what is recorded of a task whose cause is set."""
    state.phase = Phase.FEEDBACK if state.position + 1 < params.tasks else Phase.OVER
    ended.seed = state.seed
    ended.task = state.task
    ended.actions = state.actions
    ended.thoughts = state.thoughts
    ended.ticks = state.now
    ended.length = state.length
    ended.progress = progress(state)
    ended.interventions = state.interventions
    ended.position = state.position
    ended.cause = state.cause
    ended.mistake_option = state.mistake_option if state.mistake >= 0 else -1
