"""``AsTask``: the outcome of each episode of any env, in its last info."""

from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv

from ..core.contract import TASK_KEYS, Info
from ..core.errors import LongTaskError, plain
from ..core.traits import AnyEnv
from .base import Step, WorldWrapper, conditions_of, holds_singles
from .success import Episode, SuccessFunction, make_rule


class AsTaskMixin(WorldWrapper):
    def __init__(self, env: AnyEnv, success: str | SuccessFunction = "info") -> None:
        self._wrap(env, success=success)
        self._rule = make_rule(success, _time_limit(env))
        if conditions_of(env).tasks and success != "info":
            raise LongTaskError("a career is many tasks: apply AsTask before SequentialMemory")

    def _passed_on(self, info: Info) -> Info:
        """A copy of an info, single or vector, without the keys that the rule replaces."""
        if self._rule.keeps_task_keys:
            return dict(info)
        return {key: value for key, value in info.items() if key not in _REPLACED}


_REPLACED = frozenset((*TASK_KEYS, *(f"_{key}" for key in TASK_KEYS)))


def _time_limit(env: Any) -> int | None:
    """The steps after which an episode of the env, single or vector, is truncated."""
    if holds_singles(env):
        owner = env.unwrapped.get_attr("spec")[0]
    elif isinstance(env, VectorEnv):
        owner = env.unwrapped  # It takes the limit as a keyword, which its spec doesn't follow.
    else:
        owner = env.spec
    return plain(getattr(owner, "max_episode_steps", None))


class AsTask(AsTaskMixin, gym.Wrapper):
    """Makes each episode of any env a task, by putting its outcome in the last ``info``.

    The keys are ``is_success`` and ``cause`` and, where they are known, ``task_length`` and
    ``progress``, the steps done right. Observations, rewards and endings are unchanged. A rule
    that can't be right for an episode's rewards raises an error that names a better one.

    Args:
        env: Any env.
        success: "info" takes the env's own ``is_success``, "info:KEY" another key of the last
            info, and "any:KEY" a key that is true at any step. With "survived", truncation is
            success and termination is failure; with "terminated", it is the other way round.
            With "rewarded", a task succeeds if it terminates with a reward above 0. A function,
            or "module:function", is called with the episode's rewards, its infos and whether it
            was terminated.
    """

    def __init__(self, env: gym.Env, success: str | SuccessFunction = "info") -> None:
        super().__init__(env, success)
        self._begin()

    def _begin(self) -> None:
        self._steps = 0
        self._rewards: list[Any] = []
        self._infos: list[Info] = []

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        self._begin()
        return self.env.reset(seed=plain(seed), options=options)

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, given = self.env.step(action)
        rule = self._rule
        self._steps = given.get("world_steps", self._steps + 1)
        self._rewards.append(reward)
        if rule.reads_infos:
            rule.note(given, self._infos)

        if terminated or truncated:
            episode = Episode(self._rewards, self._infos, given, terminated, truncated, self._steps)
            info = self._passed_on(given) | rule.judge(episode)
        elif rule.keeps_task_keys:
            info = given
        else:
            info = self._passed_on(given) | rule.so_far(self._steps, self._infos)
        return observation, reward, terminated, truncated, info
