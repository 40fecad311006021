"""What the Stable-Baselines3 models of ``longtask train`` read of a chain env's observation."""

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from ..envs.chain import layout
from ..envs.chain.actions import OPTIONS


class VoteFeatures(BaseFeaturesExtractor):
    """The observation, with the option that leads the votes and the size of its lead.

    A lead of one vote is a difference of 1/16 in ``support``, which gradients are slow to find.
    Nothing here is learned, and nothing comes from outside the observation.
    """

    def __init__(self, observation_space: spaces.Box, frames: int = 1) -> None:
        added = frames * (OPTIONS + 1)
        super().__init__(observation_space, observation_space.shape[0] + added)
        self._frames = frames

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        frames = observations.unflatten(1, (self._frames, -1))
        support = frames[..., layout.SUPPORT : layout.SUPPORT + OPTIONS]
        # A leader's support is 1, and each other option's is less by how far it trails. In a blank
        # frame, such as those that pad a stack, every support is 0.
        has_votes = support.amax(-1, keepdim=True)
        is_leader = support.floor()
        total_trailing = OPTIONS - support.sum(-1, keepdim=True)
        votes_tell_something = frames[..., layout.CLARITY, None] != 1 / OPTIONS
        leaders = is_leader * votes_tell_something
        lead = total_trailing * has_votes
        return torch.cat([frames, leaders, lead], -1).flatten(1)
