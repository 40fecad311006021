"""Wrappers that impose a condition, which the wrapped world then enforces.

So their order doesn't matter, and the env that you pass in is under the condition too.
"""

from time import perf_counter
from typing import Any

import gymnasium as gym

from ..core.errors import number, unknown, whole_number
from .base import WorldWrapper

NOISE_RATES = ("action_failure", "corruption", "distractors_per_minute")
NOISE_LEVELS = {
    "none": (0.0, 0.0, 0.0),
    "low": (0.03, 0.01, 0.5),
    "medium": (0.1, 0.03, 2.0),
    "high": (0.2, 0.1, 10.0),
}
MEASURED = "measured"


class NoiseMixin(WorldWrapper):
    def __init__(
        self,
        env: Any,
        level: str = "none",
        *,
        action_failure: float | None = None,
        corruption: float | None = None,
        distractors_per_minute: float | None = None,
    ) -> None:
        if not isinstance(level, str) or level not in NOISE_LEVELS:
            also = ", or set a rate by name: " + ", ".join(NOISE_RATES)
            raise unknown("noise level", level, NOISE_LEVELS, also)
        rates = action_failure, corruption, distractors_per_minute
        given = {name: x for name, x in zip(NOISE_RATES, rates, strict=True) if x is not None}
        self._wrap(env, level=level, **given)
        self._impose(**dict(zip(NOISE_RATES, NOISE_LEVELS[level], strict=True)) | given)


class DeadlineMixin(WorldWrapper):
    def __init__(self, env: Any, slack: float) -> None:
        slack = number("slack", slack, 0, 1e6, above=True)
        self._wrap(env, slack=slack)
        self._impose(slack=slack)


class LatencyMixin(WorldWrapper):
    def __init__(self, env: Any, seconds: float | str) -> None:
        if isinstance(seconds, str) and seconds != MEASURED:
            raise unknown("latency", seconds, [MEASURED], ", or a number of seconds")
        self._wrap(env, seconds=seconds)
        self._measured = seconds == MEASURED
        self._shown_at: float | None = None
        self._impose(latency_seconds=0.0 if self._measured else seconds)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        self._shown_at = perf_counter() if self._measured else None
        return result

    def step(self, action: Any) -> Any:
        if not self._measured:
            return self.env.step(action)
        if self._shown_at is not None:
            self.env.unwrapped.charge(perf_counter() - self._shown_at)
        result = self.env.step(action)
        self._shown_at = perf_counter()
        return result

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_shown_at": None}  # Time spent on disk isn't the agent's.


class SequentialMemoryMixin(WorldWrapper):
    def __init__(self, env: Any, tasks: int, *, drift: float = 0.0, control: bool = False) -> None:
        tasks = whole_number("tasks", tasks, 1, 10_000)
        self._wrap(env, tasks=tasks, drift=drift, control=control)
        self._impose(tasks=tasks, drift=drift, control=control)


class NotebookMixin(WorldWrapper):
    def __init__(self, env: Any) -> None:
        self._wrap(env)
        self._impose(notebook=True)


class Noise(NoiseMixin, gym.Wrapper):
    """Actions fail, observations are corrupted, and irrelevant notifications arrive.

    Noise has its own random stream, so "none" gives the trajectories of no wrapper.

    Args:
        env: A longtask env.
        level: "none", "low", "medium" or "high". A rate given by name replaces the level's.
        action_failure: The chance that an action has no effect. It still takes its time.
        corruption: The chance that an observation is corrupted.
        distractors_per_minute: The rate of irrelevant notifications.
    """


class Deadline(DeadlineMixin, gym.Wrapper):
    """A task must end in time, or it is ``terminated`` with the cause "deadline".

    Args:
        env: A longtask env.
        slack: The world time allowed, as a multiple of the task's human duration.
    """


class Latency(LatencyMixin, gym.Wrapper):
    """The world moves on while the agent decides, before each action takes effect.

    Args:
        env: A longtask env.
        seconds: World seconds for each decision, or "measured" for the time on the wall clock.
    """


class SequentialMemory(SequentialMemoryMixin, gym.Wrapper):
    """One episode is a career of tasks in one workplace, with a step of feedback after each.

    Args:
        env: A longtask env.
        tasks: The tasks in a career.
        drift: The chance that each of the workplace's rules is replaced between two tasks.
        control: Draw a new workplace for every task, so that memory has nothing to carry.
    """


class Notebook(NotebookMixin, gym.Wrapper):
    """Adds actions that write and read notes. Notes last for the episode, so for a career.

    Args:
        env: A longtask env.
    """
