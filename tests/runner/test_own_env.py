"""Envs that aren't ours, through the commands. The tutorial trains on the example."""

import json
import math
from contextlib import nullcontext
from pathlib import Path

import gymnasium as gym
import pandas as pd
import pytest
from command import refusal, run
from gymnasium.wrappers import TransformAction

from longtask.core.loading import load_attribute
from longtask.runner.engines import INLINE
from longtask.wrappers import AsTask

ROOT = Path(__file__).parents[2]
ROPE = ["--env", "examples.tightrope:Tightrope-v0", "--agent", "examples.tightrope:Leaner"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("longtask.runner.store.Store.write_report", lambda self: {})
    monkeypatch.setattr("longtask.suites.bench.run.write_report", lambda *_: {})
    monkeypatch.setattr("longtask.runner.engines.open_engine", lambda *_: nullcontext(INLINE))


def lowest_hazard(blur):
    return load_attribute("examples.tightrope:lowest_hazard", "function")(blur)


def test_the_example_is_short():
    assert len((ROOT / "examples/tightrope.py").read_text("utf-8").splitlines()) <= 60


@pytest.mark.parametrize("blur", [0.5, 1.0])
def test_the_estimate_covers_a_known_hazard(blur, capsys):
    flags = "--set", f"blur={blur}", "--episodes", 1000, "--json"
    found = json.loads(run(capsys, "eval", *ROPE, *flags))
    assert found["hazard_low"] < lowest_hazard(blur) < found["hazard_high"]
    assert found["hazard_high"] < 1.25 * found["hazard_low"]


def test_a_users_axis_covers_a_known_horizon(capsys):
    flags = "--set", "blur=0.6", "--longest", 32, "--quick", "--json"
    (agent,) = json.loads(run(capsys, "bench", *ROPE, *flags))["agents"].values()
    ((name, found),) = agent["axes"].items()
    assert name == "Tightrope-v0" and found["score"] is None
    assert found["t50_low"] < math.log(0.5) / math.log1p(-lowest_hazard(0.6)) < found["t50_high"]


def test_an_axis_takes_any_keyword_and_stands_beside_ours(capsys):
    own = "--env", "CartPole-v1", "--success", "survived", "--length-setting", "max_episode_steps"
    flags = "--agent", "random", "--axis", "reasoning", "--longest", 64, "--quick", "--out", "b"
    axes = json.loads(run(capsys, "bench", *own, *flags, "--json"))["agents"]["random"]["axes"]
    assert list(axes) == ["reasoning", "CartPole-v1"] and 14 < axes["CartPole-v1"]["t50"] < 24
    other = refusal(capsys, "bench", *own, *flags, "--noise", "low", "--resume")
    assert "noise" in other


@pytest.mark.parametrize(
    ("flags", "fix"),
    [
        ("--env CartPole-v1", "--length-setting"),
        ("--env CartPole-v1 --length-setting max_episode_steps --quick", "--success survived"),
        ("--env LongTask-v0 --set length=4", "Leave it out of --set"),
        ("--env LongTask-v0 --longest 0", "longest must be"),
        ("--success survived", "Add --env"),
    ],
)
def test_an_axis_that_cannot_be_played_names_the_fix(flags, fix, capsys):
    assert fix in refusal(capsys, "bench", "--agent", "random", *flags.split())


@pytest.mark.parametrize(
    ("env", "rule"),
    [
        ("minigrid:MiniGrid-Empty-5x5-v0", "rewarded"),
        ("popgym:popgym-PositionOnlyCartPoleEasy-v0", "survived"),
    ],
)
def test_other_suites_go_through_eval_under_noise(env, rule, capsys):
    def play(noise):
        flags = "--success", rule, "--noise", noise, "--episodes", 24, "--out", noise, "--json"
        found = json.loads(run(capsys, "eval", "--env", env, "--agent", "random", *flags))
        return found, pd.read_parquet(f"{noise}/episodes").actions.tolist()

    (found, noisy), (_, clean) = play("high"), play("none")
    assert found["episodes"] == 24 and noisy != clean
    if rule == "rewarded":
        assert found["hazard"] is None and 0 < found["success_rate"] < 1
    else:
        assert found["hazard"] == pytest.approx(24 / sum(noisy))


def test_an_env_that_is_registered_with_its_rule_needs_no_flag(monkeypatch, capsys):
    flags = "eval", "--env", "CartPole-v1", "--agent", "random", "--episodes", 8, "--json"
    expected = json.loads(run(capsys, *flags, "--success", "survived"))
    del expected["world"]["success"]
    rule = (AsTask.wrapper_spec(success="survived"),)
    monkeypatch.setattr(gym.spec("CartPole-v1"), "additional_wrappers", rule)
    assert json.loads(run(capsys, *flags)) == expected
    assert "Leave out --success" in refusal(capsys, *flags, "--success", "rewarded")


@pytest.mark.parametrize("setting", ["map_name=5x5", "max_episode_steps=0", "size=5"])
def test_a_setting_that_the_env_refuses_gets_one_line(setting, capsys):
    flags = "--env", "FrozenLake-v1", "--success", "rewarded", "--set", setting
    assert "Check --set" in refusal(capsys, "eval", "--agent", "random", *flags)


def test_repeats_are_refused_where_they_would_be_other_tasks(capsys):
    assert "Leave out repeats" in refusal(capsys, "eval", *ROPE, "--repeats", 2)


def test_an_env_with_a_tuple_of_actions_is_played_to_its_last_episode(monkeypatch, capsys):
    make, pair = gym.make, gym.spaces.Tuple([gym.spaces.Discrete(2), gym.spaces.Box(0, 1, (3,))])
    monkeypatch.setattr(
        gym, "make", lambda *x, **y: TransformAction(make(*x, **y), lambda both: both[0], pair)
    )
    flags = "--env", "CartPole-v1", "--success", "survived", "--episodes", 16, "--json"
    assert json.loads(run(capsys, "eval", "--agent", "random", *flags))["failures"] == 16
