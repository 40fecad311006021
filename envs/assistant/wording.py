"""The many wordings of a value: "March 14th" and "14 Mar" are both 14 March.

``canonical`` and ``finder`` look for a known value in a text's bare words. ``respelt`` and
``respelt_answer`` put any value into the world's own wording, and keep the text round it.
"""

import functools
import re
import unicodedata
from typing import Literal

from .tables import words

Wordings = tuple[str, ...]
"""One thing in each of its ordinary wordings, the world's own first."""
ValueType = Literal["code", "amount", "date", "name", "place", "choice"]

_UNITS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen"),
    "nineteen",
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_ORDINALS = (
    *("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth"),
    *("tenth", "eleventh", "twelfth", "thirteenth", "fourteenth", "fifteenth", "sixteenth"),
    *("seventeenth", "eighteenth", "nineteenth", "twentieth"),
)
_NUMBERS = {
    **{word: value for value, word in enumerate(_UNITS)},
    **{word: 10 * tens for tens, word in enumerate(_TENS, 2)},
    **{word: value for value, word in enumerate(_ORDINALS, 1)},
    "thirtieth": 30,
}
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)


def _one_of(choices: tuple[str, ...]) -> str:
    return f"(?:{'|'.join(choices)})\\b"


_DIGIT_WORD = _one_of((*_UNITS[1:10], *_ORDINALS[:9]))
_BELOW_100 = f"(?:{_one_of(_TENS)} {_DIGIT_WORD}|{_one_of(tuple(_NUMBERS))})"
_BELOW_1000 = f"(?:(?:a|{_BELOW_100}) hundred(?: (?:and )?{_BELOW_100})?|{_BELOW_100})"
_SPELT_NUMBER = re.compile(
    rf"\b(?:(?:a|{_BELOW_1000}) thousand(?: (?:and )?{_BELOW_1000})?|{_BELOW_1000})"
)
_MONTH = _one_of((*_MONTHS, *(month[:3] for month in _MONTHS), "sept"))


def _either_order(day: str) -> str:
    """One pattern for a day and a month, so that "17 March 18 August" doesn't hold March 18."""
    day_first = f"(?P<day>{day}) (?:of )?(?P<month>{_MONTH})"
    month_first = f"(?P<month_first>{_MONTH}){_SHORTENING_DOT}? (?:the )?(?P<day_last>{day})"
    return rf"\b(?:{day_first}|{month_first})"


_SHORTENING_DOT = r"(?:(?<=\b\w{3})(?<!may)\.|(?<=sept)\.)"
"""That of "Mar. 14", and not a full stop after a month's whole name."""
_DATE = re.compile(_either_order(r"\d\d?\b"))
_ORDINAL_ENDING = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b")
_POSSESSIVE = re.compile(r"['’]s\b")
_CURRENCY_CODE = re.compile(r"(?<=\d)(?=usd\b)|(?<=\busd)(?=\d)")


def _in_prose(pattern: str) -> re.Pattern[str]:
    """A pattern for text as it was written: in any case, with a hyphen for any space."""
    return re.compile(pattern.replace(" ", "[- ]"), re.IGNORECASE | re.ASCII)


_DIGIT = rf"(?:\d|{_one_of(_UNITS[:10])})"
_CODE_IN_GROUPS = _in_prose(
    rf"(?<![\w$-])(?:\d{{3}} \d{{3}}|\d\d(?: \d\d){{2}}|{_DIGIT}(?:,? {_DIGIT}){{5}})(?!\w|-\d)"
)
_SPELT_IN_PROSE = _in_prose(_SPELT_NUMBER.pattern)
_MOST_IN_PASSING = 10
"""A spelt number up to this is no amount. It is as in "one term" and "two changes ago"."""
_LARGE_NUMBER_WORDS = (*_UNITS[_MOST_IN_PASSING + 1 :], *_TENS, "hundred", "thousand")
_WHOLE_AMOUNT = r"(\d{1,3}(?:,\d{3}){1,3}|\d{1,12})(?:\.00?)?(?![.,]?\d)"
_DOLLARS = _in_prose(rf"\busd ?{_WHOLE_AMOUNT}|(?<![\w$.,]){_WHOLE_AMOUNT} ?(?:dollars|usd)\b")
_DATE_IN_PROSE = _in_prose(
    r"(?<![$:])(?<!\d-)"  # The day isn't the end of an amount, a time or another date.
    + _either_order(rf"\d\d?(?:st|nd|rd|th)?\b|{_BELOW_100}")
    + rf"(?P<year>{_SHORTENING_DOT}?,? (?:of )?20\d\d\b)?"
)
_NUMERIC_DATE = re.compile(r"\b(?:20\d\d[-/.])?(\d\d?)[-/.](\d\d?)(?:[-/.](?:20)?\d\d)?\b")
_DAY_AMONG_OTHERS = _in_prose(rf"\b{_one_of(_ORDINALS)}(?= or )|(?<= or the ){_one_of(_ORDINALS)}")
_HYPHENS = re.compile("[\u2010-\u2013]")


def canonical(text: str) -> str:
    """The text's words in lower case, with numbers in digits and dates as "14 march"."""
    text = unicodedata.normalize("NFKC", text).casefold()
    text = words(_CURRENCY_CODE.sub(" ", _POSSESSIVE.sub("", text)))
    text = _ORDINAL_ENDING.sub("", text)
    text = _SPELT_NUMBER.sub(lambda spelt: str(_value_of(spelt[0])), text)
    return _DATE.sub(_day_and_month, text)


@functools.lru_cache(4096)
def finder(wordings: Wordings, value_type: ValueType | None = None) -> re.Pattern[str]:
    """A pattern that finds any of these wordings in canonical text, as whole words."""
    forms = []
    for wording in map(canonical, wordings):
        if value_type == "code":  # As in "481 516", or read out digit by digit.
            forms.append(" ?".join(map(re.escape, wording.replace(" ", ""))))
        elif value_type == "date":
            forms += [re.escape(wording), *_numeric_dates(wording)]
        elif value_type == "choice":
            forms.append(_in_either_number(wording))
        else:
            forms.append(re.escape(wording) + "(?:e?s)?")
    return re.compile(rf"(?<![^ ])(?:{'|'.join(forms)})(?![^ ])")


@functools.lru_cache(512)
def respelt(text: str, value_type: ValueType) -> str:
    """The text with its codes as 481516, its amounts as $1,450 or its dates as 14 March.

    A date in digits or with a year stays as it is, since it may say when something was stored.
    """
    if value_type == "code":
        return _CODE_IN_GROUPS.sub(lambda code: canonical(code[0]).replace(" ", ""), text)
    if value_type == "amount":
        return _with_dollar_signs(text)
    if value_type == "date":
        return _DATE_IN_PROSE.sub(
            lambda date: date[0] if date["year"] else _day_and_month(date).title(), text
        )
    return text


def respelt_answer(text: str, wanted: str, value_type: ValueType) -> str:
    """An answer with its values in the world's own wording. In an answer, no date is a stamp."""
    text = _HYPHENS.sub("-", unicodedata.normalize("NFKC", text))
    if value_type == "date":
        text = _NUMERIC_DATE.sub(_numeric_as_day_and_month, text)
        text = _DATE_IN_PROSE.sub(_day_and_month, text)
        # So that "the third or fourth of March" shows two numbers.
        return _DAY_AMONG_OTHERS.sub(lambda day: canonical(day[0]), text)
    if value_type == "choice":
        return re.sub(rf"\b{_in_either_number(wanted)}\b", wanted, text, flags=re.IGNORECASE)
    if value_type == "name":
        is_surname_first = words(text).split()[::-1] == words(wanted).split()
        return wanted if is_surname_first else text
    return respelt(text, value_type)


def _with_dollar_signs(text: str) -> str:
    def in_digits(spelt: re.Match[str]) -> str:
        number = _value_of(words(spelt[0]))
        return str(number) if number > _MOST_IN_PASSING else spelt[0]

    def with_sign(dollars: re.Match[str]) -> str:
        return f"${int(words(dollars[1] or dollars[2])):,}"

    lower_case = text.lower()
    if any(word in lower_case for word in _LARGE_NUMBER_WORDS):  # The pattern is slow.
        text = _SPELT_IN_PROSE.sub(in_digits, text)
    return _DOLLARS.sub(with_sign, text)


def _numeric_as_day_and_month(date: re.Match[str]) -> str:
    """The month is taken to come first, unless that number is too great for one."""
    month, day = map(int, date.groups())
    if month > len(_MONTHS):
        month, day = day, month
    if not 1 <= month <= len(_MONTHS):
        return date[0]
    return f"{day} {_MONTHS[month - 1].title()}"


def _in_either_number(choice: str) -> str:
    """A pattern for a choice in the singular or the plural, such as cherry or cherries."""
    if choice.endswith("ies"):
        return re.escape(choice.removesuffix("ies")) + "(?:ies|ie|y)"
    return re.escape(choice.removesuffix("s")) + "(?:s|es|ses)?"


def _value_of(spelt: str) -> int:
    """The number that words such as "four hundred and fifty" stand for."""
    thousands = 0
    rest = 0
    for word in spelt.split():
        if word == "thousand":
            thousands = max(rest, 1) * 1000
            rest = 0
        elif word == "hundred":
            rest = max(rest, 1) * 100
        else:
            rest += _NUMBERS.get(word, 0)  # "a" and "and" add nothing.
    return thousands + rest


def _day_and_month(date: re.Match[str]) -> str:
    """A match of ``_either_order``, as "14 march"."""
    day = canonical(date["day"] or date["day_last"])
    month = (date["month"] or date["month_first"]).lower()
    (full_name,) = [name for name in _MONTHS if name.startswith(month)]
    return f"{int(day)} {full_name}"


def _numeric_dates(wording: str) -> list[str]:
    """Patterns for a canonical date as 2031-03-14, 3/14 and 14/3 are in canonical text."""
    day, _, month = wording.partition(" ")
    if month not in _MONTHS:
        return []
    number = _MONTHS.index(month) + 1
    # A time of day after it makes it a time stamp, which says when something was stored.
    forms = [rf"0?{number} 0?{day}(?! \d\d \d\d)"]
    if int(day) > len(_MONTHS):  # Otherwise 4/3 would be two different days.
        forms.append(f"{day} 0?{number}")
    return forms
