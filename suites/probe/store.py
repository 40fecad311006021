"""A probe's run folder: one Parquet part for each memory and career, in ``probes/``."""

import dataclasses
import json
from pathlib import Path
from typing import Any, TypedDict

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ...core.errors import LongTaskError
from ...core.records import write_part

_CAREER_KEY = b"longtask_career"
SCHEMA = pa.schema(
    [
        ("memory", pa.string()),
        ("seed", pa.int64()),
        ("number", pa.int32()),
        ("kind", pa.string()),
        ("age_chars", pa.int64()),
        ("load", pa.int32()),
        ("missed", pa.bool_()),
        ("cause", pa.string()),
        ("said", pa.list_(pa.string())),
        ("query", pa.string()),
        ("target", pa.string()),
        ("answer", pa.string()),
        ("recalled", pa.string()),
        ("recalled_chars", pa.int64()),
        ("is_excerpt", pa.bool_()),
        ("was_cut", pa.bool_()),
        ("recall_seconds", pa.float64()),
    ]
)


class ProbeRow(TypedDict):
    """One probe. The manual's page on the probe describes each column."""

    seed: int
    number: int
    kind: str
    age_chars: int
    load: int
    missed: bool
    cause: str | None
    said: list[str]
    query: str
    target: str
    answer: str | None
    recalled: str
    recalled_chars: int
    is_excerpt: bool
    was_cut: bool
    recall_seconds: float


@dataclasses.dataclass
class CareerResult:
    """What one career showed of one memory, beside its probes."""

    seed: int
    error: str | None = None
    """Why the career is unscored, if it is."""
    is_context: bool = False
    simulated: bool = False
    given_chars: int = 0
    stored_chars: int | None = None
    remember_seconds: float = 0.0
    overflows: int = 0
    usage: dict[str, Any] | None = None
    agent_usage: dict[str, Any] | None = None


class ProbeStore:
    def __init__(self, run_folder: Path, memories: list[str]) -> None:
        self._folder = run_folder / "probes"
        self._memories = memories

    def keep(self, memory: str, result: CareerResult, rows: list[ProbeRow]) -> None:
        """Write a career as one part, in place of any earlier try that was unscored."""
        schema = SCHEMA.with_metadata({_CAREER_KEY: json.dumps(dataclasses.asdict(result))})
        table = pa.Table.from_pylist([{"memory": memory, **row} for row in rows], schema)
        write_part(self._folder, f"{self._prefix(memory)}{result.seed}", table)

    def scored_seeds(self, memory: str) -> set[int]:
        results = (_read(path)[0] for path in self._paths(memory))
        return {result.seed for result in results if result.error is None}

    def read(self, memory: str) -> tuple[list[CareerResult], pd.DataFrame]:
        """The memory's careers and all their probes, in the order of the seeds."""
        parts = sorted(map(_read, self._paths(memory)), key=lambda part: part[0].seed)
        probes = pa.concat_tables([SCHEMA.empty_table(), *(table for _, table in parts)])
        return [result for result, _ in parts], probes.to_pandas()

    def clear(self) -> None:
        for memory in self._memories:
            for path in self._paths(memory):
                path.unlink()
        if self._folder.exists():
            self._folder.rmdir()

    def _prefix(self, memory: str) -> str:
        """A memory's name may be no file's, so its parts have its number."""
        return f"{self._memories.index(memory):02d}-"

    def _paths(self, memory: str) -> list[Path]:
        return list(self._folder.glob(f"{self._prefix(memory)}*.parquet"))


def _read(path: Path) -> tuple[CareerResult, pa.Table]:
    try:
        with path.open("rb") as file, pq.ParquetFile(file, page_checksum_verification=True) as part:
            result = CareerResult(**json.loads(part.schema_arrow.metadata[_CAREER_KEY]))
            return result, part.read().cast(SCHEMA)
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
        raise LongTaskError(
            f"{path} is damaged ({error}). Delete it, and --resume plays its career again"
        ) from error
