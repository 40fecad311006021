"""One call to an OpenAI-compatible endpoint: credentials, retries and the bill."""

import logging
import os
import re
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, NonNegativeInt
from pydantic_core import from_json

from ...core.calls import to_json
from ...core.errors import LongTaskError, require
from ...core.secrets import add_secret, redact
from . import responses
from .billing import CHARS_PER_TOKEN, NO_PRICES, Bill, ModelError, cost_of, current_log
from .faults import INTERRUPTED, MAX_WAIT_SECONDS, SetupError, TooLong, classify, wait_seconds
from .replies import Message

KEY_VARIABLE = "OPENAI_API_KEY"
APIS = ("chat", "responses")
_SHOWN_CHARS = 300
_FIXES = {
    401: "the key was refused. Check the variable that key_variable names",
    403: "the key isn't allowed to do this. Check the variable that key_variable names",
}
_log = logging.getLogger("longtask")


class _Choice(BaseModel):
    message: Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    total_tokens: NonNegativeInt | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


@dataclass(frozen=True)
class Reply:
    message: Message
    cut_off: bool = False
    output_tokens: int = 0
    input_tokens: int = 0
    """As the endpoint counted them, or 0 if it didn't."""
    rejection: str = ""
    """The endpoint's words, if it couldn't read what the model wrote."""


class _Failure(NamedTuple):
    """An attempt with no reply. A lost connection has the status of a server's error."""

    problem: str
    status: int = 503
    body: str = ""
    headers: Mapping[str, str] = {}


@dataclass(frozen=True)
class Endpoint:
    """It holds the name of the key's variable and never the key, so it is safe to pickle."""

    base_url: str
    api: str
    key_variable: str
    timeout: float
    retries: int
    prices: tuple[float, float] | None
    bill: Bill
    refused_fields: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        require("openai", "llm")
        _check_url(self.base_url)
        self._key()

    def complete(self, request: dict[str, Any]) -> Reply:
        """The reply to a request in chat form. ``faults`` says what is raised without one."""
        log = current_log()
        for bill in (self.bill, log.run):
            bill.check()
            if bill.budget is not None and self.prices is None:
                raise SetupError(NO_PRICES)
        amounts: Any = Counter()
        try:
            while True:
                began, body = time.perf_counter(), self._body(request)
                outcome = self._attempt(body, amounts)
                if isinstance(outcome, Reply):
                    amounts["calls"] += 1
                    return outcome
                try:
                    self._recover(outcome, body, amounts)
                finally:
                    log.lost_seconds += time.perf_counter() - began
        except ModelError as error:
            amounts["refused_prompts" if isinstance(error, TooLong) else "failed_calls"] += 1
            raise
        finally:
            log.add(amounts, self.bill)

    def _body(self, request: dict[str, Any]) -> dict[str, Any]:
        if self.api == "responses":
            return responses.to_request(request)
        body = {name: x for name, x in request.items() if name not in self.refused_fields}
        # The old name goes first, since servers that don't know the new one ignore it in silence.
        if "max_tokens" in request.keys() & self.refused_fields:
            body["max_completion_tokens"] = request["max_tokens"]
        return body

    def _attempt(self, body: dict[str, Any], amounts: Any) -> Reply | _Failure:
        """Failures are returned, since the client's exceptions hold the request and its key."""
        import openai

        client = _client(self.base_url, self._key(), self.timeout)
        api = client.responses if self.api == "responses" else client.chat.completions
        typed = {} if self.api == "responses" else {"model": body["model"], "messages": []}
        try:  # The client would walk through every message of a typed argument, at every call.
            response = api.with_raw_response.create(**typed, extra_body=body).http_response
        except openai.APIStatusError as error:
            response = error.response
        except openai.APITimeoutError:
            fix = "Raise timeout, or lower concurrency"
            return _Failure(f"no answer within {self.timeout:g} s. {fix}")
        except openai.APIError as error:
            fix = "Check base_url and the server"
            return _Failure(f"can't reach {self.base_url} ({error.__cause__}). {fix}")
        status, text, headers = response.status_code, response.text, response.headers
        if response.is_success:
            try:
                data = from_json(text)
                if not data.get("error"):
                    chat = responses.to_completion(data) if self.api == "responses" else data
                    return self._read(_Completion.model_validate(chat), body, headers, amounts)
                status = _status_within(data["error"])
            except (ValueError, KeyError, TypeError, AttributeError):
                problem = f"the endpoint's answer is no chat completion: {text}"
                return _Failure(problem, headers=headers)
        if classify(status, text) == "bad output":
            amounts["rejected_replies"] += 1
            output_tokens = self._charge(_Usage(), body, text, amounts)
            return Reply(Message(), output_tokens=output_tokens, rejection=_shown(text))
        # A refusal of the key tends to quote a part of it, so its own words are left out.
        return _Failure(f"HTTP {status}: {_FIXES.get(status, text)}", status, text, headers)

    def _read(
        self, completion: _Completion, body: dict[str, Any], headers: Any, amounts: Any
    ) -> Reply | _Failure:
        message, finish = completion.choices[0].message, completion.choices[0].finish_reason or ""
        usage = completion.usage or _Usage()
        output_tokens = self._charge(usage, body, message.model_dump_json(), amounts)
        if finish == "model_context_window_exceeded":
            return _Failure(f"the reply ended with {finish}", 413)
        if finish.partition(":")[0] in INTERRUPTED:
            return _Failure(f"the endpoint broke off the reply ({finish})", headers=headers)
        cut_off = finish == "length"
        empty = not (cut_off or message.tool_calls or message.text.strip())
        amounts.update(cut_off_replies=int(cut_off), empty_replies=int(empty))
        return Reply(message, cut_off, output_tokens, usage.prompt_tokens or 0)

    def _charge(self, usage: _Usage, body: dict[str, Any], written: str, amounts: Any) -> int:
        """Add an attempt's tokens and cost to ``amounts``, and return its output tokens."""
        sent, output = usage.prompt_tokens, usage.completion_tokens
        amounts["calls_without_usage"] += not sent or output is None
        if output is None or not (sent or output):
            output = len(written) // CHARS_PER_TOKEN
        if sent:  # Some endpoints count reasoning in the total alone, and bill it as output.
            output = max(output, (usage.total_tokens or 0) - sent)
        sent = sent or len(to_json(body)) // CHARS_PER_TOKEN
        amounts.update(input_tokens=sent, output_tokens=output)
        if self.prices is None:
            amounts["unpriced"] += 1
        else:
            amounts["cost"] += cost_of(sent, output, self.prices)
        return output

    def _recover(self, failure: _Failure, body: dict[str, Any], amounts: Any) -> None:
        """Return when another attempt is worth making, or raise."""
        problem, status, text, headers = failure
        kind, problem = classify(status, text), _shown(problem)
        if kind == "too long":
            raise TooLong(problem)
        if kind == "refused" and self.api == "chat":
            for name, sign in (("seed", r"\bseed\b"), ("max_tokens", "max_completion_tokens")):
                if name in body and re.search(sign, text) and status in (400, 422):
                    if name == "seed" and name not in self.refused_fields:
                        _log.warning("The endpoint refuses seeds, so none is sent")
                    self.refused_fields.add(name)
                    return
            if "v1/responses" in text:
                raise SetupError(f"{problem}. Add api=responses to react's settings")
        if kind == "refused" or amounts["retries"] >= self.retries:
            raise ModelError(problem)
        seconds = wait_seconds(status, headers, text, amounts["retries"])
        if seconds > MAX_WAIT_SECONDS:
            raise ModelError(f"{problem}. It asks for a wait of {seconds:,.0f} s: --resume then")
        if seconds >= 10:
            _log.warning("Waiting %.0f s for the endpoint. %s", seconds, problem)
        time.sleep(seconds)
        amounts["retries"] += 1

    def _key(self) -> str:
        # No message repeats the variable's name, in case the key itself was typed there.
        key = os.environ.get(self.key_variable, "").strip()
        if not key and self.key_variable != KEY_VARIABLE:
            raise LongTaskError(
                "key_variable must name an environment variable that holds the key, and the one "
                "that it names is empty or not set"
            )
        if not re.fullmatch(r"[!-~]*", key):
            raise LongTaskError("the key holds a space or a character outside ASCII. Set it again")
        add_secret(key)
        return key or "none"


def _status_within(error: Any) -> int:
    """The status of an error that came inside a 200, as routers pass on a provider's."""
    code = str(error.get("code") if isinstance(error, dict) else "")
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    return 429 if re.search("rate.?limit", str(error), re.IGNORECASE) else 500


def _shown(text: str) -> str:
    return " ".join(redact(text)[:_SHOWN_CHARS].split())


def _check_url(url: str) -> None:
    """An agent's name is written into its records, so a URL in it must hold no secret."""
    if any(mark in url for mark in "@?#"):
        raise LongTaskError(
            "base_url must hold no user, password or query, because it is recorded with the run. "
            f"Put the key in {KEY_VARIABLE}, or in the variable that key_variable names"
        )
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not re.fullmatch(r"[!-~]+", url):
        raise LongTaskError(
            "react needs an endpoint, and has no default. Give an http or https URL, as in "
            "base_url=http://127.0.0.1:8000/v1, or set OPENAI_BASE_URL"
        )


@cache
def _client(base_url: str, key: str, timeout: float) -> Any:
    import openai

    # Its own retries would resample a model's bad call, and ignore a long Retry-After.
    return openai.OpenAI(base_url=base_url, api_key=key, timeout=timeout, max_retries=0)
