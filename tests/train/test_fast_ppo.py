"""The maths of ``fast-ppo``, against the textbook and on toy envs with known answers."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch.distributions import Categorical
from torch.testing import assert_close

from longtask.agents.distributions import BARRED, distribution_for
from longtask.agents.recipe import Rates, Recipe
from longtask.core.trained import FAST
from longtask.envs import Action
from longtask.runner.config import EnvConfig
from longtask.runner.rollout import play_batch
from longtask.train import evaluate
from longtask.train.learner import Learner
from longtask.train.ppo import FastPPO, ppo_loss
from longtask.train.recipes import find_recipe, fit_to_steps
from longtask.train.rollout import Collector, Experience, Mixture
from longtask.train.training_envs import training_configs
from longtask.wrappers.features import Encoder


def test_the_loss_is_sb3s_where_the_advantages_have_a_unit_scale():
    torch.manual_seed(0)
    logits = torch.randn(200, 5) + BARRED * (torch.rand(200, 5) < 0.3) * torch.arange(5).sign()
    values, shift, advantages, returns = torch.randn(4, 200)
    policy = Categorical(logits=logits)
    actions = policy.sample()
    old = policy.log_prob(actions) + shift / 3
    is_played = torch.arange(200) % 4 > 0
    ones = torch.ones(200)
    batch = Experience(*[None] * 4, actions, old, advantages, ones, returns, is_played * 4 / 3)
    rates = Rates(learning_rate=0, ent_coef=0.1, gamma=1, gae_lambda=1, clip_range=0.3)

    ratio = (policy.log_prob(actions) - old).exp()
    gain = torch.min(advantages * ratio, advantages * ratio.clamp(0.7, 1.3))[is_played].mean()
    error = torch.nn.functional.mse_loss(returns[is_played], values[is_played])
    expected = -gain + 0.7 * error - 0.1 * policy.entropy()[is_played].mean()
    log_probs, entropy = distribution_for(gym.spaces.Discrete(5)).evaluate(logits, actions)
    found = ppo_loss(log_probs, entropy, values, batch, Recipe(FAST, vf_coef=0.7), rates)
    assert_close(found, expected)


@pytest.mark.parametrize(
    ("settings", "last"), [({"ends_at": 3}, 0), ({"ends_at": 9, "max_episode_steps": 3}, 5)]
)
def test_a_truncated_episode_is_bootstrapped_and_a_reset_step_is_left_out(settings, last):
    config = EnvConfig("foreign:Counter-v0", settings, success="survived")
    recipe = Recipe(FAST, n_envs=1, n_steps=8, features=())
    envs = Mixture([config], 1)
    network = FastPPO(recipe, [config], 0, "cpu").network
    network.critic.layers[-1].weight.data[:], network.critic.layers[-1].bias.data[:] = 0, 10
    collector = Collector(envs, Encoder(envs.first, Encoder(envs.first).shown), network, recipe, 0)
    batch = collector.collect(Rates(0, 0, gamma=0.5, gae_lambda=1), torch.manual_seed(0))
    assert batch.weights.ravel().tolist() == pytest.approx([4 / 3, 4 / 3, 4 / 3, 0] * 2)
    assert batch.starts.ravel().tolist() == [1, 0, 0, 0] * 2
    returns = [1.75 + last / 4, 1.5 + last / 2, 1 + last]
    assert batch.returns[batch.weights > 0].tolist() == pytest.approx(returns * 2)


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
    monkeypatch.setattr(FastPPO, "_update", lambda _, batch, *rest: seen.append(batch))
    Learner(recipe, config, 0).learn(1, 1)
    (batch,) = seen
    squares = batch.advantage_squares[batch.weights > 0]
    assert len(squares.unique()) == len(batch.parts.unique()) == scales


@pytest.mark.parametrize(("done", "greedy"), [(0.25, []), (0.5, []), (0.75, [3, 7, 11, 15])])
def test_a_growing_share_of_each_part_plays_the_likeliest_action(done, greedy):
    recipe = replace(find_recipe("fast-ppo", "default"), n_envs=16, greedy=(-0.5, 0.5))
    envs = Mixture(training_configs(recipe, EnvConfig()), recipe.n_envs)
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
    sizes = {"n_envs": 32, "n_steps": 6, "batch_size": 192, "width": 16, "features": ()}
    recipe = Recipe(FAST, steps=4000, memory=memory, learning_rate=(0.02, 0.02), **sizes)
    (learner := Learner(recipe, EnvConfig("Echo-v0"), 0)).learn(recipe.steps, 0)
    found = evaluate(learner.agent, "Echo-v0", episodes=200).success.mean()
    assert found == pytest.approx(success, abs=0.1)


@pytest.mark.parametrize("memory", ["gru", "stack"])
def test_an_episodes_result_doesnt_depend_on_the_others_in_its_batch(memory):
    config = EnvConfig(settings={"length": 3, "minutes_per_step": 1, "extra_minutes": 1})
    recipe = replace(find_recipe("fast-ppo", "default", memory), n_envs=1)
    agent, seeds = Learner(recipe, config, 0).agent, np.arange(12)
    together, in_turn = (play_batch(agent, config, seeds, seeds, size) for size in (12, 2))
    assert together == in_turn and sum(map(bool, together.action_counts.values())) > 2
