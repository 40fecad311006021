"""Rates of whole tasks: success, and success within a budget. Cut tasks count as `Account` says."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from . import intervals
from .account import Account, WeightedTasks
from .clusters import MAX_GROUPS, clusters, rank
from .columns import need, numbers, rows_of
from .counts import Outcomes
from .intervals import Estimate
from .rates import Rate, Tally, units

_BUDGETS = 41


class TaskRate(NamedTuple):
    """A mean over tasks, by each reading of an `Account`."""

    likely: Tally
    worst: Tally
    best: Tally
    has_value: bool = True

    @classmethod
    def of(
        cls,
        records: pd.DataFrame,
        cluster: np.ndarray | None = None,
        score: Callable[[np.ndarray], np.ndarray] = lambda success: success,
    ) -> "TaskRate":
        """The mean score of the records' tasks, which by default is their success rate.

        ``score`` turns each record's success into its value: from 0 to 1, or NaN to skip it.
        """
        account = Account.of(records)

        def tally(tasks: WeightedTasks) -> Tally:
            values = score(tasks.success)
            kept = (tasks.weight > 0) & ~np.isnan(values)
            runs = rows_of(records, kept)
            kept_cluster = None if cluster is None else cluster[kept]
            if account.is_plain:
                return Tally.of(runs, values[kept], None, kept_cluster)
            weight = tasks.weight[kept]
            found = Tally.of(runs, weight * values[kept], weight, kept_cluster)
            return found.thinned(account.whole_share)

        likely = tally(account.likely)
        if not account.is_open:
            return cls(likely, likely, likely)
        return cls(likely, tally(account.worst), tally(account.best), account.has_value)

    @classmethod
    def pool(cls, batches: Sequence["TaskRate"]) -> "TaskRate":
        """Join the rates of batches that share no cluster."""
        return cls(
            likely=Tally.pool([batch.likely for batch in batches]),
            worst=Tally.pool([batch.worst for batch in batches]),
            best=Tally.pool([batch.best for batch in batches]),
            has_value=all(batch.has_value for batch in batches),
        )

    def estimate(self, interval: Callable[[Tally], Estimate] = Tally.estimate) -> Estimate:
        return between(
            interval(self.likely), interval(self.worst), interval(self.best), self.has_value
        )


def between(likely: Estimate, worst: Estimate, best: Estimate, has_value: bool) -> Estimate:
    """The likely value, in an interval that holds however the open tasks would have ended."""
    if likely.value is None or not has_value:
        return Estimate(None, worst.low, best.high)
    return Estimate(likely.value, min(worst.low, likely.value), max(best.high, likely.value))


def success_rate(records: pd.DataFrame, wilson: bool = False) -> Estimate:
    """The share of tasks that succeed. With too many open outcomes it has an interval and no value.

    ``wilson`` takes the tasks as independent, and gives Wilson's interval instead of Jeffreys'.
    """
    if not wilson:
        return TaskRate.of(records).estimate()
    whole_share = Account.of(records).whole_share

    def interval(tally: Tally) -> Estimate:
        if not tally.trials:
            return Estimate()
        tasks = tally.trials * whole_share
        return intervals.wilson(tally.value * tasks, tasks)

    return TaskRate.of(records).estimate(interval)


def success_by(records: pd.DataFrame, column: str) -> pd.DataFrame:
    """The success rate and its interval for each value of ``column``, as `hazard_by` has it."""
    rows = [
        (value, group["success"].count(), *success_rate(group))
        for value, group in records.groupby(column, dropna=False)
    ]
    table = pd.DataFrame(rows, columns=[column, "episodes", "success_rate", "low", "high"])
    return table.astype({"success_rate": float, "low": float, "high": float})


def budget_curve(records: pd.DataFrame, cluster: np.ndarray | None = None) -> pd.DataFrame:
    """The share of all tasks that succeed at a cost of at most each of up to 41 budgets."""
    need(records, "cost")
    account = Account.of(records)
    cost = numbers(records, "cost")
    cluster = clusters(records) if cluster is None else cluster
    priced = ~np.isnan(cost)
    solved = priced & (account.likely.success > 0)
    paid = cost[solved] if solved.any() else cost[priced]
    budgets = np.unique(np.quantile(paid, np.linspace(0, 1, _BUDGETS), method="inverted_cdf"))

    def curve(tasks: WeightedTasks) -> list[Estimate]:
        """The share solved within each budget, by one reading of the account."""
        kept = tasks.weight > 0
        if not kept.any():
            return [Estimate()] * len(budgets)
        weight = tasks.weight[kept]
        success = tasks.success[kept]
        unit = rank(units(rows_of(records, kept), success, None, cluster[kept]))
        group = unit % MAX_GROUPS
        whole = Rate.of(success, weight, group)
        dealt_from = unit.max() + 1 if unit.max() >= MAX_GROUPS else None
        # A task with no cost, or one above every budget, falls in a last column of its own.
        columns = len(budgets) + 1
        cell = group * columns + np.searchsorted(budgets, cost[kept])
        wins = np.bincount(cell, weight * success, len(whole.runs) * columns).reshape(-1, columns)
        estimates = []
        for within in wins.cumsum(axis=1).T[:-1]:
            rate = Rate(np.minimum(within, whole.trials), whole.trials, whole.runs, dealt_from)
            estimates.append(rate.tally().thinned(account.whole_share).estimate())
        return estimates

    likely = worst = best = curve(account.likely)
    if account.is_open:
        worst = curve(account.worst)
        best = curve(account.best)
    rows = [
        (budget, *between(likely[index], worst[index], best[index], account.has_value))
        for index, budget in enumerate(budgets)
    ]
    return pd.DataFrame(rows, columns=["budget", "solved", "low", "high"], dtype=float)


def solve_seconds(runs: pd.DataFrame) -> dict[str, float]:
    """The median and the quartiles of the world time that a success took."""
    played = Account.of(runs)
    seconds = numbers(runs, "world_seconds")
    solved = (played.likely.success == 1) & ~np.isnan(seconds)
    shares = {"solve_seconds": 0.5, "solve_seconds_q1": 0.25, "solve_seconds_q3": 0.75}
    if not (solved.any() and played.has_value):
        return dict.fromkeys(shares, math.nan)
    if played.is_plain:
        quantiles = np.quantile(seconds[solved], list(shares.values()))
    else:
        quantiles = np.quantile(
            seconds[solved],
            list(shares.values()),
            weights=played.weight[solved],
            method="inverted_cdf",
        )
    return dict(zip(shares, quantiles.tolist(), strict=True))


def success_by_length(runs: Outcomes) -> pd.DataFrame:
    """The weighted success rate in bins that each span a factor of 4, or of 2 in a narrow suite."""
    log_length = np.log2(runs.length.astype(float))
    doublings = 2 if np.ptp(log_length) > 10 else 1
    bins = rank(np.floor(log_length / doublings).astype(int))
    rows = []
    for number in range(bins.max() + 1):
        inside = bins == number
        weight = runs.weight[inside] / runs.weight[inside].mean()
        rate = Rate.of(weight * runs.success[inside], weight, rank(runs.cluster[inside]))
        length = 2 ** np.average(log_length[inside], weights=weight)
        rows.append((length, len(weight), *rate.estimate()))
    return pd.DataFrame(rows, columns=["length", "runs", "success_rate", "low", "high"])
