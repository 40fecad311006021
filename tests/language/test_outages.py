"""An outage is neither charged to an agent nor credited to it."""

import random

import pytest

from longtask.agents import ModelError, make_agent
from longtask.agents.simulated import Fallible
from longtask.analysis.estimators.summary import summarise
from longtask.runner.config import EnvConfig
from longtask.runner.played import Played
from longtask.runner.text.episode import play_episode
from longtask.runner.text.numeric import NumbersToCalls


class Flaky:
    """An agent whose calls fail at random, or from the call numbered ``fails_at`` on."""

    reads_key = True

    def __init__(self, agent, share=0.0, fails_at=None):
        self.agent = agent
        self.share = share
        self.fails_at = fails_at
        self.calls = 0

    def set_random_seed(self, seed):
        self.rng = random.Random(seed)

    def bind(self, env):
        self.agent.bind(env)

    def predict(self, observation, state, episode_start, deterministic):
        if self.rng.random() < self.share or self.calls == self.fails_at:
            raise ModelError("no answer")
        self.calls += 1
        return self.agent.predict(observation, state, episode_start, deterministic)


@pytest.mark.parametrize("share", [0.01, 0.05])
def test_intervals_cover_the_truth_when_calls_fail_at_random(share):
    config = EnvConfig("LongTaskAssistant-v1", {"length": 16})
    agent = Flaky(Fallible(error_rate=0.05), share)
    played = Played.join([play_episode(agent, config, seed, seed) for seed in range(200)])
    assert played.records["success"].null_count > 50
    found = summarise([played.records])
    assert found["hazard_low"] < 0.05 < found["hazard_high"]
    assert found["success_rate_low"] < 0.95**16 < found["success_rate_high"]


def test_on_the_chain_unbanked_steps_count_neither_way_and_recalls_are_kept():
    config = EnvConfig("LongTaskMemoryEasy-v0")
    rows = {}
    for name in ("solver", "hasty"):
        agent = Flaky(NumbersToCalls(make_agent(name, config.make())), fails_at=40)
        [rows[name]] = play_episode(agent, config, 0, 0).records.to_pylist()
        assert (rows[name]["success"], rows[name]["cause"]) == (None, "error")
    assert rows["solver"]["progress"] == rows["hasty"]["progress"]
    assert True in rows["hasty"]["recall_misses"] and False in rows["solver"]["recall_misses"]


def test_a_watcher_hears_of_each_judged_step():
    config = EnvConfig("LongTaskAssistant-v1", {"length": 3, "difficulty": "easy"})
    heard = []
    play_episode(Fallible(0.0), config, 0, 0, watch=heard.append)
    assert [(row["cause"], row["progress"]) for [row] in heard] == [("error", x) for x in range(3)]
