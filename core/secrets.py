"""Keeping keys out of everything that is printed or stored.

``blank`` finds the secrets in settings, by their names and their shapes. ``redact`` removes the
secrets that are known, from the environment or from ``blank``, from any other text.
"""

import hashlib
import os
import re
from collections.abc import Callable, Mapping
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
        (?:^|_)(?:pass|pat|pwd|auth|bearer|cookie|signature|sig)
        | ^token | password | passwd | passphrase | secret | credentials? | authorization
        | (?:api|access|secret|private|auth|license)_?keys?
        | (?:api|access|auth|bearer|refresh|session|hf|hub)_?token
    )$""",
    re.VERBOSE,
)
_PERHAPS_SECRET = re.compile(r"(?:key|token)$")
"""Such as ``openai_key`` and ``sort_key``. The value tells which of the two it is."""
_NEVER_SECRET = re.compile(
    r"(?:^|_)(?:obs|observation|info|image|camera|state|action|goal|input|output|memory|cache|sort"
    r"|eos|bos|pad|stop|per)_(?:key|token)$"
)
_ORDINARY_VALUE = re.compile(r"(?:[a-z]{1,12}[_. ]?){1,2}|<.*>|\[.*\]")
"""One or two lower-case words, or a tokenizer's special token such as ``<s>`` or ``[PAD]``."""
_KEY_SHAPE = re.compile(
    r"(?<![\w-])(?:(?:sk-|xai-|gsk_|hf_|gh[pos]_|github_pat_|AIza)(?=[\w-]*[A-Z\d])[\w-]{20,}"
    r"|AKIA[A-Z\d]{16})|(?<=Bearer )[\w.~+/=-]{8,}"
)
"""A well-known provider's key, or a bearer token. These are secrets under any name."""
_SHAPE_MARKS = (
    "sk-",
    "xai-",
    "gsk_",
    "hf_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "AIza",
    "AKIA",
    "Bearer ",
)
"""Looking for these first spares most long texts a slow search."""
_URL_TOKEN = re.compile(r"(?P<start>://)(?P<value>[\w.~%-]{16,})(?=@)")
_URL_PASSWORD = re.compile(r"(?P<start>://[^/\s:@]*:)(?P<value>[^/\s]+)(?=@)")
_URL_PARAMETER = re.compile(r"""(?P<start>[?&](?P<name>[\w-]+)=)(?P<value>[^&#\s,"'\\)]+)""")
_KEYWORD = re.compile(r"(?<![\w?&-])(?P<name>[A-Za-z_][\w-]*) *= *")
_KEYWORD_VALUE = re.compile(r".*?(?=,\s*[A-Za-z_]\w*=|$)", re.DOTALL)
"""As ``parse_keywords`` reads it: a comma belongs to the value unless ``KEY=`` follows."""
_QUOTED_ENTRY = re.compile(
    r"""(?P<start>["'](?P<name>[\w-]+)["'] *: *(?P<quote>["']))(?P<value>.*?)(?=(?P=quote))"""
)
_BLANKED = re.compile(r"\[[\w-]+\]")
_SECRET_LOOKING_VALUE = "a long secret: 0"
"""It stands in for a value that is gone, so that the setting's name alone decides."""

_Hider = Callable[[str, str], str]
"""From a secret's name and value to what stands in its place."""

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

    So is anything that has the shape of a key, or stands where a URL holds one.
    Lone surrogates, which no file can hold, become escapes.
    """
    text = _blank_shapes(text, _mark)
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
    # It is blanked already, perhaps with a label added or inside other settings since.
    if value.startswith((f"[{name}]", f"[{name.rpartition('.')[2]}]")):
        return False
    name = _snake_case(name)
    if _ALWAYS_SECRET.search(name):
        return True
    if len(value) < _SHORTEST or _ORDINARY_VALUE.fullmatch(value):
        return False
    return bool(_PERHAPS_SECRET.search(name)) and not _NEVER_SECRET.search(name)


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()


def _hide(name: str, value: str) -> str:
    """The mark for a secret in a setting, which ``redact`` knows from now on."""
    add_secret(value.strip("'\""), name)
    return _mark(name, value)


def _mark(name: str, value: str) -> str:
    """``[NAME]``, with a short digest if the value may be no secret after all."""
    if name == "key" or _ALWAYS_SECRET.search(_snake_case(name)) or _KEY_SHAPE.search(value):
        return f"[{name}]"
    # It may be no secret, but all that tells two agents apart. So few bits give nothing away.
    return f"[{name}]#{hashlib.sha256(value.encode(errors='replace')).hexdigest()[:4]}"


def _blank_setting(name: str, value: Any) -> Any:
    if isinstance(value, str | int) and _is_secret(name, str(value)):
        return _hide(name, str(value))
    if type(value) in (list, tuple):
        return type(value)(_blank_setting(name, item) for item in value)
    return blank(value)


def _blank_text(text: str) -> str:
    text = _blank_keywords(text)
    text = _blank_entries(_QUOTED_ENTRY, text, _hide)
    return redact(_blank_shapes(text, _hide))


def _blank_shapes(text: str, hide: _Hider) -> str:
    text = _blank_entries(_URL_PARAMETER, text, hide)
    if "://" in text:
        text = _blank_entries(_URL_PASSWORD, text, hide)
        text = _blank_entries(_URL_TOKEN, text, hide)
    if any(mark in text for mark in _SHAPE_MARKS):
        text = _KEY_SHAPE.sub(lambda match: hide("key", match[0]), text)
    return text


def _blank_entries(pattern: re.Pattern[str], text: str, hide: _Hider) -> str:
    """Blank the ``value`` of each match, if its ``name`` is secret or the pattern finds none."""

    def replace(match: re.Match[str]) -> str:
        name = match.groupdict().get("name", "password")
        if not _is_secret(name, match["value"]):
            return match[0]
        return match["start"] + hide(name, match["value"])

    return pattern.sub(replace, text)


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
