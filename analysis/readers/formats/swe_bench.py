"""SWE-bench's reports: of a run, of a leaderboard entry, and of single instances.

SWE-bench's figure is the share of all instances that were resolved. One with an error, or with no
prediction, is a failure.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ....core.errors import LongTaskError
from ..cells import Cells, quote
from ..documents import Document
from ..log import LogFile
from ..text import check_rows

NAME = "swe-bench"
COMPANIONS = ("report.json",)

Outcomes = dict[str, int | None]
"""By instance: 1 if it was resolved, 0 if it wasn't, and None if it has no verdict."""
_RUN_LISTS: Outcomes = {
    "incomplete_ids": None,
    "error_ids": None,
    "empty_patch_ids": 0,
    "unresolved_ids": 0,
    "resolved_ids": 1,
}
_LEADERBOARD_LISTS: Outcomes = {"generated": 0, "no_generation": 0, "no_logs": None, "resolved": 1}
"""Each list's outcome. For an instance in several lists, the last one counts."""
_INSTANCE_LOG = "run_instance.log"
_FOLDERS_ONLY = (
    "An instance with an empty patch, or with no prediction, leaves no folder, so SWE-bench's "
    "instance folders may lack some failures. The run's report, MODEL.RUN_ID.json, has them all."
)


def read(log: LogFile) -> Iterator[Cells]:
    if log.path.name == _INSTANCE_LOG:
        if not _has_report(log):  # As when the patch didn't apply.
            yield _instance_cells(log, {log.folder.name: {"resolved": None}})
    elif log.has("results.0.is_resolved"):
        return  # Terminal-Bench's results have these lists of ids too.
    elif isinstance(log.get("resolved_ids"), list) and log.has("unresolved_ids"):
        yield _run_cells(log)
    elif isinstance(log.get("resolved"), list) and _is_leaderboard_entry(log):
        yield _leaderboard_cells(log)
    elif log.is_json and _is_instance_report(log.document.outline):
        yield _instance_cells(log, log.document.outline)


def _is_leaderboard_entry(log: LogFile) -> bool:
    return any(log.has(name) for name in ("generated", "no_generation", "no_logs"))


def _is_instance_report(report: Any) -> bool:
    if not report or not isinstance(report, dict):
        return False
    return all(
        "__" in instance and isinstance(entry, dict) and "resolved" in entry
        for instance, entry in report.items()
    )


def _has_report(log: LogFile) -> bool:
    """Whether a readable report on the instance lies beside this log."""
    path = log.path.with_name("report.json")
    try:
        return path.is_file() and _is_instance_report(Document(path, log.encoding).outline)
    except LongTaskError:
        return False


def _run_cells(log: LogFile) -> Cells:
    """The cells of a run's report. Instances that it counts, but doesn't list, have no id."""
    outcomes = _outcomes(log, _RUN_LISTS)
    total = log.get("total_instances")
    unlisted = max(total - len(outcomes), 0) if isinstance(total, int) else 0
    check_rows(log.path, unlisted)
    unsubmitted = unlisted + len(log.document.whole("incomplete_ids") or ())
    notes = []
    if unsubmitted:
        submitted = len(outcomes) + unlisted - unsubmitted
        resolved = sum(outcome == 1 for outcome in outcomes.values())
        notes.append(
            f"{log.path}: {unsubmitted:,} instances have no prediction. Of the other "
            f"{submitted:,}, {resolved:,} were resolved."
        )
    without_id_or_verdict = [(None, None)] * unlisted
    runs = [*sorted(outcomes.items()), *without_id_or_verdict]
    return _cells(log, runs, "resolved_ids", notes)


def _leaderboard_cells(log: LogFile) -> Cells:
    """The cells of a leaderboard entry. Failures that it doesn't list come from ``--lengths``."""
    outcomes = _outcomes(log, _LEADERBOARD_LISTS)
    if log.has("generated"):
        return _cells(log, sorted(outcomes.items()), "resolved", [])
    if not log.tasks:
        raise LongTaskError(
            f"{log.path} is an entry on SWE-bench's leaderboard, which doesn't list the instances "
            "that failed. Give --lengths, with a row for every instance of that split"
        )
    note = (
        "A SWE-bench leaderboard entry doesn't list its failures, so every other task in "
        f"--lengths counts as one. Check that the split has {len(log.tasks):,} instances."
    )
    failures: Outcomes = dict.fromkeys(log.tasks, 0)
    return _cells(log, sorted((failures | outcomes).items()), "resolved", [note])


def _instance_cells(log: LogFile, report: Mapping[str, Mapping[str, Any]]) -> Cells:
    runs = ({"instance_id": instance, **entry} for instance, entry in report.items())
    # The harness writes MODEL/INSTANCE/report.json.
    model_folder: Path | None = log.folder.parent if log.folder.name in report else None
    return log.cells(
        enumerate(runs, 1),
        {"task_id": "instance_id", "success": "resolved"},
        shared={},
        is_scored_error=lambda run: run["resolved"] is None,
        home=model_folder,
        notes=(_FOLDERS_ONLY,) if model_folder else (),
    )


def _outcomes(log: LogFile, lists: Outcomes) -> Outcomes:
    """Each instance's outcome, from the file's lists of ids. ``lists`` has each list's outcome."""
    found = {}
    for name, outcome in lists.items():
        for number, instance in log.document.records(name):
            if not isinstance(instance, str):
                raise LongTaskError(
                    f"{log.path}, {name}, item {number}: {quote(instance)} is not an instance's "
                    "id. Name the report as SWE-bench wrote it"
                )
            found[instance.strip()] = outcome
    return found


def _cells(
    log: LogFile, outcomes: list[tuple[Any, int | None]], field: str, notes: list[str]
) -> Cells:
    runs = ({"instance_id": instance, field: outcome} for instance, outcome in outcomes)
    return log.cells(
        enumerate(runs, 1),
        {"task_id": "instance_id", "success": field},
        is_scored_error=lambda run: run[field] is None,
        notes=tuple(notes),
    )
