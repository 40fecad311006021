"""Survival over steps with no assumed curve: Kaplan–Meier, causes and the log-rank test."""

from dataclasses import dataclass, replace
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


class LifeTable(NamedTuple):
    """An entry for each step at which some task ended. ``row`` holds each task's entry."""

    steps: np.ndarray
    at_risk: np.ndarray
    failures: np.ndarray
    row: np.ndarray

    @property
    def survival(self) -> np.ndarray:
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
        return self.cluster % MAX_GROUPS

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

        def total(weights: np.ndarray | None) -> np.ndarray:
            return np.bincount(cell, weights, MAX_GROUPS * spans).reshape(MAX_GROUPS, spans)

        ended = total(None)
        beyond = ended.sum(1, keepdims=True) - ended.cumsum(1)
        steps_of_the_ended = total(self.steps) - ended * edges[:-1]
        return total(self.failed), steps_of_the_ended + beyond * np.diff(edges)


def _from_here_on(counts: np.ndarray) -> np.ndarray:
    return counts[::-1].cumsum()[::-1]


def kaplan_meier(records: pd.DataFrame) -> pd.DataFrame:
    """The chance of getting past each step, with a pointwise 95% band.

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
    table = tasks.table()
    survival = table.survival
    jump = 1 / np.maximum(table.at_risk - table.failures, 1)
    variance = np.cumsum(table.failures / table.at_risk * jump)  # Greenwood's, of log survival.
    critical = Z
    if tasks.failed.any() and np.bincount(tasks.cluster).max() > 1:
        effect, clusters = _design_effect(tasks, table, jump, variance)
        variance = variance * effect
        critical = t_critical(clusters)
    inside = np.where((survival > 0) & (survival < 1), survival, np.nan)
    spread = np.exp(np.minimum(critical * np.sqrt(variance) / -np.log(inside), 700))
    return pd.DataFrame(
        {
            "step": table.steps,
            "at_risk": table.at_risk,
            "failures": table.failures,
            "survival": survival,
            "error": inside * np.sqrt(variance),
            "low": inside**spread,
            "high": inside ** (1 / spread),
        }
    )


def _design_effect(
    tasks: Durations, table: LifeTable, jump: np.ndarray, greenwood: np.ndarray
) -> tuple[np.ndarray, float]:
    """The clusters' variance over Greenwood's at each step, and how many clusters there are."""
    marks = np.unique(np.geomspace(1, len(table.steps), _DESIGN_POINTS).round().astype(int)) - 1
    cell = tasks.group * len(marks) + np.searchsorted(marks, table.row)

    def up_to_each_mark(weights: np.ndarray | None) -> np.ndarray:
        totals = np.bincount(cell, weights, MAX_GROUPS * len(marks))
        return totals.reshape(MAX_GROUPS, -1).cumsum(1)

    ended = up_to_each_mark(None)
    alive = ended[:, -1:] - ended
    pull_of_the_ended = up_to_each_mark(tasks.failed * jump[table.row] - greenwood[table.row])
    influence = pull_of_the_ended - alive * greenwood[marks]
    clusters = max(effective_count(ended[:, -1]), 2)
    robust = np.square(influence).sum(0) * clusters / (clusters - 1)
    seen = greenwood[marks] > 0
    effect = robust[seen] / greenwood[marks][seen]
    return np.interp(table.steps, table.steps[marks][seen], effect), clusters


def median_step(curve: pd.DataFrame) -> int | None:
    """The first step that at most half get past, if the curve falls that far."""
    past = curve["step"][curve["survival"] <= 0.5 + 1e-12]
    return int(past.iloc[0]) if len(past) else None


def hazard_by_step(tasks: Durations, spans: int = 14) -> pd.DataFrame:
    """Hazard in spans of steps that widen geometrically, as fewer episodes are left."""
    edges = np.unique(np.append(0, np.geomspace(1, tasks.steps.max(), spans).round())).astype(int)
    steps = tasks.steps
    failed = tasks.failed
    cluster = tasks.cluster
    rows = []
    for start, end in pairwise(edges):
        rate = Rate.of(failed & (steps <= end), np.minimum(steps, end) - start, cluster)
        value, low, high = rate.estimate()
        totals = int(rate.events.sum()), int(rate.trials.sum())
        rows.append((start + 1, end, *totals, value or np.nan, low or np.nan, high))
        alive = steps > end
        steps = steps[alive]
        failed = failed[alive]
        cluster = cluster[alive]
    names = ["first_step", "last_step", "failures", "exposure", "hazard", "low", "high"]
    return pd.DataFrame(rows, columns=names)


def failures_by_cause(tasks: Durations, cause: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Causes as competing risks: each one's hazard, and its Aalen–Johansen incidence by step.

    The incidences add up to 1 − survival. Past ``MAX_CAUSES``, the rarest causes are pooled.
    """
    number, labels = pd.factorize(cause[tasks.failed], use_na_sentinel=False)
    names = ["not given" if pd.isna(label) else str(label) for label in labels]
    counts = np.bincount(number, minlength=len(names))
    order = sorted(range(len(names)), key=lambda index: (-counts[index], names[index]))
    pools = {names[index]: [index] for index in order}
    if len(order) > MAX_CAUSES:
        pools = dict(list(pools.items())[: MAX_CAUSES - 1])
        pools[f"{len(order) - len(pools)} other causes"] = order[len(pools) :]

    table = tasks.table()
    reached = np.append(1, table.survival[:-1])
    row = table.row[tasks.failed]
    group = tasks.group[tasks.failed]
    overall = Rate.of(tasks.failed, tasks.steps, tasks.group, MAX_GROUPS)
    if tasks.cluster.max(initial=0) >= MAX_GROUPS:
        least = Rate.of(tasks.failed, tasks.steps, tasks.cluster).least_trials()
        overall = replace(overall, dealt_from=least)
    rows = []
    curves = {}
    for name, members in pools.items():
        mine = np.isin(number, members)
        rate = replace(overall, events=np.bincount(group[mine], minlength=MAX_GROUPS))
        failures = np.bincount(row[mine], minlength=len(table.steps))
        curves[name] = np.cumsum(reached * failures / table.at_risk)
        rows.append((name, int(mine.sum()), mine.mean(), *rate.estimate(), curves[name][-1]))
    columns = ["cause", "failures", "share", "hazard", "low", "high", "incidence"]
    incidence = pd.DataFrame(curves, pd.Index(table.steps, name="step"))
    return pd.DataFrame(rows, columns=columns), incidence


def unsteady(tasks: Durations) -> str | None:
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
    seen = np.append(failures.cumsum(), failures.cumsum() - failures) / failures.sum()
    expected = np.append(exposed, exposed - alive) / exposed[-1]
    stray = np.abs(seen - expected)
    if stray.max() < 0.1:
        return None
    split = candidates[stray.argmax()]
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
    share = _from_here_on(np.bincount(row[in_a], minlength=len(steps))) / alive
    excess = a.failed.sum() - failures @ share
    ties = (alive - failures) / np.maximum(alive - 1, 1)
    variance = (failures * share * (1 - share)) @ ties
    if variance <= 0:
        return None
    if np.bincount(both.cluster).max() == 1:
        statistic = excess / np.sqrt(variance)
        return float(statistic), float(2 * special.ndtr(-abs(statistic)))

    rate = failures / alive
    residual = both.failed * (in_a - share[row])
    residual -= in_a * rate.cumsum()[row] - (rate * share).cumsum()[row]
    scores = np.bincount(both.group, residual)[np.bincount(both.group) > 0]
    robust = scores.var(ddof=1) * len(scores) if len(scores) > 1 else 0
    if robust < 1e-12 * variance:
        return (0.0, 1.0) if abs(excess) < 1e-9 else None
    statistic = excess / np.sqrt(robust)
    clusters = min(effective_count(np.bincount(side.group)) for side in (a, b))
    return float(statistic), t_test(statistic, clusters)
