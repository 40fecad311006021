"""Trained models as agents: from a run folder, or from Stable-Baselines3."""

import pickle
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import CannotPlay, LongTaskError, require
from ..core.runs import MANIFEST, RunFolder
from ..envs.chain import layout
from ..wrappers.features import NO_ACTION, Encoder, spaces_of
from .protocol import seed_agent, takes_masks

MODEL, WEIGHTS = MODELS = "model.zip", "model.npz"
"""A run's checkpoint: Stable-Baselines3's pickle, or ``fast-ppo``'s plain arrays."""
_LIBRARIES = {
    **dict.fromkeys(("PPO", "DQN", "A2C", "SAC", "TD3"), "stable_baselines3"),
    **dict.fromkeys(("MaskablePPO", "RecurrentPPO", "QRDQN", "TQC"), "sb3_contrib"),
}
# A .zip doesn't name its algorithm. Its policy's module does, well enough to play it.
_BY_POLICY = {
    **{"maskable": "MaskablePPO", "recurrent": "RecurrentPPO", "qrdqn": "QRDQN", "tqc": "TQC"},
    **{"dqn": "DQN", "sac": "SAC", "td3": "TD3", "common": "PPO"},
}


def model_class(name: str) -> Any:
    return getattr(require(_LIBRARIES[name], "train"), name)


@contextmanager
def loading(run: RunFolder, name: str) -> Iterator[Path]:
    """Yield the path of a run's checkpoint, and report what goes wrong in reading it."""
    path = run.path / name
    if run.manifest["command"] != "train" or not path.is_file():
        raise LongTaskError(f"{run.path} has no {name}. Name a folder that `longtask train` wrote")
    with _reading(path, "or its run.json is damaged", "train again in a new folder"):
        yield path


@contextmanager
def _reading(path: Path, fault: str, fix: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except LongTaskError:
        raise
    except Exception as error:  # Unzipping and unpickling can raise nearly anything.
        raise LongTaskError(
            f"{path} {fault} ({type(error).__name__}: {error}). Restore it from a copy, or {fix}"
        ) from error


def load_model(run: RunFolder, **keywords: Any) -> Any:
    """Load a run's ``model.zip``. It is a pickle, so it must be trusted."""
    with loading(run, MODEL) as path:
        return model_class(run.settings["recipe"]["model"]).load(path, **keywords)


def scaled(agent: Any, env: Any = None) -> Any:
    """An SB3 model with the ``VecNormalize`` and the ``Features`` that it trained behind.

    Any other agent is returned as it is.
    """
    if not hasattr(agent, "get_vec_normalize_env"):
        return agent
    scaler, reads_features = agent.get_vec_normalize_env(), _reads_features(agent, env)
    agent = agent if scaler is None else Plain(agent, scaler)
    return WithFeatures(agent, env) if reads_features else agent


def _reads_features(model: Any, env: Any) -> bool:
    if env is None or (shape := model.observation_space.shape) == spaces_of(env)[0].shape:
        return False
    return shape == Encoder(env).box().shape


class WithFeatures:
    """An agent that was trained behind ``Features``, on an env without that wrapper."""

    def __init__(self, agent: Any, env: Any) -> None:
        self.agent, self._encode, self._takes_masks = agent, Encoder(env), takes_masks(agent)

    def set_random_seed(self, seed: int) -> None:
        seed_agent(self.agent, seed)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: np.ndarray | None = None,
    ) -> tuple[Any, Any]:
        last, inner = state or (np.full(len(episode_start), NO_ACTION), None)
        seen = self._encode(observation, np.where(episode_start, NO_ACTION, last))
        masks = {"action_masks": action_masks} if self._takes_masks else {}
        actions, inner = self.agent.predict(seen, inner, episode_start, deterministic, **masks)
        return actions, (self._encode.indices(actions), inner)


def scaler_file(path: Path, *, trust: bool = False) -> Path | None:
    """The ``VecNormalize`` saved beside a ``.zip``, under SB3's names for it or RL Zoo's."""
    stem, _, steps = path.stem.removesuffix("_steps").rpartition("_")
    names = [f"{path.stem}.pkl", f"{stem}_vecnormalize_{steps}_steps.pkl"]
    names += f"{path.stem}/vecnormalize.pkl", "vecnormalize.pkl", "vec_normalize.pkl"
    return next((path.parent / name for name in names if (path.parent / name).is_file()), None)


class Plain:
    """A user's own SB3 model, fed the env's observations through its ``VecNormalize``, if any."""

    def __init__(self, model: Any, scaler: Any = None) -> None:
        self.model, self._scaler, self._takes_masks = model, scaler, takes_masks(model)

    @classmethod
    def load(cls, path: Path, env: Any) -> Any:
        require("stable_baselines3", "train")
        from stable_baselines3.common.save_util import load_from_zip_file

        if not path.is_file():
            raise LongTaskError(f"there is no file {path}. Give the path of a saved SB3 model")
        with _reading(path, "is no Stable-Baselines3 model", "save it again with model.save"):
            data: Any = load_from_zip_file(path, device="cpu")[0]
            modules = [x.__module__.split(".") for x in data["policy_class"].__mro__]
            name = next(x for parts in modules for key, x in _BY_POLICY.items() if key in parts)
            model = model_class(name).load(path, device="cpu")
        observations, actions = spaces_of(env)
        if reads_features := _reads_features(model, env):
            observations = model.observation_space
        if (model.observation_space.shape, model.action_space) != (observations.shape, actions):
            raise CannotPlay(
                f"{path} maps observations of the shape {model.observation_space.shape} to "
                f"{model.action_space}, and this env needs {observations.shape} to {actions}. "
                "Use the --env that it was trained on, or wrap it in an agent of your own"
            )
        scaler = None
        if file := scaler_file(path):
            with _reading(file, "is no VecNormalize", "move it away from the model"):
                scaler = pickle.loads(file.read_bytes())
                scaler.normalize_obs(observations.sample())
        elif data.get("_last_original_obs") is not None:  # SB3 keeps it only behind VecNormalize.
            raise LongTaskError(
                f"{path} was trained behind VecNormalize, whose scaling it doesn't hold. "
                f"Save that beside it, with env.save('{path.with_suffix('.pkl')}')"
            )
        return WithFeatures(cls(model, scaler), env) if reads_features else cls(model, scaler)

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
        if self._scaler is not None:
            observation = self._scaler.normalize_obs(observation)
        masks = {}
        if self._takes_masks:
            if action_masks is None:
                raise LongTaskError("this model was trained with masks: pass action_masks")
            masks["action_masks"] = action_masks[..., : self.model.action_space.n]
        return self.model.predict(observation, state, episode_start, deterministic, **masks)


class Learned(Plain):
    """A run's SB3 model, fed the values that it was trained on, by name, in any env with them."""

    def __init__(self, model: Any, inputs: Sequence[str], frames: int, env: Any) -> None:
        super().__init__(model)
        self.uses_notebook = layout.NOTEBOOK[0] in inputs
        self._encode, self._frames = Encoder(env), frames
        shown = self._encode.shown
        if self._encode.is_chain and self.uses_notebook and layout.NOTEBOOK[0] not in shown:
            shown += layout.NOTEBOOK
        if missing := [name for name in inputs if name not in shown]:
            raise CannotPlay(
                f"this model needs the observation {missing[0]!r}, which this env doesn't show. "
                "Use the --env and settings that it was trained with; they are in its run.json"
            )
        if not self._encode.is_chain:
            self._encode.check_same(inputs, model.action_space)
        self._columns = [shown.index(name) for name in inputs]

    @classmethod
    def load(cls, path: Path, env: Any) -> Any:
        """The agent of a run folder, or of a Stable-Baselines3 ``.zip``."""
        if not path.is_dir():
            if path.name not in MODELS or not (path.parent / MANIFEST).exists():
                return Plain.load(path, env)
            path = path.parent
        agent = cls._from_run(run := RunFolder.open(path), env)
        agent.train_seed = run.settings.get("seed")
        return agent

    @classmethod
    def _from_run(cls, run: RunFolder, env: Any) -> Any:
        if not (run.path / WEIGHTS).exists():
            model = load_model(run, device="cpu")
            with run.fields():
                return cls(model, run.settings["inputs"], run.settings["recipe"]["frames"], env)
        require("torch", "train")
        from .policy import Network, Policy, read_weights

        with loading(run, WEIGHTS) as file:
            stored, inputs = read_weights(file), run.settings["inputs"]
            network = Network(len(inputs), int(stored["choices"]), run.settings["recipe"])
            network.load_state_dict(stored["network"])
        return Policy(network, inputs, env)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: np.ndarray | None = None,
    ) -> tuple[Any, Any]:
        seen = self._encode.flat(observation)[..., self._columns]
        if self._frames == 1:
            return super().predict(seen, state, episode_start, deterministic, action_masks)
        width = seen.shape[-1]  # Oldest first and zeros at the start, as in VecFrameStack.
        past = np.zeros((*seen.shape[:-1], width * (self._frames - 1)), np.float32)
        if state is not None:
            past[...] = state[..., width:]
        if episode_start is not None:
            past[np.reshape(episode_start, seen.shape[:-1]).astype(bool)] = 0
        seen = np.concatenate([past, seen], axis=-1)
        return super().predict(seen, None, None, deterministic, action_masks)[0], seen


def load_agent(path: Path, env: Any, *, trust: bool = False) -> Any:
    """The agent of a run folder, or of a Stable-Baselines3 ``.zip``."""
    return Learned.load(path, env)
