"""Collecting experience for ``fast-ppo``, from vector envs that reset on the next step.

In that mode an episode's last observation passes through the network like any other, so a
truncated episode is bootstrapped from its own memory. The action taken on it has no effect, and
gets no weight in learning.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.vector import AutoresetMode, VectorEnv
from torch import Tensor

from ..agents.policy import BARRED, Network, sample
from ..core.errors import LongTaskError
from ..runner.config import EnvConfig
from ..wrappers.base import autoreset_mode, find, holds_singles
from ..wrappers.features import NO_ACTION, Encoder
from .recipes import Rates, Recipe


class Mixture(VectorEnv):
    """Equal shares of several configs of one env, as one vector env with ``action_masks``.

    ``sizes`` are those of the parts that are valued apart: all of them, unless they ``pay_alike``.
    """

    def __init__(
        self, configs: Sequence[EnvConfig], num_envs: int, pay_alike: bool = False
    ) -> None:
        shares = np.array_split(np.arange(num_envs), min(len(configs), num_envs))
        self._parts = [
            (config.make_vec(len(share)), slice(int(share[0]), int(share[-1]) + 1))
            for config, share in zip(configs, shares, strict=False)
        ]
        self.first, self.num_envs = self._parts[0][0], num_envs
        self.sizes = [num_envs] if pay_alike else [len(share) for share in shares]
        self._masks = [_masks_of(envs) for envs, _ in self._parts]
        if autoreset_mode(self.first) is not AutoresetMode.NEXT_STEP:
            raise LongTaskError("fast-ppo needs a vector env whose autoreset_mode is NextStep")
        if len({str(envs.single_observation_space) for envs, _ in self._parts}) > 1:
            raise LongTaskError("the parts of a mixture must show the same observations")

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        return _join([envs.reset(seed=seed + part.start)[0] for envs, part in self._parts]), {}

    def step(self, actions: np.ndarray) -> Any:
        results = [envs.step(actions[part])[:4] for envs, part in self._parts]
        return *map(_join, zip(*results, strict=True)), {}

    def action_masks(self) -> np.ndarray | None:
        return _join([masks() for masks in self._masks]) if self._masks[0] else None


def _masks_of(envs: Any) -> Any:
    if (masks := find(envs, "action_masks")) and holds_singles(envs):
        return lambda: np.stack(envs.unwrapped.call("action_masks"))
    return masks


def _join(parts: Sequence[Any]) -> Any:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


class Batch(NamedTuple):
    """A rollout. Each part begins with the axes (steps, envs)."""

    inputs: Tensor
    starts: Tensor
    parts: Tensor
    """Of the mixture, by number."""
    barred: Tensor
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor
    counts: Tensor
    """1, or 0 for the step that only resets an env."""


class Collector:
    """Plays a network's sampled actions, one rollout at a time, from a seeded reset."""

    def __init__(
        self, envs: Mixture, encode: Encoder, network: Network, recipe: Recipe, seed: int
    ) -> None:
        self.envs, self._encode, self._network, self._recipe = envs, encode, network, recipe
        self._first_action = envs.first.single_action_space.start  # type: ignore[attr-defined]
        self._starts, self._over = np.ones(envs.num_envs, bool), np.zeros(envs.num_envs, bool)
        self._inputs = encode(envs.reset(seed=seed)[0], np.full(envs.num_envs, NO_ACTION))
        self.state = network.blank(envs.num_envs)

    @torch.no_grad()
    def collect(self, rates: Rates, generator: torch.Generator) -> Batch:
        network, recipe, device = self._network, self._recipe, self.state.device
        shape = recipe.rollout, self.envs.num_envs
        inputs = torch.empty(*shape, self._inputs.shape[1], device=device)
        barred = np.zeros((*shape, network.choices), np.float32)
        actions, rewards = np.empty(shape, np.int64), np.empty(shape, np.float32)
        starts, counts, terminated = np.empty((3, *shape), bool)
        latents, chances = [], []
        # Spaced evenly, so that each part of a mixture has its share.
        greedy = np.flatnonzero(np.diff(np.floor(np.arange(shape[1] + 1) * rates.greedy)))
        for step, draws in enumerate(torch.rand(*shape, 1, generator=generator)):
            inputs[step], latent, self.state = self._look()
            if (masks := self.envs.action_masks()) is not None:
                np.multiply(np.logical_not(masks), np.float32(BARRED), out=barred[step])
            logits = network.actor(latent).cpu().add_(torch.from_numpy(barred[step]))
            latents.append(latent)
            chances.append(logits.softmax(1))
            actions[step] = sample(chances[-1], draws)
            actions[step, greedy] = logits.numpy()[greedy].argmax(1)
            observations, rewards[step], terminated[step], truncated, _ = self.envs.step(
                actions[step] + self._first_action
            )
            starts[step], counts[step] = self._starts, ~self._over
            self._starts, self._over = self._over, terminated[step] | truncated
            last = np.where(self._starts, NO_ACTION, actions[step])
            self._inputs = self._encode(observations, last)
        latents.append(self._look()[1])
        parts = np.repeat(np.arange(len(self.envs.sizes)), self.envs.sizes)
        values = torch.stack([network.critic(x) for x in latents]).cpu().numpy()
        values = np.ascontiguousarray(values[:, np.arange(len(parts)), parts])
        rewards = (rewards - recipe.action_cost) * recipe.reward_scale
        gains = advantages(rewards, values, terminated, counts, rates)
        taken = torch.stack(chances).gather(2, torch.from_numpy(actions)[..., None])[..., 0]
        played = starts, np.tile(parts, (shape[0], 1)), barred, actions, taken.log()
        judged = gains, gains + values[:-1], np.float32(counts)
        return Batch(inputs, *(torch.as_tensor(x, device=device) for x in (*played, *judged)))

    def _look(self) -> tuple[Tensor, Tensor, Tensor]:
        """The network's inputs now, what its actor and critic read, and its next state."""
        seen = self._network.scaled(self._inputs)
        starts = torch.from_numpy(self._starts[None]).to(seen.device)
        latent, state = self._network(seen[None], starts, self.state)
        return seen, latent[0], state


def advantages(
    rewards: np.ndarray, values: np.ndarray, terminated: Any, counts: np.ndarray, rates: Rates
) -> np.ndarray:
    """Generalised advantage estimates. ``values`` has one step more than the rest.

    A reset step has none, which also keeps an episode from the rewards of the next.
    """
    found = (rewards + rates.gamma * values[1:] * ~terminated - values[:-1]) * counts
    carried = counts * np.float32(rates.gamma * rates.gae_lambda)
    for step in range(len(found) - 2, -1, -1):
        found[step] += carried[step] * found[step + 1]
    return found
