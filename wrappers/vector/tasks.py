"""``AsTask`` for a vector env, and the rows of the record that its tasks give."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from ...core.contract import Columns, Info
from .. import tasks
from ..base import Step, WorldWrapper, autoreset_mode, info_of, reset_env, reset_slots
from ..success import Episode, Rule, SuccessFunction
from ..task_log import TaskLog
from ..tasks import AsTaskMixin
from .singles import wrap_singles

_RESETTING = -1
"""The count of steps in a slot whose next step is an autoreset, which is no step of a task."""


class AsTask(AsTaskMixin, VectorWrapper):
    """``longtask.wrappers.AsTask`` for a vector env, in any autoreset mode."""

    def __init__(self, env: VectorEnv, success: str | SuccessFunction = "info") -> None:
        super().__init__(env, success)
        self._same_step = autoreset_mode(env) is AutoresetMode.SAME_STEP
        self._slots = np.arange(env.num_envs)
        self._actions_taken = np.zeros(env.num_envs, np.int64)
        self._world_steps = np.zeros(env.num_envs, np.int64)
        self._rewards = np.zeros((env.num_envs, 16))
        """A row for each slot, with the rewards of its task so far. It widens as needed."""
        self._infos: list[list[Info]] = [[] for _ in range(env.num_envs)]

    def move_to_singles(self) -> None:
        """Leave the judging to a wrapper on each env of the batch."""
        wrap_singles(self.env.unwrapped, tasks.AsTask, self._saved_kwargs)
        self._rule = Rule()

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        self._begin(reset_slots(self, options), 0)
        return reset_env(self.env, seed, options)

    def step(self, actions: Any) -> Step:
        observations, rewards, terminated, truncated, given = self.env.step(actions)
        done = terminated | truncated
        last = given.get("final_info", {}) if self._same_step else given  # Of the envs now done.
        self._count_step(rewards, given)
        if self._rule.reads_infos:
            for slot in np.flatnonzero(self._actions_taken > 0).tolist():
                info = info_of(last if done[slot] else given, slot)
                self._rule.note(info, self._infos[slot])

        infos = self._passed_on(given)
        self._tell_of_tasks_in_play(infos, np.flatnonzero(~done & (self._actions_taken > 0)))
        if done.any():
            final = infos
            if self._same_step:
                final = self._passed_on(last)
                infos["final_info"] = final
                infos["_final_info"] = done.copy()
            self._judge(np.flatnonzero(done), last, terminated, truncated, final)
            self._begin(np.flatnonzero(done), 0 if self._same_step else _RESETTING)
        return observations, rewards, terminated, truncated, infos

    def _begin(self, slots: np.ndarray, steps: int) -> None:
        """Start new tasks in these slots, with a count of ``steps`` of 0 or ``_RESETTING``."""
        self._actions_taken[slots] = steps
        self._world_steps[slots] = steps
        if self._rule.reads_infos:
            for slot in slots:
                self._infos[slot] = []

    def _count_step(self, rewards: np.ndarray, infos: Info) -> None:
        """Store each slot's reward and count its step, or take the env's own ``world_steps``."""
        if self._actions_taken.max() == self._rewards.shape[1]:
            self._rewards = np.hstack([self._rewards, np.zeros_like(self._rewards)])
        self._rewards[self._slots, self._actions_taken] = np.ravel(rewards)
        self._actions_taken += 1
        self._world_steps += 1
        if "world_steps" in infos:
            told = infos["_world_steps"]
            self._world_steps[told] = infos["world_steps"][told]

    def _tell_of_tasks_in_play(self, infos: Info, slots: np.ndarray) -> None:
        """Add the rule's ``so_far`` to ``infos`` for these slots, all at once if it can be."""
        if self._rule.reads_infos:
            told = {
                slot: self._rule.so_far(self._world_steps[slot], self._infos[slot])
                for slot in slots
            }
            self._write_each(infos, told)
        elif len(slots):
            for key, values in self._rule.so_far(self._world_steps[slots], []).items():
                self._write(infos, key, slots, values)

    def _judge(
        self,
        slots: np.ndarray,
        last: Info,
        terminated: np.ndarray,
        truncated: np.ndarray,
        final: Info,
    ) -> None:
        """Judge these slots' episodes, whose last infos are ``last``, and write to ``final``."""
        verdicts = {}
        for slot in slots.tolist():
            info = info_of(last, slot)
            rewards = self._rewards[slot, : self._actions_taken[slot]].tolist()
            steps = int(info.get("world_steps", self._world_steps[slot]))
            episode = Episode(
                rewards, self._infos[slot], info, terminated[slot], truncated[slot], steps
            )
            verdicts[slot] = self._rule.judge(episode)
        self._write_each(final, verdicts)

    def _write_each(self, infos: Info, told: dict[int, Info]) -> None:
        """Merge an info for each of some slots into a vector info."""
        keys_in_order = dict.fromkeys(key for info in told.values() for key in info)
        for key in keys_in_order:
            slots = [slot for slot, info in told.items() if key in info]
            self._write(infos, key, slots, [told[slot][key] for slot in slots])

    def _write(self, infos: Info, key: str, slots: Any, values: Any) -> None:
        """Set a key of a vector info for some slots, leaving the env's own arrays as they were."""
        if key in infos:
            column = infos[key].copy()
            mask = infos[f"_{key}"].copy()
        else:
            if key == "cause":
                column = np.full(self.num_envs, None, object)
            else:
                column = np.zeros(self.num_envs, np.asarray(values).dtype)
            mask = np.zeros(self.num_envs, bool)
        column[slots] = values
        mask[slots] = True
        infos[key] = column
        infos[f"_{key}"] = mask


class TrackTasks(WorldWrapper, VectorWrapper):
    """Keeps a row of the episode record for each task that ends, until you collect it.

    A task that is cut off by ``reset`` is censored.

    Args:
        env: A vector env, in any autoreset mode, that reports ``is_success`` as ``AsTask`` does.
    """

    def __init__(self, env: VectorEnv) -> None:
        self._wrap(env)
        self._log = TaskLog(env)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        return self._log.reset(seed, options)

    def step(self, actions: Any) -> Step:
        observations, rewards, terminated, truncated, infos = self.env.step(actions)
        self._log.step(terminated, truncated, infos)
        return observations, rewards, terminated, truncated, infos

    def finished_tasks(self) -> Columns:
        """The tasks that ended since the last call, as columns for ``core.records.make_table``.

        ``slot`` is each task's env. A call costs about a step of a large batch, so call it rarely.
        """
        return self._log.take()
