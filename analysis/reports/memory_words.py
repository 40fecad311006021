"""The measures of memory as text. A summary has the keys of ``longtask eval --json``."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ...core.trained import TRAINED
from ..estimators.forgetting import CROSSINGS
from ..estimators.intervals import Estimate
from ..words import MISSING

Summary = Mapping[str, Any]
TITLES = {
    "miss_rate": "Miss rate",
    "memory_half_life": "Memory half-life",
    "memory_capacity": "Memory capacity",
    "memory_depth": "Memory depth",
    "twin_hazard": "Hazard on the twin",
    "twin_miss_rate": "Miss rate on the twin",
    "forgetting_share": "Share of hazard from forgetting",
}
_NONE = "0: play never reached a step that wants a fact"
_DEPTHS_SHOWN_SINGLY = 8


def rows(summary: Summary) -> list[tuple[str, str]]:
    """The measures that the summary has, as (title, text). Empty with nothing to remember."""
    if "miss_rate" not in summary:
        return []
    unanswered = summary.get("unanswered_recalls")
    if unanswered:
        found = [("Recalls", f"{summary['recalls']:,}"), ("Left unanswered", f"{unanswered:,}")]
    else:
        found = [("Recalls", f"{summary['recalls']:,}" if summary["recalls"] else _NONE)]
    for key, title in TITLES.items():
        text = measure(summary, key)
        if text != MISSING:
            found.append((title, text))
    ends = {by: training_end(summary, by) for by in CROSSINGS}
    passed = [f"{by} {end:,}" for by, end in ends.items() if end is not None]
    if passed:
        found.append(("Training ended at", ", ".join(passed)))
    return found


def measure(summary: Summary, key: str) -> str:
    """An estimate as text. A crossing that is "below 0" or "above 0" is put in words."""
    found = Estimate.read(summary, key)
    for by, crossing in CROSSINGS.items():
        if key == crossing and found.high == 0:
            return f"none: it misses at {by} 0"
        if key == crossing and found == Estimate(low=0):
            return "undetermined"
    return str(found)


def points(summary: Summary, by: str) -> list[dict[str, Any]]:
    """The points of the forgetting curve by ``age``, ``load`` or ``depth``."""
    return summary.get(f"miss_rate_by_{by}", [])


def training_end(summary: Summary, by: str) -> int | None:
    """The greatest age, load or depth in training, if the curve goes past it."""
    end = summary.get(TRAINED[by])
    return (
        end if any(is_past_training(summary, point, by) for point in points(summary, by)) else None
    )


def is_past_training(summary: Summary, point: Summary, by: str) -> bool:
    end = summary.get(TRAINED[by])
    return end is not None and point[f"last_{by}"] > end


def notes(summary: Summary) -> list[str]:
    """Why a measure is withheld, or has only bounds."""
    keys = ("memory_warning", "forgetting_share_reason")
    return [summary[key] for key in keys if summary.get(key)]


def curve_rows(summary: Summary) -> list[tuple[str, str]]:
    """A few points of each forgetting curve, as (title, text)."""
    found = []
    for by in CROSSINGS:
        for point in _few_points(points(summary, by), by):
            text = str(Estimate.read(point, "miss_rate"))
            if is_past_training(summary, point, by):
                text += ", past training"
            found.append((f"Miss rate at {by} {span(point, by)}", text))
    return found


def _few_points(curve: list[dict[str, Any]], by: str) -> list[dict[str, Any]]:
    """Thin a curve to its first point, or its first depths, and the last of each doubling."""
    singly = 1
    if by == "depth":
        singly = max(sum(point["last_depth"] <= _DEPTHS_SHOWN_SINGLY for point in curve), 1)
    # (n - 1).bit_length() is log2(n) rounded up, and a later point replaces an earlier one.
    last_of_doubling = {(point[f"last_{by}"] - 1).bit_length(): point for point in curve[singly:]}
    return [*curve[:singly], *last_of_doubling.values()]


def span(point: Summary, by: str) -> str:
    """The ages, loads or depths that a point covers, as "5" or "33 to 38"."""
    first = point[f"first_{by}"]
    last = point[f"last_{by}"]
    return f"{first:,}" if first == last else f"{first:,} to {last:,}"


def table(summaries: Mapping[str, Summary]) -> pd.DataFrame:
    """A row for each agent that had something to remember."""
    lines = [
        {"Agent": name, **dict(rows(summary))}
        for name, summary in summaries.items()
        if "miss_rate" in summary
    ]
    return pd.DataFrame(lines).fillna(MISSING)
