"""What one agent's tasks on one axis show."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import pandas as pd

from ...analysis.estimators.intervals import Estimate
from ...analysis.estimators.lengths import SuccessCurve
from ...core.records import CENSORED, ERROR, SUCCESS

Status = Literal["measured", "cannot play", "error"]
MEASURED: Status = "measured"
CANNOT_PLAY: Status = "cannot play"
BROKEN: Status = "error"


@dataclass
class Measurement:
    """The tasks that count, by length.

    Attributes:
        reason: Why there is no figure, or else the first error that a task met.
        ceiling: Why no longer task could be measured, if the horizon may lie beyond them.
        rises: Whether a length, the pilot's included, clearly succeeds more than a shorter one.
        memory: The measures of memory, if the tasks had recalls.
        shortest: The shortest task that the env has.
    """

    tasks: dict[int, pd.DataFrame] = field(default_factory=dict)
    status: Status = MEASURED
    reason: str | None = None
    ceiling: str | None = None
    rises: bool = False
    memory: dict[str, Any] = field(default_factory=dict)
    shortest: int = 1

    @cached_property
    def curve(self) -> SuccessCurve:
        return SuccessCurve.of(self.tasks)

    @property
    def horizon(self) -> Estimate:
        """The 50% horizon. Below the env's shortest task, only an upper bound is given."""
        if self.status != MEASURED:
            return Estimate()
        value, low, high = self.curve.horizon()
        if self.shortest == 1:
            return Estimate(value, low, high)
        # Nothing shows how the agent would do on tasks that the env doesn't have.
        return Estimate(
            value if value and value >= self.shortest else None,
            low if low and low >= self.shortest else None,
            max(high, float(self.shortest)) if high else high,
        )

    @property
    def records(self) -> pd.DataFrame:
        return pd.concat(self.tasks.values(), ignore_index=True)

    def near_horizon(self) -> pd.DataFrame:
        """The tasks of the length just past the horizon, or of the longest."""
        crossing = self.curve.crossing()
        if crossing is None:
            return self.tasks[max(self.tasks)]
        index_before, _ = crossing
        return self.tasks[self.curve.lengths[index_before + 1]]

    def success_at_horizon(self) -> pd.Series:
        """Each seed's success, interpolated between the two lengths around the horizon.

        Two agents played the same seeds, so these show how their horizons' errors correlate.
        """
        crossing = self.curve.crossing() if self.status == MEASURED else None
        if crossing is None:
            return pd.Series(dtype=float)
        index_before, share = crossing
        before = self._success_by_seed(self.curve.lengths[index_before])
        after = self._success_by_seed(self.curve.lengths[index_before + 1])
        return pd.Series((1 - share) * before + share * after).dropna()

    def _success_by_seed(self, length: int) -> pd.Series | float:
        if length == 0:  # A curve starts there, where every task succeeds.
            return 1.0
        return self.tasks[length].set_index("seed")["success"]

    def causes(self) -> dict[str, int]:
        """How many tasks near the horizon failed for each cause."""
        counts = self.near_horizon()["cause"].value_counts()
        counts = counts.drop([SUCCESS, ERROR, CENSORED], errors="ignore")
        return {cause: int(count) for cause, count in sorted(counts.items())}


@dataclass
class MemoryMeasurement(Measurement):
    """A measurement on a memory axis. Its ``tasks`` are by rung.

    Attributes:
        crossing: The age or load at which the miss rate is halfway to chance.
    """

    crossing: Estimate = field(default_factory=Estimate)

    @property
    def horizon(self) -> Estimate:
        return self.crossing if self.status == MEASURED else Estimate()

    def near_horizon(self) -> pd.DataFrame:
        return self.tasks[max(self.tasks)]

    def success_at_horizon(self) -> pd.Series:
        return pd.Series(dtype=float)
