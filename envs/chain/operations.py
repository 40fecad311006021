"""Keyed facts that change before they are wanted: by counts, by swaps, or by a vote.

Each step picks a key at random, and leaves it alone if it is waiting to be wanted. So a step never
changes the key that it wants. A fact is wanted ``age`` steps after its last change, or on the first
free step after that.

In ``count`` and ``swap``, a fact draws its depth when it is shown, goes through exactly that many
operations, and is wanted once. No earlier answer can then stand in for the operations before it.
"""

import numpy as np

from ...core.jit import rule
from ...core.keyed import below, draw, unit
from .actions import OPTIONS
from .content import log_uniform
from .facts import is_taken, want_fact
from .memory_state import FREE, OperationMemory
from .params import Params
from .settings import FEWEST_SHOWINGS, Operation
from .state import ChainState, Purpose

_UNDER_WAY = -2  # As a value of ``wanted_at``: the fact is not yet ready to be wanted.
_KEY_DRAW, _OPTION_DRAW, _DEPTH_DRAW, _PARTNER_DRAW, _HIDDEN_DRAW, _AGREEMENT_DRAW = range(6)


@rule
def deal_operations(state: ChainState, params: Params, memory: OperationMemory) -> None:
    """Decide what a new step wants, and what it shows."""
    if state.step == 0:
        _clear(state, params, memory)
    if params.operation_code == Operation.SWAP:
        _put_off_last_shown(state, params, memory)
    want_fact(state, memory)
    memory.depth = memory.depths[memory.wanted_key] if memory.wanted_key >= 0 else 0

    memory.shown_key = -1
    memory.shown_option = -1
    memory.swapped_key = -1
    key = below(draw(state.content, Purpose.OPERATION, state.step, _KEY_DRAW), memory.facts)
    if memory.wanted_at[key] >= state.step:
        return
    if params.operation_code == Operation.VOTE:
        _vote(state, params, memory, key)
    elif memory.wanted_at[key] != _UNDER_WAY:
        _show_anew(state, params, memory, key)
    elif params.operation_code == Operation.COUNT:
        _count(state, params, memory, key)
    else:
        _swap(state, params, memory, key)


@rule
def _clear(state: ChainState, params: Params, memory: OperationMemory) -> None:
    if state.position == 0:  # The options of a reset last for its whole episode.
        memory.shallowest = params.shallowest
        memory.deepest = params.deepest
        memory.vote_noise = params.vote_noise
    for key in range(memory.facts):
        memory.replaced[key] = -1
        memory.depths[key] = 0
        memory.showings[key] = 0
        for option in range(OPTIONS):
            memory.tallies[key, option] = 0


@rule
def _want_later(state: ChainState, params: Params, memory: OperationMemory, key: int) -> None:
    """Choose the step that will want this key."""
    quantile = unit(draw(state.content, Purpose.OPERATION_AGE, state.step, key))
    age = log_uniform(memory.youngest, memory.oldest, quantile)
    memory.wanted_at[key] = _first_free_step(state, params, memory, state.step + age)


@rule
def _first_free_step(state: ChainState, params: Params, memory: OperationMemory, step: int) -> int:
    while step < state.length and is_taken(state, params, memory, step):
        step += 1
    return step


@rule
def _show_anew(state: ChainState, params: Params, memory: OperationMemory, key: int) -> None:
    """Show a new fact for this key, and draw how many operations it will go through."""
    option = below(draw(state.content, Purpose.OPERATION, state.step, _OPTION_DRAW), OPTIONS)
    depth_bits = draw(state.content, Purpose.OPERATION, state.step, _DEPTH_DRAW)
    depths = memory.deepest - memory.shallowest + 1
    memory.shown_key = key
    memory.shown_option = option
    memory.last_showing = state.step
    memory.option[key] = option
    memory.shown_at[key] = state.step
    memory.first_keys[key] = key
    memory.depths[key] = 0
    memory.final_depths[key] = memory.shallowest + below(depth_bits, depths)
    memory.wanted_at[key] = _UNDER_WAY
    if memory.final_depths[key] == 0:
        _want_later(state, params, memory, key)


@rule
def _count(state: ChainState, params: Params, memory: OperationMemory, key: int) -> None:
    """Count this key's option one up. After its last operation, schedule its recall."""
    memory.shown_key = key
    memory.option[key] = (memory.option[key] + 1) % OPTIONS
    memory.depths[key] += 1
    if memory.depths[key] == memory.final_depths[key]:
        _want_later(state, params, memory, key)


@rule
def _swap(state: ChainState, params: Params, memory: OperationMemory, key: int) -> None:
    """Exchange this key's fact with a random other's, unless that has none or is waiting."""
    bits = draw(state.content, Purpose.OPERATION, state.step, _PARTNER_DRAW)
    other = (key + 1 + below(bits, memory.facts - 1)) % memory.facts
    if memory.shown_at[other] < 0 or memory.wanted_at[other] >= state.step:
        return
    memory.shown_key = key
    memory.swapped_key = other
    _exchange(memory.option, key, other)
    _exchange(memory.shown_at, key, other)
    _exchange(memory.wanted_at, key, other)
    _exchange(memory.first_keys, key, other)
    _exchange(memory.depths, key, other)
    _exchange(memory.final_depths, key, other)
    _arrive_by_swap(state, params, memory, key)
    _arrive_by_swap(state, params, memory, other)


@rule
def _exchange(values: np.ndarray, key: int, other: int) -> None:
    values[key], values[other] = values[other], values[key]


@rule
def _arrive_by_swap(state: ChainState, params: Params, memory: OperationMemory, key: int) -> None:
    """Count a swap for the fact that this key now holds. After its last, schedule its recall.

    A fact that ends where it was shown isn't wanted: ignoring the swaps would answer it.
    """
    if memory.wanted_at[key] != _UNDER_WAY:
        return
    memory.depths[key] += 1
    if memory.depths[key] < memory.final_depths[key]:
        return
    if memory.first_keys[key] == key:
        memory.wanted_at[key] = FREE
    else:
        _want_later(state, params, memory, key)


@rule
def _put_off_last_shown(state: ChainState, params: Params, memory: OperationMemory) -> None:
    """Delay a swapped fact that is due while it is still the last one shown.

    Otherwise repeating the last option shown would answer it.
    """
    for key in range(memory.facts):
        is_due = memory.wanted_at[key] == state.step
        if is_due and memory.depths[key] > 0 and memory.shown_at[key] == memory.last_showing:
            memory.wanted_at[key] = _first_free_step(state, params, memory, state.step + 1)


@rule
def _vote(state: ChainState, params: Params, memory: OperationMemory, key: int) -> None:
    """Show a key with its hidden option or a random one, and perhaps want the key's winner.

    Neither the key's first option nor its latest may give the answer away. So each is to be the
    winner only as often as a guess would be, and the key isn't wanted until the winner fits that.
    """
    hidden = below(draw(state.content, Purpose.OPERATION, key, _HIDDEN_DRAW), OPTIONS)
    bits = draw(state.content, Purpose.OPERATION, state.step, _OPTION_DRAW)
    is_first = memory.shown_at[key] < 0
    option = below(bits, OPTIONS) if is_first or unit(bits) < memory.vote_noise else hidden
    memory.shown_key = key
    memory.shown_option = option
    memory.tallies[key, option] += 1
    memory.showings[key] += 1
    if is_first:
        memory.shown_at[key] = state.step  # The answer depends on every showing from here.
        memory.first_options[key] = option
    if memory.wanted_at[key] != _UNDER_WAY:  # The first showing, or the first since a recall.
        memory.wanted_at[key] = _UNDER_WAY
        agreement_bits = draw(state.content, Purpose.OPERATION, state.step, _AGREEMENT_DRAW)
        memory.latest_wins[key] = below(agreement_bits, OPTIONS) == 0

    winner = _sole_winner(memory, key)
    if winner < 0 or memory.showings[key] < FEWEST_SHOWINGS:
        return
    first = memory.first_options[key]
    # The first option is to win just if it is the hidden one, and the latest just if drawn so.
    # Each of these has the chance of a guess.
    fits_first = (first == winner) == (first == hidden)
    fits_latest = (option == winner) == memory.latest_wins[key]
    if fits_first and fits_latest:
        memory.option[key] = winner
        _want_later(state, params, memory, key)


@rule
def _sole_winner(memory: OperationMemory, key: int) -> int:
    """The option shown most often with this key, or -1 in a tie."""
    winner = -1
    most = 0
    for option in range(OPTIONS):
        votes = memory.tallies[key, option]
        if votes > most:
            winner = option
            most = votes
        elif votes == most:
            winner = -1
    return winner
