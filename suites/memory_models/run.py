"""Train each model into a run folder of its own, then play them all through the driver."""

import functools
import json
import sys
import tempfile
import time
from dataclasses import asdict, replace
from importlib import resources
from pathlib import Path
from typing import Any

from ... import __version__
from ...agents.learned import WEIGHTS
from ...analysis.estimators.forgetting import forgetting, memory_cost
from ...analysis.estimators.hazard import hazard, hazard_ratio
from ...analysis.estimators.intervals import Estimate
from ...analysis.estimators.summary import as_frame
from ...core.errors import require
from ...core.files import whole_file, write_text
from ...core.records import join_tables
from ...core.runs import RunFolder, claim
from ...core.seeds import benchmark_seed
from ...runner.config import EnvConfig
from ...runner.driver import RESULTS, Procedure, drive, is_unfinished
from ...runner.engines import Engine
from ...runner.references import twin_of
from ...runner.shards import Report, Shard
from ...runner.sources import AgentSource
from ...runner.store import Store
from ...train.learner import Learner
from ...train.recipes import Recipe, with_hyper
from ...train.training import checkpoints, claim_run
from .plan import NAME, STOCK, Level, Plan
from .report import Entry, write_report

PUBLISHED = "published.json"


def published() -> Entry:
    """The stock models' results, in the form that `run_memory_models` gives."""
    return json.loads(resources.files(__package__).joinpath(PUBLISHED).read_bytes())


def run_memory_models(
    plan: Plan, engine: Engine, out: Path, *, resume: bool = False, timeout: float | None = None
) -> Entry:
    """Write the folder and return the results. Stock models that aren't trained are published."""
    require("torch", "train")
    cells = {(x, model): x.training(model) for x in plan.levels for model in plan.models}
    sources = {x: AgentSource("") if x in STOCK else AgentSource.pack(x) for x in plan.models}
    code = {path: digest for x in sources.values() for path, digest in x.fingerprints.items()}
    settings = {"sweep": NAME, "longtask": __version__, **asdict(plan)}
    seeds = {level.name: benchmark_seed(level.block) for level in plan.levels}
    resume = resume or is_unfinished(out)
    with claim(out, "sweep", settings, seeds, resume=resume, code=code) as run:
        jobs = []
        for (level, model), shared in cells.items():
            for seed in plan.seeds:
                folder, own = _folder(run, level, model, seed), shared | {"seed": seed}
                with claim_run(folder, own, resume=True):  # It refuses another run's model.
                    is_trained = (folder / WEIGHTS).exists()
                if not is_trained:
                    keep = functools.partial(_keep, folder, own)
                    jobs.append(engine.submit(_train, sources[model], own, listener=keep))
        for job in jobs:
            job.result()
        procedures = {x: _play(run, *x, plan, sources[x[1]], timeout) for x in cells}
        results: Entry = {"sweep": NAME, "quick": plan.quick}
        results["recipes"] = {
            x.name: cells[x, plan.models[0]]["recipe"] | {"memory": None} for x in plan.levels
        }
        results["models"] = _gather(plan, drive(procedures, engine, Store(run)))
        write_report(run, results)
        write_text(run.path / RESULTS, json.dumps(results, indent=2, allow_nan=False) + "\n")
    return results


def _folder(run: RunFolder, level: Level, model: str, seed: int) -> Path:
    return run.path / "models" / level.name / model.replace(":", "-") / f"seed-{seed}"


def _train(source: AgentSource, settings: dict[str, Any], report: Report) -> None:
    """It hands the weights back, since a worker may be on another machine."""
    source.unpack()
    recipe = with_hyper(Recipe(**settings["recipe"]), {})
    learner = Learner(recipe, EnvConfig(**settings["world"]), settings["seed"])
    began = time.process_time()
    learner.learn(checkpoints(recipe)[-1], 1)
    with tempfile.TemporaryDirectory(prefix="longtask-") as home:
        learner.algorithm.save(Path(home))
        report("trained", (Path(home, WEIGHTS).read_bytes(), time.process_time() - began))


def _keep(folder: Path, settings: dict[str, Any], _: str, trained: tuple[bytes, float]) -> None:
    with claim_run(folder, settings, resume=True) as run:
        run.update(cpu_seconds=round(trained[1], 1))
        with whole_file(folder / WEIGHTS) as draft:
            draft.write_bytes(trained[0])
    print(f"Trained {folder} in {trained[1]:.0f} s", file=sys.stderr)


def _play(
    run: RunFolder, level: Level, model: str, plan: Plan, code: AgentSource, timeout: float | None
) -> Procedure[Entry]:
    folders = [_folder(run, level, model, seed) for seed in plan.seeds]
    sources = [replace(AgentSource.pack(str(x)), code=code.code) for x in folders]
    sides = [
        [
            Shard(
                f"{side}/{level.name}-{folder.parent.name}-{folder.name}",
                {"agent": model},
                source,
                config or level.config,
                benchmark_seed(level.block),
                range(level.episodes),
                timeout=timeout,
                strict=True,
            )
            for folder, source in zip(folders, sources, strict=True)
        ]
        for side, config in (("episodes", None), ("twin", twin_of(level.config)))
    ]
    store = yield [*sides[0], *sides[1]]
    records, twin = (as_frame(join_tables(store.tables(x.part for x in side))) for side in sides)
    overall = hazard(records)
    found = Estimate(overall.hazard, overall.low, overall.high).fields("hazard")
    if (last := records["position"].max()) > 0:
        ratio = hazard_ratio(*(records[records["position"] == x] for x in (last, 0)))
        found |= Estimate(ratio.ratio, ratio.low, ratio.high).fields("last_over_first")
    each = [forgetting(records[records["train_seed"] == x])["miss_rate"] for x in plan.seeds]
    seconds = [RunFolder.open(folder).manifest["cpu_seconds"] for folder in folders]
    training = {"steps": level.steps, "seeds": plan.seeds, "cpu_seconds": seconds}
    return training | found | {"miss_rate_by_seed": each} | forgetting(records, twin)


def _gather(plan: Plan, played: dict[tuple[Level, str], Entry]) -> Entry:
    models: Entry = {}
    for model in dict.fromkeys([*STOCK, *plan.models]):
        if model in plan.models:
            levels = {level.name: played[level, model] for level in plan.levels}
        else:
            ours = published()["models"][model]["levels"]
            levels = {level.name: ours[level.name] for level in plan.levels}
        models[model] = {"published": model not in plan.models, "levels": levels}
    for model in (model for model in plan.models if model != "none"):
        for name, entry in models[model]["levels"].items():
            entry |= memory_cost(entry, models["none"]["levels"][name]).fields("memory_cost")
    return models
