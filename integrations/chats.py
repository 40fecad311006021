"""An episode as the chat that ``react`` would have had with a model that played it so."""

import json
from typing import Any

from ..agents.react.billing import current_log
from ..agents.react.prompts import HOW_TO_CALL, form_without_tools, role, short_chat
from ..agents.react.tools import api_name, tool_list
from ..core.calls import ToolError, parse_call
from ..core.secrets import redact
from ..runner.text.session import TextSession

Chat = dict[str, Any]
ChatMessage = dict[str, Any]


class DecisionChats:
    """A chat for each decision, as the short prompt shows no history."""

    def __init__(self) -> None:
        self._chats: list[Chat] = []

    def add(self, session: TextSession, action: str) -> None:
        action = redact(action)
        if not session.task_over and _call_in(action):
            self._chats.append({"messages": short_chat(redact(session.observation), action)})

    def chats(self) -> list[Chat]:
        return self._chats


class EpisodeChat:
    """One chat for the whole episode. ``calls`` is as for ``react``."""

    def __init__(self, calls: str) -> None:
        self._calls = calls
        self._messages: list[ChatMessage] = []
        self._tools: dict[str, dict[str, Any]] = {}
        """Every tool that was on offer, since noise renames some."""
        self._opens_task = False

    def add(self, session: TextSession, action: str) -> None:
        """Add what the agent has just seen, and the action that it is about to play."""
        form = self._calls if session.tools() else form_without_tools(session.token_budget())
        if form == "native":
            for function in session.offer.functions:
                self._tools[function["name"]] = {"type": "function", "function": function}

        if not self._messages:
            self._messages.append({"role": "system", "content": role(form)})
            self._hear(session.introduction if form == "native" else _with_tool_list(session))
        elif self._opens_task:  # The rules are told once.
            self._hear(session.opening.task)
        else:
            self._hear(session.observation)

        self._opens_task = session.task_over
        if not session.task_over or session.has_notebook:  # Otherwise no model is asked.
            self._messages.append(self._reply(redact(action), form))

    def chats(self) -> list[Chat]:
        chat: Chat = {"messages": self._messages}
        if self._tools:
            chat["tools"] = json.loads(redact(json.dumps(list(self._tools.values()))))
        return [chat]

    def _hear(self, observation: str) -> None:
        """Add an observation: as a tool's result, as a user's message, or joined to the last."""
        text = redact(observation)
        last = self._messages[-1]
        if last["role"] in ("user", "tool"):
            last["content"] += f"\n\n{text}"
        elif "tool_calls" in last:
            call_id = last["tool_calls"][0]["id"]
            self._messages.append({"role": "tool", "content": text, "tool_call_id": call_id})
        else:
            self._messages.append({"role": "user", "content": text})

    def _reply(self, action: str, form: str) -> ChatMessage:
        thought = _latest_thought() if form in HOW_TO_CALL else ""
        call = _call_in(action) if form == "native" else None
        if call is None:
            text = thought if action in thought else f"{thought}\n{action}".lstrip()
            return {"role": "assistant", "content": text or "(no reply)"}
        name, arguments = call
        turn = len(self._messages) // 2 - 1
        function = {"name": api_name(name), "arguments": arguments}
        made = {"id": f"call{turn:05d}", "type": "function", "function": function}
        return {"role": "assistant", "content": thought, "tool_calls": [made]}


def _with_tool_list(session: TextSession) -> str:
    opening = session.opening
    tools = session.tools()
    listed = opening.tool_list or (tool_list(tools) if tools else "")
    return f"{opening.rules}{listed}\n\n{opening.task}".lstrip()


def _latest_thought() -> str:
    """What a language model wrote beside the action that it has just chosen."""
    thoughts = [text for kind, text in current_log().remarks if kind == "model"]
    return redact(thoughts[-1]) if thoughts else ""


def _call_in(action: str) -> tuple[str, dict[str, Any]] | None:
    try:
        return parse_call(action)
    except ToolError:
        return None
