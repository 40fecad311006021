"""Fit horizons, hazards and trends to run folders, logs or your own table of runs."""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import LongTaskError

if TYPE_CHECKING:
    import pandas as pd

    from ..analysis import Analysis

_PRINTED_PAIRS = 6
_PRINTED_TRIES = 8
_PRINTED_CHECKPOINTS = 6
_PATHS = (
    "run folders; logs, or folders of logs, from Inspect, SWE-bench, Terminal-Bench, Harbor, "
    "tau-bench, SB3 and others; tables in CSV, TSV, JSON, Parquet or xlsx"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help=_PATHS)
    add("--out", type=Path, metavar="DIR", help="write report.html, tables and plots here")
    add("--json", action="store_true", help="print one JSON object")
    add("--dates", metavar="FILE", help="release dates in YAML or CSV, for the doubling time")

    add = parser.add_argument_group("fitting").add_argument
    add("--weights", choices=["family", "none"], default="family", help="default: family (METR's)")
    add(
        "--bootstrap", type=int, default=1000, metavar="N", help="draws; 0 for none (default: 1000)"
    )
    add(
        "--resample",
        choices=["clusters", "nested"],
        default="clusters",
        help="whole families (the default), or also tasks and runs within them, as METR does",
    )
    add("--penalty", type=float, default=1e-5, help="on the logistic's slope (default: 1e-5)")
    add("--pass-fail", action="store_true", help="ignore failing steps, even where they are known")
    add("--seed", type=int, default=0, metavar="N", help="for the bootstrap (default: 0)")

    add = parser.add_argument_group("reading").add_argument
    add("--agent", metavar="NAME", help="the agent's name (default: the log's, or else the file's)")
    add("--lengths", metavar="FILE", help="a table of task_id and length, for logs without lengths")
    add(
        "--unscored",
        choices=["harness", "drop", "fail"],
        default="harness",
        help="treat runs that ended in an error as the log's own harness does (the default), "
        "leave them out, or count them as failures",
    )
    add("--reader", metavar="NAME", help="a reader by name, or your own as module:function")
    add(
        "--column",
        action="append",
        default=[],
        metavar="NAME=HEADER",
        help="where a column is, as in length=Minutes or length=metadata.steps; NAME= ignores it",
    )
    add("--list", metavar="KEY", help="the list in a JSON file that holds the runs; '*' for all")
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or , where 1,234 could be either")
    add("--date-order", choices=["dmy", "mdy"], help="where 03/04/2024 could be either")
    add("--encoding", default="utf-8-sig", metavar="NAME", help="of text files (default: UTF-8)")
    add("--sheet", metavar="NAME", help="the sheet of a workbook, if several hold runs")


def run(args: argparse.Namespace) -> None:
    from ..analysis import analyze, read_dates, read_runs

    columns = _parse_columns(args.column)
    out = args.out.expanduser() if args.out else None
    if out:
        from ..analysis.reports.export import earlier_files

        earlier_files(out)  # Refuse before the work, not after it.
    dates = read_dates(args.dates, args.date_order, args.encoding) if args.dates else None
    analysis = analyze(
        read_runs(  # With no name of its own, the frame can be freed as it is converted.
            *args.paths,
            columns=columns,
            decimal=args.decimal,
            encoding=args.encoding,
            sheet=args.sheet,
            agent=args.agent,
            lengths=args.lengths,
            reader=args.reader,
            runs_list=args.list,
        ),
        dates=dates,
        weights=args.weights,
        bootstrap=args.bootstrap,
        resample=args.resample,
        penalty=args.penalty,
        pass_fail=args.pass_fail,
        seed=args.seed,
        unscored=args.unscored,
    )
    if args.json:
        print(json.dumps(analysis.to_dict(), indent=2, allow_nan=False))
    else:
        _print_tables(analysis)
        _print_sentences(analysis)
    if out:
        print(f"Report: {analysis.save(out)}", file=sys.stderr if args.json else sys.stdout)
    elif not args.json:
        horizons = "T80 to T99, " if analysis.has_lengths else ""
        print(f"Add --out DIR for {horizons}plots and tables.")


def _parse_columns(pairs: list[str]) -> dict[str, str | None]:
    columns: dict[str, str | None] = {}
    for pair in pairs:
        name, equals, header = pair.partition("=")
        name = name.strip()
        if not equals:
            raise LongTaskError(f"--column takes NAME=HEADER, as in length=Minutes; got {pair!r}")
        if name in columns:
            raise LongTaskError(f"--column names {name} twice. Keep one")
        columns[name] = header or None
    return columns


def _print_tables(analysis: "Analysis") -> None:
    from ..analysis.reports import memory_words, summaries
    from ..analysis.reports.tables import plain

    tables = analysis.tables
    outcomes = summaries.outcomes(tables["agents"])
    headline = summaries.headline(tables) if analysis.has_lengths else outcomes[["Agent", "Runs"]]
    for title in ("Hazard per step", "Success rate"):
        if title in outcomes and title not in headline:
            headline.insert(2, title, outcomes[title])
    _say(plain(headline))
    if "pass_at_k" in tables:
        few_tries = tables["pass_at_k"].query(f"2 <= k <= {_PRINTED_TRIES}")
        if len(few_tries):
            _say(f"\n{plain(summaries.tries(few_tries))}")
    if "incoherence" in tables:
        _say(f"\n{plain(summaries.errors(tables['incoherence']))}")
    if "training_success" in tables:
        _say(f"\n{plain(_some_checkpoints(tables['training_success']))}")
    memory = memory_words.table(analysis.to_dict()["agents"])
    if len(memory):
        _say(f"\n{plain(memory)}")
    _say(" ".join(["\nBrackets hold 95% intervals.", *summaries.footnotes(headline)]))


def _some_checkpoints(table: "pd.DataFrame") -> "pd.DataFrame":
    """Each agent's success at a few checkpoints, spread from its first to its last."""
    import numpy as np

    from ..analysis.words import column

    rows = []
    for agent_rows in table.groupby("agent", sort=False).groups.values():
        positions = np.linspace(0, len(agent_rows) - 1, _PRINTED_CHECKPOINTS).round().astype(int)
        rows += agent_rows[np.unique(positions)].tolist()
    chosen = table.loc[rows]
    shown = chosen[["agent"]].rename(columns={"agent": "Agent"})
    shown["Training steps"] = [f"{steps:,.0f}" for steps in chosen["train_steps"]]
    shown["Success rate"] = column(chosen, "success_rate", "low", "high")
    return shown


def _print_sentences(analysis: "Analysis") -> None:
    from ..analysis.estimators import graded
    from ..analysis.reports import summaries
    from ..analysis.reports.tables import printable

    tables = analysis.tables
    results = analysis.to_dict()
    pairs = results["comparisons"]

    def sentences_by_agent(table: str) -> list[str]:
        rows = tables[table].itertuples() if table in tables else []
        return [f"{row.agent}: {row.sentence}" for row in rows]

    gaps = [pair["success_sentence"] for pair in pairs if pair["shared_tasks"]]
    if len(gaps) > _PRINTED_PAIRS:
        gaps = [f"{len(gaps)} pairs share tasks. --out and --json give the difference for each."]
    wins = [pair["improvement_sentence"] for pair in pairs if pair["improvement_sentence"]]
    ratios = [pair["hazard_sentence"] for pair in pairs if pair["hazard_sentence"]]
    if len(ratios) > _PRINTED_PAIRS:
        ratios = [f"{len(ratios)} pairs have a ratio of hazards. --out and --json give each."]
    wrong_steps = []
    for name, found in results["agents"].items():
        if found["likelihood"] == graded.LIKELIHOOD:
            wrong_steps += [f"{name}: {sentence}" for sentence in graded.sentences(found)]
    sections = {
        "Wrong steps, in tasks that go on after a mistake": wrong_steps,
        "Do agents differ in hazard?": ratios,
        "Do agents differ in success?": gaps,
        "Does one agent beat another?": wins[:_PRINTED_PAIRS],
    }
    missing_fits = []
    if analysis.has_lengths and summaries.has_curves(tables):
        shapes = [pair["sentence"] for pair in pairs]
        if len(shapes) > _PRINTED_PAIRS:
            shapes = [summaries.shape_count(tables["comparisons"])]
        sections["Is hazard constant?"] = sentences_by_agent("constant_hazard")
        sections["Do agents differ in shape?"] = shapes
        missing_fits = summaries.reasons(tables["fits"])
    trend = [results["trend"]["sentence"]] if "trend" in results else []
    sections["Trends"] = trend + sentences_by_agent("halving")
    sections["Notes"] = missing_fits + analysis.notes
    sections["Read"] = summaries.sources(tables)

    for title, lines in sections.items():
        if lines:
            bullets = "\n".join(f"- {printable(line)}" for line in lines)
            _say(f"\n{title}\n{bullets}")
    print()


def _say(text: str) -> None:
    """Print, with ? for any letter that the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding))
