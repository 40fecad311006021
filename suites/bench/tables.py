"""Results as tables and sentences. ``axes`` are those to show, in order."""

import math
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from ...analysis.estimators.intervals import Estimate
from ...analysis.reports import tables as forms
from ...analysis.words import MISSING, figures
from .measure import CANNOT_PLAY
from .protocol import Axis, MemoryAxis
from .results import MARKS, Entry, rows

Captioned = Iterator[tuple[str, pd.DataFrame]]


def cell(entry: Entry | None, key: str) -> str:
    if entry is None:
        return MISSING
    if entry["status"] != "measured":
        return entry["status"]
    found = Estimate.read(entry, key)
    if key == "t50" and found.value is None and found.high is None and found.low:
        text = f"above {figures(math.floor(found.low * 10) / 10)}"
    elif key == "t50":
        text = str(found)
    else:
        digits = 2 if key == "score" else 3
        value, low, high = (x if x is None else f"{round(x, digits) + 0:.{digits}f}" for x in found)
        span = f"{low} to {high}" if high else low and f"above {low}"
        text = (value if low == high else f"{value} ({span})" if value else span) or MISSING
    return text + " †" * bool(entry["unscored"]) + " ‡" * bool(entry.get("success_rises"))


def title(name: str, row: Entry, seeds: bool = True) -> str:
    """A row's name, with what the reader must know of it."""
    notes = [words for key, words in MARKS.items() if row.get(key)]
    if seeds and "members" in row:
        notes.append(f"{len(row['members'])} seeds")
    return f"{name} ({', '.join(notes)})" if notes else name


def heading(axis: Axis) -> str:
    """An axis's name, with its unit if that is no task length."""
    return f"{axis.name} ({axis.unit})" if isinstance(axis, MemoryAxis) else axis.name


def by_axis(row: Entry, anchors: Mapping[str, Entry], axes: Sequence[Axis]) -> pd.DataFrame:
    """One agent's table."""
    lines = []
    for axis in (axis for axis in axes if not axis.fixed):
        entry, known = row["axes"][axis.name], MISSING
        if best := anchors.get(axis.name):
            above = "above " * (best["best_t50"] == axis.longest)
            known = f"{above}{figures(best['best_t50'])}, {title(best['best'], best)}"
        played = entry["status"] == "measured"
        lines.append((heading(axis), cell(entry, "t50"), cell(entry, "score") * played, known))
    return pd.DataFrame(lines, columns=["Axis", "50% horizon", "Score", "Best baseline"])


def wide(shown: Mapping[str, Entry], key: str, axes: Sequence[Axis]) -> Captioned:
    """A table for each family of envs: the agents that play it, with a column for each axis."""
    families: dict[str | None, list[Axis]] = {}
    for axis in axes:
        if any(axis.name in row["axes"] for row in shown.values()):
            family = axis.world.traits.family
            family = family and family + " memory" * isinstance(axis, MemoryAxis)
            families.setdefault(family, []).append(axis)
    for family, own in families.items():
        names = [heading(axis) if key == "t50" else axis.name for axis in own]
        entries = {
            title(x, row): [row["axes"].get(y.name) for y in own] for x, row in shown.items()
        }
        lines = [
            (name, *(_narrow(cell(entry, key)) for entry in row))
            for name, row in entries.items()
            if any(entry and entry["status"] != CANNOT_PLAY for entry in row)
        ]
        if lines:
            what = "50% horizon" if key == "t50" else "Score"
            caption = f"{what}, on the {family} axes" if family else what
            yield caption, pd.DataFrame(lines, columns=["Agent", *names])


def _narrow(text: str) -> str:
    return text if "-" in text else text.replace(" to ", "–")


def fixed(shown: Mapping[str, Entry], axes: Sequence[Axis]) -> Captioned:
    for axis in axes:
        lines = [
            (title(name, row), cell(entry, "success_rate"), cell(entry, "regret"))
            for name, row in shown.items()
            if (entry := row["fixed"].get(axis.name)) and entry["status"] != CANNOT_PLAY
        ]
        table = pd.DataFrame(lines, columns=["Agent", "Success rate", "Regret"])
        if lines:
            caption = f"Tasks of length {axis.longest} on {axis.world.env}"
            yield caption, table.iloc[:, : 2 + table["Regret"].str.contains(r"\d").any()]


def differences(results: Entry) -> Captioned:
    names = {name: title(name, row) for name, row in rows(results).items()}
    lines = [
        (names[x["agent"]], names[x["other"]], x["axis"], str(Estimate.read(x, "ratio")))
        for x in results["differences"]
    ]
    if lines:
        columns = ["Agent", "Over", "Axis", "Ratio"]
        yield "Ratios of 50% horizons, on the same tasks", pd.DataFrame(lines, columns=columns)


def problems(results: Entry) -> list[str]:
    """Every error, and every curve that a 50% horizon alone doesn't describe."""
    found = []
    for name, agent in results["agents"].items():
        for axis, entry in (agent["axes"] | agent["fixed"]).items():
            lost, total = entry["unscored"], entry["unscored"] + entry["tasks"]
            if lost:
                found.append(
                    f"† {name}, {axis}: {lost:,} of {total:,} tasks weren't scored "
                    f"({entry['reason']})."
                    + " The estimate leaves them out, and is biased if errors favour some tasks."
                    * (entry["status"] == "measured")
                )
            elif entry["status"] == "error":
                found.append(f"{name}, {axis}: {entry['reason']}.")
            elif entry["status"] == "measured" and "t50" in entry and cell(entry, "t50") == MISSING:
                found.append(f"{name}, {axis}: it reached too few recalls to be measured.")
            if entry.get("success_rises"):
                found.append(
                    f"‡ {name}, {axis}: it fails some shorter tasks more often than longer ones."
                )
    return found


def footnote(results: Entry) -> str:
    text = f"longtask bench, protocol {results['protocol']}{', quick' * results['quick']}. "
    text += "Ranges are 95% intervals."
    if results["protocol"] > 1:
        text += " On a memory axis, the 50% horizon is where the miss rate is halfway to chance."
    if results["groups"]:
        text += " Several seeds are given as their interquartile mean."
    if best := results.get("optimum"):
        text += (
            f" Regret is return lost against optimal's computed {best['value']:.3f}; "
            f"no agent can expect more than {best['upper_bound']:.3f}."
        )
    return text


def all_tables(results: Entry, axes: Sequence[Axis]) -> list[tuple[str, pd.DataFrame]]:
    shown = rows(results)
    found = [*wide(shown, "t50", axes), *wide(shown, "score", axes), *fixed(shown, axes)]
    return [*found, *differences(results)]


def terminal(results: Entry, axes: Sequence[Axis]) -> str:
    shown = {name: row for name, row in rows(results).items() if row["axes"]}
    found = [(title(x, row), by_axis(row, results["anchors"], axes)) for x, row in shown.items()]
    found += [*fixed(rows(results), axes), *differences(results)]
    notes = "\n".join(map(forms.printable, [*problems(results), footnote(results)]))
    return "\n\n".join([*(f"{x}\n{forms.plain(table)}" for x, table in found), notes])


def markdown(results: Entry, axes: Sequence[Axis]) -> str:
    parts = [
        f"**{forms.markdown_text(x)}**\n\n{forms.markdown(table)}"
        for x, table in all_tables(results, axes)
    ]
    notes = map(forms.markdown_text, [*problems(results), footnote(results)])
    return "\n\n".join([*parts, *notes]) + "\n"


def latex(results: Entry, axes: Sequence[Axis]) -> str:
    parts = [forms.latex(y, f"{x}. {footnote(results)}") for x, y in all_tables(results, axes)]
    head = "% Needs \\usepackage{booktabs,adjustbox}."
    return "\n\n".join([head, *parts, *map(forms.latex_text, problems(results))]) + "\n"
