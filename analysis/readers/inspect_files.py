"""Opening Inspect's logs: ``.eval`` through Inspect, and ``.json``, which it would load whole."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ...core.errors import LongTaskError, require
from .documents import ABSENT, Record, dig, get
from .log import LogFile, Records
from .strangers import check_kind
from .text import MAX_UNPACKED_BYTES, check_rows, check_size

_HEADER_PARTS = ("eval", "plan", "results", "status", "config_updates")
_CONVERT = "Convert it with `inspect log convert --to json`, since JSON is read in pieces"


@dataclass(frozen=True)
class InspectLog:
    """A log in either form. Its samples and reductions are read when they are asked for.

    ``samples`` may give only summaries. ``whole_samples`` has their scores' metadata too.
    """

    header: Record
    samples: Callable[[], Records]
    whole_samples: Callable[[], Records]
    reductions: Callable[[], list[Record]]
    first_events: list[Record]


def open_json(log: LogFile) -> InspectLog:
    document = log.document
    sample = next((sample for _, sample in document.records("samples")), None)
    return InspectLog(
        header={part: document.whole(part) for part in _HEADER_PARTS},
        samples=lambda: document.records("samples"),
        whole_samples=lambda: document.records("samples"),
        reductions=lambda: document.whole("reductions") or [],
        first_events=get(sample, "events") or [],
    )


def open_archive(log: LogFile) -> InspectLog:
    """An ``.eval`` log, read through Inspect. Whole samples are read only where they are needed."""
    sizes = _unpacked_sizes(log)
    summary_sizes = [
        size for name, size in sizes.items() if not name.startswith(("samples/", "reductions"))
    ]
    check_size(log.path, sum(summary_sizes), MAX_UNPACKED_BYTES, _CONVERT)
    largest = max(sizes.values(), default=0)
    library = require("inspect_ai.log", "inspect")
    file = str(log.path.resolve())
    with _reporting_damage(log):
        header = library.read_eval_log(file, header_only=True, format="eval").model_dump()
        found = library.read_eval_log_sample_summaries(file, "eval")
        summaries = [summary.model_dump() for summary in found]

    def read_samples(skipped: set[str]) -> Iterator[Record]:
        check_size(log.path, largest, MAX_UNPACKED_BYTES, _CONVERT)
        # By the summaries, since the header of an older log doesn't list its samples.
        for summary in summaries:
            with _reporting_damage(log):
                sample = library.read_eval_log_sample(
                    file, summary["id"], summary["epoch"], format="eval", exclude_fields=skipped
                )
            yield sample.model_dump()

    # A summary spares us the transcript, but lacks the store, large metadata and any invalidation.
    named = [field for field in log.choose.named.values() if not field.startswith("eval.")]
    summaries_suffice = not header.get("invalidated") and all(
        summary["error"] or dig(summary, field) is not ABSENT
        for field in named
        for summary in summaries
    )

    def whole_samples() -> Records:
        return enumerate(read_samples({"messages", "events", "attachments"}), 1)

    first_sample: Record = {}
    if largest <= MAX_UNPACKED_BYTES:
        first_sample = next(read_samples({"messages", "attachments"}), {})
    return InspectLog(
        header=header,
        samples=(lambda: enumerate(summaries, 1)) if summaries_suffice else whole_samples,
        whole_samples=whole_samples,
        reductions=lambda: header.get("reductions") or [],
        first_events=first_sample.get("events") or [],
    )


def _unpacked_sizes(log: LogFile) -> dict[str, int]:
    try:
        with zipfile.ZipFile(log.path) as archive:
            sizes = {member.filename: member.file_size for member in archive.infolist()}
    except zipfile.BadZipFile as error:
        with log.path.open("rb") as file:
            is_cut_short = file.read(2) == b"PK"
        if not is_cut_short:
            check_kind(log.path)
        raise _damaged(log, error) from error
    check_rows(log.path, len(sizes))
    return sizes


@contextmanager
def _reporting_damage(log: LogFile) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Inspect lets through what zip, JSON and pydantic raise.
        raise _damaged(log, error) from error


def _damaged(log: LogFile, error: Exception) -> LongTaskError:
    problem = " ".join(str(error).split())[:200]
    return LongTaskError(
        f"{log.path} is not a whole Inspect log ({problem}). Copy it again, or upgrade inspect-ai "
        "if a newer one wrote it"
    )
