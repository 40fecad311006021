"""Columns that we have no use for, but which show that a table's runs aren't all of one agent.

A table may hold two models under ``provider``, or every task twice under ``filter``. Pooled, they
would give a rate that is neither's, and a pass@2 of runs that are no repeats.
"""

import math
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
_FEW_VALUES = 20
_FEWEST_RUNS_A_CHECKPOINT = 5
_STRONG_PREDICTION = 0.1
"""A share of the outcomes' variance. Rates of a third and two thirds explain a little more."""

_OF_THE_AGENT = re.compile(
    r"(agent|alias|model|llm|provider|engine|policy|algo|algorithm|scaffold|solver|checkpoint|ckpt"
    r"|temperature|topp|(reasoning|thinking)effort|quantization|optimizer|architecture|backbone"
    r"|filter)(name|id|label|version|type|size|revision|path|step|nameorpath)?"
)
"""Headers whose values are different agents, whichever tasks they were given."""
_OF_THE_METHOD = re.compile(
    r"(condition|config|configuration|setting|variant|arm|treatment|method|approach|strategy|mode"
    r"|version|revision|commit|experiment|exp|ablation|system|harness|adapter|backend|effort"
    r"|(n|num|k)?(few)?shots?|baseurl|apibase|apiurl|endpoint|lr|learningrate|gamma|entcoef"
    r"|cliprange|batchsize|hiddensize|(n|num)layers|weightdecay|dropout|lorarank|topk|temp"
    r"|(num)?beams|dtype)(name|id|idx|label|version|type)?"
)
"""Headers of conditions, unless the table names its tasks and each has one value."""
_OF_THE_ENV = re.compile(r"(env|environment|gymenv|game)(name|id)?")
"""As `_OF_THE_METHOD`, unless the values only number the copies in a vector env."""
_OF_THE_CONDITIONS = re.compile(
    r"(prompt|systemprompt|template|judge|grader|scorer|metric"
    r"|benchmark|dataset|domain|suite|subset|split)(name|id|idx|label|version|type)?"
)
"""Headers that may only describe a task. They are conditions if one task has two values."""
_OF_TRAINING = re.compile(r"step|timesteps?|(global|train|training|env|eval)(step|epoch)s?|update")
"""Headers of a checkpoint's age. They may also count a run's steps, which follow no plan."""

# The rest match a word in a header.
_COUNTS_REPEATS = re.compile(
    r"(trial|epoch|seed|run|attempt|repeat|rep|repetition|replicate|sample|iteration|iter|try"
    r"|episode|rollout|round|index|idx|fold|shard|worker|batch|date|day|timestamp|unnamed)s?"
)
_MEASURES_A_RUN = re.compile(
    r"(status|error|exception|result|reason|verdict|grade|score|reward|return|passed|correct"
    r"|solved|resolved|success|fail|failed|failure|done|terminated|truncated|timeout|exit"
    r"|output|response|completion|prediction|pred|answer|message|action|step|turn|token|call"
    r"|retries|time|duration|latency|elapsed|second|sec|ms|minute|length|len|cost|usd|started"
    r"|completed|finished)s?"
)
_SETS_A_LIMIT = re.compile(r"max|limit|budget")
_DESCRIBES_A_TASK = re.compile(r"category|difficulty|level|topic|subject|tag|repo|task|human")


class OtherColumns:
    """Collects cells a row at a time, and lets go of a column once it has too many values."""

    def __init__(self) -> None:
        self._code_of: dict[Any, dict[Any, int]] = {}
        self._codes: dict[Any, bytearray] = {}
        self._dropped: set[Any] = set()

    def add(self, row: int, header: Any, cell: Any) -> None:
        """Note one cell. Rows must come in order."""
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
        """The columns that kept to few values, by header, each padded with nulls to ``rows``."""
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
    if _is_called(_OF_THE_ENV, header):
        return not _is_counter(column) and (task is None or _differs_in_a_task(column, task))
    if task is None:
        return _is_condition_without_tasks(header, column)
    if _is_called(_OF_THE_METHOD, header) or _is_called(_OF_THE_CONDITIONS, header):
        return _differs_in_a_task(column, task)
    if _is_called(_OF_TRAINING, header):
        return _follows_a_plan(column, task)
    if _has_word(_COUNTS_REPEATS, header) or _measures_a_run(header) or _is_counter(column):
        return False
    return _follows_a_plan(column, task)


def suspicion(
    header: str, column: pd.Series, task: np.ndarray | None, success: np.ndarray
) -> str | None:
    """Why a column whose values are pooled may hold a condition after all, if it may."""
    distinct = column.nunique()
    if not 2 <= distinct <= min(_FEW_VALUES, len(column) / 2) or _measures_a_run(header):
        return None
    is_repeated = task is not None and _differs_in_a_task(column, task)
    if is_repeated and not _has_word(_COUNTS_REPEATS, header):
        return "differs among the runs of one task"
    describes_task = _has_word(_DESCRIBES_A_TASK, header) or _has_word(_SETS_A_LIMIT, header)
    if not describes_task and _predicts(column, success):
        return "strongly predicts success"
    return None


def _is_condition_without_tasks(header: str, column: pd.Series) -> bool:
    """Whether the column holds a condition, going by its header and how often each value occurs."""
    runs_per_value = column.value_counts()
    runs_per_value = runs_per_value[runs_per_value > 0]
    if _is_called(_OF_TRAINING, header):
        is_even = runs_per_value.nunique() == 1
        return bool(is_even and runs_per_value.min() >= _FEWEST_RUNS_A_CHECKPOINT)
    # A value for nearly every run is a schedule, as of a learning rate, or else names the task.
    is_few = len(runs_per_value) <= _FEW_VALUES and runs_per_value.max() > 1
    return bool(is_few and _is_called(_OF_THE_METHOD, header))


def _differs_in_a_task(column: pd.Series, task: np.ndarray) -> bool:
    return bool(column.groupby(task).nunique().max() > 1)


def _follows_a_plan(column: pd.Series, task: np.ndarray) -> bool:
    """Whether nearly every task was run equally often with each value, which is no accident."""
    counts = column.groupby([task, column], observed=True).size()
    values_per_task = counts.groupby(level=0).size()
    is_crossed = (values_per_task == column.nunique()).mean() >= 0.9
    return bool(is_crossed and counts.nunique() == 1 and len(values_per_task) >= _FEWEST_TASKS)


def _predicts(column: pd.Series, success: np.ndarray) -> bool:
    """Whether the values explain much of the outcomes' variance, and far more than chance would.

    The share explained is eta squared. Times the number of runs, it is about Pearson's chi-squared
    statistic, with one degree of freedom fewer than there are values.
    """
    outcomes = pd.Series(success, column.index, float)[column.notna()].dropna()
    if outcomes.nunique() < 2:
        return False
    by_value = outcomes.groupby(column, observed=True)
    explained = by_value.transform("mean").var() / outcomes.var()
    freedom = by_value.ngroups - 1
    by_chance = freedom + 4 * math.sqrt(2 * freedom) + 4  # Near chi-squared's 99.9th percentile.
    return bool(explained >= _STRONG_PREDICTION and explained * len(outcomes) > by_chance)


def _measures_a_run(header: str) -> bool:
    """Whether the header names a result of a run, such as its cost, and not a setting."""
    if _is_called(_OF_TRAINING, header) or _has_word(_SETS_A_LIMIT, header):
        return False
    return _has_word(_MEASURES_A_RUN, header)


def _is_called(names: re.Pattern[str], header: str) -> bool:
    """Whether the header matches: as a whole (``provider.id``), or after its last dot."""
    last_part = header.rpartition(".")[2]
    return bool(names.fullmatch(plain(header)) or names.fullmatch(plain(last_part)))


def _has_word(words: re.Pattern[str], header: str) -> bool:
    """Whether a word of the header matches, be it in snake_case or camelCase."""
    found = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", header)
    return any(words.fullmatch(word.casefold()) for word in found)


def _is_counter(column: pd.Series) -> bool:
    """Whether the values are just 0, 1, 2, ... or 1, 2, 3, ..."""
    seen = set(column.dropna().unique())
    return any(seen == {str(start + step) for step in range(len(seen))} for start in (0, 1))


def _shortened(cell: Any) -> Any:
    """A long text, such as a prompt, as its start and a checksum."""
    if not isinstance(cell, str) or len(cell) <= _LONGEST_VALUE:
        return cell
    return f"{zlib.crc32(cell.encode(errors='replace')):08x} {cell[:_LONGEST_VALUE]}"


def _categories(codes: np.ndarray, distinct: Iterable[Any]) -> pd.Categorical:
    return values.categories(codes, [values.label(cell) for cell in distinct], nulls=("", "nan"))
