"""The bookkeeping: entries, and what they do to the balances."""

from random import Random
from typing import NamedTuple

Balances = dict[str, int]
_SETTLING_ENTRIES_PER_ACCOUNT = 8


class Payment(NamedTuple):
    """One entry. The richer of two accounts pays, so it can't be applied before earlier ones."""

    first: str
    second: str
    payee: str | None
    """None in a ledger of two accounts, where the other one is paid."""
    amount: int

    def parties(self, balances: Balances) -> tuple[str, str]:
        """Who pays, and who is paid."""
        if balances[self.first] >= balances[self.second]:
            return self.first, self.payee or self.second
        return self.second, self.payee or self.first


def after(balances: Balances, entries: list[Payment]) -> Balances:
    """The balances that these entries leave."""
    balances = dict(balances)
    for entry in entries:
        payer, payee = entry.parties(balances)
        balances[payer] -= entry.amount
        balances[payee] += entry.amount
    return balances


def draw_entries(rng: Random, names: str, count: int, max_amount: int) -> list[Payment]:
    entries = []
    for _ in range(count):
        left = list(names)
        first = left.pop(rng.randrange(len(left)))
        second = left.pop(rng.randrange(len(left)))
        payee = rng.choice(left) if left else None
        entries.append(Payment(first, second, payee, rng.randint(1, max_amount)))
    return entries


def without_standstill(entries: list[Payment], balances: Balances) -> list[Payment]:
    """These entries, with the last amount changed if they would leave the balances as they are."""
    if after(balances, entries) != balances:
        return entries
    *earlier, last = entries
    return [*earlier, last._replace(amount=last.amount - 1 or 2)]


def opening_balances(rng: Random, names: str, max_amount: int) -> Balances:
    """Balances that have been kept for a while, so that the first step is like any later one.

    Since the richer pays, they stay near their mean however long a task lasts.
    """
    mean = rng.randint(3 * max_amount, 7 * max_amount)
    balances = {name: mean + rng.randint(-max_amount, max_amount) for name in names}
    count = _SETTLING_ENTRIES_PER_ACCOUNT * len(names)
    return after(balances, draw_entries(rng, names, count, max_amount))


def with_slip(rng: Random, balances: Balances, max_amount: int) -> Balances:
    """A near miss: the balances as if one payment had been taken from the wrong account."""
    charged, spared = rng.sample(list(balances), 2)
    amount = rng.randint(1, max_amount)
    return balances | {charged: balances[charged] - amount, spared: balances[spared] + amount}
