"""Numbers as they appear in sentences and tables."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

MISSING = "–"
SIMULATED = "A simulated agent follows a script, so its results say nothing about real agents."


def known(value: float | None) -> bool:
    """Whether the value is a finite number, and not None or NaN."""
    return value is not None and math.isfinite(value)


def figures(value: float | None) -> str:
    """Three significant figures. A whole number is likely a count, and keeps all its digits."""
    if value is None or not math.isfinite(value):
        return MISSING
    if value and not 1e-6 <= abs(value) < 1e12:
        return f"{value:.3g}"
    if abs(value) >= 999.5:
        shown = value if value == round(value) else float(f"{value:.3g}")
        return f"{shown:,.0f}"
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def estimate(value: float | None, low: float | None, high: float | None) -> str:
    """A value with its interval, or the bound that stands in for it."""
    if known(low) and known(high):
        span = f"{figures(low)} to {figures(high)}"
    elif known(low):
        span = f"above {figures(low)}"
    elif known(high):
        span = f"below {figures(high)}"
    else:
        return figures(value)
    return f"{figures(value)} ({span})" if known(value) else span


def column(table: pd.DataFrame, *names: str) -> list[str]:
    """Three columns, a value and the ends of its interval, as one of text."""
    return [estimate(*row) for row in table[list(names)].itertuples(index=False)]


def p_value(p: float, adjusted: bool = False) -> str:
    """A p-value as text. ``adjusted`` labels it as Holm-adjusted."""
    text = "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
    return f"Holm-adjusted {text}" if adjusted else text


def count(number: int, noun: str) -> str:
    """A number with its noun: "1 task", "1,200 tasks"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cut_notes(counts: Mapping[str, int], noun: str = "task") -> list[str]:
    """How the tasks with no outcome were counted. ``counts`` has the keys of ``eval --json``."""
    total = count(counts["episodes"] + counts["unscored"] + counts["censored"], noun)
    notes = []
    if counts["unscored"]:
        notes.append(
            f"{counts['unscored']:,} of {total} have no outcome, and count neither as successes "
            "nor as failures. Any steps that one is known to have survived still count."
        )
    if counts["unscored"] > 9 * counts["episodes"] > 0:
        notes.append(
            f"Under a tenth of the {noun}s ended, so the figures rest on early and quick steps, "
            "which may be unlike the rest. Play again on an endpoint that fails less often."
        )
    if counts["censored"]:
        notes.append(
            f"{counts['censored']:,} of {total} were cut off from outside. The steps that they "
            "had survived count, and the success rate's interval allows for any outcome."
        )
    return notes
