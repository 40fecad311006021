"""A probe's ``report.html``: the figures, the forgetting curves, and each miss."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from ...analysis.reports import memory as memory_report
from ...analysis.reports import memory_words
from ...analysis.reports.page import (
    COLOURS,
    Block,
    Picture,
    Section,
    Verbatim,
    Warn,
    filled,
    write_page,
)
from ...analysis.reports.run_report import settings_section
from ...analysis.words import count
from ...core.runs import RunFolder
from . import tables
from .scoring import CAUSES
from .summary import Summary

MOST_MISSES = 1000
"""How many of each memory's misses a page holds."""
_MEANING = (
    "A probe is one request that wants a fact. A fact's age is the characters that the memory has "
    "been given since it was told, and its load is the facts told in that span. The half-life is "
    "the age, and the capacity the load, at which half the probes miss."
)
_PAIRED = "The memories met the same careers, so each difference is taken probe by probe."
_SIZES = (
    "Means over careers. The size stored is that at a career's end, and a dash means that the "
    "memory keeps its text outside this process. Times are wall time on this machine."
)
_WRONG_ANSWER = "The fact came back, and the agent's answer was wrong"


def write_report(run: RunFolder, results: Summary, probes: Mapping[str, pd.DataFrame]) -> None:
    parts: dict[str, Any] = {
        "Result": _result(results),
        "Forgetting": _forgetting(results),
        "Size and time": _sizes(results),
        "Misses": _misses(probes),
    }
    sections = [*filled(parts), settings_section([run])]
    subtitle = "longtask probe. Ranges in brackets are 95% intervals."
    write_page(run.path / "report.html", f"Memories on {results['env']}", sections, subtitle)


def _result(results: Summary) -> Iterator[Block]:
    yield f"{tables.setting_sentence(results)} {_MEANING}"
    yield tables.main_table(results)
    yield from map(Warn, tables.notes(results))
    if results["differences"]:
        yield _PAIRED
        yield tables.pair_table(results)


def _forgetting(results: Summary) -> Iterator[Block]:
    probed = {name: memory for name, memory in results["memories"].items() if memory["recalls"]}
    if not probed:
        return
    plotted = dict(list(probed.items())[: len(COLOURS)])
    scales = [
        by
        for by in ("age", "load")
        if any(memory_words.points(memory, by) for memory in probed.values())
    ]
    figure = memory_report.curves([(by, "", plotted) for by in scales])
    yield Picture(figure, "Forgetting curves with pointwise 95% bands. Age is in characters.")
    yield tables.kind_table(results)
    for by in scales:
        table = memory_report.curve_table(probed, by).rename(columns={"Agent": "Memory"})
        yield Section(f"Miss rate by {by}", [table], folded=True)


def _sizes(results: Summary) -> Iterator[Block]:
    table = tables.size_table(results)
    if len(table):
        yield table
        yield _SIZES


def _misses(probes: Mapping[str, pd.DataFrame]) -> Iterator[Block]:
    for name, table in probes.items():
        missed = table[table["missed"]]
        if missed.empty:
            continue
        causes = missed["cause"].map(CAUSES).fillna(_WRONG_ANSWER)
        blocks: list[Block] = [
            pd.DataFrame(causes.value_counts().items(), columns=["Why", "Misses"])
        ]
        if len(missed) > MOST_MISSES:
            blocks.append(f"These are the first {MOST_MISSES:,}. The files in probes/ hold all.")
        shown = missed.assign(why=causes).head(MOST_MISSES)
        blocks += map(_miss, shown.to_dict("records"))
        yield Section(f"{name}: {len(missed):,} of {count(len(table), 'probe')}", blocks, True)


def _miss(probe: Mapping[Any, Any]) -> Section:
    label = "Came back"
    if probe["is_excerpt"]:
        label += f": of {probe['recalled_chars']:,} characters, the sentences that name the subject"
    elif probe["was_cut"]:
        label += ", cut at the cap"
    blocks = [
        Verbatim("\n".join(probe["said"]), "Said"),
        Verbatim(probe["query"], "Asked"),
        Verbatim(probe["recalled"] or "(nothing)", label),
    ]
    if pd.notna(probe["answer"]):
        blocks.append(Verbatim(probe["answer"] or "(nothing)", "Answered"))
    blocks.append(Verbatim(probe["target"], "Wanted"))
    title = (
        f"{probe['why']}. {probe['kind']}, at age {probe['age_chars']:,} "
        f"(seed {probe['seed']}, probe {probe['number']})"
    )
    return Section(title, blocks, folded=True)
