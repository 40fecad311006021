"""The steps of tasks that go on after a mistake. Each was graded, so each is a trial."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import LongTaskError
from .clusters import clusters, rank
from .columns import as_lists, is_filled, numbers
from .rates import BunchedRate

COLUMNS = ("step_mistakes", "step_causes", "step_planted")
MIXED = (
    "some tasks go on after a mistake and others end there, and their hazards can't be pooled or "
    "compared"
)
_NO_CAUSE = "not given"
_OUT_OF_TIME = ("deadline", "timeout")


def goes_on(records: pd.DataFrame) -> bool:
    """Whether the records are of tasks that go on after a mistake."""
    return is_filled(records, "step_mistakes")


def ends_at_a_mistake(records: pd.DataFrame) -> bool:
    """Whether some task passed a step and has no marks.

    One that never passed a step counts alike either way, as when an agent crashes at once.
    """
    passed_a_step = (numbers(records, "success") > 0) | (numbers(records, "progress") > 0)
    if "step_mistakes" in records:
        passed_a_step &= records["step_mistakes"].isna().to_numpy()
    return bool(passed_a_step.any())


def is_mixed(sets: Sequence[pd.DataFrame]) -> bool:
    """Whether these sets of records hold tasks of both kinds."""
    return any(map(goes_on, sets)) and any(map(ends_at_a_mistake, sets))


def refuse_mixed(sets: Sequence[pd.DataFrame]) -> None:
    if is_mixed(sets):
        raise LongTaskError(f"{MIXED}. Take the rows with step_mistakes apart from the others")


def with_known_failures(records: pd.DataFrame) -> pd.DataFrame:
    """The records, with a ``success`` of 0 for each task that was cut off after a mistake."""
    if not (goes_on(records) and records["success"].hasnans):
        return records
    row, wrong = _given_marks(records)
    has_mistake = np.bincount(row, wrong, len(records)) > 0
    success = numbers(records, "success")
    return records.assign(success=np.where(has_mistake & np.isnan(success), 0, success))


@dataclass(frozen=True)
class StepMarks:
    """An item for each graded step of some tasks, in the order of play.

    A task that ran out of time, or that failed before its end with no mistake marked, got the step
    in hand wrong. That step is added.

    Attributes:
        tasks: The records, from `account.at_risk`.
        row: The place of the step's task in them.
        step: Its place in the task, from 1.
        wrong: Whether it was a mistake.
        is_added: Whether it is such a last step, which the record doesn't list.
    """

    tasks: pd.DataFrame
    row: np.ndarray
    step: np.ndarray
    wrong: np.ndarray
    is_added: np.ndarray

    @classmethod
    def of(cls, tasks: pd.DataFrame) -> "StepMarks":
        refuse_mixed([tasks])
        given_row, given_wrong = _given_marks(tasks)
        given = np.bincount(given_row, minlength=len(tasks))
        has_mistake = np.bincount(given_row, given_wrong, len(tasks)) > 0
        stopped_short = (given == 0) | (given < numbers(tasks, "length"))
        is_unexplained = ~has_mistake
        if "cause" in tasks:
            is_unexplained |= tasks["cause"].isin(_OUT_OF_TIME).to_numpy()
        failed_unmarked = (numbers(tasks, "success") == 0) & stopped_short & is_unexplained
        steps = np.where(failed_unmarked, given + 1, given)
        row = np.repeat(np.arange(len(tasks), dtype=np.int32), steps)
        first_item = steps.cumsum() - steps
        step = (np.arange(len(row)) - first_item[row] + 1).astype(np.int32)
        is_added = step > given[row]
        wrong = is_added.copy()
        wrong[~is_added] = given_wrong
        return cls(tasks, row, step, wrong, is_added)

    @cached_property
    def cluster(self) -> np.ndarray:
        """The cluster of each step's task."""
        return clusters(self.tasks)[self.row]

    def by_task(self, counted: np.ndarray | None = None) -> np.ndarray:
        """How many of each task's steps are ``counted``. By default all are."""
        return np.bincount(self.row, counted, len(self.tasks)).astype(np.int64)

    def earlier(self, counted: np.ndarray) -> np.ndarray:
        """For each step, how many of those before it in its task are ``counted``."""
        before = counted.cumsum() - counted
        first_item = np.arange(len(counted)) - self.step + 1
        return before - before[first_item]

    def rate(self, among: np.ndarray) -> BunchedRate:
        """The share of the chosen steps that were wrong. All such rates number clusters alike."""
        steps = self.by_task(among)
        has_steps = steps > 0
        cluster = rank(clusters(self.tasks))
        mistakes = self.by_task(among & self.wrong)
        size = int(cluster.max()) + 1
        return BunchedRate.of(mistakes[has_steps], steps[has_steps], cluster[has_steps], size)

    def planted(self) -> np.ndarray:
        """For each step, whether the agent was shown a planted error with it."""
        planted = np.zeros(len(self.row), bool)
        if is_filled(self.tasks, "step_planted"):
            places, counts = self._beside_marks("step_planted", pa.float64())
            planted[places] = counts.to_numpy() > 0
        return planted

    def causes(self) -> dict[str, int]:
        """How many mistakes had each cause, the commonest first."""
        cause = np.full(len(self.row), None, object)
        if is_filled(self.tasks, "step_causes"):
            places, names = self._beside_marks("step_causes", pa.string())
            cause[places] = names.to_numpy()
        if "cause" in self.tasks:
            cause[self.is_added] = self.tasks["cause"].to_numpy()[self.row[self.is_added]]
        counts = pd.Series(cause[self.wrong], dtype=object).fillna(_NO_CAUSE).value_counts()
        return {str(name): int(count) for name, count in counts.items()}

    def _beside_marks(self, column: str, kind: pa.DataType) -> tuple[np.ndarray, pa.ChunkedArray]:
        """The items of a column that has one for each mark, and which steps they belong to."""
        sizes, items = _flattened(self.tasks, column, kind)
        is_listed = self.tasks[column].notna().to_numpy()
        if (sizes != self.by_task(~self.is_added))[is_listed].any():
            raise LongTaskError(f"in each row, step_mistakes and {column} must be equally long")
        return is_listed[self.row] & ~self.is_added, items


def _given_marks(records: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """For each item of ``step_mistakes``: the place of its record, and whether it is a mistake."""
    sizes, items = _flattened(records, "step_mistakes", pa.float32())
    values = items.to_numpy()
    if ((values != 0) & (values != 1)).any():
        raise LongTaskError("each item of step_mistakes must be true or false")
    return np.repeat(np.arange(len(records), dtype=np.int32), sizes), values == 1


def _flattened(
    records: pd.DataFrame, column: str, kind: pa.DataType
) -> tuple[np.ndarray, pa.ChunkedArray]:
    """The size of each list in a column, which is 0 for null, and all their items."""
    try:
        lists = as_lists(records[column])
        sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
        return sizes, pc.list_flatten(lists).cast(kind)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise LongTaskError(
            f"{column} must hold lists, with an item for each graded step ({error})"
        ) from error
