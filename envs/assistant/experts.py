"""Agent2Agent: an app replaced by an expert agent, which works while the main agent waits."""

import copy
from typing import Any

from ...core.calls import format_call
from ...core.clock import SECOND, ticks
from ...core.errors import number
from . import briefing
from .checks import examples
from .menu import Menu
from .playing import Playing
from .rng import Rng
from .system import System
from .tools import READ, Tool, read, tool_for, tools_of

HANDOFF_SECONDS = 3
MAX_EXPERT_ACTIONS = 20
PLANNING_SHARE = 0.5
_REPORT_CHARS = 7000


class ExpertSession:
    """One delegation. The ``bind`` of an expert that declares ``reads_key`` gets this."""

    name = "expert"

    def __init__(self, task: Playing, app: str, request: str) -> None:
        self.task, self.app, self.request = task, app, request
        system = tools_of(System)
        own = tools_of(type(task.universe[app])).values()
        shared = [system[name] for name in ("think", "dry_run", "undo")]
        self.menu = Menu([*own, *shared, *tools_of(ExpertSession).values()])
        self.findings: str | None = None

    @property
    def unwrapped(self) -> "ExpertSession":
        return self

    @read
    def report(self, text: str) -> str:
        """Hand back what you found or did. This ends your work."""
        self.findings = text
        return "reported"

    def run(self, expert: Any) -> str:
        """Let a copy of the expert work until it reports, and return the report."""
        task = self.task
        task.spend(HANDOFF_SECONDS * SECOND)
        expert, state = copy.copy(expert), None
        if hasattr(expert, "bind"):
            expert.bind(self if getattr(expert, "reads_key", False) else _ExpertView(self))
        now = task.universe.timestamp()
        observation = briefing.expert_manual(self.app, self.menu.listing(), now, self.request)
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

    def tools(self) -> list[dict[str, Any]]:
        """The expert's tools, in the form of ``AssistantEnv.tools``."""
        return self._session.menu.schemas()


class Delegation:
    """Stands in the main agent's menu for one app."""

    def __init__(self, task: Playing, app: str) -> None:
        self._task, self._app = task, app

    @read
    def delegate(self, request: str) -> str:
        """Have this app's expert do something, and get its report. It sees only your request,
        and its writes count as yours."""
        self._task.delegations += 1
        return ExpertSession(self._task, self._app, request).run(self._task.settings.expert)

    @staticmethod
    def tool(app: str) -> Tool:
        return tool_for(app, Delegation.delegate)

    @staticmethod
    def abilities(app: type, expert: Any) -> str:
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

    literal = reads_key = True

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
        if state is None and self._slips():
            tools = session.menu.tools
            wrote = any(
                f'"{name}"' in session.request for name in tools if tools[name].kind != READ
            )
            return _report("Done." if wrote else "Nothing found."), True
        if state is None or session.task.call_was_lost:
            return session.request, True
        return _report(observation[:_REPORT_CHARS]), True

    def _slips(self) -> bool:
        if not self.error_rate:
            return False
        task = self._session.task
        calls: dict[int, list[str]] = {}
        for event in task.turn.milestones:
            for tool, args in (*event.reads, (event.tool, examples(event.args))):
                if not tool.startswith("user."):
                    subtask = task.scenario.subtask_of[event.name]
                    calls.setdefault(subtask, []).append(format_call(tool, args))
        # A call that the oracle wouldn't make weighs as much as the turn's average call.
        average = sum(map(len, calls.values())) / len(calls) if calls else 1
        count = next(
            (len(each) for each in calls.values() if self._session.request in each), average
        )
        survival = (1 - self.error_rate) ** ((1 - self.planning_share) / count)
        return not Rng(*task.seeds, "expert", task.delegations).chance(survival)


def _report(text: str) -> str:
    return format_call("expert.report", {"text": text})
