"""Turning cells into names and numbers. What could mean two things is refused, not guessed."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .cells import Cells, quote

NULLS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-", "–", "—", "\\n"}
GRADES = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0}
"""Inspect's correct, partial, incorrect and no answer."""
_OUTCOMES = {
    **dict.fromkeys(("true", "t", "yes", "y", "pass", "passed", "success", "correct"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "fail", "failed", "failure", "incorrect"), 0.0),
    **dict.fromkeys(("wahr", "vrai", "verdadero"), 1.0),  # As spreadsheets write TRUE abroad.
    **dict.fromkeys(("falsch", "faux", "falso"), 0.0),
}
_INVISIBLE = re.compile("[\x00\u200b\ufeff]|\x1b\\[[0-9;]*m")  # The last colours a terminal.
_ODD_SPACE = re.compile("[\u00a0\u202f\u2009]")
_LONGEST_NUMBER = 100


def _number_pattern(point: str, thousands: str) -> re.Pattern[str]:
    """Matches a number such as -1,234.5e3 that has these marks. Spaces or ' may group too."""
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+)"
    point = re.escape(point)
    return re.compile(rf"[+-]?(?:{whole}(?:{point}\d*)?|{point}\d+)(?:e[+-]?\d+)?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def clean(text: str) -> str:
    """Text without the differences that can't be seen."""
    text = _INVISIBLE.sub("", _ODD_SPACE.sub(" ", text))
    return unicodedata.normalize("NFC", text.strip()).encode(errors="replace").decode()


def each(cells: Cells, name: str, convert: Callable[[Any], Any]) -> tuple[np.ndarray, list[Any]]:
    """Convert each distinct cell once. Returns each row's code, or −1 for null, and the results.

    A ValueError from ``convert`` is raised anew with the cell's row and column.
    """
    try:
        codes, distinct = pd.factorize(cells.frame[name])
    except (TypeError, NotImplementedError):
        raise _not_single_values(cells, name) from None
    converted = []
    for code, cell in enumerate(distinct):
        try:
            converted.append(convert(cell))
        except (ValueError, OverflowError) as error:
            raise cells.error(name, int(np.argmax(codes == code)), str(error)) from None
    return codes, converted


def _not_single_values(cells: Cells, name: str) -> Exception:
    """The error for the column's first cell that holds a list or an object."""
    column = cells.frame[name]
    position = int(np.argmin([pd.api.types.is_scalar(cell) for cell in column]))
    cell = column.iloc[position]
    part = next(iter(cell), "FIELD") if isinstance(cell, dict) else 0
    return cells.error(
        name,
        position,
        f"{quote(cell)} is not a single value. Name a part of it, as in "
        f"--column {name}={cells.headers[name]}.{part}",
    )


def label(cell: Any) -> str:
    """A cell as a name. A spreadsheet may have made the name 7 into the number 7.0."""
    if isinstance(cell, Decimal):
        cell = float(cell)
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return clean(str(cell))


def labels(cells: Cells, name: str, nulls: Collection[str] = ("",)) -> pd.Categorical:
    codes, names = each(cells, name, label)
    return categories(codes, names, nulls)


def categories(codes: np.ndarray, names: Sequence[str], nulls: Collection[str]) -> pd.Categorical:
    """The name of each code. Names may repeat, and the code −1 is null."""
    distinct = pd.Categorical([None if name.casefold() in nulls else name for name in names])
    new_code_of = np.append(distinct.codes, -1)  # The last is for the code −1.
    return pd.Categorical.from_codes(new_code_of[codes], dtype=distinct.dtype)


def repeated(name: str, rows: int) -> pd.Categorical:
    """A column with the same name in every row."""
    return pd.Categorical.from_codes(np.zeros(rows, np.int8), pd.Index([clean(name)]))


def hashes(column: pd.Series) -> pd.arrays.IntegerArray:
    """Hashes of ids that are only ever compared. Millions of them would not fit as text."""
    if column.dtype == object:
        column = column.map(label, na_action="ignore")
    text = column.astype("string")
    hashed = pd.util.hash_pandas_object(text, index=False, categorize=False).to_numpy()
    blank = text.isna() | text.str.lower().isin(NULLS)
    return pd.arrays.IntegerArray(hashed.view(np.int64), blank.to_numpy(bool))


def decimal_marks(cells: Cells, names: Iterable[str]) -> set[str]:
    """The decimal marks that some cell of these columns can't be read without."""
    marks: set[str] = set()
    for name in names:
        if pd.api.types.is_numeric_dtype(cells.frame[name]):
            continue
        _, texts = each(cells, name, lambda cell: cell if isinstance(cell, str) else "")
        for text in texts:
            readings = _readings(clean(text).casefold())
            if len(readings) == 1:
                marks.update(readings)
    return marks


def numbers(cells: Cells, name: str, marks: set[str], fix: str) -> np.ndarray:
    """A column as floats. ``marks`` settles 1,234 and 1.234 if it holds just one mark."""
    column = cells.frame[name]
    if pd.api.types.is_numeric_dtype(column):
        if isinstance(column.dtype, np.dtype) and column.dtype.kind != "b":
            return column.to_numpy()
        return column.to_numpy(np.float64, na_value=np.nan)
    usual_mark = "," if cells.delimiter == ";" else "."
    words = _outcome_words(cells) if name == "success" else {}

    def convert(cell: Any) -> float:
        if isinstance(cell, Real | Decimal | np.bool_):
            return float(cell)
        if isinstance(cell, timedelta):
            raise ValueError(f"{cell} is a duration. Write the column as numbers, such as minutes")
        text = clean(cell).casefold() if isinstance(cell, str) else "?"
        if text in NULLS:
            return math.nan
        if text in words:
            return words[text]

        # By decimal mark, what the text is worth. Where they differ, other cells may settle it.
        readings = _readings(text)
        if not readings:
            wanted = "true, false or a number" if name == "success" else "a number"
            raise ValueError(f"{quote(cell)} is not {wanted}. {fix}")
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        if len(marks) == 1:
            return readings[next(iter(marks))]
        if not marks and usual_mark in text:
            return readings[usual_mark]
        raise ValueError(
            f"{quote(cell)} could be {readings['.']:g} or {readings[',']:g}. "
            "Say which with --decimal . or --decimal ,"
        )

    codes, converted = each(cells, name, convert)
    value_of_code = np.append(np.array(converted, float), np.nan)  # The last is for the code −1.
    return value_of_code[codes]


def as_scores(column: pd.Categorical) -> np.ndarray | None:
    """A column that wasn't chosen, as scores. None unless all its cells are verdicts or 0 to 1."""
    scores = []
    for name in column.categories:
        text = name.casefold()
        as_number = min(_readings(text).values(), default=math.nan)
        score = _OUTCOMES.get(text, as_number)
        if text not in NULLS and not 0 <= score <= 1:
            return None
        scores.append(score)
    return np.array([*scores, math.nan])[column.codes]


def _outcome_words(cells: Cells) -> dict[str, float]:
    """The words that score a run. P is partial credit beside C or I, and a pass beside F."""
    _, seen = each(cells, "success", lambda cell: label(cell).casefold())
    has_grades = "c" in seen or "i" in seen
    has_fails = "f" in seen
    if has_grades and not has_fails:
        return _OUTCOMES | GRADES
    if has_fails and not has_grades:
        return _OUTCOMES | {"p": 1.0}
    return _OUTCOMES


def _readings(text: str) -> dict[str, float]:
    """What the text is worth with a decimal point and with a decimal comma, where it can be."""
    if len(text) >= _LONGEST_NUMBER:
        return {}
    text = text.replace("−", "-").removeprefix("'").strip("$€£ ")
    scale = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").rstrip()
    readings = {}
    for mark, pattern in _NUMBER.items():
        if pattern.fullmatch(text):
            ungrouped = re.sub(rf"[^\de+\-{mark}]", "", text)
            readings[mark] = float(ungrouped.replace(",", ".")) / scale
    return readings
