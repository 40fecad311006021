"""JSON and JSON Lines, read one record at a time so that transcripts don't pile up in memory."""

import itertools
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any, TextIO

import ijson

from ...core.errors import LongTaskError
from .text import check_record, check_rows, lines, open_text

SUFFIXES = (".json", ".jsonl", ".ndjson")
MAX_NESTING = 100
MAX_FIELDS = 500_000
ABSENT = object()
"""What `dig` gives for a field that isn't there. A field that is there may be None."""
_CHUNK = 2**18
_FIRST_LINE_CHARS = 2**22
"""JSON Lines with a longer first line are left to ijson, which numbers values and not lines."""
_SMALL_BYTES = 2**24
_KEPT_CHARS = 1000
_DEPTH_CHANGE = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_NOT_A_NUMBER = re.compile(r"(?:NaN|-?Infinity)(?=\s*[,\]}])")
_LONE_SURROGATE = re.compile(r"\\ud[c-f](?<!\\ud[89ab]..\\ud.)[0-9a-f]{2}")

Keys = tuple[str, ...]
Record = Mapping[str, Any]


class Document:
    """A file that holds one JSON value, or many objects in a row."""

    def __init__(self, path: Path, encoding: str = "utf-8-sig") -> None:
        self.path = path
        self.encoding = encoding
        self._may_need_mending = True

    @cached_property
    def outline(self) -> Any:
        """The value with only the first item of each list. Objects in a row count as a list."""
        if self._is_json_lines:
            _, first_record = next(self._lines())
            return [first_record]
        if not self._start:
            return []
        first, *more = self._start
        return [first] if more else first

    def records(self, *keys: str) -> Iterator[tuple[int, Any]]:
        """The items of the list under these keys, with their numbers or, in JSON Lines, lines.

        With no keys, a file that holds one object gives that object.
        """
        if self._is_json_lines:
            yield from self._lines()
        elif self._start:
            is_list = bool(keys) or isinstance(self._start[0], list)
            for number, item in enumerate(self._values((*keys, "item") if is_list else ()), 1):
                check_rows(self.path, number)
                yield number, item

    def whole(self, *keys: str) -> Any:
        """The value under these keys with nothing cut from it, or None. It is meant for headers."""
        if get(self.outline, ".".join(keys)) is None:
            return None
        return with_floats(next(self._values(keys), None))

    @cached_property
    def _is_json_lines(self) -> bool:
        """Whether the first line is a whole object, and others follow."""
        with open_text(self.path, self.encoding) as file:
            all_lines = iter(lambda: file.readline(_FIRST_LINE_CHARS), "")
            filled_lines = filter(str.strip, all_lines)
            first = next(filled_lines, "")
            if not first.endswith("\n") or not next(filled_lines, ""):
                return False
        try:
            return isinstance(json.loads(first), dict)
        except (ValueError, RecursionError):
            return False

    @cached_property
    def _start(self) -> list[Any]:
        """The first value's outline, and then ``ABSENT`` if more follow. Empty for a blank file."""
        with open_text(self.path, self.encoding) as file:
            if not file.read(_CHUNK).strip() and not file.read(1):
                return []
        with self._open() as stream:
            events = ijson.basic_parse(stream, buf_size=_CHUNK, multiple_values=True)
            outliner = _Outliner(events, stream)
            event, content = next(events)
            if event == "start_array" and self.path.stat().st_size >= _SMALL_BYTES:
                return [outliner.first_item(depth=0)]  # A pass over the rest would add nothing.
            first = outliner.value(event, content)
            if next(events, None) is None:
                self._may_need_mending = stream.was_mended
                return [first]
        if isinstance(first, list):
            raise self._invalid("more follows the list")
        return [first, ABSENT]

    def _lines(self) -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(lines(self.path, self.encoding), 1):
            if line.isspace():
                continue
            try:
                record = json.loads(line)
            except RecursionError:
                raise _too_deep(self.path) from None
            except ValueError as error:
                raise self._invalid(getattr(error, "msg", str(error)), number) from None
            yield number, record

    def _values(self, keys: Keys) -> Iterator[Any]:
        prefix = ".".join(keys)
        with self._open() as stream:
            for value in ijson.items(stream, prefix, buf_size=_CHUNK, multiple_values=True):
                if prefix in ("", "item"):  # The outline has measured any other records.
                    stream.begin_record()
                yield value

    @contextmanager
    def _open(self) -> Iterator["_StrictStream"]:
        """The file as strict JSON. An error of ijson's in the block becomes one of ours."""
        with open_text(self.path, self.encoding) as file:
            try:
                yield _StrictStream(file, self.path, self._may_need_mending)
            except ijson.JSONError as error:
                problem = " ".join(str(error).partition("(right here)")[0].split())
                raise self._invalid(problem, self._line_of_error()) from None

    def _line_of_error(self) -> int | None:
        """The line at which a small file's JSON is invalid, from json, as ijson counts no lines."""
        if self.path.stat().st_size < _SMALL_BYTES:
            try:
                json.loads(self.path.read_text(self.encoding, "replace"))
            except (ValueError, RecursionError) as error:
                return getattr(error, "lineno", None)
        return None

    def _invalid(self, problem: str, line: int | None = None) -> LongTaskError:
        place = f"{self.path}, row {line}" if line else self.path
        return LongTaskError(
            f"{place} is not valid JSON ({problem.removesuffix(' at')}). Correct it there. If the "
            "file ends early, wait until it is written, or copy it again"
        )


def dig(record: Any, field: str) -> Any:
    """The value at a path like ``scores.match.value`` or ``turns.0.cost``, or else ``ABSENT``."""
    if isinstance(record, list):
        index, _, rest = field.partition(".")
        if not index.isdecimal() or int(index) >= len(record):
            return ABSENT
        item = record[int(index)]
        return dig(item, rest) if rest else item
    if not isinstance(record, Mapping):
        return ABSENT
    if field in record:
        return record[field]
    parts = field.split(".")
    for count in range(1, len(parts)):  # A key may itself have dots.
        key = ".".join(parts[:count])
        if key in record:
            found = dig(record[key], ".".join(parts[count:]))
            if found is not ABSENT:
                return found
    return ABSENT


def get(record: Any, field: str) -> Any:
    """As `dig`, with None for a field that isn't there."""
    found = dig(record, field)
    return None if found is ABSENT else found


def leaves(record: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """Each value that isn't an object, with the keys that lead to it."""
    if isinstance(record, Mapping) and len(keys) <= MAX_NESTING:
        for key, value in record.items():
            yield from leaves(value, (*keys, str(key)))
    else:
        yield keys, record


def with_floats(value: Any) -> Any:
    """The value with floats for ijson's decimals. Asked for floats, it refuses 64-bit seeds."""
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, dict):
        return {key: with_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_floats(item) for item in value]
    return value


class _StrictStream:
    """A text file as the strict JSON that ijson needs.

    Python writes NaN, Infinity and halves of surrogate pairs, and Inspect's logs have them.
    """

    def __init__(self, file: TextIO, path: Path, may_need_mending: bool) -> None:
        self.path = path
        self.was_mended = False
        self._may_need_mending = may_need_mending
        self._file = file
        self._record_chars: int | None = None

    def begin_record(self) -> None:
        """Count afresh towards the limit on a record's size. Until this is called, none holds."""
        self._record_chars = 0

    def read(self, size: int) -> bytes:
        if not size:  # ijson asks for nothing, to learn that it will get bytes.
            return b""
        text = self._file.read(size) + self._rest_of_value()
        if self._record_chars is not None:
            check_record(self.path, self._record_chars)
            self._record_chars += len(text)
        return (self._mend(text) if self._may_need_mending else text).encode()

    def _mend(self, text: str) -> str:
        """The text with null for NaN and Infinity, and U+FFFD for half of a surrogate pair."""
        mended = text
        if "NaN" in text or "Infinity" in text:
            mended = _NOT_A_NUMBER.sub(_null_unless_in_a_word, mended)
        if "\\ud" in text:
            mended = _LONE_SURROGATE.sub(r"\\ufffd", mended)
        self.was_mended |= mended != text
        return mended

    def _rest_of_value(self) -> str:
        """The text up to the next comma or bracket, so that no word is split between pieces."""
        rest = ""
        while len(rest) < _KEPT_CHARS:
            character = self._file.read(1)
            rest += character
            if character in ("", ",", "]", "}"):
                break
        return rest


class _Outliner:
    """Builds an outline from ijson's events, and holds the file to the limits on JSON."""

    def __init__(self, events: Iterator[tuple[str, Any]], stream: _StrictStream) -> None:
        self._events = events
        self._stream = stream
        self._fields = itertools.count(1)
        stream.begin_record()

    def value(self, event: str, content: Any, depth: int = 0) -> Any:
        """The outline of the value that begins with this event."""
        if depth > MAX_NESTING:
            raise _too_deep(self._stream.path)
        if next(self._fields) > MAX_FIELDS:
            raise LongTaskError(
                f"{self._stream.path} has over {MAX_FIELDS:,} fields outside its lists, which is "
                "the limit. Write the runs as a list, or one on each line"
            )
        if event == "start_map":
            return self._object(depth)
        if event == "start_array":
            return self._list(depth)
        return content[:_KEPT_CHARS] if event == "string" else with_floats(content)

    def _object(self, depth: int) -> dict[str, Any]:
        found = {}
        for event, key in self._events:
            if event == "end_map":
                break
            value_event, content = next(self._events)
            found[key] = self.value(value_event, content, depth + 1)
        return found

    def first_item(self, depth: int) -> list[Any]:
        """The outline of the list that has just begun. It reads no further than the first item."""
        event, content = next(self._events)
        return [] if event == "end_array" else [self.value(event, content, depth + 1)]

    def _list(self, depth: int) -> list[Any]:
        outline = self.first_item(depth)
        if outline:
            self._skip_rest_of_list(depth)
        return outline

    def _skip_rest_of_list(self, depth: int) -> None:
        """Pass over the list's other items, and hold each to the limits on nesting and size."""
        level = depth + 1
        for event, _ in self._events:
            if event in _DEPTH_CHANGE:
                level += _DEPTH_CHANGE[event]
                if level > MAX_NESTING:
                    raise _too_deep(self._stream.path)
                if level == depth:
                    return
            if level == depth + 1:
                self._stream.begin_record()


def _null_unless_in_a_word(found: re.Match[str]) -> str:
    """What to write for a match of NaN or Infinity: null, if a value may begin there."""
    before = found.string[max(found.start() - 1, 0) : found.start()]
    return "null" if before.strip() in ("", ":", ",", "[") else found[0]


def _too_deep(path: Path) -> LongTaskError:
    return LongTaskError(
        f"{path} is nested over {MAX_NESTING} levels deep, which is the limit. Write each run as "
        "a flatter object"
    )
