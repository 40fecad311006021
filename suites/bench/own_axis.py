"""An axis on a user's env, and the checks that its keyword really sets the length of a task."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd
from gymnasium.utils.env_checker import data_equivalence

from ...core.errors import CannotMeasure, LongTaskError, whole_number
from ...runner.config import EnvConfig
from .ladder import rungs
from .protocol import AXES, MAX_LENGTH, Axis

_BLOCK = 998
_PROBE_EPISODES = 4
_PROBE_STEPS = 200
_FAR_APART = 16
"""A task that is this many times as long takes at least twice the actions."""
_NAME_THE_KEYWORD = (
    "Name the keyword that sets a task's length with --length-setting, and the range in which it "
    "does with --shortest and --longest"
)

TasksByLength = Mapping[int, pd.DataFrame]


@dataclass(frozen=True, kw_only=True)
class OwnAxis(Axis):
    """An axis on a user's env. It has no baselines, and so no score.

    Attributes:
        time_limit: The env's ``max_episode_steps``, if that is the same at every length.
    """

    time_limit: int | None

    def outlasts_time_limit(self, played: TasksByLength) -> bool:
        """Whether tasks longer than the time limit run into it, and none is finished before it.

        Their outcomes then tell of the limit, and not of the agent.
        """
        if self.time_limit is None:
            return False
        longer = [tasks for length, tasks in played.items() if length > self.time_limit]
        if not longer:
            return False
        tasks = pd.concat(longer)
        finished = tasks["success"] == 1
        if self.world.success == "survived":  # That rule passes a task that the limit ends.
            finished &= tasks["actions"] < self.time_limit
        return bool((tasks["actions"] >= self.time_limit).any() and not finished.any())

    def check_lengths(self, played: TasksByLength) -> None:
        """Refuse records which show that the keyword doesn't set the length."""
        successes = {length: tasks[tasks["success"] == 1] for length, tasks in played.items()}
        # Under "survived", the length of a failure is the time limit, whatever the keyword says.
        telling = successes if self.world.success == "survived" else played
        shown = {
            length: int(tasks["length"].max())
            for length, tasks in telling.items()
            if tasks["length"].notna().any()
        }
        _check_growth(self, shown)
        if not shown:
            with_successes = {length: tasks for length, tasks in successes.items() if len(tasks)}
            _check_effort(self, with_successes)


def own_axis(config: EnvConfig, length_setting: str, shortest: int, longest: int) -> OwnAxis:
    """The axis of an env, named after it. What can be checked without an agent is checked here."""
    if length_setting in config.settings:
        raise LongTaskError(f"bench chooses the {length_setting} itself. Leave it out of --set")
    whole_number("longest", longest, 1, MAX_LENGTH)
    whole_number("shortest", shortest, 1, longest)
    ladder = rungs(shortest, longest)
    # The two lowest and the two highest rungs are tried.
    ends = {
        length: config.with_settings(**{length_setting: length})
        for length in sorted({*ladder[:2], *ladder[-2:]})
    }
    time_limits = {_time_limit(world, length_setting) for world in ends.values()}

    name = config.spec.id.replace("/", "-")
    axis = OwnAxis(
        f"{name}-env" if name in AXES else name,
        "How long a task can it finish?",
        ends[longest],
        block=_BLOCK,
        shortest=shortest,
        longest=longest,
        length_setting=length_setting,
        time_limit=time_limits.pop() if len(time_limits) == 1 else None,
    )
    if config.success != "survived":
        stated = {length: _stated_length(world) for length, world in ends.items()}
        _check_growth(axis, {length: steps for length, steps in stated.items() if steps})
    return axis


def _time_limit(world: EnvConfig, length_setting: str) -> int | None:
    """The env's ``max_episode_steps``. Making the env also shows whether it takes this length."""
    try:
        env = world.make()
    except LongTaskError as error:
        raise LongTaskError(
            f"bench plays a range of lengths, and {length_setting}={world.settings[length_setting]}"
            f" fails ({error.__cause__ or error}). {_NAME_THE_KEYWORD}"
        ) from error
    with closing(env):
        return env.spec.max_episode_steps if env.spec else None


def _stated_length(world: EnvConfig) -> int | None:
    """The longest ``task_length`` in a few episodes of random play, if the env gives any."""
    if world.traits.lengths:
        return world.traits.lengths[1]
    # A step of a text env may cost money, and it tells its length at the start if at all.
    steps = 0 if world.traits.form == "text" else _PROBE_STEPS
    stated = []
    with closing(world.make()) as env:
        for seed in range(_PROBE_EPISODES):
            _, info = env.reset(seed=seed)
            env.action_space.seed(seed)
            for _ in range(steps):
                if "task_length" in info:
                    break
                _, _, terminated, truncated, info = env.step(env.action_space.sample())
                if terminated or truncated:
                    break
            if info.get("task_length") is not None:
                stated.append(int(info["task_length"]))
    return max(stated, default=None)


def _check_growth(axis: Axis, shown: Mapping[int, int]) -> None:
    """Refuse a keyword whose higher values give no longer tasks, or are clipped.

    ``shown`` has the tasks' length for values of the keyword, which may have other units.
    """
    for lower, higher in pairwise(sorted(shown)):
        stalls = shown[higher] <= shown[lower]
        is_clipped = shown[lower] == lower and shown[higher] < higher
        if stalls or is_clipped:
            keyword = axis.length_setting
            raise CannotMeasure(
                f"{keyword}={higher} gives tasks of length {shown[higher]:,}, and {keyword}="
                f"{lower} of length {shown[lower]:,}. {_NAME_THE_KEYWORD}"
            )


def _check_effort(axis: Axis, successes: TasksByLength) -> None:
    """Check that the length keyword does something, in an env that tells no length.

    A much longer task must start differently, or take more actions.
    """
    if not successes:
        return
    lowest = min(successes)
    highest = max(successes)
    if highest < _FAR_APART * lowest:
        return
    if successes[highest]["actions"].median() >= 2 * successes[lowest]["actions"].median():
        return
    if data_equivalence(_first_observation(axis.at(lowest)), _first_observation(axis.at(highest))):
        keyword = axis.length_setting
        raise CannotMeasure(
            f"{keyword}={highest} gives tasks that start as those of {keyword}={lowest} do, and "
            f"take no longer. {_NAME_THE_KEYWORD}"
        )


def _first_observation(world: EnvConfig) -> object:
    with closing(world.make()) as env:
        observation, _ = env.reset(seed=0)
    return observation
