"""Stable-Baselines3's models and policies as agents, each fed what it was trained on."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from ..core.errors import CannotPlay, LongTaskError, require
from ..core.traits import AnyEnv
from ..envs.chain import layout
from ..wrappers.features import NO_ACTION, Encoder, spaces_of
from .protocol import Agent, seed_agent, takes_masks

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.policies import BasePolicy
    from stable_baselines3.common.vec_env import VecNormalize

_NO_BOUND = 1e30
"""Older envs give the largest float where newer ones give infinity."""


class SB3Agent:
    """A model or a policy, fed the env's observations through its ``VecNormalize``, if any."""

    def __init__(
        self, model: "BaseAlgorithm | BasePolicy", scaler: "VecNormalize | None" = None
    ) -> None:
        self.model = model
        self._scaler = scaler
        self._takes_masks = takes_masks(model)

    def set_random_seed(self, seed: int) -> None:
        require("torch", "train").manual_seed(seed)

    def select_state(self, state: Any, rows: np.ndarray) -> Any:
        """Only a recurrent policy has a state: two arrays of the shape (layers, envs, size)."""
        return None if state is None else tuple(part[:, rows] for part in state)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = True,
        action_masks: np.ndarray | None = None,
    ) -> tuple[Any, Any]:
        if self._scaler is not None:
            observation = self._scaler.normalize_obs(observation)
        masks = {"action_masks": self._own_masks(action_masks)} if self._takes_masks else {}
        return self.model.predict(observation, state, episode_start, deterministic, **masks)

    def _own_masks(self, masks: np.ndarray | None) -> np.ndarray:
        if masks is None:
            raise LongTaskError("this model was trained with masks: pass action_masks")
        actions = self.model.action_space
        if isinstance(actions, spaces.Discrete):
            return masks[..., : actions.n]  # A notebook adds actions that the model may lack.
        return masks


class SB3RunAgent(SB3Agent):
    """A run's policy. It is fed its inputs by name, so it plays any env that shows them."""

    train_seed: int | None = None

    def __init__(
        self, policy: "BasePolicy", inputs: Sequence[str], n_stack: int, env: AnyEnv
    ) -> None:
        super().__init__(policy)
        self.uses_notebook = layout.NOTEBOOK[0] in inputs
        self._encode = Encoder(env)
        self._columns = columns_of(inputs, self._encode)
        self._n_stack = n_stack

    def select_state(self, state: Any, rows: np.ndarray) -> Any:
        if self._n_stack == 1 or state is None:
            return super().select_state(state, rows)
        stack, inner = state
        return stack[rows], super().select_state(inner, rows)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = True,
        action_masks: np.ndarray | None = None,
    ) -> tuple[Any, Any]:
        frame = self._encode.flat(observation)[..., self._columns]
        if self._n_stack == 1:
            return super().predict(frame, state, episode_start, deterministic, action_masks)
        last_stack, inner = state or (None, None)
        stack = self._stacked(frame, last_stack, episode_start)
        actions, inner = super().predict(stack, inner, episode_start, deterministic, action_masks)
        return actions, (stack, inner)

    def _stacked(
        self, frame: np.ndarray, last_stack: np.ndarray | None, episode_start: np.ndarray | None
    ) -> np.ndarray:
        """The last frames side by side, as in ``VecFrameStack``.

        The oldest is first, and those from before an episode's start are zeros.
        """
        *rows, width = frame.shape
        past = np.zeros((*rows, width * (self._n_stack - 1)), np.float32)
        if last_stack is not None:
            past[...] = last_stack[..., width:]
        if episode_start is not None:
            past[np.reshape(episode_start, rows).astype(bool)] = 0
        return np.concatenate([past, frame], axis=-1)


def columns_of(inputs: Sequence[str], encode: Encoder) -> list[int]:
    """Where a run's inputs lie in an env's flat observation. An env that lacks one is refused."""
    shown = encode.shown
    needs_notebook = layout.NOTEBOOK[0] in inputs and layout.NOTEBOOK[0] not in shown
    if encode.is_chain and needs_notebook:  # Whoever plays the agent adds the notebook.
        shown += layout.NOTEBOOK
    column_of = {name: column for column, name in enumerate(shown)}
    missing = [name for name in inputs if name not in column_of]
    if missing:
        raise CannotPlay(
            f"this model needs the observation {missing[0]!r}, which this env doesn't show. "
            "Use the --env and settings that it was trained with; they are in its run.json"
        )
    if not encode.is_chain:
        encode.check_same(inputs, encode.actions)
    return [column_of[name] for name in inputs]


class WithFeatures:
    """An agent that was trained behind ``Features``, on an env without that wrapper."""

    def __init__(self, agent: Agent, env: AnyEnv) -> None:
        self.agent = agent
        self._encode = Encoder(env)
        self._takes_masks = takes_masks(agent)
        self._select_inner: Any = getattr(agent, "select_state", None)
        if self._select_inner is not None:  # Rows may move only if the agent inside allows it.
            self.select_state = self._select_state

    def set_random_seed(self, seed: int) -> None:
        seed_agent(self.agent, seed)

    def _select_state(self, state: Any, rows: np.ndarray) -> Any:
        if state is None:
            return None
        last_actions, inner = state
        return last_actions[rows], self._select_inner(inner, rows)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: np.ndarray | None = None,
    ) -> tuple[Any, Any]:
        last_actions, inner = state or (np.full(len(episode_start), NO_ACTION), None)
        features = self._encode(observation, np.where(episode_start, NO_ACTION, last_actions))
        masks = {"action_masks": action_masks} if self._takes_masks else {}
        actions, inner = self.agent.predict(features, inner, episode_start, deterministic, **masks)
        return actions, (self._encode.indices(actions), inner)


def check_bounds(
    model: str, trained_on: spaces.Space, shown: spaces.Space, is_scaled: bool
) -> None:
    """Refuse observations of the right size that a wrapper rescaled in training.

    ``is_scaled`` says that the model has a ``VecNormalize``, which gives images other bounds.
    """
    if isinstance(trained_on, spaces.Dict) and isinstance(shown, spaces.Dict):
        for key in trained_on.keys() & shown.keys():
            check_bounds(model, trained_on[key], shown[key], is_scaled)
    if not (isinstance(trained_on, spaces.Box) and isinstance(shown, spaces.Box)):
        return
    if trained_on.low.size != shown.low.size or (is_scaled and shown.dtype == np.uint8):
        return
    trained_bounds = _bounds(trained_on)
    is_unbounded = bool(np.isinf(trained_bounds).all())
    # On an env without bounds, NormalizeObservation changes only the type.
    may_be_normalised = is_unbounded and trained_on.dtype != shown.dtype
    if np.allclose(trained_bounds, _bounds(shown)) and not may_be_normalised:
        return
    fix = "Register the env with the wrappers that it trained behind, and give that id as --env"
    if is_unbounded:
        fix += (
            ". A model doesn't hold the statistics of NormalizeObservation, so in its place use "
            "TransformObservation, with the mean and variance from training and the model's space"
        )
    raise CannotPlay(
        f"{model} was trained on observations with other bounds or another type, "
        f"{in_short(trained_on)}, than this env's {in_short(shown)}. {fix}"
    )


def _bounds(box: spaces.Box) -> np.ndarray:
    """The lows and the highs, sorted, since turning an image or stacking frames only moves them."""
    bounds = np.sort([box.low.ravel(), box.high.ravel()]).astype(float)
    return np.where(np.abs(bounds) > _NO_BOUND, np.copysign(np.inf, bounds), bounds)


def in_short(space: spaces.Space) -> str:
    text = " ".join(str(space).split())
    return text if len(text) <= 120 else f"{type(space).__name__} of the shape {space.shape}"


def reads_features(trained_on: spaces.Space, env: AnyEnv) -> bool:
    """Whether a model with this observation space needs ``Features`` round the env."""
    if trained_on.shape == spaces_of(env)[0].shape:
        return False
    return trained_on.shape == Encoder(env).box().shape
