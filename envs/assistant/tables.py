"""Where apps keep their state: searchable rows whose changes can be taken back."""

import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import count
from operator import itemgetter
from typing import Any

from ...core.calls import ToolError

PAGE_SIZE = 10
SCANNED_ROWS = 200

Row = dict[str, Any]
Change = tuple["Table", str, Row | None, Row | None]
"""A table, a key, the row before and the row after."""

ADDRESS = re.compile(r"[^\s@<>,;:]+@[^\s@<>,;:]+")
"""One email address, with nothing around it."""

_SEPARATOR = re.compile(r"[\W_]")
_ASCII_SEPARATORS = bytes(code if chr(code).isalnum() else ord(" ") for code in range(256))
NUMBER_STYLE = re.compile(r"(?<=\d),(?=\d{3}\b)|(?<=\d)\.00?\b")
WORD = re.compile(r"\d+\.\d+|[^\W_]+")


def words(value: object) -> str:
    """The form in which texts are compared: no case, punctuation or style of number."""
    text = str(value)
    if "." in text or "," in text:
        return " ".join(WORD.findall(NUMBER_STYLE.sub("", text.casefold())))
    return " ".join(_spaced(text).split())


def _spaced(text: str) -> str:
    """The text as searches see it: in lower case, with spaces for all but letters and digits."""
    text = text.casefold()
    if text.isascii():  # Ten times faster than the pattern.
        return text.encode().translate(_ASCII_SEPARATORS).decode()
    return _SEPARATOR.sub(" ", text)


def visible(row: Row) -> Row:
    return {name: value for name, value in row.items() if name[0] != "_"}


class Table:
    """Rows by key. A row is a dict that is replaced, never edited; ``_fields`` are not shown.

    Args:
        noun: What a row is called in errors. Its first letters start the ids.
        salt: Makes the ids differ between universes.
        journal: The list to which every change is added.
        key: The field that names a row.
        brief: The fields that a search shows. By default, all.
        order: The field by which a search sorts. ``-time`` is newest first.
    """

    def __init__(
        self,
        noun: str,
        salt: int,
        journal: list[Change],
        *,
        key: str = "id",
        brief: Sequence[str] = (),
        order: str = "",
    ) -> None:
        self.noun, self.key = noun, key
        self.rows: dict[str, Row] = {}
        self._salt, self._journal, self._brief, self._order = salt, journal, brief, order or key
        self._ids: dict[str, str] = {}
        self._taken: set[str] = set()
        self._texts: dict[str, str] = {}
        self._index: dict[str, set[str]] | None = None
        self._stale: set[str] = set()

    def new_id(self, subject: str) -> str:
        """An unused id that follows from ``subject``.

        Asking again gives the same id until a row has it. So a scenario knows the id that a write
        will get, and a write that is undone and made again gets it back.
        """
        for occurrence in count():
            label = f"{subject}#{occurrence}"
            if not (key := self._ids.get(label, "")):
                number = zlib.crc32(label.encode(), self._salt)
                while (key := f"{self.noun[:2]}{100_000 + number % 9_900_000}") in self._taken:
                    number += 1
                self._ids[label] = key
                self._taken.add(key)
            if key not in self.rows:
                break
        return key

    def get(self, key: str) -> Row:
        """The row, or a ``ToolError`` that the agent sees."""
        if (row := self.rows.get(key)) is None:
            raise ToolError(f"no {self.noun} has the {self.key} {key[:80]!r}")
        return row

    def put(self, row: Row) -> Row:
        key = row[self.key]
        self._journal.append((self, key, self.rows.get(key), row))
        self.rows[key] = row
        self._stale.add(key)
        return row

    def update(self, key: str, /, **fields: Any) -> Row:
        return self.put(self.get(key) | fields)

    def remove(self, key: str) -> None:
        self._journal.append((self, key, self.get(key), None))
        self.restore(key, None)

    def restore(self, key: str, row: Row | None) -> None:
        """Set or drop a row without a journal entry."""
        if row is None:
            del self.rows[key]
        else:
            self.rows[key] = row
        self._stale.add(key)

    def find(self, query: str) -> list[Row]:
        """Every row that holds all the words of ``query``."""
        keys = self._matching(_spaced(query).split())
        field = self._order.lstrip("-")
        rows = [self.rows[key] for key in keys]
        return sorted(rows, key=itemgetter(field, self.key), reverse=field != self._order)

    def page(self, rows: Sequence[Row], page: int) -> Row:
        """One page of rows, in brief, as a tool's result."""
        shown = rows[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
        items = [{name: row[name] for name in self._brief} or visible(row) for row in shown]
        more = {"next_page": page + 1} if page * PAGE_SIZE < len(rows) else {}
        return {"found": len(rows), "items": items, **more}

    def search(self, query: str, page: int = 1) -> Row:
        return self.page(self.find(query), page)

    def _matching(self, terms: list[str]) -> Collection[str]:
        """The keys of the rows that hold every term. Only a large table repays an index."""
        texts = self._texts
        for key in self._stale:
            old = texts.pop(key, "")
            if (row := self.rows.get(key)) is not None:
                values = [str(value) for name, value in row.items() if name[0] != "_"]
                texts[key] = _spaced(f" {' '.join(values)} ")
            if self._index is not None:
                self._reindex(self._index, key, old)
        self._stale.clear()
        if self._index is None and len(texts) > SCANNED_ROWS:
            self._index = defaultdict(set)
            for key in texts:
                self._reindex(self._index, key, "")
        keys: Collection[str] = texts
        if self._index is not None and terms:
            keys = min([self._index.get(term, set()) for term in terms], key=len)
        for term in terms:
            word = f" {term} "
            keys = [key for key in keys if word in texts[key]]
        return keys

    def _reindex(self, index: dict[str, set[str]], key: str, old_text: str) -> None:
        for term in old_text.split():
            index[term].discard(key)
        for term in self._texts.get(key, "").split():
            index[term].add(key)


def roll_back(changes: Sequence[Change]) -> None:
    for table, key, before, _ in reversed(changes):
        table.restore(key, before)


def still_stand(changes: Sequence[Change]) -> bool:
    """Whether nothing has touched these rows since."""
    latest = {(table, key): after for table, key, _, after in changes}
    return all(table.rows.get(key) is after for (table, key), after in latest.items())
