"""Run shipped sweeps, and rewrite their rows in docs/results.md.

python benchmarks/sweeps.py --runs runs/sweeps [NAME...]
"""

import argparse
import itertools
import re
from pathlib import Path

from longtask.analysis.estimators.intervals import Estimate
from longtask.core.files import write_text
from longtask.runner.engines import open_engine
from longtask.suites.sweep.definition import load
from longtask.suites.sweep.run import run_sweep

PAGE = Path(__file__).resolve().parent.parent / "docs" / "results.md"
HEADING = "### Sweeps\n"
NAMES = ["half-life", "doubling", "inverse-scaling", "delegation", "memory", "hot-mess"]


def table_rows(name, results):
    """One for each claim, with all the values of its ``each``. The first names the sweep."""
    claims = [claim for experiment in results["experiments"] for claim in experiment["claims"]]
    first_cell = f" `{name}` "
    for text, group in itertools.groupby(claims, lambda claim: claim["text"]):
        cases = list(group)
        values = [f"{case['for']} {Estimate.read(case, 'value')}".strip() for case in cases]
        verdicts = [case["verdict"] for case in cases]
        verdict = ", ".join(verdicts) if len(set(verdicts)) > 1 else verdicts[0]
        yield f"|{first_cell}| {text} | {', '.join(values)} | {verdict} |\n"
        first_cell = ""


def publish(name, results):
    old_rows = re.compile(rf"^\| `{name}` \|(.*\|){{3}}\n(\|\|.*\n)*", re.MULTILINE)
    new_rows = "".join(table_rows(name, results))
    before, _, after = PAGE.read_text(encoding="utf-8").partition(HEADING)
    after, replaced = old_rows.subn(lambda _: new_rows, after, count=1)
    if not replaced:
        raise SystemExit(f"{PAGE} has no rows for {name}. These are the new ones:\n{new_rows}")
    write_text(PAGE, before + HEADING + after)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument(
        "--runs", type=Path, default=Path("runs/sweeps"), help="new if code changed"
    )
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    with open_engine(workers=args.workers) as engine:
        for name in args.names:
            publish(name, run_sweep(load(name), engine, args.runs / name, resume=True))
