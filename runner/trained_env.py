"""The env in which a run folder's agent is played, unless the user names another."""

from typing import Any

from ..core.errors import LongTaskError
from ..core.runs import RunFolder
from ..core.secrets import holds_blank
from ..core.trained import check_trusted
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
        return EnvConfig(**kept | given | {"settings": kept["settings"] | given_settings})


def _with_world(run: RunFolder, world: dict[str, Any]) -> RunFolder:
    return RunFolder(run.path, run.manifest | {"settings": {"world": world}})
