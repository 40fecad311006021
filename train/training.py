"""``longtask train``: learn, evaluate at checkpoints, and keep the run folder whole throughout.

At a checkpoint the model is saved first and then evaluated, so a resumed run loses nothing.
"""

import dataclasses
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from ..agents.learned import MODELS
from ..analysis.reports.run_report import write_run_report
from ..core.errors import LongTaskError, whole_number
from ..core.runs import RunFolder, claim
from ..core.seeds import training_seed
from ..runner.config import EnvConfig
from ..runner.plan import Plan, play
from ..runner.sources import fingerprints_of_code
from .curve import FEWEST_EPISODES, Curve, check_trainable, checkpoint_episodes, in_words
from .learner import Learner, checked_device
from .recipes import MAX_STEPS, Recipe, fit_to_steps, with_hyper
from .tracking import Tracker, track

CHECKPOINTS = 14


def describe(
    algo: str, preset: str, recipe: Recipe, config: EnvConfig, seed: int, steps: int | None = None
) -> dict[str, Any]:
    """Check a new run's settings, and return them as ``run.json`` holds them."""
    config = config.with_settings(notebook=True) if recipe.notebook else config
    check_trainable(config)
    steps = recipe.steps if steps is None else whole_number("steps", steps, 2, MAX_STEPS)
    plan = Plan(checkpoint_episodes(config, steps), seed=seed)
    recipe = fit_to_steps(recipe, steps)
    learner = Learner(recipe, config, plan.seed)
    if not config.traits.family:  # An env that gives no outcome is refused before it has a folder.
        play(learner.agent, config, Plan(FEWEST_EPISODES, seed=seed))
    return {
        "algo": algo,
        "preset": preset,
        "world": config.to_json(),
        "seed": plan.seed,
        "episodes": plan.episodes,
        "inputs": learner.algorithm.inputs,
        "recipe": dataclasses.asdict(recipe),
    }


def checkpoints(recipe: Recipe) -> list[int]:
    """Step counts in whole rollouts. They are closer early on, where hazard falls fastest."""
    rollout = recipe.num_envs * recipe.rollout
    rollouts = recipe.steps // rollout
    counts = {-(-rollouts * index**2 // CHECKPOINTS**2) for index in range(CHECKPOINTS + 1)}
    return [count * rollout for count in sorted(counts)]


def train(
    out: Path,
    settings: dict[str, Any],
    *,
    resume: bool = False,
    steps: int | None = None,
    wandb: str = "offline",
    device: str = "cpu",
    one_of_several: bool = False,
) -> dict[str, Any]:
    """Train into ``out``, and return the last row of ``hazard.csv``.

    With ``resume``, ``steps`` may lengthen the run.
    """
    device = checked_device(device)
    with claim_run(out, settings, resume) as run:
        curve = Curve(run)
        learner = _open(run, curve, device, steps)
        with track(run, wandb) as tracker:
            try:
                _finish(learner, curve, tracker, one_of_several)
            except KeyboardInterrupt:
                curve.write_tables()
                tracker.show(write_run_report(run))
                raise
            tracker.show(write_run_report(run))
        return curve.rows[-1]


def claim_run(
    out: Path, settings: dict[str, Any], resume: bool
) -> AbstractContextManager[RunFolder]:
    plan = Plan(settings["episodes"], seed=settings["seed"])
    seeds = {"training": training_seed(plan.seed, 0), "evaluation": plan.seed_range}
    memory, config = settings["recipe"].get("memory", "none"), EnvConfig(**settings["world"])
    code = fingerprints_of_code(memory, config)
    return claim(out, "train", settings, seeds, resume=resume, code=code)


def _open(run: RunFolder, curve: Curve, device: str, steps: int | None) -> Learner:
    """The run's learner at its last checkpoint. A new length is stored once all else has passed."""
    with run.fields():
        recipe = with_hyper(Recipe(**run.settings["recipe"]), {})
    planned = recipe.steps
    if steps is not None:
        recipe = dataclasses.replace(recipe, steps=whole_number("steps", steps, 2, MAX_STEPS))
    begun = curve.rows or any((run.path / name).exists() for name in MODELS)
    learner = Learner(recipe, curve.config, curve.plan.seed, device, run if begun else None)
    if recipe.steps < (least := max(learner.steps, recipe.num_envs * recipe.rollout)):
        raise LongTaskError(
            f"{run.path} is a run of at least {least:,} steps. --resume can only lengthen it"
        )
    if recipe.steps != planned:
        stored = run.settings["recipe"] | {"steps": recipe.steps}
        run.update(settings=run.settings | {"recipe": stored})
    return learner


def _finish(learner: Learner, curve: Curve, tracker: Tracker, one_of_several: bool) -> None:
    for row in curve.rows:  # A resumed run is a new W&B run, which gets the whole curve.
        tracker.log(row)
    schedule, played = checkpoints(learner.recipe), [row["train_steps"] for row in curve.rows]
    prefix = f"seed {curve.plan.seed}: " if one_of_several else ""
    columns = *Progress.get_default_columns(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), disable=one_of_several) as progress:
        bar = progress.add_task("Training", total=schedule[-1], completed=learner.steps)
        segment = sum(steps < learner.steps for steps in played)
        for steps in learner.run(schedule, segment, lambda x: progress.update(bar, completed=x)):
            if steps not in played:
                learner.algorithm.save(curve.run.path)
                share = None if steps == schedule[-1] else learner.recipe.checkpoint_share
                tracker.log(row := curve.add(learner.agent, steps, share))
                progress.console.print(f"{prefix}{steps:>12,} steps: {in_words(row)}", markup=False)
            curve.write_tables()
            curve.add_references()
            progress.update(bar, completed=steps)
    curve.add_control(learner.agent)


def train_seeds(
    runs: Mapping[Path, dict[str, Any]], *, resume: bool, workers: int, **options: Any
) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Train each folder by its settings, several at once. Yield each with its last row.

    Every folder is begun first, so that a resumed run knows the seeds that never started.
    """
    checked_device(options.get("device", "cpu"))
    for out in sorted(runs, key=Path.exists, reverse=True):  # Any refusal comes before any change.
        with claim_run(out, runs[out], resume):
            pass
    options |= {"resume": True, "one_of_several": True}
    if workers == 1:
        yield from ((out, train(out, settings, **options)) for out, settings in runs.items())
        return
    context, others = multiprocessing.get_context("spawn"), multiprocessing.active_children()
    with ProcessPoolExecutor(min(workers, len(runs)), context, _end_with_parent) as pool:
        try:
            jobs = {pool.submit(train, out, runs[out], **options): out for out in runs}
            yield from ((jobs[job], job.result()) for job in as_completed(jobs))
        except BrokenProcessPool:
            raise LongTaskError(
                "a seed's process died, perhaps for lack of memory. Go on with --resume --workers 1"
            ) from None
        except BaseException:
            for child in set(multiprocessing.active_children()) - set(others):
                child.terminate()
            raise


def _end_with_parent() -> None:
    """A worker that outlived a killed command would keep its folder locked."""

    def wait() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
