"""Collecting experience for ``fast-ppo``, from vector envs that reset on the next step.

In that mode an episode's last observation passes through the network like any other, so a
truncated episode is bootstrapped from its own memory. The action taken on it has no effect, and
gets no weight in learning.
"""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.vector import AutoresetMode, VectorEnv
from torch import Tensor

from ..agents.policy import Network
from ..agents.recipe import Rates, Recipe
from ..core.errors import LongTaskError
from ..runner.config import EnvConfig
from ..wrappers.base import autoreset_mode, find, holds_singles
from ..wrappers.features import Encoder


class _MixturePart(NamedTuple):
    envs: VectorEnv
    slots: slice
    masks: Callable[[], np.ndarray] | None


class Mixture:
    """Equal shares of several configs of one env, which step together.

    Attributes:
        first: The vector env of the first config.
        part_of_env: For each env, the number of its part. Each part has a value and a scale of
            its own, unless they ``pay_alike``, when all have the number 0.
    """

    def __init__(self, configs: Sequence[EnvConfig], n_envs: int, pay_alike: bool = False) -> None:
        self.n_envs = n_envs
        self.part_of_env = np.zeros(n_envs, np.int64)
        self._parts: list[_MixturePart] = []
        shares = np.array_split(np.arange(n_envs), min(len(configs), n_envs))
        if not pay_alike:
            for number, share in enumerate(shares):
                self.part_of_env[share] = number
        # Neighbours with the same config step as one batch, which is faster and plays the same.
        for config, numbers in groupby(range(len(shares)), key=configs.__getitem__):
            indices = np.concatenate([shares[number] for number in numbers])
            envs = config.make_vec(len(indices))
            slots = slice(int(indices[0]), int(indices[-1]) + 1)
            self._parts.append(_MixturePart(envs, slots, _masks_of(envs)))
        self.first = self._parts[0].envs
        if autoreset_mode(self.first) is not AutoresetMode.NEXT_STEP:
            raise LongTaskError("fast-ppo needs a vector env whose autoreset_mode is NextStep")
        if len({str(part.envs.single_observation_space) for part in self._parts}) > 1:
            raise LongTaskError("the parts of a mixture must show the same observations")
        actions = self.first.single_action_space
        if any(part.envs.single_action_space != actions for part in self._parts):
            raise LongTaskError("the parts of a mixture must take the same actions")

    def reset(self, seed: int) -> Any:
        """The first observations. Each env's seed is this one plus its index."""
        return _join([part.envs.reset(seed=seed + part.slots.start)[0] for part in self._parts])

    def step(self, actions: np.ndarray) -> list[Any]:
        """The observations, the rewards, ``terminated`` and ``truncated``."""
        results = [part.envs.step(actions[part.slots])[:4] for part in self._parts]
        return [_join(pieces) for pieces in zip(*results, strict=True)]

    def action_masks(self) -> np.ndarray | None:
        masks = [part.masks() for part in self._parts if part.masks is not None]
        return _join(masks) if masks else None


def _masks_of(envs: VectorEnv) -> Callable[[], np.ndarray] | None:
    """A function that gives the whole batch's action masks, or None if the env has none."""
    masks = find(envs, "action_masks")
    if masks and holds_singles(envs):
        singles: Any = envs.unwrapped
        return lambda: np.stack(singles.call("action_masks"))
    return masks


def _join(pieces: Sequence[Any]) -> Any:
    """One batch from several, also where observations are dicts or tuples of arrays."""
    first = pieces[0]
    if len(pieces) == 1:
        return first
    if isinstance(first, dict):
        return {key: _join([piece[key] for piece in pieces]) for key in first}
    if isinstance(first, tuple):
        return tuple(_join(items) for items in zip(*pieces, strict=True))
    return np.concatenate(pieces)


class Experience(NamedTuple):
    """A rollout, or some of it. Each tensor begins with the axes (steps, envs)."""

    inputs: Tensor
    starts: Tensor
    """True at the first step of an episode."""
    parts: Tensor
    """The number of each env's part of the mixture."""
    barred: Tensor
    """Added to the actor's outputs: ``BARRED`` for a masked choice, and 0 for all else."""
    actions: Tensor
    """As the network's distribution gave them, so those of a ``Box`` aren't clipped."""
    log_probs: Tensor
    """The log probability of each action under the policy that took it."""
    advantages: Tensor
    """With a mean of 0 and a spread of 1 in each part, so that one which pays little is learned."""
    advantage_squares: Tensor
    """The mean square of the part's advantages, before they were standardised."""
    returns: Tensor
    """The critic's targets: each value plus its raw advantage."""
    weights: Tensor
    """0 for a step that only resets its env. The others are equal, and the mean of all is 1."""

    def select(self, axis: int, chosen: Tensor) -> "Experience":
        """Some of the steps (axis 0) or of the envs (axis 1)."""
        return Experience(*(tensor.index_select(axis, chosen) for tensor in self))

    def flatten(self) -> "Experience":
        """With one axis in place of the first two."""
        return Experience(*(tensor.flatten(0, 1) for tensor in self))


class Collector:
    """Plays a network's sampled actions, one rollout at a time, from a seeded reset."""

    def __init__(
        self, envs: Mixture, encode: Encoder, network: Network, recipe: Recipe, seed: int
    ) -> None:
        self.envs = envs
        self.state = network.blank(envs.n_envs)
        self._encode = encode
        self._network = network
        self._recipe = recipe
        self._distribution = network.distribution
        self._starts = np.ones(envs.n_envs, bool)
        self._ended = np.zeros(envs.n_envs, bool)
        self._returns_so_far = np.zeros(envs.n_envs)
        self._inputs = encode(envs.reset(seed), self._distribution.no_actions(envs.n_envs))

    @torch.no_grad()
    def collect(self, rates: Rates, generator: torch.Generator) -> Experience:
        """Play ``n_steps`` in every env, going on from the last rollout."""
        network = self._network
        device = self.state.device
        shape = (self._recipe.n_steps, self.envs.n_envs)
        inputs = torch.empty(*shape, self._inputs.shape[1], device=device)
        barred = np.zeros((*shape, self._distribution.size), np.float32)
        rewards = np.empty(shape, np.float32)
        starts = np.empty(shape, bool)
        is_played = np.empty(shape, bool)
        terminated = np.empty(shape, bool)
        latents = []
        actions = []
        log_probs = []
        greedy_envs = _evenly_spaced(self.envs.n_envs, share=rates.greedy)

        # Play, and fill in those buffers.
        for step, noise in enumerate(self._distribution.noise(shape, generator)):
            inputs[step], latent, self.state = self._look(self.state)
            masks = self.envs.action_masks()
            if masks is not None:
                barred[step] = self._distribution.barred(masks)
            outputs = network.actor(latent).cpu().add_(torch.from_numpy(barred[step]))
            chosen, chosen_log_probs = self._distribution.sample(outputs, noise, greedy_envs)
            latents.append(latent)
            actions.append(chosen)
            log_probs.append(chosen_log_probs)
            starts[step] = self._starts
            is_played[step] = ~self._ended
            rewards[step], terminated[step] = self._step(chosen)

        # Estimate the advantages. The observation after the last step gives the bootstrap value.
        # The next rollout takes that step again, so a model must not change the state in place.
        _, last_latent, _ = self._look(self.state.clone())
        values = self._values([*latents, last_latent])
        rewards = self._shaped(rewards, is_played, rates.gamma)
        advantages = generalised_advantages(rewards, values, terminated, is_played, rates)
        standardised, squares = _standardise(advantages, is_played, self.envs.part_of_env)

        played_weight = np.float32(is_played.size / max(is_played.sum(), 1))
        rollout = {
            "inputs": inputs,
            "starts": starts,
            "parts": np.tile(self.envs.part_of_env, (len(actions), 1)),
            "barred": barred,
            "actions": np.stack(actions),
            "log_probs": torch.stack(log_probs),
            "advantages": standardised,
            "advantage_squares": squares,
            "returns": advantages + values[:-1],
            "weights": is_played * played_weight,
        }
        tensors = {name: torch.as_tensor(array, device=device) for name, array in rollout.items()}
        return Experience(**tensors)

    def _look(self, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The network's inputs now, what its actor and critic read, and its next state."""
        inputs = self._network.scaled(self._inputs)
        starts = torch.from_numpy(self._starts[None]).to(inputs.device)
        latent, state = self._network(inputs[None], starts, state)
        return inputs, latent[0], state

    def _step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Play the distribution's actions. Return the rewards and ``terminated``."""
        env_actions = self._distribution.for_env(actions)
        observations, rewards, terminated, truncated = self.envs.step(env_actions)
        self._starts = self._ended  # An env that had ended spent this step on its reset.
        self._ended = terminated | truncated
        last_actions = self._distribution.last_actions(actions, self._starts)
        self._inputs = self._encode(observations, last_actions)
        return rewards, terminated

    def _shaped(self, rewards: np.ndarray, is_played: np.ndarray, gamma: float) -> np.ndarray:
        """A rollout's rewards less the recipe's cost, and in the units that the critic learns."""
        rewards = rewards - self._recipe.action_cost
        return_scale = self._network.critic.return_scale
        if return_scale is not None:
            # As in VecNormalize, a return is the discounted sum of an episode's rewards so far.
            returns = np.empty(rewards.shape)
            for step, reward in enumerate(rewards):
                returns[step] = np.where(is_played[step], gamma * self._returns_so_far + reward, 0)
                self._returns_so_far = returns[step]
            rewards /= return_scale.update(returns[is_played])
        return rewards * self._recipe.reward_scale

    def _values(self, latents: list[Tensor]) -> np.ndarray:
        """At each step, each env's value by the critic's output for its part."""
        every_part = torch.stack([self._network.critic(latent) for latent in latents]).cpu().numpy()
        own_part = every_part[:, np.arange(self.envs.n_envs), self.envs.part_of_env]
        return np.ascontiguousarray(own_part)


def _evenly_spaced(count: int, share: float) -> np.ndarray:
    """A share of the indices below ``count``, spread so that each part of a mixture has its own."""
    chosen_so_far = np.floor(np.arange(count + 1) * share)
    return np.flatnonzero(np.diff(chosen_so_far))


def generalised_advantages(
    rewards: np.ndarray,
    values: np.ndarray,
    terminated: np.ndarray,
    is_played: np.ndarray,
    rates: Rates,
) -> np.ndarray:
    """Generalised advantage estimation (GAE). ``values`` has one step more than the rest.

    delta[t] = reward[t] + gamma * value[t + 1] - value[t]
    advantage[t] = delta[t] + gamma * gae_lambda * advantage[t + 1]

    A reset step's advantage is 0, which also keeps an episode from the rewards of the next.
    """
    next_values = np.where(terminated, 0, values[1:])
    advantages = np.where(is_played, rewards + rates.gamma * next_values - values[:-1], 0)
    decay = np.where(is_played, np.float32(rates.gamma * rates.gae_lambda), 0)
    for step in reversed(range(len(advantages) - 1)):
        advantages[step] += decay[step] * advantages[step + 1]
    return advantages


def _standardise(
    advantages: np.ndarray, is_played: np.ndarray, part_of_env: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The advantages as z-scores within each part of the mixture, and that part's mean square."""
    standardised = np.zeros_like(advantages)
    squares = np.ones_like(advantages)
    for part in np.unique(part_of_env):
        chosen = is_played & (part_of_env == part)
        if chosen.any():
            own = advantages[chosen]
            standardised[chosen] = (own - own.mean()) / np.sqrt(own.var() + 1e-12)
            squares[chosen] = np.square(own).mean() + 1e-8
    return standardised, squares
