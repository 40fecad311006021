"""The wait for compiling on a new machine, over that of another checkout.

    git worktree add ../old/longtask COMMIT
    python benchmarks/compile_time.py ../old/longtask

Each figure is the CPU time of a new process with an empty cache, from its start until the first
step has returned. "Later" is what the next 300 steps then take, where more may be compiled.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import machine

PLAY = """
import sys, time
import gymnasium as gym
import longtask

folder, env_id, form = sys.argv[1:]
assert longtask.__file__.startswith(folder), f"{folder} must be a folder named longtask"
env = gym.make_vec(env_id, 64) if form == "batch" else gym.make(env_id)
env.action_space.seed(0)
env.reset(seed=0)
env.step(env.action_space.sample())
first = time.process_time()
for _ in range(300):
    terminated = env.step(env.action_space.sample())[2]
    if form == "single" and terminated:
        env.reset()
print(first, time.process_time() - first)
"""


def waits(checkout, env_id, form):
    """The seconds until the first step, and those of the later steps."""
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONPATH": str(checkout.parent)}
        command = [sys.executable, "-c", PLAY, str(checkout), env_id, form]
        printed = subprocess.check_output(command, env=variables, cwd=cache, text=True)
    first, later = map(float, printed.split())
    return first, later


def medians(rounds):
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("other", type=Path, help="the other checkout, a folder named longtask")
    parser.add_argument("--env", default="LongTask-v0")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    this_checkout = Path(__file__).resolve().parent.parent
    print(f"{machine()}\n{'':8} ours, s  other, s  ratio  {'range':12}  later: ours, s  other, s")
    for form in ("single", "batch"):
        ours = []
        theirs = []
        for _ in range(arguments.rounds):
            ours.append(waits(this_checkout, arguments.env, form))
            theirs.append(waits(arguments.other.resolve(), arguments.env, form))
        ratios = [mine[0] / other[0] for mine, other in zip(ours, theirs, strict=True)]
        our_first, our_later = medians(ours)
        their_first, their_later = medians(theirs)
        print(
            f"{form:8} {our_first:7.1f} {their_first:9.1f} {statistics.median(ratios):6.2f}  "
            f"{min(ratios):.2f} to {max(ratios):.2f} {our_later:15.1f} {their_later:9.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
