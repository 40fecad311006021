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
        self._added = self._in_earlier_tasks = 0
        self._ranked: dict[str, list[str]] = {}
        """The last query's matches, line by line. The next query repeats most of those lines."""
        self._index = sqlite3.connect(":memory:", check_same_thread=False)
        self._index.execute("CREATE VIRTUAL TABLE pieces USING fts5(text, tokenize=porter)")

    def remember(self, text: str) -> None:
        self._ranked = {}
        for piece in _pieces(text):
            self._index.execute("DELETE FROM pieces WHERE rowid = ?", [self._rows.pop(piece, 0)])
            self._rows[piece] = self._added = self._added + 1
            self._index.execute(
                "INSERT INTO pieces(rowid, text) VALUES (?, ?)", [self._added, piece]
            )

    def recall(self, query: str) -> list[str]:
        self._ranked = {line: self._matches(line) for line in _pieces(query)[: self.count]}
        in_turn = filter(None, chain.from_iterable(zip_longest(*self._ranked.values())))
        found = dict.fromkeys(chain(in_turn, islice(reversed(self._rows), self.count)))
        rows = sorted((self._rows[text], text) for text in islice(found, self.count))
        return [_EARLIER * (row <= self._in_earlier_tasks) + text for row, text in rows]

    def end_task(self) -> None:
        self._in_earlier_tasks = self._added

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
        return type(self), (self.count,), (self._rows.copy(), self._added, self._in_earlier_tasks)

    def __setstate__(self, state: tuple[dict[str, int], int, int]) -> None:
        self._rows, self._added, self._in_earlier_tasks = state
        self._index.executemany("INSERT INTO pieces(text, rowid) VALUES (?, ?)", self._rows.items())


def _pieces(text: str) -> list[str]:
    found = _PIECE.findall(text.encode(errors="backslashreplace").decode())
    return list(dict.fromkeys(filter(None, map(str.strip, found))))


def fresh_memory(given: Any) -> Memory:
    """What a class or function makes, or a deep copy of an object: episodes must share nothing."""
    if isinstance(given, type) or (callable(given) and not hasattr(given, "recall")):
        memory = given()
    else:
        try:
            memory = copy.deepcopy(given)
        except (TypeError, copy.Error) as error:
            raise LongTaskError(
                f"each episode needs a memory of its own, and this one can't be copied ({error}). "
                "Pass a class or function that makes an empty one"
            ) from error
    if not all(callable(getattr(memory, name, None)) for name in ("remember", "recall")):
        raise LongTaskError(
            f"a memory needs remember(text) and recall(query), which {type(memory).__name__} lacks"
        )
    return memory
