"""Files that we don't read, named for what they are, each with the way forward."""

from pathlib import Path
from typing import Any

import filetype

from ...core.errors import LongTaskError
from .documents import ABSENT, dig

OWN_READER = "For another format, write a reader and name it with --reader module:function"
_UNPACK = "Unpack it, and name the file or the folder inside"
_EXPORT = "Export one row for each run as CSV or Parquet"
_SAVE = "Save it as xlsx or CSV"
_PICKLE = ("a Python pickle, which could run code", _EXPORT)
_YAML = ("YAML", f"Give release dates with --dates. {_EXPORT}")
_BY_SUFFIX = {
    ".xls": ("an old Excel workbook", _SAVE),
    ".ods": ("an OpenDocument spreadsheet", _SAVE),
    ".numbers": ("a Numbers spreadsheet", _SAVE),
    ".wandb": ("a W&B run's log", _EXPORT),
    ".pkl": _PICKLE,
    ".pickle": _PICKLE,
    ".yaml": _YAML,
    ".yml": _YAML,
}
_BY_FIRST_WORDS = {
    ("<!doctype html", "<html"): ("a web page", "Download the raw file that it shows"),
    ("<?xml",): ("an XML document", _EXPORT),
    ("version https://git-lfs",): ("a Git LFS pointer", "Fetch the file with `git lfs pull`"),
}
_ARCHIVES = ("zip", "gz", "bz2", "xz", "zst", "7z", "tar", "rar", "lz4")
_NAME_IT = (
    "A workbook's name must end in .xlsx, an Inspect log's in .eval, and Parquet's in .parquet"
)
_START_BYTES = 8192
_BY_FIELDS = {
    ("0.model_patch",): (
        "SWE-bench's predictions, which have no outcomes",
        "Run SWE-bench's evaluation, and name the report that it writes",
    ),
    ("n_total_trials", "stats"): ("the summary of a Harbor job", "Name the folder that holds it"),
    ("agent_name", "output_path"): (
        "the settings of a Terminal-Bench run",
        "Name the results.json beside it",
    ),
    ("format_version", "command"): ("a run's manifest", "Name the folder that holds it"),
    ("results", "n-shot"): (
        "lm-evaluation-harness's summary, which holds averages",
        "Run it with --log_samples, and name the samples files that it writes",
    ),
    ("nbformat", "cells"): ("a Jupyter notebook", _EXPORT),
    ("schema_version", "steps", "agent"): (
        "an agent's trajectory, which has no outcome",
        "Name the folder of the job that it belongs to",
    ),
}


def check_kind(path: Path) -> None:
    """Refuse a file that isn't a table in text."""
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    known = _BY_SUFFIX.get(path.suffix.lower()) or _kind_of_content(start)
    if known:
        kind, fix = known
        raise LongTaskError(f"{path} is {kind}. {fix}")


def _kind_of_content(start: bytes) -> tuple[str, str] | None:
    text = start.decode("utf-8-sig", errors="replace")
    for first_words, known in _BY_FIRST_WORDS.items():
        if text.lstrip().casefold().startswith(first_words):
            return known
    # Some marks are ordinary letters: a table that starts with "BMI" is no bitmap.
    is_binary = "\0" in text or "\ufffd" in text[:-1]
    binary = filetype.guess(start) if is_binary else None
    if binary is None:
        return None
    if binary.extension in _ARCHIVES:
        return f"a {binary.extension} archive", f"{_UNPACK}. {_NAME_IT}"
    return f"a binary file ({binary.extension})", f"{_EXPORT}. {_NAME_IT}"


def check_content(path: Path, outline: Any) -> None:
    """Refuse JSON that is known to have no runs in it."""
    for fields, (kind, fix) in _BY_FIELDS.items():
        if all(dig(outline, field) is not ABSENT for field in fields):
            raise LongTaskError(f"{path} is {kind}. {fix}")
