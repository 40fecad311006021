"""The run folder: ``run.json``, ``episodes/`` and whatever a command adds beside them."""

import atexit
import itertools
import json
import os
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock
import pyarrow as pa

from . import records
from .errors import CannotMeasure, CannotPlay, LongTaskError
from .files import write_text
from .identity import Identity, differences
from .secrets import blank
from .trained import migrated_recipe, unfinished

MANIFEST = "run.json"
_LOCK = ".lock"
_OUTPUTS = (
    *("episodes", "control", "twin", "pilot", "traces", "report.html", "model.*", "hazard.csv"),
    *(
        "actions.csv",
        "bill.json",
        "in-play.json",
        "results.json",
        "tables.md",
        "tables.tex",
        "verdicts.md",
    ),
    *("plot-[0-9]*.png", "other-tries", "probes"),
    *("table.csv", "training.csv", "miss-rates.*", "training.[ps]*", "forgetting.*"),
)
"""Patterns for all that any command writes or reads in a run folder, beside the manifest."""
_PACKAGES = (
    *("longtask-gym", "gymnasium", "numpy", "numba", "simpy"),
    *("torch", "stable-baselines3", "sb3-contrib"),
)
_CHOICE_OF_EPISODES = ("episodes", "repeats", "seed")
"""Settings that say which episodes are played, and nothing of the agent or its conditions."""
_SHOWN_DIFFERENCES = 5


@dataclass
class RunFolder:
    """An open run folder. Use ``RunFolder.open`` to read one and ``claim`` to write one."""

    path: Path
    manifest: dict[str, Any]

    @classmethod
    def open(cls, path: str | Path) -> "RunFolder":
        file = Path(path) / MANIFEST
        if not Path(path).exists():
            raise LongTaskError(f"there is no such folder: {path}. Name a folder that --out made")
        if not file.is_file():
            seed = min(Path(path).glob(f"seed-*/{MANIFEST}"), default=None)
            if seed:
                raise LongTaskError(f"{path} holds a run for each seed. Name one, as {seed.parent}")
            raise LongTaskError(
                f"{path} is not a run folder: it has no {MANIFEST}. Name a folder that --out made"
            )
        try:
            manifest = json.loads(file.read_bytes())
            records.check_version(file, manifest["format_version"])
            for key, kind in (("command", str), ("settings", dict), ("seeds", dict)):
                if not isinstance(manifest[key], kind):
                    raise TypeError(f"{key} is not a {kind.__name__}")
        except LongTaskError:
            raise
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise _damaged(file, error) from error
        return cls(Path(path), manifest)

    @property
    def settings(self) -> dict[str, Any]:
        return self.manifest["settings"]

    @property
    def episodes(self) -> Path:
        return self.path / "episodes"

    @contextmanager
    def fields(self) -> Iterator[None]:
        """Report a missing or odd entry, met inside this block, as damage to ``run.json``."""
        try:
            yield
        except (KeyError, TypeError, AttributeError) as error:
            raise _damaged(self.path / MANIFEST, error) from error

    def records(self, columns: Sequence[str] | None = None) -> pa.Table:
        return records.read_parts(self.episodes, columns)

    def identity(self, *, across_seeds: bool = False) -> Identity:
        """The agent and its conditions: the settings, and the digests of the code and weights.

        The tasks' length and the choice of episodes are left out, so two evaluations that differ
        only in those may be pooled. With ``across_seeds``, so is the seed of a training run.
        """
        with self.fields():
            facts = {
                name: value
                for name, value in _comparable_settings(self).items()
                if name not in _CHOICE_OF_EPISODES
            }
            facts["command"] = self.manifest["command"]
            facts["code"] = self.manifest.get("code")
            facts["longtask"] = self.manifest.get("versions", {}).get("longtask-gym")
            if self.manifest["command"] == "train":
                facts["trained_steps"] = self.trained_steps()
                facts["unfinished"] = unfinished(self)
                if "recipe" in facts:
                    facts["recipe"] = migrated_recipe(facts["recipe"])
                facts["train_seed"] = None if across_seeds else self.settings.get("seed")
            elif self._sets_task_length():
                world = facts["world"]
                facts["world"] = world | {"settings": world["settings"] | {"length": None}}
        return Identity.of(facts)

    def trained_steps(self) -> int | None:
        """The steps of a training run's last evaluated checkpoint, after which a part is named."""
        names = [path.stem for path in records.part_paths(self.episodes)]
        return max((int(name) for name in names if name.isdigit()), default=None)

    def _sets_task_length(self) -> bool:
        setting = self.settings.get("world", {}).get("settings", {}).get("length")
        parts = records.part_paths(self.episodes)
        if setting is None or not parts:
            return False
        return is_task_length(setting, records.read_part(parts[0], ["length"]))

    def update(self, **entries: Any) -> None:
        """Add entries to ``run.json``."""
        self.manifest.update(entries)
        write_text(self.path / MANIFEST, json.dumps(self.manifest, indent=2) + "\n")


def is_task_length(setting: Any, played: pa.Table) -> bool:
    """Whether the records bear out an env's setting ``length``, which could also be a pole's."""
    bounds = setting if isinstance(setting, list) else [setting]
    if not bounds or not all(isinstance(bound, int) for bound in bounds):
        return False
    lengths = played["length"].drop_null().unique().to_pylist()
    return bool(lengths) and min(bounds) <= min(lengths) and max(lengths) <= max(bounds)


@contextmanager
def claim(
    path: str | os.PathLike[str],
    command: str,
    settings: dict[str, Any],
    seeds: dict[str, Any],
    *,
    resume: bool = False,
    code: dict[str, str] | None = None,
) -> Iterator[RunFolder]:
    """Hold a run folder for writing: a new one or, with ``resume``, the same run begun earlier.

    ``code`` holds a digest of each file of the user's on which the records depend. The folder's
    ``settings`` have their secrets blanked, so make no agent or env from them.
    """
    path = Path(path).expanduser()
    _refuse_foreign(path)
    path.mkdir(parents=True, exist_ok=True)
    settings = blank(json.loads(json.dumps(settings)))
    lock = filelock.FileLock(path / _LOCK)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise LongTaskError(
            f"another longtask process is writing to {path}. Wait for it, or choose another --out"
        ) from None
    try:
        is_new = not (path / MANIFEST).exists()
        if resume and not is_new:
            run = RunFolder.open(path)
            _check_same_code(run, code or {})
            _check_same_settings(run, command, settings)
            run.manifest["settings"] = blank(run.settings)
        elif not is_new:
            raise LongTaskError(
                f"{path} already holds a run, which is never overwritten. "
                "Choose another --out, or go on from it with --resume"
            )
        else:
            run = RunFolder(path, {"format_version": records.FORMAT_VERSION})
            run.update(command=command, settings=settings, seeds=seeds, versions=_versions())
        if code and "code" not in run.manifest:
            run.update(code=code)
        run.episodes.mkdir(exist_ok=True)
        try:
            yield run
        except (CannotMeasure, CannotPlay):
            if is_new:
                _withdraw_if_empty(run)
            raise
    finally:
        lock.release()


def free_folder(stem: str) -> Path:
    """Make the first of ``runs/STEM``, ``runs/STEM-2``, ... that doesn't exist.

    Making it keeps another command from picking it. If it stays empty, it goes at exit.
    """
    for count in itertools.count(1):
        path = Path("runs", f"{stem}-{count}" if count > 1 else stem)
        with suppress(FileExistsError):
            path.mkdir(parents=True)
            break
    atexit.register(_remove_if_empty, path.absolute())
    return path


def _withdraw_if_empty(run: RunFolder) -> None:
    """Remove the manifest of a run that stored nothing, to free its folder for the next try."""
    held = {path.name for path in run.path.iterdir()} - {MANIFEST, _LOCK, run.episodes.name}
    if not held and not any(run.episodes.iterdir()):
        run.episodes.rmdir()
        (run.path / MANIFEST).unlink()


def _comparable_settings(run: RunFolder) -> dict[str, Any]:
    """The run's settings, with an old measured latency renamed so that it matches no new one.

    Before format 3, each episode paid the measured latency of all that were played with it.
    """
    world = run.settings.get("world")
    is_measured = isinstance(world, dict) and world.get("latency") == "measured"
    if is_measured and run.manifest["format_version"] < 3:
        return run.settings | {"world": run.settings["world"] | {"latency": "measured together"}}
    return run.settings


def _remove_if_empty(path: Path) -> None:
    with suppress(OSError):
        path.rmdir()
        path.parent.rmdir()


def _refuse_foreign(path: Path) -> None:
    """Refuse a path that is a file, or that holds no run but files which a run would write."""
    if path.is_file():
        raise LongTaskError(f"{path} is a file, and a run needs a folder. Choose another --out")
    # A run writes its manifest first, so it is looked for last: another may be starting here.
    taken = [found for pattern in _OUTPUTS for found in path.glob(pattern)]
    if taken and not (path / MANIFEST).exists():
        raise LongTaskError(
            f"{path} has no {MANIFEST} but holds {taken[0].name}, which is never overwritten. "
            "Choose another --out"
        )


def _damaged(file: Path, error: Exception) -> LongTaskError:
    return LongTaskError(
        f"{file} is damaged ({type(error).__name__}: {error}). "
        "Restore it from a copy, or start again in a new folder"
    )


def _check_same_code(run: RunFolder, code: dict[str, str]) -> None:
    """Refuse to resume if a file that both the run and ``code`` name has another digest.

    A file that only one of them names comes with other settings, or with a change to another file.
    """
    with run.fields():
        stored = Identity.of(run.manifest.get("code", {}))
    found = differences(stored, Identity.of(code))
    changed = [file.name for file in found if file.first and file.second]
    if changed:
        raise LongTaskError(
            f"{', '.join(changed[:_SHOWN_DIFFERENCES])} changed since the run in {run.path} began, "
            "so its figures would mix two versions. Undo the change, or choose another --out"
        )


def _check_same_settings(run: RunFolder, command: str, settings: dict[str, Any]) -> None:
    if run.manifest["command"] != command:
        raise LongTaskError(
            f"{run.path} holds another run: `longtask {run.manifest['command']}` wrote it. "
            "Choose another --out"
        )
    found = differences(Identity.of(_comparable_settings(run)), Identity.of(settings))
    if found:
        shown = ", ".join(str(difference) for difference in found[:_SHOWN_DIFFERENCES])
        raise LongTaskError(
            f"{run.path} holds another run, which differs from this one in {shown}. "
            "Repeat its settings to go on from it, or choose another --out"
        )


def _versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in _PACKAGES:
        for package in metadata.distributions(name=name):
            found.setdefault(name, package.version)
    return found
