"""A table of task lengths, joined to runs that have none."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ...core.errors import LongTaskError
from . import values
from .cells import Cells, listing, quote
from .columns import HEADERS, check_range, refuse, refuse_missing
from .documents import Document
from .headers import Chooser
from .tables import read_table

_HEADERS = {
    # The runs' own headers, with "id" put ahead of the last, "question".
    "task_id": (*HEADERS["task_id"][:-1], "id", "question"),
    "length": (*HEADERS["length"], "minutes"),
    "family": HEADERS["family"],
}
_FIX = "A table of lengths needs 'task_id' and 'length'. --column length=HEADER names the second"


@dataclass(frozen=True)
class Lengths:
    """The file of ``--lengths``.

    ``table`` is indexed by task, with ``length`` and perhaps ``family``. ``header`` is what the
    file calls the length.
    """

    table: pd.DataFrame
    path: Path
    header: str

    @classmethod
    def read(cls, path: Path, header: str | None, decimal: str | None, encoding: str) -> "Lengths":
        """Read a table, or JSON that maps tasks to lengths. ``header`` names the length column."""
        if not path.is_file():
            raise LongTaskError(f"{path} is not a file. Name a table of task_id and length")
        given = {"length": header} if header else {}
        choose = Chooser(_HEADERS, ["task_id", "length"], given, _FIX)
        cells = _mapping_cells(path, encoding) or read_table(path, choose, encoding)

        # Parse the lengths as numbers, and the other columns as labels.
        marks = {decimal} if decimal else values.decimal_marks(cells, ["length"])
        length = values.numbers(cells, "length", marks, "Correct it, or delete the row")
        check_range(cells, "length", length)
        table = pd.DataFrame({"length": length.astype(float)})
        for name in cells.frame.columns.drop("length"):
            table[name] = values.labels(cells, name, values.NULLS).astype(object)

        # Every length needs a task, and a task that is listed twice must keep its length.
        known = table["length"].notna()
        refuse_missing(cells, "task_id", known & table["task_id"].isna())
        first_length = table.groupby("task_id")["length"].transform("first")
        clashes = known & (table["length"] != first_length)
        refuse(cells, "task_id", clashes, "has another length in an earlier row")
        return cls(table.groupby("task_id", sort=False).first(), path, cells.headers["length"])

    def join(self, runs: pd.DataFrame) -> tuple[list[str], list[str]]:
        """Put these lengths in place of the runs' own. Return notes, and the tasks with none."""
        if "task_id" not in runs:
            raise LongTaskError(
                "--lengths needs to know each run's task. Name its column with --column "
                "task_id=HEADER"
            )
        # Look each task up once. A run with no task has the code -1, which picks the None row.
        codes, distinct = pd.factorize(runs["task_id"])
        tasks = [values.label(task) for task in distinct]
        found = self.table.reindex([*tasks, None])
        has_length = found["length"].notna().iloc[:-1]
        lacking = sorted(has_length.index[~has_length])
        if len(lacking) == len(tasks):
            known = self.table["length"].dropna().index
            raise LongTaskError(
                f"{self.path} has none of the tasks that were run. The runs have "
                f"{listing(tasks, 3)}, and it has {listing(known, 3)}. Make them match"
            )
        notes = self._notes(runs, codes, tasks, lacking)

        runs["length"] = found["length"].to_numpy()[codes]
        for name in ("progress", "step_mistakes"):
            if name in runs:
                del runs[name]  # It counts steps, and these lengths may be in any unit.
        if "family" in found and "family" not in runs and found["family"].notna().any():
            runs["family"] = pd.Categorical(found["family"]).take(codes)
        return notes, lacking

    def _notes(
        self, runs: pd.DataFrame, codes: np.ndarray, tasks: list[str], lacking: list[str]
    ) -> list[str]:
        notes = []
        if lacking:
            notes.append(
                f"{self.path} lacks {len(lacking):,} of the {len(tasks):,} tasks: "
                f"{listing(lacking, 10)}."
            )
        if runs["length"].notna().any():
            notes.append(f"The lengths in {self.path} replace those in the runs.")
        if "env" in runs:
            envs_per_task = runs["env"].groupby(codes).nunique().drop(-1, errors="ignore")
            if envs_per_task.max() > 1:
                example = tasks[envs_per_task.idxmax()]
                notes.append(
                    f"Tasks such as {quote(example)} are in several envs, and get the same length "
                    "in each. If they are different tasks, analyse each env alone."
                )
        return notes


def _mapping_cells(path: Path, encoding: str) -> Cells | None:
    """The cells of JSON like ``{"task": 15}``, or None for any other file."""
    if path.suffix.lower() != ".json":
        return None
    mapping = Document(path, encoding).outline
    if not isinstance(mapping, dict):
        return None
    if any(isinstance(length, dict | list) for length in mapping.values()):
        return None
    numbers = range(1, len(mapping) + 1)
    frame = pd.DataFrame(mapping.items(), numbers, ["task_id", "length"], dtype=object)
    return Cells(frame, {"task_id": "key", "length": "value"}, str(path))
