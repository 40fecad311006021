"""How each learned agent is trained, as data. A run stores its recipe in ``run.json``."""

from dataclasses import dataclass, field, replace
from typing import Any

from ..core.errors import LongTaskError, unknown


@dataclass(frozen=True)
class Recipe:
    """A pair is (first, last): the value moves from one to the other over the run."""

    model: str = "PPO"
    env: str = "LongTask-v0"
    """The world to train on when none is named."""
    steps: int = 10_000_000
    num_envs: int = 256
    rollout: int = 32
    """Steps of each env between two updates."""
    batch: int = 1024
    epochs: int = 2
    """Passes over a rollout, or for DQN the gradient steps after one."""
    layers: tuple[int, ...] = (64, 64)
    learning_rate: tuple[float, float] = (3e-3, 0.0)
    exploration: tuple[float, float] = (0.05, 0.0)
    """The entropy bonus, or for DQN the chance of a random action."""
    horizon: tuple[float, float] = (100, 300)
    """1 / (1 - gamma), in actions. A short one stops stalling; a long one makes care pay."""
    credit: tuple[float, float] = (10, 15)
    """1 / (1 - GAE's lambda), in actions."""
    lengths: tuple[float, float] = (1 / 32, 1)
    """The range of training lengths, over the evaluated length. Careers ignore it."""
    reward_scale: float = 1.0
    """Multiplies rewards in training, to lift small costs above the noise of the critic."""
    action_cost: float = 0.0
    """Taken off each reward in training, so that Q-learning can tell a stall from progress."""
    frames: int = 1
    lstm: int = 0
    notebook: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    """Other arguments of the model."""


_MEMORY = Recipe(env="LongTaskCareer-v0", reward_scale=10, horizon=(100, 100))

RECIPES: dict[str, dict[str, Recipe]] = {
    "ppo": {
        "default": Recipe(),
        "tuned": Recipe(
            model="MaskablePPO",
            steps=16_000_000,
            rollout=64,
            batch=2048,
            layers=(128, 128),
            learning_rate=(2.7e-3, 0.0),
            exploration=(0.025, 0.0),
            horizon=(200, 2900),
            credit=(10, 36),
            lengths=(1 / 16, 2),
        ),
    },
    "maskable-ppo": {"default": Recipe(model="MaskablePPO", steps=4_000_000, horizon=(200, 500))},
    "dqn": {
        "default": Recipe(
            model="DQN",
            steps=5_000_000,
            rollout=4,
            batch=512,
            epochs=4,
            learning_rate=(2e-3, 0.0),
            exploration=(0.15, 0.01),
            horizon=(30, 30),
            action_cost=0.001,
            options={
                "buffer_size": 100_000,
                "learning_starts": 0,
                "n_steps": 20,
                "target_update_interval": 32_768,
            },
        )
    },
    "recurrent-ppo": {
        "default": replace(
            _MEMORY,
            model="RecurrentPPO",
            steps=1_000_000,
            layers=(64,),
            lstm=16,
            learning_rate=(5e-3, 1e-3),
            exploration=(0.08, 0.0),
            credit=(15, 8),
        )
    },
    "framestack-ppo": {
        "default": replace(
            _MEMORY,
            env="LongTaskRecall-v0",
            steps=4_000_000,
            num_envs=128,
            frames=5,
            exploration=(0.03, 0.0),
            horizon=(60, 60),
            credit=(20, 20),
        )
    },
    "notebook-ppo": {
        "default": replace(
            _MEMORY,
            steps=3_000_000,
            notebook=True,
            learning_rate=(3e-3, 5e-4),
            exploration=(0.06, 0.0),
            horizon=(200, 200),
            credit=(30, 30),
        )
    },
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
