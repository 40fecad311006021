"""Our own run folders, and bare folders of episode records."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ...core import records
from ...core.errors import LongTaskError
from ...core.identity import Identity
from ...core.loading import is_reference
from ...core.runs import MANIFEST, RunFolder
from ...core.trained import TRAINED, unfinished
from .cells import Cells
from .columns import check_runs
from .headers import Chooser
from .parquet import compact

_SIMULATED = re.compile(
    r"(^|\bof=)((oracle|idle|fallible|forgetful)($|[:,]| / )|longtask\.agents\.simulated:)"
)
"""Our agents that read the answer key, for folders whose manifest doesn't say."""
_NO_NAME = "agent"
"""What ``RecordEpisodes`` calls an agent that it is given no name for."""


def holds_records(path: Path) -> bool:
    return (path / MANIFEST).exists() or any(map(records.part_paths, (path, path / "episodes")))


def read_folder(path: Path, choose: Chooser, among_seeds: bool) -> Cells:
    """The cells of a run folder, or of a bare folder of records.

    With ``among_seeds``, training runs that differ only in their seed are one agent.
    """
    run = RunFolder.open(path) if (path / MANIFEST).exists() else None
    parts = records.part_paths(path / "episodes")
    if not parts and run is None:
        parts = records.part_paths(path)
    if not parts:
        raise LongTaskError(
            f"{path} holds no episode records. Name a folder in which longtask train or eval has "
            "finished some tasks"
        )
    cells = replace(_read_parts(path, parts, choose), home=path.resolve())
    if run is None:
        is_unnamed = "agent" in cells.frame and (cells.frame["agent"] == _NO_NAME).any()
        return replace(cells, place=path.resolve() if is_unnamed else None)

    # Add the columns that only the manifest has.
    frame = cells.frame
    headers = dict(cells.headers)
    seed = _train_seed(run)
    if seed is not None and "train_seed" not in frame and "train_seed" not in choose.given:
        frame["train_seed"] = seed
        headers["train_seed"] = f"seed in {MANIFEST}"
    for key in TRAINED.values():
        if key in run.manifest:
            frame[key] = run.manifest[key]
            headers[key] = MANIFEST

    # Mark agents that are simulated, or whose training stopped short.
    shortfall = _shortfall(run)
    if "agent" in frame:
        agents = frame["agent"].astype("category").cat
        is_simulated = np.array([_is_simulated(str(name), run) for name in agents.categories])
        if is_simulated.any():
            code_of_agent = np.where(is_simulated, 0, -1).astype(np.int8)  # "true", or null.
            codes = code_of_agent[agents.codes]
            frame["simulated"] = pd.Categorical.from_codes(codes, pd.Index(["true"]))
            headers["simulated"] = MANIFEST
        if shortfall and not any("unfinished" in str(name) for name in agents.categories):
            frame["agent"] = agents.rename_categories(lambda name: f"{name} ({shortfall})")

    across_seeds = among_seeds or bool(re.fullmatch(r"seed-\d+", run.path.name))
    return replace(
        cells,
        headers=headers,
        notes=_about_protocol(run),
        identity=run.identity(across_seeds=across_seeds) | Identity.of({"unfinished": shortfall}),
        place=None if _is_fully_described(run, across_seeds) else path.resolve(),
    )


def _read_parts(path: Path, parts: list[Path], choose: Chooser) -> Cells:
    rows = 0
    stored: set[str] = set()
    for part in parts:
        part_rows, part_columns = _shape(part)
        rows += part_rows
        stored.update(part_columns)
    check_runs(str(path), rows)
    names = records.SCHEMA.names + [name for name in records.EXTRAS.names if name in stored]
    positions = choose.positions(str(path), names)
    headers = {name: names[position] for name, position in positions.items()}
    wanted = list(set(headers.values()))
    return compact((records.read_part(part, wanted) for part in parts), headers, str(path))


def _shape(part: Path) -> tuple[int, list[str]]:
    """A part's number of rows and the names of its columns, read from its footer."""
    try:
        with part.open("rb") as raw, pq.ParquetFile(raw) as file:
            return file.metadata.num_rows, file.schema_arrow.names
    except (pa.ArrowException, OSError):
        return len(records.read_part(part)), []  # It raises the message for a damaged part.


def _is_simulated(agent: str, run: RunFolder) -> bool:
    """Whether the agent reads the answer key, by the manifest or else by its name.

    A benchmark or a sweep lists such agents, and its records call them ``AGENT / PART``.
    """
    marks = run.manifest.get("simulated")
    if marks is None:
        return bool(_SIMULATED.search(agent))
    if isinstance(marks, list):
        return any(agent == name or agent.startswith(f"{name} / ") for name in marks)
    return bool(marks)


def _train_seed(run: RunFolder) -> int | None:
    """The seed of this training run, or of the one whose model this run evaluates."""
    model_folder = Path(str(run.settings.get("agent")))
    if "model" in run.settings and (model_folder / MANIFEST).is_file():
        run = RunFolder.open(model_folder)
    seed = run.settings.get("seed")
    return seed if run.manifest["command"] == "train" and isinstance(seed, int) else None


def _shortfall(run: RunFolder) -> str | None:
    """Such as "unfinished: 0 of 2,048 steps", for a training run that stopped early."""
    return unfinished(run) if run.manifest["command"] == "train" else None


def _is_fully_described(run: RunFolder, across_seeds: bool) -> bool:
    """Whether the manifest says enough to tell that another folder has the same agent."""
    if run.manifest["command"] == "train":
        # Each training makes another model. Only as seeds of one recipe are they one agent.
        return across_seeds and _train_seed(run) is not None
    module_and_name = ":".join(str(run.settings.get("agent")).split(":")[:2])
    has_users_code = ":" in module_and_name and is_reference(module_and_name)
    return bool(run.manifest.get("code")) or not has_users_code


def _about_protocol(run: RunFolder) -> tuple[str, ...]:
    protocol = run.settings.get("protocol")
    if run.manifest["command"] != "bench" or protocol is None:
        return ()
    return (
        f"{run.path} is of benchmark protocol {protocol}. Its scores compare only with those of "
        "the same protocol.",
    )
