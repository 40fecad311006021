"""A setting is used, or is refused with advice that works."""

import gymnasium as gym
import numpy as np
import pytest
from assistant.playing import make, outcome

from longtask.agents.simulated import Forgetful, Oracle
from longtask.core.errors import LongTaskError
from longtask.envs.assistant import AgentDoes, Scenario
from longtask.wrappers import SequentialMemory


def errand(universe):
    return Scenario([AgentDoes("a", "todo.add", {"title": "a"}), AgentDoes("b", "user.reply")])


def test_numpy_scalars_act_as_pythons():
    def opening(cast, flag):
        env = make(length=cast(9), reach=cast(2), gap_chars=cast(9), facts=cast(3), observed=flag)
        return SequentialMemory(env, 2).reset(seed=cast(1))[0]

    assert opening(np.int8, np.True_) == opening(int, True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"capability": "serch"}, "Did you mean 'search'"),
        ({"length": 1001}, "from 1 to 1,000"),
        ({"length": (5, 2)}, "upper length"),
        ({"delegated": 2}, "delegated"),
        ({"lenght": 3}, "Did you mean 'length'"),
        ({"expert": 3}, "predict"),
        ({"expert": Oracle(), "expert_error_rate": 0.1}, "built-in expert"),
        ({"scenario": "longtask:nothing"}, "can't load the scenario"),
        ({"apps": [dict]}, "subclasses of App"),
        ({"difficulty": "hrad"}, "Did you mean 'hard'"),
        ({"reward": "dense"}, "success, progress"),
        ({"reach": 0}, "reach must be"),
        ({"kinds": "chase"}, "belongs to the test split"),
        ({"kinds": "referal"}, "Did you mean 'referral'"),
        ({"kinds": []}, "kinds is empty"),
        ({"kinds": 3}, "function of a Builder"),
        ({"kinds": lambda b: None}, "must word a request"),
        ({"kinds": lambda b: b.request("go") or b.expect("todo.ad")}, "Did you mean 'todo.add'"),
        ({"gap_chars": (9, 2)}, "upper gap_chars"),
        ({"observed": "yes"}, "true or false"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(LongTaskError, match=message):
        make(**settings).reset(seed=0)


def build(settings):
    settings = dict(settings)
    career = {name: settings.pop(name) for name in ("tasks", "drift") if name in settings}
    return SequentialMemory(make(**settings), **career) if career else make(**settings)


@pytest.mark.parametrize(
    ("settings", "message", "fix"),
    [
        ({"kinds": "referral", "capability": "time"}, "takes the place of", {"capability": None}),
        ({"kinds": "referral", "capability": "mixed"}, "add 'mixed'", {"capability": None}),
        ({"expert_error_rate": 0.001}, "Set delegated", {"delegated": 0.5}),
        ({"expert": Oracle()}, "Set delegated", {"delegated": 0.5}),
        ({"gap_chars": 1000}, "only in a career", {"tasks": 2}),
        ({"facts": 2}, "only in a career", {"tasks": 2}),
        ({"observed": True}, "only in a career", {"tasks": 2}),
        ({"kinds": "recall", "capability": "time"}, "only in a career", {"tasks": 2}),
        ({"kinds": "never_told", "tasks": 2, "drift": 0.5}, "Add one", {"kinds": "recall"}),
        ({"kinds": "learned_procedure", "tasks": 2, "facts": 2}, "Leave facts", {"facts": None}),
        ({"scenario": errand, "length": 8}, "scenario replaces", {"length": None}),
        ({"scenario": errand, "difficulty": "hard"}, "scenario replaces", {"difficulty": None}),
        ({"scenario": errand, "kinds": "search"}, "scenario replaces", {"kinds": None}),
        ({"scenario": errand, "tasks": 2, "facts": 2}, "scenario replaces", {"facts": None}),
        ({"scenario": errand, "tasks": 2, "drift": 0.5}, "Drop drift", {"drift": None}),
    ],
)
def test_a_setting_without_effect_is_refused_and_the_advice_works(settings, message, fix):
    with pytest.raises(LongTaskError, match=message):
        build(settings).reset(seed=0)
    mended = {name: value for name, value in (settings | fix).items() if value is not None}
    assert outcome(build(mended), Oracle(), 0)["is_success"]


def test_a_scenario_claims_no_length_and_takes_none():
    env = make(scenario=errand)
    assert env.unwrapped.traits.lengths is None
    with pytest.raises(LongTaskError, match="its own length"):
        env.reset(seed=0, options={"length": 3})


def test_forgetful_does_not_pass_for_the_oracle_on_a_scenario():
    with pytest.raises(LongTaskError, match="choose another agent"):
        Forgetful().bind(make(scenario=errand))


@pytest.mark.filterwarnings("ignore:.*out of date")
def test_a_version_that_is_not_there_is_refused_with_the_one_that_is():
    with pytest.raises(gym.error.Error, match="LongTaskAssistant-v1"):
        gym.make("LongTaskAssistant-v0")
