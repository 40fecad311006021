"""The batch clock: many envs in one compiled loop, with no Gymnasium conventions around it."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core.errors import LongTaskError
from ...core.simd.lane_code import LANES
from . import batch_kernels as kernels
from .layout import BASE_SIZE
from .memory_state import MemoryStore
from .observation import right_options
from .state import BLOCKS, ENDED, Phase
from .tasks import TaskResults, join, running


class BatchStep(NamedTuple):
    """One step of a batch. Every array is new."""

    observations: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    ended: np.ndarray
    """An ``EndedTask`` for each task that this step ended."""


class CompiledBatch:
    """The states of ``size`` envs that share their parameters.

    Args:
        params: From ``make_params``.
        size: How many envs.
        width: The values in an observation.
        choices: How many actions there are.
        threads: Threads that share each step.
    """

    def __init__(
        self, params: np.ndarray, size: int, width: int, choices: int, threads: int = 1
    ) -> None:
        self._params = params
        self._size = size
        self._width = width
        self._choices = choices
        self._threads = threads
        self._remembers = bool(params["remembers"][0])
        self.memories = MemoryStore(size, params)
        self._blocks = BLOCKS.zeros(size)
        self._blocks["phase"] = Phase.VACANT.value
        self._ended = np.zeros(size, ENDED)

    def start(
        self,
        slots: np.ndarray,
        seeds: np.ndarray,
        tasks: np.ndarray,
        params: np.ndarray,
        observations: np.ndarray,
    ) -> None:
        """Begin an episode in each slot under ``params``, and write its row of ``observations``."""
        memories = self.memories
        kernels.start_slots(
            self._blocks, params, slots, seeds, tasks, memories.states, memories.logs, observations
        )

    def follow_on(self, slots: np.ndarray, observations: np.ndarray) -> None:
        """Begin the episode that an unseeded reset would."""
        unset = np.full(len(slots), -1)
        self.start(slots, unset, unset, self._params, observations)

    def step(self, actions: ArrayLike, delay: int = 0) -> BatchStep:
        """Play one action in each env, ``delay`` ticks late. One that is over begins anew."""
        actions = self._checked(actions)
        observations = self.blank_observations()
        rewards = np.empty(self._size)
        terminated = np.zeros(self._size, bool)
        truncated = np.zeros(self._size, bool)
        if self._remembers:
            self.memories.make_room(self._blocks)
        arguments = (
            self._blocks,
            self._params,
            self.memories.states,
            self.memories.logs,
            actions,
            delay,
            observations,
            rewards,
            terminated,
            truncated,
            self._ended,
        )
        if self._threads == 1:
            count = kernels.step_slots(0, self._size, *arguments)
            # As bytes, since NumPy would copy structs field by field.
            ended = np.frombuffer(bytearray(self._ended[:count].tobytes()), ENDED)
        else:
            ended = self._step_in_threads(arguments)
        return BatchStep(observations, rewards, terminated, truncated, ended)

    def _step_in_threads(self, arguments: tuple) -> np.ndarray:
        """Give each thread a run of whole blocks, and return the tasks that ended."""
        edges = []
        for thread in range(self._threads + 1):
            first_block = len(self._blocks) * thread // self._threads
            edges.append(min(first_block * LANES, self._size))
        own_run, *other_runs = pairwise(edges)
        pool = _pool(os.getpid(), len(other_runs))
        jobs = [pool.submit(kernels.step_slots, *run, *arguments) for run in other_runs]
        counts = [kernels.step_slots(*own_run, *arguments)]
        counts += [job.result() for job in jobs]
        runs = zip(edges[:-1], counts, strict=True)
        return join([self._ended[first : first + count] for first, count in runs])

    def running(self, slots: np.ndarray) -> TaskResults:
        return running(self._blocks, slots, self.memories)

    def any_over(self) -> bool:
        """Whether an episode has ended, and not been restarted."""
        blocks = self._blocks
        over = blocks["phase"] == Phase.OVER.value
        max_actions = self._params["max_actions"][0]
        if max_actions:
            over |= blocks["earlier_actions"] + blocks["actions"] >= max_actions
        return bool(over.any())

    def right_options(self) -> np.ndarray:
        return right_options(self._blocks)[: self._size]

    def masks(self) -> np.ndarray:
        masks = np.empty((self._size, self._choices), bool)
        kernels.write_masks(self._blocks, masks)
        return masks

    def observations(self) -> np.ndarray:
        observations = self.blank_observations()
        kernels.write_observations(self._blocks, self._params, observations)
        return observations

    def blank_observations(self) -> np.ndarray:
        """An array for the kernels to fill. After ``layout.BASE`` they need it to hold zeros."""
        make = np.empty if self._width == BASE_SIZE else np.zeros
        return make((self._size, self._width), np.float32)

    def _checked(self, actions: ArrayLike) -> np.ndarray:
        actions = np.asarray(actions)
        if actions.shape != (self._size,) or actions.dtype.kind not in "iu":
            raise LongTaskError(
                f"actions must be {self._size} whole numbers, one for each env; "
                f"got shape {actions.shape} of {actions.dtype}"
            )
        if actions.dtype != np.int64 or not actions.flags.carray:
            actions = actions.astype(np.int64, order="C")
        highest = kernels.highest_action(actions)
        if not 0 <= highest < self._choices:
            raise LongTaskError(f"an action must be from 0 to {self._choices - 1}; got {highest}")
        return actions


@cache
def _pool(process: int, workers: int) -> ThreadPoolExecutor:
    """The thread pool of this process id. Threads don't survive a fork, so each has its own."""
    return ThreadPoolExecutor(workers, thread_name_prefix="longtask")
