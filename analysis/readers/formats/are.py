"""The ``output.jsonl`` of Meta's Agents Research Environments (ARE), which runs Gaia2.

ARE's success rate leaves out the runs with a null score.
"""

from collections.abc import Iterator

from ..cells import Cells
from ..documents import ABSENT, dig
from ..log import LogFile

NAME = "are"
COMPANIONS = ("benchmark_stats.json",)
_FIELDS = {"task_id", "trace_id", "score", "metadata"}
_MARKS = ("trace_id", "metadata.scenario_id", "metadata.run_number")


def read(log: LogFile) -> Iterator[Cells]:
    run = log.first_record
    # With other fields it is someone's own table, which may name agents and lengths.
    if not {"task_id", "score"} <= run.keys() <= _FIELDS:
        return
    if any(dig(run, mark) is not ABSENT for mark in _MARKS):
        fields = {"task_id": "task_id", "success": "score"}
        yield log.cells(log.document.records(), fields, shared={})
