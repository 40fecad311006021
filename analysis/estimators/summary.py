"""The figures of ``longtask eval --json``, in memory that doesn't grow with the episodes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...core.records import CENSORED, SUCCESS, join_tables
from . import account, forgetting, graded, marks
from .bias_variance import incoherence
from .columns import is_filled, numbers
from .hazard import StepRate, half_life, without_zeros
from .intervals import Estimate
from .success import TaskRate
from .survival import Durations, unsteady_hazard_warning

COLUMNS = (
    *("task_id", "seed", "length", "success", "progress", "cause"),
    *("actions", "position", "restarts", *forgetting.COLUMNS, *marks.COLUMNS),
)
BATCH_ROWS = 2**17
_BATCH_TASKS = 1000
"""A batch has many tasks, so that little changes if the repeats of one are split between two."""
_ADVICE = "Put it in the info of every step, since a task can end or be cut off at any of them."
_PARTLY_TOLD = (
    f'There is no hazard, as some tasks ended with no "progress" in their info. {_ADVICE}'
)
_UNTOLD = (
    f'Hazard has only bounds, as tasks were cut off with no "progress" in their info. {_ADVICE}'
)


def batches(parts: Iterable[pa.Table], columns: Sequence[str] = COLUMNS) -> Iterator[pd.DataFrame]:
    """Consecutive parts of a run, joined until they are large enough to estimate from."""
    held = []
    rows = tasks = 0
    for part in filter(len, parts):
        held.append(part.select([name for name in columns if name in part.column_names]))
        rows += len(part)
        tasks += len(part["task_id"].unique()) + part["task_id"].null_count
        if rows >= BATCH_ROWS and tasks >= _BATCH_TASKS:
            yield as_frame(join_tables(held))
            held = []
            rows = tasks = 0
    if held:
        yield as_frame(join_tables(held))


def as_frame(table: pa.Table) -> pd.DataFrame:
    """Convert to pandas. Lists stay in Arrow, where pandas would make an array of each."""
    return table.to_pandas(
        types_mapper=lambda kind: pd.ArrowDtype(kind) if pa.types.is_list(kind) else None
    )


def summarise(parts: Iterable[pa.Table]) -> dict[str, Any]:
    """The figures of a run, from its parts. They hold ``COLUMNS``, in the order of play.

    Among the figures, ``episodes`` counts the scored tasks.
    """
    return summarise_frames(batches(parts))


def summarise_repeats(parts: Iterable[pa.Table]) -> dict[str, Any]:
    """The bias and variance of a run's repeated answers, from its first batch: a fair sample."""
    records = next(batches(parts, (*COLUMNS, "answer", "target")), None)
    rows = [] if records is None else incoherence(records).replace(np.nan, None).to_dict("records")
    return {"incoherence": rows}


def summarise_frames(frames: Iterable[pd.DataFrame]) -> dict[str, Any]:
    """The figures of a run, from its batches. Hazard's are None if only pass or fail is known."""
    counts = Counter({"episodes": 0, "unscored": 0, "censored": 0, "failures": 0})
    causes: Counter[str] = Counter()
    successes = []
    steps = _Steps()
    recalls = forgetting.Recalls()
    for records in frames:
        counts.update(account.count(records))
        counts["failures"] += int(records["success"].eq(False).sum())
        if "restarts" in records:
            counts["restarts"] += int(np.nansum(numbers(records, "restarts")))
        causes.update(records["cause"].value_counts().to_dict())
        successes.append(TaskRate.of(records))
        steps.add(records)
        recalls.add(records)
    del causes[SUCCESS], causes[CENSORED]  # A Counter allows this even if they are absent.
    return {
        **counts,
        **TaskRate.pool(successes).estimate().fields("success_rate"),
        **steps.summary(),
        "causes": {cause: int(tasks) for cause, tasks in causes.most_common()},
        **recalls.summary(),
        **steps.by_position(),
    }


class _Steps:
    """Hazard over a run's batches, as long as each of them tells its failing steps."""

    def __init__(self) -> None:
        self._all_told = True
        self._some_told = False
        self._unsteady: str | None = None
        self._goes_on = False
        self._ends_at_a_mistake = False
        self._graded: dict[str, Any] = {}  # Filled only if tasks go on after a mistake.
        self._mistakes: Counter[str] = Counter()
        self._whole: list[StepRate] = []
        self._positions: dict[float, list[StepRate]] = defaultdict(list)

    @property
    def _is_mixed(self) -> bool:
        return self._goes_on and self._ends_at_a_mistake

    @property
    def _has_hazard(self) -> bool:
        return self._all_told and not self._is_mixed

    def add(self, records: pd.DataFrame) -> None:
        tasks = account.at_risk(records)
        self._some_told |= bool(tasks["progress"].count())
        if len(tasks) and not account.has_steps(tasks):
            self._all_told = False
        self._goes_on |= marks.goes_on(tasks)
        self._ends_at_a_mistake |= marks.ends_at_a_mistake(tasks)
        if not self._has_hazard:
            return
        # Only the first batch is tested, as for a hazard that isn't constant.
        if marks.goes_on(tasks):
            steps = marks.StepMarks.of(tasks)
            self._mistakes.update(steps.causes())
            self._graded = self._graded or graded.describe(steps)
        elif not self._whole:
            self._unsteady = unsteady_hazard_warning(Durations.of(tasks))
        self._whole.append(StepRate.of(records))
        if is_filled(records, "position"):
            for position, rate in StepRate.by_position(records).items():
                self._positions[position].append(rate)

    def summary(self) -> dict[str, Any]:
        if self._is_mixed:
            return _hazard_keys(Estimate(), None, f"There is no hazard, as {marks.MIXED}.")
        if not self._all_told:
            return _hazard_keys(Estimate(), None, _PARTLY_TOLD if self._some_told else None)
        whole = StepRate.pool(self._whole)
        warning = self._unsteady if whole.has_value else _UNTOLD
        found = _hazard_keys(without_zeros(whole.estimate()), int(whole.known.trials), warning)
        if not self._graded:
            return found

        found["mistakes"] = self._mistakes.total()
        found["mistakes_by_cause"] = dict(self._mistakes.most_common())
        reason = self._graded["t50_withheld"]
        if reason:
            found |= Estimate().fields("t50")
            found["hazard_warning"] = graded.withheld_sentence(reason)
        return found | self._graded

    def by_position(self) -> dict[str, list[float | None]]:
        if not (self._has_hazard and self._positions):
            return {}
        rates = (StepRate.pool(self._positions[place]) for place in sorted(self._positions))
        levels = [without_zeros(rate.estimate()) for rate in rates]
        return {
            "hazard_by_position": [level.value for level in levels],
            "hazard_low_by_position": [level.low for level in levels],
            "hazard_high_by_position": [level.high for level in levels],
        }


def _hazard_keys(level: Estimate, exposure: int | None, warning: str | None) -> dict[str, Any]:
    return {
        "exposure": exposure,
        **level.fields("hazard"),
        **half_life(level).fields("t50"),
        "hazard_warning": warning,
    }
