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
from ..wrappers.features import Encoder
from .distributions import Gaussian, distribution_for
from .memory import make_memory, width_of
from .recipe import Recipe

_LEAST_SPREAD = 0.2
"""So that scaling doesn't blow up an input that hardly varies."""
_RELU_GAIN = 2**0.5
_NO_ROWS = np.zeros(0, np.int64)


class Network(nn.Module):
    """An actor and a critic. Each reads the inputs, and what a shared memory makes of them.

    The actor's outputs are the parameters of ``distribution``.
    """

    # The inputs' running mean and mean square, and the inverse of their spread.
    mean: Tensor
    square: Tensor
    scale: Tensor

    def __init__(self, inputs: int, actions: spaces.Space, recipe: Recipe) -> None:
        super().__init__()
        self.distribution = distribution_for(actions)
        self.memory = make_memory(recipe.memory, recipe.width, recipe.window)
        self.embed = None
        latent_size = inputs
        if self.memory is not None:
            width = width_of(recipe.memory, recipe.width)
            self.embed = _layer(inputs, width, _RELU_GAIN)
            latent_size += width
        self.actor = _Mlp([latent_size, *recipe.layers], self.distribution.size, gain=0.01)
        # A value for each part of a mixture. With one for all, an agent in a hard part would seem
        # to gain by putting off its failure, and would learn to stall. Practice pays alike in all
        # parts, so there one will do.
        value_heads = 1 if recipe.practice else max(len(recipe.mixture), 1)
        self.critic = _Critic([latent_size, *recipe.critic_layers], value_heads, actions)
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

    def loosen(self, scale: float) -> None:
        """Make a settled policy explore again, the more as ``scale`` falls from 1 to 0."""
        if isinstance(self.distribution, Gaussian):  # Smaller means would be other actions.
            self.distribution.widen(scale)
        else:
            for weight in self.actor.layers[-1].parameters():
                weight.detach().mul_(scale)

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


class ReturnScale(nn.Module):
    """The root mean square of all the discounted returns that it has been shown."""

    count: Tensor
    mean_square: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("count", torch.tensor(0))
        self.register_buffer("mean_square", torch.tensor(0.0))

    def update(self, returns: np.ndarray) -> float:
        """Take in these returns, and give the scale. It is 1 until any reward has come."""
        if returns.size:
            self.count += returns.size
            difference = float(np.square(returns).mean()) - self.mean_square
            self.mean_square += difference * (returns.size / self.count)
        return float(self.mean_square.sqrt()) or 1.0


class _Critic(_Mlp):
    """Gives values, in units of ``return_scale`` if it has one.

    Returns in control run to thousands, which a small network would take most of a run to reach.
    With ``Discrete`` actions it has no scale, as the presets set theirs by ``reward_scale``.
    """

    def __init__(self, sizes: Sequence[int], heads: int, actions: spaces.Space) -> None:
        super().__init__(sizes, heads, gain=1)
        self.return_scale = None if isinstance(actions, spaces.Discrete) else ReturnScale()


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
        self._encode.check_same(inputs, network.distribution.space)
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
        actions = self.network.distribution.for_env(chosen)
        is_batch = flat.ndim == 2
        return (actions if is_batch else actions[0]), state

    def _remember(
        self, rows: np.ndarray, state: _Remembered | None, episode_start: np.ndarray | None
    ) -> tuple[Tensor, Tensor]:
        """What the actor reads after this step, and the memory's next state."""
        distribution = self.network.distribution
        starts = np.zeros(len(rows), bool)
        if episode_start is not None:
            starts[:] = np.ravel(episode_start)
        if state is None:
            last_actions = distribution.no_actions(len(rows))
            memory = self.network.blank(len(rows))
        else:
            last_actions = distribution.last_actions(state.last_actions, starts)
            memory = state.memory
        inputs = self.network.scaled(self._encode.extend(rows, last_actions))
        one_step_starts = torch.from_numpy(starts[None]).to(inputs.device)
        latent, memory = self.network(inputs[None], one_step_starts, memory)
        return latent[0], memory

    def _choose(self, latent: Tensor, deterministic: bool, masks: np.ndarray | None) -> np.ndarray:
        """An action for each row, as the distribution gives them."""
        distribution = self.network.distribution
        outputs = self.network.actor(latent).cpu()
        if masks is not None:
            masks = np.reshape(masks, (len(outputs), -1))
            if self._encode.is_chain:  # A notebook adds actions, which the network may lack.
                masks = masks[:, : distribution.size]
            outputs += torch.from_numpy(distribution.barred(masks))
        if deterministic:
            return distribution.mode(outputs)
        noise = distribution.noise((len(outputs),), self._generator)
        actions, _ = distribution.sample(outputs, noise, greedy_rows=_NO_ROWS)
        return actions
