"""A user's own Stable-Baselines3 ``.zip``: its policy, and the scaler that it trained behind.

Only what playing needs is unpickled. Schedules, buffers and callbacks are never looked at.
"""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from sb3_contrib.ars.policies import ARSPolicy
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.vec_env import VecNormalize

from ..core.errors import LongTaskError
from ..core.trained import sb3_data
from .model_files import reading
from .pickles import unpickle
from .sb3_policies import NO_LEARNING, read_tensors

_PICKLED = ":serialized:"
_SHARED_SCALER_NAMES = ("vecnormalize.pkl", "vec_normalize.pkl")
"""Names that don't say which model in the folder the scaler belongs to."""
_ROUNDING = 1e-5


class SB3Archive:
    """A saved model. Without ``trust``, one whose pickles name any but stock code is refused."""

    def __init__(self, path: Path, trust: bool) -> None:
        if not path.is_file():
            raise LongTaskError(f"there is no file {path}. Give the path of a saved SB3 model")
        self._path = path
        self._trust = trust
        with self._reading():
            self._data = sb3_data(path)

    def policy(self) -> BasePolicy:
        with self._reading():
            policy_class = self._attribute("policy_class")
            keywords = dict(self._attribute("policy_kwargs"))
            arguments = [self._attribute("observation_space"), self._attribute("action_space")]
            if not issubclass(policy_class, ARSPolicy):  # It alone has no optimiser.
                arguments.append(NO_LEARNING)
            if issubclass(policy_class, ActorCriticPolicy):  # The others have it in their keywords.
                keywords["use_sde"] = self._attribute("use_sde")
            policy = policy_class(*arguments, **keywords)
            policy.load_state_dict(read_tensors(self._path, "policy"))
        return policy

    def scaler_file(self) -> Path | None:
        """The model's own ``VecNormalize``, or None if it trained behind none.

        A file is its own if it is named after the model, or if it turns the last observation of
        training into just what the model saw.
        """
        was_scaled = self._was_scaled()
        if was_scaled is False:
            return None
        for file in self._named_scaler_files():
            if file.is_file():
                return file

        # A file with a shared name must prove itself. One that fails is doubtful if the model is
        # known to have had a scaler, or if scaling brings the raw observation nearer to its input.
        own_name = self._path.with_suffix(".pkl")
        shared = [self._path.with_name(name) for name in _SHARED_SCALER_NAMES]
        doubtful = None
        for file in filter(Path.is_file, shared):
            scaled_gap, raw_gap = self._gaps_from_last_input(file)
            if scaled_gap < _ROUNDING:
                return file
            if was_scaled or scaled_gap < raw_gap:
                doubtful = file
        if doubtful:
            raise LongTaskError(
                f"{self._path} was trained behind VecNormalize, but {doubtful} wasn't saved with "
                f"it, and may be another model's. Copy this model's own scaler to {own_name}"
            )
        if was_scaled:
            raise LongTaskError(
                f"{self._path} was trained behind VecNormalize, whose scaling it doesn't hold. "
                f"Save that beside it, with env.save('{own_name}')"
            )
        return None

    def scaler(self, file: Path) -> VecNormalize:
        with reading(file, fault="is no VecNormalize", fix="move it away from the model"):
            scaler = unpickle(file.read_bytes(), file, self._trust)
            if not isinstance(scaler, VecNormalize):
                raise TypeError(f"it holds a {type(scaler).__name__}")
        return scaler

    def _named_scaler_files(self) -> list[Path]:
        """Under the model's own name, as ``CheckpointCallback`` names one, and as RL Zoo does."""
        stem = self._path.stem
        prefix, _, steps = stem.removesuffix("_steps").rpartition("_")
        names = [
            f"{stem}.pkl",
            f"{prefix}_vecnormalize_{steps}_steps.pkl",
            f"{stem}/vecnormalize.pkl",
        ]
        return [self._path.parent / name for name in names]

    def _was_scaled(self) -> bool | None:
        """Whether it trained behind ``VecNormalize``, or None if the archive doesn't tell."""
        with self._reading():
            seen = self._attribute("_last_obs")
            raw = self._attribute("_last_original_obs")
            if raw is None:  # Behind VecNormalize, it is kept from the first reset on.
                return None if seen is None else False
            if not self._is_off_policy:
                return True
            # An off-policy model always keeps a raw observation, so only scaled values can tell.
            if seen is not None and _is_scaled(seen, raw, self._attribute("observation_space")):
                return True
        return None

    def _gaps_from_last_input(self, file: Path) -> tuple[float, float]:
        """Test a scaler on the last observation of training.

        Returns the largest difference between the model's input and that observation, first with
        this scaler applied and then without. Both are infinite if they can't be compared.
        """
        scaler = self.scaler(file)
        with self._reading():
            seen = self._attribute("_last_obs")
            # An on-policy model keeps only its first raw observation. The scaler keeps its last.
            raw = self._attribute("_last_original_obs") if self._is_off_policy else scaler.old_obs
        if seen is None or raw is None or _shape(raw) != _shape(seen):
            return np.inf, np.inf
        try:
            return _gap(scaler.normalize_obs(raw), seen), _gap(raw, seen)
        except (ValueError, KeyError, AssertionError):  # It scales other observations.
            return np.inf, np.inf

    @property
    def _is_off_policy(self) -> bool:
        return "buffer_size" in self._data

    def _attribute(self, name: str) -> Any:
        value = self._data.get(name)
        if isinstance(value, dict) and _PICKLED in value:
            return unpickle(base64.b64decode(value[_PICKLED]), self._path, self._trust)
        return value

    def _reading(self) -> Any:
        fix = "save it again with model.save"
        return reading(self._path, fault="is no Stable-Baselines3 model", fix=fix)


def _is_scaled(seen: Any, raw: Any, space: spaces.Space) -> bool:
    """Whether an observation has values, or a type, that the env's own never have."""
    if isinstance(space, spaces.Dict):
        return any(_is_scaled(seen[key], raw[key], part) for key, part in space.items())
    if not isinstance(space, spaces.Box) or seen.shape != raw.shape:
        return False
    if seen.dtype != raw.dtype:
        return True
    return _is_within(raw, space) and not _is_within(seen, space)


def _is_within(values: np.ndarray, space: spaces.Box) -> bool:
    return bool(np.all((space.low <= values) & (values <= space.high)))


def _shape(observation: Any) -> Any:
    if isinstance(observation, Mapping):
        return {key: np.shape(part) for key, part in observation.items()}
    return np.shape(observation)


def _gap(first: Any, second: Any) -> float:
    """The largest difference between two observations of one shape."""
    if isinstance(first, Mapping):
        return max(_gap(first[key], second[key]) for key in first)
    return float(np.abs(np.subtract(first, second, dtype=float)).max())
