"""Parts of the learned agents' networks. Saved models name them, so they can't be moved."""

from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, MlpExtractor

from ..envs.chain import layout as at
from ..envs.chain.actions import OPTIONS

_LONGEST_MEMORY = 200
_LESSON_GAIN = 4
_COPY = 4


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


class CareerFeatures(Features):
    """Also a house rule's lesson as one input for each pair of kind and option.

    An LSTM then only has to hold an input, and not first to learn to multiply two.
    """

    def __init__(self, observation_space: spaces.Box, career: int, kinds: int) -> None:
        super().__init__(observation_space)
        self._features_dim += kinds * OPTIONS
        self._career, self._kinds = career, kinds

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        career = observations[:, self._career :]
        lesson = career[:, :OPTIONS] * career[:, at.HOUSE_RULE, None] * _LESSON_GAIN
        kind = career[:, len(at.CAREER) :][:, : self._kinds]
        pairs = (kind[:, :, None] * lesson[:, None, :]).flatten(1)
        return torch.cat([super().forward(observations), pairs], 1)


class CopyingPolicy(ActorCriticPolicy):
    """An MLP policy that starts out inclined to name the option that it is shown.

    Writing notes pays only once they are read, and the reverse, so from random weights there is
    no gradient to follow. Here the features also reach the output directly, and each pair in
    ``copies`` (the first of four inputs, the first of four actions) starts with a positive weight.
    When to write, when to look up and what to trust are all left to learn.
    """

    def __init__(self, *args: Any, copies: list[tuple[int, int]], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        weights = self.action_net.weight.detach()[:, -self.features_dim :]  # type: ignore[operator]
        for shown, named in copies:
            weights[named : named + OPTIONS, shown : shown + OPTIONS] += _COPY * torch.eye(OPTIONS)

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = _Skip(
            self.features_dim, self.net_arch, self.activation_fn, self.device
        )
        self.mlp_extractor.latent_dim_pi += self.features_dim


class _Skip(MlpExtractor):
    def forward_actor(self, features: torch.Tensor) -> torch.Tensor:
        return torch.cat([super().forward_actor(features), features], 1)


class LstmPolicy(RecurrentActorCriticPolicy):
    """SB3's recurrent policy, changed so that it learns to remember in minutes.

    - The features also go round the LSTM, which is left with nothing to do but remember.
    - Its gates start with long time constants (Tallec and Ollivier's chrono initialisation).
    - Each sequence goes through it in one call. SB3 loops in Python whenever a batch holds the
      start of an episode. But its buffer cuts sequences at those starts, so it is enough to clear
      the states that sequences begin with.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for lstm in (self.lstm_actor, self.lstm_critic):
            input_gate, forget_gate, *_ = lstm.bias_ih_l0.detach().chunk(4)  # type: ignore[union-attr]
            forget_gate.uniform_(1, _LONGEST_MEMORY).log_()
            input_gate.copy_(-forget_gate / 2)

    def _build_mlp_extractor(self) -> None:
        width = self.lstm_output_dim + self.features_dim
        self.mlp_extractor = MlpExtractor(width, self.net_arch, self.activation_fn, self.device)

    @staticmethod
    def _process_sequence(
        features: torch.Tensor, lstm_states: Any, episode_starts: torch.Tensor, lstm: torch.nn.LSTM
    ) -> Any:
        starts = episode_starts.reshape(lstm_states[0].shape[1], -1)
        states = tuple(state * (1 - starts[None, :, :1]) for state in lstm_states)
        later_starts = torch.nn.functional.pad(starts[:, 1:], (1, 0))
        process = RecurrentActorCriticPolicy._process_sequence
        remembered, states = process(features, states, later_starts, lstm)
        return torch.cat([remembered, features], 1), states
