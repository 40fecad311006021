"""The compiled batch behind ``gymnasium.make_vec``."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from ...core.contract import Columns, Info
from ...core.errors import LongTaskError, flag, unknown, whole_number
from ...core.seeds import FOLLOW_ON, MAX_SEED
from .batch import CompiledBatch
from .batch_kernels import spread_ended
from .settings import copy_options, parse_options
from .state import CAUSE_NAMES
from .tasks import TaskResults, with_recalls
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
        self._batch = CompiledBatch(
            self._params,
            size=self.num_envs,
            width=len(self.observation_names),
            choices=len(self.action_names),
            threads=self._threads,
        )
        self._memories = self._batch.memories
        self._started = False
        self._truncated: dict[int, TaskResults] = {}

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | np.ndarray | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, Info]:
        """Begin an episode in each env, or in those that ``options["reset_mask"]`` picks.

        ``seed`` and ``options["task"]`` may each be an array with an item for every env. The other
        options are the single env's, and hold for these episodes only.
        """
        options = copy_options(options)
        slots = self._slots(options.pop("reset_mask", None))
        if _is_many(options.get("task")):
            tasks = self._each("task", options.pop("task"), slots)
            _, settings = parse_options(options, self.settings)
        else:
            task, settings = parse_options(options, self.settings)
            tasks = np.full(len(slots), task)
        seeds = self._seeds(seed, slots)
        if len(slots) == self.num_envs:
            observations = self._batch.blank_observations()
        else:
            observations = self._batch.observations()
        self._batch.start(slots, seeds, tasks, self._params_for(settings), observations)
        self._started = True
        self._charged = 0
        self._ended = self._ended[:0]
        self._truncated = {}
        return observations, self._supervision(slots)

    def _seeds(self, seed: Any, slots: np.ndarray) -> np.ndarray:
        """A seed for each of ``slots``, or -1 where it follows on from the last episode's."""
        if seed is None:
            seeds = np.full(len(slots), -1)
        elif _is_many(seed):
            seeds = self._each("seed", seed, slots)
        else:
            first = whole_number("seed", seed, 0, MAX_SEED - self.num_envs)
            super().reset(seed=first)
            seeds = first + slots
        if self._started:
            return seeds
        # Before the first reset there is no episode to follow on from, so draw those seeds.
        fresh = self.np_random.integers(FOLLOW_ON, MAX_SEED, self.num_envs)
        return np.where(seeds < 0, fresh, seeds)

    def restart(
        self, slots: np.ndarray, seeds: np.ndarray, tasks: np.ndarray, observations: np.ndarray
    ) -> None:
        """A ``reset`` of these slots without its checks and copies, as ``RestartsSlots`` asks."""
        self._batch.start(slots, seeds, tasks, self._params, observations)

    def advance(self, actions: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """A ``step`` that makes no info, as ``RestartsSlots`` asks."""
        step = self._batch.step(actions, self._charged)
        self._ended = step.ended
        self._charged = 0
        return step.observations, step.terminated

    def step(
        self, actions: ArrayLike
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        if not self._started:
            raise ResetNeeded("call reset() before step()")
        if self._mode is AutoresetMode.DISABLED and self._batch.any_over():
            raise ResetNeeded('reset finished envs first: reset(options={"reset_mask": done})')
        observations, rewards, terminated, truncated, ended = self._batch.step(
            actions, self._charged
        )
        self._ended = ended
        self._charged = 0
        if self._mode is AutoresetMode.SAME_STEP:
            info = self._autoreset_now(observations, terminated, truncated)
        else:
            info = self._info(ended)
        return observations, rewards, terminated, truncated, info | self._supervision()

    def _autoreset_now(
        self, observations: np.ndarray, terminated: np.ndarray, truncated: np.ndarray
    ) -> Info:
        """Replace the episodes that have ended, and return the info that keeps their last step."""
        self._truncated = {}
        # Keep each truncated task for ``running_tasks``, before a new episode overwrites it.
        for slot in np.flatnonzero(truncated).tolist():
            self._truncated[slot] = self._batch.running(np.array([slot]))
        # A task that ends in mid-career goes in ``info``, and an episode's last in "final_info".
        done = terminated | truncated
        ends_episode = done[self._ended["slot"]]
        info = self._info(self._ended[~ends_episode])
        slots = np.flatnonzero(done)
        if len(slots):
            info["final_obs"] = np.empty(self.num_envs, object)
            info["final_obs"][slots] = np.fromiter(observations[slots], object, len(slots))
            info["final_info"] = self._info(self._ended[ends_episode]) | self._supervision(slots)
            info["_final_obs"] = done
            info["_final_info"] = done.copy()
            self._batch.follow_on(slots, observations)
        return info

    def action_masks(self) -> np.ndarray:
        """For each env and action, whether the action makes sense now."""
        if not self._started:
            raise ResetNeeded("call reset() before action_masks()")
        return self._batch.masks()

    def last_tasks(self) -> TaskResults:
        """What the last step ended, cheaply. ``task_columns`` makes columns of a list of these."""
        return with_recalls(self._ended, self._memories)

    def running_tasks(self, slots: np.ndarray) -> Columns:
        """The tasks in play in these envs, or that the last step truncated, with no outcome."""
        cut = [self._truncated[slot] for slot in slots if slot in self._truncated]
        return self._running_columns([self._batch.running(slots), *cut])

    def _supervision(self, slots: np.ndarray | slice = slice(None)) -> Info:
        """The info that names the right option in these slots, if the env is ``supervised``."""
        if not self.settings.supervised:
            return {}
        mask = np.zeros(self.num_envs, bool)
        mask[slots] = True
        right_options = np.where(mask, self._batch.right_options(), 0)
        return {"right_option": right_options, "_right_option": mask}

    def _info(self, ended: np.ndarray) -> Info:
        """The info of these ended tasks, in Gymnasium's form.

        That is an array for each key, and one that marks the envs that have it.
        """
        if not len(ended):
            return {}
        size = self.num_envs
        mask = np.zeros(size, bool)
        success = np.zeros(size, bool)
        length = np.zeros(size, np.int64)
        progress = np.zeros(size, np.int64)
        slots = np.empty(len(ended), np.int64)
        codes = np.empty(len(ended), np.int64)
        spread_ended(ended, mask, success, length, progress, slots, codes)
        if self._cause_codes:
            cause = np.zeros(size, np.int64)
            cause.put(slots, codes)
        else:
            cause = np.empty(size, object)
            cause.put(slots, _CAUSES.take(codes))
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
            info["position"] = np.zeros(size, np.int64)
            info["position"][slots] = ended["position"]
            info["_position"] = mask.copy()
        return info

    def _slots(self, mask: ArrayLike | None) -> np.ndarray:
        """The slots that a ``reset_mask`` picks. Without one, that is all of them."""
        if mask is None:
            return np.arange(self.num_envs)
        mask = np.asarray(mask)
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise LongTaskError(f"reset_mask must be {self.num_envs} booleans, one for each env")
        if not self._started and not mask.all():
            raise ResetNeeded("reset all the envs once before resetting some of them")
        return np.flatnonzero(mask)

    def _each(
        self, name: str, values: Sequence[int | None] | np.ndarray, slots: np.ndarray
    ) -> np.ndarray:
        """Pick those of ``slots`` from seeds or tasks given for each env. None becomes -1."""
        if len(values) != self.num_envs:
            raise LongTaskError(f"give one {name}, or one for each of {self.num_envs} envs")
        if isinstance(values, np.ndarray) and values.dtype.kind in "iu" and values.ndim == 1:
            chosen = values[slots].astype(np.int64)
            if chosen.min(initial=0) >= 0:
                return chosen
        checked = np.full(len(slots), -1, np.int64)
        for index, slot in enumerate(slots):
            if values[slot] is not None:
                checked[index] = whole_number(name, values[slot], 0, MAX_SEED)
        return checked


def _is_many(value: Any) -> bool:
    """Whether a seed or a task is given for each env, and not once for all."""
    return isinstance(value, Sequence) or np.ndim(value) > 0
