"""The Stable-Baselines3 policy that a recipe describes, and a run's weights in it."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.dqn.policies import DQNPolicy

from ..core.errors import CannotPlay
from ..core.runs import RunFolder
from ..core.trained import CAREER_LSTM_PPO, NOTEBOOK_PPO, SB3_MODEL
from ..envs.chain import layout
from .extractors import VoteFeatures
from .model_files import checkpoint_of
from .networks import CareerFeatures, LstmPolicy, NotebookPolicy
from .recipe import Recipe

NO_LEARNING = ConstantSchedule(0.0)
"""The learning rate of a policy that only plays."""

_POLICIES: dict[str, type[BasePolicy]] = {
    "PPO": ActorCriticPolicy,
    "MaskablePPO": MaskableActorCriticPolicy,
    "RecurrentPPO": RecurrentActorCriticPolicy,
    "DQN": DQNPolicy,
    NOTEBOOK_PPO: ActorCriticPolicy,
    CAREER_LSTM_PPO: LstmPolicy,
}
_OUTPUT_LAYERS = ("action_net.", "q_net.q_net.", "log_std")


def policy_of(recipe: Recipe, inputs: Sequence[str]) -> tuple[type[BasePolicy], dict[str, Any]]:
    """The policy's class, and its ``policy_kwargs``. ``inputs`` names the observation's values."""
    policy = _POLICIES[recipe.model]
    keywords: dict[str, Any] = {"net_arch": list(recipe.net_arch), "activation_fn": torch.nn.ReLU}
    is_chain_env = inputs[0] == layout.BASE[0]
    if is_chain_env:
        keywords["features_extractor_class"] = VoteFeatures
        keywords["features_extractor_kwargs"] = {"frames": recipe.n_stack}
    if issubclass(policy, RecurrentActorCriticPolicy):
        keywords["lstm_hidden_size"] = recipe.lstm_hidden_size
    if layout.CAREER[0] not in inputs:
        return policy, keywords

    career_start = inputs.index(layout.CAREER[0])
    if recipe.model == NOTEBOOK_PPO:
        policy = NotebookPolicy
        notebook_start = inputs.index(layout.NOTEBOOK[0])
        keywords |= {"career": career_start, "notebook": notebook_start}
    elif recipe.model == CAREER_LSTM_PPO:
        kinds = sum(name.startswith("kind_") for name in inputs)
        keywords["features_extractor_class"] = CareerFeatures
        keywords["features_extractor_kwargs"] = {"career": career_start, "kinds": kinds}
    return policy, keywords


def load_policy(run: RunFolder, recipe: Recipe, actions: spaces.Space) -> BasePolicy:
    """The run's policy, built anew from its recipe. Of its archive, only weights are read."""
    with checkpoint_of(run, SB3_MODEL) as path:
        inputs = run.settings["inputs"]
        policy_class, keywords = policy_of(recipe, inputs)
        if recipe.use_sde:
            keywords["use_sde"] = True
        observations = spaces.Box(-np.inf, np.inf, (len(inputs) * recipe.n_stack,))
        policy = policy_class(observations, actions, NO_LEARNING, **keywords)
        weights = read_tensors(path, "policy")
        if _output_shapes(weights) != _output_shapes(policy.state_dict()):
            raise CannotPlay(
                f"this model was trained on other actions than {actions}. "
                "Use the --env and settings that it was trained with; they are in its run.json"
            )
        policy.load_state_dict(weights)
    return policy


def _output_shapes(weights: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {name: x.shape for name, x in weights.items() if name.startswith(_OUTPUT_LAYERS)}


def read_tensors(archive_path: Path, name: str) -> dict[str, Any]:
    """A state dict in an archive, such as "policy". Torch refuses anything in it but data."""
    with zipfile.ZipFile(archive_path) as archive, archive.open(f"{name}.pth") as file:
        return torch.load(file, map_location="cpu", weights_only=True)
