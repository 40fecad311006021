"""Settings as people type them: ``KEY=VALUE``."""

import ast
import re
from collections.abc import Iterable
from typing import Any

from .errors import LongTaskError

MAX_CHARACTERS = 4000
_WORDS = {"true": True, "false": False, "none": None, "null": None}
_BETWEEN_KEYWORDS = re.compile(r",(?=\s*[A-Za-z_]\w*=)")


def parse_value(text: str) -> Any:
    """A number, true, false, none, a pair such as ``2,48`` or ``(2, 48)``, or else the text."""
    text = text.strip()
    if len(text) > MAX_CHARACTERS:
        raise LongTaskError(f"a setting may have up to {MAX_CHARACTERS:,} characters")
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if not re.fullmatch(r"[(\[]?[-+\d._eE, ]+[)\]]?|'[^']*'|\"[^\"]*\"", text):
        return text
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return text


def parse_keyword(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip().isidentifier():
        raise LongTaskError(f"write a setting as KEY=VALUE; got {text!r}")
    return key.strip(), parse_value(value)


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
    """``a=1,b=2``. A comma belongs to the value unless another ``KEY=`` follows it."""
    return parse_settings(_BETWEEN_KEYWORDS.split(text)) if text else {}
