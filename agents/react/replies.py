"""From a model's reply to an action. Nothing is guessed or repaired on the model's behalf."""

import json
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict
from pydantic_core import from_json

from ...core.calls import MAX_ACTION_CHARS, to_json
from .tools import Offer, api_name

_OBJECT = re.compile(r'\{\s*"')
_THINKING_TAGS = (("<think>", "</think>"), ("[THINK]", "[/THINK]"))
_decode = json.JSONDecoder().raw_decode


class CalledFunction(BaseModel):
    name: str | None = None
    arguments: Any = None


class ToolCall(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)
    id: str | None = None
    function: CalledFunction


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
        return {
            name: value
            for name, value in (self.model_extra or {}).items()
            if name.startswith("reasoning") and value is not None
        }

    @property
    def thought(self) -> str:
        """Its reasoning as text, if the endpoint shows that. Some give it under two names."""
        texts = (value for value in self.reasoning.values() if value and isinstance(value, str))
        return next(texts, "")

    def after(self, working: str) -> "Message":
        """The message with some earlier working in front of its text."""
        if not working:
            return self
        return self.model_copy(update={"content": f"{working}\n{self.text}"})


@dataclass(frozen=True)
class Reply:
    message: Message
    cut_off: bool = False
    output_tokens: int = 0
    input_tokens: int = 0
    """As the endpoint counted them, or 0 if it didn't."""
    rejection: str = ""
    """The endpoint's words, if it couldn't read what the model wrote."""


class Move(NamedTuple):
    """What is played for a reply."""

    action: str
    remark: str = ""
    """What the model is told about its reply, before the next observation."""


def move_in(reply: Reply, offer: Offer | None) -> Move:
    """``offer`` is None in a world without tools, where the reply itself is the action."""
    message = reply.message
    if reply.rejection:
        return Move("", f"Your reply couldn't be read ({reply.rejection}). ")
    if reply.cut_off:
        return Move("", "Your reply was cut off at the token limit, so nothing was done. ")
    if offer is None:
        return Move(without_thinking(message.text).strip())
    if message.tool_calls:
        action = native_action(message.tool_calls[0], offer)
        if len(message.tool_calls) > 1:
            return Move(action, "Only the first of your tool calls was made. ")
        return Move(action)
    written = written_action(message.text.strip(), offer)
    if written is None:
        return Move("", "Your reply didn't hold exactly one well-formed tool call. ")
    return Move(written)


def transcript_lines(message: Message, move: Move) -> list[tuple[str, str]]:
    """What the model wrote beside its action, and what it was told, as (kind, text)."""
    lines = []
    if message.thought:
        lines.append(("model", message.thought))
    text = message.text.strip()
    if text and text != move.action:
        lines.append(("model", text))
    if move.remark:
        lines.append(("agent", move.remark.strip()))
    return lines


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
    if arguments is None:
        return {}
    return arguments if isinstance(arguments, dict) else None


def native_action(call: ToolCall, offer: Offer) -> str:
    """Bad arguments go on as the text that they are, for the world to refuse."""
    name = call.function.name or ""
    arguments = arguments_of(call)
    given = str(call.function.arguments) if arguments is None else arguments
    return offer.action(name, given)


def without_thinking(text: str) -> str:
    """A reply after its ``<think>`` or ``[THINK]`` part, whose opening tag a template may supply.

    A JSON string holds no line break, so a tag at a line's start or end isn't inside an argument.
    """
    start = text.lstrip()
    for opening, closing in _THINKING_TAGS:
        at_edge = f"^{re.escape(closing)}|{re.escape(closing)}$"
        if start.startswith(opening) or re.search(at_edge, start, re.MULTILINE):
            return text.partition(closing)[2]
    return text


def written_action(text: str, offer: Offer) -> str | None:
    """The one call that is written in a reply, outside its ``<think>`` part.

    There is none if the reply holds different calls, as when a model repeats its menu. There is
    none either if it holds broken JSON, since a call inside a broken dry run must not be run.
    """
    text = without_thinking(text)
    calls = set()
    start = _OBJECT.search(text)
    while start is not None:
        try:
            value, end = _decode(text, start.start())
            if value.keys() == {"tool", "args"} and isinstance(value["tool"], str):
                calls.add(offer.action(value["tool"], value["args"]))
            elif "tool" in value:
                calls.add(to_json(value))
            elif isinstance(value.get("name"), str) and "arguments" in value:
                calls.add(offer.action(value["name"], value["arguments"]))
        except (ValueError, RecursionError):
            return None
        start = _OBJECT.search(text, end)
    return calls.pop() if len(calls) == 1 else None


def with_action_replaced(text: str, action: str, rewritten: str) -> str:
    """A reply's text with another action in place of its own. What came before that stays."""
    before = text.rpartition(action)[0] if action else ""
    return before + rewritten


def for_history(message: Message, turn: int) -> dict[str, Any]:
    """A reply in a form that any endpoint takes back.

    Endpoints refuse a history that holds an empty reply or broken arguments. That would turn the
    model's own mistake into a failed call, which isn't scored.
    """
    kept: dict[str, Any] = {"role": "assistant", **message.reasoning}
    if message.text.strip() or not message.tool_calls:
        kept["content"] = message.text.strip() or "(no reply)"
    if message.tool_calls:
        call = message.tool_calls[0]
        function = {
            "name": api_name(call.function.name or ""),
            "arguments": to_json(arguments_of(call) or {}),
        }
        known = {"id": call.id or f"call{turn:05d}", "type": "function", "function": function}
        extra = dict(call.model_extra or {})
        extra.pop("index", None)
        kept["tool_calls"] = [extra | known]
    return kept
