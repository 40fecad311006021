"""1,000 bootstrap draws for every agent in METR's runs: ours against refitting scikit-learn.

    python benchmarks/analysis_bootstrap.py RUNS.jsonl

Both sides draw families, then tasks, then runs, and fit METR's weighted logistic. The peer is timed
on its fits alone, and ours on drawing too. Times are process CPU seconds.
"""

import argparse
import time

import numpy as np
from sklearn.linear_model import LogisticRegression

from longtask.analysis import read_runs
from longtask.analysis.estimators.clusters import codes
from longtask.analysis.estimators.counts import Counts, Outcomes, family_weights, nested_draws
from longtask.analysis.estimators.fits import CurveFit, obstacle


def ours(runs, draws):
    start = time.process_time()
    fit = CurveFit.of("logistic", Counts.at_lengths(runs), 1e-5)
    params = np.concatenate([fit.refit(*batch) for batch in nested_draws(runs, draws, 0)])
    return time.process_time() - start, fit.log_horizon(0.5, params)


def peer(runs, draws):
    rng = np.random.default_rng(0)
    families = [
        [np.flatnonzero(runs.task == task) for task in np.unique(runs.task[runs.cluster == family])]
        for family in np.unique(runs.cluster)
    ]

    def again(items):
        return [items[i] for i in rng.integers(len(items), size=len(items))]

    seconds, log_t50 = 0, np.full(draws, -np.inf)
    for draw in range(draws):
        rows = [row for tasks in again(families) for task in again(tasks) for row in again(task)]
        x, y, weight = np.log2(runs.length[rows])[:, None], runs.success[rows], runs.weight[rows]
        if y.any():
            start = time.process_time()
            model = LogisticRegression(C=1e5).fit(x, y, weight / weight.sum())
            seconds += time.process_time() - start
            log_t50[draw] = -model.intercept_[0] / model.coef_[0, 0] * np.log(2)
    return seconds, log_t50


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path")
parser.add_argument("--draws", type=int, default=1000)
args = parser.parse_args()

totals = np.zeros(2)
print("| Agent | Ours (s) | scikit-learn (s) | Our quartiles of T50 | Its quartiles |")
for agent, rows in read_runs(args.path).groupby("agent", observed=True):
    task, family = codes(rows["task_id"]), codes(rows["family"])
    length, success = (rows[name].to_numpy() for name in ("length", "success"))
    runs = Outcomes(length, success, family_weights(task, family), task, family)
    if not obstacle(runs):
        seconds, found = zip(ours(runs, args.draws), peer(runs, args.draws), strict=True)
        totals += seconds
        a, b = (np.exp(np.quantile(x, [0.25, 0.75], method="nearest")).round(2) for x in found)
        print(f"| {agent} | {seconds[0]:.2f} | {seconds[1]:.2f} | {a} | {b} |", flush=True)
print(f"Ours {totals[0]:.2f} s, scikit-learn {totals[1]:.2f} s: {totals[1] / totals[0]:.1f} times")
