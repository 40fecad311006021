"""Whose fault a failed call is.

- **The model's**, if it was shown its task and what it wrote is wrong, however the endpoint
  reports that. The action is refused, play goes on, and the task is scored.
- **The service's**, if the prompt didn't reach the model or its reply didn't reach us. The call is
  tried again if that can help, and then the task is unscored. It is never a failure.
- **The setup's**, if the model can't be shown its task at all. The run stops and names the fix.
"""

import errno
import random
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Literal

from ...core.errors import LongTaskError
from ...core.secrets import blank, redact
from .billing import ModelError

FaultKind = Literal["bad output", "too long", "cache full", "passing", "refused"]

MAX_WAIT_SECONDS = 3600
INTERRUPTED = (
    *("error", "abort", "aborted", "cancelled", "timeout", "insufficient_system_resource"),
    *("content_filter", "sensitive"),
)
"""Finish reasons which say that the service ended the reply, as does any ``..._error``."""
_SHOWN_CHARS = 300
_DECIMAL = re.compile(r"\d+(\.\d+)?")


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_BAD_OUTPUT = _any_of(
    "tool_use_failed|output_parse_failed",  # Groq
    "error parsing tool call|invalid tool call arguments",  # Ollama
    "failed to parse tool call|failed to parse input at pos",  # llama.cpp
    r"does not match the expected \S+ format",  # llama.cpp
    "unexpected tokens remaining in message header|while expecting start token",  # vLLM
    "malformed_function_call|unexpected_tool_call",  # Gemini, also behind a router
    "model output limit was reached",  # OpenAI, for a call that was cut off
)
_UNPARSED = _any_of(
    "xml syntax error",
    "failed to parse (json|xml)(?! (request|body|payload|schema|response))",
)
"""Ollama's words for a bad call. From a gateway, they are about the server behind it."""
_GATEWAY_STATUSES = (502, 503, 504)
_CACHE_FULL = _any_of("context size has been exceeded")
"""llama.cpp's slots share one cache, so this says nothing about the prompt's own length."""
_TOO_LONG = _any_of(
    "context[ _](length|size|window|limit)",
    "(prompt|input) is too long",
    "maximum (prompt|model) length",
    "input token count|input tokens exceed|range of input length",
    "reduce the length",
    "model token limit",
)
_OUTAGE_CLASS = re.compile(
    "Connect|Disconnect|Timeout|Unavailable|RateLimit|Overloaded|Network|RemoteProtocol"
    "|IncompleteRead|ChunkedEncoding|gaierror"
)
"""Each client library has exceptions of its own, and only their names are alike."""
_NO_ROUTE = (errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTDOWN, errno.EHOSTUNREACH)
_PROGRAMMING_ERRORS = (AttributeError, LookupError, NameError, TypeError)


class SetupError(LongTaskError, ModelError):
    """The model can't be shown its task. Evaluation stops, since no score would mean anything."""


class MemoryBug(LongTaskError):
    """A user's memory raised an error that is no service's fault."""


class TooLong(ModelError):
    """The endpoint refused a prompt for its length. A shorter one may pass."""


class RecurringError(ModelError):
    """One prompt met a 500 at every attempt, while another was answered in between."""


def classify(status: int, body: str) -> FaultKind:
    """What an error response means. Endpoints disagree on statuses, so its words come first."""
    if status == 429 and "request too large" in body.lower():
        return "too long"  # It is more than a whole minute's allowance, so no wait would help.
    if status not in (401, 403, 429):
        if _BAD_OUTPUT.search(body):
            return "bad output"
        if status not in _GATEWAY_STATUSES and _UNPARSED.search(body):
            return "bad output"
        if _CACHE_FULL.search(body):
            return "cache full"
        if status == 413 or _TOO_LONG.search(body):
            return "too long"
    return "passing" if status in (408, 409, 429) or status >= 500 else "refused"


def service_fault(error: BaseException) -> Literal["passing", "refused"] | None:
    """The kind of a service's fault that is behind an exception from a user's code, if any."""
    for cause in _causes(error):
        status = _http_status(cause)
        if status is not None:
            return "passing" if classify(status, "") == "passing" else "refused"
        if isinstance(cause, ModelError):
            return "passing"
        if isinstance(cause, OSError) and cause.errno in _NO_ROUTE:
            return "passing"
        if any(_OUTAGE_CLASS.search(kind.__name__) for kind in type(cause).__mro__):
            return "passing"
    return None


def _causes(error: BaseException) -> Iterator[BaseException]:
    """The error and those that led to it. Libraries often wrap one without ``from``."""
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in seen:
        yield cause
        seen.append(cause)
        if isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        elif isinstance(cause, _PROGRAMMING_ERRORS):  # A bug in an ``except`` block is still a bug.
            cause = cause.__cause__
        else:
            cause = cause.__cause__ or cause.__context__


def _http_status(error: BaseException) -> int | None:
    for holder in (error, getattr(error, "response", None)):
        for name in ("status_code", "status"):
            status = getattr(holder, name, None)
            if isinstance(status, int) and 400 <= status < 600:
                return status
    return None


def wait_seconds(status: int, headers: Mapping[str, str], body: str, retries: int) -> float:
    """How long to wait before another attempt: as long as the endpoint asks, if it does."""
    in_body = re.search(r'"retryDelay":\s*"([\d.]+)s"', body)  # Gemini sends no header.
    asked = headers.get("retry-after") or (in_body[1] if in_body else "")
    asked_ms = headers.get("retry-after-ms", "")
    if _DECIMAL.fullmatch(asked_ms):
        return float(asked_ms) * 0.001
    if _DECIMAL.fullmatch(asked):
        return float(asked)
    with suppress(ValueError, OverflowError):  # Retry-After may also be a date.
        return max(parsedate_to_datetime(asked).timestamp() - time.time(), 0.0)
    return backoff_seconds(retries, rate_limited=status == 429)


def backoff_seconds(retries: int, rate_limited: bool) -> float:
    # Rate limits count by the minute, so the default four waits add up to at least one.
    first = 4.0 if rate_limited else 0.5
    return min(first * 2**retries, 60) * random.uniform(1, 1.25)


def retry_seconds(error: BaseException, retries: int) -> float:
    """How long to wait after a service's fault in a user's code."""
    rate_limited = any(_http_status(cause) == 429 for cause in _causes(error))
    return backoff_seconds(retries, rate_limited)


def shown(text: str) -> str:
    """Someone else's error as one short line with no secret in it."""
    # A secret is blanked before the cut, which could leave a part that isn't recognised.
    start = blank(redact(text)[: 10 * _SHOWN_CHARS])
    return " ".join(start[:_SHOWN_CHARS].split())
