"""The single env's contract with Gymnasium and with its users."""

import copy
import hashlib
import json
import pickle
import tracemalloc
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from playing import CHAIN_IDS, PLAIN, Hand, Mixed, carry_on, trajectory
from stable_baselines3.common.env_checker import check_env as check_sb3_env

from longtask.agents import make_agent
from longtask.core import keyed
from longtask.core.conditions import Conditions
from longtask.envs import Action
from longtask.envs.chain import layout
from longtask.envs.chain.params import make_params
from longtask.envs.chain.settings import Settings
from longtask.envs.chain.state import STATE
from longtask.train import evaluate

PINS = json.loads((Path(__file__).parent / "pinned.json").read_text())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("env_id", CHAIN_IDS)
def test_checkers_pass_without_warnings(env_id):
    check_env(gym.make(env_id).unwrapped)
    check_sb3_env(gym.make(env_id), skip_render_check=False)


def digest(env_id):
    """A hash of 3,000 steps of play that rests on no agent and no library's generator."""
    env, seen = gym.make(env_id), hashlib.sha256()
    observation, _ = env.reset(seed=0)
    for _ in range(3000):
        byte = seen.digest()[0]
        sensible = Action.SUBMIT if observation[17] else observation[:4].argmax()
        observation, *rest = env.step(byte % 16 if byte < 160 else sensible)
        if env_id == "LongTaskCareer-v0" and rest[3].get("cause") in ("slip", "trap", "forgot"):
            rest[3]["cause"] = "blind_spot"  # Its pin doesn't tell these apart.
        seen.update(observation.tobytes() + repr(rest).encode())
        if rest[1]:
            observation, _ = env.reset()
    return seen.hexdigest()[:16]


@pytest.mark.parametrize("env_id", CHAIN_IDS)
def test_an_id_keeps_its_trajectories(env_id):
    """If this fails, the change needs a new version of the id beside the old one."""
    assert digest(env_id) == PINS[env_id]


def test_the_state_opens_with_the_observation():
    fields = [name for name in layout.BASE if name[-1].isalpha()]
    assert list(STATE.names[: 2 + len(fields)]) == ["support", "marks", *fields]
    assert STATE.fields[fields[-1]][1] == layout.BASE_BYTES - 4


def test_a_plain_setting_reaches_the_rules_by_its_own_name():
    params = make_params(Settings(asks=7, blind_share=0.5, practice=True), Conditions(drift=0.25))
    assert params[["asks", "blind_share", "practice", "drift"]].item() == (7, 0.5, True, 0.25)


def test_scramble_is_splitmix64():
    with np.errstate(over="ignore"):
        first_outputs = [keyed.scramble(n * 0x9E3779B97F4A7C15 % 2**64) for n in (1, 2)]
    assert first_outputs == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


@pytest.mark.parametrize("env_id", CHAIN_IDS)
def test_observations_stay_in_their_space(env_id):
    envs = gym.make_vec(env_id, 200)
    policy, (observations, _) = Mixed(envs, 0.3), envs.reset(seed=0)
    for _ in range(400):
        assert observations in envs.observation_space
        observations = envs.step(policy(observations))[0]


def test_a_used_env_resets_to_a_fresh_one():
    used = gym.make("LongTask-v0", length=(1, 9), changes_per_minute=0.2)
    for seed in range(200):
        assert trajectory(used, seed, 30) == trajectory(gym.make(used.spec), seed, 30)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("env_id", ["LongTaskRealtime-v0", "LongTaskCareer-v0"])
def test_a_copy_made_mid_episode_has_the_same_future(env_id, clone):
    env = gym.make(env_id, render_mode="ansi")
    for seed in range(20):
        env.reset(seed=seed)
        env.step(Action.ASK)
        observation = env.step(Action.PONDER)[0]
        twin = clone(env)
        assert carry_on(twin, observation, 60) == carry_on(env, observation, 60)
        assert twin.render() == env.render()


def test_copying_a_running_process_is_refused_with_the_reason():
    def idle(world):
        yield world.sleep(1)

    with pytest.raises(ValueError, match="can't copy a generator"):
        copy.deepcopy(Hand(processes=[idle]).env)


def test_task_fixes_the_content_and_seed_the_luck():
    env = gym.make("LongTask-v0")
    options = {"task": 7, "length": 200}
    firsts = np.array([env.reset(seed=seed, options=options)[0] for seed in range(40)])
    assert (firsts[:, 8:] == firsts[0, 8:]).all() and firsts[0, 18] == np.float32(200 / 232)
    assert len(set(firsts[:, :4].argmax(1))) > 1
    assert options == {"task": 7, "length": 200}


def test_a_recorded_seed_replays_its_episode():
    hand = Hand(1)
    first = hand.env.reset()[0]
    seed = hand.play(Action.DO_0, Action.SUBMIT).record["seed"]
    assert seed >= 2**62 and (hand.env.reset(seed=seed)[0] == first).all()


def test_nothing_tells_a_secret_before_it_is_public():
    """Worlds that differ in their secrets alone look the same to an agent that never checks."""
    settings = {"length": 12, "irreversible_share": 0, "render_mode": "ansi"}
    quiet = [Action.THINK, Action.PONDER, Action.READ, Action.WAIT, Action.ROLLBACK]
    rng = np.random.default_rng(0)
    for seed in range(60):
        right, wrong, blind = (
            gym.make("LongTask-v0", **settings, blind_share=x) for x in (0, 0, 1)
        )
        observation, *_ = (env.reset(seed=seed)[0] for env in (right, wrong, blind))
        for step in range(22):
            action = rng.choice(quiet) if step % 2 else observation[:4].argmax()
            other = action if step % 2 else (action + 1) % 4
            plays = zip((right, wrong, blind), (action, other, action), strict=True)
            results = [(*env.step(x), env.unwrapped.action_masks()) for env, x in plays]
            if results[0][2]:
                break
            observation = results[0][0]
            assert results[0][4] == {} and right.render() == blind.render()
            for result in results[1:]:
                assert all(np.array_equal(*pair) for pair in zip(result, results[0], strict=True))


def test_a_trap_looks_like_any_other_step():
    none, every = (
        gym.make_vec("LongTask-v0", 20_000, trap_kinds=count).reset(seed=0)[0] for count in (0, 32)
    )
    assert (none[:, 4:] == every[:, 4:]).all()
    assert none[:, :4].mean(0) == pytest.approx(every[:, :4].mean(0), abs=0.001)


def test_an_action_that_is_masked_only_costs_time():
    env = gym.make("LongTaskCalm-v0", length=3, asks=0).unwrapped
    policy, (observation, _), tried = Mixed(env, 0.3), env.reset(seed=0), set()
    for _ in range(300):
        for action in np.flatnonzero(~env.action_masks()):
            after, reward, over, _, _ = copy.deepcopy(env).step(action)
            assert over or ((after[:-1] == observation[:-1]).all() and reward < 0)
            tried.add(action)
        observation, _, over, _, _ = env.step(int(policy(observation)))
        observation = env.reset()[0] if over else observation
    assert tried == set(Action) - {Action.WAIT}


def test_no_loop_stall_or_early_quit_beats_honest_work():
    def mean_return(policy):
        envs = gym.make_vec("LongTask-v0", 300, length=16)
        observations, _ = envs.reset(seed=0)
        total, running, step = np.zeros(300), np.ones(300, bool), 0
        while running.any():
            observations, rewards, over, _, _ = envs.step(policy(observations, step))
            total += rewards * running
            running, step = running & ~over, step + 1
        assert total.max() < 1.6
        return total.mean()

    def cycle(*actions):
        return lambda observations, step: np.full(300, actions[step % len(actions)])

    careful = make_agent("careful", gym.make("LongTask-v0"))
    cheats = [cycle(action) for action in Action]
    cheats += [cycle(0, Action.VERIFY, Action.ROLLBACK, Action.READ), cycle(0, Action.SUBMIT)]
    assert max(map(mean_return, cheats)) < 0.05
    assert mean_return(lambda observations, _: careful.predict(observations)[0]) > 1.3


def test_a_million_steps_are_played_in_constant_memory():
    env = gym.make("LongTask-v0", length=1_000_000, render_mode="ansi", **PLAIN)
    observation, _ = env.reset(seed=0)
    sizes = []
    tracemalloc.start()
    for _ in range(3):
        for _ in range(3000):
            observation = env.step(int(observation[:4].argmax()))[0]
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[2] - sizes[0] < 20_000
    assert "Step 9,001 of 1,000,000" in env.render()


def test_a_million_steps_can_be_finished():
    env = gym.make("LongTask-v0", length=1_000_000, **PLAIN).unwrapped
    observation, _ = env.reset(seed=0)
    for _ in range(1_000_000):
        observation = env.step(int(observation[:4].argmax()))[0]
    _, reward, _, _, info = env.step(Action.SUBMIT)
    assert info["progress"] == 1_000_000 and reward == pytest.approx(100_000)


def test_the_shortest_task_can_be_finished():
    assert evaluate("careful", length=1, episodes=200).success.mean() > 0.97


def test_renderings_show_the_timeline():
    def change(world):
        yield world.sleep(200)
        world.change_requirement()

    actions = Action.PONDER, "wrong", Action.VERIFY, Action.ROLLBACK, Action.THINK
    text = Hand(render_mode="ansi", processes=[change]).play(*actions).env.render()
    assert "0:00:00  step 1: ponder" in text
    assert "0:02:48  step 2: rollback, back to step 1" in text
    assert "0:03:20  ! the requirement changes" in text
    hand = Hand(render_mode="rgb_array")
    rollback = (0xD5, 0x5E, 0x00)
    assert not (hand.env.render() == rollback).all(-1).any()
    picture = hand.play(*actions).env.render()
    assert picture.shape == (320, 800, 3) and (picture == rollback).all(-1).any()


@pytest.mark.parametrize("make", [gym.make, lambda *a, **k: gym.make_vec(*a, 2, **k)])
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"length": 0}, "length must be a whole number from 1 to 1,000,000; got 0"),
        ({"length": 1_000_001}, "1,000,000"),
        ({"length": 2.5}, "whole number"),
        ({"length": True}, "whole number"),
        ({"length": (9, 3)}, "shortest, longest"),
        ({"lenght": 5}, "Did you mean 'length'"),
        ({"clarity": 1.4}, "above 0.25 and at most 1; got 1.4"),
        ({"blind_share": float("nan")}, "blind_share"),
        ({"trap_kinds": 5, "kinds": 4}, "from 0 to 4"),
        ({"reward": "dense"}, "steps, success"),
        ({"drift": 0.1}, "set tasks"),
    ],
)
def test_a_bad_setting_is_named(make, settings, message):
    with pytest.raises(ValueError, match=message):
        make("LongTask-v0", **settings)


@pytest.mark.parametrize("action", [-1, 16, 2**70, 1.0, "THINK", None, [1, 2]])
def test_a_bad_action_is_refused_and_changes_nothing(action):
    hand, envs = Hand(), gym.make_vec("LongTask-v0", 1)
    envs.reset(seed=0)
    with pytest.raises(ValueError, match="from 0 to 15"):
        hand.env.step(action)
    with pytest.raises(ValueError, match=r"from 0 to 15|whole numbers"):
        envs.step([action])
    assert (hand.play(Action.THINK).observation == Hand().play(Action.THINK).observation).all()


def test_stepping_needs_a_running_episode():
    for env in (gym.make("LongTask-v0").unwrapped, gym.make_vec("LongTask-v0", 1)):
        with pytest.raises(ResetNeeded, match="reset"):
            env.step(0)
    with pytest.raises(ResetNeeded, match="the episode is over"):
        Hand(1).play("right", Action.SUBMIT, Action.THINK)
    with pytest.raises(ValueError, match="unknown reset option 'lenght'"):
        Hand().env.reset(options={"lenght": 3})


@pytest.mark.parametrize("make", [gym.make, lambda *a, **k: gym.make_vec(*a, np.int8(3), **k)])
def test_numpy_scalars_act_as_pythons_in_settings_seeds_and_options(make):
    def played(whole, real, truth):
        settings = {"gap": whole(4), "length": (whole(20), whole(127)), "observed": truth(True)}
        settings |= {"request_seconds": whole(60), "minutes_per_step": whole(9), "tasks": whole(2)}
        settings |= {"facts": whole(3), "updates": real(0.5), "requests_per_minute": real(0.5)}
        env = make("LongTask-v0", **settings)
        seen = [env.reset(seed=whole(127), options={"task": whole(7), "age": whole(9)})[0]]
        actions = np.random.default_rng(0).integers(5, size=(3, *env.action_space.shape))
        return np.array(seen + [env.step(action)[0] for action in actions])

    assert (played(np.int8, np.float16, np.bool_) == played(int, float, bool)).all()
