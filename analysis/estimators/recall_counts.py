"""Recalls counted by age, load or depth: the forgetting curve, and where it passes a level.

An unanswered recall is no miss, but it may hide one. So each figure is read twice: from the
answered recalls, and with the unanswered ones as misses. Its interval spans both readings.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .intervals import TRIM, Estimate, jeffreys
from .lengths import horizon_over_seeds, point
from .rates import Rate

GROUPS = 2003
"""More clusters than this are dealt into this many groups, so that the counts stay small."""
_FINE = 128
"""Cells to a doubling."""
_CELLS = 63 * _FINE + 2
_SHOWN_SINGLY = 32
_POINTS = 4
"""Points of a curve to a doubling, past the values that it shows singly."""
_AGREEMENT = 1.1
"""Two readings of a crossing within this factor are one value."""


class RecallItems(NamedTuple):
    """What each recall adds to the counts, under the names of `_Grids`."""

    answered: np.ndarray
    missed: np.ndarray
    unanswered: np.ndarray
    forfeited: np.ndarray

    def where(self, kept: np.ndarray) -> "RecallItems":
        return RecallItems(*(amounts[kept] for amounts in self))


@dataclass(frozen=True)
class _Grids:
    """Counts with a row for each group, and a column for each cell.

    Attributes:
        unanswered: In tasks that ended. An outage hides nothing, so its recalls aren't here.
        forfeited: Those, and all that the rest of their tasks could have asked.
    """

    answered: sparse.csc_array
    missed: sparse.csc_array
    unanswered: sparse.csc_array
    forfeited: sparse.csc_array

    def __add__(self, other: "_Grids") -> "_Grids":
        return _Grids(
            answered=self.answered + other.answered,
            missed=self.missed + other.missed,
            unanswered=self.unanswered + other.unanswered,
            forfeited=self.forfeited + other.forfeited,
        )

    def plain(self) -> "_Misses":
        """The reading that counts only the answered recalls."""
        return _Misses(self.missed, self.answered)

    def harsh(self, stalls: bool) -> "_Misses":
        """The reading that adds as misses the unanswered or, if it ``stalls``, the forfeited."""
        hidden = self.forfeited if stalls else self.unanswered
        return _Misses(self.missed + hidden, self.answered + hidden)


class _Misses(NamedTuple):
    """One reading of `_Grids`."""

    misses: sparse.csc_array
    trials: sparse.csc_array


class RecallCounts:
    """For each training seed, recalls by group and by narrow cell of age, of load or of depth."""

    def __init__(self) -> None:
        self._by_seed: dict[Hashable, _Grids] = {}
        self._first = np.full(_CELLS, np.inf)  # The least value in each cell.
        self._last = np.full(_CELLS, -np.inf)

    def add(
        self, seed: Hashable, group: np.ndarray, values: np.ndarray, items: RecallItems
    ) -> None:
        """Count recalls of one training seed. ``values`` are their ages, loads or depths."""
        # Cell 0 holds the value 0, and the others are evenly spaced in log2.
        cell = np.where(values > 0, np.ceil(_FINE * np.log2(np.maximum(values, 1))) + 1, 0)
        cell = cell.astype(int)
        np.minimum.at(self._first, cell, values)
        np.maximum.at(self._last, cell, values)

        def grid(amounts: np.ndarray) -> sparse.csc_array:
            some = amounts > 0
            entries = amounts[some].astype(float), (group[some], cell[some])
            return sparse.csc_array(entries, shape=(GROUPS, _CELLS))

        self._add_grids(seed, _Grids(*map(grid, items)))

    @classmethod
    def joined(cls, parts: Iterable["RecallCounts"]) -> "RecallCounts":
        whole = cls()
        for part in parts:
            whole._first = np.minimum(whole._first, part._first)
            whole._last = np.maximum(whole._last, part._last)
            for seed, grids in part._by_seed.items():
                whole._add_grids(seed, grids)
        return whole

    def _add_grids(self, seed: Hashable, more: _Grids) -> None:
        self._by_seed[seed] = self._by_seed[seed] + more if seed in self._by_seed else more

    def miss_rate(self, clusters: int, stalls: bool) -> Estimate:
        """The miss rate over all cells. ``stalls``: it leaves recalls unanswered by choice."""
        plain, harsh = self._readings(stalls)
        return _miss_rate(plain, harsh, slice(None), clusters, stalls)

    def curve(self, name: str, clusters: int, stalls: bool) -> list[dict[str, Any]]:
        """The forgetting curve, as rows that give the miss rate against the scale ``name``.

        There is a row for each value up to 32, and then four to a doubling, each at its mean.
        """
        cells = np.flatnonzero(self._last >= 0)
        if not len(cells):
            return []
        plain, harsh = self._readings(stalls)
        answered = np.sum([grids.answered.sum(0) for grids in self._by_seed.values()], axis=0)
        unanswered = np.sum([grids.unanswered.sum(0) for grids in self._by_seed.values()], axis=0)

        # Past the values shown singly, label each cell with the last cell of its wider bin.
        width = _FINE // _POINTS
        wide_bin = (cells + width - 2) // width * width + 1
        bins = np.where(self._last[cells] <= _SHOWN_SINGLY, cells, wide_bin)
        rows = []
        for part in np.split(cells, np.flatnonzero(np.diff(bins)) + 1):
            middles = (self._first[part] + self._last[part]) / 2
            middle = np.average(middles, weights=answered[part] + unanswered[part])
            rate = _miss_rate(plain, harsh, slice(part[0], part[-1] + 1), clusters, stalls)
            rows.append(
                {
                    name: round(middle),
                    f"first_{name}": int(self._first[part[0]]),
                    f"last_{name}": int(self._last[part[-1]]),
                    "recalls": int(answered[part].sum()),
                    "unanswered": int(unanswered[part].sum()),
                    **rate.fields("miss_rate"),
                }
            )
        return rows

    def crossing(self, levels: tuple[float, float], stalls: bool) -> Estimate:
        """Where the miss rate passes a level that is known to lie between these two."""
        lowest, highest = levels
        each = self.crossing_by_seed(levels, stalls)
        if not each or Estimate() in each:
            return Estimate()
        if len(each) == 1:
            return each[0]
        joined = crossing_over_seeds(each)
        return joined._replace(value=None) if stalls or lowest < highest else joined

    def crossing_by_seed(self, levels: tuple[float, float], stalls: bool) -> list[Estimate]:
        """Each training seed's crossing, with an interval that spans two readings.

        The late one is the plain counts against the highest level, and the early one the harsh
        counts against the lowest. There is a value only if the level is known, the two agree, and
        the agent doesn't stall. It needs both ends too: on an open side, a few lucky recalls would
        decide it.
        """
        lowest, highest = levels
        each = []
        for grids in self._by_seed.values():
            late = early = self._crossing(grids.plain(), highest)
            if grids.unanswered.nnz or lowest < highest:
                early = self._crossing(grids.harsh(stalls), lowest)
            agree = None not in (early.value, late.value) and late.value <= _AGREEMENT * early.value
            has_interval = early.low is not None and late.high is not None
            has_value = agree and has_interval and lowest == highest and not stalls
            each.append(Estimate(late.value if has_value else None, early.low, late.high))
        return each

    def _readings(self, stalls: bool) -> tuple[list[_Misses], list[_Misses]]:
        """Each seed's counts of the answered recalls, and with the unanswered ones as misses."""
        seeds = self._by_seed.values()
        plain = [grids.plain() for grids in seeds]
        if not any(grids.unanswered.nnz for grids in seeds):
            return plain, plain
        return plain, [grids.harsh(stalls) for grids in seeds]

    def _crossing(self, counts: _Misses, level: float) -> Estimate:
        """Where the isotonic (never falling) fit to the miss rates passes the level.

        That curve passes it after the cell up to which misses are furthest short of the level. The
        interval reaches to each side until the recalls in between are clearly on that side of it.
        """
        cells = np.flatnonzero(counts.trials.sum(0))
        groups = np.flatnonzero(counts.trials.sum(1))
        misses = counts.misses[:, cells].toarray()[groups].T
        trials = counts.trials[:, cells].toarray()[groups].T
        first = self._first[cells]
        last = self._last[cells]

        excess = np.cumsum(misses.sum(1) - level * trials.sum(1))
        split = int(np.append(0, excess).argmin())

        younger = range(split - 1, -1, -1)
        older = range(split, len(cells))
        below = _first_clear(misses, trials, younger, level)
        above = _first_clear(misses, trials, older, level)
        low = None if below is None else float(first[below])
        high = None if above is None else float(last[above])
        if not (younger and older):
            return Estimate(None, low, high)

        # Interpolate between the cells on either side of the split.
        sides = slice(split - 1, split + 1)
        rates = misses[sides].sum(1) / trials[sides].sum(1)
        return Estimate(float(np.interp(level, rates, [last[split - 1], first[split]])), low, high)


def crossing_over_seeds(seeds: Sequence[Estimate]) -> Estimate:
    """Join the training seeds' crossings as horizons are joined, but keep an open end open.

    A horizon with only an upper bound is about 0, since the shortest task was played. A crossing
    "below 40" may lie anywhere under that, as where no fact is young. One "below 0" is 0.
    """
    trimmed = int(TRIM * len(seeds))
    open_above = sum(seed.high is None for seed in seeds)
    open_below = sum(seed.low is None and seed.high != 0 for seed in seeds)
    if open_above > trimmed:
        floors = [Estimate(high=0.0) if seed.low is None else seed for seed in seeds]
        return Estimate(low=horizon_over_seeds(floors).low or 0.0)
    if open_below > trimmed and any(map(point, seeds)):
        ceilings = [seed._replace(value=seed.value or seed.high) for seed in seeds]
        high = horizon_over_seeds(ceilings).high
        return Estimate(low=0.0) if high is None else Estimate(high=high)

    joined = horizon_over_seeds(seeds)
    kept = sorted(seeds, key=point)[trimmed : len(seeds) - trimmed]
    if any(seed.value is None and seed.high != 0 for seed in kept):
        return joined._replace(value=None)
    return joined


def _first_clear(
    misses: np.ndarray, trials: np.ndarray, cells: Iterable[int], level: float
) -> int | None:
    """Pool these cells in turn, and return the first at which the interval leaves out the level."""
    missed = np.zeros(misses.shape[1])
    tried = np.zeros(misses.shape[1])
    for cell in cells:
        missed += misses[cell]
        tried += trials[cell]
        if np.count_nonzero(tried) < 2:
            continue
        rate = Rate(missed, tried, tried)
        rough = jeffreys(rate.value, rate.effective_trials())  # Narrower, and far quicker.
        if not rough.holds(level) and not rate.estimate().holds(level):
            return cell
    return None


def _miss_rate(
    plain: list[_Misses], harsh: list[_Misses], cells: slice, clusters: int, stalls: bool
) -> Estimate:
    """The miss rate of the answered recalls in these cells, with an interval for both readings."""
    answered = _estimate(plain, cells, clusters)
    if harsh is plain:
        return answered
    worst = _estimate(harsh, cells, clusters)
    if answered.value is None:
        return Estimate() if worst.value is None else Estimate(None, 0.0, 1.0)
    # The answers of an agent that stalls are those that it chose to give.
    is_picked = stalls and worst.value > answered.value
    value = None if is_picked else answered.value
    return Estimate(value, answered.low, max(answered.high, worst.high))


def _estimate(seeds: list[_Misses], cells: slice, clusters: int) -> Estimate:
    """One reading's miss rate in these cells. Several seeds give their interquartile mean."""
    misses = np.array([counts.misses[:, cells].sum(1) for counts in seeds])
    trials = np.array([counts.trials[:, cells].sum(1) for counts in seeds])
    if not trials.any():
        return Estimate()
    by_group = trials.sum(0)
    dealt_from = min(clusters, by_group.sum()) if by_group.all() else None
    tally = Rate(misses.sum(0), by_group, by_group, dealt_from).tally()
    seen = trials.any(1)
    if seen.sum() > 1:
        tally = tally.over_seeds(misses[seen].sum(1) / trials[seen].sum(1))
    return tally.estimate()
