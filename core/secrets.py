"""Keeping keys out of everything that is printed or stored.

``blank`` finds the secrets in settings, by their names and their shapes. ``redact`` removes the
secrets that are known, from the environment or from ``blank``, from any other text.
"""

import os
import re
from collections.abc import Mapping
from typing import Any

_SECRET_VARIABLE = re.compile(
    r"(?:KEYS?|TOKEN|SECRETS?|PASSWORD|CREDENTIALS?)(?![A-Z])(?!.*_(?:NAME|PATH|FILE|DIR)$)",
    re.IGNORECASE,
)
"""Not ``TOKENIZER`` or ``KEY_FILE``, whose values may be what tells two agents apart."""
_SHORTEST = 8
"""A shorter value is a placeholder or a setting, and blanking it would spoil ordinary text."""

_ALWAYS_SECRET = re.compile(
    r"""(?:
        (?:^|_)(?:pass|pwd|auth|bearer|cookie|signature|sig)
        | ^token | password | passwd | passphrase | secret | credentials? | authorization
        | (?:api|access|secret|private|auth|license)_?keys?
        | (?:api|access|auth|bearer|refresh|session|hf|hub)_?token
    )$""",
    re.VERBOSE,
)
_PERHAPS_SECRET = re.compile(r"(?:key|token)$")
"""Such as ``openai_key`` and ``sort_key``. The value tells which of the two it is."""
_ORDINARY_VALUE = re.compile(r"(?:[a-z]{1,12}[_. ]?){1,2}|<.*>|\[.*\]")
"""One or two lower-case words, or a tokenizer's special token such as ``<s>`` or ``[PAD]``."""
_KEY_SHAPE = re.compile(
    r"(?<![\w-])(?:(?:sk-|xai-|gsk_|hf_|gh[pos]_|github_pat_|AIza)(?=[\w-]*[A-Z\d])[\w-]{20,}"
    r"|AKIA[A-Z\d]{16})|(?<=Bearer )[\w.~+/=-]{8,}"
)
"""A well-known provider's key, or a bearer token. These are secrets under any name."""
_URL_PASSWORD = re.compile(r"(?P<start>://[^/\s:@]*:)(?P<value>[^/\s]+)(?=@)")
_URL_PARAMETER = re.compile(r"(?<=[?&])(?P<start>(?P<name>[\w-]+)=)(?P<value>[^&#\s,]+)")
_KEYWORD = re.compile(r"(?<![\w?&-])(?P<name>[A-Za-z_][\w-]*) *= *")
_KEYWORD_VALUE = re.compile(r".*?(?=,\s*[A-Za-z_]\w*=|$)", re.DOTALL)
"""As ``parse_keywords`` reads it: a comma belongs to the value unless ``KEY=`` follows."""
_QUOTED_ENTRY = re.compile(
    r"""(?P<start>["'](?P<name>[\w-]+)["'] *: *(?P<quote>["']))(?P<value>.*?)(?=(?P=quote))"""
)
_BLANKED = re.compile(r"\[[\w-]+\]")
_SECRET_LOOKING_VALUE = "a long secret: 0"
"""It stands in for a value that is gone, so that the setting's name alone decides."""

_given: dict[str, str] = {}
"""From each secret that ``add_secret`` was given to its name."""


def add_secret(value: str, name: str = "key") -> None:
    """Have ``redact`` blank a value that no environment variable holds."""
    _given[value] = name


def blank(settings: Any) -> Any:
    """A copy of settings that is fit to store or show, with ``[NAME]`` for each secret.

    They may be nested mappings and lists, or text such as ``mine:Agent:api_key=KEY``. From then on,
    ``redact`` in this process knows the secrets too.
    """
    if isinstance(settings, str):
        return _blank_text(settings)
    if isinstance(settings, Mapping):
        return {name: _blank_setting(str(name), value) for name, value in settings.items()}
    if type(settings) in (list, tuple):
        return type(settings)(blank(item) for item in settings)
    return settings


def holds_blank(settings: Any) -> bool:
    """Whether ``blank`` took a secret out of these stored settings, so that they lack a value."""
    if isinstance(settings, Mapping):
        return any(holds_blank(value) for value in settings.values())
    if isinstance(settings, list | tuple):
        return any(holds_blank(item) for item in settings)
    if not isinstance(settings, str):
        return False
    names = [mark[1:-1] for mark in _BLANKED.findall(settings)]
    return any(_is_secret(name, _SECRET_LOOKING_VALUE) for name in names)


def redact(text: str) -> str:
    """The text with each secret blanked, also where JSON or a URL has escaped it.

    Lone surrogates, which no file can hold, become escapes.
    """
    secrets = {value: name for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)}
    secrets.update(_given)
    # The longest goes first, since one secret may hold another.
    for value in sorted(secrets, key=len, reverse=True):
        if len(value) >= _SHORTEST:
            pattern = "".join(_spellings(character) for character in value)
            text = re.sub(pattern, f"[{secrets[value]}]", text)
    return text.encode(errors="backslashreplace").decode()


def _spellings(character: str) -> str:
    """A pattern for the character as it is, and as JSON or a URL escapes it."""
    if character.isalnum():
        return character
    code = ord(character)
    # JSON inside JSON doubles the backslashes at each level.
    after_backslashes = r"\\{0,8}" + re.escape(character)
    url_escape = f"%{code:02x}"
    json_escape = r"\\{1,8}" + f"u{code:04x}"
    return f"(?:{after_backslashes}|(?i:{url_escape}|{json_escape}))"


def _is_secret(name: str, value: str) -> bool:
    if value.lower() in ("", "none", "null", "true", "false"):
        return False
    if value.startswith(f"[{name}]"):  # Blanked already, perhaps with a label added since.
        return False
    name = _snake_case(name)
    if _ALWAYS_SECRET.search(name):
        return True
    if len(value) < _SHORTEST or _ORDINARY_VALUE.fullmatch(value):
        return False
    return bool(_PERHAPS_SECRET.search(name))


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()


def _hide(name: str, value: str) -> str:
    add_secret(value.strip("'\""), name)
    return f"[{name}]"


def _blank_setting(name: str, value: Any) -> Any:
    if isinstance(value, str | int) and _is_secret(name, str(value)):
        return _hide(name, str(value))
    if type(value) in (list, tuple):
        return type(value)(_blank_setting(name, item) for item in value)
    return blank(value)


def _blank_text(text: str) -> str:
    def blank_entry(match: re.Match[str]) -> str:
        return match["start"] + _blank_setting(match["name"], match["value"])

    def blank_password(match: re.Match[str]) -> str:
        return match["start"] + _blank_setting("password", match["value"])

    text = _blank_keywords(text)
    text = _QUOTED_ENTRY.sub(blank_entry, text)
    text = _URL_PARAMETER.sub(blank_entry, text)
    text = _URL_PASSWORD.sub(blank_password, text)
    text = _KEY_SHAPE.sub(lambda match: _hide("key", match[0]), text)
    return redact(text)


def _blank_keywords(text: str) -> str:
    """Blank each secret ``NAME=VALUE``.

    The search goes on inside each value, which may hold further keywords, as in
    ``ensemble:of=mine:Agent:api_key=KEY``.
    """
    position = 0
    while keyword := _KEYWORD.search(text, position):
        position = keyword.end()
        value = _KEYWORD_VALUE.findall(text, position)[0]
        if _is_secret(keyword["name"], value):
            text = text[:position] + _hide(keyword["name"], value) + text[position + len(value) :]
    return text
