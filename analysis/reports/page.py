"""One offline HTML file from text, tables and figures. The same input gives the same bytes.

Every string is shown as the text that it is, less its secrets, in the page and in the figures.
"""

import base64
import io
import math
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Union

import jinja2
import matplotlib
import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text

from ...core.files import write_text
from ...core.secrets import redact
from ..words import figures

COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#6a3d9a", "#8c564b", "#7f7f7f", "#a6a600", "#000000", "#17807e"),
)
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_INTERVAL = re.compile(r"(?<=\d) (?=\([^()]{1,40}\)[ *†‡]*$)")
"""The space before an interval, which goes under its value where a table is short of room."""
_FIGURES = re.compile(r"[\d.,–]{0,7}|\([\d.,]+ to [\d.,]+\)")
"""Most cells of a long table, which are too many to search for secrets."""
_SAVING: Any = {
    "text.parse_math": False,
    "svg.hashsalt": "longtask",
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # TrueType. Many publishers refuse the default, Type 3.
}
_UNDATED: Any = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}, "png": {}}


@dataclass(frozen=True)
class Picture:
    """A figure with a caption, which is also its alternative text."""

    figure: Figure
    caption: str = ""


@dataclass(frozen=True)
class Verbatim:
    """Text in a fixed-width box, with its spaces and line ends kept."""

    text: str
    label: str = ""


@dataclass(frozen=True)
class Warn:
    """A paragraph that the reader must not miss."""

    text: str


Block = Union[str, list[str], pd.DataFrame, Figure, Picture, Verbatim, Warn, "Section"]


@dataclass(frozen=True)
class Section:
    """A heading and its blocks. A string is a paragraph, and a list of strings is a bullet list.

    A data frame is shown without its index: floats to three figures and nulls as a dash.
    A ``folded`` section stays closed until the reader clicks on its title.
    """

    title: str
    blocks: Sequence[Block]
    folded: bool = False


class Gallery(dict[str, Figure]):
    """The figures of a page, by name."""

    def picture(self, name: str, figure: Figure, caption: str) -> Picture:
        """Keep the figure under ``name``, and return it as a block with its caption."""
        self[name] = figure
        return Picture(figure, caption)


def filled(parts: Mapping[str, Iterable[Block]], folded: bool = False) -> list[Section]:
    """A section for each title that has something to show."""
    sections = [Section(title, list(part), folded) for title, part in parts.items()]
    return [section for section in sections if section.blocks]


def render_page(title: str, sections: Iterable[Section], subtitle: str = "") -> str:
    source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    jinja = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_fit_to_show,
    )
    views = [_view(section) for section in sections]
    page = jinja.from_string(source).render(title=title, subtitle=subtitle, sections=views)
    return page + "\n"


def _fit_to_show(value: object) -> object:
    """Take secrets and unprintable characters out of a value, before Jinja escapes it.

    A macro's HTML is left alone, as it is made of values that have been through this.
    """
    if isinstance(value, bytes):  # A picture in base64, whose own text has been through it.
        return value.decode()
    if not isinstance(value, str) or hasattr(value, "__html__") or _FIGURES.fullmatch(value):
        return value
    return redact(_UNPRINTABLE.sub("\ufffd", value))


def write_page(path: Path, title: str, sections: Iterable[Section], subtitle: str = "") -> None:
    write_text(path, render_page(title, sections, subtitle))


def new_figure(
    columns: int = 1, rows: int = 1, height: float = 3.8, **subplots: Any
) -> tuple[Figure, Any]:
    """A figure as wide as the page and its axes, as from ``pyplot.subplots``, in our style."""
    figure = Figure(figsize=(9.6, height), layout="constrained")
    axes = figure.subplots(rows, columns, **subplots)
    for panel in figure.axes:
        panel.set_prop_cycle(color=COLOURS)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="#e6e6e6", linewidth=0.7)
        panel.set_axisbelow(True)
    return figure, axes


def figure_bytes(figure: Figure, kind: str = "svg") -> bytes:
    """The figure as ``svg``, ``pdf`` or ``png``. From here on its labels are plain text."""
    buffer = io.BytesIO()
    with matplotlib.rc_context(_SAVING), warnings.catch_warnings():
        # A browser draws SVG text in its own fonts, which have the glyphs that ours lack.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        _plain_labels(figure)
        figure.savefig(buffer, format=kind, dpi=150, metadata=_UNDATED[kind])
    # Each further pass of the layout would nudge the axes, and so change the bytes.
    figure.set_layout_engine("none")
    return buffer.getvalue()


def _plain_labels(figure: Figure) -> None:
    """Make all of a figure's text plain: no mathtext, unprintable characters or secrets."""
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if isinstance(axis.get_major_formatter(), ticker.LogFormatter):
                _label_log_axis(axis)
            axis.get_major_ticks()  # Ticks are made late, and their labels are wanted below.
    for text in figure.findobj(Text):
        text.set_parse_math(False)
        if text.get_text():
            text.set_text(redact(_UNPRINTABLE.sub("\ufffd", text.get_text())))


def _label_log_axis(axis: Axis) -> None:
    """Label a log axis with short numbers, and between powers of ten if its range is narrow."""
    low, high = sorted(axis.get_view_interval())
    if high <= 4 * low:
        axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5]))
    elif high <= 10 * low:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 3, 5)))
    elif high < 300 * low:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    elif high < 1000 * low:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
    axis.set_major_formatter(ticker.FuncFormatter(short_number))
    axis.set_minor_formatter(ticker.NullFormatter())


def short_number(value: float, _position: float | None = None) -> str:
    """A tick label: 0.002, 50, 20k, 1.5M."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1e12:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def _view(block: Block) -> dict[str, Any]:
    """A block as the dict that ``page.html`` renders. Its ``kind`` says how."""
    match block:
        case Section():
            blocks = [_view(inner) for inner in block.blocks]
            return {"kind": "section", **vars(block), "blocks": blocks}
        case str():
            return {"kind": "text", "text": block}
        case list():
            return {"kind": "list", "lines": block}
        case Warn():
            return {"kind": "warn", "text": block.text}
        case Verbatim():
            return {"kind": "verbatim", **vars(block)}
        case Figure():
            return _view(Picture(block))
        case Picture():
            data = base64.b64encode(figure_bytes(block.figure))
            return {"kind": "picture", "data": data, "caption": block.caption}
        case pd.DataFrame():
            lines = block.itertuples(index=False, name=None)
            rows = [[_value_and_interval(_cell(value)) for value in line] for line in lines]
            return {"kind": "table", "header": list(block.columns), "rows": rows}
    raise TypeError(f"a page can't show a {type(block).__name__}")


def _value_and_interval(cell: str) -> tuple[str, str]:
    """Split "5 (4 to 6)" into "5" and "(4 to 6)". A cell with no interval gets an empty one."""
    value, *interval = _INTERVAL.split(cell, 1)
    return value, "".join(interval)


def _cell(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if value is None or value is pd.NA:
        return figures(math.nan)
    return figures(float(value)) if isinstance(value, Real) else str(value)
