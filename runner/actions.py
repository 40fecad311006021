"""Checking a batch of actions, so that a broken agent never passes for a weak or a strong one."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from ..core.errors import CannotPlay

MAX_COUNTED = 256


def check_actions(actions: Any, space: gym.Space, rows: int) -> None:
    """Raise unless these are ``rows`` actions for the space, batched as Gymnasium batches them."""
    if _are_plain_choices(actions, space, rows):
        return
    fault = _fault(actions, space, rows)
    if fault:
        shown = " ".join(repr(actions).split())
        raise CannotPlay(
            f"the agent's actions don't fit the env. For {rows} observations in {space!s:.100}, "
            f"{fault}; got {shown:.80}. Mend the agent, or choose another --agent or --env"
        )


def action_names(space: gym.Space, own_names: object) -> list[str]:
    """What to count each action as. There are none unless the space is a small ``Discrete``."""
    if not isinstance(space, spaces.Discrete) or space.start or space.n > MAX_COUNTED:
        return []
    if isinstance(own_names, list | tuple) and len(own_names) == space.n:
        return [str(name) for name in own_names]
    return [f"action {index}" for index in range(space.n)]


def _are_plain_choices(actions: Any, space: gym.Space, rows: int) -> bool:
    """A quick test for the usual case: valid int64 actions for a ``Discrete`` from 0."""
    if type(space) is not spaces.Discrete or space.start != 0 or type(actions) is not np.ndarray:
        return False
    if actions.dtype != np.int64 or actions.shape != (rows,):
        return False
    # Read as unsigned, a negative action is too high, so one pass checks both bounds.
    return bool(actions.view(np.uint64).max() < int(space.n))


def _fault(actions: Any, space: gym.Space, rows: int) -> str | None:
    """What is wrong with a batch of actions, as a clause for the message, or None."""
    if isinstance(space, spaces.Dict):
        if not isinstance(actions, Mapping) or actions.keys() != space.keys():
            return f"it must return a dict with an array for each of {', '.join(map(str, space))}"
        return _first_fault([actions[key] for key in space], list(space.values()), rows)
    if isinstance(space, spaces.Tuple):
        if not isinstance(actions, tuple | list) or len(actions) != len(space):
            return f"it must return a tuple of {len(space)} arrays"
        return _first_fault(actions, space.spaces, rows)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary | spaces.Box):
        return _fault_in_array(actions, space, rows)
    is_batch = isinstance(actions, tuple | list | np.ndarray) and len(actions) == rows
    if is_batch and all(action in space for action in actions):
        return None
    return f"it must return a tuple of {rows} actions, each in that space"


def _first_fault(parts: Sequence[Any], subspaces: Sequence[gym.Space], rows: int) -> str | None:
    faults = (_fault(part, space, rows) for part, space in zip(parts, subspaces, strict=True))
    return next(filter(None, faults), None)


def _fault_in_array(actions: Any, space: gym.Space, rows: int) -> str | None:
    shape = (rows, *(space.shape or ()))
    try:
        given = np.asarray(actions)
    except (ValueError, TypeError, RuntimeError):  # Ragged lists, or a tensor that needs detaching.
        return f"it must return a NumPy array of shape {shape}"
    if given.shape != shape or given.dtype.kind not in "biuf":
        return f"it must return numbers, as an array of shape {shape}"
    if given.dtype.kind == "f" and not np.isfinite(given).all():
        return "an action can't be NaN or infinite"
    if isinstance(space, spaces.Box):
        return None  # Many envs clip an action themselves, so its bounds are left to them.
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        choices = space.n if isinstance(space, spaces.Discrete) else space.nvec
        if given.dtype.kind == "f":
            return "its array must be one of integers"
        if (given < space.start).any() or (given >= space.start + choices).any():
            return "each action must lie in that space"
        return None
    return None if np.isin(given, (0, 1)).all() else "each value must be 0 or 1"
