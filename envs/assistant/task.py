"""One task as it is played: calls take time and effect, turns are graded, limits end it."""

from dataclasses import replace
from typing import Any

from pydantic_core import to_json

from ...core.calls import MAX_ACTION_CHARS, ToolError, parse_call
from ...core.clock import SECOND, ticks
from ...core.conditions import Conditions
from . import briefing
from .briefing import MAX_INVALID_ACTIONS
from .experts import Delegation, ExpertSession
from .log import Entry
from .menu import Menu
from .noise import TaskNoise
from .scenario import ASK, REPLY, Scenario, ScenarioTurn
from .settings import AssistantSettings
from .system import Notes, System
from .tables import roll_back
from .timeline import USER, Line, ScenarioTimeline, next_whole_second
from .tools import READ, App, Tool, tools_of
from .undo import TurnWrites
from .universe import Universe
from .verifier import Standing, Verdict, standing_at_cut, target, verify_turn

CALL_SECONDS = 1
MAX_RESULT_CHARS = 24_000
ACTIONS_PER_SUBTASK = 50
SPARE_SECONDS = 1800
NOMINAL_FACTOR = 4
"""A turn may last this many times its nominal duration, and the spare seconds."""
_POLL_SECONDS = 8
_POLL_ACTIONS = 2
"""Without notifications, an agent has the actions to wait and look again this often."""
_NEEDLESS_ANSWER = "You already have everything you need for that."
_NEEDLESS_ANSWER_SECONDS = 20
_LOST_CALL = "Error: the service didn't respond, and nothing was changed. Try again"
_SELF_TIMED = ("think", "wait")


class _OutOfTime(Exception):
    """The clock reached the task's limit during an action."""


class Task:
    """A scenario in play. ``verdict`` is None until it ends."""

    def __init__(
        self,
        scenario: Scenario,
        universe: Universe,
        settings: AssistantSettings,
        conditions: Conditions,
        *,
        seeds: tuple[int, int],
        delegated: list[str],
        notes: Notes | None,
        transcript: list[Line],
    ) -> None:
        self.scenario = scenario
        self.universe = universe
        self.settings = settings
        self.seeds = seeds
        """The episode's seed and the task's position, from which all its luck is drawn."""
        self.delegated = delegated
        self.verdict: Verdict | None = None
        self.given_up = False
        self.actions = 0
        self.thoughts = 0
        self.interventions = 0
        self.delegations = 0
        self.answered_calls = 0
        """How many calls to apps have given a result or a refusal, the experts' included."""
        self.call_was_lost = False
        """Whether noise took the last call, so that it is worth repeating."""
        self.start = universe.now
        self.deadline: int | None = None
        if conditions.slack is not None:
            self.deadline = self.start + ticks(conditions.slack * sum(scenario.nominal_seconds))
        self.is_in_career = conditions.tasks is not None
        self._transcript = transcript
        self._writes_made = 0
        self._invalid_in_a_row = 0
        self._caller: ExpertSession | None = None
        """The expert whose call is being played. None stands for the main agent."""
        self.timeline = ScenarioTimeline(scenario, universe, settings.verbosity, transcript)
        self._noise = TaskNoise(conditions, seeds, self.timeline)
        self._owners: dict[str, object] = {"": System(self), "notes": notes}
        """By a tool's prefix, the objects that run the main agent's tools of no app."""
        self._owners |= {app: Delegation(self, app) for app in delegated}
        self.menu = self._main_menu(has_notes=notes is not None)
        self._begin_turn(0)

    @property
    def turn(self) -> ScenarioTurn:
        return self.scenario.turns[self.turn_index]

    @property
    def progress(self) -> int:
        return self.turn.subtasks.start if self.verdict is None else self.verdict.progress

    def opening(self) -> str:
        """The task's first observation: the rules, the tools and the user's message."""
        manual = briefing.manual(
            self.menu.listing(),
            self.settings.verbosity,
            phrasing=self.settings.phrasing if self.is_in_career else None,
            deadline=self.deadline is not None,
        )
        return manual + self._observe()

    def messages(self) -> list[str]:
        """What the user has said in this turn, as the agent saw it."""
        return [
            briefing.notification(tick, kind, text)
            for tick, kind, text in self._transcript[self._first_line :]
            if kind == USER
        ]

    def writes(self) -> list[Entry]:
        """The writes of this turn that stand."""
        undone = self.timeline.log.undone
        return [call for call in self._turn_calls() if call.is_write and call.place not in undone]

    def standing(self) -> Standing:
        """What is known of the task if it is cut off now."""
        return standing_at_cut(
            self.scenario,
            self.turn_index,
            self._turn_calls(),
            self.timeline.log,
            undoable=self._turn_writes.undoable_places(),
        )

    def act(self, action: object, latency: int) -> str:
        """Play one action of the main agent after ``latency`` ticks. Returns what it sees next."""
        if self.given_up:
            self._stop("gave_up", "The agent gave up")
            return self._observe()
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
        if self.verdict is None:
            self._stop_at_action_limits()
        if self.verdict is None:
            self._noise.maybe_rename(self.menu)
        return self._observe(result)

    def call(self, action: object, expert: ExpertSession | None = None) -> str:
        """Play one call, from the main agent or from an expert, and return its result."""
        self._caller = expert
        label = f"[{expert.app} expert] " if expert else ""

        # Check that the call is well formed.
        try:
            name, given = parse_call(action)
            tool = self._callers_menu().find(name)
            args = tool.check(given)
        except ToolError as error:
            return self._refuse(action, error, label)
        self._invalid_in_a_row = 0

        # Let its time pass. Noise may then lose it.
        if tool.name == "think":
            self._transcribe("thought", label + args["text"])
        else:
            self._transcribe("call", f"{label}{action}")
        if tool.name not in _SELF_TIMED:
            self.spend(CALL_SECONDS * SECOND)
            if tool.app != ExpertSession.name and self._noise.call_fails():
                self.call_was_lost = True
                self._transcribe("result", label + _LOST_CALL)
                return _LOST_CALL

        # Run it. A reply has the turn graded.
        try:
            result = self._run(tool, args, expert)
        except ToolError as error:
            result = f"Error: {error}"
        self.call_was_lost = False
        if tool.name != "think":
            self._transcribe("result", label + result)
        if tool.name == REPLY:
            self._end_turn()
        return result

    def spend(self, duration: int, *, wake: bool = False) -> bool:
        """Let ticks pass. With ``wake``, stop at a notification, and say whether one came."""
        until = self.universe.now + duration
        self.timeline.advance(min(until, self._last_tick), wake=wake)
        if wake and self.timeline.unseen:
            self._actions_left += 1  # Else distractors would use up a patient agent's actions.
            return True
        if until > self._last_tick:
            raise _OutOfTime
        return False

    def rehearse(self, name: str, args: dict[str, Any]) -> None:
        """Make a write and take it back, so that it raises whatever it would raise."""
        tool = self._callers_menu().find(name)
        if tool.kind == READ:
            raise ToolError(f"only an app's writes can be dry-run, and {name} isn't one")
        self._apply(self.universe[tool.app], tool, tool.check(args))
        roll_back(self.universe.journal)

    def undo(self, number: int | None) -> int:
        """Take back a write of this turn, by default the latest, and return its number."""
        app = self._caller.app if self._caller else None
        write = self._turn_writes.undo(number, app)
        self.timeline.undo(write.place)
        return write.number

    def _main_menu(self, has_notes: bool) -> Menu:
        """The main agent's tools. A delegated app has only ``delegate``."""
        tools = list(tools_of(System).values())
        abilities = {}
        for name, app in self.universe.apps.items():
            if name in self.delegated:
                tool = Delegation.tool(name)
                tools.append(tool)
                abilities[tool.name] = Delegation.abilities(type(app), self.settings.expert)
            else:
                tools += tools_of(type(app)).values()
        if has_notes:
            tools += tools_of(Notes).values()
        return Menu(tools, abilities)

    def _callers_menu(self) -> Menu:
        return self._caller.menu if self._caller else self.menu

    def _refuse(self, action: object, error: ToolError, label: str) -> str:
        """Answer an action that is no well-formed call."""
        shown = action[:MAX_ACTION_CHARS] if isinstance(action, str) else type(action).__name__
        self._transcribe("call", label + shown.encode(errors="backslashreplace").decode())
        self.spend(CALL_SECONDS * SECOND)
        self.call_was_lost = False
        if self._caller is None:
            self._invalid_in_a_row += 1
        result = f"Error: {error}"
        self._transcribe("result", label + result)
        return result

    def _run(self, tool: Tool, args: dict[str, Any], expert: ExpertSession | None) -> str:
        """Run a checked call on the object that has its method: an app, or another owner."""
        is_hand_over = expert is None and tool.app in self.delegated
        if tool.app in self.universe.apps and not is_hand_over:
            return self._run_in_app(self.universe[tool.app], tool, args)
        owner = expert if tool.app == ExpertSession.name else self._owners[tool.app]
        return f"Result: {_as_text(getattr(owner, tool.method)(**args))}"

    def _run_in_app(self, app: App, tool: Tool, args: dict[str, Any]) -> str:
        """Run an app's tool, and log it for the verifier."""
        self.answered_calls += 1
        result = _as_text(self._apply(app, tool, args))
        changes = list(self.universe.journal)
        equivalent = app.equivalent(tool.name, args)
        milestone = self.timeline.record((tool.name, args), equivalent, is_write=tool.kind != READ)
        if tool.kind == READ or tool.name == REPLY:
            return f"Result: {result}"
        if tool.name == ASK:
            self.interventions += 1
            if milestone is None:  # The scenario expects no such question, and has no answer.
                soon = self.universe.now + _NEEDLESS_ANSWER_SECONDS * SECOND
                self.timeline.at(soon, self.timeline.say, _NEEDLESS_ANSWER)
        self._writes_made += 1
        place = self.timeline.log.calls[-1].place
        self._turn_writes.add(self._writes_made, tool, place, changes)
        return f"Result of write {self._writes_made}: {result}"

    def _apply(self, app: App, tool: Tool, args: dict[str, Any]) -> object:
        """Call the tool's method. Afterwards the journal holds its changes and nothing else."""
        self.universe.journal.clear()
        try:
            return getattr(app, tool.method)(**args)
        except ToolError:
            roll_back(self.universe.journal)
            raise

    def _begin_turn(self, index: int) -> None:
        self.turn_index = index
        self._first_call = len(self.timeline.log.calls)
        self._first_line = len(self._transcript)
        self._turn_writes = TurnWrites()
        self._actions_left = self._allowed_actions()
        now = self.universe.now
        self._last_tick = now + ticks(SPARE_SECONDS + NOMINAL_FACTOR * self.turn.nominal_seconds)
        if self.deadline is not None:
            self._last_tick = min(self._last_tick, self.deadline)
        # The user's next message falls on a whole second.
        self.timeline.advance(min(next_whole_second(now), self._last_tick))

    def _allowed_actions(self) -> int:
        """The turn's budget of actions."""
        turn = self.turn
        oracles_calls = sum(len(event.reads) + 1 for event in turn.milestones)
        allowed = ACTIONS_PER_SUBTASK * (len(turn.subtasks) + 1) + 2 * oracles_calls
        if self.settings.verbosity == "low":
            allowed += int(_POLL_ACTIONS * turn.nominal_seconds / _POLL_SECONDS)
        return allowed

    def _turn_calls(self) -> list[Entry]:
        return self.timeline.log.calls[self._first_call :]

    def _turns_failure(self) -> Verdict | None:
        return verify_turn(self.scenario, self.turn_index, self._turn_calls(), self.timeline.log)

    def _end_turn(self) -> None:
        """Grade the turn, and then give the task its verdict or begin the next turn."""
        failure = self._turns_failure()
        if failure is not None:
            self.verdict = failure
        elif self.turn_index + 1 == len(self.scenario.turns):
            self.verdict = Verdict(self.scenario.length, answer=target(self.scenario))
        else:
            self.timeline.close_turn(self.turn.milestones)
            self._begin_turn(self.turn_index + 1)

    def _stop_at_action_limits(self) -> None:
        """Fail the task if too many actions in a row were invalid, or the turn has none left."""
        if self._invalid_in_a_row == MAX_INVALID_ACTIONS:
            self._stop("invalid_actions", f"{MAX_INVALID_ACTIONS} actions in a row were invalid")
        elif self._actions_left <= 0:
            self._stop("timeout", "The turn ran out of actions")

    def _stop(self, cause: str, reason: str) -> None:
        """Fail the task in the middle of a turn."""
        failure = self._turns_failure()
        assert failure is not None, "a turn without its reply has a fault"
        self.verdict = replace(failure, cause=cause, reasons=(reason, *failure.reasons))

    def _transcribe(self, kind: str, text: str) -> None:
        self._transcript.append((self.universe.now, kind, text))

    def _observe(self, result: str = "") -> str:
        """The next observation: the time, the result, and the notifications not yet seen."""
        head = f"[{self.universe.timestamp()}]"
        if self.deadline is not None:
            head += f" Time left: {(self.deadline - self.universe.now) // SECOND} s"
        lines = [head, result] if result else [head]
        for line in self.timeline.unseen:
            lines.append(briefing.notification(*line))
        self.timeline.unseen.clear()
        return "\n".join(lines)


def _as_text(result: object) -> str:
    text = result if isinstance(result, str) else to_json(result).decode()
    if len(text) > MAX_RESULT_CHARS:
        return f"{text[:MAX_RESULT_CHARS]} (cut at {MAX_RESULT_CHARS:,} characters)"
    return text
