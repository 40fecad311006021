"""The maths of ``fast-ppo``, against the textbook and on toy envs with known answers."""

import copy
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch.distributions import Categorical
from torch.testing import assert_close

from longtask.agents.policy import BARRED
from longtask.envs import Action
from longtask.runner.config import EnvConfig
from longtask.runner.rollout import play_batch
from longtask.train import evaluate
from longtask.train.learner import Learner, training_configs
from longtask.train.ppo import FastPPO, _Adam, loss_slopes
from longtask.train.recipes import FAST, Rates, Recipe, find_recipe, fit_to_steps
from longtask.train.rollout import Batch, Collector, Mixture
from longtask.wrappers.features import Encoder


def test_the_written_gradient_is_that_of_the_textbook_loss():
    torch.manual_seed(0)
    logits, values = (torch.randn(200, size, requires_grad=True) for size in (5, 1))
    barred, (shift, gains, returns) = BARRED * (torch.rand(200, 5) < 0.3), torch.randn(3, 200)
    barred[:, 0], counts = 0, torch.rand(200)
    policy = Categorical(logits=logits + barred)
    old = policy.log_prob(actions := policy.sample()).detach() + shift / 3
    ratio = (policy.log_prob(actions) - old).exp()
    gain = torch.minimum(ratio * gains, ratio.clamp(0.8, 1.2) * gains)
    loss = (0.7 * (values[:, 0] - returns) ** 2 - gain - 0.1 * policy.entropy()) @ counts
    batch = Batch(None, None, None, barred, actions, old, gains, returns, counts)
    found = loss_slopes(logits, values, batch, 0.2, 0.1, 0.7)
    assert_close(found, torch.autograd.grad(loss, (logits, values)))


def test_adam_moves_the_weights_as_torchs_own_does():
    torch.manual_seed(0)
    theirs = copy.deepcopy(ours := torch.nn.Linear(3, 2))
    mine, stock = _Adam(ours), torch.optim.Adam(theirs.parameters(), 0.1, eps=1e-5)
    for inputs in torch.randn(6, 3):
        mine.step(ours(inputs).square().sum(), None, 0.1, max_norm=1.0)
        stock.zero_grad()
        theirs(inputs).square().sum().backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        stock.step()
    assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize(
    ("settings", "last"), [({"ends_at": 3}, 0), ({"ends_at": 9, "max_episode_steps": 3}, 5)]
)
def test_a_truncated_episode_is_bootstrapped_and_a_reset_step_is_left_out(settings, last):
    config = EnvConfig("foreign:Counter-v0", settings, success="survived")
    recipe = Recipe(FAST, num_envs=1, rollout=8, features=())
    envs = Mixture([config], 1)
    network = FastPPO(recipe, [config], 0, "cpu").network
    network.critic.layers[-1].weight.data[:], network.critic.layers[-1].bias.data[:] = 0, 10
    collector = Collector(envs, Encoder(envs.first, Encoder(envs.first).shown), network, recipe, 0)
    batch = collector.collect(Rates(0, 0, gamma=0.5, gae_lambda=1), torch.manual_seed(0))
    assert batch.counts.ravel().tolist() == [1, 1, 1, 0] * 2
    assert batch.starts.ravel().tolist() == [1, 0, 0, 0] * 2
    returns = [1.75 + last / 4, 1.5 + last / 2, 1 + last]
    assert batch.returns[batch.counts > 0].tolist() == pytest.approx(returns * 2)


def test_no_masked_action_is_played_and_each_part_of_a_mixture_gets_its_share():
    recipe = fit_to_steps(find_recipe("fast-ppo", "general"), 40_000)
    envs = Mixture(training_configs(recipe, EnvConfig()), 4 * len(recipe.mixture))
    learner = Learner(recipe, EnvConfig(), 0).algorithm
    collector = Collector(envs, Encoder(envs.first, learner.inputs), learner.network, recipe, 0)
    batch = collector.collect(recipe.at(0), torch.manual_seed(0))
    assert batch.barred.any() and not batch.barred.gather(2, batch.actions[..., None]).any()
    may_ask = batch.barred[0, :, Action.ASK] == 0
    assert may_ask.tolist() == [x.get("asks") != 0 for x in recipe.mixture for _ in range(4)]


@pytest.mark.parametrize(("practice", "scales"), [(True, 1), (False, 8)])
def test_the_parts_of_a_mixture_share_one_scale_only_in_practice(practice, scales, monkeypatch):
    config, seen = EnvConfig("LongTaskMemoryEasy-v0"), []
    recipe = replace(find_recipe("fast-ppo", "memory", None, config.traits), practice=practice)
    monkeypatch.setattr(FastPPO, "_update", lambda _, batch, *rest: seen.append((batch, rest[-1])))
    Learner(recipe, config, 0).learn(1, 1)
    ((batch, sizes),) = seen
    assert len(sizes) == len(batch.parts.unique()) == scales


@pytest.mark.parametrize(("done", "greedy"), [(0.25, []), (0.5, []), (0.75, [3, 7, 11, 15])])
def test_a_growing_share_of_each_part_plays_the_likeliest_action(done, greedy):
    recipe = replace(find_recipe("fast-ppo", "default"), num_envs=16, greedy=(-0.5, 0.5))
    envs = Mixture(training_configs(recipe, EnvConfig()), recipe.num_envs)
    learner = Learner(recipe, EnvConfig(), 0).algorithm
    collector = Collector(envs, Encoder(envs.first, learner.inputs), learner.network, recipe, 0)
    batch = collector.collect(recipe.at(done * recipe.steps), torch.manual_seed(0))
    likeliest = (learner.network.actor(batch.inputs) + batch.barred).argmax(2)
    assert np.flatnonzero((batch.actions == likeliest).all(0)).tolist() == greedy


class Echo(gym.Env):
    """Shows a bit, then hides it and wants it back. Its actions are 5 and 6."""

    observation_space = gym.spaces.Discrete(3)
    action_space = gym.spaces.Discrete(2, start=5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bit, self.asked = int(self.np_random.integers(2)), False
        return self.bit, {}

    def step(self, action):
        ended, self.asked, right = self.asked, True, bool(action == 5 + self.bit)
        return 2, float(ended and right), ended, False, {"is_success": right} if ended else {}


gym.register("Echo-v0", Echo, disable_env_checker=True)


@pytest.mark.parametrize(("memory", "success"), [("none", 0.5), ("gru", 1), ("attention", 1)])
def test_a_memory_learns_from_reward_what_no_memory_can(memory, success):
    sizes = {"num_envs": 32, "rollout": 6, "batch": 192, "width": 16, "features": ()}
    recipe = Recipe(FAST, steps=4000, memory=memory, learning_rate=(0.02, 0.02), **sizes)
    (learner := Learner(recipe, EnvConfig("Echo-v0"), 0)).learn(recipe.steps, 0)
    found = evaluate(learner.agent, "Echo-v0", episodes=200).success.mean()
    assert found == pytest.approx(success, abs=0.1)


@pytest.mark.parametrize("memory", ["gru", "stack"])
def test_an_episodes_result_doesnt_depend_on_the_others_in_its_batch(memory):
    config = EnvConfig(settings={"length": 3, "minutes_per_step": 1, "extra_minutes": 1})
    recipe = replace(find_recipe("fast-ppo", "default", memory), num_envs=1)
    agent, seeds = Learner(recipe, config, 0).agent, np.arange(12)
    together, in_turn = (play_batch(agent, config, seeds, seeds, size) for size in (12, 2))
    assert together == in_turn and sum(map(bool, together.action_counts.values())) > 2
