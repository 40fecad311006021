"""The ledger's clock: steps arrive on SimPy at a steady pace, whether or not the agent is ready."""

import simpy

from ...core.clock import SECOND, ticks
from ...core.simulation import CopyableEnvironment


class Arrivals:
    """Steps are numbered from 0, and the first is there from the start."""

    def __init__(self, steps: int, interval_seconds: float) -> None:
        self._simulation = CopyableEnvironment()
        self._steps = steps
        self._interval = ticks(interval_seconds)
        self.arrived = 0
        self._arrive()

    @property
    def seconds(self) -> float:
        return self._simulation.now / SECOND

    def age_seconds(self, step: int) -> float:
        """The time since this step arrived."""
        return (self._simulation.now - step * self._interval) / SECOND

    def let_pass(self, seconds: float) -> None:
        if seconds:
            self._simulation.run(until=self._simulation.timeout(ticks(seconds)))

    def wait_for(self, step: int) -> None:
        """Run until this step has arrived, with all else that arrives at that moment."""
        while self.arrived <= step or self._simulation.peek() == self._simulation.now:
            self._simulation.step()

    def _arrive(self, _: simpy.Event | None = None) -> None:
        # This is a callback and no process, since a live generator can't be copied.
        self.arrived += 1
        if self.arrived < self._steps:
            self._simulation.timeout(self._interval).callbacks.append(self._arrive)
