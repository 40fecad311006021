"""Arriving at a step, and the votes that thoughts cast there."""

import numpy as np

from ...core.jit import rule
from ...core.keyed import below, draw, unit
from .actions import OPTIONS
from .content import leave_to_memory, load_step, look_back
from .layout import MAX_LEAD, STEPS_SCALE
from .packed import NO_VOTES, add_vote, squash_steps, votes_for
from .params import Params
from .state import ChainState, Need, Purpose, StateBlock, stage

_VOTES_PER_VISIT = 2**32


def _arrives_at_a_step(state: ChainState, params: Params) -> bool:
    return state.arriving & (not state.ready)


@rule
def reach_step(state: ChainState | StateBlock, params: Params) -> None:
    """Load the step that an action, or the start of a task, has led to."""
    _arrive(state, params)
    if params.gap:
        _look_back(state, params)


@rule
def show_step(state: ChainState | StateBlock, params: Params) -> None:
    """Finish the step in view: apply what it wants remembered, and cast any vote that is due.

    Several actions lead to a vote. They share this one stage, as a block pays for every stage.
    """
    if params.remembers:
        _want(state, params)
    _vote_once(state, params)


@stage(lambda state, params: state.arriving, heavy=True)
def _arrive(state: ChainState, params: Params) -> None:
    """Begin step ``state.step``."""
    state.ready = state.step == state.length
    state.steps_left = squash_steps(state.length - state.step, STEPS_SCALE)
    state.unchecked = squash_steps(state.step - state.checked, 1)
    # A first visit has the same votes whatever came before. A return has fresh ones.
    state.drawn = 0 if state.step > state.furthest else state.rollbacks * _VOTES_PER_VISIT
    state.furthest = max(state.furthest, state.step)
    load_step(state, params)
    if state.ready:
        state.kind = 0
        state.clarity = 0
        state.irreversible = 0


@stage(_arrives_at_a_step)
def _look_back(state: ChainState, params: Params) -> None:
    look_back(state, params)


@stage(_arrives_at_a_step)
def _want(state: ChainState, params: Params) -> None:
    """Apply what ``memory.remember`` found. In the twin, thoughts give the answer away."""
    if state.fact >= 0:
        state.need = Need.HOUSE_RULE
    if state.wanted_key >= 0:  # With ``elif``, LLVM merges the two writes and can't vectorise.
        leave_to_memory(state, Need.FACT.value, state.fact)
    if params.observed & (state.need != Need.NOTHING):
        state.favoured = state.right
        state.clarity = 1


@stage()
def _vote_once(state: ChainState, params: Params) -> None:
    if state.voting & (not state.ready):
        cast_votes(state, 1)
    state.arriving = False
    state.voting = False


@rule
def leave_step(state: ChainState) -> None:
    """Clear what belonged to the step in view, and have a later stage load the next."""
    state.shift = 0
    state.known_shift = 0
    state.stale = False
    state.looked_up = False
    state.arriving = True
    wipe_scratchpad(state)


@rule
def wipe_scratchpad(state: ChainState) -> None:
    """Clear the step's votes and marks, and have a later stage cast one free vote."""
    for option in range(OPTIONS):
        state.behind[option] = 0
        state.marks[option] = 0
        state.support[option] = 1
    state.passed = False
    state.voting = True


@rule
def cast_votes(state: ChainState, count: int) -> None:
    """Cast votes, and update each option's support.

    Each is for the favoured option with chance ``clarity``, and otherwise for a random other one.
    """
    tally = NO_VOTES
    for number in range(count):
        bits = draw(state.luck, Purpose.VOTE, state.step, state.drawn + number)
        is_clear = unit(bits) < state.clarity
        astray = np.uint8(0) if is_clear else np.uint8(1 + below(bits, OPTIONS - 1))
        tally = add_vote(tally, (state.favoured + state.known_shift + astray) % OPTIONS)
    state.drawn += count

    # Count each option's votes from the leader's, which may now be another option.
    for option in range(OPTIONS):
        state.behind[option] -= votes_for(tally, option)
    least = min(state.behind[0], state.behind[1], state.behind[2], state.behind[3])
    for option in range(OPTIONS):
        state.behind[option] -= least
        gap = np.float32(min(state.behind[option], np.int32(MAX_LEAD)))
        state.support[option] = np.float32(1) - gap / np.float32(MAX_LEAD)
