"""What was at risk: the one account of the records that every estimator reads.

Each step and each recall was passed, failed or never reached. A task *ended* if it has a
``success``; its own limits, such as a deadline, end it as a failure. Otherwise it was *cut*: by an
outage, or censored by something else that is no part of it. A cut task passed the steps that it
survived, and never reached the rest. Any other record with no ``success`` counts for nothing.

- Steps: `at_risk`, then `hazard_counts`, or `exposure` for those up to the first mistake.
- Whole tasks: `Account`.
- Recalls: `asked_recalls`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import LongTaskError
from ...core.records import CENSORED, ERROR
from .clusters import pairs, rank, training_seeds
from .columns import as_lists, is_filled, need, numbers, rows_of
from .marks import StepMarks, goes_on, with_known_failures

FEW_OPEN = 0.05
"""Tasks with an open outcome may be this share before a rate of tasks has no one value."""
RECALL_SCALES = {"age": "recall_ages", "load": "recall_loads", "depth": "recall_depths"}
"""What a recall is measured by, and the column of each. Only the ages are required."""
_STRATUM_TASKS = 50
_RECALL_CHUNK = 2**21


def censored(records: pd.DataFrame) -> np.ndarray:
    """Which records were cut off by a limit from outside the task."""
    return _cut_by(records, CENSORED)


def cut(records: pd.DataFrame) -> np.ndarray:
    """Which records were cut off before they ended, whether censored or by an outage."""
    return _cut_by(records, CENSORED, ERROR)


def _cut_by(records: pd.DataFrame, *causes: str) -> np.ndarray:
    """Which records have no outcome, and one of these causes."""
    if "cause" not in records or "success" not in records or not records["success"].hasnans:
        return np.zeros(len(records), bool)
    return (records["success"].isna() & records["cause"].isin(causes)).to_numpy()


def count(records: pd.DataFrame) -> dict[str, int]:
    """How many tasks ended (``episodes``), were ``censored``, or else are ``unscored``."""
    ended = int(records["success"].count())
    cut_off = int(censored(records).sum())
    return {"episodes": ended, "unscored": len(records) - ended - cut_off, "censored": cut_off}


def scored(records: pd.DataFrame) -> pd.DataFrame:
    """Select the tasks that ended. They are no fair sample: weight a mean by `Account`."""
    need(records, "success")
    return rows_of(records, records["success"].notna().to_numpy())


def at_risk(records: pd.DataFrame) -> pd.DataFrame:
    """Select the tasks with steps at risk: those that ended, and cut ones that survived a step.

    One that made a mistake before it was cut off has failed, and is returned so.
    """
    need(records, "success")
    if not goes_on(records):
        need(records, "progress")
    records = with_known_failures(records)
    ended = records["success"].notna().to_numpy()
    was_cut = cut(records)
    if not was_cut.any():
        return rows_of(records, ended)
    return rows_of(records, ended | (was_cut & (numbers(records, "progress") > 0)))


def has_steps(records: pd.DataFrame) -> bool:
    """Whether the steps at risk in the tasks that ended are known, and not just pass or fail."""
    if goes_on(records):
        return True
    if "progress" not in records or "length" not in records:
        return False
    blank = records["progress"].isna().to_numpy()
    if blank.all():
        return False
    success = numbers(records, "success")
    needs_progress = (success < 1) | ((success == 1) & records["length"].isna().to_numpy())
    return not (blank & needs_progress).any()


def hazard_counts(records: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The steps at risk in each record that `at_risk` keeps, and how many of them went wrong."""
    if not goes_on(records):
        return exposure(records)
    marks = StepMarks.of(records)
    return marks.by_task(), marks.by_task(marks.wrong)


def exposure(records: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The steps to the first mistake in each record that `at_risk` keeps, and whether one came."""
    need(records, "length", "success", "progress")
    success = numbers(records, "success")
    length = numbers(records, "length")
    failed = success == 0
    steps = numbers(records, "progress") + failed  # The failing step was at risk too.
    ran_full_length = ((success == 1) & ~np.isnan(length)) | (steps > length)
    np.copyto(steps, length, where=ran_full_length)

    is_partial_score = (success != 0) & (success != 1) & ~np.isnan(success)
    is_count = (steps >= 1) & (steps < 2**31) & (np.floor(steps) == steps)
    bad = is_partial_score | ~is_count
    if bad.any():
        row = records[["length", "success", "progress"]].iloc[bad.argmax()]
        raise LongTaskError(
            f"row {row.name} has no failing step: {row.to_dict()}. Hazard by step needs a success "
            "of 0 or 1, and a whole number of steps as length and as a failure's progress"
        )
    return steps.astype(np.int32), failed


def untold_steps(records: pd.DataFrame) -> float:
    """The most steps that cut tasks may have survived without the env having told of them."""
    return float(untold_by_task(records).sum()) if cut(records).any() else 0.0


def untold_by_task(records: pd.DataFrame) -> np.ndarray:
    """Each record's part of `untold_steps`.

    For a cut task with no progress, it is the lesser of its length and its actions, or infinity if
    neither is known. For any other, it is 0.
    """
    most = np.fmin(numbers(records, "length"), numbers(records, "actions"))
    return np.where(_untold(records), np.where(np.isnan(most), np.inf, most), 0)


def _untold(records: pd.DataFrame) -> np.ndarray:
    """Which records are of cut tasks that began, and have no ``progress``."""
    actions = numbers(records, "actions")
    began = (actions > 0) | (censored(records) & np.isnan(actions))
    return cut(records) & began & np.isnan(numbers(records, "progress"))


class WeightedTasks(NamedTuple):
    """Each record's success, and how many tasks it stands for. At a weight of 0 it is left out."""

    success: np.ndarray
    weight: np.ndarray


@dataclass(frozen=True)
class Account:
    """How whole tasks went, where some were cut.

    A task that lasts has more chances to be cut, so those that ended hold too many failures. Each
    cut task therefore hands its weight on to those that got as far. At one length, the weighted
    success rate is Kaplan and Meier's.

    Some outcomes stay *open*: that of a cut task which no other got as far as, and that of a
    censored one, since a limit picks the slow and an outage doesn't. Intervals allow for any.

    Attributes:
        begun: Which records are of tasks that began.
        likely: The tasks that ended, for a value.
        worst: Those and the open ones as failures, for the lower end of an interval.
        best: Those and the open ones as successes, for the upper end.
        has_value: Whether the open tasks are few enough for a value to be given.
        whole_share: The share of tasks that no outage would have cut, had they all lasted.
            That share of the sample is what a success rate rests on (Peto's count).
    """

    begun: np.ndarray
    likely: WeightedTasks
    worst: WeightedTasks
    best: WeightedTasks
    has_value: bool = True
    whole_share: float = 1.0

    @classmethod
    def of(cls, records: pd.DataFrame) -> "Account":
        need(records, "success")
        records = with_known_failures(records)
        success = numbers(records, "success")
        ended = ~np.isnan(success)
        was_cut = cut(records)
        if not was_cut.any():
            plain = WeightedTasks(success, ended.astype(float))
            return cls(ended, plain, plain, plain)

        reached = _reached(records)
        was_censored = censored(records)
        reached[was_censored & np.isnan(reached)] = 0
        begun = ended | (was_cut & ~np.isnan(reached))
        strata = _strata(records, begun)

        # For the value, every cut task hands its weight on. For the bounds, the censored keep it.
        weight, _ = _hand_on(was_cut, reached, strata)
        open_weight, whole_share = _hand_on(was_cut & ~was_censored, reached, strata)

        stranded = weight[was_cut].sum()  # Kept by cut tasks that no other got as far as.
        won = weight[ended] @ success[ended]
        few_are_censored = was_censored.sum() <= FEW_OPEN * begun.sum()
        has_value = few_are_censored and stranded <= FEW_OPEN * won
        likely = WeightedTasks(success, np.where(ended, weight, 0))
        if not open_weight[was_cut].any():
            return cls(begun, likely, likely, likely, True, whole_share)
        worst = WeightedTasks(np.where(ended, success, 0), open_weight)
        best = WeightedTasks(np.where(ended, success, 1), open_weight)
        return cls(begun, likely, worst, best, bool(has_value), whole_share)

    @property
    def weight(self) -> np.ndarray:
        """Each record's weight in a mean over tasks."""
        return self.likely.weight

    @property
    def is_open(self) -> bool:
        """Whether some outcomes are open, so that ``worst`` and ``best`` differ from ``likely``."""
        return self.worst is not self.likely

    @property
    def is_plain(self) -> bool:
        """Whether nothing was cut that had begun, so that each task that ended counts once."""
        return not self.is_open and self.whole_share == 1


def _reached(records: pd.DataFrame) -> np.ndarray:
    """How far each task got: in steps or, failing that, in actions. NaN if it never began."""
    success = numbers(records, "success")
    length = numbers(records, "length")
    actions = numbers(records, "actions")
    ended = ~np.isnan(success)
    if has_steps(records) and not _untold(records).any():
        reached = np.where((success == 1) & ~np.isnan(length), length, numbers(records, "progress"))
    elif not np.isnan(actions[ended]).any():
        reached = np.where(ended, actions - 1, actions)  # Nothing can cut it after its last action.
    else:
        reached = np.where(ended, 0, np.nan)
    never_began = ~ended & ~(reached > 0) & ~(actions > 0)
    return np.where(never_began, np.nan, reached)


def _strata(records: pd.DataFrame, begun: np.ndarray) -> list[np.ndarray]:
    """The rows of begun tasks, in sets of similar length and of one training seed."""
    rows = np.flatnonzero(begun)
    if not len(rows):
        return []
    length = numbers(records, "length")[rows]
    stratum = np.zeros(len(rows), np.int32)
    if not np.isnan(length).all():
        length = np.nan_to_num(length, nan=np.nanmedian(length))
        # Cut at quantiles of length, into at most 100 strata of about _STRATUM_TASKS or more.
        shares = np.linspace(0, 1, min(len(rows) // _STRATUM_TASKS, 100) + 1)[1:-1]
        stratum = rank(np.searchsorted(np.quantile(length, shares, method="lower"), length))
    seed = training_seeds(records)
    if seed is not None:
        stratum = pairs(stratum, seed[rows])
    return [rows[stratum == number] for number in range(stratum.max() + 1)]


def _hand_on(
    giving: np.ndarray, reached: np.ndarray, strata: list[np.ndarray]
) -> tuple[np.ndarray, float]:
    """Efron's redistribution to the right, within each stratum.

    Each ``giving`` task shares its weight among the others that got as far. One with nobody to give
    to keeps it. Returns each record's weight, and `Account.whole_share`.
    """
    weight = np.zeros(len(giving))
    tasks = 0
    needed = 0.0  # The tasks that it would take, for that many to be uncut at the end.
    for rows in strata:
        _, place = np.unique(reached[rows], return_inverse=True)
        # At each place: the tasks that got that far, those of them that don't give there, and
        # the factor by which the weight of such an heir has grown from 1.
        present = np.bincount(place)[::-1].cumsum()[::-1]
        heirs = present - np.bincount(place, giving[rows])
        growth = np.cumprod(np.where(heirs > 0, present / np.maximum(heirs, 1), 1))
        gave = giving[rows] & (heirs[place] > 0)
        weight[rows] = np.where(gave, 0, growth[place])
        tasks += len(rows)
        needed += len(rows) * growth[-1]
    return weight, tasks / needed if tasks else 1.0


class AskedRecalls(NamedTuple):
    """An item for each recall that was reached.

    Attributes:
        row: The place of its task in the records.
        missed: 1 for a wrong answer, 0 for a right one, and NaN for none.
        scales: Its ``age`` and, if the records have them, its ``load`` and its ``depth``.
    """

    row: np.ndarray
    missed: np.ndarray
    scales: dict[str, np.ndarray]

    def where(self, kept: np.ndarray) -> "AskedRecalls":
        scales = {scale: values[kept] for scale, values in self.scales.items()}
        return AskedRecalls(self.row[kept], self.missed[kept], scales)


def has_recalls(records: pd.DataFrame) -> bool:
    return is_filled(records, "recall_ages") and is_filled(records, "recall_misses")


def asked_recalls(records: pd.DataFrame, rows: np.ndarray) -> Iterator[AskedRecalls]:
    """Yield the recalls in these rows, in chunks of bounded size. A cut task's count too."""
    rows = rows[records["recall_misses"].notna().to_numpy()[rows]]
    if not len(rows):
        return

    # Read the misses, and each scale that all these rows have, as lists of equal length.
    columns = {
        scale: name
        for scale, name in RECALL_SCALES.items()
        if scale == "age" or (name in records and records[name].notna().to_numpy()[rows].all())
    }
    names = ["recall_misses", *columns.values()]
    try:
        lists = {name: as_lists(records[name]).take(rows) for name in names}
        sizes = {name: pc.list_value_length(lists[name]).to_numpy() for name in names}
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise LongTaskError(f"the recall_ columns must hold lists of numbers ({error})") from error
    counts = sizes["recall_misses"]
    if any((size != counts).any() for size in sizes.values()):
        raise LongTaskError(f"in each row, {', '.join(names)} must be equally long")

    # Flatten them, starting a chunk wherever the running count passes a multiple of its size.
    starts = np.flatnonzero(np.diff(counts.cumsum() // _RECALL_CHUNK, prepend=-1))
    for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
        if not counts[start:end].any():
            continue
        items = {name: _items(name, lists[name][start:end]) for name in names}
        scales = {scale: items[name] for scale, name in columns.items()}
        row = np.repeat(rows[start:end], counts[start:end])
        yield AskedRecalls(row, items["recall_misses"], scales)


def _items(name: str, lists: pa.ChunkedArray) -> np.ndarray:
    """Flatten the lists of the column ``name`` to floats, with NaN for null, and check them."""
    items = pc.list_flatten(lists)
    kinds = (pa.types.is_boolean, pa.types.is_integer, pa.types.is_floating, pa.types.is_null)
    if any(is_kind(items.type) for is_kind in kinds):
        values = items.cast(pa.float64(), safe=False).to_numpy()
        if name == "recall_misses":
            is_valid = np.isnan(values) | ((values >= 0) & (values <= 1))
        else:
            is_valid = (values >= 0) & (values <= 2**62)
        if is_valid.all():
            return values
    if name == "recall_misses":
        raise LongTaskError(f"each item of {name} must be true or false, or null if unanswered")
    raise LongTaskError(f"each item of {name} must be a number, 0 or more")
