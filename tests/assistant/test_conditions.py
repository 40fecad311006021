"""The wrappers on this world, delegation, and the simulated agents' hazards."""

import math
import re

import gymnasium as gym
import pandas as pd
import pytest
from assistant.playing import (
    CAPABILITIES,
    call,
    do,
    failures_and_exposure,
    finish,
    make,
    outcome,
    outcomes,
    steps,
)

from longtask.agents.simulated import Fallible, Idle, Oracle
from longtask.core.errors import LongTaskError
from longtask.envs.assistant import AgentDoes, Scenario
from longtask.wrappers import Deadline, Latency, Noise, Notebook, RecordEpisodes, SequentialMemory


def assert_hazard(env, agent, expected, episodes=100):
    """Within 3.3 standard errors, which a true value misses one time in a thousand."""
    failures, exposure = failures_and_exposure([outcome(env, agent, s) for s in range(episodes)])
    error = math.sqrt(expected * (1 - expected) / exposure)
    assert failures / exposure == pytest.approx(expected, abs=3.3 * error)


def test_no_noise_and_no_latency_equal_no_wrapper():
    wrapped = Latency(Noise(make(), "none"), 0)
    assert list(steps(wrapped, Oracle(), 0)) == list(steps(make(), Oracle(), 0))


def test_noise_comes_at_its_stated_rates():
    env = Noise(make(capability="execution", length=200), "high")
    played = list(steps(env, Oracle(), 0))
    text = "\n".join(observation for _, observation, _ in played[1:])
    minutes = env.unwrapped.world_seconds / 60
    assert played[-1][2]["is_success"]
    assert text.count("didn't respond") / len(played) == pytest.approx(0.2, abs=0.03)
    assert text.count("is now called") / len(played) == pytest.approx(0.1, abs=0.025)
    assert text.count("): New ") / minutes == pytest.approx(10, rel=0.2)


def test_a_failed_call_takes_time_and_has_no_effect():
    env = Noise(make(), action_failure=1)
    env.reset(seed=0)
    assert "didn't respond" in do(env, "todo.add", title="axolotl")
    assert env.unwrapped.task.universe["todo"].items.find("axolotl") == []
    assert env.unwrapped.world_seconds == 1
    assert outcome(env, Oracle(), 0)["cause"] == "timeout"


def test_a_renamed_tool_is_announced_and_its_old_name_points_to_the_new():
    env = Noise(make(), corruption=1)
    env.reset(seed=0)
    old, new = re.search(r"tool (\S+) is now called (\S+)", do(env, "think", text="")).groups()
    names = [tool["name"] for tool in env.unwrapped.tools()]
    assert new in names and old not in names
    assert f"Error: {old} is now called {new}" in do(env, old)
    assert outcome(env, Oracle(), 0)["is_success"]
    assert outcome(env, Idle(), 0)["cause"] == "timeout"


@pytest.mark.parametrize("capability", CAPABILITIES)
@pytest.mark.parametrize("verbosity", ["low", "high"])
def test_the_oracle_succeeds_under_everything_at_once(capability, verbosity):
    env = make(capability=capability, length=3, delegated=0.5, verbosity=verbosity, expert=Oracle())
    env = Notebook(SequentialMemory(Latency(Deadline(Noise(env, "high"), 1.5), 0.3), 3, drift=0.5))
    for seed in range(2):
        ended = [(info["position"], info["cause"]) for info in outcomes(env, Oracle(), seed)]
        assert ended == [(0, "success"), (1, "success"), (2, "success")]


def test_the_deadline_is_slack_times_the_nominal_duration():
    env = Deadline(make(length=2), 2)
    observation, _ = env.reset(seed=0)
    seconds = 2 * sum(env.unwrapped.task.scenario.nominal_seconds)
    assert f"Time left: {seconds:g} s" in observation
    assert f"Time left: {seconds - 1:g} s" in do(env, "todo.search")
    _, _, ended, truncated, info = env.step(call("wait", seconds=3600))
    assert (ended, truncated, info["cause"], info["progress"]) == (True, False, "deadline", 0)
    assert env.unwrapped.world_seconds == seconds


def test_a_reply_at_the_deadline_counts():
    # A call takes 1 s, and its nominal duration is 15.
    assert outcome(Deadline(make(capability="execution", length=4), 1 / 15), Oracle(), 0)[
        "is_success"
    ]
    late = outcome(Deadline(make(capability="execution", length=4), 0.99 / 15), Oracle(), 0)
    assert (late["cause"], late["progress"]) == ("deadline", 3)


def test_latency_passes_before_the_action_takes_effect():
    env = Latency(make(), 10)
    env.reset(seed=0)
    env.unwrapped.charge(5)
    assert "set for 09:00:16" in do(env, "set_alarm", seconds=0)
    assert "set for 09:00:27" in do(env, "set_alarm", seconds=0)


def test_a_slow_agent_misses_moments_but_not_plain_work():
    assert outcome(Latency(make(capability="time"), 40), Oracle(), 0)["cause"] == "late"
    assert outcome(Latency(make(capability="execution"), 40), Oracle(), 0)["is_success"]


def test_long_thought_wins_when_it_is_free_and_loses_when_it_is_charged():
    def passed(seconds_per_token, tokens):
        env = make(capability="time", length=2, seconds_per_token=seconds_per_token)
        agent = Fallible(0.3, think_tokens=tokens)
        return sum(outcome(env, agent, seed)["is_success"] for seed in range(40))

    assert passed(0, 2000) > passed(0, 0) == passed(0.05, 0) > passed(0.05, 2000)


def test_feedback_has_a_step_of_its_own_whose_action_is_ignored():
    env = SequentialMemory(make(), 2)
    env.reset(seed=0)
    feedback, _, ended, _, info = env.step(call("user.reply"))
    assert not ended and info["position"] == 0 and info["reasons"][0] in feedback
    second, _, _, _, info = env.step(call("todo.add", title="axolotl"))
    assert "is_success" not in info and env.unwrapped.finished_tasks()["length"] == []
    assert "failed" not in second and "Tools:" in second
    assert '"found":0' in do(env, "todo.search", query="axolotl")
    assert env.step(call("user.reply"))[2]


@pytest.mark.parametrize("control", [False, True])
def test_a_scenarios_universe_persists_except_in_the_control_and_notes_always_do(control):
    events = AgentDoes("add", "todo.add", {"title": "a"}), AgentDoes("reply", "user.reply")
    env = Notebook(SequentialMemory(make(scenario=lambda _: Scenario(events)), 2, control=control))
    env.reset(seed=0)
    assert '"found":0' in do(env, "notes.read")
    do(env, "todo.add", title="axolotl")
    do(env, "notes.write", text="during")
    finish(env)
    do(env, "notes.write", text="between")
    assert f'"found":{int(not control)}' in do(env, "todo.search", query="axolotl")
    assert '[{"text":"between"},{"text":"during"}]' in do(env, "notes.read")
    env.reset(seed=0)
    assert '"found":0' in do(env, "notes.read")


def test_records_are_written_and_the_spec_rebuilds_the_env(tmp_path):
    env = RecordEpisodes(SequentialMemory(Noise(make(length=3), "low"), 3), tmp_path)
    played = list(steps(env, Fallible(0.3), 4))
    env.close()
    rows, infos = pd.read_parquet(tmp_path), [info for _, _, info in played if "cause" in info]
    assert list(rows["progress"]) == [info["progress"] for info in infos]
    assert list(rows["position"]) == [0, 1, 2] and set(rows["seed"]) == {4}
    assert list(rows["answer"] == rows["target"]) == list(rows["success"])
    assert list(steps(gym.make(env.spec), Fallible(0.3), 4)) == played


@pytest.mark.parametrize("capability", CAPABILITIES)
def test_fallibles_hazard_is_its_error_rate(capability):
    assert_hazard(make(capability=capability, difficulty="easy", length=6), Fallible(0.2), 0.2)


def test_a_sure_slip_always_fails_the_first_subtask():
    env = make(length=3)
    assert {outcome(env, Fallible(1), seed)["progress"] for seed in range(80)} == {0}


@pytest.mark.parametrize(("main", "expert"), [(0.4, 0), (0, 0.4), (0.3, 0.3)])
def test_full_delegation_gives_each_role_half_of_the_risk(main, expert):
    env = make(length=5, delegated=1, expert=Fallible(expert))
    assert_hazard(env, Fallible(main), 1 - math.sqrt((1 - main) * (1 - expert)))


def test_expert_error_rate_is_a_fallible_expert():
    envs = make(delegated=1, expert_error_rate=0.2), make(delegated=1, expert=Fallible(0.2))
    assert list(steps(envs[0], Oracle(), 0)) == list(steps(envs[1], Oracle(), 0))


def test_delegation_hides_a_growing_share_of_the_apps():
    shares = []
    for delegated in (0, 0.25, 0.5, 1):
        env = make(delegated=delegated)
        env.reset(seed=0)
        names = [tool["name"] for tool in env.unwrapped.tools()]
        shares.append({name.split(".")[0] for name in names if name.endswith(".delegate")})
        assert sum(name.split(".")[0] in shares[-1] for name in names) == len(shares[-1])
    assert [len(share) for share in shares] == [0, 2, 4, 8] and shares[1] < shares[2]
    assert "unknown tool" in do(env, "todo.search")
    assert "unknown tool" in do(env, "dry_run", tool="todo.add", args={"title": "x"})


def test_any_agent_can_be_the_expert_and_its_work_takes_time_and_counts():
    seen = []

    class Clerk:
        decision_seconds = 10

        def predict(self, observation, state=None, episode_start=None, deterministic=True):
            seen.append(observation)
            script = [call("email.search"), call("todo.add", title="axolotl")]
            script.append(call("expert.report", text="Added it."))
            return script[state or 0], (state or 0) + 1

    env = make(delegated=1, expert=Clerk())
    env.reset(seed=0)
    assert do(env, "todo.delegate", request="Note the axolotl").endswith("Result: Added it.")
    assert env.unwrapped.world_seconds == 1 + 3 + 3 * (10 + 1)
    assert "todo.add(" in seen[0] and "Request: Note the axolotl" in seen[0] and "#1" not in seen[0]
    assert "unknown tool" in seen[1]
    assert any("axolotl" in reason for reason in finish(env)["reasons"])


def test_an_expert_that_never_reports_is_stopped():
    env = make(delegated=1, expert=Idle())
    env.reset(seed=0)
    assert "stopped after 20 actions" in do(env, "todo.delegate", request="Anything")
    assert not outcome(env, Oracle(), 0)["is_success"]


def test_a_simulated_agent_says_what_it_needs():
    with pytest.raises(LongTaskError, match="bind"):
        Oracle().predict("")
    with pytest.raises(LongTaskError, match="only the LongTaskAssistant ids"):
        Oracle().bind(gym.make("CartPole-v1"))
    with pytest.raises(LongTaskError, match="error_rate"):
        Fallible(error_rate=1.5)
