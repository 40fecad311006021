"""The env that a run folder's agent trained on. It is played there unless another is named."""

from typing import Any

import pyarrow.compute as pc

from ..analysis.estimators.account import RECALL_SCALES
from ..core.errors import LongTaskError
from ..core.runs import RunFolder
from ..core.secrets import blank, holds_blank
from ..core.trained import TRAINED, check_trusted, migrated_recipe
from .config import EnvConfig
from .sources import run_behind


def env_for(agent: object, given: dict[str, Any], trust: bool = False) -> EnvConfig:
    """The env that a user has described. The rest is as in training, if the agent is a run's.

    Args:
        agent: An agent or its name.
        given: Fields of ``EnvConfig``. Naming ``env`` leaves the run's out altogether.
        trust: Whether to import modules that only the run's folder names.
    """
    run = run_behind(agent) if isinstance(agent, str) and "env" not in given else None
    if run is None or run.manifest["command"] != "train" or "world" not in run.settings:
        return EnvConfig(**given)

    # Keep what the user hasn't given. It must be trusted, and must lack no secret.
    given_settings = given.get("settings", {})
    with run.fields():
        world = run.settings["world"]
        kept = {name: value for name, value in world.items() if name not in given}
        kept["settings"] = {
            name: value for name, value in world["settings"].items() if name not in given_settings
        }
        check_trusted(_with_world(run, kept), trust=trust, parts=["world"])
        for name, value in kept["settings"].items():
            if holds_blank(value):
                raise LongTaskError(
                    f"{run.path} trained with a secret in {name}, which it doesn't hold. "
                    f"Give it with --set {name}=VALUE"
                )
        fields = kept | given
        fields["settings"] = kept["settings"] | given_settings
        return EnvConfig(**fields)


def where_training_ended(run: RunFolder, config: EnvConfig) -> dict[str, int]:
    """The greatest age, load and depth that the run's checkpoints met in the env of its training.

    It is empty if ``config`` is that env, or if training had envs that may have gone further.
    """
    if run.manifest["command"] != "train" or run.settings.get("world") == blank(config.to_json()):
        return {}
    with run.fields():
        recipe = migrated_recipe(run.settings.get("recipe") or {})
        if recipe.get("stages"):
            return {}
        changed = {name for changes in recipe.get("mixture", ()) for name in changes}
        has_other_facts = bool(changed - {"observed"})  # The twin has the same ones.
        if has_other_facts and not run.manifest.get("mixture_only_eases"):
            return {}
    records = run.records(list(RECALL_SCALES.values()))
    greatest = {
        TRAINED[scale]: pc.max(pc.list_flatten(records[column])).as_py()
        for scale, column in RECALL_SCALES.items()
        if column in records.column_names
    }
    return {key: value for key, value in greatest.items() if value is not None}


def _with_world(run: RunFolder, world: dict[str, Any]) -> RunFolder:
    return RunFolder(run.path, run.manifest | {"settings": {"world": world}})
