"""One cell of the table: the plays of a model's runs on a level, and the figures from them."""

import hashlib
import re
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from ...analysis.estimators.forgetting import CROSSINGS, Recalls, forgetting
from ...analysis.estimators.hazard import hazard, hazard_ratio
from ...analysis.estimators.intervals import Estimate, difference
from ...analysis.estimators.summary import as_frame
from ...core.records import join_tables
from ...core.runs import RunFolder
from ...core.secrets import blank
from ...core.trained import TRAINED, saved_steps, stage_ends
from ...runner.config import EnvConfig
from ...runner.driver import Procedure
from ...runner.references import twin_of
from ...runner.shards import Shard
from ...runner.sources import AgentSource
from ...runner.store import Store
from ...train.training import has_diverged, kept_folder
from .plan import SCRIPTED, Level

Entry = dict[str, Any]
LEAST_FALL = 0.02
"""A run is still improving if its miss rate clearly fell by this much in its last quarter."""
_GUESSER = "hasty"
"""It plays for a run that diverged. It follows the votes, and so guesses at every recall."""
_SMALL_PLAY = 4
"""Checkpoints and the twin play this many times fewer episodes than the end does."""
_UNSAFE = re.compile(r"[^\w.,=]", re.ASCII)
_LONGEST_FILE_NAME = 80


@dataclass(frozen=True)
class TableCell:
    """A model, or a scripted agent, on a level."""

    level: Level
    model: str
    timeout: float | None = None

    @property
    def file_name(self) -> str:
        """The model's name with dashes for its colons. If more must change, it ends in a digest.

        So any system can store it, and no two models share a folder.
        """
        name = blank(self.model)
        safe = _UNSAFE.sub("-", name)[:_LONGEST_FILE_NAME]
        if safe.replace("-", ":") == name or name in SCRIPTED:
            return safe
        return f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"

    def play_trials(self, folders: dict[float, Path]) -> Procedure[list[Entry]]:
        """Play the tuning runs, which are given by learning rate, on the validation tasks."""
        level = self.level
        shards = {
            rate: self._shard(
                f"tuning/{level.name}-{self.file_name}-{folder.name}",
                _model_in(folder),
                level.config,
                level.episodes // 2,
                first=level.validation_seed,
            )
            for rate, folder in folders.items()
        }
        store = yield shards.values()
        return [
            {
                "learning_rate": rate,
                "diverged": has_diverged(RunFolder.open(folders[rate])),
                **_miss_rate(_records(store, [shard])).fields("miss_rate"),
            }
            for rate, shard in shards.items()
        ]

    def play_runs(self, folders: dict[int, Path]) -> Procedure[Entry]:
        """Play the runs, which are given by seed: their checkpoints, and their ends three ways."""
        level = self.level
        runs = {seed: RunFolder.open(folder) for seed, folder in folders.items()}
        ends = {seed: _model_in(folder) for seed, folder in folders.items()}
        settings = next(iter(runs.values())).settings
        (trained_steps,) = stage_ends(settings["recipe"])
        few = level.episodes // _SMALL_PLAY

        def shards(
            side: str, models: dict[int, AgentSource], config: EnvConfig, episodes: int
        ) -> list[Shard]:
            stem = f"{side}/{level.name}-{self.file_name}"
            return [
                self._shard(f"{stem}-seed-{seed}", model, config, episodes, train_seed=seed)
                for seed, model in models.items()
            ]

        own = shards("episodes", ends, level.config, level.episodes)
        twin = shards("twin", ends, twin_of(level.config) or level.config, few)
        beyond = []
        if level.beyond:
            config = level.config.with_settings(**level.beyond)
            beyond = shards("beyond", ends, config, level.beyond_episodes)
        checkpoints = {}
        for steps in settings["keep"]:
            kept = {seed: _model_in(folder, steps) for seed, folder in folders.items()}
            checkpoints[steps] = shards(f"curve/{steps}", kept, level.config, few)
        store = yield list(chain(own, twin, beyond, *checkpoints.values()))

        records = _records(store, own)
        curve = [_point(steps, _records(store, part)) for steps, part in checkpoints.items()]
        curve.append(_point(trained_steps, records))
        entry = {
            "steps": trained_steps,
            "seeds": list(runs),
            "learning_rate": settings["recipe"]["learning_rate"][0],
            "cpu_seconds": [run.manifest["cpu_seconds"] for run in runs.values()],
            "failed_seeds": [seed for seed, run in runs.items() if has_diverged(run)],
            "improving_seeds": _still_improving(store, checkpoints, own),
            "miss_rate_by_seed": [_miss_rate(_records(store, [shard])).value for shard in own],
            "training_curve": curve,
            **_hazards(records),
            **forgetting(records, _records(store, twin)),
        }
        if len(entry["miss_rate_by_age"]) == 1:
            # Under a fixed lag, a half-life would only restate the miss rate.
            for crossing in CROSSINGS.values():
                entry |= Estimate().fields(crossing)
        if beyond:
            entry["beyond"] = forgetting(_records(store, beyond)) | _training_ends(entry)
        return entry

    def play_scripted(self) -> Procedure[Entry]:
        """Play a scripted agent on the tasks that the trained models get."""
        level = self.level
        part = f"scripted/{level.name}-{self.file_name}"
        shard = self._shard(part, AgentSource.pack(self.model), level.config, level.episodes)
        store = yield [shard]
        return _miss_rate(_records(store, [shard])).fields("miss_rate")

    def _shard(
        self,
        part: str,
        source: AgentSource,
        config: EnvConfig,
        episodes: int,
        first: int | None = None,
        **labels: int,
    ) -> Shard:
        return Shard(
            part=part,
            labels={"agent": blank(self.model), **labels},
            agent=source,
            config=config,
            first=first or self.level.test_seed,
            episodes=range(episodes),
            timeout=self.timeout,
            strict=True,
        )


def best_rate(trials: list[Entry]) -> float:
    """The learning rate whose trial missed least. Of those that tie, it is the first."""

    def badness(trial: Entry) -> tuple[bool, float]:
        stalls = trial["miss_rate"] is None
        return trial["diverged"], 1.0 if stalls else trial["miss_rate"]

    return min(trials, key=badness)["learning_rate"]


def _model_in(folder: Path, steps: int | None = None) -> AgentSource:
    """A run's model at a kept checkpoint or at its end, or the guesser if it diverged before."""
    if has_diverged(RunFolder.open(folder)) and (
        steps is None or steps > (saved_steps(folder) or 0)
    ):
        return AgentSource.pack(_GUESSER)
    path = folder if steps is None else kept_folder(folder, steps)
    # The only module that these folders name is the one that the user has just named.
    return AgentSource.pack(str(path), trust=True)


def _records(store: Store, shards: list[Shard]) -> pd.DataFrame:
    return as_frame(join_tables(store.tables(shard.part for shard in shards)))


def _miss_rate(records: pd.DataFrame) -> Estimate:
    return Recalls().add(records).miss_rate()


def _point(steps: int, records: pd.DataFrame) -> Entry:
    return {"train_steps": steps, **_miss_rate(records).fields("miss_rate")}


def _still_improving(
    store: Store, checkpoints: dict[int, list[Shard]], ends: list[Shard]
) -> list[int]:
    """The seeds whose miss rate fell by ``LEAST_FALL`` since the last checkpoint, beyond chance."""
    seeds = []
    for before, after in zip(checkpoints[max(checkpoints)], ends, strict=True):
        earlier = _miss_rate(_records(store, [before]))
        later = _miss_rate(_records(store, [after]))
        fall = difference(earlier, later)
        if fall.value is not None and fall.value >= LEAST_FALL and fall.low > 0:
            seeds.append(after.labels["train_seed"])
    return seeds


def _training_ends(entry: Entry) -> Entry:
    """The greatest age, load and depth on the level itself, which is the hardest in training."""
    return {
        key: entry[f"miss_rate_by_{scale}"][-1][f"last_{scale}"]
        for scale, key in TRAINED.items()
        if entry[f"miss_rate_by_{scale}"]
    }


def _hazards(records: pd.DataFrame) -> Entry:
    """The hazard and, in a career, that of the last task over the first's."""
    overall = hazard(records)
    found = Estimate(overall.hazard, overall.low, overall.high).fields("hazard")
    position = records["position"]
    if position.max() > 0:
        ratio = hazard_ratio(records[position == position.max()], records[position == 0])
        found |= Estimate(ratio.ratio, ratio.low, ratio.high).fields("last_over_first")
    return found
