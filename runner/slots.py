"""The envs of a batch: an env's own vector env, or single envs side by side.

Each slot plays one episode at a time, and rests once none is left for it. ``shown`` are the slots
that the agent is asked about, or None for all.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from ..core.contract import MAX_STEPS, KeepsBatchRecords, RestartsSlots, broken
from ..core.records import SCHEMA, join_tables, make_table
from ..wrappers.base import find
from ..wrappers.task_log import TaskLog
from .actions import action_names
from .config import EnvConfig


class BatchSlots:
    """An env's own vector env. A resting slot plays on, with seeds that no evaluation uses."""

    def __init__(self, config: EnvConfig, envs: VectorEnv) -> None:
        self._config = config
        self._envs = envs
        self._log = TaskLog(self._envs)
        self._seeds = np.zeros(envs.num_envs, np.int64)
        self._tasks = np.zeros(envs.num_envs, np.int64)
        self._observations: Any = None
        self._actions: Any = None
        self.action_space = self._envs.single_action_space
        self.action_names = action_names(self.action_space, find(self._envs, "action_names"))
        self._masks = find(self._envs, "action_masks")
        self.has_masks = callable(self._masks)

    def start(self, slots: np.ndarray, seeds: np.ndarray, tasks: np.ndarray) -> None:
        """Begin these episodes in these slots. The first call must start every slot."""
        self._seeds[slots] = seeds
        self._tasks[slots] = tasks
        options = {"task": self._tasks}
        if self._observations is not None:
            options["reset_mask"] = np.zeros(len(self._seeds), bool)
            options["reset_mask"][slots] = True
        self._observations, _ = self._log.reset(self._seeds, options)

    def observations(self, shown: np.ndarray | None) -> np.ndarray:
        return self._observations if shown is None else self._observations.take(shown, axis=0)

    def masks(self, shown: np.ndarray | None) -> np.ndarray:
        masks = self._masks()
        return masks if shown is None else masks[shown]

    def step(self, actions: Any, shown: np.ndarray | None) -> np.ndarray:
        """Play the shown slots' actions, and return for each slot whether its episode ended."""
        if shown is None:
            self._actions = actions
        else:  # The others repeat their last.
            self._actions = np.array(self._actions, self.action_space.dtype)
            self._actions[shown] = actions
        return self._play(self._actions)

    def _play(self, actions: Any) -> np.ndarray:
        self._observations, _, terminated, truncated, infos = self._envs.step(actions)
        self._log.step(terminated, truncated, infos)
        return terminated | truncated

    def take_records(self) -> pa.Table:
        return make_table(self._log.take(), env=self._config.env)

    def close(self) -> None:
        self._envs.close()


class QuickBatchSlots(BatchSlots):
    """A vector env that keeps its own records, and can be played without making any info."""

    def __init__(self, config: EnvConfig, envs: VectorEnv) -> None:
        super().__init__(config, envs)
        self._batch: Any = envs.unwrapped
        self._ended_tasks: list[Any] = []

    @staticmethod
    def can_play(config: EnvConfig, envs: VectorEnv) -> bool:
        """Whether the env has the parts for it, and no time limit, whose cuts it can't record."""
        batch = envs.unwrapped
        truncates = config.settings.get("max_episode_steps") or config.spec.max_episode_steps
        has_parts = isinstance(batch, RestartsSlots) and isinstance(batch, KeepsBatchRecords)
        return has_parts and not truncates

    def start(self, slots: np.ndarray, seeds: np.ndarray, tasks: np.ndarray) -> None:
        if self._observations is None:
            super().start(slots, seeds, tasks)
        else:
            # Quicker than a masked reset.
            self._batch.restart(slots, seeds, tasks, self._observations)

    def _play(self, actions: Any) -> np.ndarray:
        self._observations, terminated = self._batch.advance(actions)
        self._ended_tasks.append(self._batch.last_tasks())
        return terminated

    def take_records(self) -> pa.Table:
        if not self._ended_tasks:
            return SCHEMA.empty_table()
        columns = self._batch.task_columns(self._ended_tasks)
        self._ended_tasks = []
        return make_table(columns, env=self._config.env)


class SingleSlots:
    """Single envs. No vector env stands between, since it would have to merge their infos."""

    def __init__(self, config: EnvConfig, size: int) -> None:
        self._config = config
        self._envs = [config.make(disable_env_checker=slot > 0) for slot in range(size)]
        self._logs = [TaskLog(env) for env in self._envs]
        self._observations: list[Any] = [None] * size
        self._masks: list[Any] = [None] * size
        self._actions_played: list[int | None] = [None] * size
        """In each slot's episode, or None once that has ended."""
        env = self._envs[0]
        is_bounded = config.traits.lengths or (env.spec and env.spec.max_episode_steps)
        self._limit = None if is_bounded else MAX_STEPS
        self._observation_space = env.observation_space
        self._batched_actions = {size: batch_space(env.action_space, size)}
        self.action_space = env.action_space
        self.action_names = action_names(env.action_space, find(env, "action_names"))
        self.has_masks = callable(find(env, "action_masks"))

    def start(self, slots: np.ndarray, seeds: np.ndarray, tasks: np.ndarray) -> None:
        for slot, seed, task in zip(slots.tolist(), seeds.tolist(), tasks.tolist(), strict=True):
            options = {"task": task} if self._config.traits.takes_task else None
            self._observations[slot], _ = self._logs[slot].reset(seed, options)
            self._actions_played[slot] = 0

    def observations(self, shown: np.ndarray | None) -> Any:
        items = [self._observations[slot] for slot in self._listed(shown)]
        empty: Any = create_empty_array(self._observation_space, len(items))
        try:
            return concatenate(self._observation_space, items, empty)
        except (ValueError, TypeError, LookupError) as error:
            found = f"its observations don't fit {self._observation_space!s:.100} ({error})"
            raise broken("spaces", f"{found}. Mend the one or the other") from error

    def masks(self, shown: np.ndarray | None) -> np.ndarray:
        """The action masks. A resting slot keeps its last, as an ended env may allow no action."""
        slots = self._listed(shown)
        for slot in slots:
            if self._actions_played[slot] is not None:
                self._masks[slot] = np.array(find(self._envs[slot], "action_masks")())
        return np.stack([self._masks[slot] for slot in slots])

    def step(self, actions: Any, shown: np.ndarray | None) -> np.ndarray:
        """Play the shown slots' actions, and return for each slot whether its episode ended."""
        slots = self._listed(shown)
        ended = np.zeros(len(self._envs), bool)
        for slot, action in zip(slots, self._unbatched(actions, len(slots)), strict=True):
            played = self._actions_played[slot]
            if played is None:
                continue
            if played == self._limit:
                raise broken(
                    "ending",
                    f"an episode hasn't ended after {played:,} steps, and the env has no time "
                    "limit. Give it one with --set max_episode_steps=N",
                )
            observation, _, terminated, truncated, info = self._envs[slot].step(action)
            self._logs[slot].step(terminated, truncated, info)
            if terminated or truncated:
                ended[slot] = True
                self._actions_played[slot] = None
            else:
                self._observations[slot] = observation
                self._actions_played[slot] = played + 1
        return ended

    def take_records(self) -> pa.Table:
        return join_tables(make_table(log.take(), env=self._config.env) for log in self._logs)

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _listed(self, shown: np.ndarray | None) -> list[int]:
        return list(range(len(self._envs))) if shown is None else shown.tolist()

    def _unbatched(self, actions: Any, rows: int) -> Any:
        """A batch of actions as one for each row. Dict and Tuple spaces have no shape."""
        if self.action_space.shape is not None:
            return np.asarray(actions)
        if rows not in self._batched_actions:
            self._batched_actions[rows] = batch_space(self.action_space, rows)
        return iterate(self._batched_actions[rows], actions)


Slots = BatchSlots | SingleSlots
