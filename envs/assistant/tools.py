"""Apps, and how their typed methods become tools."""

import copy
import inspect
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from ...core.calls import ToolError, to_json
from ...core.errors import LongTaskError
from .device import Device
from .parameters import describe

Method = TypeVar("Method", bound=Callable[..., Any])
_UNLIMITED = 1_000_000
"""A maximum this high only guards the code, and isn't shown to the agent."""
Page = Annotated[int, Field(ge=1, le=_UNLIMITED)]

READ = "read"
WRITE = "write"
IRREVERSIBLE = "irreversible"
_TAGS = {READ: "", WRITE: " [write]", IRREVERSIBLE: " [write, no undo]"}
_CONFIG = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


def _marked(method: Method, kind: str) -> Method:
    """Tag a method with its kind of tool, by which ``tools_of`` finds it."""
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
    return _marked(method, IRREVERSIBLE)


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
        self.app = app
        self.method = method.__name__
        """The method's name."""
        self.name = f"{app}.{self.method}" if app else self.method
        self.kind: str = method.__dict__["tool_kind"]
        model = _model_of_arguments(method, self.name)
        self.description = " ".join(str(method.__doc__).split()) + _TAGS[self.kind]
        self._function = method
        self._validate = model.__pydantic_validator__.validate_python
        self._schema = _schema_of(model, method.__module__)
        properties = self._schema["properties"]
        self.signature = ", ".join(
            _parameter_text(name, schema) for name, schema in properties.items()
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy or an unpickled tool is the shared one, so its validator isn't built again.
        return tool_for, (self.app, self._function)

    def parameters(self) -> dict[str, Any]:
        """The JSON schema of its arguments."""
        return copy.deepcopy(self._schema)

    def check(self, args: dict[str, Any]) -> dict[str, Any]:
        """The arguments with their defaults, or a ``ToolError`` that names the bad one."""
        try:
            return vars(self._validate(args))
        except ValidationError as error:
            fault = error.errors()[0]
        # These are our words, not pydantic's, so that a seed's bytes don't depend on its version.
        match fault["type"]:
            case "missing":
                problem = "is missing"
            case "extra_forbidden":
                problem = "is unknown"
            case "value_error" if str(fault["ctx"]["error"]):
                problem = str(fault["ctx"]["error"])
            case _:
                problem = "has the wrong type or value"
        name = str(fault["loc"][0]) if fault["loc"] else ""
        raise ToolError(f"argument {name[:80]!r} {problem}. The arguments are ({self.signature})")


def _model_of_arguments(method: Callable[..., Any], tool_name: str) -> type[BaseModel]:
    """A pydantic model with a field for each of the method's parameters."""
    hints = get_type_hints(method, include_extras=True)
    parameters = list(inspect.signature(method).parameters.values())[1:]  # Without self.
    if not method.__doc__ or any(parameter.name not in hints for parameter in parameters):
        raise LongTaskError(f"tool {tool_name} needs a docstring and a type for each argument")
    fields: dict[str, Any] = {}
    for parameter in parameters:
        is_required = parameter.default is parameter.empty
        default = ... if is_required else parameter.default  # To pydantic, `...` means required.
        fields[parameter.name] = (hints[parameter.name], default)
    return create_model(method.__name__, __config__=_CONFIG, **fields)


def _schema_of(model: type[BaseModel], module: str) -> dict[str, Any]:
    """The model's JSON schema, with no titles and a description of every parameter."""
    schema = model.model_json_schema()
    schema.pop("title", None)
    for name, parameter in schema["properties"].items():
        parameter.pop("title", None)
        parameter.setdefault("description", describe(name, module))
    return schema


def _parameter_text(name: str, schema: dict[str, Any]) -> str:
    text = f"{name}: {_type_text(schema)}"
    if "default" in schema:
        text += f" = {to_json(schema['default'])}"
    return text


def _type_text(schema: dict[str, Any]) -> str:
    """A JSON schema's type as the list of tools shows it, such as ``integer 1..99``."""
    if "enum" in schema:
        return "|".join(map(to_json, schema["enum"]))
    if "anyOf" in schema:
        return "|".join(map(_type_text, schema["anyOf"]))
    if schema.get("type") == "array":
        return f"list of {_type_text(schema.get('items', {}))}"
    text = str(schema.get("type", "JSON"))
    if "minimum" in schema and schema.get("maximum", _UNLIMITED) < _UNLIMITED:
        text += f" {schema['minimum']:g}..{schema['maximum']:g}"
    if "maxLength" in schema:
        text += f" up to {schema['maxLength']} characters"
    return text


_TOOLS_BY_CLASS: dict[type, dict[str, Tool]] = {}


@cache
def tool_for(app: str, method: Callable[..., Any]) -> Tool:
    """The one ``Tool`` of a method. Building its validator is slow, so copies share it."""
    return Tool(app, method)


def tools_of(owner: type) -> dict[str, Tool]:
    """The tools of a class, by name, in the order in which they are written."""
    if owner not in _TOOLS_BY_CLASS:
        members: dict[str, Any] = {}
        for base in reversed(owner.__mro__):
            members |= vars(base)
        app = members.get("name", "")
        tools = [tool_for(app, each) for each in members.values() if hasattr(each, "tool_kind")]
        _TOOLS_BY_CLASS[owner] = {tool.name: tool for tool in tools}
    return _TOOLS_BY_CLASS[owner]
