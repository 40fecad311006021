"""A career on an env that has none of its own: one seed's task, again and again, as in RL²."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from ..core.conditions import Conditions
from ..core.contract import Info, outcome
from ..core.errors import LongTaskError
from ..core.seeds import FOLLOW_ON, MAX_SEED
from .base import Step
from .success import scalar_reward

_STREAM = 0x636172656572
"""Keeps the drift independent of an env that draws from the same seed."""
_KEY = "last_step"


class Career:
    """Steps an env through a career, and adds the last step to what the agent sees."""

    def __init__(self, env: gym.Env, conditions: Conditions) -> None:
        if not env.action_space.is_np_flattenable or isinstance(env.action_space, spaces.Text):
            raise LongTaskError(
                f"a career shows the last action as numbers, and {env.action_space} has none. "
                "Leave out SequentialMemory (--set tasks). A text env plays careers of its own"
            )
        self._env = env
        self._conditions = conditions
        self._random = np.random.default_rng()
        self._between_tasks = False
        self._steps = 0
        last_step = _last_step_space(env.action_space)
        self._blank = np.zeros_like(last_step.low)

        inner = env.observation_space
        # The last step is appended to a flat observation, and has a key beside any other.
        self._flat = isinstance(inner, spaces.Box) and len(inner.shape) == 1
        self.observation_space: gym.Space
        if isinstance(inner, spaces.Box) and self._flat:
            low = np.append(inner.low, last_step.low)
            high = np.append(inner.high, last_step.high)
            self.observation_space = spaces.Box(low, high, dtype=low.dtype.type)
        else:
            parts = inner.spaces if isinstance(inner, spaces.Dict) else {"observation": inner}
            self.observation_space = spaces.Dict({**parts, _KEY: last_step})

    def reset(self, seed: int | None, options: Info | None) -> tuple[Any, Info]:
        if seed is not None:
            self._random = np.random.default_rng([seed, _STREAM])
        self._seed = self._new_seed() if seed is None else seed
        self._options = dict(options or {})
        self._position = 0
        return self._begin_task()

    def step(self, action: Any) -> Step:
        if self._between_tasks:
            observation, info = self._move_to_next_task()  # The action is ignored.
            return observation, 0.0, False, False, info

        observation, reward, terminated, truncated, info = self._env.step(action)
        self._steps = info.get("world_steps", self._steps + 1)
        info = _without_position(info)
        ended = bool(terminated or truncated)
        if ended:
            if not terminated:  # Further out, nobody can tell that this task was truncated.
                info |= outcome(info, False, self._steps)
            info["position"] = self._position
            info.setdefault("task_id", self._seed)
            is_last_task = self._position + 1 == self._conditions.tasks
            if not is_last_task:
                self._between_tasks = True
                terminated = truncated = False

        succeeded = ended and bool(info.get("is_success"))
        flat_action = np.asarray(spaces.flatten(self._env.action_space, action))
        last_step = np.append(flat_action, [scalar_reward(reward), ended, succeeded])
        observation = self._with_last_step(observation, last_step)
        return observation, reward, terminated, truncated, info

    def _move_to_next_task(self) -> tuple[Any, Info]:
        self._position += 1
        if self._conditions.control or self._random.random() < self._conditions.drift:
            self._seed = self._new_seed()
            self._options.pop("task", None)
        return self._begin_task()

    def _new_seed(self) -> int:
        return int(self._random.integers(FOLLOW_ON, MAX_SEED))

    def _begin_task(self) -> tuple[Any, Info]:
        self._steps = 0
        self._between_tasks = False
        observation, info = self._env.reset(seed=self._seed, options=self._options or None)
        return self._with_last_step(observation, self._blank), _without_position(info)

    def _with_last_step(self, observation: Any, last_step: np.ndarray) -> Any:
        if self._flat:
            return np.append(observation, last_step).astype(self.observation_space.dtype)
        is_dict = isinstance(self._env.observation_space, spaces.Dict)
        parts = observation if is_dict else {"observation": observation}
        return {**parts, _KEY: last_step.astype(np.float32)}


def _last_step_space(actions: gym.Space) -> spaces.Box:
    """The last action, the last reward, and whether the task has ended and succeeded."""
    flat: Any = spaces.flatten_space(actions)
    # All are 0 before the first action, so 0 must be within the bounds.
    low = np.array([*np.minimum(flat.low, 0), -np.inf, 0, 0], np.float32)
    high = np.array([*np.maximum(flat.high, 0), np.inf, 1, 1], np.float32)
    return spaces.Box(low, high)


def _without_position(info: Info) -> Info:
    """The info less the env's own ``position``, as in a career that key marks a task's end."""
    return {key: value for key, value in info.items() if key != "position"}
