"""The one training loop: a model learns by a recipe, in segments that each have their own seeds."""

import dataclasses
import random
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from ..agents.protocol import Agent
from ..agents.recipe import Recipe
from ..core.errors import LongTaskError, require
from ..core.runs import RunFolder
from ..core.seeds import training_seed
from ..core.trained import FAST
from ..envs.chain.settings import MAX_LENGTH
from ..runner.config import EnvConfig

_CONDITIONS = ("noise", "deadline", "latency")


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
    """A model in training. ``agent`` plays it as it is now; ``saved`` is a run to go on from."""

    def __init__(
        self,
        recipe: Recipe,
        config: EnvConfig,
        seed: int,
        device: str = "cpu",
        saved: RunFolder | None = None,
    ) -> None:
        # The networks are too small to gain from threads, and results would depend on their number.
        require("torch", "train").set_num_threads(1)
        self.recipe = recipe
        self._config = config
        self._seed = seed
        configs = training_configs(recipe, config)
        device = checked_device(device)
        self.algorithm: Algorithm
        if recipe.model == FAST:
            from .ppo import FastPPO

            self.algorithm = FastPPO(recipe, configs, seed, device, saved)
        else:
            require("stable_baselines3", "train")
            require("sb3_contrib", "train")
            from .sb3_learner import SB3Learner

            self.algorithm = SB3Learner(recipe, configs[0], seed, device, saved)
        self.agent = self.algorithm.agent(config.make())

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
        self.algorithm.learn(until, seed, env_seed, report)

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


def training_configs(recipe: Recipe, config: EnvConfig) -> list[EnvConfig]:
    """The envs to train on, one for each part of the mixture. ``config`` is the evaluated env."""
    if recipe.practice:
        config = config.with_settings(practice=True)
    config = _with_training_lengths(recipe, config)
    configs = []
    for changes in recipe.mixture:
        settings = {name: value for name, value in changes.items() if name not in _CONDITIONS}
        conditions = {name: value for name, value in changes.items() if name in _CONDITIONS}
        configs.append(dataclasses.replace(config.with_settings(**settings), **conditions))
    return configs or [config]


def _with_training_lengths(recipe: Recipe, config: EnvConfig) -> EnvConfig:
    """A chain of one length trains on a range of them, unless it is a career or has facts."""
    if config.traits.family != "chain":
        return config
    chain: Any = config.make().unwrapped
    shortest, longest = chain.settings.length
    if config.career.tasks or chain.settings.facts or shortest < longest:
        return config
    least = min(chain.settings.gap + 1, longest)  # Shorter tasks would have nothing to recall.
    lengths = [round(longest * share) for share in recipe.lengths]
    clipped = tuple(min(max(length, least), MAX_LENGTH) for length in lengths)
    return config.with_settings(length=clipped)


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
