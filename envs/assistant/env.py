"""``LongTaskAssistant-v0``: the Gymnasium face of the world, and careers."""

import math
from dataclasses import fields
from typing import Any

import gymnasium as gym

from ...core.calls import MAX_ACTION_CHARS, ToolError, parse_call
from ...core.clock import SECOND, ticks
from ...core.conditions import ALL_CONDITIONS, Conditions
from ...core.errors import LongTaskError, number, unknown, unknown_setting, whole_number
from ...core.records import SCHEMA
from ...core.seeds import FOLLOW_ON, MAX_SEED
from ...core.traits import Traits
from .audit import audit
from .device import clock
from .rng import Rng
from .scenario import Scenario
from .settings import Settings, length_range
from .spaces import FreeText
from .stories import Habits, compose, fill
from .system import Notes
from .task import Task
from .timeline import USER, Line
from .tools import tools_of
from .universe import Universe
from .verifier import Verdict, target

MAX_OBSERVATION_CHARS = 1_000_000
_COLUMNS = [name for name in SCHEMA.names if name not in ("agent", "env", "train_steps")]


class AssistantEnv(gym.Env[str, str]):
    """How long a chain of requests can an assistant carry out in a world of apps?

    **Observations** are text. A task's first holds the rules, the tools, the time and the user's
    message. Later ones hold the time, the last call's result and any notifications.

    **Actions** are text: ``{"tool": "calendar.add_event", "args": {...}}``. Anything else comes
    back as an error in the observation.

    **Reward** is 1 when a task succeeds, and otherwise 0.

    **Endings** are all ``terminated``. ``user.reply`` has a turn graded, and a fault ends the task.
    So does running out of time or actions. The ``info`` of a step that ends a task holds
    ``is_success``, ``task_length``, ``progress``, ``cause``, ``reasons``, ``failed_subtask``
    (from 1; 0 for none) and, in a career, ``position``. Every other ``info`` is empty.

    Args:
        render_mode: ``"ansi"`` renders the transcript.
        capability: ``execution``, ``search``, ``adaptability``, ``time``, ``ambiguity`` or
            ``mixed``.
        length: Subtasks, from 1 to 1,000, or a ``(low, high)`` pair to draw from log-uniformly.
        split: ``"test"`` words the requests from templates that ``"train"`` never uses.
        verbosity: What apps notify: ``low`` nothing, ``medium`` arrivals, ``high`` their content.
        seconds_per_token: World time for each four characters of a ``think``.
        think_seconds: World time for each ``think``, whatever its length.
        delegated: The share of the apps that are replaced by experts.
        expert: The agent that plays each expert. By default, a simulated one.
        expert_error_rate: The error rate per subtask of that default expert.
        apps: More ``App`` classes.
        scenario: A function from a ``Universe`` to a ``Scenario``, played in place of generated
            tasks. It, ``expert`` and each app may also be a ``"module:attribute"`` string.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}
    _settings_type = Settings

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        known = [field.name for field in fields(self._settings_type)]
        if strange := [name for name in settings if name not in known]:
            raise unknown_setting(strange[0], known)
        if render_mode not in (None, "ansi"):
            raise unknown("render_mode", render_mode, ["ansi"])
        self.render_mode = render_mode
        self.settings = self._settings_type(**settings)
        self.observation_space = FreeText(MAX_OBSERVATION_CHARS)
        self.action_space = FreeText(MAX_ACTION_CHARS)
        self.impose(Conditions())

    @property
    def traits(self) -> Traits:
        return Traits(
            family="assistant",
            form="text",
            enforces=ALL_CONDITIONS,
            lengths=length_range(self.settings.length),
            takes_task=True,
            floor_agent="idle",
            solver="oracle",
        )

    def impose(self, conditions: Conditions) -> None:
        """Replace the conditions that wrappers set. A ``reset`` must follow."""
        self.conditions = conditions
        self._task: Task | None = None
        self._transcript: list[Line] = []
        self._finished: list[dict[str, Any]] = []
        self._charged = 0

    def charge(self, seconds: float) -> None:
        """Let this much more world time pass before the next action takes effect."""
        self._charged += ticks(number("seconds", seconds, 0, 1e9))

    def finished_tasks(self) -> dict[str, Any]:
        """The task that the last ``step`` ended, if any, as columns of the episode record."""
        return {name: [row[name] for row in self._finished] for name in self._columns()}

    def running_tasks(self) -> dict[str, Any]:
        """The task in play, if any, as it stands: the same columns, with no outcome."""
        running = self._task is not None and not self.between_tasks
        rows = [self._record(Verdict(self.progress))] if running else []
        names = [name for name in self._columns() if name not in ("success", "cause", "answer")]
        return {name: [row[name] for row in rows] for name in names}

    @property
    def task(self) -> Task:
        """The task in play, secrets included. It is for simulated agents, and may change."""
        if self._task is None:
            raise LongTaskError("there is no episode yet. Call reset() first")
        return self._task

    @property
    def world_seconds(self) -> float:
        """World time since the episode began."""
        return self.task.universe.now / SECOND

    @property
    def position(self) -> int:
        """The task's place in its career, from 0."""
        return self._position

    @property
    def progress(self) -> int:
        """How many of the task's subtasks have passed."""
        return self.task.progress

    @property
    def between_tasks(self) -> bool:
        """Whether the task has its verdict, so that a next action only starts the next task."""
        return self.task.verdict is not None

    def open_requests(self) -> list[str]:
        """What the user has said in this turn, as the agent saw it."""
        return [] if self.between_tasks else self.task.messages()

    def tools(self) -> list[dict[str, Any]]:
        """The tools as the agent sees them now: ``name``, ``description`` and ``parameters``."""
        return self.task.menu.schemas()

    def transcript(self) -> list[dict[str, Any]]:
        """The episode so far, as ``seconds``, ``kind`` and ``text``."""
        return [
            {"seconds": tick / SECOND, "kind": kind, "text": text}
            for tick, kind, text in self._transcript
        ]

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return "\n".join(
            f"{clock(tick)} {kind:<12} " + text.replace("\n", "\n" + " " * 22)
            for tick, kind, text in self._transcript
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """Start an episode. ``options`` may hold ``length``, and ``task`` to fix the content."""
        options = options or {}
        if strange := [name for name in options if name not in ("length", "task")]:
            raise unknown("option", strange[0], ("length", "task"))
        if seed is not None:
            seed = whole_number("seed", seed, 0, MAX_SEED)
        super().reset(seed=seed)
        if seed is None:
            seed = FOLLOW_ON + int(self.np_random.integers(FOLLOW_ON))
        content = whole_number("task", options.get("task", seed), 0, MAX_SEED)
        self._lengths = length_range(options.get("length", self.settings.length))
        self._seed, self._content, self._position = seed, content, 0
        self._notes = Notes() if self.conditions.notebook else None
        self.impose(self.conditions)
        return self._begin_task(), {}

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        task = self.task
        self._finished = []
        latency, self._charged = self._charged + ticks(self.conditions.latency_seconds), 0
        if task.verdict is not None:
            if self._is_last_task():
                raise LongTaskError("the episode has ended. Call reset()")
            noted = self._note_between_tasks(action)
            self._position += 1
            return noted + self._begin_task(), 0.0, False, False, {}
        observation = task.act(action, latency)
        if task.verdict is None:
            return observation, 0.0, False, False, {}
        return self._end_task(observation, task.verdict)

    def _columns(self) -> list[str]:
        return _COLUMNS

    def _is_last_task(self) -> bool:
        return self._position + 1 >= (self.conditions.tasks or 1)

    def _begin_task(self) -> str:
        settings, universe = self.settings, self._enter_universe()
        if settings.scenario is None:
            scenario = self._compose(universe, universe.rng.log_uniform(*self._lengths))
        else:
            scenario = audit(settings.scenario(universe), universe)
        universe.journal.clear()
        self._task = Task(
            scenario,
            universe,
            settings,
            self.conditions,
            seeds=(self._seed, self._position),
            delegated=self._delegated,
            notes=self._notes,
            transcript=self._transcript,
        )
        return self._task.opening()

    @property
    def _has_facts(self) -> bool:
        """Whether the user tells things in one task that later ones need."""
        return self.conditions.tasks is not None and self.settings.scenario is None

    def _enter_universe(self) -> Universe:
        """The next task's universe, with that task's random stream."""
        rng = Rng(self._content, self._position)
        if self._task is None or self.conditions.control:
            now = self._task.universe.now if self._task else 0
            self._universe = Universe(rng, self.settings.apps, now)
            fill(self._universe)
            self._habits = Habits(rng) if self._has_facts else None
            self._choose_experts(rng)
        self._universe.rng = rng
        return self._universe

    def _choose_experts(self, rng: Rng) -> None:
        # The order doesn't depend on the share, so a larger share only adds apps.
        apps = rng.shuffled([name for name in self._universe.apps if name != "user"])
        self._delegated = apps[: math.floor(self.settings.delegated * len(apps) + 0.5)]

    def _compose(self, universe: Universe, length: int) -> Scenario:
        settings = self.settings
        return compose(universe, settings.capability, length, settings.split, self._habits)

    def _end_task(
        self, observation: str, verdict: Verdict
    ) -> tuple[str, float, bool, bool, dict[str, Any]]:
        task, career = self.task, self.conditions.tasks is not None
        outcome = "The task succeeded." if verdict.success else "The task failed."
        feedback = "\n".join([outcome, *verdict.reasons])
        self._transcript.append((task.universe.now, "verdict", feedback))
        self._finished = [self._record(verdict)]
        info = {
            "is_success": verdict.success,
            "task_length": task.scenario.length,
            "progress": verdict.progress,
            "cause": verdict.cause,
            "reasons": verdict.reasons,
            "failed_subtask": 0 if verdict.success else verdict.progress + 1,
            **({"position": self._position} if career else {}),
        }
        last = self._is_last_task()
        observation = f"{observation}\n{feedback}{'' if last else self._farewell()}"
        return observation, float(verdict.success), last, False, info

    def _farewell(self) -> str:
        """What the feedback step adds before the next task of a career."""
        text = ""
        if changes := self._drift(Rng(self._content, self._position, "drift")):
            self._transcript.append((self._universe.now, USER, changes))
            text = f"\nUser: {changes}"
        effect = "ignored, unless it is notes.write" if self._notes else "ignored"
        return f"{text}\nA new task starts after your next action, which is {effect}."

    def _drift(self, rng: Rng) -> str:
        """Change some of what the user has told, and return how they announce it."""
        if self._habits is None or self.conditions.control:
            return ""
        return self._habits.drift(rng, self.conditions.drift)

    def _note_between_tasks(self, action: object) -> str:
        if self._notes is None:
            return ""
        write = tools_of(Notes)["notes.write"]
        try:
            name, args = parse_call(action)
            if name in (write.name, self.task.menu.current_name(write.name)):
                self._transcript.append((self._universe.now, "call", str(action)))
                self._notes.write(**write.check(args))
        except ToolError as error:
            return f"No note was kept: {error}\n\n"
        return ""

    def _family(self) -> str:
        """The start of a task's id: the settings, beside the split, that shape its content."""
        return self.settings.capability

    def _record(self, verdict: Verdict) -> dict[str, Any]:
        task, settings, career = self.task, self.settings, self.conditions.tasks is not None
        family = self._family() + ("-test" if settings.split == "test" else "")
        if settings.scenario is not None:
            family = getattr(settings.scenario, "__name__", "custom")
        task_id = f"{family}-{task.scenario.length}-{self._content}"
        return {
            "task_id": f"{task_id}-{self._position}" if career else task_id,
            "seed": self._seed,
            "length": task.scenario.length,
            "success": verdict.success,
            "progress": verdict.progress,
            "cause": verdict.cause,
            "actions": task.actions,
            "thoughts": task.thoughts,
            "interventions": task.interventions,
            "world_seconds": (task.universe.now - task.start) / SECOND,
            "cost": 0.0,
            "position": self._position if career else None,
            "answer": verdict.answer,
            "target": target(task.scenario),
        }
