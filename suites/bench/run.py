"""Measure agents on the axes, into a run folder."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ... import __version__
from ...core.errors import LongTaskError
from ...core.files import write_text
from ...core.runs import claim
from ...core.seeds import benchmark_seed
from ...runner.driver import RESULTS, drive, find_fits, is_unfinished
from ...runner.engines import Engine
from ...runner.store import Store
from ...runner.text.preflight import preflight
from ...train.tracking import track
from . import tables
from .competitors import Competitor
from .measure import CANNOT_PLAY, Measured, Trial
from .protocol import AXES, FULL_SIZES, PROTOCOL, QUICK_SIZES, Axis, MemoryAxis
from .report import write_report
from .results import Entry, add_scores, baselines, rows, summarise


def run_bench(
    competitors: Sequence[Competitor],
    axes: Sequence[str | Axis],
    engine: Engine,
    out: Path,
    *,
    quick: bool = False,
    resume: bool = False,
    timeout: float | None = None,
    budget: float | None = None,
    wandb: str = "disabled",
    is_baseline: bool = False,
) -> Entry:
    """Write the folder and return the results. ``is_baseline`` scores them against themselves."""
    shown = [AXES[axis] if isinstance(axis, str) else axis for axis in axes]
    worlds = [axis.world for axis in shown]
    fits = find_fits(engine, [(x.source, worlds) for x in competitors], timeout)
    competitors = [
        replace(x, simulated=any(fit.simulated for fit in found))
        for x, found in zip(competitors, fits, strict=True)
    ]
    measures, trials = {}, {}
    for index, (competitor, found) in enumerate(zip(competitors, fits, strict=True)):
        source = competitor.source
        for axis, fit in zip(shown, found, strict=True):
            key = competitor.name, axis.name
            measures[key] = Measured({}, "error" if fit.broken else CANNOT_PLAY, fit.reason)
            if fit.form:
                trials[key] = Trial(index, competitor.name, source, axis, fit.form, quick, timeout)
    if not trials:
        (name, asked), first = next(iter(measures.items()))
        raise LongTaskError(f"{name} can't play {asked}: {first.reason}. Choose another --axis")

    settings = {
        "protocol": PROTOCOL,
        "longtask": __version__,  # Built-in agents may change with it.
        "quick": quick,
        "axes": [axis.name for axis in shown],
        "agents": [[x.name, x.source.name] for x in competitors],
        "agent_files": [x.source.digest for x in competitors],
    }
    for axis in (axis for axis in shown if axis.name not in AXES):
        settings |= {"world": axis.world.to_json(), "length_setting": axis.length_setting}
    seeds = {axis.name: benchmark_seed(axis.block) for axis in shown}
    code = {path: digest for x in competitors for path, digest in x.source.fingerprints.items()}
    size = (QUICK_SIZES if quick else FULL_SIZES)["text"]
    paid = [
        (x.agent, x.axis.at(x.axis.rungs[0]), size.episodes)
        if isinstance(x.axis, MemoryAxis)
        else (x.agent, x.axis.at(min(8, x.axis.longest)), size.tasks)
        for x in trials.values()
        if x.form == "text" and not competitors[x.number].simulated
    ]
    subject = "How many lengths are played depends on the model. Length 8 alone, on every axis,"
    if any(isinstance(axis, MemoryAxis) for axis in shown):
        subject = "How many rungs are played depends on the model. One low rung of every axis"
    bill = preflight(engine, paid, out, budget, timeout, subject)
    with (
        claim(out, "bench", settings, seeds, resume=resume or is_unfinished(out), code=code) as run,
        track(run, wandb) as tracker,
    ):
        run.update(simulated=[x.name for x in competitors if x.simulated])
        procedures = {key: trial.measure() for key, trial in trials.items()}
        measures |= drive(procedures, engine, Store(run, bill))
        results = summarise(competitors, shown, measures, quick)
        reference = results if is_baseline else baselines()
        add_scores(results, reference)
        write_text(out / "tables.md", tables.markdown(results, shown))
        write_text(out / "tables.tex", tables.latex(results, shown))
        tracker.show(write_report(run, results, measures, reference, shown))
        values = {
            f"{name}/{axis}/{key}": entry.get(key)
            for name, row in rows(results).items()
            for axis, entry in (row["axes"] | row["fixed"]).items()
            for stem in ("t50", "score", "success_rate", "regret")
            for key in (stem, f"{stem}_low", f"{stem}_high")
        }
        found_tables = tables.all_tables(results, shown)
        tracker.conclude(values, {f"tables/{i}": x for i, (_, x) in enumerate(found_tables, 1)})
        write_text(out / RESULTS, json.dumps(results, indent=2, allow_nan=False) + "\n")
    return results
