"""Playing a fixed list of episodes to their ends, on a vector env.

The list is fixed first and every episode on it is finished. Stopping at the first N to finish
would favour short episodes.
"""

from contextlib import closing
from typing import Any

import gymnasium as gym
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..agents.protocol import Agent, decide, takes_masks
from ..core.errors import CannotMeasure, CannotPlay
from ..core.records import join_tables, make_table
from ..wrappers.base import find
from ..wrappers.tasks import NO_SUCCESS
from ..wrappers.vector import TrackTasks
from .config import EnvConfig
from .played import Played

NUM_ENVS, SINGLE_ENVS = 4096, 32
"""Slots of an env's own batch, and of a batch of single envs."""
MAX_ACTIONS = 50_000
"""In an episode of an env that states neither a time limit nor the length of its tasks."""
_COLLECT_STEPS = 128


def play_batch(
    agent: Agent, config: EnvConfig, seeds: np.ndarray, tasks: np.ndarray, num_envs: int = NUM_ENVS
) -> Played:
    size = min(num_envs if config.has_batch else min(num_envs, SINGLE_ENVS), len(seeds))
    if config.has_batch:
        envs = config.make_vec(size)
    else:
        envs = gym.vector.SyncVectorEnv([lambda i=i: _Slot(config, i) for i in range(size)])  # type: ignore[misc]
    with closing(TrackTasks(envs)) as tracked:
        return _Rollout(tracked, seeds, tasks).play(agent, config)


class _Rollout:
    """Each slot takes the next episode of the list when its own ends."""

    def __init__(self, envs: Any, seeds: np.ndarray, tasks: np.ndarray) -> None:
        self.envs, self.seeds, self.tasks = envs, seeds, tasks
        self.live = np.ones(envs.num_envs, bool)
        """False for a slot once no episode is left for it."""
        self.given = seeds[: envs.num_envs].copy(), tasks[: envs.num_envs].copy()
        self.begun = self.idle = 0

    def start(self, free: np.ndarray) -> Any:
        """Give episodes to the free slots. The observations are None if no episode was left."""
        slots, left = free.nonzero()[0], len(self.seeds) - self.begun
        if len(slots) > left:
            self.live[slots[left:]] = False
            self.idle += len(slots) - left
            slots, free = slots[:left], free & self.live
        if not len(slots):
            return None
        (seeds, tasks), new = self.given, slice(self.begun, self.begun + len(slots))
        seeds[slots], tasks[slots] = self.seeds[new], self.tasks[new]
        options = {"task": tasks, "reset_mask": free} if self.begun else {"task": tasks}
        self.begun = new.stop
        return self.envs.reset(seed=seeds, options=options)[0]

    def play(self, agent: Agent, config: EnvConfig) -> Played:
        envs, size = self.envs, self.envs.num_envs
        starts = np.ones(size, bool)
        observations = self.start(starts)
        names = _action_names(envs)
        counts = np.zeros(len(names), np.int64)
        masks_of = getattr(envs, "action_masks", None) if takes_masks(agent) else None
        select = getattr(agent, "select_state", None)
        shown: Any = None  # The slots that the agent is asked about, once that isn't all.
        actions: Any = None
        state, tables, steps = None, [], 0
        while self.idle < size:
            rows = slice(None) if shown is None else shown
            masks = {"action_masks": masks_of()[rows]} if masks_of else {}
            seen = observations if shown is None else observations.take(shown, 0)
            chosen, state = decide(agent, seen, state, starts[rows], **masks)
            _check(chosen, envs.action_space, len(starts[rows]))
            if shown is None:
                actions = chosen
            else:
                actions = np.array(actions, np.result_type(actions, np.asarray(chosen)))
                actions[shown] = chosen
            observations, _, terminated, truncated, _ = envs.step(actions)
            if names:
                played = np.asarray(actions, int)[self.live if self.idle else slice(None)]
                counts += np.bincount(played, minlength=len(names))
            starts = (terminated | truncated) & self.live
            if not (steps := steps + 1) % _COLLECT_STEPS:
                tables.append(self.collect(config))
            if not starts.any():
                continue
            fresh = self.start(starts)
            observations = observations if fresh is None else fresh
            # Only its agent can cut a state down to some rows, and nobody a Dict or a Tuple.
            are_arrays = isinstance(observations, np.ndarray) and envs.action_space.shape
            if self.idle and are_arrays and (state is None or select):
                asked = self.live[rows]
                if 4 * np.count_nonzero(~asked) > len(asked):
                    state = select(state, np.flatnonzero(asked)) if select else state
                    shown, actions = np.flatnonzero(self.live), np.asarray(actions)
        records = join_tables([*tables, self.collect(config)]).sort_by("seed")
        if records["success"].null_count == records["progress"].null_count == len(records):
            raise CannotMeasure(NO_SUCCESS)
        return Played(records, dict(zip(names, counts.tolist(), strict=True)))

    def collect(self, config: EnvConfig) -> pa.Table:
        """The tasks that have ended, less those that idle slots played on their own seeds."""
        ended = make_table(self.envs.finished_tasks(), env=config.env)
        return ended.filter(pc.field("seed") <= int(self.seeds.max()))


class _Slot(gym.Wrapper):
    """A single env in a batch. After an autoreset it rests, as no episode is left for it."""

    def __init__(self, config: EnvConfig, index: int) -> None:
        super().__init__(config.make(disable_env_checker=index > 0))
        self._index, self._takes_task = index, config.traits.takes_task
        bounded = config.traits.lengths or (self.spec and self.spec.max_episode_steps)
        self._limit = None if bounded else MAX_ACTIONS
        self._actions: int | None = None
        self._opening: Any = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self._actions = None if seed is None else 0
        if seed is None:
            return self._opening, {}
        task = {"task": int(options["task"][self._index])} if self._takes_task else None
        self._opening, info = self.env.reset(seed=seed, options=task)
        return self._opening, info

    def step(self, action: Any) -> Any:
        if self._actions is None:
            return self._opening, 0.0, False, False, {}
        if self._actions == self._limit:
            raise CannotMeasure(
                f"an episode hasn't ended after {self._limit:,} steps, and the env has no time "
                "limit. Give it one with --set max_episode_steps=N"
            )
        self._actions += 1
        return self.env.step(action)


def _action_names(envs: Any) -> list[str]:
    space = envs.single_action_space
    if not isinstance(space, gym.spaces.Discrete) or space.start or space.n > 256:
        return []
    names = list(find(envs, "action_names") or ())
    return names if len(names) == space.n else [f"action {index}" for index in range(space.n)]


def _check(actions: Any, space: gym.Space, rows: int) -> None:
    if space.shape is None:
        return
    shape, given = (rows, *space.shape[1:]), np.asarray(actions)
    fits = given.shape == shape
    if fits and isinstance(space, gym.spaces.MultiDiscrete):
        low, whole = space.start[0], given.dtype.kind in "iub"
        fits = whole and ((given.min(0) >= low) & (given.max(0) < low + space.nvec[0])).all()
    if not fits:
        raise CannotPlay(
            f"the agent's actions don't fit the env. For {rows} observations it must return an "
            f"array of shape {shape}, each row in the env's action space; got {given!r:.80}. "
            "Choose another --agent or --env"
        )
