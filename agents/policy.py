"""The network that ``fast-ppo`` trains, and the agent that plays it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.nn.functional import linear

from ..core.traits import AnyEnv
from ..envs.chain import layout
from ..wrappers.features import NO_ACTION, Encoder
from .memory import make_memory, width_of
from .recipe import Recipe

BARRED = -1e4
"""Added to the logit of an action that is masked."""
_LEAST_SPREAD = 0.2
"""So that scaling doesn't blow up an input that hardly varies."""
_RELU_GAIN = 2**0.5


class Network(nn.Module):
    """An actor and a critic. Each reads the inputs, and what a shared memory makes of them."""

    # The inputs' running mean and mean square, and the inverse of their spread.
    mean: Tensor
    square: Tensor
    scale: Tensor

    def __init__(self, inputs: int, choices: int, recipe: Recipe) -> None:
        super().__init__()
        self.choices = choices
        self.memory = make_memory(recipe.memory, recipe.width, recipe.window)
        self.embed = None
        latent_size = inputs
        if self.memory is not None:
            width = width_of(recipe.memory, recipe.width)
            self.embed = _layer(inputs, width, _RELU_GAIN)
            latent_size += width
        self.actor = _Mlp([latent_size, *recipe.layers], choices, gain=0.01)
        # A value for each part of a mixture. With one for all, an agent in a hard part would seem
        # to gain by putting off its failure, and would learn to stall. Practice pays alike in all
        # parts, so there one will do.
        value_heads = 1 if recipe.practice else max(len(recipe.mixture), 1)
        self.critic = _Mlp([latent_size, *recipe.critic_layers], value_heads, gain=1)
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("square", torch.ones(inputs))
        self.register_buffer("scale", torch.ones(inputs))

    def scaled(self, inputs: np.ndarray) -> Tensor:
        """The inputs, standardised by their running mean and spread."""
        return (torch.from_numpy(inputs).to(self.mean.device) - self.mean).mul_(self.scale)

    def rescale(self, scaled: Tensor, weight: float) -> None:
        """Move the inputs' running mean and spread towards those of these rows."""
        inputs = scaled / self.scale + self.mean
        self.mean.lerp_(inputs.mean(0), weight)
        self.square.lerp_(inputs.square().mean(0), weight)
        variance = (self.square - self.mean.square()).clamp(min=0)
        self.scale = (variance + _LEAST_SPREAD**2).rsqrt()

    def blank(self, envs: int) -> Tensor:
        """The memory's state before any step."""
        return self.mean.new_zeros(envs, 0 if self.memory is None else self.memory.state_size)

    def forward(self, inputs: Tensor, starts: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """What the actor and the critic read, for inputs of the shape (steps, envs, inputs)."""
        if self.memory is None or self.embed is None:
            return inputs, state
        remembered, state = self.memory(self.embed(inputs).relu(), starts, state)
        return torch.cat([inputs, remembered], 2), state


def _layer(inputs: int, outputs: int, gain: float) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


class _Mlp(nn.Module):
    """ReLU layers between these ``sizes``, then a linear one that starts with this ``gain``."""

    def __init__(self, sizes: Sequence[int], outputs: int, gain: float) -> None:
        super().__init__()
        layers = [_layer(before, after, _RELU_GAIN) for before, after in pairwise(sizes)]
        layers.append(_layer(sizes[-1], outputs, gain))
        self.layers = nn.ModuleList(layers)
        # Calling a module costs as much as a small layer does, so ``forward`` goes round them.
        self._weights = [(layer.weight, layer.bias) for layer in layers]

    def forward(self, values: Tensor) -> Tensor:
        for weight, bias in self._weights[:-1]:
            values = linear(values, weight, bias).relu_()
        return linear(values, *self._weights[-1])


def sample(chances: Tensor, draws: Tensor) -> np.ndarray:
    """Sample an action for each row from its uniform draw, by inverting the cumulative chances.

    It is much faster than ``multinomial``.
    """
    totals = chances.cumsum(1)
    chosen = torch.searchsorted(totals, draws * totals[:, -1:], right=True).numpy()[:, 0]
    return np.minimum(chosen, chances.shape[1] - 1)  # Only NaN goes past, and the loss reports it.


class _Remembered(NamedTuple):
    """The state of a ``NetworkAgent``, with a row for each env."""

    last_actions: np.ndarray
    memory: Tensor


class NetworkAgent:
    """A network as an agent. It is fed its inputs by name, so it plays every chain id."""

    train_seed: int | None = None

    def __init__(self, network: Network, inputs: Sequence[str], env: AnyEnv) -> None:
        self.network = network
        self.uses_notebook = layout.NOTEBOOK[0] in inputs
        self._encode = Encoder(env, inputs)
        actions = self._encode.actions
        self._first_action = int(actions.start) if isinstance(actions, spaces.Discrete) else 0
        self._encode.check_same(inputs, spaces.Discrete(network.choices, start=self._first_action))
        self._has_state = network.memory is not None or "last_action_0" in inputs
        self._generator = torch.Generator()

    def set_random_seed(self, seed: int) -> None:
        self._generator.manual_seed(seed)

    def select_state(self, state: _Remembered | None, rows: np.ndarray) -> _Remembered | None:
        if state is None:
            return None
        return _Remembered(state.last_actions[rows], state.memory[rows])

    @torch.inference_mode()
    def predict(
        self,
        observation: Any,
        state: _Remembered | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = True,
        action_masks: np.ndarray | None = None,
    ) -> tuple[np.ndarray, _Remembered | None]:
        flat = self._encode.flat(observation)
        rows = np.atleast_2d(flat)
        if self._has_state:
            latent, memory = self._remember(rows, state, episode_start)
            chosen = self._choose(latent, deterministic, action_masks)
            state = _Remembered(chosen, memory)
        else:
            latent = self.network.scaled(self._encode.extend(rows))
            chosen = self._choose(latent, deterministic, action_masks)
            state = None
        actions = chosen + self._first_action
        is_batch = flat.ndim == 2
        return (actions if is_batch else actions[0]), state

    def _remember(
        self, rows: np.ndarray, state: _Remembered | None, episode_start: np.ndarray | None
    ) -> tuple[Tensor, Tensor]:
        """What the actor reads after this step, and the memory's next state."""
        if state is None:
            state = _Remembered(np.full(len(rows), NO_ACTION), self.network.blank(len(rows)))
        starts = np.zeros(len(rows), bool)
        if episode_start is not None:
            starts[:] = np.ravel(episode_start)
        last_actions = np.where(starts, NO_ACTION, state.last_actions)
        inputs = self.network.scaled(self._encode.extend(rows, last_actions))
        one_step_starts = torch.from_numpy(starts[None]).to(inputs.device)
        latent, memory = self.network(inputs[None], one_step_starts, state.memory)
        return latent[0], memory

    def _choose(self, latent: Tensor, deterministic: bool, masks: np.ndarray | None) -> np.ndarray:
        """An action for each row, counted from 0."""
        logits = self.network.actor(latent).cpu().numpy()
        if masks is not None:
            # An env's notebook adds actions at the end, which the network may lack.
            allowed = np.reshape(masks, (len(logits), -1))[:, : self.network.choices]
            logits += np.logical_not(allowed) * np.float32(BARRED)
        if deterministic:
            return logits.argmax(1)
        draws = torch.rand(len(logits), 1, generator=self._generator)
        return sample(torch.from_numpy(logits).softmax(1), draws)
