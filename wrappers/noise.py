"""Noise for an env that has none of its own: repeated actions and corrupted observations."""

import math
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium import Space, spaces

_NUMERIC = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
_STREAM = 0x6E6F697365
"""Keeps the noise independent of an env that draws from the same seed."""
_UNBOUNDED = 1e30
"""Many envs write the largest float for a bound that they don't have."""


class NoiseStream:
    """The noise of one env."""

    def __init__(self, action_failure: float, corruption: float) -> None:
        self._action_failure = action_failure
        self._corruption = corruption
        self._random = np.random.default_rng()
        self._previous: Any = None
        self._feedback = False

    def restart(self, seed: int | None) -> None:
        self._previous = None
        self._feedback = False
        if seed is not None:
            self._random = np.random.default_rng([seed, _STREAM])

    def act(self, action: Any) -> Any:
        """The action that takes effect. The first of a task has none before it to repeat."""
        if self._random.random() >= self._action_failure or self._previous is None:
            self._previous = deepcopy(action)
        return self._previous

    def end_step(self, feedback: bool) -> None:
        """Note whether this step showed a task's feedback.

        A career ignores the action that follows feedback, so the next task must not repeat it.
        """
        if self._feedback:
            self._previous = None
        self._feedback = feedback

    def see(self, space: Space, observation: Any) -> Any:
        """The observation itself, or a copy with one value replaced."""
        if self._random.random() >= self._corruption:
            return observation
        index = int(self._random.integers(size_of(space)))
        return _replace(space, observation, index, self._random)


def size_of(space: Space) -> int:
    """How many numbers an observation holds. Text has none."""
    if isinstance(space, _NUMERIC):
        return math.prod(space.shape or ())
    return sum(size_of(part) for _, part in _parts(space))


def _parts(space: Any) -> list[tuple[Any, Space]]:
    """The keys and subspaces of a ``Dict`` or ``Tuple``. Any other space has none."""
    if isinstance(space, spaces.Dict):
        return list(space.items())
    return list(enumerate(space)) if isinstance(space, spaces.Tuple) else []


def _replace(space: Any, value: Any, index: int, random: np.random.Generator) -> Any:
    """A copy of ``value`` in which the number at ``index``, over all its parts, is random."""
    for key, part in _parts(space):
        if index < size_of(part):
            parts: Any = dict(value) if isinstance(space, spaces.Dict) else list(value)
            parts[key] = _replace(part, value[key], index, random)
            return parts if isinstance(space, spaces.Dict) else tuple(parts)
        index -= size_of(part)
    return _replace_in_leaf(space, value, index, random)


def _replace_in_leaf(space: Any, value: Any, index: int, random: np.random.Generator) -> Any:
    """``_replace`` for a space without parts. The draw is uniform, or normal if unbounded."""
    if isinstance(space, spaces.Discrete):
        return space.start + random.integers(space.n, dtype=space.dtype)

    low, high = 0, 1  # As in ``MultiBinary``.
    if isinstance(space, spaces.Box):
        low = space.low.flat[index].item()
        high = space.high.flat[index].item()
    elif isinstance(space, spaces.MultiDiscrete):
        low = int(space.start.flat[index])
        high = low + int(space.nvec.flat[index]) - 1

    value = np.array(value, space.dtype)
    if space.dtype.kind != "f":
        value.flat[index] = random.integers(low, high, endpoint=True, dtype=space.dtype)
    elif max(-low, high) < _UNBOUNDED:
        value.flat[index] = random.uniform(low, high)
    else:
        value.flat[index] = np.clip(random.normal(), low, high)
    return value
