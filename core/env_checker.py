"""``check_env``: a few episodes of random actions, held against each clause of the contract."""

import copy
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
from gymnasium.utils.env_checker import data_equivalence

from . import contract
from .conditions import ALL_CONDITIONS, Conditions
from .contract import MAX_STEPS, EnforcesConditions, Info, KeepsRecords, broken
from .errors import LongTaskError, plain, whole_number
from .sharing import copies_error, disturbance
from .text_env import CanGiveUp, HasClock, HasTranscript, check_text_env, find_part
from .traits import Traits, declared_traits, traits_of

_LARGE_SEED = 2**62
_SMALL_SEED = 2**30


def check_env(env: gym.Env, *, episodes: int = 10, max_steps: int = MAX_STEPS) -> None:
    """Check that an env keeps longtask's contract, and raise an error that names the clause if not.

    It plays random actions, so it can't see what only a skilled agent reaches. Commands check the
    outcome of every episode that they play.

    Args:
        env: A Gymnasium env, with ``AsTask`` if it needs a success rule. It is left mid-use.
        episodes: How many different episodes to play. Each is played twice.
        max_steps: The most steps that an episode may take.
    """
    if not isinstance(env, gym.Env):
        raise LongTaskError(f"check_env takes one Gymnasium env, as from gym.make; got {env!r:.80}")
    whole_number("episodes", episodes, 1, 100_000)
    whole_number("max_steps", max_steps, 1, 2**31 - 1)
    first = _LARGE_SEED if traits_of(env).takes_task else _SMALL_SEED
    env.reset(seed=first)  # An env may have no clock before that.
    _check_traits(env)
    seeds = range(first, first + episodes)
    played = [_Playthrough(env, seed).play(max_steps) for seed in seeds]
    for seed, earlier in zip(seeds, played, strict=True):
        if not data_equivalence(earlier, _Playthrough(env, seed).play(max_steps), exact=True):
            raise broken(
                "seeds",
                "the same seed and actions gave two different episodes. Call "
                "super().reset(seed=seed), draw only from self.np_random, and reset all state",
            )
    if traits_of(env).form == "text":
        _check_giving_up(env, first)
    _check_copies(env)


def _check_copies(env: gym.Env) -> None:
    cause = None
    with suppress(Exception):  # Some envs can't be copied. Commands make theirs anew, and check.
        bare = env.unwrapped
        other = gym.make(bare.spec).unwrapped if bare.spec else copy.deepcopy(bare)
        cause = disturbance(bare, other)
        if bare.spec:  # A deep copy may share the original's handles.
            other.close()
    if cause:
        raise copies_error(cause)


def _check_traits(env: gym.Env) -> None:
    traits = declared_traits(env)
    if traits is None:
        return
    unknown = sorted(traits.enforces - ALL_CONDITIONS)
    if unknown:
        choices = ", ".join(sorted(ALL_CONDITIONS))
        raise broken("conditions", f"it enforces {unknown[0]!r}. Choose from: {choices}")
    if traits.enforces and not isinstance(env.unwrapped, EnforcesConditions):
        raise broken("conditions", "an env that enforces any needs conditions and impose()")
    if "latency_seconds" in traits.enforces and not isinstance(env.unwrapped, HasClock):
        raise broken("conditions", "an env that enforces latency needs world_seconds and charge()")


@dataclass
class _Playthrough:
    """One episode of random actions."""

    env: gym.Env
    seed: int
    _steps: int = 0
    """The steps taken so far in the task in play."""
    _seconds: float = 0.0
    _transcript: list[Any] = field(default_factory=list)

    def play(self, max_steps: int) -> tuple[Any, ...]:
        """Play it, check each step, and return all that an agent was shown.

        Infos may hold the time of day, so they are left out.
        """
        actions = copy.deepcopy(self.env.action_space)
        actions.seed(self.seed)
        options = {"task": self.seed} if traits_of(self.env).takes_task else None
        observation, _ = self.env.reset(seed=self.seed, options=options)
        self._check_state(observation)
        shown = [copy.deepcopy(observation)]
        for _ in range(max_steps):
            action = self._text_action(actions) if self._is_text else actions.sample()
            observation, reward, terminated, truncated, info = self.env.step(action)
            self._steps = info.get("world_steps", self._steps + 1)
            self._check_state(observation)
            contract.step_verdict(info)
            shown.append(copy.deepcopy((observation, reward, terminated, truncated)))
            if terminated or truncated or self._ends_a_task_of_a_career(info):
                self._check_outcome(info, terminated or not truncated)
                self._steps = 0
            if terminated or truncated:
                return tuple(shown)
        raise broken(
            "ending",
            f"an episode hasn't ended after {max_steps:,} steps. Give the env a limit, as with "
            "max_episode_steps",
        )

    @property
    def _is_text(self) -> bool:
        return traits_of(self.env).form == "text"

    def _text_action(self, actions: gym.Space) -> str:
        """Random text, after two replies that a model may give: none, and one outside the space."""
        odd_ones = ("", "é \x00 ?")
        return odd_ones[self._steps] if self._steps < len(odd_ones) else actions.sample()[:200]

    def _ends_a_task_of_a_career(self, info: Info) -> bool:
        if "position" not in info or not self.env.has_wrapper_attr("conditions"):
            return False
        conditions = self.env.get_wrapper_attr("conditions")
        return isinstance(conditions, Conditions) and conditions.tasks is not None

    def _check_state(self, observation: Any) -> None:
        if not self._is_text:
            if observation not in self.env.observation_space:
                raise broken("spaces", f"{observation!r:.80} is not in its observation_space")
            return
        check_text_env(self.env, observation)
        clock = find_part(self.env, HasClock)
        if clock is not None:
            if clock.world_seconds < self._seconds:
                raise broken("clock", "world_seconds fell during an episode")
            self._seconds = clock.world_seconds
        writer = find_part(self.env, HasTranscript)
        if writer is not None:
            lines = list(writer.transcript())
            if lines[: len(self._transcript)] != self._transcript:
                raise broken("transcript", "transcript() changed a line that it had given")
            self._transcript = lines

    def _check_outcome(self, info: Info, terminated: bool) -> None:
        keeps_records = contract.keeps_records(self.env)
        told = contract.outcome(info, terminated, None if keeps_records else self._steps)
        if told["cause"] == contract.UNREPORTED and info.get("cause") != contract.UNREPORTED:
            fix = "Give it when an episode is truncated too, or name a rule with AsTask"
            raise broken("success", f"{contract.NO_SUCCESS}. {fix}")
        contract.recalls(info)
        _check_length(told, traits_of(self.env))
        records = self.env.unwrapped
        if keeps_records and isinstance(records, KeepsRecords) and "is_success" in told:
            _check_records(records, told)


def _check_length(told: Info, traits: Traits) -> None:
    if traits.lengths is None or "task_length" not in told:
        return
    shortest, longest = traits.lengths
    if not shortest <= told["task_length"] <= longest:
        found = f"a task has the length {told['task_length']:,}"
        raise broken("traits", f"{found}, and traits.lengths is {traits.lengths}")


def _check_records(env: KeepsRecords, told: Info) -> None:
    """Check that the env's own record of a task agrees with what its last info ``told``."""
    (own,) = contract.as_rows(env.finished_tasks()) or [{}]
    for key, column in (("is_success", "success"), ("progress", "progress")):
        if key in told and own.get(column) != told[key]:
            found = f"finished_tasks() has {column} = {own.get(column)!r}"
            raise broken("records", f"{found}, and the last info has {told[key]!r}")


def _check_giving_up(env: gym.Env, seed: int) -> None:
    env.reset(seed=seed)
    part = find_part(env, CanGiveUp)
    if part is None:
        return
    part.give_up()
    *_, info = env.step("")
    if plain(info.get("is_success")) is not False:
        raise broken("giving up", "the step after give_up() must end the task with a failure")
