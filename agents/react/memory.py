"""Memory systems: what one must offer, and one that ranks texts by their words."""

import copy
import re
import sqlite3
from abc import ABC, abstractmethod
from bisect import bisect_right
from itertools import accumulate, chain, islice, zip_longest
from typing import Any, Protocol

from ...core.errors import LongTaskError, whole_number

MAX_CHARS = 10**9
ACTION_LABEL = "Your action: "
_PIECE = re.compile(r".{1,400}$|.{100,399}[.!?] |.{1,400} |.{1,400}", re.MULTILINE)
_WORD = re.compile(r"[^\W_]+")
_INSERT = "INSERT INTO pieces(text, rowid) VALUES (?, ?)"
_COMMON_ROWS = 500
"""A word that is in more pieces is left out of a search. It would add little to the ranking, and
would make every search as slow as the career is long."""
_EARLIER = "(earlier task) "
"""Without it, a model would take a rule that ended with its task for one in force."""


class Memory(Protocol):
    """A memory system, for ``React(memory=...)`` and ``probe``. Each episode gets a fresh one.

    It may also have ``end_task()``, which is called once a task's feedback has been remembered.
    The probe reads two more: ``stored_chars()``, the size of all that it keeps, and
    ``is_context = True``, which says that it returns its whole context whatever the query.
    Any of its methods may be ``async``. For a budget to be held, it needs the attribute
    ``reports_usage = True``, and must pass any paid call of its own to ``report_usage``.
    """

    def remember(self, text: str) -> None:
        """Take an action and the observation after it. They come in order.

        ``React`` gives them as they leave the model's prompt, and the probe as they happen.
        """

    def recall(self, query: str) -> list[str]:
        """Texts to show the model.

        From ``React``, the query is the open requests and the latest observation. From the probe,
        it is the one request that wants a fact.
        """


class LineSearch(ABC):
    """A memory that keeps every line, and recalls those that a subclass ranks best for a query.

    Each line of the query gets an equal share, so that a long request can't crowd out a short one.
    The newest lines fill any places that are left. Long lines count as pieces of 400 characters.
    What is recalled is in the order in which it came.
    """

    reports_usage = True

    def __init__(self, count: int, max_chars: int | None) -> None:
        self.count = whole_number("count", count, 1, 1000)
        if max_chars is not None:
            max_chars = whole_number("max_chars", max_chars, 1, MAX_CHARS)
        self.max_chars = max_chars
        self._rows: dict[str, int] = {}
        """Each piece of text, oldest first, with a number that rises with time."""
        self._last_row = 0
        self._last_row_of_earlier_tasks = 0
        self._ranked: dict[str, list[str]] = {}
        """The last query's matches, line by line. The next query repeats most of those lines."""

    def remember(self, text: str) -> None:
        self._ranked = {}
        for piece in pieces_of(text):
            old_row = self._rows.pop(piece, None)  # A piece that comes again counts as new.
            self._last_row += 1
            self._rows[piece] = self._last_row
            self._index(piece, old_row)

    def recall(self, query: str) -> list[str]:
        self._ranked = {
            line: self._ranked[line] if line in self._ranked else self._matches(line)
            for line in pieces_of(query)[: self.count]
        }
        # The best match of each line of the query, then the second best of each, and so on.
        by_rank = chain.from_iterable(zip_longest(*self._ranked.values()))
        candidates = [text for text in by_rank if text is not None]
        candidates += islice(reversed(self._rows), self.count)
        chosen = self._that_fit(list(dict.fromkeys(candidates))[: self.count])
        chosen.sort(key=self._rows.__getitem__)
        return [self._labelled(text) for text in chosen]

    def end_task(self) -> None:
        self._last_row_of_earlier_tasks = self._last_row

    def stored_chars(self) -> int:
        return sum(map(len, self._rows))

    @abstractmethod
    def _index(self, piece: str, old_row: int | None) -> None:
        """Make the newest piece searchable. ``old_row`` is its row from before, if it had one."""

    @abstractmethod
    def _matches(self, line: str) -> list[str]:
        """The ``count`` pieces that fit this line best, the best first."""

    def _that_fit(self, best_first: list[str]) -> list[str]:
        """Drop the worst matches, until the rest are within ``max_chars``."""
        if self.max_chars is None:
            return best_first
        totals = list(accumulate(len(self._labelled(text)) for text in best_first))
        return best_first[: bisect_right(totals, self.max_chars)]

    def _labelled(self, text: str) -> str:
        return _EARLIER + text if self._rows[text] <= self._last_row_of_earlier_tasks else text


class Retrieval(LineSearch):
    """Recalls the lines that share most words with a query, by SQLite's BM25.

    Args:
        count: How many lines are recalled.
        max_chars: The most characters in a recall. The worst matches are dropped to fit.
    """

    def __init__(self, count: int = 60, max_chars: int | None = None) -> None:
        super().__init__(count, max_chars)
        self._database = _new_index()

    def _index(self, piece: str, old_row: int | None) -> None:
        if old_row is not None:
            self._database.execute("DELETE FROM pieces WHERE rowid = ?", [old_row])
        self._database.execute(_INSERT, [piece, self._rows[piece]])

    def _matches(self, line: str) -> list[str]:
        words = [f'"{word}"' for word in dict.fromkeys(_WORD.findall(line.lower()))]
        telling = [word for word in words if not self._is_common(word)]
        best = self._database.execute(
            "SELECT text FROM pieces WHERE pieces MATCH ? ORDER BY rank, rowid DESC LIMIT ?",
            [" OR ".join(telling or words) or '""', self.count],
        )
        return [text for (text,) in best]

    def _is_common(self, word: str) -> bool:
        """Whether the word is in more than ``_COMMON_ROWS`` pieces."""
        past_the_limit = self._database.execute(
            "SELECT 1 FROM pieces WHERE pieces MATCH ? LIMIT 1 OFFSET ?", [word, _COMMON_ROWS]
        )
        return past_the_limit.fetchone() is not None

    def __getstate__(self) -> dict[str, Any]:
        """SQLite's index can't be copied or pickled, so it is built again from the rows."""
        return {name: value for name, value in vars(self).items() if name != "_database"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._database = _new_index()
        self._database.executemany(_INSERT, self._rows.items())


def _new_index() -> sqlite3.Connection:
    database = sqlite3.connect(":memory:", check_same_thread=False)
    database.execute("CREATE VIRTUAL TABLE pieces USING fts5(text, tokenize=porter)")
    return database


def turn_text(action: str, observation: str) -> str:
    """What a memory is given of one turn. A task's first observation has no action."""
    return f"{ACTION_LABEL}{action}\n{observation}" if action else observation


def copy_of(memory: Memory, owner: str, fix: str) -> Memory:
    """A deep copy for ``owner``. ``fix`` ends the message if the memory can't be copied."""
    try:
        return copy.deepcopy(memory)
    except (TypeError, copy.Error) as error:
        raise LongTaskError(
            f"{owner} needs a memory of its own, and this one can't be copied ({error}). {fix}"
        ) from error


def pieces_of(text: str) -> list[str]:
    """The distinct lines of a text, with long ones cut up: between sentences, or else words."""
    storable = text.encode(errors="backslashreplace").decode()  # SQLite takes no lone surrogate.
    pieces = [piece.strip() for piece in _PIECE.findall(storable)]
    return list(dict.fromkeys(piece for piece in pieces if piece))
