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
NAMES = ["half-life", "doubling", "inverse-scaling", "delegation", "memory", "hot-mess"]


def rows(name, results):
    """One for each claim, with all the values of its ``each``."""
    claims = (claim for found in results["experiments"] for claim in found["claims"])
    for number, (text, group) in enumerate(itertools.groupby(claims, lambda claim: claim["text"])):
        values, verdicts = zip(
            *((f"{x['for']} {Estimate.read(x, 'value')}".strip(), x["verdict"]) for x in group),
            strict=True,
        )
        said = ", ".join(verdicts) if len(set(verdicts)) > 1 else verdicts[0]
        yield f"|{f' `{name}` ' * (not number)}| {text} | {', '.join(values)} | {said} |\n"


def publish(name, results):
    old = rf"^\| `{name}` \|(.*\|){{3}}\n(\|\|.*\n)*"
    head, title, rest = PAGE.read_text(encoding="utf-8").partition("### Sweeps\n")
    rest = re.sub(old, lambda _: "".join(rows(name, results)), rest, count=1, flags=re.MULTILINE)
    write_text(PAGE, head + title + rest)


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
