"""What the report of a run and that of an analysis both show. Mappings are by agent."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from ..estimators import graded
from ..words import column
from . import step_plots as plots
from . import summaries
from .page import Block, Gallery, Section

Tables = Mapping[str, pd.DataFrame]
_TITLES = {
    "train_steps": "Training steps",
    "train_seed": "Training seed",
    "episodes": "Tasks",
    "exposure": "Steps at risk",
    "mistakes": "Wrong steps",
    "t50_withheld": "No half-life, because",
    "t50": "Half-life (steps)",
}
_RARE = ("unscored", "censored", "t50_withheld")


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


def graded_steps(figures: Gallery, agents: Mapping[str, Mapping[str, Any]]) -> Iterator[Block]:
    """A report's section on tasks that go on after a mistake, from each agent's summary."""
    yield "These tasks go on after a mistake, so hazard is the share of steps that were wrong."
    spans = {name: pd.DataFrame(found["hazard_by_step"]) for name, found in agents.items()}
    spans = {name: table for name, table in spans.items() if len(table) > 1}
    if spans:
        caption = "Hazard along the task, with 95% intervals. A triangle is a bound."
        yield figures.picture("mistakes_by_step", plots.by_step(spans), caption)
    for name, found in agents.items():
        blocks: list[Block] = [graded.sentences(found)]
        if found["mistakes"]:
            causes = found["mistakes_by_cause"].items()
            blocks.append(pd.DataFrame(causes, columns=["Cause", "Wrong steps"]))
        if name in spans:
            blocks.append(Section("Every span of steps", [readable(spans[name])], folded=True))
        if len(agents) > 1:
            yield Section(name, blocks)
        else:
            yield from blocks


def errors(figures: Gallery, whole: pd.DataFrame, splits: Mapping[str, Tables]) -> Iterator[Block]:
    """A report's section on bias and variance.

    ``whole`` is the table of incoherence, and ``splits`` holds it by ``length`` and by
    ``thoughts``.
    """
    yield (
        "Repeats of a question split its error into bias (the same wrong answer each time) and "
        "variance (different answers). Incoherence is the share of error that is variance. A "
        "question is a task, or a step of one that goes on after a mistake."
    )
    yield summaries.errors(whole)
    binned = {}
    for by, tables in splits.items():
        if any(len(table) > 1 for table in tables.values()):
            binned[by] = tables
    if binned:
        caption = "Brier's incoherence in bins of tasks, with 95% intervals."
        yield figures.picture("incoherence", plots.incoherence(binned), caption)
