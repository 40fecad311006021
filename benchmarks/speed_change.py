"""This checkout's speed over another's, on each workload of speed.py.

    git worktree add ../old/longtask COMMIT
    python benchmarks/speed_change.py ../old/longtask

Each checkout runs in a process of its own, and the two take turns. CartPole is the same for both,
so a ratio here is also how a row has changed against CartPole. Below 0.9 the command fails.
"""

import argparse
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache
from multiprocessing import get_context
from pathlib import Path

import gymnasium as gym
from timing import Comparison, keep_freed_memory, machine, ns_per_step

LOWEST_RATIO = 0.9


def enter(checkout):
    sys.path.insert(0, str(checkout.parent))
    import longtask

    assert Path(longtask.__file__).parent == checkout, f"{checkout} must be a folder named longtask"
    keep_freed_memory()


def makers(folder):
    import speed

    return {name: ours for name, _, ours, _ in speed.rows(folder)}


def names():
    return list(makers(None))


@lru_cache(1)
def workload(name, folder):
    work = makers(folder)[name]()
    work()
    return work


def measure(name, folder):
    try:
        return ns_per_step(workload(name, folder), time.process_time)
    except gym.error.NameNotFound:
        return None  # The id is newer than this checkout.


def compare_checkouts(name, folder, ours, theirs, rounds):
    """None if the other checkout lacks the workload's env."""
    times = {ours: [], theirs: []}
    for number in range(rounds):
        for side in (ours, theirs) if number % 2 else (theirs, ours):
            times[side].append(side.submit(measure, name, folder).result())
        if None in times[theirs]:
            return None
    ratios = [other / mine for mine, other in zip(times[ours], times[theirs], strict=True)]
    return Comparison(statistics.median(times[ours]), statistics.median(times[theirs]), ratios)


def process_in(checkout):
    return ProcessPoolExecutor(1, get_context("spawn"), enter, [checkout.resolve()])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("other", type=Path, help="the other checkout, a folder named longtask")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--only", default="", help="run the rows whose names contain this")
    arguments = parser.parse_args()
    ours = process_in(Path(__file__).parent.parent)
    theirs = process_in(arguments.other)
    print(f"{machine()}\n{'':22} {'ours, ns':>9} {'other, ns':>9} {'speed':>8}  range")
    slower = []
    with tempfile.TemporaryDirectory() as folder, ours, theirs:
        for name in ours.submit(names).result():
            if arguments.only not in name:
                continue
            found = compare_checkouts(name, folder, ours, theirs, arguments.rounds)
            if found is None:
                continue
            print(f"{name.partition(' / ')[0]:22} {found}", flush=True)
            if statistics.median(found.ratios) < LOWEST_RATIO:
                slower.append(name)
    if slower:
        sys.exit(f"More than {1 - LOWEST_RATIO:.0%} slower: {', '.join(slower)}")


if __name__ == "__main__":
    main()
