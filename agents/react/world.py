"""What ``React`` knows of its env, beside the observations."""

from typing import Any

import gymnasium as gym

from ...core.errors import LongTaskError
from ...core.text_env import (
    CountsThought,
    HasOpenRequests,
    HasTools,
    RewritesActions,
    TokenBudget,
    find_part,
)
from .context import Conversation
from .view import EnvView

_BETWEEN_TASKS = "A new task starts after your next action, which is ignored"
"""How the last line of a task's feedback begins in a career of one of our worlds."""


class KnownWorld:
    """Asks the env, or evaluation's view of it. With neither, it goes by the observations."""

    def __init__(self, env: Any) -> None:
        if isinstance(env, gym.Env) and not isinstance(env.action_space, gym.spaces.Text):
            env = None  # It will be wrapped in a text interface, and bound again.
        self._env = env

    @property
    def is_bound(self) -> bool:
        return self._env is not None

    def tools(self) -> list[Any]:
        """The tools' schemas as they are now: noise may rename them."""
        if self._env is None:
            raise LongTaskError(
                "react needs to know the env's tools: call agent.bind(env) with a text env, "
                'or set calls="json"'
            )
        part = find_part(self._env, HasTools)
        return [] if part is None else part.tools()

    def token_budget(self) -> TokenBudget | None:
        """The tokens for this decision, or None if the env doesn't count thought."""
        if isinstance(self._env, EnvView):
            return self._env.token_budget()
        part = find_part(self._env, CountsThought)
        return None if part is None else part.token_budget()

    def spend_tokens(self, tokens: int) -> None:
        """Tell the env of a decision's tokens, in a user's own loop. Evaluation does so itself."""
        part = find_part(self._env, CountsThought) if isinstance(self._env, gym.Env) else None
        if part is not None and tokens:
            part.spend_tokens(tokens)

    def rewritten_action(self) -> str | None:
        part = find_part(self._env, RewritesActions)
        return None if part is None else part.rewritten_action()

    def open_requests(self, state: Conversation, observation: str) -> tuple[str, ...]:
        """The passages that are still needed once this observation is heard."""
        if self._env is not None:
            part = find_part(self._env, HasOpenRequests)
            if part is None:  # Nothing says which part of the opening is needed, so all of it is.
                return state.requests or (observation,)
            return tuple(part.open_requests())

        # With no env to ask, keep each observation in which the user speaks, until the agent
        # replies.
        if state.requests and "\nUser" not in observation:
            return state.requests
        if '"user.reply' in state.action:
            return (observation,)
        return (*state.requests, observation)

    def is_between_tasks(self, observation: str) -> bool:
        """Whether a task of a career has ended, so that the next action only starts another."""
        announced = _last_line(observation).startswith(_BETWEEN_TASKS)
        if not isinstance(self._env, gym.Env):
            return getattr(self._env, "between_tasks", announced)
        if self._env.has_wrapper_attr("between_tasks"):
            return self._env.get_wrapper_attr("between_tasks")
        return announced

    def has_notebook(self, feedback: str) -> bool:
        """Whether the world takes a note of the agent's before the next task starts."""
        if isinstance(self._env, EnvView) and self._env.notebook:
            return True
        return _last_line(feedback).startswith(f"{_BETWEEN_TASKS}, unless")


def _last_line(text: str) -> str:
    return text.rpartition("\n")[2]
