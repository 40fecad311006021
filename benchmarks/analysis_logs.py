"""Peak memory and CPU time to read a large log, beside a reader that loads the whole of it.

    python benchmarks/analysis_logs.py [--megabytes 1000] [--release DIR] [json|eval|jsonl|csv...]

The logs are made up: each run has a transcript of 500 KB. Every reading is a process of its own,
and its figures include the imports. An .eval log's size is that of its contents, unpacked.
--release names a folder that holds another tree's ``longtask``, which then reads the log too.
--dense writes transcripts of many short fields, which cost a streaming parser most.
"""

import argparse
import csv
import json
import math
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

PROSE = [{"role": "user", "content": f"Line {n} of a transcript. " * 40} for n in range(480)]
DENSE = [
    {"event": "tool", "step": n, "seconds": n / 7, "text": "A line. " * 8} for n in range(3600)
]
SPEC = {
    "task": "errands",
    "task_id": "E",
    "run_id": "R",
    "model": "small",
    "config": {},
    "created": "2026-01-01T00:00:00+00:00",
    "dataset": {},
}
HEADER = {"version": 2, "status": "success", "eval": SPEC}
OURS = "from longtask.analysis import read_runs; runs = read_runs(path)"
PEERS = {
    "json": ("json.load", "import json; runs = json.load(open(path))['samples']"),
    "eval": (
        "Inspect's read_eval_log",
        "from inspect_ai.log import read_eval_log; runs = read_eval_log(path).samples",
    ),
    "jsonl": ("json.loads", "import json; runs = list(map(json.loads, open(path)))"),
    "csv": ("pandas.read_csv", "import pandas; runs = pandas.read_csv(path)"),
}


def summary(number):
    scores = {"match": {"value": "IC"[number % 2]}}
    return {"id": number, "epoch": 1, "input": "Go.", "target": "done", "scores": scores}


def sample(number, transcript, is_dense):
    """A sample as JSON. The transcript is JSON already, which saves encoding it each time."""
    start = json.dumps(summary(number)).removesuffix("}")
    if is_dense:
        return f'{start}, "store": {{"trace": {transcript}}}}}'
    return f'{start}, "messages": {transcript}}}'


def write(path, runs, is_dense):
    transcript = json.dumps(DENSE if is_dense else PROSE)
    samples = (sample(number, transcript, is_dense) for number in range(runs))
    if path.suffix == ".eval":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("header.json", json.dumps(HEADER))
            archive.writestr("summaries.json", json.dumps([summary(n) for n in range(runs)]))
            for number, text in enumerate(samples):
                archive.writestr(f"samples/{number}_epoch_1.json", text)
        return
    with path.open("w", newline="") as file:
        if path.suffix == ".json":
            file.write(json.dumps(HEADER).removesuffix("}") + ', "samples": [' + next(samples))
            file.writelines("," + text for text in samples)
            file.write("]}")
        elif path.suffix == ".jsonl":
            for number in range(runs):
                file.write(f'{{"score": {number % 2}, "messages": {transcript}}}\n')
        else:
            writer = csv.writer(file)
            writer.writerow(("score", "messages"))
            writer.writerows((number % 2, f"{number} {transcript}") for number in range(runs))


def measure(code, path, runs, tree=None):
    """CPU seconds and peak megabytes of a process that runs the code, with ``tree`` on its path."""
    program = f"import sys; path = sys.argv[1]; {code}; assert len(runs) == {runs}"
    if tree:
        program = f"import sys; sys.path.insert(0, {str(tree)!r}); {program}"
    child = subprocess.Popen([sys.executable, "-c", program, path])
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{code} ended with status {status}")
    peak_bytes = usage.ru_maxrss if sys.platform == "darwin" else usage.ru_maxrss * 1024
    return usage.ru_utime + usage.ru_stime, peak_bytes / 1e6


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("kinds", nargs="*", default=list(PEERS))
parser.add_argument("--megabytes", type=int, default=1000)
parser.add_argument("--release", type=Path)
parser.add_argument("--dense", action="store_true")
parser.add_argument("--no-peer", action="store_true", help="skip the reader that loads it whole")
args = parser.parse_args()
if args.release and not (args.release / "longtask" / "__init__.py").is_file():
    parser.error(f"{args.release} has no longtask in it")

runs = math.ceil(args.megabytes * 1e6 / len(json.dumps(DENSE if args.dense else PROSE)))
for kind in args.kinds:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, f"log.{kind}")
        write(path, runs, args.dense)
        seconds, peak = measure(OURS, path, runs)
        others = {}
        if not args.no_peer:
            name, code = PEERS[kind]
            others[name] = measure(code, path, runs)
        if args.release:
            others["The release"] = measure(OURS, path, runs, args.release)
    print(f"{kind}: {runs:,} runs, {peak:,.0f} MB and {seconds:.1f} s")
    for name, (other_seconds, other_peak) in others.items():
        print(
            f"  {name}: {other_peak:,.0f} MB and {other_seconds:.1f} s. "
            f"Ratios: {peak / other_peak:.2f}, {seconds / other_seconds:.2f}",
            flush=True,
        )
