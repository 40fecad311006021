"""The ``report.html`` of a folder that ``longtask bench`` wrote."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ...analysis.reports.page import Block, Gallery, Section, Warn, filled, write_page
from ...analysis.words import SIMULATED
from ...core.runs import RunFolder
from . import plots, tables
from .measure import CANNOT_PLAY
from .protocol import Axis, MemoryAxis
from .results import Entry, Measures, rows

_FEW_RATIOS = 24
_RISES = "‡ marks an agent that fails some shorter tasks more often than longer ones."


def write_report(
    run: RunFolder, results: Entry, measures: Measures, reference: Entry, axes: Sequence[Axis]
) -> dict[str, Figure]:
    """Write the page, and return its figures by name."""
    shown, ours, shades = rows(results), rows(reference), plots.Shades(results)
    played: dict[str, dict] = {}
    for (name, axis), measured in measures.items():
        if measured.status == "measured":
            played.setdefault(axis, {})[name] = measured
    ladders = [x for x in axes if x.name in played and not x.fixed]
    searched = {x.name: played[x.name] for x in ladders if not isinstance(x, MemoryAxis)}
    recalled = [(x, played[x.name]) for x in ladders if isinstance(x, MemoryAxis)]
    members = {name: agent for name, agent in results["agents"].items() if agent["group"]}
    figures = Gallery()

    def profile() -> Iterator[Block]:
        yield from map(Warn, tables.problems(results))
        if results["quick"]:
            yield Warn("This is a quick run: few tasks, and short ones. Publish a full run.")
        if any(row["simulated"] for row in shown.values()):
            yield Warn(SIMULATED)
        if scored := [x.name for x in ladders if x.name in results["anchors"]]:
            caption = (
                "Scores, on the scale of log(1 + 50% horizon). Grey marks are the baselines. A "
                "hollow triangle is a lower bound. An axis that an agent can't play has no mark."
            )
            yield figures.picture("profile", plots.profile(shown, ours, scored), caption)

    def horizons() -> Iterator[Block]:
        if searched or not recalled:
            yield (
                "The 50% horizon is the longest task length at which half of the tasks succeed. It "
                "equals the half-life that longtask eval gives only where hazard is constant."
            )
        if recalled:
            yield (
                "On a memory axis, the 50% horizon is the age or load at which the miss rate is "
                "halfway to chance: the memory half-life, or the capacity."
            )
        for key in ("t50", "score"):
            yield from _captioned(tables.wide(shown, key, axes))
        seeds = _captioned(tables.wide(members, "t50", axes))
        yield from filled(
            {"Each training seed": seeds, "Axes that an agent can't play": _unplayed(results)},
            folded=True,
        )
        if searched:
            caption = "The success rates that each 50% horizon is read from."
            yield figures.picture("success", plots.success_by_length(searched, shades), caption)

    def budgets() -> Iterator[Block]:
        yield from _captioned(tables.fixed(shown, axes))
        for number, axis in enumerate((x for x in axes if x.fixed and x.name in played), 1):
            heading = f"{axis.world.env}, length {axis.longest}"
            billed = axis.world.traits.form == "text"
            figure = plots.budgets(played[axis.name], shades, heading, billed)
            caption = "Budget curves with 95% bands. A dotted line is the agent's success rate."
            yield figures.picture(f"budget_{number}", figure, caption)

    def picture(name: str, figure: Figure | None, caption: str) -> list[Block]:
        return [figures.picture(name, figure, caption)] if figure else []

    known = _captioned([*tables.wide(ours, "t50", axes), *tables.fixed(ours, axes)])
    ratios = _captioned(tables.differences(results))
    many = len(results["differences"]) > _FEW_RATIOS
    parts: dict[str, Any] = {
        "Profile": profile(),
        "50% horizons": horizons(),
        "Differences": [Section("Every pair", ratios, folded=True)] if many else ratios,
        "Survival": picture(
            "survival",
            plots.survival(searched, shades),
            "Kaplan–Meier curves with pointwise 95% bands, on the tasks just longer than each "
            "50% horizon. A drop at the very end is time running out.",
        ),
        "Forgetting": picture(
            "forgetting",
            plots.forgetting(recalled, shades),
            "The miss rates that each memory axis is read from, with pointwise 95% bands.",
        ),
        "Regret and budgets": budgets(),
        "Failures by cause": picture(
            "causes",
            plots.causes(results["agents"]),
            "On the same tasks as the survival curves, or on a memory axis's last rung.",
        ),
        "Baselines": known and [*known, _RISES],
        "Protocol": _protocol(run, axes),
    }
    names = ", ".join(shown) if len(shown) <= 3 else f"{len(shown)} agents"
    write_page(
        run.path / "report.html", f"Benchmark of {names}", filled(parts), tables.footnote(results)
    )
    return figures


def _captioned(found: Iterable[tuple[str, pd.DataFrame]]) -> list[Block]:
    return [Section(caption, [table]) for caption, table in found]


def _unplayed(results: Entry) -> list[Block]:
    lines = [
        (tables.title(name, agent), axis, entry["reason"])
        for name, agent in results["agents"].items()
        for axis, entry in (agent["axes"] | agent["fixed"]).items()
        if entry["status"] == CANNOT_PLAY
    ]
    table = pd.DataFrame(lines, columns=["Agent", "Axes", "Reason"])
    table = table.groupby(["Agent", "Reason"], sort=False, as_index=False).agg(", ".join)
    return [table] if lines else []


def _protocol(run: RunFolder, axes: Sequence[Axis]) -> list[Block]:
    lines = []
    for axis in axes:
        world = axis.world.to_json()
        given = world.pop("settings") | world
        settings = [
            f"{k}={json.dumps(x)}" for k, x in given.items() if x is not None and k != "env"
        ]
        if isinstance(axis, MemoryAxis):
            top = axis.settings(axis.rungs[-1]).items()
            settings += ["up to", *(f"{key}={json.dumps(value)}" for key, value in top)]
        first_seed = str(run.manifest["seeds"][axis.name])
        lines.append((axis.name, axis.question, " ".join([axis.world.env, *settings]), first_seed))
    return [
        pd.DataFrame(lines, columns=["Axis", "Question", "Env", "First seed"]),
        pd.DataFrame(run.manifest["versions"].items(), columns=["Package", "Version"]),
    ]
