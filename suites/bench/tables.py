"""Results as tables and sentences. ``axes`` are those to show, in order."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from ...analysis.estimators.intervals import Estimate
from ...analysis.reports import tables as forms
from ...analysis.words import MISSING, figures
from .measure import BROKEN, CANNOT_PLAY, MEASURED
from .protocol import AXES, Axis, MemoryAxis
from .results import MARKS, Entry, rows

Captioned = tuple[str, pd.DataFrame]
RISES = "‡ marks an agent that fails some shorter tasks more often than longer ones."
_MEMORY_COLUMNS = {"memory_half_life": "Memory half-life", "memory_capacity": "Memory capacity"}


def cell(entry: Entry | None, key: str) -> str:
    """An estimate of an agent's on one axis, or what stands in its place."""
    if entry is None:
        return MISSING
    if entry["status"] != MEASURED:
        return entry["status"]
    found = Estimate.read(entry, key)
    if key == "t50" or key in _MEMORY_COLUMNS:
        text = _horizon_text(found)
    else:
        text = _decimal_text(found, digits=2 if key == "score" else 3)
    if text == MISSING:
        return text
    if entry["unscored"] or entry["crashed"]:
        text += " †"
    if entry.get("success_rises") and key not in _MEMORY_COLUMNS:
        text += " ‡"
    return text


def _horizon_text(horizon: Estimate) -> str:
    """A horizon with its interval, or "none", or "above N" if only a lower bound is known."""
    if horizon.value is None and horizon.high == 0:
        return "none"
    if horizon.low and horizon.value is None and horizon.high is None:
        return f"above {figures(math.floor(horizon.low * 10) / 10)}"  # Rounding up would flatter.
    return str(horizon)


def _decimal_text(found: Estimate, digits: int) -> str:
    """An estimate and its interval to this many decimals, or as much of them as is known."""
    if found.low is None:
        return MISSING
    low = f"{found.low:z.{digits}f}"
    if found.high is None:
        span = f"above {low}"
    else:
        high = f"{found.high:z.{digits}f}"
        if high == low:
            return low
        span = f"{low} to {high}"
    return span if found.value is None else f"{found.value:z.{digits}f} ({span})"


def title(name: str, row: Entry, seeds: bool = True) -> str:
    """A row's name, with what the reader must know of it."""
    notes = [words for mark, words in MARKS.items() if row[mark]]
    if seeds and "members" in row:
        notes.append(f"{len(row['members'])} seeds")
    return f"{name} ({', '.join(notes)})" if notes else name


def heading(axis: Axis) -> str:
    """An axis's name, with its unit if that is no task length."""
    return f"{axis.name} ({axis.unit})" if isinstance(axis, MemoryAxis) else axis.name


def by_axis(row: Entry, anchors: Mapping[str, Entry], axes: Sequence[Axis]) -> pd.DataFrame:
    """One agent's table."""
    lines = []
    for axis in axes:
        if axis.fixed:
            continue
        entry = row["axes"][axis.name]
        score = cell(entry, "score") if entry["status"] == MEASURED else ""
        best = _best_baseline(anchors[axis.name], axis) if axis.name in anchors else MISSING
        lines.append((heading(axis), cell(entry, "t50"), score, best))
    table = pd.DataFrame(lines, columns=["Axis", "50% horizon", "Score", "Best baseline"])
    if not any(axis.name in AXES for axis in axes):  # A user's own axis has no baselines.
        return table.drop(columns=["Score", "Best baseline"])
    return table


def _best_baseline(anchor: Entry, axis: Axis) -> str:
    horizon = figures(anchor["best_t50"])
    if anchor["best_t50"] == axis.longest:
        horizon = f"above {horizon}"
    return f"{horizon}, {title(anchor['best'], anchor)}"


def wide(shown: Mapping[str, Entry], key: str, axes: Sequence[Axis]) -> Iterator[Captioned]:
    """A table of ``t50`` or ``score`` for each family of axes, with the agents that play it."""
    families = defaultdict(list)
    for axis in axes:
        is_shown = any(axis.name in row["axes"] for row in shown.values())
        if is_shown and (key == "t50" or axis.name in AXES):
            families[_family(axis)].append(axis)
    for family, members in families.items():
        lines = []
        for name, row in shown.items():
            entries = [row["axes"].get(axis.name) for axis in members]
            if any(entry and entry["status"] != CANNOT_PLAY for entry in entries):
                lines.append([title(name, row), *(_narrow(cell(entry, key)) for entry in entries)])
        if not lines:
            continue
        if key == "t50":
            caption = f"50% horizon, on {family}"
            columns = [heading(axis) for axis in members]
        else:
            caption = f"Score, on {family}"
            columns = [axis.name for axis in members]
        yield caption, pd.DataFrame(lines, columns=["Agent", *columns])


def _family(axis: Axis) -> str:
    """The words by which a caption names the family of this axis."""
    if axis.name not in AXES:
        return "your own axis"
    world = axis.world.traits.family
    return f"the {world} memory axes" if isinstance(axis, MemoryAxis) else f"the {world} axes"


def _narrow(text: str) -> str:
    """The text with a dash in place of "to", unless that would stand beside a minus."""
    return text if "-" in text else text.replace(" to ", "–")


def fixed(shown: Mapping[str, Entry], axes: Sequence[Axis]) -> Iterator[Captioned]:
    """A table for each axis on which every agent plays one length."""
    for axis in axes:
        entries = {
            title(name, row): row["fixed"][axis.name]
            for name, row in shown.items()
            if axis.name in row["fixed"] and row["fixed"][axis.name]["status"] != CANNOT_PLAY
        }
        if not entries:
            continue
        table = pd.DataFrame({"Agent": list(entries)})
        table["Success rate"] = [cell(entry, "success_rate") for entry in entries.values()]
        if any(entry["regret"] is not None for entry in entries.values()):
            table["Regret"] = [cell(entry, "regret") for entry in entries.values()]
        yield f"Tasks of length {axis.longest} on {axis.world.env}", table


def memory(shown: Mapping[str, Entry], axes: Sequence[Axis]) -> Iterator[Captioned]:
    """The measures of memory, on an axis whose env reports its recalls."""
    for axis in axes:
        entries = {
            title(name, row): row["axes"][axis.name]
            for name, row in shown.items()
            if "memory_half_life" in row["axes"].get(axis.name, {})
        }
        if not entries:
            continue
        table = pd.DataFrame({"Agent": list(entries)})
        for key, column in _MEMORY_COLUMNS.items():
            table[column] = [cell(entry, key) for entry in entries.values()]
        yield f"Memory on {axis.name}, over all the lengths played", table


def differences(results: Entry) -> Iterator[Captioned]:
    titles = {name: title(name, row) for name, row in rows(results).items()}
    lines = []
    for pair in results["differences"]:
        ratio = Estimate.read(pair, "ratio")
        lines.append((titles[pair["agent"]], titles[pair["other"]], pair["axis"], str(ratio)))
    if lines:
        table = pd.DataFrame(lines, columns=["Agent", "Over", "Axis", "Ratio"])
        yield "Ratios of 50% horizons, on the same tasks", table


def remarks(results: Entry) -> list[str]:
    """All that a reader must know of each agent beyond its figures."""
    found = []
    for name, agent in results["agents"].items():
        if agent["unfinished"]:
            found.append(f"{name}: its training is {agent['unfinished']}.")
        if agent["apart"]:
            found.append(f"{name}: {agent['apart']}.")
        for axis, entry in (agent["axes"] | agent["fixed"]).items():
            found += _axis_remarks(f"{name}, {axis}", entry)
    return found


def _axis_remarks(subject: str, entry: Entry) -> Iterator[str]:
    total = entry["tasks"] + entry["unscored"] + entry["censored"]
    if entry["unscored"]:
        yield (
            f"† {subject}: {entry['unscored']:,} of {total:,} tasks weren't scored "
            f"({entry['reason']}). --resume plays them again."
        )
    elif entry["status"] == BROKEN:
        yield f"{subject}: {entry['reason']}."
    if entry["crashed"]:
        yield (
            f"† {subject}: the agent's own error or hang failed {entry['crashed']:,} of {total:,} "
            "tasks. traces/ has the errors."
        )
    if entry["ceiling"]:
        yield f"{subject}: {entry['ceiling']}."
    has_horizon = entry["status"] == MEASURED and "t50" in entry
    if entry.get("memory_warning"):
        yield f"{subject}: {entry['memory_warning']}"
    elif has_horizon and Estimate.read(entry, "t50") == Estimate():
        yield f"{subject}: it reached too few recalls to be measured."
    if entry.get("success_rises"):
        yield f"‡ {subject}: it fails some shorter tasks more often than longer ones."


def footnote(results: Entry) -> str:
    protocol = f"longtask bench, protocol {results['protocol']}"
    sentences = [f"{protocol}, quick." if results["quick"] else f"{protocol}."]
    sentences.append("Ranges are 95% intervals.")
    played = {axis for agent in results["agents"].values() for axis in agent["axes"]}
    if any(isinstance(AXES.get(axis), MemoryAxis) for axis in played):
        sentences.append(
            "On a memory axis, the 50% horizon is where the miss rate is halfway to chance."
        )
    if results["groups"]:
        sentences.append("Several seeds are given as their interquartile mean.")
    optimum = results["optimum"]
    if optimum:
        sentences.append(
            f"Regret is return lost against optimal's computed {optimum['value']:.3f}; "
            f"no agent can expect more than {optimum['upper_bound']:.3f}."
        )
    return " ".join(sentences)


def all_tables(results: Entry, axes: Sequence[Axis]) -> list[Captioned]:
    shown = rows(results)
    return [
        *wide(shown, "t50", axes),
        *wide(shown, "score", axes),
        *memory(shown, axes),
        *fixed(shown, axes),
        *differences(results),
    ]


def terminal(results: Entry, axes: Sequence[Axis]) -> str:
    shown = rows(results)
    found = [
        (title(name, row), by_axis(row, results["anchors"], axes))
        for name, row in shown.items()
        if row["axes"]
    ]
    found += [*memory(shown, axes), *fixed(shown, axes), *differences(results)]
    parts = [f"{caption}\n{forms.plain(table)}" for caption, table in found]
    notes = [forms.printable(note) for note in (*remarks(results), footnote(results))]
    return "\n\n".join([*parts, "\n".join(notes)])


def markdown(results: Entry, axes: Sequence[Axis]) -> str:
    parts = [
        f"**{forms.markdown_text(caption)}**\n\n{forms.markdown(table)}"
        for caption, table in all_tables(results, axes)
    ]
    notes = [forms.markdown_text(note) for note in (*remarks(results), footnote(results))]
    return "\n\n".join([*parts, *notes]) + "\n"


def latex(results: Entry, axes: Sequence[Axis]) -> str:
    parts = [
        forms.latex(table, f"{caption}. {footnote(results)}")
        for caption, table in all_tables(results, axes)
    ]
    notes = [forms.latex_text(note) for note in remarks(results)]
    return "\n\n".join(["% Needs \\usepackage{booktabs,adjustbox}.", *parts, *notes]) + "\n"
