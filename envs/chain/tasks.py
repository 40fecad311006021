"""Tasks that have ended, or are cut off, as columns of the episode record."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...core.clock import MINUTE, SECOND
from ...core.contract import Columns
from .actions import COST_PER_MINUTE, OPTIONS
from .memory_state import MemoryStore
from .state import CAUSE_NAMES, ENDED, Cause, Phase

if TYPE_CHECKING:
    import pyarrow as pa

_CORRECT = "correct"
OUTCOME_COLUMNS = ("success", "cause", "answer")
_COPIED = ("seed", "length", "actions", "thoughts", "interventions")


class TaskResults(NamedTuple):
    """``ENDED`` structs, and their recalls end to end if there was anything to remember."""

    ended: np.ndarray
    recalls: np.ndarray | None


def with_recalls(ended: np.ndarray, memories: MemoryStore) -> TaskResults:
    recalls = memories.recalls(ended) if len(memories.states) else None
    return TaskResults(ended, recalls)


def running(states: np.ndarray, slots: np.ndarray, memories: MemoryStore) -> TaskResults:
    """The tasks in play in these slots of ``STATE`` structs, or of blocks of them."""

    def field(name: str) -> np.ndarray:
        return states[name].ravel()[slots]

    tasks = np.zeros(len(slots), ENDED)
    for name in (*_COPIED, "task", "position", "recalls"):
        tasks[name] = field(name)
    tasks["slot"] = slots
    tasks["ticks"] = field("now")
    # Unbanked steps count neither way. A mistake among them might yet be repaired, so counting
    # only the right ones would flatter the agent.
    banked = field("banked")
    mistake = field("mistake")  # The first wrong step that is not repaired, or -1.
    tasks["progress"] = np.where(mistake < 0, banked, np.minimum(banked, mistake))
    in_play = (field("phase") == Phase.WORKING.value) & (tasks["actions"] > 0)
    return with_recalls(tasks[in_play], memories)


def join(parts: list[np.ndarray]) -> np.ndarray:
    """Concatenate structs as bytes: NumPy would copy them field by field."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


def record_columns(parts: list[TaskResults], career: bool, has_depth: bool) -> Columns:
    """These tasks as columns of the episode record, with each one's ``slot``."""
    import pyarrow as pa

    ended = join([part.ended for part in parts])
    columns: Columns = {name: ended[name] for name in (*_COPIED, "progress", "slot")}
    if career:
        columns["position"] = ended["position"]
    columns["task_id"] = ended["task"]
    columns["success"] = ended["cause"] == Cause.SUCCESS
    columns["cause"] = pa.array(CAUSE_NAMES).take(ended["cause"])
    columns["world_seconds"] = ended["ticks"] / SECOND
    columns["cost"] = ended["ticks"] * (COST_PER_MINUTE / MINUTE)
    columns["answer"] = _answers(ended, columns["cause"])
    columns["target"] = pa.repeat(_CORRECT, len(ended))
    logs = [part.recalls for part in parts if part.recalls is not None]
    if logs:
        columns |= _recall_columns(join(logs), ended["recalls"], has_depth)
    return columns


def _answers(ended: np.ndarray, causes: "pa.Array") -> "pa.Array":
    """The first mistake that stayed, as "step:option", or else how the task ended.

    With these, repeats of a task show whether an agent fails in one way or in many.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    steps = pa.array(ended["progress"]).cast("string")
    options = pa.array(ended["mistake_option"]).cast("string")
    mistakes = pc.binary_join_element_wise(steps, options, ":")
    endings = pc.if_else(ended["cause"] == Cause.SUCCESS, _CORRECT, causes)
    return pc.if_else(ended["mistake_option"] >= 0, mistakes, endings)


def _recall_columns(recalls: np.ndarray, counts: np.ndarray, has_depth: bool) -> Columns:
    """Cut the recalls into a list for each task."""
    import pyarrow as pa

    items = {
        "recall_ages": recalls["age"].copy(),
        "recall_loads": recalls["load"].copy(),
        "recall_misses": pa.array(recalls["missed"].copy(), mask=~recalls["answered"]),
    }
    if has_depth:
        items["recall_depths"] = recalls["depth"].copy()
    edges = pa.array(np.append(0, counts.cumsum()), pa.int32())
    columns = {name: pa.ListArray.from_arrays(edges, values) for name, values in items.items()}
    columns["recall_chance"] = np.full(len(counts), 1 - 1 / OPTIONS)
    return columns
