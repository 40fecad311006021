"""What the report of a run and that of an analysis both show. Mappings are by agent."""

from collections.abc import Iterator, Mapping

import pandas as pd

from ..words import column
from . import step_plots as plots
from .page import Block, Gallery

Tables = Mapping[str, pd.DataFrame]
_TITLES = {
    "train_steps": "Training steps",
    "train_seed": "Training seed",
    "episodes": "Tasks",
    "exposure": "Steps at risk",
    "bias": "Bias²",
    "t50": "Half-life (steps)",
}
_RARE = ("unscored", "censored")


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Each value with its interval in one cell, under a title. Empty counts are left out.

    A value is followed by its ends, which are ``low`` and ``high`` or end in those.
    """
    shown = {}
    for name, following in zip(table.columns, [*table.columns[1:], ""], strict=True):
        if name.endswith(("low", "high")) or (name in _RARE and not table[name].any()):
            continue
        title = _TITLES.get(name, name.replace("_", " ").capitalize())
        if following.endswith("low"):
            shown[title] = column(table, name, following, following.removesuffix("low") + "high")
        else:
            shown[title] = list(table[name])
    return pd.DataFrame(shown)


def cause_table(table: pd.DataFrame) -> pd.DataFrame:
    """The table of `failures_by_cause` for display, with shares as percentages."""
    return readable(
        table.drop(columns="incidence").assign(share=table["share"].map("{:.1%}".format))
    )


def errors(figures: Gallery, whole: pd.DataFrame, splits: Mapping[str, Tables]) -> Iterator[Block]:
    """A report's section on bias and variance.

    ``whole`` is the table of incoherence, and ``splits`` holds it by ``length`` and by
    ``thoughts``.
    """
    yield (
        "Repeats of a task split its Brier error into bias (the same wrong answer each time) and "
        "variance (different answers). Incoherence is the share of error that is variance."
    )
    yield readable(whole)
    binned = {}
    for by, tables in splits.items():
        if any(len(table) > 1 for table in tables.values()):
            binned[by] = tables
    if binned:
        caption = "Incoherence in bins of tasks, with 95% intervals."
        yield figures.picture("incoherence", plots.incoherence(binned), caption)
