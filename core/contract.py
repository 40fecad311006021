"""What longtask asks of an env, and the optional parts that an env may offer.

``docs/contract.md`` states each clause. ``core.traits`` has what an env declares, and
``core.text_env`` the parts that only text envs have.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from .conditions import Conditions
from .errors import CannotMeasure, LongTaskError, number, plain, whole_number
from .traits import AnyEnv, declared_traits

Info = dict[str, Any]
Columns = dict[str, Any]
"""Columns of the episode record. Each value is a sequence with one item for each task."""

TASK_KEYS = ("is_success", "task_length", "progress", "cause")
RECALL_KEYS = ("recall_ages", "recall_misses", "recall_loads", "recall_depths", "recall_chance")
_RECALL_SCALES = ("recall_ages", "recall_loads", "recall_depths")
MAX_LENGTH = 2**31 - 1
MAX_STEPS = 50_000
"""In an episode of an env that states neither a time limit nor the length of its tasks."""
CENSORED = "censored"
UNREPORTED = "unreported"
"""The ``cause`` of a task that failed because the env never gave the key that marks success."""
NO_SUCCESS = 'it reports no success, as its last info has no "is_success"'
_RESERVED_CAUSES = ("success", CENSORED, "error")
_PROGRESS_FIX = "Give the steps done right, not a share or a percentage, or leave the key out"


class BrokenContract(CannotMeasure):
    """An env that breaks a clause of the contract."""


def broken(clause: str, reason: str) -> BrokenContract:
    return BrokenContract(f'the env breaks the contract\'s clause "{clause}": {reason}')


@runtime_checkable
class EnforcesConditions(Protocol):
    """An unwrapped env that enforces the conditions in its ``traits.enforces`` itself."""

    conditions: Conditions

    def impose(self, conditions: Conditions) -> None:
        """Replace the conditions, and the spaces with them. A ``reset`` must follow."""


@runtime_checkable
class KeepsRecords(Protocol):
    """An unwrapped env that knows more of its tasks than it shows an agent."""

    def finished_tasks(self) -> Columns:
        """The tasks that the last ``step`` ended. The caller adds ``agent`` and ``env``."""

    def running_tasks(self) -> Columns:
        """The task in play. ``progress`` counts the steps in which a mistake would have shown."""


@runtime_checkable
class KeepsBatchRecords(Protocol):
    """``KeepsRecords`` for a vector env. Its columns include each task's ``slot``."""

    def finished_tasks(self) -> Columns:
        """The tasks that the last ``step`` ended."""

    def running_tasks(self, slots: np.ndarray) -> Columns:
        """The tasks in play in these slots."""

    def last_tasks(self) -> Any:
        """What ``finished_tasks`` would give, in any form that is cheap to keep."""

    def task_columns(self, parts: list[Any]) -> Columns:
        """The columns of many results of ``last_tasks``, made at once."""


@runtime_checkable
class RestartsSlots(Protocol):
    """A vector env that enforces every condition, and can be played without making any info.

    It is used with ``KeepsBatchRecords``, where there is no ``max_episode_steps``.
    """

    def advance(self, actions: Any) -> tuple[np.ndarray, np.ndarray]:
        """A ``step`` that returns only the observations and ``terminated``."""

    def restart(
        self, slots: np.ndarray, seeds: np.ndarray, tasks: np.ndarray, observations: np.ndarray
    ) -> None:
        """Begin an episode in each of these slots, whose own have just ended.

        Their rows are written into ``observations``, which the last step returned.
        """


def keeps_records(env: AnyEnv) -> bool:
    """Whether the env offers ``KeepsRecords``. Without traits, such names may mean anything."""
    return declared_traits(env) is not None and isinstance(env.unwrapped, KeepsRecords)


def as_rows(columns: Columns) -> list[dict[str, Any]]:
    """A dict of plain values for each row. Columns may be lists, or arrays of NumPy or Arrow."""
    lists = [
        column.to_pylist() if hasattr(column, "to_pylist") else plain(column)
        for column in columns.values()
    ]
    return [dict(zip(columns, values, strict=True)) for values in zip(*lists, strict=True)]


def outcome(info: Mapping[str, Any], terminated: bool, steps: int | None = None) -> Info:
    """The ``TASK_KEYS`` of a task that has ended, checked. A censored one has no ``is_success``.

    Args:
        info: The task's last info.
        terminated: Otherwise it was truncated.
        steps: The steps played. None for an env that keeps records, whose own limits end a task
            with an outcome, so that any other end is a cut.
    """
    counts = task_counts(info)
    cause = plain(info.get("cause"))
    reported = info.get("is_success") is not None

    if reported and truth("info['is_success']", info["is_success"]):
        if steps is not None:
            _check_all_done(counts, steps)
        if "task_length" in counts:
            counts["progress"] = counts["task_length"]
        return counts | {"is_success": True, "cause": "success"}

    if steps is not None:
        _check_progress(counts, "the steps played", steps)
    # With no word from the env, only a truncation is allowed. It is a cut or else a failure.
    if not reported:
        if steps is None or cause == CENSORED:
            return counts | {"cause": CENSORED}
        if terminated:
            fix = "Name a rule, as in --success survived or AsTask(env, 'survived')"
            raise broken("success", f"{NO_SUCCESS}. {fix}")
        if _had_no_time_to_finish(counts, steps):
            return counts | {"cause": CENSORED}
        cause = "timeout" if "progress" in counts else UNREPORTED

    # A failure keeps its cause, unless the record gives that word another meaning.
    if not isinstance(cause, str) or cause in _RESERVED_CAUSES:
        cause = "failure" if terminated else "timeout"
    return counts | {"is_success": False, "cause": cause}


def task_counts(info: Mapping[str, Any]) -> Info:
    """Whichever of ``task_length`` and ``progress`` the info has, checked."""
    counts = {}
    if info.get("progress") is not None:
        counts["progress"] = _count("progress", "progress", info["progress"], 0, MAX_LENGTH)
    if info.get("task_length") is not None:
        counts["task_length"] = _count("length", "task_length", info["task_length"], 1, MAX_LENGTH)
        _check_progress(counts, "the task's length", counts["task_length"])
    return counts


def truth(name: str, value: Any) -> bool:
    """A flag of success, which may be a bool, 0 or 1, or an array that holds one of them."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if np.ndim(value) or value not in (0, 1):
        raise broken("success", f"{name} must be true or false; got {value!r:.80}")
    return bool(value)


def recalls(info: Mapping[str, Any]) -> Info:
    """Whichever of the ``RECALL_KEYS`` a task's last info has, checked."""
    given = {key: plain(info[key]) for key in RECALL_KEYS if info.get(key) is not None}
    if not given:
        return {}

    # The lists must be there, and of one length.
    for key in ("recall_ages", "recall_misses"):
        if key not in given:
            raise broken("recalls", f"it gives {', '.join(given)} but no {key}. Give both lists")
    for key in (*_RECALL_SCALES, "recall_misses"):
        if key not in given:
            continue
        items = given[key]
        if not isinstance(items, list | tuple):
            raise broken("recalls", f"info[{key!r}] must be a list; got {items!r:.80}")
        if len(items) != len(given["recall_ages"]):
            raise broken("recalls", f"info[{key!r}] must have an item for each of recall_ages")

    checked: Info = {"recall_misses": _misses(given["recall_misses"])}
    for key in _RECALL_SCALES:
        if key in given:
            checked[key] = [_count("recalls", key, item, 0, MAX_LENGTH) for item in given[key]]
    if "recall_chance" in given:
        try:
            chance = number("info['recall_chance']", given["recall_chance"], 0, 1, above=True)
        except LongTaskError as error:
            raise broken("recalls", f"{error}. It is the miss rate of a guess") from None
        checked["recall_chance"] = chance
    return checked


def step_verdict(info: Mapping[str, Any]) -> Info:
    """What a step's info adds to each list of graded steps in the record, checked.

    It is empty unless the step was graded in a task that goes on after a mistake.
    """
    mistake = plain(info.get("step_mistake"))
    if mistake is None:
        return {}
    if mistake not in (0, 1):
        problem = f"info['step_mistake'] must be true or false; got {mistake!r:.80}"
        raise broken("graded steps", problem)
    cause = plain(info.get("step_cause"))
    if not isinstance(cause, str) or cause in _RESERVED_CAUSES:
        cause = "failure"
    planted = _count("graded steps", "step_planted", info.get("step_planted", 0), 0, MAX_LENGTH)
    return {
        "step_mistakes": bool(mistake),
        "step_causes": cause if mistake else None,
        "step_planted": planted,
    }


def _misses(items: Sequence[Any]) -> list[bool | None]:
    if any(item not in (0, 1, None) for item in items):
        raise broken(
            "recalls",
            "each of info['recall_misses'] must be true, false, or None if it was never answered",
        )
    return [None if item is None else bool(item) for item in items]


def _count(clause: str, key: str, value: Any, low: int, high: int) -> int:
    """``info[key]`` as a whole number in this range. Any other value breaks the ``clause``."""
    value = plain(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    try:
        return whole_number(f"info[{key!r}]", value, low, high)
    except LongTaskError as error:
        fix = f". {_PROGRESS_FIX}" if key == "progress" else ""
        raise broken(clause, f"{error}{fix}") from None


def _had_no_time_to_finish(counts: Info, steps: int) -> bool:
    """Whether no agent could have finished before the truncation, so that it is only a cut."""
    if "progress" not in counts:
        return False
    if "task_length" in counts:
        return steps < counts["task_length"]
    return counts["progress"] == steps


def _check_progress(counts: Info, name: str, limit: int) -> None:
    if counts.get("progress", 0) > limit:
        found = f"is {counts['progress']:,}, which is more than {name} ({limit:,})"
        raise broken("progress", f"info['progress'] {found}. {_PROGRESS_FIX}")


def _check_all_done(counts: Info, steps: int) -> None:
    """Refuse a success whose progress falls short, as it is credited with its whole length."""
    if "task_length" not in counts:
        _check_progress(counts, "the steps played", steps)
        return
    length = counts["task_length"]
    if counts.get("progress", length) < length - 1:  # It may not have counted its last step.
        raise broken(
            "progress",
            f"a task of length {length:,} succeeded with a progress of "
            f"{counts['progress']:,}. Give task_length as the steps that the task needs, and "
            "progress in the same steps",
        )
