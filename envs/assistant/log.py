"""What happened in a task, which is all that grading sees of it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .checks import accepts, touches
from .scenario import AgentDoes, Call, Forbidden


class Moment(NamedTuple):
    """When something happened."""

    place: int
    """Calls and events are numbered in one order, which settles ties of the clock."""
    tick: int


class Entry(NamedTuple):
    """A call that took effect."""

    place: int
    tick: int
    call: Call
    args_by_tool: dict[str, dict[str, Any]]
    """Its arguments as each tool that it counts as: a forward counts as sending an email, too."""
    is_write: bool

    @property
    def tool(self) -> str:
        tool, _ = self.call
        return tool

    @property
    def args(self) -> dict[str, Any]:
        _, args = self.call
        return args


@dataclass
class PlayLog:
    """A task's calls, and the moments of its events."""

    start: int
    """The tick at which the task began."""
    calls: list[Entry] = field(default_factory=list)
    events: dict[str, Moment] = field(default_factory=dict)
    """A milestone's moment is that of the call which set off its children. Within its own turn,
    the verifier finds the best call afresh."""
    undone: set[int] = field(default_factory=set)
    """The places of the writes that were taken back."""
    places_taken: int = 0

    def take_place(self) -> int:
        """The next number in the one order of calls and events."""
        self.places_taken += 1
        return self.places_taken


def fits(milestone: AgentDoes, entry: Entry) -> bool:
    """Whether a call has the milestone's tool and arguments, whatever its time."""
    args = entry.args_by_tool.get(milestone.tool)
    if args is None:
        return False
    return all(accepts(wanted, args.get(name)) for name, wanted in milestone.args.items())


def is_forbidden_by(ban: Forbidden, entry: Entry) -> bool:
    """Whether a call has the tool and the arguments that are forbidden, whatever its time."""
    args = entry.args_by_tool.get(ban.tool)
    if args is None:
        return False
    return all(touches(forbidden, args.get(name)) for name, forbidden in ban.args.items())
