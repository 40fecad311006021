"""The figures of the benchmark's report. An agent has the same colour in all of them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.optimize import isotonic_regression

from ...analysis.estimators.agent import budget_curve
from ...analysis.estimators.clusters import clusters
from ...analysis.estimators.hazard import has_steps, numbers, scored
from ...analysis.estimators.intervals import Estimate
from ...analysis.estimators.survival import kaplan_meier
from ...analysis.reports import memory
from ...analysis.reports.length_plots import budget_line
from ...analysis.reports.page import new_figure
from ...analysis.reports.step_plots import (
    GREY,
    colour,
    legend,
    panels,
    points,
    shorten,
    step_axis,
    step_curve,
)
from .measure import Measured
from .protocol import MemoryAxis
from .results import Entry, rows
from .tables import heading, title

Played = Mapping[str, Measured]
"""One axis's results, by agent."""
_PALE = "#aab1b9"
_LETTERS = 150
"""About how many letters of the baselines' names fit across the profile."""


class Shades(dict[str, str]):
    """Each agent's colour, which is that of its row: the seeds of a group share one."""

    def __init__(self, results: Entry) -> None:
        titles = {name: title(name, row) for name, row in rows(results).items()}
        self.row = {name: titles[x["group"] or name] for name, x in results["agents"].items()}
        order = list(titles.values())
        super().__init__({name: colour(order.index(row)) for name, row in self.row.items()})

    def legend(self, figure: Figure, names: Iterable[str]) -> None:
        legend(figure, {self.row[name]: Line2D([], [], color=self[name]) for name in names})


def profile(shown: Mapping[str, Entry], ours: Mapping[str, Entry], names: list[str]) -> Figure:
    """A panel for each named axis: the agents' scores, above the baselines'."""
    lane = max(1.5, 0.5 * len(shown))  # In lines of text, as are the three below it.
    height = 0.6 + 0.07 * len(shown) + 0.14 * (lane + 3.5) * len(names)
    figure, lanes = new_figure(rows=len(names), height=height, sharex=True, squeeze=False)
    handles: dict[str, Any] = {}
    for axes, axis in zip(lanes.flat, names, strict=True):
        for index, (name, row) in enumerate(shown.items()):
            style: Any = {"color": colour(index), "marker": "osD^vP"[index // 12], "markersize": 5}
            handles[shorten(title(name, row), 48)] = Line2D([], [], **style)
            value, low, high = Estimate.read(row["axes"][axis], "score")
            y = lane * (1 - (index + 0.5) / len(shown))
            if low is not None and high is not None:
                axes.hlines(y, low, high, color=colour(index))
            if value is not None:
                axes.plot(value, y, **style)
            elif low is not None:
                axes.plot(low, y, ">", color=colour(index), markerfacecolor="white")
        axes.update_datalim([(0, 0), (1, 0)])
        axes.set(ylim=(-3, lane + 0.2), yticks=[])
        axes.set_ylabel(axis, rotation=0, ha="right", va="center")
        axes.grid(False)
    axes.set_xlabel("Score (0 is the floor, 1 the best baseline)")
    limits = axes.set_xlim(auto=False)
    for axes, axis in zip(lanes.flat, names, strict=True):
        scores = {
            title(name, row, seeds=False): row["axes"].get(axis, {}).get("score")
            for name, row in ours.items()
        }
        levels = pd.Series(scores, dtype=float).dropna().sort_values(kind="stable")
        axes.vlines(levels, 0, lane, color=_PALE, linewidth=1, zorder=1)
        for line in (0, 1):
            _name_marks(axes, levels[line::2], -0.9 - line, limits)
    figure.legend(handles.values(), handles, loc="outside upper left", ncols=3, frameon=False)
    return figure


def _name_marks(axes: Axes, levels: pd.Series, y: float, limits: tuple[float, float]) -> None:
    """One line of names, each as near its mark as its neighbours allow."""
    widths = (levels.index.str.len().to_numpy() + 2) * np.ptp(limits) / _LETTERS
    packed = widths.cumsum() - widths / 2
    shifts = isotonic_regression(levels - packed).x.clip(limits[0], limits[1] - widths.sum())
    for (name, level), x in zip(levels.items(), packed + shifts, strict=True):
        axes.plot([level, x], [0, y], color=_PALE, linewidth=0.5)
        axes.text(x, y, str(name), color=GREY, fontsize=7.5, ha="center", va="top")


def success_by_length(played: Mapping[str, Played], shades: Shades) -> Figure:
    def draw(axes: Axes, measured: Measured, shade: str) -> None:
        curve = measured.curve
        table = pd.DataFrame({"rate": curve.rate, "low": curve.low, "high": curve.high})[1:]
        points(axes, curve.lengths[1:], table, ("rate", "low", "high"), shade)

    return _panels(played, shades, draw, "Task length", "Success rate")


def survival(played: Mapping[str, Played], shades: Shades) -> Figure | None:
    def draw(axes: Axes, measured: Measured, shade: str) -> None:
        step_curve(axes, kaplan_meier(measured.near_horizon()), shade, 120)

    known = {k: v for k, v in played.items() if all(has_steps(x.records) for x in v.values())}
    return _panels(known, shades, draw, "Step", "Chance of getting past it") if known else None


def forgetting(played: Iterable[tuple[MemoryAxis, Any]], shades: Shades) -> Figure | None:
    panels = [
        (axis.by, heading(axis), {name: x.summary for name, x in agents.items()})
        for axis, agents in played
    ]
    styles = {name: (shades.row[name], shade) for name, shade in shades.items()}
    return memory.curves(panels, styles) if panels else None


def budgets(played: Played, shades: Shades, subject: str, billed: bool) -> Figure:
    """The share of all scored tasks that were solved within each budget."""
    tasks = {name: scored(measured.records) for name, measured in played.items()}
    costs = {"World minutes": ("world_seconds", 60), "Actions": ("actions", 1)}
    if billed and any(records["cost"].max() > 0 for records in tasks.values()):
        costs["The model's bill"] = "cost", 1
    figure, sides = new_figure(len(costs), height=3.2, sharey=True)
    for axes, (label, (column, unit)) in zip(sides, costs.items(), strict=True):
        for name, runs in tasks.items():
            if not np.isnan(cost := numbers(runs, column) / unit).all():
                curve = budget_curve(cost, numbers(runs, "success"), clusters(runs))
                budget_line(axes, curve, shades[name])
        axes.set(xlabel=label, ylim=(-0.02, 1.02), xlim=(0, None))
    sides[0].set_ylabel("Share solved within the budget")
    sides[0].set_title(subject, loc="left", fontsize=10)
    shades.legend(figure, tasks)
    return figure


def causes(agents: Mapping[str, Entry]) -> Figure | None:
    counts = {
        f"{shorten(name, 24)}: {axis}" + " " * number: entry["causes"]
        for number, (name, agent) in enumerate(agents.items())
        for axis, entry in agent["axes"].items()
        if entry["causes"]
    }
    if not counts:
        return None
    table = pd.DataFrame(counts).T.fillna(0)
    table = table[table.sum().sort_values(ascending=False, kind="stable").index]
    shares = table.div(table.sum(axis=1), axis=0)
    height = max(0.8 + 0.2 * len(shares), 0.6 + 0.21 * shares.shape[1])
    figure, axes = new_figure(height=height)
    places, left, handles = np.arange(len(shares)), np.zeros(len(shares)), {}
    for index, (cause, share) in enumerate(shares.items()):
        some, hatch = share.to_numpy() > 0, "///" * (index >= 12)
        handles[cause] = axes.barh(
            places[some], share[some], left=left[some], color=colour(index), hatch=hatch
        )
        left = left + share.to_numpy()
    axes.set_yticks(places, [label.rstrip() for label in shares.index], fontsize=8)
    axes.set(xlabel="Share of failures", xlim=(0, 1), ylim=(len(shares) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    legend(figure, handles, "Cause")
    return figure


def _panels(
    played: Mapping[str, Played],
    shades: Shades,
    draw: Callable[[Axes, Measured, str], None],
    *labels: str,
) -> Figure:
    figure, small = panels(len(played), 1.9)
    for axes, (axis, agents) in zip(small, played.items(), strict=True):
        for name, measured in agents.items():
            draw(axes, measured, shades[name])
        axes.axhline(0.5, color=GREY, linestyle=":", linewidth=1)
        axes.set_ylim(-0.02, 1.04)
        step_axis(axes)
        axes.set_title(axis, loc="left", fontsize=10)
    figure.supxlabel(labels[0], fontsize=10)
    figure.supylabel(labels[1], fontsize=10)
    shades.legend(figure, [name for name in shades if any(name in x for x in played.values())])
    return figure
