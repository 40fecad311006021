"""Forgetting curves, and the part of a report that shows them."""

import math
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..estimators.intervals import Estimate
from . import memory_words as words
from .page import COLOURS, Block, Gallery, Section, Warn, new_figure, short_number
from .step_plots import GREY, colour, legend, points

AXES = {
    "age": "Age of the fact",
    "load": "Load (this fact and those since)",
    "depth": "Depth (operations on the fact)",
}
MEANING = (
    "A recall is a step that wants a fact, and the miss rate is the share of answered recalls that "
    "were wrong. The memory half-life is the age at which it is halfway to chance, in steps or, in "
    "the assistant world, characters. The capacity is the load at which it is. Old facts also "
    "carry more load, so either can be the cause: vary one at a time to tell."
)
DEPTH = (
    "A recall's depth is the operations that its answer depends on, after the fact was shown. The "
    "memory depth is where the miss rate is halfway to chance. If the half-life has a value too, "
    "the agent may only be forgetting, since deeper recalls are older."
)
_TRAINING_ENDED = "training ended"
_LINEAR_DEPTHS = 32
"""Depths up to this get a linear axis, since one operation more or less matters."""
TWIN = (
    "The twin has the same tasks with the wanted option in view. Its hazard is what the agent "
    "loses where nothing need be remembered, and the rest is forgetting."
)


def blocks(figures: Gallery, summaries: Mapping[str, words.Summary]) -> Iterator[Block]:
    """A report's section on forgetting: the measures, their warnings, the plot and its tables."""
    yield MEANING
    if any(words.points(summary, "depth") for summary in summaries.values()):
        yield DEPTH
    yield words.table(summaries)
    for name, summary in summaries.items():
        for note in words.notes(summary):
            yield Warn(f"{name}: {note}" if len(summaries) > 1 else note)
    if any("twin_hazard" in summary for summary in summaries.values()):
        yield TWIN
    shown = dict(list(summaries.items())[: len(COLOURS)])
    scales = [by for by in AXES if any(words.points(summary, by) for summary in shown.values())]
    if scales:
        caption = "Forgetting curves with pointwise 95% bands."
        yield figures.picture("forgetting", curves([(by, "", shown) for by in scales]), caption)
    for by in scales:
        yield Section(f"Miss rate by {by}", [curve_table(summaries, by)], folded=True)


def curve_table(summaries: Mapping[str, words.Summary], by: str) -> pd.DataFrame:
    """The points of every agent's forgetting curve by age, load or depth."""
    table = pd.DataFrame(
        {
            "Agent": name,
            by.capitalize(): words.span(point, by),
            "Recalls": point["recalls"],
            "Unanswered": point["unanswered"],
            "Miss rate": str(Estimate.read(point, "miss_rate")),
            "Past training": "yes" if words.is_past_training(summary, point, by) else "",
        }
        for name, summary in summaries.items()
        for point in words.points(summary, by)
    )
    unused = [name for name in ("Unanswered", "Past training") if not table[name].any()]
    return table.drop(columns=unused)


def curves(
    panels: Sequence[tuple[str, str, Mapping[str, words.Summary]]],
    styles: Mapping[str, tuple[str, str]] | None = None,
) -> Figure:
    """Plot forgetting curves, with lines at chance and where training ended.

    A panel is ``age``, ``load`` or ``depth``, its title, and its summaries by name.
    ``styles`` gives each name its label and its colour.
    """
    columns = min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    figure, _ = new_figure(columns, rows, 0.7 + 2.7 * rows, sharey=True)
    for spare in figure.axes[len(panels) :]:
        spare.remove()
    names = dict.fromkeys(name for _, _, summaries in panels for name in summaries)
    styles = styles or {name: (name, colour(index)) for index, name in enumerate(names)}

    handles: dict[str, Artist] = {}
    for axes, (by, title, summaries) in zip(figure.axes, panels, strict=True):
        for name, summary in summaries.items():
            if words.points(summary, by):
                label, shade = styles[name]
                handles[label] = _curve(axes, pd.DataFrame(words.points(summary, by)), by, shade)

        chances = {summary.get("chance_miss_rate") for summary in summaries.values()}
        for chance in filter(None, chances):
            handles["chance"] = axes.axhline(chance, color=GREY, linestyle=":", linewidth=1.2)

        ends = {name: words.training_end(summary, by) for name, summary in summaries.items()}
        is_one_end = len(set(ends.values())) == 1
        for name, end in ends.items():
            if end is not None:
                shade = GREY
                if not is_one_end:
                    _, shade = styles[name]
                axes.axvline(end, color=shade, linestyle="--", linewidth=1)
                handles[_TRAINING_ENDED] = Line2D([], [], color=GREY, linestyle="--", linewidth=1)

        _scale_axis(axes, by)
        axes.set(xlabel=AXES[by], ylim=(-0.03, 1.03))
        axes.set_title(title, loc="left", fontsize=10)

    for axes in figure.axes[::columns]:
        axes.set_ylabel("Miss rate")
    labels = [*(label for label, _ in styles.values()), "chance", _TRAINING_ENDED]
    legend(figure, {label: handles[label] for label in labels if label in handles})
    return figure


def _scale_axis(axes: Axes, by: str) -> None:
    """Make x logarithmic if that leaves two powers to label."""
    first, last = axes.dataLim.intervalx
    base = 2 if last < 10**4 else 10
    may_be_log = by != "depth" or last > _LINEAR_DEPTHS
    if may_be_log and 0 < base**2 * first < last:
        axes.set_xscale("log", base=base)
    elif may_be_log and first == 0 and last > base**2:  # An age may be 0, which has no logarithm.
        axes.set_xscale("symlog", base=base, linthresh=1, linscale=0.5)
        axes.set_xlim(left=0)
    else:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter(lambda x, _: f"{x:.0f}" if x < 10**4 else short_number(x))
    axes.xaxis.set_minor_formatter(ticker.NullFormatter())


def _curve(axes: Axes, table: pd.DataFrame, by: str, shade: str) -> Artist:
    """Draw one forgetting curve: a line with a band, or points with bars if it has under four."""
    names = "miss_rate", "miss_rate_low", "miss_rate_high"
    if len(table) < 4:
        return points(axes, table[by], table, names, shade)
    rate, low, high = (table[name].to_numpy(float) for name in names)
    axes.fill_between(table[by], low, high, color=shade, alpha=0.12, linewidth=0)
    return axes.plot(table[by], rate, color=shade, linewidth=1.8)[0]
