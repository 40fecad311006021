"""How many tasks of length 10 each shortcut passes, on the test split.

python benchmarks/assistant_shortcuts.py [--seeds 1000] [--others] [--levels hard]

By default it tries the shortcuts that should pass no task. --others tries the rest.
"""

import argparse
import sys
from pathlib import Path

from scipy.stats import binomtest

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from assistant.playing import DIFFICULTIES
from assistant.solver.shortcuts import CLOSED, OTHERS, passes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--others", action="store_true")
    parser.add_argument("--levels", nargs="+", default=DIFFICULTIES)
    args = parser.parse_args()
    print("| Shortcut |", " | ".join(args.levels), "|\n|---" + "|---" * len(args.levels) + "|")
    for shortcut in OTHERS if args.others else CLOSED:
        cells = []
        for difficulty in args.levels:
            result = binomtest(passes(shortcut, difficulty, range(args.seeds)), args.seeds)
            low, high = result.proportion_ci(method="exact")
            cells.append(f"{result.statistic:.1%} ({100 * low:.1f}–{100 * high:.1f})")
        print(f"| {shortcut.__doc__} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
