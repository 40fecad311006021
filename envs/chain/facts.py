"""Keyed facts: which step shows a key's option, and which step wants it."""

from ...core.jit import rule
from ...core.keyed import below, draw, unit
from .actions import OPTIONS
from .content import log_uniform, need_of
from .memory_state import FREE, MemoryState
from .params import Params
from .state import ChainState, Need, Purpose

_AWAITS_UPDATE = -2  # As a value of ``wanted_at``.
_KEY_DRAW, _AGE_DRAW, _OPTION_DRAW = range(3)


@rule
def clear_facts(state: ChainState, params: Params, memory: MemoryState) -> None:
    """Begin a task with no key shown."""
    if state.position == 0:  # The options of a reset last for its whole episode.
        memory.facts = params.facts
        memory.youngest = params.youngest
        memory.oldest = params.oldest
        memory.updates = params.updates
    memory.dealt = -1
    memory.swapped_key = -1
    for key in range(memory.facts):
        memory.wanted_at[key] = FREE
        memory.shown_at[key] = -1
        memory.next_age[key] = 0


@rule
def deal_facts(state: ChainState, params: Params, memory: MemoryState) -> None:
    """Decide what a new step wants, and what it shows."""
    want_fact(state, memory)
    _deal_fact(state, params, memory)


@rule
def want_fact(state: ChainState, memory: MemoryState) -> None:
    """Find the key that this step wants. Its load is the keys shown since it was, and itself."""
    wanted = -1
    for key in range(memory.facts):
        if memory.wanted_at[key] == state.step:
            wanted = key
    memory.wanted_key = wanted
    if wanted < 0:
        return
    shown_at = memory.shown_at[wanted]
    load = 0
    for key in range(memory.facts):
        if memory.shown_at[key] >= shown_at:
            load += 1
    memory.age = state.step - shown_at
    memory.load = load


@rule
def _deal_fact(state: ChainState, params: Params, memory: MemoryState) -> None:
    """Pick a key at random, and show a fact for it unless it is waiting to be wanted.

    A step wants one fact at most. When a fact's step is taken, its key keeps the age that it drew
    for a later turn: drawing again would favour long ages, whose steps are more often free.
    """
    step = state.step
    memory.shown_key = -1
    key = below(draw(state.content, Purpose.FACT, step, _KEY_DRAW), memory.facts)
    if memory.wanted_at[key] >= step:
        return

    # Find the step that would want it.
    if memory.next_age[key] == 0:
        quantile = unit(draw(state.content, Purpose.FACT, step, _AGE_DRAW))
        memory.next_age[key] = log_uniform(memory.youngest, memory.oldest, quantile)
    due = step + memory.next_age[key]
    if is_taken(state, params, memory, due):
        return

    # Show an option. An update always differs from the one that it replaces.
    bits = draw(state.content, Purpose.FACT, step, _OPTION_DRAW)
    is_update = memory.wanted_at[key] == _AWAITS_UPDATE
    if is_update:
        memory.replaced[key] = memory.option[key]
        memory.option[key] = (memory.option[key] + 1 + below(bits, OPTIONS - 1)) % OPTIONS
    else:
        memory.replaced[key] = -1
        memory.option[key] = below(bits, OPTIONS)
    memory.shown_key = key
    memory.shown_option = memory.option[key]
    memory.shown_at[key] = step

    # A new fact may wait for an update before it is wanted.
    if not is_update and unit(bits) < memory.updates:
        memory.wanted_at[key] = _AWAITS_UPDATE
    else:
        memory.wanted_at[key] = due
        memory.next_age[key] = 0


@rule
def is_taken(state: ChainState, params: Params, memory: MemoryState, step: int) -> bool:
    """Whether something else already decides this step's right option."""
    taken = False
    for key in range(memory.facts):
        taken |= memory.wanted_at[key] == step
    if params.gap:
        taken |= need_of(state, params, step) != Need.NOTHING
        taken |= need_of(state, params, step + params.gap) == Need.RESULT  # It is looked back to.
    return taken


@rule
def show_facts(state: ChainState, memory: MemoryState) -> None:
    """Put the keys of the step in view in the state."""
    if memory.shown_key >= 0:
        state.shown_key = memory.shown_key
        state.shown_option = memory.shown_option
        state.swapped_key = memory.swapped_key
    if memory.wanted_key >= 0:
        state.wanted_key = memory.wanted_key
        state.fact = memory.option[memory.wanted_key]
        state.outdated = memory.replaced[memory.wanted_key]
