"""Tools that belong to no app. None of them is graded."""

import math
from typing import Annotated, Any

from pydantic import Field

from ...core.calls import ToolError
from ...core.clock import ticks
from .device import time_of_day
from .playing import TaskInPlay
from .tables import Change, Row, Table
from .tools import Page, read

MAX_WAIT_SECONDS = 3600
CHARS_PER_TOKEN = 4
Seconds = Annotated[float, Field(ge=0, le=MAX_WAIT_SECONDS)]


class System:
    """Thinking, waiting and taking back."""

    def __init__(self, task: TaskInPlay) -> None:
        self._task = task

    @read
    def think(self, text: str) -> str:
        """Reason in private. It changes nothing, but the clock runs while you think."""
        settings = self._task.settings
        self._task.thoughts += 1
        tokens = math.ceil(len(text) / CHARS_PER_TOKEN)
        self._task.spend(ticks(settings.think_seconds + tokens * settings.seconds_per_token))
        return "noted"

    @read
    def wait(self, seconds: Seconds) -> str:
        """Let time pass. You wake early, at once, if a notification or a message arrives."""
        was_woken = self._task.spend(ticks(seconds), wake=True)
        return "woken" if was_woken else "nothing arrived"

    @read
    def set_alarm(self, seconds: Seconds, text: Annotated[str, Field(max_length=200)] = "") -> str:
        """Get a notification this many seconds from now."""
        timeline = self._task.timeline
        tick = timeline.universe.now + ticks(seconds)
        timeline.at(tick, timeline.show, f"Alarm: {text}")
        return f"set for {time_of_day(tick)}"

    @read
    def dry_run(self, tool: str, args: dict[str, Any]) -> str:
        """See whether a tool would accept a call, without making it. This doesn't tell you
        whether the call is what the user wants."""
        self._task.rehearse(tool, args)
        return "the call would be accepted; nothing was changed"

    @read
    def undo(self, write: int | None = None) -> str:
        """Take back a write of this turn by its number; by default, the latest. An undone write
        doesn't count against you."""
        number = self._task.undo(write)
        return f"write {number} is undone"


class Notes:
    """The notebook. It outlasts tasks and universes, and holds only what the agent writes."""

    name = "notes"

    def __init__(self) -> None:
        self._journal: list[Change] = []
        self._notes = Table("note", salt=0, journal=self._journal, brief=("text",), order="-id")

    @read
    def write(self, text: Annotated[str, Field(max_length=1000)]) -> str:
        """Keep a note. Notes last from task to task."""
        if not text.strip():
            raise ToolError("the note is empty")
        key = f"{len(self._notes.rows):09}"  # Padded, so that keys sort in the order written.
        self._notes.put({"id": key, "text": text})
        self._journal.clear()  # Notes are never undone.
        return "kept"

    @read
    def read(self, query: str = "", page: Page = 1) -> Row:
        """Your notes, newest first: all of them, or those that hold every word of `query`."""
        return self._notes.search(query, page)
