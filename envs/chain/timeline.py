"""What rendering remembers of a task. It keeps the latest moments only, so memory is constant."""

from collections import deque
from typing import NamedTuple

import numpy as np

from .events import Event

KEPT = 400


class ActionSpan(NamedTuple):
    """One action, with the time that the agent took to decide on it."""

    start: int
    end: int
    action: int
    step: int
    next_step: int
    banked: int


class Timeline:
    def __init__(self) -> None:
        self.spans: deque[ActionSpan] = deque(maxlen=KEPT)
        self.events: deque[tuple[int, Event]] = deque(maxlen=KEPT)

    def clear(self) -> None:
        self.spans.clear()
        self.events.clear()

    def event(self, now: int, event: Event) -> None:
        self.events.append((now, event))

    def action(self, action: int, state: np.void) -> None:
        """Add an action that has just ended."""
        last = self.spans[-1] if self.spans else None
        span = ActionSpan(
            start=last.end if last else 0,
            end=int(state["now"]),
            action=action,
            step=last.next_step if last else 0,
            next_step=int(state["step"]),
            banked=int(state["banked"]),
        )
        self.spans.append(span)
