"""What a reader gives: the cells of some runs, and all that is known of whose runs they are."""

import itertools
import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ...core.errors import LongTaskError
from ...core.identity import Identity

_quoter = reprlib.Repr()
_quoter.maxstring = 60
_quoter.maxother = 60
quote = _quoter.repr


class NoRuns(LongTaskError):
    """A file of a known form that gives no outcomes. In a folder, it is passed over with a note."""

    @classmethod
    def at(cls, source: object) -> "NoRuns":
        return cls(f"{source} has no rows of runs. Add some, or leave it out")


@dataclass(frozen=True)
class StatedFigure:
    """A success rate, or a count of runs, that a file gives beside its runs."""

    field: str
    value: float
    is_count: bool = False


@dataclass(frozen=True)
class Cells:
    """Wanted columns under our names, indexed by the row numbers that the user sees.

    Attributes:
        headers: What the file calls each column.
        source: The file, and the sheet or list in it, as messages name them.
        others: A table's other columns that have few values. One may hold a condition.
        identity: The agent's settings and its conditions. Runs pool only if these are equal.
        grading: How the runs were scored. It keeps runs apart too, but a run that was scored
            again is still the same run.
        home: A path whose last part names the agent, if no column does. The file by default.
        place: A file or folder beyond which the agent's name isn't known to mean one agent.
        revision: Sorts the copies of a run from oldest to newest. The files' times break a tie.
        task_digests: A checksum of what each task asks, by its id. Two logs may use one id for
            different tasks.
        stated: The file's own figures, against which the runs are checked.
        rate_by_task: Whether the harness averages each task's runs first, and then the tasks.
    """

    frame: pd.DataFrame
    headers: Mapping[str, str]
    source: str
    delimiter: str = ""
    notes: tuple[str, ...] = ()
    others: Mapping[str, pd.Categorical] = field(default_factory=dict)
    identity: Identity = field(default_factory=Identity)
    grading: Identity = field(default_factory=Identity)
    home: Path | None = None
    place: Path | None = None
    revision: tuple[str, ...] = ()
    task_digests: Mapping[str, int] = field(default_factory=dict)
    stated: tuple[StatedFigure, ...] = ()
    rate_by_task: bool = False

    def error(self, name: str, position: int, problem: str) -> LongTaskError:
        row = self.frame.index[position]
        return LongTaskError(f"{self.source}, row {row}, column {self.headers[name]!r}: {problem}")


def listing(names: Iterable[Any], most: int = 40) -> str:
    """The first few names, for a message."""
    shown = [quote(name) for name in itertools.islice(names, most + 1)]
    if len(shown) > most:
        return ", ".join(shown[:most]) + " and more"
    return ", ".join(shown) or "nothing"
