"""Playing a fixed list of episodes to their ends, in a batch.

The list is fixed first and every episode on it is finished. Stopping at the first N to finish
would favour short episodes.
"""

from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..agents.protocol import Agent, decide, takes_masks
from ..core.records import join_tables
from .actions import check_actions
from .config import EnvConfig
from .played import Played
from .slots import BatchSlots, QuickBatchSlots, SingleSlots, Slots

NUM_ENVS = 4096
"""Slots of an env's own batch."""
SINGLE_ENVS = 32
_MOST_RESTING = 1 / 4
"""A batch shrinks once more than this share of its rows rest."""
_COLLECT_STEPS = 1024
"""A batch's rows are gathered this often, since its raw ones take more room."""


def play_batch(
    agent: Agent, config: EnvConfig, seeds: np.ndarray, tasks: np.ndarray, num_envs: int = NUM_ENVS
) -> Played:
    if config.measures_latency:  # Only alone does an episode pay for its own decisions.
        num_envs = 1
    slots: Slots
    if config.has_batch and not config.measures_latency:
        size = min(num_envs, len(seeds))
        envs = config.make_vec(size)
        kind = QuickBatchSlots if QuickBatchSlots.can_play(config, envs) else BatchSlots
        slots = kind(config, envs)
    else:
        size = 1 if config.shared_state else min(num_envs, SINGLE_ENVS, len(seeds))
        slots = SingleSlots(config, size)
    with closing(slots):
        return _Rollout(agent, slots, size, seeds, tasks).play()


class _Rollout:
    """Each slot takes the next episode of the list when its own ends."""

    def __init__(
        self, agent: Agent, slots: Slots, size: int, seeds: np.ndarray, tasks: np.ndarray
    ) -> None:
        self._agent = agent
        self._slots = slots
        self._seeds = seeds
        self._tasks = tasks
        self._begun = 0
        self._resting = 0
        self._playing = np.ones(size, bool)
        """False for a slot once no episode is left for it."""
        self._shown: np.ndarray | None = None
        """The slots that the agent is asked about, once that isn't all."""
        self._state: Any = None
        self._uses_masks = slots.has_masks and takes_masks(agent)
        self._select_state = getattr(agent, "select_state", None)
        self._counts = np.zeros(len(slots.action_names), np.int64)

    def play(self) -> Played:
        starts = self._playing.copy()
        self._start_episodes(starts)
        tables = []
        steps = 0
        while self._resting < len(self._playing):
            actions = self._decide(starts)
            starts = self._slots.step(actions, self._shown)
            if self._resting:
                starts &= self._playing
            self._start_episodes(starts)
            steps += 1
            if steps % _COLLECT_STEPS == 0:
                tables.append(self._collect())
        records = join_tables([*tables, self._collect()]).sort_by("seed")
        counts = dict(zip(self._slots.action_names, self._counts.tolist(), strict=True))
        return Played(records, counts)

    def _decide(self, starts: np.ndarray) -> Any:
        shown = self._shown
        starts = self._of_shown(starts)
        masks = {"action_masks": self._slots.masks(shown)} if self._uses_masks else {}
        observations = self._slots.observations(shown)
        actions, self._state = decide(self._agent, observations, self._state, starts, **masks)
        self._check_and_count(actions, len(starts))
        return actions

    def _check_and_count(self, actions: Any, rows: int) -> None:
        check_actions(actions, self._slots.action_space, rows)
        if len(self._counts):
            played = np.asarray(actions, np.int64)
            if self._resting:
                played = played[self._of_shown(self._playing)]
            self._counts += np.bincount(played, minlength=len(self._counts))

    def _start_episodes(self, ended: np.ndarray) -> None:
        """Give the next episodes to the slots whose own have ended, and let any others rest."""
        free = ended.nonzero()[0]
        count = min(len(free), len(self._seeds) - self._begun)
        if count:
            episodes = slice(self._begun, self._begun + count)
            self._slots.start(free[:count], self._seeds[episodes], self._tasks[episodes])
            self._begun += count
        if count < len(free):
            self._playing[free[count:]] = False
            self._resting += len(free) - count
            self._shrink()

    def _shrink(self) -> None:
        """Stop showing the agent resting slots, once they are many.

        Only an agent with ``select_state`` can have its memory follow rows to new places.
        """
        if self._select_state is None:
            return
        still_playing = self._of_shown(self._playing)
        if np.count_nonzero(~still_playing) > _MOST_RESTING * len(still_playing):
            self._state = self._select_state(self._state, np.flatnonzero(still_playing))
            self._shown = np.flatnonzero(self._playing)

    def _of_shown(self, by_slot: np.ndarray) -> np.ndarray:
        return by_slot if self._shown is None else by_slot[self._shown]

    def _collect(self) -> pa.Table:
        """The tasks that have ended, less those that resting slots played on their own seeds."""
        return self._slots.take_records().filter(pc.field("seed") <= int(self._seeds.max()))
