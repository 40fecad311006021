"""What repeated runs of one task show: pass@k and pass^k."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from ...core.errors import LongTaskError
from .account import Account, WeightedTasks
from .clusters import codes, pairs, tasks, training_seeds
from .columns import need, rows_of
from .intervals import Estimate
from .rates import Rate, units
from .success import between

_TRIES = (1, 2, 3, 4, 5, 8, 10, 16, 30, 32, 64, 100, 128, 256, 1000)


def same_task(runs: pd.DataFrame) -> np.ndarray:
    """Number the tasks. An id at another length, place in a career or training seed is another."""
    task = tasks(runs)
    seed = training_seeds(runs)
    if seed is not None:
        task = pairs(task, seed)
    for name in ("length", "position"):
        has_repeats = task.max(initial=-1) + 1 < len(runs)
        if name in runs and has_repeats:
            task = pairs(task, codes(runs[name].astype(float).fillna(-1)))
    return task


def pass_at_k(runs: pd.DataFrame) -> pd.DataFrame:
    """The chance that any of k tries at a task succeeds (pass@k), and that all do (pass^k).

    Both are the unbiased estimates, averaged over the tasks that have at least k runs. A try that
    an outage cut off counts neither way.

    Args:
        runs: One agent's runs, with ``task_id`` and a ``success`` of 0 or 1.

    Returns:
        A row for k = 1, 2, 3, 4, 5, 8, 10, 16, ... up to the most runs on a task: ``k``, ``tasks``,
        ``pass_at_k`` and ``pass_all_k``, each with ``_low`` and ``_high`` for its 95% interval.
    """
    need(runs, "task_id")
    account = Account.of(runs)
    success = account.likely.success
    if ((success != 0) & (success != 1) & ~np.isnan(success)).any():
        raise LongTaskError("pass@k needs a success of 0 or 1. Round the scores at a threshold")
    begun = account.begun
    runs = rows_of(runs, begun)
    task = same_task(runs)
    cluster = of_task(units(runs, np.nan_to_num(success[begun])), task)

    tries = np.bincount(task)
    most = min(int(tries.max(initial=0)), _TRIES[-1])
    sizes = sorted({k for k in (*_TRIES, most) if 0 < k <= most})

    def estimates(reading: WeightedTasks) -> dict[int, tuple[Estimate, Estimate]]:
        weighted = WeightedTasks(reading.success[begun], reading.weight[begun])
        return _pass_rates(weighted, task, cluster, sizes, account.whole_share)

    likely = worst = best = estimates(account.likely)
    if account.is_open:
        worst = estimates(account.worst)
        best = estimates(account.best)

    rows = []
    for k in worst:
        likely_some, likely_every = likely.get(k, (Estimate(), Estimate()))
        worst_some, worst_every = worst[k]
        best_some, best_every = best[k]
        some_won = between(likely_some, worst_some, best_some, account.has_value).or_nan()
        every_won = between(likely_every, worst_every, best_every, account.has_value).or_nan()
        rows.append((k, np.count_nonzero(tries >= k), *some_won, *every_won))
    names = [*Estimate().fields("pass_at_k"), *Estimate().fields("pass_all_k")]
    return pd.DataFrame(rows, columns=["k", "tasks", *names])


def _pass_rates(
    runs: WeightedTasks, task: np.ndarray, cluster: np.ndarray, sizes: list[int], whole_share: float
) -> dict[int, tuple[Estimate, Estimate]]:
    """pass@k and pass^k, for each k at which some task has k uncut tries.

    A set of tries weighs the product of their weights.
    """
    if not sizes:
        return {}
    tries = np.bincount(task)
    won = runs.success == 1

    # For each k and task, the mean weight of a set of k tries: counting any set, only those that
    # all lost, and only those that all won. Weights of just 0 and 1 have a closed form.
    if whole_share == 1 and runs.weight.max() <= 1:
        kinds = (runs.weight > 0, (runs.weight > 0) & ~won, (runs.weight > 0) & won)
        means = [_chances_of_all(np.bincount(task, kind), tries, sizes) for kind in kinds]
    else:
        weight = runs.weight / max(runs.weight.max(), 1)  # So that a long product stays in range.
        weights = (weight, np.where(won, 0, weight), np.where(won, weight, 0))
        means = [_mean_products(values, task, sizes) for values in weights]

    # pass@k is the share of that weight which isn't all lost, and pass^k that which is all won.
    found = {}
    for k, any_set, all_lost, all_won in zip(sizes, *means, strict=True):
        enough = any_set > 0
        if not enough.any():
            continue
        sets = any_set[enough]
        scale = np.count_nonzero(tries >= k) / sets.sum()
        uncut = 1.0  # The share of tasks that would have k uncut tries, had all their tries lasted.
        if whole_share < 1:
            uncut = special.bdtrc(k - 1, tries[tries >= k], whole_share).mean()  # Binomial tail.
        estimates = []
        for passed in (sets - all_lost[enough], all_won[enough]):
            rate = Rate.of(scale * np.clip(passed, 0, sets), scale * sets, cluster[enough])
            estimates.append(rate.tally().thinned(uncut).estimate())
        found[k] = estimates[0], estimates[1]
    return found


def _chances_of_all(
    marked: np.ndarray, tries: np.ndarray, sizes: list[int]
) -> Iterator[np.ndarray]:
    """For each size k: C(marked, k) / C(tries, k), the chance that k drawn runs are all marked."""
    chance = np.ones(len(tries))
    for drawn in range(sizes[-1]):
        chance = chance * np.maximum(marked - drawn, 0) / np.maximum(tries - drawn, 1)
        if drawn + 1 in sizes:
            yield chance


def _mean_products(values: np.ndarray, task: np.ndarray, sizes: list[int]) -> Iterator[np.ndarray]:
    """For each size k: the mean product of the values of k of a task's runs, or 0 with fewer."""
    tries = np.bincount(task)
    ordered = values[np.argsort(task, kind="stable")]
    starts = tries.cumsum() - tries
    k = np.arange(1, sizes[-1] + 1)
    means = np.zeros((len(tries), len(k) + 1))
    means[:, 0] = 1
    # Take each task's runs in turn. Of the sets of k among its first n, k / n hold the nth.
    for n in range(1, tries.max() + 1):
        rows = np.flatnonzero(tries >= n)
        with_nth = ordered[starts[rows] + n - 1, None] * means[rows, :-1]
        holds_nth = np.minimum(k / n, 1)
        means[rows, 1:] = holds_nth * with_nth + (1 - holds_nth) * means[rows, 1:]
    return (means[:, size] for size in sizes)


def of_task(values: np.ndarray, task: np.ndarray) -> np.ndarray:
    """One value for each task, from values that all its runs share."""
    found = np.zeros(task.max(initial=-1) + 1, values.dtype)
    found[task] = values
    return found
