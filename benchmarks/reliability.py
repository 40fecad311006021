"""Kills train, eval and bench at random moments, and fills a disk under them.

    python benchmarks/reliability.py --kills 100

After every kill the folder must open and hold each episode once. Once resumed to its end, it must
hold the records of a run that was never killed. The full disk is a small tmpfs in a private mount
namespace, so this needs Linux.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from longtask.cli import main
from longtask.core.runs import RunFolder

COMMANDS = {
    "train": "train --steps 65536 --length 4 --set minutes_per_step=3 --wandb disabled",
    "eval": "eval --agent thinker --length 8 --episodes 1000000",
    "bench": "bench --agent hasty --agent checker --quick --workers 1 --wandb disabled",
}
EPISODE = ["agent", "env", "seed", "length", "position", "train_steps"]


def start(command, out):
    """Run in a fork, so that kills land in the work and not in Python's start-up."""
    if process := os.fork():
        return process
    os.setsid()
    with (out.parent / "log").open("w") as log:
        os.dup2(log.fileno(), 1), os.dup2(log.fileno(), 2)
    try:
        os._exit(main([*command.split(), "--resume", "--out", str(out)]))
    finally:
        os._exit(1)


def finish(command, out):
    status = os.waitpid(start(command, out), 0)[1]
    assert status == 0, (out.parent / "log").read_text()
    return opened(out)


def opened(out):
    if (out / "model.zip").exists():
        assert zipfile.ZipFile(out / "model.zip").testzip() is None
    records = RunFolder.open(out).records()
    return records.sort_by([(name, "ascending") for name in records.column_names])


def rows(records):
    return records.to_pandas().value_counts(EPISODE, dropna=False)


def kill_often(name, kills, scratch, rng):
    command, began = COMMANDS[name], time.monotonic()
    expected = finish(command, scratch / name)
    duration, whole = time.monotonic() - began, rows(expected)
    landed = folders = partial = 0
    while landed < kills:
        folders += 1
        out = scratch / f"{name}-{folders}"
        # Earliest first, or one late kill would leave the others nothing to interrupt.
        for share in sorted(rng.uniform(0.02, 0.9) for _ in range(min(kills - landed, 9))):
            process = start(command, out)
            time.sleep(share * duration)
            os.killpg(process, signal.SIGKILL)
            if not os.WIFSIGNALED(os.waitpid(process, 0)[1]):
                break
            landed += 1
            if (out / "run.json").exists():
                found = rows(opened(out))
                assert (found <= whole.reindex(found.index)).all()
                partial += 0 < found.sum() < whole.sum()
        assert finish(command, out) == expected
    print(f"{name}: {landed} kills in {folders} folders, {partial} of them part-way. All resumed.")


def fill_disk(name, scratch):
    disk, copy = scratch / f"{name}-disk", scratch / f"{name}-copy"
    disk.mkdir()
    size = sum(path.stat().st_size for path in (scratch / name).rglob("*.parquet")) // 2 + 250_000
    script = (
        f'mount -t tmpfs -o size={size} x "$0" && "$@" --out "$0"; s=$?; cp -r "$0" {copy}; exit $s'
    )
    program = [sys.executable, "-m", "longtask", *COMMANDS[name].split()]
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, disk, *program], capture_output=True, text=True
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    kept = len(opened(copy))
    assert finish(COMMANDS[name], copy) == opened(scratch / name)
    print(f"{name} on a full disk kept {kept:,} records, resumed, and had said:")
    print("   ", done.stderr.splitlines()[-1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    import longtask.runner.eval_run
    import longtask.train.learner
    import longtask.train.training  # noqa: F401

    with tempfile.TemporaryDirectory() as scratch:
        for index, name in enumerate(COMMANDS):
            share = len(range(index, args.kills, len(COMMANDS)))
            kill_often(name, share, Path(scratch), random.Random(args.seed + index))
            fill_disk(name, Path(scratch))
