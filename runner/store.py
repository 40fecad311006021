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
from ..core.records import ERROR, part_paths, read_part, write_part
from ..core.runs import RunFolder
from ..core.secrets import redact
from .config import EnvConfig
from .in_play import InPlay, Rows
from .played import Played
from .tries import merge_tries

_ACTIONS_KEY = b"longtask_actions"
_ERROR_KEY = b"longtask_error"
_OTHER_TRIES = "other-tries"
"""The folder of the transcripts that no longer stand behind an episode's last record."""


def numbered(number: int, folder: str = "episodes") -> str:
    """The name of a part of ``eval``, ``serve`` or ``train``."""
    return f"{folder}/{number:012d}"


class Store:
    """A part is named by its path without the ending. ``bill`` is that of the whole run."""

    def __init__(self, run: RunFolder | None = None, bill: Bill | None = None) -> None:
        self.run = run
        self.bill = bill or Bill()
        self.lost: dict[str, str] = {}
        """By part, how the agent failed where no single episode can be blamed for it."""
        self._tables: dict[str, pa.Table] = {}
        self._in_play = InPlay(None if run is None else run.path)
        self._lock = threading.RLock()
        if run is not None:
            self.bill.keep_in(run.path / "bill.json")

    @property
    def predates_format_3(self) -> bool:
        return self.run is not None and self.run.manifest["format_version"] < 3

    def first_seed(self, config: EnvConfig, first: int) -> int:
        """Where a block of seeds starts in this run. Earlier formats gave every env 63 bits."""
        return first if self.predates_format_3 else config.first_seed(first)

    def keep(self, part: str, played: Played, *, replace: bool = False) -> set[int]:
        """Add episodes to a part, as one whole write. With ``replace``, they are all of it.

        Returns:
            The seeds of the episodes that fell short of an earlier try, as ``tries`` explains.
        """
        with self._lock:
            held = None if replace else self.read(part)
            records = played.records
            counts = Counter(played.action_counts)
            error = played.error
            renewed = {trace["seed"] for trace in played.traces}
            fell_short: set[int] = set()
            if held is not None:
                records, renewed, fell_short = merge_tries(held, records)
                new_counts = counts if renewed else Counter()  # A discarded try doesn't count.
                counts = Counter(action_counts(held)) + new_counts
                has_unscored = ERROR in records["cause"].to_pylist()
                error = (error or error_of(held)) if has_unscored else error

            # The counts and the error are stored in the part's metadata.
            notes = {_ACTIONS_KEY: json.dumps(counts), _ERROR_KEY: json.dumps(redact(error))}
            records = records.replace_schema_metadata(played.records.schema.metadata | notes)
            if self.run is None:
                self._tables[part] = records
            else:
                if played.traces:  # Before the part, which marks the episodes as done.
                    _keep_traces(self.run.path, part, played.traces, renewed, replace)
                write_part(self.run.path, part, records)
            if self._in_play:
                self._in_play.forget(part, played.records["seed"].unique().to_pylist())
            return fell_short

    def note_in_play(self, part: str, rows: Rows) -> None:
        """Hold the rows of a running episode until ``keep`` is given its end."""
        with self._lock:
            self._in_play.note(part, rows)

    def in_play(self, part: str) -> dict[int, Rows]:
        """By seed, the rows of the part's episodes that began and were never kept."""
        with self._lock:
            return self._in_play.episodes_of(part)

    def seeds_by_part(self, folder: str = "episodes") -> dict[str, list[int]]:
        """The episodes that have a record, and those that a kill left in play."""
        seeds: dict[str, set[int]] = {}
        for part in self.parts(folder):
            (records,) = self.tables([part], ["seed"])
            seeds[part] = set(records["seed"].to_pylist())
        for part in self._in_play.parts():
            if part.startswith(f"{folder}/"):
                seeds.setdefault(part, set()).update(self.in_play(part))
        return {part: sorted(seeds[part]) for part in sorted(seeds)}

    def clear_in_play(self, part: str) -> None:
        with self._lock:
            self._in_play.forget(part, list(self._in_play.episodes_of(part)))
            self._in_play.save()

    def read(self, part: str, columns: list[str] | None = None) -> pa.Table | None:
        if self.run is None:
            return self._tables.get(part)
        path = self.run.path / f"{part}.parquet"
        return read_part(path, columns) if path.exists() else None

    def scored(self, part: str) -> set[int]:
        """The seeds of the part's episodes in which every task has a score."""
        held = self.read(part, ["seed", "cause"])
        if held is None:
            return set()
        unscored = held.filter(pc.field("cause") == ERROR)
        return set(held["seed"].to_numpy().tolist()) - set(unscored["seed"].to_pylist())

    def parts(self, folder: str = "episodes") -> list[str]:
        if self.run is None:
            return sorted(part for part in self._tables if part.startswith(f"{folder}/"))
        return [f"{folder}/{path.stem}" for path in part_paths(self.run.path / folder)]

    def tables(self, parts: Iterable[str], columns: list[str] | None = None) -> Iterator[pa.Table]:
        """One part at a time, so that a run of any size can be summed up."""
        for part in parts:
            table = self.read(part, columns)
            if table is not None:
                yield table

    def frame(self, parts: Iterable[str]) -> pd.DataFrame:
        """Records with two more columns, which tell of each row's part.

        ``error`` is why some of it has no score, or "". ``lost`` is whether that is the agent's
        own doing, so that a figure from the rest would flatter it.
        """
        frames = [
            table.to_pandas()
            .astype({"success": float})
            .assign(error=error_of(table), lost=part in self.lost)
            for part in parts
            for table in self.tables([part])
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


def _keep_traces(
    folder: Path, part: str, traces: list[dict[str, Any]], renewed: set[int], replace: bool
) -> None:
    """Write the part's transcripts, one for each episode.

    An episode in ``renewed`` gets its new one. Whichever try loses its place was paid for, so it
    goes to ``_OTHER_TRIES``, unless ``replace`` says that it was only an earlier state of the same
    try.
    """
    name = part.rpartition("/")[2]
    stem = f"{int(name):06d}" if name.isdigit() else part.replace("/", "-")
    path = folder / "traces" / f"{stem}.jsonl"
    lines = {_seed_in(line): line for line in _lines_of(path)}
    set_aside = []
    for trace in traces:
        seed = trace["seed"]
        line = json.dumps({"seed": seed} | trace) + "\n"
        if seed not in renewed:
            set_aside.append(line)
            continue
        if seed in lines and not replace:
            set_aside.append(lines[seed])
        lines[seed] = line
    if set_aside:
        other = folder / _OTHER_TRIES / path.name
        write_text(other, "".join(_lines_of(other) + set_aside))
    write_text(path, "".join(lines[seed] for seed in sorted(lines)))


def _lines_of(path: Path) -> list[str]:
    return path.read_text("utf-8").splitlines(keepends=True) if path.exists() else []


def _seed_in(line: str) -> int:
    """The seed with which a transcript's line starts, read without parsing the rest."""
    return int(line.partition(",")[0].removeprefix('{"seed": '))
