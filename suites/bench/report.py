"""The ``report.html`` of a folder that ``longtask bench`` wrote."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ...analysis.reports.page import Block, Gallery, Section, Warn, filled, write_page
from ...analysis.words import SIMULATED
from ...core.runs import RunFolder
from ...core.secrets import blank
from . import plots, tables
from .measure import CANNOT_PLAY, MEASURED, Measurement
from .own_axis import OwnAxis
from .protocol import Axis, MemoryAxis
from .results import Entry, Measurements, rows

_FEW_RATIOS = 24
_FEW_NAMES = 3


def write_report(
    run: RunFolder, results: Entry, measured: Measurements, reference: Entry, axes: Sequence[Axis]
) -> dict[str, Figure]:
    """Write the page, and return its figures by name. ``reference`` holds the baselines."""
    page = _BenchPage(results, measured, reference, axes)
    sections = {
        "Profile": page.profile(),
        "50% horizons": page.horizons(),
        "Differences": page.differences(),
        "Survival": page.survival(),
        "Forgetting": page.forgetting(),
        "Regret and budgets": page.budgets(),
        "Failures by cause": page.causes(),
        "Baselines": page.baselines(),
        "Protocol": _protocol(run, axes),
    }
    shown = rows(results)
    names = ", ".join(shown) if len(shown) <= _FEW_NAMES else f"{len(shown)} agents"
    footnote = tables.footnote(results)
    write_page(run.path / "report.html", f"Benchmark of {names}", filled(sections), footnote)
    return page.figures


class _BenchPage:
    """Each method gives the blocks of one section. A section with none is left out."""

    def __init__(
        self, results: Entry, measured: Measurements, reference: Entry, axes: Sequence[Axis]
    ) -> None:
        self.figures = Gallery()
        self._results = results
        self._axes = axes
        self._rows = rows(results)
        self._baseline_rows = rows(reference)
        self._shades = plots.Shades(results)
        self._played: dict[str, dict[str, Measurement]] = {}
        """By axis and agent, what was measured."""
        for axis in axes:
            for name in results["agents"]:
                measurement = measured[name, axis.name]
                if measurement.status == MEASURED:
                    self._played.setdefault(axis.name, {})[name] = measurement
        self._ladders = [axis for axis in axes if axis.name in self._played and not axis.fixed]
        """The axes on which a horizon was measured."""
        self._by_length = {
            axis.name: self._played[axis.name]
            for axis in self._ladders
            if not isinstance(axis, MemoryAxis)
        }
        """As ``_played``, for the axes whose horizon is a task length."""

    def profile(self) -> Iterator[Block]:
        for remark in tables.remarks(self._results):
            yield Warn(remark)
        if self._results["quick"]:
            yield Warn("This is a quick run: few tasks, and short ones. Publish a full run.")
        if any(row["simulated"] for row in self._rows.values()):
            yield Warn(SIMULATED)
        scored = [axis.name for axis in self._ladders if axis.name in self._results["anchors"]]
        if scored:
            yield from self._picture(
                "profile",
                plots.profile(self._rows, self._baseline_rows, scored),
                "Scores, on the scale of log(1 + 50% horizon). Grey marks are the baselines. A "
                "hollow triangle is a lower bound. An axis that an agent can't play has no mark.",
            )

    def horizons(self) -> Iterator[Block]:
        has_memory_axis = any(isinstance(axis, MemoryAxis) for axis in self._ladders)
        if self._by_length or not has_memory_axis:
            yield (
                "The 50% horizon is the longest task length at which half of the tasks succeed. It "
                "equals the half-life that longtask eval gives only where hazard is constant."
            )
        if has_memory_axis:
            yield (
                "On a memory axis, the 50% horizon is the age or load at which the miss rate is "
                "halfway to chance: the memory half-life, or the capacity."
            )
        yield from _sections(tables.wide(self._rows, "t50", self._axes))
        yield from _sections(tables.wide(self._rows, "score", self._axes))
        seeds = {name: agent for name, agent in self._results["agents"].items() if agent["group"]}
        details = {
            "Each training seed": _sections(tables.wide(seeds, "t50", self._axes)),
            "Axes that an agent can't play": _unplayed(self._results),
        }
        yield from filled(details, folded=True)
        if self._by_length:
            yield from self._picture(
                "success",
                plots.success_by_length(self._by_length, self._shades),
                "The success rates that each 50% horizon is read from.",
            )

    def differences(self) -> list[Block]:
        ratios = _sections(tables.differences(self._results))
        if len(self._results["differences"]) > _FEW_RATIOS:
            return [Section("Every pair", ratios, folded=True)]
        return ratios

    def survival(self) -> Iterator[Block]:
        yield from self._picture(
            "survival",
            plots.survival(self._by_length, self._shades),
            "Kaplan–Meier curves with pointwise 95% bands, on the tasks just longer than each "
            "50% horizon. A drop at the very end is time running out.",
        )

    def forgetting(self) -> Iterator[Block]:
        yield from _sections(tables.memory(self._rows, self._axes))
        played = [(axis, self._played[axis.name]) for axis in self._ladders]
        yield from self._picture(
            "forgetting",
            plots.forgetting(played, self._shades),
            "The miss rates that each measure of memory is read from, with pointwise 95% bands.",
        )

    def budgets(self) -> Iterator[Block]:
        yield from _sections(tables.fixed(self._rows, self._axes))
        fixed = [axis for axis in self._axes if axis.fixed and axis.name in self._played]
        for number, axis in enumerate(fixed, 1):
            subject = f"{axis.world.env}, length {axis.longest}"
            billed = axis.world.traits.form == "text"
            yield from self._picture(
                f"budget_{number}",
                plots.budgets(self._played[axis.name], self._shades, subject, billed),
                "Budget curves with 95% bands. A dotted line is the agent's success rate.",
            )

    def causes(self) -> Iterator[Block]:
        yield from self._picture(
            "causes",
            plots.causes(self._results["agents"]),
            "On the same tasks as the survival curves, or on a memory axis's last rung.",
        )

    def baselines(self) -> list[Block]:
        horizons = tables.wide(self._baseline_rows, "t50", self._axes)
        found = _sections([*horizons, *tables.fixed(self._baseline_rows, self._axes)])
        return [*found, tables.RISES] if found else []

    def _picture(self, name: str, figure: Figure | None, caption: str) -> list[Block]:
        return [self.figures.picture(name, figure, caption)] if figure else []


def _sections(captioned: Iterable[tables.Captioned]) -> list[Block]:
    return [Section(caption, [table]) for caption, table in captioned]


def _unplayed(results: Entry) -> list[Block]:
    """A table of the axes that each agent can't play, with a row for each reason."""
    lines = [
        (tables.title(name, agent), axis, entry["reason"])
        for name, agent in results["agents"].items()
        for axis, entry in (agent["axes"] | agent["fixed"]).items()
        if entry["status"] == CANNOT_PLAY
    ]
    if not lines:
        return []
    table = pd.DataFrame(lines, columns=["Agent", "Axes", "Reason"])
    return [table.groupby(["Agent", "Reason"], sort=False, as_index=False).agg(", ".join)]


def _protocol(run: RunFolder, axes: Sequence[Axis]) -> list[Block]:
    lines = [
        (axis.name, axis.question, _world_text(axis), str(run.manifest["seeds"][axis.name]))
        for axis in axes
    ]
    return [
        pd.DataFrame(lines, columns=["Axis", "Question", "Env", "First seed"]),
        pd.DataFrame(run.manifest["versions"].items(), columns=["Package", "Version"]),
    ]


def _world_text(axis: Axis) -> str:
    """The env's id with its settings, and on a memory axis or a user's those of the top rung."""
    world = blank(axis.world.to_json())
    words = [world.pop("env")]
    settings = world.pop("settings") | world
    top: dict[str, Any] = {}
    if isinstance(axis, MemoryAxis):
        top = axis.settings(axis.rungs[-1])
    elif isinstance(axis, OwnAxis):
        top = {axis.length_setting: axis.longest}
        settings.pop(axis.length_setting, None)
    words += [f"{key}={json.dumps(value)}" for key, value in settings.items() if value is not None]
    if top:
        words += ["up to", *(f"{key}={json.dumps(value)}" for key, value in top.items())]
    return " ".join(words)
