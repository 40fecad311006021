"""The envs that a recipe trains on, which may differ from the one that is scored."""

import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from ..agents.recipe import Recipe
from ..agents.stages import Stage, stages_of
from ..core.errors import LongTaskError
from ..core.yaml_files import within
from ..envs.chain.settings import MAX_FACTS, MAX_LENGTH, Settings
from ..runner.config import EnvConfig
from ..wrappers.features import Encoder

_CONDITIONS = ("noise", "deadline", "latency")
_KEY_ROLES = ("shown", "wanted", "swapped")


def training_configs(recipe: Recipe, config: EnvConfig) -> list[EnvConfig]:
    """The envs to train on, one for each part of the mixture. ``config`` is the evaluated env."""
    if recipe.practice:
        config = config.with_settings(practice=True)
    config = _with_training_lengths(recipe, config)
    configs = []
    for changes in recipe.mixture:
        settings = {name: value for name, value in changes.items() if name not in _CONDITIONS}
        conditions = {name: value for name, value in changes.items() if name in _CONDITIONS}
        configs.append(replace(config.with_settings(**settings), **conditions))
    return configs or [config]


def stage_configs(stage: Stage, scored: EnvConfig) -> list[EnvConfig]:
    """The envs of one stage. An id of its own takes only the success rule from the scored env."""
    config = scored if stage.env is None else EnvConfig(stage.env, success=scored.success)
    return training_configs(stage.recipe, config)


def named_configs(stored_recipe: Mapping[str, Any], scored: EnvConfig) -> list[EnvConfig]:
    """The scored env and those that the stages name: all whose code a run may import."""
    ids = [stage["env"] for stage in stored_recipe.get("stages", ()) if "env" in stage]
    return [scored, *map(EnvConfig, ids)]


def check_stage_envs(recipe: Recipe, scored: EnvConfig) -> None:
    """Refuse a stage whose envs can't be made, or whose spaces differ from the scored env's."""
    if not recipe.stages:
        return
    wanted = _encoder_of(scored)
    for stage in stages_of(recipe):
        with within(stage.title):
            for config in stage_configs(stage, scored):
                _check_same_spaces(_encoder_of(config), wanted, scored.env)


def check_preset_fits(
    preset: str, recipe: Recipe, scored: EnvConfig, is_own_practice: bool = False
) -> None:
    """Refuse a preset whose changes to the env clash with the user's settings.

    The env's own error would tell the user to change a setting that only the preset gave.
    """
    if scored.traits.family != "chain":
        return
    if is_own_practice and recipe.practice:
        scored.with_settings(practice=True).make()  # This clash would be the user's own.
    for stage in stages_of(recipe):
        aids = {"practice": True} if stage.recipe.practice else {}
        for part in stage.recipe.mixture or ({},):
            changes = ", ".join(f"{name}={value}" for name, value in (aids | part).items())
            try:
                (config,) = training_configs(replace(stage.recipe, mixture=(part,)), scored)
                config.make()
            except LongTaskError as error:
                if not changes:
                    raise
                cause, *_ = re.split(r"[;.] ", str(error))  # Its own advice comes after that.
                raise LongTaskError(
                    f"the preset {preset!r} would train on your env with {changes}, which can't "
                    f"be made ({cause}). Give --preset scored, which trains on your env alone"
                ) from None


def network_inputs(recipe: Recipe, scored: EnvConfig) -> list[str]:
    """What a new ``fast-ppo`` network reads: the observation and the recipe's features.

    The keys that no training env uses are left out. Their weights could never learn, and they
    would be most of the work in a small network.
    """
    configs = [config for stage in stages_of(recipe) for config in stage_configs(stage, scored)]
    names = _encoder_of(configs[0]).with_groups(recipe.features)
    if scored.traits.family != "chain":
        return list(names)
    keys = max(chain_settings(config).facts or 0 for config in configs)
    unused = {f"{role}_key_{key}" for role in _KEY_ROLES for key in range(keys, MAX_FACTS)}
    return [name for name in names if name not in unused]


def chain_settings(config: EnvConfig) -> Settings:
    """All the settings of a chain env, those of its id included."""
    chain: Any = config.make().unwrapped
    return chain.settings


def _encoder_of(config: EnvConfig) -> Encoder:
    with closing(config.make()) as env:
        return Encoder(env)


def _check_same_spaces(found: Encoder, wanted: Encoder, scored_id: str) -> None:
    if found.actions != wanted.actions:
        difference = f"its actions are {found.actions}, and those of {scored_id} {wanted.actions}"
    elif len(found.shown) != len(wanted.shown):
        difference = f"it observes {len(found.shown)} values, and {scored_id} {len(wanted.shown)}"
    elif found.shown != wanted.shown:
        difference = f"it observes other values than {scored_id}"
    else:
        return
    raise LongTaskError(
        f"{difference}. One network plays all stages, so they need the spaces of the env that is "
        "scored. Change the stage's env or mixture, or choose another --env"
    )


def _with_training_lengths(recipe: Recipe, config: EnvConfig) -> EnvConfig:
    """A chain of one length trains on a range of them, unless it is a career.

    One with facts does so only in a stage, since short tasks leave out its old facts.
    """
    if config.traits.family != "chain":
        return config
    settings = chain_settings(config)
    shortest, longest = settings.length
    is_stage = recipe.first_step is not None
    if config.career.tasks or shortest < longest or (settings.facts and not is_stage):
        return config
    least = min(settings.gap + 1, longest)  # Shorter tasks would have nothing to recall.
    lengths = [round(longest * share) for share in recipe.lengths]
    clipped = tuple(min(max(length, least), MAX_LENGTH) for length in lengths)
    return config.with_settings(length=clipped)
