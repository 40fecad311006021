"""A failed task in words, for a report."""

from typing import NamedTuple

from .kinds import GeneratedScenario
from .scenario import REPLY
from .task import Task
from .verifier import shown_call


class FailedRequest(NamedTuple):
    """The first request that a task failed on."""

    request: str
    """As the user wrote it. In a scenario of the user's own, all that they said in the turn."""
    did: tuple[str, ...]
    """The agent's writes in that turn, which may serve other requests of the message too."""
    wanted: tuple[str, ...]
    """The writes that the request wanted."""


def failed_request(task: Task) -> FailedRequest:
    """Describe the subtask at which a failed task stopped."""
    subtask = task.progress
    request = "\n".join(task.messages())
    if isinstance(task.scenario, GeneratedScenario):
        numbered = [line for line in request.splitlines() if line.startswith(f"#{subtask + 1}. ")]
        request = "\n".join(numbered) or request
    milestones = [
        milestone
        for milestone in task.turn.milestones
        if task.scenario.subtask_of[milestone.name] == subtask
    ]
    # A bare reply is wanted of every turn, so it is worth naming only where nothing else is.
    work = [milestone for milestone in milestones if milestone.tool != REPLY or milestone.args]
    return FailedRequest(
        request,
        did=tuple(shown_call(write.call) for write in task.writes()),
        wanted=tuple(shown_call((each.tool, each.args)) for each in work or milestones),
    )
