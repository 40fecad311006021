"""The object that ``--json`` prints. Tables and scores are made from it, for baselines too."""

import functools
import json
from collections.abc import Mapping, Sequence
from importlib import resources
from itertools import combinations
from typing import Any

import pandas as pd

from ...analysis.estimators import lengths
from ...analysis.estimators.intervals import Estimate, interquartile_mean, mean, wilson
from .competitors import Competitor
from .measure import Measured, Recalled
from .protocol import AXES, PROTOCOL, Axis, MemoryAxis

Entry = dict[str, Any]
Measures = Mapping[tuple[str, str], Measured]
"""By agent and axis."""
BASELINES = "baselines.json"
CALM = "calm"
MARKS = {"simulated": "simulated", "built_for_task": "built for its task"}
"""What every table says of an agent, by its key."""


@functools.cache
def baselines() -> Entry:
    """Our own agents' results, in the form that ``summarise`` gives."""
    return json.loads(resources.files(__package__).joinpath(BASELINES).read_bytes())


def summarise(
    competitors: Sequence[Competitor],
    axes: Sequence[Axis],
    measures: Measures,
    quick: bool,
) -> Entry:
    named = {axis.name: axis for axis in axes}
    agents: Entry = {
        x.name: {
            "group": x.group,
            **{key: getattr(x, key) for key in MARKS},
            "axes": {},
            "fixed": {},
        }
        for x in competitors
    }
    for (name, axis), measured in measures.items():
        kind, entry = ("fixed", _fixed) if named[axis].fixed else ("axes", _ladder)
        agents[name][kind][axis] = _counts(measured) | entry(named[axis], measured)
    groups = {
        group: _group({name: agent for name, agent in agents.items() if agent["group"] == group})
        for group in dict.fromkeys(x.group for x in competitors if x.group)
    }
    results = {"protocol": PROTOCOL, "quick": quick, "agents": agents, "groups": groups}
    calm = any(x["fixed"].get(CALM, {}).get("regret") is not None for x in agents.values())
    return results | {
        "differences": _differences(rows(results), measures),
        "optimum": _optimum() if calm else None,
    }


def rows(results: Entry) -> dict[str, Entry]:
    """What a table shows: each agent, with a group in place of its members."""
    return {
        agent["group"] or name: results["groups"].get(agent["group"], agent)
        for name, agent in results["agents"].items()
    }


def add_scores(results: Entry, reference: Entry) -> None:
    """Score each 50% horizon between the floor and the best of ``reference``."""
    results["anchors"] = found = anchors(reference)
    for agent in (*results["agents"].values(), *results["groups"].values()):
        for axis, entry in agent["axes"].items():
            score = Estimate()
            if axis in found:
                ends = found[axis]["floor_t50"], found[axis]["best_t50"]
                score = lengths.score(Estimate.read(entry, "t50"), *ends, AXES[axis].longest)
            entry |= score.fields("score")


def anchors(reference: Entry) -> dict[str, Entry]:
    found = {}
    for axis in AXES.values():
        levels = {
            name: lengths.point(Estimate.read(row["axes"][axis.name], "t50"))
            for name, row in rows(reference).items()
            if row["axes"].get(axis.name, {}).get("status") == "measured"
        }
        if axis.floor in levels and max(levels.values()) > levels[axis.floor]:
            best = max(levels, key=levels.__getitem__)
            found[axis.name] = {"floor": axis.floor, "floor_t50": levels[axis.floor]}
            found[axis.name] |= {"best": best, "best_t50": levels[best]}
            found[axis.name] |= {key: rows(reference)[best].get(key, False) for key in MARKS}
    return found


def _counts(measured: Measured) -> Entry:
    outcomes = measured.records["success"] if measured.tasks else pd.Series(dtype=float)
    return {
        "status": measured.status,
        "reason": measured.reason,
        "tasks": int(outcomes.count()),
        "unscored": int(outcomes.isna().sum()),
        "causes": measured.causes() if measured.status == "measured" else {},
    }


def _ladder(axis: Axis, measured: Measured) -> Entry:
    played = [
        {"length": length, "tasks": int(wins.count()), "successes": int(wins.sum())}
        for length, wins in ((x, tasks["success"]) for x, tasks in measured.tasks.items())
    ]
    entry = measured.horizon.fields("t50") | {"lengths": played, "success_rises": measured.rises}
    if isinstance(axis, MemoryAxis):
        summary = measured.summary if isinstance(measured, Recalled) else {}
        entry[f"miss_rate_by_{axis.by}"] = summary.get(f"miss_rate_by_{axis.by}", [])
    return entry


def _fixed(axis: Axis, measured: Measured) -> Entry:
    success = regret = Estimate()
    if measured.status == "measured":
        tasks = measured.records.dropna(subset="success").astype({"success": bool})
        success = wilson(tasks["success"].sum(), len(tasks))
        if axis.name == CALM and len(tasks) > 1:
            optimal = _optimal()
            regret = mean(optimal.certificate().value - optimal.returns(tasks))
    return success.fields("success_rate") | regret.fields("regret")


@functools.cache
def _optimal() -> Any:
    from ...agents.optimal.agent import Optimal

    return Optimal(AXES[CALM].world.with_settings(length=AXES[CALM].longest).make())


def _optimum() -> Entry:
    """The computed return that regret is measured from, and the most that any agent can earn."""
    best = _optimal().certificate()
    return {"value": best.value, "upper_bound": best.upper_bound}


def _group(members: Mapping[str, Entry]) -> Entry:
    marks = {key: any(member[key] for member in members.values()) for key in MARKS}
    group: Entry = {"members": list(members), **marks, "axes": {}, "fixed": {}}
    for kind in ("axes", "fixed"):
        for axis in next(iter(members.values()))[kind]:
            entries = [member[kind][axis] for member in members.values()]
            # Leaving out a seed that has no result would flatter the rest.
            worst = next((x for x in entries if x["status"] != "measured"), entries[0])
            group[kind][axis] = entry = {
                "status": worst["status"],
                "reason": worst["reason"]
                or next(filter(None, (x["reason"] for x in entries)), None),
                **{key: sum(x[key] for x in entries) for key in ("tasks", "unscored")},
            }
            for key in ("t50",) if kind == "axes" else ("success_rate", "regret"):
                estimates = [Estimate.read(x, key) for x in entries]
                entry |= _mean(key, estimates).fields(key)
            if kind == "axes":
                entry["success_rises"] = any(x["success_rises"] for x in entries)
    return group


def _mean(key: str, members: list[Any]) -> Estimate:
    if Estimate() in members:
        return Estimate()
    if key == "t50":
        return lengths.horizon_over_seeds(members)
    found = interquartile_mean(members)
    return (
        found if key == "regret" else Estimate(found.value, max(found.low, 0), min(found.high, 1))
    )


def _differences(shown: Mapping[str, Entry], measures: Measures) -> list[Entry]:
    @functools.cache
    def parts(name: str, axis: str) -> pd.Series:
        """A group has none: most of its interval is from training, which pairing can't narrow."""
        measured = measures.get((name, axis))
        return measured.success_at_horizon() if measured else pd.Series(dtype=float)

    found = []
    for (name, a), (other, b) in combinations(shown.items(), 2):
        for axis in a["axes"]:
            if a["axes"][axis]["status"] == b["axes"][axis]["status"] == "measured":
                top, bottom = (Estimate.read(side["axes"][axis], "t50") for side in (a, b))
                ratio = lengths.horizon_ratio(top, bottom, parts(name, axis), parts(other, axis))
                found.append({"agent": name, "other": other, "axis": axis, **ratio.fields("ratio")})
    return found
