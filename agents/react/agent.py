"""A language model as an agent: the ReAct loop, over any OpenAI-compatible endpoint."""

import copy
import json
import os
import sys
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.calls import format_call
from ...core.errors import LongTaskError, flag, number, unknown, whole_number
from ...core.secrets import blank
from ...core.text_env import split_opening
from .asking import Asker, Framing
from .billing import NO_PRICES, Bill, Prices, current_log
from .connection import KEY_VARIABLE, Connection
from .context import Conversation, user
from .endpoint import APIS, Endpoint
from .estimate import CostModel
from .faults import SetupError
from .memory_system import MemorySetting, MemorySystem
from .prompts import (
    HOW_TO_CALL,
    SHORT_ROLE,
    WRITE_NOTES,
    form_without_tools,
    notes_in,
    role,
    short_action,
)
from .replies import for_history, move_in, transcript_lines, without_thinking
from .thought import ask_within
from .tools import Offer, tool_list
from .world import KnownWorld

_OWN_FIELDS = {"model", "messages", "input", "tools", "stream", "n"}


class React:
    """Shows a language model each observation, and plays the one tool call in its reply.

    In a world without tools, the reply itself is the action. In one with a budget for thought, a
    reply is stopped at the budget, and the model is then asked for its answer alone.

    An empty, cut-off or malformed reply is the model's own mistake: the world refuses it, and it
    costs time. A call that gets no answer raises ``ModelError`` after its retries.

    Args:
        model: The model's name at the endpoint.
        base_url: The endpoint, such as ``http://127.0.0.1:8000/v1``. Without it, the variable
            ``OPENAI_BASE_URL``. There is no default host.
        api: "chat" for chat completions, or "responses" for OpenAI's Responses API.
        key_variable: The environment variable that holds the key.
        calls: "native" sends the tools' schemas. "json" has the model write its call as text.
        prompt: "short" shows a one-line observation alone, and takes a reply such as ``do 2``.
        memory: What lasts from task to task in a career: "none", the recent "transcript",
            "notes" that the model writes after each task, "retrieval" from all that it has seen,
            or a ``Memory`` of your own: an object, a class or ``module:attribute``.
        context_chars: The most characters in a request, tools included. Past it the oldest turns
            are cut, and the user's messages in the task go last. If None, a task's own turns are
            cut only when the endpoint refuses a prompt, and earlier tasks' past 100,000.
        temperature: Left to the endpoint if None.
        max_tokens: The most tokens in one reply. Left to the endpoint if None.
        seeded: Send a seed with each call, drawn from the episode's, unless it is refused.
        extra: More fields for each request, as a dict or as JSON.
        seconds_per_token: World time that evaluation charges for each token of a reply, in a
            world that doesn't count thought itself.
        timeout: Seconds to wait for the endpoint, on each attempt.
        retries: Further attempts after a time-out, a lost connection, a 429 or a server's error.
        concurrency: Episodes that evaluation plays at once.
        input_price: The price of a million input tokens. Without prices, cost is null.
        output_price: The price of a million output tokens.
        budget: No call starts once the cost has reached this.
        env: The env whose tools it is offered. ``bind`` sets another.
    """

    reads_text = True
    reports_usage = True

    def __init__(
        self,
        model: str | None = None,
        base_url: str | None = None,
        *,
        api: str = "chat",
        key_variable: str = KEY_VARIABLE,
        calls: str = "native",
        prompt: str = "full",
        memory: MemorySetting = "transcript",
        context_chars: int | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        seeded: bool = True,
        extra: dict[str, Any] | str | None = None,
        seconds_per_token: float = 0.0,
        timeout: float = 300,
        retries: int = 4,
        concurrency: int = 4,
        input_price: float | None = None,
        output_price: float | None = None,
        budget: float | None = None,
        env: Any = None,
    ) -> None:
        if model in (None, ""):
            raise LongTaskError("react needs a model, as in react:model=NAME,base_url=URL")
        self._calls = _choice("kind of calls", calls, tuple(HOW_TO_CALL))
        self.prompt_form = _choice("prompt", prompt, ("full", "short"))
        self._seeded = flag("seeded", seeded)
        self._seconds_per_token = number("seconds_per_token", seconds_per_token, 0, 60)
        self.concurrency = whole_number("concurrency", concurrency, 1, 256)
        retries = whole_number("retries", retries, 0, 100)
        timeout = number("timeout", timeout, 0, 86_400, above=True)
        if context_chars is not None:
            context_chars = whole_number("context_chars", context_chars, 1000, 100_000_000)
        self._context_chars = context_chars
        if budget is not None:
            budget = number("budget", budget, 0, 1e12, above=True)
        prices = _prices(input_price, output_price, needed=budget is not None)
        fields = _request_fields(str(model), temperature, max_tokens, extra)

        self._bill = Bill(budget)
        self._memory = MemorySystem(memory, retries, self._bill)
        self.unbilled_memory = self._memory.unbilled
        if budget is not None and self.unbilled_memory:
            raise SetupError(self.unbilled_memory)
        url = str(base_url or os.environ.get("OPENAI_BASE_URL", ""))
        connection = Connection(url, str(key_variable), timeout)
        api = _choice("api", api, APIS)
        endpoint = Endpoint(connection, str(model), api, retries, prices, self._bill)
        self._asker = Asker(endpoint, fields, self._memory, context_chars)
        self._cost_model = CostModel(
            endpoint,
            context_chars,
            keeps_turns=prompt == "full",
            keeps_earlier_tasks=self._memory.keeps_transcript,
        )
        self.set_random_seed(0)
        self.bind(env)

    def bind(self, env: Any) -> None:
        """Play this text env. Only its tools, open requests and tasks' ends are read from it."""
        self._world = KnownWorld(env)

    def set_random_seed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def usage(self) -> dict[str, Any]:
        """Calls, tokens and cost so far, with those of its shallow copies."""
        return self._bill.totals()

    def predict(
        self,
        observation: str,
        state: Conversation | None = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[str, Conversation]:
        """The next action, and the state to pass back. ``temperature`` alone governs sampling."""
        if not isinstance(observation, str):
            raise LongTaskError(
                "react reads one text observation at a time. Wrap a numeric env in TextInterface"
            )
        if state is None or np.any(episode_start):
            limit = self._context_chars or sys.maxsize
            state = Conversation(limit, self._memory.fresh(), task_over=True)
        if self.prompt_form == "short":
            return self._act_on_short_prompt(observation), state
        state = self._hear(state, observation)
        if self._world.is_between_tasks(observation):
            return self._end_task(state, observation)
        return self._act(state)

    def _act_on_short_prompt(self, observation: str) -> str:
        request = self._asker.request(Framing(SHORT_ROLE, "", self._seed()), [user(observation)])
        text = self._asker.endpoint.complete(request).message.text
        current_log().remarks.append(("model", text))
        return short_action(text)

    def _hear(self, state: Conversation, observation: str) -> Conversation:
        """The conversation with this observation, which opens a task if the last one is over."""
        if state.task_over:
            opening = split_opening(observation)
            observation = opening.task
            rules = opening.rules or state.rules  # An env may tell them only once in a career.
            if not self._memory.keeps_transcript:
                state = Conversation(state.limit, state.memory, decisions=state.decisions)
            state = state.opened(rules, opening.tool_list)
        rewritten = self._world.rewritten_action()
        if rewritten is not None and state.reply is not None:
            state = state.with_action_rewritten(rewritten)
        return state.heard(observation, self._world.open_requests(state, observation))

    def _act(self, state: Conversation) -> tuple[str, Conversation]:
        framing, offer = self._framing(state)
        budget = self._world.token_budget()
        if budget is not None and self._seconds_per_token:
            raise SetupError(
                "this world charges for thought itself. Leave out react's seconds_per_token, and "
                "give the world its own, as in --set seconds_per_token=0.05"
            )
        working, reply, state = ask_within(budget, self._asker, state, framing)
        move = move_in(reply, offer)
        self._world.spend_tokens(reply.output_tokens)
        log = current_log()
        log.decision_tokens += reply.output_tokens
        log.thinking_seconds += reply.output_tokens * self._seconds_per_token
        if working:
            log.remarks.append(("model", working))
        log.remarks += transcript_lines(reply.message, move)
        state = replace(
            state,
            reply=for_history(reply.message.after(working), state.decisions),
            action=move.action,
            remark=move.remark,
            decisions=state.decisions + 1,
        )
        return move.action, state

    def _end_task(self, state: Conversation, feedback: str) -> tuple[str, Conversation]:
        """Hand the task to the memory, and take the action that starts the next one."""
        if self._memory.takes_notes:
            state = self._write_notes(state)
        action = format_call("wait", {})
        if self._world.has_notebook(feedback):
            action, state = self._act(state)
        if not self._memory.takes_notes:
            self._memory.remember(state.memory, [turn.text for turn in state.turns])
            self._memory.end_task(state.memory)
        return action, replace(state, task_over=True)

    def _write_notes(self, state: Conversation) -> Conversation:
        framing, _ = self._framing(state, WRITE_NOTES)
        reply, state = self._asker.ask(state, framing)
        text = without_thinking(reply.message.text)
        if reply.cut_off:
            text = text.rpartition("\n")[0]  # Half a note would mislead.
        current_log().remarks.append(("notes", text.strip()))
        notes = copy.deepcopy(state.memory)  # A caller may branch from an earlier state.
        self._memory.remember(notes, notes_in(text))
        return replace(state, memory=notes)

    def _framing(self, state: Conversation, order: str = "") -> tuple[Framing, Offer | None]:
        """How the next request is put, and the tools that it offers, if the world has any."""
        fields = self._seed()
        if self._calls == "json" and not self._world.is_bound:
            return Framing(role("json"), state.listing, fields, order), Offer()
        tools = self._world.tools()
        if not tools:
            form = form_without_tools(self._world.token_budget())
            return Framing(role(form), state.listing, fields, order, has_tools=False), None
        if self._calls == "json":
            return Framing(role("json"), state.listing or tool_list(tools), fields, order), Offer()
        offer = Offer(tools)
        fields["tools"] = [{"type": "function", "function": tool} for tool in offer.functions]
        if order:
            fields["tool_choice"] = "none"
        return Framing(role("native"), offer.notes, fields, order), offer

    def _seed(self) -> dict[str, Any]:
        """The request's field ``seed``, newly drawn, or nothing if seeds are off."""
        return {"seed": int(self._rng.integers(2**31))} if self._seeded else {}


def _choice(what: str, given: str, known: tuple[str, ...]) -> str:
    if given not in known:
        raise unknown(what, given, known)
    return given


def _prices(input_price: float | None, output_price: float | None, needed: bool) -> Prices | None:
    if input_price is None and output_price is None and not needed:
        return None
    if input_price is None or output_price is None:
        raise LongTaskError(NO_PRICES)
    return Prices(
        number("input_price", input_price, 0, 1e9), number("output_price", output_price, 0, 1e9)
    )


def _request_fields(
    model: str,
    temperature: float | None,
    max_tokens: int | None,
    extra: dict[str, Any] | str | None,
) -> dict[str, Any]:
    """The fields that are the same in every request."""
    fields: dict[str, Any] = {"model": model}
    if temperature is not None:
        fields["temperature"] = number("temperature", temperature, 0, 2)
    if max_tokens is not None:
        fields["max_tokens"] = whole_number("max_tokens", max_tokens, 1, 10_000_000)
    if extra is not None:
        fields |= _extra_fields(extra)
    blank(fields)  # From now on, a secret among them is known wherever an endpoint repeats it.
    return fields


def _extra_fields(extra: dict[str, Any] | str) -> dict[str, Any]:
    try:
        fields = json.loads(extra) if isinstance(extra, str) else extra
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or _OWN_FIELDS & fields.keys():
        raise LongTaskError(
            'extra must be a JSON object, such as {"reasoning_effort":"low"}, that leaves out '
            + ", ".join(sorted(_OWN_FIELDS))
        )
    return fields
