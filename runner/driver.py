"""The one driver: it plays the shards that procedures ask for, and stores each episode once.

A procedure is a generator. It yields the shards that it needs next, is sent the store once that
holds them, and returns its result. It must ask for the same shards whenever it finds the same
records: then a killed run resumes by starting over and finding its episodes on disk.
"""

import functools
import logging
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import pyarrow.compute as pc
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from ..agents.protocol import CRASH, HANG
from ..agents.react.billing import Bill
from ..core.errors import LongTaskError
from ..core.secrets import blank
from .config import EnvConfig
from .cuts import keep_cut_episodes, keep_failed_episode
from .engines import Engine
from .fitting import AgentFit, check_budget_in, fits
from .played import Played
from .replay import COMPARED, acts_otherwise
from .shards import CRASHED, EPISODE_COST, IN_PLAY, PLAYED, SPENT, Report, Shard
from .sources import AgentSource, Source
from .store import Store
from .text.episode import STOPPED
from .worker import Died, Hung, Lost, NotLoaded

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")
Procedure = Generator[Iterable[Shard], Store, Result]
RESULTS = "results.json"
ATTEMPTS = 3
"""A shard is given up after this many losses in a row."""
TRIES = 10
"""How often an episode is played again, to get as far as the try that an outage cut."""
_MOST_WARNINGS = 10

_log = logging.getLogger("longtask")


class Stopped(LongTaskError):
    """The run can't go on for now. What it has played is stored."""


def is_unfinished(folder: Path) -> bool:
    return not (folder / RESULTS).exists()


def fetch(shards: Sequence[Shard]) -> Procedure[pd.DataFrame]:
    """A procedure that has these shards played, and returns ``Store.frame`` of their records."""
    store = yield shards
    return store.frame(shard.part for shard in shards)


def first_error(records: pd.DataFrame) -> str | None:
    return next(filter(None, records["error"].unique()), None)


def loaded(job: Future, source: Source) -> Any:
    """The result of a job that only loads an agent."""
    try:
        return job.result()
    except Lost as loss:
        raise LongTaskError(f"can't load the agent {blank(source.name)}: {loss}") from None


def find_fits(
    engine: Engine, asked: Sequence[tuple[AgentSource, list[EnvConfig]]], timeout: float | None
) -> list[list[AgentFit]]:
    """Load each agent for its envs, so that a bad name is refused before any work is done."""
    for _, configs in asked:
        for config in configs:
            config.check_for_evaluation()
    jobs = [engine.submit(fits, source, configs, timeout) for source, configs in asked]
    return [loaded(job, source) for (source, _), job in zip(asked, jobs, strict=True)]


def drive(
    procedures: Mapping[Key, Procedure[Result]],
    engine: Engine,
    store: Store,
    *,
    episodes: int | None = None,
    patience: int | None = None,
    quiet: bool = False,
) -> dict[Key, Result]:
    """Each procedure's result. Episodes that the store holds unscored are played again.

    Args:
        episodes: How many there will be, for the progress bar.
        patience: Stop after this many unscored episodes in a row.
    """
    console = Console(stderr=True)
    columns = [*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn()]
    hidden = quiet or not console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=hidden) as bar:
        advance = functools.partial(bar.advance, bar.add_task("Episodes", total=episodes))
        driver = _Driver(procedures, engine, store, advance, patience)
        try:
            results = driver.run()
        finally:
            driver.keep_interrupted()
    return {key: results[key] for key in procedures}


class _Driver:
    def __init__(
        self,
        procedures: Mapping[Any, Procedure],
        engine: Engine,
        store: Store,
        advance: Callable[[int], None],
        patience: int | None,
    ) -> None:
        self._procedures = procedures
        self._engine = engine
        self._store = store
        self._advance = advance
        self._patience = patience
        self._results: dict[Hashable, Any] = {}
        self._waiting: deque[tuple[Hashable, Shard]] = deque()
        self._running: dict[Future, tuple[Hashable, Shard]] = {}
        self._open: Counter[Hashable] = Counter()
        """For each procedure, its shards that wait or run."""
        self._started: dict[str, Shard] = {}
        """By part. The inline engine plays a shard before there is a job to list it under."""
        self._stored: list[Shard] = []
        """The scored episodes that the store held already."""
        self._losses_in_a_row: Counter[str] = Counter()
        self._tries: Counter[str] = Counter()
        self._fell_short: defaultdict[str, set[int]] = defaultdict(set)
        self._warnings: set[str] = set()
        self._errors_in_a_row = 0

    def run(self) -> dict[Hashable, Any]:
        for key in self._procedures:
            self._ask(key, None)
        self._check_budget()
        self._check_same_agents()
        # A shard starts from the bill as it stands, so under a budget they take turns.
        width = self._engine.width if self._store.bill.budget is None else 1
        while self._waiting or self._running:
            if self._waiting and len(self._running) < width:
                self._start(*self._waiting.popleft())
                continue
            for job in wait(self._running, return_when=FIRST_COMPLETED).done:
                self._finish(job)
        return self._results

    def keep_interrupted(self) -> None:
        """Record the episodes in play as cut off, since the run ends here."""
        for shard in self._started.values():
            keep_cut_episodes(self._store, shard, STOPPED)

    def _ask(self, key: Hashable, answer: Any) -> None:
        """Run the procedure on, until it has its result or needs episodes that aren't stored."""
        while not self._open[key]:
            try:
                shards = self._procedures[key].send(answer)
            except StopIteration as end:
                self._results[key] = end.value
                return
            for shard in shards:
                first = self._store.first_seed(shard.config, shard.first)
                self._take(key, replace(shard, first=first))
            answer = self._store

    def _take(self, key: Hashable, shard: Shard) -> None:
        """Queue the shard's episodes that have no score yet, and count the others as done."""
        keep_cut_episodes(self._store, shard, STOPPED)  # By a kill, in an earlier run.
        missing = self._missing(shard)
        self._advance(len(shard.episodes) - len(missing.episodes))
        if len(missing.episodes) < len(shard.episodes):
            unplayed = set(missing.episodes)
            played = [episode for episode in shard.episodes if episode not in unplayed]
            self._stored.append(replace(shard, episodes=played) if unplayed else shard)
        self._enqueue(key, missing)

    def _missing(self, shard: Shard) -> Shard:
        scored = self._store.scored(shard.part)
        if not scored:
            return shard
        missing = [episode for episode in shard.episodes if shard.first + episode not in scored]
        return replace(shard, episodes=missing)

    def _enqueue(self, key: Hashable, shard: Shard) -> None:
        if shard.episodes:
            self._waiting.append((key, shard))
            self._open[key] += 1

    def _check_budget(self) -> None:
        """Refuse a budget that can't be held for some agent, before any has spent a part of it."""
        if self._store.bill.budget is None:
            return
        shards = {shard.agent: shard for _, shard in self._waiting if _only_plays(shard)}
        for source, shard in shards.items():
            job = self._engine.submit(check_budget_in, source, shard.config, shard.timeout)
            loaded(job, source)

    def _check_same_agents(self) -> None:
        """Replay the longest stored shard of each agent that has more to play, if that is free."""
        if self._store.bill.sums:
            return
        for source in dict.fromkeys(shard.agent for _, shard in self._waiting):
            # The wall clock gives no episode twice.
            own = [
                shard
                for shard in self._stored
                if shard.agent is source
                and _only_plays(shard)
                and not shard.config.measures_latency
            ]
            if own:
                self._check_same_agent(max(own, key=self._actions_in))

    def _actions_in(self, shard: Shard) -> int:
        (records,) = self._store.tables([shard.part], ["actions"])
        return pc.sum(records["actions"]).as_py() or 0

    def _check_same_agent(self, shard: Shard) -> None:
        store = self._store
        stored = store.read(shard.part, COMPARED)
        job = self._engine.submit(
            acts_otherwise, shard.agent, _without_agent(shard), stored, store.predates_format_3
        )
        if not isinstance(job.exception(), Lost | NotLoaded) and job.result():
            raise LongTaskError(
                f"the agent {blank(shard.agent.name)} now acts otherwise on episodes that the run "
                "has stored, so it or its env has changed, and the figures would mix two "
                "versions. Undo the change, or choose another --out"
            )

    def _start(self, key: Hashable, shard: Shard) -> None:
        if self._patience and self._errors_in_a_row >= self._patience:
            raise Stopped(
                f"{self._errors_in_a_row} episodes in a row ended in a failed model call. "
                "Fix the cause and --resume"
            )
        listener = functools.partial(self._hear, shard)
        self._started[shard.part] = shard
        job = self._engine.submit(
            _play, shard.agent, _without_agent(shard), self._store.bill, listener=listener
        )
        self._running[job] = (key, shard)

    def _hear(self, shard: Shard, kind: str, message: Any) -> None:
        """Act on a message from a running shard. The kinds are listed beside ``Report``."""
        if kind == PLAYED:
            self._losses_in_a_row[shard.part] = 0
            self._keep(shard, message)
        elif kind == IN_PLAY:
            self._store.note_in_play(shard.part, message)
        elif kind == CRASHED:
            # An error in an episode's first decision is more likely in how the agent was set up.
            seed = message
            rows = self._store.in_play(shard.part).get(seed, ())
            if any(row["actions"] for row in rows):
                keep_failed_episode(self._store, shard, seed, CRASH)
        elif kind == SPENT:
            self._store.bill.add(message)
        elif kind == EPISODE_COST:
            self._store.bill.saw_episode(message)

    def _keep(self, shard: Shard, played: Played) -> None:
        """Store episodes that have ended, and warn of outages and crashes in them."""
        self._fell_short[shard.part] |= self._store.keep(shard.part, played)
        if not self._tries[shard.part]:  # The progress bar counts only first tries.
            self._advance(len(played.records["seed"].unique()))
        self._errors_in_a_row = self._errors_in_a_row + 1 if played.error else 0
        if played.error:
            self._warn(f"A task isn't scored: {played.error}")
        for trace in played.traces:
            for line in trace["transcript"][-1:]:
                if line["kind"] == CRASH:
                    self._warn(f"A task has failed, as the agent raised {line['text']}")

    def _warn(self, text: str) -> None:
        if text not in self._warnings and len(self._warnings) < _MOST_WARNINGS:
            self._warnings.add(text)
            _log.warning("%s", text)

    def _finish(self, job: Future) -> None:
        """Queue what an ended job leaves to play. If nothing is open, run its procedure on."""
        key, shard = self._running.pop(job)
        try:
            unaffordable = job.result()
        except (Lost, NotLoaded) as loss:
            if isinstance(loss, NotLoaded) and shard.strict:
                raise
            self._enqueue(key, self._after_loss(shard, loss))
        else:
            if unaffordable:
                raise Stopped("The budget has no room for another episode. Raise it and --resume")
            self._store.clear_in_play(shard.part)
            self._enqueue(key, self._to_try_again(shard))
        del self._started[shard.part]
        self._open[key] -= 1
        if not self._open[key]:
            self._ask(key, self._store)

    def _to_try_again(self, shard: Shard) -> Shard:
        """The episodes that fell short of an earlier try, or none once the tries are used up."""
        seeds = self._fell_short.pop(shard.part, set())
        self._tries[shard.part] += 1
        if self._tries[shard.part] >= TRIES:
            seeds = set()
        return replace(shard, episodes=sorted(seed - shard.first for seed in seeds))

    def _after_loss(self, shard: Shard, loss: Lost | NotLoaded) -> Shard:
        """Record what a lost job had shown, and return what is left to play."""
        # Fail the episode in which the agent hung or died, if it is known. Cut off the others.
        blamed = loss.episode if isinstance(loss, Lost) else None
        if blamed is not None and shard.first + blamed in self._store.in_play(shard.part):
            cause = HANG if isinstance(loss, Hung) else CRASH
            keep_failed_episode(self._store, shard, shard.first + blamed, cause)
            self._warn(f"A task has failed, as {loss}")
        else:
            blamed = None
        keep_cut_episodes(self._store, shard, str(loss))
        rest = self._missing(shard)
        # A career's later tasks stay unscored, since they would be played with another memory.
        others = [episode for episode in rest.episodes if episode != blamed]
        rest = replace(rest, episodes=others)

        # Play the rest again if the loss was one episode's or came from outside. Else give it up.
        self._losses_in_a_row[shard.part] += 1
        can_go_on = blamed is not None or isinstance(loss, Died)
        if not others or (can_go_on and self._losses_in_a_row[shard.part] < ATTEMPTS):
            return rest
        self._store.lost[shard.part] = str(loss)
        self._keep(shard, rest.unscored(str(loss)))
        return replace(rest, episodes=[])


def _only_plays(shard: Shard) -> bool:
    """Whether its agent can be loaded by itself. A subclass of ``Shard`` may first train it."""
    return type(shard) is Shard


def _without_agent(shard: Shard) -> Shard:
    """The agent goes apart from the shard, so that an engine can send it once."""
    return replace(shard, agent=AgentSource(""))


def _play(source: Source, shard: Shard, bill: Bill, report: Report) -> int:
    return shard.play(source, bill, report)
