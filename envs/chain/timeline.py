"""What rendering remembers of a task. It keeps the latest moments only, so memory is constant."""

from collections import deque
from typing import NamedTuple

from .events import Event
from .state import Record

KEPT = 400


class Span(NamedTuple):
    """One action, with the time that the agent took to decide on it."""

    start: int
    end: int
    action: int
    step: int
    next_step: int
    banked: int


class Timeline:
    def __init__(self) -> None:
        self.spans: deque[Span] = deque(maxlen=KEPT)
        self.events: deque[tuple[int, Event]] = deque(maxlen=KEPT)

    def clear(self) -> None:
        self.spans.clear()
        self.events.clear()

    def event(self, now: int, event: Event) -> None:
        self.events.append((now, event))

    def action(self, action: int, s: Record) -> None:
        start, step = (self.spans[-1].end, self.spans[-1].next_step) if self.spans else (0, 0)
        self.spans.append(
            Span(start, int(s["now"]), action, step, int(s["step"]), int(s["banked"]))
        )
