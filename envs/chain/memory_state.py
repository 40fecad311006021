"""What an env keeps of the things that it asks an agent to remember.

This lies beside the batch's blocks, so rules may loop over it and index it freely. A visit there
misses the cache, so a career keeps what it needs at every step in ``ChainState``.
"""

from typing import Annotated

import numpy as np

from ...core.structs import Int8, Int16, Int32, dtype_of
from .actions import OPTIONS
from .settings import MAX_FACTS, MAX_KINDS, Operation

CURRENT = 0
AT_MISTAKE = 1
"""The places of an env's two ``MemoryState``: the one in use, and the one to roll back to."""
FREE = -1
"""The ``wanted_at`` of a key that no step has wanted yet."""
_FIRST_LOG_SIZE = 32


class MemoryState:
    """An env's keyed facts and lessons, and what the step in view asks of them."""

    # The episode's settings, which its reset may have changed.
    updates: float
    facts: Int32
    youngest: Int32
    oldest: Int32

    # The step in view. A key of -1 stands for none.
    dealt: Int32  # The last step that was given its facts.
    shown_key: Int8
    shown_option: Int8
    swapped_key: Int8
    wanted_key: Int8
    age: Int32  # Of what is wanted.
    load: Int32
    depth: Int32
    is_first_visit: bool

    taught_at: Annotated[np.ndarray, np.int64, MAX_KINDS]  # The career's step, for each lesson.

    # For each key.
    option: Annotated[np.ndarray, np.int8, MAX_FACTS]
    replaced: Annotated[np.ndarray, np.int8, MAX_FACTS]  # The option before an update, or -1.
    shown_at: Annotated[np.ndarray, np.int32, MAX_FACTS]
    wanted_at: Annotated[np.ndarray, np.int32, MAX_FACTS]
    next_age: Annotated[np.ndarray, np.int32, MAX_FACTS]  # Drawn and not yet used, or 0.


class OperationMemory(MemoryState):
    """The ``MemoryState`` of an env whose facts are counted, swapped or voted on."""

    # The episode's settings.
    vote_noise: float
    shallowest: Int32
    deepest: Int32

    last_showing: Int32  # The step that last showed a new fact.

    # For the fact that each key holds.
    first_keys: Annotated[np.ndarray, np.int32, MAX_FACTS]  # The key that it was shown with.
    depths: Annotated[np.ndarray, np.int32, MAX_FACTS]  # Its operations so far.
    final_depths: Annotated[np.ndarray, np.int32, MAX_FACTS]  # Those after which it is wanted.

    # For each key in a vote.
    tallies: Annotated[np.ndarray, np.int32, (MAX_FACTS, OPTIONS)]
    showings: Annotated[np.ndarray, np.int32, MAX_FACTS]
    first_options: Annotated[np.ndarray, np.int8, MAX_FACTS]
    latest_wins: Annotated[np.ndarray, np.int8, MAX_FACTS]  # At the key's next recall.


class LoggedRecall:
    age: Int32
    load: Int16
    depth: Int16
    missed: bool
    answered: bool


MEMORY = dtype_of(MemoryState)
OPERATION_MEMORY = dtype_of(OperationMemory)
RECALL = dtype_of(LoggedRecall)


class MemoryStore:
    """For each env: its two ``MemoryState``, and the log of its task's recalls."""

    def __init__(self, envs: int, params: np.ndarray) -> None:
        size = envs if params["remembers"][0] else 0
        is_set = params["operation_code"][0] == Operation.SET
        self.states = np.zeros((size, 2), MEMORY if is_set else OPERATION_MEMORY)
        self.logs = np.zeros((size, _FIRST_LOG_SIZE), RECALL)
        self._actions_until_full = 0

    def make_room(self, states: np.ndarray) -> None:
        """Double the logs if they may soon be full, since compiled code can't allocate.

        Call this before each action, which logs at most one recall.
        """
        if self._actions_until_full <= 0:
            fullest = int(states["recalls"].max())
            if 2 * fullest > self.logs.shape[1]:
                self.logs = np.hstack([self.logs, np.zeros_like(self.logs)])
            self._actions_until_full = self.logs.shape[1] - fullest
        self._actions_until_full -= 1

    def recalls(self, tasks: np.ndarray) -> np.ndarray:
        """A copy of the logs of these ``ENDED`` tasks, end to end. Call before the next action."""
        counts = tasks["recalls"]
        starts_in_logs = tasks["slot"] * self.logs.shape[1]
        starts_in_copy = counts.cumsum() - counts
        shifts = np.repeat(starts_in_logs - starts_in_copy, counts)
        places = np.arange(len(shifts)) + shifts
        as_bytes = self.logs.view(f"V{RECALL.itemsize}")  # Structs would copy field by field.
        return as_bytes.take(places).view(RECALL)
