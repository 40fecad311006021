"""Wrappers that impose a condition on any env.

An env that lists a condition in ``traits.enforces`` is told of it and enforces it itself, on its
own clock. For any other env the wrapper does the work, in ``step`` and ``reset``.
"""

import dataclasses
from copy import deepcopy
from time import perf_counter
from typing import Any

import gymnasium as gym

from ..core.conditions import Conditions
from ..core.contract import Info
from ..core.errors import LongTaskError, number, plain, unknown, whole_number
from ..core.traits import AnyEnv, traits_of
from .base import Step, WorldWrapper, conditions_of, find, layers, reset_env
from .career import Career
from .features import spaces_of
from .noise import NoiseStream, size_of
from .success import GOAL_REACHED, scalar_reward

NOISE_RATES = ("action_failure", "corruption", "distractors_per_minute")
NOISE_LEVELS = {
    "none": (0.0, 0.0, 0.0),
    "low": (0.03, 0.01, 0.5),
    "medium": (0.1, 0.03, 2.0),
    "high": (0.2, 0.1, 10.0),
}
MEASURED = "measured"
_ROUNDING = 1e-9
"""0.06 s is three steps of 0.02 s, though their quotient is just below 3."""


class ConditionMixin(WorldWrapper):
    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        return reset_env(self.env, seed, options)

    def _impose(self, **changes: Any) -> dict[str, Any]:
        """Check these conditions and hand them over. Return those left to this wrapper."""
        checked = Conditions(**changes)
        changes_spaces = "tasks" in changes or "notebook" in changes
        if changes_spaces and self._reshapes_inside(changes):
            self._check_spaces()
        return self._hand_over({name: getattr(checked, name) for name in changes})

    def _hand_over(self, changes: dict[str, Any]) -> dict[str, Any]:
        """Give the env the conditions that it enforces, and return the others."""
        enforced = traits_of(self.env).enforces
        own = {name: value for name, value in changes.items() if name in enforced}
        if own:
            world = self.env.unwrapped
            world.impose(dataclasses.replace(world.conditions, **own))
        return {name: value for name, value in changes.items() if name not in enforced}

    def _reshapes_inside(self, changes: dict[str, Any]) -> bool:
        """Whether the env enforces any of these itself, and so changes beneath its wrappers."""
        return not traits_of(self.env).enforces.isdisjoint(changes)

    def _check_spaces(self) -> None:
        """Refuse to change the spaces beneath a wrapper that has built its own from them."""
        name = type(self).__name__
        for layer in layers(self.env):
            own_spaces = layer._observation_space is not None or layer._action_space is not None
            if own_spaces and not getattr(layer, "follows_world", False):
                raise LongTaskError(
                    f"{name} changes the spaces that {type(layer).__name__} was built for. "
                    f"Apply {name} first"
                )

    def _check_clock(self, keyword: str, given: bool, field: str) -> None:
        """Refuse a way of timing that doesn't fit the env.

        An env that enforces the condition ``field`` has a clock, so the ``keyword`` that times
        steps must not be ``given``. On any other env the wrapper counts the steps of one task, so
        the env must not be a career.
        """
        name = type(self).__name__
        if field not in traits_of(self.env).enforces:
            if conditions_of(self.env).tasks:
                raise LongTaskError(f"{name} times one task: apply it before SequentialMemory")
        elif given:
            raise LongTaskError(f"{self.env} has a clock of its own. Leave out {keyword}")


class NoiseMixin(ConditionMixin):
    _streams: list[NoiseStream] | None = None
    """One for each env, or None if this wrapper has no noise to add itself."""

    def __init__(
        self,
        env: AnyEnv,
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
        named = zip(NOISE_RATES, rates, strict=True)
        given = {name: rate for name, rate in named if rate is not None}
        self._wrap(env, level=str(level), **given)
        of_level = dict(zip(NOISE_RATES, NOISE_LEVELS[level], strict=True))
        left = self._impose(**(of_level | given))

        # What the env doesn't enforce itself is this wrapper's to add.
        if distractors_per_minute and "distractors_per_minute" in left:
            raise LongTaskError(f"{env} has no notifications. Leave out distractors_per_minute")
        action_failure = float(left.get("action_failure", 0))
        corruption = float(left.get("corruption", 0))
        observation_space, _ = spaces_of(env)
        if corruption and not size_of(observation_space):
            raise LongTaskError(
                f"the observations of {env} hold no numbers to corrupt. Leave out --noise, or "
                "give Noise corruption=0"
            )
        if action_failure or corruption:
            count = env.num_envs if isinstance(env, gym.vector.VectorEnv) else 1
            self._streams = [NoiseStream(action_failure, corruption) for _ in range(count)]
            self._career = bool(conditions_of(env).tasks)


class DeadlineMixin(ConditionMixin):
    _limit: float | None = None
    """The deadline in steps, or None if the env enforces it itself."""

    def __init__(self, env: AnyEnv, slack: float, *, steps: int | None = None) -> None:
        slack = number("slack", slack, 0, 1e6, above=True)
        stated = {} if steps is None else {"steps": whole_number("steps", steps, 1, 2**31 - 1)}
        self._wrap(env, slack=slack, **stated)
        self._check_clock("steps (--set deadline_steps)", bool(stated), "slack")
        left = self._impose(slack=slack)
        if left:
            if not stated:
                raise LongTaskError(
                    f"{env} doesn't say how long its task should take. Give the steps that the "
                    "slack multiplies: --set deadline_steps=N, or Deadline(env, slack, steps=N)"
                )
            self._limit = slack * stated["steps"] + _ROUNDING
            self._steps = 0


class LatencyMixin(ConditionMixin):
    """Lets the time of a decision pass, in one of three ways.

    An env that enforces latency does so itself. Any other text env has its clock charged. In the
    rest, the previous action is repeated.
    """

    _seconds: float | None = None
    """The fixed time of each decision, or None if the env lets it pass itself."""

    def __init__(self, env: AnyEnv, seconds: float | str, *, seconds_per_step: float = 1.0) -> None:
        if isinstance(seconds, str) and seconds != MEASURED:
            raise unknown("latency", seconds, [MEASURED], ", or a number of seconds")
        self._step_seconds = number("seconds_per_step", seconds_per_step, 1e-6, 86_400)
        stated = {} if self._step_seconds == 1 else {"seconds_per_step": seconds_per_step}
        self._wrap(env, seconds=seconds, **stated)

        # Text can't be repeated while the agent decides, so only a clock can make it wait.
        enforced = "latency_seconds" in traits_of(env).enforces
        self._charges_clock = traits_of(env).form == "text" and not enforced
        if self._charges_clock:
            self._check_text_clock(bool(stated))
        else:
            self._check_clock("seconds_per_step", bool(stated), "latency_seconds")

        self._measured = isinstance(seconds, str)
        self._shown_at: float | None = None
        left = self._impose(latency_seconds=0.0 if self._measured else seconds)
        self._seconds = left.get("latency_seconds")
        self._restart()

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        result = reset_env(self.env, seed, options)
        self._restart()
        self._shown_at = perf_counter() if self._measured else None
        return result

    def step(self, action: Any) -> Step:
        if self._shown_at is not None:  # The latency is measured.
            self._charge(perf_counter() - self._shown_at)
        if self._seconds is None:  # The env lets a fixed latency pass itself.
            result = self.env.step(action)
        elif self._charges_clock:  # Any other text env.
            self._charge(self._seconds)
            result = self.env.step(action)
            info = result[-1]
            self._between_tasks = "is_success" in info
        else:
            result = self._wait_and_act(action)
        if self._measured:
            self._shown_at = perf_counter()
        return result

    def _check_text_clock(self, step_seconds_given: bool) -> None:
        if not callable(find(self.env, "charge")):
            raise LongTaskError(
                f"{self.env} has no clock. Leave out --latency, or give the env world_seconds and "
                "charge(seconds)"
            )
        if step_seconds_given:
            raise LongTaskError(f"{self.env} has a clock of its own. Leave out seconds_per_step")

    def _restart(self) -> None:
        self._between_tasks = False
        self._previous: Any = None
        self._owed_steps = 0.0
        self._steps = 0
        self._waited = False

    def _charge(self, seconds: float) -> None:
        """Put the time on the env's clock or, if it has none, owe it as steps."""
        if self._seconds is None:
            self.env.unwrapped.charge(seconds)
        elif not self._charges_clock:
            self._owed_steps += seconds / self._step_seconds
        elif not self._between_tasks:
            find(self.env, "charge")(seconds)

    def _wait_and_act(self, action: Any) -> Step:
        """Repeat the previous action for the whole steps that are owed, and then play this one."""
        self._charge(self._seconds or 0)
        idle_steps = int(self._owed_steps + _ROUNDING)
        self._owed_steps -= idle_steps
        if self._previous is None:
            idle_steps = 0  # The task starts with the first action.

        total_reward = 0.0
        for index in range(idle_steps + 1):
            result = self.env.step(action if index == idle_steps else self._previous)
            observation, reward, terminated, truncated, info = result
            total_reward += scalar_reward(reward)
            self._steps += 1
            if terminated or truncated:
                break
        self._previous = deepcopy(action)

        # Once actions no longer count the world's steps or seconds, the info must tell them.
        if idle_steps:
            self._waited = True
        if self._waited or self._step_seconds != 1:
            clock = {"world_steps": self._steps, "world_seconds": self._steps * self._step_seconds}
            info = info | clock | {"last_reward": scalar_reward(reward)}
        return observation, total_reward, terminated, truncated, info

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_shown_at": None}  # Time spent on disk isn't the agent's.


class SequentialMemoryMixin(ConditionMixin):
    _career: Career | None = None

    def __init__(
        self, env: AnyEnv, tasks: int, *, drift: float = 0.0, control: bool = False
    ) -> None:
        tasks = whole_number("tasks", tasks, 1, 10_000)
        self._wrap(env, tasks=tasks, drift=drift, control=control)
        left = self._impose(tasks=tasks, drift=drift, control=control)
        if "tasks" in left:
            self.conditions = Conditions(tasks=tasks, drift=drift, control=control)
            self._career = Career(self.env, self.conditions)
            self.observation_space = self._career.observation_space
            return
        for name, value in left.items():
            if value:
                raise LongTaskError(f"the careers of {env} have no {name}. Leave it out")


class NotebookMixin(ConditionMixin):
    def __init__(self, env: AnyEnv) -> None:
        self._wrap(env)
        left = self._impose(notebook=True)
        if left:
            raise LongTaskError(
                f"{env} has no notebook. Leave out Notebook (--set notebook=true), and choose an "
                "--agent that uses none"
            )


class Noise(NoiseMixin, gym.Wrapper):
    """Actions fail, observations are corrupted, and irrelevant notifications arrive.

    Noise has its own random stream, so "none" gives the trajectories of no wrapper.

    Args:
        env: Any env.
        level: "none", "low", "medium" or "high". A rate given by name replaces the level's.
        action_failure: The chance that an action fails. In a longtask env it then only takes its
            time, and in any other the previous action is repeated.
        corruption: The chance that an observation is corrupted.
        distractors_per_minute: The rate of irrelevant notifications, in an env that has any.
    """

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        observation, info = reset_env(self.env, seed, options)
        for stream in self._streams or ():
            stream.restart(plain(seed))
            observation = stream.see(self.observation_space, observation)
        return observation, info

    def step(self, action: Any) -> Step:
        if self._streams is None:
            return self.env.step(action)
        stream = self._streams[0]
        observation, reward, terminated, truncated, info = self.env.step(stream.act(action))
        stream.end_step(feedback=self._career and "position" in info)
        return stream.see(self.observation_space, observation), reward, terminated, truncated, info


class Deadline(DeadlineMixin, gym.Wrapper):
    """A task must end in time, or it is ``terminated`` with the cause "deadline".

    Args:
        env: Any env.
        slack: The time allowed, as a multiple of the task's human duration or of ``steps``.
        steps: How long the task should take, for an env that has no clock.
    """

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        self._steps = 0
        return reset_env(self.env, seed, options)

    def step(self, action: Any) -> Step:
        result = self.env.step(action)
        if self._limit is None:
            return result
        observation, reward, terminated, truncated, info = result
        self._steps = info.get("world_steps", self._steps + 1)
        # A task that goes on needs at least one more step, so it is late if that step would be.
        earliest_end = self._steps if terminated or truncated else self._steps + 1
        if earliest_end <= self._limit:
            return result
        # Time is up. Under the rule ``any:KEY``, the task may have succeeded already.
        if info.get(GOAL_REACHED) and self._steps <= self._limit:
            return observation, reward, True, False, info | {"is_success": True, "cause": "success"}
        return observation, reward, True, False, info | {"is_success": False, "cause": "deadline"}


class Latency(LatencyMixin, gym.Wrapper):
    """The world moves on while the agent decides, before each action takes effect.

    An env with no clock repeats the previous action for that time, and the rewards are summed.
    A text env must have a clock.

    Args:
        env: Any env.
        seconds: World seconds for each decision, or "measured" for the time on the wall clock.
        seconds_per_step: How long a step lasts, in an env that has no clock.
    """

    def charge(self, seconds: float) -> None:
        """Let this much more time pass before the next action takes effect."""
        self._charge(seconds)


class SequentialMemory(SequentialMemoryMixin, gym.Wrapper):
    """One episode is a career of tasks in one workplace, with a step of feedback after each.

    An env with no careers of its own replays one seed's task. Its observation gains the last
    action, the last reward, and whether the task has ended and succeeded.

    Args:
        env: Any env.
        tasks: The tasks in a career.
        drift: The chance that each of the workplace's rules, or the seed, changes between tasks.
        control: Draw a new workplace for every task, so that memory has nothing to carry.
    """

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        if self._career is None:
            return reset_env(self.env, seed, options)
        return self._career.reset(plain(seed), options)

    def step(self, action: Any) -> Step:
        if self._career is None:
            return self.env.step(action)
        return self._career.step(action)


class Notebook(NotebookMixin, gym.Wrapper):
    """Adds actions that write and read notes. Notes last for the episode, so for a career.

    Args:
        env: A longtask env.
    """
