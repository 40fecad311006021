"""Taking back the writes of a turn."""

from typing import NamedTuple

from ...core.calls import ToolError
from .tables import Change, roll_back, still_stand
from .tools import WRITE, Tool


class MadeWrite(NamedTuple):
    number: int
    """What the agent knows it by."""
    tool: Tool
    place: int
    """What the log knows it by."""
    changes: list[Change]


class TurnWrites:
    """The writes of one turn that haven't been undone."""

    def __init__(self) -> None:
        self._by_number: dict[int, MadeWrite] = {}

    def add(self, number: int, tool: Tool, place: int, changes: list[Change]) -> None:
        self._by_number[number] = MadeWrite(number, tool, place, changes)

    def undoable_places(self) -> set[int]:
        return {write.place for write in self._by_number.values() if write.tool.kind == WRITE}

    def undo(self, number: int | None, app: str | None) -> MadeWrite:
        """Roll back a write, by default the latest. An expert reaches only those to its ``app``."""
        within_reach = [
            write.number
            for write in self._by_number.values()
            if app is None or write.tool.app == app
        ]
        if number is None and within_reach:
            number = within_reach[-1]
        if number is None or number not in within_reach:
            raise ToolError(f"there is no such write to undo. This turn's writes: {within_reach}")
        write = self._by_number[number]
        if write.tool.kind != WRITE:
            raise ToolError(f"write {number} ({write.tool.name}) can't be undone")
        if not still_stand(write.changes):
            raise ToolError(f"what write {number} changed has changed again since")
        roll_back(write.changes)
        del self._by_number[number]
        return write
