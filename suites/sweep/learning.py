"""The agents that a sweep trains, and the checkpoints at which they are played."""

from typing import Any

from ...agents.recipe import Recipe
from ...agents.stages import stages_of, whole_rollouts
from ...core.errors import LongTaskError
from ...runner.config import EnvConfig
from ...train.recipes import preset_for, recipe_for
from ...train.training import describe


def plan_training(
    algo: str, world: EnvConfig, steps: int, checkpoints: int, seed: int
) -> dict[str, Any]:
    """A training run's settings. Its ``keep`` lists step counts, evenly spaced from 0."""
    preset = preset_for(algo, "default", world)
    recipe = recipe_for(algo, preset, None, world)
    settings = describe(algo, preset, recipe, world, seed, steps)
    recipe = Recipe.from_json(settings["recipe"])
    rollout_size = max(stage.recipe.rollout_size for stage in stages_of(recipe))
    rollouts_apart = steps // rollout_size // checkpoints
    if not rollouts_apart:
        raise LongTaskError(f"{steps:,} steps are too few for {checkpoints} checkpoints. Add steps")
    counts = [number * rollouts_apart * rollout_size for number in range(checkpoints + 1)]
    return settings | {"keep": [whole_rollouts(recipe, count) for count in counts]}
