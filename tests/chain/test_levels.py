"""Every wrapper, text and rendering on the memory tasks and the careers, as they are registered."""

import re

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from playing import assert_parity, assert_same

from longtask import wrappers
from longtask.agents import make_agent

LEVELS = [f"LongTask{x}{y}-v0" for x in ("Memory", "Career") for y in ("Easy", "Medium", "Hard")]
LEVELS += [f"LongTask{kind}-v0" for kind in ("Count", "Swap", "Vote")]
FACT = r"key \d+(?: has option \d| counts one up| swaps with key \d+)?"
pytestmark = pytest.mark.parametrize("env_id", LEVELS)


def under_every_condition(env, kit):
    env = kit.Notebook(kit.SequentialMemory(env, 3, drift=0.3))
    env = kit.Deadline(env, 30 / env.unwrapped.settings.length[1])  # Half an hour.
    return kit.Noise(kit.Latency(env, 2.5), "high")


def solve(env, seed=0):
    """Play the solver, and yield each action before it is played."""
    agent, state, over = make_agent("solver", env), None, False
    observation, _ = env.reset(seed=seed)
    while not over:
        action, state = agent.predict(observation, state)
        yield int(action)
        observation, _, over, _, _ = env.step(action)


def test_the_batch_equals_single_envs_under_every_condition(env_id):
    batch = under_every_condition(gym.make_vec(env_id, 5), wrappers.vector)
    singles = gym.vector.SyncVectorEnv(
        [lambda: under_every_condition(gym.make(env_id), wrappers)] * 5
    )
    assert assert_parity(batch, singles, 120, 0.3) >= 5


def test_features_are_the_same_single_and_batched_and_tell_observations_apart(env_id):
    plain = gym.make_vec(env_id, 4)
    batch = wrappers.vector.Features(gym.make_vec(env_id, 4))
    singles = gym.vector.SyncVectorEnv([lambda: wrappers.Features(gym.make(env_id))] * 4)
    for envs in (plain, batch, singles):
        envs.reset(seed=0)
    shown = {}
    for actions in np.random.default_rng(0).integers(4, size=(60, 4)):
        assert_same(features := batch.step(actions)[0], singles.step(actions)[0])
        for row, raw in zip(features, plain.step(actions)[0], strict=True):
            assert shown.setdefault(row.tobytes(), raw[20:].tobytes()) == raw[20:].tobytes()


def test_recorded_episodes_list_the_solvers_recalls_and_no_miss(env_id, tmp_path):
    env = wrappers.RecordEpisodes(gym.make(env_id), tmp_path / "single")
    envs = wrappers.vector.RecordEpisodes(gym.make_vec(env_id, 1), tmp_path / "batch")
    envs.reset(seed=0)
    for action in solve(env):
        envs.step(np.array([action]))
    env.close(), envs.close()
    single, batch = (pd.read_parquet(tmp_path / name) for name in ("single", "batch"))
    pd.testing.assert_frame_equal(single, batch)
    missed = np.concatenate(single.recall_misses.tolist())
    assert len(missed) > 3 and not missed.any()


def test_text_and_both_renderings_follow_an_episode(env_id):
    env, picture = (gym.make(env_id, render_mode=mode) for mode in ("ansi", "rgb_array"))
    text = wrappers.TextInterface(gym.make(env_id))
    words, frames = [text.reset(seed=0)[0]], set()
    picture.reset(seed=0)
    for number, action in zip(range(40), solve(env), strict=False):
        if "Career" not in env_id:
            assert set(re.findall(FACT, env.render())) == set(re.findall(FACT, words[-1]))
        tool, _, option = env.unwrapped.action_names[action].lower().partition("_")
        arguments = f'{{"option": {option}}}' if option else "{}"
        seen, *rest = text.step(f'{{"tool": "{tool}", "args": {arguments}}}')
        assert rest == list(picture.step(action)[1:]) and seen in text.observation_space
        words.append(seen)
        if number % 10 == 0:
            frames.add(picture.render().tobytes())
    assert len(frames) == 4
    assert ("Fact: key" if "Career" not in env_id else "house rule") in " ".join(words[1:])
