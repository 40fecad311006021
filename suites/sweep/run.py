"""Play a sweep's experiments into a run folder, and judge its claims."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ... import __version__
from ...analysis.estimators import marks
from ...analysis.estimators.account import count
from ...core.errors import LongTaskError
from ...core.files import write_text
from ...core.runs import RunFolder, claim
from ...core.secrets import blank
from ...core.seeds import benchmark_seed
from ...core.trained import unfinished
from ...runner.driver import RESULTS, Procedure, drive, find_fits, first_error, is_unfinished
from ...runner.engines import Engine
from ...runner.eval_run import lasting_name
from ...runner.plan import BATCH_SHARD, TEXT_SHARD
from ...runner.shards import Shard
from ...runner.sources import AgentSource, run_behind
from ...runner.store import Store
from ...runner.text.preflight import preflight
from ...train.seeds import train_runs
from ...train.training import kept_folder
from ...wrappers.success import check_reported
from ..losses import count_crashes, has_lost_episodes
from .claims import judge
from .definition import Combination, Experiment, Sweep, describe
from .report import write_report

FIRST_BLOCK = 1_000_000
"""Each experiment of a sweep has the next block of test seeds."""
_MEASURED_COLUMNS = [
    *("seed", "length", "success", "progress", "cause", "actions"),
    *("world_seconds", "position", "answer", "target", "error", "lost"),
    *("thoughts", "cost", *marks.COLUMNS),
]


@dataclass
class _Job:
    """One combination of one experiment.

    Attributes:
        key: The places of both, as the names of its files begin.
        label: The ``agent`` of its records.
        source: Its agent or, if that is to be trained, just the modules of its env.
        form: How the agent plays, "batch" or "text". That and ``simulated`` are known on loading.
    """

    key: str
    label: str
    experiment: Experiment
    combination: Combination
    first_seed: int
    source: AgentSource
    form: str = "batch"
    simulated: bool = False

    @property
    def episodes(self) -> range:
        return range(self.experiment.episodes * self.experiment.repeats)

    def training_folder(self, out: Path) -> Path:
        return out / "models" / self.key


class PlayedExperiment(NamedTuple):
    """Each combination's records, and the keys of the results that say how the play went."""

    records: list[pd.DataFrame]
    about: dict[str, Any]


Conclusion = Callable[[RunFolder, Sweep, list[PlayedExperiment], bool], dict[str, Any]]
"""It writes the report and returns the results. The last argument is whether the run is quick."""


def judge_claims(
    run: RunFolder, sweep: Sweep, played: list[PlayedExperiment], quick: bool
) -> dict[str, Any]:
    experiments = []
    for experiment, (records, about) in zip(sweep.experiments, played, strict=True):
        heading = {"name": experiment.name, "note": experiment.note}
        experiments.append(heading | about | judge(experiment, records))
    results = blank({"sweep": sweep.name, "quick": quick, "experiments": experiments})
    write_report(run, sweep, results)
    return results


def run_sweep(
    sweep: Sweep,
    engine: Engine,
    out: Path,
    *,
    quick: bool = False,
    resume: bool = False,
    timeout: float | None = None,
    budget: float | None = None,
    trust: bool = False,
    conclude: Conclusion = judge_claims,
) -> dict[str, Any]:
    """Write the folder and return the results. ``sweep`` was loaded with the same ``quick``."""
    out = out.expanduser()
    jobs = _jobs(sweep, trust)

    # Check the agents that need no training, and say what they will cost.
    ready = [job for job in jobs if not job.combination.training]
    _load_agents(ready, engine, timeout)
    paid = [
        (job.source, job.combination.world, len(job.episodes))
        for job in ready
        if job.form == "text" and not job.simulated
    ]
    bill = preflight(engine, paid, out, budget, timeout)

    trainings = {
        job.training_folder(out): job.combination.training
        for job in jobs
        if job.combination.training
    }
    # What a resumed run must repeat.
    settings = {
        "definition": sweep.source,
        "longtask": __version__,  # Built-in agents may change with it.
        "quick": quick,
        "agent_files": [source.digest for source in dict.fromkeys(job.source for job in ready)],
    }
    if trainings:
        settings["recipes"] = {
            folder.name: training["recipe"] for folder, training in trainings.items()
        }
    first_seeds = (job.combination.world.first_seed(job.first_seed) for job in jobs)
    seeds = {"first": list(dict.fromkeys(first_seeds))}
    code: dict[str, str] = {}
    for job in jobs:
        code |= job.source.fingerprints

    resume = resume or is_unfinished(out)
    with claim(out, "sweep", settings, seeds, resume=resume, code=code) as run:
        run.update(simulated=_simulated(jobs))
        if trainings:
            list(train_runs(trainings, engine, resume=True, curve=False))  # It is a generator.
        procedures = {job.key: _play(job, out, timeout) for job in jobs}
        played = drive(procedures, engine, Store(run, bill))

        experiments = []
        for experiment in sweep.experiments:
            own = [job for job in jobs if job.experiment is experiment]
            records = [played[job.key] for job in own]
            experiments.append(PlayedExperiment(records, _about_play(own, records)))
        results = conclude(run, sweep, experiments, quick)
        write_text(out / RESULTS, json.dumps(results, indent=2, allow_nan=False) + "\n")
    return results


def _jobs(sweep: Sweep, trust: bool) -> list[_Job]:
    sources = _pack_agents(sweep, trust)
    jobs = []
    uses = Counter[str]()
    for number, experiment in enumerate(sweep.experiments):
        for index, combination in enumerate(experiment.combinations):
            parts = [lasting_name(combination.agent), experiment.name, describe(combination.point)]
            label = " / ".join(blank(part) for part in parts if part)
            uses[label] += 1
            if uses[label] > 1:  # Or else ``analyze`` would take the two for one.
                label += f" #{uses[label]}"
            job = _Job(
                key=f"{number:02d}-{index:03d}",
                label=label,
                experiment=experiment,
                combination=combination,
                first_seed=benchmark_seed(FIRST_BLOCK + sweep.seed + number),
                source=sources[_source_name(combination)],
            )
            jobs.append(job)
    return jobs


def _pack_agents(sweep: Sweep, trust: bool) -> dict[str, AgentSource]:
    """Each agent with the modules of all the envs that it plays."""
    worlds = defaultdict(list)
    for experiment in sweep.experiments:
        for combination in experiment.combinations:
            worlds[_source_name(combination)].append(combination.world)
    return {agent: AgentSource.pack(agent, worlds[agent], trust=trust) for agent in worlds}


def _source_name(combination: Combination) -> str:
    """The agent to pack. It is empty for one that is yet to be trained."""
    return "" if combination.training else combination.agent


def _load_agents(jobs: Sequence[_Job], engine: Engine, timeout: float | None) -> None:
    """Refuse an agent that can't play its env, and note on each job how it plays."""
    asked = [(job.source, [job.combination.world]) for job in jobs]
    for job, (fit,) in zip(jobs, find_fits(engine, asked, timeout), strict=True):
        if not fit.form:
            raise LongTaskError(
                f"experiment {job.experiment.name}: {blank(job.combination.agent)} can't play "
                f"{job.combination.world.env} ({fit.reason}). Choose another agent or world"
            )
        job.form = fit.form
        job.simulated = fit.simulated


def _play(job: _Job, out: Path, timeout: float | None) -> Procedure[pd.DataFrame]:
    """A job's records, with their ``task`` and their ``checkpoint``, each counted from 0."""
    # An agent that the sweep trains plays once for each checkpoint that was kept.
    training = job.combination.training
    if training is None:
        by_checkpoint = [_shards(job, job.source, None, timeout)]
    else:
        by_checkpoint = []
        for steps in training["keep"]:
            folder = kept_folder(job.training_folder(out), steps)
            source = AgentSource.pack(str(folder), [job.combination.world], trust=job.source.trust)
            by_checkpoint.append(_shards(job, source, steps, timeout))
    # The driver plays the shards that are yielded, and sends back the store of their records.
    store = yield [shard for shards in by_checkpoint for shard in shards]

    frames = []
    for checkpoint, shards in enumerate(by_checkpoint):
        records = store.frame(shard.part for shard in shards).filter(_MEASURED_COLUMNS)
        # Each task is played ``repeats`` times, on consecutive seeds.
        task = (records["seed"] - records["seed"].min()) // job.experiment.repeats
        frames.append(records.assign(task=task, checkpoint=checkpoint))
    return pd.concat(frames, ignore_index=True)


def _shards(
    job: _Job, source: AgentSource, train_steps: int | None, timeout: float | None
) -> list[Shard]:
    stem = job.key
    labels: dict[str, str | int] = {"agent": job.label}
    if train_steps is not None:
        stem += f"-{train_steps:012d}"
        labels["train_steps"] = train_steps
    size = TEXT_SHARD if job.form == "text" else BATCH_SHARD
    return [
        Shard(
            part=f"episodes/{stem}-{start:09d}",
            labels=labels,
            agent=source,
            config=job.combination.world,
            first=job.first_seed,
            episodes=job.episodes[start : start + size],
            repeats=job.experiment.repeats,
            timeout=timeout,
        )
        for start in job.episodes[::size]
    ]


def _about_play(jobs: Sequence[_Job], played: Sequence[pd.DataFrame]) -> dict[str, Any]:
    """An experiment's counts and mishaps. Raises if an env never says whether a task succeeded."""
    causes = defaultdict(set)
    counts = Counter[str]()
    withheld = []
    for job, records in zip(jobs, played, strict=True):
        world = job.combination.world
        causes[world.env, world.success].update(records["cause"].unique())
        counts.update(count(records))
        counts["crashed"] += count_crashes(records)
        if has_lost_episodes(records):
            withheld.append(describe(job.combination.point) or job.experiment.agent)
    for (_, rule), seen in causes.items():
        check_reported(seen, rule)
    return {
        "tasks": counts["episodes"],
        "unscored": counts["unscored"],
        "censored": counts["censored"],
        "crashed": counts["crashed"],
        "withheld": withheld,
        "reason": next(filter(None, map(first_error, played)), None),
        "simulated": _simulated(jobs),
        "unfinished": _unfinished(jobs),
    }


def _simulated(jobs: Sequence[_Job]) -> list[str]:
    return sorted({blank(job.combination.agent) for job in jobs if job.simulated})


def _unfinished(jobs: Sequence[_Job]) -> dict[str, str]:
    """By agent, how far its training came, if it names a run that stopped short."""
    found = {}
    for source in dict.fromkeys(job.source for job in jobs):
        run = run_behind(source.name)
        words = unfinished(run) if run else None
        if words:
            found[blank(source.name)] = words
    return found
