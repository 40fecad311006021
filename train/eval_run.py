"""``longtask eval``: play a plan shard by shard, and sum it up."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from rich.console import Console
from rich.progress import track

from ..agents import Agent, make_agent
from ..analysis.hazard import hazard, hazard_by
from ..core.files import write_text
from ..core.records import SUCCESS
from ..core.runs import RunFolder, claim
from . import results
from .evaluation import Plan, label, play_plan, shard_size
from .rollout import play
from .worlds import WorldSpec

_SUMMARY_COLUMNS = (*results.HAZARD_COLUMNS, "cause", "position")


def run_eval(
    name: str, world: WorldSpec, plan: Plan, out: Path | None = None, resume: bool = False
) -> dict[str, Any]:
    """Evaluate the agent called ``name``, into a run folder if ``out`` is given."""
    agent = make_agent(name, world.make())
    if out is None:
        return summarise(play_plan(agent, world, plan).records)
    from ..analysis.run_report import write_run_report

    settings = {"agent": name, "world": world.to_json(), **vars(plan)}
    with claim(out, "eval", settings, {"evaluation": plan.seed_range}, resume=resume) as run:
        try:
            _play_shards(run, run.episodes, agent, world, plan)
            if (
                shard_size(agent, world) > 1000
            ):  # These are free on the batch, but not with a model.
                if control := results.control_world(world):
                    _play_shards(run, run.path / "control", agent, control, plan)
                run.update(references=results.references(world, plan.seed))
        except KeyboardInterrupt:
            results.write_actions(run)
            write_run_report(run)
            raise
        results.write_actions(run)
        write_run_report(run)
        return summarise(run.records(_SUMMARY_COLUMNS))


def _play_shards(run: RunFolder, folder: Path, agent: Agent, world: WorldSpec, plan: Plan) -> None:
    size = shard_size(agent, world)
    for number, shard in enumerate(_shown(plan.shards(size), -(-plan.total // size))):
        if results.has_part(folder, number):
            continue
        played = play(agent, world, *shard)
        if played.traces:  # Before the part, which marks the shard as done.
            lines = "".join(json.dumps(trace) + "\n" for trace in played.traces)
            write_text(run.path / "traces" / f"{number:06d}.jsonl", lines)
        records = label(played.records, agent=run.settings["agent"])
        results.save_part(folder, number, records, played.action_counts)


def _shown(shards: Iterator[Any], total: int) -> Any:
    console = Console(stderr=True)
    hidden = total == 1 or not console.is_terminal
    return track(shards, "Playing", total, console=console, transient=True, disable=hidden)


def summarise(table: pa.Table) -> dict[str, Any]:
    """The object that ``--json`` prints. ``episodes`` counts the tasks that were scored."""
    records = table.select(_SUMMARY_COLUMNS).to_pandas()
    found = hazard(records)
    causes = records["cause"].value_counts().drop(SUCCESS, errors="ignore")
    summary = {
        "episodes": found.episodes,
        "unscored": found.unscored,
        "success_rate": 1 - found.failures / found.episodes if found.episodes else None,
        "hazard": found.hazard,
        "hazard_low": found.low,
        "hazard_high": found.high,
        "t50": found.t50,
        "t50_low": found.t50_low,
        "t50_high": found.t50_high,
        "causes": {cause: int(count) for cause, count in causes.items()},
    }
    if records["position"].notna().any():
        positions = hazard_by(records, "position").astype(object)
        positions = positions.where(positions.notna(), None)
        for suffix, column in (("", "hazard"), ("_low", "low"), ("_high", "high")):
            summary[f"hazard{suffix}_by_position"] = positions[column].tolist()
    return summary
