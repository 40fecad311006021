"""Tables in JSON: a list, objects in a row, one object, or lists inside an object."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ...core.errors import LongTaskError
from .cells import Cells, NoRuns, StatedFigure, listing
from .conditions import OtherColumns
from .documents import ABSENT, Document, Keys, Record, dig, leaves
from .headers import Chooser, NotAHeader, plain
from .text import check_rows

MAX_LISTS = 200
EVERY_LIST = "*"
LIST_FIELD = "list"
"""The field that gives each run the key of its list, where several lists are read."""
_FIELDS_SHOWN = 41
_STATED_RATE = re.compile(r"(overall|mean|avg)?(acc|accuracy|(success|pass|resolved?|solve)rate)")
_STATED_COUNT = re.compile(
    r"total(count|tasks|runs|samples|instances|questions|examples|problems|episodes)?"
    r"|(n|num)(total|tasks|runs|samples|instances|questions|examples|problems|episodes)"
)
_SUMMARIES = ("summary", "stats", "metrics", "overall")
_ONE_OUTCOME = re.compile(
    r"(fail|error|wrong|incorrect|unresolved|unsolved|mistake|pass(ed|es|ing)|success|succeeded"
    r"|correct|resolved|solved)\w*"
)
"""The name of a list that holds only the runs with one outcome."""


def read_json(document: Document, choose: Chooser, chosen_list: str | None = None) -> Cells:
    """The runs in a JSON file. ``chosen_list`` is the user's nested list, or ``EVERY_LIST``."""
    source = str(document.path)
    lists = {
        ".".join(keys): keys
        for keys, items in leaves(document.outline)
        if keys and isinstance(items, list) and items and isinstance(items[0], Mapping)
    }
    if not lists:
        return record_cells(source, document.records(), choose)
    if chosen_list is None:
        return _read_unchosen(document, choose, lists)
    if chosen_list == EVERY_LIST:
        usable = [
            keys
            for name, keys in lists.items()
            if _columns_of(dig(document.outline, f"{name}.0"), document, choose)
        ]
        cells = _read_lists(document, choose, usable or list(lists.values()))
        return replace(cells, others=_without_list_keys(cells))
    if chosen_list not in lists:
        raise LongTaskError(
            f"{source} has no list {chosen_list!r}. Give --list one of {listing(lists)}"
        )
    return _read_lists(document, choose, [lists[chosen_list]])


def record_cells(
    source: str, records: Iterable[tuple[int, Any]], choose: Chooser, shared: Any = None
) -> Cells:
    """Cells from objects. A field that the user names and no run has is sought in ``shared``."""
    table = _Objects(choose)
    for number, record in records:
        if not isinstance(record, Mapping):
            raise LongTaskError(f"{source}, row {number} is not a JSON object. Write one a run")
        table.add(number, record)
        check_rows(source, len(table.numbers))
    if not table.numbers:
        raise NoRuns.at(source)
    return table.cells(source, shared)


def nested_fields(record: Record) -> list[str]:
    """The first few fields inside a record's objects, for a message about a missing column."""
    nested = (".".join(keys) for keys, _ in leaves(record) if len(keys) > 1)
    return list(itertools.islice(nested, _FIELDS_SHOWN))


class _Objects:
    """Gathers columns from objects. Keys come and go, so the header is known only at the end."""

    def __init__(self, choose: Chooser) -> None:
        self.numbers: list[int] = []
        self._choose = choose
        self._agent_fields = {*choose.usual.get("agent", ()), choose.named.get("agent")}
        self._is_wanted: dict[str, bool] = {}
        self._columns: dict[str, dict[int, Any]] = {}
        self._others = OtherColumns()
        self._nested_fields: list[str] = []
        self._stated: list[StatedFigure] = []

    def add(self, number: int, record: Record) -> None:
        """Take in one run. An empty object, or a line that sums up the runs, adds no row."""
        wanted = self._wanted_cells(record)
        may_be_summary = wanted.keys() <= self._agent_fields
        if not record or (may_be_summary and self._take_summary(record)):
            return
        row = len(self.numbers)
        for field, value in wanted.items():
            self._columns.setdefault(field, {})[row] = value
        for key, value in record.items():
            if isinstance(value, Mapping):
                for inner_key, inner_value in value.items():
                    self._others.add(row, f"{key}.{inner_key}", inner_value)
            else:
                self._others.add(row, key, value)
        if not self.numbers:
            self._nested_fields = nested_fields(record)
        self.numbers.append(number)

    def cells(self, source: str, shared: Any) -> Cells:
        """The cells of all that was added. ``shared`` fills a named field that no run has."""
        rows = range(len(self.numbers))
        columns = self._columns
        for field in self._choose.named.values():
            value = dig(shared, field)
            if value is not ABSENT and plain(field) not in map(plain, columns):
                columns[field] = dict.fromkeys(rows, value)
        # The fields that can't be chosen are there for the message, if a column is missing.
        unwanted = [key for key, is_wanted in self._is_wanted.items() if not is_wanted]
        nested = [field for field in self._nested_fields if not self._choose.wants(field)]
        header = list(dict.fromkeys([*columns, *unwanted, *nested]))

        positions = self._choose.positions(source, header)
        headers = {name: header[position] for name, position in positions.items()}
        chosen = {
            name: pd.Series(map(columns[field].get, rows), self.numbers, object)
            for name, field in headers.items()
        }
        others = {
            field: column
            for field, column in self._others.columns(len(rows)).items()
            if field not in headers.values() and self._choose.may_hold_condition(field)
        }
        stated = tuple(self._stated)
        return Cells(pd.DataFrame(chosen), headers, source, others=others, stated=stated)

    def _wanted_cells(self, record: Record) -> dict[str, Any]:
        wanted = {}
        for key, value in record.items():
            if key not in self._is_wanted:
                self._is_wanted[key] = self._choose.wants(str(key))
            if self._is_wanted[key]:
                wanted[key] = value
        for field in self._choose.named.values():
            value = dig(record, field)
            if value is not ABSENT:
                wanted[field] = value
        return wanted

    def _take_summary(self, record: Record) -> bool:
        """Keep the figures of a line that sums up the runs. Returns whether it is such a line."""
        stated = list(_stated_figures(record))
        self._stated += stated
        return bool(stated)


def _read_unchosen(document: Document, choose: Chooser, lists: Mapping[str, Keys]) -> Cells:
    """The runs of an object that holds lists, when the user has chosen none of them.

    Only lists that name tasks are taken for runs. Others may be of tool calls, or of tests.
    """
    source = str(document.path)
    columns = {
        name: _columns_of(dig(document.outline, f"{name}.0"), document, choose) for name in lists
    }
    usable = [name for name in lists if columns[name]]
    # A table of release dates has no tasks.
    needed = {"task_id"} if "task_id" in choose.usual else set()
    of_tasks = [name for name in usable if needed <= columns[name]]
    if not of_tasks:
        own_columns = _columns_of(document.outline, document, choose)
        if "task_id" in own_columns or (own_columns and not usable):
            return record_cells(source, document.records(), choose)  # The object is one run.
        if usable:
            raise _no_tasks(source, usable)

    # With no usable list, a first run may have ended in an error, and lack its outcome.
    names = of_tasks
    if not names:
        likeliest = max(lists, key=lambda name: _count_wanted_fields(document, name, choose))
        names = [likeliest]
    _check_every_outcome(source, names)
    chosen = [lists[name] for name in names]
    cells = _read_lists(document, choose, chosen)
    if not needed <= set(cells.frame):
        raise _no_tasks(source, names)
    return _apart_by_list(replace(cells, stated=_stated_beside(document.outline, chosen)))


def _columns_of(record: Record, document: Document, choose: Chooser) -> set[str]:
    """The columns that a run like this would give. None at all, if it lacks one that is needed."""
    named = [
        field
        for field in choose.named.values()
        if field == LIST_FIELD
        or dig(record, field) is not ABSENT
        or dig(document.outline, field) is not ABSENT
    ]
    try:
        return set(choose(list(dict.fromkeys([*record, *named]))))
    except NotAHeader:
        return set()


def _count_wanted_fields(document: Document, name: str, choose: Chooser) -> int:
    """How many wanted fields the first item of the named list has."""
    return sum(map(choose.wants, dig(document.outline, f"{name}.0")))


def _without_list_keys(cells: Cells) -> dict[str, pd.Categorical]:
    return {name: column for name, column in cells.others.items() if name != LIST_FIELD}


def _read_lists(document: Document, choose: Chooser, lists: list[Keys]) -> Cells:
    names = [".".join(keys) for keys in lists]
    source = f"{document.path}, {listing(names, 5)}"
    if len(lists) > MAX_LISTS:
        raise LongTaskError(
            f"{document.path} has runs in {len(lists):,} lists, and the limit is {MAX_LISTS}. "
            "Write them as one list, or one on each line"
        )
    if len(lists) == 1:
        records = document.records(*lists[0])
    else:
        records = enumerate(_runs_of_lists(document, lists), 1)
    cells = record_cells(source, records, choose, document.outline)
    note = f"{document.path}: the runs are the items of {listing(names, 5)}."
    return replace(cells, notes=(note,))


def _runs_of_lists(document: Document, lists: list[Keys]) -> Iterator[Any]:
    for keys in lists:
        for _, item in document.records(*keys):
            yield {LIST_FIELD: ".".join(keys), **item} if isinstance(item, Mapping) else item


def _apart_by_list(cells: Cells) -> Cells:
    """The cells with each run's list as its condition, unless the lists are only numbered.

    Lists with names may be of different agents. Numbered ones are batches or trials.
    """
    keys = cells.others.get(LIST_FIELD)
    if keys is None or len(keys.categories) < 2:
        return cells
    if all(name.rpartition(".")[2].isdecimal() for name in keys.categories):
        return cells
    frame = cells.frame.assign(condition=keys)
    headers = {**cells.headers, "condition": LIST_FIELD}
    return replace(cells, frame=frame, headers=headers, others=_without_list_keys(cells))


def _check_every_outcome(source: str, names: list[str]) -> None:
    """Refuse a list whose name, such as "failures", says that it has only one outcome."""
    for name in names:
        if _ONE_OUTCOME.fullmatch(plain(name.rpartition(".")[2])):
            raise LongTaskError(
                f"{source}: {name!r} seems to hold only the runs with one outcome. If the file's "
                f"lists hold all the runs between them, add --list '{EVERY_LIST}'"
            )


def _no_tasks(source: str, names: list[str]) -> LongTaskError:
    every = f", or --list '{EVERY_LIST}' for all of them" if len(names) > 1 else ""
    return LongTaskError(
        f"{source}: the items of {listing(names, 5)} name no tasks, so they may not be runs. If "
        f"they are, add --list {names[0]}{every}, or name the tasks with --column task_id=FIELD"
    )


def _stated_beside(outline: Record, lists: list[Keys]) -> tuple[StatedFigure, ...]:
    """The figures in the object that holds the lists of runs, if one object holds them all."""
    holders = {".".join(keys[:-1]) for keys in lists}
    if len(holders) > 1:
        return ()
    holder = holders.pop()
    return tuple(_stated_figures(dig(outline, holder) if holder else outline))


def _stated_figures(record: Record) -> Iterator[StatedFigure]:
    """The rates and counts at the top of an object, or in its "summary" or the like."""
    for keys, value in leaves(record):
        is_summary = len(keys) == 1 or (len(keys) == 2 and plain(keys[0]) in _SUMMARIES)
        if not is_summary or isinstance(value, bool) or not isinstance(value, int | float):
            continue
        if _STATED_RATE.fullmatch(plain(keys[-1])):
            yield StatedFigure(".".join(keys), value)
        elif _STATED_COUNT.fullmatch(plain(keys[-1])):
            yield StatedFigure(".".join(keys), value, is_count=True)
