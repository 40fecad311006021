"""The scripted agents, and the experiments that they settle."""

from itertools import pairwise

import gymnasium as gym
import numpy as np
import pytest

from longtask.agents import Ensemble, make_agent
from longtask.analysis import hazard, hazard_ratio
from longtask.runner.config import EnvConfig
from longtask.runner.rollout import play_batch
from longtask.train import evaluate


def measure(agent, env="LongTask-v0", episodes=3000, **world):
    return hazard(evaluate(agent, env, episodes=episodes, **world))


def last_over_first(agent, **world):
    records = evaluate(agent, "LongTaskCareer-v0", episodes=4000, **world)
    return hazard_ratio(records[records.position == 7], records[records.position == 0])


def test_each_remedy_more_than_halves_hazard():
    random, *ladder = map(measure, ["random", "hasty", "thinker", "checker", "careful"])
    assert ladder[0].high < random.low
    assert all(better.high < worse.low / 2 for worse, better in pairwise(ladder))
    assert ladder[-1].high < 1.3 * 0.00125


def test_memory_within_a_task_beats_the_floor():
    assert measure("rememberer").high < 0.00125 * 0.8


def test_only_memory_lowers_hazard_over_a_career():
    assert last_over_first("rememberer").high < 0.33
    for ratio in (last_over_first("amnesiac"), last_over_first("rememberer", control=True)):
        assert ratio.low > 0.9 and ratio.high < 1.1


@pytest.mark.parametrize("gap", [1, 7, 1000])
def test_the_rememberer_solves_recall_at_any_gap(gap):
    world = {"gap": gap, "length": gap + 40}
    assert measure("rememberer", "LongTaskRecall-v0", 100, **world).failures == 0
    assert measure("careful", "LongTaskRecall-v0", 100, **world).failures > 95


def test_hazard_rises_with_noise_and_with_deadlines():
    noisy = [measure("careful", episodes=8000, noise=x) for x in ("none", "low", "medium", "high")]
    hurried = [measure("careful", deadline=slack) for slack in (8, 5, 4, 2)]
    assert all(a.high < b.low for series in (noisy, hurried) for a, b in pairwise(series))


@pytest.mark.parametrize(("latency", "winner"), [(0, 12), (10, 3)])
def test_long_thinking_wins_only_while_its_time_is_free(latency, winner):
    found = {
        lead: measure(f"thinker:lead={lead}", "LongTaskRealtime-v0", latency=latency)
        for lead in (0, 3, 12)
    }
    assert all(found[winner].high < found[lead].low for lead in found if lead != winner)


def test_thrift_beats_care_when_time_is_short():
    assert measure("thrifty", "LongTaskNines-v0").high < measure("careful", "LongTaskNines-v0").low


@pytest.mark.parametrize("env", ["LongTaskCareer-v0", "LongTaskRecall-v0", "LongTask-v0"])
@pytest.mark.parametrize("name", ["rememberer", "careful"])
def test_scores_depend_on_neither_order_nor_the_number_of_envs(name, env):
    def rows(seeds, num_envs):
        world = EnvConfig(env)
        played = play_batch(make_agent(name, world.make()), world, seeds, seeds, num_envs)
        assert sum(played.action_counts.values()) >= sum(played.records["actions"].to_pylist())
        return played.records.sort_by("seed"), played.action_counts

    seeds = np.arange(30)
    assert rows(seeds, 30) == rows(seeds[::-1].copy(), 7) == rows(seeds, 1)


def test_evaluation_equals_a_plain_gymnasium_loop():
    env = gym.make("LongTask-v0", length=20)
    agent = make_agent("checker", env)
    for row in evaluate("checker", length=20, episodes=30).itertuples():
        observation, info = env.reset(seed=row.seed)
        actions = 0
        while not info:
            observation, _, _, _, info = env.step(agent.predict(observation)[0])
            actions += 1
        assert (info["progress"], info["cause"], actions) == (row.progress, row.cause, row.actions)


def test_repeats_share_a_task_and_not_its_luck():
    records = evaluate("hasty", episodes=20, repeats=30).groupby("task_id")
    assert records.ngroups == 20 and set(records.seed.nunique()) == {30}
    assert records.answer.nunique().max() > 3


def test_an_ensemble_votes_away_fumbles_and_pays_for_each_sample():
    agent = make_agent("hasty:fumble=0.4", gym.make("LongTask-v0"))
    world = {"clarity": 1.0, "trap_kinds": 0, "length": 8}
    assert measure(agent, **world).hazard == pytest.approx(0.3, abs=0.02)
    assert measure(Ensemble(agent, 9), **world).high < 0.05
    plain, voted = (
        evaluate(name, "LongTaskCalm-v0", episodes=50)
        for name in ("thinker", "ensemble:of=thinker,samples=3,seconds=2")
    )
    assert (voted.answer == plain.answer).all()
    assert (voted.world_seconds == plain.world_seconds + 6 * plain.actions).all()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("carefull", "Did you mean 'careful'"),
        ("ppo", "trained first"),
        ("thinker:leed=3", "Did you mean 'lead'"),
        ("thinker:lead=99", "from 0 to 16"),
        ("oracle", "plays only the LongTaskAssistant ids and LongTaskLedger-v0"),
        ("no_such_module:Agent", "No module named"),
        ("math:pi", "is no agent"),
        ("runs/missing", "no such folder"),
    ],
)
def test_a_bad_agent_is_named(name, message):
    with pytest.raises(ValueError, match=message):
        make_agent(name, gym.make("LongTask-v0"))
