"""Simulated agents that answer the ledger without doing all of its bookkeeping."""

from longtask.agents.bookkeepers import (
    ExactBookkeeper,
    GuessingBookkeeper,
    ShownStep,
    StaleBookkeeper,
)
from longtask.envs.ledger.books import after
from longtask.envs.ledger.wording import as_answer


class PaysOne(ExactBookkeeper):
    """Reads no entry. The richest account pays the poorest 1."""

    def _reply(self, step: ShownStep) -> str:
        balances = dict(step.balances)
        richest, *_, poorest = sorted(balances, key=balances.get, reverse=True)
        balances[richest] -= 1
        balances[poorest] += 1
        return as_answer(balances)


class Backwards(ExactBookkeeper):
    """Applies the entries in reverse order."""

    def _reply(self, step: ShownStep) -> str:
        return as_answer(after(step.balances, step.entries[::-1]))


class Unordered(ExactBookkeeper):
    """Takes who is richer from the balances that it is shown, and sums the entries."""

    def _reply(self, step: ShownStep) -> str:
        balances = dict(step.balances)
        for entry in step.entries:
            payer, payee = entry.parties(step.balances)
            balances[payer] -= entry.amount
            balances[payee] += entry.amount
        return as_answer(balances)


class TakesTurns(ExactBookkeeper):
    """For two accounts. The richer pays the first entry, and from there they take turns."""

    def _reply(self, step: ShownStep) -> str:
        balances = dict(step.balances)
        payer, payee = step.entries[0].parties(balances)
        for entry in step.entries:
            balances[payer] -= entry.amount
            balances[payee] += entry.amount
            payer, payee = payee, payer
        return as_answer(balances)


def shortcuts(entries, accounts):
    """Those that are shortcuts in a ledger of this size, by name."""
    found = {"stale": StaleBookkeeper(), "guess": GuessingBookkeeper(), "pays one": PaysOne()}
    if entries > 1:  # With one entry, there is no order to get wrong.
        found |= {"backwards": Backwards(), "unordered": Unordered()}
    if entries > 1 and accounts == 2:
        found["takes turns"] = TakesTurns()
    return found
