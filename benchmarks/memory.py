"""Resident memory over a long batched run with random actions. Fails if it grows. Linux only."""

import argparse
import os
import sys
from pathlib import Path

import gymnasium as gym
from timing import batch_steps

NUM_ENVS = 4096
REPORTS = 10
ALLOWED_GROWTH_MIB = 2.0


def resident_mib():
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100_000_000)
    total = parser.parse_args().steps
    work = batch_steps(gym.make_vec("longtask:LongTask-v0", NUM_ENVS), 100)
    work()  # Compiling takes memory, once.
    steps = 0
    sizes = []
    for report in range(REPORTS + 1):
        while steps < total * report // REPORTS:
            steps += work()
        sizes.append(resident_mib())
        print(f"{steps:>13,} steps {sizes[-1]:8.1f} MiB", flush=True)
    growth = max(sizes) - sizes[0]
    print(f"Growth: {growth:.2f} MiB")
    if growth > ALLOWED_GROWTH_MIB:
        sys.exit(f"Memory grew by more than {ALLOWED_GROWTH_MIB} MiB")


if __name__ == "__main__":
    main()
