"""Columns that we have no use for, but which show that a table's runs aren't all of one agent.

A table may hold two models under ``provider``, or every task twice under ``filter``. Pooled, they
would give a rate that is neither's, and a pass@2 of runs that are no repeats.
"""

import re
import zlib
from collections.abc import Iterable
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from . import values
from .headers import plain

PREFIX = "other:"
"""Marks such a column among the runs' own."""
MAX_VALUES = 200
_LONGEST_VALUE = 100
_FEWEST_TASKS = 3
_SAMPLED_ROWS = 1000

_OF_THE_AGENT = re.compile(
    r"(agent|alias|model|llm|provider|engine|policy|algo|algorithm|scaffold|solver|checkpoint"
    r"|temperature|reasoningeffort|filter)(name|id|label|version|type|nameorpath)?"
)
"""Headers whose values are different agents, whichever tasks they were given."""
_OF_THE_CONDITIONS = re.compile(
    r"(condition|config|configuration|setting|variant|arm|treatment|method|strategy|mode|version"
    r"|prompt|systemprompt|template|fewshot|shots|judge|grader|scorer|metric"
    r"|benchmark|dataset|domain|suite|subset|split|environment)(name|id|idx|label|version|type)?"
)
"""Headers that may only describe a task. They are conditions if one task has two values."""
_OF_ONE_RUN = re.compile(
    r"(trial|epoch|seed|run|attempt|repeat|rep|repetition|replicate|sample|iteration|iter|try"
    r"|episode|rollout|round|index|fold|shard|worker|batch|date|day|time|timestamp"
    r"|status|error|result|reason|verdict|grade|score|reward|passed|correct|solved|resolved"
    r"|output|response|prediction|answer|action|step|turn|token)s?"
)
"""Words in the headers of columns that count a task's repeats, or say how a run went."""


class OtherColumns:
    """Collects cells a row at a time, and lets go of a column once it has too many values."""

    def __init__(self) -> None:
        self._code_of: dict[Any, dict[Any, int]] = {}
        self._codes: dict[Any, bytearray] = {}
        self._dropped: set[Any] = set()

    def add(self, row: int, header: Any, cell: Any) -> None:
        if header in self._dropped or cell is None:
            return
        code_of = self._code_of.setdefault(header, {})
        if not isinstance(cell, str | Number) or len(code_of) > MAX_VALUES:
            self._dropped.add(header)
            self._codes.pop(header, None)
            return
        code = code_of.setdefault(_shortened(cell), len(code_of) + 1)
        codes = self._codes.setdefault(header, bytearray())
        codes.extend(bytes(row - len(codes)))  # 0 stands for the rows that had no such cell.
        codes.append(code)

    def columns(self, rows: int) -> dict[str, pd.Categorical]:
        found = {}
        for header, codes in self._codes.items():
            padded = np.frombuffer(codes.ljust(rows, b"\0"), np.uint8).astype(np.int16)
            found[str(header)] = _categories(padded - 1, self._code_of[header])
        return found


def few_valued(columns: Iterable[tuple[Any, pd.Series]]) -> dict[str, pd.Categorical]:
    """Those of these whole columns that have few values, by header."""
    found = {}
    for header, column in columns:
        if has_few_values(column.iloc[:_SAMPLED_ROWS]) and has_few_values(column):
            codes, distinct = pd.factorize(column)
            found[str(header)] = _categories(codes, map(_shortened, distinct))
    return found


def has_few_values(column: pd.Series) -> bool:
    try:
        return 0 < column.nunique() <= MAX_VALUES
    except (TypeError, NotImplementedError):  # Its cells are lists or objects.
        return False


def is_condition(header: str, column: pd.Series, task: np.ndarray | None) -> bool:
    """Whether this column of one agent's runs holds a condition. ``task`` numbers their tasks."""
    if column.nunique() < 2:
        return False
    if _is_called(_OF_THE_AGENT, header):
        return True
    if task is None:
        return False
    counts = column.groupby([task, column], observed=True).size()
    values_a_task = counts.groupby(level=0).size()
    if _is_called(_OF_THE_CONDITIONS, header):
        return bool(values_a_task.max() > 1)
    if any(map(_OF_ONE_RUN.fullmatch, _words(header))) or _is_counter(column):
        return False
    # Under any other name, it takes a plan to run nearly every task equally often with each value.
    is_crossed = (values_a_task == column.nunique()).mean() >= 0.9
    return bool(is_crossed and counts.nunique() == 1 and len(values_a_task) >= _FEWEST_TASKS)


def _is_called(names: re.Pattern[str], header: str) -> bool:
    """Either ``provider.id`` as a whole, or the end of ``config.temperature``."""
    last_part = header.rpartition(".")[2]
    return bool(names.fullmatch(plain(header)) or names.fullmatch(plain(last_part)))


def _words(header: str) -> list[str]:
    return [word.casefold() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", header)]


def _is_counter(column: pd.Series) -> bool:
    seen = set(column.dropna().unique())
    return any(seen == {str(start + step) for step in range(len(seen))} for start in (0, 1))


def _shortened(cell: Any) -> Any:
    """A long text, such as a prompt, as its start and a checksum."""
    if not isinstance(cell, str) or len(cell) <= _LONGEST_VALUE:
        return cell
    return f"{zlib.crc32(cell.encode(errors='replace')):08x} {cell[:_LONGEST_VALUE]}"


def _categories(codes: np.ndarray, distinct: Iterable[Any]) -> pd.Categorical:
    return values.categories(codes, [values.label(cell) for cell in distinct], nulls=("", "nan"))
