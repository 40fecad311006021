"""Where apps keep their state: searchable rows whose changes can be taken back."""

import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from operator import itemgetter
from typing import Any

from ...core.calls import ToolError

PAGE_SIZE = 10
SCANNED_ROWS = 200
"""A table with more rows than this repays an index."""

Row = dict[str, Any]
Change = tuple["Table", str, Row | None, Row | None]
"""A table, a key, the row before and the row after."""

ADDRESS = re.compile(r"[^\s@<>,;:]+@[^\s@<>,;:]+")
"""One email address, with nothing around it."""

_SEPARATOR = re.compile(r"[\W_]")
_ASCII_SEPARATORS = bytes(code if chr(code).isalnum() else ord(" ") for code in range(256))
NUMBER_STYLE = re.compile(r"(?<=\d),(?=\d{3}\b)|(?<=\d)\.00?\b")
"""What "1,250.00" has and "1250" hasn't."""
WORD = re.compile(r"\d+\.\d+|[^\W_]+")


def words(value: object) -> str:
    """The form in which texts are compared: no case, punctuation or style of number."""
    text = str(value)
    if "." in text or "," in text:  # Only then can it hold a number such as 1,250.50.
        return " ".join(WORD.findall(NUMBER_STYLE.sub("", text.casefold())))
    return " ".join(_spaced(text).split())


def _spaced(text: str) -> str:
    """The text as searches see it: in lower case, with spaces for all but letters and digits."""
    text = text.casefold()
    if text.isascii():  # Ten times faster than the pattern.
        return text.encode().translate(_ASCII_SEPARATORS).decode()
    return _SEPARATOR.sub(" ", text)


def visible(row: Row) -> Row:
    """The row without the fields whose names start with an underscore."""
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
        self.noun = noun
        self.key = key
        self.rows: dict[str, Row] = {}
        self._salt = salt
        self._journal = journal
        self._brief = brief
        self._sort_field = order.lstrip("-") or key
        self._sorts_descending = order.startswith("-")
        self._id_by_label: dict[str, str] = {}
        self._ids_given: set[str] = set()
        self._texts: dict[str, str] = {}
        """What a search sees of each row."""
        self._keys_by_word: dict[str, set[str]] | None = None
        """The inverted index. None until the table has more than ``SCANNED_ROWS`` rows."""
        self._changed_keys: set[str] = set()
        """The rows whose texts are out of date. They are made anew at the next search."""

    def new_id(self, subject: str) -> str:
        """An unused id that follows from ``subject``.

        Asking again gives the same id until a row has it. So a scenario knows the id that a write
        will get, and a write that is undone and made again gets it back.
        """
        occurrence = 0
        while True:
            label = f"{subject}#{occurrence}"
            key = self._id_by_label.get(label) or self._give_id(label)
            if key not in self.rows:
                return key
            occurrence += 1

    def _give_id(self, label: str) -> str:
        """Hash the label to six or seven digits, and count on from there while the id is taken."""
        number = zlib.crc32(label.encode(), self._salt)
        while True:
            key = f"{self.noun[:2]}{100_000 + number % 9_900_000}"
            if key not in self._ids_given:
                break
            number += 1
        self._id_by_label[label] = key
        self._ids_given.add(key)
        return key

    def get(self, key: str) -> Row:
        """The row, or a ``ToolError`` that the agent sees."""
        if key not in self.rows:
            raise ToolError(f"no {self.noun} has the {self.key} {key[:80]!r}")
        return self.rows[key]

    def put(self, row: Row) -> Row:
        key = row[self.key]
        self._journal.append((self, key, self.rows.get(key), row))
        self.rows[key] = row
        self._changed_keys.add(key)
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
        self._changed_keys.add(key)

    def find(self, query: str) -> list[Row]:
        """Every row that holds all the words of ``query``."""
        rows = [self.rows[key] for key in self._keys_holding(_spaced(query).split())]
        rows.sort(key=itemgetter(self._sort_field, self.key), reverse=self._sorts_descending)
        return rows

    def page(self, rows: Sequence[Row], page: int) -> Row:
        """One page of rows, in brief, as a tool's result."""
        shown = rows[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
        result = {"found": len(rows), "items": [self._in_brief(row) for row in shown]}
        if page * PAGE_SIZE < len(rows):
            result["next_page"] = page + 1
        return result

    def search(self, query: str, page: int = 1) -> Row:
        return self.page(self.find(query), page)

    def _in_brief(self, row: Row) -> Row:
        if not self._brief:
            return visible(row)
        return {name: row[name] for name in self._brief}

    def _keys_holding(self, terms: list[str]) -> Collection[str]:
        """The keys of the rows that hold every term as a whole word."""
        if self._changed_keys:
            self._refresh_texts()
        texts = self._texts
        keys: Collection[str] = texts
        if self._keys_by_word is not None and terms:
            # Only the rows that hold the rarest term need be read.
            keys = min([self._keys_by_word.get(term, set()) for term in terms], key=len)
        for term in terms:
            whole_word = f" {term} "
            keys = [key for key in keys if whole_word in texts[key]]
        return keys

    def _refresh_texts(self) -> None:
        """Bring the changed rows' texts up to date, and the index, which a large table gets."""
        for key in self._changed_keys:
            old_text = self._texts.pop(key, "")
            if key in self.rows:
                values = [str(value) for name, value in self.rows[key].items() if name[0] != "_"]
                self._texts[key] = _spaced(f" {' '.join(values)} ")
            if self._keys_by_word is not None:
                self._reindex(self._keys_by_word, key, old_text)
        self._changed_keys.clear()
        if self._keys_by_word is None and len(self._texts) > SCANNED_ROWS:
            self._keys_by_word = defaultdict(set)
            for key in self._texts:
                self._reindex(self._keys_by_word, key, old_text="")

    def _reindex(self, keys_by_word: dict[str, set[str]], key: str, old_text: str) -> None:
        for word in old_text.split():
            keys_by_word[word].discard(key)
        for word in self._texts.get(key, "").split():
            keys_by_word[word].add(key)


def roll_back(changes: Sequence[Change]) -> None:
    """Put the rows back as they were before these changes."""
    for table, key, before, _ in reversed(changes):
        table.restore(key, before)


def still_stand(changes: Sequence[Change]) -> bool:
    """Whether nothing has touched these rows since."""
    latest = {(table, key): after for table, key, _, after in changes}
    return all(table.rows.get(key) is after for (table, key), after in latest.items())
