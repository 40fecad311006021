"""Stable-Baselines3 on the chain world."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers.vector import NormalizeObservation, NormalizeReward, RecordEpisodeStatistics
from playing import Mixed
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from longtask.agents.recipe import Recipe
from longtask.agents.sb3_agents import SB3RunAgent
from longtask.analysis import hazard, read_runs
from longtask.envs import Action
from longtask.runner.config import EnvConfig
from longtask.runner.rollout import play_batch
from longtask.train import SB3VecEnv, evaluate
from longtask.train.learner import Learner
from longtask.wrappers import vector


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("env_id", ["LongTask-v0", "LongTaskCareer-v0"])
def test_the_adapter_equals_sb3s_own_vec_env(env_id, mode):
    ours = SB3VecEnv(gym.make_vec(env_id, 8, autoreset_mode=mode, max_episode_steps=60))
    theirs = DummyVecEnv([lambda: gym.make(env_id, max_episode_steps=60)] * 8)
    ours.seed(3), theirs.seed(3)
    observations = ours.reset()
    assert (observations == theirs.reset()).all()
    policy, cut_off = Mixed(ours.envs, 0.3), 0
    for _ in range(200):
        assert (ours.env_method("action_masks") == theirs.env_method("action_masks")).all()
        actions = policy(observations)
        (observations, *_, infos), (*_, expected) = results = (
            ours.step(actions),
            theirs.step(actions),
        )
        assert all((results[0][part] == results[1][part]).all() for part in range(3))
        for info, other in zip(infos, expected, strict=True):
            np.testing.assert_equal({"TimeLimit.truncated": False} | info, other)
            cut_off += other["TimeLimit.truncated"]
    assert cut_off


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_adapter_hands_on_each_episodes_statistics(mode):
    batch = gym.make_vec("LongTask-v0", 4, length=2, autoreset_mode=mode)
    envs = SB3VecEnv(RecordEpisodeStatistics(batch))
    assert envs.get_attr("action_space") == [batch.single_action_space] * 4
    envs.reset()
    totals, ended = np.zeros((4, 2)), 0
    for actions in np.random.default_rng(0).choice([0, 1, Action.SUBMIT], (60, 4)):
        _, rewards, dones, infos = envs.step(actions)
        totals += np.c_[rewards, np.ones(4)]
        assert ["episode" in info for info in infos] == dones.tolist()
        for slot in np.flatnonzero(dones):
            episode = infos[slot]["episode"]
            assert [episode["r"], episode["l"]] == pytest.approx(totals[slot], abs=1e-5)
            totals[slot], ended = 0, ended + 1
    assert ended > 12


def test_the_adapter_works_over_gymnasiums_normalisers():
    plain = SB3VecEnv(gym.make_vec("LongTask-v0", 4, length=1))
    inner = NormalizeObservation(gym.make_vec("LongTask-v0", 4, length=1))
    envs = SB3VecEnv(NormalizeReward(inner))
    for each in (plain, envs):
        each.seed(0), each.reset()
    for actions in np.random.default_rng(0).choice([0, Action.SUBMIT], (30, 4)):
        (raw, _, expected, _), (seen, _, dones, _) = plain.step(actions), envs.step(actions)
        assert (dones == expected).all()
        scaled = (raw - inner.obs_rms.mean) / np.sqrt(inner.obs_rms.var + inner.epsilon)
        np.testing.assert_allclose(seen, scaled, atol=1e-4)


def test_a_careers_records_hold_every_task_where_sb3_sees_the_last(tmp_path):
    envs = SB3VecEnv(vector.RecordEpisodes(gym.make_vec("LongTaskCareer-v0", 1), tmp_path))
    envs.reset()
    actions = iter(np.random.default_rng(0).choice([0, Action.SUBMIT], (10_000, 1)))
    while not (step := envs.step(next(actions)))[2][0]:
        pass
    envs.close()
    records = read_runs(tmp_path).dropna(subset="success")
    assert len(records) == 8 and records.success.iloc[-1] == step[3][0]["is_success"]


def test_a_model_is_played_with_the_scaling_that_it_trained_behind(tmp_path):
    envs = VecNormalize(DummyVecEnv([lambda: gym.make("CartPole-v1")]))
    model = PPO("MlpPolicy", envs, n_steps=64, n_epochs=1, seed=0).learn(64)
    envs.obs_rms.mean += 0.1

    class ByHand:
        def predict(self, observation, *arguments):
            return model.predict(envs.normalize_obs(observation), deterministic=True)

    def actions(agent):
        return list(evaluate(agent, "CartPole-v1", success="survived", episodes=8).actions)

    model.save(path := tmp_path / "mine.zip")
    with pytest.raises(ValueError, match=r"behind VecNormalize.*mine\.pkl"):
        actions(path)
    envs.save(tmp_path / "mine.pkl")
    assert actions(model) == actions(path) == actions(ByHand()) != actions(PPO.load(path))
    with pytest.raises(ValueError, match="Use the --env that it was trained on"):
        evaluate(path)


def test_plain_ppo_works():
    model = PPO("MlpPolicy", gym.make("LongTask-v0"), n_steps=128, n_epochs=1, seed=0).learn(256)
    assert model.ep_info_buffer and len(evaluate(model, episodes=5, length=2)) == 5


def test_no_illegal_action_is_played_in_evaluation():
    envs = gym.make_vec("LongTask-v0", 4)
    model = MaskablePPO("MlpPolicy", SB3VecEnv(envs), seed=0)
    agent, legal = SB3RunAgent(model.policy, list(envs.observation_names), 1, envs), []

    class Spy:
        def predict(self, *arguments, action_masks):
            actions, state = agent.predict(*arguments, action_masks=action_masks)
            legal.extend(action_masks[np.arange(len(actions)), actions])
            return actions, state

    evaluate(Spy(), episodes=50, length=4)
    assert len(legal) > 200 and all(legal)
    with pytest.raises(ValueError, match="pass action_masks"):
        agent.predict(envs.reset(seed=0)[0])


@pytest.mark.parametrize(
    "memory", [{"model": "RecurrentPPO"}, {"n_stack": 3}, {"model": "RecurrentPPO", "n_stack": 2}]
)
def test_no_memory_leaks_between_evaluation_episodes(memory):
    world = EnvConfig("LongTaskCareer-v0", {"tasks": 2, "minutes_per_step": 1, "extra_minutes": 1})
    agent = Learner(Recipe(n_envs=1, batch_size=32, **memory), world, seed=0).agent
    agent.model.action_net.weight.data *= 1000  # No near ties for rounding to tip.
    seeds = np.arange(12)
    together, in_turn = (play_batch(agent, world, seeds, seeds, size) for size in (12, 2))
    assert together == in_turn and sum(map(bool, together.action_counts.values())) > 2


def test_a_policy_trained_without_memory_learns_all_but_recall():
    world = EnvConfig("LongTaskRecall-v0", {"gap": 1, "length": 4, "irreversible_share": 1})
    learner = Learner(
        Recipe("MaskablePPO", steps=100_000, n_envs=64, batch_size=256, reward_scale=10),
        world,
        seed=0,
    )
    learner.learn(100_000, 0)
    records = evaluate(learner.agent, world.env, episodes=4000, **world.settings)
    assert records.cause.isin(["success", "forgot"]).mean() > 0.98
    after_the_first = records.assign(length=3, progress=records.progress - 1)
    assert hazard(after_the_first).hazard == pytest.approx(3 / 16, abs=0.015)
