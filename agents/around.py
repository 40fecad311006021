"""What agents that play another agent have in common."""

import copy
from typing import Any, Self

from .protocol import Agent

_FORWARDED = (
    "set_random_seed",
    "select_state",
    "bind",
    "reads_text",
    "reads_key",
    "uses_notebook",
    "decision_seconds",
    "prompt_form",
)


class AroundAgent:
    """An agent with another inside, as ``agent``."""

    agent: Agent

    def __getattr__(self, name: str) -> Any:
        """Its optional parts are those of the agent inside."""
        if name in _FORWARDED:
            return getattr(self.agent, name)
        raise AttributeError(name)

    def __copy__(self) -> Self:
        """A shallow copy that has its own shallow copy of the agent."""
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self))
        duplicate.agent = copy.copy(self.agent)
        return duplicate
