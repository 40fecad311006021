"""A plain table, in any of the forms in which people save one."""

import csv
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...core.errors import LongTaskError
from . import documents
from .cells import Cells
from .headers import Chooser, find_header
from .json_tables import read_json
from .parquet import read_parquet
from .rows import row_cells
from .strangers import check_kind
from .text import MAX_RECORD_CHARS, lines
from .workbook import read_workbook

_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm")
SUFFIXES = (".csv", ".tsv", *documents.SUFFIXES, *_PARQUET, *_WORKBOOKS)
_DELIMITERS = ",;\t|"


def read_table(
    path: Path, choose: Chooser, encoding: str = "utf-8-sig", sheet: str | None = None
) -> Cells:
    suffix = path.suffix.lower()
    if suffix in _PARQUET:
        return read_parquet(path, choose)
    if suffix in _WORKBOOKS:
        return read_workbook(path, choose, sheet)
    check_kind(path)
    if suffix in documents.SUFFIXES:
        return read_json(documents.Document(path, encoding), choose)
    # The limit is the whole process's, and a transcript in a cell passes its default.
    usual_limit = csv.field_size_limit(MAX_RECORD_CHARS)
    try:
        return _read_delimited(path, encoding, choose)
    finally:
        csv.field_size_limit(usual_limit)


def _read_delimited(path: Path, encoding: str, choose: Chooser) -> Cells:
    """A table in text, parted by whichever delimiter gives the best header."""

    def rows(
        text: Iterable[str], delimiter: str, *, rows_above: int = 0, strict: bool = False
    ) -> Iterator[list[str]]:
        number = rows_above + 1
        try:
            for row in csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=strict):
                yield row
                number += 1
        except csv.Error as error:
            raise LongTaskError(
                f"{path}, row {number}: {error}. Check that its quotes come in pairs, and that "
                "the file is a table"
            ) from error

    readings = {delimiter: rows(lines(path, encoding), delimiter) for delimiter in _DELIMITERS}
    header = find_header(str(path), readings, choose)[0]
    delimiter = header.reading
    text = lines(path, encoding)
    for _ in itertools.islice(rows(text, delimiter), header.number):
        pass  # A title or a comment above the header may have quotes anywhere.
    body = rows(text, delimiter, rows_above=header.number, strict=True)
    return row_cells(str(path), header.cells, enumerate(body, header.number + 1), choose, delimiter)
