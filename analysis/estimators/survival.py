"""Survival over steps with no assumed curve: Kaplan–Meier, causes and the log-rank test."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from .account import at_risk, exposure
from .clusters import MAX_GROUPS, effective_count, rank
from .intervals import Z, t_critical, t_test
from .rates import Rate, units

MAX_CAUSES = 12
_DESIGN_POINTS = 200
"""The design effect changes slowly along a curve, so it is worked out at this many points."""
_LARGEST_EXPONENT = 700
"""Past this, exp overflows."""
_MANY_TASKS = 100_000
"""Past this many, dealing tasks into groups saves time, and hardly moves an interval."""


class LifeTable(NamedTuple):
    """An entry for each step at which some task ended. ``row`` holds each task's entry."""

    steps: np.ndarray
    at_risk: np.ndarray
    failures: np.ndarray
    row: np.ndarray

    @property
    def survival(self) -> np.ndarray:
        """Kaplan and Meier's estimate of the chance of getting past each entry's step."""
        return np.cumprod(1 - self.failures / self.at_risk)


@dataclass(frozen=True)
class Durations:
    """For each task at risk: its steps at risk, whether the last one failed, and its cluster."""

    steps: np.ndarray
    failed: np.ndarray
    cluster: np.ndarray

    @classmethod
    def of(cls, records: pd.DataFrame, cluster: np.ndarray | None = None) -> "Durations":
        tasks = at_risk(records)
        steps, failed = exposure(tasks)
        return cls(steps, failed, units(tasks, failed, steps, cluster))

    @property
    def group(self) -> np.ndarray:
        """The clusters, dealt into at most ``MAX_GROUPS`` so that arrays by group stay small."""
        return self.cluster % MAX_GROUPS

    @cached_property
    def is_one_a_cluster(self) -> bool:
        """Whether no two tasks share a cluster."""
        return bool(np.bincount(self.cluster).max(initial=0) <= 1)

    def table(self) -> LifeTable:
        row = rank(self.steps)
        ended = np.bincount(row)
        steps = np.zeros(len(ended), np.int64)
        steps[row] = self.steps
        failures = np.bincount(row[self.failed], minlength=len(steps))
        return LifeTable(steps, _from_here_on(ended), failures, row)

    def binned(self, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Failures and exposure for each group (rows) in each span ``(edges[i], edges[i + 1]]``."""
        spans = len(edges) - 1
        span = np.searchsorted(edges, self.steps) - 1
        cell = self.group * spans + span

        def sum_by_cell(weights: np.ndarray | None) -> np.ndarray:
            return np.bincount(cell, weights, MAX_GROUPS * spans).reshape(MAX_GROUPS, spans)

        # A task that ends in a span is at risk for part of it, and one that outlasts it for all.
        ended = sum_by_cell(None)
        outlasting = ended.sum(1, keepdims=True) - ended.cumsum(1)
        steps_of_the_ended = sum_by_cell(self.steps) - ended * edges[:-1]
        return sum_by_cell(self.failed), steps_of_the_ended + outlasting * np.diff(edges)


def _from_here_on(counts: np.ndarray) -> np.ndarray:
    """The sum of each count and all those after it."""
    return counts[::-1].cumsum()[::-1]


def kaplan_meier(records: pd.DataFrame) -> pd.DataFrame:
    """The chance of getting past each step, with a pointwise 95% band.

    Where tasks go on after a mistake, it is the chance of having made none so far.

    Args:
        records: One row a task, with ``length``, ``success`` and ``progress``.

    Returns:
        A row for each step at which an episode ended: ``step``, ``at_risk``, ``failures``,
        ``survival``, ``error``, ``low`` and ``high``. ``error`` is Greenwood's standard error,
        scaled by the design effect where records share a seed, task or family. The band is
        symmetric in log(−log survival), and NaN where survival is 0 or 1.
    """
    return survival_curve(Durations.of(records))


def survival_curve(tasks: Durations) -> pd.DataFrame:
    """The table that `kaplan_meier` describes, from the tasks' durations."""
    table = tasks.table()
    survival = table.survival
    per_survivor = 1 / np.maximum(table.at_risk - table.failures, 1)
    # Greenwood's variance of log survival.
    variance = np.cumsum(table.failures / table.at_risk * per_survivor)
    critical = Z
    if tasks.failed.any() and np.bincount(tasks.cluster).max() > 1:
        effect, clusters = _design_effect(tasks, table, per_survivor, variance)
        variance = variance * effect
        critical = t_critical(clusters)

    # The band is symmetric in log(-log survival), which has no value at 0 or 1.
    inner_survival = np.where((survival > 0) & (survival < 1), survival, np.nan)
    spread = np.exp(
        np.minimum(critical * np.sqrt(variance) / -np.log(inner_survival), _LARGEST_EXPONENT)
    )
    return pd.DataFrame(
        {
            "step": table.steps,
            "at_risk": table.at_risk,
            "failures": table.failures,
            "survival": survival,
            "error": inner_survival * np.sqrt(variance),
            "low": inner_survival**spread,
            "high": inner_survival ** (1 / spread),
        }
    )


def _design_effect(
    tasks: Durations, table: LifeTable, per_survivor: np.ndarray, greenwood: np.ndarray
) -> tuple[np.ndarray, float]:
    """The clusters' variance over Greenwood's at each step, and how many clusters there are.

    A task's influence on the cumulative hazard is 1 / survivors at its failure, if it failed, less
    Greenwood's sum over the steps that it was at risk. The robust variance is the sum over clusters
    of their squared influence.
    """
    sampled_rows = (
        np.unique(np.geomspace(1, len(table.steps), _DESIGN_POINTS).round().astype(int)) - 1
    )
    cell = tasks.group * len(sampled_rows) + np.searchsorted(sampled_rows, table.row)

    def up_to_each_row(weights: np.ndarray | None) -> np.ndarray:
        totals = np.bincount(cell, weights, MAX_GROUPS * len(sampled_rows))
        return totals.reshape(MAX_GROUPS, -1).cumsum(1)

    ended = up_to_each_row(None)
    alive = ended[:, -1:] - ended
    pull_of_the_ended = up_to_each_row(
        tasks.failed * per_survivor[table.row] - greenwood[table.row]
    )
    influence = pull_of_the_ended - alive * greenwood[sampled_rows]

    clusters = max(effective_count(ended[:, -1]), 2)
    robust = np.square(influence).sum(0) * clusters / (clusters - 1)
    seen = greenwood[sampled_rows] > 0
    effect = robust[seen] / greenwood[sampled_rows][seen]
    return np.interp(table.steps, table.steps[sampled_rows][seen], effect), clusters


def median_step(curve: pd.DataFrame) -> int | None:
    """The first step that at most half get past, if the curve falls that far."""
    past = curve["step"][curve["survival"] <= 0.5 + 1e-12]
    return int(past.iloc[0]) if len(past) else None


def hazard_by_step(tasks: Durations, spans: int = 14) -> pd.DataFrame:
    """Hazard in spans of steps that widen geometrically, as fewer episodes are left."""
    edges = np.unique(np.append(0, np.geomspace(1, tasks.steps.max(), spans).round())).astype(int)
    rows = []
    for (start, end), rate in zip(pairwise(edges), _rates_by_span(tasks, edges), strict=True):
        value, low, high = rate.estimate()
        totals = int(rate.events.sum()), int(rate.trials.sum())
        rows.append((start + 1, end, *totals, value or np.nan, low or np.nan, high))
    names = ["first_step", "last_step", "failures", "exposure", "hazard", "low", "high"]
    return pd.DataFrame(rows, columns=names)


def _rates_by_span(tasks: Durations, edges: np.ndarray) -> Iterator[Rate]:
    """Yield failures over steps at risk for each span between the ``edges``."""
    # With very many independent tasks, the early spans are quicker to count by group.
    dealt = []
    if len(tasks.steps) > _MANY_TASKS and tasks.is_one_a_cluster:
        failures, exposures = tasks.binned(edges)
        for events, trials in zip(failures.T, exposures.T, strict=True):
            if not trials.all():  # Too few tasks are left to fill the groups.
                break
            dealt.append(Rate(events, trials, np.ones(MAX_GROUPS), dealt_from=trials.sum()))
    yield from dealt

    # The other spans are counted by cluster, from the tasks that reach them.
    for start, end in pairwise(edges[len(dealt) :]):
        alive = tasks.steps > start
        tasks = Durations(tasks.steps[alive], tasks.failed[alive], tasks.cluster[alive])
        failed = tasks.failed & (tasks.steps <= end)
        yield Rate.of(failed, np.minimum(tasks.steps, end) - start, tasks.cluster)


def failures_by_cause(tasks: Durations, cause: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Causes as competing risks: each one's hazard, and its Aalen–Johansen incidence by step.

    The incidences add up to 1 − survival. Past ``MAX_CAUSES``, the rarest causes are pooled.
    """
    cause_number, pools = _pool_causes(cause[tasks.failed])
    table = tasks.table()
    survival_before = np.append(1, table.survival[:-1])
    row = table.row[tasks.failed]
    group = tasks.group[tasks.failed]

    # Every cause has the same steps at risk, so its rate is this one with other events.
    overall = Rate.of(tasks.failed, tasks.steps, tasks.group, MAX_GROUPS)
    if tasks.cluster.max(initial=0) >= MAX_GROUPS:
        least = float(overall.trials.sum())
        if not tasks.is_one_a_cluster:
            least = Rate.of(tasks.failed, tasks.steps, tasks.cluster).least_trials()
        overall = replace(overall, dealt_from=least)
    rows = []
    curves = {}
    for name, members in pools.items():
        has_cause = np.isin(cause_number, members)
        rate = replace(overall, events=np.bincount(group[has_cause], minlength=MAX_GROUPS))
        failures = np.bincount(row[has_cause], minlength=len(table.steps))
        curves[name] = np.cumsum(survival_before * failures / table.at_risk)
        rows.append(
            (name, int(has_cause.sum()), has_cause.mean(), *rate.estimate(), curves[name][-1])
        )
    columns = ["cause", "failures", "share", "hazard", "low", "high", "incidence"]
    incidence = pd.DataFrame(curves, pd.Index(table.steps, name="step"))
    return pd.DataFrame(rows, columns=columns), incidence


def _pool_causes(causes: pd.Series) -> tuple[np.ndarray, dict[str, list[int]]]:
    """A number for each failure's cause, and the numbers under each name, the commonest first."""
    label_number, labels = pd.factorize(causes, use_na_sentinel=False)
    # Two labels may read alike, as 1 and "1" do.
    texts = ["not given" if pd.isna(label) else str(label) for label in labels]
    name_number, names = pd.factorize(pd.Index(texts))
    cause_number = name_number[label_number]
    counts = np.bincount(cause_number, minlength=len(names))
    order = sorted(range(len(names)), key=lambda index: (-counts[index], names[index]))
    pools = {names[index]: [index] for index in order}
    if len(order) > MAX_CAUSES:
        pools = dict(list(pools.items())[: MAX_CAUSES - 1])
        pools[f"{len(order) - len(pools)} other causes"] = order[len(pools) :]
    return cause_number, pools


def unsteady_hazard_warning(tasks: Durations) -> str | None:
    """A sentence if hazard is far from constant along the task, so that its half-life misleads.

    The steps are split where the failures so far stray most from a constant hazard's. That must
    be by a tenth of all failures, and leave two intervals that are 1.5 times apart.
    """
    if not tasks.failed.any():
        return None
    steps, alive, failures, _ = tasks.table()
    exposed = np.cumsum(alive * np.diff(steps, prepend=0))
    # The worst step is one with failures, or the one just before it.
    candidates = np.append(steps, steps - 1)
    share_of_failures = np.append(failures.cumsum(), failures.cumsum() - failures) / failures.sum()
    share_of_exposure = np.append(exposed, exposed - alive) / exposed[-1]
    gap = np.abs(share_of_failures - share_of_exposure)
    if gap.max() < 0.1:
        return None

    split = candidates[gap.argmax()]
    later = tasks.steps > split
    cluster = rank(tasks.cluster)
    early = Rate.of(tasks.failed & ~later, np.minimum(tasks.steps, split), cluster).estimate()
    late = Rate.of(tasks.failed[later], tasks.steps[later] - split, cluster[later]).estimate()
    if late.low < 1.5 * early.high and early.low < 1.5 * late.high:
        return None
    return (
        f"Hazard is far from constant: {early} up to step {split:,}, and {late} after it. So the "
        "half-life doesn't tell how long a task the agent can finish. For that, measure the 50% "
        "horizon with longtask bench."
    )


def log_rank(a: Durations, b: Durations) -> tuple[float, float] | None:
    """The signed log-rank statistic (above 0 if ``a`` fails sooner) and its p-value.

    Clusters must be numbered over both sides. Where any holds two episodes, the variance comes
    from the clusters' score residuals, which also pairs the sides.
    """
    both = Durations(
        np.append(a.steps, b.steps), np.append(a.failed, b.failed), np.append(a.cluster, b.cluster)
    )
    steps, alive, failures, row = both.table()
    in_a = np.arange(len(row)) < len(a.steps)
    a_share_at_risk = _from_here_on(np.bincount(row[in_a], minlength=len(steps))) / alive
    observed_less_expected = a.failed.sum() - failures @ a_share_at_risk
    tie_correction = (alive - failures) / np.maximum(alive - 1, 1)
    variance = (failures * a_share_at_risk * (1 - a_share_at_risk)) @ tie_correction
    if variance <= 0:
        return None
    if np.bincount(both.cluster).max() == 1:
        statistic = observed_less_expected / np.sqrt(variance)
        return float(statistic), float(2 * special.ndtr(-abs(statistic)))

    # Each task's score residual: in_a less a's share, at its failure less at those expected.
    rate = failures / alive
    residual = both.failed * (in_a - a_share_at_risk[row])
    residual -= in_a * rate.cumsum()[row] - (rate * a_share_at_risk).cumsum()[row]
    scores = np.bincount(both.group, residual)[np.bincount(both.group) > 0]
    robust = scores.var(ddof=1) * len(scores) if len(scores) > 1 else 0
    if robust < 1e-12 * variance:
        return (0.0, 1.0) if abs(observed_less_expected) < 1e-9 else None
    statistic = observed_less_expected / np.sqrt(robust)
    clusters = min(effective_count(np.bincount(side.group)) for side in (a, b))
    return float(statistic), t_test(statistic, clusters)
