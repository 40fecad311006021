"""Tune, train and play the cells of a plan. Whatever the folder holds already isn't done again."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...agents.recipe import Recipe
from ...core.runs import RunFolder
from ...runner.driver import drive
from ...runner.engines import Engine
from ...runner.store import Store
from ...train.seeds import train_runs
from .cells import Entry, TableCell, best_rate
from .plan import CHECKPOINT_SHARES, TUNING_SEED, TablePlan


def measure(
    plan: TablePlan, engine: Engine, run: RunFolder, timeout: float | None = None
) -> dict[TableCell, Entry]:
    """The entry of each model on each level."""
    cells = [TableCell(level, model, timeout) for level in plan.levels for model in plan.models]
    trials = _tune(plan, cells, engine, run) if len(plan.rates) > 1 else {}

    runs: dict[Path, dict[str, Any]] = {}
    procedures = {}
    for cell in cells:
        rate = best_rate(trials[cell]) if trials else plan.rates[0]
        settings = _with_checkpoints(cell.level.training(cell.model, rate, plan.steps))
        folders = {seed: _folder(run, "models", cell, f"seed-{seed}") for seed in plan.seeds}
        runs |= {folder: settings | {"seed": seed} for seed, folder in folders.items()}
        procedures[cell] = cell.play_runs(folders)
    _train(runs, engine, "models")

    entries = drive(procedures, engine, Store(run))
    return {cell: entries[cell] | {"tuning": trials.get(cell, [])} for cell in cells}


def _tune(
    plan: TablePlan, cells: list[TableCell], engine: Engine, run: RunFolder
) -> dict[TableCell, list[Entry]]:
    """For each cell, the miss rate of a short run at each learning rate."""
    runs = {}
    procedures = {}
    for cell in cells:
        folders = {rate: _folder(run, "trials", cell, f"rate-{rate}") for rate in plan.rates}
        for rate, folder in folders.items():
            settings = cell.level.training(cell.model, rate, plan.tuning_steps)
            runs[folder] = settings | {"seed": TUNING_SEED}
        procedures[cell] = cell.play_trials(folders)
    _train(runs, engine, "tuning runs")
    return drive(procedures, engine, Store(run))


def _folder(run: RunFolder, purpose: str, cell: TableCell, name: str) -> Path:
    return run.path / purpose / cell.level.name / cell.file_name / name


def _with_checkpoints(settings: dict[str, Any]) -> dict[str, Any]:
    """Have a run keep its model at each of ``CHECKPOINT_SHARES``, in whole rollouts."""
    recipe = Recipe.from_json(settings["recipe"])
    rollouts = recipe.steps // recipe.rollout_size
    keep = [round(share * rollouts) * recipe.rollout_size for share in CHECKPOINT_SHARES]
    return settings | {"keep": keep}


def _train(runs: Mapping[Path, dict[str, Any]], engine: Engine, what: str) -> None:
    for number, folder in enumerate(train_runs(runs, engine, resume=True, curve=False), 1):
        print(f"{number} of {len(runs)} {what} trained: {folder}", file=sys.stderr)
