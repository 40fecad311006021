"""Small sets, tables and counts, held in the forms that are fast on a block of envs.

An array with an item for each kind or action would need a variable index, which ``core.simd`` can't
make fast. So these are bits and bytes of one number, and the rules never see how.
"""

import numpy as np

from ...core.jit import exactly, rule
from .actions import ACTION_SECONDS, OPTIONS


def _actions_taking(seconds: int) -> int:
    """The set of actions that take this long, with a bit for each."""
    actions = [action for action, taken in enumerate(ACTION_SECONDS) if taken == seconds]
    return sum(1 << action for action in actions)


# Each duration, and the set of actions that take it.
_SECONDS = tuple(sorted(set(ACTION_SECONDS)))
_TAKEN_BY = tuple(_actions_taking(seconds) for seconds in _SECONDS)
NO_VOTES = np.uint32(0)
EVERY_ACTION = np.uint32(0xFFFFFFFF)


@rule
def action_set(first: int, last: int, condition: bool | np.bool_) -> np.uint32:
    """The set of a run of actions if the condition holds, or else the empty set. ``|`` unites."""
    return np.uint32((2 << last) - (1 << first) if condition else 0)


@rule
def contains(actions: np.uint32 | int, action: int) -> bool:
    return (actions & np.uint32(1 << (action & 31))) != 0


@rule
def seconds_for(action: int) -> np.int32:
    seconds = np.int32(0)
    for index in range(len(_SECONDS)):
        if contains(_TAKEN_BY[index], action):
            seconds = np.int32(_SECONDS[index])
    return seconds


@rule
def add_vote(tally: np.uint32, option: int | np.uint8) -> np.uint32:
    """The tally with one more vote. It has a byte an option, to fit more envs in a register."""
    return np.uint32(tally + np.uint32(1 << (8 * np.uint8(option))))


@rule
def votes_for(tally: np.uint32, option: int) -> np.uint32:
    return (tally >> (8 * option)) & 255


@rule
def squash(count: int, scale: int) -> np.float32:
    """``count / (count + scale)``: a count of any size as a number from 0 to 1."""
    value = exactly(min(count, 2**52 - 1))
    return np.float32(value) / np.float32(value + exactly(scale))


@rule
def squash_steps(count: int, scale: int) -> np.float32:
    """``squash`` for counts that fit 32 bits, which is twice as fast on a block."""
    return np.float32(np.int32(count)) / np.float32(np.int32(count + scale))


@rule
def option_for(pages: np.ndarray, kind: int) -> int:
    """The option on this kind's page, or -1. Pages hold a set of kinds for each option."""
    found = np.int32(-1)
    for option in range(OPTIONS):
        if pages[option] & np.uint32(1 << (kind & 31)):
            found = np.int32(option)
    return found  # type: ignore[return-value]


@rule
def set_option(pages: np.ndarray, kind: int, chosen: int) -> None:
    """Put an option on this kind's page, or with -1 erase it."""
    for option in range(OPTIONS):
        others = pages[option] & ~(1 << kind)
        pages[option] = others | (1 << kind) if option == chosen else others


@rule
def erase_all(pages: np.ndarray) -> None:
    for option in range(OPTIONS):
        pages[option] = 0
