"""tau-bench's results: a list with an item for each trial of a task.

It gives a reward of 0 to a trial that raised an exception, and counts it.
"""

import re
from collections.abc import Iterator

from ..cells import Cells
from ..documents import get
from ..log import LogFile, first

NAME = "tau-bench"
_DOMAIN = "the title of the policy in traj"
_TITLE = re.compile(r"(\w+)\s+agent\s+policy", re.IGNORECASE)


def read(log: LogFile) -> Iterator[Cells]:
    has_trials = log.has("0.trial") or log.has("0.traj")
    if not has_trials or not log.has("0.task_id", "0.reward") or log.is_own_table():
        return
    if "traj" not in log.first_record and len(log.first_record.keys() - {"info"}) > 3:
        return  # It is someone's table of trials, whose other fields may name agents.
    # Each domain numbers its tasks from 0, so tasks of different domains must not be paired.
    policy = str(first(log.document.records(), "traj.0.content"))
    title = _TITLE.search(policy[:100])
    yield log.cells(
        log.document.records(),
        {"task_id": "task_id", "success": "reward", "env": _DOMAIN},
        shared={_DOMAIN: title[1].lower() if title else None},
        is_scored_error=lambda run: get(run, "info.error") is not None,
    )
