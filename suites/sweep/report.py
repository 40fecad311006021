"""A sweep's verdicts and plots: for the terminal, and as the files of its run folder."""

from collections.abc import Iterator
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
from ...core.secrets import blank
from .definition import Experiment, PlotSpec, Sweep

_RULE = (
    "Ranges are 95% intervals over tasks, and over any training seeds that a formula pools. "
    "A claim holds if the whole interval is in its range, and fails if none of it is."
)
_QUICK = "This is a quick run, with a tenth of the tasks and of any training."


def write_report(run: RunFolder, sweep: Sweep, results: dict[str, Any]) -> None:
    """``report.html``, ``verdicts.md``, and ``plot-N.png`` for the Nth experiment."""
    sections = []
    markdown = []
    pairs = zip(sweep.experiments, results["experiments"], strict=True)
    for number, (experiment, found) in enumerate(pairs, 1):
        warnings = list(warnings_on(found))
        remarks = [remark for remark in (found["note"], _size(experiment)) if remark]
        blocks: list[Block] = [*map(Warn, warnings), *remarks]
        markdown.append(f"### {tables.markdown_text(found['name'])}")
        markdown.append(tables.markdown_text(" ".join(remarks + warnings)))
        if found["claims"]:
            blocks.append(claim_table(found))
            markdown.append(tables.markdown(claim_table(found)))
        if experiment.plot:
            plot = experiment.plot.model_copy(update=blank(dict(experiment.plot)))
            figure = draw(plot, pd.DataFrame(found["plot"]))
            with whole_file(run.path / f"plot-{number}.png") as draft:
                draft.write_bytes(figure_bytes(figure, "png"))
            blocks.append(Picture(figure, f"{plot.label}, by {plot.x}."))
            markdown.append(f"![{tables.markdown_text(plot.label)}](plot-{number}.png)")
        if found["claims"]:
            blocks.append(Section("Formulas", [_formula_table(found)], folded=True))
        sections.append(Section(found["name"], blocks))
    write_page(run.path / "report.html", blank(sweep.title), sections, _footnote(results))
    write_text(run.path / "verdicts.md", "\n\n".join([*markdown, _footnote(results)]) + "\n")


def terminal(results: dict[str, Any]) -> str:
    parts = []
    for found in results["experiments"]:
        sentences = [found["name"], found["note"], *warnings_on(found)]
        lines = [tables.printable(sentence) for sentence in sentences if sentence]
        if found["claims"]:
            lines.append(tables.plain(claim_table(found)))
        parts.append("\n".join(lines))
    return "\n\n".join([*parts, _footnote(results)])


def claim_table(found: dict[str, Any]) -> pd.DataFrame:
    lines = []
    for claim in found["claims"]:
        text = f"{claim['text']} ({claim['for']})" if claim["for"] else claim["text"]
        claimed = estimate(None, claim["above"], claim["below"])
        measured = estimate(claim["value"], claim["value_low"], claim["value_high"])
        lines.append((text, claimed, measured, claim["verdict"]))
    return pd.DataFrame(lines, columns=["Claim", "Range", "Measured", "Verdict"])


def _formula_table(found: dict[str, Any]) -> pd.DataFrame:
    lines = [(claim["text"], claim["formula"]) for claim in found["claims"]]
    return pd.DataFrame(lines, columns=["Claim", "Formula"]).drop_duplicates()


def draw(plot: PlotSpec, table: pd.DataFrame) -> Figure:
    """An experiment's plot. ``table`` has a row for each line at each value in ``plot.at``."""
    figure, axes = new_figure(height=3.3)
    is_numeric = all(isinstance(x, Real) and not isinstance(x, bool) for x in plot.at)
    places = np.array(plot.at, float) if is_numeric else np.arange(len(plot.at))
    order = np.argsort(places)
    columns = ("value", "value_low", "value_high")
    handles = {}
    for index, (name, line) in enumerate(table.groupby("line", sort=False)):
        handles[name] = points(axes, places[order], line.iloc[order], columns, colour(index))
        if index % 2:  # So that lines which coincide both show.
            handles[name].set(linestyle="--", marker="s", markerfacecolor="none", markersize=6)

    if not is_numeric:  # Categories have no order, so no line joins them.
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
    """A sentence or two on how much each combination plays."""
    text = f"Each combination plays the same {experiment.episodes:,} episodes"
    text += f", {experiment.repeats} times each." if experiment.repeats > 1 else "."
    training = experiment.combinations[0].training
    if training:
        text += f" Checkpoints are {figures(training['keep'][1])} training steps apart."
    return text


def warnings_on(found: dict[str, Any]) -> Iterator[str]:
    """What a reader must know of how an experiment was played."""
    total = f"{found['tasks'] + found['unscored'] + found['censored']:,} tasks"
    if found["unscored"]:
        yield (
            f"{found['unscored']:,} of {total} weren't scored ({found['reason']}). "
            "--resume plays them again."
        )
    if found["withheld"]:
        yield f"The agent broke down, so nothing is measured of: {'; '.join(found['withheld'])}."
    if found["crashed"]:
        yield (
            f"The agent's own error or hang failed {found['crashed']:,} of {total}. "
            "traces/ has the errors."
        )
    if found["censored"]:
        yield (
            f"{found['censored']:,} of {total} were cut off by the env. The steps that they "
            "survived count, and their outcomes are unknown."
        )
    for agent, words in found["unfinished"].items():
        yield f"{agent}: its training is {words}."
    if found["simulated"]:
        yield f"{', '.join(found['simulated'])}: {SIMULATED}"


def _footnote(results: dict[str, Any]) -> str:
    return f"{_QUICK} {_RULE}" if results["quick"] else _RULE
