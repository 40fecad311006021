"""The env's keyword arguments, checked."""

import zlib
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ...core.conditions import Conditions
from ...core.errors import (
    LongTaskError,
    flag,
    number,
    plain,
    unknown,
    unknown_setting,
    whole_number,
)
from ...core.loading import load_attribute
from .apps import APPS
from .experts import Expert, ScriptedExpert
from .kinds import CAPABILITIES, DIFFICULTIES, DRIFTING_KINDS, choose_kinds
from .scenario import MAX_SUBTASKS, Scenario
from .timeline import VERBOSITIES
from .tools import App, tools_of
from .universe import SPLITS, Universe

REWARDS = ("success", "progress")
PHRASINGS = ("plain", "natural")
MAX_GAP_CHARS = 100_000_000
MAX_FACTS = 1000
_RESERVED_APP_NAMES = ("notes", "expert")
_DEFAULTS = {
    "difficulty": "medium",
    "length": 8,
    "reach": None,
    "capability": "mixed",
    "kinds": None,
    "split": "train",
    "reward": "success",
    "verbosity": "medium",
    "seconds_per_token": 0.05,
    "think_seconds": 0.0,
    "tasks": None,
    "phrasing": "plain",
    "gap_chars": None,
    "facts": 1,
    "observed": False,
    "delegated": 0.0,
    "expert": None,
    "expert_error_rate": 0.0,
    "apps": (),
    "scenario": None,
}
_OF_GENERATED_TASKS = ("difficulty", "length", "reach", "capability", "kinds")


class AssistantSettings:
    """The settings, with their defaults filled in. ``AssistantEnv`` says what each means."""

    def __init__(self, keywords: Mapping[str, Any]) -> None:
        for name in keywords:
            if name not in _DEFAULTS:
                raise unknown_setting(name, _DEFAULTS)
        values = _DEFAULTS | dict(keywords)
        self._given = {name for name, value in keywords.items() if value is not None}

        self._difficulty_name = _one_of("difficulty", values["difficulty"], DIFFICULTIES)
        self.difficulty = DIFFICULTIES[self._difficulty_name]
        self.length = length_range(values["length"])
        reach = values["reach"] if "reach" in self._given else self.difficulty.reach
        self.reach = whole_number("reach", reach, 1, MAX_SUBTASKS)
        self.split = _one_of("split", values["split"], SPLITS)
        self.capability = _one_of("capability", values["capability"], CAPABILITIES)
        self.kinds = choose_kinds(
            plain(values["kinds"]), self.capability, self.split, self.difficulty
        )

        self.reward = _one_of("reward", values["reward"], REWARDS)
        self.verbosity = _one_of("verbosity", values["verbosity"], VERBOSITIES)
        self.seconds_per_token = number("seconds_per_token", values["seconds_per_token"], 0, 60)
        self.think_seconds = number("think_seconds", values["think_seconds"], 0, 3600)

        self.conditions = Conditions(tasks=keywords.get("tasks"))
        """Those that the env starts with, before any wrapper imposes its own."""
        self.phrasing = _one_of("phrasing", values["phrasing"], PHRASINGS)
        gap = values["gap_chars"] if "gap_chars" in self._given else self.difficulty.gap_chars
        self.gap_chars = _range("gap_chars", gap, MAX_GAP_CHARS)
        self.facts = whole_number("facts", values["facts"], 1, MAX_FACTS)
        self.observed = flag("observed", values["observed"])

        self.delegated = number("delegated", values["delegated"], 0, 1)
        error_rate = number("expert_error_rate", values["expert_error_rate"], 0, 1)
        self.expert = _expert(values["expert"], error_rate)
        self.apps = _apps(values["apps"])
        self.scenario = _scenario(values["scenario"])
        self._refuse_idle_settings(has_expert=bool(error_rate) or "expert" in self._given)

    def _refuse_idle_settings(self, has_expert: bool) -> None:
        """Refuse a setting that the others would leave without effect."""
        for name in _OF_GENERATED_TASKS:
            if self.scenario is not None and name in self._given:
                raise LongTaskError(
                    f"{name} shapes generated tasks, and scenario replaces those. Leave one out"
                )
        if "capability" in self._given and self.kinds.names_work:
            raise LongTaskError(
                "kinds takes the place of capability. Leave capability out or, to draw from both, "
                f"add {self.capability!r} to kinds"
            )
        if has_expert and "delegated" not in self._given:
            raise LongTaskError(
                "an expert works only the apps that are delegated, and by default none is. Set "
                "delegated, such as delegated=0.5, or leave the expert out"
            )
        only_procedures = self.kinds.memory == ("learned_procedure",)
        if self.facts > 1 and only_procedures and self.phrasing == "plain":
            raise LongTaskError(
                "a learned_procedure is taught alone, so facts has no effect. Leave facts out, or "
                "add 'recall' to kinds"
            )

    def unfit_for(self, conditions: Conditions) -> str | None:
        """The error for a setting or a condition that would have no effect, if there is one."""
        career_settings = {
            "phrasing": self.phrasing != "plain",
            "gap_chars": "gap_chars" in self._given,
            "facts": self.facts > 1,
            "observed": self.observed,
            "a kind of memory": self.kinds.names_memory,
        }
        for name, is_set in career_settings.items():
            if is_set and self.scenario is not None:
                return f"{name} shapes generated tasks, and scenario replaces those. Leave one out"
            if is_set and conditions.tasks is None:
                return (
                    f"{name} has an effect only in a career. Wrap the env in SequentialMemory "
                    "(--set tasks=N), or leave it out"
                )
        if conditions.drift and self.scenario is not None:
            return "drift changes the facts of generated tasks, and a scenario has none. Drop drift"
        if conditions.drift and not set(DRIFTING_KINDS) & set(self.kinds.memory):
            return (
                f"drift changes only facts of the kinds {' and '.join(DRIFTING_KINDS)}. Add one "
                "to kinds, or drop drift"
            )
        return None

    def family(self) -> str:
        """The start of a task's id: it names the settings that shape the task's content."""
        if self.scenario is not None:
            return getattr(self.scenario, "__name__", "custom")
        work = self.capability
        if "kinds" in self._given:
            names = [*(kind.__name__ for kind in self.kinds.work), *self.kinds.memory]
            work = f"kinds{zlib.crc32(repr(names).encode()):08x}"
        parts = [work, self._difficulty_name]
        if self.reach != self.difficulty.reach:
            parts.append(f"reach{self.reach}")
        if self.phrasing != "plain":
            parts.append(self.phrasing)
        if self.split == "test":
            parts.append("test")
        return "-".join(parts)


def length_range(length: object) -> tuple[int, int]:
    return _range("length", length, MAX_SUBTASKS)


def _range(name: str, value: object, most: int) -> tuple[int, int]:
    """The ends of a range that is given as a pair, or as one whole number."""
    ends = plain(value)
    if not (isinstance(ends, tuple | list) and len(ends) == 2):
        ends = (ends, ends)
    low = whole_number(name, ends[0], 1, most)
    high = whole_number(f"the upper {name}", ends[1], low, most)
    return low, high


def _one_of(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise unknown(name, value, choices)
    return str(value)


def _loaded(name: str, value: object) -> Any:
    """The object itself, or the one that a ``module:attribute`` string names."""
    return load_attribute(value, name) if isinstance(value, str) else value


def _expert(given: object, error_rate: float) -> Expert:
    if given is None:
        return ScriptedExpert(error_rate)
    if error_rate:
        raise LongTaskError("expert_error_rate sets the built-in expert. Drop it, or expert")
    expert = _loaded("expert", given)
    if isinstance(expert, type) or not hasattr(expert, "predict"):
        raise LongTaskError(f"expert must be an object with predict(); got {expert!r}")
    return expert


def _apps(given: object) -> tuple[type[App], ...]:
    """The user's own app classes, loaded and checked."""
    listed = given if isinstance(given, list | tuple) else [given]
    apps = tuple(_loaded("app", app) for app in listed)
    taken = [*_RESERVED_APP_NAMES, *(app.name for app in APPS)]
    for app in apps:
        if not (isinstance(app, type) and issubclass(app, App)):
            raise LongTaskError(f"apps must be subclasses of App; got {app!r}")
        name = getattr(app, "name", "")
        if not str(name).isidentifier() or name in taken or not tools_of(app):
            raise LongTaskError(
                f"{app.__name__} needs a tool, and a one-word `name` other than {taken}"
            )
        taken.append(name)
    return apps


def _scenario(given: object) -> Callable[[Universe], Scenario] | None:
    scenario = _loaded("scenario", given)
    if scenario is not None and not callable(scenario):
        raise LongTaskError("scenario must be a function from a Universe to a Scenario")
    return scenario
