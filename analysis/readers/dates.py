"""Release dates, from YAML or from a table."""

import datetime as dt
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from dateutil import parser

from ...core.errors import LongTaskError, unknown
from . import values
from .cells import Cells, quote
from .headers import Chooser, plain
from .tables import read_table
from .text import check_size, lines

MAX_BYTES = 2**18
MAX_TABLE_BYTES = 2**26
MAX_NESTING = 8
_HEADERS = {
    "agent": ("agent", "alias", "model", "name", "model_version"),
    "date": ("release_date", "date", "released"),
}
_CHOOSE = Chooser(_HEADERS, list(_HEADERS), fix="Release dates need 'agent' and 'date'")
_ORDERS = ("dmy", "mdy")
_YAML_FIX = "Write a line like 'GPT-4o: 2024-05-13' for each agent"
_SPREADSHEET_DAY_0 = dt.date(1899, 12, 30)
_DEFAULTS = (dt.datetime(2001, 1, 1), dt.datetime(2002, 3, 3))
"""dateutil fills what a date lacks from a default, so only a whole date reads alike with both."""


def read_dates(
    path: str | Path, order: str | None = None, encoding: str = "utf-8-sig"
) -> dict[str, dt.date]:
    """Read agents' release dates.

    Args:
        path: YAML in which each agent's name has a date, or has a ``release_date`` under it, or a
            table with the columns ``agent`` and ``date``. An empty date is no date.
        order: ``"dmy"`` or ``"mdy"``, for a file in which 03/04/2024 could be either.
        encoding: That of the file.
    """
    path = Path(path)
    if order is not None and order not in _ORDERS:
        raise unknown("date order", order, _ORDERS)
    cells = _read_cells(path, encoding)
    codes, readings = values.each(cells, "date", _readings)
    orders = {order} if order else _orders_shown(readings)

    dates: dict[str, dt.date] = {}
    for position, agent in enumerate(values.labels(cells, "agent")):
        code = codes[position]
        if code < 0 or not readings[code]:
            continue
        if pd.isna(agent):
            problem = "the agent is missing. Fill it in, or delete the row"
            raise cells.error("agent", position, problem)
        date = _settled(readings[code], orders)
        if date is None:
            raise cells.error(
                "date",
                position,
                f"{quote(cells.frame['date'].iloc[position])} could be day first or month first, "
                "or differs in that from other rows. Write dates as 2024-05-13, or use "
                "--date-order dmy or mdy",
            )
        if dates.setdefault(agent, date) != date:
            problem = f"{agent!r} already has the date {dates[agent]}. Keep one"
            raise cells.error("date", position, problem)
    return dates


def _read_cells(path: Path, encoding: str) -> Cells:
    if not path.is_file():
        raise LongTaskError(f"{path} is not a file. Name a YAML or CSV file of release dates")
    if path.suffix.lower() in (".yaml", ".yml"):
        check_size(path, path.stat().st_size, MAX_BYTES)
        return _yaml_cells(path, "".join(lines(path, encoding)).replace("\u00a0", " "))
    check_size(path, path.stat().st_size, MAX_TABLE_BYTES)
    return read_table(path, _CHOOSE, encoding)


def _orders_shown(readings: list[dict[str, dt.date]]) -> set[str]:
    """The orders that some date can't be read without."""
    return {order for by_order in readings if len(by_order) == 1 for order in by_order}


def _settled(by_order: dict[str, dt.date], orders: set[str]) -> dt.date | None:
    """The date that a cell stands for, given the file's orders. None if that is unclear."""
    if len(orders) == 1:
        return by_order.get(next(iter(orders)))
    if len(by_order) == 2 and by_order["dmy"] == by_order["mdy"]:
        return by_order["dmy"]
    return None


def _yaml_cells(path: Path, text: str) -> Cells:
    """The names and dates in YAML.

    It reads nodes, not values: they keep line numbers, and keep the name 3.10 from becoming 3.1.
    """
    root = _compose(path, text)
    pairs = list(_under_date_keys(root, set()))
    if not pairs:
        # The names may all lie under one key, such as "date".
        entries = [entry for _, entry in root.value]
        has_one_section = len(entries) == 1 and isinstance(entries[0], yaml.MappingNode)
        pairs = entries[0].value if has_one_section else root.value
    numbers = []
    rows = []
    for name, date in pairs:
        number = name.start_mark.line + 1
        if not (isinstance(name, yaml.ScalarNode) and isinstance(date, yaml.ScalarNode)):
            raise LongTaskError(f"{path}, row {number} is not a name and a date. {_YAML_FIX}")
        numbers.append(number)
        rows.append((name.value, date.value))
    frame = pd.DataFrame(rows, numbers, ["agent", "date"], dtype=object)
    return Cells(frame, {"agent": "agent", "date": "date"}, str(path))


def _compose(path: Path, text: str) -> yaml.MappingNode:
    """The YAML's root node, once it is known to be a mapping that isn't nested too deep."""
    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if depth > MAX_NESTING:
                raise LongTaskError(f"{path} is nested over {MAX_NESTING} levels deep. {_YAML_FIX}")
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        problem = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise LongTaskError(f"{path} is not valid YAML ({problem}). {_YAML_FIX}") from error
    if not isinstance(root, yaml.MappingNode):
        raise LongTaskError(f"{path} doesn't map agents to dates. {_YAML_FIX}")
    return root


def _under_date_keys(node: yaml.Node, seen: set[int]) -> Iterator[tuple[yaml.Node, yaml.Node]]:
    """Each name that has a ``release_date`` or the like right under it, with that date."""
    if id(node) in seen:  # An alias can loop.
        return
    seen.add(id(node))
    for name, entry in node.value:
        if not isinstance(entry, yaml.MappingNode):
            continue
        fields = {
            plain(key.value): value
            for key, value in entry.value
            if isinstance(key, yaml.ScalarNode) and isinstance(value, yaml.ScalarNode)
        }
        dates = [fields[key] for key in map(plain, _HEADERS["date"]) if key in fields]
        if dates:
            yield name, dates[0]
        else:
            yield from _under_date_keys(entry, seen)


def _readings(cell: Any) -> dict[str, dt.date]:
    """The date if the day comes first and if the month does, where each is possible."""
    if isinstance(cell, dt.date):
        return dict.fromkeys(_ORDERS, dt.date(cell.year, cell.month, cell.day))
    text = values.label(cell)[:100]
    if text.casefold() in values.NULLS or text == "~":
        return {}
    if re.fullmatch(r"[3-6]\d{4}(\.\d+)?", text):  # A spreadsheet's count of days.
        return dict.fromkeys(_ORDERS, _SPREADSHEET_DAY_0 + dt.timedelta(int(text[:5])))
    try:
        return _written_readings(text)
    except (ValueError, OverflowError):
        raise ValueError(f"{quote(cell)} is not a whole date. Write it as 2024-05-13") from None


def _written_readings(text: str) -> dict[str, dt.date]:
    """As `_readings`, for a date in text. Raises ValueError unless it is a whole date."""
    numeric = re.search(r"(?<![\d./-])(\d\d?)\s*([./-])\s*(\d\d?)\s*[./-]\s*(\d+)", text)
    if not numeric:  # The year comes first, or the month has a name.
        return dict.fromkeys(_ORDERS, _parse(text, dayfirst=False))
    first, separator, second, year = numeric.groups()
    if separator == "-" and len(year) < 4:
        raise ValueError("24-05-13 may have its year at either end")
    # dateutil takes another order, in silence, where the one asked for gives no date.
    day_first = _parse(text, dayfirst=True)
    month_first = _parse(text, dayfirst=False)
    readings = {}
    if (day_first.day, day_first.month) == (int(first), int(second)):
        readings["dmy"] = day_first
    if (month_first.month, month_first.day) == (int(first), int(second)):
        readings["mdy"] = month_first
    if not readings:
        raise ValueError("it has no month")
    if separator == "." and "dmy" in readings:  # Those who write dots put the day first.
        return dict.fromkeys(_ORDERS, day_first)
    return readings


def _parse(text: str, dayfirst: bool) -> dt.date:
    dates = {
        parser.parse(text, default=default, dayfirst=dayfirst, ignoretz=True).date()
        for default in _DEFAULTS
    }
    is_whole = len(dates) == 1
    date = dates.pop()
    if not is_whole or not 1900 < date.year < 2200:
        raise ValueError("it lacks a day, a month or a year")
    return date
