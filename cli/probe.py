"""Measure what a memory system forgets, with no model."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

from ..core.errors import LongTaskError
from ..core.keywords import parse_settings
from .work import print_results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--memory",
        nargs="+",
        action="extend",
        help="transcript, retrieval, embedding, oracle or module:attribute. Each may carry "
        "settings, as in transcript:limit_chars=50000",
    )
    parser.add_argument(
        "--env",
        default="LongTaskAssistantCareer-v0",
        metavar="ID",
        help="a career of the assistant world (default: %(default)s)",
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a setting of the env. split is test by default",
    )
    parser.add_argument(
        "--episodes", type=int, default=20, metavar="N", help="careers (default: 20)"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    parser.add_argument(
        "--recall-chars",
        type=int,
        default=4000,
        metavar="N",
        help="the most characters that a memory which searches may return (default: 4,000)",
    )
    parser.add_argument(
        "--agent", help="a text agent that answers from the recalled text (default: score by value)"
    )
    parser.add_argument(
        "--budget", type=float, metavar="COST", help="the most that the run's model calls may cost"
    )
    parser.add_argument(
        "--export",
        type=Path,
        metavar="FILE",
        help="write the careers and their questions as JSON lines. It needs no --memory",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: a new folder in runs/")
    parser.add_argument("--resume", action="store_true", help="go on from an unfinished --out")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    from ..core.runs import MANIFEST, free_folder
    from ..suites.probe import probe

    if not args.memory:
        return _export_only(args)
    out = args.out or free_folder("probe")
    try:
        with redirect_stdout(sys.stderr):  # A memory's own prints must not spoil the JSON.
            results = probe(
                args.memory,
                args.env,
                settings=parse_settings(args.set),
                episodes=args.episodes,
                seed=args.seed,
                recall_chars=args.recall_chars,
                agent=args.agent,
                export=args.export,
                out=out,
                resume=args.resume,
                budget=args.budget,
            )
    except KeyboardInterrupt:
        if (out / MANIFEST).exists():
            print(f"To go on, run the same command with --out {out} --resume", file=sys.stderr)
        raise
    print_results(args, out, results.summary, str(results))
    return 0 if all(memory["recalls"] for memory in results.summary["memories"].values()) else 1


def _export_only(args: argparse.Namespace) -> int:
    from ..suites.probe.careers import career_config
    from ..suites.probe.export import export_careers
    from ..suites.probe.run import career_seeds

    if args.export is None or args.agent or args.out or args.budget:
        raise LongTaskError(
            "name the memories to probe, as in --memory transcript retrieval. Only --export works "
            "without them"
        )
    config = career_config(args.env, parse_settings(args.set))
    done = export_careers(config, career_seeds(args.episodes, args.seed), args.export)
    in_words = "Wrote {careers:,} careers and {questions:,} questions to {file}.".format(**done)
    print(json.dumps(done) if args.json else in_words)
    return 0
