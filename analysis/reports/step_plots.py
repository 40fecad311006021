"""Plots of records whose failing steps are known."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType
from numpy.typing import ArrayLike

from ...core.secrets import blank
from ..estimators.halving import Halving
from ..estimators.hazard import horizon
from .page import COLOURS, new_figure, short_number

GREY = "#555d66"
_SHORT = 100
LABELS = {"hazard": "Hazard per step", "success_rate": "Success rate"}


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def shorten(name: str, width: int = 32) -> str:
    """A label on one line. The middle goes, as names tend to differ at their ends."""
    name = " ".join(blank(name).split())
    return name if len(name) <= width else f"{name[: width // 2 - 1]}…{name[-width // 2 :]}"


def legend(figure: Figure, handles: Mapping[str, Artist], title: str | None = None) -> None:
    if handles:
        labels = [shorten(name) for name in handles]
        where: Any = "outside right upper"
        figure.legend(handles.values(), labels, loc=where, title=title, frameon=False, fontsize=9)


def panels(count: int, height: float) -> tuple[Figure, list[Axes]]:
    """Small plots that share their y axis, three to a row of that height."""
    rows = math.ceil(count / 3)
    figure, _ = new_figure(min(count, 3), rows, 1 + height * rows, sharey=True)
    for spare in figure.axes[count:]:
        spare.remove()
    for axes in figure.axes:
        axes.tick_params(labelsize=8)
    return figure, figure.axes


def points(
    axes: Axes, x: ArrayLike, table: pd.DataFrame, names: Sequence[str], shade: str
) -> Line2D:
    """Draw estimates with their intervals, and a bound with no estimate as a triangle.

    ``names`` are the table's columns for the value, the lower end and the upper end.
    """
    x = np.asarray(x, float)
    value, low, high = (table[name].to_numpy(float) for name in names)
    axes.vlines(x, low, high, color=shade, linewidth=1.2, alpha=0.7)
    for bound, other_end, marker in ((high, low, "v"), (low, high, "^")):
        one_sided = np.isnan(value) & np.isnan(other_end) & ~np.isnan(bound)
        if one_sided.any():
            axes.plot(x[one_sided], bound[one_sided], marker, color=shade, markerfacecolor="white")
    return axes.plot(x, value, "o-", color=shade, markersize=4, linewidth=1.4)[0]


def log_scale(axes: Axes) -> None:
    """Make y logarithmic, unless it has nothing above 0 to show."""
    if axes.dataLim.y1 > 0:
        axes.set_yscale("log", nonpositive="mask")


def step_axis(axes: Axes, may_be_log: bool = True) -> None:
    """Label x with whole numbers. It is logarithmic only for long tasks, if it ``may_be_log``."""
    is_log = may_be_log and axes.dataLim.x1 > _SHORT
    if is_log and axes.dataLim.x0 > 0:
        axes.set_xscale("log")
        return
    if is_log:
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
        axes.set_xlim(left=0)
    else:
        whole = ticker.MaxNLocator("auto", steps=[1, 2, 5], integer=True, min_n_ticks=1)
        axes.xaxis.set_major_locator(whole)
    axes.xaxis.set_major_formatter(short_number)


def thin(table: pd.DataFrame, rows: int = 400) -> pd.DataFrame:
    """Enough rows of a long curve to draw it on a linear or a logarithmic axis."""
    if len(table) <= rows:
        return table
    linear = np.linspace(1, len(table), rows // 2)
    geometric = np.geomspace(1, len(table), rows // 2)
    return table.iloc[np.unique(np.round([linear, geometric]).astype(int)) - 1]


def band(axes: Axes, x: ArrayLike, table: pd.DataFrame, names: Sequence[str], shade: str) -> Line2D:
    """Draw what `points` does, and shade a band through the intervals."""
    handle = points(axes, x, table, names, shade)
    low, high = (table[name].to_numpy(float) for name in names[1:])
    axes.fill_between(np.asarray(x, float), low, high, color=shade, alpha=0.15, linewidth=0)
    return handle


def training(
    runs: Mapping[str, tuple[pd.DataFrame, Halving]],
    references: Mapping[str, float],
    seeds: Sequence[pd.DataFrame] = (),
) -> Figure:
    """Hazard and half-life over training, with fitted curves, single seeds and reference levels.

    Args:
        runs: By name, a table with a row for each checkpoint, and the curve fitted to it.
        references: By name, a hazard to mark with a level line in both panels.
        seeds: A table of checkpoints for each training seed, drawn as a thin grey line.
    """
    figure, (hazard_axes, t50_axes) = new_figure(2, height=4.2)
    handles = {}
    for i, (name, (table, fit)) in enumerate(runs.items()):
        steps = table["train_steps"]
        handles[name] = band(hazard_axes, steps, table, ("hazard", "low", "high"), colour(i))
        band(t50_axes, steps, table, ("t50", "t50_low", "t50_high"), colour(i))
        if fit.curve:
            # The curve stops before the first checkpoint that has no failures, and so no hazard.
            fitted = steps[table["hazard"].notna().cummin()]
            span = np.linspace(fit.curve_first or 0, fitted.max(), 200)
            line = hazard_axes.plot(span, fit.hazard_at(span), "--", color="black", linewidth=1)
            handles["fitted curve" if len(runs) > 1 else f"{fit.curve} fit"] = line[0]

    for table in seeds:
        for axes, column in ((hazard_axes, "hazard"), (t50_axes, "t50")):
            handles["each seed"] = axes.plot(
                table["train_steps"], table[column], color=GREY, lw=0.5
            )[0]

    highest_first = sorted(references, key=lambda name: -references[name])
    for i, name in enumerate(highest_first):
        level = references[name]
        style: dict[str, Any] = {"color": colour(i + len(runs)), "linestyle": ":", "linewidth": 1.5}
        if name == "floor":
            style |= {"color": GREY, "linestyle": "-.", "linewidth": 1}
        label = f"{name} (reference)" if name in handles else name
        handles[label] = hazard_axes.axhline(level, **style)
        t50_axes.axhline(horizon(level), **style)

    for axes, label in ((hazard_axes, "Hazard per step"), (t50_axes, "Half-life (steps)")):
        axes.set(xlabel="Training steps", ylabel=label)
        step_axis(axes, may_be_log=False)
        log_scale(axes)
    legend(figure, handles)
    return figure


def step_curve(axes: Axes, full: pd.DataFrame, shade: ColorType, rows: int = 400) -> Line2D:
    """A Kaplan–Meier curve with its band."""
    curve = thin(full, rows)
    steps = curve["step"]
    axes.fill_between(
        steps, curve["low"], curve["high"], step="post", color=shade, alpha=0.18, linewidth=0
    )
    return axes.step([0, *steps], [1, *curve["survival"]], where="post", color=shade)[0]


def survival(curves: Mapping[str, pd.DataFrame], title: str | None = None) -> Figure:
    """Kaplan–Meier curves. With a ``title`` they are a sequence, and shaded in order."""
    figure, axes = new_figure()
    ramp = matplotlib.colormaps["viridis"](np.linspace(0.85, 0, len(curves) + 1)[1:])
    handles = {
        name: step_curve(axes, curve, ramp[i] if title else colour(i))
        for i, (name, curve) in enumerate(curves.items())
    }
    axes.axhline(0.5, color=GREY, linestyle=":", linewidth=1)
    ends = [curve["step"].iloc[-1] for curve in curves.values()]
    lengths_vary_widely = max(ends) > 30 * min(ends)
    step_axis(axes, may_be_log=lengths_vary_widely)
    axes.set(xlabel="Step", ylabel="Chance of getting past it", ylim=(0, 1.02), xlim=(0, None))
    legend(figure, handles, title)
    return figure


def by_step(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """Plot each agent's hazard along the task, from its table of `hazard_by_step`."""
    figure, axes = new_figure(height=3.4)
    handles = {}
    for i, (name, table) in enumerate(tables.items()):
        middle = (table["first_step"] + table["last_step"]) / 2
        handles[name] = points(axes, middle, table, ("hazard", "low", "high"), colour(i))
    axes.set(xlabel="Step", ylabel=LABELS["hazard"])
    step_axis(axes)
    log_scale(axes)
    legend(figure, handles)
    return figure


def by_position(tables: Mapping[str, pd.DataFrame], measure: str = "hazard") -> Figure:
    """Plot ``hazard`` or ``success_rate`` against position in the career, a line for each table."""
    figure, axes = new_figure(height=3.4)
    handles = {
        name: points(axes, table["position"], table, (measure, "low", "high"), colour(i))
        for i, (name, table) in enumerate(tables.items())
    }
    axes.set(xlabel="Position in the career (0 is the first task)", ylabel=LABELS[measure])
    step_axis(axes, may_be_log=False)
    axes.set_ylim(bottom=0)
    legend(figure, handles)
    return figure


def success_in_training(tables: Mapping[str, pd.DataFrame]) -> Figure:
    figure, axes = new_figure(height=3.4)
    handles = {
        name: band(axes, table["train_steps"], table, ("success_rate", "low", "high"), colour(i))
        for i, (name, table) in enumerate(tables.items())
    }
    axes.set(xlabel="Training steps", ylabel=LABELS["success_rate"])
    step_axis(axes, may_be_log=False)
    legend(figure, handles)
    return figure


def incidence(curves: pd.DataFrame) -> Figure:
    """Plot the cumulative incidence of each cause of failure, stacked, against the step."""
    figure, axes = new_figure(height=3.4)
    curves = thin(curves)
    steps = [0, *curves.index, 1.04 * curves.index[-1]]  # So that the last step's failures show.
    heights = np.vstack([np.zeros(curves.shape[1]), curves, curves.iloc[-1]]).T
    areas = axes.stackplot(steps, heights, step="post", colors=COLOURS)
    axes.set(xlabel="Step", ylabel="Chance of having failed", xlim=(0, steps[-1]))
    step_axis(axes, may_be_log=False)
    legend(figure, _top_first(curves.columns, areas), "Cause")
    return figure


def _top_first(names: pd.Index, areas: Sequence[Artist]) -> dict[str, Artist]:
    """A stack's legend, in the order in which its areas appear."""
    return dict(zip(names[::-1], areas[::-1], strict=True))


def shares(counts: pd.DataFrame, label: str) -> Figure:
    """Each column's share: stacked over the training steps in the index, or bars for one row."""
    share = counts.div(counts.sum(axis=1), axis=0).fillna(0)
    if len(share) == 1:
        figure, axes = new_figure(height=0.9 + 0.25 * share.shape[1])
        spots = range(share.shape[1])
        bars = axes.barh(spots, share.iloc[0], color=COLOURS[0])
        axes.bar_label(bars, [f"{value:.1%}" for value in share.iloc[0]], padding=3)
        axes.set_yticks(spots, map(shorten, share.columns))
        axes.invert_yaxis()
        axes.set_xlabel(label)
        axes.xaxis.set_major_formatter(ticker.PercentFormatter(1))
        return figure
    figure, axes = new_figure(height=3.4)
    areas = axes.stackplot(share.index, share.to_numpy().T, colors=COLOURS)
    axes.set(xlabel="Training steps", ylabel=label)
    axes.margins(0)
    axes.xaxis.set_major_formatter(short_number)
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    legend(figure, _top_first(share.columns, areas))
    return figure


def incoherence(tables: Mapping[str, Mapping[str, pd.DataFrame]]) -> Figure:
    """Plot incoherence in bins of tasks.

    ``tables`` holds each agent's bins under ``length`` and, if known, ``thoughts``.
    """
    labels = {"length": "Task length", "thoughts": "Thoughts in a run (the task's mean)"}
    figure, sides = new_figure(len(tables), height=3.4, squeeze=False, sharey=True)
    handles = {}
    for axes, (by, agents) in zip(sides[0], tables.items(), strict=True):
        for i, (name, table) in enumerate(agents.items()):
            middle = (table["from"] + table["to"]) / 2
            handles[name] = points(axes, middle, table, ("incoherence", "low", "high"), colour(i))
        axes.set(xlabel=labels[by], ylim=(0, 1.02))
    sides[0, 0].set_ylabel("Incoherence (variance / error)")
    legend(figure, handles)
    return figure
