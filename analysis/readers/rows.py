"""The cells of a table, taken from its rows or from a data frame."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from ...core.errors import LongTaskError
from .cells import Cells, quote
from .conditions import OtherColumns, few_valued
from .headers import Chooser
from .text import check_rows

_UNIT = re.compile(
    r"[(\[].*[)\]]|[-–%$€£#]|m?s|secs?|seconds?|mins?|minutes?|h|hrs?|hours?|days?|steps?|tokens?"
    r"|usd|eur|count|units?:?|bool(ean)?|0/1|int|float|str|text",
    re.IGNORECASE,
)


def row_cells(
    source: str,
    header: Sequence[Any],
    rows: Iterable[tuple[int, Sequence[Any]]],
    choose: Chooser,
    delimiter: str = "",
) -> Cells:
    """Cells from the numbered rows below a header. ``delimiter`` is that of a text file."""
    positions = choose(header)
    other_positions = _other_positions(header, positions.values(), choose)
    others = OtherColumns()
    numbers: list[int] = []
    kept: list[list[Any]] = []
    for number, row in rows:
        if all(map(is_blank, row)) or row == header:  # Files joined end to end repeat the header.
            continue
        if not kept and _is_units(row):
            continue
        if delimiter:
            _check_width(f"{source}, row {number}", row, header, delimiter, "success" in positions)
        padded = [*row, *[None] * (len(header) - len(row))]
        for position in other_positions:
            others.add(len(kept), header[position], padded[position])
        numbers.append(number)
        kept.append([padded[position] for position in positions.values()])
        check_rows(source, len(kept))
    frame = pd.DataFrame(kept, numbers, list(positions), dtype=object)
    headers = {name: str(header[position]) for name, position in positions.items()}
    return Cells(frame, headers, source, delimiter, others=others.columns(len(kept)))


def frame_cells(frame: pd.DataFrame, choose: Chooser, source: str) -> Cells:
    header = list(frame.columns)
    positions = choose.positions(source, header)
    columns = {name: frame.iloc[:, position].array for name, position in positions.items()}
    chosen = pd.DataFrame(columns, copy=False)
    chosen.index = frame.index
    headers = {name: str(header[position]) for name, position in positions.items()}
    others = few_valued(
        (header[position], frame.iloc[:, position])
        for position in _other_positions(header, positions.values(), choose)
    )
    return Cells(chosen, headers, source, others=others)


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _other_positions(header: Sequence[Any], chosen: Iterable[int], choose: Chooser) -> list[int]:
    """The positions of the unchosen columns that may hold a condition."""
    taken = set(chosen)
    return [
        position
        for position, name in enumerate(header)
        if position not in taken and header.count(name) == 1 and choose.may_hold_condition(name)
    ]


def _is_units(row: Sequence[Any]) -> bool:
    """Whether the row only gives the columns' units, such as "minutes" or "%"."""
    return all(is_blank(cell) or _UNIT.fullmatch(str(cell).strip()) for cell in row)


def _check_width(
    place: str, row: Sequence[Any], header: Sequence[Any], delimiter: str, holds_runs: bool
) -> None:
    if not all(map(is_blank, row[len(header) :])):
        raise LongTaskError(
            f"{place} has {len(row)} cells and the header has {len(header)}. "
            f"Put quotes around any value that holds {delimiter!r}"
        )
    if holds_runs and len(row) == 1 and len(header) > 1:
        raise LongTaskError(f"{place} has only {quote(row[0])}, so it isn't a run. Delete it")
