"""What the folder of a training run says of itself, whichever release wrote it.

Nothing here imports torch, loads a pickle or runs any code that the folder names.
"""

import json
import re
import zipfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from .errors import LongTaskError
from .records import part_paths

SB3_MODEL = "model.zip"
WEIGHTS = "model.npz"
MODELS = (SB3_MODEL, WEIGHTS)
"""A run's checkpoint: Stable-Baselines3's archive, or ``fast-ppo``'s plain arrays."""

FAST = "FastPPO"
NOTEBOOK_PPO = "NotebookPPO"
CAREER_LSTM_PPO = "CareerLstmPPO"
RETIRED = (NOTEBOOK_PPO, CAREER_LSTM_PPO)
"""Models whose networks were built for one task. Stored ones play, and none is trained."""

TRAINED = {scale: f"max_trained_{scale}" for scale in ("age", "load", "depth")}
"""The keys that say where training ended, for an agent that is measured in another env."""

_RENAMED = {
    "num_envs": "n_envs",
    "batch": "batch_size",
    "clip": "clip_range",
    "value_weight": "vf_coef",
    "frames": "n_stack",
    "lstm": "lstm_hidden_size",
}
_SB3_DQN_MAX_GRAD_NORM = 10
_REFERENCE = re.compile(r"(?:^|[,\s])[\w./\\-]+:[^\W\d]")
"""Such as ``mine:Kind``, ``mine.py:Kind`` or ``mine:Walker-v0``, alone or in a list."""


class StoredRun(Protocol):
    """What this module needs of a ``RunFolder``. Importing that here would be circular."""

    path: Path
    manifest: dict[str, Any]

    def fields(self) -> AbstractContextManager[None]:
        """Report a missing or odd entry as damage to ``run.json``."""


class StageSpan(NamedTuple):
    """A stage of training, with the step counts at which it begins and ends."""

    name: str
    start: int
    end: int


def migrated_recipe(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A recipe of any format, under the names of format 3."""
    if "num_envs" not in stored:  # Only the earlier formats have this name.
        return dict(stored)

    recipe = {_RENAMED.get(name, name): value for name, value in stored.items()}
    # They stored each discount as the span of steps that it looks ahead, 1 / (1 - discount).
    recipe["gamma"] = [1 - 1 / span for span in recipe.pop("horizon")]
    recipe["gae_lambda"] = [1 - 1 / span for span in recipe.pop("credit")]
    if recipe["model"] != FAST:
        recipe["net_arch"] = recipe.pop("layers")

    # Three of their names meant one thing for DQN and another for the other models.
    if recipe["model"] == "DQN":
        recipe["train_freq"] = recipe.pop("rollout")
        recipe["gradient_steps"] = recipe.pop("epochs")
        first, last = recipe.pop("exploration")
        recipe["exploration_initial_eps"] = first
        recipe["exploration_final_eps"] = last
        recipe["exploration_fraction"] = 1.0
        recipe["max_grad_norm"] = _SB3_DQN_MAX_GRAD_NORM
    else:
        recipe["n_steps"] = recipe.pop("rollout")
        recipe["n_epochs"] = recipe.pop("epochs")
        recipe["ent_coef"] = recipe.pop("exploration")
    recipe.update(recipe.pop("options"))

    # These two had networks of their own under a stock model's name.
    if recipe.pop("notebook") and recipe["model"] == "PPO":
        recipe["model"] = NOTEBOOK_PPO
    elif recipe["model"] == "RecurrentPPO":
        recipe["model"] = CAREER_LSTM_PPO
    return recipe


def is_retired(run: StoredRun) -> bool:
    """Whether the run's network was built for its task, and so is no stock model."""
    recipe = run.manifest["settings"].get("recipe")
    with run.fields():
        return recipe is not None and migrated_recipe(recipe)["model"] in RETIRED


def check_trusted(
    run: StoredRun,
    given: Collection[object] = (),
    trust: bool = False,
    *,
    parts: Collection[str] = ("world", "recipe"),
) -> None:
    """Refuse to import a module that only the folder names, unless the user trusts the folder.

    Args:
        run: A training run.
        given: What the user has named too, such as "mine:Walker-v0" or "mine:Leaky".
        trust: Whether the user gave ``--trust``.
        parts: The settings that will be used. The recipe names the memory model, and the world
            names the env and the success rule.
    """
    used = [run.manifest["settings"].get(part) for part in parts]
    foreign = [reference for reference in references_in(used) if reference not in given]
    if foreign and not trust:
        raise LongTaskError(
            f"{run.path} names {foreign[0]}, and importing that runs its code. "
            "If you trust the folder, add --trust (in Python, trust=True)"
        )


def references_in(settings: Any, name: str = "") -> Iterator[str]:
    """The values of nested settings that name a module to import. ``name`` is their key."""
    if isinstance(settings, Mapping):
        for key, value in settings.items():
            yield from references_in(value, key)
    elif isinstance(settings, list | tuple):
        for value in settings:
            yield from references_in(value, name)
    elif isinstance(settings, str) and ":" in settings:
        if name == "success" and settings.startswith(("info:", "any:")):
            return
        if name == "memory" and "=" in settings.split(":")[1]:  # Such as delta:heads=4.
            return
        if name in ("env", "success", "memory") or _REFERENCE.search(settings):
            yield settings


def unfinished(run: StoredRun) -> str | None:
    """Words for how far a training run came, if it stopped short. None for any other run."""
    if run.manifest["command"] != "train":
        return None
    # Each checkpoint's records are named by the steps that had been trained.
    parts = part_paths(run.path / "episodes")
    checkpoints = [int(part.stem) for part in parts if part.stem.isdecimal()]
    played = max(checkpoints, default=None)

    if "recipe" not in run.manifest["settings"]:  # A Monitor's, whose user's loop had no plan.
        has_report = (run.path / "report.html").exists()
        if run.manifest.get("finished", has_report):
            return None
        return f"unfinished: stopped after {played or 0:,} steps"

    # A run has come only as far as both its records and its model have.
    reached = [steps for steps in (played, saved_steps(run.path)) if steps is not None]
    done = min(reached, default=0)
    with run.fields():
        planned = stage_ends(migrated_recipe(run.manifest["settings"]["recipe"]))[-1]
    return f"unfinished: {done:,} of {planned:,} steps" if done < planned else None


def saved_steps(folder: Path) -> int | None:
    """The steps that the folder's model has trained for, if it has one that can be read."""
    try:
        if (folder / WEIGHTS).exists():
            with np.load(folder / WEIGHTS, allow_pickle=False) as arrays:
                return int(arrays["steps"])
        return int(sb3_data(folder / SB3_MODEL)["num_timesteps"])
    except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile):
        return None  # Whoever loads the model says what is wrong with it.


def sb3_data(path: Path) -> dict[str, Any]:
    """The attributes in a Stable-Baselines3 archive. Those that are pickled stay so."""
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("data"))


def stage_ends(recipe: Mapping[str, Any]) -> list[int]:
    """The step count at which each stage of a recipe ends. One without stages has one end.

    A stage's steps are rounded down to whole rollouts. The last stage has those that are left.
    """
    ends = []
    trained = 0
    left = recipe["steps"]
    for stage in recipe.get("stages") or [{}]:
        values = {**recipe, **stage}
        steps_per_env = values["train_freq" if recipe["model"] == "DQN" else "n_steps"]
        rollout_size = values["n_envs"] * steps_per_env
        steps = stage.get("steps", left)
        left -= steps
        trained += steps - steps % rollout_size
        ends.append(trained)
    return ends


def stage_spans(run: StoredRun) -> list[StageSpan]:
    """The stages of a training run, or none if its recipe has none."""
    with run.fields():
        recipe = run.manifest["settings"].get("recipe") or {}
        if not recipe.get("stages"):
            return []
        names = [stage["name"] for stage in recipe["stages"]]
        ends = stage_ends(recipe)
    return list(map(StageSpan, names, [0, *ends], ends))
