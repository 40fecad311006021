"""Noticing a server that cuts long prompts and doesn't say so, as Ollama does."""

import math
import time
from typing import Any

from .billing import current_log
from .context import user
from .endpoint import Endpoint
from .faults import SetupError, TooLong

_SMALLEST_WINDOW = 1024
"""A count below this many tokens isn't what a full window leaves."""
_MOST_CHARS_PER_TOKEN = 5
"""Past this, even an episode's first prompt gets a second look. That costs only one call."""
_SURE_GROWTH_CHARS = 40


class TruncationCheck:
    """Watches the token counts that an endpoint reports.

    Too few tokens are only a sign, since servers also drop old reasoning and routers change
    providers. So the request is sent again with padding at its start, where a server cuts. If the
    count follows, prompts up to that size need no further check.
    """

    def __init__(self) -> None:
        self._trusted_chars: float = 0

    def check(
        self,
        endpoint: Endpoint,
        request: dict[str, Any],
        size: tuple[int, int],
        previous: tuple[int, int],
    ) -> None:
        """``size`` is this request's characters and tokens, and ``previous`` the last one's."""
        chars, tokens = size
        stalled = chars >= previous[0] + _SURE_GROWTH_CHARS and tokens <= previous[1]
        suspect = stalled or chars > _MOST_CHARS_PER_TOKEN * tokens
        if not suspect or tokens < _SMALLEST_WINDOW or chars <= self._trusted_chars:
            return
        system, first, *rest = request["messages"]
        words, log = tokens // 2, current_log()
        padded = user(" padding" * words + "\n\n" + first["content"])
        began, lost = time.perf_counter(), log.lost_seconds
        try:
            counted = endpoint.complete(request | {"messages": [system, padded, *rest]})
        except TooLong:
            self._trusted_chars = math.inf  # It refuses what doesn't fit, so it doesn't cut.
            return
        finally:
            log.lost_seconds = lost + time.perf_counter() - began
        used = {"input_tokens": counted.input_tokens, "output_tokens": counted.output_tokens}
        log.add({f"check_{name}": x for name, x in (used | {"calls": 1}).items()}, endpoint.bill)
        if 0 < counted.input_tokens < tokens + words // 2:
            raise SetupError(
                f"the server cuts prompts without saying so: it counted {tokens:,} tokens in one "
                f"of {chars:,} characters, and {counted.input_tokens:,} after {words:,} words were "
                "added. The model would be scored on a task that it can't see. Raise the server's "
                "context length (for Ollama, start it with OLLAMA_CONTEXT_LENGTH=40000), or set "
                "context_chars to at most three times that length"
            )
        self._trusted_chars = chars + 2 * words
