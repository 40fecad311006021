"""Runs that are in the input twice, which would make every interval too narrow.

Only runs of one identity can be copies of each other, unless a log says which run another replaces.
"""

import filecmp
from collections import defaultdict
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .columns import LISTS, RUN_KEYS
from .parts import Part

_EPISODE = ("agent", "env", "task_id", "seed", "length", "position", "train_steps", "train_seed")
_TELLING_RUNS = 20
"""Fewer runs than this may well have the same outcomes twice by chance."""


def drop_copied_files(parts: list[Part], notes: list[str]) -> list[Part]:
    """The parts without the files that repeat another. Runs with keys are left to their keys."""
    kept = []
    alike: dict[Hashable, list[Part]] = defaultdict(list)
    for part in parts:
        if len(parts) == 1 or part.is_folder or "run_key" in part.runs:
            kept.append(part)
            continue
        # Only parts of one size that start alike are compared in full.
        first_cells = part.runs.head(_TELLING_RUNS).astype(str).to_numpy().ravel()
        earlier = alike[part.identity, len(part.runs), *first_cells]
        twin = next((other for other in earlier if other.runs.equals(part.runs)), None)
        if twin and _is_copy(part, twin):
            notes.append(f"{part.path} is a copy of {twin.path}, and is left out.")
            continue
        if twin and len(part.runs) > 1 and "run_id" not in part.runs:
            notes.append(
                f"{part.path} has the same runs as {twin.path}. So few could match by chance, and "
                "both are counted."
            )
        earlier.append(part)
        kept.append(part)
    return kept


def drop_replays(parts: list[Part], notes: list[str]) -> list[Part]:
    """Leave out the episodes that another run folder has too, if all went the same way in both.

    Then the agent is deterministic, or the folder was copied. If any went otherwise, they are
    repeats, and all stay: to drop only the matching ones would bias the rate.
    """
    by_identity: dict[Hashable, list[Part]] = defaultdict(list)
    for part in parts:
        if part.is_folder and "seed" in part.runs:
            by_identity[part.identity].append(part)
    for folders in by_identity.values():
        if len(folders) > 1:
            _drop_replays_among(sorted(folders, key=lambda part: part.path), notes)
    return [part for part in parts if len(part.runs)]


def drop_superseded(parts: list[Part], notes: list[str]) -> list[Part]:
    """Keep only the newest copy of each run that has a key, in whatever order the files came."""
    keyed = [part for part in parts if any(name in part.runs for name in RUN_KEYS)]
    keyed.sort(key=_recency, reverse=True)
    total = sum(len(part.runs) for part in parts)
    newest = _NewestCopies(keyed)
    for part in keyed:
        keep = [newest.admit(part, run) for run in _keyed_runs(part)]
        part.runs = part.runs.drop(columns=list(RUN_KEYS), errors="ignore")
        if not all(keep):
            part.runs = part.runs[keep].reset_index(drop=True)
    if newest.rescorers:
        notes.append(
            f"{len(newest.rescorers):,} runs were scored again or retried, as in "
            f"{newest.rescorers[0]}. Only their new scores count."
        )
    if newest.repeats:
        notes.append(_repeats_note(newest.repeats, total))
    return [part for part in parts if len(part.runs)]


def drop_repeated_ids(runs: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """The runs with each of the user's ``run_id`` once, and without that column."""
    if "run_id" not in runs:
        return runs
    named = runs[runs["run_id"].notna()]
    is_copy = named.duplicated([name for name in named if name not in LISTS])
    distinct = named[~is_copy]
    agent_columns = [name for name in ("agent", "identity") if name in runs]
    task_columns = [name for name in ("env", "task_id", "length") if name in runs]
    # An id may instead name a whole experiment, in which trials can rightly be alike.
    ids_name_runs = len(distinct) > 2 and not distinct.duplicated([*agent_columns, "run_id"]).any()
    shared = named.duplicated([*agent_columns, *task_columns, "run_id"]).sum()
    if ids_name_runs and is_copy.any():
        notes.append(_repeats_note(int(is_copy.sum()), len(runs)))
        runs = runs.drop(index=named.index[is_copy]).reset_index(drop=True)
    elif shared and not ids_name_runs:
        notes.append(
            f"{shared:,} runs have the task and the run_id of another. All are counted, since "
            "that id doesn't seem to name single runs. Delete them if they are copies."
        )
    del runs["run_id"]
    return runs


class _KeyedRun(NamedTuple):
    """Some of a run's cells, with None for nulls. `columns.RUN_KEYS` describes the first three."""

    run_key: int | None
    run_name: int | None
    replaces: int | None
    agent: str
    env: str | None
    task_id: str | None
    success: float | None


class _NewestCopies:
    """Is shown runs from the newest part to the oldest, and admits the first copy of each.

    Attributes:
        rescorers: For each run that was turned away for a newer score, the file with that score.
        repeats: How many were turned away as plain copies.
    """

    def __init__(self, parts: list[Part]) -> None:
        self.rescorers: list[Path] = []
        self.repeats = 0
        self._admitted: dict[Hashable, tuple[Part, float | None]] = {}
        self._graded_in: dict[Hashable, Part] = {}
        self._replaced_in = {
            key: part.path
            for part in parts
            if "replaces" in part.runs
            for key in part.runs["replaces"].dropna()
        }

    def admit(self, part: Part, run: _KeyedRun) -> bool:
        """Whether to keep this run. One that is turned away is counted by its reason."""
        rescorer = self._rescorer(part, run)
        if rescorer:
            self.rescorers.append(rescorer)
            return False
        if run.run_key is None:
            return True
        key = (part.identity, run.replaces or run.run_key, run.agent, run.env, run.task_id)
        if key not in self._admitted:
            self._admitted[key] = (part, run.success)
            return True
        newer, new_success = self._admitted[key]
        if new_success != run.success:
            self.rescorers.append(newer.path)
        elif newer.given != part.given or newer.path.parent == part.path.parent:
            self.repeats += 1  # Otherwise the harness itself keeps each trial in two files.
        return False

    def _rescorer(self, part: Part, run: _KeyedRun) -> Path | None:
        """The file that says it replaces this run, or that grades it in another way."""
        for reference in (run.run_key, run.run_name):
            if reference in self._replaced_in:
                return self._replaced_in[reference]
        if run.run_name is None:
            return None
        newer = self._graded_in.setdefault((part.identity, run.agent, run.run_name), part)
        return newer.path if newer.grading != part.grading else None


def _keyed_runs(part: Part) -> Iterator[_KeyedRun]:
    columns = [_cells(part, name) for name in _KeyedRun._fields]
    return map(_KeyedRun, *columns)


def _is_copy(part: Part, twin: Part) -> bool:
    """Whether a part with its twin's runs is a copy: in its bytes, or too varied for chance."""
    if filecmp.cmp(twin.path, part.path, shallow=False):
        return True
    outcomes = part.runs["success"].value_counts()
    all_but_commonest = outcomes.iloc[1:]
    return len(outcomes) > 1 and all_but_commonest.sum() >= _TELLING_RUNS


def _drop_replays_among(folders: list[Part], notes: list[str]) -> None:
    """Take out of each folder the episodes that an earlier one played in just the same way."""
    shared_columns = [
        name
        for name in folders[0].runs
        if name not in LISTS and all(name in part.runs for part in folders)
    ]
    earlier: list[tuple[Path, np.ndarray, np.ndarray]] = []
    for part in folders:
        table = part.runs[shared_columns]
        episodes = _row_hashes(table.filter(_EPISODE))
        records = _row_hashes(table)
        keep = np.ones(len(table), bool)
        for other, other_episodes, other_records in earlier:
            is_shared = np.isin(episodes, other_episodes) & keep
            if is_shared.any() and np.isin(records[is_shared], other_records).all():
                keep &= ~is_shared
                notes.append(
                    f"{is_shared.sum():,} runs in {part.path} are the same episodes as in {other}, "
                    "played in the same way, and count once. Another --seed gives new ones."
                )
        if not keep.all():
            part.runs = part.runs[keep].reset_index(drop=True)
        earlier.append((part.path, episodes[keep], records[keep]))


def _row_hashes(table: pd.DataFrame) -> np.ndarray:
    # A column is of floats in a folder where it has nulls, and of integers in another.
    numbers = table.select_dtypes("number").columns.drop("seed", errors="ignore")
    comparable = table.astype(dict.fromkeys(numbers, float))
    return pd.util.hash_pandas_object(comparable, index=False).to_numpy()


def _recency(part: Part) -> tuple[tuple[str, ...], int, Path]:
    """A key that sorts parts from the oldest to the newest."""
    return part.revision, part.path.stat().st_mtime_ns, part.path


def _cells(part: Part, name: str) -> list[Any]:
    """A column as a list, with None for nulls."""
    if name not in part.runs:
        return [None] * len(part.runs)
    return [None if pd.isna(cell) else cell for cell in part.runs[name].tolist()]


def _repeats_note(repeats: int, runs: int) -> str:
    return f"{repeats:,} of {runs:,} runs repeat another's id, and are left out."
