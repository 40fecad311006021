"""Measure an agent's hazard and half-life."""

import argparse
import sys
from pathlib import Path
from typing import Any

from .env_flags import add_env_arguments, env_from
from .work import add_engine_arguments, engine_from, print_results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--agent",
        required=True,
        help="a built-in name, module:attribute, a run folder or an SB3 .zip (a .zip is a pickle, "
        "which can run code: load only what you trust)",
    )
    parser.add_argument(
        "--episodes", type=int, metavar="N", help="default: 2,000, or 20 for text agents"
    )
    parser.add_argument("--repeats", type=int, default=1, metavar="N", help="plays of each task")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write records and a report here")
    parser.add_argument("--resume", action="store_true", help="go on from an unfinished --out")
    add_env_arguments(parser)
    add_engine_arguments(parser, "play in this process")


def run(args: argparse.Namespace) -> int:
    from ..runner.eval_run import run_eval

    config, names = env_from(args), ("episodes", "repeats", "out", "resume", "timeout", "budget")
    options = {name: getattr(args, name) for name in names}
    with engine_from(args, inline=True) as engine:
        summary = run_eval(args.agent, config, engine, seed=args.seed or 0, **options)
    print_results(args, args.out, summary, _table(summary))
    if summary.get("stopped"):
        print(f"longtask eval stopped early. {summary['stopped']}", file=sys.stderr)
    return 0 if summary["episodes"] or summary["censored"] else 1


def _table(summary: dict[str, Any]) -> str:
    from ..analysis.reports import memory_words
    from ..analysis.words import SIMULATED, estimate

    def ranged(key: str) -> str:
        return estimate(summary[key], summary[f"{key}_low"], summary[f"{key}_high"])

    rows = [
        ("Tasks scored", f"{summary['episodes']:,}"),
        ("Success rate", ranged("success_rate")),
    ]
    if summary["exposure"] is not None:  # Otherwise only pass or fail is known.
        rows += [("Hazard per step", ranged("hazard")), ("Half-life in steps", ranged("t50"))]
    if summary["censored"]:
        rows.append(("Tasks cut off", f"{summary['censored']:,}"))
    for cause, count in summary["causes"].items():
        rows.append(("Not scored: error" if cause == "error" else f"Failed: {cause}", f"{count:,}"))
    columns = (summary.get(f"hazard{end}_by_position", []) for end in ("", "_low", "_high"))
    for position, values in enumerate(zip(*columns, strict=True)):
        rows.append((f"Hazard at position {position}", estimate(*values)))
    rows += memory_words.rows(summary) + memory_words.curve_rows(summary)
    if summary.get("unplayed"):
        rows.append(("Episodes not played", f"{summary['unplayed']:,}"))
    if summary.get("usage"):
        from ..analysis.reports.transcripts import usage_rows

        rows += usage_rows(summary["usage"])
    width = max(len(name) for name, _ in rows)
    lines = [f"{name:<{width}}  {value}" for name, value in rows]
    notes = summary["hazard_warning"], summary["simulated"] and SIMULATED
    return "\n".join(filter(None, [*lines, "Ranges are 95% intervals.", *notes]))
