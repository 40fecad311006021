"""``fast-ppo``: proximal policy optimisation in torch, with any memory model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from ..agents.learned import WEIGHTS, loading
from ..agents.policy import Network, Policy, read_weights
from ..core.errors import CannotPlay
from ..core.files import whole_file
from ..core.runs import RunFolder
from ..runner.config import EnvConfig
from ..wrappers.features import Encoder
from .recipes import Rates, Recipe, diverged
from .rollout import Batch, Collector, Mixture


class FastPPO:
    def __init__(
        self,
        recipe: Recipe,
        configs: Sequence[EnvConfig],
        seed: int,
        device: str,
        saved: RunFolder | None = None,
    ) -> None:
        # Practice pays the same in every part, and memory is learned worse with a scale for each.
        mix = partial(Mixture, num_envs=recipe.num_envs, pay_alike=recipe.practice)
        envs = mix(configs)
        first = configs[: (len(configs) + 1) // 2]
        self._first_envs = mix(first) if recipe.warm_up else envs
        if not isinstance(actions := envs.first.single_action_space, spaces.Discrete):
            raise CannotPlay(
                f"fast-ppo plays Discrete actions, and this env's are {actions}. Use --algo ppo"
            )
        self._recipe, self._envs, self.steps = recipe, envs, 0
        self.inputs = list(Encoder(envs.first).with_groups(recipe.features))
        self._encode = Encoder(envs.first, self.inputs)
        torch.manual_seed(seed)
        self.network = Network(len(self.inputs), int(actions.n), asdict(recipe)).to(device)
        self._adam = _Adam(self.network)
        if saved is not None:
            with loading(saved, WEIGHTS) as path:
                stored = read_weights(path)
                self.network.load_state_dict(stored["network"])
                self._adam.moments.copy_(stored["moments"])
                self.steps, self._adam.updates = int(stored["steps"]), int(stored["updates"])

    def agent(self, env: Any) -> Policy:
        return Policy(self.network, self.inputs, env)

    def learn(self, until: int, seed: int, env_seed: int, report: Callable[[int], Any]) -> None:
        recipe, generator = self._recipe, torch.manual_seed(seed)
        size, collector = recipe.num_envs * recipe.rollout, None
        while self.steps < until:
            envs = self._first_envs if self.steps < recipe.warm_up * recipe.steps else self._envs
            if collector is None or collector.envs is not envs:
                collector = Collector(envs, self._encode, self.network, recipe, env_seed)
            rates, state = recipe.at(self.steps), collector.state.clone()
            batch = collector.collect(rates, generator)
            self._update(batch, state, rates, envs.sizes)
            self.network.rescale(batch.inputs[-1], weight=size / (self.steps + size))
            self.steps += size
            report(self.steps)

    def _update(self, batch: Batch, state: Tensor, rates: Rates, sizes: list[int]) -> None:
        """Gradient steps on minibatches: of whole sequences with a memory, or else of times."""
        recipe, network = self._recipe, self.network
        axis = int(network.memory is not None)
        size = batch.counts.shape[axis]
        pieces = min(max(batch.counts.numel() // recipe.batch, 1), size)
        # Each part of a mixture has its own scale, so that one which pays little is learned too.
        by_part = (x.split(sizes, 1) for x in (batch.advantages, batch.counts))
        advantages, squares = zip(*map(_standardised, *by_part), strict=True)
        # The critic's error is in units of the advantages, to hold the balance at any scale.
        value_weights = recipe.value_weight / (torch.stack(squares) + 1e-8)
        counts = batch.counts / batch.counts.sum().clamp(1) * pieces
        batch = batch._replace(advantages=torch.cat(advantages, 1), counts=counts)
        for _ in range(recipe.epochs):
            for chosen in torch.randperm(size).to(state.device).tensor_split(pieces):
                mini = Batch(*(x.index_select(axis, chosen) for x in batch))
                latent = network(mini.inputs, mini.starts, state[chosen] if axis else state)[0]
                latent, parts = latent.flatten(0, 1), mini.parts.view(-1, 1)
                outputs = network.actor(latent), network.critic(latent).gather(1, parts)
                weights = value_weights.take(parts)
                slopes = loss_slopes(*outputs, mini, recipe.clip, rates.exploration, weights)
                if not self._adam.step(outputs, slopes, rates.learning_rate, recipe.max_grad_norm):
                    raise diverged(self.steps)

    def save(self, folder: Path) -> None:
        arrays = {f"network/{name}": x for name, x in self.network.state_dict().items()}
        plain: Any = {name: x.cpu().numpy() for name, x in arrays.items()}
        plain |= {"moments": self._adam.moments.cpu().numpy(), "updates": self._adam.updates}
        with whole_file(folder / WEIGHTS) as draft, draft.open("wb") as file:
            np.savez(file, steps=self.steps, choices=self.network.choices, **plain)


def _standardised(advantages: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """The advantages with a mean of 0 and a spread of 1, and their mean square before."""
    share = counts / counts.sum().clamp(1)
    centred = advantages - (advantages * share).sum()
    scale = ((centred.square() * share).sum() + 1e-12).rsqrt()
    return centred * scale, (advantages.square() * share).sum()


@torch.no_grad()
def loss_slopes(
    logits: Tensor, values: Tensor, batch: Batch, clip: float, bonus: float, value_weight: Tensor
) -> tuple[Tensor, Tensor]:
    """The gradient of PPO's loss by the logits and by the values, at half of autograd's cost.

    The loss sums, weighted by ``counts``: value_weight * (value - return)**2 - bonus * entropy
    - min(ratio * advantage, clipped ratio * advantage).
    """
    actions, old, advantages, returns, counts = (x.view(-1, 1) for x in batch[4:])
    log_probs = (logits + batch.barred.view_as(logits)).log_softmax(1)
    ratio = (log_probs.gather(1, actions) - old).exp_()
    gain = ratio * advantages * counts * ((ratio - 1) * advantages.sign() <= clip)
    probs = log_probs.softmax(1)
    by_logits = log_probs.mul_(probs).mul_(bonus * counts)
    by_logits.addcmul_(probs, gain - by_logits.sum(1, keepdim=True))
    return by_logits.scatter_add_(1, actions, -gain), (values - returns) * counts * 2 * value_weight


class _Adam:
    """Adam with a clipped gradient, on all the weights as one vector.

    On networks this small, ``torch.optim`` takes a tenth of the time, and a second to import.
    """

    def __init__(self, network: Network) -> None:
        self._parameters = [x for x in network.parameters() if x.requires_grad]
        self._weights = parameters_to_vector(self._parameters).detach()
        vector_to_parameters(self._weights, self._parameters)  # They become views of the vector.
        self.moments, self.updates = self._weights.new_zeros(2, len(self._weights)), 0

    def step(self, outputs: Any, slopes: Any, rate: float, max_norm: float) -> bool:
        """Move the weights, and say whether they did: they don't if the gradient isn't finite."""
        parts = torch.autograd.grad(outputs, self._parameters, slopes, materialize_grads=True)
        gradient = torch.cat([part.reshape(-1) for part in parts])
        if not math.isfinite(norm := float(gradient.norm())):
            return False
        gradient *= min(max_norm / (norm + 1e-6), 1)
        self.updates += 1
        mean = self.moments[0].lerp_(gradient, 1 - 0.9)
        square = self.moments[1].lerp_(gradient.square(), 1 - 0.999)
        spread = (square / (1 - 0.999**self.updates)).sqrt_().add_(1e-5)
        self._weights.addcdiv_(mean, spread, value=-rate / (1 - 0.9**self.updates))
        return True
