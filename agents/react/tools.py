"""A world's tools in the form that endpoints and MCP clients accept."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ...core.calls import format_call, to_json
from ...core.errors import LongTaskError
from ...core.text_env import TOOLS_HEADING

MAX_DESCRIPTION_CHARS = 1024
"""Azure refuses a longer one."""
_SEE_RULES = " (Continued under the rules.)"


def api_name(name: str) -> str:
    """A tool's name as endpoints accept it: ``email.send`` becomes ``email__send``."""
    return re.sub(r"[^A-Za-z0-9_-]", "__", name)[:64] or "_"


def tool_list(tools: Iterable[Mapping[str, Any]]) -> str:
    """The tools in words, for a world whose first observation doesn't list them."""
    lines = [
        f"- {tool['name']}: {tool['description']} Its args: {to_json(tool['parameters'])}"
        for tool in tools
    ]
    return TOOLS_HEADING + "\n".join(lines)


class Offer:
    """Tools' schemas under names and descriptions that fit, and the way back to the world's."""

    def __init__(self, tools: Iterable[Mapping[str, Any]] = ()) -> None:
        self.functions: list[dict[str, Any]] = []
        self.names: dict[str, str] = {}
        self.notes = ""
        """What long descriptions have no room for. It belongs after the rules."""
        for tool in tools:
            name = api_name(tool["name"])
            description = tool["description"]
            if name in self.names:
                raise LongTaskError(
                    f"{tool['name']} and {self.names[name]} have the same name once it is cut to "
                    '64 ASCII letters, digits, - and _. Rename one, or set calls="json"'
                )
            if len(description) > MAX_DESCRIPTION_CHARS:
                head = description[: MAX_DESCRIPTION_CHARS - len(_SEE_RULES)].partition("\n")[0]
                self.notes += f"\n{name}, continued:{description[len(head) :]}"
                description = head + _SEE_RULES
            self.names[name] = tool["name"]
            self.functions.append({**tool, "name": name, "description": description})

    def action(self, name: str, arguments: Any) -> str:
        """The world's form of a call, and of the call inside a dry run."""
        if isinstance(arguments, dict) and isinstance(arguments.get("tool"), str):
            inner = arguments["tool"]
            arguments = arguments | {"tool": self.names.get(inner, inner)}
        return format_call(self.names.get(name, name), arguments)
