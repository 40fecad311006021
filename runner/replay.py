"""Before a run goes on, whether its agent still acts as it did on episodes that are stored.

Digests can't see all that an agent depends on, such as a path that it works out. An agent whose own
luck is beyond the seeds' reach differs from itself too, so a difference counts only if several
replays agree with one another.
"""

import math
from dataclasses import replace

import pyarrow as pa

from ..agents.protocol import Agent, AgentCrashed, abilities
from ..agents.react.billing import Bill, ModelError
from ..core.records import join_tables
from .played import Played
from .shards import PLAYED, Report, Shard, load_in_time
from .sources import Source

COMPARED = ["seed", "position", "success", "progress", "actions"]
_TEXT_EPISODES = 8
_MOST_REPLAYS = 20
_ODDS = 10_000
"""Against luck alone leaving the stored try the odd one out in every episode that differs."""


def acts_otherwise(
    source: Source, shard: Shard, stored: pa.Table, has_other_draws: bool, _: Report
) -> bool:
    """Whether the agent surely plays these episodes in another way than the ``stored`` records.

    With ``has_other_draws``, they were made by a release that spent an agent's random draws in
    another order. Then only an agent that makes none can be checked.
    """
    agent = load_in_time(source, shard.config, shard.timeout)
    able = abilities(agent)
    if shard.config.is_text_for(able):
        # The run has no bill, but only an agent that reports its usage is thereby known to be free.
        is_free = able.simulated or (able.reports_usage and able.cost_model is None)
        if not is_free:
            return False
        shard = replace(shard, episodes=shard.episodes[:_TEXT_EPISODES])

    try:
        return _replays_agree_on_a_change(agent, source, shard, stored, has_other_draws)
    except (AgentCrashed, ModelError):  # The run itself will record that.
        return False


def _replays_agree_on_a_change(
    agent: Agent, source: Source, shard: Shard, stored: pa.Table, has_other_draws: bool
) -> bool:
    """Whether the replays all give the same records, and those differ from the stored ones."""
    first = _replay(agent, source, shard)
    held = _by_episode(stored)
    differing = sum(rows != held[seed] for seed, rows in first.items())
    if not differing:
        return False
    for replays in range(2, _MOST_REPLAYS + 1):
        again = replace(shard, agent_luck=replays) if has_other_draws else shard
        if _replay(agent, source, again) != first:
            return False
        # By luck, the stored try is the odd one of an episode's replays + 1 with a chance of at
        # most 1 / (replays + 1). Stop once that to the power ``differing`` is below 1 / _ODDS.
        if differing * math.log(replays + 1) > math.log(_ODDS):
            break
    return True


def _replay(agent: Agent, source: Source, shard: Shard) -> dict[int, list[tuple]]:
    tables = []

    def hear(kind: str, message: Played) -> None:
        if kind == PLAYED:
            tables.append(message.records)

    shard.play_with(agent, source, Bill(), hear)
    return _by_episode(join_tables(tables))


def _by_episode(records: pa.Table) -> dict[int, list[tuple]]:
    episodes: dict[int, list[tuple]] = {}
    for row in zip(*(records[name].to_pylist() for name in COMPARED), strict=True):
        episodes.setdefault(row[0], []).append(row)
    return episodes
