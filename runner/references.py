"""What a report sets beside an agent: built-in agents in the same env, and a career's control."""

from typing import Any

from ..agents import make_agent
from ..analysis.estimators.summary import summarise
from .config import EnvConfig
from .plan import EvaluationPlan, play

_REFERENCE_STEPS = 200_000
_FEWEST_EPISODES = 20
_MOST_EPISODES = 4096
_LONGEST = 2000
"""Steps in an episode. Beyond it, playing the references would take far longer than the run."""


def control_of(config: EnvConfig) -> EnvConfig | None:
    """The same career with a new workplace for every task, if this is a career and isn't that."""
    is_career = config.career.tasks and not config.career.control
    return config.with_settings(control=True) if is_career else None


def twin_of(config: EnvConfig) -> EnvConfig | None:
    """The same tasks with nothing to remember, if the env has such a setting."""
    return config.with_settings(**config.traits.twin) if config.traits.twin else None


def references(config: EnvConfig, seed: int) -> dict[str, Any]:
    """The hazards of the built-in agents that the env names, and its floor."""
    traits = config.traits
    if config.measures_latency or not traits.lengths:
        return {}  # The wall clock would make them differ from run to run.
    config = config.with_settings(notebook=False)
    steps = traits.lengths[1] * (config.career.tasks or 1)
    episodes = min(max(_REFERENCE_STEPS // steps, _FEWEST_EPISODES), _MOST_EPISODES)
    plan = EvaluationPlan(episodes, seed=seed)
    hazards = {}
    if steps <= _LONGEST:
        for name in traits.references:
            records = play(make_agent(name, config.make()), config, plan)
            hazards[name] = summarise([records])["hazard"]
    return hazards | {"floor": traits.floor}
