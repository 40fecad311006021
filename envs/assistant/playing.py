"""A task in play, as the tools that act on the task itself see it.

``Task`` imports those tools, so they know it only by this protocol.
"""

from typing import Any, Protocol

from .scenario import Scenario, ScenarioTurn
from .timeline import ScenarioTimeline
from .universe import Universe


class TaskSettings(Protocol):
    seconds_per_token: float
    think_seconds: float
    expert: Any


class TaskInPlay(Protocol):
    """``Task`` describes each member."""

    scenario: Scenario
    universe: Universe
    timeline: ScenarioTimeline
    seeds: tuple[int, int]
    thoughts: int
    delegations: int
    call_was_lost: bool

    @property
    def settings(self) -> TaskSettings: ...

    @property
    def turn(self) -> ScenarioTurn: ...

    def call(self, action: object, expert: Any = None) -> str: ...

    def spend(self, duration: int, *, wake: bool = False) -> bool: ...

    def rehearse(self, name: str, args: dict[str, Any]) -> None: ...

    def undo(self, number: int | None) -> int: ...
