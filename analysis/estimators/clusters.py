"""Which runs are not independent of each other. Every interval here counts clusters, not runs."""

import numpy as np
import pandas as pd

LINKS = ("family", "task_id", "seed")
MAX_GROUPS = 251
"""Resampling deals more clusters than this into this many groups. A prime, so that seeds which
were handed out with a stride still reach every group."""
_SLICE = 2**17


def codes(column: pd.Series) -> np.ndarray:
    """Number the distinct values from 0, whatever the rows' order. Each null is distinct."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        found = column.cat.codes.to_numpy(np.int32, copy=True)
    elif column.dtype.kind in "iu" and not column.hasnans:
        return rank(column.to_numpy(np.int64))
    elif len(column) > _SLICE:
        # Ten million ids would need a gigabyte as a hash table. Their 64-bit hashes collide once
        # in 400,000 such tables, and that only puts two tasks in one cluster.
        hashes = []
        for start in range(0, len(column), _SLICE):
            part = column.iloc[start : start + _SLICE]
            hashes.append(pd.util.hash_pandas_object(part, index=False, categorize=False))
        found = rank(np.concatenate(hashes))
        found[column.isna().to_numpy()] = -1
    else:
        found = pd.factorize(column, sort=True)[0].astype(np.int32)

    # Every branch has marked the nulls with -1. Give each a number of its own, after the rest.
    null = found < 0
    found[null] = found.max(initial=-1) + 1 + np.arange(null.sum(), dtype=np.int32)
    return rank(found)


def rank(values: np.ndarray) -> np.ndarray:
    """Renumber integers as 0, 1, 2, ... in their own order."""
    if not len(values):
        return values.astype(np.int32)
    lowest = values.min()
    span = int(values.max()) - int(lowest)
    if span < 4 * len(values) + 1024:  # Marking them in a table is quicker than a sort.
        shifted = values - lowest
        present = np.zeros(span + 1, bool)
        present[shifted] = True
        return (np.cumsum(present, dtype=np.int32) - 1)[shifted]
    order = np.argsort(values)
    ranks = np.empty(len(values), np.int32)
    ordered = values[order]
    ranks[order[0]] = 0
    ranks[order[1:]] = np.cumsum(ordered[1:] != ordered[:-1], dtype=np.int32)
    return ranks


def pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the distinct pairs of two sets of codes."""
    return rank(first.astype(np.int64) * (int(second.max(initial=0)) + 1) + second)


def tasks(runs: pd.DataFrame) -> np.ndarray:
    """Number the tasks. An id names a task within its family; a run without one stands alone."""
    if "task_id" not in runs:
        return np.arange(len(runs), dtype=np.int32)
    task = codes(runs["task_id"])
    if "family" not in runs:
        return task
    return pairs(np.where(runs["family"].isna(), 0, codes(runs["family"]) + 1), task)


def clusters(runs: pd.DataFrame) -> np.ndarray:
    """Number the sets of runs that a shared family, task or seed ties together.

    A tie that would join most of the runs (one task throughout, or the same three seeds on every
    task) leaves nothing to compare. It is ignored, so intervals are conditional on it.
    """
    found = None
    for name in LINKS:
        if name not in runs or runs[name].isna().all():
            continue
        link = tasks(runs) if name == "task_id" else codes(runs[name])
        if found is None:
            found = link if link.max() > 0 else None
            continue
        joined = _join(found, link)
        if joined is not found:
            largest = np.bincount(joined).max()
            if largest <= len(runs) / 2 or largest == np.bincount(found).max():
                found = joined
    return np.arange(len(runs), dtype=np.int32) if found is None else found


def _join(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the connected sets of runs, where a shared code in either numbering ties two."""
    if _nested(second, first):
        return first
    if _nested(first, second):
        return second
    from scipy.sparse import coo_array, csgraph

    # Tie each run's first code to that of one chosen run with the same second code.
    chosen = np.empty(second.max() + 1, np.int32)
    chosen[second] = first
    size = first.max() + 1
    graph = coo_array((np.ones(len(first), bool), (first, chosen[second])), shape=(size, size))
    _, component = csgraph.connected_components(graph, directed=False)
    return component[first]


def _nested(inner: np.ndarray, outer: np.ndarray) -> bool:
    """Whether each set of ``inner`` lies within one of ``outer``."""
    home = np.empty(inner.max() + 1, np.int32)
    home[inner] = outer
    return bool((home[inner] == outer).all())


def effective_count(sizes: np.ndarray) -> float:
    """Kish's effective count, (Σ size)² / Σ size²: the clusters of equal size these are worth."""
    return float(sizes.sum() ** 2 / np.square(sizes, dtype=float).sum())


def training_seeds(runs: pd.DataFrame) -> np.ndarray | None:
    """Number the runs by the seed that their agent was trained with, if there are several."""
    if "train_seed" not in runs or runs["train_seed"].nunique(dropna=False) < 2:
        return None
    return pd.factorize(runs["train_seed"], sort=True, use_na_sentinel=False)[0]
