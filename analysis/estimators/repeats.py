"""What repeated runs of one task show: pass@k, pass^k, and error split into bias and variance."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from ...core.errors import LongTaskError, unknown
from .account import Account, WeightedTasks
from .clusters import codes, effective_count, pairs, rank, tasks, training_seeds
from .columns import is_filled, need, numbers, rows_of
from .intervals import Estimate, t_critical
from .rates import Rate, units
from .success import between

_BINS = 5
_ERRORS = ["tasks", "runs", "error", "bias", "variance", "incoherence", "low", "high"]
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
    cluster = _of_task(units(runs, np.nan_to_num(success[begun])), task)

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


def incoherence(runs: pd.DataFrame, by: str | None = None) -> pd.DataFrame:
    """Split the Brier error of repeated answers into squared bias and variance.

    Incoherence is total variance over total error: 0 for an agent that is wrong the same way each
    time, and near 1 for one that is wrong at random. Variance has the n / (n − 1) correction, so
    few repeats don't bias it. Tasks with fewer than two answers can't be used, and there is no
    row if so many runs were cut off that the success rate has no value.

    Args:
        runs: One agent's runs, with ``task_id``, ``answer`` and ``target``.
        by: ``"length"`` or ``"thoughts"``, to sort the tasks by their mean of it into five bins.

    Returns:
        One row, or one a bin with its ``from`` and ``to``: ``tasks``, ``runs``, the means over
        tasks of ``error``, ``bias`` (squared) and ``variance``, and ``incoherence`` with ``low``
        and ``high`` for its 95% interval.
    """
    if by not in (None, "length", "thoughts"):
        raise unknown("grouping", by, ["length", "thoughts"])
    if "answer" not in runs or "target" not in runs:
        raise LongTaskError(
            "incoherence needs the columns 'answer' and 'target'. From pass or fail alone it only "
            "repeats the success rate, so record which answer each run gave"
        )
    need(runs, "task_id", *filter(None, [by]))
    columns = ["from", "to", *_ERRORS] if by else _ERRORS

    # Keep the weighted runs that have an answer and a target, on tasks with two or more of them.
    weight = np.ones(len(runs))
    if is_filled(runs, "success"):
        account = Account.of(runs)
        if not account.has_value:
            return pd.DataFrame(columns=columns)
        weight = account.weight
    task = same_task(runs)
    usable = (runs["answer"].notna() & runs["target"].notna()).to_numpy() & (weight > 0)
    usable &= np.bincount(task, usable)[task] > 1
    if not usable.any():
        return pd.DataFrame(columns=columns)
    runs = rows_of(runs, usable)
    task = rank(task[usable])

    table = brier_errors(runs, task, weight[usable])
    table["cluster"] = _of_task(units(runs, table["error"].to_numpy()[task] / 2), task)
    if by is None:
        return pd.DataFrame([_incoherence_row(table)], columns=columns)

    amount = pd.Series(numbers(runs, by)).groupby(task).mean()
    bins = amount if amount.nunique() <= _BINS else pd.qcut(amount, _BINS, duplicates="drop")
    rows = [
        (amount[part.index].min(), amount[part.index].max(), *_incoherence_row(part))
        for _, part in table.groupby(bins, observed=True, dropna=False)
    ]
    return pd.DataFrame(rows, columns=columns)


def brier_errors(runs: pd.DataFrame, task: np.ndarray, weight: np.ndarray) -> pd.DataFrame:
    """A row for each task, which needs two answers or more: ``runs``, ``error`` and ``variance``.

    The Brier error of one answer is 2 if it is wrong, and 0 if it is right. The variance is the
    chance that two different runs give different answers (the unbiased Gini–Simpson index).
    """
    answer = runs["answer"].astype("category").cat
    target = runs["target"].astype("category").cat
    target_as_answer_code = answer.categories.get_indexer(target.categories)[target.codes]
    is_right = target_as_answer_code == answer.codes
    share_right = np.bincount(task, weight * is_right) / np.bincount(task, weight)

    def pairs_within(group: np.ndarray) -> np.ndarray:
        """The total weight of the ordered pairs of different runs in each group."""
        return np.bincount(group, weight) ** 2 - np.bincount(group, weight**2)

    choice = pairs(task, answer.codes.to_numpy())
    agreeing = np.bincount(_of_task(task, choice), pairs_within(choice))
    return pd.DataFrame(
        {
            "runs": np.bincount(task),
            "error": 2 * (1 - share_right),
            "variance": np.maximum(1 - agreeing / pairs_within(task), 0),
        }
    )


def _incoherence_row(table: pd.DataFrame) -> tuple[float, ...]:
    """A row of `incoherence`, from those of `brier_errors`."""
    error = table["error"].mean()
    variance = table["variance"].mean()
    share = _share_of_variance(table) if error > 0 else Estimate()
    return len(table), int(table["runs"].sum()), error, error - variance, variance, *share.or_nan()


def _share_of_variance(table: pd.DataFrame) -> Estimate:
    """Total variance over total error, with a jackknife t interval over clusters."""
    rate = Rate.of(
        events=table["variance"].to_numpy(),
        trials=table["error"].to_numpy(),
        cluster=table["cluster"].to_numpy(),
    )
    share = rate.value
    with_errors = np.count_nonzero(rate.trials)
    if with_errors < 2:
        return Estimate(share)
    margin = t_critical(effective_count(rate.trials)) * float(np.linalg.norm(rate.influence()))
    if margin < 1e-12:  # Every task agrees, and a few more might not have.
        unseen = 1 - 0.05 ** (1 / with_errors)
        return Estimate(share, share * (1 - unseen), share + (1 - share) * unseen)
    return Estimate(share, max(share - margin, 0), min(share + margin, 1))


def _of_task(values: np.ndarray, task: np.ndarray) -> np.ndarray:
    """One value for each task, from values that all its runs share."""
    found = np.zeros(task.max(initial=-1) + 1, values.dtype)
    found[task] = values
    return found
