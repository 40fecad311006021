"""A run's result in words: the first section of its report."""

from collections.abc import Iterator, Sequence
from operator import itemgetter

import pandas as pd

from ...core.trained import unfinished
from ..estimators import account, hazard, seeds
from ..estimators.intervals import Estimate
from ..words import MISSING, SIMULATED, count, cut_notes, estimate
from .page import Block, Warn
from .parts import readable
from .run_records import RunRecords


def result(data: RunRecords, warnings: Sequence[str]) -> Iterator[Block]:
    """The first section: warnings, the main figures, and what they rest on."""
    counts = account.count(data.tasks) if data.trained else data.summary
    yield from map(Warn, [*warnings, *_caveats(data), *cut_notes(counts)])
    if not data.has_results():
        yield "No task has been scored yet, so there is nothing to estimate."
        return
    yield f"{headline(data)} {_tally(data)}"
    if len(data.runs) > 1:
        each = seeds.by_seed(data.latest, data.by_step)
        yield seeds.SEEDS.format(len(each))
        yield readable(each)
    if counts["episodes"] + counts["unscored"] + counts["censored"] > len(data.tasks):
        yield f"The sections below use the first {len(data.tasks):,} of these tasks."
    if data.by_step:
        yield from _about_hazard(data)
    else:
        plain = "This env reports only pass or fail, so there is no hazard per step."
        yield data.summary["hazard_warning"] or plain


def _caveats(data: RunRecords) -> Iterator[str]:
    if data.run.manifest.get("simulated"):
        yield SIMULATED
    stopped_short = unfinished(data.run)
    if stopped_short:
        yield f"The training is {stopped_short}."
    if data.summary.get("restarts"):
        yield f"A client began a task again {count(data.summary['restarts'], 'time')}."


def headline(data: RunRecords) -> str:
    """One sentence with the success rate and, where known, the hazard and the half-life."""
    text = f"the success rate is {Estimate.read(data.summary, 'success_rate')}."
    if data.by_step:
        level = Estimate.read(data.summary, "hazard")
        half_life = f"{Estimate.read(data.summary, 't50')} steps"
        if data.summary.get("t50_withheld"):
            half_life = "withheld"
        text = f"hazard is {level} per step, the half-life is {half_life}, and {text}"
    if not data.checkpoints:
        return text.capitalize()
    if len(data.runs) > 1:
        over = count(data.latest["train_seed"].nunique(), "seed")
        text = f"as interquartile means over {over}, {text}"
    return f"After {data.latest['train_steps'].max():,.0f} training steps, {text}"


def _tally(data: RunRecords) -> str:
    """One sentence that counts the tasks, the failures and the steps at risk."""
    tasks = count(data.summary["episodes"], "task")
    extremes = data.latest["length"].dropna().agg(["min", "max"]).dropna().unique()
    if len(extremes):
        tasks += " of length " + " to ".join(f"{length:,.0f}" for length in extremes)
    text = f"Of {tasks}, {data.summary['failures']:,} failed"
    if data.goes_on:
        steps = count(data.summary["exposure"], "step")
        text += f". Of their {steps}, {data.summary['mistakes']:,} went wrong"
    elif data.by_step:
        text += f", in {count(data.summary['exposure'], 'step')} at risk"
    return f"{text}."


def _about_hazard(data: RunRecords) -> Iterator[Block]:
    """Cautions on the half-life, the gain from training, and the reference levels."""
    found = data.summary
    if found["hazard_warning"]:
        yield Warn(found["hazard_warning"])
    if not (found["failures"] or found.get("mistakes")):
        yield "With no failures, these are one-sided 95% bounds. Longer tasks would say more."
    longest = data.latest[["length", "progress"]].max().max()
    if (found["t50"] or found["t50_low"] or 0) > longest:
        yield (
            "The half-life is longer than any task that was run. It holds only if hazard "
            "stays the same on longer tasks."
        )
    if len(data.checkpoints) > 1:
        first = min(data.checkpoints)
        name = f"the hazard at {first:,.0f} steps" if first else "the untrained hazard"
        yield ratio_sentence(name, data.checkpoints[first], "the last", data.latest)
    if data.references:
        levels = sorted(data.references.items(), key=itemgetter(1), reverse=True)
        rows = [(name, level, hazard.horizon(level)) for name, level in levels]
        yield pd.DataFrame(rows, columns=["Reference", "Hazard", "Half-life (steps)"])


def ratio_sentence(
    top_name: str, top_records: pd.DataFrame, bottom_name: str, bottom_records: pd.DataFrame
) -> str:
    """Say how many times the hazard in one set of records is that in another."""
    ratio = hazard.hazard_ratio(top_records, bottom_records)
    value = estimate(ratio.ratio, ratio.low, ratio.high)
    if value == MISSING:
        return f"There are no failures to compare {top_name} with {bottom_name}."
    paired = ", paired by seed" if ratio.paired and ratio.ratio else ""
    return f"{top_name.capitalize()} is {value} times {bottom_name}{paired}."
