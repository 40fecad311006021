"""Text files, opened to be read a piece at a time, and the limits on every kind of file."""

import zipfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from ...core.errors import LongTaskError

MAX_TEXT_BYTES = 16 * 2**30
MAX_RECORD_CHARS = 128 * 2**20
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_ROWS = 2_000_000
_SHRINK = "Keep only the columns needed, or save the table as Parquet"
_BYTE_ORDER_MARK = "\ufeff"


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    check_size(path, path.stat().st_size, MAX_TEXT_BYTES)
    try:
        file = path.open(encoding=encoding)
    except LookupError as error:
        raise LongTaskError(f"{error}. Name one like utf-8, utf-16 or cp1252") from error
    try:
        with file:
            if file.read(1) != _BYTE_ORDER_MARK:
                file.seek(0)
            yield file
    except UnicodeError as error:
        raise LongTaskError(
            f"{path} is not {encoding.removesuffix('-sig')} text ({error}). Save it as UTF-8, or "
            "name its encoding, as in --encoding cp1252 or --encoding utf-16. If it isn't text, "
            "export one row for each run as CSV, or as Parquet with a name that ends in .parquet"
        ) from error


def lines(path: Path, encoding: str) -> Generator[str, None, None]:
    with open_text(path, encoding) as file:
        while line := file.readline(MAX_RECORD_CHARS + 1):
            check_record(path, len(line))
            yield line


def check_record(path: Path, characters: int) -> None:
    if characters > MAX_RECORD_CHARS:
        raise LongTaskError(
            f"{path} has a row or a run of over {MAX_RECORD_CHARS:,} characters, which is the "
            "limit. Take its transcript out, or check that its quotes come in pairs"
        )


def check_size(path: Path, size: int, limit: int, fix: str = _SHRINK) -> None:
    if size > limit:
        raise LongTaskError(
            f"{path} holds {size / 2**20:,.1f} MiB, and the limit for this kind of file is "
            f"{limit / 2**20:,g} MiB. {fix}"
        )


def check_unpacked_size(path: Path) -> None:
    """Refuse a zip archive, such as a workbook, that would unpack to more than the limit."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    check_size(path, size, MAX_UNPACKED_BYTES)


def check_rows(source: object, rows: int) -> None:
    if rows > MAX_ROWS:
        raise LongTaskError(f"{source} has over {MAX_ROWS:,} rows. Save it as Parquet")
