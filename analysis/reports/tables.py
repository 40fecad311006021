"""A table for the terminal, Markdown, LaTeX and CSV. Its text stays text in all four."""

import re
import sys

import pandas as pd
from rich.console import Console
from rich.table import Column, Table

from ...core.secrets import redact

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "–": "--",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    # At the start of a row, the \\ before it would take these as its own.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}


def printable(text: str) -> str:
    """Put text on one line, with no control codes and no secrets."""
    return redact("".join(mark if mark.isprintable() else " " for mark in text))


def _lines(table: pd.DataFrame) -> list[list[str]]:
    """The header and then each row, as lists of printable cells."""
    return [[printable(str(cell)) for cell in line] for line in (table.columns, *table.to_numpy())]


def plain(table: pd.DataFrame) -> str:
    """Lay a table out as text. Cells fold to fit a terminal, and stay on one line in a pipe."""
    header, *body = _lines(table)
    grid = Table(*(Column(name, overflow="fold") for name in header), box=None, pad_edge=False)
    for line in body:
        grid.add_row(*line)
    console = Console(markup=False, emoji=False, width=None if sys.stdout.isatty() else 10_000)
    lines = console.render_lines(grid, pad=False)
    return "\n".join("".join(segment.text for segment in line).rstrip() for line in lines)


def markdown_text(text: str) -> str:
    """Escape text for Markdown: its own marks by a backslash, and the others as HTML entities."""
    text = re.sub(r"[\\`*_\[\]|]", r"\\\g<0>", printable(text))
    return re.sub("[&<>$~{}]", lambda mark: f"&#{ord(mark[0])};", text)


def markdown(table: pd.DataFrame) -> str:
    header, *body = ([markdown_text(cell) for cell in line] for line in _lines(table))
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *body))


def latex_text(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))


def latex(table: pd.DataFrame, caption: str) -> str:
    """A table as a LaTeX float, which needs the packages booktabs and adjustbox."""
    header, *body = (" & ".join(map(latex_text, line)) + r" \\" for line in _lines(table))
    return "\n".join(
        [
            r"\begin{table}\centering",
            rf"\caption{{{latex_text(caption)}}}",
            r"\begin{adjustbox}{max width=\linewidth}",
            rf"\begin{{tabular}}{{l{'r' * (table.shape[1] - 1)}}}",
            r"\toprule",
            header,
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}\end{adjustbox}\end{table}",
        ]
    )


def csv(table: pd.DataFrame) -> str:
    """A table as CSV, with no secrets and no cell that a spreadsheet would run."""

    def as_text(cell: object) -> object:
        """An apostrophe keeps a spreadsheet from running a name as a formula."""
        if not isinstance(cell, str):
            return cell
        return redact(f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell)

    words = table.select_dtypes(exclude=["number", "bool"])
    safe = table.assign(**{name: words[name].map(as_text) for name in words})
    return safe.to_csv(index=False, lineterminator="\n")
