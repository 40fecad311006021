"""What a task asks an agent to remember, and the log of how each recall went.

These are plain rules for one env. They tell the others only what the step in view shows and wants.
``copies`` is an env's row of ``MemoryStore.states``, and ``log`` its row of ``MemoryStore.logs``.
"""

import numpy as np

from ...core.jit import rule, rule_by_struct
from .actions import Action
from .content import kind_of
from .facts import clear_facts, deal_facts, show_facts
from .memory_state import AT_MISTAKE, CURRENT, MEMORY, OPERATION_MEMORY, LoggedRecall, MemoryState
from .operations import deal_operations
from .packed import option_for, set_option
from .params import Params
from .state import ChainState, EndedTask, Need, Phase

_OLDEST_AGE = 2**31 - 1
_deal = rule_by_struct({MEMORY: deal_facts, OPERATION_MEMORY: deal_operations})


@rule
def concerns_memory(state: ChainState, params: Params) -> bool:
    """Whether ``remember`` may find anything on arriving. In a career it mostly doesn't."""
    has_lesson = option_for(state.lessons, state.kind_index) >= 0
    return (params.facts > 0) | (params.gap > 0) | state.recalled | has_lesson


@rule
def remember(state: ChainState, params: Params, copies: np.ndarray, log: np.ndarray) -> None:
    """On arriving at a step: log the answer to the last one, and set what this one holds."""
    memory = copies[CURRENT]

    # What led here: the start of a task, a rollback, or a step that was done.
    if state.phase == Phase.STARTING:
        if params.facts:
            clear_facts(state, params, memory)
    elif state.effect == Action.ROLLBACK:
        if params.facts:  # The step is played again, with the facts as they were.
            copies[CURRENT] = copies[AT_MISTAKE]
    else:
        if state.recalled:
            _log_recall(state, memory, log, state.missed, True)
        if params.facts and state.mistake == state.step - 1:
            copies[AT_MISTAKE] = memory

    # What this step shows and wants.
    memory.is_first_visit = state.step == state.furthest
    state.shown_key = -1
    state.wanted_key = -1
    state.fact = -1
    state.outdated = -1
    if state.ready:
        return
    if params.facts:
        if state.step > memory.dealt:
            memory.dealt = state.step
            _deal(state, params, memory)
        show_facts(state, memory)
    if state.need != Need.NOTHING:
        memory.age = params.gap
        memory.load = params.gap
    elif params.tasks and state.fact < 0:
        _apply_lesson(state, params, memory)


@rule
def close_task(
    state: ChainState, params: Params, copies: np.ndarray, log: np.ndarray, ended: EndedTask
) -> None:
    """Finish the log of a task that has ended, and keep the lesson that its feedback gives."""
    memory = copies[CURRENT]
    # After a DO, the step in view is one that the agent never saw.
    was_asked = state.effect > Action.DO_3 and not state.ready
    if was_asked and state.need != Need.NOTHING and state.shift == 0:
        # Unless this is listed, an agent could hide what it forgot by waiting for the end.
        _log_recall(state, memory, log, False, False)
    ended.recalls = state.recalls
    state.earlier_steps += state.step

    # Feedback on a mistake teaches the house rule of its kind, or that there is none.
    if params.tasks and state.mistake >= 0 and state.mistake_need <= Need.HOUSE_RULE:
        kind = kind_of(state, params, state.mistake)
        lesson = option_for(state.house_rules, kind)
        set_option(state.lessons, kind, lesson)
        if lesson >= 0:
            memory.taught_at[kind] = state.earlier_steps - 1


@rule
def _log_recall(
    state: ChainState, memory: MemoryState, log: np.ndarray, missed: bool, answered: bool
) -> None:
    """Log a recall, on a first visit only: after a rollback, the agent has had a second look."""
    if memory.is_first_visit:
        recall: LoggedRecall = log[state.recalls]
        recall.age = memory.age
        recall.load = memory.load
        recall.depth = memory.depth
        recall.missed = missed
        recall.answered = answered
        state.recalls += 1


@rule
def _apply_lesson(state: ChainState, params: Params, memory: MemoryState) -> None:
    """If feedback taught a rule for this kind of step, the step wants it, or it is outdated."""
    taught = option_for(state.lessons, state.kind_index)
    if taught < 0:
        return
    if params.control or not state.trap or taught != state.right:
        state.outdated = taught
        return
    state.fact = taught
    taught_at = memory.taught_at[state.kind_index]
    memory.age = min(state.earlier_steps + state.step - taught_at, _OLDEST_AGE)
    load = 0  # The lessons that were taught since this one, and itself.
    for kind in range(params.kinds):
        if (option_for(state.lessons, kind) >= 0) & (memory.taught_at[kind] >= taught_at):
            load += 1
    memory.load = load
