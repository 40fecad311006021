"""Measure an agent's hazard and half-life."""

import argparse
import sys
from pathlib import Path
from typing import Any

from .env_flags import add_env_arguments, env_fields
from .work import add_engine_arguments, engine_from, print_results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--agent",
        required=True,
        help="a built-in name, module:attribute, an SB3 .zip, or a run folder, which is played in "
        "the env that it trained on unless --env names another",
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
    from ..runner.trained_env import env_for

    with engine_from(args, inline=True) as engine:
        config = env_for(args.agent, _env_of_resumed_run(args) | env_fields(args), args.trust)
        summary = run_eval(
            args.agent,
            config,
            engine,
            seed=args.seed or 0,
            episodes=args.episodes,
            repeats=args.repeats,
            out=args.out,
            resume=args.resume,
            timeout=args.timeout,
            budget=args.budget,
            trust=args.trust,
        )
    print_results(args, args.out, summary, _table(summary))
    if summary.get("stopped"):
        print(f"longtask eval stopped early. {summary['stopped']}", file=sys.stderr)
    return 0 if summary["episodes"] or summary["censored"] else 1


def _env_of_resumed_run(args: argparse.Namespace) -> dict[str, str]:
    """The env flag that resuming a run of format 1 or 2 implies: those played the default env."""
    from ..core.runs import MANIFEST, RunFolder
    from ..runner.config import DEFAULT_ENV

    if not (args.resume and (args.out / MANIFEST).exists()):
        return {}
    return {"env": DEFAULT_ENV} if RunFolder.open(args.out).manifest["format_version"] < 3 else {}


def _table(summary: dict[str, Any]) -> str:
    from ..analysis.estimators import graded
    from ..analysis.reports import memory_words
    from ..analysis.words import SIMULATED, cut_notes

    rows = _subject_rows(summary) + _result_rows(summary)
    width = max(len(name) for name, _ in rows)
    lines = [f"{name:<{width}}  {value}" for name, value in rows]
    if summary.get("incoherence"):
        lines += ["", _bias_and_variance(summary["incoherence"]), ""]
    lines.append("Ranges are 95% intervals.")
    if "mistakes" in summary:
        lines += graded.sentences(summary)
    lines += cut_notes(summary) + memory_words.notes(summary)
    if summary["hazard_warning"]:
        lines.append(summary["hazard_warning"])
    if summary["simulated"]:
        lines.append(SIMULATED)
    return "\n".join(lines)


def _bias_and_variance(rows: list[dict[str, Any]]) -> str:
    import pandas as pd

    from ..analysis.reports import summaries, tables

    return tables.plain(summaries.errors(pd.DataFrame(rows)))


def _subject_rows(summary: dict[str, Any]) -> list[tuple[str, str]]:
    """The table's rows on what was measured: the agent, the env and the length."""
    rows = [("Agent", summary["agent"])]
    if "scaler" in summary:
        rows.append(("Scaler", summary["scaler"]))
    world = dict(summary["world"])
    conditions = world.pop("settings") | world
    shown = [
        f"{name}={value}"
        for name, value in conditions.items()
        if value is not None and name != "env"
    ]
    rows.append(("Env", summary["env"] + (f" ({', '.join(shown)})" if shown else "")))
    length = summary["length"]
    if isinstance(length, list):
        rows.append(("Length", f"{length[0]:,} to {length[1]:,}"))
    else:
        rows.append(("Length", "not stated by the env" if length is None else f"{length:,}"))
    return rows


def _result_rows(summary: dict[str, Any]) -> list[tuple[str, str]]:
    from ..analysis.reports import memory_words
    from ..analysis.reports.transcripts import usage_rows
    from ..analysis.words import estimate

    def ranged(key: str) -> str:
        return estimate(summary[key], summary[f"{key}_low"], summary[f"{key}_high"])

    rows = [
        ("Tasks scored", f"{summary['episodes']:,}"),
        ("Success rate", ranged("success_rate")),
    ]
    if "mistakes" in summary:
        rows.append(("Wrong steps", f"{summary['mistakes']:,} of {summary['exposure']:,}"))
    if summary["exposure"] is not None:  # Otherwise only pass or fail is known.
        half_life = "withheld" if summary.get("t50_withheld") else ranged("t50")
        rows += [("Hazard per step", ranged("hazard")), ("Half-life in steps", half_life)]
    if summary["censored"]:
        rows.append(("Tasks cut off", f"{summary['censored']:,}"))
    if summary.get("restarts"):
        rows.append(("Restarts", f"{summary['restarts']:,}"))
    for cause, count in summary["causes"].items():
        if cause == "error":
            rows.append(("Not scored: error", f"{count:,}"))
        elif "mistakes" not in summary:  # Or else it is the cause of a task's first mistake only.
            rows.append((f"Failed: {cause}", f"{count:,}"))
    for cause, count in summary.get("mistakes_by_cause", {}).items():
        rows.append((f"Steps failed: {cause}", f"{count:,}"))
    by_position = zip(
        summary.get("hazard_by_position", []),
        summary.get("hazard_low_by_position", []),
        summary.get("hazard_high_by_position", []),
        strict=True,
    )
    for position, (hazard, low, high) in enumerate(by_position):
        rows.append((f"Hazard at position {position}", estimate(hazard, low, high)))
    rows += memory_words.rows(summary) + memory_words.curve_rows(summary)
    if summary.get("unplayed"):
        rows.append(("Episodes not played", f"{summary['unplayed']:,}"))
    if summary.get("usage"):
        rows += usage_rows(summary["usage"])
    return rows
