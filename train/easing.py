"""Parts of a mixture that ease an env's memory task, and never ask for more than the env does."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..agents.recipe import Recipe
from ..envs.chain.settings import Settings
from ..runner.config import EnvConfig
from .training_envs import chain_settings, training_configs

_SIZES = ("facts", "age", "depth", "length")
"""The settings that bound a recall's load, age and depth."""
_HARMLESS = ("observed", "recall_share")


def capped(changes: Mapping[str, Any], own: Settings) -> dict[str, Any]:
    """The changes, with no more keys, age, depth or length than the env's ``own`` settings have."""
    part = dict(changes)
    for name, most in _greatest(own).items():
        size = part.get(name)
        if isinstance(size, int):
            part[name] = min(size, most)
        elif size is not None:  # A range.
            part[name] = type(size)(min(end, most) for end in size)
    return part


def with_capped_stages(recipe: Recipe, own: Settings) -> Recipe:
    """The recipe with each stage's mixture ``capped``."""
    stages = []
    for stage in recipe.stages:
        parts = [capped(changes, own) for changes in stage["mixture"]]
        stages.append(stage | {"mixture": parts})
    return replace(recipe, stages=tuple(stages))


def only_eases(recipe: Recipe, config: EnvConfig) -> bool:
    """Whether the recipe has a mixture, and no part asks for older, deeper or more facts."""
    if recipe.stages or not recipe.mixture or config.traits.family != "chain":
        return False
    changed = {name for changes in recipe.mixture for name in changes}
    if not changed <= {*_SIZES, *_HARMLESS}:
        return False
    own = _greatest(chain_settings(config))
    for part in training_configs(recipe, config):
        sizes = _greatest(chain_settings(part))
        if any(sizes[name] > most for name, most in own.items()):
            return False
    return True


def _greatest(settings: Settings) -> dict[str, int]:
    """Each size that is set, or the top of its range."""
    greatest = {}
    for name in _SIZES:
        size = getattr(settings, name)
        if size is not None:
            greatest[name] = size if isinstance(size, int) else size[1]
    return greatest
