"""From the flags of ``longtask train`` to a run's settings. It loads slowly, so import it late."""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

from ..agents.recipe import Recipe
from ..core.errors import LongTaskError
from ..core.identity import Identity, differences
from ..core.keywords import parse_settings
from ..core.runs import RunFolder
from ..core.secrets import holds_blank
from ..core.trained import check_trusted, is_retired, references_in
from ..runner.config import EnvConfig
from ..train.recipe_files import RecipeFile, recipe_text
from ..train.recipes import RECIPES, agent_name, file_recipe, find_recipe, preset_for, recipe_for
from ..train.training import describe
from ..train.training_envs import check_preset_fits
from .env_flags import env_from


def _env_and_hyper(args: argparse.Namespace, base: EnvConfig) -> tuple[EnvConfig, dict[str, Any]]:
    """The env and the changes to the recipe that the flags ask for, on top of ``base``.

    ``practice`` may be given as the env's setting, but belongs to training and to no checkpoint.
    """
    config = env_from(args, base)
    hyper = parse_settings(args.hyper)
    if "steps" in hyper and args.steps is not None:
        raise LongTaskError("give the steps once: with --steps or with --hyper")
    if "practice" in config.settings and config.traits.family == "chain":
        if "practice" in hyper:
            raise LongTaskError("give practice once: with --set or with --hyper")
        settings = dict(config.settings)
        hyper["practice"] = settings.pop("practice")
        config = dataclasses.replace(config, settings=settings)
    if args.memory is not None:
        if "memory" in hyper:
            raise LongTaskError("give the memory model once: with --memory or with --hyper")
        hyper["memory"] = args.memory
    return config, hyper


def new_settings(args: argparse.Namespace) -> dict[str, Any]:
    """The settings of a run that begins now, by a preset or by a recipe file."""
    file = _recipe_file(args)
    if file is not None:
        return _new_settings_by_file(args, file)
    preset = args.preset or "default"
    has_memory = args.memory is not None or "memory" in parse_settings(args.hyper)
    algo = args.algo or ("fast-ppo" if has_memory or preset not in RECIPES["ppo"] else "ppo")
    config, hyper = _env_and_hyper(args, EnvConfig(find_recipe(algo, preset).env))
    memory = hyper.pop("memory", None)
    preset = preset_for(algo, preset, config)
    recipe = recipe_for(algo, preset, memory, config).with_hyper(hyper)
    if "mixture" not in hyper:
        check_preset_fits(preset, recipe, config, is_own_practice="practice" in hyper)
    seed = args.seed[0] if args.seed else 0
    settings = describe(algo, preset, recipe, config, seed, args.steps, given=hyper)
    return settings | {"agent": agent_name(algo, preset, recipe, hyper), "hyper": hyper}


def _new_settings_by_file(args: argparse.Namespace, file: RecipeFile) -> dict[str, Any]:
    algo = args.algo or file.algo
    usual_env = find_recipe(algo, "default").env
    config, hyper = _env_and_hyper(args, EnvConfig(file.env or usual_env))
    recipe = file_recipe(file, algo, config.traits, hyper)
    hyper.pop("memory", None)
    # A file's sizes shrink as a preset's do, but only in a run of another length than its own.
    has_other_length = args.steps is not None or "steps" in hyper
    given = set(hyper) if has_other_length else set(hyper) | file.keys
    seed = args.seed[0] if args.seed else 0
    settings = describe(algo, file.name, recipe, config, seed, args.steps, given)
    name = agent_name(algo, file.name, recipe, hyper)
    return settings | {"agent": name, "hyper": hyper, "recipe_file": file.values}


def _recipe_file(args: argparse.Namespace) -> RecipeFile | None:
    return None if args.recipe is None else RecipeFile.read(args.recipe.expanduser())


def shown_recipe(settings: dict[str, Any]) -> str:
    """The run's recipe, as the text of a file for ``--recipe``."""
    recipe = Recipe.from_json(settings["recipe"])
    return recipe_text(settings["algo"], settings["world"]["env"], recipe)


def stored_settings(args: argparse.Namespace, out: Path) -> dict[str, Any]:
    """The run's own settings, with any flags on top, so that a conflict is refused."""
    folder = RunFolder.open(out)
    with folder.fields():
        _check_resumable(folder)
        stored = folder.settings
        recipe = Recipe.from_json(stored["recipe"])

        # What the user names again is trusted. Check before the env is made, which imports it.
        named = [args.env, args.success, args.memory, *parse_settings(args.hyper).values()]
        named += references_in(parse_settings(args.set))
        file = _recipe_file(args)
        if file is not None:
            _check_same_file(file, folder)
            named += references_in(file.values)
        check_trusted(folder, named, args.trust)

        config, hyper = _env_and_hyper(args, EnvConfig(**stored["world"]))
        wanted = recipe.with_hyper(hyper)
        conflicts = differences(Identity.of(recipe.to_json()), Identity.of(wanted.to_json()))
        if conflicts:
            raise LongTaskError(
                f"{out} holds another run, which differs from this one in {conflicts[0]}. "
                "Leave that out to go on from it, or choose another --out"
            )

        preset = stored["preset"]
        if args.preset not in (None, preset):
            preset = preset_for(stored["algo"], args.preset, config)
        settings = stored | {
            "algo": args.algo or stored["algo"],
            "preset": preset,
            "seed": stored["seed"],
            "episodes": stored["episodes"],
            "world": config.to_json(),
        }
        if file is not None:
            settings["recipe"] = file.with_secrets(stored["recipe"])
        if "mixture" in hyper:  # It is the stored one, but with its secrets.
            settings["recipe"] = settings["recipe"] | {"mixture": wanted.mixture}
    if holds_blank([settings["world"], settings["recipe"]]):
        raise LongTaskError(
            f"{out} doesn't keep the secrets in its settings. Give them again, as at first"
        )
    return settings


def _check_same_file(file: RecipeFile, folder: RunFolder) -> None:
    """Refuse to resume a run by a recipe file other than the one that it began with."""
    fix = "Leave out --recipe to go on by the run's own recipe, or choose another --out"
    if "recipe_file" not in folder.settings:
        preset = folder.settings["preset"]
        raise LongTaskError(f"{folder.path} trains by the preset {preset!r}, not by a file. {fix}")
    changes = file.changes_from(folder.settings["recipe_file"])
    if changes:
        raise LongTaskError(
            f"{folder.path} began with a recipe that differs from {file.name} in {changes[0]}. "
            + fix
        )


def _check_resumable(folder: RunFolder) -> None:
    command = folder.manifest["command"]
    if command != "train":
        reason = f"was written by `longtask {command}`"
    elif folder.manifest.get("monitor"):
        reason = "was written by a Monitor, and has no model"
    elif is_retired(folder):
        reason = "holds a network that was built for its task, which plays but no longer trains"
    else:
        return
    raise LongTaskError(f"{folder.path} {reason}. Choose another --out")
