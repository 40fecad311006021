"""Make the published memory table and its checks, a cell at a time.

    python benchmarks/memory_table.py table    # every stock model on each level
    python benchmarks/memory_table.py costs    # sizes and speeds; run it on an idle machine
    python benchmarks/memory_table.py harder   # each level's best model on a harder level
    python benchmarks/memory_table.py again    # a second set of seeds for some cells
    python benchmarks/memory_table.py longer   # the best model on count, with three times the steps
    python benchmarks/memory_table.py show     # print it all, and bring the manual up to date

A cell is measured as `longtask sweep memory-models` measures it. Each finished one is written into
the repository, and one that is there isn't run again. Copies of a command share its work, so
start one for each core.
"""

import argparse
import functools
import json
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import kept

from longtask.analysis.estimators.intervals import Estimate, difference
from longtask.analysis.reports.page import figure_bytes
from longtask.analysis.reports.tables import markdown
from longtask.core.files import write_text
from longtask.core.runs import claim
from longtask.runner.engines import INLINE
from longtask.suites.memory_models import figures
from longtask.suites.memory_models.costs import costs
from longtask.suites.memory_models.measuring import measure
from longtask.suites.memory_models.plan import (
    COLUMNS,
    HARDER,
    LEVELS,
    NAME,
    PROTOCOL,
    SEEDS,
    STEPS,
    STOCK,
    TablePlan,
)
from longtask.suites.memory_models.run import play_scripted
from longtask.suites.memory_models.tables import notes, tables

ROOT = Path(__file__).parent.parent
PUBLISHED = ROOT / "suites/memory_models/published.json"
TUNED = ROOT / "train/presets/tuned-rates.json"
CHECKS = ROOT / "benchmarks/memory_table_checks.json"
HARDER_SEEDS = SEEDS[:3]
SECOND_SEEDS = (25, 26, 27, 28, 29)
AGAIN = [(level, model) for level in ("Count", "Vote") for model in ("gru", "delta")]
LONGER = ("Count", "gru", 3 * STEPS)
KIND_OF_HARDER = {level.name: kind for kind, level in HARDER.items()}
SHOWN = ("Miss rate (", "Size", "Memory depth")
"""How the captions begin of the tables that the manual has."""
SCALES = ("age", "load", "depth")


def read(path):
    return json.loads(path.read_bytes(), parse_float=lambda text: float(f"{float(text):.4g}"))


@contextmanager
def editing(path, runs):
    """Yield a JSON file's object, and then write it back, with four digits to a number."""
    with filelock.FileLock(runs / "editing.lock"):
        content = read(path)
        yield content
        write_text(path, json.dumps(content))
        write_text(path, json.dumps(read(path), separators=(",", ":")) + "\n")


@contextmanager
def own_folder(runs, name):
    """Yield a cell's run folder. If another copy is at work in it, this raises ``Timeout``."""
    settings = {"sweep": NAME, "protocol": PROTOCOL}
    with (
        filelock.FileLock(runs / f"{name}.lock", blocking=False),
        claim(runs / name, "sweep", settings, {}, resume=True) as run,
    ):
        yield run


def measured(plan, run):
    """The plan's one entry, with only the forgetting curve that the report draws."""
    (entry,) = measure(plan, INLINE, run).values()
    drawn = entry.get("beyond", entry)
    for summary in (entry, drawn):
        for scale in SCALES:
            if summary is not drawn or scale != plan.levels[0].by:
                summary.pop(f"miss_rate_by_{scale}", None)
    return entry


def scripted(runs, level):
    if level.name in read(PUBLISHED)["scripted"]["solver"]:
        return
    with suppress(filelock.Timeout), own_folder(runs, f"{level.name}-scripted") as run:
        found = play_scripted(TablePlan((), (level,)), INLINE, run)
        with editing(PUBLISHED, runs) as results:
            results["levels"] = [column.name for column in COLUMNS]
            for agent, levels in found.items():
                results["scripted"][agent] |= levels


def table(runs, levels, models):
    for level in levels:
        scripted(runs, level)
        for model in models:
            if level.name in read(PUBLISHED)["models"][model]["levels"]:
                continue
            with suppress(filelock.Timeout), own_folder(runs, f"{level.name}-{model}") as run:
                entry = measured(TablePlan((model,), (level,)), run)
                with editing(TUNED, runs) as tuned:
                    tuned.setdefault(level.env, {})[model] = entry["learning_rate"]
                with editing(PUBLISHED, runs) as results:
                    results["models"][model]["levels"][level.name] = entry


def measure_costs(runs):
    found = costs(STOCK, STEPS, INLINE)
    with editing(PUBLISHED, runs) as results:
        for model, cost in found.items():
            results["models"][model].update(cost)


def check(runs, part, level, model, tuned_on, seeds, steps=STEPS):
    """Train a model on a level, at the learning rate that won on the level ``tuned_on``."""
    if model in read(CHECKS)[part].get(level.name, {}):
        return
    rate = read(PUBLISHED)["models"][model]["levels"][tuned_on]["learning_rate"]
    with suppress(filelock.Timeout), own_folder(runs, f"{part}-{level.name}-{model}") as run:
        entry = measured(TablePlan((model,), (level,), seeds, steps, rates=(rate,)), run)
        found = {key: entry[key] for key in ("seeds", "miss_rate_by_seed", "improving_seeds")}
        with editing(CHECKS, runs) as checks:
            found |= Estimate.read(entry, "miss_rate").fields("miss_rate")
            checks[part].setdefault(level.name, {})[model] = found


def harder(runs):
    models = read(PUBLISHED)["models"]
    for kind, level in HARDER.items():
        if level in COLUMNS:
            continue  # The table itself has it.
        best = min(STOCK, key=lambda model: models[model]["levels"][kind]["miss_rate"])
        check(runs, "harder", level, best, kind, HARDER_SEEDS)


def again(runs):
    for level, model in AGAIN:
        check(runs, "again", LEVELS[level], model, level, SECOND_SEEDS)


def longer(runs):
    level, model, steps = LONGER
    check(runs, "longer", LEVELS[level], model, level, SEEDS, steps)


def check_rows(results):
    """A row for each check that has been run, with the table's own figure beside it."""
    rows = []
    for part, levels in read(CHECKS).items():
        for level, models in levels.items():
            for model, entry in models.items():
                rate = Estimate.read(entry, "miss_rate")
                kind = KIND_OF_HARDER.get(level, level)
                first = Estimate.read(results["models"][model]["levels"][kind], "miss_rate")
                seeds = f"{entry['seeds'][0]} to {entry['seeds'][-1]}"
                rows.append([part, model, level, seeds, rate, first, difference(rate, first)])
    return rows


def show(runs):
    results = read(PUBLISHED)
    found = dict(tables(results))
    header = ["Part", "Model", "Level", "Seeds", "Miss rate", "In the table", "Difference"]
    parts = [f"**{caption}**\n\n{markdown(table)}" for caption, table in found.items()]
    print("\n\n".join(parts))
    in_manual = [
        part for part, caption in zip(parts, found, strict=True) if caption.startswith(SHOWN)
    ]
    in_manual.insert(1, notes(results)[-1].replace("*", r"\*"))
    in_manual.append(kept.table(header, check_rows(results)))
    kept.publish("memory_table.py show", "\n\n".join(filter(None, in_manual)))

    for name, draw in (("miss-rates", figures.miss_rates), ("forgetting", figures.forgetting)):
        (ROOT / "docs/img" / f"{name}.png").write_bytes(figure_bytes(draw(results), "png"))


PARTS = {
    "table": table,
    "costs": measure_costs,
    "harder": harder,
    "again": again,
    "longer": longer,
    "show": show,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--runs", type=Path, default=Path("runs/memory-table"))
    parser.add_argument("--level", nargs="+", default=(), help="for `table`: only these levels")
    parser.add_argument("--memory", nargs="+", default=STOCK, choices=STOCK, help="and models")
    arguments = parser.parse_args()
    chosen = TablePlan.of(arguments.memory, arguments.level)
    PARTS["table"] = functools.partial(table, levels=chosen.levels, models=chosen.models)
    for part in arguments.parts:
        PARTS[part](arguments.runs)
