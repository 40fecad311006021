"""How often 95% intervals hold the truth, and 5% tests reject it, on simulated data.

python benchmarks/analysis_coverage.py [--sets 1000] [--seed 0] [SCENARIO...]
"""

import argparse
import sys
from pathlib import Path

from scipy.stats import binomtest

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from calibration import SCENARIOS, shares

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS), metavar="SCENARIO")
parser.add_argument("--sets", type=int, default=1000, help="simulated data sets for each")
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

print("| Scenario | Quantity | Share | 95% interval |\n|---|---|---|---|")
for name in args.scenarios:
    for quantity, share in shares(name, args.sets, args.seed).items():
        low, high = binomtest(round(share * args.sets), args.sets).proportion_ci(method="wilson")
        print(f"| `{name}` | {quantity} | {share:.1%} | {low:.1%} to {high:.1%} |", flush=True)
