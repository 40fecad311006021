"""One form for the many wordings of a value: "March 14th" and "14 Mar" are both "14 march"."""

import functools
import re
import unicodedata

from ...envs.assistant.questions import ValueType, Wordings
from ...envs.assistant.tables import words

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
_MONTH = "(" + "|".join(f"{month}|{month[:3]}" for month in _MONTHS) + r"|sept)\b"
_DAY_FIRST = re.compile(rf"\b(\d\d?) (?:of )?{_MONTH}")
_MONTH_FIRST = re.compile(rf"\b{_MONTH} (?:the )?(\d\d?)\b")
_ORDINAL_ENDING = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b")
_POSSESSIVE = re.compile(r"['’]s\b")
_CURRENCY_CODE = re.compile(r"(?<=\d)(?=usd\b)|(?<=\busd)(?=\d)")


def canonical(text: str) -> str:
    """The text's words in lower case, with numbers in digits and dates as "14 march"."""
    text = unicodedata.normalize("NFKC", text).casefold()
    text = words(_CURRENCY_CODE.sub(" ", _POSSESSIVE.sub("", text)))
    text = _ORDINAL_ENDING.sub("", text)
    text = _SPELT_NUMBER.sub(lambda spelt: str(_value_of(spelt[0])), text)
    if _DAY_FIRST.search(text):
        return _DAY_FIRST.sub(lambda date: _date(date[1], date[2]), text)
    return _MONTH_FIRST.sub(lambda date: _date(date[2], date[1]), text)


@functools.lru_cache(4096)
def finder(wordings: Wordings, value_type: ValueType | None = None) -> re.Pattern[str]:
    """A pattern that finds any of these wordings in canonical text, as whole words."""
    forms = []
    for wording in map(canonical, wordings):
        if value_type == "code":  # As in "481 516", or read out digit by digit.
            forms.append(" ?".join(map(re.escape, wording.replace(" ", ""))))
        elif value_type == "date":
            forms += [re.escape(wording), *_numeric_dates(wording)]
        else:
            forms.append(re.escape(wording) + "(?:e?s)?")
    return re.compile(rf"(?<![^ ])(?:{'|'.join(forms)})(?![^ ])")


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


def _date(day: str, month: str) -> str:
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
