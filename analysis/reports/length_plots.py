"""Plots of horizons: success against length, T50 against release date, tries and budgets."""

import math
from collections.abc import Mapping, Sequence

import matplotlib.dates
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..estimators.agent import AgentAnalysis
from ..estimators.fits import CurveFit
from .page import new_figure
from .step_plots import colour, legend, log_scale, panels, points, shorten, step_axis, thin

_MOST_NAMED = 18


def fitted_curves(agents: Sequence[AgentAnalysis]) -> Figure:
    """A panel for each agent: what was seen, and the curves fitted to it."""
    figure, agent_axes = panels(len(agents), 2.1)
    handles = {}
    for axes, agent in zip(agent_axes, agents, strict=True):
        if agent.by_step:
            seen = thin(agent.tables["survival"])
            steps = seen["step"]
            axes.fill_between(steps, seen["low"], seen["high"], color="#d0d4d9", linewidth=0)
            (handles["observed"],) = axes.plot(steps, seen["survival"], ".", color="black", ms=3)
        else:
            seen = agent.tables["success_by_length"]
            mark = points(axes, seen["length"], seen, ("success_rate", "low", "high"), "black")
            mark.set(linestyle="none", zorder=3)
            handles["observed"] = mark
        lengths = np.geomspace(agent.span[0] / 1.5, agent.span[1] * 1.5, 80)
        for i, (name, fit) in enumerate(agent.fits.items()):
            if isinstance(fit, CurveFit):
                # A mixture of one hazard is the exponential, which a solid line would hide.
                style = "--" if name == "mixture" else "-"
                success = fit.success(lengths)
                (handles[name],) = axes.plot(lengths, success, style, color=colour(i), lw=1.3)
        axes.set(ylim=(-0.03, 1.03), xlim=(lengths[0], lengths[-1]))
        if agent.by_step:
            step_axis(axes)
        else:
            axes.set_xscale("log")
        axes.set_title(shorten(agent.name), fontsize=10)
    figure.supxlabel(
        "Step" if all(agent.by_step for agent in agents) else "Task length", fontsize=10
    )
    figure.supylabel("Chance of success", fontsize=10)
    legend(figure, handles)
    return figure


def forest(table: pd.DataFrame, name: str, label: str, mark: float | None = None) -> Figure:
    """A forest plot of the column ``name`` with its interval. ``mark`` adds a vertical line."""
    table = table.sort_values(name)
    figure, axes = new_figure(height=1 + 0.27 * len(table))
    rows = np.arange(len(table))
    axes.plot(table[name], rows, "o", color=colour(0))
    for row, ends in enumerate(table[[name, f"{name}_low", f"{name}_high"]].to_numpy(float)):
        for span, style in _arms(*ends):
            axes.plot(span, [row, row], style, color=colour(0))
    if mark is not None:
        axes.axvline(mark, color="black", linestyle=":", linewidth=1)
    axes.set_yticks(rows, map(shorten, table["agent"]))
    axes.set(xscale="log", xlabel=label, ylim=(-0.6, len(table) - 0.4))
    return figure


def _arms(value: float, low: float, high: float) -> list[tuple[list[float], str]]:
    """The two halves of an interval, each as its ends and its line style.

    A half with no end is a dotted stub, so as not to look exact.
    """
    lower = ([value, value / 4], ":") if math.isnan(low) else ([value, low], "-")
    upper = ([value, value * 4], ":") if math.isnan(high) else ([value, high], "-")
    return [lower, upper]


def trend(table: pd.DataFrame) -> Figure:
    """Plot T50 against release date, with a line fitted to the agents that led."""
    table = table.dropna(subset="t50")
    figure, axes = new_figure(height=4.4)
    days = matplotlib.dates.date2num(list(table["date"]))
    handles = {}
    for i, (day, row) in enumerate(zip(days, table.itertuples(), strict=True)):
        for span, style in _arms(row.t50, row.t50_low, row.t50_high):
            axes.plot([day, day], span, style, color=colour(i), linewidth=1.2)
        face = colour(i) if row.led else "white"
        (handles[row.agent],) = axes.plot(day, row.t50, "o", color=colour(i), mfc=face)

    led = table["led"].to_numpy()
    line = np.polynomial.Polynomial.fit(days[led], np.log(table["t50"][led]), 1)
    axes.plot(days[led], np.exp(line(days[led])), "--", color="black", linewidth=1)

    ticks = matplotlib.dates.AutoDateLocator()
    axes.xaxis.set_major_locator(ticks)
    axes.xaxis.set_major_formatter(matplotlib.dates.ConciseDateFormatter(ticks))
    axes.set(xlabel="Release date", ylabel="T50 (logistic)")
    log_scale(axes)
    latest = list(handles)[::-1][:_MOST_NAMED]
    legend(figure, {name: handles[name] for name in latest})
    return figure


def on_all_tasks(tries: pd.DataFrame) -> pd.DataFrame:
    """The rows of pass@k for which every task has enough runs."""
    return tries[tries["tasks"] == tries["tasks"].max()]


def tries(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """Plot each agent's pass@k and pass^k against k, side by side."""
    figure, sides = new_figure(2, height=3.6, sharey=True)
    handles = {}
    titles = {"pass_at_k": "pass@k: any of k tries", "pass_all_k": "pass^k: all of k tries"}
    for axes, (column, title) in zip(sides, titles.items(), strict=True):
        for i, (name, table) in enumerate(tables.items()):
            same = on_all_tasks(table)
            (handles[name],) = axes.plot(same["k"], same[column], "o-", color=colour(i), ms=4)
        axes.set(xlabel="k", ylabel=title, ylim=(0, 1.02))
        axes.locator_params("x", integer=True)
    legend(figure, handles)
    return figure


def budget_line(axes: Axes, table: pd.DataFrame, shade: str) -> Line2D:
    """Draw the share solved against budget, with its band and a dotted line at its last value."""
    budget = table["budget"]
    axes.fill_between(
        budget, table["low"], table["high"], step="post", color=shade, alpha=0.15, lw=0
    )
    axes.axhline(table["solved"].iloc[-1], color=shade, linestyle=":", linewidth=0.8)
    return axes.step(budget, table["solved"], ".-", where="post", color=shade, ms=3)[0]


def budgets(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """Plot each agent's share solved against budget, on a log axis if budgets vary 20-fold."""
    figure, axes = new_figure(height=3.6)
    handles = {
        name: budget_line(axes, table, colour(i)) for i, (name, table) in enumerate(tables.items())
    }
    if 0 < 20 * axes.dataLim.x0 < axes.dataLim.x1:
        axes.set_xscale("log")
    axes.set(xlabel="Budget (cost of a run)", ylabel="Share of runs solved", ylim=(0, 1.02))
    legend(figure, handles)
    return figure
