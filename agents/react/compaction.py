"""Memories that are the context itself: a transcript's end, or what a compaction leaves of it."""

from collections import deque
from collections.abc import Awaitable, Callable

from ...core.awaiting import awaited
from ...core.errors import LongTaskError, whole_number
from .context import CAREER_CHARS
from .faults import MemoryBug
from .memory import ACTION_LABEL, MAX_CHARS
from .usage import declares_reports

ChatMessages = list[dict[str, str]]


class TranscriptWindow:
    """Holds the last ``limit_chars`` characters that it was given, and recalls them all."""

    is_context = True
    reports_usage = True

    def __init__(self, limit_chars: int = CAREER_CHARS) -> None:
        self.limit_chars = whole_number("limit_chars", limit_chars, 1, MAX_CHARS)
        self._texts: deque[str] = deque()
        self._chars = 0

    def remember(self, text: str) -> None:
        self._texts.append(text)
        self._chars += len(text)
        while self._chars > self.limit_chars:
            oldest = self._texts.popleft()
            kept = oldest[self._chars - self.limit_chars :]
            self._chars -= len(oldest) - len(kept)
            if kept:
                self._texts.appendleft(kept)

    def recall(self, query: str) -> list[str]:
        return list(self._texts)

    def stored_chars(self) -> int:
        return self._chars


class Compaction:
    """Makes a memory of a function from chat messages to fewer messages.

    The agent's actions become messages with the role ``assistant``, and what it sees becomes
    messages with the role ``user``. A recall returns the content of every message that is held.

    Args:
        compact: Is called whenever the messages pass ``limit_chars``, with a list of
            ``{"role": ..., "content": ...}``, oldest first. It returns the list to go on with, and
            may be ``async``. To run under a budget, it needs the attribute ``reports_usage``.
        limit_chars: The most characters of content. If what ``compact`` returns is still longer,
            its start is cut off, and ``overflows`` counts that.
    """

    is_context = True

    def __init__(
        self,
        compact: Callable[[ChatMessages], ChatMessages | Awaitable[ChatMessages]],
        limit_chars: int = CAREER_CHARS,
    ) -> None:
        if not callable(compact):
            raise LongTaskError(
                "Compaction needs a function from messages to fewer messages, as in "
                f"Compaction(summarise, 20_000); got {type(compact).__name__}"
            )
        self.compact = compact
        self.limit_chars = whole_number("limit_chars", limit_chars, 1, MAX_CHARS)
        self.reports_usage = declares_reports(compact)
        self.overflows = 0
        self._messages: ChatMessages = []
        self._chars = 0

    def remember(self, text: str) -> None:
        new = _as_messages(text)
        if self._chars + _size(new) <= self.limit_chars:
            self._messages += new
            self._chars += _size(new)
            return

        # It gets copies, so that a call that fails halfway has changed nothing and can be repeated.
        copies = [dict(message) for message in self._messages + new]
        messages = _checked(awaited(self.compact(copies)))
        if _size(messages) > self.limit_chars:
            messages = _last_characters(messages, self.limit_chars)
            self.overflows += 1
        self._messages = messages
        self._chars = _size(messages)

    def recall(self, query: str) -> list[str]:
        return [message["content"] for message in self._messages]

    def stored_chars(self) -> int:
        return self._chars


def _as_messages(text: str) -> ChatMessages:
    """A turn's action, if it has one, and its observation."""
    if not text.startswith(ACTION_LABEL):
        return [{"role": "user", "content": text}]
    action, _, observation = text.removeprefix(ACTION_LABEL).partition("\n")
    return [{"role": "assistant", "content": action}, {"role": "user", "content": observation}]


def _size(messages: ChatMessages) -> int:
    return sum(len(message["content"]) for message in messages)


def _checked(returned: object) -> ChatMessages:
    wanted = 'Compaction\'s function must return a list of {"role": ..., "content": TEXT}'
    if not isinstance(returned, list | tuple):
        raise MemoryBug(f"{wanted}; got {type(returned).__name__}")
    for message in returned:
        if not (isinstance(message, dict) and isinstance(message.get("content"), str)):
            raise MemoryBug(f"{wanted}; got a list that holds {message!r:.80}")
    return list(returned)


def _last_characters(messages: ChatMessages, room: int) -> ChatMessages:
    """The newest messages that fit, and the end of the one before them."""
    kept = []
    for message in reversed(messages):
        if room <= 0:
            break
        kept.append(message | {"content": message["content"][-room:]})
        room -= len(message["content"])
    return kept[::-1]
