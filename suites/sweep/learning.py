"""The agents that a sweep trains, and the checkpoints at which they are played."""

from typing import Any

from ...agents.recipe import Recipe
from ...core.errors import LongTaskError
from ...runner.config import EnvConfig
from ...train.recipes import find_recipe
from ...train.training import describe


def plan_training(
    algo: str, world: EnvConfig, steps: int, checkpoints: int, seed: int
) -> dict[str, Any]:
    """A training run's settings. Its ``keep`` lists step counts, evenly spaced from 0."""
    recipe = find_recipe(algo, "default", traits=world.traits)
    settings = describe(algo, "default", recipe, world, seed, steps)
    rollout_size = Recipe.from_json(settings["recipe"]).rollout_size
    rollouts_apart = steps // rollout_size // checkpoints
    if not rollouts_apart:
        raise LongTaskError(f"{steps:,} steps are too few for {checkpoints} checkpoints. Add steps")
    keep = [number * rollouts_apart * rollout_size for number in range(checkpoints + 1)]
    return settings | {"keep": keep}
