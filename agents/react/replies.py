"""From a model's reply to an action. Nothing is guessed or repaired on the model's behalf."""

import json
import re
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic_core import from_json

from ...core.calls import MAX_ACTION_CHARS, to_json
from .tools import Offer, api_name

_OBJECT = re.compile(r'\{\s*"')
_THINKING = re.compile(r"\A<think>|^</think>|</think>$", re.MULTILINE)
_decode = json.JSONDecoder().raw_decode


class Function(BaseModel):
    name: str | None = None
    arguments: Any = None


class ToolCall(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)
    id: str | None = None
    function: Function


class Message(BaseModel):
    model_config = ConfigDict(extra="allow")
    content: str | list[dict[str, Any]] | None = None
    tool_calls: list[ToolCall] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(str(part.get("text", "")) for part in self.content)
        return self.content or ""

    @property
    def reasoning(self) -> dict[str, Any]:
        """The fields in which endpoints put a model's reasoning. Some want even empty ones back."""
        extra = (self.model_extra or {}).items()
        return {name: x for name, x in extra if name.startswith("reasoning") and x is not None}


def arguments_of(call: ToolCall) -> dict[str, Any] | None:
    """A native call's arguments, or None if they aren't a JSON object within the limit."""
    given = call.function.arguments
    text = given if isinstance(given, str) else to_json(given or {})
    if len(text) > MAX_ACTION_CHARS:
        return None
    try:
        arguments = from_json(text.strip() or "{}", allow_inf_nan=False)
    except ValueError:
        return None
    return {} if arguments is None else arguments if isinstance(arguments, dict) else None


def native_action(call: ToolCall, offer: Offer) -> str:
    """Bad arguments go on as the text that they are, for the world to refuse."""
    name, arguments = call.function.name or "", arguments_of(call)
    given = str(call.function.arguments) if arguments is None else arguments
    return offer.action(name, given)


def without_thinking(text: str) -> str:
    """A reply after its ``<think>`` part, whose opening tag some chat templates supply.

    A JSON string holds no line break, so a tag at a line's start or end isn't inside an argument.
    """
    return text.partition("</think>")[2] if _THINKING.search(text.lstrip()) else text


def written_action(text: str, offer: Offer) -> str | None:
    """The one call that is written in a reply, outside its ``<think>`` part.

    There is none if the reply holds different calls, as when a model repeats its menu. There is
    none either if it holds broken JSON, since a call inside a broken dry run must not be run.
    """
    text, calls, position = without_thinking(text), set(), 0
    while found := _OBJECT.search(text, position):
        try:
            value, position = _decode(text, found.start())
            if value.keys() == {"tool", "args"} and isinstance(value["tool"], str):
                calls.add(offer.action(value["tool"], value["args"]))
            elif "tool" in value:
                calls.add(to_json(value))
            elif isinstance(name := value.get("name"), str) and "arguments" in value:
                calls.add(offer.action(name, value["arguments"]))
        except (ValueError, RecursionError):
            return None
    return calls.pop() if len(calls) == 1 else None


def for_history(message: Message, turn: int) -> dict[str, Any]:
    """A reply in a form that any endpoint takes back.

    Endpoints refuse a history that holds an empty reply or broken arguments. That would turn the
    model's own mistake into a failed call, which isn't scored.
    """
    kept: dict[str, Any] = {"role": "assistant", **message.reasoning}
    if message.text.strip() or not message.tool_calls:
        kept["content"] = message.text.strip() or "(no reply)"
    for call in (message.tool_calls or [])[:1]:
        function = {
            "name": api_name(call.function.name or ""),
            "arguments": to_json(arguments_of(call) or {}),
        }
        known = {"id": call.id or f"call{turn:05d}", "type": "function", "function": function}
        extra = {name: x for name, x in (call.model_extra or {}).items() if name != "index"}
        kept["tool_calls"] = [extra | known]
    return kept
