"""A probe's figures, under the keys of ``longtask probe --json``. Intervals count careers."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from ...analysis.estimators.clusters import rank
from ...analysis.estimators.forgetting import forgetting
from ...analysis.estimators.intervals import Estimate, mean
from ...analysis.estimators.paired import success_difference, task_means
from ...analysis.estimators.rates import Rate
from ...envs.assistant.kinds.facts import MEMORY_KINDS
from .store import CareerResult

Summary = dict[str, Any]
_CHANCE_MISS_RATE = 1.0
"""As in the world's own records: a guess is as good as none."""
_USAGE_COUNTS = ("calls", "input_tokens", "output_tokens", "retries", "failed_calls")


def memory_summary(careers: Sequence[CareerResult], probes: pd.DataFrame, planned: int) -> Summary:
    scored = [career for career in careers if career.error is None]
    errors = Counter(career.error for career in careers if career.error)
    summary: Summary = {
        "careers": len(scored),
        "unscored_careers": errors.total(),
        "unplayed_careers": planned - len(careers),
        "errors": dict(errors),
        "is_context": any(career.is_context for career in scored),
        "simulated": any(career.simulated for career in scored),
    }
    summary |= _forgetting(probes)
    summary["miss_rate_by_kind"] = _by_kind(probes)
    summary |= _miss_rate(probes, probes["cause"].notna()).fields("value_miss_rate")
    summary["miss_causes"] = dict(Counter(probes["cause"].dropna()).most_common())
    summary["cut_recalls"] = int(probes["was_cut"].sum())
    summary["overflows"] = sum(career.overflows for career in scored)

    by_career = probes.groupby("seed")
    amounts = {
        "given_chars": [career.given_chars for career in scored],
        "stored_chars": [career.stored_chars for career in scored],
        "recalled_chars": by_career["recalled_chars"].mean().tolist(),
        "remember_seconds": [career.remember_seconds for career in scored],
        "recall_seconds": by_career["recall_seconds"].mean().tolist(),
        "cost": [career.usage and career.usage["cost"] for career in scored],
    }
    for key, values in amounts.items():
        summary |= _mean_over_careers(values).fields(key)
    summary["usage"] = _total_usage(career.usage for career in careers)
    summary["agent_usage"] = _total_usage(career.agent_usage for career in careers)
    return summary


def differences(probes: Mapping[str, pd.DataFrame]) -> list[Summary]:
    """For each pair of memories, the first's miss rate less the second's, on the same probes."""
    means = {name: task_means(_as_tasks(table)) for name, table in probes.items() if len(table)}
    rows = []
    for name, other in itertools.combinations(means, 2):
        # One's lead in misses is the other's lead in successes.
        paired = success_difference(means[other], means[name])
        if paired["shared_tasks"]:
            gap = Estimate(*map(float, Estimate.read(paired, "success_difference")))
            row = {"memory": name, "other": other, "shared_probes": paired["shared_tasks"]}
            rows.append(row | gap.fields("miss_rate_difference"))
    return rows


def _as_tasks(probes: pd.DataFrame) -> pd.DataFrame:
    """The probes as the paired estimator takes them: each a task, with its career as cluster."""
    return pd.DataFrame(
        {
            "task_id": probes["seed"].astype(str) + "-" + probes["number"].astype(str),
            "cluster": probes["seed"],
            "success": ~probes["missed"],
        }
    )


def _forgetting(probes: pd.DataFrame) -> Summary:
    """The measures of memory that ``eval`` gives, from a record for each career."""
    records = [
        {
            "seed": seed,
            "recall_ages": career["age_chars"].tolist(),
            "recall_loads": career["load"].tolist(),
            "recall_misses": career["missed"].tolist(),
        }
        for seed, career in probes.groupby("seed")
    ]
    no_recalls = {"seed": 0, "recall_ages": [], "recall_loads": [], "recall_misses": []}
    return forgetting(pd.DataFrame(records or [no_recalls]).assign(recall_chance=_CHANCE_MISS_RATE))


def _by_kind(probes: pd.DataFrame) -> list[Summary]:
    rows = []
    for kind in MEMORY_KINDS:
        of_kind = probes[probes["kind"] == kind]
        if len(of_kind):
            rate = _miss_rate(of_kind, of_kind["missed"])
            rows.append({"kind": kind, "recalls": len(of_kind), **rate.fields("miss_rate")})
    return rows


def _miss_rate(probes: pd.DataFrame, missed: pd.Series) -> Estimate:
    if probes.empty:
        return Estimate()
    return Rate.of(missed.to_numpy(float), None, rank(probes["seed"].to_numpy())).estimate()


def _mean_over_careers(values: Sequence[Any]) -> Estimate:
    """The mean of an amount that can't be negative. It is unknown if any career's is."""
    if not values or None in values:
        return Estimate()
    if len(values) == 1:
        return Estimate(float(values[0]))
    value, low, high = mean(values)
    return Estimate(value, max(low, 0.0), high)


def _total_usage(usages: Iterable[dict[str, Any] | None]) -> dict[str, Any] | None:
    """The sum of the careers' bills, or None if nothing was put on any."""
    bills = [usage for usage in usages if usage is not None]
    total: dict[str, Any] = {name: sum(bill[name] for bill in bills) for name in _USAGE_COUNTS}
    if not any(total.values()):
        return None
    costs = [bill["cost"] for bill in bills]
    return total | {"cost": None if None in costs else sum(costs)}
