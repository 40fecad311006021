"""Measure agents on the axes, into a run folder."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ... import __version__
from ...agents.react.billing import Bill
from ...core.errors import LongTaskError
from ...core.files import write_text
from ...core.runs import MANIFEST, RunFolder, claim
from ...core.seeds import benchmark_seed
from ...runner.driver import RESULTS, drive, find_fits, is_unfinished
from ...runner.engines import Engine
from ...runner.store import Store
from ...runner.text.preflight import preflight
from ...train.tracking import track
from ...wrappers.success import check_reported
from . import tables
from .competitors import Competitor
from .measure import BROKEN, CANNOT_PLAY, Measurement
from .own_axis import OwnAxis
from .protocol import AXES, PROTOCOL, Axis, MemoryAxis
from .report import write_report
from .results import Entry, Measurements, add_scores, baselines, rows, summarise
from .search import Pairing

Key = tuple[str, str]
"""The names of an agent and an axis."""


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
    out = out.expanduser()
    _refuse_another_protocol(out)
    chosen = [AXES[axis] if isinstance(axis, str) else axis for axis in axes]
    pairings, unplayable = _pair(competitors, chosen, engine, quick, timeout)
    bill = _open_bill(competitors, list(pairings.values()), engine, out, budget, timeout)

    settings = _settings(competitors, chosen, quick)
    seeds = {axis.name: axis.world.first_seed(benchmark_seed(axis.block)) for axis in chosen}
    code: dict[str, str] = {}
    for competitor in competitors:
        code |= competitor.source.fingerprints
    resume = resume or is_unfinished(out)
    with (
        claim(out, "bench", settings, seeds, resume=resume, code=code) as run,
        track(run, wandb) as tracker,
    ):
        run.update(simulated=[agent.name for agent in competitors if agent.simulated])
        procedures = {key: pairing.measure() for key, pairing in pairings.items()}
        measured = unplayable | drive(procedures, engine, Store(run, bill))
        _check_success_was_reported(measured, chosen)

        results = summarise(competitors, chosen, measured, quick)
        reference = results if is_baseline else baselines()
        add_scores(results, reference)

        write_text(out / "tables.md", tables.markdown(results, chosen))
        write_text(out / "tables.tex", tables.latex(results, chosen))
        tracker.show(write_report(run, results, measured, reference, chosen))
        captioned = tables.all_tables(results, chosen)
        numbered = {f"tables/{number}": table for number, (_, table) in enumerate(captioned, 1)}
        tracker.conclude(_headline_values(results), numbered)
        write_text(out / RESULTS, json.dumps(results, indent=2, allow_nan=False) + "\n")
    return results


def _refuse_another_protocol(out: Path) -> None:
    if not (out / MANIFEST).exists():
        return
    stored = RunFolder.open(out).settings.get("protocol", PROTOCOL)
    if stored != PROTOCOL:
        raise LongTaskError(
            f"{out} holds a run of protocol {stored}, whose scores don't compare with those of "
            f"protocol {PROTOCOL}. `longtask analyze` reads it as it is. Choose another --out"
        )


def _pair(
    competitors: Sequence[Competitor],
    axes: Sequence[Axis],
    engine: Engine,
    quick: bool,
    timeout: float | None,
) -> tuple[dict[Key, Pairing], dict[Key, Measurement]]:
    """Load each agent for each axis. Return the pairs that can be played, and why others can't."""
    worlds = [axis.world for axis in axes]
    all_fits = find_fits(engine, [(agent.source, worlds) for agent in competitors], timeout)
    pairings = {}
    unplayable = {}
    for number, (agent, fits) in enumerate(zip(competitors, all_fits, strict=True)):
        agent.simulated = any(fit.simulated for fit in fits)
        for axis, fit in zip(axes, fits, strict=True):
            key = agent.name, axis.name
            if fit.form:
                pairings[key] = Pairing(
                    number, agent.name, agent.source, axis, fit.form, quick, timeout
                )
            else:
                status = BROKEN if fit.broken else CANNOT_PLAY
                unplayable[key] = Measurement(status=status, reason=fit.reason)
    if not pairings:
        (agent_name, axis_name), first = next(iter(unplayable.items()))
        raise LongTaskError(
            f"{agent_name} can't play {axis_name}: {first.reason}. Choose another --axis"
        )
    return pairings, unplayable


def _open_bill(
    competitors: Sequence[Competitor],
    pairings: Sequence[Pairing],
    engine: Engine,
    out: Path,
    budget: float | None,
    timeout: float | None,
) -> Bill:
    """Check the agents that may call a model, and print what they will cost."""
    paid = [
        (pairing.agent, *pairing.low_rung())
        for pairing in pairings
        if pairing.form == "text" and not competitors[pairing.number].simulated
    ]
    if any(isinstance(pairing.axis, MemoryAxis) for pairing in pairings):
        subject = "How many rungs are played depends on the model. One low rung of every axis"
    else:
        subject = "How many lengths are played depends on the model. Length 8 alone, on every axis,"
    return preflight(engine, paid, out, budget, timeout, subject)


def _settings(
    competitors: Sequence[Competitor], axes: Sequence[Axis], quick: bool
) -> dict[str, Any]:
    """What a resumed run must repeat."""
    settings = {
        "protocol": PROTOCOL,
        "longtask": __version__,  # Built-in agents may change with it.
        "quick": quick,
        "axes": [axis.name for axis in axes],
        "agents": [[agent.name, agent.source.name] for agent in competitors],
        "agent_files": [agent.source.digest for agent in competitors],
    }
    for axis in axes:
        if isinstance(axis, OwnAxis):
            settings["world"] = axis.world.to_json()
            settings["length_setting"] = axis.length_setting
            settings["shortest"] = axis.shortest
    return settings


def _check_success_was_reported(measured: Measurements, axes: Sequence[Axis]) -> None:
    """Refuse a user's env whose tasks never said whether they succeeded."""
    for axis in axes:
        if not isinstance(axis, OwnAxis):
            continue
        causes: set[str] = set()
        for (_, axis_name), measurement in measured.items():
            if axis_name == axis.name and measurement.tasks:
                causes.update(measurement.records["cause"])
        check_reported(causes, axis.world.success)


def _headline_values(results: Entry) -> dict[str, float | None]:
    """The main figures for W&B, each under the name ``AGENT/AXIS/KEY``."""
    values = {}
    for name, row in rows(results).items():
        for axis, entry in (row["axes"] | row["fixed"]).items():
            for estimate in ("t50", "score", "success_rate", "regret"):
                for key in (estimate, f"{estimate}_low", f"{estimate}_high"):
                    values[f"{name}/{axis}/{key}"] = entry.get(key)
    return values
