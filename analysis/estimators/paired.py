"""The difference in success between two agents, on the tasks that both of them ran."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ..words import count, p_value
from .account import Account, WeightedTasks
from .clusters import rank
from .intervals import Estimate
from .rates import Rate, Tally
from .success import between


class TaskMeans(NamedTuple):
    """An agent's success on each task, by each reading of its `Account`.

    ``task`` is sorted, and names a task alike for every agent.
    """

    task: np.ndarray
    cluster: np.ndarray
    likely: WeightedTasks
    worst: WeightedTasks
    best: WeightedTasks
    has_value: bool
    whole_share: float


def task_means(runs: pd.DataFrame) -> TaskMeans:
    """Average an agent's tries of each task. Agents number ``task_id`` and ``cluster`` alike."""
    account = Account.of(runs)
    names = [name for name in ("task_id", "length", "position") if name in runs]
    keys = pd.util.hash_pandas_object(runs[names], index=False).to_numpy()
    task, first, task_of_run = np.unique(keys, return_index=True, return_inverse=True)
    tries = np.maximum(np.bincount(task_of_run, account.begun), 1)

    def mean_by_task(tasks: WeightedTasks) -> WeightedTasks:
        weight = np.bincount(task_of_run, tasks.weight)
        won = np.bincount(task_of_run, tasks.weight * np.nan_to_num(tasks.success))
        return WeightedTasks(won / np.where(weight > 0, weight, 1), weight / tries)

    likely = worst = best = mean_by_task(account.likely)
    if account.is_open:
        worst = mean_by_task(account.worst)
        best = mean_by_task(account.best)
    cluster = runs["cluster"].to_numpy()[first]
    return TaskMeans(task, cluster, likely, worst, best, account.has_value, account.whole_share)


def success_difference(a: TaskMeans | None, b: TaskMeans | None) -> dict[str, Any]:
    """The mean over shared tasks of ``a``'s success less ``b``'s, with a 95% interval."""
    if a is None or b is None:
        return _as_fields(0, Estimate(), math.nan)
    _, in_a, in_b = np.intersect1d(a.task, b.task, assume_unique=True, return_indices=True)

    def lead(own: WeightedTasks, other: WeightedTasks) -> Tally:
        """The mean difference d, as the rate (1 + d) / 2: that has an interval even if all tie."""
        weight = own.weight[in_a] * other.weight[in_b]
        both = weight > 0
        if not both.any():
            return Tally()
        shares = (1 + own.success[in_a] - other.success[in_b]) / 2
        rate = Rate.of((weight * shares)[both], weight[both], rank(a.cluster[in_a][both]))
        return rate.tally().thinned(a.whole_share * b.whole_share)

    likely = least = most = lead(a.likely, b.likely)
    if a.worst is not a.likely or b.worst is not b.likely:
        # Some outcomes are open: take the readings that are worst and best for a.
        least = lead(a.worst, b.best)
        most = lead(a.best, b.worst)
    if not least.trials:
        return _as_fields(0, Estimate(), math.nan)
    share = between(
        likely.estimate(), least.estimate(), most.estimate(), a.has_value and b.has_value
    )
    gap = Estimate(*(None if end is None else 2 * end - 1 for end in share))
    p = max(_p_of_a_tie(least), _p_of_a_tie(most))
    if least.value < 0.5 < most.value:  # The open tasks alone could make it a tie.
        p = 1.0
    shared = np.count_nonzero(a.worst.weight[in_a] * b.worst.weight[in_b])
    return _as_fields(int(shared), gap, p)


def _p_of_a_tie(lead: Tally) -> float:
    """The two-sided p-value for a rate of 0.5: Jeffreys', or with no losses the binomial tail."""
    share = max(lead.value, 1 - lead.value)
    if share == 1:
        tail = 0.5**lead.effective
    else:
        wins = share * lead.effective
        tail = float(special.betainc(wins + 0.5, lead.effective - wins + 0.5, 0.5))
    return min(2 * tail, 1)


def _as_fields(shared: int, gap: Estimate, p: float) -> dict[str, Any]:
    """A paired difference as columns of the table of comparisons."""
    return {"shared_tasks": shared, **gap.or_nan().fields("success_difference"), "success_p": p}


def success_sentence(row: Mapping[str, Any], adjusted: bool) -> str | None:
    """The paired difference in a row of comparisons, in words. None if no task is shared."""
    if not row["shared_tasks"]:
        return None
    gap = Estimate.read(row, "success_difference")
    return (
        f"On {count(row['shared_tasks'], 'shared task')}, the success rate of {row['agent']} less "
        f"that of {row['other']} is {gap}, with {p_value(row['success_p_holm'], adjusted)}."
    )
