"""One agent's runs as counts by group of clusters and span of a task, and their resamples."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...core.errors import LongTaskError
from .clusters import MAX_GROUPS, effective_count, rank
from .curves import Array, Spans
from .survival import Durations

MAX_LENGTHS = 600
"""More distinct lengths or steps than this are pooled in narrow bins on a log scale."""
MAX_NESTED_TASKS = 20_000
_BATCH = 250


@dataclass(frozen=True)
class Outcomes:
    """For each scored run: its length, score, weight, task, and the cluster that holds the task."""

    length: Array
    success: Array
    weight: Array
    task: Array
    cluster: Array


def family_weights(task: Array, family: Array) -> Array:
    """METR's 1 / (runs on the task × √(tasks in its family)), scaled to a mean of 1."""
    runs = np.bincount(task)
    share = 1 / runs[task]
    share /= np.sqrt(np.bincount(family, share))[family]
    return share / share.mean()


@dataclass(frozen=True)
class Counts:
    """Weighted passes and failures, with a row for each of ``groups`` and a column a span."""

    cells: Spans
    unit: float
    """The length that 1 stands for in ``cells``."""
    groups: Array
    passed: Array
    failed: Array
    runs: int
    clusters: int
    effective: float
    """What the groups are worth in groups of equal weight."""

    @classmethod
    def at_lengths(cls, runs: Outcomes) -> "Counts":
        """Count passes and failures of whole tasks, each over the span from 0 to its length."""
        cell, lengths = _length_cells(runs.length, runs.weight)
        index = runs.cluster % MAX_GROUPS * len(lengths) + cell
        size = MAX_GROUPS * len(lengths)
        passed = np.bincount(index, runs.weight * runs.success, size)
        failed = np.bincount(index, runs.weight * (1 - runs.success), size)
        return cls._of(np.zeros(len(lengths)), lengths, passed, failed, runs.cluster)

    @classmethod
    def by_step(cls, tasks: Durations) -> "Counts":
        """Count the steps passed and failed. A bin of steps counts as one step at its middle."""
        last = int(tasks.steps.max())
        edges = np.arange(min(last, MAX_LENGTHS) + 1)
        if last > MAX_LENGTHS:
            edges = np.unique(np.append(0, np.geomspace(1, last, MAX_LENGTHS).round())).astype(int)
        failed, exposed = tasks.binned(edges)
        middle = (edges[:-1] + 1 + edges[1:]) / 2
        return cls._of(middle - 1, middle, exposed - failed, failed, tasks.cluster)

    @classmethod
    def _of(
        cls, start: Array, end: Array, passed: Array, failed: Array, cluster: Array
    ) -> "Counts":
        """Drop the empty groups, and put the spans in units of their geometric mean end."""
        passed = passed.reshape(MAX_GROUPS, -1)
        failed = failed.reshape(MAX_GROUPS, -1)
        weight = passed + failed
        groups = np.flatnonzero(weight.any(1))
        unit = float(np.exp(np.average(np.log(end), weights=weight.sum(0))))
        return cls(
            cells=Spans(start / unit, end / unit),
            unit=unit,
            groups=groups,
            passed=passed[groups],
            failed=failed[groups],
            runs=len(cluster),
            clusters=int(np.count_nonzero(np.bincount(cluster))),
            effective=effective_count(weight.sum(1)),
        )

    def whole(self) -> tuple[Array, Array]:
        """The passes and the failures of all groups together, as one row each."""
        return self.passed.sum(0, keepdims=True), self.failed.sum(0, keepdims=True)

    def times(self, multiples: Array) -> tuple[Array, Array]:
        """The counts when each row of ``multiples`` says how often to take each group."""
        return multiples @ self.passed, multiples @ self.failed

    def draws(self, count: int, seed: int) -> Iterator[tuple[Array, Array]]:
        """Batches of bootstrap draws of whole groups."""
        return map(self.times, draw_groups(len(self.groups), count, seed))


def draw_groups(groups: int, count: int, seed: int) -> Iterator[Array]:
    """Batches of draws. A row says how often one draw takes each group."""
    rng = np.random.default_rng(seed)
    for done in range(0, count, _BATCH):
        size = min(_BATCH, count - done)
        yield rng.multinomial(groups, np.full(groups, 1 / groups), size).astype(float)


def nested_draws(runs: Outcomes, count: int, seed: int) -> Iterator[tuple[Array, Array]]:
    """Batches of METR's draws: families, then tasks in each one drawn, then runs on each task.

    Picking a family m times and its n tasks each time is one multinomial draw of m × n tasks,
    and the runs likewise are one binomial draw. So no run is ever copied.
    """
    cell, lengths = _length_cells(runs.length, runs.weight)
    task = rank(runs.task.astype(np.int64) * len(lengths) + cell)
    _, first_run = np.unique(task, return_index=True)
    if len(first_run) > MAX_NESTED_TASKS:
        raise LongTaskError(
            f"nested resampling takes up to {MAX_NESTED_TASKS:,} tasks an agent; got "
            f"{len(first_run):,}. Use --resample clusters"
        )

    # Each task's chance of success, the matrix that sums tasks into cells, and each family's tasks.
    tries = np.bincount(task)
    weight = np.bincount(task, runs.weight)
    chance = (np.bincount(task, runs.weight * runs.success) / weight).clip(0, 1)
    to_cells = sparse.csr_array((weight / tries, (np.arange(len(first_run)), cell[first_run])))
    family = rank(runs.cluster[first_run])
    members = np.split(np.argsort(family, kind="stable"), np.bincount(family).cumsum()[:-1])

    rng = np.random.default_rng([seed, 1])
    for families in draw_groups(len(members), count, seed):
        taken = np.empty((len(families), len(first_run)), int)
        for times, tasks in zip(families.T.astype(int), members, strict=True):
            taken[:, tasks] = rng.multinomial(times * len(tasks), [1 / len(tasks)] * len(tasks))
        wins = rng.binomial(taken * tries, chance)
        yield wins @ to_cells, (taken * tries - wins) @ to_cells


def _length_cells(length: Array, weight: Array) -> tuple[Array, Array]:
    """Each run's cell, and each cell's length: the exact one, or a bin's geometric mean."""
    distinct = np.unique(length).astype(float)
    if len(distinct) <= MAX_LENGTHS:
        return np.searchsorted(distinct, length), distinct
    edges = np.geomspace(distinct[0], distinct[-1], MAX_LENGTHS + 1)[1:-1]
    cell = rank(np.searchsorted(edges, length))
    return cell, np.exp(np.bincount(cell, weight * np.log(length)) / np.bincount(cell, weight))
