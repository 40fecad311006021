"""Parquet files, converted piece by piece so that ten million runs are never held twice."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pandas.api.types import union_categoricals

from ...core.errors import LongTaskError
from .cells import Cells
from .columns import LABELS, check_runs
from .conditions import few_valued, has_few_values
from .headers import Chooser

_BATCH_ROWS = 2**18
_SAMPLED_ROWS = 1000
_SMALL_COUNTS = ("thoughts", "interventions", "actions", "restarts")


def read_parquet(path: Path, choose: Chooser) -> Cells:
    try:
        # Arrow would take a path with a colon for a URL.
        with path.open("rb") as raw, pq.ParquetFile(raw, page_checksum_verification=True) as file:
            check_runs(str(path), file.metadata.num_rows)
            headers = _choose_columns(path, file.schema_arrow, choose)
            batches = file.iter_batches(_BATCH_ROWS, columns=list(set(headers.values())))
            cells = compact((_flat(pa.table(batch)) for batch in batches), headers, str(path))
            others = [
                field.name
                for field in file.schema_arrow
                if not pa.types.is_nested(field.type)
                and field.name not in headers.values()
                and choose.may_hold_condition(field.name)
                and _starts_with_few_values(file, field.name)
            ]
            columns = ((name, _series(name, file.read([name])[name])) for name in others)
            return replace(cells, others=few_valued(columns))
    except (pa.ArrowException, OSError) as error:
        raise LongTaskError(
            f"{path} is not a readable Parquet file ({error}). Write it again, or copy it again"
        ) from error


def compact(tables: Iterable[pa.Table], headers: Mapping[str, str], source: str) -> Cells:
    """The cells of Arrow tables in a row, in the smallest types that hold them."""
    pieces: dict[str, list[pd.Series]] = defaultdict(list)
    for table in tables:
        for name, header in headers.items():
            array = table[header] if header in table.column_names else pa.nulls(len(table))
            pieces[name].append(_series(name, array))
    columns = {}
    for name in list(pieces):
        column = join(pieces.pop(name))
        if name in ("success", "successes", "runs") or column.notna().any():
            columns[name] = column
        pa.default_memory_pool().release_unused()
    frame = pd.DataFrame(columns, copy=False)
    frame.index += 1
    return Cells(frame, headers, source)


def join(pieces: list[pd.Series]) -> pd.Series:
    """Stack pieces of a column. Those that are all null take the type of the others."""
    is_empty = [piece.isna().all() for piece in pieces]
    if any(is_empty) and not all(is_empty):
        first_filled = pieces[is_empty.index(False)]
        template = first_filled.iloc[:0].reset_index(drop=True)  # Its type, with no rows.
        if template.dtype.kind in "iu":
            template = template.astype("Int64")  # NumPy's integers can't be null.
        pieces = [
            template.reindex(range(len(piece))) if empty else piece
            for piece, empty in zip(pieces, is_empty, strict=True)
        ]
    if all(isinstance(piece.dtype, pd.CategoricalDtype) for piece in pieces):
        return pd.Series(union_categoricals(pieces, sort_categories=True))
    has_text = not all(piece.dtype.kind in "iuf" or _is_list(piece) for piece in pieces)
    if has_text and len({str(piece.dtype) for piece in pieces}) > 1:
        pieces = [piece.astype("string[pyarrow]") for piece in pieces]
    return pd.concat(pieces, ignore_index=True)


def _choose_columns(path: Path, schema: pa.Schema, choose: Chooser) -> dict[str, str]:
    """The header of each wanted column. The user may name a field inside a column."""
    fields = _flat(schema.empty_table()).column_names
    named = [field for field in choose.named.values() if field in fields]
    header = [*schema.names, *(field for field in named if field not in schema.names)]
    positions = choose.positions(str(path), header)
    headers = {name: header[position] for name, position in positions.items()}
    for column in headers.values():
        if column not in fields:
            inside = [field for field in fields if field.startswith(column)]
            raise LongTaskError(
                f"{path}: column {column!r} holds several fields. Name one with --column, "
                f"from {inside}"
            )
    return headers


def _starts_with_few_values(file: pq.ParquetFile, name: str) -> bool:
    """Whether the column's first rows have few values. It spares reading whole transcripts."""
    start = next(file.iter_batches(_SAMPLED_ROWS, columns=[name]), None)
    return start is not None and has_few_values(start[name].to_pandas())


def _flat(table: pa.Table) -> pa.Table:
    """The table with each field of a struct as a column of its own, as in ``metadata.steps``."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def _series(name: str, array: pa.Array | pa.ChunkedArray) -> pd.Series:
    """An Arrow array as a pandas column, in the smallest type that suits the column's name."""
    if pa.types.is_binary(array.type) or pa.types.is_large_binary(array.type):
        array = array.cast(pa.large_string())  # Impala and Hive don't mark text as text.
    elif pa.types.is_float16(array.type):
        array = array.cast(pa.float32())
    kind = array.type
    is_text = pa.types.is_string(kind) or pa.types.is_large_string(kind)

    if array.null_count == len(array):
        nulls = pd.Series(np.full(len(array), np.nan, np.float32))
        return nulls.astype("string[pyarrow]") if is_text and name == "task_id" else nulls
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pd.Series(pd.arrays.ArrowExtensionArray(array))
    if is_text and name in ("task_id", "run_id"):
        return pd.Series(pd.arrays.ArrowStringArray(array.cast(pa.large_string())))
    if is_text:
        return array.dictionary_encode().to_pandas()
    if name in LABELS and pa.types.is_integer(kind) and array.null_count:
        return array.to_pandas(types_mapper=lambda _: pd.Int64Dtype())  # Seeds outgrow a float.
    is_tally = name in _SMALL_COUNTS and pa.types.is_integer(kind)
    if is_tally or (name == "success" and pa.types.is_boolean(kind)):
        array = array.cast(pa.float32(), safe=False)
    return pd.Series(array.to_numpy(zero_copy_only=False), copy=False)


def _is_list(piece: pd.Series) -> bool:
    return isinstance(piece.dtype, pd.ArrowDtype) and piece.dtype.type is list
