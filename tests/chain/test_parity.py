"""The compiled batch against single envs on SimPy."""

import multiprocessing

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from playing import CHAIN_IDS, PLAIN, Mixed, assert_parity, assert_same

from longtask.envs import Action

MODES = ["NextStep", "SameStep"]


def pair(env_id, size, mode, **settings):
    batch = gym.make_vec(env_id, size, autoreset_mode=mode, **settings)
    singles = gym.make_vec(env_id, size, "sync", {"autoreset_mode": mode}, **settings)
    return batch, singles


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("random_share", [1, 0.2, 0])
def test_batch_equals_single_envs_over_hundreds_of_seeds(mode, random_share):
    assert assert_parity(*pair("LongTask-v0", 300, mode, length=(2, 48)), 250, random_share) > 500


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("env_id", CHAIN_IDS)
def test_every_preset_agrees(env_id, mode):
    is_long = "Memory" in env_id or "FullHard" in env_id
    shorter = {"length": 70, "age": (1, 60)} if is_long else {}
    if "Vote" in env_id:
        shorter = {"length": 64}
    assert assert_parity(*pair(env_id, 37, mode, **shorter), 300, 0.3) > 30


def test_a_busy_world_agrees():
    busy = {"changes_per_minute": 2, "requests_per_minute": 3, "asks": 50, "length": 5}
    assert assert_parity(*pair("LongTask-v0", 50, "NextStep", **busy), 300, 0.5) > 100


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("env_id", ["LongTask-v0", "LongTaskCareer-v0"])
def test_max_episode_steps_truncates_as_time_limit_does(env_id, mode):
    assert assert_parity(*pair(env_id, 20, mode, max_episode_steps=25), 200, 0.5) > 10


def test_a_partial_reset_leaves_a_truncated_env_as_it_was():
    batch, singles = pair("LongTaskCareer-v0", 2, "NextStep", max_episode_steps=2)
    seen = []
    for envs in (batch, singles):
        envs.reset(seed=0)
        think = np.full(2, Action.THINK)
        steps = envs.step(think), envs.step(think)
        assert steps[1][3].all()
        partial = envs.reset(options={"reset_mask": np.array([True, False])})
        seen.append((*steps, partial, envs.step(think), envs.step(think)))
    assert_same(*seen)


@pytest.mark.parametrize(("mode", "ends"), [("NextStep", [2, 6, 10]), ("SameStep", [2, 5, 8])])
def test_the_autoreset_step_is_no_part_of_an_episode(mode, ends):
    envs = gym.make_vec("LongTask-v0", 2, length=2, autoreset_mode=mode, **PLAIN)
    observations, _ = envs.reset(seed=0)
    seen = []
    for step in range(11):
        ready = observations[:, 17] > 0
        actions = np.where(ready, Action.SUBMIT, observations[:, :4].argmax(1))
        observations, _, terminated, _, _ = envs.step(actions)
        if terminated.all():
            seen.append(step)
            assert list(envs.unwrapped.finished_tasks()["actions"]) == [3, 3]
    assert seen == ends


def test_a_used_batch_resets_to_a_fresh_one():
    used, fresh = (gym.make_vec("LongTaskCareer-v0", 300, changes_per_minute=0.3) for _ in range(2))
    policy, (observations, _) = Mixed(used, 0.5), used.reset(seed=99)
    for _ in range(77):
        observations = used.step(policy(observations))[0]
    assert_same(result := used.reset(seed=5), fresh.reset(seed=5))
    for _ in range(200):
        actions = policy(result[0])
        assert_same(result := used.step(actions), fresh.step(actions))


def test_reset_takes_options_seed_lists_and_masks_as_gymnasium_does():
    batch, singles = pair("LongTask-v0", 4, "Disabled")
    for seed, options in [
        ([9, 2, 2, 70], {"length": 5, "task": 7}),
        (None, {"reset_mask": np.array([True, False, True, False])}),
        ([None, 4, None, None], {}),
    ]:
        keys = set(options)
        ours = batch.reset(seed=seed, options=options)
        assert set(options) == keys
        assert_same(ours, singles.reset(seed=seed, options=dict(options)))


def test_arrays_of_seeds_and_tasks_start_those_episodes_in_the_masked_slots():
    envs = gym.make_vec("LongTask-v0", 5, length=(1, 9), autoreset_mode="Disabled")
    single, mask = gym.make("LongTask-v0", length=(1, 9)), np.array([0, 1, 0, 1, 1], bool)
    expected, _ = envs.reset(seed=np.int16(3))
    seeds, tasks = np.array([-1, 2**40, -1, 7, 7]), np.array([-1, 5, -1, 5, 6], np.int16)
    for slot in np.flatnonzero(mask):
        expected[slot], _ = single.reset(seed=seeds[slot], options={"task": tasks[slot]})
    assert_same(envs.reset(seed=seeds, options={"task": tasks, "reset_mask": mask})[0], expected)
    with pytest.raises(ValueError, match="seed must be a whole number from 0"):
        envs.reset(seed=seeds)
    with pytest.raises(ValueError, match="options must be one dict"):
        envs.reset(options=[{"length": 3}] * 5)
    while not (done := envs.step(np.full(5, Action.THINK))[2]).any():
        pass
    assert list(envs.unwrapped.finished_tasks()["slot"]) == list(np.flatnonzero(done))


def test_without_autoreset_a_finished_env_must_be_reset():
    envs = gym.make_vec("LongTask-v0", 1, length=1, autoreset_mode="Disabled", **PLAIN)
    envs.reset(seed=0)
    envs.step([Action.DO_0])
    envs.step([Action.SUBMIT])
    with pytest.raises(ResetNeeded, match="reset_mask"):
        envs.step([Action.THINK])


@pytest.mark.parametrize("mode", MODES)
def test_returned_arrays_share_no_memory(mode):
    def arrays(value):
        if isinstance(value, tuple | dict):
            items = value.values() if isinstance(value, dict) else value
            return [array for item in items for array in arrays(item)]
        return [value]

    envs = gym.make_vec("LongTask-v0", 500, autoreset_mode=mode)
    actions = np.random.default_rng(0).integers(16, size=(6, 500))
    kept = arrays((envs.reset(seed=0), *map(envs.step, actions), envs.action_masks()))
    assert len(kept) > 50
    assert not any(np.shares_memory(a, b) for i, a in enumerate(kept) for b in kept[:i])


def _played(threads):
    envs = gym.make_vec("LongTask-v0", 1001, threads=threads)
    envs.reset(seed=0)
    return tuple(map(envs.step, np.random.default_rng(0).integers(16, size=(60, 1001))))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_change_no_result_and_survive_a_fork():
    assert_same(_played(3), _played(1))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same(pool.apply_async(_played, [3]).get(60), _played(1))


def test_async_vector_env_agrees():
    singles = gym.make_vec("longtask:LongTask-v0", 2, "async", length=4)
    try:
        assert assert_parity(gym.make_vec("LongTask-v0", 2, length=4), singles, 100, 0.3) > 2
    finally:
        singles.close()
