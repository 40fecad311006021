"""One training run: learn, evaluate at checkpoints, and keep the run folder whole throughout.

A run's ``settings`` are those of its ``run.json``, but with their secrets, which the folder lacks.
At a checkpoint the model is saved first and then evaluated, so a resumed run loses nothing.
"""

import dataclasses
import math
import shutil
import time
from collections.abc import Collection
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from ..agents.recipe import MAX_STEPS, Recipe
from ..agents.stages import stages_of
from ..analysis.reports.run_report import write_run_report
from ..core.errors import LongTaskError, whole_number
from ..core.runs import MANIFEST, RunFolder, claim
from ..core.seeds import training_seed
from ..core.trained import MODELS, saved_steps
from ..runner.config import EnvConfig
from ..runner.plan import EvaluationPlan, play
from ..runner.sources import fingerprints_of_code
from ..wrappers.success import check_reported
from .curve import FEWEST_EPISODES, TrainingCurve, check_trainable, checkpoint_episodes, in_words
from .divergence import Diverged
from .easing import only_eases
from .learner import Learner
from .recipes import fit_to_steps
from .tracking import Tracker, track
from .training_envs import named_configs

CHECKPOINTS = 14
_MEMORY_SIZE = "The memory has {parameters:,} parameters, and {state:,} numbers in its state."


def describe(
    algo: str,
    preset: str,
    recipe: Recipe,
    config: EnvConfig,
    seed: int,
    steps: int | None = None,
    given: Collection[str] = (),
) -> dict[str, Any]:
    """Check a new run's settings, and return them. ``given`` names the user's hyperparameters."""
    check_trainable(config)
    steps = recipe.steps if steps is None else whole_number("steps", steps, 2, MAX_STEPS)
    plan = EvaluationPlan(checkpoint_episodes(config, steps), seed=seed)
    recipe = fit_to_steps(recipe, steps, given)
    learner = Learner(recipe, config, plan.seed)
    if config.traits.family != "chain":  # One that can't be measured is refused before any folder.
        trial = play(learner.agent, config, EvaluationPlan(FEWEST_EPISODES, seed=seed))
        check_reported(trial["cause"].to_pylist(), config.success)
    return {
        "algo": algo,
        "preset": preset,
        "world": config.to_json(),
        "seed": plan.seed,
        "episodes": plan.episodes,
        "inputs": learner.algorithm.inputs,
        "recipe": recipe.to_json(),
    }


def checkpoints(recipe: Recipe) -> list[int]:
    """The step counts at which a run is saved and evaluated, rounded up to whole rollouts.

    In each stage they are spaced as the squares are, so they are closer early on, where hazard
    falls fastest. A shorter stage has fewer, so that its first is about as far from its start.
    """
    stages = stages_of(recipe)
    schedule = {0}
    for stage in stages:
        steps = stage.end - stage.start
        count = math.ceil(CHECKPOINTS * math.sqrt(steps / stages[-1].end))
        rollout_size = stage.recipe.rollout_size
        for index in range(1, count + 1):
            rollouts = math.ceil(steps // rollout_size * index**2 / count**2)
            schedule.add(stage.start + rollouts * rollout_size)
    return sorted(schedule)


def claim_run(
    out: Path, settings: dict[str, Any], resume: bool
) -> AbstractContextManager[RunFolder]:
    """Hold the run's folder for writing. One that holds another run is refused."""
    plan = EvaluationPlan(settings["episodes"], seed=settings["seed"])
    config = EnvConfig(**settings["world"])
    seeds = {
        "training": config.first_seed(training_seed(plan.seed, 0)),
        "evaluation": plan.seeds_in(config),
    }
    code: dict[str, str] = {}
    for named in named_configs(settings["recipe"], config):
        code |= fingerprints_of_code(settings["recipe"].get("memory", "none"), named)
    return claim(out, "train", settings, seeds, resume=resume, code=code)


def with_steps(settings: dict[str, Any], steps: int) -> dict[str, Any]:
    """The settings of the same run at another length."""
    return settings | {"recipe": settings["recipe"] | {"steps": steps}}


def train(
    out: Path,
    settings: dict[str, Any],
    *,
    resume: bool = False,
    steps: int | None = None,
    wandb: str = "offline",
    device: str = "cpu",
    one_of_several: bool = False,
    pause_seconds: float = math.inf,
) -> bool:
    """Train into ``out``, with a curve and a report. Return whether the run is finished.

    Args:
        out: The run folder.
        settings: From ``describe``, or those of the run in ``out``.
        resume: Go on from the run in ``out``, if there is one.
        steps: A new length for a resumed run.
        wandb: "offline", "online" or "disabled".
        device: A torch device.
        one_of_several: Print the seed on each line, and draw no bar.
        pause_seconds: Return at the first checkpoint after this much time.
    """
    pause_at = time.monotonic() + pause_seconds
    with claim_run(out, settings, resume) as run:
        curve = TrainingCurve(run, EnvConfig(**settings["world"]))
        learner = _open_learner(run, settings, device, steps)
        if only_eases(learner.recipe, curve.config) and "mixture_only_eases" not in run.manifest:
            run.update(mixture_only_eases=True)
        size = run.manifest.get("memory_size")
        if size and not one_of_several:
            Console(stderr=True).print(_MEMORY_SIZE.format(**size), highlight=False)
        with track(run, wandb) as tracker:
            try:
                is_finished = _learn(learner, curve, tracker, one_of_several, pause_at)
            except KeyboardInterrupt:
                curve.write_tables()
                tracker.show(write_run_report(run))
                raise
            if is_finished:
                tracker.show(write_run_report(run))
    return is_finished


def train_model(out: Path, settings: dict[str, Any], device: str = "cpu") -> None:
    """Train into ``out``, or go on there, and save only the model and its ``cpu_seconds``.

    ``settings["keep"]`` may list step counts. The model at each is kept in its ``kept_folder``.
    With ``settings["may_diverge"]``, a run that diverges ends there, and its folder says so.
    """
    with claim_run(out, settings, resume=True) as run:
        learner = _open_learner(run, settings, device)
        keep = settings.get("keep", ())
        schedule = sorted({0, *keep, checkpoints(learner.recipe)[-1]})
        earlier_seconds = run.manifest.get("cpu_seconds", 0)
        began = time.process_time()
        passed = [steps for steps in schedule if steps < learner.steps]
        try:
            for steps in learner.run(schedule, segment=len(passed)):
                if steps in keep:
                    learner.algorithm.save(kept_folder(out, steps))
                    shutil.copy(out / MANIFEST, kept_folder(out, steps))
                run.update(cpu_seconds=round(earlier_seconds + time.process_time() - began, 1))
                learner.algorithm.save(out)  # Last, since a run is as far on as this model is.
        except Diverged:
            if not settings.get("may_diverge"):
                raise
            run.update(diverged_after=learner.steps)


def has_diverged(run: RunFolder) -> bool:
    """Whether a run that ``may_diverge`` has done so."""
    return "diverged_after" in run.manifest


def kept_folder(out: Path, steps: int) -> Path:
    """Where ``train_model`` keeps the model of this many steps, as a run folder that plays."""
    return out / "checkpoints" / str(steps)


def _open_learner(
    run: RunFolder, settings: dict[str, Any], device: str, steps: int | None = None
) -> Learner:
    """The run's learner at its last checkpoint. A new length is stored once all else has passed."""
    with run.fields():
        recipe = Recipe.from_json(settings["recipe"])
    stored_steps = recipe.steps
    last_stage = stages_of(recipe)[-1]
    if steps is not None:
        recipe = dataclasses.replace(recipe, steps=whole_number("steps", steps, 2, MAX_STEPS))

    least = max(saved_steps(run.path) or 0, last_stage.start + last_stage.recipe.rollout_size)
    if stages_of(recipe)[-1].end < least:
        raise LongTaskError(
            f"{run.path} is a run of at least {least:,} steps. --resume can only lengthen it"
        )

    has_model = any((run.path / name).exists() for name in MODELS)
    has_begun = has_model or bool(run.trained_steps())
    config = EnvConfig(**settings["world"])
    saved = run if has_begun else None
    learner = Learner(recipe, config, settings["seed"], device, saved, settings.get("inputs", ()))

    if recipe.steps != stored_steps:
        run.update(settings=with_steps(run.settings, recipe.steps))
    if recipe.memory != "none" and "memory_size" not in run.manifest:
        from ..agents.memory import memory_size

        run.update(memory_size=memory_size(recipe.memory, recipe.width, recipe.window)._asdict())
    return learner


def _learn(
    learner: Learner, curve: TrainingCurve, tracker: Tracker, one_of_several: bool, pause_at: float
) -> bool:
    """Go through the checkpoints that are left. Return False on a pause before the last."""
    for row in curve.rows:  # A resumed run is a new W&B run, which gets the whole curve.
        tracker.log(row)
    schedule = checkpoints(learner.recipe)
    evaluated = [row["train_steps"] for row in curve.rows]
    steps_at_start = learner.steps

    prefix = f"seed {curve.plan.seed}: " if one_of_several else ""
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), disable=one_of_several) as progress:
        bar = progress.add_task("Training", total=schedule[-1], completed=steps_at_start)

        def show(steps: int) -> None:
            progress.update(bar, completed=steps)

        passed = [steps for steps in evaluated if steps < steps_at_start]
        # The first round is at ``steps_at_start``, which a resumed run may have evaluated already.
        for steps in learner.run(schedule, segment=len(passed), report=show):
            is_last = steps >= schedule[-1]
            has_learned = steps > steps_at_start
            if has_learned or steps not in evaluated:
                learner.algorithm.save(curve.run.path)
            if steps not in evaluated:
                share = None if is_last else learner.recipe.checkpoint_share
                row = curve.add(learner.agent, steps, share)
                tracker.log(row)
                stage = f", in the stage {row['stage']!r}" if "stage" in row else ""
                line = f"{prefix}{steps:>12,} steps: {in_words(row)}{stage}"
                progress.console.print(line, markup=False, emoji=False, soft_wrap=True)
            curve.write_tables()
            curve.add_references()
            show(steps)
            if has_learned and not is_last and time.monotonic() >= pause_at:
                return False
    curve.add_control(learner.agent)
    return True
