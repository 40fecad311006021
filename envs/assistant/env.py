"""``LongTaskAssistant-v1``: the Gymnasium face of the world, and careers."""

import math
from typing import Any

import gymnasium as gym

from ...core.calls import MAX_ACTION_CHARS, ToolError, parse_call
from ...core.clock import SECOND, ticks
from ...core.conditions import ALL_CONDITIONS, Conditions
from ...core.contract import Columns, Info
from ...core.errors import LongTaskError, number, unknown, whole_number
from ...core.seeds import FOLLOW_ON, MAX_SEED
from ...core.text_env import FailedStep, FreeText, ToolSchema, TranscriptLine
from ...core.traits import Traits
from .audit import audit
from .device import time_of_day
from .failure import failed_request
from .kinds import Builder, CareerFacts, PlainFacts, compose, fill_in_background
from .natural import NaturalFacts
from .questions import FactQuestion
from .record import RECALL_COLUMNS, TaskRow, as_columns, task_row
from .rng import Rng
from .scenario import Scenario
from .settings import AssistantSettings, length_range
from .system import Notes
from .task import Task
from .timeline import USER, Line
from .tools import tools_of
from .universe import Universe
from .verifier import Verdict

MAX_OBSERVATION_CHARS = {"plain": 1_000_000, "natural": 1_000_000_000}
"""By phrasing. With ``drift``, one observation may change every fact that a career holds, and in
natural phrasing those may fill the longest gap and a whole task besides."""
_OPTIONS = ("length", "task")


class AssistantEnv(gym.Env[str, str]):
    """How long can an assistant keep track of requests, people and rules that build on each other?

    **Observations** are text. A task's first holds the rules, the tools, the time and the user's
    message. Later ones hold the time, the last call's result and any notifications.

    **Actions** are text: ``{"tool": "calendar.add_event", "args": {...}}``. Anything else comes
    back as an error in the observation.

    **Reward** is by default 1 when a task succeeds, and otherwise 0.

    **Endings** are all ``terminated``. ``user.reply`` has a turn graded, and a fault ends the task.
    So do five invalid actions in a row, and running out of time or actions. Every ``info`` holds
    ``task_length`` and ``progress``. That of a step which ends a task adds ``is_success``,
    ``cause``, ``reasons``, ``failed_subtask`` (from 1; 0 for none), that subtask's ``kind`` and, in
    a career, ``position`` and the record's ``recall_`` columns.

    A setting that would have no effect beside the others is refused.

    Args:
        render_mode: ``"ansi"`` renders the transcript.
        difficulty: ``easy``, ``medium`` or ``hard``. It sets the hops in a reference, the near
            misses, the rules in force and the overlap of requests.
        length: Subtasks, from 1 to 1,000, or a ``(low, high)`` pair to draw from log-uniformly.
        reach: How many subtasks back a request may refer. By default 5, 15 or 40.
        capability: ``execution``, ``search``, ``adaptability``, ``time``, ``ambiguity``,
            ``planning`` or, by default, ``mixed``, which holds planning only at ``hard``.
        kinds: The kinds of subtask to draw from, in place of a ``capability``: names of kinds or
            of capabilities, functions of a ``Builder``, or ``"module:function"`` strings.
        split: ``"test"`` has kinds of subtask, names and data that ``"train"`` never uses.
        reward: ``"success"`` pays 1 for the task. ``"progress"`` pays, whenever a turn is graded,
            the share of the task's subtasks that it passed.
        verbosity: What apps notify: ``low`` nothing, ``medium`` arrivals, ``high`` their content.
        seconds_per_token: World time for each four characters of a ``think``.
        think_seconds: World time for each ``think``, whatever its length.
        tasks: Makes an episode a career of this many tasks, as ``SequentialMemory`` does.
        phrasing: How a career's facts are told. ``"plain"`` states codes outright. ``"natural"``
            mentions facts of many sorts in passing, among decoys, and asks in other words.
        gap_chars: In a career, the least number of characters between a fact's telling and its
            use, or a ``(low, high)`` pair to draw from log-uniformly.
        facts: In a career, how many facts are told for each one that is wanted later.
        observed: In a career, each request for a fact repeats it, so that memory can't fail.
        delegated: The share of the apps that are replaced by experts.
        expert: The agent that plays each expert. By default, a simulated one.
        expert_error_rate: The error rate per subtask of that default expert.
        apps: More ``App`` classes.
        scenario: A function from a ``Universe`` to a ``Scenario``, played in place of generated
            tasks. It, ``expert`` and each app may also be a ``"module:attribute"`` string.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}

    _task: Task | None
    _facts: CareerFacts | None
    _notes: Notes | None
    _transcript: list[Line]
    _finished: list[TaskRow]
    _position: int
    _charged: int
    """Ticks that are to pass before the next action."""

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        self.settings = AssistantSettings(settings)
        if render_mode not in (None, "ansi"):
            raise unknown("render_mode", render_mode, ["ansi"])
        self.render_mode = render_mode
        self.observation_space = FreeText(MAX_OBSERVATION_CHARS[self.settings.phrasing])
        self.action_space = FreeText(MAX_ACTION_CHARS)
        self.conditions = self.settings.conditions
        self._forget_episode()

    @property
    def traits(self) -> Traits:
        settings = self.settings
        needs_memory = self._tells_facts and not settings.observed
        return Traits(
            family="assistant",
            form="text",
            enforces=ALL_CONDITIONS,
            lengths=settings.length if settings.scenario is None else None,
            takes_task=True,
            floor_agent="idle",
            solver="oracle",
            twin={"observed": True} if needs_memory else None,
            unfit=settings.unfit_for(self.conditions),
        )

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

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, Info]:
        """Start an episode. ``options`` may hold ``length``, and ``task`` to fix the content."""
        options = options or {}
        self._check_reset(options)
        if seed is not None:
            seed = whole_number("seed", seed, 0, MAX_SEED)
        super().reset(seed=seed)
        if seed is None:
            seed = FOLLOW_ON + int(self.np_random.integers(FOLLOW_ON))
        self._content_seed = whole_number("task", options.get("task", seed), 0, MAX_SEED)
        self._lengths = length_range(options.get("length", self.settings.length))
        self._seed = seed
        self._forget_episode()
        if self.conditions.notebook:
            self._notes = Notes()
        return self._show(self._begin_task()), self._progress_info()

    def step(self, action: str) -> tuple[str, float, bool, bool, Info]:
        task = self.task
        self._finished = []
        latency = self._charged + ticks(self.conditions.latency_seconds)
        self._charged = 0
        if self._facts and isinstance(action, str):
            self._facts.count(action)
        if task.verdict is not None:  # Between two tasks of a career.
            opening = self._go_to_next_task(action)
            return self._show(opening), 0.0, False, False, self._progress_info()

        turn_before = task.turn_index
        progress_before = task.progress
        observation = task.act(action, latency)
        reward = self._reward(task, progress_before)
        if task.verdict is None:
            if self._facts and task.turn_index != turn_before:
                self._facts.pass_turn()
            return self._show(observation), reward, False, False, self._progress_info()

        feedback, info = self._end_task(task.verdict)
        terminated = self._is_last_task()
        return self._show(f"{observation}\n{feedback}"), reward, terminated, False, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        lines = []
        for tick, kind, text in self._transcript:
            head = f"{time_of_day(tick)} {kind:<12} "
            lines.append(head + text.replace("\n", "\n" + " " * len(head)))
        return "\n".join(lines)

    def tools(self) -> list[ToolSchema]:
        """The tools as the agent sees them now: ``name``, ``description`` and ``parameters``."""
        return self.task.menu.schemas()

    def open_requests(self) -> list[str]:
        """What the user has said in this turn, as the agent saw it."""
        return [] if self.between_tasks else self.task.messages()

    def questions(self) -> list[FactQuestion]:
        """The requests for a career's facts that the last observation was the first to show.

        They hold the answers, and are for scoring a memory. An agent must not see them.
        """
        return list(self._facts.questions) if self._facts else []

    def failure(self) -> FailedStep | None:
        """If the task has just failed: the request, what the agent did and what was wanted."""
        verdict = self.task.verdict
        return None if verdict is None or verdict.success else failed_request(self.task)

    def transcript(self) -> list[TranscriptLine]:
        """The episode so far, as ``seconds``, ``kind`` and ``text``."""
        return [
            {"seconds": tick / SECOND, "kind": kind, "text": text}
            for tick, kind, text in self._transcript
        ]

    def impose(self, conditions: Conditions) -> None:
        """Replace the conditions that wrappers set. A ``reset`` must follow."""
        self.conditions = conditions
        self._forget_episode()

    def charge(self, seconds: float) -> None:
        """Let this much more world time pass before the next action takes effect."""
        self._charged += ticks(number("seconds", seconds, 0, 1e9))

    def give_up(self) -> None:
        """Have the next ``step`` ignore its action, grade the task as it stands, and fail it."""
        self.task.given_up = True

    def finished_tasks(self) -> Columns:
        """The task that the last ``step`` ended, if any, as columns of the episode record."""
        return as_columns(self._finished, with_recalls=self._tells_facts)

    def running_tasks(self) -> Columns:
        """The task in play, if any, in the same columns, as it would stand if it were cut off now.

        ``success`` is None, or False if the turn's work is finished and wrong beyond repair.
        """
        if self._task is None or self.between_tasks:
            return as_columns([], with_recalls=self._tells_facts)
        progress, failure = self._task.standing()
        recalls = self._facts.recalls_if_cut(self._task.writes()) if self._facts else []
        row = task_row(self._task, self._content_seed, progress, failure, recalls)
        return as_columns([row], with_recalls=self._tells_facts)

    @property
    def _tells_facts(self) -> bool:
        """Whether the user tells things in one task that later ones need."""
        return self.conditions.tasks is not None and self.settings.scenario is None

    def _is_last_task(self) -> bool:
        return self._position + 1 >= (self.conditions.tasks or 1)

    def _check_reset(self, options: dict[str, Any]) -> None:
        problem = self.settings.unfit_for(self.conditions)
        if problem:
            raise LongTaskError(problem)
        for name in options:
            if name not in _OPTIONS:
                raise unknown("option", name, _OPTIONS)
        if "length" in options and self.settings.scenario is not None:
            raise LongTaskError("a scenario has its own length. Leave the option length out")

    def _forget_episode(self) -> None:
        self._task = None
        self._facts = None
        self._notes = None
        self._transcript = []
        self._finished = []
        self._position = 0
        self._charged = 0

    def _new_facts(self) -> CareerFacts:
        settings = self.settings
        kinds = settings.kinds.memory
        gap_chars = settings.gap_chars
        remind = settings.observed or self.conditions.control
        if settings.phrasing == "plain":
            return PlainFacts(kinds, gap_chars=gap_chars, at_once=settings.facts, remind=remind)
        return NaturalFacts(
            self._universe, kinds, gap_chars=gap_chars, per_wanted=settings.facts, remind=remind
        )

    def _begin_task(self) -> str:
        """Set up the task at this position, and return its first observation."""
        rng = Rng(self._content_seed, self._position, self.settings.split)
        # In the control, generated tasks repeat their facts. A user's scenario can't be made to,
        # so it gets a universe in which earlier tasks have left nothing.
        if self._task is None or (self.conditions.control and self.settings.scenario is not None):
            self._enter_new_universe(rng)
        if self._task is None and self._tells_facts:
            self._facts = self._new_facts()
        universe = self._universe
        universe.rng = rng
        scenario = self._write_scenario(universe)
        universe.journal.clear()
        self._task = Task(
            scenario,
            universe,
            self.settings,
            self.conditions,
            seeds=(self._seed, self._position),
            delegated=self._delegated,
            notes=self._notes,
            transcript=self._transcript,
        )
        return self._task.opening()

    def _enter_new_universe(self, rng: Rng) -> None:
        settings = self.settings
        now = self._task.universe.now if self._task else 0
        self._universe = Universe(rng, settings.split, settings.apps, now)
        fill_in_background(self._universe)
        # The order doesn't depend on the share, so a larger share only adds apps.
        apps = rng.shuffled([name for name in self._universe.apps if name != "user"])
        delegated_count = math.floor(settings.delegated * len(apps) + 0.5)  # A half rounds up.
        self._delegated = apps[:delegated_count]

    def _write_scenario(self, universe: Universe) -> Scenario:
        """The user's own scenario or else a generated one. Either plants its data in the apps."""
        settings = self.settings
        if settings.scenario is not None:
            return audit(settings.scenario(universe), universe)
        length = universe.rng.log_uniform(*self._lengths)
        if self._facts:
            self._facts.begin_task()
        builder = Builder(universe, settings.difficulty, settings.reach)
        scenario = compose(builder, settings.kinds.work, length, self._facts)
        if settings.kinds.has_users_own:
            audit(scenario, universe)
        return scenario

    def _show(self, observation: str) -> str:
        """Return the observation, once the career's facts have counted it."""
        if self._facts:
            self._facts.show(observation, self.task.turn_index)
        return observation

    def _reward(self, task: Task, progress_before: int) -> float:
        if self.settings.reward == "progress":
            return (task.progress - progress_before) / task.scenario.length
        return float(task.verdict is not None and task.verdict.success)

    def _progress_info(self) -> Info:
        return {"task_length": self.task.scenario.length, "progress": self.task.progress}

    def _end_task(self, verdict: Verdict) -> tuple[str, Info]:
        """Record the task. Returns the feedback for the agent, and the step's info."""
        task = self.task
        if self._facts and verdict.success:
            self._facts.pass_turn()
        elif self._facts:
            self._facts.fail_turn(task.writes())
        recalls = self._facts.recalls if self._facts else []
        row = task_row(task, self._content_seed, verdict.progress, verdict, recalls)
        self._finished = [row]

        outcome = "The task succeeded." if verdict.success else "The task failed."
        feedback = "\n".join([outcome, *verdict.reasons])
        self._transcript.append((task.universe.now, "verdict", feedback))
        if not self._is_last_task():
            feedback += self._announce_drift() + self._announce_next_task()

        info = {
            "is_success": verdict.success,
            "task_length": task.scenario.length,
            "progress": verdict.progress,
            "cause": verdict.cause,
            "reasons": verdict.reasons,
            "failed_subtask": 0 if verdict.success else verdict.progress + 1,
        }
        if self.conditions.tasks is not None:
            info["position"] = self._position
        info["kind"] = row["kind"]
        if self._facts:
            info |= {name: row[name] for name in RECALL_COLUMNS}
        return feedback, info

    def _announce_drift(self) -> str:
        """Change some of the facts that the user has told, and return how they say so."""
        if self._facts is None:
            return ""
        rng = Rng(self._content_seed, self._position, "drift")
        changes = self._facts.drift(rng, self.conditions.drift)
        if not changes:
            return ""
        self._transcript.append((self._universe.now, USER, changes))
        return f"\nUser: {changes}"

    def _announce_next_task(self) -> str:
        effect = "ignored, unless it is notes.write" if self._notes else "ignored"
        return f"\nA new task starts after your next action, which is {effect}."

    def _go_to_next_task(self, action: object) -> str:
        """Play the action that falls between two tasks, and return the next one's opening."""
        if self._is_last_task():
            raise LongTaskError("the episode has ended. Call reset()")
        complaint = self._keep_note(action)
        self._position += 1
        return complaint + self._begin_task()

    def _keep_note(self, action: object) -> str:
        """Between two tasks, play the action if it writes a note. Returns what went wrong."""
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
