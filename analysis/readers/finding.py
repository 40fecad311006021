"""Which reader a file needs, and which files of a folder are logs."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata
from pathlib import Path

import pandas as pd

from ...core.errors import LongTaskError, unknown
from ...core.loading import is_reference, load_attribute
from ...core.runs import MANIFEST
from ..words import count
from . import formats, strangers, tables
from .cells import Cells, NoRuns, listing
from .headers import NotAHeader
from .json_tables import read_json, record_cells
from .log import LogFile
from .rows import frame_cells
from .run_folders import holds_records, read_folder
from .text import lines

MAX_FILES = 1_000_000
MAX_DEPTH = 20
TABLE = "table"
RUN_FOLDER = "run-folder"
Reader = Callable[[LogFile], Iterable[Cells]]


@dataclass(frozen=True)
class Reading:
    """What a reader made of a file or a run folder: cells for each identity in it."""

    path: Path
    reader: str
    cells: list[Cells]


class Finder:
    """Reads paths with the reader that is named, or else with the first that knows each file."""

    def __init__(self, reader: str | None) -> None:
        self.notes: list[str] = []
        self._is_forced = reader is not None
        self._formats = {module.NAME: module for module in formats.modules()}

        # Users' readers, as module:function by name: the one that is given, or else those
        # installed.
        installed = metadata.entry_points(group="longtask.readers")
        references = {point.name: point.value for point in installed}
        if reader and is_reference(reader):
            references = {reader: reader}

        # A user's reader comes first, and may replace one of ours.
        self._readers: dict[str, Reader] = {
            name: partial(_read_with_function, reference) for name, reference in references.items()
        }
        for name, module in self._formats.items():
            self._readers.setdefault(name, module.read)

        # A reader that is named is the only one tried.
        if reader is not None:
            known = self._readers | {TABLE: _read_table}
            if reader not in known:
                raise unknown("reader", reader, known, ", or module:function")
            self._readers = {reader: known[reader]}
        self._has_users_reader = any(name in references for name in self._readers)

    def read(self, log: LogFile) -> Iterator[Reading]:
        """Each file or run folder at the path."""
        path = log.path
        if path.is_file():
            yield self._as_known_format(log) or self._as_table(log)
        elif not path.is_dir():
            raise LongTaskError(f"{path} is not an ordinary file. Save what it gives as one")
        elif holds_records(path) and not self._is_forced:
            yield Reading(path, RUN_FOLDER, [read_folder(path, log.choose, among_seeds=False)])
        else:
            yield from self._read_folder(log)

    def _as_known_format(self, log: LogFile) -> Reading | None:
        for name, read in self._readers.items():
            cells = list(read(log))
            if cells:
                return Reading(log.path, name, cells)
        return None

    def _as_table(self, log: LogFile) -> Reading:
        if self._is_forced:
            raise LongTaskError(
                f"the reader {listing(self._readers)} doesn't know {log.path}. Leave out --reader, "
                "or name another"
            )
        return Reading(log.path, TABLE, _read_table(log))

    def _read_folder(self, top: LogFile) -> Iterator[Reading]:
        """Each known log and run folder below a folder. Other tables are left out, with a note."""
        readers_used = set()
        unknown_files: list[Path] = []
        problems: list[str] = []
        for path in self._walk(top.path):
            is_table = path.suffix.lower() in tables.SUFFIXES
            reading: Reading | None = None
            if path.is_dir():
                cells = read_folder(path, top.choose, among_seeds=True)
                reading = Reading(path, RUN_FOLDER, [cells])
            elif is_table or TABLE not in self._readers:
                # --reader table reads only files with a table's suffix. Others are offered all.
                log = replace(top, path=path)
                try:
                    reading = self._as_known_format(log)
                except LongTaskError as error:
                    if not self._may_skip(log, error):
                        raise
                    problems.append(str(error))
                    continue
            if reading:
                readers_used.add(reading.reader)
                yield reading
            elif is_table:
                unknown_files.append(path)
        if not readers_used:
            raise LongTaskError(problems[0] if problems else self._no_logs(top.path))
        self._note_left_out(top.path, unknown_files, problems, readers_used)

    def _may_skip(self, log: LogFile, error: LongTaskError) -> bool:
        """Whether a folder's file may be left out after this error.

        It may if it holds no runs, as when an evaluation failed to start, or if it is unreadable
        and no reader was named, since an agent's own files may be anything.
        """
        if isinstance(error, NoRuns):
            return True
        return not self._is_forced and _is_unreadable_text(log)

    def _no_logs(self, folder: Path) -> str:
        return (
            f"{folder} holds no episode records, and no logs of a known format "
            f"({', '.join(self._readers)}). Name plain tables one by one, or read all its files "
            f"as tables with --reader table. {strangers.OWN_READER}"
        )

    def _note_left_out(
        self, folder: Path, unknown_files: list[Path], problems: list[str], readers: set[str]
    ) -> None:
        companions = {
            name
            for reader in readers
            for name in getattr(self._formats.get(reader), "COMPANIONS", ())
        }
        names = [
            str(path.relative_to(folder)) for path in unknown_files if path.name not in companions
        ]
        if names:
            self.notes.append(f"In {folder}, these aren't known logs: {listing(names, 3)}.")
        if problems:
            self.notes.append(
                f"In {folder}, {count(len(problems), 'file')} can't be read, and so won't count. "
                f"The first: {problems[0]}."
            )

    def _walk(self, top: Path) -> list[Path]:
        """The files and run folders below, by name, but for hidden ones and linked folders."""
        found: list[Path] = []
        for name, folders, files in os.walk(top, onerror=_raise):
            folder = Path(name)
            if len(found) > MAX_FILES or len(folder.parts) - len(top.parts) > MAX_DEPTH:
                raise LongTaskError(
                    f"{top} has over {MAX_FILES:,} files, or is over {MAX_DEPTH} folders deep, "
                    "which are the limits. Name the folders inside it that hold the logs"
                )
            if MANIFEST in files and "episodes" in folders:
                found.append(folder)
                folders.clear()
                continue
            paths = (folder / file for file in files if not file.startswith("."))
            found += filter(Path.is_file, paths)
            folders[:] = [inner for inner in folders if not inner.startswith((".", "__MACOSX"))]
            # What an agent or its verifier left in a trial's folder may look like a log.
            if not self._has_users_reader and self._is_trial(set(files)):
                folders.clear()
        return sorted(found)

    def _is_trial(self, files: set[str]) -> bool:
        """Whether these are the files of one trial's folder, in some harness's format."""
        marks = (getattr(module, "TRIAL_FILES", None) for module in self._formats.values())
        return any(names <= files for names in marks if names)


def _raise(error: OSError) -> None:
    raise error


def _is_unreadable_text(log: LogFile) -> bool:
    """Whether this is JSON or CSV that can't be read far enough to tell its format."""
    try:
        if log.is_json:
            log.get("")  # It parses the file.
        elif log.path.suffix.lower() in (".csv", ".tsv"):
            next(lines(log.path, log.encoding), None)
    except LongTaskError:
        return True
    return False


def _read_table(log: LogFile) -> list[Cells]:
    """A file of no known format, as a plain table. An error says what else it may be."""
    try:
        if log.is_json:
            return [read_json(log.document, log.choose, log.chosen_list)]
        return [tables.read_table(log.path, log.choose, log.encoding, log.sheet)]
    except LongTaskError as error:
        if log.is_json and not _is_unreadable_text(log):
            strangers.check_content(log.path, log.document.outline)
        if isinstance(error, NotAHeader) and "no column holds" in str(error):
            raise LongTaskError(f"{error}. {strangers.OWN_READER}") from error
        raise


def _read_with_function(reference: str, log: LogFile) -> list[Cells]:
    """The cells that a user's reader gives for the file.

    That function takes a path, and gives dicts, a data frame, or None for other formats.
    """
    read = load_attribute(reference, "reader")
    source = str(log.path)
    try:
        rows = read(log.path)
        if isinstance(rows, pd.DataFrame):
            return [frame_cells(rows, log.choose, source)]
        if isinstance(rows, Mapping):
            rows = [rows]
        numbered = enumerate(rows or (), 1)
        first = next(numbered, None)
        if first is None:
            return []
        return [record_cells(source, itertools.chain([first], numbered), log.choose)]
    except LongTaskError:
        raise
    except (Exception, SystemExit) as error:
        raise LongTaskError(
            f"the reader {reference} failed on {source} ({type(error).__name__}: {error}). It must "
            "take a path and yield a dict for each run, or return None for another format"
        ) from error
