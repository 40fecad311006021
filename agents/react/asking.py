"""Putting a conversation to the model: as much of it as fits, with what the memory recalls."""

from dataclasses import replace
from typing import Any, NamedTuple

from ...core.calls import to_json
from .billing import ModelError, current_log
from .context import CAREER_CHARS, Conversation, PromptSize
from .endpoint import Endpoint
from .faults import RecurringError, SetupError, TooLong
from .memory_system import MemorySystem
from .prompts import recalled_passage
from .replies import Message, Reply
from .truncation import TruncationCheck

_RECALLED_SHARE = 0.25
"""The most of a request that a memory may fill."""
_SHARE_AFTER_REFUSAL = 0.9
"""After a request is refused as too long, later ones may have this share of its length."""
_LITTLE_ROOM_SHARE = 1 / 8
"""A reply that had less than this share of the context was cut off by our prompt's length."""
_COUNTING_SLACK_TOKENS = 8
_RECURS = "The endpoint fails on one prompt at every attempt, while it answers others"
_TOLD_IS_CUT = (
    "The user's messages in a task don't all fit, so the oldest are cut, and the model may fail "
    "for that. Give it a longer context, or lower the length"
)


class Framing(NamedTuple):
    """What a request holds beside the conversation."""

    system: str
    after_rules: str
    """What is said of the tools in words."""
    fields: dict[str, Any]
    order: str = ""
    """What the model is asked for in place of an action."""
    has_tools: bool = True
    max_tokens: int | None = None
    """The world's limit on the reply. The agent's own holds if it is lower."""


class Asker:
    """Fits each request to the model's context, and sends it. Episodes share one."""

    def __init__(
        self,
        endpoint: Endpoint,
        fields: dict[str, Any],
        memory: MemorySystem,
        context_chars: int | None,
    ) -> None:
        self.endpoint = endpoint
        self._fields = fields
        self._memory = memory
        self._career_chars = context_chars or CAREER_CHARS
        self._truncation = TruncationCheck()

    def request(self, framing: Framing, messages: list[dict[str, Any]]) -> dict[str, Any]:
        system = {"role": "system", "content": framing.system}
        request = {**framing.fields, **self._fields, "messages": [system, *messages]}
        if framing.max_tokens is not None:
            own_limit = request.get("max_tokens", framing.max_tokens)
            request["max_tokens"] = min(own_limit, framing.max_tokens)
        return request

    def ask(self, state: Conversation, framing: Framing) -> tuple[Reply, Conversation]:
        """The reply to as much of the conversation as fits, and the conversation as it was sent."""
        # Shorten the request until the endpoint takes it.
        refused_chars = 0
        refusal = ""
        while True:
            state, recalled, recall_is_cut = self._fitted(state, framing)
            request = self._request_for(state, framing, recalled)
            chars = len(to_json(request))
            if refusal and chars >= refused_chars:
                raise _window_too_small(chars, refusal)
            try:
                reply, state = self._send(request, state, framing)
                break
            except TooLong as error:
                refused_chars = chars
                refusal = str(error)
                state = replace(state, limit=int(_SHARE_AFTER_REFUSAL * min(chars, state.limit)))

        # Count what had to be cut, and check that the server cut nothing more.
        log = current_log()
        if state.was_cut or recall_is_cut:
            log.add({"trimmed_prompts": 1}, self.endpoint.bill)
        if state.lost_told:
            log.add({"cut_user_messages": 1}, self.endpoint.bill)
            self.endpoint.warn_once(_TOLD_IS_CUT)
        if not reply.input_tokens:
            return reply, state
        size = PromptSize(chars, reply.input_tokens)
        self._truncation.check(self.endpoint, request, size, state.last_prompt)
        return reply, replace(state, last_prompt=size)

    def _fitted(self, state: Conversation, framing: Framing) -> tuple[Conversation, str, bool]:
        """The conversation within its limit, what the memory adds, and whether that was cut."""
        recall_room = int(_RECALLED_SHARE * min(state.limit, self._career_chars))
        while True:
            query = "\n".join([*state.requests, state.turns[-1].observation])
            texts = self._memory.recall(state.memory, query)
            recalled, recall_is_cut = recalled_passage(texts, recall_room)
            frame_chars = len(to_json(self._request_for(state.frame(), framing, recalled)))
            turns = state.turns
            state = state.without_earlier_tasks(self._career_chars - frame_chars)
            state, _ = state.trimmed(state.limit - frame_chars)
            cut = turns[: len(turns) - len(state.turns)]
            if cut:
                remark = f"Turns cut from the prompt to make room: {len(cut)}."
                current_log().remarks.append(("cut", remark))
            if not cut or state.memory is None or self._memory.takes_notes:
                return state, recalled, recall_is_cut
            # What was just cut may be what this decision needs, so the memory is asked again.
            self._memory.remember(state.memory, [turn.text for turn in cut])

    def _request_for(self, state: Conversation, framing: Framing, recalled: str) -> dict[str, Any]:
        return self.request(framing, state.messages(framing.after_rules, recalled, framing.order))

    def _send(
        self, request: dict[str, Any], state: Conversation, framing: Framing
    ) -> tuple[Reply, Conversation]:
        """Send the request. An error that only this prompt meets counts as a bad reply."""
        try:
            reply = self.endpoint.complete(request)
        except RecurringError as error:
            # A bad call is the likely cause, and a refused call costs only time. But a prompt that
            # the server can't take would fail again and again, so a second in a row needs proof.
            is_likely = framing.has_tools and not state.met_recurring_error
            if not (is_likely or self.endpoint.reads(request)):
                current_log().add({"failed_calls": 1}, self.endpoint.bill)
                raise ModelError(
                    f"{_RECURS} ({error}). This is no outage. Look in the server's log: it may "
                    "lack the memory for a long prompt, which context_chars would shorten"
                ) from None
            verdict = f"{_RECURS}. That is no outage, and counts as the model's bad reply:"
            self.endpoint.warn_once(verdict, str(error))
            return Reply(Message(), rejection=str(error)), replace(state, met_recurring_error=True)
        if len(state.turns) > 1 and self._had_no_room(reply):
            raise TooLong("the prompt left no room for the reply")
        return reply, replace(state, met_recurring_error=False)

    def _had_no_room(self, reply: Reply) -> bool:
        """Whether a reply was cut off only because the prompt had nearly filled the context."""
        if not reply.cut_off or self.endpoint.window_tokens is None:
            return False
        window = self.endpoint.window_tokens
        is_full = reply.input_tokens + reply.output_tokens >= window - _COUNTING_SLACK_TOKENS
        return is_full and reply.output_tokens < _LITTLE_ROOM_SHARE * window


def _window_too_small(chars: int, refusal: str) -> SetupError:
    return SetupError(
        f"the model's context is too small for the rules, the tools, the open requests and one "
        f"observation, which are {chars:,} characters ({refusal}). Raise the server's context "
        "length, lower max_tokens, or set calls=json, which describes the tools in fewer words"
    )
