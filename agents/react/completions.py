"""Reading an endpoint's answer: the reply or the failure in it, and the tokens that it took."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, NonNegativeInt
from pydantic_core import from_json

from ...core.calls import to_json
from . import responses
from .billing import CHARS_PER_TOKEN, Amounts
from .connection import NO_ANSWER, HttpAnswer
from .faults import INTERRUPTED, classify, shown
from .replies import Message, Reply

_KEY_FIXES = {
    401: "the key was refused. Check the variable that key_variable names",
    403: "the key isn't allowed to do this. Check the variable that key_variable names",
}


class Failure(NamedTuple):
    """An attempt with no reply."""

    problem: str
    status: int = NO_ANSWER
    body: str = ""
    headers: Mapping[str, str] = {}


class _Choice(BaseModel):
    message: Message = Message()
    finish_reason: str | None = None
    native_finish_reason: Any = None
    """The provider's own, where a router reports only ``error`` or ``stop``."""
    error: Any = None


class _TokenCounts(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    total_tokens: NonNegativeInt | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _TokenCounts | None = None


def read_answer(
    answer: HttpAnswer, api: str, sent: dict[str, Any], amounts: Amounts
) -> Reply | Failure:
    """What the endpoint made of the request ``sent``. Its tokens are added to ``amounts``."""
    if not answer.arrived:
        return Failure(answer.text)
    if answer.status >= 300:
        return _read_error(answer, sent, amounts)
    no_completion = Failure(
        f"the endpoint's answer is no chat completion: {answer.text}", headers=answer.headers
    )
    try:
        data = from_json(answer.text)
        if data.get("error"):
            answer = answer._replace(status=_status_within(data["error"]))
            return _read_error(answer, sent, amounts)
        if api == "responses":
            data = responses.to_completion(data)
        completion = _Completion.model_validate(data)
    except (ValueError, KeyError, TypeError, AttributeError):
        return no_completion

    # Its tokens are billed, whatever the reply turns out to be.
    choice = completion.choices[0]
    message = choice.message
    counts = completion.usage or _TokenCounts()
    output_tokens = _count(counts, sent, message.model_dump_json(), amounts)
    input_tokens = counts.prompt_tokens or 0

    # How it ended tells a model's bad reply from a service's failure.
    finish = choice.finish_reason or ""
    reasons = " ".join(str(x) for x in (finish, choice.native_finish_reason, choice.error) if x)
    if classify(answer.status, reasons) == "bad output":
        amounts["rejected_replies"] += 1
        return Reply(
            Message(),
            output_tokens=output_tokens,
            input_tokens=input_tokens,
            rejection=shown(reasons),
        )
    if finish == "model_context_window_exceeded":
        return Failure(f"the reply ended with {finish}", 413)
    ending = finish.partition(":")[0].lower()
    if choice.error or ending in INTERRUPTED or ending.endswith("_error"):
        return Failure(f"the endpoint broke off the reply ({reasons})", headers=answer.headers)
    if "message" not in choice.model_fields_set:
        return no_completion
    is_empty = not message.tool_calls and not message.text.strip()
    if is_empty and not finish:  # Nothing says that the model chose to stop.
        return Failure("the reply is empty, and has no finish_reason", headers=answer.headers)
    cut_off = finish == "length"
    if cut_off:
        amounts["cut_off_replies"] += 1
    elif is_empty:
        amounts["empty_replies"] += 1
    return Reply(message, cut_off, output_tokens, input_tokens)


def _read_error(answer: HttpAnswer, sent: dict[str, Any], amounts: Amounts) -> Reply | Failure:
    if classify(answer.status, answer.text) == "bad output":
        amounts["rejected_replies"] += 1
        output_tokens = _count(_TokenCounts(), sent, answer.text, amounts)
        return Reply(Message(), output_tokens=output_tokens, rejection=shown(answer.text))
    # A refusal of the key tends to quote a part of it, so its own words are left out.
    words = _KEY_FIXES.get(answer.status, answer.text)
    return Failure(f"HTTP {answer.status}: {words}", answer.status, answer.text, answer.headers)


def _count(counts: _TokenCounts, sent: dict[str, Any], written: str, amounts: Amounts) -> int:
    """Add an attempt's tokens to ``amounts``, and return its output tokens.

    What the endpoint didn't count is estimated from the characters ``sent`` or ``written``.
    """
    input_tokens = counts.prompt_tokens
    output_tokens = counts.completion_tokens
    if not input_tokens or output_tokens is None:
        amounts["calls_without_usage"] += 1
    if output_tokens is None or not (input_tokens or output_tokens):
        output_tokens = len(written) // CHARS_PER_TOKEN
    if input_tokens:  # Some endpoints count reasoning in the total alone, and bill it as output.
        output_tokens = max(output_tokens, (counts.total_tokens or 0) - input_tokens)
    else:
        input_tokens = len(to_json(sent)) // CHARS_PER_TOKEN
    amounts["input_tokens"] += input_tokens
    amounts["output_tokens"] += output_tokens
    return output_tokens


def _status_within(error: object) -> int:
    """The status of an error that came inside a 200, as routers pass on a provider's."""
    code = str(error.get("code")) if isinstance(error, dict) else ""
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    return 429 if re.search("rate.?limit", str(error), re.IGNORECASE) else 500
