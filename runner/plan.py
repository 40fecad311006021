"""Which episodes an evaluation plays, on seeds that training never sees, and playing them."""

import copy
import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ..agents import Agent
from ..agents.protocol import Abilities, abilities
from ..core.errors import plain, whole_number
from ..core.records import SCHEMA, join_tables
from ..core.seeds import MAX_RUN_SEED, evaluation_seed
from .config import EnvConfig
from .driver import Procedure, Stopped, drive
from .engines import INLINE
from .shards import Shard
from .sources import Live, Source
from .store import Store, numbered

MAX_EPISODES = 100_000_000
BATCH_SHARD = 32_768
SINGLES_SHARD = 512
"""For an env with no batch of its own, which is slow enough to be worth several workers."""
TEXT_SHARD = 16


@dataclass(frozen=True)
class EvaluationPlan:
    """Which episodes are played: ``episodes`` tasks, each ``repeats`` times with other luck."""

    episodes: int
    repeats: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        vars(self).update(plain(vars(self)))
        whole_number("episodes", self.episodes, 1, MAX_EPISODES)
        whole_number("repeats", self.repeats, 1, MAX_EPISODES // self.episodes)
        whole_number("seed", self.seed, 0, MAX_RUN_SEED)

    @property
    def total(self) -> int:
        return self.episodes * self.repeats

    @property
    def first(self) -> int:
        return evaluation_seed(self.seed)

    def seeds_in(self, config: EnvConfig) -> list[int]:
        """The first and the last seed, as this env gets them."""
        first = config.first_seed(self.first)
        return [first, first + self.total - 1]

    def parts(
        self, able: Abilities, config: EnvConfig, store: Store, folder: str = "episodes"
    ) -> Iterator[tuple[str, Sequence[int]]]:
        """Split the episodes into shards, and yield each one's part name and episodes."""
        if not config.is_text_for(able):
            size = BATCH_SHARD if config.has_batch else SINGLES_SHARD
            for number, start in enumerate(range(0, self.total, size)):
                yield numbered(number, folder), range(self.total)[start : start + size]
            return

        # A text shard's size follows the concurrency, which a resume may change. So stored parts
        # keep their episodes, and the other episodes go into new parts.
        first = store.first_seed(config, self.first)
        held = store.seeds_by_part(folder)
        begun = set()
        for part, seeds in held.items():
            episodes = [seed - first for seed in seeds]
            begun.update(episodes)
            yield part, episodes
        rest = (episode for episode in range(self.total) if episode not in begun)
        names = (numbered(number, folder) for number in itertools.count())
        free_names = (name for name in names if name not in held)
        # A shard ends with its slowest episode, so it has to be a few times the concurrency.
        size = max(TEXT_SHARD, 4 * able.concurrency)
        while episodes := list(itertools.islice(rest, size)):
            yield next(free_names), episodes


def playing(
    parts: Iterable[tuple[str, Sequence[int]]],
    labels: dict[str, Any],
    source: Source,
    config: EnvConfig,
    plan: EvaluationPlan,
    timeout: float | None = None,
) -> Procedure[None]:
    """The procedure that plays these ``EvaluationPlan.parts``, and raises an agent's errors."""
    yield (
        Shard(
            part, labels, source, config, plan.first, episodes, plan.repeats, timeout, strict=True
        )
        for part, episodes in parts
    )


def play(
    agent: Agent,
    config: EnvConfig,
    plan: EvaluationPlan,
    store: Store | None = None,
    part: str | None = None,
    /,
    **labels: Any,
) -> pa.Table:
    """The records of an agent that exists here, with the columns ``labels``.

    Given a store, they are kept as its ``part``, and read from there if it holds them already.
    """
    config.check_for_evaluation(plan.repeats)
    able = abilities(agent)
    store = store or Store(bill=copy.deepcopy(able.bill))
    parts = [(part, range(plan.total))] if part else plan.parts(able, config, store)
    procedure = playing(parts, labels, Live(agent), config, plan)
    with suppress(Stopped):
        drive({"episodes": procedure}, INLINE, store, quiet=True)
    tables = store.tables([part] if part else store.parts())
    return join_tables([SCHEMA.empty_table(), *tables])
