"""Hazard per step, from records in which the failing step is known.

Hazard is failures over the steps at risk: the most likely constant hazard, and an average over
those steps where it isn't constant. Where tasks go on after a mistake, every graded step is at
risk, and hazard is the share of them that were wrong.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from .account import at_risk, censored, count, hazard_counts, untold_by_task, untold_steps
from .clusters import LINKS, clusters, effective_count, rank, training_seeds
from .columns import need, numbers
from .graded import why_no_half_life
from .intervals import Estimate, cosine, ratio, t_test
from .marks import StepMarks, goes_on, refuse_mixed
from .rates import BunchedRate, Rate, Tally

_FEW_UNTOLD = 0.01
"""Steps that were never told may be this share of the rest before hazard has no one value."""


@dataclass(frozen=True)
class Hazard:
    """A hazard per step and its half-life in steps, with 95% intervals.

    What can't be estimated is None. With no failures, ``high`` and ``t50_low`` hold a one-sided
    95% bound and the other estimates are None. If tasks were cut off with no ``progress``, there
    are intervals that allow for any, and no values.

    Attributes:
        episodes: Records that were scored.
        failures: Those that failed.
        exposure: Steps at risk in them, and steps survived in the unscored and the censored.
        unscored: Records with no outcome, as after an outage.
        censored: Tasks that were cut off from outside before they ended.
        mistakes: Where tasks go on after a mistake, the steps that were wrong. Hazard is then
            these over ``exposure``.
        t50_withheld: Why such tasks have no half-life, as when mistakes come in runs.
    """

    episodes: int
    failures: int
    exposure: int
    unscored: int
    hazard: float | None = None
    low: float | None = None
    high: float | None = None
    t50: float | None = None
    t50_low: float | None = None
    t50_high: float | None = None
    censored: int = 0
    mistakes: int | None = None
    t50_withheld: str | None = None


@dataclass(frozen=True)
class HazardRatio:
    """One hazard over another, with a 95% interval.

    With no failures on one side, ``ratio`` is None and ``high`` or ``low`` is a one-sided 95%
    bound. With none on either side, all three are None.

    Attributes:
        paired: Whether the two sides share seeds or tasks.
        p: The two-sided p-value for equal hazards. None with several training seeds, with steps
            that were never told, or if all steps went one way.
    """

    ratio: float | None
    low: float | None
    high: float | None
    paired: bool
    p: float | None = None


class StepRate(NamedTuple):
    """Failures over the steps known to have been at risk, and how many more there may have been.

    ``untold`` is the most steps that tasks cut off with no progress may have survived.
    """

    known: Tally
    untold: float = 0

    @classmethod
    def of(cls, records: pd.DataFrame) -> "StepRate":
        tasks = at_risk(records)
        steps, failed = hazard_counts(tasks)
        return cls(Tally.of(tasks, failed, steps, kind=_kind_of_rate(tasks)), untold_steps(records))

    @classmethod
    def by_position(cls, records: pd.DataFrame) -> dict[float, "StepRate"]:
        """The rate at each place in a career. There may be thousands, so records are read once."""
        tasks = at_risk(records)
        steps, failed = hazard_counts(tasks)
        kind = _kind_of_rate(tasks)
        cluster = clusters(tasks)
        seed = training_seeds(tasks)
        known = {}
        for position, rows in tasks.groupby("position").indices.items():
            own_seed = None if seed is None else seed[rows]
            known[position] = Tally.in_clusters(
                failed[rows], steps[rows], rank(cluster[rows]), own_seed, kind
            )
        untold = pd.Series(untold_by_task(records)).groupby(records["position"].to_numpy()).sum()
        rates = {}
        for position, untold_there in untold.items():
            rates[position] = cls(known.get(position, Tally()), untold_there)
        return rates

    @classmethod
    def pool(cls, batches: Sequence["StepRate"]) -> "StepRate":
        """Join the rates of batches that share no cluster."""
        known = Tally.pool([batch.known for batch in batches])
        return cls(known, sum(batch.untold for batch in batches))

    @property
    def has_value(self) -> bool:
        """Whether the untold steps are few enough for the hazard to have one value."""
        return self.untold <= _FEW_UNTOLD * self.known.trials

    def estimate(self) -> Estimate:
        value, low, high = self.known.estimate()
        if value is None or not self.untold:
            return Estimate(value, low, high)
        # Had the untold steps all been survived, the rate would be this much lower.
        low *= self.known.trials / (self.known.trials + self.untold)
        return Estimate(value if self.has_value else None, low, high)


def _kind_of_rate(tasks: pd.DataFrame) -> type[Rate]:
    return BunchedRate if goes_on(tasks) else Rate


def hazard(records: pd.DataFrame) -> Hazard:
    """Estimate the hazard per step.

    A task that an outage or a limit from outside cut off counts the steps that it survived. The
    interval counts records that share a ``seed``, ``task_id`` or ``family`` as one cluster, and
    doesn't assume that episodes are equally hard. With several values of ``train_seed``, the
    hazard is the interquartile mean of theirs, and the interval covers the choice of seeds.

    Records with ``step_mistakes`` are of tasks that go on after a mistake. Their hazard is the
    share of steps that were wrong, and they can't be pooled with others.

    Args:
        records: One row a task, with ``length``, ``success`` and ``progress``.
    """
    rate = StepRate.of(records)
    failures = int((numbers(records, "success") == 0).sum())
    found = _with_counts(rate, count(records) | {"failures": failures})
    if not (goes_on(records) and found.exposure):
        return found
    marks = StepMarks.of(at_risk(records))
    found = replace(found, mistakes=int(marks.wrong.sum()), t50_withheld=why_no_half_life(marks))
    if found.t50_withheld:
        return replace(found, t50=None, t50_low=None, t50_high=None)
    return found


def _with_counts(rate: StepRate, counts: Mapping[str, int]) -> Hazard:
    """Make a `Hazard` from a rate and the counts of its tasks."""
    level = without_zeros(rate.estimate())
    return Hazard(
        episodes=counts["episodes"],
        failures=counts["failures"],
        unscored=counts["unscored"],
        censored=counts["censored"],
        exposure=int(rate.known.trials),
        hazard=level.value,
        low=level.low,
        high=level.high,
        **half_life(level).fields("t50"),
    )


def without_zeros(level: Estimate) -> Estimate:
    """Replace a value or a lower end of 0 by None: seeing no failures gives only an upper bound."""
    return Estimate(level.value or None, level.low or None, level.high)


def half_life(level: Estimate, success: float = 0.5) -> Estimate:
    """The `horizon` of a hazard, with its interval."""
    # A higher hazard gives a shorter horizon, so the ends swap.
    ends = (level.value, level.high, level.low)
    return Estimate(*(horizon(end, success) if end else None for end in ends))


def horizon(step_hazard: float, success: float = 0.5) -> float:
    """The steps t at which a constant hazard h leaves this chance of success: (1 − h)^t."""
    return math.log(success) / math.log1p(-step_hazard) if step_hazard < 1 else 0.0


def hazard_by(records: pd.DataFrame, column: str) -> pd.DataFrame:
    """The fields of `Hazard` for each value of ``column``, in sorted order, with NaN for None.

    Records in which ``column`` is null form a last row of their own. ``mistakes`` and
    ``t50_withheld`` are there only if some tasks go on after a mistake.
    """
    need(records, column)
    if column == "position" and records[column].notna().all() and not goes_on(records):
        found = _hazard_by_position(records)
    else:
        groups = records.groupby(column, observed=True, dropna=False)
        found = [(value, hazard(group)) for value, group in groups]
    rows = [{column: value, **vars(estimate)} for value, estimate in found]
    names = [field.name for field in fields(Hazard)]
    if not goes_on(records):
        names = [name for name in names if name not in ("mistakes", "t50_withheld")]
    estimates = ["hazard", "low", "high", "t50", "t50_low", "t50_high"]
    return pd.DataFrame(rows, columns=[column, *names]).astype(dict.fromkeys(estimates, float))


def _hazard_by_position(records: pd.DataFrame) -> list[tuple[float, Hazard]]:
    """`hazard` at each position in a career, in one pass over the records."""
    success = numbers(records, "success")
    was_censored = censored(records)
    kinds = {
        "episodes": ~np.isnan(success),
        "failures": success == 0,
        "censored": was_censored,
        "unscored": np.isnan(success) & ~was_censored,
    }
    counts = pd.DataFrame(kinds).groupby(records["position"].to_numpy()).sum().to_dict("index")
    rates = StepRate.by_position(records)
    return [(position, _with_counts(rate, counts[position])) for position, rate in rates.items()]


def hazard_ratio(a: pd.DataFrame, b: pd.DataFrame) -> HazardRatio:
    """The hazard in ``a`` over that in ``b``. Records that share a seed or task are paired."""
    top, bottom = paired_rates([a, b])
    paired = bool(((top.runs > 0) & (bottom.runs > 0)).any())
    if not (top.runs.any() and bottom.runs.any()):
        return HazardRatio(None, None, None, paired)
    if top.value == 0 and bottom.value == 0:
        return HazardRatio(None, None, None, paired)
    # Pairing by cluster can't cover training seeds or untold steps, so the sides count as apart.
    has_seeds = training_seeds(a) is not None or training_seeds(b) is not None
    if has_seeds or untold_steps(a) or untold_steps(b):
        return HazardRatio(*ratio(StepRate.of(a).estimate(), StepRate.of(b).estimate()), False)
    p = _equal_hazards_p(top, bottom)
    if top.value == 0:
        return HazardRatio(None, None, _ratio_bound(top, bottom), paired, p)
    if bottom.value == 0:
        return HazardRatio(None, 1 / _ratio_bound(bottom, top), None, paired, p)
    correlation = cosine(top.influence(), bottom.influence())
    if goes_on(a):  # A few tasks whose steps went alike don't show that all would.
        correlation = min(correlation, _highest_correlation(top, bottom))
    return HazardRatio(*ratio(top.estimate(), bottom.estimate(), correlation), paired, p)


def _equal_hazards_p(a: Rate, b: Rate) -> float | None:
    """A t-test of the difference, by the jackknife over the clusters that the sides may share.

    The variance is never taken to be below the binomial's, as few clusters may agree by luck.
    """
    variance = max(np.square(a.influence() - b.influence()).sum(), _binomial_variance(a, b))
    if variance == 0:
        return None
    count = min(effective_count(a.trials), effective_count(b.trials))
    return t_test((a.value - b.value) / math.sqrt(variance), count)


def _highest_correlation(a: Rate, b: Rate) -> float:
    """The correlation at which the rates' difference would have only the binomial's variance."""
    error_a, error_b = (float(np.linalg.norm(rate.influence())) for rate in (a, b))
    excess = error_a**2 + error_b**2 - _binomial_variance(a, b)
    return excess / (2 * error_a * error_b) if excess > 0 and error_a and error_b else 0.0


def _binomial_variance(a: Rate, b: Rate) -> float:
    """The variance of the rates' difference, were all trials independent and alike."""
    pooled = (a.events.sum() + b.events.sum()) / (a.trials.sum() + b.trials.sum())
    return float(pooled * (1 - pooled) * (1 / a.trials.sum() + 1 / b.trials.sum()))


def _ratio_bound(without_failures: Rate, with_failures: Rate) -> float:
    """The one-sided 95% upper bound on the first hazard over the second.

    At a ratio r, each failure falls on the second side with the chance t2 / (t2 + r * t1), where t
    is the effective trials. This solves for the r at which all do so with a chance of 0.05.
    """
    trials = with_failures.effective_trials()
    failures = with_failures.value * trials
    return math.expm1(-math.log(0.05) / failures) * trials / without_failures.effective_trials()


def paired_rates(sets: list[pd.DataFrame]) -> list[Rate]:
    """The failure rate of each set of records, over one numbering of their clusters."""
    refuse_mixed(sets)
    sets = [at_risk(records) for records in sets]
    links = [name for name in LINKS if all(name in records for records in sets)]
    filled = [records[links] for records in sets if len(records)]
    cluster = clusters(pd.concat(filled or [sets[0]], ignore_index=True))
    size = cluster.max(initial=-1) + 1
    ends = np.cumsum([len(records) for records in sets])
    rates = []
    for records, own_cluster in zip(sets, np.split(cluster, ends[:-1]), strict=True):
        steps, failed = hazard_counts(records)
        rates.append(_kind_of_rate(records).of(failed, steps, own_cluster, size))
    return rates
