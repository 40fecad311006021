"""The checked runs of one identity in one file or run folder, and how such parts are stacked."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ...core.identity import Identity
from .columns import HEADERS
from .parquet import join


@dataclass
class Part:
    """Runs, and where they came from. `Cells` describes the attributes that it shares.

    Attributes:
        given: The path that the user named.
        path: The file or run folder, at or below ``given``.
        columns: The header of each column that was used.
        home: None if the runs name their agent.
    """

    given: Path
    path: Path
    reader: str
    runs: pd.DataFrame
    columns: dict[str, str]
    identity: Identity
    grading: Identity
    home: Path | None
    revision: tuple[str, ...]
    task_digests: Mapping[str, int]
    rate_by_task: bool

    @property
    def agents(self) -> list[str]:
        return list(self.runs["agent"].cat.categories)

    @property
    def is_folder(self) -> bool:
        return self.path.is_dir()


def stack(parts: list[Part]) -> pd.DataFrame:
    """All the runs in one frame. The parts give up their columns, so that none is held twice."""
    frames = [part.runs for part in parts]
    if len(frames) == 1:
        return frames[0]
    sizes = [len(frame) for frame in frames]
    present = dict.fromkeys(name for frame in frames for name in frame)
    names = [name for name in dict.fromkeys([*HEADERS, *present]) if name in present]
    columns = {}
    for name in names:
        pieces = [
            frame.pop(name) if name in frame else pd.Series(np.full(size, np.nan, np.float32))
            for frame, size in zip(frames, sizes, strict=True)
        ]
        columns[name] = join(pieces)
    return pd.DataFrame(columns, copy=False)
