"""A failed task in words, for a report."""

from ...core.text_env import FailedStep
from .kinds import GeneratedScenario
from .scenario import REPLY
from .task import Task
from .verifier import shown_call


def failed_request(task: Task) -> FailedStep:
    """Describe the subtask at which a failed task stopped.

    The request is as the user wrote it or, in a scenario of their own, all that they said in the
    turn. What the agent did is all its writes in that turn, which may serve other requests too.
    """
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
    return FailedStep(
        request,
        did=tuple(shown_call(write.call) for write in task.writes()),
        wanted=tuple(shown_call((each.tool, each.args)) for each in work or milestones),
    )
