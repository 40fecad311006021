"""A sweep's verdicts and plots: for the terminal, and as the files of its run folder."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.figure import Figure

from ...analysis.reports import tables
from ...analysis.reports.page import (
    Block,
    Picture,
    Section,
    Warn,
    figure_bytes,
    new_figure,
    write_page,
)
from ...analysis.reports.step_plots import colour, legend, log_scale, points, shorten
from ...analysis.words import SIMULATED, estimate, figures
from ...core.files import whole_file, write_text
from ...core.runs import RunFolder
from .definition import Experiment, Plot, Sweep

_RULE = (
    "Ranges are 95% intervals over tasks, and over any training seeds that a formula pools. "
    "A claim holds if the whole interval is in its range, and fails if none of it is."
)
_QUICK = "This is a quick run, with a tenth of the tasks and of any training."


def write_report(run: RunFolder, sweep: Sweep, results: dict[str, Any]) -> None:
    """``report.html``, ``verdicts.md``, and ``plot-N.png`` for the Nth experiment."""
    sections, markdown = [], []
    pairs = zip(sweep.experiments, results["experiments"], strict=True)
    for number, (experiment, found) in enumerate(pairs, 1):
        remarks = [*filter(None, [experiment.note]), _size(experiment)]
        blocks: list[Block] = [*map(Warn, _warnings(found)), *remarks]
        markdown += [f"### {tables.markdown_text(experiment.name)}"]
        markdown += [tables.markdown_text(" ".join([*remarks, *_warnings(found)]))]
        if found["claims"]:
            blocks.append(claim_table(found))
            markdown.append(tables.markdown(claim_table(found)))
        if plot := experiment.plot:
            figure = draw(plot, pd.DataFrame(found["plot"]))
            with whole_file(run.path / f"plot-{number}.png") as draft:
                draft.write_bytes(figure_bytes(figure, "png"))
            blocks.append(Picture(figure, f"{plot.label}, by {plot.x}."))
            markdown.append(f"![{tables.markdown_text(plot.label)}](plot-{number}.png)")
        if found["claims"]:
            formulas = [(claim.text, claim.value) for claim in experiment.claims]
            table = pd.DataFrame(formulas, columns=["Claim", "Formula"])
            blocks.append(Section("Formulas", [table], folded=True))
        sections.append(Section(experiment.name, blocks))
    write_page(run.path / "report.html", sweep.title, sections, _footnote(results))
    write_text(run.path / "verdicts.md", "\n\n".join([*markdown, _footnote(results)]) + "\n")


def terminal(results: dict[str, Any]) -> str:
    parts = []
    for found in results["experiments"]:
        lines = [*filter(None, [found["name"], found["note"]]), *_warnings(found)]
        table = [tables.plain(claim_table(found))] if found["claims"] else []
        parts.append("\n".join([*map(tables.printable, lines), *table]))
    return "\n\n".join([*parts, _footnote(results)])


def claim_table(found: dict[str, Any]) -> pd.DataFrame:
    lines = [
        (
            claim["text"] + f" ({claim['for']})" * bool(claim["for"]),
            estimate(None, claim["above"], claim["below"]),
            estimate(claim["value"], claim["value_low"], claim["value_high"]),
            claim["verdict"],
        )
        for claim in found["claims"]
    ]
    return pd.DataFrame(lines, columns=["Claim", "Range", "Measured", "Verdict"])


def draw(plot: Plot, table: pd.DataFrame) -> Figure:
    figure, axes = new_figure(height=3.3)
    numeric = all(isinstance(x, Real) and not isinstance(x, bool) for x in plot.at)
    places = np.array(plot.at, float) if numeric else np.arange(len(plot.at))
    order, handles = np.argsort(places), {}
    for index, (name, line) in enumerate(table.groupby("line", sort=False)):
        columns = "value", "value_low", "value_high"
        handles[name] = points(axes, places[order], line.iloc[order], columns, colour(index))
        if index % 2:  # So that lines which coincide both show.
            handles[name].set(linestyle="--", marker="s", markerfacecolor="none", markersize=6)
    if not numeric:
        for handle in handles.values():
            handle.set_linestyle("")
        axes.set_xticks(places, [shorten(str(x), 24) for x in plot.at])
        axes.margins(x=0.15)
    elif "x" in plot.log and places.min() > 0:
        axes.set_xscale("log")
    elif (places % 1 == 0).all():
        axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    if "y" in plot.log:
        log_scale(axes)
    axes.set(xlabel=shorten(plot.x, 60), ylabel=shorten(plot.label, 48))
    legend(figure, {name: handle for name, handle in handles.items() if name})
    return figure


def _size(experiment: Experiment) -> str:
    text = f"Each combination plays the same {experiment.episodes:,} episodes"
    text += f", {experiment.repeats} times each." if experiment.repeats > 1 else "."
    if training := experiment.cells[0].training:
        text += f" Checkpoints are {figures(training.checkpoints[1])} training steps apart."
    return text


def _warnings(found: dict[str, Any]) -> list[str]:
    lost, cut, simulated = found["unscored"], found["censored"], found["simulated"]
    total = f"{lost + cut + found['tasks']:,} tasks"
    warnings = {
        f"{lost:,} of {total} weren't scored ({found['reason']}). The verdicts leave them out, and "
        "are biased if errors favour some tasks.": lost,
        f"{cut:,} of {total} were cut off. hazard() and horizon() count the steps that they "
        "survived. Other measures leave them out, and so favour failures.": cut,
        f"{', '.join(simulated)}: {SIMULATED}": simulated,
    }
    return [text for text, applies in warnings.items() if applies]


def _footnote(results: dict[str, Any]) -> str:
    return f"{_QUICK} {_RULE}" if results["quick"] else _RULE
