"""``fast-ppo`` with ``MultiDiscrete`` and ``Box`` actions."""

from dataclasses import replace

import acting
import gymnasium as gym
import numpy as np
import pytest
import torch
from acting import SPACES
from command import refusal, run
from torch.distributions import Categorical, Normal
from torch.testing import assert_close

from longtask.agents.distributions import distribution_for
from longtask.agents.learned import load_agent
from longtask.agents.memory import MODELS
from longtask.agents.recipe import Recipe
from longtask.agents.stages import with_stages
from longtask.core.errors import LongTaskError
from longtask.core.runs import RunFolder, claim
from longtask.core.trained import FAST
from longtask.runner.config import EnvConfig
from longtask.train import curve, evaluate, training
from longtask.train.learner import Learner
from longtask.train.ppo import FastPPO
from longtask.train.rollout import Collector, Mixture
from longtask.wrappers import Features
from longtask.wrappers.features import Encoder

AIM = "acting:Aim-v0"
TINY = Recipe(FAST, steps=96, n_envs=4, n_steps=6, batch_size=24, n_epochs=1, width=8)
TINY = replace(TINY, layers=(8,), critic_layers=(8,), features=("last_action",))
NO_ROWS = np.zeros(0, int)


def aim(actions, **settings):
    return EnvConfig(AIM, {"actions": actions, **settings})


def weights_of(learner):
    return learner.algorithm.network.state_dict()


def saved(learner, folder):
    settings = {"recipe": learner.recipe.to_json(), "inputs": learner.algorithm.inputs}
    with claim(folder, "train", settings, {}):
        learner.algorithm.save(folder)
    return RunFolder.open(folder)


def collected(config, recipe=TINY):
    algorithm = FastPPO(recipe, [config], 0, "cpu")
    envs = Mixture([config], recipe.n_envs)
    encode = Encoder(envs.first, algorithm.inputs)
    collector = Collector(envs, encode, algorithm.network, recipe, 0)
    return collector.collect(recipe.at(0), torch.manual_seed(0))


def test_choices_have_torchs_chances_and_entropy():
    distribution = distribution_for(SPACES["grid"])
    outputs = torch.randn(10, generator=torch.manual_seed(0)).expand(4000, 10)
    noise = distribution.noise((4000,), torch.manual_seed(1))
    actions, sampled_log_probs = distribution.sample(outputs, noise, np.array([3]))
    log_probs, entropy = distribution.evaluate(outputs, torch.from_numpy(actions))

    parts = [Categorical(logits=logits) for logits in outputs.split([2, 3, 1, 4], 1)]
    columns = torch.from_numpy(actions).T
    assert_close(log_probs, sum(map(Categorical.log_prob, parts, columns)))
    assert_close(sampled_log_probs, log_probs)
    assert_close(entropy, sum(part.entropy() for part in parts))
    for part, column in zip(parts, columns, strict=True):
        assert_close(column.bincount() / 4000, part.probs[0], atol=0.03, rtol=0)
    assert abs(np.corrcoef(columns[0], columns[3])[0, 1]) < 0.06
    likeliest = [int(part.mode[0]) for part in parts]
    assert actions[3].tolist() == distribution.mode(outputs)[0].tolist() == likeliest


def test_numbers_have_torchs_density_and_entropy():
    distribution = distribution_for(SPACES["box"])
    distribution.log_std.data = torch.tensor([-1.0, 0.5])
    outputs = torch.tensor([0.3, -2.0]).expand(4000, 2)
    noise = distribution.noise((4000,), torch.manual_seed(1))
    actions, sampled_log_probs = distribution.sample(outputs, noise, np.array([3]))
    actions = torch.from_numpy(actions)
    log_probs, entropy = distribution.evaluate(outputs, actions)

    normal = Normal(outputs, distribution.log_std.exp())
    assert_close(log_probs, normal.log_prob(actions).sum(1))
    assert_close(sampled_log_probs, log_probs)
    assert_close(entropy, normal.entropy().sum(1))
    assert_close(actions.std(0), normal.stddev[0], atol=0, rtol=0.05)
    assert_close(actions[3], outputs[3])


@pytest.mark.parametrize(
    ("name", "actions", "played", "shown"),
    [
        ("box", [0, 7], [[500], [0.03]], [0, 1]),
        ("scalar", [-0.25], -0.5, [-0.25]),
        ("open", [-30, 2, 40, 1], [-30, 7, 40, 3], [-30, 2, 40, 0]),
        ("open", [0, -2, 0, 0], [0, 5, 0, 3], [0, 0, 0, 0]),
        ("whole", [-5, 0.4], [0, 3], [-1, 0.5]),
    ],
)
def test_a_box_action_is_scaled_and_clipped_to_its_bounds(name, actions, played, shown):
    distribution = distribution_for(SPACES[name])
    rows = np.float32([actions, actions])
    np.testing.assert_allclose(distribution.for_env(rows), [played, played], rtol=1e-6)
    last_actions = distribution.last_actions(rows, starts=np.array([False, True]))
    np.testing.assert_allclose(last_actions, [shown, np.zeros(len(shown))], atol=1e-6)


def test_the_network_learns_from_unclipped_actions_and_reads_the_clipped_ones():
    batch = collected(aim("box"), replace(TINY, n_envs=64))
    assert batch.actions.abs().max() > 1
    shown = batch.inputs[..., 3:]
    assert_close(shown[1], batch.actions[0].clamp(-1, 1))
    assert batch.starts[3].all() and not shown[batch.starts].any()


def test_the_last_choices_are_shown_one_hot():
    batch = collected(aim("grid"))
    parts = batch.inputs[1, :, 3:].split([2, 3, 1, 4], 1)
    assert torch.stack([part.argmax(1) for part in parts], 1).equal(batch.actions[0])
    assert batch.inputs[..., 3:].sum(2).equal(4.0 * ~batch.starts)


def test_features_keeps_the_width_that_stored_models_read():
    assert Features(gym.make("Pendulum-v1")).observation_space.shape == (3,)


def test_no_masked_choice_is_played():
    masks = [0, 1, 1, 0, 1, 1, 0, 0, 1, 0]
    config = EnvConfig("acting:MaskedAim-v0", {"masks": masks})
    columns = collected(config).actions.flatten(0, 1).T
    assert [column.unique().tolist() for column in columns] == [[1], [0, 2], [0], [2]]
    agent = Learner(TINY, config, 0).agent
    action, _ = agent.predict(0, action_masks=np.array([1, 0, 0, 1, 0, 1, 0, 0, 0, 1]))
    assert action.tolist() == [[-1, 6], [7, 3]]
    with pytest.raises(LongTaskError, match=r"has 24 flags.* need 10"):
        agent.predict(0, action_masks=np.ones(24))


@pytest.mark.parametrize(
    ("actions", "memory"),
    [
        *((actions, "gru") for actions in ("choice", "scalar", "open", "whole")),
        *((actions, memory) for actions in ("grid", "box") for memory in MODELS),
    ],
)
def test_a_saved_run_plays_and_goes_on_as_the_live_one_does(actions, memory, tmp_path):
    config = aim(actions)
    live = Learner(replace(TINY, memory=memory), config, 0)
    live.learn(24, 1)
    folder = saved(live, tmp_path)

    # One env at a time from the folder, and both at once from the live network.
    loaded = load_agent(tmp_path, config.make())
    states = [None, None]
    batch_state = None
    for observations, starts in [([0, 1], [1, 1]), ([2, 2], [0, 0]), ([1, 2], [1, 0])]:
        batch, batch_state = live.agent.predict(np.array(observations), batch_state, starts)
        for row in range(2):
            action, states[row] = loaded.predict(observations[row], states[row], starts[row])
            np.testing.assert_allclose(action, batch[row], atol=1e-6, rtol=1e-5, strict=True)
    sampled, _ = loaded.predict(np.zeros(50, int), deterministic=False)
    assert all(np.asarray(action) in SPACES[actions] for action in sampled)
    assert len(np.unique(sampled, axis=0)) > 2

    live.learn(48, 2)
    resumed = Learner(live.recipe, config, 0, saved=folder)
    resumed.learn(48, 2)
    assert_close(weights_of(resumed), weights_of(live), atol=0, rtol=0)


@pytest.mark.parametrize("actions", ["grid", "box"])
def test_a_memory_learns_to_aim(actions):
    sizes = {"n_envs": 32, "batch_size": 192, "n_epochs": 3, "width": 16, "layers": (32,)}
    recipe = replace(TINY, steps=5000, memory="gru", learning_rate=(0.01, 0), **sizes)
    learner = Learner(recipe, aim(actions), 0)
    assert evaluate(learner.agent, AIM, episodes=20, actions=actions).success.mean() < 0.8
    learner.learn(recipe.steps, 1)
    assert evaluate(learner.agent, AIM, episodes=20, actions=actions).success.all()


@pytest.mark.parametrize("actions", ["grid", "box"])
def test_the_unit_of_the_rewards_makes_no_difference(actions):
    policies = []
    for pay in (2**-14, 2**14):
        learner = Learner(TINY, aim(actions, pay=pay), 0)
        learner.learn(TINY.steps, 1)
        policies.append(learner.algorithm.network.actor.state_dict())
    assert_close(*policies)


def test_an_env_that_has_paid_nothing_yet_trains():
    learner = Learner(TINY, aim("box", pay=0), 0)
    learner.learn(48, 1)
    assert all(weight.isfinite().all() for weight in weights_of(learner).values())


def test_a_later_stage_widens_the_spread_and_keeps_the_means():
    stages = [{"steps": 48}, {"steps": 48, "actor_scale": 0.25, "learning_rate": 0}]
    learner = Learner(with_stages(TINY, stages), aim("box"), 0)
    learner.learn(48, 1)
    earlier = learner.algorithm.network
    earlier.distribution.log_std.data[:] = np.log(0.5) - 4
    learner.learn(72, 2)
    later = learner.algorithm.network
    assert later.distribution.log_std.tolist() == pytest.approx([np.log(0.5) - 1] * 2)
    assert_close(later.actor.state_dict(), earlier.actor.state_dict())
    assert later.critic.return_scale.count == 16  # The steps of one rollout, less the resets.


def test_a_model_is_refused_where_the_actions_differ(tmp_path, monkeypatch):
    learner = Learner(TINY, aim("box"), 0)
    folder = saved(learner, tmp_path)
    monkeypatch.setitem(acting.SPACES, "box", gym.spaces.Box(-1, 1, (2, 1)))
    for actions in ("box", "grid", "choice"):
        with pytest.raises(LongTaskError, match="trained on other observations or actions"):
            load_agent(tmp_path, aim(actions).make())
    with pytest.raises(LongTaskError, match="its env now has Box"):
        Learner(TINY, aim("box"), 0, saved=folder)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--set=actions=binary", "Declare them as a MultiDiscrete"),
        ("--set=actions=dict", "TransformAction"),
        ("--set=actions=huge", "between 1 and 65,536"),
        ("--set=actions=empty", "between 1 and 65,536"),
        ("--hyper=mixture=({}, {'actions': 'open'})", "must take the same actions"),
    ],
)
def test_other_actions_are_refused_before_any_folder(flag, message, tmp_path, capsys):
    command = ["train", "--memory", "gru", "--env", AIM, flag, "--out", tmp_path / "run"]
    assert message in refusal(capsys, *command)
    assert not (tmp_path / "run").exists()


def test_the_commands_train_lengthen_and_play_a_run(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINTS", 1)
    monkeypatch.setattr(curve, "references", lambda config, seed: {})
    monkeypatch.setattr(training, "write_run_report", lambda run: {})
    train = ["train", "--wandb", "disabled", "--env", AIM, "--out", tmp_path / "run"]
    assert "After 256 steps" in run(capsys, *train, "--memory", "mingru", "--steps", 256)
    assert "After 320 steps" in run(capsys, *train, "--resume", "--steps", 320)
    assert len(evaluate(tmp_path / "run", episodes=5, trust=True)) == 5
