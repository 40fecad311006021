"""The state as the agent sees it, in the order of ``layout``."""

import numpy as np

from ...core.jit import copy_bytes, rule
from ...core.keyed import below, draw, unit
from . import layout
from .actions import OPTIONS
from .content import clue_at, is_trap
from .mistakes import lesson_kind
from .packed import EVERY_ACTION, contains, option_for
from .params import Params
from .rules import sensible_actions
from .settings import MAX_KINDS, Operation
from .state import Cause, ChainState, Need, Phase, Purpose

_RECALL_SIZE = len(layout.RECALL)
_FACTS_SIZE = len(layout.FACTS)
_COUNT_SIZE = len(layout.COUNT)
_SWAP_SIZE = len(layout.SWAP)
_CAREER_SIZE = len(layout.CAREER)


@rule
def observe(state: ChainState, params: Params, out: np.ndarray) -> None:
    """Write the whole observation, over whatever ``out`` holds."""
    for index in range(layout.BASE_SIZE, len(out)):
        out[index] = 0
    copy_bytes(out, state, layout.BASE_BYTES)
    observe_memory(state, params, out)
    if is_corrupted(state, params):
        corrupt(state, out)


@rule
def write_mask(state: ChainState, out: np.ndarray) -> None:
    allowed = sensible_actions(state) if state.phase == Phase.WORKING else EVERY_ACTION
    for action in range(len(out)):
        out[action] = contains(allowed, action)


def right_options(states: np.ndarray) -> np.ndarray:
    """For ``STATE`` structs or blocks of them: the right option of the step in view, or -1."""
    on_a_step = (states["phase"] == Phase.WORKING.value) & (states["step"] < states["length"])
    right = (states["right"].astype(np.int64) + states["shift"]) % OPTIONS
    return np.where(on_a_step, right, -1).ravel()


@rule
def observe_memory(state: ChainState, params: Params, out: np.ndarray) -> None:
    """Finish an observation that holds ``layout.BASE``, and then zeros.

    Each optional block of ``layout`` is written in turn, and ``start`` is where it begins.
    """
    in_feedback = params.tasks > 0 and state.phase != Phase.WORKING
    if in_feedback:
        for index in range(layout.BASE_SIZE):
            out[index] = 0
    on_a_step = state.step < state.length and not in_feedback
    start = layout.BASE_SIZE
    if params.gap:
        if on_a_step:
            _observe_clue(state, params, out, start)
        start += _RECALL_SIZE
    if params.facts:
        if on_a_step:
            _observe_facts(state, out, start)
        start += _FACTS_SIZE
        is_operated_on = on_a_step & (state.shown_key >= 0) & (state.shown_option < 0)
        if params.operation_code == Operation.COUNT:
            out[start] = is_operated_on
            start += _COUNT_SIZE
        elif params.operation_code == Operation.SWAP:
            out[start + max(state.swapped_key, 0)] = is_operated_on
            start += _SWAP_SIZE
    if params.tasks:
        out[start + layout.TASKS_LEFT] = (params.tasks - 1 - state.position) / params.tasks
        if in_feedback:
            _observe_feedback(state, params, out, start)
        elif on_a_step:
            out[start + layout.CHANGED] = state.known_shift != 0
            out[start + _CAREER_SIZE + state.kind_index] = 1
        start += _CAREER_SIZE + params.kind_slots
    if params.notebook:  # With no branch, since a batch's envs would take it at random.
        shown = on_a_step & state.looked_up
        note = option_for(state.notes, state.kind_index)
        out[start + layout.LOOKED_UP] = shown
        for option in range(OPTIONS):
            out[start + option] = shown & (note == option)


@rule
def _observe_clue(state: ChainState, params: Params, out: np.ndarray, start: int) -> None:
    labels = params.gap + 1
    out[start + clue_at(state, state.step)] = 1
    out[start + layout.NEEDS_CLUE] = state.need == Need.CLUE
    out[start + layout.NEEDS_RESULT] = state.need == Need.RESULT
    out[start + layout.LABEL] = state.step % labels / layout.LABEL_SCALE
    out[start + layout.WANTED_LABEL] = (state.step + 1) % labels / layout.LABEL_SCALE


@rule
def _observe_facts(state: ChainState, out: np.ndarray, start: int) -> None:
    """Write the shown key, its option and the wanted key, each one-hot.

    A key or option of -1 writes a 0 over a 0, which is faster than a branch.
    """
    out[start + max(state.shown_key, 0)] = state.shown_key >= 0
    shows_option = (state.shown_key >= 0) & (state.shown_option >= 0)
    out[start + layout.SHOWN_OPTION + max(state.shown_option, 0)] = shows_option
    out[start + layout.WANTED_KEY + max(state.wanted_key, 0)] = state.wanted_key >= 0


@rule
def _observe_feedback(state: ChainState, params: Params, out: np.ndarray, start: int) -> None:
    """Write the outcome, and the kind and right option of the step of any first mistake."""
    out[start + layout.FEEDBACK] = 1
    out[start + layout.SUCCEEDED] = state.cause == Cause.SUCCESS
    kind = lesson_kind(state, params)
    if kind >= 0:
        house_rule = is_trap(state, kind) and state.mistake_need <= Need.HOUSE_RULE
        shift = 0 if house_rule else state.mistake_shift  # A house rule outlasts a change.
        out[start + (state.mistake_right + shift) % OPTIONS] = 1
        out[start + layout.HOUSE_RULE] = house_rule
        out[start + _CAREER_SIZE + kind] = 1
        out[layout.KIND] = kind / MAX_KINDS


@rule
def is_corrupted(state: ChainState, params: Params) -> bool:
    return unit(draw(state.luck, Purpose.CORRUPTION, 0, state.actions)) < params.corruption


@rule
def corrupt(state: ChainState, out: np.ndarray) -> None:
    """Replace one value with a random one from its range."""
    index = below(draw(state.luck, Purpose.CORRUPTION, 0, state.actions), len(out))
    value = unit(draw(state.luck, Purpose.CORRUPTION, 1, state.actions))
    is_mark = layout.MARK <= index < layout.MARK + OPTIONS
    out[index] = 2 * value - 1 if is_mark else value
