"""The one training loop: a model learns by a recipe, in segments that each have their own seeds."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ..core.errors import LongTaskError, require
from ..core.runs import RunFolder
from ..core.seeds import training_seed
from ..envs.chain.settings import MAX_LENGTH
from ..runner.config import EnvConfig
from .recipes import FAST, Recipe

_CONDITIONS = ("noise", "deadline", "latency")


class Algorithm(Protocol):
    """What ``FastPPO`` and a Stable-Baselines3 model have in common."""

    inputs: list[str]

    @property
    def steps(self) -> int: ...

    def agent(self, env: Any) -> Any: ...

    def learn(self, until: int, seed: int, env_seed: int, report: Callable[[int], Any]) -> None: ...

    def save(self, folder: Path) -> None: ...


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
        self.recipe, self._seed = recipe, seed
        configs, device = training_configs(recipe, config), checked_device(device)
        self.algorithm: Algorithm
        if recipe.model == FAST:
            from .ppo import FastPPO

            self.algorithm = FastPPO(recipe, configs, seed, device, saved)
        else:
            require("stable_baselines3", "train")
            from .sb3_learner import SB3Learner

            self.algorithm = SB3Learner(recipe, configs[0], seed, device, saved)
        self.agent = self.algorithm.agent(config.make())

    @property
    def steps(self) -> int:
        return self.algorithm.steps

    def learn(self, until: int, segment: int, report: Callable[[int], Any] = int) -> None:
        """Train up to a step count. All chance is seeded anew, so a resumed run is the same run."""
        seed = int(np.random.SeedSequence([self._seed, segment]).generate_state(1)[0])
        self.algorithm.learn(until, seed, training_seed(self._seed, segment), report)

    def run(
        self, checkpoints: Iterable[int], segment: int = 0, report: Callable[[int], Any] = int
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
    """What is trained on, where ``config`` is what is evaluated."""
    if recipe.practice:
        config = config.with_settings(practice=True)
    config, configs = _curriculum(recipe, config), []
    for changes in recipe.mixture:
        settings = {key: x for key, x in changes.items() if key not in _CONDITIONS}
        conditions = {key: x for key, x in changes.items() if key in _CONDITIONS}
        configs.append(dataclasses.replace(config.with_settings(**settings), **conditions))
    return configs or [config]


def _curriculum(recipe: Recipe, config: EnvConfig) -> EnvConfig:
    env: Any = config.make().unwrapped
    if not hasattr(env, "observation_names"):
        return config
    shortest, longest = env.settings.length
    if env.conditions.tasks or getattr(env.settings, "facts", 0) or shortest < longest:
        return config
    least = min(env.settings.gap + 1, longest)  # Shorter tasks would have nothing to recall.
    lengths = (min(max(round(longest * share), least), MAX_LENGTH) for share in recipe.lengths)
    return config.with_settings(length=tuple(lengths))


def checked_device(device: str) -> str:
    torch = require("torch", "train")
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise LongTaskError(f"can't use the device {device!r} ({reason}). Try cpu") from error
    return device
