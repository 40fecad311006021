"""Bench our agents on protocol 2's memory axes, write the data that ships, and print its tables.

longtask sweep memory-models --out runs/memory-models
python benchmarks/memory_baselines.py runs/memory-models
"""

import argparse
import json
import tempfile
from pathlib import Path

from baselines import ROOT, shippable

from longtask.analysis.reports.tables import markdown
from longtask.core.files import write_text
from longtask.runner.engines import open_engine
from longtask.suites.bench import tables
from longtask.suites.bench.competitors import enter
from longtask.suites.bench.protocol import AXES, EVERY_AXIS
from longtask.suites.bench.results import MEMORY_BASELINES, rows
from longtask.suites.bench.run import run_bench
from longtask.suites.memory_models.plan import SEEDS

SCRIPTED = [
    *("random", "hasty", "solver", "solver:window=64", "solver:capacity=8"),
    *("idle", "forgetful:window_chars=100000", "oracle"),
]
LEARNED = [
    *(("gru", "MemoryEasy"), ("lstm", "MemoryEasy")),
    *(("attention", "MemoryMedium"), ("attention", "CareerMedium")),
]

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("sweep", type=Path, help="the folder of a finished memory-models sweep")
parser.add_argument("--out", type=Path, help="a folder that resumes")
parser.add_argument("--workers", type=int)

if __name__ == "__main__":
    args = parser.parse_args()
    axes = [axis for name, axis in EVERY_AXIS.items() if name not in AXES]
    learned = [
        f"{model} on {level}={args.sweep / 'models' / level / model / f'seed-{seed}'}"
        for model, level in LEARNED
        for seed in SEEDS
    ]
    with tempfile.TemporaryDirectory() as scratch, open_engine(workers=args.workers) as engine:
        options = {"resume": True, "is_baseline": True, "protocol": 2}
        results = run_bench(
            enter(SCRIPTED + learned), axes, engine, args.out or Path(scratch), **options
        )
    if problems := tables.problems(results):
        raise SystemExit("\n".join(["Nothing was written:", *problems]))
    for caption, table in tables.wide(rows(results), "t50", axes):
        print(f"{caption}\n\n{markdown(table)}\n")
    for agent in results["agents"].values():
        for entry in agent["axes"].values():
            entry.pop("miss_rate_by_age", None), entry.pop("miss_rate_by_load", None)
    write_text(ROOT / "suites/bench" / MEMORY_BASELINES, json.dumps(shippable(results)) + "\n")
