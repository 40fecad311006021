"""The ledger's settings and their limits."""

from dataclasses import dataclass, fields
from string import ascii_uppercase
from typing import Any

from ...core.errors import LongTaskError, number, plain, unknown, unknown_setting, whole_number

MAX_LENGTH = 1_000_000
_DAY_SECONDS = 86_400


@dataclass(frozen=True)
class LedgerSettings:
    length: int | tuple[int, int] = 20
    """The steps in a task, or a range to draw them from, with every doubling equally likely."""
    entries: int = 8
    """The entries in a step."""
    accounts: int = 4
    max_amount: int = 99
    """The most that an entry moves. Balances are about five times this."""
    on_mistake: str = "end"
    """With "continue", the next step starts from the balances that the agent stated."""
    planted_errors: float = 0.0
    """The chance that an answer is shown as a wrong one afterwards."""
    thinking_tokens: int | None = None
    """The most tokens of thought in a step."""
    seconds_per_token: float = 0.02
    """World time for a token of thought. With 0 the clock is instant."""
    arrival_seconds: float = 10.0
    """The time between the arrivals of two steps."""
    deadline_seconds: float | None = None
    """The time from a step's arrival in which it must be answered."""

    @classmethod
    def of(cls, given: dict[str, Any]) -> "LedgerSettings":
        known = [field.name for field in fields(cls)]
        for name in given:
            if name not in known:
                raise unknown_setting(name, known)
        return cls(**plain(given))

    def __post_init__(self) -> None:
        shortest, longest = self.lengths
        whole_number("length", shortest, 1, MAX_LENGTH)
        whole_number("length", longest, shortest, MAX_LENGTH)
        whole_number("entries", self.entries, 1, 1000)
        whole_number("accounts", self.accounts, 2, len(ascii_uppercase))
        whole_number("max_amount", self.max_amount, 9, 999_999)
        if self.on_mistake not in ("end", "continue"):
            raise unknown("on_mistake", self.on_mistake, ("end", "continue"))
        number("planted_errors", self.planted_errors, 0, 1)
        if self.thinking_tokens is not None:
            whole_number("thinking_tokens", self.thinking_tokens, 0, 1_000_000)
        number("seconds_per_token", self.seconds_per_token, 0, 60)
        number("arrival_seconds", self.arrival_seconds, 0, _DAY_SECONDS)
        if self.deadline_seconds is not None:
            number("deadline_seconds", self.deadline_seconds, 0, _DAY_SECONDS, above=True)

    @property
    def lengths(self) -> tuple[int, int]:
        """The shortest and the longest task."""
        if not isinstance(self.length, list | tuple):
            return self.length, self.length
        if len(self.length) != 2:
            raise LongTaskError(f"length must be one number or two; got {self.length!r:.80}")
        return self.length[0], self.length[1]

    @property
    def names(self) -> str:
        """The accounts, each one letter."""
        return ascii_uppercase[: self.accounts]
