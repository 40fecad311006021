"""Tasks that have ended, or are cut off, as columns of the episode record."""

from typing import Any, NamedTuple

import numpy as np

from ...core.clock import MINUTE, SECOND
from .actions import COST_PER_MINUTE, OPTIONS
from .memory import Memories
from .state import CAUSE_NAMES, ENDED, Cause, Phase

OUTCOME_COLUMNS = ("success", "cause", "answer")
_COPIED = ("seed", "length", "actions", "thoughts", "interventions")


class Tasks(NamedTuple):
    """``ENDED`` records, and their recalls in a row if there was anything to remember."""

    ended: np.ndarray
    recalls: np.ndarray | None


def with_recalls(ended: np.ndarray, memories: Memories) -> Tasks:
    return Tasks(ended, memories.recalls(ended) if len(memories.states) else None)


def running(states: np.ndarray, slots: np.ndarray, memories: Memories) -> Tasks:
    """The tasks in play in these slots of ``STATE`` records, or of blocks of them."""

    def field(name: str) -> np.ndarray:
        return states[name].ravel()[slots]

    tasks = np.zeros(len(slots), ENDED)
    for name in (*_COPIED, "task", "position", "recalls"):
        tasks[name] = field(name)
    tasks["slot"], tasks["ticks"] = slots, field("now")
    # Unbanked steps count neither way. A mistake among them might yet be repaired, so counting
    # only the right ones would flatter the agent.
    banked, mistake = field("banked"), field("mistake")
    tasks["progress"] = np.where(mistake < 0, banked, np.minimum(banked, mistake))
    in_play = (field("phase") == Phase.WORKING.value) & (tasks["actions"] > 0)
    return with_recalls(tasks[in_play], memories)


def join(parts: list[np.ndarray]) -> np.ndarray:
    """Concatenate records as bytes: NumPy would copy them field by field."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


def record_columns(parts: list[Tasks], career: bool) -> dict[str, Any]:
    """The columns, and each task's ``slot``.

    ``answer`` names the first mistake that stayed, as "step:option", so that repeats of a task
    show whether an agent fails in one way or in many.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    ended = join([part.ended for part in parts])
    success = ended["cause"] == Cause.SUCCESS
    mistaken = ended["mistake_option"] >= 0
    causes = pa.array(CAUSE_NAMES).take(ended["cause"])
    step, option = (pa.array(ended[name]).cast("string") for name in ("progress", "mistake_option"))
    other = pc.if_else(success, "correct", causes)
    columns = {
        **{name: ended[name] for name in (*_COPIED, "progress", "slot") + ("position",) * career},
        "task_id": ended["task"],
        "success": success,
        "cause": causes,
        "world_seconds": ended["ticks"] / SECOND,
        "cost": ended["ticks"] * (COST_PER_MINUTE / MINUTE),
        "answer": pc.if_else(mistaken, pc.binary_join_element_wise(step, option, ":"), other),
        "target": pa.repeat("correct", len(ended)),
    }
    if logs := [part.recalls for part in parts if part.recalls is not None]:
        recalls = join(logs)
        edges = pa.array(np.append(0, ended["recalls"].cumsum()), pa.int32())
        items = {
            "recall_ages": recalls["age"].copy(),
            "recall_loads": recalls["load"].copy(),
            "recall_misses": pa.array(recalls["missed"].copy(), mask=~recalls["answered"]),
        }
        for name, values in items.items():
            columns[name] = pa.ListArray.from_arrays(edges, values)
        columns["recall_chance"] = np.full(len(ended), 1 - 1 / OPTIONS)
    return columns
