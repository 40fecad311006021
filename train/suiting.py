"""Which of ``fast-ppo``'s presets suits a chain env. That one is its default there."""

import dataclasses

from ..agents import make_agent
from ..core.seeds import MAX_RUN_SEED
from ..runner.config import EnvConfig
from ..runner.plan import EvaluationPlan, play
from .table_preset import KINDS, TABLE
from .training_envs import chain_settings

_TRIAL = EvaluationPlan(100, seed=MAX_RUN_SEED)
_LONGEST_TRIAL = 128
_MOST_LATE = 0.1
"""The share of its tasks on which ``careful`` may run out of time, where there is time for care."""


def suited_preset(config: EnvConfig) -> str:
    """The preset for what this env demands: memory, memory and more, haste, care, or none."""
    if config.career.tasks:
        return "memory" if config.traits.twin else "default"
    if not config.traits.twin:  # With no twin, there is nothing to remember.
        if _is_short_of_time(config):
            return "hurried"
        # Under noise, the default learns to check but thinks too little, and fails in blind spots.
        return "default" if config.noise in (None, "none") else "tuned"
    settings = chain_settings(config)
    has_events = settings.changes_per_minute or settings.requests_per_minute
    has_other_demands = settings.clarity[0] < 1 or settings.trap_kinds or has_events
    if settings.facts and has_other_demands:
        return "whole-task"
    return TABLE if config.env in KINDS else "memory"


def _is_short_of_time(config: EnvConfig) -> bool:
    """Whether an agent that takes every precaution runs out of time.

    It is tried, since the time allowed, a deadline, noise and latency all bear on that.
    """
    config.check_for_evaluation()
    settings = chain_settings(config)
    if config.measures_latency:  # The wall clock mustn't choose the recipe.
        config = dataclasses.replace(config, latency=None)
    if settings.length[1] > _LONGEST_TRIAL and not (settings.facts or settings.gap):
        config = config.with_settings(length=_LONGEST_TRIAL)
    causes = play(make_agent("careful", config.make()), config, _TRIAL)["cause"].to_pylist()
    late = causes.count("timeout") + causes.count("deadline")
    return late > _MOST_LATE * _TRIAL.episodes
