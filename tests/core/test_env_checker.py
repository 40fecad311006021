"""Every world keeps the contract, and an env that doesn't is told which clause it breaks."""

import runpy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from foreign import Counter

from longtask import check_env
from longtask.core.traits import Traits
from longtask.wrappers import AsTask, SequentialMemory

EXAMPLES = Path(__file__).parents[2] / "examples"
OURS = [name for name in gym.registry if name.startswith("LongTask")]
FAILED = {"is_success": False}


@pytest.mark.parametrize("name", OURS)
def test_our_worlds_keep_the_contract(name):
    assert check_env(gym.make(name), episodes=2) is None


@pytest.mark.parametrize(
    ("file", "name"),
    [("tightrope", "Tightrope"), ("echo", "Echo"), ("running_total", "RunningTotal")],
)
def test_the_examples_keep_the_contract(file, name, monkeypatch):
    monkeypatch.setattr(gym, "register", lambda *_, **__: None)
    env = runpy.run_path(str(EXAMPLES / f"{file}.py"))[name]()
    assert check_env(env) is None


def test_an_env_with_no_success_passes_once_it_has_a_rule():
    with pytest.raises(ValueError, match=r"clause \"success\".*AsTask\(env, 'survived'\)"):
        check_env(gym.make("CartPole-v1"))
    check_env(AsTask(gym.make("CartPole-v1"), "survived"))
    check_env(SequentialMemory(AsTask(gym.make("CartPole-v1"), "survived"), 3))


def declaring(traits, **members):
    return type("Declaring", (Counter,), {"traits": traits, **members})


class Unseeded(Counter):
    def reset(self, *, seed=None, options=None):
        return super().reset(options=options)


class OutOfBounds(Counter):
    observation_space = gym.spaces.Box(0, 1, (3,))


FORGETFUL_RECORDS = {"finished_tasks": lambda _: {"success": [True]}, "running_tasks": dict}


@pytest.mark.parametrize(
    ("clause", "env"),
    [
        ("seeds", Unseeded(last=FAILED)),
        ("spaces", OutOfBounds(last=FAILED)),
        ("ending", Counter(ends_at=101)),
        ("success", Counter(last={"is_success": "no"})),
        ("success", gym.wrappers.TimeLimit(Counter(ends_at=9), 3)),
        ("length", Counter(last=FAILED | {"task_length": 0})),
        ("progress", Counter(last=FAILED | {"progress": 30})),
        ("recalls", Counter(last=FAILED | {"recall_ages": [1]})),
        ("recalls", Counter(last=FAILED | {"recall_ages": [1, 2], "recall_misses": [True]})),
        ("recalls", Counter(last=FAILED | {"recall_ages": [-1], "recall_misses": [True]})),
        ("recalls", Counter(last=FAILED | {"recall_ages": [1], "recall_misses": np.array([0.5])})),
        ("traits", declaring(Traits(lengths=(5, 5)))(last=FAILED | {"task_length": 3})),
        ("conditions", declaring(Traits(enforces=frozenset({"slack"})))(last=FAILED)),
        ("conditions", declaring(Traits(enforces=frozenset({"wind"})))(last=FAILED)),
        ("records", declaring(Traits(), **FORGETFUL_RECORDS)(last=FAILED)),
    ],
)
def test_a_broken_clause_is_named(clause, env):
    with pytest.raises(ValueError, match=f'clause "{clause}"'):
        check_env(env, max_steps=100)
