"""An episode inside Inspect: its tools, and a loop with the rules of the agent ``react``."""

import sys
from dataclasses import replace
from typing import Any

from inspect_ai.model import (
    ChatMessage,
    ChatMessageTool,
    ChatMessageUser,
    ModelOutput,
    execute_tools,
    get_model,
)
from inspect_ai.solver import TaskState
from inspect_ai.tool import Tool, ToolDef, ToolParams

from ..agents.react.context import Conversation
from ..agents.react.faults import classify
from ..agents.react.replies import written_action
from ..core.calls import to_json
from .episode import ToolEpisode


def tools_of(episode: ToolEpisode, state: TaskState | None = None) -> list[Tool]:
    def tool(name: str, description: str, parameters: dict[str, Any]) -> Tool:
        async def execute(**kwargs: Any) -> str:  # Under this name, Inspect converts nothing.
            return _play(episode, episode.offer.action(name, kwargs), state)

        schema = ToolParams.model_validate(parameters)
        for key, parameter in schema.properties.items():
            parameter.description = parameter.description or key  # A user's app may have none.
        return ToolDef(execute, name, description or name, schema, max_output=0).as_tool()

    return [tool(**function) for function in episode.offer.functions]


def _play(episode: ToolEpisode, action: str, state: TaskState | None) -> str:
    offered = episode.offer.functions
    observation = episode.step(action)
    if state is not None:
        state.completed = state.completed or episode.over
        if episode.offer.functions != offered:  # Noise renames tools. The user's own ones stay.
            old = {function["name"] for function in offered}
            others = [tool for tool in state.tools if ToolDef(tool).name not in old]
            state.tools = [*tools_of(episode, state), *others]
    return observation


async def play_out(episode: ToolEpisode, state: TaskState) -> None:
    head = len(state.messages)
    # A measure of the chat, so that a full context loses what it would lose under react.
    rules = state.messages[-1].text.replace(episode.request, "").rstrip()
    past = Conversation(sys.maxsize, rules=rules).heard(episode.request, episode.requests)
    while not episode.over:
        past, shown = past.trimmed(past.limit)[0], state.messages
        if past.was_cut:
            first, *kept = past.messages("")
            start = ChatMessageUser(content=first["content"])
            shown = [*shown[: head - 1], start, *shown[len(shown) - len(kept) :]]
        await _generate(shown, state)
        if state.output.stop_reason == "model_length":
            size = len(to_json(past.messages(""))) - len(to_json(past.frame().messages("")))
            past = replace(past, limit=int(0.9 * min(size, past.limit)))
            if past.trimmed(past.limit)[0] == past and len(past.turns) == 1:
                raise RuntimeError(
                    "the model's context is too small for the rules, the tools and one turn. "
                    "Raise the server's context length, or lower --max-tokens"
                )
            state.metadata["context_overflows"] = state.metadata.get("context_overflows", 0) + 1
            continue
        if episode.played.between_tasks:
            past = past.opened(rules, "")
        reply, answer = await _turn(episode, state)
        state.messages.extend([reply, answer])
        said = {"content": reply.model_dump_json(include={"content", "tool_calls"})}
        past = replace(past, reply=said).heard(answer.text, episode.requests)


async def _generate(messages: list[ChatMessage], state: TaskState) -> None:
    """Set ``state.output``. A reply that the provider refuses as malformed is an empty one."""
    model = get_model()
    try:
        state.output = await model.generate(messages, state.tools, state.tool_choice)
    except Exception as error:
        if classify(400, str(error)) != "bad output":
            raise
        state.output = ModelOutput.from_content(str(model), "")
    if state.output.stop_reason == "content_filter":
        raise RuntimeError("the provider's content filter ended the reply")


async def _turn(episode: ToolEpisode, state: TaskState) -> list[ChatMessage]:
    """The model's reply and the answer to it. A bad call reaches the env, and costs its time."""
    reply = state.output.message
    cut_off, calls = state.output.stop_reason == "max_tokens", reply.tool_calls or []
    if cut_off or not calls:
        action = None if cut_off else written_action(reply.text, episode.offer)
        remark = "Your reply didn't hold exactly one well-formed tool call. " * (action is None)
        if cut_off:
            remark = "Your reply was cut off at the token limit, so nothing was done. "
        content = reply.content if reply.text.strip() else "(no reply)"
        return [
            reply.model_copy(update={"content": content, "tool_calls": None}),
            ChatMessageUser(content=remark + _play(episode, action or "", state)),
        ]
    call, reply = calls[0], reply.model_copy(update={"tool_calls": calls[:1]})
    answer = (await execute_tools([*state.messages, reply], state.tools)).messages[0]
    assert isinstance(answer, ChatMessageTool)
    if answer.error and answer.error.type == "parsing":
        action = "" if call.parse_error else episode.offer.action(call.function, call.arguments)
        answer.content, answer.error = _play(episode, action, state), None
    if len(calls) > 1:
        answer.content = f"Only the first of your tool calls was made. {answer.text}"
    return [reply, answer]
