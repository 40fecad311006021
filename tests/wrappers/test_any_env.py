"""The conditions on envs that enforce none themselves."""

import copy
import itertools
import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from foreign import Counter, play
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env, data_equivalence
from pytest import approx

from longtask import wrappers
from longtask.core.conditions import Conditions
from longtask.core.records import make_table
from longtask.core.traits import Traits
from longtask.wrappers import AsTask, Deadline, Latency, Noise, Notebook, SequentialMemory, vector

ARGUMENTS = {
    "AsTask": {"success": "survived"},
    "Deadline": {"slack": 1.5, "steps": 12},
    "Latency": {"seconds": 0.03, "seconds_per_step": 0.02},
    "SequentialMemory": {"tasks": 3, "drift": 0.5},
    "Noise": {"level": "high"},
}
STACKS = [(name,) for name in ARGUMENTS] + [tuple(ARGUMENTS)]


def wrap(env, names=ARGUMENTS, kit=wrappers):
    for name in names:
        env = getattr(kit, name)(env, **ARGUMENTS[name])
    return env


def cartpole(names=()):
    return wrap(gym.make("CartPole-v1", max_episode_steps=25), names)


def future(env, steps=80):
    seen = []
    for action in np.random.default_rng(0).integers(2, size=steps):
        seen.append(env.step(action))
        if seen[-1][2] or seen[-1][3]:
            seen.append(env.reset())
    return seen


def replay(env, seed):
    return [env.reset(seed=seed), *future(env)]


def same(a, b):
    return data_equivalence(tuple(a), tuple(b), exact=True)


def assert_twins(batch, singles, steps=60):
    assert batch.observation_space == singles.observation_space
    assert same(batch.reset(seed=np.int64(3))[:1], singles.reset(seed=3)[:1])
    twins = batch, singles
    for step, actions in enumerate(np.random.default_rng(0).integers(2, size=(steps, 3))):
        ours, theirs = (envs.step(actions) for envs in twins)
        assert same(ours[:4], theirs[:4])
        assert data_equivalence(ours[4].get("final_obs"), theirs[4].get("final_obs"), exact=True)
        for key in ("is_success", "task_length", "progress", "cause", "position"):
            a, b = (x[4].get("final_info", x[4]).get(key, []) for x in (ours, theirs))
            assert list(a) == list(b)
        if step % 25 == 7:
            mask = np.array([False, True, False])
            a, b = (envs.reset(options={"reset_mask": mask})[0] for envs in twins)
            assert (a == b).all()


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("names", STACKS)
def test_twins_give_the_same_trajectories(names, mode):
    batch = gym.vector.SyncVectorEnv([cartpole] * 3, autoreset_mode=mode)
    singles = gym.vector.SyncVectorEnv([partial(cartpole, names)] * 3, autoreset_mode=mode)
    assert_twins(wrap(batch, names, vector), singles)


def test_twins_work_on_worker_processes():
    batch = gym.vector.AsyncVectorEnv([cartpole] * 3)
    with pytest.raises(ValueError, match="deadline_steps"):
        vector.Deadline(batch, 2)
    batch = wrap(batch, ARGUMENTS, vector)
    assert_twins(batch, gym.vector.SyncVectorEnv([partial(cartpole, ARGUMENTS)] * 3))
    batch.close()


@pytest.mark.parametrize("names", STACKS)
def test_seeds_specs_copies_and_pickles_replay(names):
    env = cartpole(names)
    expected = replay(env, 1)
    assert not same(expected, replay(env, 2)) and not same(expected, replay(cartpole(), 1))
    assert same(expected, replay(env, np.int16(1)))  # A used env equals a fresh one.
    assert same(expected, replay(gym.make(EnvSpec.from_json(env.spec.to_json())), 1))
    twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = future(env)
    assert all(same(future(twin), expected) for twin in twins)


@pytest.mark.filterwarnings("ignore")
def test_the_whole_stack_passes_options_on_and_passes_the_checker():
    env = wrap(Counter())
    env.reset(options={"size": 2})
    assert env.unwrapped.options == {"size": 2} and not env.has_wrapper_attr("action_masks")
    check_env(cartpole(ARGUMENTS), skip_render_check=True)
    seen = [step[0] for step in replay(cartpole(ARGUMENTS), 0)]
    assert not any(np.shares_memory(a, b) for a, b in itertools.pairwise(seen))


def test_no_noise_and_no_latency_equal_no_wrapper():
    assert same(replay(Latency(Noise(cartpole(), "none"), 0), 0), replay(cartpole(), 0))


def test_a_failed_action_repeats_the_one_before():
    env = Noise(Counter(5000), action_failure=0.2)
    play(env)
    taken, asked = np.array(env.unwrapped.taken), np.arange(5000) % 4
    assert ((taken == asked) | (taken == np.roll(taken, 1))).all() and taken[0] == asked[0]
    assert (taken != asked).mean() == approx(0.2, abs=0.02)


def test_noise_reaches_an_envs_own_batch():
    def second_step(**rates):
        envs = vector.Noise(gym.make_vec("CartPole-v1", 2000), **rates)
        envs.reset(seed=0)
        return [envs.step(np.full(2000, action))[0] for action in (0, 1)][1]

    clean = second_step()
    changed = (second_step(corruption=0.1) != clean).sum(1)
    assert changed.max() == 1 and changed.mean() == approx(0.1, abs=0.025)
    assert (second_step(action_failure=0.2) != clean).any(1).mean() == approx(0.2, abs=0.03)


def test_corruption_replaces_one_value_and_stays_in_any_space():
    huge = np.finfo(np.float32).max
    space = spaces.Dict(
        image=spaces.Box(0, 255, (2, 2), np.uint8),
        pair=spaces.Tuple([spaces.Discrete(90, start=-4), spaces.MultiBinary(2)]),
        counts=spaces.MultiDiscrete([50, 60], start=[5, -5]),
        speed=spaces.Box(-huge, huge, (1,)),
        mission=spaces.Text(5),
        seed=0,
    )
    kept = space.sample() | {"speed": np.float32([0.5])}
    clean = spaces.flatten(space, kept)
    env = gym.wrappers.TransformObservation(Counter(300), lambda _: kept, space)
    seen = [step[0] for step in play(Noise(env, corruption=1))]
    assert all(x in space and abs(x["speed"]) < 9 for x in seen)
    assert (spaces.flatten(space, kept) == clean).all()
    changed = [[key for key in x if not data_equivalence(x[key], kept[key])] for x in seen]
    assert max(map(len, changed)) == 1 and set().union(*changed) == set(space.keys()) - {"mission"}


def test_noise_has_its_effect_on_a_world_that_ignores_conditions():
    class Deaf(Counter):
        conditions = Conditions()

        def impose(self, conditions):
            self.conditions = conditions

        charge = finished_tasks = None

    class Partly(Deaf):
        traits = Traits(enforces=frozenset({"corruption"}))

    for world, handed_over in ((Deaf(4), 0), (Partly(4), 0.5)):
        play(Noise(world, action_failure=1, corruption=0.5))
        assert world.taken == [0] * 4 and world.conditions == Conditions(corruption=handed_over)


def test_latency_repeats_the_previous_action_and_keeps_the_rewards():
    env = Latency(Counter(8), 0.03, seconds_per_step=0.02)
    steps = play(env)
    assert env.unwrapped.taken == [0, 0, 0, 1, 1, 2, 2, 2]
    assert [step[1] for step in steps] == [1, 3, 2, 2] and steps[-1][2]
    assert len(play(Latency(Counter(9), 0.06, seconds_per_step=0.02))) == 3


def test_measured_latency_charges_the_wall_clock(monkeypatch):
    clock = itertools.count(step=2)
    monkeypatch.setattr("longtask.wrappers.conditions.perf_counter", lambda: next(clock))
    assert [step[1] for step in play(Latency(Counter(7), "measured"))] == [1, 3, 3]
    envs = vector.Latency(gym.make_vec("Counter-v0", 2, ends_at=7), "measured")
    envs.reset()
    assert [envs.step([0, 0])[1].tolist() for _ in range(2)] == [[1, 1], [3, 3]]


@pytest.mark.parametrize(("ends_at", "cause"), [(6, "success"), (7, "deadline"), (50, "deadline")])
def test_a_deadline_is_slack_times_the_steps_in_any_order(ends_at, cause):
    layers = [partial(Deadline, slack=1.5, steps=4), partial(Latency, seconds=2)]
    for order in itertools.permutations([*layers, partial(AsTask, success="terminated")]):
        env = Counter(ends_at, {"reward": -1})
        for layer in order:
            env = layer(env)
        *_, terminated, truncated, info = play(env)[-1]
        assert (terminated, truncated, info["cause"]) == (True, False, cause)
        assert info["is_success"] == (cause == "success") and len(env.unwrapped.taken) <= 7


def test_steps_at_risk_are_the_envs_steps_under_latency():
    make = partial(gym.make, "Counter-v0", ends_at=8, max_episode_steps=20)
    for env in (AsTask(Latency(make(), 2), "survived"), Latency(AsTask(make(), "survived"), 2)):
        assert play(env)[-1][-1]["progress"] == 7


def test_a_career_replays_one_task_and_shows_the_last_step():
    env = SequentialMemory(AsTask(Counter(2), lambda rewards, *_: sum(rewards) == 2), 2)
    steps = play(env)
    drawn = env.unwrapped.drawn
    assert [step[0].tolist() for step in steps] == [
        [1, 0, drawn, 1, 0, 0, 0, 1, 0, 0],
        [2, 1, drawn, 0, 1, 0, 0, 1, 1, 1],
        [0, 0, drawn, 0, 0, 0, 0, 0, 0, 0],
        [1, 3, drawn, 0, 0, 0, 1, 1, 0, 0],
        [2, 0, drawn, 1, 0, 0, 0, 1, 1, 1],
    ]
    assert [step[-1].get("position") for step in steps] == [None, 0, None, None, 1]


@pytest.mark.parametrize(
    ("options", "kept"), [({}, 1), ({"drift": 0.4}, 0.6), ({"control": True}, 0)]
)
def test_a_careers_task_lasts_drifts_or_is_new(options, kept):
    drawn = [step[0][2] for step in play(SequentialMemory(Counter(1), 800, **options))[::2]]
    assert len(drawn) == 800 and np.mean(np.diff(drawn) == 0) == approx(kept, abs=0.05)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "Blackjack-v1", "Pendulum-v1"])
def test_a_career_takes_other_spaces(name):
    env = Noise(SequentialMemory(gym.make(name), 2), "high")
    env.action_space.seed(0)
    assert env.reset(seed=0)[0] in env.observation_space
    assert env.step(env.action_space.sample())[0] in env.observation_space


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_each_task_of_a_career_has_a_row(mode):
    last = {"is_success": True}
    envs = gym.make_vec("Counter-v0", 1, "sync", {"autoreset_mode": mode}, ends_at=2, last=last)
    envs = vector.TrackTasks(vector.SequentialMemory(envs, 2))
    envs.reset(seed=7)
    for _ in range(9 + (mode == "NextStep")):
        envs.step([0])
    envs.reset()
    rows = make_table(envs.finished_tasks()).to_pydict()
    assert rows["position"] == [0, 1, 0, 1] and rows["actions"] == [2, 2, 2, 1]
    assert rows["success"] == [True, True, True, None] and rows["seed"] == [7, 7, None, None]


def test_a_wrapper_between_keeps_its_masks_and_its_say():
    class Masked(gym.Wrapper):
        def action_masks(self):
            return np.arange(self.action_space.n) < 1

    assert Noise(Masked(gym.make("LongTask-v0")), "low").action_masks().sum() == 1
    envs = gym.vector.SyncVectorEnv([lambda: Masked(Counter())] * 2)
    assert vector.Noise(envs, "low").action_masks().sum(1).tolist() == [1, 1]
    envs = gym.wrappers.vector.TransformReward(envs, np.negative)
    envs = vector.Deadline(vector.AsTask(envs, lambda rewards, *_: rewards[-1] > 0), 9, steps=9)
    envs.reset()
    assert [envs.step([0, 0])[-1] for _ in range(3)][-1]["cause"].tolist() == ["failure"] * 2


def test_latency_is_charged_to_a_text_envs_clock_and_repeats_no_action():
    env = text_env()
    charged = []
    env.charge = charged.append
    slow = Latency(env, 5)
    slow.reset()
    slow.step("a")
    slow.step("ab")
    assert charged == [5, 5] and env.unwrapped.taken == [1, 2]


def text_env():
    env = gym.wrappers.TransformObservation(Counter(), str, spaces.Text(99))
    return gym.wrappers.TransformAction(env, len, spaces.Text(3))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Deadline(cartpole(), 2), "--set deadline_steps=N"),
        (lambda: Deadline(gym.make("LongTask-v0"), 2, steps=9), "Leave out steps"),
        (lambda: Latency(gym.make("LongTask-v0"), 2, seconds_per_step=9), "clock of its own"),
        (lambda: Latency(cartpole(), 2, seconds_per_step=0), "seconds_per_step must be"),
        (lambda: Noise(cartpole(), distractors_per_minute=1), "no notifications"),
        (lambda: Noise(text_env(), "low"), "Leave out --noise"),
        (lambda: SequentialMemory(text_env(), 2), "--set tasks"),
        (lambda: Latency(text_env(), 2), "has no clock"),
        (lambda: Notebook(cartpole()), "no notebook"),
        (lambda: AsTask(cartpole(), "won"), "info, survived, rewarded"),
        (lambda: cartpole(["SequentialMemory", "Deadline"]), "before SequentialMemory"),
        (lambda: cartpole(["SequentialMemory", "AsTask"]), "before SequentialMemory"),
        (lambda: vector.Latency(gym.make_vec("CartPole-v1", 2), 1), 'vectorization_mode="sync"'),
        (lambda: Noise("CartPole-v1"), "as from gym.make"),
    ],
)
def test_a_condition_that_an_env_cant_honour_names_the_fix(build, message):
    with pytest.raises(ValueError, match=message):
        build()
