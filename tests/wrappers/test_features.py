"""``Features``: the same readable inputs on every chain id, single and vector."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from longtask.envs import Action
from longtask.envs.registration import CHAIN_PRESETS
from longtask.wrappers import Features, Notebook, vector


def test_every_chain_id_has_the_same_inputs_and_keeps_its_own_values():
    names = Features(Notebook(gym.make("LongTask-v0"))).feature_names
    for env_id in CHAIN_PRESETS:
        env, bare = Features(gym.make(env_id)), gym.make(env_id)
        assert env.feature_names[: len(names)] == names[: len(env.feature_names)]
        operands = 33 if env_id in ("LongTaskCount-v0", "LongTaskSwap-v0") else 0
        assert env.observation_space.shape == (169 + operands,)
        seen = dict(zip(env.feature_names, env.reset(seed=1)[0], strict=True))
        own = dict(zip(bare.unwrapped.observation_names, bare.reset(seed=1)[0], strict=True))
        assert own.items() <= seen.items()


def test_the_added_inputs_say_what_their_names_do():
    env = Features(gym.make("LongTask-v0"))
    observation, last, leads = env.reset(seed=0)[0], [], set()
    for action in [Action.THINK, Action.PONDER, Action.THINK, Action.DO_1] * 3:
        assert observation in env.observation_space
        seen = dict(zip(env.feature_names, observation, strict=True))

        def marked(group, seen=seen):
            return [int(k[len(group) :]) for k, x in seen.items() if x and k.startswith(group)]

        support = np.array([seen[f"support_{option}"] for option in range(4)])
        assert marked("leader_") == np.flatnonzero(support == 1).tolist()
        assert 4 * seen["lead"] == 16 * (1 - np.sort(support)[-2])
        assert marked("kind_") == [32 * seen["kind"]] and marked("last_action_") == last
        leads.add(seen["lead"])
        observation, _, ended, _, _ = env.step(action)
        observation, last = (env.reset()[0], []) if ended else (observation, [action])
    assert len(leads) > 3


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("env_id", ["LongTask-v0", "LongTaskCareerEasy-v0", "FrozenLake-v1"])
def test_the_vector_twin_equals_single_envs(env_id, mode):
    def make():
        return gym.make(env_id, max_episode_steps=7)

    if env_id in CHAIN_PRESETS:
        batch = gym.make_vec(env_id, 3, max_episode_steps=7, autoreset_mode=mode)
    else:
        batch = gym.vector.SyncVectorEnv([make] * 3, autoreset_mode=mode)
    ours = vector.Features(batch)
    theirs = gym.vector.SyncVectorEnv([lambda: Features(make())] * 3, autoreset_mode=mode)
    np.testing.assert_equal(ours.reset(seed=0)[0], theirs.reset(seed=0)[0])
    for actions in np.random.default_rng(0).integers(4, size=(30, 3)):
        (*found, info), (*expected, other) = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal(found, expected)
        np.testing.assert_equal(*(list(x.get("final_obs", [])) for x in (info, other)))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_gymnasiums_checker_passes_it():
    check_env(Features(gym.make("LongTask-v0")), skip_render_check=True)


def test_text_is_refused_with_the_cause():
    with pytest.raises(ValueError, match="can't read observations"):
        Features(gym.make("LongTaskAssistant-v1"))
