"""Seeded draws that give the same results on every version of Python."""

import random
from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


class Rng:
    """A stream of draws, named by its key.

    Everything is built on ``random()``, the one method whose output Python promises to keep.
    """

    def __init__(self, *key: object) -> None:
        self._source = random.Random(repr(key))

    def uniform(self) -> float:
        """A number from 0 up to, but not including, 1."""
        return self._source.random()

    def chance(self, probability: float) -> bool:
        return self._source.random() < probability

    def successes(self, trials: int, probability: float) -> int:
        """A binomial draw: how many of the trials succeed, each with this probability."""
        return sum(self._source.random() < probability for _ in range(trials))

    def between(self, low: int, high: int) -> int:
        """A whole number from ``low`` to ``high``, both included."""
        return low + int(self._source.random() * (high - low + 1))

    def log_uniform(self, low: int, high: int) -> int:
        """A whole number from ``low`` to ``high``, with every doubling equally likely."""
        ratio = (high + 1) / low
        return min(int(low * ratio ** self._source.random()), high)

    def pick(self, items: Sequence[T]) -> T:
        return items[int(self._source.random() * len(items))]

    def several(self, items: Sequence[T], count: int) -> list[T]:
        """A sample of ``count`` items without replacement, in random order."""
        by_index: dict[int, T] = {}
        while len(by_index) < count:
            index = int(self._source.random() * len(items))
            by_index[index] = items[index]
        return list(by_index.values())

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return sorted(items, key=lambda _: self._source.random())
