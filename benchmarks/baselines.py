"""Bench our own agents, and write the data that ships and the tables in docs/baselines.md.

python benchmarks/baselines.py --runs runs/baselines
"""

import argparse
import json
import tempfile
from pathlib import Path

from longtask.analysis.reports import tables as forms
from longtask.core.errors import LongTaskError
from longtask.core.files import write_text
from longtask.core.runs import MANIFEST, RunFolder
from longtask.runner.config import EnvConfig
from longtask.runner.engines import open_engine
from longtask.suites.bench import tables
from longtask.suites.bench.competitors import enter
from longtask.suites.bench.protocol import AXES
from longtask.suites.bench.results import BASELINES, rows
from longtask.suites.bench.run import run_bench
from longtask.train.recipes import Recipe, find_recipe
from longtask.train.training import checkpoints, describe, train

ROOT = Path(__file__).resolve().parent.parent
MARK = "<!-- benchmarks/baselines.py writes everything below. -->"
SCRIPTED = [
    *("random", "hasty", "thinker", "thinker:lead=12", "checker", "thrifty", "careful"),
    *("amnesiac", "rememberer", "optimal"),
    *("idle", "fallible:error_rate=0.2", "fallible:error_rate=0.05", "oracle"),
]
LEARNED = {
    "ppo": ("ppo", "default"),
    "ppo-tuned": ("ppo", "tuned"),
    "maskable-ppo": ("maskable-ppo", "default"),
    "dqn": ("dqn", "default"),
    "recurrent-ppo": ("recurrent-ppo", "default"),
    "framestack-ppo": ("framestack-ppo", "default"),
    "notebook-ppo": ("notebook-ppo", "default"),
}
SEEDS = (0, 1, 2)


def is_trained(folder, algo, preset, seed):
    """Whether the folder holds this run, finished. Another run there would be a wrong number."""
    if not (folder / MANIFEST).exists():
        return False
    run = RunFolder.open(folder)
    if [run.settings.get(key) for key in ("algo", "preset", "seed")] != [algo, preset, seed]:
        raise LongTaskError(f"{folder} isn't {algo} ({preset}) with seed {seed}. Move it away")
    done = run.records(["train_steps"])["train_steps"].to_pylist()
    return max(done, default=0) >= checkpoints(Recipe(**run.settings["recipe"]))[-1]


def learned_agents(runs, may_train):
    """``NAME=FOLDER`` for each run."""
    agents = []
    for name, (algo, preset) in LEARNED.items():
        folders = {seed: runs / f"{name}-seed{seed}" for seed in SEEDS}
        missing = [seed for seed in SEEDS if not is_trained(folders[seed], algo, preset, seed)]
        if missing and not may_train:
            print(f"Left out {name}: no finished run for seeds {missing}")
            continue
        for seed in missing:
            recipe = find_recipe(algo, preset)
            settings = describe(algo, preset, recipe, EnvConfig(recipe.env), seed)
            train(folders[seed], settings, resume=True, wandb="disabled")
        stored = [RunFolder.open(folder).settings for folder in folders.values()]
        trainings = [(settings["world"], Recipe(**settings["recipe"])) for settings in stored]
        if any(training != trainings[0] for training in trainings):
            raise LongTaskError(f"the runs of {name} differ in more than their seed. Train again")
        agents += [f"{name}={folder}" for folder in folders.values()]
    return agents


def shippable(results):
    """Names and numbers only: a reason may hold a path."""
    kept = {key: results[key] for key in ("protocol", "quick", "agents", "groups", "optimum")}
    for agent in (*kept["agents"].values(), *kept["groups"].values()):
        for entry in (*agent["axes"].values(), *agent["fixed"].values()):
            entry["reason"] = None
            entry.pop("causes", None)
            entry.pop("lengths", None)
    return kept


def page(results):
    found = tables.wide(rows(results), "t50", list(AXES.values()))
    parts = [f"## {caption}\n\n{forms.markdown(table)}" for caption, table in found]
    notes = ["‡ fails some shorter tasks more often than longer ones.", tables.footnote(results)]
    return "\n\n".join([*parts, *map(forms.markdown_text, notes)])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=Path, default=Path("runs/baselines"), help="NAME-seedN")
    parser.add_argument("--no-train", action="store_true", help="leave out unfinished agents")
    parser.add_argument("--out", type=Path, help="a folder that resumes; new if code changed")
    parser.add_argument("--ray", metavar="ADDRESS")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()

    learned = learned_agents(args.runs, not args.no_train)
    with tempfile.TemporaryDirectory() as scratch, open_engine(args.ray, args.workers) as engine:
        out = args.out or Path(scratch)
        competitors = enter(SCRIPTED + learned)
        results = run_bench(
            competitors, list(AXES), engine, out, resume=True, timeout=600, is_baseline=True
        )
    for name, agent in results["agents"].items():
        for axis, entry in (agent["axes"] | agent["fixed"]).items():
            if entry["unscored"] or entry["status"] == "error":
                raise LongTaskError(f"nothing was written: {name}, {axis}: {entry['reason']}")

    document = ROOT / "docs" / "baselines.md"
    head = document.read_text(encoding="utf-8").partition(MARK)[0]
    write_text(document, f"{head}{MARK}\n\n{page(results)}\n")
    write_text(ROOT / "suites" / "bench" / BASELINES, json.dumps(shippable(results)) + "\n")


if __name__ == "__main__":
    try:
        main()
    except LongTaskError as error:
        raise SystemExit(str(error)) from None
