"""Run folders, logs and users' tables, read into one data frame with a row for each run."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ...core.errors import LongTaskError, unknown
from ...core.identity import Identity
from ...core.secrets import blank
from . import copies, inspect_tables, outcomes, pooling, stated, values
from .cells import Cells
from .columns import RUN_KEYS, RunColumns, check_runs, refuse_missing, to_runs
from .finding import TABLE, Finder, Reading
from .lengths import Lengths
from .log import LogFile
from .parts import Part, stack
from .rows import frame_cells

ABOUT = "longtask"
"""The key in a data frame's ``attrs`` for what is known of its runs, as `from_frame` gives it."""
_HOW_TO_POOL = (
    "To pool training seeds, name the folder that holds them. To pool files all the same, use "
    "--agent NAME, and to pool the values of a table's column, --column condition=."
)


def read_runs(
    *paths: str | Path,
    columns: Mapping[str, str | None] | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
    agent: str | None = None,
    lengths: str | Path | None = None,
    reader: str | None = None,
    runs_list: str | None = None,
) -> pd.DataFrame:
    """Read run folders, logs and tables as one row a run. Each file's format is recognised.

    A row of counts becomes that many rows. A run that its harness leaves out stays, with a null
    ``success``. One that ended in an error, and that its harness counts, has ``scored_error``.
    Agents that share a name but not an ``identity`` get what differs added to their names.
    ``attrs["longtask"]`` holds the readers and columns that were used, and notes for `analyze`.

    Args:
        paths: Files, run folders, or folders that hold logs or run folders.
        columns: Headers or nested fields that hold our columns, as in
            ``{"length": "metadata.minutes"}``. None as a header ignores that column.
        decimal: ``"."`` or ``","``, for a file that doesn't show which it uses.
        encoding: That of text files.
        sheet: The sheet of a workbook, if several hold runs.
        agent: The name of the agent in all these runs. Without it, a file that names no agent
            gives its own name.
        lengths: A table of ``task_id`` and ``length``, and perhaps ``family``.
        reader: A reader's name, or ``module:function`` for your own. That function takes a path
            and yields a dict for each run, or returns None for a file of another format.
        runs_list: The list in a JSON file that holds the runs, as in ``"results.items"``, or
            ``"*"`` for all of them.

    Raises:
        LongTaskError: Naming the row, the column and the cause, where a file is bad or ambiguous.
    """
    _check_options(paths, decimal, agent)
    columns = dict(columns or {})
    table = None
    if lengths is not None:
        header = columns.pop("length", None)
        table = Lengths.read(Path(lengths).expanduser(), header, decimal, encoding)
    tasks = table.table.index.tolist() if table else []
    options = LogFile(Path(), RunColumns(columns), encoding, sheet, runs_list, tasks)

    notes: list[str] = []
    parts: list[Part] = []
    total = 0
    for given, reading in _readings(paths, options, Finder(reader), notes):
        while reading.cells:  # Each is let go of as soon as it is converted.
            cells = reading.cells.pop(0)
            part = _part(given, reading, cells, decimal, notes, table is not None)
            if part.reader == TABLE and "success" not in columns:
                notes += outcomes.check_rivals(cells, part.runs)
            del cells
            parts.append(part)
            total += len(part.runs)
            check_runs("the input", total)

    runs, about = _pool(parts, agent, table, notes)
    lacking: list[str] = []
    if table:
        length_notes, lacking = table.join(runs)
        notes += length_notes
    runs.attrs[ABOUT] = about | {"notes": list(dict.fromkeys(notes)), "missing_lengths": lacking}
    return runs


def from_frame(frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A data frame's checked runs, and what is known of them.

    That is its ``sources``, ``notes``, ``missing_lengths`` and ``kept_apart``, as in the analysis's
    JSON, and ``rate_by_task``: the agents whose harness averages each task's runs first.
    """
    keys = ("sources", "notes", "missing_lengths", "kept_apart", "rate_by_task")
    about = {key: list(frame.attrs.get(ABOUT, {}).get(key, ())) for key in keys}
    cells = inspect_tables.adapt(frame_cells(frame, RunColumns(), "the table"))
    about["notes"] += cells.notes
    runs = to_runs(cells, "agent")
    about["notes"] += outcomes.check_rivals(cells, runs)
    kept_apart = pooling.tell_apart(runs, {}, about["notes"])
    runs = copies.drop_repeated_ids(runs, about["notes"])
    about["kept_apart"] += kept_apart
    about["notes"] += map(pooling.describe, kept_apart)
    if cells.rate_by_task:
        about["rate_by_task"] = list(runs["agent"].cat.categories)
    if "identity" in runs:
        del runs["identity"]
    return runs, about


def _check_options(paths: tuple[str | Path, ...], decimal: str | None, agent: str | None) -> None:
    if not paths:
        raise LongTaskError("there is nothing to read. Name a file or a run folder")
    if decimal not in (None, ".", ","):
        raise unknown("decimal mark", decimal, ["'.'", "','"])
    if agent is not None and not (isinstance(agent, str) and values.clean(agent)):
        raise LongTaskError(f"--agent needs a name; got {agent!r}")


def _readings(
    paths: Iterable[str | Path], options: LogFile, finder: Finder, notes: list[str]
) -> Iterator[tuple[Path, Reading]]:
    """Each file or run folder once, with the path under which the user named it."""
    seen = set()
    for path in paths:
        given = Path(path).expanduser()
        if not given.exists():
            raise LongTaskError(f"{given} doesn't exist. Name a file of runs or a run folder")
        for reading in finder.read(replace(options, path=given)):
            status = reading.path.stat()
            file = (status.st_dev, status.st_ino)
            if file in seen:
                notes.append(f"Some of {given} is named twice, and counts once.")
            else:
                seen.add(file)
                yield given, reading
    notes += finder.notes


def _part(
    given: Path,
    reading: Reading,
    cells: Cells,
    decimal: str | None,
    notes: list[str],
    has_lengths_file: bool,
) -> Part:
    """Check the cells and make them into runs, with their source. ``notes`` gains any remarks."""
    reader = reading.reader
    if reader == TABLE and inspect_tables.is_inspects(cells):
        reader = inspect_tables.NAME
    cells = inspect_tables.adapt(cells)
    home = None
    place = cells.place
    if "agent" not in cells.frame:  # Its path names the agent, and keeps it apart from others.
        file = reading.path.absolute()
        home = cells.home or file.parent.resolve() / file.stem
        place = place or cells.home or file.parent.resolve() / file.name
    runs = to_runs(cells, home.name if home else "", decimal)

    notes += cells.notes
    if reading.reader == TABLE:
        _refuse_footnotes(cells, runs, has_lengths_file)
        stated.reconcile(cells, runs)
    else:
        notes += [f"{problem}." for problem in stated.disagreements(cells, runs)]
    used = [name for name in cells.frame if name in runs or name in ("successes", "runs")]
    shown = [name for name in used if name in cells.headers and name not in RUN_KEYS]
    return Part(
        given=given,
        path=reading.path,
        reader=reader,
        runs=runs,
        columns={name: cells.headers[name] for name in shown},
        identity=cells.identity | Identity.of({pooling.PATH: str(place) if place else None}),
        grading=cells.grading,
        home=home,
        revision=cells.revision,
        task_digests=cells.task_digests,
        rate_by_task=cells.rate_by_task,
    )


def _refuse_footnotes(cells: Cells, runs: pd.DataFrame, has_lengths_file: bool) -> None:
    """Refuse a line of text below a table, which would pass for a run with no outcome."""
    if "runs" in cells.frame:
        return
    if runs["length"].notna().any() and not has_lengths_file:
        refuse_missing(cells, "length", runs["length"].isna())
    elif "task_id" in runs:
        refuse_missing(cells, "task_id", runs["task_id"].isna() & runs["success"].isna())


def _pool(
    parts: list[Part], agent: str | None, lengths: Lengths | None, notes: list[str]
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The parts as one frame, in which each run is there once and each agent has its own name."""
    pooling.name_by_paths(parts)
    parts = copies.drop_copied_files(parts, notes)
    parts = copies.drop_replays(parts, notes)
    parts = copies.drop_superseded(parts, notes)
    pooling.mark_other_tasks(parts)
    if agent:
        notes += pooling.give_name(parts, blank(agent))
    for part in parts:
        pooling.write_identity(part)

    # What is known of each part is taken now, since stacking empties them.
    sources = _sources(parts, lengths)
    by_task = {name for part in parts if part.rate_by_task for name in part.agents}
    by_task -= {name for part in parts if not part.rate_by_task for name in part.agents}
    folders: dict[Identity, Path] = {}
    for part in sorted(parts, key=lambda part: part.path):
        if part.is_folder:
            folders.setdefault(part.identity, part.path)

    runs = stack(parts)
    kept_apart = pooling.tell_apart(runs, folders, notes)
    runs = copies.drop_repeated_ids(runs, notes)
    for entry in kept_apart:
        notes.append(pooling.describe(entry))
        if entry["name"] in by_task:
            by_task.update(entry["agents"])
    if kept_apart:
        notes.append(_HOW_TO_POOL)
    return runs, {"sources": sources, "kept_apart": kept_apart, "rate_by_task": sorted(by_task)}


def _sources(parts: list[Part], lengths: Lengths | None) -> list[dict[str, Any]]:
    """A line for each path, and for each reader and choice of outcome within it."""
    alike: dict[tuple[Path, str, str | None], list[Part]] = {}
    for part in parts:
        alike.setdefault((part.given, part.reader, part.columns.get("success")), []).append(part)
    sources = []
    for (given, reader, _), found in alike.items():
        columns = {"agent": "the path"}
        for part in found:
            columns |= part.columns
        if lengths:
            columns["length"] = f"{lengths.header} in {lengths.path}"
            columns.pop("progress", None)
        sources.append(
            {
                "path": str(given),
                "reader": reader,
                "files": len({part.path for part in found}),
                "runs": sum(len(part.runs) for part in found),
                "columns": columns,
            }
        )
    return sources
