"""How a table's header, and the wanted columns in it, are found."""

import functools
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...core.errors import LongTaskError
from .cells import listing, quote

HEADER_ROWS = 50
_LONGEST_HEADER = 500


class NotAHeader(LongTaskError):
    """A row can't be the header. ``matches`` is how many wanted columns it does have."""

    def __init__(self, message: str, matches: int) -> None:
        super().__init__(message)
        self.matches = matches


def plain(header: Any) -> str:
    """A header without its case, spaces and punctuation."""
    if header is None:
        return ""
    return _plain(str(header)[:_LONGEST_HEADER])  # A cell may be a transcript.


@functools.lru_cache(4096)
def _plain(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def _key(header: Any) -> Any:
    """What headers are compared by. One of punctuation alone, such as ``%``, stays as it is."""
    return plain(header) or header


class Chooser:
    """Says which position in a header holds each wanted column, or raises ``NotAHeader``.

    Args:
        usual: The headers that each column goes by. The first that a table has wins.
        required: The columns that a table must have.
        given: The user's own headers. None ignores a column.
        fix: How to supply a column that is missing.
    """

    def __init__(
        self,
        usual: Mapping[str, Sequence[str]],
        required: Sequence[str],
        given: Mapping[str, str | None] | None = None,
        fix: str = "Name it with --column {name}=HEADER",
    ) -> None:
        self.usual = usual
        self.required = required
        self.given = dict(given or {})
        self.named = {name: header for name, header in self.given.items() if header}
        self._fix = fix
        self._named_keys = {_key(header) for header in self.named.values()}

    def __call__(self, header: Sequence[Any]) -> dict[str, int]:
        positions = self._find(header, self.usual)
        self._check(header, positions, self.required)
        return positions

    def positions(self, source: str, header: Sequence[Any]) -> dict[str, int]:
        """Each wanted column's position, as from a call, but with the source named in any error."""
        try:
            return self(header)
        except NotAHeader as error:
            raise NotAHeader(f"{source}: {error}", error.matches) from error

    def wants(self, header: str) -> bool:
        """Whether a column of this name could be chosen."""
        usual_keys = (plain(name) for names in self.usual.values() for name in names)
        return _key(header) in self._named_keys or _key(header) in usual_keys

    def may_hold_condition(self, header: Any) -> bool:
        """Whether a column that wasn't chosen should be kept as one of `Cells.others`."""
        return False

    def missing(self, name: str, header: Iterable[Any], matches: int = 0) -> NotAHeader:
        """The error for a header that lacks this column."""
        sought = quote(self.named[name]) if name in self.named else " or ".join(self.usual[name])
        found = listing(filter(None, header))
        return NotAHeader(
            f"no column holds {name} (looked for {sought}; found {found}). "
            f"{self._fix.format(name=name)}",
            matches,
        )

    def _find(self, header: Sequence[Any], usual: Mapping[str, Sequence[str]]) -> dict[str, int]:
        """The position of each column that the header has, under the user's name or a usual one."""
        keys = [_key(cell) for cell in header]
        positions = {}
        for name, names in usual.items():
            if name in self.named:
                wanted = [_key(self.named[name])]
            elif name in self.given:
                wanted = []
            else:
                wanted = [key for key in map(plain, names) if key not in self._named_keys]
            present = [key for key in wanted if key in keys]
            if present:
                positions[name] = keys.index(present[0])
        return positions

    def _check(
        self, header: Sequence[Any], positions: Mapping[str, int], required: Sequence[str]
    ) -> None:
        """Refuse a header that lacks a named or required column, or has a chosen one twice."""
        for name in (*self.named, *required):
            if name not in positions:
                raise self.missing(name, header, len(positions))
        keys = [_key(cell) for cell in header]
        for name, position in positions.items():
            if keys.count(keys[position]) > 1:
                raise NotAHeader(
                    f"two columns are called {header[position]!r}, so {name} is unclear. "
                    "Rename one",
                    len(positions),
                )


@dataclass(frozen=True)
class HeaderRow:
    """A row that is, or comes nearest to being, the header.

    Attributes:
        reading: The delimiter or the sheet.
        matches: How many wanted columns it has.
        key_columns: How many of them are the agent and the length.
        problem: Why it can't be the header, if it can't.
    """

    reading: str
    number: int
    cells: Sequence[Any]
    matches: int
    key_columns: int = 0
    problem: NotAHeader | None = None

    @property
    def rank(self) -> tuple[int, int, int]:
        """Lowest for the row with most wanted columns, then the earliest, then the widest."""
        return -self.matches, self.number, -len(self.cells)


def find_header(
    source: str, readings: Mapping[str, Iterable[Sequence[Any]]], choose: Chooser
) -> list[HeaderRow]:
    """The header of each reading (a delimiter, or a sheet) that has as good a one as any.

    The header is the row that names the most columns, since a title or a cell may say "success".
    """
    best_rows = []
    for reading, rows in readings.items():
        start = enumerate(itertools.islice(rows, HEADER_ROWS), 1)
        tried = (_try_row(reading, number, row, choose) for number, row in start if any(row))
        best = min(tried, key=lambda row: row.rank, default=None)
        if best:
            best_rows.append(best)
    if not best_rows:
        raise LongTaskError(f"{source} has no header in its first {HEADER_ROWS} rows. Add one")

    # Then the readings are compared, first by whether they have the agent and the length.
    best_rows.sort(key=lambda row: (-row.key_columns, row.rank))
    headers = [row for row in best_rows if not row.problem]
    misses = [row for row in best_rows if row.problem]
    # A lone "success" is more likely a cell than a header, if an earlier row has other columns.
    is_doubtful = headers and misses and headers[0].matches == 1
    if not headers or (is_doubtful and misses[0].rank < headers[0].rank):
        nearest = misses[0]
        raise NotAHeader(f"{source}, row {nearest.number}: {nearest.problem}", nearest.matches)
    return [row for row in headers if row.key_columns == headers[0].key_columns]


def _try_row(reading: str, number: int, row: Sequence[Any], choose: Chooser) -> HeaderRow:
    try:
        positions = choose(row)
    except NotAHeader as problem:
        return HeaderRow(reading, number, row, problem.matches, problem=problem)
    key_columns = len(positions.keys() & {"agent", "length"})
    return HeaderRow(reading, number, row, len(positions), key_columns)
