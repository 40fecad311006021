"""The one driver: it plays the shards that procedures ask for, and stores each episode once.

A procedure is a generator. It yields the shards that it needs next, is sent the store once that
holds them, and returns its result. It must ask for the same shards whenever it finds the same
records: then a killed run resumes by starting over and finding its episodes on disk.
"""

import functools
import logging
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from ..core.errors import LongTaskError
from .config import EnvConfig
from .engines import Engine
from .played import Played
from .shards import Fit, Shard, fits
from .sources import AgentSource, Source
from .store import Store
from .worker import Died, Lost, NotLoaded

K = TypeVar("K")
T = TypeVar("T")
Procedure = Generator[Iterable[Shard], Store, T]
RESULTS = "results.json"
ATTEMPTS = 3
"""A shard whose process dies is played again, as a kill from outside says nothing about it."""
_log = logging.getLogger("longtask")


class Stopped(LongTaskError):
    """The run can't go on for now. What it has played is stored."""


def is_unfinished(folder: Path) -> bool:
    return not (folder / RESULTS).exists()


def fetch(shards: Sequence[Shard]) -> Procedure[pd.DataFrame]:
    """Their records, with one more column, ``error``: why a shard has unscored tasks, or ""."""
    store = yield shards
    return store.frame(shard.part for shard in shards)


def first_error(records: pd.DataFrame) -> str | None:
    return next(filter(None, records["error"].unique()), None)


def loaded(job: Future, source: Source) -> Any:
    """The result of a job that only loads an agent."""
    try:
        return job.result()
    except Lost as loss:
        raise LongTaskError(f"can't load the agent {source.name}: {loss}") from None


def find_fits(
    engine: Engine, asked: Sequence[tuple[AgentSource, list[EnvConfig]]], timeout: float | None
) -> list[list[Fit]]:
    """Load each agent for its envs, so that a bad name is refused before any work is done."""
    for config in (config for _, configs in asked for config in configs):
        config.check_for_evaluation()
    jobs = [engine.submit(fits, source, configs, timeout) for source, configs in asked]
    return [loaded(job, source) for (source, _), job in zip(asked, jobs, strict=True)]


def drive(
    procedures: Mapping[K, Procedure[T]],
    engine: Engine,
    store: Store,
    *,
    episodes: int | None = None,
    patience: int | None = None,
    quiet: bool = False,
) -> dict[K, T]:
    """Each procedure's result. Episodes that the store holds unscored are played again.

    Args:
        episodes: How many there will be, for the progress bar.
        patience: Stop after this many unscored episodes in a row.
    """
    console = Console(stderr=True)
    columns = *Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn()
    hidden = quiet or not console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=hidden) as bar:
        advance = functools.partial(bar.advance, bar.add_task("Episodes", total=episodes))
        results = _Driver(procedures, engine, store, advance, patience).run()
    return {key: results[key] for key in procedures}


class _Driver:
    def __init__(
        self, procedures: Mapping, engine: Engine, store: Store, advance: Any, patience: int | None
    ) -> None:
        self.procedures, self.engine, self.store = procedures, engine, store
        self.advance, self.patience = advance, patience
        self.results: dict[Any, Any] = {}
        self.waiting: deque[tuple[Any, Iterator[Shard]]] = deque()
        self.running: dict[Future, tuple[Any, Shard]] = {}
        self.open: Counter[Any] = Counter()
        """For each procedure, its entries in ``waiting`` and ``running``."""
        self.deaths: Counter[str] = Counter()
        self.errors, self.errors_in_a_row = {""}, 0

    def run(self) -> dict[Any, Any]:
        # A shard starts from the bill as it stands, so under a budget they take turns.
        width = self.engine.width if self.store.bill.budget is None else 1
        for key in self.procedures:
            self._ask(key, None)
        while self.waiting or self.running:
            if self.waiting and len(self.running) < width:
                key, shards = self.waiting[0]
                if (shard := next(shards, None)) is None:
                    self.waiting.popleft()
                    self._close(key)
                else:
                    self._start(key, shard)
                continue
            for job in wait(self.running, return_when=FIRST_COMPLETED).done:
                key, shard = self.running.pop(job)
                self._finish(job, key, shard)
                self._close(key)
        return self.results

    def _ask(self, key: Any, store: Any) -> None:
        try:
            self.waiting.append((key, iter(self.procedures[key].send(store))))
            self.open[key] += 1
        except StopIteration as end:
            self.results[key] = end.value

    def _close(self, key: Any) -> None:
        self.open[key] -= 1
        if not self.open[key]:
            self._ask(key, self.store)

    def _missing(self, shard: Shard) -> Shard:
        if not (scored := self.store.scored(shard.part)):
            return shard
        return replace(shard, episodes=[x for x in shard.episodes if shard.first + x not in scored])

    def _start(self, key: Any, whole: Shard) -> None:
        shard = self._missing(whole)
        self.advance(len(whole.episodes) - len(shard.episodes))
        if not shard.episodes:
            return
        if self.patience and self.errors_in_a_row >= self.patience:
            raise Stopped(
                f"{self.errors_in_a_row} episodes in a row ended in a failed model call. "
                "Fix the cause and --resume"
            )
        # The agent goes apart from the shard, so that an engine can send it once.
        arguments = shard.agent, replace(shard, agent=AgentSource("")), self.store.bill
        job = self.engine.submit(_play, *arguments, listener=functools.partial(self._hear, shard))
        self.running[job] = key, shard
        self.open[key] += 1

    def _hear(self, shard: Shard, kind: str, message: Any) -> None:
        if kind != "played":
            getattr(self.store.bill, kind)(message)
            return
        played: Played = message
        self.store.keep(shard.part, played)
        self.advance(len(played.records["seed"].unique()))
        self.errors_in_a_row = self.errors_in_a_row + 1 if played.error else 0
        if played.error not in self.errors and len(self.errors) < 10:
            self.errors.add(played.error)
            _log.warning("A task isn't scored: %s", played.error)

    def _finish(self, job: Future, key: Any, shard: Shard) -> None:
        try:
            if job.result():
                raise Stopped("The budget has no room for another episode. Raise it and --resume")
        except (Lost, NotLoaded) as loss:
            self.deaths[shard.part] += 1
            if isinstance(loss, NotLoaded) and shard.strict:
                raise
            if isinstance(loss, Died) and self.deaths[shard.part] < ATTEMPTS:
                self._start(key, shard)
            elif (rest := self._missing(shard)).episodes:
                self._hear(shard, "played", rest.unscored(str(loss)))


def _play(source: Source, shard: Shard, bill: Any, report: Any) -> int:
    return shard.play(source, bill, report)
