"""Keyed facts, careers' lessons, their twins, and the recalls that records list."""

import gymnasium as gym
import numpy as np
import pyarrow.compute as pc
import pytest
from playing import Hand, Mixed, assert_parity, assert_same
from recalling import first_episodes, in_view

from longtask.core.records import make_table
from longtask.core.traits import traits_of
from longtask.envs import Action
from longtask.train import evaluate

LEVELS = ("Easy", "Medium", "Hard")
MEMORY, CAREER = ([f"LongTask{kind}{x}-v0" for x in LEVELS] for kind in ("Memory", "Career"))
EASY = MEMORY[0]
FACTS = {"facts": 5, "age": (1, 9), "updates": 0.4, "length": (8, 30)}


def recalls(table):
    return [pc.list_flatten(table[f"recall_{x}"]).to_numpy() for x in ("ages", "loads", "misses")]


def test_records_list_what_a_reader_of_observations_works_out():
    for seed in range(30):
        hand = Hand(40, seed=seed, facts=5, age=(1, 9), updates=0.5)
        latest, expected, rng = {}, [], np.random.default_rng(seed)
        for step in range(40):
            action = hand.favourite
            if (key := in_view(hand, "wanted_key")) is not None:
                at, option = latest[key]
                action = rng.integers(4)
                load = sum(other >= at for other, _ in latest.values())
                expected.append((step - at, load, action != option))
            if (key := in_view(hand, "shown_key")) is not None:
                latest[key] = step, in_view(hand, "shown_option", 4)
            hand.play(action)
        record = hand.play(Action.SUBMIT).record
        listed = zip(*(record[f"recall_{x}"] for x in ("ages", "loads", "misses")), strict=True)
        assert list(listed) == expected and len(expected) > 2
        assert record["success"] == (not any(record["recall_misses"]))


@pytest.mark.parametrize("env_id", [*MEMORY, *CAREER, "LongTaskRecall-v0"])
def test_the_solver_never_misses_and_on_the_twin_nor_does_an_agent_without_memory(env_id):
    solved, twin = (
        first_episodes("solver", env_id, 30),
        first_episodes("hasty", env_id, 30, observed=True),
    )
    for table in (solved, twin):
        assert len(missed := recalls(table)[2]) > 100 and not missed.any()
        assert set(table["cause"].to_pylist()) <= {"success", "trap", "outdated"}
    assert env_id in CAREER or pc.all(solved["success"]).as_py()
    assert traits_of(gym.make(env_id)).twin == {"observed": True}


@pytest.mark.parametrize(
    ("env_id", "facts", "oldest"), [(EASY, 4, 16), (MEMORY[1], 16, 64), (MEMORY[2], 32, 1024)]
)
def test_without_memory_every_age_and_load_is_reached_and_is_a_guess(env_id, facts, oldest):
    ages, loads, missed = recalls(first_episodes("hasty", env_id, 300))
    assert (ages.min(), loads.min(), loads.max()) == (1, 1, facts)
    assert 0.97 * oldest < ages.max() <= oldest
    for groups in (np.log2(ages).astype(int), loads):
        counts = np.bincount(groups)
        errors = np.bincount(groups, missed) - 0.75 * counts
        assert (abs(errors) <= 4 * np.sqrt(counts * 3 / 16)).all()


def test_ages_are_log_uniform_whatever_the_facts_and_updates():
    expected = np.diff(np.log(np.arange(1, 18))) / np.log(17)
    for settings in ({"facts": 1}, {"facts": 32}, {"facts": 8, "updates": 1}):
        ages = recalls(first_episodes("hasty", EASY, 10, length=4000, **settings))[0]
        assert np.bincount(ages)[1:] / len(ages) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("env_id", [MEMORY[1], CAREER[1]])
def test_an_agents_window_and_capacity_are_where_its_misses_begin(env_id):
    ages, _, missed = recalls(first_episodes("solver:window=11", env_id))
    assert ages[missed].min() == 12 and missed[ages > 11].mean() > 0.7
    _, loads, missed = recalls(first_episodes("solver:capacity=2", env_id))
    assert loads[missed].min() == 3 and missed[loads > 2].mean() > 0.7


def test_no_value_in_view_at_a_showing_tells_the_facts_age_or_the_wanted_option():
    envs = gym.make_vec(EASY, 200, length=2000, supervised=True)
    observations, info = envs.reset(seed=0)
    at = envs.unwrapped.observation_names.index("shown_key_0")
    seen, right = [], []
    for _ in range(300):
        seen.append(observations)
        right.append(info["right_option"])
        observations, *_, info = envs.step(np.zeros(200, int))
    seen, right = np.array(seen), np.array(right)
    step, slot, key = np.nonzero(seen[..., at + 36 : at + 68])
    ages = 1 + np.argmax([seen[step - age, slot, at + key] for age in range(1, 17)], axis=0)
    late = (step - ages > 40) & (step - ages < 280)  # Far from both ends, every age is seen.

    def explained(features, values):
        residual = values - features @ np.linalg.lstsq(features, values)[0]
        return 1 - residual.var() / values.var()

    assert explained(seen[step - ages, slot][late], np.log(ages[late])) < 0.01
    assert explained(seen[step, slot], right[step, slot] % 2) < 0.01


def test_updates_is_the_share_of_facts_that_are_replaced_and_the_old_option_is_outdated():
    causes, replaced = [], []
    for seed in range(150):
        hand, shown = Hand(30, seed=seed, facts=2, age=(1, 4), updates=0.3), {}
        for _ in range(30):
            action = hand.favourite
            if (key := in_view(hand, "wanted_key")) is not None:
                options = shown.pop(key)
                replaced.append(len(options) > 1)
                action = options[0]
            if (key := in_view(hand, "shown_key")) is not None:
                shown.setdefault(key, []).append(in_view(hand, "shown_option", 4))
            hand.play(action)
        causes.append(hand.play(Action.SUBMIT).info["cause"])
    assert np.mean(replaced) == pytest.approx(0.3, abs=0.04)
    assert set(causes) == {"success", "outdated"}


def test_a_careers_mistakes_are_told_apart():
    def causes(agent, env_id="LongTaskCareer-v0", **settings):
        table = first_episodes(agent, env_id, **settings).to_pandas()
        return [set(table.cause[rows]) - {"success"} for rows in (table.position == 0, slice(None))]

    assert causes("hasty") == [{"slip", "trap"}, {"slip", "trap", "forgot"}]
    assert causes("solver", CAREER[0]) == [{"trap"}, {"trap"}]
    assert causes("solver", CAREER[0], drift=0.5) == [{"trap"}, {"trap", "outdated"}]
    assert causes("hasty", EASY)[1] == {"forgot"}


def test_a_rollback_shows_the_same_facts_again_and_counts_each_recall_once():
    settings = {"facts": 4, "age": (1, 12), "updates": 0.3, "length": 60, "irreversible_share": 0}
    world = {"env_id": "LongTaskCalm-v0", "blind_share": 0, "trap_kinds": 0, "observed": True}
    straight = first_episodes("hasty", **world, **settings, clarity=1).sort_by("seed")
    redone = first_episodes("thinker:lead=0,verify_every=5", **world, **settings).sort_by("seed")
    assert pc.min(redone["actions"]).as_py() > 100
    done = redone["success"]
    assert pc.sum(done).as_py() > 50
    assert_same(tuple(recalls(straight.filter(done))), tuple(recalls(redone.filter(done))))


@pytest.mark.parametrize("extra", [{"gap": 3}, {"tasks": 3}, {"changes_per_minute": 0.3}])
def test_facts_can_be_solved_beside_other_settings(extra):
    missed = recalls(first_episodes("solver", EASY, **extra))[2]
    assert len(missed) > 1000 and not missed.any()


def test_a_recall_that_is_waited_out_is_listed_as_unanswered():
    hand = Hand(20, facts=1, age=1).play("right")
    while not hand.over:
        hand.play(Action.WAIT)
    assert (hand.record["cause"], hand.record["recall_misses"]) == ("timeout", [None])


def test_a_recall_whose_answer_comes_after_the_deadline_is_unanswered():
    hand = Hand(20, facts=1, age=1).play("right")
    hand.env.unwrapped.charge(1e6)
    assert hand.play("right").record["recall_misses"] == [None]


@pytest.mark.parametrize("env_id", [EASY, CAREER[0], "LongTask-v0"])
def test_practice_pays_each_right_step_at_once_and_plays_on(env_id):
    env = gym.make(env_id, practice=True, supervised=True, requests_per_minute=0)
    (_, info), rng, done, wrong = env.reset(seed=0), np.random.default_rng(0), 0, []
    while (right := info["right_option"]) >= 0:
        action = rng.integers(4)
        _, reward, over, _, info = env.step(action)
        assert reward == pytest.approx(0.1 * (action == right) - 0.003) and not over
        wrong += [done] * int(action != right)
        done += 1
    _, reward, _, _, info = env.step(Action.SUBMIT)
    assert reward < 0 and not info["is_success"]
    assert (info["task_length"], info["progress"]) == (done, wrong[0])


def test_practice_and_the_twin_have_the_same_tasks():
    plain, practice, twin = (
        gym.make_vec(MEMORY[1], 20, **x) for x in ({}, {"practice": True}, {"observed": True})
    )
    for envs in (plain, practice, twin):
        envs.reset(seed=0)
    for actions in np.random.default_rng(0).integers(5, size=(200, 20)):
        seen = plain.step(actions)[0]
        assert_same(practice.step(actions)[0], seen)
        assert_same(twin.step(actions)[0][:, 9:], seen[:, 9:])


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize(
    "settings",
    [{"supervised": True, "max_episode_steps": 60}, {"practice": True, "tasks": 3, "gap": 2}],
)
def test_the_batch_equals_single_envs_with_facts_in_a_moving_world(mode, settings):
    batch = gym.make_vec("LongTask-v0", 70, autoreset_mode=mode, **FACTS, **settings)
    singles = gym.make_vec("LongTask-v0", 70, "sync", {"autoreset_mode": mode}, **FACTS, **settings)
    assert assert_parity(batch, singles, 200, 0.3) > 20


def test_the_batch_lists_the_same_recalls_as_single_envs():
    settings = {**FACTS, "tasks": 3, "trap_kinds": 16}
    batch = gym.make_vec("LongTask-v0", 70, threads=2, **settings)
    singles = gym.make_vec("LongTask-v0", 70, "sync", **settings)
    policy, (observations, _), total = Mixed(batch, 0.1), batch.reset(seed=0), 0
    singles.reset(seed=0)
    for _ in range(200):
        actions = policy(observations)
        observations = batch.step(actions)[0]
        singles.step(actions)
        ended = batch.unwrapped.finished_tasks()
        for slot, row in zip(ended["slot"], make_table(ended).to_pylist(), strict=True):
            assert [row] == make_table(singles.envs[slot].unwrapped.finished_tasks()).to_pylist()
            total += len(row["recall_ages"])
    assert total > 200


def test_reset_options_act_as_the_settings_for_one_episode():
    chosen = {"facts": 9, "age": 20, "updates": 0.5, "length": 90}
    by_option = first_episodes("hasty", EASY, 20, options=chosen)
    assert by_option.equals(first_episodes("hasty", EASY, 20, **chosen))
    assert set(recalls(by_option)[0]) == {20}
    env = gym.make(EASY)
    env.reset(seed=0, options=chosen)
    assert_same(env.reset(seed=1)[0], gym.make(EASY).reset(seed=1)[0])


def test_one_width_serves_a_family():
    assert {gym.make(x).observation_space.shape for x in MEMORY} == {(88,)}
    assert {gym.make(x).observation_space.shape for x in CAREER} == {(61,)}


def test_the_rendering_shows_facts_and_not_the_wanted_option():
    hand = Hand(9, facts=1, age=1, render_mode="ansi")
    assert f"key 0 has option {in_view(hand, 'shown_option', 4)}" in hand.env.render()
    text = hand.play("right").env.render()
    assert "the latest option of key 0" in text and "has option" not in text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"age": (1, 64)}, "64 steps is too short for age 64.*length above 64"),
        ({"age": 62, "updates": 1}, "length above 66"),
        ({"age": 100_001}, "age must be a whole number from 1 to 100,000"),
        ({"age": (9, 3)}, "shortest, longest"),
        ({"facts": 33}, "facts must be a whole number from 1 to 32; got 33"),
        ({"updates": 1.5}, "updates must be a number at least 0 and at most 1"),
    ],
)
def test_a_bad_memory_setting_is_named_also_as_an_option(settings, message):
    with pytest.raises(ValueError, match=message):
        gym.make(EASY, **settings)
    with pytest.raises(ValueError, match=message):
        gym.make_vec(EASY, 2).reset(options=settings)


def test_facts_are_set_before_their_age_and_not_by_a_reset():
    with pytest.raises(ValueError, match="set facts as well"):
        gym.make("LongTask-v0", age=4)
    with pytest.raises(ValueError, match="Set facts when you make the env"):
        gym.make("LongTask-v0").reset(options={"facts": 4})


@pytest.mark.parametrize(
    ("env_id", "settings", "message"),
    [
        (EASY, {"practice": True}, "practice is for training"),
        (CAREER[0], {"supervised": True}, "supervised is for training"),
        ("LongTaskRecall-v0", {"gap": 64}, "32 steps is too short for gap 64"),
    ],
)
def test_an_evaluation_refuses_aids_and_a_gap_that_is_never_tested(env_id, settings, message):
    with pytest.raises(ValueError, match=message):
        evaluate("hasty", env_id, episodes=2, **settings)
