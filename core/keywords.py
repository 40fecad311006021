"""Settings as people type them: ``KEY=VALUE``."""

import ast
import re
from collections.abc import Iterable
from typing import Any

from .errors import LongTaskError

MAX_CHARACTERS = 4000
_WORDS = {"true": True, "false": False, "none": None, "null": None}
_LITERAL = re.compile(r"[(\[]?[-+\d._eE, ]+[)\]]?|'[^']*'|\"[^\"]*\"")
_RANGE = re.compile(r"(\d{1,18})\.\.(\d{1,18})")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_BETWEEN_KEYWORDS = re.compile(r",(?=\s*[A-Za-z_]\w*=)")


def parse_value(text: str) -> Any:
    """A number, true, false, none, a pair such as ``2,48`` or ``2..48``, or else the text."""
    text = text.strip()
    if len(text) > MAX_CHARACTERS:
        raise LongTaskError(f"a setting may have up to {MAX_CHARACTERS:,} characters")
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    ends = _RANGE.fullmatch(text)
    if ends:
        return int(ends[1]), int(ends[2])
    if not _LITERAL.fullmatch(text):
        return text
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return text


def parse_keyword(text: str) -> tuple[str, Any]:
    """Split one ``KEY=VALUE``. Commas that may be separators of thousands are refused."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key.isidentifier():
        raise LongTaskError(f"write a setting as KEY=VALUE; got {text!r}")
    if _THOUSANDS.fullmatch(value):
        if ",0" in value:  # As in 1,000, which is no pair.
            raise LongTaskError(f"write {key} without commas, as {value.replace(',', '')}")
        if key == "length":  # Either a number or a pair would do.
            raise LongTaskError(
                f"the length {value} could be one number or a range. Write "
                f"{value.replace(',', '')}, or {value.replace(',', '..', 1)}"
            )
    return key, parse_value(value)


def parse_settings(texts: Iterable[str]) -> dict[str, Any]:
    """Several ``KEY=VALUE``, as a repeated ``--set`` gives them. A key may come only once."""
    settings: dict[str, Any] = {}
    for text in texts:
        key, value = parse_keyword(text)
        if key in settings:
            raise LongTaskError(f"the setting {key} is given twice. Give it once")
        settings[key] = value
    return settings


def parse_keywords(text: str) -> dict[str, Any]:
    """Parse ``a=1,b=2``. A comma belongs to the value unless another ``KEY=`` follows it."""
    return parse_settings(_BETWEEN_KEYWORDS.split(text)) if text else {}
