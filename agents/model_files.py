"""Opening the files of a model, so that whatever is wrong with one becomes a plain message."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import LongTaskError
from ..core.runs import RunFolder


@contextmanager
def checkpoint_of(run: RunFolder, name: str) -> Iterator[Path]:
    """Yield the path of a run's checkpoint, and report what goes wrong in reading it."""
    path = run.path / name
    if run.manifest["command"] != "train" or not path.is_file():
        raise LongTaskError(f"{run.path} has no {name}. Name a folder that `longtask train` wrote")
    with reading(path, fault="or its run.json is damaged", fix="train again in a new folder"):
        yield path


@contextmanager
def reading(path: Path, fault: str, fix: str) -> Iterator[None]:
    """Report any error in this block as "PATH FAULT. Restore it from a copy, or FIX"."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except LongTaskError:
        raise
    except Exception as error:  # Unzipping and unpickling can raise nearly anything.
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise LongTaskError(
            f"{path} {fault} ({cause}). Restore it from a copy, or {fix}"
        ) from error
