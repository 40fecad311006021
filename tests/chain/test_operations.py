"""Facts that are counted, swapped or voted on, and the depths that records list."""

import re
from collections import Counter

import gymnasium as gym
import numpy as np
import pyarrow.compute as pc
import pytest
from playing import Hand, assert_parity, assert_same
from recalling import first_episodes, in_view

from longtask import wrappers
from longtask.agents import make_agent
from longtask.envs import Action
from longtask.train import evaluate

COUNT = "LongTaskCount-v0"
SWAP = "LongTaskSwap-v0"
VOTE = "LongTaskVote-v0"
IDS = [COUNT, SWAP, VOTE]
OPERATIONS = ["count", "swap", "vote"]


def listed(table, name):
    return pc.list_flatten(table[f"recall_{name}"]).to_numpy()


class Follower:
    """The manual's rules, applied to observations. Each key holds its fact's history."""

    def __init__(self, operation):
        self.operation = operation
        self.facts = {}

    def answer(self, key):
        """The right option, the step of the first showing that it needs, and its depth."""
        fact = self.facts[key]
        ranked = Counter(fact["options"]).most_common()
        assert len(ranked) == 1 or ranked[0][1] > ranked[1][1], "a tie was asked"
        counts = fact["depth"] if self.operation == "count" else 0
        return (ranked[0][0] + counts) % 4, fact["step"], fact["depth"]

    def see(self, hand, step):
        """Return the keys that the step changes."""
        key = in_view(hand, "shown_key")
        option = in_view(hand, "shown_option", 4)
        other = in_view(hand, "swapped_key") if self.operation == "swap" else None
        counted = self.operation == "count" and hand["counted"] == 1
        assert sum([option is not None, other is not None, counted]) == int(key is not None)
        if other is not None:
            self.facts[key], self.facts[other] = self.facts[other], self.facts[key]
            self.facts[key]["depth"] += 1
            self.facts[other]["depth"] += 1
        elif counted:
            self.facts[key]["depth"] += 1
        elif self.operation == "vote" and key in self.facts:
            self.facts[key]["options"].append(option)
        elif key is not None:
            self.facts[key] = {"options": [option], "step": step, "depth": 0}
        return key, other


@pytest.mark.parametrize("operation", OPERATIONS)
def test_records_list_what_the_rules_of_the_manual_give(operation):
    asked = 0
    for seed in range(12):
        hand = Hand(70, seed=seed, facts=4, age=(1, 5), operation=operation)
        follower = Follower(operation)
        rng = np.random.default_rng(seed)
        expected = {"recall_ages": [], "recall_depths": [], "recall_misses": []}
        for step in range(70):
            action = hand.favourite
            wanted = in_view(hand, "wanted_key")
            changed = follower.see(hand, step)
            if wanted is not None:
                assert wanted not in changed
                right, shown_at, depth = follower.answer(wanted)
                action = rng.integers(4)
                expected["recall_ages"].append(step - shown_at)
                expected["recall_depths"].append(depth)
                expected["recall_misses"].append(action != right)
                asked += 1
            hand.play(action)
        if operation == "vote":
            expected["recall_depths"] = None
        record = hand.play(Action.SUBMIT).record
        assert {name: record.get(name) for name in expected} == expected
    assert asked > 80


@pytest.mark.parametrize("env_id", IDS)
def test_the_solver_never_misses_and_on_the_twin_nor_does_an_agent_without_memory(env_id):
    for table in (first_episodes("solver", env_id), first_episodes("hasty", env_id, observed=True)):
        assert len(listed(table, "misses")) > 500
        assert pc.all(table["success"]).as_py()


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("extra", [{}, {"gap": 3}, {"tasks": 2}])
def test_the_solver_never_misses_through_rollbacks_and_failed_actions(operation, extra):
    def noisy(envs):
        return wrappers.vector.Noise(envs, action_failure=0.1)

    settings = {"facts": 4, "operation": operation, "blind_share": 0, "irreversible_share": 0}
    table = first_episodes("solver", "LongTaskCalm-v0", wrap=noisy, **settings, **extra)
    missed = listed(table, "misses")
    assert len(missed) > 500
    assert not missed.any()


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_rollback_replays_the_same_operations(operation):
    world = {"env_id": "LongTaskCalm-v0", "facts": 4, "operation": operation, "observed": True}
    world |= {"blind_share": 0, "trap_kinds": 0, "irreversible_share": 0}
    straight = first_episodes("hasty", **world, clarity=1).sort_by("seed")
    redone = first_episodes("thinker:lead=0,verify_every=5", **world).sort_by("seed")
    done = redone["success"]
    assert pc.min(redone["actions"]).as_py() > 100
    assert pc.sum(done).as_py() > 50
    columns = [name for name in straight.column_names if name.startswith("recall_")]
    assert straight.filter(done).select(columns).equals(redone.filter(done).select(columns))


@pytest.mark.parametrize("env_id", [COUNT, SWAP])
@pytest.mark.parametrize("limit", [0, 3])
def test_an_agent_that_follows_d_operations_guesses_at_every_greater_depth(env_id, limit):
    table = first_episodes(f"solver:depth={limit}", env_id, 600)
    depths = listed(table, "depths")
    counts = np.bincount(depths)
    rates = np.bincount(depths, listed(table, "misses")) / counts
    assert len(counts) == 9
    assert counts.min() > 400
    assert not rates[: limit + 1].any()
    assert rates[limit + 1 :] == pytest.approx(0.75, abs=0.07)


@pytest.mark.parametrize("env_id", IDS)
@pytest.mark.parametrize("agent", ["hasty", "last-shown", "last-shown:per_key=true"])
def test_no_shortcut_beats_a_guess_once_there_is_an_operation(env_id, agent):
    table = first_episodes(agent, env_id, 500)
    missed = listed(table, "misses")
    if env_id != VOTE:
        missed = missed[listed(table, "depths") > 0]
    assert missed.mean() > 0.72


def test_the_shortcuts_are_right_where_they_should_be():
    table = first_episodes("last-shown", "LongTaskMemoryEasy-v0")
    missed = listed(table, "misses")
    assert not missed[listed(table, "ages") == 1].any()
    assert missed.mean() > 0.3
    by_key = first_episodes("last-shown:per_key=true", "LongTaskMemoryEasy-v0")
    assert not listed(by_key, "misses").any()


@pytest.mark.parametrize(
    ("agent", "env_id", "rate"),
    [("commonest", "LongTaskSwap-v0", 0.575), ("last-but-one", VOTE, 0.416)],
)
def test_a_partial_memory_beats_a_guess_and_no_more(agent, env_id, rate):
    missed = listed(first_episodes(agent, env_id, 500), "misses")
    assert missed.mean() == pytest.approx(rate, abs=0.03)


@pytest.mark.parametrize("env_id", IDS)
def test_an_age_is_the_window_that_its_recall_needs(env_id):
    table = first_episodes("solver:window=30", env_id, 300)
    assert listed(table, "ages")[listed(table, "misses")].min() == 31


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_the_batch_equals_single_envs_in_a_moving_world(mode, operation):
    settings = {"facts": 3, "operation": operation, "age": (1, 4), "length": (17, 30), "gap": 2}
    settings |= {"practice": True, "supervised": True, "tasks": 2}
    batch = gym.make_vec("LongTask-v0", 66, autoreset_mode=mode, **settings)
    singles = gym.make_vec("LongTask-v0", 66, "sync", {"autoreset_mode": mode}, **settings)
    assert assert_parity(batch, singles, 130, 0.3) > 10


@pytest.mark.parametrize("env_id", IDS)
def test_practice_and_the_twin_have_the_same_tasks(env_id):
    plain = gym.make_vec(env_id, 20)
    practice = gym.make_vec(env_id, 20, practice=True)
    twin = gym.make_vec(env_id, 20, observed=True)
    for envs in (plain, practice, twin):
        envs.reset(seed=0)
    for actions in np.random.default_rng(0).integers(5, size=(60, 20)):
        seen = plain.step(actions)[0]
        assert_same(practice.step(actions)[0], seen)
        assert_same(twin.step(actions)[0][:, 9:], seen[:, 9:])


@pytest.mark.parametrize(
    ("env_id", "chosen"),
    [
        (COUNT, {"depth": 40, "facts": 2, "length": 400}),
        (SWAP, {"depth": 40, "facts": 6, "length": 400}),
        (VOTE, {"vote_noise": 1.0, "facts": 32, "length": 400}),
    ],
)
def test_harder_settings_are_reset_options_too_and_can_be_solved(env_id, chosen):
    by_option = first_episodes("solver", env_id, 10, options=chosen)
    assert by_option.equals(first_episodes("solver", env_id, 10, **chosen))
    assert len(listed(by_option, "misses")) > 30
    assert pc.all(by_option["success"]).as_py()
    assert env_id == VOTE or set(listed(by_option, "depths")) == {40}


def test_each_id_appends_its_values_to_those_of_the_memory_ids():
    common = gym.make("LongTaskMemoryEasy-v0").unwrapped.observation_names
    swapped = tuple(f"swapped_key_{key}" for key in range(32))
    for env_id, added in {COUNT: ("counted",), SWAP: swapped, VOTE: ()}.items():
        assert gym.make(env_id).unwrapped.observation_names == common + added


def test_a_process_can_interrupt_a_task_with_operations():
    def manager(world):
        yield world.sleep(600)
        world.request(seconds=60)

    env = gym.make(COUNT, processes=[manager])
    env.reset(seed=0)
    infos = [env.step(Action.DO_0)[4] for _ in range(12)]
    assert infos[-1]["cause"] == "request_expired"


def test_a_task_that_is_cut_off_lists_its_depths():
    env = gym.make(SWAP)
    agent = make_agent("solver", env)
    observation, _ = env.reset(seed=0)
    state = None
    for _ in range(80):
        action, state = agent.predict(observation, state)
        observation, *_ = env.step(action)
    running = env.unwrapped.running_tasks()
    assert len(running["recall_depths"][0]) == len(running["recall_ages"][0]) > 0


def test_evaluation_keeps_the_depths():
    records = evaluate("solver", COUNT, episodes=50)
    assert set(np.concatenate(records.recall_depths.tolist())) == set(range(9))


@pytest.mark.parametrize(
    ("env_id", "settings"),
    [(COUNT, {"depth": 30}), (SWAP, {"depth": 40}), (VOTE, {"facts": 32}), (COUNT, {"facts": 32})],
)
def test_what_a_task_cant_reach_is_refused_and_the_advice_reaches_it(env_id, settings):
    with pytest.raises(ValueError, match="too short for") as refusal:
        gym.make(env_id, **settings)
    with pytest.raises(ValueError, match="too short for"):
        gym.make_vec(env_id, 2).reset(options=settings)
    steps = int(re.search(r"length above (\d+)", str(refusal.value))[1])
    table = first_episodes("hasty", env_id, length=steps + 1, **settings)
    assert len(listed(table, "misses")) > 10
    assert env_id == VOTE or listed(table, "depths").max() == settings.get("depth", 8)


@pytest.mark.parametrize(
    ("env_id", "settings", "message"),
    [
        (COUNT, {"operation": "counts"}, "Did you mean 'count'"),
        (COUNT, {"depth": -1}, "depth must be a whole number from 0 to 10,000"),
        (COUNT, {"updates": 0.5}, "set updates to 0"),
        (COUNT, {"vote_noise": 0.5}, 'applies to operation "vote"'),
        (SWAP, {"facts": 2}, "set facts above 2"),
        (VOTE, {"depth": 2}, 'applies to operation "count" or "swap"'),
        (VOTE, {"vote_noise": 0}, "vote_noise must be a number at least 0.1"),
        ("LongTaskMemoryEasy-v0", {"depth": 2}, 'applies to operation "count" or "swap"'),
        ("LongTask-v0", {"operation": "swap"}, "set facts as well"),
    ],
)
def test_a_bad_setting_is_named(env_id, settings, message):
    with pytest.raises(ValueError, match=message):
        gym.make(env_id, **settings)
