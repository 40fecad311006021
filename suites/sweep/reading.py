"""From a sweep's name or path to plain data, and the types of its values."""

from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Annotated, Any

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from ...core.errors import LongTaskError, unknown
from ...core.secrets import blank
from ...core.yaml_files import read_yaml, scalar

_IN_CODE = ("thinking", "planted-errors", "memory-models")
"""The sweeps that have no definition file."""
_SHIPPED = resources.files(__package__) / "definitions"


def shipped() -> list[str]:
    return sorted(file.name.removesuffix(".yaml") for file in _SHIPPED.iterdir())


def read(name: str) -> Any:
    """Whatever the file holds, as lists, dicts and strings."""
    source: Traversable = _SHIPPED / f"{name}.yaml" if name in shipped() else Path(name)
    if not source.is_file():
        raise unknown("sweep", name, [*shipped(), *_IN_CODE], ", or the path of a YAML file")
    return read_yaml(source, name)


def _value(given: Any) -> Any:
    """A setting's value. Text means what it means on the command line, and a list is a pair."""
    if isinstance(given, dict):
        raise LongTaskError("it must be a number, a word or a pair")
    if isinstance(given, list):
        return tuple(map(_value, given))
    value = scalar(given)
    is_whole = isinstance(value, float) and value.is_integer()
    return int(value) if is_whole else value  # So that 2e6 can be a count.


Value = Annotated[Any, BeforeValidator(_value)]
Count = Annotated[pydantic.StrictInt, BeforeValidator(_value)]
Number = Annotated[pydantic.StrictFloat, Field(ge=-1e12, le=1e12), BeforeValidator(_value)]
Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    AfterValidator(lambda text: " ".join(text.split())),
]


class Keys(pydantic.BaseModel):
    """Lines of ``key: value``, among which an unknown key is an error that names the nearest."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _known(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise LongTaskError(f"it must be lines of `key: value`; got {blank(given)!r:.80}")
        for key in given:
            if key not in cls.model_fields:
                raise unknown("key", key, cls.model_fields)
        return given
