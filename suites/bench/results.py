"""The object that ``--json`` prints. Tables and scores are made from it, for baselines too."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from importlib import resources
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...analysis.estimators import lengths
from ...analysis.estimators.account import Account, count
from ...analysis.estimators.forgetting import CROSSINGS
from ...analysis.estimators.intervals import Estimate, interquartile_mean, mean
from ...analysis.estimators.recall_counts import crossing_over_seeds
from ...analysis.estimators.success import success_rate
from ...envs.chain.actions import COST_PER_MINUTE
from ..losses import count_crashes
from .competitors import Competitor
from .measure import MEASURED, Measurement
from .protocol import AXES, PROTOCOL, Axis, MemoryAxis

if TYPE_CHECKING:
    from ...agents.optimal.agent import Optimal

Entry = dict[str, Any]
"""A JSON object: the whole results, an agent's, or an agent's on one axis."""
Measurements = Mapping[tuple[str, str], Measurement]
"""Measurements, keyed by the agent's name and the axis's."""

BASELINES = "baselines.json"
MARKS = {
    "simulated": "simulated",
    "built_for_task": "built for its task",
    "unfinished": "unfinished",
}
"""What every table says of an agent, by its key."""
_CALM = AXES["calm"]
_COUNTS = ("tasks", "unscored", "censored", "crashed")


@functools.cache
def baselines() -> Entry:
    """Our own agents' results, in the form that ``summarise`` gives."""
    return json.loads(resources.files(__package__).joinpath(BASELINES).read_bytes())


def summarise(
    competitors: Sequence[Competitor], axes: Sequence[Axis], measured: Measurements, quick: bool
) -> Entry:
    agents = {agent.name: _agent_entry(agent, axes, measured) for agent in competitors}
    members: dict[str, Entry] = {}
    for name, agent in agents.items():
        if agent["group"]:
            members.setdefault(agent["group"], {})[name] = agent
    results = {
        "protocol": PROTOCOL,
        "quick": quick,
        "agents": agents,
        "groups": {group: _group_entry(seeds) for group, seeds in members.items()},
    }
    results["differences"] = _differences(rows(results), measured)
    regrets = [agent["fixed"].get(_CALM.name, {}).get("regret") for agent in agents.values()]
    results["optimum"] = _optimum() if any(regret is not None for regret in regrets) else None
    return results


def rows(results: Entry) -> dict[str, Entry]:
    """What a table shows: each agent, with a group in place of its members."""
    shown = {}
    for name, agent in results["agents"].items():
        if agent["group"]:
            shown[agent["group"]] = results["groups"][agent["group"]]
        else:
            shown[name] = agent
    return shown


def add_scores(results: Entry, reference: Entry) -> None:
    """Score each 50% horizon between the floor and the best of ``reference``."""
    results["anchors"] = anchors(reference)
    for agent in (*results["agents"].values(), *results["groups"].values()):
        for axis, entry in agent["axes"].items():
            score = Estimate()
            if axis in results["anchors"]:
                anchor = results["anchors"][axis]
                horizon = Estimate.read(entry, "t50")
                longest = AXES[axis].longest
                score = lengths.score(horizon, anchor["floor_t50"], anchor["best_t50"], longest)
            entry.update(score.fields("score"))


def anchors(reference: Entry) -> dict[str, Entry]:
    """By axis, the agents that score 0 and 1. An axis on which none beats the floor is left out."""
    shown = rows(reference)
    found = {}
    for axis in AXES.values():
        horizons = {
            name: lengths.point(Estimate.read(row["axes"][axis.name], "t50"))
            for name, row in shown.items()
            if row["axes"].get(axis.name, {}).get("status") == MEASURED
        }
        if not horizons or axis.floor not in horizons:
            continue
        best = max(horizons, key=lambda name: horizons[name])
        if horizons[best] > horizons[axis.floor]:
            found[axis.name] = {
                "floor": axis.floor,
                "floor_t50": horizons[axis.floor],
                "best": best,
                "best_t50": horizons[best],
                **{mark: shown[best][mark] for mark in MARKS},
            }
    return found


def _agent_entry(agent: Competitor, axes: Sequence[Axis], measured: Measurements) -> Entry:
    entry: Entry = {
        "group": agent.group,
        "apart": agent.apart,
        "simulated": agent.simulated,
        "built_for_task": agent.built_for_task,
        "unfinished": agent.unfinished,
        "axes": {},
        "fixed": {},
    }
    for axis in axes:
        measurement = measured[agent.name, axis.name]
        if axis.fixed:
            entry["fixed"][axis.name] = _status(measurement) | _fixed_figures(axis, measurement)
        else:
            entry["axes"][axis.name] = _status(measurement) | _ladder_figures(axis, measurement)
    return entry


def _status(measurement: Measurement) -> Entry:
    counts = count(measurement.records) if measurement.tasks else {}
    return {
        "status": measurement.status,
        "reason": measurement.reason or measurement.ceiling,
        "ceiling": measurement.ceiling,
        "tasks": counts.get("episodes", 0),
        "unscored": counts.get("unscored", 0),
        "censored": counts.get("censored", 0),
        "crashed": count_crashes(measurement.records) if measurement.tasks else 0,
        "causes": measurement.causes() if measurement.status == MEASURED else {},
    }


def _ladder_figures(axis: Axis, measurement: Measurement) -> Entry:
    entry = measurement.horizon.fields("t50")
    entry["lengths"] = [_rung(length, tasks) for length, tasks in measurement.tasks.items()]
    entry["success_rises"] = measurement.rises
    if isinstance(axis, MemoryAxis):
        curve = f"miss_rate_by_{axis.by}"
        entry[curve] = measurement.memory.get(curve, [])
        entry["memory_warning"] = measurement.memory.get("memory_warning")
    else:
        entry.update(measurement.memory)
    return entry


def _rung(length: int, tasks: pd.DataFrame) -> Entry:
    return {
        "length": length,
        "tasks": count(tasks)["episodes"],
        "successes": int(tasks["success"].sum()),
    }


def _fixed_figures(axis: Axis, measurement: Measurement) -> Entry:
    success = Estimate()
    regret = Estimate()
    if measurement.status == MEASURED:
        success = success_rate(measurement.records, wilson=True)
        if axis is _CALM and success.value is not None:
            regret = _regret(measurement.records)
    return success.fields("success_rate") | regret.fields("regret")


def _regret(tasks: pd.DataFrame) -> Estimate:
    """The optimum's value less the mean return, with a 95% interval.

    The mean is weighted, so that a task that ended stands for like ones that were cut off. The
    interval is Student's, on each task's influence value: its weight over the mean weight, times
    its distance from the mean.
    """
    weights = Account.of(tasks).weight
    ended = weights > 0
    if ended.sum() < 2 or count_crashes(tasks):  # A crash would save the charge for time.
        return Estimate()
    # A language model's ``cost`` is its bill, and a return needs the charge for time.
    charged = tasks.assign(cost=tasks["world_seconds"] / 60 * COST_PER_MINUTE)
    returns = _optimal().returns(charged[ended].astype({"success": bool}))
    regrets = _optimal().certificate().value - np.asarray(returns)
    average = np.average(regrets, weights=weights[ended])
    influence = np.zeros(len(tasks))  # A task that was cut off has none.
    influence[ended] = (regrets - average) * weights[ended] / weights.mean()
    return mean(average + influence)


@functools.cache
def _optimal() -> "Optimal":
    from ...agents.optimal.agent import Optimal

    return Optimal(_CALM.at(_CALM.longest).make())


def _optimum() -> Entry:
    """The computed return that regret is measured from, and the most that any agent can earn."""
    best = _optimal().certificate()
    return {"value": best.value, "upper_bound": best.upper_bound}


def _group_entry(members: Mapping[str, Entry]) -> Entry:
    """The entry of several training seeds, with each figure as their interquartile mean."""
    seeds = list(members.values())
    group: Entry = {"members": list(members), "axes": {}, "fixed": {}}
    group["simulated"] = any(seed["simulated"] for seed in seeds)
    # These are part of the identity that the members share.
    group["built_for_task"] = seeds[0]["built_for_task"]
    group["unfinished"] = seeds[0]["unfinished"]

    for axis in seeds[0]["axes"]:
        entries = [seed["axes"][axis] for seed in seeds]
        joined = _joined_status(entries) | _joined(entries, "t50", lengths.horizon_over_seeds)
        joined["success_rises"] = any(entry["success_rises"] for entry in entries)
        for crossing in CROSSINGS.values():
            if any(crossing in entry for entry in entries):
                joined.update(_joined(entries, crossing, crossing_over_seeds))
        group["axes"][axis] = joined

    for axis in seeds[0]["fixed"]:
        entries = [seed["fixed"][axis] for seed in seeds]
        value, low, high = _joined_mean(entries, "success_rate")
        success = Estimate() if value is None else Estimate(value, max(low, 0), min(high, 1))
        regret = _joined_mean(entries, "regret")
        group["fixed"][axis] = (
            _joined_status(entries) | success.fields("success_rate") | regret.fields("regret")
        )
    return group


def _joined_status(entries: Sequence[Entry]) -> Entry:
    """The seeds' status and summed counts.

    A seed with no result leaves its group with none, as leaving it out would flatter them.
    """
    unmeasured = [entry for entry in entries if entry["status"] != MEASURED]
    reasons = [entry["reason"] for entry in (*unmeasured, *entries) if entry["reason"]]
    ceilings = [entry["ceiling"] for entry in entries if entry["ceiling"]]
    return {
        "status": unmeasured[0]["status"] if unmeasured else MEASURED,
        "reason": reasons[0] if reasons else None,
        "ceiling": ceilings[0] if ceilings else None,
        **{key: sum(entry[key] for entry in entries) for key in _COUNTS},
    }


def _joined(
    entries: Sequence[Entry], key: str, join: Callable[[Sequence[Estimate]], Estimate]
) -> Entry:
    """The seeds' estimates under this key as one, or none if a seed has none."""
    estimates = [Estimate.read(entry, key) for entry in entries]
    if Estimate() in estimates:
        return Estimate().fields(key)
    return join(estimates).fields(key)


def _joined_mean(entries: Sequence[Entry], key: str) -> Estimate:
    estimates = [Estimate.read(entry, key) for entry in entries]
    if any(estimate.value is None for estimate in estimates):
        return Estimate()
    return interquartile_mean(estimates)


def _differences(shown: Mapping[str, Entry], measured: Measurements) -> list[Entry]:
    """The ratio of horizons, for each pair of rows on each axis."""

    @functools.cache
    def outcomes(name: str, axis: str) -> pd.Series:
        """Each test seed's success at the horizon, by which two agents are paired.

        A group has none: most of its interval is from training, which pairing can't narrow.
        """
        if (name, axis) not in measured:
            return pd.Series(dtype=float)
        return measured[name, axis].success_at_horizon()

    found = []
    for name, other in combinations(shown, 2):
        for axis, entry in shown[name]["axes"].items():
            other_entry = shown[other]["axes"][axis]
            if entry["status"] != MEASURED or other_entry["status"] != MEASURED:
                continue
            ratio = lengths.horizon_ratio(
                Estimate.read(entry, "t50"),
                Estimate.read(other_entry, "t50"),
                outcomes(name, axis),
                outcomes(other, axis),
            )
            found.append({"agent": name, "other": other, "axis": axis, **ratio.fields("ratio")})
    return found
