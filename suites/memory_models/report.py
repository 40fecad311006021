"""What the sweep prints, and the files that it writes beside ``results.json``."""

from pathlib import Path

from ...analysis.reports import memory
from ...analysis.reports import tables as forms
from ...analysis.reports.page import Gallery, Section, Warn, figure_bytes, write_page
from ...core.files import whole_file, write_text
from . import figures
from .cells import Entry
from .plan import PROTOCOL
from .tables import csv_tables, notes, tables

_FIGURE_KINDS = ("svg", "pdf", "png")


def terminal(results: Entry) -> str:
    parts = [f"{caption}\n{forms.plain(table)}" for caption, table in tables(results)]
    return "\n\n".join([*parts, "\n".join(notes(results))])


def write_report(folder: Path, results: Entry) -> None:
    """Write ``report.html``, the tables as Markdown, LaTeX and CSV, and the figures."""
    gallery = _write_page(folder, results)
    for name, figure in gallery.items():
        for kind in _FIGURE_KINDS:
            with whole_file(folder / f"{name}.{kind}") as draft:
                draft.write_bytes(figure_bytes(figure, kind))

    found = list(tables(results))
    markdown = [f"**{title}**\n\n{forms.markdown(table)}" for title, table in found]
    footer = [forms.markdown_text(note) for note in notes(results)]
    write_text(folder / "tables.md", "\n\n".join([*markdown, *footer]) + "\n")
    latex = [forms.latex(table, " ".join([f"{title}.", *notes(results)])) for title, table in found]
    write_text(folder / "tables.tex", "\n\n".join(latex) + "\n")
    for name, table in csv_tables(results).items():
        write_text(folder / name, forms.csv(table))


def _write_page(folder: Path, results: Entry) -> Gallery:
    """Write ``report.html``, and return its figures."""
    gallery = Gallery()
    *warnings, rule = notes(results)
    (title, miss_rates), *others = tables(results)
    ranking = gallery.picture(
        "miss-rates", figures.miss_rates(results), "Miss rates with 95% intervals."
    )
    training = gallery.picture(
        "training", figures.training(results), "Miss rate over training, with pointwise 95% bands."
    )
    sections = [
        Section(title, [*map(Warn, warnings), ranking, miss_rates, rule]),
        Section("Over training", [training]),
    ]
    curves = figures.forgetting(results)
    if curves is not None:
        caption = (
            "Forgetting curves with pointwise 95% bands. A learned rule holds past training. "
            f"Points with under {figures.FEWEST_RECALLS} recalls a seed are left out."
        )
        picture = gallery.picture("forgetting", curves, caption)
        sections.append(Section("Forgetting", [picture, memory.MEANING, memory.DEPTH]))
    sections += [Section(title, [table]) for title, table in others]
    write_page(folder / "report.html", "Memory models", sections, f"Protocol {PROTOCOL}")
    return gallery
