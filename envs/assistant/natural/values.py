"""The values of facts: how they are drawn, their other wordings, and how a text shows one."""

import re
from collections import defaultdict, deque
from functools import cache

from ..rng import Rng
from ..universe import Universe
from ..wording import Wordings
from .lexicon import FactSort, lexicon_of
from .subjects import FactSubject

_MONTHS = (
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
)
_DAYS = 28
_ORDINAL_ENDINGS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd"}
_YEARS = (2031, 2032)
"""No date is told with a year, but a reader may add the world's own, or the next."""
_RECENT_VALUES = 12
"""Fewer than any choice has options."""
_PATTERNS = {
    "code": r"\b\d{6}\b",
    "amount": r"\$\d+(?:,\d{3})*",
    "date": rf"\b\d\d? (?:{'|'.join(_MONTHS)})\b",
}


class ValueSupply:
    """Draws values. One sort's latest values for one matter all differ, whoever it belongs to."""

    def __init__(self, universe: Universe) -> None:
        self._universe = universe
        self._recent: dict[tuple[str, str], deque[str]] = defaultdict(_no_values_yet)

    def draw(self, rng: Rng, subject: FactSubject) -> str:
        sort = subject.sort
        recent = self._recent[subject.slot]
        value = self._any_value(rng, sort)
        while value in recent:
            value = self._any_value(rng, sort)
        recent.append(value)
        return value

    def _any_value(self, rng: Rng, sort: FactSort) -> str:
        match sort.type:
            case "code":
                return str(rng.between(100_000, 999_999))
            case "amount":
                return f"${rng.between(*sort.range):,}"
            case "date":
                return f"{rng.between(1, _DAYS)} {rng.pick(_MONTHS)}"
            case "name":
                return self._universe.new_name()
            case _:
                return rng.pick(options_of(sort, self._universe.split))


def _no_values_yet() -> deque[str]:
    return deque(maxlen=_RECENT_VALUES)


def options_of(sort: FactSort, split: str) -> tuple[str, ...]:
    """Every value of a place or a choice. Other sorts have too many to list."""
    return lexicon_of(split).towns if sort.type == "place" else sort.options


def wordings_of(sort: FactSort, value: str) -> Wordings:
    """The value, and its ordinary other wordings."""
    if sort.type == "amount":
        return value, value.removeprefix("$").replace(",", "")
    if sort.type != "date":
        return (value,)
    day, month = value.split()
    ordinal = day + _ORDINAL_ENDINGS.get(int(day), "th")
    wordings = []
    for name in (month, month[:3]):
        wordings += [f"{day} {name}", f"{name} {day}", f"{ordinal} {name}", f"{name} {ordinal}"]
    wordings.append(f"{ordinal} of {month}")
    wordings += [f"{year}-{_MONTHS.index(month) + 1:02}-{int(day):02}" for year in _YEARS]
    return tuple(dict.fromkeys(wordings))


def pattern_of(sort: FactSort, universe: Universe) -> re.Pattern[str]:
    """Finds the values of a sort, as the world writes them."""
    if sort.type in _PATTERNS:
        return re.compile(_PATTERNS[sort.type])
    if sort.type == "name":
        return _name_pattern(tuple(universe.words["first_names"]))
    options = "|".join(options_of(sort, universe.split))
    return re.compile(rf"\b(?:{options})\b", re.IGNORECASE)


@cache
def _name_pattern(first_names: tuple[str, ...]) -> re.Pattern[str]:
    """A full name, unless it is an owner's, as in "Ann Berg's sofa"."""
    return re.compile(rf"\b(?:{'|'.join(first_names)}) [A-Z][A-Za-z-]+\b(?!'s|-)")
