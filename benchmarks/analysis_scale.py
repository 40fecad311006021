"""Peak memory and CPU time of `longtask analyze --out` on simulated episode records.

    python benchmarks/analysis_scale.py [--agents 1] [--repeats 1] [MILLIONS...]

Every column that evaluation fills is filled, and each task has an id of its own. The command runs
in a process of its own, with 1,000 bootstrap draws and the whole report.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from longtask.core.records import make_table, write_part
from longtask.core.runs import claim
from longtask.core.seeds import evaluation_seed

PART = 50_000


def write(folder, records, agents, repeats):
    rng = np.random.default_rng(0)
    with claim(folder, "eval", {}, {}) as run:
        for part in range(records // PART):
            number = np.arange(PART) + part // agents * PART
            task = evaluation_seed(0) + number // repeats
            length = np.rint(2 ** (task * 0.618 % 1 * 9 + 1))
            step = rng.geometric(0.01, PART)
            success = step > length
            progress = np.minimum(step - 1, length)
            cause = pa.array(["success", "slip", "trap"]).take(np.where(success, 0, 1 + step % 2))
            seconds = (progress + rng.random(PART)) * 90
            columns = {
                "task_id": task,
                "seed": evaluation_seed(0) + number,
                "length": length,
                "success": success,
                "progress": progress,
                "cause": cause,
                "answer": cause,
                "actions": progress * 5,
                "thoughts": progress * 4,
                "cost": seconds / 2e4,
                "interventions": step % 3,
                "world_seconds": seconds,
            }
            shared = {"agent": f"agent-{part % agents}", "env": "Sim-v0", "target": "success"}
            write_part(run.episodes, f"{part:06}", make_table(columns, **shared))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("millions", nargs="*", type=int, default=[1, 10])
parser.add_argument("--agents", type=int, default=1)
parser.add_argument("--repeats", type=int, default=1)
args = parser.parse_args()

first = None
for millions in args.millions:
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run")
        out = Path(scratch, "out")
        write(run, millions * 10**6, args.agents, args.repeats)
        command = [sys.executable, "-m", "longtask", "analyze", run, "--out", out]
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"longtask analyze ended with status {status}")
    seconds = usage.ru_utime + usage.ru_stime
    first = first or seconds
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(f"{millions} million: {seconds:.1f} s ({seconds / first:.1f} times), peak {peak:.2f} GB")
