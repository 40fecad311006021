"""Train each model into a run folder of its own, then play them all through the driver."""

import json
import sys
from collections.abc import Mapping
from dataclasses import asdict
from importlib import resources
from pathlib import Path

import pandas as pd

from ... import __version__
from ...analysis.estimators.forgetting import forgetting
from ...analysis.estimators.hazard import hazard, hazard_ratio
from ...analysis.estimators.intervals import Estimate
from ...analysis.estimators.summary import as_frame
from ...analysis.estimators.twin import memory_cost
from ...core.errors import require
from ...core.files import write_text
from ...core.records import join_tables
from ...core.runs import RunFolder, claim
from ...core.secrets import blank
from ...core.seeds import benchmark_seed
from ...runner.config import EnvConfig
from ...runner.driver import RESULTS, Procedure, drive, is_unfinished
from ...runner.engines import Engine
from ...runner.references import twin_of
from ...runner.shards import Shard
from ...runner.sources import AgentSource
from ...runner.store import Store
from ...train.seeds import train_runs
from .plan import NAME, STOCK, Level, TablePlan
from .report import Entry, write_report

PUBLISHED = "published.json"


def published() -> Entry:
    """The stock models' results, in the form that `run_memory_models` gives."""
    return json.loads(resources.files(__package__).joinpath(PUBLISHED).read_bytes())


def run_memory_models(
    plan: TablePlan,
    engine: Engine,
    out: Path,
    *,
    resume: bool = False,
    timeout: float | None = None,
) -> Entry:
    """Write the folder and return the results. Stock models left out get their published rows."""
    require("torch", "train")
    out = out.expanduser()
    trainings = {
        (level, model): level.training(model) for level in plan.levels for model in plan.models
    }
    code: dict[str, str] = {}
    for model in plan.models:
        if model not in STOCK:
            code |= AgentSource.pack(model).fingerprints
    settings = {"sweep": NAME, "longtask": __version__, **asdict(plan)}
    seeds = {level.name: benchmark_seed(level.block) for level in plan.levels}
    resume = resume or is_unfinished(out)
    with claim(out, "sweep", settings, seeds, resume=resume, code=code) as run:
        runs = {
            _folder(out, level, model, seed): training | {"seed": seed}
            for (level, model), training in trainings.items()
            for seed in plan.seeds
        }
        for number, folder in enumerate(train_runs(runs, engine, resume=True, curve=False), 1):
            print(f"{number} of {len(runs)} models trained: {folder}", file=sys.stderr)

        procedures = {
            (level, model): _play(out, level, model, plan.seeds, timeout)
            for level, model in trainings
        }
        played = drive(procedures, engine, Store(run))

        # A level's recipe is the same for all models, but for the model itself.
        recipes = {
            level.name: trainings[level, plan.models[0]]["recipe"] | {"memory": None}
            for level in plan.levels
        }
        results = {
            "sweep": NAME,
            "quick": plan.quick,
            "recipes": recipes,
            "models": _beside_the_published(plan, played),
        }
        write_report(run, results)
        write_text(out / RESULTS, json.dumps(results, indent=2, allow_nan=False) + "\n")
    return results


def _folder(out: Path, level: Level, model: str, seed: int) -> Path:
    name = blank(model).replace(":", "-").replace("/", "-")
    return out / "models" / level.name / name / f"seed-{seed}"


def _play(
    out: Path, level: Level, model: str, seeds: tuple[int, ...], timeout: float | None
) -> Procedure[Entry]:
    """Play a level and its twin with every training seed of a model, and return its entry."""
    folders = [_folder(out, level, model, seed) for seed in seeds]
    # The only module that these folders name is the one that the user has just named.
    sources = {folder: AgentSource.pack(str(folder), trust=True) for folder in folders}

    def shards(side: str, config: EnvConfig) -> list[Shard]:
        return [
            Shard(
                part=f"{side}/{level.name}-{folder.parent.name}-{folder.name}",
                labels={"agent": blank(model)},
                agent=source,
                config=config,
                first=benchmark_seed(level.block),
                episodes=range(level.episodes),
                timeout=timeout,
                strict=True,
            )
            for folder, source in sources.items()
        ]

    own_shards = shards("episodes", level.config)
    twin_shards = shards("twin", twin_of(level.config) or level.config)
    store = yield own_shards + twin_shards
    records = _records(store, own_shards)
    each_seed = [forgetting(records[records["train_seed"] == seed]) for seed in seeds]
    return {
        "steps": level.steps,
        "seeds": seeds,
        "cpu_seconds": [RunFolder.open(folder).manifest["cpu_seconds"] for folder in folders],
        **_hazards(records),
        "miss_rate_by_seed": [summary["miss_rate"] for summary in each_seed],
        **forgetting(records, _records(store, twin_shards)),
    }


def _records(store: Store, shards: list[Shard]) -> pd.DataFrame:
    return as_frame(join_tables(store.tables(shard.part for shard in shards)))


def _hazards(records: pd.DataFrame) -> Entry:
    """The hazard and, in a career, that of the last task over the first's."""
    overall = hazard(records)
    found = Estimate(overall.hazard, overall.low, overall.high).fields("hazard")
    position = records["position"]
    if position.max() > 0:
        ratio = hazard_ratio(records[position == position.max()], records[position == 0])
        found |= Estimate(ratio.ratio, ratio.low, ratio.high).fields("last_over_first")
    return found


def _beside_the_published(plan: TablePlan, played: Mapping[tuple[Level, str], Entry]) -> Entry:
    """A row for each stock model, trained here or else published, and for each of the user's."""
    models: Entry = {}
    for model in dict.fromkeys([*STOCK, *plan.models]):
        if model in plan.models:
            levels = {level.name: played[level, model] for level in plan.levels}
        else:
            stored = published()["models"][model]["levels"]
            levels = {level.name: stored[level.name] for level in plan.levels}
        models[blank(model)] = {"published": model not in plan.models, "levels": levels}

    # A model's cost is measured against no memory. Published rows have theirs already.
    without_memory = models["none"]["levels"]
    for name, row in models.items():
        if name != "none" and not row["published"]:
            for level, entry in row["levels"].items():
                entry.update(memory_cost(entry, without_memory[level]).fields("memory_cost"))
    return models
