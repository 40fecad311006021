"""One agent on one axis: which shards it plays, and what they show."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ...analysis.estimators.forgetting import CROSSINGS, Recalls
from ...analysis.estimators.intervals import Estimate
from ...analysis.estimators.lengths import SuccessCurve
from ...core.records import ERROR, SUCCESS
from ...core.seeds import benchmark_seed
from ...runner.driver import Procedure, fetch, first_error
from ...runner.shards import Shard
from ...runner.sources import AgentSource
from .ladder import STRIDE, guess, nearest, next_length, rungs
from .protocol import FULL_SIZES, QUICK_RUNGS, QUICK_SIZES, Axis, MemoryAxis

CANNOT_PLAY = "cannot play"
TEXT_SHARD = 8
BATCH_SHARD_STEPS = 2**25
"""A batch is split only past this many steps, because each call to an agent has a fixed cost."""
_PILOT_REACH = 64
"""The pilot goes at least this far, as failing short tasks doesn't show that long ones fail."""


@dataclass
class Measured:
    """The tasks that count, by length. Without any, ``reason`` says why."""

    tasks: dict[int, pd.DataFrame] = field(default_factory=dict)
    status: str = "measured"
    reason: str | None = None
    rises: bool = False
    """Whether a length, the pilot's included, clearly succeeds more often than a shorter one."""

    @property
    def curve(self) -> SuccessCurve:
        counts = {length: tasks["success"] for length, tasks in self.tasks.items()}
        return SuccessCurve({length: (wins.sum(), wins.count()) for length, wins in counts.items()})

    @property
    def horizon(self) -> Estimate:
        return self.curve.horizon() if self.status == "measured" else Estimate()

    @property
    def records(self) -> pd.DataFrame:
        return pd.concat(self.tasks.values(), ignore_index=True)

    def near_horizon(self) -> pd.DataFrame:
        """The tasks of the length just past the horizon, or of the longest."""
        curve = self.curve
        place = curve.crossing()
        return self.tasks[curve.lengths[place[0] + 1 if place else -1]]

    def success_at_horizon(self) -> pd.Series:
        """By seed, each task's part in the estimate. Two agents' parts correlate if paired."""
        curve = self.curve
        if self.status != "measured" or (place := curve.crossing()) is None:
            return pd.Series(dtype=float)
        index, share = place
        shorter, longer = (
            self.tasks[length].set_index("seed")["success"] if length else 1.0
            for length in curve.lengths[index : index + 2]
        )
        return pd.Series((1 - share) * shorter + share * longer).dropna()

    def causes(self) -> dict[str, int]:
        counts = self.near_horizon()["cause"].value_counts().drop([SUCCESS, ERROR], errors="ignore")
        return {cause: int(count) for cause, count in sorted(counts.items())}


@dataclass
class Recalled(Measured):
    """Of a memory axis. ``tasks`` are by rung, and ``summary`` is `Recalls`' of them all."""

    summary: dict[str, Any] = field(default_factory=dict)
    crossing: Estimate = field(default_factory=Estimate)

    @property
    def horizon(self) -> Estimate:
        return self.crossing if self.status == "measured" else Estimate()

    def near_horizon(self) -> pd.DataFrame:
        return self.tasks[max(self.tasks)]

    def success_at_horizon(self) -> pd.Series:
        return pd.Series(dtype=float)


@dataclass(frozen=True)
class Trial:
    """``number`` is the agent's place in the run, and ``form`` is "batch" or "text"."""

    number: int
    name: str
    agent: AgentSource
    axis: Axis
    form: str
    quick: bool
    timeout: float | None = None

    def measure(self) -> Procedure[Measured]:
        size = (QUICK_SIZES if self.quick else FULL_SIZES)[self.form]
        if isinstance(self.axis, MemoryAxis):
            return (yield from self._climb(self.axis, size.episodes))
        longest = self.axis.longest if self.axis.fixed else min(self.axis.longest, size.longest)
        if self.axis.fixed:
            return _result({longest: (yield from self._play(longest, size.fixed))})

        # A small pilot, on other tasks, finds where to begin.
        length, pilot = 1, {}
        while True:
            pilot[length] = tasks = yield from self._play(length, size.pilot, pilot=True)
            wins = tasks["success"].dropna()
            if wins.empty or (length == longest and wins.all()):
                return _result({length: tasks})
            curve = Measured(pilot).curve
            if length == longest or (length >= _PILOT_REACH and curve.closed):
                break
            length = min(length * STRIDE, longest)

        played: dict[int, pd.DataFrame] = {}
        last_fall = {x: pilot[x] for x in curve.lengths[curve.last - 1 : curve.last + 1] if x}
        rung: int | None = nearest(rungs(longest), guess(Measured(last_fall).curve))
        while rung is not None:
            played[rung] = yield from self._play(rung, size.tasks)
            if not played[rung]["success"].count():
                break
            rung = next_length(Measured(played).curve, longest)
        found = _result(dict(sorted(played.items())))
        found.rises = found.status == "measured" and Measured(pilot | played).curve.rises
        return found

    def _climb(self, axis: MemoryAxis, count: int) -> Procedure[Measured]:
        """Play rungs from the lowest, until the agent clearly forgets or reaches no recall."""
        found, recalls, below = Recalled(), Recalls(), 0
        for number, rung in enumerate(axis.rungs[: QUICK_RUNGS if self.quick else None]):
            found.tasks[rung] = yield from self._fetch(
                rung, range(number * count, (number + 1) * count)
            )
            before = found.summary.get("recalls", 0)
            found.summary = recalls.add(found.tasks[rung], **{axis.by: below}).summary()
            found.crossing, below = Estimate.read(found.summary, CROSSINGS[axis.by]), rung
            if found.crossing.high is not None or found.summary.get("recalls", 0) == before:
                break
        if (found.crossing.low or 0) >= axis.longest:
            found.crossing = Estimate(low=float(axis.longest))
        whole = _result(found.tasks)
        found.status, found.reason = whole.status, whole.reason
        return found

    def _play(self, length: int, count: int, pilot: bool = False) -> Procedure[pd.DataFrame]:
        records = yield from self._fetch(length, range(count), pilot)
        # Of a career, only the last task counts.
        return records.drop_duplicates("seed", keep="last")

    def _fetch(self, length: int, episodes: range, pilot: bool = False) -> Procedure[pd.DataFrame]:
        each = TEXT_SHARD if self.form == "text" else max(BATCH_SHARD_STEPS // length, 200)
        folder = "pilot" if pilot else "episodes"
        return fetch(
            [
                Shard(
                    f"{folder}/{self.number:02d}-{self.axis.name}-{length:07d}-{start:04d}",
                    {"agent": f"{self.name} / {self.axis.name}"},
                    self.agent,
                    self.axis.at(length),
                    benchmark_seed(self.axis.block + pilot),
                    episodes[start : start + each],
                    timeout=self.timeout,
                )
                for start in range(0, len(episodes), each)
            ]
        )


def _result(played: dict[int, pd.DataFrame]) -> Measured:
    lost = any(not tasks["success"].count() for tasks in played.values())
    reason = next(filter(None, map(first_error, played.values())), None)
    return Measured(played, "error" if lost else "measured", reason)
