"""The protocol: what is trained and played. A change to it needs a new ``PROTOCOL`` and table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...agents.recipe import MAX_STEPS
from ...core.errors import LongTaskError, unknown, whole_number
from ...core.secrets import blank
from ...core.seeds import MAX_RUN_SEED, benchmark_seed
from ...runner.config import EnvConfig
from ...train.recipes import RECIPES, agent_name, recipe_for
from ...train.table_preset import KINDS, LEARNING_RATES, TABLE, falling_from
from ...train.training import describe

NAME = "memory-models"
PROTOCOL = 2
STOCK = ("none", "stack", "gru", "lstm", "mingru", "attention", "delta", "lru")
SCRIPTED = ("last-shown", "last-shown:per_key=true", "last-but-one", "commonest", "solver")
STEPS = RECIPES["fast-ppo"][TABLE].steps
TUNING_SEED = 0
TUNING_SHARE = 1 / 3
SEEDS = (20, 21, 22, 23, 24)
CHECKPOINT_SHARES = (1 / 8, 1 / 4, 1 / 2, 3 / 4)
"""The shares of a run at which its miss rate is measured, besides the end."""
PARAMETER_MARGIN = 0.05
MAX_MODELS = 12
MAX_SEEDS = 32
_FIRST_BLOCK = 2_100_000
_FEWEST_STEPS = 20_000


@dataclass(frozen=True)
class Level:
    """An env of the table.

    Attributes:
        name: For ``--level``.
        episodes: What each trained model plays at its end.
        beyond: Settings with older or deeper facts than training has.
        beyond_episodes: What each trained model plays with those.
        by: What the forgetting curve is drawn against.
    """

    name: str
    env: str
    episodes: int
    settings: Mapping[str, Any] = field(default_factory=dict, hash=False)
    beyond: Mapping[str, Any] = field(default_factory=dict, hash=False)
    beyond_episodes: int = 48
    by: str = "age"

    @property
    def config(self) -> EnvConfig:
        return EnvConfig(self.env, dict(self.settings))

    @property
    def title(self) -> str:
        """The kind of memory for a level of the published table, and else the name."""
        return KINDS[self.env] if self in COLUMNS else self.name

    @property
    def test_seed(self) -> int:
        """The first seed of the tasks that the table is measured on."""
        return benchmark_seed(_FIRST_BLOCK + 2 * list(LEVELS).index(self.name))

    @property
    def validation_seed(self) -> int:
        """The first seed of the tasks that choose a learning rate."""
        return benchmark_seed(_FIRST_BLOCK + 2 * list(LEVELS).index(self.name) + 1)

    def training(self, model: str, rate: float, steps: int) -> dict[str, Any]:
        """A run's settings as its ``run.json`` holds them, but for the seed."""
        recipe = recipe_for("fast-ppo", TABLE, model, self.config)
        recipe = recipe.with_hyper({"learning_rate": falling_from(rate)})
        settings = describe("fast-ppo", TABLE, recipe, self.config, 0, steps)
        return settings | {"agent": agent_name("fast-ppo", TABLE, recipe, {}), "may_diverge": True}


_DEEPER = {"depth": (0, 32), "length": 256}
_OLDER = {"age": (1, 256), "length": 512}
_LOOK_UP = Level("MemoryMedium", "LongTaskMemoryMedium-v0", 192, beyond=_OLDER)
_HARD_LOOK_UP = Level("MemoryHard", "LongTaskMemoryHard-v0", 64)
FIVE_KINDS = (
    _LOOK_UP,
    Level("Count", "LongTaskCount-v0", 768, beyond=_DEEPER, beyond_episodes=256, by="depth"),
    Level("Swap", "LongTaskSwap-v0", 768, beyond=_DEEPER, beyond_episodes=256, by="depth"),
    Level("Vote", "LongTaskVote-v0", 384, beyond={"length": 512}),
    Level("Recall", "LongTaskRecall-v0", 1536),
)
COLUMNS = (_LOOK_UP, _HARD_LOOK_UP, *FIVE_KINDS[1:])
"""The levels of the published table. Look-up has two, since the best models saturate the first."""
HARDER = {
    "MemoryMedium": _HARD_LOOK_UP,
    "Count": Level("CountHard", "LongTaskCount-v0", 192, {"facts": 16, "length": 256}, by="depth"),
    "Swap": Level("SwapHard", "LongTaskSwap-v0", 192, {"facts": 32, "length": 256}, by="depth"),
    "Vote": Level("VoteHard", "LongTaskVote-v0", 96, {"facts": 32, "length": 512}),
    "Recall": Level("RecallHard", "LongTaskRecall-v0", 1536, {"gap": 32, "length": 128}),
    "MemoryHard": Level("MemoryHarder", "LongTaskMemoryHard-v0", 64, {"age": (32, 1024)}),
}
"""For each level of the table, a harder one."""
_OTHERS = (
    Level("MemoryEasy", "LongTaskMemoryEasy-v0", 500),
    Level("CareerEasy", "LongTaskCareerEasy-v0", 2000),
    Level("CareerMedium", "LongTaskCareerMedium-v0", 500),
    Level("CareerHard", "LongTaskCareerHard-v0", 128),
)
LEVELS = {level.name: level for level in (*FIVE_KINDS, *HARDER.values(), *_OTHERS)}


@dataclass(frozen=True)
class TablePlan:
    """Each model is tuned on each level over ``rates``, and then trained with each seed.

    With only one rate, there is nothing to tune.
    """

    models: tuple[str, ...]
    levels: tuple[Level, ...]
    seeds: tuple[int, ...] = SEEDS
    steps: int = STEPS
    rates: tuple[float, ...] = LEARNING_RATES
    quick: bool = False

    @classmethod
    def of(
        cls,
        models: Sequence[str] = (),
        levels: Sequence[str] = (),
        seeds: Sequence[int] = (),
        steps: int | None = None,
        quick: bool = False,
    ) -> "TablePlan":
        """The plan for these choices. An empty one means the default, as ``steps=None`` does.

        A ``quick`` plan has no tuning, and by default one seed and one level of each kind. Each
        run is as long as ever.
        """
        for name in levels:
            if name not in LEVELS:
                raise unknown("level", name, LEVELS)
        _check_choices("model", blank(list(models)), MAX_MODELS)  # A row's name has no secrets.
        _check_choices("seed", seeds, MAX_SEEDS)
        for seed in seeds:
            whole_number("seed", seed, 0, MAX_RUN_SEED)
        if TUNING_SEED in seeds and not quick:
            raise LongTaskError(
                f"the seed {TUNING_SEED} chooses the learning rate, so its result would be "
                "flattered. Give other seeds"
            )
        steps = STEPS if steps is None else whole_number("steps", steps, _FEWEST_STEPS, MAX_STEPS)
        named = tuple(level for name, level in LEVELS.items() if name in levels)
        return cls(
            models=tuple(models) or STOCK,
            levels=named or (FIVE_KINDS if quick else COLUMNS),
            seeds=tuple(seeds) or (SEEDS[:1] if quick else SEEDS),
            steps=steps,
            rates=LEARNING_RATES[:1] if quick else LEARNING_RATES,
            quick=quick,
        )

    @property
    def tuning_steps(self) -> int:
        return round(self.steps * TUNING_SHARE)


def _check_choices(what: str, given: Sequence[str | int], most: int) -> None:
    whole_number(f"the number of {what}s", len(given), 0, most)
    for choice in given:
        if given.count(choice) > 1:
            raise LongTaskError(f"the {what} {choice} is given twice. Give it once")
