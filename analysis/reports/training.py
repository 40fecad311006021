"""What a training run's report shows of how it learned: its stages, and hazard by cause."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from ...core.trained import StageSpan
from ..estimators import account
from ..estimators.clusters import training_seeds
from ..estimators.survival import MAX_CAUSES, Durations, failures_by_cause
from . import step_plots as plots
from .page import Block, Gallery, Section, new_figure
from .parts import readable

_DEMANDS = {
    "slips": ("slip",),
    "traps": ("trap",),
    "blind spots": ("blind_spot",),
    "events": ("stale", "request_expired"),
    "forgetting": ("forgot", "outdated"),
    "time": ("timeout", "deadline"),
}
"""The causes of the chain world, by the demand that was not met."""
_DEMAND_OF = {cause: demand for demand, causes in _DEMANDS.items() for cause in causes}
_OTHERS = "other causes"


def hazard_by_cause(
    figures: Gallery, checkpoints: Mapping[float, pd.DataFrame], stages: Sequence[StageSpan]
) -> Iterator[Block]:
    """A plot and a table of each cause's part of the hazard, from each checkpoint's records."""
    at_risk = {steps: account.at_risk(records) for steps, records in checkpoints.items()}
    causes = pd.concat(tasks.loc[tasks["success"].eq(False), "cause"] for tasks in at_risk.values())
    if causes.empty or len(checkpoints) < 2:
        return
    names = _shown_names(_as_text(causes))

    tables = []
    exposures = {}
    for steps, tasks in at_risk.items():
        if tasks.empty:
            continue
        durations = Durations.of(checkpoints[steps])
        exposures[steps] = durations.steps.sum()
        if durations.failed.any():
            table, _ = failures_by_cause(durations, _as_text(tasks["cause"]).map(names))
            tables.append(table.assign(train_steps=int(steps)))
    table = pd.concat(tables)[["train_steps", "cause", "failures", "hazard", "low", "high"]]

    shown = list(dict.fromkeys(names.values()))
    has_gaps = len(table) < len(shown) * len(exposures)  # A checkpoint lacks some cause.
    figure = _cause_plot(table, shown, pd.Series(exposures), has_gaps)
    mark_stages(figure, stages)
    caption = _caption(names, has_gaps)
    if any(training_seeds(records) is not None for records in checkpoints.values()):
        caption += " The training seeds' tasks are pooled."
    yield figures.picture("causes", figure, caption)
    yield Section("Every checkpoint, by cause", [readable(table)], folded=True)


def mark_stages(figure: Figure, stages: Sequence[StageSpan]) -> None:
    """Shade every other stage in each panel, and name the stages above it."""
    for axes in figure.axes:
        left, right = axes.get_xlim()
        begun = [stage for stage in stages if stage.start < right]
        for stage in begun[::2]:
            axes.axvspan(stage.start, stage.end, color="#eef0f3", linewidth=0, zorder=0)
        axes.set_xlim(left, right)
        if begun:
            middles = [(stage.start + min(stage.end, right)) / 2 for stage in begun]
            names = [plots.shorten(stage.name, 20) for stage in begun]
            top = axes.secondary_xaxis("top")
            top.set_xticks(middles, names, fontsize=9, rotation=0 if len(begun) <= 3 else 45)
            top.tick_params(length=0)
            top.spines["top"].set_visible(False)


def stage_table(stages: Sequence[StageSpan]) -> pd.DataFrame:
    return pd.DataFrame(stages, columns=["Stage", "From training step", "To"])


def _as_text(causes: pd.Series) -> pd.Series:
    return causes.astype(object).fillna("not given").astype(str)


def _shown_names(causes: pd.Series) -> dict[str, str]:
    """For each cause that occurs, the name of the line that it counts in."""
    counts = causes.value_counts()
    if len(counts) > 1 and all(cause in _DEMAND_OF for cause in counts.index):
        return {cause: demand for cause, demand in _DEMAND_OF.items() if cause in counts}
    # Rare causes are pooled over the whole run, so that a line means one thing throughout.
    named = counts.index if len(counts) <= MAX_CAUSES else counts.index[: MAX_CAUSES - 1]
    return {cause: cause if cause in named else _OTHERS for cause in counts.index}


def _caption(names: Mapping[str, str], has_gaps: bool) -> str:
    caption = (
        "Hazard by cause over training: each cause's failures over all the steps at risk, with 95% "
        "intervals."
    )
    if has_gaps:
        caption += " A hollow point on the grey line is a checkpoint with no such failure."
    for demand, causes in _DEMANDS.items():
        if len(causes) > 1 and any(names.get(cause) == demand for cause in causes):
            caption += f" The line {demand} counts {' and '.join(causes)}."
    return caption


def _cause_plot(
    table: pd.DataFrame, names: Sequence[str], exposures: pd.Series, has_gaps: bool
) -> Figure:
    """A line for each cause. ``exposures`` are the steps at risk, by checkpoint."""
    figure, axes = new_figure(height=4.2)
    steps = exposures.index.to_numpy(float)
    # A logarithmic axis has no 0, so a cause that doesn't occur is drawn below one failure.
    none_seen = 0.5 / exposures
    handles: dict[str, Artist] = {}
    for index, name in enumerate(names):
        colour = plots.colour(index)
        own = table[table["cause"] == name].set_index("train_steps").reindex(exposures.index)
        is_absent = own["failures"].isna().to_numpy()
        handles[name] = plots.points(axes, steps, own, ("hazard", "low", "high"), colour)
        axes.plot(steps, own["hazard"].fillna(none_seen), ":", color=colour, linewidth=1)
        hollow = none_seen[is_absent]
        axes.plot(hollow.index, hollow, "o", color=colour, markerfacecolor="white", markersize=4)
    if has_gaps:
        (handles["none seen"],) = axes.plot(steps, none_seen, color=plots.GREY, lw=0.8, zorder=1)
    axes.set(xlabel="Training steps", ylabel=plots.LABELS["hazard"])
    plots.step_axis(axes, may_be_log=False)
    plots.log_scale(axes)
    plots.legend(figure, handles, "Cause")
    return figure
