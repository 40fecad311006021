"""Which runs are one agent's. Those of one name are pooled only if their identities are equal.

A frame of runs carries each identity in its ``identity`` column, as a JSON object of facts. So
frames that are read one by one, and then joined, stay apart too.
"""

import json
import os
import shlex
import zlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import LongTaskError
from ...core.identity import UNKNOWN, Identity, differences, distinctions
from ...core.secrets import blank
from . import conditions, values
from .cells import listing
from .columns import names_tasks
from .parts import Part

PATH = "path"
"""The fact that stands in for all that isn't known of runs which name no agent or no model."""
_NEVER_POOLED = ("protocol", "unfinished")
"""Facts that keep runs apart even under ``--agent``."""
_LONGEST_DISTINCTION = 60
_FACTS_SHOWN = 4
_MAX_GROUPS = 10_000


@dataclass(frozen=True)
class _Group:
    """The runs with one name, env and identity. ``folder`` is a run folder that has some."""

    name: str
    env: str
    identity: Identity
    folder: Path | None


def name_by_paths(parts: list[Part]) -> None:
    """Where two paths would give their agents one name, as results.json does, use more of them."""
    homes = {part.home for part in parts if part.home}
    uses = Counter(home.name for home in homes)
    if max(uses.values(), default=0) < 2:
        return
    common = os.path.commonpath([home.parent for home in homes])
    for part in parts:
        if part.home and uses[part.home.name] > 1:
            name = part.home.relative_to(common).as_posix()
            part.runs["agent"] = values.repeated(name, len(part.runs))


def mark_other_tasks(parts: list[Part]) -> None:
    """Where logs that would be pooled give one id to different tasks, add their tasks as a fact.

    Then nothing shows which shards belong together, so only logs with the very same tasks pool.
    """
    alike: dict[Hashable, list[Part]] = defaultdict(list)
    for part in parts:
        if part.task_digests:
            envs = tuple(part.runs["env"].unique()) if "env" in part.runs else ()
            alike[part.identity, part.grading, tuple(part.agents), envs].append(part)
    for logs in alike.values():
        ids_and_digests = {pair for part in logs for pair in part.task_digests.items()}
        ids = {task_id for task_id, _ in ids_and_digests}
        if len(ids_and_digests) > len(ids):
            for part in logs:
                checksum = zlib.crc32(json.dumps(sorted(part.task_digests.items())).encode())
                part.identity |= Identity.of({"inputs_and_targets": f"{checksum:08x}"})


def give_name(parts: list[Part], agent: str) -> list[str]:
    """Pool the files under the user's name, and return a note if that overrules a difference.

    What differs within one file still keeps runs apart.
    """
    by_file: dict[Path, list[Part]] = defaultdict(list)
    for part in parts:
        by_file[part.path].append(part)
    own_names = {name for part in parts if not part.home for name in part.agents}
    former_identities = [part.identity | part.grading for part in parts]
    for path, siblings in by_file.items():
        names = sorted({name for part in siblings for name in part.agents})
        if len(names) > 1:
            raise LongTaskError(
                f"{path} has several agents ({listing(names, 5)}), so --agent can't name it. "
                "Leave that out, or pool them on purpose by adding --column agent="
            )
        kept = {*_NEVER_POOLED, *_differing(part.identity for part in siblings)}
        for part in siblings:
            facts = tuple((name, value) for name, value in part.identity.facts if name in kept)
            part.identity = Identity(facts)
            part.grading = Identity()
            part.runs["agent"] = values.repeated(agent, len(part.runs))
            part.runs.drop(columns="identity", errors="ignore", inplace=True)
            part.columns["agent"] = "--agent"

    still_differing = _differing(part.identity for part in parts)
    overruled = set(_differing(former_identities)) - {*still_differing, PATH}
    if len(own_names) > 1:
        return [f"--agent pools the runs of {listing(sorted(own_names), 5)}."]
    if overruled:
        return [f"--agent pools runs that differ in {listing(sorted(overruled), 5)}."]
    return []


def write_identity(part: Part) -> None:
    """Put the part's identity in its runs, beside any that they have already."""
    identity = part.identity | part.grading
    if not identity.facts:
        return
    if "identity" in part.runs:
        own = part.runs["identity"].cat
        # The last text, which is empty, is for the runs that have no identity of their own.
        merged = [_to_text(_from_text(text) | identity) for text in (*own.categories, "")]
        codes = np.where(own.codes < 0, len(merged) - 1, own.codes)
        part.runs["identity"] = values.categories(codes, merged, nulls=())
    else:
        part.runs["identity"] = values.repeated(_to_text(identity), len(part.runs))


def tell_apart(
    runs: pd.DataFrame, folders: Mapping[Identity, Path], notes: list[str]
) -> list[dict[str, Any]]:
    """Give agents that share a name, but not an identity, names of their own.

    Returns an entry for each name that was shared: the new names, each with the facts that differ.
    ``folders`` has a run folder for each identity that came from one. ``notes`` gains a line for
    each column that may hold a condition, and is pooled all the same.
    """
    condition_headers = _find_conditions(runs)
    notes += _about_suspects(runs, condition_headers)
    for name in list(runs):
        if name in condition_headers:
            runs[name] = _told_apart_when_blanked(name, runs[name])
        elif name.startswith(conditions.PREFIX):
            del runs[name]
    has_several = "identity" in runs and runs["identity"].nunique(dropna=False) > 1
    if not has_several and not condition_headers:
        return []

    groups, group_of_run = _group_runs(runs, condition_headers, folders)
    new_names, kept_apart = _rename_namesakes(groups)
    if new_names:
        names = [new_names.get(group, group.name) for group in groups]
        runs["agent"] = values.categories(group_of_run, names, nulls=())
    if condition_headers:
        texts = [_to_text(group.identity) for group in groups]
        runs["identity"] = values.categories(group_of_run, texts, nulls=("{}",))
    for header in condition_headers:
        del runs[header]
    return kept_apart


def describe(entry: Mapping[str, Any]) -> str:
    """The note for an entry from `tell_apart`."""
    agents = entry["agents"]
    facts = list(next(iter(agents.values())))
    described = []
    for fact in facts[:_FACTS_SHOWN]:
        seen = dict.fromkeys(differing[fact] or UNKNOWN for differing in agents.values())
        described.append(f"{fact} ({listing(seen, 3)})")
    if len(facts) > _FACTS_SHOWN:
        described.append(f"{len(facts) - _FACTS_SHOWN} more, which --json lists")
    if facts == [PATH]:
        reason = "Nothing in their files shows that they are the same"
    else:
        reason = f"They differ in {', '.join(described)}"
    return f"{len(agents)} agents are called {entry['name']!r}, and are kept apart. {reason}."


def _differing(identities: Iterable[Identity]) -> list[str]:
    """The names of the facts in which these identities differ."""
    first, *others = identities
    return sorted({found.name for other in others for found in differences(first, other)})


def _to_text(identity: Identity) -> str:
    return json.dumps(dict(identity.facts))


def _from_text(text: Any) -> Identity:
    """The identity in a cell. It is empty if someone's own ``identity`` column holds other text."""
    try:
        facts = json.loads(text)
    except (TypeError, ValueError, RecursionError):
        return Identity()
    return Identity.of(facts) if isinstance(facts, dict) else Identity()


def _find_conditions(runs: pd.DataFrame) -> list[str]:
    """The columns that hold conditions. Each is left filled only for the agents concerned."""
    headers = ["condition"] if "condition" in runs else []
    varying = _varying_others(runs)
    agents = _agents(runs, headers) if varying else []
    for name in varying:
        concerned = np.zeros(len(runs), bool)
        header = name.removeprefix(conditions.PREFIX)
        for rows, task in agents:
            concerned[rows] = conditions.is_condition(header, runs[name].iloc[rows], task)
        if concerned.any():
            runs[name] = runs[name].where(concerned)
            headers.append(name)
    return headers


def _about_suspects(runs: pd.DataFrame, condition_headers: list[str]) -> Iterator[str]:
    """A note on each column that is pooled, although it may hold a condition."""
    names = [name for name in _varying_others(runs) if name not in condition_headers]
    if "run_id" in runs and conditions.has_few_values(runs["run_id"]):
        names.append("run_id")  # It may name whole experiments.
    agents = _agents(runs, condition_headers) if names else []
    success = runs["success"].to_numpy()
    for name in names:
        header = name.removeprefix(conditions.PREFIX)
        reasons = (
            conditions.suspicion(header, runs[name].iloc[rows], task, success[rows])
            for rows, task in agents
        )
        reason = next(filter(None, reasons), None)
        if reason:
            yield (
                f"Column {header!r} {reason}, and its values are pooled. If it is a setting, keep "
                f"them apart with --column condition={shlex.quote(header)} or, in a data frame, by "
                "adding it to the agent's name."
            )


def _varying_others(runs: pd.DataFrame) -> list[str]:
    """The columns that we have no use for, and that have more than one value."""
    others = [name for name in runs if name.startswith(conditions.PREFIX)]
    return [name for name in others if runs[name].nunique() > 1]


def _agents(
    runs: pd.DataFrame, condition_headers: list[str]
) -> list[tuple[np.ndarray, np.ndarray | None]]:
    """Each agent's rows, and the numbers of their tasks if they name any."""
    if runs["agent"].nunique() > conditions.MAX_VALUES:  # They are refused later.
        return []
    keys = runs.filter(["agent", "env", "identity", *condition_headers])
    agent_of_run = keys.groupby(list(keys), observed=True, dropna=False).ngroup()
    rows_by_agent = agent_of_run.groupby(agent_of_run.to_numpy()).indices
    task = _task_numbers(runs)
    agents: list[tuple[np.ndarray, np.ndarray | None]] = []
    for rows in map(np.asarray, rows_by_agent.values()):
        if task is None or task[rows].max() < 0:
            agents.append((rows, None))
        else:
            agents.append((rows, task[rows]))
    return agents


def _told_apart_when_blanked(name: str, column: pd.Series) -> pd.Series:
    """The column, with its values numbered if two differ only in a secret, as URLs may."""
    header = name.removeprefix(conditions.PREFIX)
    column = column.astype("category")
    shown = [str(blank({header: value})[header]) for value in column.cat.categories]
    if len(set(shown)) == len(shown):
        return column
    numbered = [f"{number}: {text}" for number, text in enumerate(shown, 1)]
    return column.cat.rename_categories(numbered)


def _task_numbers(runs: pd.DataFrame) -> np.ndarray | None:
    """A number for each run's task, negative if it has no id. None if no run names its task."""
    if not names_tasks(runs):
        return None
    task = runs.filter(["family", "task_id"])
    numbers = task.groupby(list(task), observed=True, dropna=False).ngroup().to_numpy()
    # A run with no id is a task of its own.
    return np.where(runs["task_id"].isna(), -1 - np.arange(len(runs)), numbers)


def _group_runs(
    runs: pd.DataFrame, condition_headers: list[str], folders: Mapping[Identity, Path]
) -> tuple[list[_Group], np.ndarray]:
    """The groups that the runs fall into, and the index of each run's group."""
    keys = runs.filter(["agent", "env", "identity", *condition_headers])
    group_of_run = keys.groupby(list(keys), observed=True, dropna=False).ngroup().to_numpy()
    first_runs = pd.Series(group_of_run).drop_duplicates().sort_values().index
    if len(first_runs) > _MAX_GROUPS:
        raise LongTaskError(
            f"the runs have {len(first_runs):,} identities, and the limit is {_MAX_GROUPS:,}. If a "
            "column called identity holds something else, ignore it with --column identity="
        )
    groups = [_group(keys.iloc[row], condition_headers, folders) for row in first_runs]
    return groups, group_of_run


def _rename_namesakes(groups: list[_Group]) -> tuple[dict[_Group, str], list[dict[str, Any]]]:
    """New names for the groups that share a name and an env, and the entries of `tell_apart`."""
    namesakes: dict[tuple[str, str], dict[Identity, _Group]] = defaultdict(dict)
    for group in groups:
        namesakes[group.name, group.env][group.identity] = group
    new_names: dict[_Group, str] = {}
    kept_apart = []
    for (name, _), by_identity in sorted(namesakes.items()):
        if len(by_identity) > 1:
            apart = sorted(by_identity.values(), key=lambda group: group.identity.facts)
            new_names |= dict(zip(apart, _own_names(apart), strict=True))
            kept_apart.append({"name": name, "agents": _what_differs(apart, new_names)})
    return new_names, kept_apart


def _group(
    run: pd.Series, condition_headers: list[str], folders: Mapping[Identity, Path]
) -> _Group:
    """The group of this run. Its conditions become facts of its identity."""
    known = run.dropna()
    stated = _from_text(known.get("identity"))
    facts = {name.removeprefix(conditions.PREFIX): known.get(name) for name in condition_headers}
    folder = folders.get(stated)
    # The analysis names an agent's envs apart, but run folders are better known by their paths.
    env = "" if folder else str(known.get("env", ""))
    return _Group(str(run["agent"]), env, stated | Identity.of(facts), folder)


def _own_names(groups: list[_Group]) -> list[str]:
    """A name for each group: by its paths if it is known by those, and else by what differs."""
    identities = [group.identity for group in groups]
    paths = _short_paths(groups)
    facts = distinctions(identities)
    is_short = max(map(len, facts)) <= _LONGEST_DISTINCTION
    if all(paths) and len(set(paths)) == len(groups):
        marks = paths
    elif is_short and len(set(facts)) == len(groups):
        marks = facts
    else:
        numbers = [str(number) for number in range(1, len(groups) + 1)]
        marks = _shortest_marks(identities) or numbers
    return [f"{group.name} ({mark})" for group, mark in zip(groups, marks, strict=True)]


def _shortest_marks(identities: list[Identity]) -> list[str] | None:
    """The one fact that tells them all apart in the fewest letters, if any does."""
    options = []
    for name in _differing(identities):
        alone = [Identity.of({name: dict(identity.facts).get(name)}) for identity in identities]
        marks = distinctions(alone)
        if len(set(marks)) == len(identities):
            options.append(marks)
    return min(options, key=lambda marks: max(map(len, marks)), default=None)


def _short_paths(groups: list[_Group]) -> list[str]:
    """Each group's run folder, or its place below those of the others. Empty if it has neither."""
    places = [dict(group.identity.facts).get(PATH) for group in groups]
    parents = [Path(place).parent for place in places if place and Path(place).is_absolute()]
    common = os.path.commonpath(parents) if parents else ""
    paths = []
    for group, place in zip(groups, places, strict=True):
        if group.folder:
            paths.append(str(group.folder))
        else:
            paths.append((place or "").removeprefix(common).lstrip(os.sep))
    return paths


def _what_differs(groups: list[_Group], names: Mapping[_Group, str]) -> dict[str, Any]:
    """By each group's new name, its value of every fact in which the groups differ."""
    differing = _differing(group.identity for group in groups)
    return {
        names[group]: {fact: dict(group.identity.facts).get(fact) for fact in differing}
        for group in groups
    }
