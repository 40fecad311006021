"""The presets: each algorithm's recipes, and how one is fitted to an env and a run."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from importlib import resources
from typing import Any

from ..agents.recipe import Recipe
from ..agents.stages import own_recipe, with_stages, written_stages
from ..core.errors import LongTaskError, unknown
from ..core.secrets import blank
from ..core.trained import FAST
from ..core.traits import Traits
from ..runner.config import EnvConfig
from .easing import with_capped_stages
from .recipe_files import RecipeFile
from .suiting import suited_preset
from .table_preset import TABLE, fitted
from .training_envs import chain_settings

_FEWEST_UPDATES = 8


def _discounts(first_horizon: float, last_horizon: float) -> tuple[float, float]:
    """The values of ``gamma`` or ``gae_lambda`` that look this many actions ahead."""
    return 1 - 1 / first_horizon, 1 - 1 / last_horizon


_FAST = Recipe(
    FAST,
    n_envs=512,
    n_steps=64,
    batch_size=2048,
    n_epochs=1,
    ent_coef=(0.035, -0.005),
    gamma=_discounts(200, 2900),
    gae_lambda=_discounts(10, 36),
    lengths=(1 / 16, 2),
    action_cost=0.0005,
    checkpoint_share=0.25,
)
# A dry run pays only at a trap that can't be undone. Where those are rare, it may never be learned.
# The same goes for thinking before a step that can be checked, which pays only in a blind spot.
_RISKY = {"kinds": 32, "trap_kinds": 4, "irreversible_share": 0.7, "blind_share": 0.2}
_FAST_DEFAULT = replace(
    _FAST,
    steps=6_000_000,
    ent_coef=(0.04, -0.005),
    gamma=_discounts(200, 1500),
    mixture=({}, _RISKY),
    greedy=(-0.5, 0.5),
)
_UNCHECKABLE = {"asks": 0, "trap_kinds": 0, "blind_share": 1.0, "clarity": (0.33, 0.7)}
_GENERAL_MIXTURE = (
    {"asks": 0, "trap_kinds": 6, "irreversible_share": 0.05, "length": (2, 48)},
    {"noise": "medium", "irreversible_share": 0.6},
    # Paid by the step, a short task isn't worth much thought. Paid for success, a long one isn't.
    _UNCHECKABLE | {"reward": "success", "irreversible_share": 0.4, "length": (1, 48)},
    _UNCHECKABLE | {"irreversible_share": 0.4, "length": (48, 512)},
    {"deadline": 4},
    {"deadline": 4, "length": (1, 8)},
)

_MEMORY = replace(
    _FAST,
    env="LongTaskMemoryEasy-v0",
    steps=2_000_000,
    n_envs=128,
    n_steps=32,
    batch_size=512,
    layers=(64,),
    critic_layers=(32,),
    features=("leader", "lead"),
    learning_rate=(6e-3, 2e-3),
    # With less, a model settles on the last option shown and never tries the right one.
    ent_coef=(0.45, 0.35),
    gamma=(0.0, 0.0),  # Practice pays at once, so later rewards are only noise.
    gae_lambda=(0.0, 0.0),
    lengths=(1, 1),
    reward_scale=10,
    action_cost=0.0,
    practice=True,
)


def _shipped(name: str) -> Recipe:
    """A preset that is written as a recipe file."""
    file = RecipeFile.read(resources.files(__package__) / "presets" / f"{name}.yaml")
    return file.recipe(replace(_FAST_DEFAULT, mixture=()))


RECIPES: dict[str, dict[str, Recipe]] = {
    "ppo": {
        "default": Recipe(),
        "tuned": Recipe(
            model="MaskablePPO",
            steps=16_000_000,
            n_steps=64,
            batch_size=2048,
            net_arch=(128, 128),
            learning_rate=(2.7e-3, 0.0),
            ent_coef=(0.025, 0.0),
            gamma=_discounts(200, 2900),
            gae_lambda=_discounts(10, 36),
            lengths=(1 / 16, 2),
        ),
    },
    "fast-ppo": {
        "default": _FAST_DEFAULT,
        "tuned": replace(
            _FAST_DEFAULT,
            steps=9_000_000,
            gamma=_discounts(200, 2900),
            lengths=(1 / 16, 8),
            mixture=({"blind_share": 0.1}, _RISKY),
        ),
        "scored": replace(_FAST_DEFAULT, mixture=(), lengths=(1, 1), action_cost=0.0),
        "whole-task": _shipped("whole-task"),
        "hurried": _shipped("hurried"),
        "general": replace(
            _FAST,
            steps=14_000_000,
            gamma=_discounts(200, 2000),
            mixture=_GENERAL_MIXTURE,
            warm_up=0.25,
        ),
        "memory": _MEMORY,
        TABLE: replace(
            _MEMORY,
            env="LongTaskMemoryMedium-v0",
            steps=4_005_888,  # The fewest whole rollouts that make four million.
            n_envs=256,
            batch_size=2048,
            critic_layers=(16,),
            ent_coef=(0.35, 0.15),
        ),
    },
    "maskable-ppo": {
        "default": Recipe(model="MaskablePPO", steps=4_000_000, gamma=_discounts(200, 500)),
    },
    "dqn": {
        "default": Recipe(
            model="DQN",
            steps=5_000_000,
            n_steps=20,
            batch_size=512,
            learning_rate=(2e-3, 0.0),
            gamma=_discounts(30, 30),
            max_grad_norm=10,
            action_cost=0.001,
        ),
    },
    "recurrent-ppo": {
        "default": Recipe(
            model="RecurrentPPO",
            env="LongTaskCareer-v0",
            steps=1_000_000,
            net_arch=(64,),
            learning_rate=(5e-3, 1e-3),
            ent_coef=(0.08, 0.0),
            gamma=_discounts(100, 100),
            gae_lambda=_discounts(15, 8),
            reward_scale=10,
        ),
    },
    "framestack-ppo": {
        "default": Recipe(
            env="LongTaskRecall-v0",
            steps=4_000_000,
            n_envs=128,
            n_stack=5,
            ent_coef=(0.03, 0.0),
            gamma=_discounts(60, 60),
            gae_lambda=_discounts(20, 20),
            reward_scale=10,
        ),
    },
}

# An env that steps in Python gives fewer steps, so each is used more.
_OTHER_ENV_STEPS = 200_000
_PPO_ON_OTHER_ENVS: dict[str, Any] = {
    "n_envs": 32,
    "n_steps": 32,
    "batch_size": 256,
    "n_epochs": 4,
    "learning_rate": (2e-3, 0.0),
    "ent_coef": (0.01, 0.0),
    "gamma": (0.99, 0.99),
    "gae_lambda": (0.9, 0.9),
    "greedy": (0.0, 0.0),
}


def preset_for(algo: str, preset: str, config: EnvConfig) -> str:
    """The preset that a name stands for on this env. ``fast-ppo``'s default is one that suits."""
    if algo == "fast-ppo" and preset == "default" and config.traits.family == "chain":
        return suited_preset(config)
    return preset


def recipe_for(algo: str, preset: str, memory: str | None, config: EnvConfig) -> Recipe:
    """The recipe to train on this env by: that of ``preset_for``, fitted to the env."""
    preset = preset_for(algo, preset, config)
    recipe = find_recipe(algo, preset, memory, config.traits)
    if preset == TABLE:
        return fitted(recipe, config)
    if preset == "whole-task":
        return with_capped_stages(recipe, chain_settings(config))
    return recipe


def file_recipe(file: RecipeFile, algo: str, traits: Traits, hyper: Mapping[str, Any]) -> Recipe:
    """A file's recipe, with ``hyper`` on top.

    What both leave out is as in the default preset, but for its mixture.
    """
    base = replace(find_recipe(algo, "default", None, traits), mixture=())
    memory = hyper.get("memory", file.values.get("memory"))
    if memory not in (None, "none"):
        base = _with_features_for_memory(base)
    return file.recipe(base).with_hyper(hyper)


def find_recipe(
    algo: str, preset: str, memory: str | None = None, traits: Traits | None = None
) -> Recipe:
    """The preset of this very name, with this memory model, for an env with these traits."""
    _check_preset(algo, preset)
    is_other_env = traits is not None and traits.family != "chain"
    recipe = RECIPES[algo][preset]

    if memory is not None and memory != "none":
        if recipe.model != FAST:
            raise LongTaskError(f"--memory is for --algo fast-ppo, not {algo}")
        recipe = recipe.with_hyper({"memory": str(memory)})
        if preset not in ("memory", TABLE, "whole-task"):
            recipe = _with_features_for_memory(recipe)

    if is_other_env:
        return _for_other_env(recipe, algo, preset)
    twin = None if traits is None else traits.twin
    if preset == "memory" and twin:  # One env in eight plays the twin, so that it is no novelty.
        unchanged_parts: list[dict[str, Any]] = [{}] * 7
        return replace(recipe, mixture=(*unchanged_parts, dict(twin)))
    return recipe


def _with_features_for_memory(recipe: Recipe) -> Recipe:
    """A memory can learn from what came of an action only if it sees that action and its kind."""
    return replace(recipe, features=(*recipe.features, "kind", "last_action"))


def _check_preset(algo: str, preset: str) -> None:
    if algo not in RECIPES:
        raise unknown("algorithm", algo, RECIPES)
    if preset in RECIPES[algo]:
        return
    owners = [name for name, presets in RECIPES.items() if preset in presets]
    if owners:
        raise LongTaskError(f"the preset {preset!r} is for --algo {' or '.join(owners)}")
    raise unknown("preset", preset, RECIPES[algo])


def _for_other_env(recipe: Recipe, algo: str, preset: str) -> Recipe:
    """Adapt a recipe to an env that isn't the chain: no reward shaping, practice or mixture."""
    if (recipe.mixture or recipe.stages or preset == TABLE) and preset != "default":
        raise LongTaskError(f"{algo}'s {preset} preset is for longtask's own ids. Leave it out")
    recipe = replace(recipe, action_cost=0.0, reward_scale=1.0, practice=False, mixture=())
    if preset != "default":
        return recipe
    recipe = replace(recipe, steps=_OTHER_ENV_STEPS)
    return recipe if recipe.model == "DQN" else replace(recipe, **_PPO_ON_OTHER_ENVS)


def agent_name(algo: str, preset: str, recipe: Recipe, hyper: Mapping[str, Any]) -> str:
    """The agent's name in a run's records, such as "fast-ppo (tuned, gru, n_envs=64)".

    ``preset`` may be the name of a recipe file.
    """
    parts = []
    is_file = preset not in RECIPES[algo]
    if is_file or (recipe.model == FAST and preset != "default"):
        parts.append(preset)
    if recipe.memory != "none":
        parts.append(blank(recipe.memory))
    shown = blank(hyper)
    parts += [f"{name}={shown[name]}" for name in sorted(shown)]
    return f"{algo} ({', '.join(parts)})" if parts else algo


def fit_to_steps(recipe: Recipe, steps: int, given: Collection[str] = ()) -> Recipe:
    """Shrink a preset's sizes for a short run, so that it has several updates.

    The values that the user has ``given``, by name, stay as they are.
    """
    if not recipe.stages:
        return _shrunk(recipe, steps, given)
    scaled = recipe.with_hyper({"steps": steps})
    stages = written_stages(scaled)
    for place, stage in enumerate(stages, 1):
        own = own_recipe(scaled, stage)
        shrunk = _shrunk(own, stage["steps"], given, f"stage {place} ({stage['name']})")
        for name in ("n_envs", "n_steps", "batch_size"):
            if getattr(shrunk, name) != getattr(own, name):
                stage[name] = getattr(shrunk, name)
    return with_stages(scaled, stages)


def _shrunk(recipe: Recipe, steps: int, given: Collection[str], stage: str | None = None) -> Recipe:
    """``fit_to_steps`` for a run without stages, or for the ``stage`` of this title."""
    recipe = replace(recipe, steps=steps)
    if "n_envs" not in given:
        while recipe.n_envs > 1 and _FEWEST_UPDATES * recipe.rollout_size > steps:
            recipe = replace(recipe, n_envs=recipe.n_envs // 2)
    if recipe.rollout_size > steps and recipe.rollout_name not in given:
        shorter: dict[str, Any] = {recipe.rollout_name: max(steps // recipe.n_envs, 1)}
        recipe = replace(recipe, **shorter)
    if recipe.rollout_size > steps:
        fix = "Give it more steps" if stage else f"Give --steps {recipe.rollout_size} or more"
        raise LongTaskError(
            f"one rollout, n_envs times {recipe.rollout_name}, has {recipe.rollout_size:,} steps, "
            f"and {stage or 'the run'} only {steps:,}. {fix}"
        )
    if "n_envs" in given:
        _check_enough_envs(recipe, is_own_mixture="mixture" in given)
    if "batch_size" not in given:
        recipe = replace(recipe, batch_size=min(recipe.batch_size, max(recipe.rollout_size, 2)))
    return recipe


def _check_enough_envs(recipe: Recipe, is_own_mixture: bool) -> None:
    """With fewer envs than parts, only a mixture's first parts are played.

    Refuse that if it loses a part that the user wrote, or the unchanged env itself.
    """
    played = recipe.mixture[: recipe.n_envs]
    lost = [changes for changes in recipe.mixture if changes not in played]
    if {} in lost or (lost and is_own_mixture):
        parts = len(recipe.mixture)
        raise LongTaskError(
            f"the mixture has {parts} parts, so n_envs={recipe.n_envs} would leave some unplayed. "
            f'Give n_envs={parts} or more, or train on the env alone with --hyper "mixture=()"'
        )
