"""What to keep when an episode that was cut off is played again.

The first try showed that the agent survived some steps, and only survivors can be cut. A new try
from the start must not undo that, or the steps that the agent got right would be dropped while
its early failures stay. Nor may both tries count, since an agent without luck of its own would
survive the same steps twice. So a new try replaces a cut one only if it gets as far, and tells
only what happens from there. A task that has an outcome keeps it.

A task that goes on after a mistake can be cut whatever it got wrong. There, getting as far means
having as many steps graded, so that no try is kept or dropped for its mistakes.
"""

from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ..core.records import ERROR, join_tables

_TASK = ("seed", "train_steps", "position")
_STANDING = ("cause", "success", "progress", "actions", "step_mistakes")
_Row = dict[str, Any]


class Merged(NamedTuple):
    records: pa.Table
    renewed: set[int]
    """The seeds of the episodes of which the new try supplied a row."""
    fell_short: set[int]
    """Those in which it failed a task before the point at which an earlier try was cut."""


def merge_tries(held: pa.Table, new: pa.Table) -> Merged:
    """One row for each task of either table, in the order of the episodes."""
    is_again = pc.field("seed").isin(new["seed"].combine_chunks())
    again = held.filter(is_again)
    earlier = {_task_of(row): (index, row) for index, row in enumerate(_standings(again))}

    # Each new row takes the place of its task's earlier one, or else is dropped.
    taken = []
    renewed = set()
    fell_short = set()
    for index, row in enumerate(_standings(new)):
        _, before = earlier.get(_task_of(row), (None, None))
        if before is None or _replaces(row, before):
            earlier.pop(_task_of(row), None)
            taken.append(index)
            renewed.add(row["seed"])
        elif before["cause"] == ERROR and row["cause"] != ERROR:
            fell_short.add(row["seed"])
    kept = [index for index, _ in earlier.values()]
    records = join_tables([held.filter(~is_again), _rows(again, kept), _rows(new, taken)])
    return Merged(records.sort_by([(name, "ascending") for name in _TASK]), renewed, fell_short)


def _replaces(new: _Row, held: _Row) -> bool:
    """Whether the held try was cut off, and the new one got at least as far."""
    if held["cause"] != ERROR:
        return False
    if held.get("step_mistakes"):
        return len(new.get("step_mistakes") or ()) >= len(held["step_mistakes"])
    if held["progress"] is not None:
        return bool(new["success"]) or (new["progress"] or 0) >= held["progress"]
    # Where nothing counts the steps, all that the cut showed is that the task outlasted it.
    return not held["actions"] or (new["actions"] or 0) > held["actions"]


def _standings(records: pa.Table) -> list[_Row]:
    names = [name for name in (*_TASK, *_STANDING) if name in records.column_names]
    return records.select(names).to_pylist()


def _task_of(row: _Row) -> tuple[int | None, ...]:
    return tuple(row[name] for name in _TASK)


def _rows(records: pa.Table, indices: list[int]) -> pa.Table:
    return records.take(pa.array(indices, pa.int64()))
