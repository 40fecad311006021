"""Train and bench our own agents, and write the data that ships and docs/baselines.md's tables.

    python benchmarks/baselines.py train
    python benchmarks/baselines.py bench

Each goes on where it was stopped. To bench the same trained agents anew, give another --out.
"""

import argparse
import json
import sys
from pathlib import Path

from longtask.analysis.reports import tables as forms
from longtask.core.errors import LongTaskError
from longtask.core.files import write_text
from longtask.runner.config import EnvConfig
from longtask.runner.engines import open_engine
from longtask.suites.bench import tables
from longtask.suites.bench.competitors import enter
from longtask.suites.bench.measure import BROKEN
from longtask.suites.bench.protocol import AXES
from longtask.suites.bench.results import BASELINES, rows
from longtask.suites.bench.run import run_bench
from longtask.train.recipes import agent_name, recipe_for
from longtask.train.seeds import train_runs
from longtask.train.training import describe

ROOT = Path(__file__).resolve().parent.parent
MARK = "<!-- benchmarks/baselines.py writes everything below. -->"

SCRIPTED = [
    *("random", "hasty", "thinker", "thinker:lead=12", "checker", "thrifty", "careful"),
    *("amnesiac", "rememberer", "solver", "solver:window=64", "solver:capacity=8", "optimal"),
]
SIMULATED = [
    "idle",
    "fallible:error_rate=0.2",
    "fallible:error_rate=0.05",
    "forgetful:window_chars=100000",
    "oracle",
]
ALGORITHMS = ("ppo", "maskable-ppo", "dqn", "fast-ppo")
ALGORITHM_STEPS = 4_000_000
MEMORY_MODELS = ("gru", "attention")
MEMORY_LEVELS = ("MemoryEasy", "CareerEasy")
MEMORY_STEPS = 2_000_000
SEEDS = (10, 11, 12)  # Lower ones were in view while the recipes were chosen.
SMOKE_STEPS = 20_000
DECISION_SECONDS = 600
"""``optimal`` solves its world before its first decision."""

SHIPPED_KEYS = ("protocol", "quick", "agents", "groups", "optimum")
DETAILS = ("causes", "lengths", "miss_rate_by_age", "miss_rate_by_load", "miss_rate_by_depth")


def learners():
    """By name, each learner's algorithm, preset, memory model, env and steps."""
    found = {algo: (algo, "default", None, "LongTask-v0", ALGORITHM_STEPS) for algo in ALGORITHMS}
    for level in MEMORY_LEVELS:
        for model in MEMORY_MODELS:
            env = f"LongTask{level}-v0"
            found[f"{model} on {level}"] = ("fast-ppo", "memory", model, env, MEMORY_STEPS)
    return found


def folder_of(runs, name, seed):
    return runs / name.replace(" ", "-") / f"seed-{seed}"


def train(args, engine):
    """A folder that holds another recipe is refused, and a finished one is left as it is."""
    runs = {}
    for name, (algo, preset, memory, env, steps) in learners().items():
        config = EnvConfig(env)
        recipe = recipe_for(algo, preset, memory, config)
        settings = describe(algo, preset, recipe, config, 0, SMOKE_STEPS if args.smoke else steps)
        settings["agent"] = agent_name(algo, preset, recipe, {})
        for seed in SEEDS:
            runs[folder_of(args.runs, name, seed)] = settings | {"seed": seed}
    for number, folder in enumerate(train_runs(runs, engine, resume=True, curve=False), 1):
        print(f"{number} of {len(runs)} trained: {folder}", file=sys.stderr)


def bench(args, engine):
    learned = [
        f"{name}={folder_of(args.runs, name, seed)}" for name in learners() for seed in SEEDS
    ]
    results = run_bench(
        enter(SCRIPTED + learned + SIMULATED),
        args.smoke or list(AXES),
        engine,
        args.out or args.runs / "bench",
        quick=bool(args.smoke),
        resume=True,
        timeout=DECISION_SECONDS,
        is_baseline=True,
    )
    check_whole(results)
    shipped = shippable(results)
    if args.smoke:
        print(page(shipped))
        return
    document = ROOT / "docs" / "baselines.md"
    head = document.read_text(encoding="utf-8").partition(MARK)[0]
    write_text(document, f"{head}{MARK}\n\n{page(shipped)}\n")
    write_text(ROOT / "suites" / "bench" / BASELINES, json.dumps(shipped) + "\n")


def check_whole(results):
    for name, agent in results["agents"].items():
        if agent["unfinished"] or agent["apart"]:
            fault = agent["unfinished"] or agent["apart"]
            raise LongTaskError(f"nothing was written. {name}: {fault}. Run the train part")
        for axis, entry in (agent["axes"] | agent["fixed"]).items():
            if entry["status"] == BROKEN or entry["unscored"] or entry["crashed"]:
                raise LongTaskError(f"nothing was written. {name}, {axis}: {entry['reason']}")


def shippable(results):
    """Names and figures only: a reason may hold a path."""
    kept = {key: results[key] for key in SHIPPED_KEYS}
    for agent in (*kept["agents"].values(), *kept["groups"].values()):
        for entry in (*agent["axes"].values(), *agent["fixed"].values()):
            entry["reason"] = None
            for key in DETAILS:
                entry.pop(key, None)
    return kept


def page(results):
    axes = list(AXES.values())
    found = [*tables.wide(rows(results), "t50", axes), *tables.fixed(rows(results), axes)]
    parts = [f"## {caption}\n\n{forms.markdown(table)}" for caption, table in found]
    notes = [forms.markdown_text(note) for note in (tables.RISES, tables.footnote(results))]
    return "\n\n".join(parts + notes)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["train", "bench"])
    parser.add_argument("--runs", type=Path, default=Path("runs/baselines"), help="for the models")
    parser.add_argument("--out", type=Path, help="bench's folder (default: bench/ in --runs)")
    parser.add_argument(
        "--smoke",
        nargs="+",
        metavar="AXIS",
        help="try the script with a few steps of training and these axes, and write no table",
    )
    parser.add_argument("--ray", metavar="ADDRESS")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    if args.smoke:
        args.runs /= "smoke"
    with open_engine(args.ray, args.workers) as engine:
        if args.part == "train":
            train(args, engine)
        else:
            bench(args, engine)


if __name__ == "__main__":
    try:
        main()
    except LongTaskError as error:
        raise SystemExit(str(error)) from None
