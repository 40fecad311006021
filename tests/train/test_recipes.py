"""Recipes: SB3's names, and those that earlier formats stored."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from longtask.agents.recipe import Recipe
from longtask.core.runs import RunFolder, claim
from longtask.runner.config import EnvConfig
from longtask.train.learner import Learner
from longtask.train.recipes import RECIPES, find_recipe, fit_to_steps

FIXTURES = Path(__file__).parents[1] / "fixtures"
CARTPOLE = EnvConfig("CartPole-v1", success="survived")
PAPERS = {
    "ppo": dict(
        n_envs=2,
        n_steps=16,
        batch_size=8,
        n_epochs=3,
        gamma=0.98,
        gae_lambda=0.8,
        ent_coef=0.0,
        vf_coef=0.25,
        max_grad_norm=5,
        learning_rate=1e-3,
        clip_range=0.1,
        clip_range_vf=0.3,
        target_kl=0.5,
        normalize_advantage=False,
    ),
    "dqn": dict(
        n_envs=1,
        n_steps=3,
        train_freq=4,
        gradient_steps=-1,
        batch_size=64,
        buffer_size=1e3,
        learning_starts=16,
        gamma=1,
        tau=0.5,
        target_update_interval=10,
        learning_rate=2.3e-3,
    ),
}


@pytest.mark.parametrize("algo", PAPERS)
def test_a_papers_settings_reach_the_model_under_their_own_names(algo):
    paper = PAPERS[algo]
    recipe = find_recipe(algo, "default", None, CARTPOLE.traits).with_hyper(paper)
    learner = Learner(fit_to_steps(recipe, 32, given=paper), CARTPOLE, 0)
    learner.learn(32, 1)
    model = learner.algorithm.model
    found = vars(model) | {"learning_rate": model.policy.optimizer.param_groups[0]["lr"]}
    if algo == "ppo":
        found |= {name: found[name](0) for name in ("clip_range", "clip_range_vf")}
        found["gae_lambda"] = model.rollout_buffer.gae_lambda
    else:
        found["train_freq"] = model.train_freq.frequency
    assert {name: found[name] for name in paper} == paper


def test_dqn_explores_as_sb3s_schedule_does():
    hyper = {"steps": 1000, "exploration_initial_eps": 1, "exploration_fraction": 0.1}
    recipe = find_recipe("dqn", "default").with_hyper(hyper | {"exploration_final_eps": 0.04})
    rates = [recipe.at(steps).exploration_rate for steps in (0, 50, 100, 900)]
    assert rates == pytest.approx([1, 0.52, 0.04, 0.04])


def test_a_run_shorter_than_the_rollout_that_was_asked_for_is_refused():
    hyper = {"n_envs": 8, "n_steps": 2048}
    with pytest.raises(ValueError, match="Give --steps 16384 or more"):
        fit_to_steps(Recipe().with_hyper(hyper), 10_000, given=hyper)
    assert fit_to_steps(Recipe().with_hyper(hyper), 16384, given=hyper).n_envs == 8


@pytest.mark.parametrize("recipe", [x for presets in RECIPES.values() for x in presets.values()])
def test_a_preset_comes_back_whole_from_its_json(recipe):
    stored = json.dumps(recipe.to_json())
    assert json.loads(json.dumps(Recipe.from_json(json.loads(stored)).to_json())) == json.loads(
        stored
    )


def test_a_stored_horizon_moves_as_it_did():
    stored = RunFolder.open(FIXTURES / "format-2/fast-ppo").settings["recipe"]
    rates = Recipe.from_json(stored).at(stored["steps"] // 2)
    assert 1 / (1 - rates.gamma) == pytest.approx(np.sqrt(np.prod(stored["horizon"])))
    assert 1 / (1 - rates.gae_lambda) == pytest.approx(np.sqrt(np.prod(stored["credit"])))
    assert rates.ent_coef == pytest.approx(np.mean(stored["exploration"]))


def test_the_stored_recipe_of_dqn_becomes_todays_preset():
    stored = RunFolder.open(FIXTURES / "format-1/ppo").settings["recipe"]
    stored |= dict(model="DQN", steps=5_000_000, num_envs=256, rollout=4, batch=512, epochs=4)
    stored |= dict(learning_rate=[2e-3, 0], exploration=[0.15, 0.01], horizon=[30, 30])
    stored["action_cost"] = 0.001
    stored["options"] = dict(
        buffer_size=100_000, learning_starts=0, n_steps=20, target_update_interval=32_768
    )
    assert Recipe.from_json(stored) == find_recipe("dqn", "default")


def test_the_stored_moments_of_format_2_become_those_of_torchs_adam():
    run = RunFolder.open(FIXTURES / "format-2/fast-ppo")
    recipe, config = Recipe.from_json(run.settings["recipe"]), EnvConfig(**run.settings["world"])
    ppo = Learner(recipe, config, 0, saved=run).algorithm
    states = [ppo.optimizer.state[weights] for weights in ppo.network.parameters()]
    with np.load(run.path / "model.npz") as stored:
        assert {float(state["step"]) for state in states} == {float(stored["updates"])}
        for row, name in zip(stored["moments"], ("exp_avg", "exp_avg_sq"), strict=True):
            np.testing.assert_equal(torch.cat([x[name].ravel() for x in states]).numpy(), row)


@pytest.mark.parametrize("algo", ["recurrent-ppo", "dqn"])
def test_a_model_that_is_rebuilt_from_its_recipe_has_its_weights_and_its_counts(algo, tmp_path):
    recipe = fit_to_steps(find_recipe(algo, "default", None, CARTPOLE.traits), 64)
    first = Learner(recipe, CARTPOLE, 0)
    first.learn(32, 1)
    with claim(tmp_path, "train", {}, {}) as run:
        first.algorithm.save(tmp_path)
    models = first.algorithm.model, Learner(recipe, CARTPOLE, 1, saved=run).algorithm.model
    weights = [model.policy.state_dict() for model in models]
    moments = [model.policy.optimizer.state_dict()["state"] for model in models]
    counts = [(x.num_timesteps, x._n_updates, getattr(x, "_n_calls", 0)) for x in models]
    assert moments[0] and counts[0] == counts[1]
    torch.testing.assert_close((weights[0], moments[0]), (weights[1], moments[1]))
