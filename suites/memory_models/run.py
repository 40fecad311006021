"""Run a plan into a folder: measure its models, and set their rows beside the published ones."""

import json
from dataclasses import asdict
from pathlib import Path

from ... import __version__
from ...analysis.estimators.twin import memory_cost
from ...core.errors import require
from ...core.files import write_text
from ...core.runs import RunFolder, claim
from ...core.secrets import blank
from ...runner.driver import RESULTS, drive, is_unfinished
from ...runner.engines import Engine
from ...runner.sources import AgentSource
from ...runner.store import Store
from .cells import Entry, TableCell
from .costs import costs
from .measuring import measure
from .plan import NAME, PROTOCOL, SCRIPTED, STOCK, TablePlan
from .published import published
from .report import write_report


def run_memory_models(
    plan: TablePlan,
    engine: Engine,
    out: Path,
    *,
    beside: Path | None = None,
    resume: bool = False,
    timeout: float | None = None,
) -> Entry:
    """Write the folder and return the results.

    Models that the plan leaves out get their published rows, or those of the sweep in ``beside``.
    """
    require("torch", "train")
    out = out.expanduser()
    others = published(beside)
    code: dict[str, str] = {}
    for model in plan.models:
        plan.levels[0].training(model, plan.rates[0], plan.steps)  # A bad name is refused here.
        if model not in STOCK:
            code |= AgentSource.pack(model).fingerprints

    settings = {"sweep": NAME, "protocol": PROTOCOL, "longtask": __version__, **asdict(plan)}
    seeds = {level.name: level.test_seed for level in plan.levels}
    resume = resume or is_unfinished(out)
    with claim(out, "sweep", settings, seeds, resume=resume, code=code) as run:
        entries = measure(plan, engine, run, timeout)
        rows = {}
        for model, cost in costs(plan.models, plan.steps, engine).items():
            levels = {cell.level.name: entries[cell] for cell in entries if cell.model == model}
            rows[blank(model)] = {"published": False, "quick": plan.quick, **cost, "levels": levels}
        results = {
            "sweep": NAME,
            "protocol": PROTOCOL,
            "quick": plan.quick,
            "levels": [level.name for level in plan.levels],
            "models": _beside(others["models"], rows, plan),
            "scripted": play_scripted(plan, engine, run),
        }
        write_report(out, results)
        write_text(out / RESULTS, json.dumps(results, indent=2, allow_nan=False) + "\n")
    return results


def play_scripted(plan: TablePlan, engine: Engine, run: RunFolder) -> Entry:
    """By agent and then by level, the miss rates of the tricks and of the solver."""
    cells = [TableCell(level, agent) for agent in SCRIPTED for level in plan.levels]
    entries = drive({cell: cell.play_scripted() for cell in cells}, engine, Store(run))
    found: Entry = {agent: {} for agent in SCRIPTED}
    for cell, entry in entries.items():
        found[cell.model][cell.level.name] = entry
    return found


def _beside(others: Entry, own: Entry, plan: TablePlan) -> Entry:
    """The other rows, cut to the plan's levels, with the own ones added or put in their place."""
    wanted = [level.name for level in plan.levels]
    models = {}
    for name, row in others.items():
        levels = {level: row["levels"][level] for level in wanted if level in row["levels"]}
        if levels:
            models[name] = row | {"levels": levels}
    models |= own
    add_memory_costs(models)
    return models


def add_memory_costs(models: Entry) -> None:
    """Give each entry its hazard on the twin, less that of ``none``, where both are known."""
    without_memory = models.get("none", {}).get("levels", {})
    for name, row in models.items():
        for level, entry in row["levels"].items():
            if name != "none" and level in without_memory:
                entry.update(memory_cost(entry, without_memory[level]).fields("memory_cost"))
