"""One HTTP request to an OpenAI-compatible endpoint, with its address and key."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from ...core.errors import LongTaskError, require
from ...core.secrets import add_secret

if TYPE_CHECKING:
    import openai

KEY_VARIABLE = "OPENAI_API_KEY"
NO_ANSWER = 503
"""The status that a time-out or a lost connection is given."""
_LISTING_SECONDS = 10
_WINDOW_FIELDS = ("max_model_len", "context_length", "context_window", "n_ctx")
"""As vLLM, OpenRouter, Groq and llama.cpp list a model's context, in tokens."""


class HttpAnswer(NamedTuple):
    status: int
    text: str
    headers: Mapping[str, str] = {}
    arrived: bool = True
    """If not, ``text`` says why, and gives the fix."""


@dataclass(frozen=True)
class Connection:
    """It holds the name of the key's variable and never the key, so it is safe to pickle."""

    base_url: str
    key_variable: str
    timeout_seconds: float

    def __post_init__(self) -> None:
        require("openai", "llm")
        _check_url(self.base_url)
        self._key()

    def post(self, api: str, body: dict[str, Any]) -> HttpAnswer:
        """Failures are returned, since the client's exceptions hold the request and its key."""
        import openai

        client = _client(self.base_url, self._key(), self.timeout_seconds)
        # The client would walk through every message of a typed argument, at every call.
        try:
            if api == "responses":
                response = client.responses.with_raw_response.create(extra_body=body).http_response
            else:
                response = client.chat.completions.with_raw_response.create(
                    model=body["model"], messages=[], extra_body=body
                ).http_response
        except openai.APIStatusError as error:
            response = error.response
        except openai.APITimeoutError:
            problem = f"no answer within {self.timeout_seconds:g} s"
            fix = "Raise timeout, or lower concurrency"
            return HttpAnswer(NO_ANSWER, f"{problem}. {fix}", arrived=False)
        except openai.APIError as error:
            problem = f"can't reach {self.base_url} ({error.__cause__})"
            fix = "Check base_url and the server"
            return HttpAnswer(NO_ANSWER, f"{problem}. {fix}", arrived=False)
        return HttpAnswer(response.status_code, response.text, response.headers)

    def window_tokens(self, model: str) -> int | None:
        """The model's context, if the endpoint's list of models gives it."""
        import openai

        client = _client(self.base_url, self._key(), self.timeout_seconds)
        try:
            response = client.models.with_raw_response.list(timeout=_LISTING_SECONDS)
            listed = response.http_response.json()["data"]
            # A server with one model answers to any name.
            (entry,) = listed if len(listed) == 1 else [x for x in listed if x["id"] == model]
            facts = (entry.get("meta") or {}) | entry
        except (openai.APIError, ValueError, KeyError, TypeError, AttributeError):
            return None
        sizes = [facts.get(name) for name in _WINDOW_FIELDS]
        return next((size for size in sizes if isinstance(size, int) and size > 0), None)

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


def _check_url(url: str) -> None:
    if any(mark in url for mark in "@?#"):
        raise LongTaskError(
            "base_url must hold no user, password or query. "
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
def _client(base_url: str, key: str, timeout_seconds: float) -> "openai.OpenAI":
    import openai

    # Its own retries would resample a model's bad call, and ignore a long Retry-After.
    return openai.OpenAI(base_url=base_url, api_key=key, timeout=timeout_seconds, max_retries=0)
