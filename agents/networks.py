"""Parts of the learned agents' networks. Saved models name them, so they can't be moved."""

from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, MlpExtractor
from torch.nn.functional import pad

from ..envs.chain import layout as at
from ..envs.chain.actions import OPTIONS, Action, NotebookAction

_SHORTEST_MEMORY, _LONGEST_MEMORY = 100, 400
_MEMORY_PACE = 0.03
_GAIN = 4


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
        informed = frames[..., at.CLARITY, None] != 1 / OPTIONS  # Uniform votes mean nothing.
        leaders = support.floor() * informed
        lead = (OPTIONS - support.sum(-1, keepdim=True)) * support.amax(-1, keepdim=True)
        return torch.cat([frames, leaders, lead], -1).flatten(1)


class CareerFeatures(Features):
    """Also a lesson about a house rule, as one input for each pair of kind and option.

    An LSTM then only has to hold an input, and not first to learn to multiply two.
    """

    def __init__(self, observation_space: spaces.Box, career: int, kinds: int) -> None:
        super().__init__(observation_space)
        self.lessons = kinds * OPTIONS
        self._features_dim += self.lessons
        self._career, self.kinds = career, kinds

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        career = observations[:, self._career :]
        lesson = career[:, :OPTIONS] * career[:, at.HOUSE_RULE, None] * _GAIN
        return torch.cat([super().forward(observations), self.by_kind(observations, lesson)], 1)

    def by_kind(self, observations: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        """A copy of the values for each kind of step, all zero but that of the kind in view."""
        kind = observations[:, self._career + len(at.CAREER) :][:, : self.kinds]
        return (kind[:, :, None] * values[:, None, :]).flatten(1)


class NotebookPolicy(ActorCriticPolicy):
    """An MLP policy for a career with a notebook.

    Writing notes pays only once they are read, and the reverse, so random weights have no gradient
    to follow. Two things give them one. The policy writes only in feedback steps, so exploring
    doesn't scribble over every page. And it starts out inclined to name the option that a lesson
    or a note shows. What to write, when to look it up and what to trust are left to learn.
    """

    def __init__(self, *args: Any, career: int, notebook: int, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._feedback = career + at.FEEDBACK - self.features_dim
        direct = self.action_net.weight.detach()[:, -self.features_dim :]  # type: ignore[operator]
        for shown, named in ((career, NotebookAction.NOTE_0), (notebook, Action.DO_0)):
            direct[named : named + OPTIONS, shown : shown + OPTIONS] += _GAIN * torch.eye(OPTIONS)

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = _Skip(
            self.features_dim, self.net_arch, self.activation_fn, self.device
        )
        self.mlp_extractor.latent_dim_pi += self.features_dim

    def _get_action_dist_from_latent(self, latent_pi: torch.Tensor) -> Any:
        logits = self.action_net(latent_pi)
        barred = torch.zeros_like(logits)
        working = latent_pi[:, self._feedback, None] < 0.5
        barred[:, NotebookAction.NOTE_0 : NotebookAction.ERASE + 1] = 100 * working
        return self.action_dist.proba_distribution(logits - barred)


class _Skip(MlpExtractor):
    def forward_actor(self, features: torch.Tensor) -> torch.Tensor:
        return torch.cat([super().forward_actor(features), features], 1)


class LstmPolicy(RecurrentActorCriticPolicy):
    """SB3's recurrent policy, changed so that it learns to remember in minutes.

    - The features also go round the LSTM, which is left with nothing to do but remember. On
      careers it reads the lessons alone, so that ordinary steps don't wash them out, and what it
      holds is passed on by the kind in view.
    - It starts with long time constants and no drift of its own, and learns more slowly than the
      rest: a small error in a bias adds up over a career, and saturates the cells.
    - Each sequence goes through it in one call. SB3 loops in Python whenever a batch holds the
      start of an episode. But its buffer cuts sequences at those starts, so it is enough to clear
      the states that sequences begin with.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs.update(shared_lstm=True, enable_critic_lstm=False)
        super().__init__(*args, **kwargs)
        lessons = getattr(self.features_extractor, "lessons", 0)
        self._unread = self.features_dim - lessons if lessons else 0
        memory = list(self.lstm_actor.parameters())
        inputs, *others = (weights.detach() for weights in memory)
        input_gate, forget_gate, *_ = [weights.zero_() for weights in others][-1].chunk(4)
        forget_gate.uniform_(_SHORTEST_MEMORY if lessons else 1, _LONGEST_MEMORY).log_()
        input_gate.copy_(0 * forget_gate if lessons else -forget_gate)
        inputs.mul_(2)
        rest = [weights for name, weights in self.named_parameters() if "lstm" not in name]
        groups = [{"params": rest}, {"params": memory}]
        self.optimizer = self.optimizer_class(groups, **self.optimizer_kwargs)
        self.optimizer.register_step_pre_hook(_slow_the_memory)

    def _build_mlp_extractor(self) -> None:
        width = self.lstm_output_dim * getattr(self.features_extractor, "kinds", 1)
        width += self.features_dim
        self.mlp_extractor = MlpExtractor(width, self.net_arch, self.activation_fn, self.device)

    def _process_sequence(  # type: ignore[override]
        self, features: torch.Tensor, states: Any, episode_starts: torch.Tensor, lstm: torch.nn.LSTM
    ) -> Any:
        starts = episode_starts.reshape(states[0].shape[1], -1)
        states = tuple(state * (1 - starts[None, :, :1]) for state in states)
        later_starts = pad(starts[:, 1:], (1, 0))
        read = pad(features[:, self._unread :], (self._unread, 0))
        remembered, states = super()._process_sequence(read, states, later_starts, lstm)
        if isinstance(self.features_extractor, CareerFeatures):
            remembered = self.features_extractor.by_kind(features, remembered)
        return torch.cat([_GAIN * remembered, features], 1), states


def _slow_the_memory(optimizer: Any, *_: Any) -> None:
    rest, memory = optimizer.param_groups
    memory["lr"] = rest["lr"] * _MEMORY_PACE
