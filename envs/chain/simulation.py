"""The SimPy clock of the single env, and what a user's process can do to the world."""

from collections.abc import Callable, Generator
from typing import Any

import numpy as np
import simpy

from ...core.clock import SECOND, ticks
from ...core.errors import number
from ...core.jit import kernel
from .events import Event, change_requirement, fire, notify, reschedule, send_request
from .state import NEVER, Cause
from .timeline import Timeline

Process = Callable[["Simulation"], Generator[simpy.Event, Any, Any]]
_NO_EVENT = -1


class Simulation(simpy.Environment):
    """One task's world: a SimPy environment whose time is in whole milliseconds.

    A process that you attach gets this as its argument, and may use all of SimPy on it.
    """

    def __init__(
        self, state: np.ndarray, params: np.ndarray, timeline: Timeline | None = None
    ) -> None:
        self._state = state
        self._params = params
        self._timeline = timeline
        self._alarm_at = NEVER
        self._changes = 0
        super().__init__(state["now"].item())
        self._set_alarm()

    @property
    def seconds(self) -> float:
        """World time since the task began."""
        return self.now / SECOND

    @property
    def steps_done(self) -> int:
        """How many steps the agent has done, right or wrong."""
        return self._state["step"].item()

    def sleep(self, seconds: float) -> simpy.Timeout:
        """An event to ``yield``, which happens after this much world time."""
        return self.timeout(ticks(number("seconds", seconds, 0, 1e12)))

    def change_requirement(self) -> None:
        """Move the current step's right option, and notify the agent."""
        self._changes += 1
        self._cause(Event.CHANGE, self._changes)

    def request(self, seconds: float) -> None:
        """Send an urgent request, which fails the task unless it is read within ``seconds``."""
        self._cause(Event.REQUEST, ticks(number("seconds", seconds, 0, 1e12)))

    def notify(self) -> None:
        """Send a notification that doesn't matter."""
        self._cause(Event.DISTRACTOR, 0)

    def _run_until(self, until: int) -> None:
        """Run all events up to and at ``until``. One may end the action, or the task, sooner."""
        while self.peek() <= until:
            self.step()
            until = self._state["until"].item()
        self._now = until

    def _cause(self, event: Event, argument: int) -> None:
        """Let a user's event happen now. ``argument`` is as for ``_inject``."""
        _inject(self._state, int(self.now), event.value, argument)
        self._note(event)
        self._set_alarm()

    def _set_alarm(self) -> None:
        """Have SimPy wake the rules when their next event is due."""
        due = self._state["next_due"].item()
        if due < self._alarm_at:
            self._alarm_at = due
            self.timeout(due - self.now).callbacks.append(self._ring)

    def _ring(self, _: simpy.Event) -> None:
        """Fire every event that is due when the alarm rings, and set the next alarm."""
        if self._alarm_at <= self.now:
            self._alarm_at = NEVER
        event = _fire_due(self._state, self._params, int(self.now))
        while event != _NO_EVENT:
            self._note(event)
            event = _fire_due(self._state, self._params, int(self.now))
        self._set_alarm()

    def _note(self, event: int) -> None:
        if self._timeline is not None and event != Event.END:
            self._timeline.event(int(self.now), Event(event))


@kernel
def _fire_due(states: np.ndarray, params_array: np.ndarray, now: int) -> int:
    """Let the next event happen if it is due, and return which it was."""
    if states[0].next_due > now:
        return _NO_EVENT
    return fire(states[0], params_array[0])


@kernel
def _inject(states: np.ndarray, now: int, event: int, argument: int) -> None:
    """Let a user's event happen. ``argument`` numbers a change, or is a request's ticks."""
    state = states[0]
    if state.cause != Cause.RUNNING:
        return
    state.now = now
    if event == Event.CHANGE:
        change_requirement(state, 1, argument)
    elif event == Event.REQUEST:
        send_request(state, argument)
    else:
        notify(state)
    reschedule(state)
