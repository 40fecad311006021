"""Reading the YAML files that people write. Every scalar stays text until its meaning is known."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources.abc import Traversable
from typing import Any

import pydantic
import yaml

from .errors import LongTaskError
from .keywords import parse_value
from .secrets import blank

MAX_BYTES = 100_000
MAX_DEPTH = 8


def read_yaml(source: Traversable, name: str) -> Any:
    """Whatever the file holds, as lists, dicts and strings. Errors call it ``name``."""
    with source.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise LongTaskError(f"{name} is over {MAX_BYTES:,} bytes. Split it, or shorten it")
    try:
        _check_size(content)
        return yaml.load(content, _StrictLoader)
    except yaml.YAMLError as error:
        raise LongTaskError(
            f"{name} isn't valid YAML: {_problem(error)}. Save it as UTF-8, indent with spaces, "
            "and put quotes round text that holds ': ' or a brace"
        ) from None
    except LongTaskError as error:
        raise LongTaskError(f"{name}, {error}") from None


def _problem(error: yaml.YAMLError) -> str:
    """A YAML error in words, without PyYAML's excerpt, which could show part of a secret."""
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        mark = error.problem_mark
        return f"{error.problem}, at line {mark.line + 1}, column {mark.column + 1}"
    return " ".join(str(error).split())


class _StrictLoader(yaml.BaseLoader):
    """A loader that refuses a key that is given twice, where YAML would keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = []
        for key, _ in node.value:
            if key.value in seen:
                line = key.start_mark.line + 1
                raise LongTaskError(f"line {line}: {key.value} is given twice. Drop one")
            seen.append(key.value)
        return super().construct_mapping(node, deep)


def _check_size(content: bytes) -> None:
    """Refuse deep nesting, and aliases, by which a small file could grow huge."""
    depth = 0
    for event in yaml.parse(content, yaml.BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
            raise LongTaskError(
                f"line {event.start_mark.line + 1}: a file has no aliases (*name) and "
                f"nests at most {MAX_DEPTH} deep. Write the value out"
            )


def scalar(text: str) -> Any:
    """A scalar's value. It means what it means on the command line."""
    if re.fullmatch(r"\d{1,3}(,\d{3})+", text.strip()):
        raise LongTaskError(f"{text} may be one number or a pair. Drop the comma, or write [a, b]")
    value = parse_value(text)
    return tuple(value) if isinstance(value, list) else value


@contextmanager
def within(place: str) -> Iterator[None]:
    """Begin an error's message with where it is, as in ``experiments 2: episodes``."""
    try:
        yield
    except pydantic.ValidationError as errors:
        first = errors.errors()[0]
        ours = first.get("ctx", {}).get("error")
        reason = ours or f"{first['msg']}; got {blank(first['input'])!r:.80}"
        raise LongTaskError(f"{place}{_path_in_words(first['loc'])}: {reason}") from None
    except LongTaskError as error:
        raise LongTaskError(f"{place}: {error}") from None


def _path_in_words(path: tuple[int | str, ...]) -> str:
    words = ""
    for step in path:
        if isinstance(step, int):
            words += f" {step + 1}"
        elif "[" not in step:  # A union adds the names of its types to the path.
            words += f": {step}"
    return words
