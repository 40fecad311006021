"""An action's text: one JSON tool call."""

import json
from typing import Any

import pydantic_core

MAX_ACTION_CHARS = 16_000
SHAPE = '{"tool": "NAME", "args": {...}}'

to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


class ToolError(Exception):
    """Raise this in a tool to refuse a call. The agent sees the message, and nothing changes."""


def format_call(tool: str, args: dict[str, Any]) -> str:
    """The action that calls this tool."""
    return to_json({"tool": tool, "args": args})


def parse_call(action: object) -> tuple[str, dict[str, Any]]:
    """The tool's name and its arguments, or a ``ToolError`` that names the problem."""
    if not isinstance(action, str):
        raise ToolError(f"an action is text of the form {SHAPE}, not {type(action).__name__}")
    if len(action) > MAX_ACTION_CHARS:
        raise ToolError(
            f"the action has {len(action):,} characters, and the limit is {MAX_ACTION_CHARS:,}"
        )
    try:
        call = pydantic_core.from_json(action.encode(), allow_inf_nan=False)
    except ValueError as error:
        raise ToolError(f"the action is not valid JSON ({error}). Send only {SHAPE}") from None
    if not isinstance(call, dict) or not isinstance(call.get("tool"), str):
        raise ToolError(f'the action must be one JSON object that names a "tool": {SHAPE}')
    args = call.get("args", {})
    if not isinstance(args, dict) or call.keys() - {"tool", "args"}:
        raise ToolError(f'all arguments go in an object under "args": {SHAPE}')
    return call["tool"], args
