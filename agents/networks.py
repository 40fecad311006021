"""Networks that were built for careers, as far as stored models need them to play.

None is trained any more. Stored archives name them by this path, so they can't be moved.
"""

from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.distributions import Distribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import MlpExtractor
from torch import Tensor
from torch.nn.functional import pad

from ..envs.chain import layout
from ..envs.chain.actions import OPTIONS, NotebookAction
from .extractors import VoteFeatures

Features = VoteFeatures
"""The name that ``VoteFeatures`` has in the archives of formats 1 and 2."""

_GAIN = 4
"""Makes lessons and memories stand out among the other inputs."""
_BARRED_LOGIT = 100


class CareerFeatures(VoteFeatures):
    """``VoteFeatures``, then any lesson about a house rule: an input for each kind and option.

    ``career`` is the index of the career's first value in the observation.
    """

    def __init__(self, observation_space: spaces.Box, career: int, kinds: int) -> None:
        super().__init__(observation_space)
        self.kinds = kinds
        self.lessons = kinds * OPTIONS
        self._features_dim += self.lessons
        self._career = career

    def forward(self, observations: Tensor) -> Tensor:
        career = observations[:, self._career :]
        lesson = career[:, :OPTIONS] * career[:, layout.HOUSE_RULE, None] * _GAIN
        return torch.cat([super().forward(observations), self.by_kind(observations, lesson)], 1)

    def by_kind(self, observations: Tensor, values: Tensor) -> Tensor:
        """A copy of the values for each kind of step, all zero but that of the kind in view."""
        first_kind = self._career + len(layout.CAREER)
        kind = observations[:, first_kind : first_kind + self.kinds]
        return (kind[:, :, None] * values[:, None, :]).flatten(1)


class NotebookPolicy(ActorCriticPolicy):
    """The policy of ``notebook-ppo``, which may write to its notebook only during feedback.

    Its last layer sees the features too.
    ``career`` and ``notebook`` are the indices of those parts of the observation.
    """

    def __init__(self, *args: Any, career: int, notebook: int, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Counted from the end of the actor's latent, where the features lie.
        self._feedback = career + layout.FEEDBACK - self.features_dim

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = _MlpWithSkip(
            self.features_dim, self.net_arch, self.activation_fn, self.device
        )
        self.mlp_extractor.latent_dim_pi += self.features_dim

    def _get_action_dist_from_latent(self, latent_pi: Tensor) -> Distribution:
        logits = self.action_net(latent_pi)
        is_working = latent_pi[:, self._feedback, None] < 0.5
        writes = slice(NotebookAction.NOTE_0, NotebookAction.ERASE + 1)
        barred = torch.zeros_like(logits)
        barred[:, writes] = torch.where(is_working, _BARRED_LOGIT, 0)
        return self.action_dist.proba_distribution(logits - barred)


class _MlpWithSkip(MlpExtractor):
    def forward_actor(self, features: Tensor) -> Tensor:
        return torch.cat([super().forward_actor(features), features], 1)


class LstmPolicy(RecurrentActorCriticPolicy):
    """The policy of ``recurrent-ppo`` in formats 1 and 2. The features also skip its LSTM.

    On careers the LSTM reads the lessons alone, and what it holds is passed on by the kind in view.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs.update(shared_lstm=True, enable_critic_lstm=False)
        super().__init__(*args, **kwargs)

    def _build_mlp_extractor(self) -> None:
        extractor = self.features_extractor
        copies = extractor.kinds if isinstance(extractor, CareerFeatures) else 1
        width = copies * self.lstm_output_dim + self.features_dim
        self.mlp_extractor = MlpExtractor(width, self.net_arch, self.activation_fn, self.device)

    def _process_sequence(  # type: ignore[override]
        self, features: Tensor, states: tuple[Tensor, Tensor], starts: Tensor, lstm: torch.nn.LSTM
    ) -> tuple[Tensor, Any]:
        extractor = self.features_extractor
        if isinstance(extractor, CareerFeatures):
            unread = self.features_dim - extractor.lessons
            lessons = pad(features[:, unread:], (unread, 0))  # All other features become 0.
            remembered, after = super()._process_sequence(lessons, states, starts, lstm)
            remembered = extractor.by_kind(features, remembered)
        else:
            remembered, after = super()._process_sequence(features, states, starts, lstm)
        return torch.cat([_GAIN * remembered, features], 1), after
