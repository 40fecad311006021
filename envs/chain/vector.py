"""The compiled batch behind ``gymnasium.make_vec``."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ...core.errors import LongTaskError, flag, unknown, whole_number
from ...core.jit import kernel
from ...core.seeds import FOLLOW_ON, MAX_SEED
from .batch import Batch
from .settings import copy_options, parse_options
from .state import CAUSE_NAMES, Cause
from .tasks import Tasks, with_recalls
from .world import ChainWorld

MAX_ENVS = 2**22
_CAUSES = np.array(CAUSE_NAMES, object)


class LongTaskVectorEnv(ChainWorld, VectorEnv):
    """Many chain envs in one compiled loop.

    After ``reset(seed=s)``, env ``i`` gives the trajectory of a single env with seed ``s + i``,
    bit for bit, through every autoreset.

    Args:
        num_envs: How many envs.
        autoreset_mode: A ``gymnasium.vector.AutoresetMode``, or its value, such as "SameStep".
        threads: Threads that share each step. They pay from about 30,000 envs, and never
            change a result.
        max_episode_steps: Truncate episodes after this many actions.
        cause_codes: Give ``info["cause"]`` as indices into ``cause_names``. Every array in a
            next-step batch's ``info`` is then numeric, as Gymnasium's ``NumpyToTorch`` needs.
        **settings: As for the single env.
    """

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int = 1,
        max_episode_steps: int | None = None,
        cause_codes: bool = False,
        render_mode: None = None,
        **settings: Any,
    ) -> None:
        if render_mode is not None or settings.pop("processes", None):
            raise LongTaskError(
                "the compiled batch neither renders nor runs SimPy processes. "
                'Pass vectorization_mode="sync" to make_vec for a batch of single envs'
            )
        try:
            self._mode = AutoresetMode(autoreset_mode)
        except ValueError:
            modes = [mode.value for mode in AutoresetMode]
            raise unknown("autoreset_mode", autoreset_mode, modes) from None
        self.metadata = {"autoreset_mode": self._mode, "render_modes": []}
        self.num_envs = whole_number("num_envs", num_envs, 1, MAX_ENVS)
        self._cause_codes = flag("cause_codes", cause_codes)
        self._threads = whole_number("threads", threads, 1, 256)
        if max_episode_steps not in (None, -1):
            self.max_episode_steps = whole_number("max_episode_steps", max_episode_steps, 1, 2**62)
        self._configure(settings)

    def _rebuild(self, observation_space: spaces.Box, action_space: spaces.Discrete) -> None:
        self.single_observation_space = observation_space
        self.single_action_space = action_space
        self.observation_space = batch_space(observation_space, self.num_envs)
        self.action_space = batch_space(action_space, self.num_envs)
        sizes = self.num_envs, len(self.observation_names), len(self.action_names)
        self._batch = Batch(self._rules, *sizes, self._threads)
        self._memories = self._batch.memories
        self._started = False
        self._truncated: dict[int, Tasks] = {}

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | np.ndarray | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Begin an episode in each env, or in those that ``options["reset_mask"]`` picks.

        ``seed`` and ``options["task"]`` may each be an array with an item for every env. The other
        options are the single env's, and hold for these episodes only.
        """
        options = copy_options(options)
        slots = self._slots(options.pop("reset_mask", None))
        many = isinstance(options.get("task"), Sequence) or np.ndim(options.get("task", 0))
        tasks = self._each("task", options.pop("task"), slots) if many else None
        task, settings = parse_options(options, self.settings)
        if seed is None:
            seeds = np.full(len(slots), -1)
        elif isinstance(seed, Sequence) or np.ndim(seed):
            seeds = self._each("seed", seed, slots)
        else:
            first = whole_number("seed", seed, 0, MAX_SEED - self.num_envs)
            super().reset(seed=first)
            seeds = first + slots
        if not self._started:
            fresh = self.np_random.integers(FOLLOW_ON, MAX_SEED, self.num_envs)
            seeds = np.where(seeds < 0, fresh, seeds)
        observations = self._batch.observations()
        tasks = np.full(len(slots), task) if tasks is None else tasks
        self._batch.start(slots, seeds, tasks, self._rules_for(settings), observations)
        self._started = True
        self._charged = 0
        self._ended, self._truncated = self._ended[:0], {}
        return observations, self._supervision(slots)

    def restart(
        self, slots: np.ndarray, seeds: np.ndarray, tasks: np.ndarray, observations: np.ndarray
    ) -> None:
        """A ``reset`` of these slots without its checks and copies, as ``RestartsSlots`` asks."""
        self._batch.start(slots, seeds, tasks, self._rules, observations)

    def step(
        self, actions: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if not self._started:
            raise ResetNeeded("call reset() before step()")
        mode = self._mode
        if mode is AutoresetMode.DISABLED and self._batch.any_over():
            raise ResetNeeded('reset finished envs first: reset(options={"reset_mask": done})')
        outcome = self._batch.step(actions, self._charged)
        observations, rewards, terminated, truncated, self._ended = outcome
        self._charged = 0
        if mode is not AutoresetMode.SAME_STEP:
            info = self._info(self._ended) | self._supervision()
            return observations, rewards, terminated, truncated, info
        cut = np.flatnonzero(truncated)  # Their tasks are about to be replaced.
        self._truncated = {slot[0]: self._batch.running(slot) for slot in cut[:, None]}
        done = terminated | truncated
        final = done[self._ended["slot"]]
        info = self._info(self._ended[~final])
        if len(slots := np.flatnonzero(done)):
            info["final_obs"] = np.empty(self.num_envs, object)
            info["final_obs"][slots] = np.fromiter(observations[slots], object, len(slots))
            info["final_info"] = self._info(self._ended[final]) | self._supervision(slots)
            info["_final_obs"], info["_final_info"] = done, done.copy()
            self._batch.follow_on(slots, observations)
        return observations, rewards, terminated, truncated, info | self._supervision()

    def action_masks(self) -> np.ndarray:
        """For each env and action, whether the action makes sense now."""
        if not self._started:
            raise ResetNeeded("call reset() before action_masks()")
        return self._batch.masks()

    def last_tasks(self) -> Tasks:
        """What the last step ended, cheaply. ``task_columns`` makes columns of a list of these."""
        return with_recalls(self._ended, self._memories)

    def running_tasks(self, slots: np.ndarray) -> dict[str, Any]:
        """The tasks in play in these envs, or that the last step truncated, with no outcome."""
        cut = [self._truncated[slot] for slot in slots if slot in self._truncated]
        return self._running_columns([self._batch.running(slots), *cut])

    def _supervision(self, slots: Any = slice(None)) -> dict[str, Any]:
        if not self.settings.supervised:
            return {}
        mask = np.zeros(self.num_envs, bool)
        mask[slots] = True
        return {"right_option": self._batch.right_options() * mask, "_right_option": mask}

    def _info(self, ended: np.ndarray) -> dict[str, Any]:
        if not len(ended):
            return {}
        size = self.num_envs
        mask, success = np.zeros(size, bool), np.zeros(size, bool)
        length, progress = np.zeros(size, np.int64), np.zeros(size, np.int64)
        slots, causes = np.empty(len(ended), np.int64), np.empty(len(ended), np.int64)
        _spread(ended, mask, success, length, progress, slots, causes)
        cause = np.zeros(size, np.int64) if self._cause_codes else np.empty(size, object)
        cause.put(slots, causes if self._cause_codes else _CAUSES.take(causes))
        info = {
            "cause": cause,
            "_cause": mask,
            "is_success": success,
            "_is_success": mask.copy(),
            "task_length": length,
            "_task_length": mask.copy(),
            "progress": progress,
            "_progress": mask.copy(),
        }
        if self.conditions.tasks:
            info["position"], info["_position"] = np.zeros(size, np.int64), mask.copy()
            info["position"][slots] = ended["position"]
        return info

    def _slots(self, mask: Any) -> np.ndarray:
        if mask is None:
            return np.arange(self.num_envs)
        mask = np.asarray(mask)
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise LongTaskError(f"reset_mask must be {self.num_envs} booleans, one for each env")
        if not self._started and not mask.all():
            raise ResetNeeded("reset all the envs once before resetting some of them")
        return np.flatnonzero(mask)

    def _each(self, name: str, values: Any, slots: np.ndarray) -> np.ndarray:
        """Of seeds or tasks given for each env, those of ``slots``; -1 where there is none."""
        if len(values) != self.num_envs:
            raise LongTaskError(f"give one {name}, or one for each of {self.num_envs} envs")
        if isinstance(values, np.ndarray) and values.dtype.kind in "iu" and values.ndim == 1:
            chosen = values[slots].astype(np.int64)
            if chosen.min(initial=0) >= 0:
                return chosen
        given = (values[slot] for slot in slots)
        checked = [-1 if x is None else whole_number(name, x, 0, MAX_SEED) for x in given]
        return np.array(checked, np.int64)


@kernel
def _spread(
    ended: np.ndarray,
    mask: np.ndarray,
    success: np.ndarray,
    length: np.ndarray,
    progress: np.ndarray,
    slots: np.ndarray,
    causes: np.ndarray,
) -> None:
    """Write each ended task at its slot, and list the slots and causes."""
    for index in range(len(ended)):
        task = ended[index]
        mask[task.slot] = True
        success[task.slot] = task.cause == Cause.SUCCESS
        length[task.slot] = task.length
        progress[task.slot] = task.progress
        slots[index] = task.slot
        causes[index] = task.cause
