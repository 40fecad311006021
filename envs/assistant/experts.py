"""Delegation: an app replaced by an expert agent, which works while the main agent waits."""

import copy
from typing import Any, Protocol

from ...core.calls import format_call
from ...core.clock import SECOND, ticks
from ...core.errors import number
from ...core.text_env import ToolSchema
from . import briefing
from .checks import examples
from .menu import Menu
from .playing import TaskInPlay
from .rng import Rng
from .system import System
from .tools import READ, Tool, read, tool_for, tools_of

HANDOFF_SECONDS = 3
MAX_EXPERT_ACTIONS = 20
PLANNING_SHARE = 0.5
_REPORT_CHARS = 7000


class Expert(Protocol):
    """An agent that works one app.

    It may also have ``bind``, ``decision_seconds`` and ``reads_key``, as any agent may, and
    ``literal = True`` if it takes only requests that spell out a call.
    """

    def predict(
        self, observation: str, state: Any, episode_start: bool, deterministic: bool
    ) -> tuple[Any, Any]: ...


class ExpertSession:
    """One delegation. The ``bind`` of an expert that declares ``reads_key`` gets this."""

    name = "expert"

    def __init__(self, task: TaskInPlay, app: str, request: str) -> None:
        self.task = task
        self.app = app
        self.request = request
        app_tools = tools_of(type(task.universe[app])).values()
        system_tools = [tools_of(System)[name] for name in ("think", "dry_run", "undo")]
        self.menu = Menu([*app_tools, *system_tools, *tools_of(ExpertSession).values()])
        self.findings: str | None = None

    @property
    def unwrapped(self) -> "ExpertSession":
        return self

    @read
    def report(self, text: str) -> str:
        """Hand back what you found or did. This ends your work."""
        self.findings = text
        return "reported"

    def run(self, expert: Expert) -> str:
        """Let a copy of the expert work until it reports, and return the report."""
        task = self.task
        task.spend(HANDOFF_SECONDS * SECOND)
        expert = copy.copy(expert)
        if hasattr(expert, "bind"):
            expert.bind(self if getattr(expert, "reads_key", False) else _ExpertView(self))
        now = task.universe.timestamp()
        observation = briefing.expert_manual(self.app, self.menu.listing(), now, self.request)
        state = None
        for step in range(MAX_EXPERT_ACTIONS):
            action, state = expert.predict(
                observation, state=state, episode_start=step == 0, deterministic=True
            )
            task.spend(ticks(getattr(expert, "decision_seconds", 0)))
            observation = task.call(action, self)
            if self.findings is not None:
                return self.findings
        return f"The expert stopped after {MAX_EXPERT_ACTIONS} actions without a report."


class _ExpertView:
    """What any other expert's ``bind`` gets: the tools and the time, without the answer key."""

    def __init__(self, session: ExpertSession) -> None:
        self._session = session

    @property
    def unwrapped(self) -> "_ExpertView":
        return self

    @property
    def world_seconds(self) -> float:
        return self._session.task.universe.now / SECOND

    def tools(self) -> list[ToolSchema]:
        """The expert's tools, in the form of ``AssistantEnv.tools``."""
        return self._session.menu.schemas()


class Delegation:
    """Stands in the main agent's menu for one app."""

    def __init__(self, task: TaskInPlay, app: str) -> None:
        self._task = task
        self._app = app

    @read
    def delegate(self, request: str) -> str:
        """Have this app's expert do something, and get its report. It sees only your request,
        and its writes count as yours."""
        self._task.delegations += 1
        session = ExpertSession(self._task, self._app, request)
        return session.run(self._task.settings.expert)

    @staticmethod
    def tool(app: str) -> Tool:
        """The tool ``APP.delegate``."""
        return tool_for(app, Delegation.delegate)

    @staticmethod
    def abilities(app: type, expert: Expert) -> str:
        """What the main agent is told about an expert."""
        if getattr(expert, "literal", False):
            how = "The request must be a string that holds one JSON call to one of its tools:"
        else:
            how = "Ask in plain words. Its tools:"
        listing = Menu(tools_of(app).values()).listing()
        return f" {how}\n{listing}".replace("\n", "\n    ")


class ScriptedExpert:
    """A simulated expert. It makes the one call that the request spells out, and reports back.

    ``error_rate`` is a rate per subtask, as for ``Fallible``. The expert bears the part of that
    risk which isn't planning, spread evenly over the subtask's calls to apps. When it slips, it
    reports without having made the call.
    """

    literal = True
    reads_key = True

    def __init__(self, error_rate: float = 0.0, planning_share: float = PLANNING_SHARE) -> None:
        self.error_rate = number("the expert's error_rate", error_rate, 0, 1)
        self.planning_share = number("planning_share", planning_share, 0, 1)

    def bind(self, session: ExpertSession) -> None:
        self._session = session

    def predict(
        self,
        observation: str,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[str, Any]:
        session = self._session
        has_called = state is not None  # The state is None at first, and True from then on.
        if not has_called and self._slips():
            return _report("Done." if self._is_asked_to_write() else "Nothing found."), True
        if not has_called or session.task.call_was_lost:
            return session.request, True
        return _report(observation[:_REPORT_CHARS]), True

    def _is_asked_to_write(self) -> bool:
        writes = [name for name, tool in self._session.menu.tools.items() if tool.kind != READ]
        return any(f'"{name}"' in self._session.request for name in writes)

    def _slips(self) -> bool:
        """Draw whether this call is dropped: it survives with (1 - error_rate) ** its share."""
        if not self.error_rate:
            return False
        task = self._session.task
        share_of_risk = (1 - self.planning_share) / self._calls_in_subtask()
        survival = (1 - self.error_rate) ** share_of_risk
        return not Rng(*task.seeds, "expert", task.delegations).chance(survival)

    def _calls_in_subtask(self) -> float:
        """How many calls to apps the oracle makes for the subtask that this request is part of."""
        subtasks = _oracles_calls_to_apps(self._session.task)
        for calls in subtasks:
            if self._session.request in calls:
                return len(calls)
        # A call that the oracle wouldn't make weighs as much as the turn's average call.
        return sum(map(len, subtasks)) / len(subtasks) if subtasks else 1


def _oracles_calls_to_apps(task: TaskInPlay) -> list[list[str]]:
    """The oracle's calls to apps in this turn, as actions: a list for each subtask with any."""
    by_subtask: dict[int, list[str]] = {}
    for milestone in task.turn.milestones:
        subtask = task.scenario.subtask_of[milestone.name]
        write = (milestone.tool, examples(milestone.args))
        for tool, args in (*milestone.reads, write):
            if not tool.startswith("user."):
                by_subtask.setdefault(subtask, []).append(format_call(tool, args))
    return list(by_subtask.values())


def _report(text: str) -> str:
    return format_call("expert.report", {"text": text})
