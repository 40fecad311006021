"""Values whose form doesn't show their type: a bare number, a name in lower case, a numeric date.

One may be a candidate, or else an id, a score or a time stamp. What tells them apart is the words
that it is given in: a candidate has those of the wanted value, or none.
"""

import calendar
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...envs.assistant.questions import NeededValue
from ...envs.assistant.wording import Wordings, respelt_answer

FILLERS = frozenset(
    [
        *("a", "an", "the", "or", "and", "it", "is", "s", "was", "be", "could", "may", "might"),
        *("maybe", "perhaps", "possibly", "either", "also", "else", "1", "of", "value", "values"),
        *("candidate", "candidates", "option", "options", "guess", "dollars", "usd"),
    ]
)
"""The words that a list of candidates may have between them."""

_BOOKKEEPING = re.compile(
    r"#\d+|\d+%|[\[(][\d/-]+[\])]|^\d+[.:)](?!\d)"  # #3, 87%, [17] and a list's numbering
    r"|(?:\d{4}-\d\d-\d\d[ T])?\d\d?:\d\d[\d:.+]*"  # A time, with its date
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# These patterns read canonical text.
_NUMBER = re.compile(r"(?<![^ ])\d+(?![^ ])")
_MONTH = "|".join(calendar.month_name[1:]).lower()
_DATE = re.compile(rf"\b(?:\d\d? (?:{_MONTH})(?: 20\d\d)?|(?:20\d\d )?\d\d? \d\d?)\b")
_WORD = re.compile(r"\w+")
_MOST_IN_PASSING = 10
"""Canonical text has "one" and "second" in digits too."""
_MOST_DIGITS = 9


class Lookalike(NamedTuple):
    text: str
    clause: int
    start: int
    lead: frozenset[str]
    """The words of its clause since the lookalike before it, less the fillers."""
    trail: frozenset[str]
    """Likewise those after it, if it is the last in its clause."""


def without_bookkeeping(text: str, need: NeededValue) -> str:
    """The text less the numbers whose punctuation shows that they are no values."""
    text = _BOOKKEEPING.sub(" ", text)
    return text if need.value_type == "date" else _ISO_DATE.sub(" ", text)


def lookalikes_in(clauses: Sequence[str], need: NeededValue) -> Iterator[Lookalike]:
    """All in these canonical clauses that would be a hit, if it were the needed value."""
    for index, clause in enumerate(clauses):
        matches = _matches(clause, need)
        end = 0
        for found in matches:
            lead = frozenset(clause[end : found.start()].split())
            end = found.end()
            trail = frozenset(clause[end:].split() if found is matches[-1] else ())
            yield Lookalike(found[0], index, found.start(), lead - FILLERS, trail - FILLERS)


def wordings_of(lookalike: str, need: NeededValue) -> Wordings:
    """The world's own wording of it, case aside, and its own. Empty if it can be no such value."""
    if need.value_type == "date":
        date = respelt_answer(lookalike.replace(" ", "-"), "", "date")
        return (date, lookalike) if " " in date else ()
    if not lookalike.isdecimal():
        return (lookalike,)
    if len(lookalike) > _MOST_DIGITS or int(lookalike) <= _MOST_IN_PASSING:
        return ()
    return (f"{int(lookalike):,}", lookalike) if need.value_type == "amount" else (lookalike,)


def _matches(clause: str, need: NeededValue) -> list[re.Match[str]]:
    if need.pattern is None:
        return []
    if need.value_type in ("amount", "code"):
        return list(_NUMBER.finditer(clause))
    if need.value_type == "date":
        return list(_DATE.finditer(clause))
    if need.value_type == "name":
        names = re.finditer(need.pattern.pattern, clause, re.IGNORECASE)
        return [name for name in names if FILLERS.isdisjoint(name[0].split())]
    return [word for word in _WORD.finditer(clause) if _is_option(word[0], need.pattern)]


def _is_option(word: str, options: re.Pattern[str]) -> bool:
    """Whether the word is one of these, in the singular or the plural."""
    forms = (word, f"{word}s", word.removesuffix("s"), word.removesuffix("y") + "ies")
    return any(options.fullmatch(form) for form in forms)
