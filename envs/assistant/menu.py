"""The tools that one agent can see, under the names that they have now."""

from collections.abc import Iterable, Mapping

from ...core.calls import ToolError
from ...core.errors import unknown
from ...core.text_env import ToolSchema
from .tools import Tool


class Menu:
    """Tools by their current names. Noise renames ``email.send`` to ``email.send_v2``, and so on.

    Args:
        abilities: What each expert can do, by the original name of the tool that delegates to it.
    """

    def __init__(self, tools: Iterable[Tool], abilities: Mapping[str, str] | None = None) -> None:
        self.tools = {tool.name: tool for tool in tools}
        self._abilities = abilities or {}
        self._versions: dict[str, int] = {}
        """From each renamed tool's original name to its current version."""

    def current_name(self, original: str) -> str:
        version = self._versions.get(original)
        return f"{original}_v{version}" if version else original

    def rename(self, name: str) -> str:
        """Give a tool its next name, keeping its place, and return that name."""
        original = self.tools[name].name
        self._versions[original] = self._versions.get(original, 1) + 1
        self.tools = {self.current_name(tool.name): tool for tool in self.tools.values()}
        return self.current_name(original)

    def find(self, name: str) -> Tool:
        """The tool, or a ``ToolError`` that points to its new name or to names like it."""
        if name in self.tools:
            return self.tools[name]
        original = name if name in self._versions else name.rpartition("_v")[0]
        if original in self._versions:
            raise ToolError(f"{name[:80]} is now called {self.current_name(original)}")
        prefix = name.partition(".")[0] + "."
        of_the_same_app = [other for other in self.tools if other.startswith(prefix)]
        raise ToolError(str(unknown("tool", name[:80], of_the_same_app or self.tools)))

    def schemas(self) -> list[ToolSchema]:
        """The tools as JSON schemas, for an endpoint's tool calling."""
        schemas: list[ToolSchema] = []
        for name, tool in self.tools.items():
            parameters = tool.parameters()
            if tool.name in self._abilities:
                # Some endpoints refuse a tool whose own description passes 1,024 characters.
                parameters["properties"]["request"]["description"] += self._abilities[tool.name]
            schemas.append(
                {"name": name, "description": tool.description, "parameters": parameters}
            )
        return schemas

    def listing(self) -> str:
        """The tools as text, one to a line."""
        lines = []
        for name, tool in self.tools.items():
            abilities = self._abilities.get(tool.name, "")
            lines.append(f"{name}({tool.signature}): {tool.description}{abilities}")
        return "\n".join(lines)
