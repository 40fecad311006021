"""A table's runs, parted by agent and made ready for the estimators, with notes on them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from ..core.errors import LongTaskError
from ..core.records import CENSORED
from .estimators.clusters import clusters, codes, pairs, rank, tasks
from .estimators.intervals import Estimate
from .estimators.rates import Rate
from .estimators.repeats import same_task
from .readers.columns import LISTS, SCORED_ERROR

MAX_AGENTS = 200
UNSCORED = ("harness", "drop", "fail")
"""The ways to treat a run that ended in an error."""
_UNREPORTED = "unreported"


def by_agent(runs: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each agent's runs, with tasks and clusters numbered. An agent in two envs is two agents."""
    runs["task_id"] = _task_numbers(runs)
    pa.default_memory_pool().release_unused()  # The ids' text, if the caller has let go of it.
    runs["cluster"] = clusters(runs)
    if "seed" not in runs:
        runs["seed"] = runs["cluster"]
    agent = codes(runs["agent"])
    if "env" in runs:
        agent = pairs(agent, runs["env"].cat.codes.to_numpy(np.int32) + 1)
    count = int(agent.max()) + 1
    if count > MAX_AGENTS:
        raise LongTaskError(
            f"the table has {count:,} agents, and the limit is {MAX_AGENTS}. Analyse fewer at a "
            "time, or check that --column agent=HEADER names the right column"
        )

    # Name each agent from its first run, and add the env where two share a name.
    first_runs = runs.iloc[[int(np.argmax(agent == number)) for number in range(count)]]
    names = first_runs["agent"].astype(str).tolist()
    for number in sorted(range(count), key=lambda number: names[number].casefold()):
        name = names[number]
        if names.count(name) > 1:
            name = f"{name} on {first_runs['env'].iloc[number]}"
        yield name, runs if count == 1 else runs[agent == number]


def treat_errors(runs: pd.DataFrame, unscored: str) -> tuple[pd.DataFrame, list[str]]:
    """One agent's runs with their errors treated in one of the ``UNSCORED`` ways, and notes."""
    # A scored error is a run that ended in an error, and that its harness gave a score anyway.
    is_scored_error = pd.Series(False, runs.index)
    if SCORED_ERROR in runs:
        is_scored_error = runs[SCORED_ERROR] == 1
    if unscored == "fail":
        is_error = is_scored_error | runs["success"].isna()
        if "cause" in runs:
            is_error &= runs["cause"] != CENSORED  # It was cut off, and was due no outcome.
        if is_error.any():
            note = (
                f"{_share(is_error)} have no outcome or ended in an error, and count as failures."
            )
            return runs.assign(success=runs["success"].mask(is_error, 0)), [note]
    elif is_scored_error.any():
        if unscored == "drop":
            return runs.assign(success=runs["success"].mask(is_scored_error)), []
        all_failed = runs["success"][is_scored_error].eq(0).all()
        counted = "as failures, as they do" if all_failed else "with the scores that they have"
        return runs, [
            f"{_share(is_scored_error)} ended in an error or have no verdict, and count {counted} "
            "in their harness. --unscored drop leaves them out."
        ]
    return runs, []


def check_reported(name: str, runs: pd.DataFrame) -> None:
    """Refuse records of an env that never said whether a task succeeded."""
    if "cause" not in runs or _UNREPORTED not in runs["cause"].cat.categories:
        return
    causes = runs["cause"][runs["success"].notna()]
    if len(causes) and (causes == _UNREPORTED).all():
        raise LongTaskError(
            f"{name}'s env never said whether a task succeeded, so its success rate is unknown. "
            "Wrap the env in AsTask with a rule that fits it, and record it again"
        )


def rate_by_task(runs: pd.DataFrame) -> Estimate | None:
    """The mean of the tasks' mean scores. None if all tasks have equally many scored runs."""
    scored = runs[runs["success"].notna()]
    task = rank(scored["task_id"].to_numpy())
    tries = np.bincount(task)
    if len(np.unique(tries)) < 2:
        return None
    task_means = np.bincount(task, scored["success"]) / tries
    cluster_of_task = np.empty(len(tries), np.int32)
    cluster_of_task[task] = scored["cluster"]
    return Rate.of(task_means, None, rank(cluster_of_task)).estimate()


def is_simulated(runs: pd.DataFrame) -> bool:
    """Whether any run is marked as that of a simulated agent."""
    marks = runs["simulated"].dropna().unique() if "simulated" in runs else []
    return any(mark.casefold() in ("true", "1", "yes") for mark in marks)


def about_table(runs: pd.DataFrame) -> Iterator[str]:
    """Notes on all the runs, before their tasks are numbered."""
    if not {"task_id", "family", "seed"} & set(runs.columns):
        yield (
            "There is no task_id, so every run counts as a separate task. If tasks were run more "
            "than once, the intervals are too narrow: add that column."
        )
    elif "task_id" in runs and runs["task_id"].hasnans:
        yield (
            f"{runs['task_id'].isna().sum():,} runs have no task_id, and each counts as a separate "
            "task. If they repeat the row above, fill the ids in, or the intervals are too narrow."
        )
    if runs["length"].isna().all():
        yield (
            "The runs have no lengths, so there are no horizons. Give a table of them with "
            "--lengths FILE, or name their column with --column length=HEADER."
        )
    agents = runs["agent"].cat.remove_unused_categories().cat.categories
    folded = agents.str.normalize("NFKC").str.casefold().str.rstrip(".")
    alike = agents[folded.duplicated(keep=False)]
    if len(alike):
        yield f"These names are nearly alike, and count as different agents: {', '.join(alike)}."


def about_agent(runs: pd.DataFrame, has_seeds: bool) -> Iterator[str]:
    """Notes on one agent's runs. ``has_seeds`` is whether the table had a column of them."""
    lacks_length = runs["length"].isna()
    if lacks_length.any() and not lacks_length.all():
        yield (
            f"{_share(lacks_length)} have no length. They count in the success rate, but not in "
            "the horizons."
        )
    replays = _exact_replays(runs) if has_seeds else 0
    if replays:
        yield (
            f"{replays:,} runs have the task and the seed of another, and its outcome too. They "
            "count as repeats. If they are copies, delete them, or give the table a run_id."
        )


def _share(marked: pd.Series) -> str:
    """How many runs are marked, in words such as "3 of 40 runs"."""
    return f"{marked.sum():,} of {len(marked):,} runs"


def _task_numbers(runs: pd.DataFrame) -> np.ndarray:
    """Number the tasks in a way that doesn't depend on the order of the rows.

    Resampling deals clusters into groups by their numbers. If runs that name no task were numbered
    by row, a table sorted by outcome would give groups that are too alike.
    """
    if {"task_id", "family", "seed"} & set(runs.columns):
        return tasks(runs)
    # Rank the runs by a hash of their content. Equal rows differ in their occurrence.
    content = runs.drop(columns=list(LISTS), errors="ignore")
    numeric = content.select_dtypes("number").columns
    content = content.astype(dict.fromkeys(numeric, float))
    row_hash = pd.util.hash_pandas_object(content, index=False)
    occurrence = row_hash.groupby(row_hash).cumcount().to_numpy(np.uint64)
    shuffled = pd.util.hash_array(row_hash.to_numpy() + occurrence, categorize=False)
    return shuffled.argsort().argsort().astype(np.int32)


def _exact_replays(runs: pd.DataFrame) -> int:
    """Count the runs that repeat another's task, training and seed, and so may be copies.

    It is 0 if any such repeat has another outcome, since the seed then doesn't fix the outcome.
    """
    episode = same_task(runs)
    for name in ("train_steps", "train_seed", "seed"):
        if name in runs and episode.max() + 1 < len(runs):
            value = codes(runs[name]) + 1
            if name != "seed":  # Runs with no seed all differ, and those with no training don't.
                value[runs[name].isna().to_numpy()] = 0
            episode = pairs(episode, value)
    episodes = int(episode.max()) + 1
    if episodes == len(runs):
        return 0
    outcomes = pairs(episode, codes(runs["success"].fillna(-1)))
    return len(runs) - episodes if outcomes.max() + 1 == episodes else 0
