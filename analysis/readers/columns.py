"""Which column holds what, and the checks that make a table's cells into runs."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import LongTaskError, unknown
from ...core.secrets import blank
from ...core.trained import TRAINED
from . import conditions, inspect_tables, outcomes, values
from .cells import Cells, NoRuns, quote
from .headers import Chooser, NotAHeader, plain

MAX_RUNS = 20_000_000

LISTS = (
    *("recall_ages", "recall_loads", "recall_depths", "recall_misses"),
    *("step_mistakes", "step_causes", "step_planted"),
)
SCORED_ERROR = "scored_error"
"""1 for a run that ended in an error, and that its harness scores all the same."""
_TALLIES = ("actions", "restarts")
"""Counts in our records. In someone else's table they may be lists or text, and are passed over."""
_UNDER_ONE_NAME = (
    *("env", "seed", "cause", "answer", "target", "progress", "thoughts", "interventions"),
    *("world_seconds", "cost", "position", "train_steps", "run_id", "kind", "simulated"),
    *(*LISTS, *_TALLIES, "recall_chance", "identity", SCORED_ERROR, *TRAINED.values()),
)
# The first header that a table has wins: METR's files have both alias and model, and both scores.
HEADERS: dict[str, tuple[str, ...]] = {
    "agent": ("agent", "alias", "model"),
    "length": ("length", "human_minutes", "task_length"),
    "success": ("success", "score_binarized", "is_success", "outcome", "score"),
    "successes": ("successes", "n_successes"),
    "runs": ("runs", "n_runs"),
    "task_id": (
        *("task_id", "task", "instance_id", "question_id", "problem_id", "scenario_id"),
        *("doc_id", "task_name", "question"),
    ),
    "family": ("family", "task_family"),
    **{name: (name,) for name in _UNDER_ONE_NAME},
    "train_seed": ("train_seed", "training_seed"),
    "condition": (),
}
_IDS = ("task_id", "seed", "train_seed")
LABELS = (
    *(*_IDS, "agent", "env", "family", "cause", "answer", "target", "kind", "simulated"),
    *("condition", "identity"),
)
RUN_KEYS = ("run_key", "run_name", "replaces")
"""Ids that a log's reader makes. A ``run_key`` names one run, which a user's ``run_id`` may not.

A ``run_name`` names a trial, or all the epochs of a sample, however they are graded. ``replaces``
holds the ``run_key`` or ``run_name`` of a run that this one scores anew.
"""
_RUN_IDS = ("run_id", *RUN_KEYS)
_WHOLE_NUMBERS = ("successes", "runs", "progress", "position", "train_steps")
_REQUIRED = ("agent", "length", "success", "successes", "runs")
_OF_A_TASK = (
    *("agent", "env", "family", "task_id", "length", "train_steps", "train_seed"),
    *("condition", "identity"),
)
_SUMS = ("total", "totals", "grandtotal", "subtotal")
_OTHER_SUMMARIES = ("sum", "average", "mean")
"""A task may well have such a name, but no agent does."""
_ROW_ID = re.compile(r".*, row \d+")
"""What `_with_task_ids` calls the task of a row of counts that names none."""
_AFTER_SETTINGS = re.compile(r"( / |(?<=\]) \()")
"""Where a benchmark's axis, or a mark of ours, follows a name. It is no part of a secret."""


class RunColumns(Chooser):
    """Finds our columns in a header. Only the outcome is required, as a score or as counts."""

    def __init__(self, given: Mapping[str, str | None] | None = None) -> None:
        for name in given or {}:
            if name not in HEADERS:
                raise unknown("column", name, HEADERS)
        super().__init__(HEADERS, (), given)
        ignored = self.given.keys() - self.named.keys()
        self._ignored_headers = {plain(header) for name in ignored for header in HEADERS[name]}

    def __call__(self, header: Sequence[Any]) -> dict[str, int]:
        positions = self._find(header, inspect_tables.headers(header, HEADERS, self.given))
        # The outcome is either a pair of counts or one score. A score that the user names wins.
        if "success" in self.named and "runs" not in self.named:
            positions.pop("successes", None)
            positions.pop("runs", None)
        has_counts = "successes" in positions and (
            "runs" in positions or "success" not in positions
        )
        if has_counts:
            self._check(header, positions, ["successes", "runs"])
            positions.pop("success", None)
            return positions
        self._check(header, positions, ["success"])
        positions.pop("successes", None)
        if "runs" in positions:
            raise NotAHeader(
                f"column {header[positions['runs']]!r} looks like a count of runs, but none counts "
                "successes. Name one with --column successes=HEADER, or, if each row is one run, "
                "ignore it with --column runs=",
                len(positions),
            )
        return positions

    def wants(self, header: str) -> bool:
        return super().wants(header) or inspect_tables.wants(header)

    def may_hold_condition(self, header: Any) -> bool:
        """Whether an unchosen column is kept. Under ``--column condition=``, only outcomes are."""
        if "condition" in self.given and "condition" not in self.named:
            return outcomes.may_be_outcome(header)
        return bool(plain(header)) and plain(header) not in self._ignored_headers


def to_runs(cells: Cells, agent: str, decimal: str | None = None) -> pd.DataFrame:
    """Checked columns with one row a run. Those that are empty throughout are left out.

    ``agent`` is the name to use if no column has one.
    """
    rows = len(cells.frame)
    if not rows:
        raise NoRuns.at(cells.source)
    check_runs(cells.source, rows)
    columns = _converted(cells, decimal)
    for name in ("agent", "runs"):
        if name in columns:
            refuse_missing(cells, name, pd.isna(columns[name]))
    _check_totals(cells, columns)
    if "agent" not in columns:
        columns = {"agent": values.repeated(agent, rows)} | columns
    if "length" not in columns:
        columns["length"] = np.full(rows, np.nan)
    columns["agent"] = _without_secrets(columns["agent"])
    for header, column in cells.others.items():
        if not outcomes.may_be_outcome(header):
            columns[conditions.PREFIX + header] = column

    filled = {
        name: column
        for name, column in columns.items()
        if name in _REQUIRED or not pd.isna(column).all()
    }
    runs = pd.DataFrame(filled, copy=False)
    if "runs" in runs:
        return _expand(cells, runs)
    if "progress" in runs:
        if runs["length"].isna().all():
            return runs.drop(columns="progress")  # Nothing shows that it counts steps.
        _check_progress(cells, runs)
    return runs


def names_tasks(runs: pd.DataFrame) -> bool:
    """Whether the runs have task ids that came from their files."""
    if "task_id" not in runs:
        return False
    ids = runs["task_id"]
    if not isinstance(ids.dtype, pd.CategoricalDtype):
        return True
    return not all(_ROW_ID.fullmatch(str(name)) for name in ids.cat.categories)


def check_runs(source: str, runs: float) -> None:
    if runs > MAX_RUNS:
        raise LongTaskError(
            f"{source} holds {runs:,.0f} runs, and the limit is {MAX_RUNS:,}. "
            "Analyse fewer agents at a time, or a random sample of the tasks"
        )


def refuse_missing(cells: Cells, name: str, missing: np.ndarray | pd.Series) -> None:
    """Raise for the first row that is marked as lacking its cell in this column."""
    if missing.any():
        position = int(np.argmax(missing))
        raise cells.error(name, position, f"the {name} is missing. Fill it in, or delete the row")


def refuse(cells: Cells, name: str, bad: np.ndarray | pd.Series, problem: str) -> None:
    """Raise for the first row that is marked as bad, and quote its cell in this column."""
    if bad.any():
        position = int(np.argmax(bad))
        cell = cells.frame[name].iloc[position]
        raise cells.error(name, position, f"{quote(str(cell))} {problem}. {_fix(name)}")


def check_range(cells: Cells, name: str, column: np.ndarray) -> None:
    if name == "success":
        refuse(cells, name, (column < 0) | (column > 1), "is not a score from 0 to 1")
    elif name == "length":
        outside = (column < 1e-9) | (column > 1e12)
        refuse(cells, name, outside, "is not a length above 0 (from 1e-9 to 1e12)")
    else:
        refuse(cells, name, (column < 0) | (column > 1e18), "is not a number from 0 to 1e18")
    if name in _WHOLE_NUMBERS and column.dtype.kind == "f":
        refuse(cells, name, np.floor(column) < column, "is not a whole number")


def _converted(cells: Cells, decimal: str | None) -> dict[str, Any]:
    """Each column as an array of the type that it should have."""
    numeric = [name for name in cells.frame if name not in (*LABELS, *LISTS, *_RUN_IDS, *_TALLIES)]
    marks = {decimal} if decimal else values.decimal_marks(cells, numeric)
    columns: dict[str, Any] = {}
    for name, column in cells.frame.items():
        if name in numeric:
            columns[name] = values.numbers(cells, name, marks, _fix(name))
            check_range(cells, name, columns[name])
        elif name in _RUN_IDS:
            columns[name] = values.hashes(column)
        elif name in _TALLIES:
            tally = pd.to_numeric(column, errors="coerce")
            if tally.count() == column.count() and not (tally < 0).any():
                columns[name] = tally.to_numpy(np.float32, na_value=np.nan)
        elif name in LISTS:
            if column.notna().any() and pd.api.types.is_list_like(column.dropna().iloc[0]):
                columns[name] = column.array
            elif name == "step_mistakes":  # Passed over, it would leave a hazard of another kind.
                _refuse_marks_as_text(cells)
        elif name in _IDS and _is_compact(column):
            columns[name] = column.array
        elif name in (*_IDS, "family", "env"):
            columns[name] = values.labels(cells, name, values.NULLS)
        else:
            columns[name] = values.labels(cells, name)
    return columns


def _refuse_marks_as_text(cells: Cells) -> None:
    marks = cells.frame["step_mistakes"]
    is_text = marks.notna() & marks.astype(str).str.strip().ne("")
    if is_text.any():
        raise cells.error(
            "step_mistakes",
            int(np.argmax(is_text)),
            "this is not a list. Save the runs as Parquet or JSON, which keep lists, or count only "
            "each task's first mistake with --column step_mistakes=",
        )


def _is_compact(column: pd.Series) -> bool:
    """Whether these ids are stored so that millions fit, which Python strings would undo."""
    if column.dtype.kind in "iu":
        return True
    is_large_text = isinstance(column.dtype, pd.StringDtype) and len(column) > 100_000
    return is_large_text and not column.eq("").any()


def _without_secrets(agents: pd.Categorical) -> pd.Categorical:
    """The agents' names, with any secret among their settings blanked."""
    names = list(agents.categories)
    if len(names) > conditions.MAX_VALUES:  # They are refused before any is shown.
        return agents
    shown = ["".join(blank(_AFTER_SETTINGS.split(name))) for name in names]
    return agents if shown == names else values.categories(agents.codes, shown, nulls=())


def _fix(name: str) -> str:
    """The advice that ends a message about a bad cell in this column."""
    if name in _REQUIRED:
        return "Correct it, or delete the row"
    return f"Correct it, or use --column {name}= to ignore it"


def _check_totals(cells: Cells, columns: Mapping[str, Any]) -> None:
    """Refuse a lone row whose agent, or else whose task, is called "Total" or the like."""
    name = "agent" if "agent" in columns else "task_id"
    words = (*_SUMS, *_OTHER_SUMMARIES) if name == "agent" else _SUMS
    column = columns.get(name)
    if not isinstance(column, pd.Categorical):
        return
    for label in column.categories:
        if plain(label) in words and (column == label).sum() == 1:
            refuse(cells, name, column == label, "looks like a row of totals, which isn't a run")


def _check_progress(cells: Cells, runs: pd.DataFrame) -> None:
    """Refuse progress that doesn't count steps. A percentage would give a wrong hazard."""
    progress = runs["progress"]
    length = runs["length"]
    success = runs["success"]
    given = progress.notna()
    steps = "steps, as the progress column needs (--column progress= ignores that)"

    refuse_missing(cells, "length", given & length.isna())
    not_steps = (np.floor(length) < length) | (length > 10**9)
    refuse(cells, "length", given & not_steps, f"is not a whole number of up to 1e9 {steps}")
    partial = (success > 0) & (success < 1)
    refuse(cells, "success", given & partial, f"is not a pass or a fail in {steps}")
    refuse(cells, "progress", progress > length, "is more steps than the task's length")
    refuse(cells, "progress", (success == 1) & (progress < length), "is short for a success")


def _expand(cells: Cells, tasks: pd.DataFrame) -> pd.DataFrame:
    """A row for each run, from a row of counts for each task."""
    tries = tasks["runs"].to_numpy(float)
    wins = tasks["successes"].to_numpy(float)
    refuse_missing(cells, "successes", np.isnan(wins))
    refuse(cells, "successes", wins > tries, "is more than the runs")
    refuse(cells, "runs", tries == 0, "leaves nothing to analyse")
    check_runs(cells.source, tries.sum())
    tasks = _with_task_ids(cells, tasks)

    # A total or a mean over a task's runs isn't any one run's, so other columns don't carry over.
    shared = [name for name in tasks if name in _OF_A_TASK or name.startswith(conditions.PREFIX)]
    task_of_run = np.repeat(np.arange(len(tasks)), tries.astype(int))
    runs = tasks[shared].iloc[task_of_run].reset_index(drop=True)

    # A task's first ``wins`` runs are its successes.
    first_run = tries.cumsum() - tries
    try_number = np.arange(len(runs)) - first_run[task_of_run]
    runs["success"] = (try_number < wins[task_of_run]).astype(float)
    return runs


def _with_task_ids(cells: Cells, tasks: pd.DataFrame) -> pd.DataFrame:
    """The rows of counts, each with a task id. One that names no task is named by its row."""
    if "task_id" in tasks and not tasks["task_id"].hasnans:
        return tasks
    ids = pd.Series([f"{cells.source}, row {number}" for number in cells.frame.index])
    if "task_id" in tasks:
        ids = tasks["task_id"].astype(object).fillna(ids)
    return tasks.assign(task_id=ids.astype(str).astype("category"))
