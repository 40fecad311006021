"""The rows that stand beside a user's: those that ship with the package, or another run's."""

import json
from importlib import resources
from pathlib import Path

from ...core.errors import LongTaskError
from ...runner.driver import RESULTS
from .cells import Entry
from .plan import NAME, PROTOCOL
from .tables import csv_tables, tables

PUBLISHED = resources.files(__package__) / "published.json"
MAX_BYTES = 64 * 2**20


def published(path: Path | None = None) -> Entry:
    """The shipped results, or those of the sweep that wrote this folder or ``results.json``."""
    if path is None:
        return _checked(json.loads(PUBLISHED.read_bytes()), "the published table")
    path = path.expanduser()
    if path.is_dir():
        path /= RESULTS
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it has over {MAX_BYTES // 2**20} MB")
        results = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise _unreadable(str(path), str(error)) from None
    return _checked(results, str(path))


def _checked(results: object, name: str) -> Entry:
    """Refuse results that can't be shown, or that weren't measured as today's are."""
    if not isinstance(results, dict) or results.get("sweep") != NAME:
        raise _unreadable(name, "something else wrote it")
    protocol = results.get("protocol", 1)  # The first didn't number itself.
    if protocol != PROTOCOL:
        raise LongTaskError(
            f"{name} is from protocol {protocol!r:.20}, and this is protocol {PROTOCOL}. Its "
            "models were trained and measured otherwise, so their rows can't be compared. Leave "
            "out --beside, and name those models in --memory to train them again"
        )
    try:
        list(tables(results))
        csv_tables(results)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise _unreadable(name, f"{type(error).__name__}: {error}") from None
    return results


def _unreadable(name: str, reason: str) -> LongTaskError:
    return LongTaskError(
        f"can't read {name} ({reason}). Give --beside the folder or the {RESULTS} of a finished "
        f"`longtask sweep {NAME}`"
    )
