"""Records for text episodes that never reported their end: after a kill, a hang or a crash."""

from dataclasses import replace

from ..core.records import ERROR, join_tables, make_table
from .in_play import Rows
from .played import Played
from .shards import Shard
from .store import Store
from .text.rows import failed

_AFTER_FAILURE = "the agent failed in an earlier task of the career"


def keep_cut_episodes(store: Store, shard: Shard, reason: str) -> None:
    """Keep what the shard's episodes in play had survived."""
    in_play = store.in_play(shard.part)
    for rows in in_play.values():
        if any(row["actions"] for row in rows):
            store.keep(shard.part, _with_later_tasks(shard, rows, reason))
    if in_play:
        store.clear_in_play(shard.part)


def keep_failed_episode(store: Store, shard: Shard, seed: int, cause: str) -> None:
    """Store this episode with its task in play failed, at the step that it had reached."""
    *ended, running = store.in_play(shard.part)[seed]
    # A task in play is noted as unscored. Any other cause means that it has its outcome already.
    if running["cause"] == ERROR:
        running = failed(running, cause)
    store.keep(shard.part, _with_later_tasks(shard, [*ended, running], _AFTER_FAILURE))


def _with_later_tasks(shard: Shard, rows: Rows, reason: str) -> Played:
    """An episode's ``rows``, and an unscored row for each task that its career never reached."""
    episode = rows[0]["seed"] - shard.first
    all_unscored = replace(shard, episodes=[episode]).unscored(reason).records
    later = all_unscored.slice(len(rows))
    names = {name for row in rows for name in row}
    known = make_table({name: [row.get(name) for row in rows] for name in names})
    records = join_tables([known, later])
    has_unscored = ERROR in records["cause"].to_pylist()
    return Played(records, error=reason if has_unscored else "")
