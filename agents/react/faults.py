"""Whose fault a failed call is.

- **The model's**, if it was shown its task and what it wrote is wrong, however the endpoint
  reports that. The action is refused, play goes on, and the task is scored.
- **The service's**, if the prompt didn't reach the model or its reply didn't reach us. The call is
  tried again if that can help, and then the task is unscored. It is never a failure.
- **The setup's**, if the model can't be shown its task at all. The run stops and names the fix.
"""

import random
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Literal

from ...core.errors import LongTaskError
from .billing import ModelError

MAX_WAIT_SECONDS = 3600
INTERRUPTED = ("error", "abort", "aborted", "content_filter", "insufficient_system_resource")
"""Finish reasons which say that the service ended the reply, not the model."""

# Groq's codes, then Ollama's words and llama.cpp's, then OpenAI's for a reply that was cut off.
_BAD_OUTPUT = re.compile(
    "tool_use_failed|output_parse_failed|error parsing tool call|failed to parse tool call"
    "|failed to parse input at pos|model output limit was reached",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    "context[ _](length|size|window)|(prompt|input) is too long|maximum prompt length"
    "|input token count|reduce the length|model token limit|maximum model length",
    re.IGNORECASE,
)


class SetupError(LongTaskError, ModelError):
    """The model can't be shown its task. Evaluation stops, since no score would mean anything."""


class TooLong(ModelError):
    """The endpoint refused a prompt for its length. A shorter one may pass."""


def classify(status: int, body: str) -> Literal["bad output", "too long", "passing", "refused"]:
    """What an error response means. Endpoints disagree on statuses, so its words come first."""
    if status not in (401, 403, 429):
        if _BAD_OUTPUT.search(body):
            return "bad output"
        if status == 413 or _TOO_LONG.search(body):
            return "too long"
    return "passing" if status in (408, 409, 429) or status >= 500 else "refused"


def wait_seconds(status: int, headers: Mapping[str, str], body: str, retries: int) -> float:
    """How long to wait before another attempt: as long as the endpoint asks, if it does."""
    in_body = re.search(r'"retryDelay":\s*"([\d.]+)s"', body)  # Gemini sends no header.
    asked = headers.get("retry-after") or (in_body[1] if in_body else "")
    for text, unit in ((headers.get("retry-after-ms", ""), 0.001), (asked, 1)):
        if re.fullmatch(r"\d+(\.\d+)?", text):
            return float(text) * unit
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(asked).timestamp() - time.time(), 0.0)
    # Rate limits count by the minute, so the default four waits add up to at least one.
    first = 4.0 if status == 429 else 0.5
    return min(first * 2**retries, 60) * random.uniform(1, 1.25)
