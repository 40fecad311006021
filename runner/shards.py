"""A shard is a fixed list of episodes. Its records depend on nothing else, wherever it plays."""

import copy
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..agents.generators import generators_restored
from ..agents.protocol import Abilities, Agent, abilities, is_outage, raised_by_agent, seed_agent
from ..agents.react.billing import Bill, CallLog
from ..agents.react.faults import SetupError
from ..core.errors import CannotMeasure
from ..core.records import ERROR, label, make_table
from ..core.secrets import blank
from .config import EnvConfig
from .guard import GuardedAgent, describe
from .in_play import Rows
from .played import Played
from .rollout import play_batch
from .sources import Live, Source
from .text.rollout import play_text, width_for
from .worker import Lost, NotLoaded, time_limit

BATCH_SECONDS = 60.0
TEXT_SECONDS = 1800.0
"""Limits on one decision. A model's call may wait for its endpoint and try again several times."""
LOADING_SECONDS = 300.0
Report = Callable[[str, Any], None]
"""Tells the driver of one of the following."""
PLAYED = "played"
"""Episodes that have ended."""
IN_PLAY = "in play"
"""The rows of a running episode, as a cut would leave them."""
CRASHED = "crashed"
"""The seed of the episode whose exception is about to end the run."""
SPENT = "spent"
EPISODE_COST = "episode cost"


@dataclass(frozen=True)
class Shard:
    """Some episodes of a block of seeds. Each task is played ``repeats`` times in a row.

    Attributes:
        part: Its file in the run folder, without the ending.
        labels: The columns that all its records share, such as ``agent``.
        episodes: Counted from the block's ``first`` seed.
        timeout: Seconds for one decision, or None for the default.
        strict: An agent's exception is raised. Otherwise it is recorded, and play goes on.
        agent_luck: Is added to the seed of the agent's own draws.
    """

    part: str
    labels: Mapping[str, Any]
    agent: Source
    config: EnvConfig
    first: int
    episodes: Sequence[int]
    repeats: int = 1
    timeout: float | None = None
    strict: bool = field(default=False, kw_only=True)
    agent_luck: int = field(default=0, kw_only=True)

    def seeds_and_tasks(self) -> tuple[np.ndarray, np.ndarray]:
        index = np.array(self.episodes)
        return self.first + index, self.first + index // self.repeats

    def play(self, source: Source, bill: Bill, report: Report) -> int:
        """Report episodes as they end, and return how many the budget had no room to start."""
        try:
            agent = load_in_time(source, self.config, self.timeout)
        except Exception as error:
            raise NotLoaded(describe(error)) from error
        try:
            return self.play_with(agent, source, bill, report)
        except Exception as error:
            if self.strict or isinstance(error, SetupError | CannotMeasure):
                raise
            raise Lost(describe(error)) from None

    def play_with(self, agent: Agent, source: Source, bill: Bill, report: Report) -> int:
        """As ``play``, with an agent that is loaded already. Its exceptions pass through."""
        able = abilities(agent)
        agent_seed = self.first + int(self.episodes[0]) + self.agent_luck
        play = _ShardPlay(self, agent, able, source, _RelayedBill(bill, report), report)
        with generators_restored(agent):
            source.seed_globals(agent_seed)
            seed_agent(agent, agent_seed)
            return play.as_text() if self.config.is_text_for(able) else play.in_batch()

    def unscored(self, reason: str) -> Played:
        """A record with no outcome for each task, so that denominators stay whole."""
        tasks = self.config.career.tasks
        seeds = np.repeat(self.seeds_and_tasks()[0], tasks or 1)
        shortest, longest = self.config.traits.lengths or (None, None)
        length = longest if shortest == longest else None
        columns = {"seed": seeds, "length": [length] * len(seeds)}
        if tasks:
            columns["position"] = np.arange(len(seeds)) % tasks
        records = make_table(columns, env=self.config.env, cause=ERROR, **blank(self.labels))
        return Played(records, error=reason)


def load_in_time(source: Source, config: EnvConfig, timeout: float | None) -> Agent:
    with time_limit(max(timeout or 0, LOADING_SECONDS)):
        return source.load(config)


class _ShardPlay:
    """One play of a shard, by an agent that is loaded."""

    def __init__(
        self,
        shard: Shard,
        agent: Agent,
        able: Abilities,
        source: Source,
        bill: Bill,
        report: Report,
    ) -> None:
        self._shard = shard
        self._agent = agent
        self._able = able
        self._source = source
        self._bill = bill
        self._report = report
        self._config = shard.config.for_agent(able)
        self._labels = {} if able.train_seed is None else {"train_seed": able.train_seed}
        self._labels |= blank(shard.labels)

    def in_batch(self) -> int:
        seeds, tasks = self._shard.seeds_and_tasks()
        with CallLog(self._bill).listening():
            self._deliver(play_batch(self._guarded(BATCH_SECONDS), self._config, seeds, tasks))
        return 0

    def as_text(self) -> int:
        seeds, tasks = self._shard.seeds_and_tasks()
        episodes = list(zip(seeds.tolist(), tasks.tolist(), strict=True))
        width = width_for(self._able, self._config)
        if not self._able.simulated:
            return play_text(self._play_one, episodes, width, self._bill, self._deliver)
        # A simulated agent's episodes are free and quick, so they are stored in one write.
        ended: list[Played] = []
        try:
            return play_text(self._play_one, episodes, width, self._bill, ended.append)
        finally:
            if ended:
                self._deliver(Played.join(ended))

    def _play_one(self, seed: int, task: int, stop: threading.Event) -> Played:
        from .text.episode import play_episode

        def watch(rows: Rows) -> None:
            if rows and not stop.is_set():
                self._report(IN_PLAY, [row | self._labels for row in rows])

        luck = self._shard.agent_luck
        self._source.seed_globals(seed + luck)
        agent = self._guarded(TEXT_SECONDS, seed - self._shard.first)
        try:
            watcher = None if self._able.simulated else watch
            return play_episode(
                agent, self._config, seed, task, self._bill, stop, watch=watcher, luck=luck
            )
        except Exception as error:
            if raised_by_agent(error) and not is_outage(error):
                self._report(CRASHED, seed)
            raise

    def _guarded(self, default_seconds: float, episode: int | None = None) -> Agent:
        shard = self._shard
        if shard.strict and isinstance(self._source, Live):  # Nobody watches the clock.
            return self._agent
        seconds = shard.timeout or default_seconds
        return GuardedAgent(self._agent, seconds, not shard.strict, episode)

    def _deliver(self, played: Played) -> None:
        """Label the records, and send them to the driver."""
        # A simulated agent's transcripts are large, and its seeds give them again.
        keeps_traces = self._shard.strict or not self._able.simulated
        records = label(played.records, **self._labels)
        traces = played.traces if keeps_traces else []
        self._report(PLAYED, replace(played, records=records, traces=traces))


class _RelayedBill(Bill):
    """A shard's copy of the run's bill. The driver hears of each change, and stores it."""

    def __init__(self, bill: Bill, report: Report) -> None:
        vars(self).update(vars(copy.deepcopy(bill)))
        self._path = None  # Only the driver writes the bill's file.
        self._report = report

    def add(self, amounts: Mapping[str, float]) -> None:
        super().add(amounts)
        self._report(SPENT, dict(amounts))

    def saw_episode(self, cost: float) -> None:
        super().saw_episode(cost)
        self._report(EPISODE_COST, cost)
