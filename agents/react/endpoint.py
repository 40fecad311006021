"""One call to a model, with its retries, and on the bill."""

import logging
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from . import responses
from .billing import NO_PRICES, Amounts, Bill, ModelError, Prices, current_log
from .completions import Failure, read_answer
from .connection import Connection
from .faults import (
    MAX_WAIT_SECONDS,
    RecurringError,
    SetupError,
    TooLong,
    classify,
    shown,
    wait_seconds,
)
from .replies import Reply

APIS = ("chat", "responses")
_OPTIONAL_FIELDS = {
    "seed": r"\bseed\b",
    "max_tokens": "max_completion_tokens",
    "include": r"(?i)encrypted|\binclude\b",
}
"""The fields that a request can do without, and how an endpoint's refusal of each reads."""
_WITHOUT_FIELD = {
    "seed": "The endpoint refuses seeds, so none is sent",
    "include": "The endpoint refuses encrypted reasoning, so none is asked for or sent back",
}
_CACHE_FIX = (
    "The server's slots share one cache, and it is full. Lower react's concurrency, or raise "
    "llama.cpp's --ctx-size"
)
_CONTROLS = 2
"""How often another prompt must be answered between failures, to rule out an outage."""
_GREETING = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Say OK."}]
_SHORTEST_REPLY_TOKENS = {"chat": 1, "responses": 16}
_log = logging.getLogger("longtask")


@dataclass(eq=False)
class Endpoint:
    """A model at an address. The episodes that are played at once share it."""

    connection: Connection
    model: str
    api: str
    retries: int
    prices: Prices | None
    bill: Bill
    _refused_fields: set[str] = field(default_factory=set)
    _warnings: set[str] = field(default_factory=set)
    _last_answered: dict[str, Any] | None = field(default=None, repr=False)

    @cached_property
    def window_tokens(self) -> int | None:
        """The model's context, if the endpoint tells."""
        return self.connection.window_tokens(self.model)

    def complete(self, request: dict[str, Any]) -> Reply:
        """The reply to a request in chat form. ``faults`` says what is raised without one."""
        with self._billed() as amounts:
            try:
                reply = self._persist(request, amounts)
            except TooLong:
                amounts["refused_prompts"] += 1
                raise
            except RecurringError:
                amounts["recurring_errors"] += 1
                raise
            except ModelError:
                amounts["failed_calls"] += 1
                raise
        if not reply.rejection:
            self._last_answered = request
        return reply

    def reads(self, request: dict[str, Any]) -> bool:
        """Whether the prompt is answered when the model may write next to nothing."""
        shortest = {"max_tokens": _SHORTEST_REPLY_TOKENS[self.api]}
        began = time.perf_counter()
        with self._billed() as amounts:
            outcome = self._attempt(self._body(request | shortest), amounts)
            amounts.pop("cut_off_replies", None)  # We cut it off ourselves.
        current_log().lost_seconds += time.perf_counter() - began
        return isinstance(outcome, Reply)

    def warn_once(self, warning: str, detail: str = "") -> None:
        if warning not in self._warnings:
            self._warnings.add(warning)
            _log.warning("%s", f"{warning} {detail}".rstrip())

    @contextmanager
    def _billed(self) -> Iterator[Amounts]:
        """Check the budget, and afterwards put what the block used on the bill."""
        log = current_log()
        for bill in (self.bill, log.run):
            bill.check()
            if bill.budget is not None and self.prices is None:
                raise SetupError(NO_PRICES)
        amounts: Amounts = defaultdict(int)
        try:
            yield amounts
        finally:
            if "input_tokens" in amounts and self.prices is None:
                amounts["unpriced"] = 1
            elif "input_tokens" in amounts and self.prices is not None:
                amounts["cost"] = self.prices.of(amounts["input_tokens"], amounts["output_tokens"])
            log.add(amounts, self.bill)

    def _persist(self, request: dict[str, Any], amounts: Amounts) -> Reply:
        """Try until there is a reply, or until another attempt can't help.

        A prompt that meets a 500 every time may itself be the cause. A control, which is another
        prompt sent between two attempts, tells that from an outage.
        """
        log = current_log()
        retries = 0
        controls_answered = 0
        only_500s = True
        while True:
            began = time.perf_counter()
            body = self._body(request)
            outcome = self._attempt(body, amounts)
            if isinstance(outcome, Reply):
                return outcome
            try:
                if self._drop_refused_field(outcome, body):
                    continue
                kind = classify(outcome.status, outcome.body)
                only_500s = only_500s and outcome.status == 500 and kind == "passing"
                if only_500s and controls_answered == _CONTROLS:
                    raise RecurringError(shown(outcome.problem))
                self._wait_or_raise(outcome, retries)
                # A control goes before each of the last attempts, while every one is answered.
                controls_left = _CONTROLS - controls_answered
                is_control_due = only_500s and controls_left == self.retries - retries
                if is_control_due and self._answers_another(request, amounts):
                    controls_answered += 1
                retries += 1
                amounts["retries"] += 1
            finally:
                log.lost_seconds += time.perf_counter() - began

    def _answers_another(self, request: dict[str, Any], amounts: Amounts) -> bool:
        """Whether the endpoint now answers a prompt that it answered before, or a greeting."""
        control = self._last_answered or request | {"messages": _GREETING}
        return isinstance(self._attempt(self._body(control), amounts), Reply)

    def _attempt(self, body: dict[str, Any], amounts: Amounts) -> Reply | Failure:
        outcome = read_answer(self.connection.post(self.api, body), self.api, body, amounts)
        if isinstance(outcome, Reply):
            amounts["calls"] += 1
        return outcome

    def _body(self, request: dict[str, Any]) -> dict[str, Any]:
        """The request in this endpoint's API, without the fields that it has refused."""
        if self.api == "responses":
            return responses.to_request(request, encrypted="include" not in self._refused_fields)
        body = {name: value for name, value in request.items() if name not in self._refused_fields}
        # The old name goes first, since servers that don't know the new one ignore it in silence.
        if "max_tokens" in request and "max_tokens" in self._refused_fields:
            body["max_completion_tokens"] = request["max_tokens"]
        return body

    def _drop_refused_field(self, failure: Failure, body: dict[str, Any]) -> bool:
        """Whether the failure was for a field that requests go without from now on."""
        if failure.status not in (400, 422) or classify(failure.status, failure.body) != "refused":
            return False
        for name, refusal in _OPTIONAL_FIELDS.items():
            if name in body and re.search(refusal, failure.body):
                self._refused_fields.add(name)
                if name in _WITHOUT_FIELD:
                    self.warn_once(_WITHOUT_FIELD[name])
                return True
        return False

    def _wait_or_raise(self, failure: Failure, retries: int) -> None:
        """Wait for the next attempt, or raise if none is worth making."""
        kind = classify(failure.status, failure.body)
        problem = shown(failure.problem)
        if kind == "too long":
            raise TooLong(problem)
        if kind == "refused":
            if self.api == "chat" and "v1/responses" in failure.body:
                raise SetupError(f"{problem}. Add api=responses to react's settings")
            raise ModelError(problem)
        if kind == "cache full":
            self.warn_once(_CACHE_FIX)
            problem = f"{problem}. {_CACHE_FIX}"
        if retries >= self.retries:
            raise ModelError(problem)
        seconds = wait_seconds(failure.status, failure.headers, failure.body, retries)
        if seconds > MAX_WAIT_SECONDS:
            raise ModelError(f"{problem}. It asks for a wait of {seconds:,.0f} s: --resume then")
        if seconds >= 10:
            _log.warning("Waiting %.0f s for the endpoint. %s", seconds, problem)
        time.sleep(seconds)
