"""Rows of the episode record, from what ``reset`` and ``step`` return.

A task's outcome is read from the public results, so every wrapper has its say. An env that keeps
records adds what only it knows, such as the time on its clock.
"""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from ..core import contract
from ..core.contract import CENSORED, TASK_KEYS, Columns, Info, KeepsBatchRecords, as_rows
from ..core.errors import plain
from ..core.seeds import MAX_SEED
from ..core.traits import AnyEnv, Traits
from .base import (
    autoreset_mode,
    conditions_of,
    find,
    holds_singles,
    info_of,
    layers,
    reset_env,
    reset_slots,
    seed_of,
)

Row = dict[str, Any]
_COLUMN_OF = {"is_success": "success", "task_length": "length"}
_FROM_INFO = {
    "kind": str,
    "answer": str,
    "target": str,
    "world_seconds": int | float,
    "task_id": int | str,
    "thoughts": int,
}
"""Columns that a task's last info may fill. A value of another type means something else."""
_NOT_IN_PLAY = np.iinfo(np.int64).max
_ONLY_SLOT = np.zeros(1, int)


class TaskLog:
    """Follows the tasks of one env or of a batch, and keeps the rows of those that end.

    A single env is a batch with one slot.
    """

    def __init__(self, env: AnyEnv) -> None:
        self._env: Any = env
        self._inner: Any = env.unwrapped
        self._size = env.num_envs if isinstance(env, VectorEnv) else 1
        self._vector = isinstance(env, VectorEnv)
        self._same_step = (
            isinstance(env, VectorEnv) and autoreset_mode(env) is AutoresetMode.SAME_STEP
        )
        self._now = 0
        """Steps so far."""
        self._disowned_at = 0
        self._began = np.full(self._size, _NOT_IN_PLAY)
        """The value of ``_now`` just before each task's first action."""
        self._starts: list[Row] = [{} for _ in range(self._size)]
        """What is known of each slot's task from its start."""
        self._graded: list[dict[str, list[Any]]] = [{} for _ in range(self._size)]
        """For each slot's task, if it goes on after a mistake, the lists of its graded steps."""
        self._info: Info = {}
        self._chunks: list[Any] = []
        """Rows, and results of a batch's ``last_tasks``, which are converted many at a time."""
        self._study_env()

    def _study_env(self) -> None:
        """Find out whether the env plays careers, takes a task and keeps records."""
        found = find(self._inner, "traits")
        declares = isinstance(found, Traits)
        self._career = bool(conditions_of(self._env).tasks)
        self._takes_task = declares and found.takes_task
        self._keeps_records = declares and find(self._inner, "finished_tasks") is not None
        self._keeps_batch_records = declares and isinstance(self._inner, KeepsBatchRecords)
        # This package's wrappers change no outcome of an env that keeps records.
        wrappers = (type(layer).__module__ for layer in layers(self._env))
        self._outcomes_unchanged = self._keeps_batch_records and all(
            module.startswith(__package__) for module in wrappers
        )

    def __bool__(self) -> bool:
        """Whether any rows wait for ``take``."""
        return bool(self._chunks)

    def disown(self) -> None:
        """Forget the rows so far, and censor nothing until the next step: another log does."""
        self._chunks = []
        self._disowned_at = self._now

    def reset(self, seed: Any, options: Info | None) -> tuple[Any, Info]:
        """Reset the env, and censor the tasks that this cuts off."""
        slots = reset_slots(self._env, options) if self._vector else _ONLY_SLOT
        self.cut(slots)
        observation, info = reset_env(self._env, seed, options)
        if self._now == 0:  # A wrapper further out may have changed the env since ``__init__``.
            self._study_env()
        self._began[slots] = self._now
        if not self._vector:
            self._info = info
        if not self._keeps_batch_records:
            task = (options or {}).get("task") if self._takes_task else None
            for slot in slots.tolist():
                self._starts[slot] = _start_of(slot, seed, task)
                self._graded[slot] = {}
        return observation, info

    def step(self, terminated: Any, truncated: Any, info: Info) -> None:
        """Follow one step of the env, and keep a row for each task that it ended."""
        self._now += 1
        self._info = info
        if self._vector:
            self._step_batch(terminated, truncated, info)
            return
        self._note_graded(0, info)
        if terminated or truncated or (self._career and "position" in info):
            self._keep_ended({0: info}, [terminated])
            self._began[0] = self._now + 1  # After feedback, or an autoreset.
            if terminated or truncated:
                self._starts[0] = {}

    def cut(self, slots: np.ndarray | None = None) -> None:
        """Censor the tasks in play, in these slots or in all."""
        if self._now <= self._disowned_at:
            return
        slots = np.arange(self._size) if slots is None else slots
        slots = slots[self._began[slots] < self._now]
        if len(slots) == 0:
            return
        details = self._details("running_tasks", slots)
        for slot in slots.tolist():
            self._keep(self._cut_row(slot, details.get(slot)))
        self._began[slots] = _NOT_IN_PLAY

    def in_play(self) -> Row | None:
        """The row that a cut would give a single env's task, or None between tasks."""
        if self._began[0] > self._now:
            return None
        return self._cut_row(0, self._details("running_tasks", _ONLY_SLOT).get(0))

    def steps_graded(self) -> int:
        """In a single env's task, if it goes on after a mistake. Otherwise 0."""
        return len(self._graded[0].get("step_mistakes", ()))

    def take(self) -> Columns:
        """The rows since the last call, in order, as columns of the record and ``slot``."""
        from ..core.records import join_tables, make_table

        parts = []
        for are_rows, chunks in groupby(self._chunks, lambda chunk: type(chunk) is dict):
            convert = _as_columns if are_rows else self._inner.task_columns
            parts.append(convert(list(chunks)))
        self._chunks = []

        if not parts:
            return _as_columns([])
        if len(parts) == 1:
            return parts[0]
        table = join_tables(map(make_table, parts))
        slots = np.concatenate([part["slot"] for part in parts])
        return dict(zip(table.column_names, table.columns, strict=True), slot=slots)

    def _step_batch(self, terminated: np.ndarray, truncated: np.ndarray, infos: Info) -> None:
        final = infos.get("final_info", {}) if self._same_step else infos
        for source in (final, infos) if self._same_step else (infos,):
            if "_step_mistake" in source:
                for slot in np.flatnonzero(source["_step_mistake"]).tolist():
                    self._note_graded(slot, info_of(source, slot))

        # An episode is ``done``. Within a career, a task may have ``ended`` without that.
        done = terminated | truncated
        ended = done
        if self._career and "_position" in infos:
            ended = done | infos["_position"]
        slots = ended.nonzero()[0]
        if len(slots) == 0:
            return

        # The batch's own records are far cheaper than a row made from each slot's info.
        unchanged = self._outcomes_unchanged and not truncated.any()
        if unchanged or self._agrees_with_batch(slots, done, infos, final):
            self._chunks.append(self._inner.last_tasks())
        else:
            last_infos = {slot: info_of(final if done[slot] else infos, slot) for slot in slots}
            self._keep_ended(last_infos, terminated)

        self._began[slots] = self._now + 1  # After feedback, or an autoreset.
        if self._same_step:
            self._began[done] = self._now
        if not self._keeps_batch_records:
            for slot in np.flatnonzero(done).tolist():
                self._starts[slot] = {}

    def _note_graded(self, slot: int, info: Info) -> None:
        for column, item in contract.step_verdict(info).items():
            self._graded[slot].setdefault(column, []).append(item)

    def _agrees_with_batch(
        self, slots: np.ndarray, done: np.ndarray, infos: Info, final: Info
    ) -> bool:
        """Whether the wrappers between left every outcome as the batch's own records have it."""
        if not self._keeps_batch_records:
            return False
        own = self._inner.finished_tasks()
        if not np.array_equal(own["slot"], slots):
            return False
        missing = np.full(self._size, -1)
        for key in TASK_KEYS:
            seen = np.where(done, final.get(key, missing), infos.get(key, missing))[slots]
            if not np.array_equal(seen, own[_COLUMN_OF.get(key, key)]):
                return False
        return True

    def _keep_ended(self, infos: dict[int, Info], terminated: Any) -> None:
        """Keep a row for each task that has ended, from the last info of its slot."""
        details = self._details("finished_tasks", np.array(list(infos)))
        unfinished = [slot for slot in infos if slot not in details]
        if unfinished:
            details |= self._details("running_tasks", np.array(unfinished))
        for slot, info in infos.items():
            is_feedback = "is_success" not in info and self._began[slot] >= self._now
            if is_feedback:
                continue
            steps = None
            if not self._keeps_records:
                steps = info.get("world_steps", self._actions_taken(slot))
            told = contract.outcome(info, terminated[slot], steps)
            self._keep(self._row(int(slot), info, told, details.get(slot)))

    def _cut_row(self, slot: int, details: Row | None) -> Row:
        """The row of a slot's task in play, censored at its latest info."""
        info = info_of(self._info, slot) if self._vector else self._info
        told = contract.task_counts(info) | {"cause": CENSORED}
        return self._row(slot, info, told, details)

    def _row(self, slot: int, info: Info, told: Info, details: Row | None) -> Row:
        """A task's row. ``told`` is its outcome, and ``details`` is from the env's records."""
        actions = self._actions_taken(slot)
        row: Row = self._starts[slot] | {"slot": slot, "actions": actions, "world_seconds": actions}
        row |= _optional_columns(info)
        row |= {column: items.copy() for column, items in self._graded[slot].items()}
        told = {_COLUMN_OF.get(key, key): value for key, value in told.items()}
        if told["cause"] == CENSORED:
            # Only the env knows which steps are safe, and whether the task is beyond repair.
            row |= {"success": None} | told
            row |= {key: value for key, value in (details or {}).items() if value is not None}
            if True in row.get("step_mistakes", ()):
                first_mistake = row["step_mistakes"].index(True)
                row |= {"success": False, "cause": row["step_causes"][first_mistake]}
        else:
            row |= (details or {}) | told
        if self._career:
            row["position"] = int(info.get("position", row.get("position")) or 0)
        if row.get("task_id") is not None:
            row["task_id"] = str(row["task_id"])
        return row

    def _keep(self, row: Row) -> None:
        self._chunks.append(row)
        self._graded[row["slot"]] = {}
        if self._career:
            self._starts[row["slot"]]["position"] = row["position"] + 1

    def _actions_taken(self, slot: int) -> int:
        return max(0, self._now - int(self._began[slot]))

    def _details(self, method: str, slots: np.ndarray) -> dict[int, Row]:
        """What the env's own records say of the tasks in these slots, by slot.

        ``method`` is "finished_tasks" or "running_tasks".
        """
        inner = self._inner
        if not self._keeps_records or find(inner, method) is None:
            return {}
        if self._vector and not holds_singles(inner):
            arguments = [slots] if method == "running_tasks" else []
            return {row["slot"]: row for row in as_rows(getattr(inner, method)(*arguments))}
        if isinstance(inner, SyncVectorEnv):
            by_slot = {slot: find(inner.envs[slot], method)() for slot in slots.tolist()}
        elif self._vector:
            by_slot = dict(enumerate(inner.call(method)))
        else:
            by_slot = {0: getattr(inner, method)()}
        return {slot: row for slot, columns in by_slot.items() for row in as_rows(columns)}


def _start_of(slot: int, seeds: Any, tasks: Any) -> Row:
    """The columns that a ``reset`` with these seeds and tasks gives to one slot's task."""
    seed = seed_of(seeds, slot)
    if seed is not None and seed > MAX_SEED:
        seed = None  # The record has no room for it.
    if tasks is None:
        return {"seed": seed, "task_id": seed}
    return {"seed": seed, "task_id": plain(tasks[slot] if np.ndim(tasks) else tasks)}


def _optional_columns(info: Mapping[str, Any]) -> Row:
    """The columns, other than the outcome, that a task's info fills."""
    columns = contract.recalls(info)
    for key, kind in _FROM_INFO.items():
        if key in info and isinstance(plain(info[key]), kind):
            columns[key] = plain(info[key])
    return columns


def _as_columns(rows: list[Row]) -> Columns:
    names = {"length", "success"}.union(*rows)
    columns: Columns = {name: [row.get(name) for row in rows] for name in names}
    columns["slot"] = np.array([row["slot"] for row in rows], np.int64)
    return columns
