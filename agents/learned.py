"""Stable-Baselines3 models as agents."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import CannotPlay, LongTaskError, require
from ..core.runs import RunFolder
from ..envs.chain import layout
from .protocol import takes_masks

MODEL = "model.zip"
_LIBRARIES = {
    "PPO": "stable_baselines3",
    "DQN": "stable_baselines3",
    "MaskablePPO": "sb3_contrib",
    "RecurrentPPO": "sb3_contrib",
}


def model_class(name: str) -> Any:
    return getattr(require(_LIBRARIES[name], "train"), name)


def load_model(run: RunFolder, **keywords: Any) -> Any:
    """Load a run's ``model.zip``. It is a pickle, so it must be trusted."""
    path = run.path / MODEL
    if run.manifest["command"] != "train" or not path.is_file():
        raise LongTaskError(f"{run.path} has no {MODEL}. Name a folder that `longtask train` wrote")
    try:
        return model_class(run.settings["recipe"]["model"]).load(path, **keywords)
    except LongTaskError:
        raise
    except Exception as error:  # Unzipping and unpickling can raise nearly anything.
        raise LongTaskError(
            f"{path} or its run.json is damaged ({type(error).__name__}: {error}). "
            "Restore it from a copy, or train again in a new folder"
        ) from error


class Learned:
    """A model, fed the values that it was trained on, by name, in any world that has them."""

    def __init__(self, model: Any, inputs: list[str], frames: int, env: Any) -> None:
        self.model = model
        self.uses_notebook = layout.NOTEBOOK[0] in inputs
        shown = getattr(env.unwrapped, "observation_names", ())
        if shown and self.uses_notebook and layout.NOTEBOOK[0] not in shown:
            shown += layout.NOTEBOOK
        if missing := [name for name in inputs if name not in shown]:
            raise CannotPlay(
                f"this model needs the observation {missing[0]!r}, which this world doesn't show. "
                "Use the --env and settings that it was trained with; they are in its run.json"
            )
        self._columns = [shown.index(name) for name in inputs]
        self._frames = frames
        self._takes_masks = takes_masks(model)

    @classmethod
    def load(cls, folder: Path, env: Any) -> "Learned":
        run = RunFolder.open(folder)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            model = load_model(run, device="cpu")
        with run.fields():
            return cls(model, run.settings["inputs"], run.settings["recipe"]["frames"], env)

    def set_random_seed(self, seed: int) -> None:
        require("torch", "train").manual_seed(seed)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: np.ndarray | None = None,
    ) -> tuple[Any, Any]:
        seen = np.asarray(observation)[..., self._columns]
        if self._frames > 1:  # Oldest first and zeros at the start, as in VecFrameStack.
            width = seen.shape[-1]
            past = np.zeros((*seen.shape[:-1], width * (self._frames - 1)), np.float32)
            if state is not None:
                past[...] = state[..., width:]
            if episode_start is not None:
                past[np.reshape(episode_start, seen.shape[:-1]).astype(bool)] = 0
            seen = np.concatenate([past, seen], axis=-1)
            return self.model.predict(seen, deterministic=deterministic)[0], seen
        masks = {}
        if self._takes_masks:
            if action_masks is None:
                raise LongTaskError("this model was trained with masks: pass action_masks")
            masks["action_masks"] = action_masks[..., : self.model.action_space.n]
        return self.model.predict(seen, state, episode_start, deterministic, **masks)
