"""The tools that one agent can see, under the names that they have now."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...core.calls import ToolError
from ...core.errors import unknown
from .tools import Tool


class Menu:
    """Tools by their current names. ``extra`` lists what each expert can do, by original name."""

    def __init__(self, tools: Iterable[Tool], extra: Mapping[str, str] | None = None) -> None:
        self.tools = {tool.name: tool for tool in tools}
        self._extra = extra or {}
        self._versions: dict[str, int] = {}

    def current_name(self, original: str) -> str:
        version = self._versions.get(original)
        return f"{original}_v{version}" if version else original

    def rename(self, name: str) -> str:
        """Give a tool its next name, keeping its place."""
        original = self.tools[name].name
        self._versions[original] = self._versions.get(original, 1) + 1
        new = self.current_name(original)
        self.tools = {new if old == name else old: tool for old, tool in self.tools.items()}
        return new

    def find(self, name: str) -> Tool:
        if (tool := self.tools.get(name)) is not None:
            return tool
        original = name if name in self._versions else name.rpartition("_v")[0]
        if original in self._versions:
            raise ToolError(f"{name[:80]} is now called {self.current_name(original)}")
        app = name.partition(".")[0] + "."
        near = [each for each in self.tools if each.startswith(app)]
        raise ToolError(str(unknown("tool", name[:80], near or self.tools)))

    def schemas(self) -> list[dict[str, Any]]:
        schemas = []
        for name, tool in self.tools.items():
            parameters = tool.parameters()
            if extra := self._extra.get(tool.name):
                # Some endpoints refuse a tool whose own description passes 1,024 characters.
                parameters["properties"]["request"]["description"] += extra
            schemas.append(
                {"name": name, "description": tool.description, "parameters": parameters}
            )
        return schemas

    def listing(self) -> str:
        return "\n".join(
            [
                f"{name}({tool.signature}): {tool.description}{self._extra.get(tool.name, '')}"
                for name, tool in self.tools.items()
            ]
        )
