"""Simulated agents for ``LongTaskLedger-v0``.

They are programs that read the observations as a model would, and whose errors are set by hand.
They calibrate the measurements. What they score says nothing about language models.
"""

import re
from random import Random
from typing import Any, NamedTuple

from ..core.errors import LongTaskError, flag, number, whole_number
from ..core.text_env import estimate_tokens
from ..envs.ledger.books import Balances, Payment, after, with_slip
from ..envs.ledger.wording import as_answer
from .react.usage import report_usage

_STEP = re.compile(r"^Step (\d+) of", re.MULTILINE)
_BALANCE = re.compile(r"([A-Z])=(-?\d+)")
_ENTRY = re.compile(r"The richer of ([A-Z]) and ([A-Z]) pays (?:([A-Z])|the other) (\d+)\.")
_BUDGET = re.compile(r"up to (\d+) tokens|the answer alone")


class ShownStep(NamedTuple):
    position: int
    """From 0."""
    balances: Balances
    entries: list[Payment]

    @classmethod
    def of(cls, observation: str) -> "ShownStep":
        heading = _STEP.search(observation)
        if heading is None:
            raise LongTaskError("this agent plays the ledger, and was shown no step of it")
        text = observation[heading.start() :]
        balances = {name: int(balance) for name, balance in _BALANCE.findall(text)}
        entries = [
            Payment(first, second, payee or None, int(amount))
            for first, second, payee, amount in _ENTRY.findall(text)
        ]
        return cls(int(heading[1]) - 1, balances, entries)

    @property
    def largest_amount(self) -> int:
        return max(entry.amount for entry in self.entries)


class _Bookkeeper:
    reads_text = True
    simulated = True
    reports_usage = True

    def __init__(self) -> None:
        self.set_random_seed(0)

    def set_random_seed(self, seed: int) -> None:
        self._rng = Random(seed)

    def predict(
        self,
        observation: str,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[str, Any]:
        return self._reply(ShownStep.of(observation)), None

    def _reply(self, step: ShownStep) -> str:
        raise NotImplementedError


class ExactBookkeeper(_Bookkeeper):
    """Is always right.

    Args:
        working: Write a line for each entry before the answer, as for fine-tuning a model.
    """

    def __init__(self, working: bool = False) -> None:
        super().__init__()
        self._working = flag("working", working)

    def _reply(self, step: ShownStep) -> str:
        lines = []
        balances = step.balances
        if self._working:
            for entry in step.entries:
                lines.append(_working(entry, balances))
                balances = after(balances, [entry])
        return "\n".join([*lines, as_answer(after(step.balances, step.entries))])


def _working(entry: Payment, balances: Balances) -> str:
    """One entry worked out, as in ``B 52-7=45, C 31+7=38``."""
    payer, payee = entry.parties(balances)
    amount = entry.amount
    paid = f"{payer} {balances[payer]}-{amount}={balances[payer] - amount}"
    received = f"{payee} {balances[payee]}+{amount}={balances[payee] + amount}"
    return f"{paid}, {received}"


class StaleBookkeeper(_Bookkeeper):
    """A shortcut: answers with the balances that it is shown."""

    def _reply(self, step: ShownStep) -> str:
        return as_answer(step.balances)


class GuessingBookkeeper(_Bookkeeper):
    """A shortcut: moves each balance at random, by up to the largest amount in the step."""

    def _reply(self, step: ShownStep) -> str:
        reach = max(step.largest_amount, 9)
        guess = {
            name: balance + self._rng.randint(-reach, reach)
            for name, balance in step.balances.items()
        }
        return as_answer(guess)


class _LastStep(NamedTuple):
    stated: Balances | None
    was_wrong: bool
    tokens: int
    """The thought that it spends on each step of this task."""


class FallibleBookkeeper(_Bookkeeper):
    """Gives a near miss, with a chance that is ``error_rate`` unless other settings move it.

    The chance is ``rate * 0.5 ** (thought / halving_tokens) + floor + growth * position``.

    Args:
        error_rate: The rate with no thought.
        think_tokens: Its thought in each step, if the world sets no budget. Given a budget, it
            thinks that much. The thought is reported as hidden reasoning.
        halving_tokens: The thought that halves the rate. If None, thought doesn't help.
        floor: The chance of an error that no thought removes.
        growth: What each earlier step of the task adds to the chance.
        after_error: The rate after a mistake of its own, so that errors come in runs.
        after_planted: The rate when it is shown balances other than those that it stated.
        systematic: The share of steps that it decides by their content alone, and so alike in
            every repeat.
    """

    def __init__(
        self,
        error_rate: float = 0.05,
        think_tokens: int = 0,
        halving_tokens: float | None = None,
        floor: float = 0.0,
        growth: float = 0.0,
        after_error: float | None = None,
        after_planted: float | None = None,
        systematic: float = 0.0,
    ) -> None:
        super().__init__()
        self._error_rate = number("error_rate", error_rate, 0, 1)
        self._think_tokens = whole_number("think_tokens", think_tokens, 0, 1_000_000)
        self._halving_tokens = halving_tokens
        if halving_tokens is not None:
            number("halving_tokens", halving_tokens, 0, 1e9, above=True)
        self._floor = number("floor", floor, 0, 1)
        self._growth = number("growth", growth, 0, 1)
        self._after_error = _optional_chance("after_error", after_error)
        self._after_planted = _optional_chance("after_planted", after_planted)
        self._systematic = number("systematic", systematic, 0, 1)

    def predict(
        self,
        observation: str,
        state: _LastStep | None = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[str, _LastStep]:
        step = ShownStep.of(observation)
        if state is None or step.position == 0:
            state = _LastStep(None, False, self._tokens_under(observation))

        rng = self._rng
        if self._systematic:
            by_content = Random(repr(step))
            if by_content.random() < self._systematic:
                rng = by_content
        stated = after(step.balances, step.entries)
        is_wrong = rng.random() < self._chance(step, state)
        if is_wrong:
            stated = with_slip(rng, stated, step.largest_amount)

        reply = as_answer(stated)
        if state.tokens:
            report_usage(output_tokens=state.tokens + estimate_tokens(reply), cost=0.0, calls=0)
        return reply, _LastStep(stated, is_wrong, state.tokens)

    def _tokens_under(self, rules: str) -> int:
        budget = _BUDGET.search(rules)
        return self._think_tokens if budget is None else int(budget[1] or 0)

    def _chance(self, step: ShownStep, last: _LastStep) -> float:
        rate = self._error_rate
        if last.was_wrong and self._after_error is not None:
            rate = self._after_error
        is_planted = last.stated is not None and last.stated != step.balances
        if is_planted and self._after_planted is not None:
            rate = self._after_planted
        if self._halving_tokens is not None:
            rate *= 0.5 ** (last.tokens / self._halving_tokens)
        return rate + self._floor + self._growth * step.position


def _optional_chance(name: str, value: float | None) -> float | None:
    return None if value is None else number(name, value, 0, 1)
