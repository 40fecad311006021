"""A task as a graph of events: what the user says, the world does and the agent must do."""

import graphlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from ...core.errors import LongTaskError, number
from .universe import Universe

REPLY = "user.reply"
ASK = "user.ask"
MAX_SUBTASKS = 1000
MAX_WRITES_A_TURN = 16
MAX_DELAY_SECONDS = 86_400
NOMINAL_CALL_SECONDS = 15

Call = tuple[str, dict[str, Any]]
"""A tool's name and its arguments."""


@dataclass(slots=True)
class ScenarioEvent:
    """A node of the graph. ``after`` names its parents; with none it follows the task's start."""

    name: str
    _: KW_ONLY
    after: Sequence[str] = ()


@dataclass(slots=True)
class UserSays(ScenarioEvent):
    """The user sends ``text``, ``delay`` seconds after the latest parent.

    In the text, ``{clock+90}`` becomes the time of day 90 seconds after the message.
    """

    text: str
    delay: float = field(default=0, kw_only=True)


@dataclass(slots=True)
class WorldDoes(ScenarioEvent):
    """An app's method, such as ``email.receive``, runs ``delay`` seconds after its parents."""

    method: str
    args: dict[str, Any]
    delay: float = field(default=0, kw_only=True)


@dataclass(slots=True)
class When(ScenarioEvent):
    """A condition: it happens once its parents have and ``test(universe)`` is true.

    With ``required`` it is also a validation: the task fails if its turn ends before it happens.
    """

    test: Callable[[Universe], bool]
    required: bool = field(default=False, kw_only=True)


@dataclass(slots=True)
class AgentDoes(ScenarioEvent):
    """A milestone: a write that the agent must make once, after its parents.

    Args:
        tool: The tool's name. ``user.reply`` ends a turn.
        args: A value or a check for each argument that matters. Others may be anything.
        within: The earliest and latest time for it, in seconds after the latest parent.
        reads: The ``(tool, args)`` calls that find its values. The oracle makes them first.
        subtask: Which subtask it belongs to, from 0. By default, each turn is one subtask.
    """

    tool: str
    args: dict[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    within: tuple[float, float] | None = None
    reads: Sequence[Call] = ()
    subtask: int | None = None


@dataclass(slots=True)
class Forbidden(ScenarioEvent):
    """A call, even a read, that fails the task if made after its parents."""

    tool: str
    args: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class ScenarioTurn:
    """The work between two reports to the user. The last milestone is the report."""

    milestones: list[AgentDoes] = field(default_factory=list)
    required: list[When] = field(default_factory=list)
    subtasks: range = range(0)
    nominal_seconds: float = 0


class Scenario:
    """A checked graph of events. A cycle, a missing parent or nothing to check is refused.

    Attributes:
        length: The number of subtasks.
        nominal_seconds: Each subtask's nominal duration: 15 seconds for each of the oracle's calls,
            and the waiting that the events force. No person was timed.
    """

    max_writes_a_turn = MAX_WRITES_A_TURN

    def __init__(self, events: Iterable[ScenarioEvent]) -> None:
        self.events = _parents_first(events)
        self.children: dict[str, list[ScenarioEvent]] = {}
        self.turns: list[ScenarioTurn] = []
        self.bans: list[Forbidden] = []
        self.subtask_of: dict[str, int] = {}
        """From each milestone's name to the number of its subtask."""
        self.length = 0
        self._split_into_turns()
        for index, turn in enumerate(self.turns):
            self._put_reply_last(turn, index)
            self._number_subtasks(turn, index)
        if not any(_checks_something(turn) for turn in self.turns):
            raise LongTaskError(
                "the scenario has nothing to check. Add an AgentDoes for a write or an answer"
            )
        self.nominal_seconds = [0.0] * self.length
        self._time_subtasks()

    def _split_into_turns(self) -> None:
        """Check each event, and file it under its parents and in its turn.

        An event belongs to the turn after the latest reply among its ancestors.
        """
        turn_of_children: dict[str, int] = {}
        for event in self.events.values():
            index = 0
            for parent in event.after:
                if isinstance(self.events[parent], Forbidden):
                    raise LongTaskError(f"event {event.name!r} follows {parent!r}, a Forbidden")
                self.children.setdefault(parent, []).append(event)
                index = max(index, turn_of_children[parent])
            turn_of_children[event.name] = index
            if isinstance(event, AgentDoes):
                _check_window(event)
                self._turn(index).milestones.append(event)
                if event.tool == REPLY:
                    turn_of_children[event.name] = index + 1
            elif isinstance(event, Forbidden):
                self.bans.append(event)
            elif isinstance(event, When) and event.required:
                self._turn(index).required.append(event)
            elif isinstance(event, UserSays | WorldDoes) and event.delay != 0:
                number(f"the delay of event {event.name!r}", event.delay, 0, MAX_DELAY_SECONDS)

    def _turn(self, index: int) -> ScenarioTurn:
        """The turn at this index, which is added if it is the next one."""
        if index == len(self.turns):
            self.turns.append(ScenarioTurn())
        return self.turns[index]

    def _put_reply_last(self, turn: ScenarioTurn, index: int) -> None:
        replies = [event for event in turn.milestones if event.tool == REPLY]
        if len(replies) != 1 or len(turn.milestones) > self.max_writes_a_turn:
            names = [event.name for event in turn.milestones]
            raise LongTaskError(
                f"turn {index + 1} must have one AgentDoes for {REPLY} and at most "
                f"{self.max_writes_a_turn} in all; it has {names}"
            )
        turn.milestones = [event for event in turn.milestones if event.tool != REPLY] + replies

    def _number_subtasks(self, turn: ScenarioTurn, index: int) -> None:
        """Give the turn its subtasks. Its first is new, or is the previous turn's last."""
        next_new = self.length
        subtask_of = {
            event.name: next_new if event.subtask is None else event.subtask
            for event in turn.milestones
        }
        numbers = set(subtask_of.values())
        turn.subtasks = range(min(numbers), max(numbers) + 1)
        last_begun = max(next_new - 1, 0)
        follows_on = turn.subtasks.start in (last_begun, next_new)
        has_gaps = len(numbers) != len(turn.subtasks)
        reply_is_in_last = subtask_of[turn.milestones[-1].name] == turn.subtasks[-1]
        if not follows_on or has_gaps or not reply_is_in_last or turn.subtasks.stop > MAX_SUBTASKS:
            raise LongTaskError(
                f"subtasks must count up from 0 without gaps, to {MAX_SUBTASKS:,} at most, and "
                f"a reply belongs to its turn's last; turn {index + 1} has {subtask_of}"
            )
        self.subtask_of |= subtask_of
        self.length = turn.subtasks.stop

    def _time_subtasks(self) -> None:
        """Follow a worker who takes the milestones in order, and add up the nominal durations."""
        turn_of = {event.name: turn for turn in self.turns for event in turn.milestones}
        times: dict[str, float] = {}
        now = 0.0
        for name, event in self.events.items():
            cue = max([times[parent] for parent in event.after], default=0.0)
            if isinstance(event, AgentDoes):
                reads_done = max(now, cue) + NOMINAL_CALL_SECONDS * len(event.reads)
                window_opens = cue + event.within[0] if event.within else cue
                done = max(reads_done, window_opens) + NOMINAL_CALL_SECONDS
                self.nominal_seconds[self.subtask_of[name]] += done - now
                turn_of[name].nominal_seconds += done - now
                times[name] = done
                now = done
            elif isinstance(event, UserSays | WorldDoes):
                times[name] = cue + event.delay
            else:
                times[name] = cue


def _check_window(event: AgentDoes) -> None:
    if event.within and not 0 <= event.within[0] <= event.within[1]:
        raise LongTaskError(f"within of event {event.name!r} must be (earliest, latest), from 0 up")


def _checks_something(turn: ScenarioTurn) -> bool:
    """Whether the turn wants more than a bare reply."""
    return len(turn.milestones) > 1 or bool(turn.milestones[0].args) or bool(turn.required)


def _parents_first(events: Iterable[ScenarioEvent]) -> dict[str, ScenarioEvent]:
    """The events by name, parents first. An order that is already so is kept."""
    by_name: dict[str, ScenarioEvent] = {}
    is_in_order = True
    for event in events:
        if not isinstance(event, ScenarioEvent) or isinstance(event.after, str):
            raise LongTaskError(f"expected an event whose `after` is a list of names: {event!r}")
        if event.name in by_name:
            raise LongTaskError(f"two events are named {event.name!r}. Rename one")
        for parent in event.after:
            if parent not in by_name:
                is_in_order = False
        by_name[event.name] = event
    return by_name if is_in_order else _sorted_topologically(by_name)


def _sorted_topologically(by_name: dict[str, ScenarioEvent]) -> dict[str, ScenarioEvent]:
    for event in by_name.values():
        for parent in event.after:
            if parent not in by_name:
                raise LongTaskError(
                    f"event {event.name!r} comes after {parent!r}, and no event has that name"
                )
    graph = graphlib.TopologicalSorter({name: event.after for name, event in by_name.items()})
    try:
        return {name: by_name[name] for name in graph.static_order()}
    except graphlib.CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise LongTaskError(f"these events form a cycle: {cycle}. Remove a parent") from None
