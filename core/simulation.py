"""A SimPy environment that an env can hold and still be copied and pickled."""

import simpy


class _Counter:
    """Stands in for ``itertools.count``, which can't be copied or pickled from Python 3.14."""

    value = 0

    def __next__(self) -> int:
        self.value += 1
        return self.value


class CopyableEnvironment(simpy.Environment):
    """Its events' callbacks must be bound methods. A copy's lambdas would change the original."""

    def __init__(self, start: int = 0) -> None:
        super().__init__(start)
        self._eid = _Counter()  # type: ignore[assignment]
