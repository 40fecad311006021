"""A language model as an agent: the ReAct loop, over any OpenAI-compatible endpoint."""

import copy
import json
import os
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...core.calls import format_call, to_json
from ...core.errors import LongTaskError, flag, number, unknown, whole_number
from ...core.loading import is_reference, load_attribute
from .billing import NO_PRICES, Bill, CostModel, current_log
from .context import Conversation, Turn, user
from .endpoint import APIS, KEY_VARIABLE, Endpoint, Reply
from .faults import SetupError, TooLong
from .memory import Memory, Retrieval, fresh_memory
from .prompts import HOW_TO_CALL, SHORT_ROLE, WRITE_NOTES, notes_in, role, short_action
from .replies import for_history, native_action, without_thinking, written_action
from .tools import Offer, split_opening
from .truncation import TruncationCheck

_MEMORIES = {
    "none": None,
    "transcript": None,
    "notes": partial(Retrieval, 20),
    "retrieval": Retrieval,
}
_RECALLED_SHARE = 0.25
"""The most of a request that a memory may fill."""
_BETWEEN_TASKS = "A new task starts after your next action, which is ignored"
_OWN_FIELDS = {"model", "messages", "input", "tools", "stream", "n"}


class React:
    """Shows a language model each observation, and plays the one tool call in its reply.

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
            are cut. The rules, the open requests and the last observation always stay, and the
            user's other messages in the task go last.
        temperature: Left to the endpoint if None.
        max_tokens: The most tokens in one reply. Left to the endpoint if None.
        seeded: Send a seed with each call, drawn from the episode's, unless it is refused.
        extra: More fields for each request, as a dict or as JSON.
        seconds_per_token: World time that evaluation charges for each token of a reply.
        timeout: Seconds to wait for the endpoint, on each attempt.
        retries: Further attempts after a time-out, a lost connection, a 429 or a server's error.
        concurrency: Episodes that evaluation plays at once.
        input_price: The price of a million input tokens. Without prices, cost is null.
        output_price: The price of a million output tokens.
        budget: No call starts once the cost has reached this.
        env: The env whose tools it is offered. ``bind`` sets another.
    """

    reads_text = True

    def __init__(
        self,
        model: str | None = None,
        base_url: str | None = None,
        *,
        api: str = "chat",
        key_variable: str = KEY_VARIABLE,
        calls: str = "native",
        prompt: str = "full",
        memory: "str | Memory | type | None" = "transcript",
        context_chars: int = 100_000,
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
        for what, given, known in (
            ("kind of calls", calls, tuple(HOW_TO_CALL)),
            ("prompt", prompt, ("full", "short")),
            ("api", api, APIS),
        ):
            if given not in known:
                raise unknown(what, given, known)
        self._memory_kind, self._memory = _memory_from(memory)
        self.prompt_form, self._calls, self._seeded = prompt, calls, flag("seeded", seeded)
        self._context_chars = whole_number("context_chars", context_chars, 1000, 100_000_000)
        self._seconds_per_token = number("seconds_per_token", seconds_per_token, 0, 60)
        self._request: dict[str, Any] = {"model": str(model)}
        self._extra = _extra_fields(extra)
        if temperature is not None:
            self._request["temperature"] = number("temperature", temperature, 0, 2)
        if max_tokens is not None:
            self._request["max_tokens"] = whole_number("max_tokens", max_tokens, 1, 10_000_000)
        prices = _prices(input_price, output_price, needed=budget is not None)
        self.concurrency = whole_number("concurrency", concurrency, 1, 256)
        self._bill = Bill(None if budget is None else number("budget", budget, 0, 1e12, above=True))
        history = self._context_chars if prompt == "full" else 0
        self._cost_model = CostModel(history, self._memory_kind == "transcript", prices)
        self._endpoint = Endpoint(
            str(base_url or os.environ.get("OPENAI_BASE_URL", "")),
            api,
            str(key_variable),
            number("timeout", timeout, 0, 86_400, above=True),
            whole_number("retries", retries, 0, 100),
            prices,
            self._bill,
        )
        self.set_random_seed(0)
        self._truncation = TruncationCheck()
        self.bind(env)

    def bind(self, env: Any) -> None:
        """Offer the model this env's tools. Only what an ``EnvView`` has is read from it."""
        while not hasattr(env, "tools") and hasattr(env, "env"):
            env = env.env
        self._view: Any = env if hasattr(env, "tools") else None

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
            memory = None if self._memory is None else fresh_memory(self._memory)
            state = Conversation(self._context_chars, memory, task_over=True)
        if self.prompt_form == "short":
            request = self._body(SHORT_ROLE, [user(observation)], self._seed())
            text = self._endpoint.complete(request).message.text
            current_log().remarks.append(("model", text))
            return short_action(text), state
        state = self._hear(state, observation)
        last_line = observation.rpartition("\n")[2]
        # In a user's own loop there may be no env to ask, and then the feedback's last line tells.
        if not getattr(self._view, "between_tasks", last_line.startswith(_BETWEEN_TASKS)):
            return self._act(state)
        if self._memory_kind == "notes":
            state = self._write_notes(state)
        action = format_call("wait", {})
        if "unless" in last_line:  # The world's own notebook is open.
            action, state = self._act(state)
        self._remember(state, state.turns)
        if self._memory_kind == "system" and (end := getattr(state.memory, "end_task", None)):
            end()
        return action, replace(state, task_over=True)

    def _hear(self, state: Conversation, observation: str) -> Conversation:
        opens_task = state.task_over
        if opens_task:
            if self._memory_kind != "transcript":
                state = Conversation(state.limit, state.memory, decisions=state.decisions)
            rules, listing, observation = split_opening(observation)
            state = state.opened(rules, listing)
        requests = state.requests
        if hasattr(self._view, "open_requests"):
            requests = tuple(self._view.open_requests())
        elif opens_task or "\nUser" in observation:  # With no env to ask, a reply closes them.
            requests = (*(() if '"user.reply' in state.action else requests), observation)
        return state.heard(observation, requests)

    def _act(self, state: Conversation) -> tuple[str, Conversation]:
        offer = self._offer()
        reply, state = self._ask(state, offer)
        message, log = reply.message, current_log()
        log.thinking_seconds += reply.output_tokens * self._seconds_per_token
        remark, text = "", message.text.strip()
        if reply.rejection:
            action, remark = "", f"Your reply couldn't be read ({reply.rejection}). "
        elif reply.cut_off:
            action, remark = "", "Your reply was cut off at the token limit, so nothing was done. "
        elif message.tool_calls:
            action = native_action(message.tool_calls[0], offer)
            if len(message.tool_calls) > 1:
                remark = "Only the first of your tool calls was made. "
        elif (written := written_action(text, offer)) is not None:
            action = written
        else:
            action, remark = "", "Your reply didn't hold exactly one well-formed tool call. "
        thoughts = [x for x in message.reasoning.values() if x and isinstance(x, str)][:1]
        thoughts += [text] if text and text != action else []
        log.remarks += [("model", thought) for thought in thoughts]
        log.remarks += [("agent", remark.strip())] if remark else []
        kept, decisions = for_history(message, state.decisions), state.decisions + 1
        return action, replace(state, reply=kept, action=action, remark=remark, decisions=decisions)

    def _write_notes(self, state: Conversation) -> Conversation:
        reply, state = self._ask(state, self._offer(), WRITE_NOTES)
        text = without_thinking(reply.message.text)
        text = text.rpartition("\n")[0] if reply.cut_off else text  # Half a note would mislead.
        current_log().remarks.append(("notes", text.strip()))
        notes: Any = copy.deepcopy(state.memory)  # A caller may branch from an earlier state.
        for note in notes_in(text):
            notes.remember(note)
        return replace(state, memory=notes)

    def _remember(self, state: Conversation, turns: tuple[Turn, ...]) -> None:
        if self._memory_kind == "system" and state.memory is not None:
            for turn in turns:
                state.memory.remember(turn.text)

    def _recall(self, state: Conversation) -> tuple[str, bool]:
        """What the memory adds to the prompt, and whether that had to be cut."""
        if state.memory is None:
            return "", False
        found = state.memory.recall("\n".join([*state.requests, state.turns[-1].observation]))
        found = [found] if isinstance(found, str) else found or []
        if not isinstance(found, list | tuple) or not all(isinstance(x, str) for x in found):
            raise LongTaskError("a memory's recall must return a list of strings")
        text, room = "".join(f"\n- {x}" for x in found if x), int(_RECALLED_SHARE * state.limit)
        if too_long := len(text) > room:
            text = "\n[The start is cut.] " + text[-room:]
        return text and f"From your memory:{text}\n(End of memory.)", too_long

    def _offer(self) -> Offer:
        """The tools as they are now: noise may rename them."""
        if self._calls == "json":
            return Offer()
        if self._view is None:
            raise LongTaskError(
                "react needs the tools' schemas: call agent.bind(env) with a text env, "
                'or set calls="json"'
            )
        return Offer(self._view.tools())

    def _ask(
        self, state: Conversation, offer: Offer, order: str = ""
    ) -> tuple[Reply, Conversation]:
        """The reply to as much of the conversation as fits, and the conversation as it was sent.

        With an ``order``, the model is asked for that in place of a call.
        """
        system, log = role(self._calls), current_log()
        tools = offer.notes if offer.functions else state.listing
        fields = self._seed()
        if offer.functions:
            fields["tools"] = [{"type": "function", "function": x} for x in offer.functions]
            fields |= {"tool_choice": "none"} if order else {}
        refused: tuple[int, TooLong] | None = None
        while True:
            recalled, recall_cut = self._recall(state)
            frame = self._body(system, state.frame().messages(tools, recalled, order), fields)
            state, cut = state.trimmed(state.limit - len(to_json(frame)))
            self._remember(state, cut)
            if cut:
                log.remarks.append(("cut", f"Turns cut from the prompt to make room: {len(cut)}."))
                if self._memory_kind == "system":
                    continue  # What was just cut may be what this decision needs to recall.
            request = self._body(system, state.messages(tools, recalled, order), fields)
            chars = len(to_json(request))
            if refused and chars >= refused[0]:
                raise _window_too_small(chars, refused[1])
            try:
                reply = self._endpoint.complete(request)
                break
            except TooLong as error:
                refused = chars, error
                state = replace(state, limit=int(0.9 * min(chars, state.limit)))
        if state.was_cut or recall_cut:
            log.add({"trimmed_prompts": 1}, self._bill)
        size = chars, reply.input_tokens
        self._truncation.check(self._endpoint, request, size, state.last_prompt)
        return reply, replace(state, last_prompt=size)

    def _seed(self) -> dict[str, Any]:
        return {"seed": int(self._rng.integers(2**31))} if self._seeded else {}

    def _body(self, system: str, messages: list[Any], fields: dict[str, Any]) -> dict[str, Any]:
        messages = [{"role": "system", "content": system}, *messages]
        return {**self._request, **fields, **self._extra, "messages": messages}


def _window_too_small(chars: int, error: TooLong) -> SetupError:
    return SetupError(
        f"the model's context is too small for the rules, the tools, the open requests and one "
        f"observation, which are {chars:,} characters ({error}). Raise the server's context "
        "length, lower max_tokens, or set calls=json, which describes the tools in fewer words"
    )


def _memory_from(given: Any) -> tuple[str, Any]:
    """The kind of memory, and what ``fresh_memory`` makes one from."""
    given = "none" if given is None else given  # The command line reads none as None.
    if isinstance(given, str) and given in _MEMORIES:
        return "system" if given == "retrieval" else given, _MEMORIES[given]
    if isinstance(given, str):
        if not is_reference(given):
            raise unknown("memory", given, _MEMORIES, ", or module:attribute")
        given = load_attribute(given, "memory")
    fresh_memory(given)
    return "system", given


def _prices(input_price: Any, output_price: Any, needed: bool) -> tuple[float, float] | None:
    if input_price is None and output_price is None and not needed:
        return None
    if input_price is None or output_price is None:
        raise LongTaskError(NO_PRICES)
    return number("input_price", input_price, 0, 1e9), number("output_price", output_price, 0, 1e9)


def _extra_fields(extra: Any) -> dict[str, Any]:
    try:
        fields = json.loads(extra) if isinstance(extra, str) else {} if extra is None else extra
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or _OWN_FIELDS & fields.keys():
        raise LongTaskError(
            'extra must be a JSON object, such as {"reasoning_effort":"low"}, that leaves out '
            + ", ".join(sorted(_OWN_FIELDS))
        )
    return fields
