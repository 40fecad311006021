"""The best of many plans. Its near misses are the plans that are almost as good.

The best value is asked for, since several plans may reach it.
"""

from collections.abc import Callable
from functools import cache
from itertools import combinations
from typing import TypeVar

import numpy as np

from ..tables import Row
from .builder import Builder

T = TypeVar("T")
_STOPS = ("depot", "mill", "dock", "farm", "bank", "school", "clinic", "library", "market", "hotel")
_JOBS = ("roof", "fence", "floor", "stairs", "porch", "attic", "cellar", "garage")
_FIRMS = "ABCDEFGH"
_ITEMS = (
    "sound",
    "lights",
    "stage",
    "tents",
    "chairs",
    "tables",
    "posters",
    "flowers",
    "drinks",
    "buffet",
    "security",
    "cleaning",
    "shuttle",
)
_IMPOSSIBLE = 10**6
"""A cost above that of any plan."""


def _plant_problem(builder: Builder, name: str, draw: Callable[[], tuple[str, T]]) -> tuple[str, T]:
    """Plant someone's file among its near misses. Returns the words for it, and its data.

    ``draw`` gives one file's text and data.
    """

    def plant(person: Row, topic: str) -> tuple[str, T]:
        text, data = draw()
        file_name = f"{name}-{builder.random_id('files', 'files')}"
        return builder.file(topic, file_name, text, owner=person["name"]), data

    who = builder.someone()
    topic, (path, data), _ = builder.among_near_misses(who, plant)
    builder.read("files.search", query=f"{topic} {who['name']}")
    builder.read("files.read", path=path)
    builder.role(who, f"the person whose {name} file you worked from in {{}}")
    return f"the {topic} {name} file of {who}", data


def _draw_amounts(builder: Builder, count: int) -> tuple[str, list[int]]:
    """Draw an amount for each of ``count`` items. Returns them as text, and as numbers."""
    amounts = [builder.rng.between(1000, 9999) for _ in range(count)]
    lines = [f"{item}: {amount}" for item, amount in zip(_ITEMS, amounts, strict=False)]
    return "\n".join(lines), amounts


def spend_budget(builder: Builder) -> None:
    def draw() -> tuple[str, tuple[int, list[int]]]:
        text, prices = _draw_amounts(builder, 1 + 4 * builder.difficulty.near_misses)
        budget = builder.rng.between(2 * sum(prices) // 5, 3 * sum(prices) // 5)
        return f"Budget: {budget}\n{text}", (budget, prices)

    file, (budget, prices) = _plant_problem(builder, "wishes", draw)
    builder.find(
        f"the most that can be spent, without passing its budget, on items in {file}. Each item "
        "is bought once or not at all",
        _most_within_budget(prices, budget),
    )


def share_out_jobs(builder: Builder) -> None:
    count = 2 + 2 * builder.difficulty.near_misses

    def draw() -> tuple[str, list[list[int]]]:
        quotes = []
        lines = []
        for firm in _FIRMS[:count]:
            prices = {job: builder.rng.between(40, 99) for job in _JOBS[:count]}
            quotes.append(list(prices.values()))
            listed = ", ".join(f"{job} {price}" for job, price in prices.items())
            lines.append(f"Firm {firm}: {listed}")
        return "\n".join(lines), quotes

    file, quotes = _plant_problem(builder, "quotes", draw)
    what = f"the lowest total price of all the jobs in {file}. Each firm gets exactly one job"
    builder.find(what, _cheapest_assignment(quotes))


def split_bills(builder: Builder) -> None:
    count = 3 + 3 * builder.difficulty.near_misses
    file, bills = _plant_problem(builder, "bills", lambda: _draw_amounts(builder, count))
    builder.find(
        f"the largest share in the best split of {file}. Each bill goes whole to one of three "
        "payers, and the best split is the one whose largest share is smallest",
        _smallest_largest_share(bills),
    )


def shortest_round(builder: Builder) -> None:
    count = 1 + 3 * builder.difficulty.near_misses

    def draw() -> tuple[str, dict[tuple[int, int], int]]:
        legs = {pair: builder.rng.between(20, 99) for pair in combinations(range(count), 2)}
        lines = ["Minutes, the same both ways"]
        for (one, other), minutes in legs.items():
            lines.append(f"{_STOPS[one]} to {_STOPS[other]}: {minutes}")
        return "\n".join(lines), legs

    file, legs = _plant_problem(builder, "routes", draw)
    builder.find(
        f"the minutes of the quickest round trip in {file}. It starts and ends at the depot, and "
        "calls at every other stop exactly once",
        _quickest_round_trip(legs, count),
    )


def _most_within_budget(prices: list[int], budget: int) -> int:
    """Subset sum: the largest total of some of the prices that is at most the budget."""
    totals = 1  # Bit n is set if some of the items cost n in all.
    for price in prices:
        totals |= totals << price
    affordable = totals % 2 ** (budget + 1)  # Bits 0 to `budget`.
    return affordable.bit_length() - 1  # The highest that is set.


def _cheapest_assignment(quotes: list[list[int]]) -> int:
    """The assignment problem's least total, by dynamic programming over sets of jobs.

    ``quotes`` has each firm's price for each job.
    """
    # For each set of jobs, the least that it costs to give them to the first so many firms.
    cheapest = np.full(2 ** len(quotes), _IMPOSSIBLE)
    cheapest[0] = 0
    for prices, (job_sets, toggled) in zip(quotes, _sets_by_size(len(quotes)), strict=True):
        cheapest[job_sets] = (cheapest[toggled] + prices).min(axis=1)
    return int(cheapest[-1])


def _smallest_largest_share(bills: list[int]) -> int:
    """Three-way number partitioning: the smallest largest share, by trying every split.

    The payers are alike, so the first may take the first bill.
    """
    # Each array has one payer's share in every split so far. A bill triples the splits.
    first = np.array([bills[0]], np.int32)
    second = np.array([0], np.int32)
    for bill in bills[1:]:
        first = np.concatenate([first + bill, first, first])
        second = np.concatenate([second, second + bill, second])
    third = sum(bills) - first - second
    return int(np.maximum(np.maximum(first, second), third).min())


def _quickest_round_trip(legs: dict[tuple[int, int], int], count: int) -> int:
    """The travelling salesman's least minutes, by Held and Karp's dynamic programme.

    The first of the ``count`` stops is the depot.
    """
    minutes = np.zeros((count, count), int)
    for (one, other), leg in legs.items():
        minutes[one, other] = leg
        minutes[other, one] = leg
    from_depot = minutes[0, 1:]
    between_stops = minutes[1:, 1:]
    stops = np.arange(count - 1)
    # For each set of stops and each last stop, the quickest way from the depot through the set.
    quickest = np.full((2 ** len(stops), len(stops)), _IMPOSSIBLE)
    quickest[1 << stops, stops] = from_depot
    for stop_sets, toggled in _sets_by_size(len(stops))[1:]:
        quickest[stop_sets] = (quickest[toggled] + between_stops).min(axis=2)
    return int((quickest[-1] + from_depot).min())


@cache
def _sets_by_size(count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each size from 1, a pair of arrays of bit masks over ``count`` things.

    ``sets`` lists the sets of that size. ``toggled[i, j]`` is ``sets[i]`` with bit ``j`` flipped.
    If the set has thing ``j``, that is the smaller set from which a dynamic programme builds it. If
    not, it is a larger set, whose cost is still ``_IMPOSSIBLE``, so no minimum picks it.
    """
    masks = np.arange(2**count)
    sizes = np.array([mask.bit_count() for mask in range(2**count)])
    bits = 1 << np.arange(count)
    sets_by_size = [masks[sizes == size] for size in range(1, count + 1)]
    return [(sets, sets[:, None] ^ bits) for sets in sets_by_size]


TRAIN = (spend_budget, share_out_jobs)
TEST = (split_bills, shortest_round)
