"""How each learned agent is trained, as data. A run stores its recipe in ``run.json``."""

from dataclasses import dataclass, field, replace
from typing import Any

from ..core.errors import LongTaskError, unknown


@dataclass(frozen=True)
class Recipe:
    """Pairs are (first, last): the value moves in a straight line over the run."""

    model: str = "PPO"
    env: str = "LongTask-v0"
    """The world to train on when none is named."""
    steps: int = 6_000_000
    num_envs: int = 512
    rollout: int = 32
    """Steps of each env between two updates."""
    batch: int = 2048
    layers: tuple[int, ...] = (64, 64)
    learning_rate: tuple[float, float] = (3e-3, 0.0)
    exploration: tuple[float, float] = (0.01, 0.01)
    """The entropy bonus, or for DQN the chance of a random action."""
    shortest: int = 2
    """Train on lengths from this up to the evaluated one. Careers and recall use that one alone."""
    frames: int = 1
    lstm: int = 0
    notebook: bool = False
    options: dict[str, Any] = field(
        default_factory=lambda: {"n_epochs": 4, "gamma": 0.998, "gae_lambda": 0.9}
    )
    """Other arguments of the model."""


_PPO = Recipe()
_MEMORY = replace(_PPO, env="LongTaskCareer-v0", steps=3_000_000)

RECIPES: dict[str, dict[str, Recipe]] = {
    "ppo": {"default": _PPO, "tuned": _PPO},
    "maskable-ppo": {"default": replace(_PPO, model="MaskablePPO")},
    "dqn": {
        "default": Recipe(
            model="DQN",
            steps=3_000_000,
            num_envs=256,
            rollout=4,
            batch=512,
            learning_rate=(2e-3, 0.0),
            exploration=(0.1, 0.01),
            options={
                "gamma": 0.99,
                "gradient_steps": 4,
                "buffer_size": 200_000,
                "learning_starts": 0,
                "target_update_interval": 16_384,
            },
        )
    },
    "recurrent-ppo": {"default": replace(_MEMORY, model="RecurrentPPO", lstm=64)},
    "framestack-ppo": {"default": replace(_MEMORY, env="LongTaskRecall-v0", frames=8)},
    "notebook-ppo": {"default": replace(_MEMORY, notebook=True)},
}


def find_recipe(algo: str, preset: str) -> Recipe:
    if algo not in RECIPES:
        raise unknown("algorithm", algo, RECIPES)
    if preset not in RECIPES[algo]:
        if owners := [name for name, presets in RECIPES.items() if preset in presets]:
            raise LongTaskError(f"the preset {preset!r} is for --algo {' or '.join(owners)}")
        raise unknown("preset", preset, RECIPES[algo])
    return RECIPES[algo][preset]


def fit_to_steps(recipe: Recipe, steps: int) -> Recipe:
    """Shrink the batch of envs for a short run, so that it has several updates."""
    num_envs = recipe.num_envs
    while num_envs > 1 and 8 * num_envs * recipe.rollout > steps:
        num_envs //= 2
    rollout = min(recipe.rollout, steps)
    batch = min(recipe.batch, num_envs * rollout)
    return replace(recipe, steps=steps, num_envs=num_envs, rollout=rollout, batch=batch)
