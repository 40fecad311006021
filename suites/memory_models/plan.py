"""What is trained and played. Any change to it calls for a new ``published.json``."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...agents.recipe import MAX_STEPS
from ...core.errors import LongTaskError, unknown, whole_number
from ...core.seeds import MAX_RUN_SEED
from ...runner.config import EnvConfig
from ...train.recipes import agent_name, find_recipe
from ...train.training import describe
from ..sweep.definition import QUICK

NAME = "memory-models"
STOCK = ("none", "stack", "gru", "lstm", "mingru", "attention")
SEEDS = (10, 11, 12)  # Lower ones were in view while the preset and the learner were made.
STEPS = 2_000_000
MAX_MODELS = 12
MAX_SEEDS = 32
_FIRST_BLOCK = 2_000_000
_FEWEST_EPISODES = 8
_FEWEST_STEPS = 20_000


@dataclass(frozen=True)
class Level:
    """Every model trains for ``steps`` with each seed, and each run plays the same ``episodes``."""

    name: str
    steps: int
    episodes: int

    @property
    def config(self) -> EnvConfig:
        return EnvConfig(f"LongTask{self.name}-v0")

    @property
    def block(self) -> int:
        """The number of this level's block of test seeds."""
        return _FIRST_BLOCK + list(LEVELS).index(self.name)

    def quick(self) -> "Level":
        steps = max(self.steps // QUICK, _FEWEST_STEPS)
        return Level(self.name, steps, max(self.episodes // QUICK, _FEWEST_EPISODES))

    def training(self, model: str) -> dict[str, Any]:
        """A run's settings as its ``run.json`` holds them, but for the seed."""
        config = self.config
        recipe = find_recipe("fast-ppo", "memory", model, config.traits)
        settings = describe("fast-ppo", "memory", recipe, config, 0, self.steps)
        return settings | {"agent": agent_name("fast-ppo", "memory", recipe, {})}


_EPISODES = {
    "MemoryEasy": 500,
    "MemoryMedium": 400,
    "MemoryHard": 64,
    "CareerEasy": 2000,
    "CareerMedium": 500,
    "CareerHard": 128,
}
LEVELS = {name: Level(name, STEPS, episodes) for name, episodes in _EPISODES.items()}


@dataclass(frozen=True)
class TablePlan:
    """Each model is trained on each level with each seed."""

    models: tuple[str, ...]
    levels: tuple[Level, ...]
    seeds: tuple[int, ...]
    quick: bool

    @classmethod
    def of(
        cls,
        models: Sequence[str] = (),
        levels: Sequence[str] = (),
        seeds: Sequence[int] = (),
        steps: int | None = None,
        quick: bool = False,
    ) -> "TablePlan":
        """The plan for these choices. An empty one means the default, as ``steps=None`` does."""
        for name in levels:
            if name not in LEVELS:
                raise unknown("level", name, LEVELS)
        _check_choices("model", models, MAX_MODELS)
        _check_choices("seed", seeds, MAX_SEEDS)
        for seed in seeds:
            whole_number("seed", seed, 0, MAX_RUN_SEED)
        chosen = [level for name, level in LEVELS.items() if name in levels or not levels]
        if quick:
            chosen = [level.quick() for level in chosen]
        if steps is not None:
            steps = whole_number("steps", steps, _FEWEST_STEPS, MAX_STEPS)
            chosen = [replace(level, steps=steps) for level in chosen]
        default_seeds = SEEDS[:1] if quick else SEEDS
        return cls(tuple(models) or STOCK, tuple(chosen), tuple(seeds) or default_seeds, quick)


def _check_choices(what: str, given: Sequence[str | int], most: int) -> None:
    whole_number(f"the number of {what}s", len(given), 0, most)
    for choice in given:
        if given.count(choice) > 1:
            raise LongTaskError(f"the {what} {choice} is given twice. Give it once")
