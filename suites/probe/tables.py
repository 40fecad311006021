"""A probe's figures as tables and sentences, for the terminal and the report."""

from collections.abc import Iterator

import pandas as pd

from ...analysis.estimators.intervals import Estimate
from ...analysis.reports import memory_words
from ...analysis.reports.tables import plain, printable
from ...analysis.words import MISSING, count, figures
from .summary import Summary

_AMOUNTS = {
    "stored_chars": "Characters stored",
    "recalled_chars": "Characters a recall",
    "remember_seconds": "Seconds to store a career",
    "recall_seconds": "Seconds a recall",
    "cost": "Cost of a career",
}
_FEW_CAREERS = 8
_SIZES = ("stored_chars", "recalled_chars")


def as_text(results: Summary) -> str:
    """What the command prints."""
    tables = [main_table(results), kind_table(results), size_table(results), pair_table(results)]
    parts = [printable(setting_sentence(results))]
    parts += [plain(table) for table in tables if len(table)]
    parts.append("\n".join(map(printable, ["Ranges are 95% intervals.", *notes(results)])))
    return "\n\n".join(parts)


def setting_sentence(results: Summary) -> str:
    settings = results["world"]["settings"]
    shown = ", ".join(f"{name}={value}" for name, value in settings.items())
    scorer = f"answered by {results['agent']}" if results["agent"] else "scored by value"
    return f"{count(results['episodes'], 'career')} of {results['env']} ({shown}), {scorer}."


def main_table(results: Summary) -> pd.DataFrame:
    rows = []
    for name, memory in results["memories"].items():
        row = {"Memory": name, "Probes": f"{memory['recalls']:,}"}
        row["Miss rate"] = memory_words.measure(memory, "miss_rate")
        if results["agent"]:
            row["Miss rate by value"] = memory_words.measure(memory, "value_miss_rate")
        row["Half-life in characters"] = memory_words.measure(memory, "memory_half_life")
        row["Capacity in facts"] = memory_words.measure(memory, "memory_capacity")
        rows.append(row)
    return pd.DataFrame(rows)


def kind_table(results: Summary) -> pd.DataFrame:
    by_kind: dict[str, dict[str, str]] = {}
    for name, memory in results["memories"].items():
        for point in memory["miss_rate_by_kind"]:
            by_kind.setdefault(point["kind"], {})[name] = str(Estimate.read(point, "miss_rate"))
    rows = [{"Miss rate by kind": kind, **rates} for kind, rates in by_kind.items()]
    return pd.DataFrame(rows).fillna(MISSING)


def size_table(results: Summary) -> pd.DataFrame:
    memories = results["memories"]
    shown = dict(_AMOUNTS)
    if not any(memory["usage"] and memory["usage"]["calls"] for memory in memories.values()):
        del shown["cost"]
    rows = [
        {"Memory": name, **{title: _amount(memory, key) for key, title in shown.items()}}
        for name, memory in memories.items()
        if memory["careers"]
    ]
    return pd.DataFrame(rows)


def pair_table(results: Summary) -> pd.DataFrame:
    rows = [
        {
            "Memory": pair["memory"],
            "Less": pair["other"],
            "Paired difference in miss rate": str(Estimate.read(pair, "miss_rate_difference")),
        }
        for pair in results["differences"]
    ]
    return pd.DataFrame(rows)


def notes(results: Summary) -> Iterator[str]:
    """What a reader must know beside the figures."""
    if results["stopped"]:
        yield f"The probe stopped early: {results['stopped']}."
    memories = results["memories"]
    has_careers = any(memory["careers"] for memory in memories.values())
    has_probes = any(memory["recalls"] for memory in memories.values())
    if has_careers and not has_probes:
        yield "No fact was wanted in these careers. Raise tasks, or lower gap_chars."
    if has_probes and results["episodes"] < _FEW_CAREERS:
        yield "Intervals count careers, and with so few they are wide. Raise --episodes."
    contexts = [name for name, memory in memories.items() if memory["is_context"]]
    if contexts:
        yield f"These are a whole prompt, so their recalls have no cap: {', '.join(contexts)}."
    for name, memory in memories.items():
        yield from (f"{name}: {note}" for note in _notes_on(memory, results["recall_chars"]))
    usage = results["usage"]
    if usage and usage["calls"]:
        cost = "an unknown amount" if usage["cost"] is None else figures(usage["cost"])
        yield f"In all, {count(usage['calls'], 'model call')} cost {cost}."


def _notes_on(memory: Summary, recall_chars: int) -> Iterator[str]:
    if memory["simulated"]:
        yield "It is handed the passages that matter, so it is a ceiling and no memory system."
    if memory["cut_recalls"]:
        yield (
            f"{memory['cut_recalls']:,} of {count(memory['recalls'], 'recall')} were cut to their "
            f"first {recall_chars:,} characters. Return less, or raise --recall-chars."
        )
    if memory["overflows"]:
        yield (
            f"After {count(memory['overflows'], 'compaction')} it was still past limit_chars, and "
            "its start was cut."
        )
    for error, careers in memory["errors"].items():
        yield f"{count(careers, 'career')} unscored, as {error}."
    missing = memory["unscored_careers"] + memory["unplayed_careers"]
    if missing:
        yield f"Its figures lack {count(missing, 'career')}, which --resume will play."
    yield from memory_words.notes(memory)


def _amount(memory: Summary, key: str) -> str:
    amount = Estimate.read(memory, key)
    if key in _SIZES:  # Fractions of a character would only be noise.
        amount = Estimate(*(end and round(end) for end in amount))
    return figures(amount.value) if amount.low == amount.high else str(amount)
