"""Which tasks one agent plays on one axis. Each way of choosing them is a driver's procedure."""

from dataclasses import dataclass

import pandas as pd

from ...analysis.estimators.account import count
from ...analysis.estimators.forgetting import CROSSINGS, Recalls
from ...analysis.estimators.intervals import Estimate
from ...analysis.estimators.lengths import SuccessCurve
from ...analysis.estimators.success import success_rate
from ...core.records import CENSORED, ERROR
from ...core.seeds import benchmark_seed
from ...runner.config import EnvConfig
from ...runner.driver import Procedure, fetch, first_error
from ...runner.shards import Shard
from ...runner.sources import AgentSource
from ..losses import has_lost_episodes
from .ladder import STRIDE, guess_horizon, nearest, next_length, rungs
from .measure import BROKEN, MEASURED, Measurement, MemoryMeasurement
from .own_axis import OwnAxis
from .protocol import FULL_SIZES, QUICK_RUNGS, QUICK_SIZES, Axis, MemoryAxis, SampleSize

_TEXT_SHARD = 8
_BATCH_SHARD_STEPS = 2**25
"""A batch is split only past this many steps, because each call to an agent has a fixed cost."""
_SMALLEST_BATCH = 200
_PILOT_REACH = 64
"""The pilot goes at least this far, as failing short tasks doesn't show that long ones fail."""
_ESTIMATED_LENGTH = 8


@dataclass(frozen=True)
class Pairing:
    """An agent and an axis that it can play.

    Attributes:
        number: The agent's place in the run.
        form: "batch" or "text".
    """

    number: int
    name: str
    agent: AgentSource
    axis: Axis
    form: str
    quick: bool
    timeout: float | None = None

    @property
    def size(self) -> SampleSize:
        sizes = QUICK_SIZES if self.quick else FULL_SIZES
        return sizes[self.form]

    def measure(self) -> Procedure[Measurement]:
        if isinstance(self.axis, MemoryAxis):
            return _climb_memory_axis(self, self.axis)
        if self.axis.fixed:
            return _play_fixed_length(self)
        return _HorizonSearch(self).run()

    def low_rung(self) -> tuple[EnvConfig, int]:
        """An env and a number of episodes from which a run's cost is estimated."""
        axis = self.axis
        if isinstance(axis, MemoryAxis):
            return axis.at(axis.rungs[0]), self.size.episodes
        length = min(max(_ESTIMATED_LENGTH, axis.shortest), axis.longest)
        return axis.at(length), self.size.tasks

    def play(self, rung: int, episodes: range, pilot: bool = False) -> Procedure[pd.DataFrame]:
        """Play these episodes at one rung, in shards. A pilot has seeds and a folder of its own."""
        if self.form == "text":
            shard_size = _TEXT_SHARD
        else:
            shard_size = max(_BATCH_SHARD_STEPS // rung, _SMALLEST_BATCH)
        folder = "pilot" if pilot else "episodes"
        block = self.axis.block + 1 if pilot else self.axis.block
        world = self.axis.at(rung)
        shards = [
            Shard(
                part=f"{folder}/{self.number:02d}-{self.axis.name}-{rung:07d}-{start:04d}",
                labels={"agent": f"{self.name} / {self.axis.name}"},
                agent=self.agent,
                config=world,
                first=benchmark_seed(block),
                episodes=episodes[start : start + shard_size],
                timeout=self.timeout,
            )
            for start in range(0, len(episodes), shard_size)
        ]
        return fetch(shards)


def _play_fixed_length(pairing: Pairing) -> Procedure[Measurement]:
    length = pairing.axis.longest
    tasks = yield from pairing.play(length, range(pairing.size.fixed))
    status = BROKEN if _gives_no_figure(tasks) else MEASURED
    return Measurement({length: tasks}, status, first_error(tasks))


def _climb_memory_axis(pairing: Pairing, axis: MemoryAxis) -> Procedure[Measurement]:
    """Play rungs from the lowest, until the agent clearly forgets or reaches no more recalls."""
    found = MemoryMeasurement()
    recalls = Recalls()
    episodes = pairing.size.episodes
    rung_below = 0
    ladder = axis.rungs[:QUICK_RUNGS] if pairing.quick else axis.rungs
    for number, rung in enumerate(ladder):
        tasks = yield from pairing.play(rung, range(number * episodes, (number + 1) * episodes))
        found.tasks[rung] = tasks
        found.reason = found.reason or first_error(tasks)
        if _gives_no_figure(tasks):
            found.status = BROKEN
            break
        recalls_before = found.memory.get("recalls", 0)
        # Of this rung's recalls, add only those whose age or load exceeds the rung below.
        found.memory = recalls.add(tasks, **{axis.by: rung_below}).summary()
        found.crossing = Estimate.read(found.memory, CROSSINGS[axis.by])
        clearly_forgets = found.crossing.high is not None
        reached_no_recall = found.memory.get("recalls", 0) == recalls_before
        if clearly_forgets or reached_no_recall:
            break
        rung_below = rung

    # A crossing beyond the axis is given only as a lower bound, at its end.
    if found.crossing.low is not None and found.crossing.low >= axis.longest:
        found.crossing = Estimate(low=float(axis.longest))
    return found


def _gives_no_figure(records: pd.DataFrame) -> bool:
    return has_lost_episodes(records) or not count(records)["episodes"]


def _got_nowhere(records: pd.DataFrame) -> bool:
    """Whether an outage met every task before its first step, as when an endpoint is down."""
    return bool((records["cause"] == ERROR).all() and not (records["progress"] > 0).any())


class _Unmeasurable(Exception):
    """The search can't go on. It holds the measurement that says why."""

    def __init__(self, length: int, records: pd.DataFrame, reason: str | None) -> None:
        self.measurement = Measurement({length: records}, BROKEN, reason)


class _HorizonSearch:
    """Plays lengths on both sides of the 50% horizon. ``ladder`` has the rule that picks them."""

    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing
        self._axis = pairing.axis
        self._longest = max(min(self._axis.longest, pairing.size.longest), self._axis.shortest)
        self._ceiling: str | None = None
        """Why ``_longest`` was lowered."""
        self._pilot: dict[int, pd.DataFrame] = {}
        self._scored: dict[int, pd.DataFrame] = {}
        self._careers: dict[int, pd.DataFrame] = {}
        """What each length last gave, with the earlier tasks of each career."""

    def run(self) -> Procedure[Measurement]:
        try:
            yield from self._play_pilot()
            if self._pilot_passed_the_longest():
                return self._measurement({self._longest: self._pilot[self._longest]})
            yield from self._play_ladder()
        except _Unmeasurable as stop:
            return stop.measurement
        found = self._measurement(dict(sorted(self._scored.items())))
        found.rises = SuccessCurve.of(self._pilot | self._scored).rises
        return found

    def _play_pilot(self) -> Procedure[None]:
        """Play a few unscored tasks at growing lengths, to find where the search should begin."""
        length = self._axis.shortest
        while True:
            tasks = yield from self._play(length, pilot=True)
            if not self._is_measurable(length, tasks):
                if self._is_cut_by_the_env(length, tasks):
                    self._lower_ceiling(length, tasks)
                return  # After outages, the ladder's many more tasks may still give a figure.
            self._keep(self._pilot, length, tasks)
            is_past_horizon = length >= _PILOT_REACH and SuccessCurve.of(self._pilot).closed
            if is_past_horizon or length == self._longest:
                return
            length = min(length * STRIDE, self._longest)

    def _pilot_passed_the_longest(self) -> bool:
        """Whether the pilot solved every task of the longest length, and enough of them to tell."""
        if self._longest not in self._pilot:
            return False
        success = success_rate(self._pilot[self._longest], wilson=True)
        return success.value == 1 and success.low > 0.5

    def _play_ladder(self) -> Procedure[None]:
        """Play the scored tasks at one length after another, until the horizon is pinned down."""
        length: int | None = self._first_rung()
        while length is not None:
            tasks = yield from self._play(length)
            if self._is_measurable(length, tasks):
                self._keep(self._scored, length, tasks)
            else:
                self._lower_ceiling(length, tasks)
            if self._scored:
                length = next_length(SuccessCurve.of(self._scored), self._ladder())
            else:
                length = self._first_rung()

    def _ladder(self) -> list[int]:
        return rungs(self._axis.shortest, self._longest)

    def _first_rung(self) -> int:
        """The length to score first: the rung nearest to the pilot's guess of the horizon.

        The guess uses two of the pilot's lengths. The upper is where success falls clearly below a
        half, or the longest if it never does. The lower is the one before it.
        """
        if not self._pilot:
            return self._axis.shortest
        curve = SuccessCurve.of(self._pilot)
        lengths = curve.lengths[curve.last - 1 : curve.last + 1]
        # The curve starts at a length of 0, which was never played.
        last_fall = {length: self._pilot[length] for length in lengths if length > 0}
        return nearest(self._ladder(), guess_horizon(SuccessCurve.of(last_fall)))

    def _play(self, length: int, pilot: bool = False) -> Procedure[pd.DataFrame]:
        """The tasks that count at one length. Raises `_Unmeasurable` if the agent broke down."""
        size = self._pairing.size
        episodes = range(size.pilot if pilot else size.tasks)
        records = yield from self._pairing.play(length, episodes, pilot)
        tasks = _last_tasks(records, self._axis.world.career.tasks)
        if has_lost_episodes(records) or _got_nowhere(records):
            raise _Unmeasurable(length, tasks, first_error(records))
        self._careers[length] = records
        return tasks

    def _keep(self, played: dict[int, pd.DataFrame], length: int, tasks: pd.DataFrame) -> None:
        """Add the tasks to ``played``. On a user's axis, check that lengths really grow."""
        played[length] = tasks
        if isinstance(self._axis, OwnAxis):
            self._axis.check_lengths(self._pilot | self._scored)

    def _is_measurable(self, length: int, tasks: pd.DataFrame) -> bool:
        """Whether the env's time limit allows this length, and few enough tasks were cut off."""
        if self._outlasts_time_limit(length, tasks):
            return False
        return success_rate(tasks, wilson=True).value is not None

    def _outlasts_time_limit(self, length: int, tasks: pd.DataFrame) -> bool:
        if not isinstance(self._axis, OwnAxis):
            return False
        return self._axis.outlasts_time_limit(self._pilot | self._scored | {length: tasks})

    def _is_cut_by_the_env(self, length: int, tasks: pd.DataFrame) -> bool:
        """Whether the env's own limit cut these tasks off, rather than outages."""
        counts = count(tasks)
        return counts["censored"] > counts["unscored"] or self._outlasts_time_limit(length, tasks)

    def _lower_ceiling(self, length: int, tasks: pd.DataFrame) -> None:
        """Go on below a length at which too many tasks were cut off to know the success rate."""
        # Find why they were cut off, and the shorter lengths that may escape it.
        lower = [rung for rung in self._ladder() if rung < length]
        if self._is_cut_by_the_env(length, tasks):
            time_limit = self._axis.time_limit if isinstance(self._axis, OwnAxis) else None
            allowed = time_limit or int(tasks["actions"].fillna(0).max())
            reason = (
                f"the env cuts tasks of length {length:,} off after {allowed:,} steps. To measure "
                "longer ones, raise its limit, as with --set max_episode_steps=N"
            )
            if self._axis.shortest <= allowed < length:
                lower = [allowed]
        else:
            reason = (
                f"outages cut off too many tasks of length {length:,} ({first_error(tasks)}). "
                "--resume plays them again"
            )
            reached = [rung for rung in lower if rung <= tasks["progress"].max()]
            lower = reached or lower
        if not lower:
            raise _Unmeasurable(length, tasks, reason)

        # Make the longest of those the ceiling, and forget what was played above it.
        self._longest = max(lower)
        self._ceiling = reason
        for played in (self._pilot, self._scored):
            for too_long in [known for known in played if known > self._longest]:
                del played[too_long]

    def _measurement(self, played: dict[int, pd.DataFrame]) -> Measurement:
        found = Measurement(played, shortest=self._axis.shortest)
        found.reason = first_error(found.records)
        if found.horizon.high is None:
            found.ceiling = self._ceiling
        if isinstance(self._axis, OwnAxis):
            # All lengths go in at once, since they share their seeds and so their luck.
            records = pd.concat([self._careers[length] for length in played], ignore_index=True)
            found.memory = Recalls().add(records).summary()
        return found


def _last_tasks(records: pd.DataFrame, career_tasks: int | None) -> pd.DataFrame:
    """Each episode's last task, which is the only one of a career that is scored.

    If a career stopped before its last task, its row becomes that of a task that never began.
    """
    last = records.drop_duplicates("seed", keep="last").copy()
    if career_tasks:
        never_begun = last["position"] < career_tasks - 1
        last.loc[never_begun & last["success"].notna(), "cause"] = CENSORED
        last.loc[never_begun, "success"] = float("nan")
        last.loc[never_begun, "progress"] = 0
    return last
