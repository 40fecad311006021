"""Which episodes an evaluation plays, on seeds that training never sees, and playing them."""

import copy
import itertools
from collections.abc import Iterator, Sequence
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
from .sources import Live
from .store import Store, numbered

MAX_EPISODES = 100_000_000
BATCH_SHARD = 32_768
SINGLES_SHARD = 512
"""For an env with no batch of its own, which is slow enough to be worth several workers."""
TEXT_SHARD = 16


@dataclass(frozen=True)
class Plan:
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

    @property
    def seed_range(self) -> list[int]:
        return [self.first, self.first + self.total - 1]

    def parts(
        self, able: Abilities, config: EnvConfig, store: Store, folder: str = "episodes"
    ) -> Iterator[tuple[str, Sequence[int]]]:
        """Each shard's part and episodes."""
        if not config.is_text_for(able):
            size = BATCH_SHARD if config.has_batch else SINGLES_SHARD
            for number, start in enumerate(range(0, self.total, size)):
                yield numbered(number, folder), range(self.total)[start : start + size]
            return
        # The size follows the concurrency, which a resume may change. So stored parts keep their
        # episodes, and the rest get new ones.
        held, done = store.parts(folder), set()
        for part, table in zip(held, store.tables(held, ["seed"]), strict=True):
            episodes = [seed - self.first for seed in table["seed"].unique().to_pylist()]
            done.update(episodes)
            yield part, episodes
        rest = (episode for episode in range(self.total) if episode not in done)
        names = (numbered(number, folder) for number in itertools.count())
        # A shard ends with its slowest episode, so it has to be a few times the concurrency.
        while episodes := list(itertools.islice(rest, max(TEXT_SHARD, 4 * able.concurrency))):
            yield next(name for name in names if name not in held), episodes


def playing(
    parts: Any, labels: dict[str, Any], source: Any, config: EnvConfig, plan: Plan, **options: Any
) -> Procedure[None]:
    """The procedure that plays these ``Plan.parts``, and raises an agent's errors."""
    yield (
        Shard(part, labels, source, config, plan.first, x, plan.repeats, strict=True, **options)
        for part, x in parts
    )


def play(
    agent: Agent,
    config: EnvConfig,
    plan: Plan,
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
    with suppress(Stopped):
        drive({0: playing(parts, labels, Live(agent), config, plan)}, INLINE, store, quiet=True)
    return join_tables([SCHEMA.empty_table(), *store.tables([part] if part else store.parts())])
