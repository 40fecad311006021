"""The ``longtask`` command.

Each subcommand is a module here with ``add_arguments(parser)`` and ``run(args)``. A module imports
heavy libraries inside ``run``, so that ``--help`` is quick.
"""

import argparse
import errno
import importlib
import os
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, NoReturn

from .. import __version__
from ..core.errors import LongTaskError
from ..core.secrets import blank, redact

_COMMANDS = ("train", "eval", "analyze", "bench", "sweep", "probe", "play", "serve", "export")
_GIVEN = "_given"
"""Where `_StoreOnce` notes the flags that it has seen, in the namespace."""


class _StoreOnce(argparse.Action):
    """Stores a flag's value. If it is given twice, lists are joined and two values are refused.

    Argparse's own action would let the last one win, in silence.
    """

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        given: set[str] = getattr(namespace, _GIVEN, set())
        if self.dest in given and self.nargs in ("+", "*"):
            values = getattr(namespace, self.dest) + values
        elif self.dest in given and values != getattr(namespace, self.dest):
            raise LongTaskError(
                f"{option_string} is given twice, and takes one value. Give it once, or run the "
                "command once for each"
            )
        setattr(namespace, _GIVEN, given | {self.dest})
        setattr(namespace, self.dest, values)


class _Parser(argparse.ArgumentParser):
    """A parser whose flags are `_StoreOnce` by default, and whose errors show no secret."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        super().error(blank(message))  # It quotes what was typed.


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="longtask", description="How long a task can an agent finish?")
    parser.add_argument("--version", action="version", version=f"longtask {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in _COMMANDS:
        module = importlib.import_module(f".{name}", __name__)
        summary = (module.__doc__ or "").splitlines()[0]
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    blank(words)  # From here on, ``redact`` knows the secrets among them.
    if argv is None:
        sys.excepthook = _print_traceback
    try:
        return _run(words)
    except LongTaskError as error:
        return _fail(words, str(error), 2)
    except BrokenPipeError:  # The reader has had enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # The status of a process that SIGPIPE ends.
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = "Free some space" if is_full else "Check the path and its permissions"
        return _fail(words, f"{error}. {fix}, then run again. Files already written are whole", 1)
    except KeyboardInterrupt:
        return _fail(words, "interrupted", 130)


def _run(words: list[str]) -> int:
    args = build_parser().parse_args(words)
    if hasattr(args, _GIVEN):
        delattr(args, _GIVEN)
    for name, value in list(vars(args).items()):
        setattr(args, name, _expanded(value))
    # Only training looks for the latest run by itself.
    if getattr(args, "resume", False) and args.out is None and args.command != "train":
        raise LongTaskError("--resume needs the --out of the run to go on from")
    try:
        status = args.run(args) or 0
    except SystemExit as error:  # Its status may be 0, which would pass for a finished run.
        return _fail(words, f"the agent or env called sys.exit({error.code!r}). Have it return", 1)
    sys.stdout.flush()
    return status


def _fail(words: list[str], message: str, status: int) -> int:
    print(f"longtask {words[0] if words else ''}: {redact(message)}", file=sys.stderr)
    return status


def _print_traceback(
    kind: type[BaseException], error: BaseException, trace: TracebackType | None
) -> None:
    """Print an uncaught error as Python does, but without secrets."""
    print(redact("".join(traceback.format_exception(kind, error, trace))), end="", file=sys.stderr)


def _expanded(value: Any) -> Any:
    """The value with ``~`` expanded in its paths. A shell leaves that of ``--out=~/x`` alone."""
    if isinstance(value, list):
        return [_expanded(item) for item in value]
    return Path(os.path.expanduser(value)) if isinstance(value, Path) else value  # noqa: PTH111
