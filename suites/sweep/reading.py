"""From a sweep's name or path to plain data. Every scalar stays text until its meaning is known."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Annotated, Any

import pydantic
import yaml
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from ...core.errors import LongTaskError, unknown
from ...core.keywords import parse_value

MAX_BYTES = 100_000
MAX_DEPTH = 8
_SHIPPED = resources.files(__package__) / "definitions"


def shipped() -> list[str]:
    return sorted(file.name.removesuffix(".yaml") for file in _SHIPPED.iterdir())


def read(name: str) -> Any:
    if name in shipped():
        source: Any = _SHIPPED / f"{name}.yaml"
    elif not (source := Path(name)).is_file():
        raise unknown("sweep", name, shipped(), ", or the path of a YAML file")
    with source.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise LongTaskError(f"{name} is over {MAX_BYTES:,} bytes. Split it into several sweeps")
    try:
        _check_size(content)
        return yaml.load(content, _Loader)
    except yaml.YAMLError as error:
        raise LongTaskError(
            f"{name} isn't valid YAML: {' '.join(str(error).split())}. Save it as UTF-8, indent "
            "with spaces, and put quotes round text that holds ': ' or a brace"
        ) from None
    except LongTaskError as error:
        raise LongTaskError(f"{name}, {error}") from None


class _Loader(yaml.BaseLoader):
    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                line = key.start_mark.line + 1
                raise LongTaskError(f"line {line}: {key.value} is given twice. Drop one")
        return super().construct_mapping(node, deep)


def _check_size(content: bytes) -> None:
    depth = 0
    for event in yaml.parse(content, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
            raise LongTaskError(
                f"line {event.start_mark.line + 1}: a definition has no aliases (*name) and "
                f"nests at most {MAX_DEPTH} deep. Write the value out"
            )


def _value(given: Any) -> Any:
    """Text means what it means on the command line, and a list is a pair."""
    if isinstance(given, dict):
        raise LongTaskError("it must be a number, a word or a pair")
    if isinstance(given, list):
        return tuple(map(_value, given))
    if re.fullmatch(r"\d{1,3}(,\d{3})+", given.strip()):
        raise LongTaskError(f"{given} may be one number or a pair. Drop the comma, or write [a, b]")
    if isinstance(value := parse_value(given), float) and value.is_integer():
        return int(value)  # So that 2e6 can be a count.
    return tuple(value) if isinstance(value, list) else value


Value = Annotated[Any, BeforeValidator(_value)]
Count = Annotated[pydantic.StrictInt, BeforeValidator(_value)]
Number = Annotated[pydantic.StrictFloat, Field(ge=-1e12, le=1e12), BeforeValidator(_value)]
Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    AfterValidator(lambda text: " ".join(text.split())),
]


class Keys(pydantic.BaseModel):
    @pydantic.model_validator(mode="before")
    @classmethod
    def _known(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise LongTaskError(f"it must be lines of `key: value`; got {given!r:.80}")
        for key in given.keys() - cls.model_fields:
            raise unknown("key", key, cls.model_fields)
        return given


@contextmanager
def within(place: str) -> Iterator[None]:
    """Begin an error's message with where it is, as in ``experiments 2: episodes``."""
    try:
        yield
    except pydantic.ValidationError as errors:
        error = errors.errors()[0]
        # A union adds the names of its types to the path.
        path = (
            f" {x + 1}" if isinstance(x, int) else f": {x}" * ("[" not in x) for x in error["loc"]
        )
        said = error.get("ctx", {}).get("error") or f"{error['msg']}; got {error['input']!r:.80}"
        raise LongTaskError(f"{place}{''.join(path)}: {said}") from None
    except LongTaskError as error:
        raise LongTaskError(f"{place}: {error}") from None
