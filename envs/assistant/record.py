"""A task's row in the episode record."""

from collections.abc import Sequence
from typing import Any

from ...core.clock import SECOND
from ...core.contract import Columns
from .kinds import GeneratedScenario, Recall
from .task import Task
from .verifier import Verdict, target

TaskRow = dict[str, Any]

_COLUMNS = (
    "task_id",
    "seed",
    "length",
    "success",
    "progress",
    "cause",
    "actions",
    "thoughts",
    "interventions",
    "world_seconds",
    "cost",
    "position",
    "answer",
    "target",
    "kind",
)
RECALL_COLUMNS = ("recall_ages", "recall_loads", "recall_misses", "recall_chance")


def task_row(
    task: Task, content_seed: int, progress: int, verdict: Verdict | None, recalls: Sequence[Recall]
) -> TaskRow:
    """The task's row of the episode record. With no verdict, its outcome is null."""
    scenario = task.scenario
    seed, position = task.seeds
    task_id = f"{task.settings.family()}-{scenario.length}-{content_seed}"
    failed_kind = None
    if verdict and not verdict.success and isinstance(scenario, GeneratedScenario):
        failed_kind = scenario.kinds[progress]
    return {
        "task_id": f"{task_id}-{position}" if task.is_in_career else task_id,
        "seed": seed,
        "length": scenario.length,
        "success": verdict.success if verdict else None,
        "progress": progress,
        "cause": verdict.cause if verdict else None,
        "actions": task.actions,
        "thoughts": task.thoughts,
        "interventions": task.interventions,
        "world_seconds": (task.universe.now - task.start) / SECOND,
        "cost": 0.0,
        "position": position if task.is_in_career else None,
        "answer": verdict.answer if verdict else None,
        "target": target(scenario),
        "kind": failed_kind,
        "recall_ages": [recall.age_chars for recall in recalls],
        "recall_loads": [recall.load for recall in recalls],
        "recall_misses": [recall.missed for recall in recalls],
        "recall_chance": 1.0,  # A guess at six digits is as good as none.
    }


def as_columns(rows: Sequence[TaskRow], *, with_recalls: bool) -> Columns:
    names = (*_COLUMNS, *RECALL_COLUMNS) if with_recalls else _COLUMNS
    return {name: [row[name] for row in rows] for name in names}
