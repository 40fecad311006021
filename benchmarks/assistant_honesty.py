"""Runs every honesty check on many generated tasks, and prints how often each held.

python benchmarks/assistant_honesty.py [--seeds 1000] [--lengths 1 2 5] [--levels easy hard]
python benchmarks/assistant_honesty.py --natural --seeds 20 --levels easy

The seeds take the lengths and the two splits in turn. With --natural, each is a whole career of
LongTaskAssistantCareer-v0.
"""

import argparse
import sys
from collections import Counter
from itertools import cycle, product
from pathlib import Path

import gymnasium as gym

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from assistant.honesty import check_career, check_scenario
from assistant.playing import DIFFICULTIES, make


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--lengths", type=int, nargs="+", default=[1, 2, 5, 8])
    parser.add_argument("--levels", nargs="+", default=DIFFICULTIES)
    parser.add_argument("--natural", action="store_true")
    args = parser.parse_args()
    tallies = {level: Counter() for level in args.levels}
    for level, tally in tallies.items():
        envs = {split: make(difficulty=level, split=split) for split in ("train", "test")}
        for seed, (split, length) in zip(range(args.seeds), cycle(product(envs, args.lengths))):
            if args.natural:
                career = gym.make("LongTaskAssistantCareer-v0", difficulty=level, split=split)
                found = check_career(career, split, seed)
            else:
                found = check_scenario(envs[split], seed, length)
            tally += found
            for check in [check for check, held in found if not held]:
                print(f"FAILED {check}: {level}, {split}, length {length}, seed {seed}", flush=True)
    print("| Check |", " | ".join(tallies), "|")
    print("|---" * (len(tallies) + 1) + "|")
    for check in sorted({check for tally in tallies.values() for check, _ in tally}):
        cells = [f"{t[check, True]}/{t[check, True] + t[check, False]}" for t in tallies.values()]
        print(f"| {check} |", " | ".join(cells), "|")
    return any(not held for tally in tallies.values() for _, held in tally)


if __name__ == "__main__":
    sys.exit(main())
