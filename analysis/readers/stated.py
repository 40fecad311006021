"""Checking a file's runs against the figures that the file itself gives."""

from decimal import Decimal

import pandas as pd

from ...core.errors import LongTaskError
from .cells import Cells, StatedFigure
from .columns import SCORED_ERROR


def disagreements(cells: Cells, runs: pd.DataFrame) -> list[str]:
    """A sentence, without its end, for each stated figure that the runs don't give."""
    found = []
    for figure in cells.stated:
        if figure.is_count:
            if len(runs) < figure.value:
                found.append(f"{_states(cells, figure)}, but lists only {len(runs):,} runs")
        else:
            rate = _rate(runs, cells.rate_by_task)
            if not _rounds_to(rate, figure.value):
                found.append(f"{_states(cells, figure)}, but the mean of its scores is {rate:.4g}")
    return found


def reconcile(cells: Cells, runs: pd.DataFrame) -> None:
    """Score a table's runs as its own figures do, or refuse it. It may list only its failures."""
    if not disagreements(cells, runs):
        return
    # The file's figures may count the unscored runs as failures.
    unscored = runs["success"].isna()
    problems = disagreements(cells, runs.assign(success=runs["success"].fillna(0)))
    if problems:
        raise LongTaskError(
            f"{disagreements(cells, runs)[0]}. It may list only some of its runs, such as the "
            "failures: name a file that has them all. If it does have them all, delete that "
            "figure or, for runs in a list, name the list with --list KEY"
        )
    runs["success"] = runs["success"].fillna(0)
    runs[SCORED_ERROR] = unscored.astype(float)


def _states(cells: Cells, figure: StatedFigure) -> str:
    return f"{cells.source} gives {figure.field} as {figure.value:.4g}"


def _rate(runs: pd.DataFrame, by_task: bool) -> float:
    if by_task and "task_id" in runs:
        return float(runs.groupby("task_id", observed=True)["success"].mean().mean())
    return float(runs["success"].mean())


def _rounds_to(rate: float, stated: float) -> bool:
    """Whether the stated figure is the rate, as a share or in percent, to the digits it has."""
    digits = -int(Decimal(str(stated)).as_tuple().exponent)
    share_tolerance = max(10.0 ** -max(digits, 2), 1e-6)
    percent_tolerance = max(10.0**-digits, 1e-4)
    if abs(rate - stated) < share_tolerance:
        return True
    return stated > 1 and abs(100 * rate - stated) < percent_tolerance
