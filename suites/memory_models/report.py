"""The sweep's tables and its picture. They are made from the object that ``--json`` prints."""

from collections.abc import Callable, Iterator
from statistics import mean
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ...analysis.estimators.intervals import Estimate
from ...analysis.reports import memory
from ...analysis.reports import tables as forms
from ...analysis.reports.page import Block, Picture, Section, Warn, figure_bytes, write_page
from ...analysis.words import MISSING, count
from ...core.files import whole_file, write_text
from ...core.runs import RunFolder

Entry = dict[str, Any]
PICTURE = "forgetting.png"
_RULE = (
    "Each cell is the interquartile mean over training seeds, which with three is their mean. "
    "Ranges are 95% intervals that cover both the seeds and the tasks."
)


def _decimal_cell(key: str, digits: int = 2) -> Callable[[Entry], str]:
    """A function that writes an entry's estimate of ``key`` with a fixed number of decimals."""

    def cell(entry: Entry) -> str:
        found = Estimate.read(entry, key)
        if None in found:  # The value or an end of its interval is unknown.
            return str(found)
        value, low, high = (f"{number:z.{digits}f}" for number in found)
        return f"{value} ({low} to {high})"

    return cell


def _estimate_cell(key: str) -> Callable[[Entry], str]:
    return lambda entry: str(Estimate.read(entry, key))


def _by_seed(entry: Entry) -> str:
    return ", ".join(
        MISSING if rate is None else f"{rate:.3f}" for rate in entry["miss_rate_by_seed"]
    )


def _training(entry: Entry) -> str:
    seeds = count(len(entry["seeds"]), "seed")
    seconds = mean(entry["cpu_seconds"])
    return f"{seeds} of {entry['steps']:,} steps, {seconds:.0f} s"


TABLES = {
    "Miss rate (a guess has 0.75)": _decimal_cell("miss_rate"),
    "Memory half-life, in steps": _estimate_cell("memory_half_life"),
    "Hazard on a career's last task, over that on its first": _decimal_cell("last_over_first"),
    "Miss rate of each training seed": _by_seed,
    "Miss rate on the twin": _decimal_cell("twin_miss_rate", 3),
    "Share of hazard from forgetting": _decimal_cell("forgetting_share"),
    "Cost of the model: hazard on the twin, less that of none": _decimal_cell("memory_cost", 4),
    "Training, with the mean CPU time of a run": _training,
}


def tables(results: Entry) -> Iterator[tuple[str, pd.DataFrame]]:
    """A captioned table of models by levels for each measure, less empty rows and columns."""
    for caption, cell in TABLES.items():
        rows = {}
        for name, levels in _entries_by_model(results).items():
            rows[name] = {level: cell(entry) for level, entry in levels.items()}
        table = pd.DataFrame(rows).T
        known = table != MISSING
        filled = table.loc[known.any(axis="columns"), known.any(axis="index")]
        if not filled.empty:
            yield caption, filled.reset_index(names="Model")


def picture(results: Entry) -> Figure:
    """A panel for each level, with each model's forgetting curve."""
    by_level: dict[str, dict[str, Entry]] = {}
    for name, model in results["models"].items():
        for level, entry in model["levels"].items():
            by_level.setdefault(level, {})[name] = entry
    return memory.curves([("age", level, entries) for level, entries in by_level.items()])


def warnings(results: Entry) -> list[str]:
    found = []
    if results["quick"]:
        found.append("This is a quick run, with a tenth of the tasks and of the training.")
    entries = [entry for levels in _entries_by_model(results).values() for entry in levels.values()]
    if len({entry["steps"] for entry in entries}) > 1:
        found.append(
            "The published rows were trained for another number of steps, so they don't rank "
            "against the rest. Name a stock model in --memory too, and it gets the same."
        )
    if any(len(entry["seeds"]) == 1 for entry in entries):
        found.append("With one seed, an interval covers the tasks and not the luck of training.")
    return found


def terminal(results: Entry) -> str:
    parts = [f"{caption}\n{forms.plain(table)}" for caption, table in tables(results)]
    return "\n\n".join([*parts, "\n".join([*warnings(results), _RULE])])


def write_report(run: RunFolder, results: Entry) -> None:
    """``report.html``, ``tables.md``, ``tables.tex`` and the picture."""
    figure = picture(results)
    found = list(tables(results))
    with whole_file(run.path / PICTURE) as draft:
        draft.write_bytes(figure_bytes(figure, "png"))
    caption = "Miss rate by the age of the fact, in steps, with pointwise 95% bands."
    blocks: list[Block] = [*map(Warn, warnings(results)), Picture(figure, caption)]
    sections = [Section("Forgetting curves", [*blocks, memory.MEANING, memory.TWIN])]
    sections += [Section(title, [table]) for title, table in found]
    write_page(run.path / "report.html", "Memory models", sections, _RULE)
    notes = [*warnings(results), _RULE]
    markdown = [f"**{title}**\n\n{forms.markdown(table)}" for title, table in found]
    write_text(run.path / "tables.md", "\n\n".join([*markdown, *notes]) + "\n")
    latex = [forms.latex(table, " ".join([f"{title}.", *notes])) for title, table in found]
    write_text(run.path / "tables.tex", "\n\n".join(latex) + "\n")


def _entries_by_model(results: Entry) -> dict[str, Entry]:
    """From each model's name, as the tables show it, to its entries by level."""
    return {
        f"{name} (published)" if model["published"] else name: model["levels"]
        for name, model in results["models"].items()
    }
