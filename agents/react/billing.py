"""What model calls use and cost, and the budget that stops them."""

import json
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ...core.errors import LongTaskError
from ...core.files import write_text

Amounts = dict[str, float]
"""What to add to a bill, by the names of its sums."""

COUNTS = (
    "calls",
    "input_tokens",
    "output_tokens",
    "retries",
    "failed_calls",
    "empty_replies",
    "cut_off_replies",
    "calls_without_usage",
    "rejected_replies",
    "recurring_errors",
    "trimmed_prompts",
    "cut_user_messages",
    "refused_prompts",
)
CHARS_PER_TOKEN = 4
"""For text whose tokens no endpoint has counted."""
NO_PRICES = (
    "to count cost or keep a budget, give react both input_price and output_price, "
    "each for a million tokens"
)
_LOCK = threading.RLock()  # Not in a bill, which has to survive deepcopy and pickle.


class ModelError(RuntimeError):
    """A model gave no answer. Evaluation leaves the task unscored: it isn't the agent's failure."""


class BudgetSpent(ModelError):
    """No further call may start."""


class Prices(NamedTuple):
    """The prices of a million input tokens and of a million output tokens."""

    input_price: float
    output_price: float

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input_price + output_tokens * self.output_price) / 1e6


class Bill:
    """A running total, which threads may share."""

    def __init__(self, budget: float | None = None) -> None:
        self.budget = budget
        self.sums: Any = Counter()
        """``COUNTS``, ``cost``, and the calls that are ``unpriced``. The parts that come from
        truncation checks and ``report_usage`` are also under ``check_`` and ``reported_``."""
        self._dearest: float | None = None
        self._path: Path | None = None

    def keep_in(self, path: Path) -> None:
        """Go on from the total in this file, if it exists, and save every change to it."""
        if path.exists():
            try:
                stored = json.loads(path.read_bytes())
                dearest = stored.pop("dearest_episode")
                self._dearest = None if dearest is None else float(dearest)
                for name, amount in stored.items():
                    self.sums[name] += amount
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
                raise LongTaskError(
                    f"{path} is damaged ({error!r}). Restore it from a copy, or delete it to "
                    "count the cost from zero"
                ) from error
        self._path = path

    def add(self, amounts: Mapping[str, float]) -> None:
        with _LOCK:
            self.sums.update(amounts)
            self._save()

    def check(self) -> None:
        """Raise if no further call may start."""
        if self.budget is not None and self.sums["cost"] >= self.budget:
            raise BudgetSpent(f"the budget of {self.budget:g} is spent")

    def saw_episode(self, cost: float) -> None:
        with _LOCK:
            self._dearest = max(self._dearest or 0.0, cost)
            self._save()

    def affords(self, episodes: int) -> bool:
        """Whether this many episodes would fit, were each as dear as the dearest so far.

        An episode that the budget cuts off is likely a long one, so leaving it out would raise
        the hazard. Not starting one leaves the others as they are.
        """
        if self.budget is None:
            return True
        left = self.budget - self.sums["cost"]
        if left <= 0:
            return False
        if self._dearest is None:
            return episodes == 1
        return episodes * self._dearest <= left

    def totals(self) -> dict[str, Any]:
        """``COUNTS`` and ``cost``, which is None unless every call could be priced."""
        with _LOCK:
            cost = None if self.sums["unpriced"] else float(self.sums["cost"])
            return {name: self.sums[name] for name in COUNTS} | {"cost": cost}

    def _save(self) -> None:
        if self._path is not None:
            stored = {**self.sums, "dearest_episode": self._dearest}
            write_text(self._path, json.dumps(stored, indent=2) + "\n")


@dataclass(eq=False)
class CallLog:
    """Where the model calls of one episode report to, whoever makes them.

    It is found through ``CALL_LOG`` and not through the agent, so that it also hears from a model
    that is inside an ensemble, inside a user's own agent, or plays an expert inside the world.
    """

    run: Bill
    episode: Bill = field(default_factory=Bill)
    remarks: list[tuple[str, str]] = field(default_factory=list)
    """Lines for the transcript, as (kind, text)."""
    thinking_seconds: float = 0.0
    """World time to charge for the tokens of this decision."""
    decision_tokens: int = 0
    """The output tokens of this decision, for an env that counts thought."""
    lost_seconds: float = 0.0
    """Wall time of this decision that went on failed attempts."""

    def add(self, amounts: Mapping[str, float], agents_own: Bill) -> None:
        for bill in {agents_own, self.run, self.episode}:  # The run's is often the agent's own.
            bill.add(amounts)

    @contextmanager
    def listening(self) -> Iterator[None]:
        """The calls that are made in this block report here."""
        token = CALL_LOG.set(self)
        _open_logs.append(self)
        try:
            yield
        finally:
            _open_logs.remove(self)
            CALL_LOG.reset(token)


CALL_LOG: ContextVar[CallLog | None] = ContextVar("call_log", default=None)
_open_logs: list[CallLog] = []


def current_log() -> CallLog:
    """The episode's log. Outside evaluation, one that nobody reads."""
    return CALL_LOG.get() or CallLog(Bill())


def log_in_any_thread() -> CallLog:
    """The episode's log, also in a thread that the agent started, which inherits no context."""
    in_play = _open_logs.copy()
    if CALL_LOG.get() is not None or not in_play:
        return current_log()
    if len(in_play) == 1:
        return in_play[0]
    # The run pays, but nobody knows for which episode. So none of them has a known cost.
    for log in in_play:
        log.episode.add({"unpriced": 1})
    return CallLog(in_play[-1].run)
