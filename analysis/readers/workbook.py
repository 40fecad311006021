"""A sheet of an xlsx workbook."""

import itertools
import warnings
import zipfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
)

from ...core.errors import LongTaskError, unknown
from .cells import Cells
from .headers import HEADER_ROWS, Chooser, HeaderRow, find_header
from .rows import is_blank, row_cells
from .text import check_unpacked_size


def read_workbook(path: Path, choose: Chooser, sheet: str | None) -> Cells:
    try:
        check_unpacked_size(path)
        sheets = _open_sheets(path, sheet)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise LongTaskError(
            f"{path} is not a readable workbook ({error}). Save it as xlsx, with no password"
        ) from error
    starts = {
        name: page.to_python(skip_empty_area=False, nrows=HEADER_ROWS)
        for name, page in sheets.items()
    }
    headers = find_header(str(path), starts, choose)
    if len(headers) > 1:
        raise LongTaskError(
            f"{path} has such a table on the sheets {[header.reading for header in headers]}. "
            "Choose one with --sheet, or put the rows on one sheet"
        )
    header = headers[0]
    rows = dict(_rows_below(sheets[header.reading], header.number))
    if _asks_to_be_calculated(path):
        _check_formulas(path, header, rows, choose(header.cells).values())
    cells = row_cells(f"{path}, sheet {header.reading!r}", header.cells, rows.items(), choose)
    if "success" in cells.frame and cells.frame["success"].map(is_blank).any():
        note = (
            f"{cells.source} has empty outcomes. A formula that was never calculated reads as "
            "empty too: if they are formulas, open the workbook in a spreadsheet and save it."
        )
        return replace(cells, notes=(note,))
    return cells


def _open_sheets(path: Path, only: str | None) -> dict[str, CalamineSheet]:
    with CalamineWorkbook.from_path(path) as book:
        names = [page.name for page in book.sheets_metadata if page.typ == SheetTypeEnum.WorkSheet]
        if only is not None and only not in names:
            raise unknown("sheet", only, names)
        wanted = names if only is None else [only]
        return {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in wanted}


def _rows_below(page: CalamineSheet, header_number: int) -> Iterator[tuple[int, list[Any]]]:
    """The numbered rows below the header. A cell that is merged down some rows stands in each."""
    rows: list[list[Any]] = page.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, column), (bottom, _) in page.merged_cell_ranges:
        if header_number <= top < len(rows) and column < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[column] = rows[top][column]
    for number, row in enumerate(rows[header_number:], header_number + 1):
        yield number, [cell.value if isinstance(cell, CellError) else cell for cell in row]


def _asks_to_be_calculated(path: Path) -> bool:
    """Whether the workbook has formulas, and leaves it to a spreadsheet to work them out.

    A program that writes formulas stores no results for them.
    """
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
        if "xl/workbook.xml" not in members:
            return False
        sheets = (archive.read(name) for name in members if name.startswith("xl/worksheets/"))
        is_asking = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        return is_asking and any(b"</f>" in sheet for sheet in sheets)


def _check_formulas(
    path: Path, header: HeaderRow, rows: Mapping[int, list[Any]], used: Collection[int]
) -> None:
    """Refuse formulas that read as empty or, as XlsxWriter leaves them, all as 0.

    calamine gives only results, so openpyxl is asked which cells hold formulas.
    """
    import openpyxl

    results = {}
    with (
        warnings.catch_warnings(action="ignore"),  # About styles, which don't matter here.
        closing(openpyxl.load_workbook(path, read_only=True)) as book,
    ):
        body = book[header.reading].iter_rows(min_row=header.number + 1)
        for cell in itertools.chain.from_iterable(body):
            if cell.data_type == "f" and cell.column - 1 in used:
                row = rows.get(cell.row)
                results[cell.coordinate] = row[cell.column - 1] if row else None
    are_zeros = all(result == 0 for result in results.values())
    for coordinate, result in results.items():
        if are_zeros or is_blank(result):
            raise LongTaskError(
                f"{path}, sheet {header.reading!r}, cell {coordinate} holds a formula that was "
                "never calculated. Open the workbook in a spreadsheet and save it, or write values "
                "in place of formulas"
            )
