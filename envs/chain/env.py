"""The single env: the compiled rules, scheduled by SimPy."""

import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from ...core.clock import SECOND
from ...core.contract import Columns, Info
from ...core.errors import LongTaskError, unknown, whole_number
from ...core.seeds import FOLLOW_ON, MAX_SEED
from . import env_kernels as kernels
from .actions import Action
from .memory_state import MemoryStore
from .observation import right_options
from .settings import copy_options, parse_options
from .simulation import Process, Simulation
from .state import CAUSE_NAMES, ENDED, STATE, Cause
from .tasks import running
from .timeline import Timeline
from .world import ChainWorld

_RESCHEDULING = frozenset((Action.ASK.value, Action.READ.value))
"""The actions after which the world's next event may come sooner."""


class LongTaskEnv(ChainWorld, gym.Env):
    """How long a chain of steps can an agent finish, when one unrepaired mistake fails it?

    Each step has four options, one of them right. The agent thinks, dry-runs, verifies, rolls
    back, asks and reads to get it right, while requirements change and requests expire.

    - **Observation:** a float32 ``Box``, named by ``observation_names``.
    - **Action:** ``Discrete``, named by ``longtask.envs.Action``.
    - **Reward:** 0.1 for each step when it is banked, less 0.003 a minute.
    - **Endings**, all ``terminated``: submitting; an irreversible step on wrong work; a request
      that expires; running out of time. The last ``info`` of a task holds ``is_success``,
      ``task_length``, ``progress`` and ``cause``.

    Args:
        render_mode: None, "ansi" or "rgb_array".
        processes: Generator functions of a ``Simulation``, started anew with each task.
        **settings: ``length`` and the other settings in the manual.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}

    def __init__(
        self, *, render_mode: str | None = None, processes: Sequence[Process] = (), **settings: Any
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise unknown("render_mode", render_mode, self.metadata["render_modes"])
        if not isinstance(processes, list | tuple) or not all(map(callable, processes)):
            raise LongTaskError("processes must be a list of generator functions, not yet called")
        self.render_mode = render_mode
        self._processes = tuple(processes)
        self._timeline = Timeline() if render_mode else None
        self._configure(settings)

    def _rebuild(self, observation_space: spaces.Box, action_space: spaces.Discrete) -> None:
        self.observation_space = observation_space
        self.action_space = action_space
        self._memories = MemoryStore(1, self._params)
        self._earlier_ticks = 0
        self._latency = self._params["latency"].item()
        self._state = np.zeros(1, STATE)
        self._no_tasks = np.zeros(0, ENDED)
        self._width = len(self.observation_names)
        self._choices = len(self.action_names)
        self._started = False
        self._running = False
        self._simulation: Simulation | None = None  # None between tasks.

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, Info]:
        """``options["task"]`` fixes the content, ``seed`` the luck.

        ``length``, ``facts``, ``age``, ``updates``, ``depth`` and ``vote_noise`` are options too,
        for this episode only.
        """
        task, settings = parse_options(copy_options(options), self.settings)
        if seed is not None:
            seed = whole_number("seed", seed, 0, MAX_SEED)
            super().reset(seed=seed)
        elif self._started:
            seed = -1  # It follows on from the last episode's.
        else:
            seed = int(self.np_random.integers(FOLLOW_ON, MAX_SEED))
        self._earlier_ticks = 0
        observation = self._begin_task(self._params_for(settings), seed, task, kernels.NEW_EPISODE)
        return observation, self._supervision()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, Info]:
        if type(action) is not int or not 0 <= action < self._choices:
            action = self._checked(action)
        simulation = self._simulation
        if simulation is None:  # No task is in play.
            return self._leave_feedback(action), 0.0, False, False, self._supervision()
        state = self._state
        params = self._params

        # The world moves on while the agent decides.
        delay = self._latency + self._charged
        if delay:
            self._charged = 0
            decided = int(simulation.now + delay)
            state["until"] = decided
            simulation._run_until(decided)

        # Begin the action, run the world until it ends, and finish it.
        until = kernels.begin_action(state, params, action)
        if self._remembers:
            memories = self._memories
            memories.make_room(state)
            kernels.recall(state, params, memories.states, memories.logs)
        if action in _RESCHEDULING:
            simulation._set_alarm()
        simulation._run_until(until)
        observation = np.empty(self._width, np.float32)
        reward, ended = kernels.finish_action(state, params, observation)

        if self._timeline is not None:
            self._timeline.action(action, state[0])
        if not ended:
            info = self._supervision() if self.settings.supervised else {}  # Saves a call.
            return observation, reward, False, False, info
        info = self._end_task(observation) | self._supervision()
        return observation, reward, not self._running, False, info

    @property
    def world_seconds(self) -> float:
        """World time since the episode began."""
        return (self._earlier_ticks + self._state["now"].item()) / SECOND

    def running_tasks(self) -> Columns:
        """The task in play, if any, as the columns that don't depend on its outcome."""
        return self._running_columns([running(self._state, np.arange(1), self._memories)])

    def action_masks(self) -> np.ndarray:
        """For each action, whether it makes sense now. One that doesn't only costs time."""
        if not self._started:
            raise ResetNeeded("call reset() before action_masks()")
        masks = np.empty(self._choices, bool)
        kernels.write_masks(self._state, masks)
        return masks

    def render(self) -> Any:
        """The task so far as a timeline: text for "ansi", a picture for "rgb_array"."""
        if self._timeline is None:
            gym.logger.warn('nothing to render: pass render_mode="ansi" or "rgb_array" to make')
            return None
        if not self._started:
            raise ResetNeeded("call reset() before render()")
        from . import render

        if self.render_mode == "ansi":
            return render.text(self._timeline, self._state[0], self.settings.operation)
        return render.picture(self._timeline, self._state[0])

    def _supervision(self) -> Info:
        """The info that names the right option, if the env is ``supervised``."""
        if not self.settings.supervised:
            return {}
        return {"right_option": right_options(self._state).item()}

    def _leave_feedback(self, action: int) -> np.ndarray:
        """Begin the career's next task, and return its observation. Without one, raise."""
        if not self._running:
            advice = "the episode is over: call reset()" if self._started else "call reset()"
            raise ResetNeeded(f"{advice} before step()")
        self._earlier_ticks += self._state["now"].item()
        return self._begin_task(self._params, -1, -1, action)

    def _begin_task(self, params: np.ndarray, seed: int, task: int, action: int) -> np.ndarray:
        """Begin a task and its simulation, and return the first observation.

        ``action`` is ``kernels.NEW_EPISODE``, or the one that answered a career's feedback.
        """
        observation = np.empty(self._width, np.float32)
        memories = self._memories
        kernels.begin_task(
            self._state, params, seed, task, action, memories.states, memories.logs, observation
        )
        self._started = True
        self._running = True
        self._ended = self._no_tasks
        self._charged = 0
        if self._timeline is not None:
            self._timeline.clear()
        self._simulation = Simulation(self._state, self._params, self._timeline)
        for process in self._processes:
            self._simulation.process(process(self._simulation))
        return observation

    def _end_task(self, observation: np.ndarray) -> Info:
        """Record the task, rewrite ``observation`` with any feedback, and return the last info."""
        self._simulation = None
        self._ended = np.zeros(1, ENDED)
        memories = self._memories
        self._running, length, progress, cause, position = kernels.finish_task(
            self._state, self._params, self._ended, memories.states, memories.logs, observation
        )
        info = {
            "is_success": cause == Cause.SUCCESS,
            "task_length": length,
            "progress": progress,
            "cause": CAUSE_NAMES[cause],
        }
        if self.conditions.tasks:
            info["position"] = position
        return info

    def _checked(self, action: SupportsIndex) -> int:
        try:
            index = operator.index(action)
            if 0 <= index < self._choices:
                return int(index)
        except TypeError:
            pass
        raise LongTaskError(
            f"an action must be a whole number from 0 to {self._choices - 1}; got {action!r}"
        )

    def __getstate__(self) -> dict[str, Any]:
        if self._processes and self._simulation is not None:
            raise LongTaskError(
                "an env can't be copied or pickled while your SimPy processes run, because Python "
                "can't copy a generator. Copy it before reset(), or replay the seed and actions"
            )
        # The state holds every due time, so SimPy's queue can be rebuilt from it.
        return vars(self) | {"_simulation": self._simulation is not None}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        vars(self).update(stored, _simulation=None)
        if stored["_simulation"]:
            self._simulation = Simulation(self._state, self._params, self._timeline)
