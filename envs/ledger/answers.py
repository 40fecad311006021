"""Finding the one answer in a reply: a list of balances, written in any ordinary way.

A reply is cut into symbols, each of one kind, and lists are then patterns of kinds.

=====  ===============================================================
``L``  An account's letter
``N``  A whole number
``M``  A mark that the answer follows, such as "Answer:" or ``\\boxed``
``H``  A hedge, such as "or"
``W``  Any other word, or an operator
=====  ===============================================================

A line break is a kind too. Punctuation, markup and words such as "is" are passed over.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ...core.text_env import estimate_tokens
from .books import Balances

_MINUS = r"\-\u2010-\u2013\u2212\uff0d"
_NEGATIVE = rf"[{_MINUS}\u2014]|minus |negative "
_TOUCHING_SIGN = rf"(?<![\w)])(?:\+|[{_MINUS}]|minus |negative )"
"""Straight after a letter or a digit, a dash is a separator."""
_SIGN_AFTER_EQUALS = rf"(?<==) ?[{_MINUS}\u2014][ *]{{0,2}}"
"""Only there is a long dash, or one that stands apart, sure to be a sign."""
_SIGN = rf"(?:{_TOUCHING_SIGN}|{_SIGN_AFTER_EQUALS})(?:\\?[$€£])?"
_DIGITS = r"\d{1,9}"
_GROUPED_DIGITS = r"\d{1,3}(?:(?:,|\{,\}|\\,|['_\u00a0\u2009\u202f])\d{3}){1,2}"
_AFTER_ITS_LETTER = r"(?:(?<=\b[a-z][=:])|(?<=\b[a-z]: )|(?<=\b[a-z] = ))"
_SPACED_DIGITS = _AFTER_ITS_LETTER + r"\d{1,3}(?: \d{3}){1,2}"
_WORD_END = r"(?![^\W_])"
_TERM = r"\d[\d,]{0,12} ?"
_SUM = rf"(?:{_SIGN})?(?:{_TERM}[+{_MINUS}] ?){{1,30}}{_TERM}(?:=|→|->)"
"""A sum that leads up to a balance, as in ``A = 500 - 58 = 442``."""
_MARKS = (
    r"\\boxed(?!\{(?:[a-z] ?= ?)?-?\d+(?:,\d{3})?\})",  # A box round one balance is markup.
    r"<answer>",
    rf"(?<!previous )(?<!prior )(?<!last )answers?(?: \d(?=:))?{_WORD_END}",
)
_HEDGES = (
    r"(?:or|either|vs|versus|if|unless|else|otherwise|alternatively)\b",
    r"(?:maybe|perhaps|possibly|probably|could|may|might)\b",
    r"(?:option|candidate|alternative|possibility|guess)\b",
    r"[±≠≤≥]|\+/-",
    r"(?<=\d)\+|(?<=\d )(?:\+ |to (?=\d))",  # A sum that is left undone, or a range.
)
_PASSED_OVER = (
    _SUM,
    rf"(?:{_SIGN})?{_TERM}(?:→|->)(?= ?[{_MINUS}]?\d)",  # The old balance in "A: 500 -> 442".
    r"\((?:was [^()]{1,12}|unchanged|no change)\)",
    r"[a-z](?: ?\+ ?[a-z]\b){1,25}",  # A check of the total, "A+B+C".
    r"^ *\d+[.)] (?=\S)",  # The number of an item in a list.
    r"\\(?:begin|end)(?:\{\w+\})+|\\[a-z]+|</?[a-z]+/?>|```[a-z]+|[-=]>|^>",  # Markup.
    r"['\u2019]s\b|a balance\b|new (?=[a-z] ?=)",
    r"(?:is|are|has|have|holds|equals|ends|stays|remains|becomes)\b",
    r"(?:now|and|with|at|of|the|accounts?|balances?|dollars|usd|euros|units)\b",
)
_END_OF_REASONING = "</think>"


def _symbol_pattern(digits: str) -> re.Pattern[str]:
    """Matches one symbol, in a group that is named for its kind. The first kind to fit wins."""
    kinds = {
        "M": "|".join(_MARKS),
        "passed": "|".join(_PASSED_OVER),
        "N": rf"(?:{_SIGN})?(?:{digits})(?:\.0+)?{_WORD_END}(?!\.\d)",
        "L": rf"[a-z]{_WORD_END}",
        "H": "|".join(_HEDGES),
        "W": r"step \d+(?: of \d+)?(?=[:.])|[^\W_]+(?:\.\d+)?|[<>+]",
        "newline": r"\n",
    }
    pattern = "|".join(f"(?P<{kind}>{form})" for kind, form in kinds.items())
    return re.compile(pattern, re.IGNORECASE | re.MULTILINE)


# "1,204" is one number, unless no answer can be read that way, as in the list "512,498".
# Failing both, "C=1 204" is one number.
_SYMBOL_PATTERNS = (
    _symbol_pattern(f"{_GROUPED_DIGITS}|{_DIGITS}"),
    _symbol_pattern(_DIGITS),
    _symbol_pattern(f"{_SPACED_DIGITS}|{_DIGITS}"),
)
_RUN = re.compile(r"(?:L\n?N\n*)+|(?:L{2,26}\n*)?(?:N\n*)+")
"""Letters and numbers in pairs, or numbers in a row, perhaps under their letters."""
_AFTER_A_LIST = (
    r"N",  # "C=3/4"
    r"W*H[WH]*L?N",  # "C=3, though it could be 4"
    r"\n+W?H+W?N",  # "or 4", on a later line
    r"\n+W?H[WH]*LN",  # "It may be that C=4", on a later line
    r"\n*LN",  # A further balance straight away
    r"\n+N\n*$",  # A last number, on a line of its own
)
_HEDGED_AFTER = re.compile("|".join(_AFTER_A_LIST))
_HEDGED_BEFORE = re.compile(r"N\n*W?H+$")
"""What comes before a list in "A=9 or A=1, B=2"."""
_MARKED_BALANCE = re.compile(r"M\n*L?N")
_AMOUNT = re.compile(r"(?<!H)N")
"""A number that shows working, as the one in "Option 2" doesn't."""
_NEAR = 8
"""How many symbols before a list its mark or a hedge may stand."""


class StatedAnswer(NamedTuple):
    balances: Balances
    start: int
    """Where it begins in the reply, with its mark if it has one."""
    tokens: int
    """Its estimated length, without any sums in it. The rest of the reply is working."""


class _BalanceList(NamedTuple):
    """A list with every balance, and its place among the reply's symbols."""

    balances: Balances
    start: int
    end: int
    is_marked: bool


def read_answer(reply: str, names: str) -> StatedAnswer | None:
    """The answer for these accounts, or None if the reply holds none or several."""
    as_asked = _asked_form(names).fullmatch(reply)
    if as_asked is not None:  # The usual reply, which needs no search.
        balances = dict(zip(names, map(int, as_asked.groups()), strict=True))
        return StatedAnswer(balances, 0, estimate_tokens(reply))
    for pattern in _SYMBOL_PATTERNS:
        answer = _Symbols(reply, names, pattern).answer()
        if answer is not None:
            return answer
    return None


@cache
def _asked_form(names: str) -> re.Pattern[str]:
    return re.compile("Answer: " + ", ".join(f"{name}=(-?{_DIGITS})" for name in names))


class _Symbols:
    """A reply as matches, and as a string with one character for the kind of each."""

    def __init__(self, reply: str, names: str, pattern: re.Pattern[str]) -> None:
        self._reply = reply
        self._names = names
        reasoning_end = max(reply.rfind(_END_OF_REASONING), 0)  # Drafts before it are no answers.
        matches = pattern.finditer(reply, reasoning_end)
        self._matches = [each for each in matches if each.lastgroup != "passed"]
        self._kinds = "".join(map(self._kind_of, self._matches))

    def answer(self) -> StatedAnswer | None:
        """The last list, unless the reply offers another beside it. Earlier ones may be working."""
        lists: list[_BalanceList] = []
        for run in _RUN.finditer(self._kinds):
            lists += self._lists_in(run.start(), run.end(), separators=("\n\n", "\n"))
        if not lists or self._has_rival(lists):
            return None
        last = lists[-1]
        first_symbol = self._kinds.rindex("M", 0, last.start) if last.is_marked else last.start
        start = self._matches[first_symbol].start()
        written = self._reply[start : self._matches[last.end - 1].end()]
        return StatedAnswer(last.balances, start, estimate_tokens(re.sub(_SUM, "", written)))

    def _has_rival(self, lists: list[_BalanceList]) -> bool:
        """Whether the reply hedges its last list, offers another, or goes on working after it."""
        last = lists[-1]
        before = self._kinds[: last.start]
        after = self._kinds[last.end :]
        if _HEDGED_AFTER.match(after) or _HEDGED_BEFORE.search(before[-_NEAR:]):
            return True
        others = [each for each in lists if each.balances != last.balances]
        if any(each.is_marked for each in others) or _MARKED_BALANCE.search(after):
            return True
        if any(each.is_marked for each in lists):
            return False

        # With no mark, working must stand between another list and this one, and none after it.
        if "LN" in after:
            return True
        if not others:
            return False
        between = before[others[-1].end :]
        since_working = _AMOUNT.split(between)[-1]
        return "H" in since_working or not between.strip("\n")

    def _lists_in(
        self, start: int, end: int, separators: tuple[str, ...]
    ) -> Iterator[_BalanceList]:
        """This run if it is a whole list, or else its paragraphs or lines that are."""
        kinds = self._kinds[start:end].rstrip("\n")
        balances = self._balances_in(start, start + len(kinds))
        if balances is not None:
            is_marked = self._kinds[max(start - _NEAR, 0) : start].rstrip("\n").endswith("M")
            yield _BalanceList(balances, start, start + len(kinds), is_marked)
        elif separators:
            separator = separators[0]
            for part in kinds.split(separator):
                yield from self._lists_in(start, start + len(part), separators[1:])
                start += len(part) + len(separator)

    def _balances_in(self, start: int, end: int) -> Balances | None:
        """What these symbols state, if that is one number for each account."""
        if self._kinds.count("N", start, end) != len(self._names):
            return None
        symbols = self._matches[start:end]
        letters = [each[0].upper() for each in symbols if each.lastgroup == "L"]
        numbers = [_value(each[0]) for each in symbols if each.lastgroup == "N"]
        if letters and "".join(sorted(letters)) != self._names:
            return None
        return dict(sorted(zip(letters or self._names, numbers, strict=True)))

    def _kind_of(self, match: re.Match[str]) -> str:
        if match.lastgroup == "newline":
            return "\n"
        if match.lastgroup == "L" and match[0].upper() not in self._names:
            return "W"
        return str(match.lastgroup)


def _value(number: str) -> int:
    whole, _, _ = number.partition(".")
    size = int(re.sub(r"\D", "", whole))
    return -size if re.search(_NEGATIVE, number.lower()) else size
