"""Runs a scenario's events on SimPy, and keeps the log.

Ties have one order: what was scheduled first happens first, and everything due at a tick happens
before a call that takes effect at that tick.
"""

import re
from collections.abc import Callable
from typing import Any

import simpy

from ...core.calls import ToolError
from ...core.clock import SECOND, ticks
from ...core.simulation import CopyableEnvironment
from .device import time_of_day
from .log import Entry, Moment, PlayLog, fits
from .scenario import AgentDoes, Call, Scenario, ScenarioEvent, UserSays, When, WorldDoes
from .tools import Notice
from .universe import Universe

VERBOSITIES = ("low", "medium", "high")
USER = "user"
NOTIFICATION = "notification"
_CLOCK_FIELD = re.compile(r"\{clock\+(\d+)\}")

Line = tuple[int, str, str]
"""A line of the transcript: a tick, a kind and a text."""


def next_whole_second(tick: int) -> int:
    """The first tick, from this one on, at which a second begins."""
    return (tick + SECOND - 1) // SECOND * SECOND


class ScenarioTimeline:
    """One task's moving world. Callbacks are bound methods, so that copies are independent.

    An event is *armed* once all its parents have happened. A message or a change in the world is
    then due, a condition is watched, and a milestone is open.
    """

    def __init__(
        self, scenario: Scenario, universe: Universe, verbosity: str, transcript: list[Line]
    ) -> None:
        self.scenario = scenario
        self.universe = universe
        self.verbosity = verbosity
        self.log = PlayLog(universe.now)
        self.unseen: list[Line] = []
        """What the agent's next observation will show."""
        self.due: dict[str, int] = {}
        """The tick at which each scheduled event will happen."""
        self._open: dict[str, AgentDoes] = {}
        self._watched: dict[str, When] = {}
        self._milestone_met_by: dict[int, str] = {}
        """From a write's place in the log to the name of the milestone that it met."""
        self._transcript = transcript
        self._simulation = CopyableEnvironment(universe.now)
        for event in scenario.events.values():
            if not event.after:
                self._arm(event)
        self._test_conditions()

    def at(self, tick: int, callback: Callable[[Any], None], value: object = None) -> None:
        """Call ``callback(value)`` when the clock reaches ``tick``."""
        timeout = simpy.Timeout(self._simulation, tick - self._simulation.now, (callback, value))
        timeout.callbacks.append(self._run_callback)

    def advance(self, until: int, *, wake: bool = False) -> None:
        """Run to ``until`` or, with ``wake``, to the first tick with something to show."""
        while True:
            if wake and self.unseen:
                until = self.universe.now  # What else is due at this tick still happens.
            if self._simulation.peek() > until:
                break
            self._simulation.step()
        self.universe.now = until

    def show(self, text: str, kind: str = NOTIFICATION) -> None:
        """Put a line in the agent's next observation, and in the transcript."""
        line = (self.universe.now, kind, text)
        self.unseen.append(line)
        self._transcript.append(line)

    def say(self, text: str) -> None:
        """Show the user's words, with each ``{clock+N}`` as the time N seconds from now."""

        def time_named(clock_field: re.Match[str]) -> str:
            return time_of_day(self.universe.now + int(clock_field[1]) * SECOND)

        self.show(_CLOCK_FIELD.sub(time_named, text), USER)

    def announce(self, notice: Notice) -> None:
        """Show an app's notice, in as much detail as the verbosity allows."""
        if self.verbosity == "high" and notice.detail:
            self.show(f"{notice.headline}: {notice.detail}")
        else:
            self.show(notice.headline)

    def record(self, call: Call, equivalent: Call | None, *, is_write: bool) -> AgentDoes | None:
        """Log a call. If it meets an open milestone, set off that one's children and return it."""
        # If both have the same tool, the equivalent's arguments are the ones that are graded.
        args_by_tool = dict([call, equivalent] if equivalent else [call])
        entry = Entry(self.log.take_place(), self.universe.now, call, args_by_tool, is_write)
        self.log.calls.append(entry)
        if not is_write:
            return None
        met = next((milestone for milestone in self._open.values() if fits(milestone, entry)), None)
        if met:
            del self._open[met.name]
            self._milestone_met_by[entry.place] = met.name
            self._happened(met.name, entry.place)
        self._test_conditions()
        return met

    def close_turn(self, milestones: list[AgentDoes]) -> None:
        """Set off the children of milestones that the verifier accepted and ``record`` missed."""
        for milestone in milestones:
            if milestone.name not in self.log.events:
                self._open.pop(milestone.name, None)
                self._happened(milestone.name, self.log.calls[-1].place)

    def undo(self, place: int) -> None:
        """Strike out a write, and reopen the milestone that it met, if that is still possible."""
        self.log.undone.add(place)
        milestone_name = self._milestone_met_by.pop(place, None)
        if milestone_name is not None:
            self._reopen(milestone_name)
        self._test_conditions()

    def _reopen(self, milestone_name: str) -> None:
        """Open a milestone again and disarm its children, unless one has happened already."""
        children = self.scenario.children.get(milestone_name, ())
        if any(child.name in self.log.events for child in children):
            return
        del self.log.events[milestone_name]
        self._arm(self.scenario.events[milestone_name])
        for child in children:
            self._open.pop(child.name, None)
            self._watched.pop(child.name, None)
            self.due.pop(child.name, None)

    def _run_callback(self, timeout: simpy.Event) -> None:
        """Set the world's clock to SimPy's, and make the call that ``at`` scheduled."""
        self.universe.now = int(self._simulation.now)
        callback, value = timeout.value  # type: ignore[misc]
        callback(value)

    def _arm(self, event: ScenarioEvent) -> None:
        if isinstance(event, AgentDoes):
            self._open[event.name] = event
        elif isinstance(event, When):
            self._watched[event.name] = event
        elif isinstance(event, UserSays | WorldDoes):
            # Events fall on whole seconds, so the times that the agent sees are exact.
            tick = next_whole_second(self.universe.now + ticks(event.delay))
            self.due[event.name] = tick
            self.at(tick, self._fire, event)

    def _fire(self, event: UserSays | WorldDoes) -> None:
        """Deliver a message or a change in the world that has fallen due."""
        if self.due.get(event.name) != self.universe.now:
            return  # The write that scheduled it was undone.
        del self.due[event.name]
        if isinstance(event, UserSays):
            self.say(event.text)
        else:
            self._change_world(event)
        self._happened(event.name, self.log.take_place())
        self._test_conditions()

    def _change_world(self, event: WorldDoes) -> None:
        app, _, method = event.method.partition(".")
        try:
            notice = getattr(self.universe[app], method)(**event.args)
        except ToolError:
            return  # The agent removed what the event was about.
        if isinstance(notice, Notice) and self.verbosity != "low":
            self.announce(notice)

    def _happened(self, name: str, place: int) -> None:
        """Log an event, and arm each child whose parents have now all happened."""
        happened = self.log.events
        happened[name] = Moment(place, self.universe.now)
        for child in self.scenario.children.get(name, ()):
            if all(parent in happened for parent in child.after):
                self._arm(child)

    def _test_conditions(self) -> None:
        """Let each watched condition that holds happen. One may arm another that holds too."""
        while self._watched:
            met = [name for name, event in self._watched.items() if event.test(self.universe)]
            if not met:
                return
            for name in met:
                del self._watched[name]
                self._happened(name, self.log.take_place())
