"""Apps, and how their typed methods become tools."""

import copy
import inspect
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar, get_type_hints

from pydantic import ConfigDict, Field, ValidationError, create_model

from ...core.calls import ToolError, to_json
from ...core.errors import LongTaskError
from .device import Device
from .parameters import describe

Method = TypeVar("Method", bound=Callable[..., Any])
Page = Annotated[int, Field(ge=1, le=1_000_000)]

READ, WRITE, FINAL = "read", "write", "final"
_CONFIG = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


def _marked(method: Method, kind: str) -> Method:
    method.__dict__["tool_kind"] = kind
    return method


def read(method: Method) -> Method:
    """Make a method a tool that changes nothing. The verifier ignores it."""
    return _marked(method, READ)


def write(method: Method) -> Method:
    """Make a method a tool that changes the app's tables, and that ``undo`` can take back."""
    return _marked(method, WRITE)


def irreversible(method: Method) -> Method:
    """Make a method a write that can't be undone, such as sending a message."""
    return _marked(method, FINAL)


class Notice(NamedTuple):
    """A notification. Medium verbosity shows the headline, and high adds the detail."""

    headline: str
    detail: str = ""


class App:
    """A set of tools over some tables. Subclass it, set ``name`` and mark typed methods.

    A tool's description is its docstring, its schema comes from its type hints, and it returns
    anything that JSON can hold. Keep all state in tables from ``universe.table``: dry runs, undo
    and refused calls take back only that. An unmarked method can be called by a ``WorldDoes``
    event, and may return a ``Notice``.
    """

    name: ClassVar[str]

    def __init__(self, universe: Device) -> None:
        self.universe = universe

    def equivalent(self, tool: str, args: dict[str, Any]) -> tuple[str, dict[str, Any]] | None:
        """Another call that this one counts as, the way a reply counts as sending an email."""
        return None


class Tool:
    """One marked method: its name, what it says of itself, and the check of its arguments."""

    def __init__(self, app: str, method: Callable[..., Any]) -> None:
        self.app, self.method = app, method.__name__
        self.name = f"{app}.{self.method}" if app else self.method
        self.kind: str = method.__dict__["tool_kind"]
        hints = get_type_hints(method, include_extras=True)
        parameters = list(inspect.signature(method).parameters.values())[1:]
        if not method.__doc__ or any(each.name not in hints for each in parameters):
            raise LongTaskError(f"tool {self.name} needs a docstring and a type for each argument")
        self.description = " ".join(method.__doc__.split())
        if self.kind != READ:
            self.description += " [write]" if self.kind == WRITE else " [write, no undo]"
        fields: dict[str, Any] = {
            each.name: (hints[each.name], ... if each.default is each.empty else each.default)
            for each in parameters
        }
        model = create_model(self.method, __config__=_CONFIG, **fields)
        self._validate = model.__pydantic_validator__.validate_python
        self._schema = model.model_json_schema()
        self._method = method
        for part in (self._schema, *self._schema["properties"].values()):
            part.pop("title", None)
        for name, part in self._schema["properties"].items():
            part.setdefault("description", describe(name, method.__module__))
        self.signature = ", ".join(
            f"{name}: {_type_text(part)}"
            + (f" = {to_json(part['default'])}" if "default" in part else "")
            for name, part in self._schema["properties"].items()
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return tool_for, (self.app, self._method)

    def parameters(self) -> dict[str, Any]:
        return copy.deepcopy(self._schema)

    def check(self, args: dict[str, Any]) -> dict[str, Any]:
        """The arguments with their defaults, or a ``ToolError`` that names the bad one."""
        try:
            return self._validate(args).__dict__
        except ValidationError as error:
            fault = error.errors()[0]
        # These are our words, not pydantic's, so that a seed's bytes don't depend on its version.
        problem = {"missing": "is missing", "extra_forbidden": "is unknown"}.get(fault["type"])
        if fault["type"] == "value_error":
            problem = str(fault["ctx"]["error"])
        name = "".join(map(str, fault["loc"][:1]))[:80]
        raise ToolError(
            f"argument {name!r} {problem or 'has the wrong type or value'}. "
            f"The arguments are ({self.signature})"
        )


def _type_text(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return "|".join(map(to_json, schema["enum"]))
    if "anyOf" in schema:
        return "|".join(map(_type_text, schema["anyOf"]))
    if schema.get("type") == "array":
        return f"list of {_type_text(schema.get('items', {}))}"
    text = str(schema.get("type", "JSON"))
    if "minimum" in schema and schema.get("maximum", 1e9) < 1e6:
        text += f" {schema['minimum']:g}..{schema['maximum']:g}"
    return text + (f" up to {schema['maxLength']} characters" if "maxLength" in schema else "")


@cache
def tool_for(app: str, method: Callable[..., Any]) -> Tool:
    """The one ``Tool`` of a method. Building its validator is slow, so copies share it."""
    return Tool(app, method)


def tools_of(owner: type) -> dict[str, Tool]:
    """The tools of a class, by name, in the order in which they are written."""
    return _collect(owner)


@cache
def _collect(owner: type) -> dict[str, Tool]:
    members = {name: each for base in reversed(owner.__mro__) for name, each in vars(base).items()}
    app = members.get("name", "")
    tools = [tool_for(app, each) for each in members.values() if hasattr(each, "tool_kind")]
    return {tool.name: tool for tool in tools}
