"""Where played episodes are kept: the parts of a run folder or, without one, memory."""

import json
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..agents.react.billing import Bill
from ..core.files import write_text
from ..core.records import ERROR, join_tables, part_paths, read_part, write_part
from ..core.runs import RunFolder
from ..core.secrets import redact
from .played import Played

_ACTIONS_KEY, _ERROR_KEY = b"longtask_actions", b"longtask_error"


def numbered(number: int, folder: str = "episodes") -> str:
    """The name of a part of ``eval``, ``serve`` or ``train``."""
    return f"{folder}/{number:012d}"


class Store:
    """A part is named by its path without the ending. ``bill`` is that of the whole run."""

    def __init__(self, run: RunFolder | None = None, bill: Bill | None = None) -> None:
        self.run, self.bill = run, bill or Bill()
        self._tables: dict[str, pa.Table] = {}
        self._lock = threading.Lock()
        if run is not None:
            self.bill.keep_in(run.path / "bill.json")

    def keep(self, part: str, played: Played, *, replace: bool = False) -> None:
        """Add episodes to a part, as one whole write. With ``replace``, they are all of it."""
        with self._lock:
            records, counts, error = played.records, Counter(played.action_counts), played.error
            if not replace and (held := self.read(part)) is not None:
                again = pc.field("seed").isin(records["seed"].combine_chunks())
                if _count_scored(held.filter(again)) > _count_scored(records):
                    return  # A career that got further before its last outage keeps that try.
                others = held.filter(~again)
                if len(others):
                    records = join_tables([others, records]).sort_by("seed")
                    counts.update(action_counts(held))
                if ERROR in others["cause"].to_pylist():
                    error = error_of(held)
            notes = {_ACTIONS_KEY: json.dumps(counts), _ERROR_KEY: json.dumps(redact(error))}
            records = records.replace_schema_metadata(played.records.schema.metadata | notes)
            if self.run is None:
                self._tables[part] = records
                return
            if played.traces:  # Before the part, which marks the episodes as done.
                _keep_traces(self.run.path, part, played.traces)
            write_part(self.run.path, part, records)

    def read(self, part: str, columns: list[str] | None = None) -> pa.Table | None:
        if self.run is None:
            return self._tables.get(part)
        path = self.run.path / f"{part}.parquet"
        return read_part(path, columns) if path.exists() else None

    def scored(self, part: str) -> set[int]:
        """The seeds of the part's episodes in which every task has a score."""
        if (held := self.read(part, ["seed", "cause"])) is None:
            return set()
        lost = held.filter(pc.field("cause") == ERROR)
        return set(held["seed"].to_numpy().tolist()) - set(lost["seed"].to_pylist())

    def parts(self, folder: str = "episodes") -> list[str]:
        if self.run is None:
            return sorted(part for part in self._tables if part.startswith(f"{folder}/"))
        return [f"{folder}/{path.stem}" for path in part_paths(self.run.path / folder)]

    def tables(self, parts: Iterable[str], columns: list[str] | None = None) -> Iterator[pa.Table]:
        """One part at a time, so that a run of any size can be summed up."""
        return (table for part in parts if (table := self.read(part, columns)) is not None)

    def frame(self, parts: Iterable[str]) -> pd.DataFrame:
        """Records with one more column, ``error``: why some of the part has no score, or ""."""
        frames = [
            table.to_pandas().astype({"success": float}).assign(error=error_of(table))
            for table in self.tables(parts)
        ]
        return pd.concat(frames, ignore_index=True)

    def write_actions(self) -> None:
        """``actions.csv``: how often each action was played at each checkpoint."""
        rows = [
            {"train_steps": table["train_steps"][0].as_py() or 0, **action_counts(table)}
            for table in self.tables(self.parts(), ["train_steps"])
        ]
        if rows and self.run is not None:
            table = pd.DataFrame(rows).groupby("train_steps").sum().astype(int)
            write_text(self.run.path / "actions.csv", table.to_csv(lineterminator="\n"))

    def write_report(self) -> Any:
        """``actions.csv`` and ``report.html``. It returns the report's figures."""
        from ..analysis.reports.run_report import write_run_report
        from ..analysis.reports.transcripts import text_sections

        assert self.run is not None
        self.write_actions()
        return write_run_report(self.run, text_sections(self.run))


def action_counts(part: pa.Table) -> dict[str, int]:
    return json.loads(part.schema.metadata.get(_ACTIONS_KEY, b"{}"))


def error_of(part: pa.Table) -> str:
    return json.loads(part.schema.metadata.get(_ERROR_KEY, b'""'))


def _count_scored(records: pa.Table) -> int:
    return len(records) - records["success"].null_count


def _keep_traces(folder: Path, part: str, traces: list[dict]) -> None:
    name = part.rpartition("/")[2]
    stem = f"{int(name):06d}" if name.isdigit() else part.replace("/", "-")
    path = folder / "traces" / f"{stem}.jsonl"
    held = path.read_text("utf-8").splitlines() if path.exists() else []
    # A line starts with its seed, which spares parsing every transcript again.
    lines = {
        line.partition(",")[0]: line
        for line in [*held, *(json.dumps({"seed": x["seed"]} | x) for x in traces)]
    }
    write_text(path, "".join(lines[seed] + "\n" for seed in sorted(lines)))
