"""Agents that were trained several times. Each ``train_seed`` is one draw of the agent."""

from typing import Any

import numpy as np
import pandas as pd

from .clusters import training_seeds
from .hazard import hazard_by
from .intervals import Estimate, probability_of_improvement
from .success import success_by

SEEDS = (
    "Hazard and success rate are interquartile means over {} training seeds, and their intervals "
    "cover the choice of seeds. Curves and fits pool the seeds' tasks."
)


def last_checkpoints(runs: pd.DataFrame) -> pd.DataFrame:
    """Select the runs of each training seed's last checkpoint."""
    steps = runs["train_steps"]
    seed = training_seeds(runs)
    if seed is None:
        return runs[steps == steps.max()]
    steps = steps.fillna(-1)
    return runs[steps == steps.groupby(seed).transform("max")]


def shared_checkpoints(runs: pd.DataFrame) -> pd.DataFrame:
    """Select the checkpoints that every seed has. A mean over fewer would jump where one stops."""
    seed = training_seeds(runs)
    if seed is None:
        return runs
    seeds_there = pd.Series(seed, runs.index).groupby(runs["train_steps"]).transform("nunique")
    return runs[seeds_there == seed.max() + 1]


def unequal_training(last: pd.DataFrame) -> str | None:
    """A note, if the seeds' last checkpoints are at different numbers of training steps."""
    steps = last["train_steps"]
    if steps.nunique() < 2:
        return None
    return (
        f"The seeds were trained for {steps.min():,.0f} to {steps.max():,.0f} steps. Each one's "
        "last checkpoint counts, and the learning curve has only those that all of them share."
    )


def by_seed(runs: pd.DataFrame, by_step: bool) -> pd.DataFrame:
    """A row for each training seed: its success rate and, if ``by_step``, its hazard."""
    table = success_by(runs, "train_seed")
    table = table.rename(columns={"low": "success_rate_low", "high": "success_rate_high"})
    if by_step:
        found = hazard_by(runs, "train_seed")
        table = table.assign(
            hazard=found["hazard"], hazard_low=found["low"], hazard_high=found["high"]
        )
    return table


def improvement(
    names: tuple[str, str], a: pd.DataFrame | None, b: pd.DataFrame | None
) -> dict[str, Any]:
    """The chance that a new training run of one agent beats one of the other, from `by_seed`."""
    unknown = Estimate().or_nan().fields("improvement") | {"improvement_sentence": None}
    if a is None or b is None:
        return unknown
    by_hazard = "hazard" in a and "hazard" in b
    own = _merits(a, by_hazard)
    other = _merits(b, by_hazard)
    if not (len(own) and len(other)):
        return unknown
    found = probability_of_improvement(own, other)
    better = "lower hazard" if by_hazard else "higher success rate"
    sentence = (
        f"A training run of {names[0]} has a {better} than one of {names[1]} with "
        f"probability {found}, from {len(own)} and {len(other)} seeds."
    )
    return found.fields("improvement") | {"improvement_sentence": sentence}


def _merits(seeds: pd.DataFrame, by_hazard: bool) -> np.ndarray:
    """Each seed's success rate or its negated hazard, so that higher is better. NaN is dropped."""
    if not by_hazard:
        return seeds["success_rate"].dropna().to_numpy()
    never_failed = seeds["hazard_high"].notna() & seeds["hazard_low"].isna()
    return -seeds["hazard"].mask(never_failed, 0).dropna().to_numpy()
