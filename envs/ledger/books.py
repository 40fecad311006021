"""The bookkeeping: entries, and what they do to the balances."""

from functools import cache
from itertools import permutations
from random import Random
from typing import NamedTuple

Balances = dict[str, int]
_SETTLING_ENTRIES_PER_ACCOUNT = 4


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
    parties = rng.choices(_all_parties(names), k=count)
    amounts = rng.choices(range(1, max_amount + 1), k=count)
    return [Payment._make((*each, amount)) for each, amount in zip(parties, amounts, strict=True)]


@cache
def _all_parties(names: str) -> list[tuple[str, str, str | None]]:
    """Every way to name the two accounts that are compared, and the one that is paid."""
    if len(names) == 2:
        return [(first, second, None) for first, second in permutations(names, 2)]
    return list(permutations(names, 3))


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
    spread = range(mean - 2 * max_amount, mean + 2 * max_amount + 1)
    balances = dict(zip(names, rng.choices(spread, k=len(names)), strict=True))
    count = _SETTLING_ENTRIES_PER_ACCOUNT * len(names)
    return after(balances, draw_entries(rng, names, count, max_amount))


def with_slip(rng: Random, balances: Balances, max_amount: int) -> Balances:
    """A near miss: the balances as if one payment had been taken from the wrong account."""
    charged, spared = rng.sample(list(balances), 2)
    amount = rng.randint(1, max_amount)
    return balances | {charged: balances[charged] - amount, spared: balances[spared] + amount}
