"""A Stable-Baselines3 model that learns by a recipe."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from gymnasium.wrappers.vector import TransformReward
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecFrameStack

from ..agents.model_files import checkpoint_of
from ..agents.recipe import HYPERPARAMETERS, Recipe
from ..agents.sb3_agents import SB3RunAgent
from ..agents.sb3_policies import policy_of, read_tensors
from ..core.errors import CannotPlay, LongTaskError
from ..core.files import whole_file
from ..core.runs import RunFolder
from ..core.trained import SB3_MODEL, sb3_data
from ..runner.config import EnvConfig
from ..wrappers.features import Encoder
from .divergence import diverged
from .sb3 import SB3VecEnv

_MODELS: dict[str, Callable[..., BaseAlgorithm]] = {
    "PPO": PPO,
    "MaskablePPO": MaskablePPO,
    "RecurrentPPO": RecurrentPPO,
    "DQN": DQN,
}
_OTHER_ACTIONS: dict[str, tuple[type, ...]] = {
    "PPO": (spaces.MultiDiscrete, spaces.MultiBinary, spaces.Box),
    "MaskablePPO": (spaces.MultiDiscrete, spaces.MultiBinary),
    "RecurrentPPO": (spaces.MultiDiscrete, spaces.MultiBinary, spaces.Box),
    "DQN": (),
}
"""What each model plays beside ``Discrete`` actions."""
_ARGUMENTS = (
    "n_steps",
    "batch_size",
    "max_grad_norm",
    "n_epochs",
    "vf_coef",
    "clip_range_vf",
    "normalize_advantage",
    "target_kl",
    "use_sde",
    "sde_sample_freq",
    "train_freq",
    "gradient_steps",
    "buffer_size",
    "learning_starts",
    "tau",
    "target_update_interval",
)
"""A recipe's values that a model takes as they are. ``_Schedules`` sets those that move."""
_COUNTERS = ("num_timesteps", "_n_updates", "_n_calls", "_episode_num", "exploration_rate")
"""What a resumed model needs beside its weights and its optimiser's state."""


class SB3Learner:
    """A model that learns on this env: a new one, or that of a ``saved`` run."""

    def __init__(
        self, recipe: Recipe, config: EnvConfig, seed: int, device: str, saved: RunFolder | None
    ) -> None:
        torch.distributions.Distribution.set_default_validate_args(False)
        env = config.make()
        _check_actions(recipe, env)
        encode = Encoder(env)
        self.inputs = list(encode.shown)
        self._recipe = recipe
        self._envs = _make_envs(recipe, config, encode)
        if recipe.n_stack > 1:
            self._envs = VecFrameStack(self._envs, recipe.n_stack)
        self.model = _new_model(recipe, self._envs, self.inputs, seed, device)
        self.model.set_logger(Logger(None, []))
        if saved is not None:
            _restore(self.model, saved)

    @property
    def steps(self) -> int:
        return self.model.num_timesteps

    def agent(self, env: gym.Env) -> SB3RunAgent:
        return SB3RunAgent(self.model.policy, self.inputs, self._recipe.n_stack, env)

    def learn(self, until: int, seed: int, env_seed: int, report: Callable[[int], object]) -> None:
        self.model.set_random_seed(seed)
        self._envs.seed(env_seed)
        self.model.set_env(self._envs, force_reset=True)
        self.model.learn(
            until - self.steps,
            _Schedules(self._recipe, report),
            log_interval=None,  # type: ignore[arg-type]
            reset_num_timesteps=False,
        )
        _check_finite(self.model)

    def save(self, folder: Path) -> None:
        with whole_file(folder / SB3_MODEL) as draft, draft.open("wb") as file:
            self.model.save(file, exclude=["ep_info_buffer", "ep_success_buffer"])


def _check_actions(recipe: Recipe, env: gym.Env) -> None:
    """Refuse an env whose actions the recipe's model can't play, and say what can."""
    actions = env.action_space
    if isinstance(actions, spaces.Discrete):
        fix = None if actions.start == 0 else "Use --algo fast-ppo"
    elif not _is_flat(actions):
        fix = "Wrap the env so that they are one flat array, with choices counted from 0"
    else:
        fix = None if isinstance(actions, _OTHER_ACTIONS[recipe.model]) else "Use --algo ppo"
    if fix:
        raise CannotPlay(f"{recipe.model} can't play the actions {actions}. {fix}")
    if recipe.model == "MaskablePPO" and not env.has_wrapper_attr("action_masks"):
        raise CannotPlay("MaskablePPO needs action_masks(), which this env lacks. Use --algo ppo")


def _is_flat(actions: spaces.Space) -> bool:
    """Whether the actions are one array, with any choices counted from 0, as SB3's PPO needs."""
    if isinstance(actions, spaces.MultiDiscrete):
        return actions.nvec.ndim == 1 and not actions.start.any()
    if isinstance(actions, spaces.MultiBinary):
        return isinstance(actions.n, int)
    return isinstance(actions, spaces.Box)


def _make_envs(recipe: Recipe, config: EnvConfig, encode: Encoder) -> VecEnv:
    """The training envs, with flat observations and shaped rewards. The chain's are one batch."""

    def shaped(reward: Any) -> Any:
        return (reward - recipe.action_cost) * recipe.reward_scale

    def make() -> gym.Env:
        flat = spaces.Box(-np.inf, np.inf, (len(encode.shown),))
        env: gym.Env = gym.wrappers.TransformObservation(config.make(), encode.flat, flat)
        return gym.wrappers.TransformReward(env, shaped)

    if not encode.is_chain:
        return DummyVecEnv([make] * recipe.n_envs)
    envs = config.make_vec(recipe.n_envs, autoreset_mode="SameStep")
    return SB3VecEnv(TransformReward(envs, shaped))


def _new_model(
    recipe: Recipe, envs: VecEnv, inputs: list[str], seed: int, device: str
) -> BaseAlgorithm:
    policy, policy_kwargs = policy_of(recipe, inputs)
    policy_kwargs["optimizer_kwargs"] = {"fused": True, "eps": 1e-5}
    names = [name for name in _ARGUMENTS if name in HYPERPARAMETERS[recipe.model]]
    arguments = {name: getattr(recipe, name) for name in names}
    try:
        return _MODELS[recipe.model](
            policy, envs, policy_kwargs=policy_kwargs, seed=seed, device=device, **arguments
        )
    except (TypeError, ValueError, AssertionError, MemoryError) as error:
        raise LongTaskError(f"{recipe.model} refuses this recipe: {error}") from error


def _restore(model: BaseAlgorithm, saved: RunFolder) -> None:
    """Put a run's checkpoint into a new model. None of the archive's pickles is loaded."""
    with checkpoint_of(saved, SB3_MODEL) as path:
        model.policy.load_state_dict(read_tensors(path, "policy"))
        model.policy.optimizer.load_state_dict(read_tensors(path, "policy.optimizer"))
        data = sb3_data(path)
        for name in _COUNTERS:
            if hasattr(model, name):
                kind = float if name == "exploration_rate" else int
                setattr(model, name, kind(data[name]))


class _Schedules(BaseCallback):
    """Sets the rates from the whole run's progress. SB3's schedules see only one ``learn``."""

    model: Any

    def __init__(self, recipe: Recipe, report: Callable[[int], object]) -> None:
        super().__init__()
        self._recipe = recipe
        self._report = report

    def _on_rollout_start(self) -> None:
        model = self.model
        rates = self._recipe.at(model.num_timesteps)
        model.lr_schedule = ConstantSchedule(rates.learning_rate)
        model.gamma = rates.gamma
        if self._recipe.model == "DQN":
            model.exploration_schedule = ConstantSchedule(rates.exploration_rate)
            model.replay_buffer.gamma = rates.gamma
        else:
            model.ent_coef = rates.ent_coef
            model.clip_range = ConstantSchedule(rates.clip_range)
            model.rollout_buffer.gamma = rates.gamma
            model.rollout_buffer.gae_lambda = rates.gae_lambda
        _check_finite(model)
        self._report(model.num_timesteps)

    def _on_step(self) -> bool:
        return True


def _check_finite(model: BaseAlgorithm) -> None:
    if not all(weights.isfinite().all() for weights in model.policy.parameters()):
        raise diverged(model.num_timesteps)
