"""Runs every honesty check on many generated scenarios, and prints how often each held.

python benchmarks/assistant_honesty.py [--seeds 1000] [--lengths 1 2 5] [--split train]
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from assistant.honesty import check_scenario
from assistant.playing import FIVE, make


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--lengths", type=int, nargs="+", default=[1, 2, 5])
    parser.add_argument("--split", default="train")
    arguments = parser.parse_args()
    tallies = {capability: Counter() for capability in FIVE}
    for capability, tally in tallies.items():
        env = make(capability=capability, split=arguments.split)
        for length in arguments.lengths:
            for seed in range(arguments.seeds):
                tally += (found := check_scenario(env, seed, length))
                for check, held in found:
                    if not held:
                        print(f"FAILED {check}: {capability}, length {length}, seed {seed}")
    print("| Check |", " | ".join(FIVE), "|")
    print("|---" * 6 + "|")
    for check in sorted({check for tally in tallies.values() for check, _ in tally}):
        cells = [f"{t[check, True]}/{t[check, True] + t[check, False]}" for t in tallies.values()]
        print(f"| {check} |", " | ".join(cells), "|")
    return any(not held for tally in tallies.values() for _, held in tally)


if __name__ == "__main__":
    sys.exit(main())
