"""What the single env and the batch have in common: settings, spaces and records."""

from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv

from ...core.clock import ticks
from ...core.conditions import ALL_CONDITIONS, Conditions
from ...core.contract import Columns
from ...core.errors import number
from ...core.traits import Traits
from . import layout
from .actions import ACTION_NAMES, OPTIONS, Action
from .memory_state import MemoryStore
from .params import make_params, remembers
from .settings import Settings, parse
from .state import CAUSE_NAMES, ENDED
from .tasks import OUTCOME_COLUMNS, TaskResults, record_columns, with_recalls

_REFERENCES = ("random", "hasty", "thinker", "checker", "careful")
_NOISE_RATES = ("action_failure", "corruption", "distractors_per_minute")


class ChainWorld:
    """What both envs offer of ``core.contract``: traits, conditions, a clock and records."""

    observation_names: tuple[str, ...]
    """The name of each value in an observation."""
    action_names: tuple[str, ...]
    cause_names = CAUSE_NAMES
    max_episode_steps: int | None = None
    _memories: MemoryStore

    def _configure(self, keywords: dict[str, Any]) -> None:
        """Take the env's keywords. Rates of noise are among them, so that an id can be noisy."""
        noise = {name: value for name, value in keywords.items() if name in _NOISE_RATES}
        others = {name: value for name, value in keywords.items() if name not in noise}
        self.settings, conditions = parse(others)
        self.impose(replace(conditions, **noise))

    @property
    def traits(self) -> Traits:
        settings = self.settings
        solver = "careful"
        references: tuple[str, ...] = _REFERENCES
        twin = None
        if self._remembers:
            solver = "solver" if settings.facts or settings.kind_slots else "rememberer"
            references += (solver,)
            if not settings.observed:
                twin = {"observed": True}
        # The floor counts traps in blind spots. It says nothing where other steps need memory too.
        has_floor = not (settings.observed or settings.facts or settings.gap)
        return Traits(
            family="chain",
            enforces=ALL_CONDITIONS,
            lengths=settings.length,
            takes_task=True,
            floor=settings.floor if has_floor else None,
            references=references,
            solver=solver,
            twin=twin,
            unfit=settings.unfit,
        )

    def impose(self, conditions: Conditions) -> None:
        """Adopt these conditions, and remake the parameters and spaces. A reset must follow."""
        self.conditions = conditions
        self._remembers = remembers(self.settings, conditions)
        self._params = make_params(self.settings, conditions, self.max_episode_steps or 0)
        self.observation_names = layout.observation_names(self.settings, conditions)
        self.action_names = ACTION_NAMES if conditions.notebook else ACTION_NAMES[: len(Action)]
        self._ended = np.zeros(0, ENDED)
        self._charged = 0  # Ticks that `charge` has added since the last action.
        # Every observed value is from 0 to 1, except the options' marks, which go down to -1.
        low = np.zeros(len(self.observation_names), np.float32)
        low[layout.MARK : layout.MARK + OPTIONS] = -1
        self._rebuild(spaces.Box(low, np.ones_like(low)), spaces.Discrete(len(self.action_names)))

    def _rebuild(self, observation_space: spaces.Box, action_space: spaces.Discrete) -> None:
        """Take on new spaces and conditions. No episode is running afterwards."""
        raise NotImplementedError

    def _params_for(self, settings: Settings) -> np.ndarray:
        """The parameters that begin an episode whose reset may have changed the settings."""
        if settings is self.settings:
            return self._params
        return make_params(settings, self.conditions)

    def charge(self, seconds: float) -> None:
        """Let this much world time pass before the next action takes effect."""
        self._charged += ticks(number("seconds", seconds, 0, 1e9))

    def finished_tasks(self) -> Columns:
        """The tasks that the last step ended, as columns of the episode record."""
        return self.task_columns([with_recalls(self._ended, self._memories)])

    def task_columns(self, parts: list[TaskResults]) -> Columns:
        columns = record_columns(parts, bool(self.conditions.tasks), self.settings.has_depth)
        return columns if isinstance(self, VectorEnv) else _without(columns, "slot")

    def _running_columns(self, parts: list[TaskResults]) -> Columns:
        return _without(self.task_columns(parts), *OUTCOME_COLUMNS)


def _without(columns: Columns, *names: str) -> Columns:
    return {name: values for name, values in columns.items() if name not in names}
