"""The figures of the benchmark's report. An agent has the same colour in all of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.optimize import isotonic_regression

from ...analysis.estimators.account import has_steps
from ...analysis.estimators.intervals import Estimate
from ...analysis.estimators.success import budget_curve
from ...analysis.estimators.survival import kaplan_meier
from ...analysis.reports import memory
from ...analysis.reports.length_plots import budget_line
from ...analysis.reports.page import COLOURS, new_figure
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
from .measure import Measurement
from .protocol import Axis, MemoryAxis
from .results import Entry, rows
from .tables import heading, title

ByAgent = Mapping[str, Measurement]
"""One axis's results."""
_PALE = "#aab1b9"
_MARKERS = "osD^vP"
"""One for each round of the colours."""
_LETTERS = 150
"""About how many letters of the baselines' names fit across the profile."""
_NAME_LINES = 3
"""The room for those names under each lane, in lines of text."""
_SURVIVAL_POINTS = 120


class Shades:
    """By agent, its label and its colour, which are its row's: the seeds of a group share them."""

    def __init__(self, results: Entry) -> None:
        shown = rows(results)
        self.labels: dict[str, str] = {}
        self.colours: dict[str, str] = {}
        for name, agent in results["agents"].items():
            row = agent["group"] or name
            self.labels[name] = title(row, shown[row])
            self.colours[name] = colour(list(shown).index(row))

    def legend(self, figure: Figure, names: Iterable[str]) -> None:
        handles = {self.labels[name]: Line2D([], [], color=self.colours[name]) for name in names}
        legend(figure, handles)


def profile(
    shown: Mapping[str, Entry], baselines: Mapping[str, Entry], axis_names: Sequence[str]
) -> Figure:
    """A lane for each named axis: the agents' scores, above the names of the baselines."""
    lane_lines = max(1.5, 0.5 * len(shown))
    lane_inches = 0.14 * (lane_lines + _NAME_LINES + 1.5)
    height = 0.6 + 0.07 * len(shown) + lane_inches * len(axis_names)
    figure, grid = new_figure(rows=len(axis_names), height=height, sharex=True, squeeze=False)
    lanes = dict(zip(axis_names, grid.flat, strict=True))

    # The agents' scores, each at its own height in every lane.
    handles = {}
    for index, (name, row) in enumerate(shown.items()):
        marker = _MARKERS[index // len(COLOURS)]
        label = shorten(title(name, row), 48)
        handles[label] = Line2D([], [], color=colour(index), marker=marker, markersize=5)
        y = lane_lines * (1 - (index + 0.5) / len(shown))
        for axis, lane in lanes.items():
            _mark_score(lane, Estimate.read(row["axes"][axis], "score"), y, colour(index), marker)

    # The lanes' scale, which is fixed here so that names can be fitted to it.
    for axis, lane in lanes.items():
        lane.update_datalim([(0, 0), (1, 0)])
        lane.set(ylim=(-_NAME_LINES - 1, lane_lines + 0.2), yticks=[])
        lane.set_ylabel(axis, rotation=0, ha="right", va="center")
        lane.grid(False)
    lowest_lane = grid.flat[-1]
    lowest_lane.set_xlabel("Score (0 is the floor, 1 the best baseline)")
    limits = lowest_lane.set_xlim(auto=False)

    # The baselines' marks. Neighbours' names go on different lines.
    for axis, lane in lanes.items():
        scores = {
            title(name, row, seeds=False): row["axes"].get(axis, {}).get("score")
            for name, row in baselines.items()
        }
        marks = pd.Series(scores, dtype=float).dropna().sort_values(kind="stable")
        lane.vlines(marks, 0, lane_lines, color=_PALE, linewidth=1, zorder=1)
        for line in range(_NAME_LINES):
            _name_marks(lane, marks[line::_NAME_LINES], -0.9 - line, limits)
    figure.legend(handles.values(), handles, loc="outside upper left", ncols=3, frameon=False)
    return figure


def _mark_score(lane: Axes, score: Estimate, y: float, shade: str, marker: str) -> None:
    """Draw a score with its interval, or a hollow triangle at its lower bound."""
    if score.low is not None and score.high is not None:
        lane.hlines(y, score.low, score.high, color=shade)
    if score.value is not None:
        lane.plot(score.value, y, color=shade, marker=marker, markersize=5)
    elif score.low is not None:
        lane.plot(score.low, y, ">", color=shade, markerfacecolor="white")


def _name_marks(lane: Axes, marks: pd.Series, y: float, limits: tuple[float, float]) -> None:
    """One line of names, each as near its mark as its neighbours allow."""
    if marks.empty:
        return
    left, right = limits
    widths = (marks.index.str.len().to_numpy() + 2) * (right - left) / _LETTERS
    packed = widths.cumsum() - widths / 2  # Each name's centre, if they were set side by side.
    # Names that are packed side by side stay clear if each is shifted no less than the one before.
    shifts = isotonic_regression(marks - packed).x.clip(left, right - widths.sum())
    for (name, score), x in zip(marks.items(), packed + shifts, strict=True):
        lane.plot([score, x], [0, y], color=_PALE, linewidth=0.5)
        lane.text(x, y, str(name), color=GREY, fontsize=7.5, ha="center", va="top")


def success_by_length(played: Mapping[str, ByAgent], shades: Shades) -> Figure:
    def draw(axes: Axes, measurement: Measurement, shade: str) -> None:
        curve = measurement.curve
        table = pd.DataFrame({"rate": curve.rate, "low": curve.low, "high": curve.high})
        # A curve starts at length 0, which nobody played.
        points(axes, curve.lengths[1:], table[1:], ("rate", "low", "high"), shade)

    return _panel_for_each_axis(played, shades, draw, "Task length", "Success rate")


def survival(played: Mapping[str, ByAgent], shades: Shades) -> Figure | None:
    def draw(axes: Axes, measurement: Measurement, shade: str) -> None:
        step_curve(axes, kaplan_meier(measurement.near_horizon()), shade, _SURVIVAL_POINTS)

    with_steps = {
        axis: agents
        for axis, agents in played.items()
        if all(has_steps(measurement.records) for measurement in agents.values())
    }
    if not with_steps:
        return None
    return _panel_for_each_axis(with_steps, shades, draw, "Step", "Chance of getting past it")


def forgetting(played: Iterable[tuple[Axis, ByAgent]], shades: Shades) -> Figure | None:
    """A panel for each memory axis, and for each curve of an env that reports its recalls."""
    found = []
    for axis, agents in played:
        summaries = {name: measurement.memory for name, measurement in agents.items()}
        demands = [axis.by] if isinstance(axis, MemoryAxis) else memory.AXES
        for by in demands:
            if any(summary.get(f"miss_rate_by_{by}") for summary in summaries.values()):
                found.append((by, heading(axis), summaries))
    styles = {name: (label, shades.colours[name]) for name, label in shades.labels.items()}
    return memory.curves(found, styles) if found else None


def budgets(agents: ByAgent, shades: Shades, subject: str, billed: bool) -> Figure:
    """The share of the tasks that were solved within each budget."""
    tasks = {name: measurement.records for name, measurement in agents.items()}
    # By a panel's label, its column and how much of that makes one unit.
    costs = {"World minutes": ("world_seconds", 60), "Actions": ("actions", 1)}
    if billed and any(records["cost"].max() > 0 for records in tasks.values()):
        costs["The model's bill"] = ("cost", 1)
    figure, sides = new_figure(len(costs), height=3.2, sharey=True)
    for axes, (label, (column, unit)) in zip(sides, costs.items(), strict=True):
        for name, records in tasks.items():
            if records[column].notna().any():
                curve = budget_curve(records.assign(cost=records[column] / unit))
                budget_line(axes, curve, shades.colours[name])
        axes.set(xlabel=label, ylim=(-0.02, 1.02), xlim=(0, None))
    sides[0].set_ylabel("Share solved within the budget")
    sides[0].set_title(subject, loc="left", fontsize=10)
    shades.legend(figure, tasks)
    return figure


def causes(agents: Mapping[str, Entry]) -> Figure | None:
    """A bar for each agent on each axis, split by what failed its tasks."""
    labels = []
    counts = []
    for name, agent in agents.items():
        for axis, entry in agent["axes"].items():
            if entry["causes"]:
                labels.append(f"{shorten(name, 24)}: {axis}")
                counts.append(entry["causes"])
    if not counts:
        return None
    table = pd.DataFrame(counts).fillna(0)
    commonest_first = table.sum().sort_values(ascending=False, kind="stable").index
    shares = table[commonest_first].div(table.sum(axis=1), axis=0)

    bars_height = 0.8 + 0.2 * len(labels)
    legend_height = 0.6 + 0.21 * len(shares.columns)
    figure, axes = new_figure(height=max(bars_height, legend_height))
    places = np.arange(len(labels))
    left = np.zeros(len(labels))
    handles = {}
    for index, cause in enumerate(shares):
        share = shares[cause].to_numpy()
        occurs = share > 0
        hatch = "///" if index >= len(COLOURS) else ""
        handles[cause] = axes.barh(
            places[occurs], share[occurs], left=left[occurs], color=colour(index), hatch=hatch
        )
        left = left + share
    axes.set_yticks(places, labels, fontsize=8)
    axes.set(xlabel="Share of failures", xlim=(0, 1), ylim=(len(labels) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    legend(figure, handles, "Cause")
    return figure


def _panel_for_each_axis(
    played: Mapping[str, ByAgent],
    shades: Shades,
    draw: Callable[[Axes, Measurement, str], None],
    x_label: str,
    y_label: str,
) -> Figure:
    figure, grid = panels(len(played), 1.9)
    drawn = set()
    for axes, (axis, agents) in zip(grid, played.items(), strict=True):
        for name, measurement in agents.items():
            draw(axes, measurement, shades.colours[name])
            drawn.add(name)
        axes.axhline(0.5, color=GREY, linestyle=":", linewidth=1)
        axes.set_ylim(-0.02, 1.04)
        step_axis(axes)
        axes.set_title(axis, loc="left", fontsize=10)
    figure.supxlabel(x_label, fontsize=10)
    figure.supylabel(y_label, fontsize=10)
    shades.legend(figure, [name for name in shades.labels if name in drawn])
    return figure
