"""What stands between a shard and its agent: a limit on each decision, and blame for its errors."""

import copy
import functools
from typing import Any

from ..agents.protocol import Agent, AgentCrashed
from ..agents.react.billing import ModelError
from ..agents.react.faults import service_fault
from ..core.awaiting import awaited
from ..core.errors import LongTaskError
from ..core.secrets import redact
from .worker import time_limit

_LONGEST_REASON = 500


def describe(error: BaseException) -> str:
    """An error in one line, fit for the run folder."""
    speaks_for_itself = isinstance(error, LongTaskError | ModelError | AgentCrashed)
    text = str(error) if speaks_for_itself else f"{type(error).__name__}: {error}"
    return " ".join(redact(text).split())[:_LONGEST_REASON]


class GuardedAgent:
    """An agent with a limit on each decision.

    If ``lenient``, an exception costs only its episode: a service's fault is an outage, and any
    other fails the task.
    """

    def __init__(
        self, agent: Agent, seconds: float, lenient: bool, episode: int | None = None
    ) -> None:
        self.agent = agent
        self._terms = (seconds, lenient, episode)

        @functools.wraps(agent.predict)  # The signature says whether it takes masks.
        def predict(*arguments: Any, **keywords: Any) -> Any:
            with time_limit(seconds, episode):
                try:
                    return awaited(agent.predict(*arguments, **keywords))
                except (Exception, SystemExit) as error:
                    if not lenient or isinstance(error, ModelError):
                        raise
                    fault = service_fault(error)
                    if fault == "refused":  # A bad key or a bad prompt: nobody knows whose fault.
                        raise
                    blamed = ModelError if fault == "passing" else AgentCrashed
                    raise blamed(describe(error)) from None

        self.predict = predict

    def __getattr__(self, name: str) -> Any:
        return getattr(self.agent, name)

    def __copy__(self) -> "GuardedAgent":
        return GuardedAgent(copy.copy(self.agent), *self._terms)
