"""The samples that lm-evaluation-harness writes with ``--log_samples``.

A file has each document once for every filter, and the harness gives a figure for each filter.
"""

import re
from collections.abc import Iterator
from numbers import Real

from ....core.errors import LongTaskError
from ....core.identity import Identity
from ..cells import Cells, listing
from ..documents import Record
from ..log import LogFile

NAME = "lm-eval"
_FILE_NAME = re.compile(r"samples_(?P<task>.+)_(?P<time>\d{4}-\d\d-\d\dT.*)")
_TASK = "the file's name"
_USUAL_METRICS = ("acc", "exact_match", "acc_norm")


def read(log: LogFile) -> Iterator[Cells]:
    if not {"doc_id", "filtered_resps"} <= log.first_record.keys():
        return
    notes = []
    metric = log.choose.named.get("success")
    if not metric:
        metric, *others = _metrics(log)
        if others:
            notes.append(
                f"{log.path}: {metric} is used. Choose another as in --column success={others[0]}."
            )
    # The harness writes MODEL/samples_TASK_TIME.jsonl.
    name = _FILE_NAME.fullmatch(log.path.stem)

    def identify(sample: Record) -> Identity:
        return Identity.of({"filter": sample.get("filter"), "time": name["time"] if name else None})

    for identity, samples in log.by_identity(identify):
        yield log.cells(
            samples,
            {"env": _TASK, "task_id": "doc_id", "success": metric},
            shared={_TASK: name["task"] if name else None},
            identity=identity,
            home=log.folder if name else None,
            notes=tuple(notes),
        )


def _metrics(log: LogFile) -> list[str]:
    """The metrics that score a sample from 0 to 1, in the harness's order."""
    sample = log.first_record
    listed = sample.get("metrics") or _USUAL_METRICS
    scores = [name for name in listed if isinstance(sample.get(name), Real)]
    metrics = [name for name in scores if 0 <= sample[name] <= 1]
    if not metrics:
        raise LongTaskError(
            f"{log.path} has no metric that scores each sample from 0 to 1, among "
            f"{listing(sample)}. If one does, name it with --column success=METRIC"
        )
    return metrics
