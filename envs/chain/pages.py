"""An option, or none, for each kind of step: a workplace's house rules, or an agent's notes.

They are held as a set of kinds for each option, a bit for each kind. An array with an item for each
kind would need a variable index, which ``core.lanes`` can't make fast.
"""

from typing import Any

import numpy as np

from ...core.jit import rule
from .actions import OPTIONS


@rule
def option_for(pages: np.ndarray, kind: int) -> Any:
    """The option on this kind's page, or -1."""
    found = np.int32(-1)
    for option in range(OPTIONS):
        if pages[option] & np.uint32(1 << (kind & 31)):
            found = np.int32(option)
    return found


@rule
def set_option(pages: np.ndarray, kind: int, chosen: int) -> None:
    """Put an option on this kind's page, or with -1 erase it."""
    for option in range(OPTIONS):
        pages[option] = pages[option] & ~(1 << kind) | (option == chosen) << kind


@rule
def erase_all(pages: np.ndarray) -> None:
    for option in range(OPTIONS):
        pages[option] = 0
