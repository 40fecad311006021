"""A shard that trains an agent, and plays its episodes at each checkpoint."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from ...agents.react.billing import Bill
from ...core.errors import LongTaskError
from ...core.records import join_tables, label
from ...runner.config import EnvConfig
from ...runner.played import Played
from ...runner.shards import Report, Shard, describe
from ...runner.worker import Lost
from ...train.recipes import Recipe, find_recipe
from ...train.training import describe as describe_run


@dataclass(frozen=True)
class Training:
    """``checkpoints`` are step counts, evenly spaced from 0."""

    recipe: Recipe
    world: EnvConfig
    seed: int
    checkpoints: tuple[int, ...]

    @classmethod
    def plan(cls, algo: str, world: EnvConfig, steps: int, count: int, seed: int) -> "Training":
        settings = describe_run(algo, "default", find_recipe(algo, "default"), world, seed, steps)
        recipe = Recipe(**settings["recipe"])
        rollout = recipe.num_envs * recipe.rollout
        if not (stride := recipe.steps // rollout // count * rollout):
            raise LongTaskError(f"{steps:,} steps are too few for {count} checkpoints. Add steps")
        checkpoints = tuple(range(0, stride * count + 1, stride))
        return cls(recipe, EnvConfig(**settings["world"]), seed, checkpoints)


@dataclass(frozen=True)
class TrainingShard(Shard):
    training: Training = field(kw_only=True)

    def play(self, source: Any, bill: Bill, report: Report) -> int:
        from ...train.learner import Learner

        plan, tables = self.training, []
        try:
            source.unpack()
            learner = Learner(plan.recipe, plan.world, plan.seed)
            for _ in learner.run(plan.checkpoints):
                self.play_with(learner.agent, source, bill, lambda _, x: tables.append(x.records))
        except Exception as error:
            raise Lost(describe(error)) from None
        report("played", Played(self._by_checkpoint(tables)))
        return 0

    def unscored(self, reason: str) -> Played:
        tables = [super().unscored(reason).records] * len(self.training.checkpoints)
        return Played(self._by_checkpoint(tables), error=reason)

    def _by_checkpoint(self, tables: list[pa.Table]) -> pa.Table:
        pairs = zip(tables, self.training.checkpoints, strict=True)
        return join_tables(label(records, train_steps=steps) for records, steps in pairs)
