"""The measures of memory as text. A summary has the keys of ``longtask eval --json``."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..estimators.intervals import Estimate
from ..words import MISSING

Summary = Mapping[str, Any]
TITLES = {
    "miss_rate": "Miss rate",
    "memory_half_life": "Memory half-life",
    "memory_capacity": "Memory capacity",
    "twin_hazard": "Hazard on the twin",
    "twin_miss_rate": "Miss rate on the twin",
    "forgetting_share": "Share of hazard from forgetting",
}
_NONE = "0: play never reached a step that wants a fact"


def rows(summary: Summary) -> list[tuple[str, str]]:
    if "miss_rate" not in summary:
        return []
    unanswered = summary.get("unanswered_recalls")
    if unanswered:
        found = [("Recalls", f"{summary['recalls']:,}"), ("Left unanswered", f"{unanswered:,}")]
    else:
        found = [("Recalls", f"{summary['recalls']:,}" if summary["recalls"] else _NONE)]
    for key, title in TITLES.items():
        text = str(Estimate.read(summary, key))
        if text != MISSING:
            found.append((title, text))
    return found


def notes(summary: Summary) -> list[str]:
    """Why a measure is withheld, or has only bounds."""
    keys = ("memory_warning", "forgetting_share_reason")
    return [summary[key] for key in keys if summary.get(key)]


def curve_rows(summary: Summary) -> list[tuple[str, str]]:
    """The first point of each curve, and the last of each doubling."""
    found = []
    for by in ("age", "load"):
        curve = summary.get(f"miss_rate_by_{by}", [])
        last_of_doubling = {(point[f"last_{by}"] - 1).bit_length(): point for point in curve[1:]}
        for point in [*curve[:1], *last_of_doubling.values()]:
            rate = Estimate.read(point, "miss_rate")
            found.append((f"Miss rate at {by} {span(point, by)}", str(rate)))
    return found


def span(point: Summary, by: str) -> str:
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
