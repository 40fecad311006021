"""What a task and a workplace hold: pure functions of their ids, so nothing can re-roll them."""

import math

import numpy as np

from ...core.jit import rule
from ...core.keyed import below, draw, unit
from .actions import OPTIONS
from .packed import erase_all, option_for, set_option
from .params import Params
from .settings import MAX_KINDS
from .state import ChainState, Need, Purpose


@rule
def draw_length(state: ChainState) -> int:
    quantile = unit(draw(state.content, Purpose.LENGTH, 0, 0))
    return log_uniform(state.shortest, state.longest, quantile)


@rule
def log_uniform(low: int, high: int, quantile: float) -> int:
    """The whole number at this quantile of a log-uniform draw from ``low`` to ``high``."""
    if low == high:
        return low
    return min(int(low * math.exp(quantile * math.log((high + 1) / low))), high)


@rule
def draw_workplace(state: ChainState, params: Params) -> None:
    erase_all(state.house_rules)
    for number in range(params.trap_kinds):
        _add_house_rule(state, params, number)


@rule
def drift_workplace(state: ChainState, params: Params) -> None:
    """Drop each house rule with chance ``drift``, and draw as many new ones."""
    dropped = 0
    for kind in range(params.kinds):
        drifts = unit(draw(state.content, Purpose.DRIFT, kind, 0)) < params.drift
        if drifts and is_trap(state, kind):
            set_option(state.house_rules, kind, -1)
            dropped += 1
    for number in range(dropped):
        _add_house_rule(state, params, number)


@rule
def _add_house_rule(state: ChainState, params: Params, number: int) -> None:
    """Give a rule to a random kind that has none."""
    attempt = 0
    while True:
        bits = draw(state.content, Purpose.TRAP, number, attempt)
        kind = below(bits, params.kinds)
        if not is_trap(state, kind):
            set_option(state.house_rules, kind, int(unit(bits) * OPTIONS))
            return
        attempt += 1


@rule
def is_trap(state: ChainState, kind: int) -> bool:
    return option_for(state.house_rules, kind) >= 0


@rule
def kind_of(state: ChainState, params: Params, step: int) -> int:
    return below(draw(state.content, Purpose.KIND, step, 0), params.kinds)


@rule
def is_irreversible(content: np.uint64, step: int, share: float) -> bool:
    return unit(draw(content, Purpose.KIND, step, 0)) < share


@rule
def clue_at(state: ChainState, step: int) -> int:
    return below(draw(state.content, Purpose.CLUE, step, 0), OPTIONS)


@rule
def right_option(state: ChainState, params: Params, step: int, need: int) -> int:
    """The right option before any change of requirement."""
    if need == Need.CLUE:
        return clue_at(state, step - params.gap)
    if need == Need.RESULT:
        step -= params.gap
    house_rule = option_for(state.house_rules, kind_of(state, params, step))
    if house_rule >= 0:
        return house_rule
    return below(draw(state.content, Purpose.RIGHT, step, 0), OPTIONS)


@rule
def need_of(state: ChainState, params: Params, step: int) -> int:
    """The ``Need`` of a step under ``gap``: an earlier clue, an earlier result or nothing."""
    if not _looks_back(state, params, step):
        return Need.NOTHING.value
    # A result comes from an ordinary step, so that all that is needed lies exactly ``gap`` back.
    wants_result = below(draw(state.content, Purpose.CLUE, step, 1), 2) == 0
    if wants_result and not _looks_back(state, params, step - params.gap):
        return Need.RESULT.value
    return Need.CLUE.value


@rule
def _looks_back(state: ChainState, params: Params, step: int) -> bool:
    is_picked = unit(draw(state.content, Purpose.CLUE, step, 0)) < params.recall_share
    return (params.gap > 0) & (step >= params.gap) & is_picked


@rule
def load_step(state: ChainState, params: Params) -> None:
    """Put the properties of step ``state.step`` in the state, as if it needed nothing earlier."""
    step = state.step
    kind = kind_of(state, params, step)
    right = right_option(state, params, step, Need.NOTHING.value)
    lure_bits = draw(state.content, Purpose.LURE, step, 0)
    trap = is_trap(state, kind)
    state.kind_index = kind
    state.kind = np.float32(state.kind_index) / np.float32(MAX_KINDS)
    state.need = Need.NOTHING
    state.right = right
    state.trap = trap
    lure = 1 + below(lure_bits, OPTIONS - 1) if trap else 0
    state.favoured = (right + lure) % OPTIONS
    state.blind = unit(lure_bits) < params.blind_share
    state.irreversible = is_irreversible(state.content, step, params.irreversible_share)
    spread = params.clarity_high - params.clarity_low
    quantile = unit(draw(state.content, Purpose.RIGHT, step, 0))
    state.clarity = params.clarity_low + spread * quantile


@rule
def look_back(state: ChainState, params: Params) -> None:
    """After ``load_step``, change a step that needs something from ``gap`` steps before."""
    need = need_of(state, params, state.step)
    if need != Need.NOTHING:
        leave_to_memory(state, need, right_option(state, params, state.step, need))


@rule
def leave_to_memory(state: ChainState, need: int, right: int) -> None:
    """Make the step one on which thoughts are uniform, and checks see nothing."""
    state.favoured = (state.favoured + OPTIONS + right - state.right) % OPTIONS
    state.right = right
    state.need = need
    state.clarity = 1 / OPTIONS
    state.blind = True
    state.trap = False
