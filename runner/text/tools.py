"""An env's tools during an episode: what a client is handed, and what its calls stand for."""

import copy
from typing import Any

import gymnasium as gym

from ...agents.react.tools import Offer
from ...core.calls import ToolError, parse_call, to_json
from ...core.text_env import HasTools, ToolSchema, find_part

MALFORMED = "malformed"
"""The name under which an action is counted if it calls no tool that the env has."""
REPLY_TOOL: ToolSchema = {
    "name": "reply",
    "description": "Send your reply to the latest message, and see what follows.",
    "parameters": {
        "type": "object",
        "properties": {"text": {"type": "string", "description": "The whole reply."}},
        "required": ["text"],
    },
}
"""For an env that has no tools, and a client that acts only through them."""


class ToolsInPlay:
    """Follows the tools of an env that has been reset. Any step may change them."""

    def __init__(self, env: gym.Env, first_schemas: list[ToolSchema]) -> None:
        self._part = find_part(env, HasTools)
        self._schemas: list[ToolSchema] | None = first_schemas
        """None if they haven't been read since the last step."""
        self._first_names = {tool["name"] for tool in first_schemas}
        self._offered: list[ToolSchema] | None = None
        self._offer = Offer()
        self._is_frozen = False

    def expire(self) -> None:
        """Have the tools read again when they are next wanted, as the env has taken a step."""
        self._schemas = None

    def freeze(self) -> None:
        """Keep the last offer from now on, as the env is closed."""
        self._is_frozen = True

    def schemas(self) -> list[ToolSchema]:
        if self._schemas is None:
            self._schemas = [] if self._part is None else self._part.tools()
        return self._schemas

    def offer(self) -> Offer:
        """The env's tools under names that a client accepts, or ``REPLY_TOOL`` if it has none."""
        if self._is_frozen:
            return self._offer
        tools = self.schemas() or [REPLY_TOOL]
        if tools != self._offered:
            former_names = self._offer.names
            self._offered = tools
            self._offer = Offer(copy.deepcopy(tools))
            # The env itself answers a call to a tool that it has renamed or withdrawn.
            self._offer.names = former_names | self._offer.names
        return self._offer

    def action_for(self, name: str, arguments: Any) -> str:
        if self.schemas():
            return self.offer().action(name, arguments)
        if name != REPLY_TOOL["name"] or not isinstance(arguments, dict):
            return ""
        text = arguments.get("text", "")
        return text if isinstance(text, str) else to_json(text)

    def counted_as(self, action: str) -> str:
        """The name that an action is counted under. An agent can't make up new ones."""
        if not self._first_names:
            return REPLY_TOOL["name"]
        try:
            name, _ = parse_call(action)
        except ToolError:
            return MALFORMED
        original_name = name.rpartition("_v")[0]
        if name not in self._first_names and original_name in self._first_names:
            return original_name  # As when noise has turned email.send into email.send_v2.
        if name in self._first_names or any(tool["name"] == name for tool in self.schemas()):
            return name
        return MALFORMED
