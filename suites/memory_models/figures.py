"""The sweep's figures. They are made from the object that ``--json`` prints."""

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...analysis.estimators.intervals import Estimate
from ...analysis.reports import memory
from ...analysis.reports.page import new_figure, short_number
from ...analysis.reports.step_plots import GREY, colour, legend, panels, shorten
from .cells import Entry
from .plan import LEVELS
from .tables import is_improving, label

FEWEST_RECALLS = 20
"""What each seed must have played for a point of a forgetting curve to be drawn."""


def _styles(results: Entry) -> dict[str, tuple[str, str]]:
    """Each model's label and colour, which are the same in all figures."""
    return {
        name: (label(name, row, results), colour(index))
        for index, (name, row) in enumerate(results["models"].items())
    }


def _entries(results: Entry, level: str) -> dict[str, Entry]:
    """By model, the entries of those that have this level."""
    rows = results["models"].items()
    return {name: row["levels"][level] for name, row in rows if level in row["levels"]}


def miss_rates(results: Entry) -> Figure:
    """A panel for each level, with each model's interval and seeds, and the best trick."""
    styles = _styles(results)
    places = {name: place for place, name in enumerate(styles)}
    figure, _ = new_figure(len(results["levels"]), height=1.3 + 0.25 * len(places), sharey=True)
    handles: dict[str, Artist] = {
        "a seed": Line2D([], [], color=GREY, marker="|", linestyle=""),
        "still improving": Line2D([], [], color=GREY, marker="<", linestyle=""),
    }
    for axes, level in zip(figure.axes, results["levels"], strict=True):
        for name, entry in _entries(results, level).items():
            _, shade = styles[name]
            value, low, high = Estimate.read(entry, "miss_rate").or_nan()
            seeds = [rate for rate in entry["miss_rate_by_seed"] if rate is not None]
            axes.hlines(places[name], low, high, color=shade, linewidth=5, alpha=0.3)
            axes.plot(seeds, [places[name]] * len(seeds), "|", color=shade)
            axes.plot(value, places[name], "<" if is_improving(entry) else "o", color=shade)
            if entry["chance_miss_rate"]:
                handles["chance"] = axes.axvline(entry["chance_miss_rate"], color=GREY, ls=":")
        trick = _best_trick(results, level)
        if trick is not None:
            handles["best trick"] = axes.axvline(trick, color=GREY, ls="--", linewidth=1)
        axes.set(xlim=(-0.05, 1.02), xticks=(0, 0.5, 1), xticklabels=("0", "0.5", "1"))
        axes.set_title(LEVELS[level].title, loc="left", fontsize=10)
    labels = [shorten(text) for text, _ in styles.values()]
    figure.axes[0].set(yticks=list(places.values()), yticklabels=labels)
    figure.axes[0].set_ylim(len(places) - 0.5, -0.5)
    figure.supxlabel("Miss rate", fontsize=10)
    legend(figure, handles)
    return figure


def _best_trick(results: Entry, level: str) -> float | None:
    """The lowest miss rate of a scripted trick. One that never misses is the rule here."""
    rates = []
    for agent, levels in results["scripted"].items():
        rate = levels[level]["miss_rate"] if level in levels else None
        if rate and agent != "solver":
            rates.append(rate)
    return min(rates, default=None)


def training(results: Entry) -> Figure:
    """A panel for each level, with each model's miss rate over training."""
    styles = _styles(results)
    figure, all_axes = panels(len(results["levels"]), 2.4)
    handles: dict[str, Artist] = {}
    for axes, level in zip(all_axes, results["levels"], strict=True):
        for name, entry in _entries(results, level).items():
            text, shade = styles[name]
            curve = pd.DataFrame(entry["training_curve"]).astype(float)
            steps = curve["train_steps"]
            band = curve["miss_rate_low"], curve["miss_rate_high"]
            axes.fill_between(steps, *band, color=shade, alpha=0.1, linewidth=0)
            (handles[text],) = axes.plot(steps, curve["miss_rate"], color=shade, linewidth=1.8)
            if is_improving(entry):
                axes.plot(steps.iloc[-1], curve["miss_rate"].iloc[-1], "v", color=shade)
        axes.set(xlabel="Training steps", xlim=(0, None), ylim=(-0.03, 1.03))
        axes.xaxis.set_major_formatter(short_number)
        axes.set_title(LEVELS[level].title, loc="left", fontsize=10)
    for axes in all_axes[::3]:
        axes.set_ylabel("Miss rate")
    handles["still improving"] = Line2D([], [], color=GREY, marker="v", linestyle="")
    legend(figure, handles)
    return figure


def _well_measured(entry: Entry, by: str) -> Entry:
    """The entry's furthest play, less the points of its curve that rest on a handful of recalls."""
    summary = entry.get("beyond", entry)
    key = f"miss_rate_by_{by}"
    fewest = FEWEST_RECALLS * len(entry["seeds"])
    return summary | {key: [point for point in summary[key] if point["recalls"] >= fewest]}


def forgetting(results: Entry) -> Figure | None:
    """A panel for each level, with forgetting curves that go past training where the level does.

    A fixed lag has only one age, and so no panel.
    """
    found = []
    for name in results["levels"]:
        level = LEVELS[name]
        summaries = {
            model: _well_measured(entry, level.by)
            for model, entry in _entries(results, name).items()
        }
        if any(len(summary[f"miss_rate_by_{level.by}"]) > 1 for summary in summaries.values()):
            found.append((level.by, level.title, summaries))
    return memory.curves(found, _styles(results)) if found else None
