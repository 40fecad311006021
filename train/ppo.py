"""``fast-ppo``: proximal policy optimisation in torch, with any memory model.

To change what it learns from, change ``ppo_loss``.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import gymnasium as gym
import torch
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from ..agents.policy import Network, NetworkAgent
from ..agents.recipe import Rates, Recipe
from ..agents.weights import load_weights, save_weights
from ..core.runs import RunFolder
from ..runner.config import EnvConfig
from ..wrappers.features import Encoder
from .divergence import diverged
from .rollout import Collector, Experience, Mixture


def ppo_loss(
    log_probs: Tensor,
    entropy: Tensor,
    values: Tensor,
    batch: Experience,
    recipe: Recipe,
    rates: Rates,
) -> Tensor:
    """PPO's loss on a minibatch. Each tensor has a number for each step.

    ``log_probs`` are those of the batch's actions under the policy as it is now.
    """
    ratio = (log_probs - batch.log_probs).exp()
    clipped_ratio = ratio.clamp(1 - rates.clip_range, 1 + rates.clip_range)
    policy_loss = -torch.minimum(ratio * batch.advantages, clipped_ratio * batch.advantages)

    # In units of the advantages, so that one vf_coef holds the balance at any scale of reward.
    value_loss = (values - batch.returns).square() / batch.advantage_squares

    loss = policy_loss + recipe.vf_coef * value_loss - rates.ent_coef * entropy
    return (loss * batch.weights).mean()


class FastPPO:
    """A network that learns on these envs: a new one, or that of a ``saved`` run.

    It reads the named ``inputs``, or else the whole observation and the recipe's features.
    """

    def __init__(
        self,
        recipe: Recipe,
        configs: Sequence[EnvConfig],
        seed: int,
        device: str,
        saved: RunFolder | None = None,
        inputs: Sequence[str] = (),
    ) -> None:
        self._recipe = recipe
        self._envs = self._mixture_of(configs)
        self._warm_up_envs = self._envs
        if recipe.warm_up:
            first_half = configs[: (len(configs) + 1) // 2]
            self._warm_up_envs = self._mixture_of(first_half)
        actions = self._envs.first.single_action_space
        self.inputs = list(inputs or Encoder(self._envs.first).with_groups(recipe.features))
        self._encode = Encoder(self._envs.first, self.inputs)

        torch.manual_seed(seed)
        self.network = Network(len(self.inputs), actions, recipe).to(device).eval()
        self._parameters = [weight for weight in self.network.parameters() if weight.requires_grad]
        # The fused step is the fastest, but it takes no complex weights.
        all_real = all(weight.is_floating_point() for weight in self._parameters)
        self.optimizer = torch.optim.Adam(self._parameters, eps=1e-5, fused=all_real)
        self.steps = 0
        if saved is not None:
            self.steps = load_weights(saved, self.network, self.optimizer)

    def _mixture_of(self, configs: Sequence[EnvConfig]) -> Mixture:
        # Practice pays the same in every part, and memory is learned worse with a scale for each.
        return Mixture(configs, self._recipe.n_envs, pay_alike=self._recipe.practice)

    def agent(self, env: gym.Env) -> NetworkAgent:
        return NetworkAgent(self.network, self.inputs, env)

    def learn(self, until: int, seed: int, env_seed: int, report: Callable[[int], object]) -> None:
        """Collect a rollout and learn from it, over and over, up to ``until`` steps in all."""
        recipe = self._recipe
        generator = torch.manual_seed(seed)
        collector = None
        while self.steps < until:
            envs = self._warm_up_envs if recipe.is_warming_up(self.steps) else self._envs
            if collector is None or collector.envs is not envs:
                collector = Collector(envs, self._encode, self.network, recipe, env_seed)
            rates = recipe.at(self.steps)
            first_state = collector.state.clone()
            rollout = collector.collect(rates, generator)
            self._update(rollout, first_state, rates)
            self.steps += recipe.rollout_size
            self.network.rescale(rollout.inputs[-1], weight=recipe.rollout_size / self.steps)
            report(self.steps)

    def _update(self, rollout: Experience, first_state: Tensor, rates: Rates) -> None:
        """Take a gradient step on each minibatch of a rollout, ``n_epochs`` times over."""
        recipe = self._recipe
        # A memory needs whole sequences, so a minibatch is some of the envs (axis 1). Without a
        # memory, it is some of the steps (axis 0).
        has_memory = self.network.memory is not None
        axis = 1 if has_memory else 0
        size = rollout.actions.shape[axis]
        minibatches = min(max(recipe.rollout_size // recipe.batch_size, 1), size)
        for group in self.optimizer.param_groups:
            group["lr"] = rates.learning_rate
        self.network.train()  # As in SB3, dropout and the like act in gradient steps alone.
        for _ in range(recipe.n_epochs):
            order = torch.randperm(size).to(first_state.device)
            for chosen in order.tensor_split(minibatches):
                state = first_state[chosen] if has_memory else first_state
                self._gradient_step(rollout.select(axis, chosen), state, rates)
        self.network.eval()

    def _gradient_step(self, sequences: Experience, state: Tensor, rates: Rates) -> None:
        latent, _ = self.network(sequences.inputs, sequences.starts, state)
        latent = latent.flatten(0, 1)
        batch = sequences.flatten()
        outputs = self.network.actor(latent) + batch.barred
        values = self.network.critic(latent).gather(1, batch.parts[:, None]).squeeze(1)
        log_probs, entropy = self.network.distribution.evaluate(outputs, batch.actions)

        loss = ppo_loss(log_probs, entropy, values, batch, self._recipe, rates)
        self.optimizer.zero_grad()
        loss.backward()
        norm = clip_grad_norm_(self._parameters, self._recipe.max_grad_norm)
        if not norm.isfinite():
            raise diverged(self.steps)
        self.optimizer.step()

    def save(self, folder: Path) -> None:
        save_weights(folder, self.network, self.optimizer, self.steps)
