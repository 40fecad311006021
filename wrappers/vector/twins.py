"""Each wrapper again, on ``VectorWrapper``.

A vector env can't step or replay one of its envs alone. So a condition that needs to do so goes
on each env of a ``SyncVectorEnv`` or ``AsyncVectorEnv``, beneath the vector wrappers.
"""

from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.vector import AutoresetMode, VectorWrapper
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from ...core.contract import Info
from ...core.errors import LongTaskError
from ...core.traits import Traits
from .. import conditions, record
from ..base import (
    Step,
    autoreset_mode,
    find,
    holds_singles,
    layers,
    reset_env,
    reset_slots,
    seed_of,
)
from .singles import wrap_singles
from .tasks import AsTask


class _Twin(conditions.ConditionMixin, VectorWrapper):
    """The base of the vector wrappers that impose a condition."""

    _single: type
    """The wrapper that does the same for one env."""

    def _hand_over(self, changes: dict[str, Any]) -> dict[str, Any]:
        """Put the single wrapper on each single env, or give the conditions to the batch."""
        if holds_singles(self.env):
            wrap_singles(self.env.unwrapped, self._single, self._for_singles())
            return {}
        left = super()._hand_over(changes)
        if left.keys() & {"slack", "latency_seconds", "tasks"}:
            raise LongTaskError(
                f"{type(self).__name__} must step each env by itself, which {self.env} can't. "
                'Pass vectorization_mode="sync" to make_vec'
            )
        return left

    def _for_singles(self) -> dict[str, Any]:
        """The arguments for the wrapper on each single env."""
        return self._saved_kwargs

    def _reshapes_inside(self, changes: dict[str, Any]) -> bool:
        return True

    def _check_clock(self, keyword: str, given: bool, field: str) -> None:
        if not holds_singles(self.env):  # Or else each single env checks its own.
            super()._check_clock(keyword, given, field)


class Noise(conditions.NoiseMixin, _Twin):
    """``longtask.wrappers.Noise`` for any vector env."""

    _single = conditions.Noise

    def _hand_over(self, changes: dict[str, Any]) -> dict[str, Any]:
        """Leave noise to the envs only if they enforce it. This wrapper can add it to any."""
        traits = find(self.env, "traits")
        enforces = isinstance(traits, Traits) and not traits.enforces.isdisjoint(changes)
        self._mode = autoreset_mode(self.env)
        self._resetting = np.zeros(self.num_envs, bool)
        return super()._hand_over(changes) if enforces else changes

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        observations, infos = reset_env(self.env, seed, options)
        if self._streams is None:
            return observations, infos
        slots = reset_slots(self, options)
        self._resetting[slots] = False
        for slot in slots.tolist():
            self._streams[slot].restart(seed_of(seed, slot))

        seen = list(iterate(self.observation_space, observations))
        if len(slots) == self.num_envs:
            self._seen = seen
        for slot in slots:  # The others keep what they showed, corrupted or not.
            self._seen[slot] = self._streams[slot].see(self.single_observation_space, seen[slot])
        return _batch(self.single_observation_space, self._seen), infos

    def step(self, actions: Any) -> Step:
        streams = self._streams
        if streams is None:
            return self.env.step(actions)
        space = self.single_observation_space

        # Let actions fail. An env that is resetting ignores its action, and so draws nothing.
        chosen = zip(streams, iterate(self.action_space, actions), self._resetting, strict=True)
        taken = [action if resets else stream.act(action) for stream, action, resets in chosen]
        result = self.env.step(_batch(self.single_action_space, taken))
        observations, rewards, terminated, truncated, infos = result

        # Tell each stream of the end of a task or an episode.
        done = terminated | truncated
        feedback = np.zeros(self.num_envs, bool)
        if self._career:
            feedback = infos.get("_position", feedback)
        for slot, stream in enumerate(streams):
            stream.end_step(feedback[slot])
            if done[slot]:
                stream.restart(None)
                if self._mode is AutoresetMode.SAME_STEP:
                    infos["final_obs"][slot] = stream.see(space, infos["final_obs"][slot])
        if self._mode is AutoresetMode.NEXT_STEP:
            self._resetting = done

        # Corrupt the observations.
        seen = zip(streams, iterate(self.observation_space, observations), strict=True)
        self._seen = [stream.see(space, observation) for stream, observation in seen]
        return _batch(space, self._seen), rewards, terminated, truncated, infos


def _batch(space: Space, items: list[Any]) -> Any:
    empty: Any = create_empty_array(space, len(items))
    return concatenate(space, items, empty)


class Deadline(conditions.DeadlineMixin, _Twin):
    """``longtask.wrappers.Deadline`` for a longtask batch, or a batch of single envs."""

    _single = conditions.Deadline


class Latency(conditions.LatencyMixin, _Twin):
    """``longtask.wrappers.Latency`` for a longtask batch, or a batch of single envs.

    A measured time is charged to every env.
    """

    _single = conditions.Latency

    def _for_singles(self) -> dict[str, Any]:
        if self._measured:  # This wrapper reads the clock, and charges each of them.
            return self._saved_kwargs | {"seconds": 0}
        return self._saved_kwargs

    def _charge(self, seconds: float) -> None:
        inner: Any = self.env.unwrapped
        if holds_singles(inner):
            inner.call("charge", seconds)
        else:
            inner.charge(seconds)


class SequentialMemory(conditions.SequentialMemoryMixin, _Twin):
    """``longtask.wrappers.SequentialMemory`` for a longtask batch, or a batch of single envs."""

    _single = conditions.SequentialMemory

    def _hand_over(self, changes: dict[str, Any]) -> dict[str, Any]:
        for layer in layers(self.env):
            if isinstance(layer, AsTask) and holds_singles(layer):
                layer.move_to_singles()  # It must see the end of each task, not of the career.
        return super()._hand_over(changes)


class Notebook(conditions.NotebookMixin, _Twin):
    """``longtask.wrappers.Notebook`` for a batch of longtask envs."""

    _single = conditions.Notebook


class RecordEpisodes(record.RecordMixin, VectorWrapper):
    """``longtask.wrappers.RecordEpisodes`` for any vector env."""

    def step(self, actions: Any) -> Step:  # A vector env's argument has this name.
        return super().step(actions)
