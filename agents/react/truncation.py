"""Noticing a server that cuts long prompts and doesn't say so, as Ollama does."""

import math
import time
from typing import Any

from .billing import current_log
from .context import PromptSize, user
from .endpoint import Endpoint
from .faults import SetupError, TooLong

_SMALLEST_WINDOW = 1024
"""A count that stands still below this many tokens is a placeholder, and not a full window."""
_MOST_CHARS_PER_TOKEN = 5
"""Past this, even an episode's first prompt gets a second look. That costs only one call."""
_FEWEST_CHARS_PER_TOKEN = 2
_SURE_GROWTH_CHARS = 40
_FEWEST_PADDING_WORDS = 64


class TruncationCheck:
    """Watches the token counts that an endpoint reports.

    Too few tokens are only a sign, since servers also drop old reasoning and routers change
    providers. So the request is sent again with padding at its start, where a server cuts. If the
    count follows, prompts up to that size need no further check.
    """

    def __init__(self) -> None:
        self._trusted_chars: float = 0
        self._trusted_tokens: float = 0

    def check(
        self, endpoint: Endpoint, request: dict[str, Any], size: PromptSize, previous: PromptSize
    ) -> None:
        """Raise if the request, of this ``size``, was cut. ``previous`` is the one before it."""
        if not self.is_suspect(size, previous):
            return
        try:
            self.judge(size, _count_with_padding(endpoint, request, padding_for(size)))
        except TooLong:
            self.trust_all()

    def trust_all(self) -> None:
        """Check no further prompt. A server that refuses what doesn't fit doesn't cut."""
        self._trusted_chars = math.inf
        self._trusted_tokens = math.inf

    def judge(self, size: PromptSize, padded_tokens: int) -> None:
        """Raise if the count didn't follow the padding. A count of 0 says nothing."""
        if not padded_tokens:
            return
        words = _padding_words(size)
        if padded_tokens < size.tokens + words // 2:
            raise SetupError(
                f"the server cuts prompts without saying so: it counted {size.tokens:,} tokens in "
                f"one of {size.chars:,} characters, and {padded_tokens:,} after {words:,} words "
                "were added. The model would be scored on a task that it can't see. Raise the "
                "server's context length (for Ollama, start it with OLLAMA_CONTEXT_LENGTH=40000), "
                "and set react's context_chars to at most three times that length"
            )
        self._trusted_chars = max(self._trusted_chars, size.chars + 2 * words)
        self._trusted_tokens = max(self._trusted_tokens, padded_tokens)

    def is_suspect(self, size: PromptSize, previous: PromptSize) -> bool:
        """Whether a prompt's count of tokens is so low that it may have been cut."""
        if not size.tokens:
            return False
        growth = size.chars - previous.chars

        # The first sign is a count that has fallen.
        if size.tokens < previous.tokens:
            # A prompt that we shortened ourselves loses tokens and characters in proportion.
            in_proportion = previous.tokens * size.chars / previous.chars
            if growth >= 0 or size.tokens < in_proportion / 2:
                most_tokens = previous.tokens + max(growth, 0) / _FEWEST_CHARS_PER_TOKEN
                return most_tokens > self._trusted_tokens

        # The others are a count that stands still as the prompt grows, or is too low for its text.
        if size.tokens < _SMALLEST_WINDOW or size.chars <= self._trusted_chars:
            return False
        stalled = growth >= _SURE_GROWTH_CHARS and size.tokens == previous.tokens
        return stalled or size.chars > _MOST_CHARS_PER_TOKEN * size.tokens


def padding_for(size: PromptSize) -> str:
    """What goes before the first of the user's messages, for the second look."""
    return " padding" * _padding_words(size) + "\n\n"


def _padding_words(size: PromptSize) -> int:
    return max(size.tokens // 2, _FEWEST_PADDING_WORDS)


def _count_with_padding(endpoint: Endpoint, request: dict[str, Any], padding: str) -> int:
    """The tokens that the endpoint counts with the padding in front, or 0 if it doesn't."""
    system, first, *rest = request["messages"]
    padded = user(padding + first["content"])
    log = current_log()
    lost_before = log.lost_seconds
    began = time.perf_counter()
    try:
        reply = endpoint.complete(request | {"messages": [system, padded, *rest]})
    finally:
        log.lost_seconds = lost_before + time.perf_counter() - began
    used = {
        "check_calls": 1,
        "check_input_tokens": reply.input_tokens,
        "check_output_tokens": reply.output_tokens,
    }
    log.add(used, endpoint.bill)
    return reply.input_tokens
