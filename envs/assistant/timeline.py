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
from .device import clock
from .scenario import AgentDoes, Call, Event, Forbidden, Scenario, UserSays, When, WorldDoes
from .tools import Notice
from .universe import Universe
from .verifier import Entry, Log, fits

VERBOSITIES = ("low", "medium", "high")
USER, NOTIFICATION = "user", "notification"
_CLOCK = re.compile(r"\{clock\+(\d+)\}")

Line = tuple[int, str, str]
"""A tick, a kind and a text."""


class _Counter:
    """Stands in for ``itertools.count``, which can't be copied or pickled from Python 3.14."""

    value = 0

    def __next__(self) -> int:
        self.value += 1
        return self.value


class _Simulation(simpy.Environment):
    def __init__(self, start: int) -> None:
        super().__init__(start)
        self._eid = _Counter()  # type: ignore[assignment]


class Timeline:
    """One task's moving world. Callbacks are bound methods, so that copies are independent."""

    def __init__(
        self, scenario: Scenario, universe: Universe, verbosity: str, transcript: list[Line]
    ) -> None:
        self.scenario, self.universe, self.verbosity = scenario, universe, verbosity
        self.log = Log(universe.now)
        self.unseen: list[Line] = []
        self.due: dict[str, int] = {}
        """When each scheduled event will happen."""
        self._transcript = transcript
        self._simulation = _Simulation(universe.now)
        self._open: dict[str, AgentDoes] = {}
        self._watched: dict[str, When] = {}
        self._set_off: dict[int, str] = {}
        for event in scenario.events.values():
            if not event.after:
                self._arm(event)
        self._test_conditions()

    def at(self, tick: int, callback: Callable[[Any], None], value: Any = None) -> None:
        """Call ``callback(value)`` when the clock reaches ``tick``."""
        delay = tick - self._simulation.now
        simpy.Timeout(self._simulation, delay, (callback, value)).callbacks.append(self._ring)

    def advance(self, until: int, *, wake: bool = False) -> None:
        """Run to ``until`` or, with ``wake``, to the first tick with something to show."""
        simulation, universe = self._simulation, self.universe
        while True:
            if wake and self.unseen:
                until = universe.now
            if simulation.peek() > until:
                break
            simulation.step()
        universe.now = until

    def show(self, text: str, kind: str = NOTIFICATION) -> None:
        line = (self.universe.now, kind, text)
        self.unseen.append(line)
        self._transcript.append(line)

    def say(self, text: str) -> None:
        now = self.universe.now
        self.show(_CLOCK.sub(lambda found: clock(now + int(found[1]) * SECOND), text), USER)

    def announce(self, notice: Notice) -> None:
        detailed = self.verbosity == "high" and notice.detail
        self.show(f"{notice.headline}: {notice.detail}" if detailed else notice.headline)

    def record(self, call: Call, equivalent: Call | None, is_write: bool) -> AgentDoes | None:
        """Log a call. If it is an open milestone, set off its children and return it."""
        forms = dict([call, equivalent or call])
        entry = Entry(self.log.take_place(), self.universe.now, call, forms, is_write)
        self.log.calls.append(entry)
        if not is_write:
            return None
        met = next((event for event in self._open.values() if fits(event, entry)), None)
        if met:
            del self._open[met.name]
            self._set_off[entry.place] = met.name
            self._happened(met.name, entry.place)
        self._test_conditions()
        return met

    def close_turn(self, milestones: list[AgentDoes]) -> None:
        """Set off the children of milestones that the verifier accepted and ``record`` missed."""
        for event in milestones:
            if event.name not in self.log.events:
                self._open.pop(event.name, None)
                self._happened(event.name, self.log.calls[-1].place)

    def undo(self, place: int) -> None:
        """Strike out a write. What it set off is called back, unless some has happened already."""
        events = self.log.events
        self.log.undone.add(place)
        name = self._set_off.pop(place, "")
        children = self.scenario.children.get(name, ())
        if name and not any(child.name in events for child in children):
            del events[name]
            self._arm(self.scenario.events[name])
            for child in children:
                for pending in (self._open, self._watched, self.due):
                    pending.pop(child.name, None)
        self._test_conditions()

    def _ring(self, timeout: simpy.Event) -> None:
        self.universe.now = int(self._simulation.now)
        callback, value = timeout.value  # type: ignore[misc]
        callback(value)

    def _arm(self, event: Event) -> None:
        if isinstance(event, AgentDoes):
            self._open[event.name] = event
        elif isinstance(event, When):
            self._watched[event.name] = event
        elif not isinstance(event, Forbidden):
            # Events fall on whole seconds, so the times that the agent sees are exact.
            tick = -(-(self.universe.now + ticks(getattr(event, "delay", 0))) // SECOND) * SECOND
            self.due[event.name] = tick
            self.at(tick, self._fire, event)

    def _fire(self, event: UserSays | WorldDoes) -> None:
        if self.due.get(event.name) != self.universe.now:
            return  # The write that scheduled it was undone.
        del self.due[event.name]
        if isinstance(event, UserSays):
            self.say(event.text)
        else:
            app, _, method = event.method.partition(".")
            try:
                notice = getattr(self.universe[app], method)(**event.args)
            except ToolError:
                notice = None  # The agent removed what the event was about.
            if isinstance(notice, Notice) and self.verbosity != "low":
                self.announce(notice)
        self._happened(event.name, self.log.take_place())
        self._test_conditions()

    def _happened(self, name: str, place: int) -> None:
        events = self.log.events
        events[name] = (place, self.universe.now)
        for child in self.scenario.children.get(name, ()):
            if all(parent in events for parent in child.after):
                self._arm(child)

    def _test_conditions(self) -> None:
        while self._watched and (
            met := [name for name, event in self._watched.items() if event.test(self.universe)]
        ):
            for name in met:
                del self._watched[name]
                self._happened(name, self.log.take_place())
