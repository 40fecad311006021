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
    """The first point of each curve, the last, and one in between for each doubling."""
    found = []
    for by in ("age", "load"):
        curve = summary.get(f"miss_rate_by_{by}", [])
        doublings = {(row[f"last_{by}"] - 1).bit_length(): row for row in curve[1:]}
        for row in [*curve[:1], *doublings.values()]:
            found.append(
                (f"Miss rate at {by} {span(row, by)}", str(Estimate.read(row, "miss_rate")))
            )
    return found


def span(row: Summary, by: str) -> str:
    return " to ".join(dict.fromkeys(f"{row[f'{end}_{by}']:,}" for end in ("first", "last")))


def table(summaries: Mapping[str, Summary]) -> pd.DataFrame:
    """A row for each agent that had something to remember."""
    lines = [{"Agent": name, **dict(found)} for name, x in summaries.items() if (found := rows(x))]
    return pd.DataFrame(lines).fillna(MISSING)
