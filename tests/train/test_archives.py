"""A bare Stable-Baselines3 ``.zip`` plays as its model does, and runs no code of its own."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
import sb3_contrib as contrib
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from marking import LeavesMarker, plant
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from longtask.agents import make_agent
from longtask.agents.learned import scaler_file
from longtask.train import evaluate

IMAGE = spaces.Box(0, 255, (36, 36, 3), np.uint8)
VECTOR = spaces.Box(-9, 9, (3,))
MIXED = spaces.Dict(image=IMAGE, vector=VECTOR, choice=spaces.Discrete(3))
CHOICE, PUSH = spaces.Discrete(4), spaces.Box(-2, 2, (2,))
ON_POLICY = {"n_steps": 8, "batch_size": 8, "n_epochs": 1}
OFF_POLICY = {"buffer_size": 50, "learning_starts": 50}


class Noise(gym.Env):
    def __init__(self, observations=VECTOR, actions=CHOICE):
        self.observation_space, self.action_space = observations, actions

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, {}

    def action_masks(self):
        return np.ones(4, bool)


def assert_acts_alike(agent, model, space, scale=lambda seen: seen, **masks):
    space.seed(0)
    seen = gym.vector.utils.batch_space(space, 16).sample()
    starts = np.ones(16, bool)
    expected, _ = model.predict(scale(seen), None, starts, True, **masks)
    np.testing.assert_array_equal(agent.predict(seen, None, starts, True, **masks)[0], expected)


@pytest.mark.parametrize(
    ("algorithm", "policy", "observations", "actions", "keywords"),
    [
        (sb3.PPO, "MlpPolicy", VECTOR, PUSH, ON_POLICY | {"use_sde": True}),
        (sb3.PPO, "CnnPolicy", IMAGE, CHOICE, ON_POLICY),
        (sb3.PPO, "MultiInputPolicy", MIXED, spaces.MultiDiscrete([2, 2]), ON_POLICY),
        (sb3.A2C, "MlpPolicy", spaces.Discrete(5), spaces.MultiBinary(2), {}),
        (sb3.DQN, "MlpPolicy", VECTOR, CHOICE, OFF_POLICY),
        (sb3.DQN, "CnnPolicy", IMAGE, CHOICE, OFF_POLICY),
        (sb3.SAC, "MlpPolicy", VECTOR, PUSH, OFF_POLICY),
        (sb3.SAC, "MultiInputPolicy", MIXED, PUSH, OFF_POLICY),
        (sb3.TD3, "MlpPolicy", VECTOR, PUSH, OFF_POLICY),
        (sb3.DDPG, "MlpPolicy", VECTOR, PUSH, OFF_POLICY),
        (contrib.MaskablePPO, "MlpPolicy", VECTOR, CHOICE, ON_POLICY),
        (contrib.RecurrentPPO, "MlpLstmPolicy", VECTOR, PUSH, ON_POLICY),
        (contrib.TRPO, "MlpPolicy", VECTOR, CHOICE, {"n_steps": 8, "batch_size": 8}),
        (contrib.QRDQN, "MlpPolicy", VECTOR, CHOICE, OFF_POLICY),
        (contrib.TQC, "MlpPolicy", VECTOR, PUSH, OFF_POLICY),
        (contrib.CrossQ, "MlpPolicy", VECTOR, PUSH, OFF_POLICY),
    ],
)
def test_a_stock_model_plays_without_trust(
    algorithm, policy, observations, actions, keywords, tmp_path
):
    env = Noise(observations, actions)
    network = {"net_arch": [8], "activation_fn": torch.nn.ELU}
    # A schedule of the user's own is pickled as code, and playing has no need of it.
    model = algorithm(policy, env, lambda done: 1e-3, policy_kwargs=network, **keywords)
    model.learn(8).save(tmp_path / "mine.zip")
    masks = {"action_masks": np.eye(16, 4, dtype=bool)} if algorithm is contrib.MaskablePPO else {}
    assert_acts_alike(make_agent(str(tmp_path / "mine.zip"), env), model, observations, **masks)


@pytest.mark.parametrize(
    "attribute", ["policy_class", "policy_kwargs", "action_space", "_last_obs"]
)
def test_a_pickle_that_playing_needs_is_refused_before_it_runs(attribute, tmp_path):
    sb3.PPO("MlpPolicy", Noise()).save(path := tmp_path / "mine.zip")
    plant(path, tmp_path / "marker", attribute)
    with pytest.raises(ValueError, match="add --trust"):
        make_agent(str(path), Noise())
    assert not (tmp_path / "marker").exists()


def test_weights_and_scalers_that_hold_code_never_run_it(tmp_path):
    sb3.PPO("MlpPolicy", Noise()).save(path := tmp_path / "mine.zip")
    (tmp_path / "mine.pkl").write_bytes(pickle.dumps(LeavesMarker(tmp_path / "marker")))
    with pytest.raises(ValueError, match=r"mine\.pkl .* add --trust"):
        make_agent(str(path), Noise())
    plant(path, tmp_path / "marker", "policy.pth")
    with pytest.raises(ValueError, match="is no Stable-Baselines3 model"):
        make_agent(str(path), Noise())
    assert not (tmp_path / "marker").exists()


def test_a_network_of_ones_own_plays_with_trust(tmp_path):
    class Own(torch.nn.ReLU):
        pass

    model = sb3.PPO("MlpPolicy", Noise(), policy_kwargs={"activation_fn": Own})
    model.save(path := tmp_path / "mine.zip")
    with pytest.raises(ValueError, match=r"code of its own.*trust=True"):
        make_agent(str(path), Noise())
    assert_acts_alike(make_agent(str(path), Noise(), trust=True), model, VECTOR)


def saved(algorithm, path, scaler=None, seed=0):
    """A model that has played CartPole, behind a scaler if that is given a path."""
    envs = make_vec_env("CartPole-v1", 2, seed=seed)
    envs = VecNormalize(envs) if scaler else envs
    keywords = ON_POLICY if algorithm is sb3.PPO else OFF_POLICY
    model = algorithm("MlpPolicy", envs, seed=seed, **keywords).learn(32)
    model.save(path)
    if scaler:
        envs.save(scaler)
    return model


@pytest.mark.parametrize("algorithm", [sb3.PPO, sb3.DQN])
def test_a_model_gets_only_its_own_scaler(algorithm, tmp_path):
    shared, env = tmp_path / "vec_normalize.pkl", gym.make("CartPole-v1")
    saved(algorithm, tmp_path / "other.zip", tmp_path / "kept.pkl", seed=1)
    owner = saved(algorithm, tmp_path / "owner.zip", shared)
    plain = saved(algorithm, tmp_path / "plain.zip")
    box = spaces.Box(-1, 1, (4,))

    assert scaler_file(tmp_path / "owner.zip") == shared
    scale = owner.get_vec_normalize_env().normalize_obs
    assert_acts_alike(make_agent(str(tmp_path / "owner.zip"), env), owner, box, scale)
    assert scaler_file(tmp_path / "plain.zip") is None
    assert_acts_alike(make_agent(str(tmp_path / "plain.zip"), env), plain, box)

    with pytest.raises(ValueError, match=r"may be another model's.*other\.pkl"):
        scaler_file(tmp_path / "other.zip")
    shared.unlink()
    with pytest.raises(ValueError, match=r"behind VecNormalize.*other\.pkl"):
        scaler_file(tmp_path / "other.zip")
    (tmp_path / "kept.pkl").rename(tmp_path / "other.pkl")
    assert scaler_file(tmp_path / "other.zip") == tmp_path / "other.pkl"


@pytest.mark.parametrize(
    ("space", "wrap"),
    [
        (VECTOR, lambda env: gym.wrappers.RescaleObservation(env, -1, 1)),
        (VECTOR, gym.wrappers.NormalizeObservation),
        (spaces.Box(-np.inf, np.inf, (3,), np.float64), gym.wrappers.NormalizeObservation),
    ],
)
def test_a_model_that_trained_on_rescaled_observations_needs_its_wrapper(
    space, wrap, tmp_path, monkeypatch
):
    model = sb3.PPO("MlpPolicy", wrap(Noise(space)), **ON_POLICY)
    model.save(path := tmp_path / "model.zip")
    with pytest.raises(ValueError, match="Register the env with the wrappers"):
        make_agent(str(path), Noise(space))
    assert_acts_alike(make_agent(str(path), wrap(Noise(space))), model, VECTOR)

    spec = gym.envs.registration.EnvSpec("Noise-v0", lambda: Noise(space), max_episode_steps=2)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    with pytest.raises(ValueError, match="Register the env with the wrappers"):
        evaluate(model, spec.id, success="survived", episodes=1)
