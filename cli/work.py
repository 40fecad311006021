"""The flags of the commands that play shards."""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import number

if TYPE_CHECKING:
    from ..runner.engines import Engine


def add_trust_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trust",
        action="store_true",
        help="let a run folder or a saved model run code: its pickles, and modules that it names",
    )


def add_engine_arguments(parser: argparse.ArgumentParser, workers: str) -> None:
    """Add the flags for where and how shards are played. ``workers`` words that flag's default."""
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_trust_argument(parser)
    group = parser.add_argument_group("engine")
    group.add_argument("--ray", metavar="ADDRESS", help="run on this Ray cluster")
    group.add_argument(
        "--workers", type=int, metavar="N", help=f"shards at once (default: {workers})"
    )
    group.add_argument(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="the longest that one decision may take in a worker (default: 60, or 1,800 in text)",
    )
    group.add_argument(
        "--budget", type=float, metavar="COST", help="the most that the run's model calls may cost"
    )


def add_work_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--quick", action="store_true", help="a small run, for a first look")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="default: a new folder in runs/. An unfinished run in it goes on",
    )
    parser.add_argument(
        "--resume", action="store_true", help="also accept a finished --out, and report it again"
    )
    add_engine_arguments(parser, "one for each core")


@contextmanager
def engine_from(args: argparse.Namespace, inline: bool = False) -> Iterator["Engine"]:
    """The engine that the flags ask for. With ``inline``, it is this process unless they ask."""
    from ..runner.engines import INLINE, open_engine

    for name, most in (("timeout", 1e6), ("budget", 1e12)):
        if getattr(args, name) is not None:
            number(name, getattr(args, name), 0, most, above=True)
    is_serial = inline and args.ray is None and args.workers is None
    workers = 1 if is_serial else args.workers
    in_this_process = is_serial and args.timeout is None  # Only a worker can be ended if it hangs.
    with (
        redirect_stdout(sys.stderr),  # An agent's own prints must not spoil the JSON.
        nullcontext(INLINE) if in_this_process else open_engine(args.ray, workers) as engine,
    ):
        yield engine


@contextmanager
def engine_for(args: argparse.Namespace, stem: str) -> Iterator[tuple["Engine", Path]]:
    """The engine and the run folder that the flags ask for."""
    from ..core.runs import MANIFEST, free_folder
    from ..runner.driver import Stopped

    out = args.out or free_folder(stem)
    try:
        with engine_from(args) as engine:
            yield engine, out
    except (KeyboardInterrupt, Stopped):
        if (out / MANIFEST).exists():
            print(f"To go on, run the same command with --out {out}", file=sys.stderr)
        raise


def print_results(args: argparse.Namespace, out: Path | None, results: object, table: str) -> None:
    print(json.dumps(results, indent=2) if args.json else table)
    if out:
        print(f"Report: {out / 'report.html'}", file=sys.stderr if args.json else sys.stdout)
