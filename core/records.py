"""The episode record: one row for each task, stored as Parquet parts."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .contract import CENSORED as CENSORED
from .errors import LongTaskError
from .files import whole_file

FORMAT_VERSION = 3
_VERSION_KEY = b"longtask_format"

SUCCESS = "success"
"""The ``cause`` of a task that succeeded."""
ERROR = "error"
"""The ``cause`` of a task that an outage cut off, as when a model call failed.

``success`` is null. ``progress`` counts the steps that it is known to have survived, and is null
or 0 if it never began. So it is with ``CENSORED``, for any other cut that is no part of the task.
"""

SCHEMA = pa.schema(
    [
        ("agent", pa.string()),
        ("env", pa.string()),
        ("task_id", pa.string()),
        ("seed", pa.int64()),  # Replays the Gymnasium episode. A career's tasks share it.
        ("length", pa.int32()),
        ("success", pa.bool_()),
        ("progress", pa.int32()),
        ("cause", pa.string()),
        ("actions", pa.int64()),
        ("thoughts", pa.int64()),
        ("interventions", pa.int32()),
        ("world_seconds", pa.float64()),
        ("cost", pa.float64()),  # The time charge in reward units, or a language model's bill.
        ("position", pa.int32()),  # From 0 in a career; otherwise null.
        ("train_steps", pa.int64()),
        ("answer", pa.string()),
        ("target", pa.string()),
    ],
    metadata={_VERSION_KEY: str(FORMAT_VERSION)},
)
EXTRAS = pa.schema(
    [
        ("train_seed", pa.int64()),  # The seed of the training run that made the agent.
        ("kind", pa.string()),  # The kind of the subtask that failed.
        ("restarts", pa.int32()),  # How often a client began the task again.
        # One item for each step that was reached and wanted a fact, in order.
        ("recall_ages", pa.list_(pa.int64())),  # Steps, or characters, since the fact was shown.
        ("recall_loads", pa.list_(pa.int32())),  # The facts that were held at that time.
        ("recall_depths", pa.list_(pa.int32())),  # The operations that its answer depends on.
        ("recall_misses", pa.list_(pa.bool_())),  # Null if it was asked and never answered.
        ("recall_chance", pa.float64()),  # The miss rate of an agent that guesses.
        # One item for each step that was graded, in order. Null if a mistake ends the task.
        ("step_mistakes", pa.list_(pa.bool_())),
        ("step_causes", pa.list_(pa.string())),  # Why it was wrong, or null.
        ("step_planted", pa.list_(pa.int32())),  # The planted errors that were shown with it.
    ]
)
"""Columns that follow ``SCHEMA``'s, in the records to which they apply."""
_FIELDS = {field.name: field for field in (*SCHEMA, *EXTRAS)}
_MANY_VALUES = ("task_id", "seed", "world_seconds", "cost")
_FEW_VALUES = [name for name in SCHEMA.names if name not in _MANY_VALUES]


def make_table(columns: Mapping[str, Any], **constants: Any) -> pa.Table:
    """Build records from columns and from values that all rows share. The rest is null."""
    rows = len(columns["length"])
    extras = [field for field in EXTRAS if field.name in columns or field.name in constants]
    schema = pa.schema([*SCHEMA, *extras], SCHEMA.metadata)
    arrays = []
    for field in schema:
        if field.name in columns and field.name not in constants:
            arrays.append(_array(columns[field.name]).cast(field.type))
        else:
            arrays.append(pa.repeat(pa.scalar(constants.get(field.name), field.type), rows))
    return pa.Table.from_arrays(arrays, schema=schema)


def _array(values: Any) -> pa.Array | pa.ChunkedArray:
    return values if isinstance(values, pa.ChunkedArray) else pa.array(values)


def label(table: pa.Table, **constants: Any) -> pa.Table:
    """Set columns that all the rows share, such as ``agent``."""
    return make_table(dict(zip(table.column_names, table.columns, strict=True)), **constants)


def join_tables(tables: Iterable[pa.Table]) -> pa.Table:
    """Concatenate records. An extra column that some of them lack is null there."""
    return pa.concat_tables(tables, promote_options="default")


def write_part(folder: Path, name: str, table: pa.Table) -> None:
    with whole_file(folder / f"{name}.parquet") as draft, draft.open("wb") as file:
        pq.write_table(
            table,
            file,  # Arrow would take a path with a colon for a URL.
            compression="zstd",
            use_dictionary=_FEW_VALUES,
            write_statistics=False,  # Parts are read whole, so these would only slow the writer.
            write_page_checksum=True,
        )


def part_paths(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.parquet"))


def read_part(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    """A part, or some columns of it. Of ``EXTRAS``, those that it lacks are left out."""
    try:
        with path.open("rb") as file, pq.ParquetFile(file, page_checksum_verification=True) as part:
            version = (part.schema_arrow.metadata or {}).get(_VERSION_KEY, b"")
            table = part.read(columns)
    except (pa.ArrowException, OSError) as error:
        raise LongTaskError(
            f"{path} is damaged ({error}). Restore it from a copy, or move it out of the folder"
        ) from error
    check_version(path, int(version) if version.isdigit() else None)
    needed = set(columns or SCHEMA.names) - set(EXTRAS.names)
    lacks_columns = not needed <= set(table.column_names)
    has_unknown_columns = any(_FIELDS.get(field.name) != field for field in table.schema)
    if lacks_columns or has_unknown_columns:
        raise LongTaskError(
            f"{path} is damaged (its columns aren't those of the episode record). "
            "Restore it from a copy, or move it out of the folder"
        )
    return table


def read_parts(folder: Path, columns: Sequence[str] | None = None) -> pa.Table:
    """All the records in a folder of parts, in the order of the parts' names."""
    names = [name for name in columns or SCHEMA.names if name in SCHEMA.names]
    empty = SCHEMA.empty_table().select(names)
    return join_tables([empty, *(read_part(path, columns) for path in part_paths(folder))])


def check_version(path: Path, version: object) -> None:
    if not isinstance(version, int) or version < 1:
        raise LongTaskError(
            f"{path} has no longtask format version, so it is damaged or from another program. "
            "Restore it from a copy, or move it out of the folder"
        )
    if version > FORMAT_VERSION:
        raise LongTaskError(
            f"{path} is in format {version}, and this longtask reads up to {FORMAT_VERSION}. "
            "Upgrade longtask to open it"
        )
