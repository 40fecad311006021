"""One task as it is played: calls take time and effect, turns are graded, limits end it."""

from dataclasses import replace
from typing import Any

from pydantic_core import to_json

from ...core.calls import MAX_ACTION_CHARS, ToolError, parse_call
from ...core.clock import SECOND, ticks
from ...core.conditions import Conditions
from . import briefing
from .experts import Delegation, ExpertSession
from .menu import Menu
from .noise import Noise
from .scenario import ASK, REPLY, Scenario, Turn
from .settings import Settings
from .system import Notes, System
from .tables import Change, roll_back, still_stand
from .timeline import USER, Line, Timeline
from .tools import READ, WRITE, Tool, tools_of
from .universe import Universe
from .verifier import Entry, Verdict, target, verify_turn

CALL_SECONDS = 1
MAX_RESULT_CHARS = 24_000
ACTIONS_PER_SUBTASK = 50
SPARE_SECONDS, NOMINAL_FACTOR = 1800, 4
NO_QUESTION_NEEDED = "You already have everything you need for that."
_SELF_TIMED = ("think", "wait")


class _OutOfTime(Exception):
    """The clock reached the task's limit during an action."""


class Task:
    """A scenario in play. ``verdict`` is None until it ends."""

    def __init__(
        self,
        scenario: Scenario,
        universe: Universe,
        settings: Settings,
        conditions: Conditions,
        *,
        seeds: tuple,
        delegated: list[str],
        notes: Notes | None,
        transcript: list[Line],
    ) -> None:
        self.scenario, self.universe, self.settings, self.seeds = (
            scenario,
            universe,
            settings,
            seeds,
        )
        self.delegated = delegated
        self.verdict: Verdict | None = None
        self.actions = self.thoughts = self.interventions = self.delegations = 0
        self.answered_calls = 0
        """How many calls to apps have given a result or a refusal, the experts' included."""
        self.call_was_lost = False
        """Whether noise took the last call, so that it is worth repeating."""
        self.start = universe.now
        self.deadline = None
        if conditions.slack is not None:
            self.deadline = self.start + ticks(conditions.slack * sum(scenario.nominal_seconds))
        self._career = conditions.tasks is not None
        self._transcript = transcript
        self._writes = self._invalid_in_a_row = 0
        self._session: ExpertSession | None = None
        self.timeline = Timeline(scenario, universe, settings.verbosity, transcript)
        self._noise = Noise(conditions, seeds, self.timeline)
        self._build_menu(notes)
        self._begin_turn(0)

    @property
    def turn(self) -> Turn:
        return self.scenario.turns[self.turn_index]

    @property
    def progress(self) -> int:
        return self.turn.subtasks.start if self.verdict is None else self.verdict.progress

    def messages(self) -> list[str]:
        """What the user has said in this turn, as the agent saw it."""
        lines = self._transcript[self._first_line :]
        return [briefing.notification(*line) for line in lines if line[1] == USER]

    def writes(self) -> list[Entry]:
        """The writes of this turn that stand."""
        log = self.timeline.log
        return [
            x for x in log.calls[self._first_call :] if x.is_write and x.place not in log.undone
        ]

    def opening(self) -> str:
        manual = briefing.manual(
            self.settings.briefing,
            self.menu.listing(),
            self.settings.verbosity,
            career=self._career,
            deadline=self.deadline is not None,
        )
        return manual + self._observe()

    def act(self, action: object, latency: int) -> str:
        """Play one action of the main agent, and return what it sees next."""
        self.actions += 1
        self._actions_left -= 1
        try:
            if latency:
                self.spend(latency)
            result = self.call(action)
        except _OutOfTime:
            result = "Time ran out."
            if self.universe.now == self.deadline:
                self._stop("deadline", "The deadline passed")
            else:
                self._stop("timeout", "The turn ran out of time")
        if self.verdict is None and self._invalid_in_a_row == self.settings.max_invalid_actions:
            self._stop("invalid_actions", f"{self._invalid_in_a_row} actions in a row were invalid")
        if self.verdict is None and self._actions_left <= 0:
            self._stop("timeout", "The turn ran out of actions")
        if self.verdict is None:
            self._noise.maybe_rename(self.menu)
        return self._observe(result)

    def call(self, action: object, session: ExpertSession | None = None) -> str:
        """Play one call, from the main agent or from the expert at ``session``."""
        self._session, label = session, f"[{session.app} expert] " if session else ""
        try:
            name, given = parse_call(action)
            tool = (session.menu if session else self.menu).find(name)
            args = tool.check(given)
        except ToolError as error:
            shown = action[:MAX_ACTION_CHARS] if isinstance(action, str) else type(action).__name__
            self._note("call", label + shown.encode(errors="backslashreplace").decode())
            self.spend(CALL_SECONDS * SECOND)
            self.call_was_lost = False
            self._invalid_in_a_row += session is None
            return self._note("result", f"Error: {error}", label)
        self._invalid_in_a_row = 0
        if tool.name == "think":
            self._note("thought", label + args["text"])
        else:
            self._note("call", f"{label}{action}")
        if tool.name not in _SELF_TIMED:
            self.spend(CALL_SECONDS * SECOND)
            if tool.app != ExpertSession.name and self._noise.call_fails():
                self.call_was_lost = True
                lost = "Error: the service didn't respond, and nothing was changed. Try again"
                return self._note("result", lost, label)
        try:
            text = self._run(tool, args, session)
        except ToolError as error:
            text = f"Error: {error}"
        self.call_was_lost = False
        if tool.name != "think":
            self._note("result", text, label)
        if tool.name == REPLY:
            self._end_turn()
        return text

    def spend(self, duration: int, *, wake: bool = False) -> bool:
        """Let time pass. With ``wake``, stop at a notification, and say whether one came."""
        until = self.universe.now + duration
        self.timeline.advance(min(until, self._limit), wake=wake)
        if wake and self.timeline.unseen:
            self._actions_left += 1  # Else distractors would use up a patient agent's actions.
            return True
        if until > self._limit:
            raise _OutOfTime
        return False

    def rehearse(self, name: str, args: dict[str, Any]) -> None:
        tool = (self._session.menu if self._session else self.menu).find(name)
        if tool.kind == READ:
            raise ToolError(f"only an app's writes can be dry-run, and {name} isn't one")
        self._apply(self.universe[tool.app], tool, tool.check(args))
        roll_back(self.universe.journal)

    def undo(self, number: int | None) -> int:
        app = self._session.app if self._session else None
        own = [n for n, (tool, _, _) in self._standing.items() if app in (None, tool.app)]
        if number is None and own:
            number = own[-1]
        if number is None or number not in own:
            raise ToolError(f"there is no such write to undo. This turn's writes: {own}")
        tool, place, changes = self._standing[number]
        if tool.kind != WRITE:
            raise ToolError(f"write {number} ({tool.name}) can't be undone")
        if not still_stand(changes):
            raise ToolError(f"what write {number} changed has changed again since")
        roll_back(changes)
        del self._standing[number]
        self.timeline.undo(place)
        return number

    def _build_menu(self, notes: Notes | None) -> None:
        self._owners: dict[str, Any] = {"": System(self), "notes": notes}
        tools, extra = list(tools_of(System).values()), {}
        for name, app in self.universe.apps.items():
            if name in self.delegated:
                tools.append(Delegation.tool(name))
                extra[tools[-1].name] = Delegation.abilities(type(app), self.settings.expert)
                self._owners[name] = Delegation(self, name)
            else:
                tools += tools_of(type(app)).values()
        if notes is not None:
            tools += tools_of(Notes).values()
        self.menu = Menu(tools, extra)

    def _run(self, tool: Tool, args: dict[str, Any], session: ExpertSession | None) -> str:
        app = self.universe.apps.get(tool.app)
        if app is None or (session is None and tool.app in self.delegated):
            owner = session if tool.app == ExpertSession.name else self._owners[tool.app]
            return f"Result: {_as_text(getattr(owner, tool.method)(**args))}"
        self.answered_calls += 1
        result = _as_text(self._apply(app, tool, args))
        changes = self.universe.journal[:]
        equivalent = app.equivalent(tool.name, args)
        met = self.timeline.record((tool.name, args), equivalent, tool.kind != READ)
        if tool.kind == READ or tool.name == REPLY:
            return f"Result: {result}"
        if tool.name == ASK:
            self.interventions += 1
            if met is None:
                self.timeline.at(
                    self.universe.now + 20 * SECOND, self.timeline.say, NO_QUESTION_NEEDED
                )
        self._writes += 1
        self._standing[self._writes] = (tool, self.timeline.log.calls[-1].place, changes)
        return f"Result of write {self._writes}: {result}"

    def _apply(self, app: Any, tool: Tool, args: dict[str, Any]) -> Any:
        """Run an app's tool. Afterwards the journal holds its changes and nothing else."""
        self.universe.journal.clear()
        try:
            return getattr(app, tool.method)(**args)
        except ToolError:
            roll_back(self.universe.journal)
            raise

    def _begin_turn(self, index: int) -> None:
        self.turn_index, self._first_call = index, len(self.timeline.log.calls)
        self._first_line = len(self._transcript)
        self._standing: dict[int, tuple[Tool, int, list[Change]]] = {}
        turn, now = self.turn, self.universe.now
        calls = sum(len(event.reads) + 1 for event in turn.milestones)
        self._actions_left = ACTIONS_PER_SUBTASK * (len(turn.subtasks) + 1) + 2 * calls
        if self.settings.verbosity == "low":
            self._actions_left += int(turn.nominal_seconds / 4)  # Enough to look every 8 s.
        self._limit = now + ticks(SPARE_SECONDS + NOMINAL_FACTOR * turn.nominal_seconds)
        if self.deadline is not None:
            self._limit = min(self._limit, self.deadline)
        # The user's next message falls on a whole second.
        self.timeline.advance(min(-(-now // SECOND) * SECOND, self._limit))

    def _grade(self) -> Verdict | None:
        log = self.timeline.log
        return verify_turn(self.scenario, self.turn_index, log.calls[self._first_call :], log)

    def _end_turn(self) -> None:
        self.verdict = self._grade()
        if self.verdict is None and self.turn_index + 1 == len(self.scenario.turns):
            self.verdict = Verdict(self.scenario.length, answer=target(self.scenario))
        if self.verdict is None:
            self.timeline.close_turn(self.turn.milestones)
            self._begin_turn(self.turn_index + 1)

    def _stop(self, cause: str, reason: str) -> None:
        verdict = self._grade()
        assert verdict is not None, "a turn without its reply has a fault"
        self.verdict = replace(verdict, cause=cause, reasons=(reason, *verdict.reasons))

    def _note(self, kind: str, text: str, label: str = "") -> str:
        self._transcript.append((self.universe.now, kind, label + text))
        return text

    def _observe(self, result: str = "") -> str:
        head = f"[{self.universe.timestamp()}]"
        if self.deadline is not None:
            head += f" Time left: {(self.deadline - self.universe.now) // SECOND} s"
        lines = [head, result] if result else [head]
        if unseen := self.timeline.unseen:
            lines += [briefing.notification(*line) for line in unseen]
            unseen.clear()
        return "\n".join(lines)


def _as_text(result: Any) -> str:
    text = result if isinstance(result, str) else to_json(result).decode()
    if len(text) > MAX_RESULT_CHARS:
        return f"{text[:MAX_RESULT_CHARS]} (cut at {MAX_RESULT_CHARS:,} characters)"
    return text
