"""A session inside Inspect: its tools, and a loop with the rules of the agent ``react``."""

import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageTool,
    ChatMessageUser,
    ContentReasoning,
    GenerateConfig,
    ModelOutput,
    ModelUsage,
    execute_tools,
    get_model,
)
from inspect_ai.solver import TaskState
from inspect_ai.tool import Tool, ToolDef, ToolParams
from inspect_ai.util import LimitExceededError, store

from ..agents.react.context import Conversation, PromptSize
from ..agents.react.faults import SetupError, classify
from ..agents.react.prompts import ANSWER_NOW, form_without_tools, order_to_answer, role
from ..agents.react.replies import Message, Reply, move_in, with_action_replaced
from ..agents.react.thought import first_limit
from ..agents.react.truncation import TruncationCheck, padding_for
from ..core.calls import to_json
from ..core.errors import CannotMeasure, LongTaskError
from ..core.secrets import redact
from ..core.text_env import estimate_tokens
from ..runner.text.session import TextSession
from ..runner.text.tools import REPLY_TOOL
from .frameworks import OVER, tell

_FIRST_ONLY = "Only the first of your tool calls was made. "
_EVENTS_SEEN_KEY = "longtask:events_seen"
_SHRINK = 0.9
"""After a prompt was too long, the next may be this share of it."""


def check_loggable(session: TextSession, text: str) -> None:
    """Refuse a text or tools that show a secret from the environment.

    Inspect logs all that a model is shown, and blanking a secret there would change the task.
    """
    shown = text + to_json(session.offer.functions)
    for name, value in os.environ.items():
        mark = f"[{name}]"  # What ``redact`` puts in place of this variable, if it is a secret.
        if value in shown and mark in redact(value) and mark not in value:
            raise LongTaskError(
                f"the env shows the value of {name}, a secret that Inspect would log. Keep it out "
                "of the env's text, or use longtask eval, which blanks only what it stores"
            )


def tools_of(session: TextSession, state: TaskState | None = None) -> list[Tool]:
    """The tools on offer. Given a sample's ``state``, they keep it in step with the session."""
    return [_as_inspect_tool(tool, session, state) for tool in session.offer.functions]


def _as_inspect_tool(tool: dict[str, Any], session: TextSession, state: TaskState | None) -> Tool:
    name = tool["name"]

    async def execute(**kwargs: Any) -> str:  # Under this name, Inspect converts nothing.
        action = session.action_for(name, kwargs)
        return _play(session, action, state, _tokens_behind_call(session, action))

    parameters = ToolParams.model_validate(tool["parameters"])
    for key, parameter in parameters.properties.items():
        parameter.description = parameter.description or key  # Inspect insists on one.
    return ToolDef(execute, name, tool["description"] or name, parameters, max_output=0).as_tool()


def _tokens_behind_call(session: TextSession, action: str) -> int:
    """The tokens of a tool call's action, and of all that a solver's model thought before it.

    The call's own wrapping is no thought, so the provider's total won't do.
    """
    if session.token_budget() is None:
        return 0
    tokens = estimate_tokens(action)
    seen = store().get(_EVENTS_SEEN_KEY, 0)
    events = transcript().events
    for event in events[seen:]:
        if isinstance(event, ModelEvent) and event.output.choices:
            usage = event.output.usage or ModelUsage()
            tokens += (usage.reasoning_tokens or 0) + estimate_tokens(event.output.message.text)
    store().set(_EVENTS_SEEN_KEY, len(events))
    return tokens


def _play(session: TextSession, action: str, state: TaskState | None, tokens: int = 0) -> str:
    """Play an action, and return what the model is told. Keep ``state`` in step, if given."""
    offered = session.offer.functions
    text = tell(session, action, tokens)
    try:
        if not session.over:
            check_loggable(session, text)
    except LongTaskError as error:
        session.cut(str(error))
        text = OVER
    if session.over:  # No action depends on it.
        text = redact(text)
    if state is None:
        return text
    if session.over:
        state.completed = True
    elif session.offer.functions != offered:  # Noise renames tools. The user's own ones stay.
        state.tools = [*tools_of(session, state), *_without(state.tools, offered)]
    return text


def _without(tools: list[Tool], unwanted: Iterable[Mapping[str, Any]]) -> list[Tool]:
    names = {tool["name"] for tool in unwanted}
    return [tool for tool in tools if ToolDef(tool).name not in names]


async def play_out(session: TextSession, state: TaskState) -> None:
    """Ask the model and play its reply, until the episode is over."""
    if not session.tools():
        _ask_for_plain_replies(session, state)
    window = _Window(session, state)
    watch = _CutWatch(session, state)
    while not session.over:
        try:
            messages = window.messages()
            working, tokens = await _think(session, messages, state, watch)
        except (LimitExceededError, SetupError):
            raise
        except Exception as outage:
            # Inspect replays a sample that raised, and keeps only the last try. Tries that end
            # without an outage are the short, failed ones, so one that has begun must stand.
            if not session.action_counts:
                raise
            session.cut(f"{type(outage).__name__}: {outage}")
            return
        if state.output.stop_reason == "model_length":
            window.shrink()
            continue
        opens_task = session.task_over
        reply, answer = await _turn(session, state, working, tokens)
        state.messages.extend([reply, answer])
        window.add(reply, answer, opens_task)


async def _think(
    session: TextSession, messages: list[ChatMessage], state: TaskState, watch: "_CutWatch"
) -> tuple[str, int]:
    """Set ``state.output`` to the model's reply, within any budget for thought, as ``react`` does.

    It returns the working that the budget cut short, and the output tokens of the whole decision.
    """
    budget = session.token_budget()
    limit = first_limit(budget)
    allows_no_thought = budget is not None and budget.thought == 0
    prompt = _with_order(messages, ANSWER_NOW) if allows_no_thought else messages
    state.output = await _generate(prompt, state, limit)
    await watch.check(prompt)
    tokens = _output_tokens(state.output)
    if budget is None or not budget.thought or state.output.stop_reason != "max_tokens":
        return "", tokens
    working = _working_in(state.output.message)
    prompt = _with_order(messages, order_to_answer(working))
    state.output = await _generate(prompt, state, budget.answer)
    return working, tokens + _output_tokens(state.output)


def _working_in(message: ChatMessageAssistant) -> str:
    """A reply's text, after whatever of its reasoning the provider shows."""
    texts = [
        (part.summary if part.redacted else part.reasoning) or ""
        for part in message.content
        if isinstance(part, ContentReasoning)
    ]
    return "\n".join([*texts, message.text]).strip()


def _with_order(messages: list[ChatMessage], order: str) -> list[ChatMessage]:
    *earlier, last = messages
    return [*earlier, last.model_copy(update={"content": f"{last.text}\n\n{order}"})]


def _ask_for_plain_replies(session: TextSession, state: TaskState) -> None:
    form = form_without_tools(session.token_budget())
    state.tools = _without(state.tools, [REPLY_TOOL])
    for message in state.messages:
        if message.role == "system":
            message.text = message.text.replace(role("native"), role(form))


class _Window:
    """The part of a sample's chat that the model is shown: all of it, until it is too long.

    A ``Conversation`` shadows the chat, so that it then loses what it would lose under ``react``.
    """

    def __init__(self, session: TextSession, state: TaskState) -> None:
        self._session = session
        self._state = state
        self._head = len(state.messages)
        """The messages up to the task's opening."""
        task = session.opening.task
        self._rules = state.messages[-1].text.replace(task, "").rstrip()
        self._past = Conversation(sys.maxsize, rules=self._rules).heard(task, self._requests())

    def messages(self) -> list[ChatMessage]:
        """The chat or, once it has been cut, a new opening and the latest messages."""
        chat = self._state.messages
        self._past, _ = self._past.trimmed(self._past.limit)
        if not self._past.was_cut:
            return chat
        opening, *kept = self._past.messages("")
        start = ChatMessageUser(content=opening["content"])
        return [*chat[: self._head - 1], start, *chat[len(chat) - len(kept) :]]

    def add(self, reply: ChatMessageAssistant, answer: ChatMessage, opens_task: bool) -> None:
        past = self._past.opened(self._rules, "") if opens_task else self._past
        said = {"content": reply.model_dump_json(include={"content", "tool_calls"})}
        self._past = replace(past, reply=said).heard(answer.text, self._requests())

    def shrink(self) -> None:
        """Lower the limit after a prompt was too long. Raise if nothing is left to cut."""
        past = self._past
        prompt_chars = len(to_json(past.messages("")))
        frame_chars = len(to_json(past.frame().messages("")))
        past = replace(past, limit=int(_SHRINK * min(prompt_chars - frame_chars, past.limit)))
        trimmed, _ = past.trimmed(past.limit)
        if trimmed == past and len(past.turns) == 1:
            raise RuntimeError(
                "the model's context is too small for the rules, the tools and one turn. "
                "Raise the server's context length, or lower --max-tokens"
            )
        self._past = past
        metadata = self._state.metadata
        metadata["context_overflows"] = metadata.get("context_overflows", 0) + 1

    def _requests(self) -> tuple[str, ...]:
        return tuple(self._session.open_requests())


class _CutWatch:
    """The check of ``react`` for a server that cuts long prompts and doesn't say so."""

    def __init__(self, session: TextSession, state: TaskState) -> None:
        self._session = session
        self._state = state
        self._truncation = TruncationCheck()
        self._previous = PromptSize()

    async def check(self, messages: list[ChatMessage]) -> None:
        """Look at the count for these messages, which the model has just answered."""
        chars = sum(len(message.text) for message in messages)
        chars += len(to_json(self._session.offer.functions)) if self._state.tools else 0
        size = PromptSize(chars, _prompt_tokens(self._state.output))
        is_suspect = self._truncation.is_suspect(size, self._previous)
        if size.tokens:
            self._previous = size
        if not is_suspect:
            return

        # Send it again with padding in front, and see whether the count follows.
        padded = list(messages)
        first = [message.role for message in messages].index("user")
        padded[first] = ChatMessageUser(content=padding_for(size) + messages[first].text)
        output = await _generate(padded, self._state)
        if output.stop_reason == "model_length":
            self._truncation.trust_all()
            return
        try:
            self._truncation.judge(size, _prompt_tokens(output))
        except SetupError as error:  # Only long samples would be lost, so no figure may be given.
            self._session.env_fault = CannotMeasure(str(error))
            raise


def _prompt_tokens(output: ModelOutput) -> int:
    """All the prompt's tokens, with the cached ones that Inspect counts apart."""
    usage = output.usage
    if usage is None:
        return 0
    cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
    return usage.input_tokens + cached


def _output_tokens(output: ModelOutput) -> int:
    """All the reply's tokens. Some providers count hidden reasoning in the total alone."""
    if output.usage is None:
        return 0
    return max(output.usage.output_tokens, output.usage.total_tokens - _prompt_tokens(output))


async def _generate(
    messages: list[ChatMessage], state: TaskState, max_tokens: int | None = None
) -> ModelOutput:
    """Ask the model. A reply that the provider refuses as malformed becomes an empty one."""
    model = get_model()
    config = GenerateConfig(max_tokens=max_tokens)
    try:
        output = await model.generate(messages, state.tools, state.tool_choice, config)
    except Exception as error:
        if classify(400, str(error)) != "bad output":
            raise
        return ModelOutput.from_content(str(model), "")
    if output.stop_reason == "content_filter":
        raise RuntimeError("the provider's content filter ended the reply")
    return output


async def _turn(
    session: TextSession, state: TaskState, working: str, tokens: int
) -> tuple[ChatMessageAssistant, ChatMessage]:
    """The model's reply and the answer to it. A bad call reaches the env, and costs its time."""
    reply = state.output.message
    is_cut_off = state.output.stop_reason == "max_tokens"
    if reply.tool_calls and not is_cut_off:
        return await _tool_turn(session, state, reply)
    offer = session.offer if session.tools() else None
    action, remark = move_in(Reply(Message(content=reply.text), cut_off=is_cut_off), offer)
    answer = ChatMessageUser(content=remark + _play(session, action, state, tokens))

    # Keep the reply for the model's history, with its working and any action of the env's.
    text = f"{working}\n{reply.text}".strip()
    rewritten = session.rewritten_action()
    content = reply.content if reply.text.strip() else "(no reply)"
    if rewritten is not None:
        content = with_action_replaced(text, action, rewritten)
    elif working:
        content = text
    return reply.model_copy(update={"content": content, "tool_calls": None}), answer


async def _tool_turn(
    session: TextSession, state: TaskState, reply: ChatMessageAssistant
) -> tuple[ChatMessageAssistant, ChatMessage]:
    """Run only the reply's first tool call. Return the reply with just that, and its answer."""
    call, *ignored = reply.tool_calls or []
    reply = reply.model_copy(update={"tool_calls": [call]})
    result = await execute_tools([*state.messages, reply], state.tools)
    answer = result.messages[0]
    assert isinstance(answer, ChatMessageTool)
    if answer.error and answer.error.type == "parsing":  # Inspect has kept it from the env.
        action = "" if call.parse_error else session.action_for(call.function, call.arguments)
        answer.content = _play(session, action, state)
        answer.error = None
    if ignored:
        answer.content = _FIRST_ONLY + answer.text
    return reply, answer
