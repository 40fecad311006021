"""Memory systems for ``React``: what one must offer, and one that ranks texts by their words."""

import copy
import re
import sqlite3
from itertools import chain, islice, zip_longest
from typing import Any, Protocol

from ...core.errors import LongTaskError, whole_number

_PIECE = re.compile(r".{1,400}$|.{1,400} |.{1,400}", re.MULTILINE)
_EARLIER = "(earlier task) "
"""Without it, a model would take a rule that ended with its task for one in force."""


class Memory(Protocol):
    """A memory system, for ``React(memory=...)``. Each episode starts with a fresh one.

    It may also have ``end_task()``, which is called once a task's feedback has been remembered.
    Any of its methods may be ``async``. For a budget to be held, it needs the attribute
    ``reports_usage = True``, and must pass any paid call of its own to ``report_usage``.
    """

    def remember(self, text: str) -> None:
        """Take an action and the observation after it, as they leave the model's prompt.

        That is when they are cut to make room, or when their task ends. They come in order.
        """

    def recall(self, query: str) -> list[str]:
        """Texts to show the model. ``query`` is the open requests and the latest observation."""


class Retrieval:
    """Recalls the lines that fit a query best, by SQLite's BM25, in the order in which they came.

    Each line of the query gets an equal share, so that a long request can't crowd out a short one.
    The newest lines fill any places that are left. Long lines count as pieces of 400 characters.

    Args:
        count: How many lines are recalled.
    """

    def __init__(self, count: int = 60) -> None:
        self.count = whole_number("count", count, 1, 1000)
        self._rows: dict[str, int] = {}
        """Each piece of text, oldest first, with its row in the index."""
        self._last_row = 0
        self._last_row_of_earlier_tasks = 0
        self._ranked: dict[str, list[str]] = {}
        """The last query's matches, line by line. The next query repeats most of those lines."""
        self._index = sqlite3.connect(":memory:", check_same_thread=False)
        self._index.execute("CREATE VIRTUAL TABLE pieces USING fts5(text, tokenize=porter)")

    def remember(self, text: str) -> None:
        self._ranked = {}
        for piece in _pieces(text):
            old_row = self._rows.pop(piece, None)  # A piece that comes again counts as new.
            if old_row is not None:
                self._index.execute("DELETE FROM pieces WHERE rowid = ?", [old_row])
            self._last_row += 1
            self._rows[piece] = self._last_row
            self._index.execute(
                "INSERT INTO pieces(rowid, text) VALUES (?, ?)", [self._last_row, piece]
            )

    def recall(self, query: str) -> list[str]:
        self._ranked = {line: self._matches(line) for line in _pieces(query)[: self.count]}
        # The best match of each line of the query, then the second best of each, and so on.
        by_rank = chain.from_iterable(zip_longest(*self._ranked.values()))
        candidates = [text for text in by_rank if text is not None]
        candidates += islice(reversed(self._rows), self.count)
        chosen = list(dict.fromkeys(candidates))[: self.count]
        chosen.sort(key=self._rows.__getitem__)
        return [self._labelled(text) for text in chosen]

    def end_task(self) -> None:
        self._last_row_of_earlier_tasks = self._last_row

    def _labelled(self, text: str) -> str:
        return _EARLIER + text if self._rows[text] <= self._last_row_of_earlier_tasks else text

    def _matches(self, line: str) -> list[str]:
        if line in self._ranked:
            return self._ranked[line]
        words = dict.fromkeys(re.findall(r"[^\W_]+", line.lower()) or [""])
        best = self._index.execute(
            "SELECT text FROM pieces WHERE pieces MATCH ? ORDER BY rank, rowid DESC LIMIT ?",
            [" OR ".join(f'"{word}"' for word in words), self.count],
        )
        return [text for (text,) in best]

    def __reduce__(self) -> tuple[Any, ...]:
        """SQLite's index can't be copied or pickled, so it is built again from the rows."""
        state = (self._rows.copy(), self._last_row, self._last_row_of_earlier_tasks)
        return type(self), (self.count,), state

    def __setstate__(self, state: tuple[dict[str, int], int, int]) -> None:
        self._rows, self._last_row, self._last_row_of_earlier_tasks = state
        self._index.executemany("INSERT INTO pieces(text, rowid) VALUES (?, ?)", self._rows.items())


def copy_of(memory: Memory, owner: str, fix: str) -> Memory:
    """A deep copy for ``owner``. ``fix`` ends the message if the memory can't be copied."""
    try:
        return copy.deepcopy(memory)
    except (TypeError, copy.Error) as error:
        raise LongTaskError(
            f"{owner} needs a memory of its own, and this one can't be copied ({error}). {fix}"
        ) from error


def _pieces(text: str) -> list[str]:
    """The distinct lines of a text, with long ones cut up."""
    storable = text.encode(errors="backslashreplace").decode()  # SQLite takes no lone surrogate.
    pieces = [piece.strip() for piece in _PIECE.findall(storable)]
    return list(dict.fromkeys(piece for piece in pieces if piece))
