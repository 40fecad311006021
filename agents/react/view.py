"""What a text agent may know of its env, beside the observations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...core.text_env import TokenBudget, ToolSchema


@dataclass
class EnvView:
    """What evaluation passes to ``bind``, and brings up to date before each ``predict``.

    It holds copies and no reference to the env, whose state includes the right answers.
    """

    world_seconds: float = 0.0
    """World time since the episode began."""
    position: int = 0
    """The place in its career of the task in play, from 0."""
    between_tasks: bool = False
    """Whether that task has ended, so that the next action only starts another."""
    succeeded: bool | None = None
    """Whether the last task to end succeeded."""
    notebook: bool = False
    """Whether the world has a notebook, so that the action between tasks may write in it."""
    schemas: Sequence[ToolSchema] = ()
    requests: Sequence[str] = ()
    budget: TokenBudget | None = None
    rewritten: str | None = None

    def tools(self) -> list[ToolSchema]:
        """The tools now on offer, each as ``name``, ``description`` and ``parameters``."""
        return list(self.schemas)

    def open_requests(self) -> list[str]:
        """The user's messages about work that hasn't been graded yet."""
        return list(self.requests)

    def token_budget(self) -> TokenBudget | None:
        """The tokens for this decision, or None if the env doesn't count thought."""
        return self.budget

    def rewritten_action(self) -> str | None:
        """What the env wants a model's history to show in place of the last action."""
        return self.rewritten

    @property
    def unwrapped(self) -> "EnvView":
        return self

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self, name)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"bind gets a view of the env's tools and time, which has no {name!r}. An agent that "
            "reads the env itself must declare reads_key = True, and is marked as simulated"
        )
