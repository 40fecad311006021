"""A Stable-Baselines3 model that learns by a recipe."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import torch
from gymnasium import spaces
from gymnasium.wrappers.vector import TransformReward
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecFrameStack

from ..agents.learned import MODEL, Learned, load_model, model_class
from ..agents.networks import CareerFeatures, Features, LstmPolicy, NotebookPolicy
from ..core.errors import CannotPlay, LongTaskError
from ..core.files import whole_file
from ..core.runs import RunFolder
from ..envs.chain import layout
from ..runner.config import EnvConfig
from ..wrappers.features import Encoder
from .recipes import Recipe, diverged
from .sb3 import SB3VecEnv


class SB3Learner:
    def __init__(
        self, recipe: Recipe, config: EnvConfig, seed: int, device: str, saved: RunFolder | None
    ) -> None:
        torch.distributions.Distribution.set_default_validate_args(False)
        encode = Encoder(env := config.make())
        _check_actions(recipe, env)
        self._recipe, self.inputs = recipe, list(encode.shown)
        self._envs = _make_envs(recipe, config, encode)
        if recipe.frames > 1:
            self._envs = VecFrameStack(self._envs, recipe.frames)
        if saved is not None:
            self.model = load_model(saved, env=self._envs, device=device)
        else:
            try:
                self.model = _new_model(recipe, self._envs, self.inputs, seed, device)
            except (TypeError, ValueError, AssertionError) as error:
                raise LongTaskError(f"{recipe.model} refuses this recipe: {error}") from error
        self.model.set_logger(Logger(None, []))

    @property
    def steps(self) -> int:
        return self.model.num_timesteps

    def agent(self, env: Any) -> Learned:
        return Learned(self.model, self.inputs, self._recipe.frames, env)

    def learn(self, until: int, seed: int, env_seed: int, report: Callable[[int], Any]) -> None:
        self.model.set_random_seed(seed)
        self._envs.seed(env_seed)
        self.model.set_env(self._envs, force_reset=True)
        callback = _Schedules(self._recipe, report)
        self.model.learn(until - self.steps, callback, log_interval=None, reset_num_timesteps=False)
        _check_finite(self.model)

    def save(self, folder: Path) -> None:
        with whole_file(folder / MODEL) as draft, draft.open("wb") as file:
            self.model.save(file, exclude=["ep_info_buffer", "ep_success_buffer"])


def _check_actions(recipe: Recipe, env: Any) -> None:
    actions, flat = env.action_space, spaces.Box | spaces.MultiDiscrete | spaces.MultiBinary
    fix = "Use --algo ppo" if isinstance(actions, flat) else "Wrap the env to flatten them"
    if isinstance(actions, spaces.Discrete):
        playable, fix = not actions.start, "Use --algo fast-ppo"
    else:
        playable = isinstance(actions, flat) and recipe.model == "PPO"
    if not playable:
        raise CannotPlay(f"{recipe.model} can't play the actions {actions}. {fix}")
    if recipe.model == "MaskablePPO" and not env.has_wrapper_attr("action_masks"):
        raise CannotPlay("MaskablePPO needs action_masks(), which this env lacks. Use --algo ppo")


def _make_envs(recipe: Recipe, config: EnvConfig, encode: Encoder) -> VecEnv:
    def shaped(reward: Any) -> Any:
        return (reward - recipe.action_cost) * recipe.reward_scale

    def make() -> gym.Env:
        flat = spaces.Box(-torch.inf, torch.inf, (len(encode.shown),))
        env = gym.wrappers.TransformObservation(config.make(), encode.flat, flat)
        return gym.wrappers.TransformReward(env, shaped)

    if not encode.is_chain:
        return DummyVecEnv([make] * recipe.num_envs)
    envs = config.make_vec(recipe.num_envs, autoreset_mode="SameStep")
    return SB3VecEnv(TransformReward(envs, shaped))


def _new_model(recipe: Recipe, envs: VecEnv, names: list[str], seed: int, device: str) -> Any:
    policy: Any = "MlpPolicy"
    network: dict[str, Any] = {
        "net_arch": list(recipe.layers),
        "activation_fn": torch.nn.ReLU,
        "optimizer_kwargs": {"fused": True, "eps": 1e-5},
    }
    if names[0] == layout.BASE[0]:
        network["features_extractor_class"] = Features
        network["features_extractor_kwargs"] = {"frames": recipe.frames}
    career = names.index(layout.CAREER[0]) if layout.CAREER[0] in names else 0
    if recipe.notebook and career:
        policy = NotebookPolicy
        network |= {"career": career, "notebook": names.index(layout.NOTEBOOK[0])}
    if recipe.lstm:
        policy, network["lstm_hidden_size"] = LstmPolicy, recipe.lstm
    if recipe.lstm and career:
        kinds = sum(name.startswith("kind_") for name in names)
        network["features_extractor_class"] = CareerFeatures
        network["features_extractor_kwargs"] = {"career": career, "kinds": kinds}
    if recipe.model == "DQN":
        loop = {"train_freq": recipe.rollout, "gradient_steps": recipe.epochs}
    else:
        loop = {"n_steps": recipe.rollout, "n_epochs": recipe.epochs}
    return model_class(recipe.model)(
        policy,
        envs,
        batch_size=recipe.batch,
        policy_kwargs=network,
        seed=seed,
        device=device,
        **loop,
        **recipe.options,
    )


class _Schedules(BaseCallback):
    """Sets the rates from the whole run's progress. SB3's schedules see only one ``learn``."""

    model: Any

    def __init__(self, recipe: Recipe, report: Callable[[int], Any]) -> None:
        super().__init__()
        self._recipe = recipe
        self._report = report

    def _on_rollout_start(self) -> None:
        model, rates = self.model, self._recipe.at(self.model.num_timesteps)
        model.lr_schedule, model.gamma = ConstantSchedule(rates.learning_rate), rates.gamma
        if self._recipe.model == "DQN":
            model.exploration_schedule = ConstantSchedule(rates.exploration)
            model.replay_buffer.gamma = rates.gamma
        else:
            model.ent_coef = rates.exploration
            model.rollout_buffer.gamma = rates.gamma
            model.rollout_buffer.gae_lambda = rates.gae_lambda
        _check_finite(model)
        self._report(model.num_timesteps)

    def _on_step(self) -> bool:
        return True


def _check_finite(model: Any) -> None:
    if not all(weights.isfinite().all() for weights in model.policy.parameters()):
        raise diverged(model.num_timesteps)
