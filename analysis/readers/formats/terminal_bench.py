"""Terminal-Bench's ``results.json``, of a whole run or of one trial.

Its accuracy counts a trial whose ``is_resolved`` is null as a failure.
"""

from collections.abc import Iterator
from pathlib import Path

from ....core.identity import Identity
from ..cells import Cells, StatedFigure
from ..documents import Document, Record, get
from ..log import LogFile, without
from ..values import label

NAME = "terminal-bench"
_METADATA = "run_metadata.json"
COMPANIONS = (_METADATA,)
TRIAL_FILES = {"results.json", "commands.txt"}

_AGENT = f"agent_name and model_name in {_METADATA}"
_DATASET = f"dataset_name in {_METADATA}"
_RUN = "id or trial_name"
_SETTINGS = (
    *("agent_name", "model_name", "agent_kwargs", "dataset_name", "dataset_version"),
    *("dataset_path", "commit_hash"),
)
_LOCKED_SETTINGS = (
    "agent.import_path",
    "run_config.global_timeout_multiplier",
    "run_config.global_agent_timeout_sec",
    "run_config.global_test_timeout_sec",
)


def read(log: LogFile) -> Iterator[Cells]:
    is_whole_run = log.has("results.0.task_id", "results.0.is_resolved")
    if not is_whole_run and not log.has("task_id", "is_resolved", "trial_name"):
        return
    # A trial lies in RUN/TASK/TRIAL.
    folder = log.folder if is_whole_run else log.folder.parent.parent
    metadata = _companion(log, folder / _METADATA)
    lock = _companion(log, folder / "tb.lock")
    names = [label(metadata[key]) for key in ("agent_name", "model_name") if metadata.get(key)]
    settings = {name: metadata.get(name) for name in _SETTINGS}
    settings |= {name: get(lock, name) for name in _LOCKED_SETTINGS}
    has_own_name = log.path.name != "results.json"
    place = log.path.resolve() if has_own_name and is_whole_run else folder

    def derive(trial: Record) -> Record:
        # A run's folder holds each trial twice, alone and in the list. Every run has the same
        # names for its trials, so a name needs its time, or else its folder.
        key = trial.get("id") or trial.get("trial_name")
        if not key:
            return {_RUN: None}
        scope = "" if _is_uuid(key) else (trial.get("trial_started_at") or place)
        return {_RUN: f"{key} {scope}"}

    accuracy = log.get("accuracy")
    yield log.cells(
        log.document.records("results") if is_whole_run else log.document.records(),
        {
            "agent": _AGENT,
            "env": _DATASET,
            "task_id": "task_id",
            "success": "is_resolved",
            "run_key": _RUN,
        },
        shared={_AGENT: " + ".join(names) or None, _DATASET: metadata.get("dataset_name")},
        derive=derive,
        is_scored_error=lambda trial: trial.get("is_resolved") is None,
        identity=Identity.of(without(settings, ()) | {"harness": NAME}),
        home=None if has_own_name else folder,
        place=None if metadata.get("model_name") else place,
        stated=(StatedFigure("accuracy", accuracy),) if isinstance(accuracy, float) else (),
    )


def _is_uuid(key: object) -> bool:
    return isinstance(key, str) and len(key) == 36 and key.count("-") == 4


def _companion(log: LogFile, path: Path) -> Record:
    """The object in one of the run's other files, which is empty if there is no such file."""
    if (NAME, path) not in log.memo:
        records = Document(path, log.encoding).records() if path.is_file() else ()
        content = next((record for _, record in records), None)
        log.memo[NAME, path] = without(content, ())
    return log.memo[NAME, path]
