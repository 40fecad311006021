"""Parts of the learned agents' networks. Saved models name them, so they can't be moved."""

from typing import Any

import torch
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from ..envs.chain import layout as at
from ..envs.chain.actions import OPTIONS


class Features(BaseFeaturesExtractor):
    """The observation, and values of it at a scale that a small network picks up quickly.

    A lead of one vote is a difference of 1/16 in ``support``, which gradients are slow to find.
    Nothing here is learned, and nothing comes from outside the observation.
    """

    def __init__(self, observation_space: spaces.Box, frames: int = 1) -> None:
        super().__init__(observation_space, observation_space.shape[0] + frames * (OPTIONS + 1))
        self._frames = frames

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        frames = observations.unflatten(1, (self._frames, -1))
        support = frames[..., at.SUPPORT : at.SUPPORT + OPTIONS]
        leaders = support.floor()
        lead = (OPTIONS - support.sum(-1, keepdim=True)) * support.amax(-1, keepdim=True)
        return torch.cat([frames, leaders, lead], -1).flatten(1)


class LstmPolicy(RecurrentActorCriticPolicy):
    """SB3's recurrent policy, with each sequence run through the LSTM in one call.

    SB3 falls back on a Python loop whenever a batch holds the start of an episode. But its buffer
    cuts sequences at those starts, so it is enough to clear the states that sequences begin with.
    """

    @staticmethod
    def _process_sequence(
        features: torch.Tensor, lstm_states: Any, episode_starts: torch.Tensor, lstm: torch.nn.LSTM
    ) -> Any:
        starts = episode_starts.reshape(lstm_states[0].shape[1], -1)
        kept = 1 - starts[None, :, :1]
        states = tuple(state * kept for state in lstm_states)
        later_starts = torch.nn.functional.pad(starts[:, 1:], (1, 0))
        return RecurrentActorCriticPolicy._process_sequence(features, states, later_starts, lstm)
