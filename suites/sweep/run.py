"""Play a sweep's experiments into a run folder, and judge its claims."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from ... import __version__
from ...core.errors import LongTaskError, require
from ...core.files import write_text
from ...core.runs import claim
from ...core.seeds import benchmark_seed
from ...runner.driver import RESULTS, Procedure, drive, fetch, find_fits, is_unfinished
from ...runner.engines import Engine
from ...runner.plan import BATCH_SHARD, TEXT_SHARD
from ...runner.shards import Shard
from ...runner.sources import AgentSource
from ...runner.store import Store
from ...runner.text.preflight import preflight
from .claims import conclude
from .definition import Sweep, describe
from .learning import TrainingShard
from .report import write_report

FIRST_BLOCK = 1_000_000
"""Each experiment of a sweep has the next block of test seeds."""
_KEPT = ["seed", "length", "success", "progress", "world_seconds", "position", "answer", "target"]


def run_sweep(
    sweep: Sweep,
    engine: Engine,
    out: Path,
    *,
    quick: bool = False,
    resume: bool = False,
    timeout: float | None = None,
    budget: float | None = None,
) -> dict[str, Any]:
    """Write the folder and return the results. ``sweep`` was loaded with the same ``quick``."""
    cells = {
        (number, index): cell
        for number, experiment in enumerate(sweep.experiments)
        for index, cell in enumerate(experiment.cells)
    }
    ready = {key: cell for key, cell in cells.items() if not cell.training}
    if len(ready) < len(cells):
        require("stable_baselines3", "train")
    sources = {
        name: AgentSource.pack(name, [x.world for x in ready.values() if x.agent == name])
        for name in dict.fromkeys(x.agent for x in ready.values())
    }
    asked = [(sources[cell.agent], [cell.world]) for cell in ready.values()]
    sizes, simulated, paid = {}, set(), []
    for (key, cell), (fit,) in zip(ready.items(), find_fits(engine, asked, timeout), strict=True):
        if not fit.form:
            raise LongTaskError(
                f"experiment {key[0] + 1}: {cell.agent} can't play {cell.world.env} ({fit.reason})."
                " Choose another agent or world"
            )
        sizes[key] = BATCH_SHARD if fit.form == "batch" else TEXT_SHARD
        simulated |= {cell.agent} if fit.simulated else set()
        if fit.form == "text" and not fit.simulated:
            count = sweep.experiments[key[0]].episodes * sweep.experiments[key[0]].repeats
            paid.append((sources[cell.agent], cell.world, count))

    def play(key: tuple[int, int]) -> Procedure[pd.DataFrame]:
        cell, experiment = cells[key], sweep.experiments[key[0]]
        episodes = range(experiment.episodes * experiment.repeats)
        size = sizes.get(key, len(episodes))
        kind: Any = TrainingShard if cell.training else Shard
        name = " / ".join(filter(None, [cell.agent, experiment.name, describe(cell.point)]))
        shards = [
            kind(
                f"episodes/{key[0]:02d}-{key[1]:03d}-{start:09d}",
                {"agent": name},
                sources.get(cell.agent) or AgentSource.pack(cell.agent, [cell.world]),
                cell.world,
                benchmark_seed(FIRST_BLOCK + key[0]),
                episodes[start : start + size],
                experiment.repeats,
                timeout,
                **({"training": cell.training} if cell.training else {}),
            )
            for start in episodes[::size]
        ]
        records = yield from fetch(shards)
        return records[[*_KEPT, "cause", "error"]].assign(
            task=(records["seed"] - benchmark_seed(FIRST_BLOCK + key[0])) // experiment.repeats,
            checkpoint=records["train_steps"].fillna(0).rank(method="dense") - 1,
        )

    settings = {
        "definition": sweep.source,
        "longtask": __version__,  # Built-in agents may change with it.
        "quick": quick,
        "agent_files": [source.digest for source in sources.values()],
    }
    seeds = {"first": [benchmark_seed(FIRST_BLOCK + i) for i in range(len(sweep.experiments))]}
    code = {path: digest for x in sources.values() for path, digest in x.fingerprints.items()}
    bill = preflight(engine, paid, out, budget, timeout)
    with claim(
        out, "sweep", settings, seeds, resume=resume or is_unfinished(out), code=code
    ) as run:
        run.update(simulated=sorted(simulated))
        played = drive({key: play(key) for key in cells}, engine, Store(run, bill))
        experiments = [
            conclude(experiment, [x for key, x in played.items() if key[0] == number])
            | {"simulated": sorted(simulated & {cell.agent for cell in experiment.cells})}
            for number, experiment in enumerate(sweep.experiments)
        ]
        results = {"sweep": sweep.name, "quick": quick, "experiments": experiments}
        write_report(run, sweep, results)
        write_text(out / RESULTS, json.dumps(results, indent=2, allow_nan=False) + "\n")
    return results
