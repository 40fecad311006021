"""The one training loop: a model learns by a recipe, in segments that each have their own seeds."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

import gymnasium as gym
import numpy as np

from ..agents.protocol import Agent
from ..agents.recipe import Recipe
from ..agents.stages import Stage, stage_at, stages_of
from ..core.errors import LongTaskError, require
from ..core.runs import RunFolder
from ..core.seeds import training_seed
from ..core.trained import FAST, saved_steps
from ..runner.config import EnvConfig
from .training_envs import check_stage_envs, network_inputs, stage_configs

if TYPE_CHECKING:
    from .ppo import FastPPO


class Algorithm(Protocol):
    """What ``FastPPO`` and ``SB3Learner`` have in common."""

    inputs: list[str]
    """The names of the values that its network reads."""

    @property
    def steps(self) -> int:
        """The env steps that it has trained on so far."""

    def agent(self, env: gym.Env) -> Agent:
        """An agent for this env, which always plays the latest weights."""

    def learn(self, until: int, seed: int, env_seed: int, report: Callable[[int], object]) -> None:
        """Train up to a step count, from a seeded reset. ``report`` gets the count as it rises."""

    def save(self, folder: Path) -> None:
        """Write the checkpoint into a run folder."""


def _report_nothing(steps: int) -> None:
    pass


class Learner:
    """A model in training. ``saved`` is a run to go on from.

    ``inputs`` names what the network of a stored ``fast-ppo`` run reads.
    ``algorithm`` and ``agent``, which plays the model as it is now, are made anew for each stage.
    """

    algorithm: Algorithm
    agent: Agent

    def __init__(
        self,
        recipe: Recipe,
        config: EnvConfig,
        seed: int,
        device: str = "cpu",
        saved: RunFolder | None = None,
        inputs: Sequence[str] = (),
    ) -> None:
        # The networks are too small to gain from threads, and results would depend on their number.
        require("torch", "train").set_num_threads(1)
        self.recipe = recipe
        self._config = config
        self._seed = seed
        self._stages = stages_of(recipe)
        self._device = checked_device(device)
        check_stage_envs(recipe, config)
        self._inputs = inputs
        if recipe.model == FAST and not inputs:
            self._inputs = network_inputs(recipe, config)
        trained = 0 if saved is None else saved_steps(saved.path) or 0
        self._open(stage_at(recipe, trained), saved)

    def _open(self, stage: Stage, saved: RunFolder | None = None) -> None:
        """Make the algorithm of a stage: with a new network, or with that of a saved run."""
        recipe = stage.recipe
        configs = stage_configs(stage, self._config)
        if recipe.model == FAST:
            from .ppo import FastPPO

            self.algorithm = FastPPO(recipe, configs, self._seed, self._device, saved, self._inputs)
        else:
            require("stable_baselines3", "train")
            require("sb3_contrib", "train")
            from .sb3_learner import SB3Learner

            self.algorithm = SB3Learner(recipe, configs[0], self._seed, self._device, saved)
        self.agent = self.algorithm.agent(self._config.make())
        self._stage = stage

    def _move_on(self, stage: Stage) -> None:
        """Begin a later stage, with the weights so far but for the critic's.

        The critic and the optimiser start afresh, since a stage may pay on another scale. Its
        values start at 0. Random ones would teach a trained policy to put off the episode's end.
        """
        earlier = cast("FastPPO", self.algorithm)
        self._open(stage)
        later = cast("FastPPO", self.algorithm)
        learned = earlier.network.state_dict()
        kept = {name: value for name, value in learned.items() if not name.startswith("critic.")}
        later.network.load_state_dict(kept, strict=False)
        later.network.loosen(stage.actor_scale)
        for weight in later.network.critic.layers[-1].parameters():
            weight.detach().zero_()
        later.steps = earlier.steps

    @property
    def steps(self) -> int:
        return self.algorithm.steps

    def learn(
        self, until: int, segment: int, report: Callable[[int], object] = _report_nothing
    ) -> None:
        """Train up to a step count. All chance is seeded anew, so a resumed run is the same run."""
        seed = int(np.random.SeedSequence([self._seed, segment]).generate_state(1)[0])
        random.seed(seed)  # An env or a memory model may draw from the global generators.
        np.random.seed(seed)
        env_seed = self._config.first_seed(training_seed(self._seed, segment))
        for stage in self._stages[self._stage.number - 1 :]:
            if stage.number > self._stage.number:
                self._move_on(stage)
            self.algorithm.learn(min(until, stage.end), seed, env_seed, report)
            if self.steps >= until:
                break

    def run(
        self,
        checkpoints: Iterable[int],
        segment: int = 0,
        report: Callable[[int], object] = _report_nothing,
    ) -> Iterator[int]:
        """Yield the step count now, and on reaching each later checkpoint.

        ``segment`` counts the checkpoints before this one.
        """
        yield self.steps
        later = [until for until in checkpoints if until > self.steps]
        for number, until in enumerate(later, segment + 1):
            self.learn(until, number, report)
            yield self.steps


def checked_device(device: str) -> str:
    """The torch device that "auto" picks, or the named one once it has held a tensor."""
    torch = require("torch", "train")
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise LongTaskError(f"can't use the device {device!r} ({reason}). Try cpu") from error
    return device
