"""Taking columns from a table of records, with errors that name what is wrong."""

import numpy as np
import pandas as pd
import pyarrow as pa

from ...core.errors import LongTaskError


def need(records: pd.DataFrame, *columns: str) -> None:
    """Raise an error if the records lack any of these columns."""
    for column in columns:
        if column not in records:
            raise LongTaskError(
                f"this needs a column {column!r}, and the table has only: "
                f"{', '.join(map(str, records.columns))}. Add it, or rename the one that holds it"
            )


def is_filled(records: pd.DataFrame, column: str) -> bool:
    """Whether some record has a value in this column."""
    return column in records and bool(records[column].notna().any())


def numbers(records: pd.DataFrame, column: str) -> np.ndarray:
    """A column as floats, with NaN for null. A column that is absent is all null."""
    if column not in records:
        return np.full(len(records), np.nan)
    values = records[column]
    if isinstance(values.dtype, np.dtype) and values.dtype.kind == "f":
        return values.to_numpy()
    try:
        return values.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise LongTaskError(
            f"column {column!r} must hold numbers ({error}). read_runs converts a table's text"
        ) from error


def as_lists(column: pd.Series) -> pa.ChunkedArray:
    """Convert a column of lists to Arrow."""
    try:
        return pa.chunked_array([pa.array(column)])
    except pa.ArrowException:
        # pandas holds a list with a null as objects and others as booleans, which Arrow won't mix.
        floats = column.map(lambda items: np.asarray(items, float), na_action="ignore")
        return pa.chunked_array([pa.array(floats)])


def rows_of(records: pd.DataFrame, chosen: np.ndarray) -> pd.DataFrame:
    """The chosen rows. A table of millions isn't copied if all are chosen."""
    return records if chosen.all() else records[chosen]
