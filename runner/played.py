"""What playing some episodes gives."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from ..core.records import join_tables


@dataclass
class Played:
    """What some episodes gave."""

    records: pa.Table
    """In the order of the episodes, then of ``position``."""
    action_counts: dict[str, int] = field(default_factory=dict)
    traces: list[dict[str, Any]] = field(default_factory=list)
    """For text episodes, one transcript each."""
    error: str = ""
    """The first reason for which a task wasn't scored."""

    def __post_init__(self) -> None:
        errors = (trace["error"] for trace in self.traces)
        self.error = self.error or next(filter(None, errors), "")

    @classmethod
    def join(cls, parts: Sequence["Played"]) -> "Played":
        counts: Counter[str] = Counter()
        for part in parts:
            counts.update(part.action_counts)
        records = join_tables(part.records for part in parts).sort_by("seed")
        traces = [trace for part in parts for trace in part.traces]
        return cls(records, dict(counts), traces)
