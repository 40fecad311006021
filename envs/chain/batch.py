"""The batch clock: many worlds in one compiled loop, with no Gymnasium conventions around it."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import LongTaskError
from ...core.jit import kernel, rule
from .episode import end_task, leave_feedback, start_episode
from .events import fire
from .observation import observe
from .rules import act, makes_sense, settle
from .state import ENDED, STATE, Cause, Phase, Record


class Outcome(NamedTuple):
    """One step of a batch. Every array is new."""

    observations: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    ended: np.ndarray
    """An ``ENDED`` record for each task that this step ended."""


class Batch:
    """The states of ``size`` worlds under one set of rules."""

    def __init__(self, rules: np.ndarray, size: int, width: int, choices: int, threads: int = 1):
        self.rules = rules
        self.states = np.zeros(size, STATE)
        self.width = width
        self.choices = choices
        self.threads = threads
        self._ended = np.zeros(size, ENDED)

    def start(
        self,
        slots: np.ndarray,
        seeds: np.ndarray,
        tasks: np.ndarray,
        lengths: tuple[int, int],
        observations: np.ndarray,
    ) -> None:
        """Begin an episode in each slot, and write its row of ``observations``."""
        _start(self.states, self.rules, slots, seeds, tasks, *lengths, observations)

    def follow_on(self, slots: np.ndarray, observations: np.ndarray) -> None:
        """Begin the episode that an unseeded reset would."""
        unset = np.full(len(slots), -1)
        lengths = int(self.rules["shortest"][0]), int(self.rules["longest"][0])
        self.start(slots, unset, unset, lengths, observations)

    def step(self, actions: Any, autoreset: bool = False, delay: int = 0) -> Outcome:
        """Play one action in each world. One that is over restarts, or else is left alone."""
        size = len(self.states)
        actions = self._checked(actions)
        outputs = (
            np.empty((size, self.width), np.float32),
            np.empty(size),
            np.empty(size, bool),
            np.empty(size, bool),
        )
        arguments = (self.states, self.rules, actions, autoreset, delay, *outputs, self._ended)
        if self.threads == 1:
            return Outcome(*outputs, _copy(self._ended[: _step(0, size, *arguments)]))
        edges = [size * part // self.threads for part in range(self.threads + 1)]
        pool = _pool(os.getpid(), self.threads - 1)
        jobs = [pool.submit(_step, *edges[i : i + 2], *arguments) for i in range(1, self.threads)]
        counts = [_step(0, edges[1], *arguments), *(job.result() for job in jobs)]
        parts = [self._ended[at : at + count] for at, count in zip(edges, counts, strict=False)]
        return Outcome(*outputs, join(parts))

    def keep(self, slots: np.ndarray) -> None:
        """Drop every world but these."""
        self.states = self.states.take(slots)

    def masks(self) -> np.ndarray:
        masks = np.empty((len(self.states), self.choices), bool)
        write_masks(self.states, masks)
        return masks

    def observations(self) -> np.ndarray:
        observations = np.empty((len(self.states), self.width), np.float32)
        write_observations(self.states, self.rules, observations)
        return observations

    def _checked(self, actions: Any) -> np.ndarray:
        actions = np.asarray(actions)
        if actions.shape != self.states.shape or actions.dtype.kind not in "iu":
            raise LongTaskError(
                f"actions must be {len(self.states)} whole numbers, one for each env; "
                f"got shape {actions.shape} of {actions.dtype}"
            )
        actions = np.require(actions, np.int64, "CW")
        if (highest := actions.view(np.uint64).max()) >= self.choices:  # Negatives wrap round.
            raise LongTaskError(
                f"an action must be from 0 to {self.choices - 1}; got {highest.astype(np.int64)}"
            )
        return actions


def join(parts: list[np.ndarray]) -> np.ndarray:
    """Concatenate ``ENDED`` records as bytes: NumPy would copy them field by field."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(ENDED)


def _copy(part: np.ndarray) -> np.ndarray:
    return np.frombuffer(bytearray(part.view(np.uint8).data), ENDED)


@cache
def _pool(process: int, workers: int) -> ThreadPoolExecutor:
    """Threads don't survive a fork, so each process has a pool of its own."""
    return ThreadPoolExecutor(workers, thread_name_prefix="longtask")


@rule
def _run_world(s: Record, r: Record) -> None:
    while s.next_due <= s.until:
        fire(s, r)


@kernel
def _step(
    first: int,
    stop: int,
    states: np.ndarray,
    rules: np.ndarray,
    actions: np.ndarray,
    autoreset: bool,
    delay: int,
    observations: np.ndarray,
    rewards: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    ended: np.ndarray,
) -> int:
    r = rules[0]
    delay += r.latency
    count = 0
    for slot in range(first, stop):
        s = states[slot]
        reward = 0.0
        done = cut_off = False
        if s.phase == Phase.WORKING:
            began = s.now
            if delay:
                s.until = began + delay
                _run_world(s, r)
                s.now = s.until
            if s.cause == Cause.RUNNING:
                act(s, r, actions[slot])
                _run_world(s, r)
            reward = settle(s, r, began)
            if s.cause != Cause.RUNNING:
                ended[first + count].slot = slot
                end_task(s, r, ended[first + count])
                count += 1
                done = s.phase == Phase.OVER
            cut_off = r.max_actions > 0 and s.earlier_actions + s.actions >= r.max_actions
        elif s.phase == Phase.FEEDBACK:
            leave_feedback(s, r, actions[slot])
            cut_off = r.max_actions > 0 and s.earlier_actions >= r.max_actions
        elif autoreset:
            start_episode(s, r, -1, -1, r.shortest, r.longest)
        observe(s, r, observations[slot])
        if cut_off:
            s.phase = Phase.OVER
        rewards[slot] = reward
        terminated[slot] = done
        truncated[slot] = cut_off
    return count


@kernel
def _start(
    states: np.ndarray,
    rules: np.ndarray,
    slots: np.ndarray,
    seeds: np.ndarray,
    tasks: np.ndarray,
    shortest: int,
    longest: int,
    observations: np.ndarray,
) -> None:
    for index, slot in enumerate(slots):
        start_episode(states[slot], rules[0], seeds[index], tasks[index], shortest, longest)
        observe(states[slot], rules[0], observations[slot])


@kernel
def write_observations(states: np.ndarray, rules: np.ndarray, observations: np.ndarray) -> None:
    for slot in range(len(states)):
        observe(states[slot], rules[0], observations[slot])


@kernel
def write_masks(states: np.ndarray, masks: np.ndarray) -> None:
    for slot in range(len(states)):
        s = states[slot]
        for action in range(masks.shape[1]):
            masks[slot, action] = s.phase != Phase.WORKING or makes_sense(s, action)
