import copy
import json
import pickle
import re

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

from longtask.core.errors import LongTaskError
from longtask.envs.chain.layout import EVERY_NAME
from longtask.envs.registration import CHAIN_PRESETS
from longtask.wrappers import Deadline, Latency, Noise, Notebook, SequentialMemory, TextInterface


def call(tool, **args):
    return json.dumps({"tool": tool, "args": args})


def as_text(name):
    tool, option = re.fullmatch(r"(.*?)(?:_(\d))?", name.lower()).groups()
    return call(tool) if option is None else call(tool, option=int(option))


def wrapped(env_id):
    young = {"facts": 2, "age": (1, 2)} if "facts" in CHAIN_PRESETS[env_id] else {}
    if "operation" in CHAIN_PRESETS[env_id]:
        young = {"length": 18, "facts": 3, "age": (1, 4)}
        young |= {} if "Vote" in env_id else {"depth": (0, 2)}
    env = Notebook(SequentialMemory(gym.make(env_id, **{"length": 6} | young), 3, drift=0.5))
    return Latency(Deadline(Noise(env, "high"), 6), 2)


@pytest.mark.parametrize("env_id", CHAIN_PRESETS)
def test_text_plays_the_same_episode_as_numbers(env_id):
    numbers, text = wrapped(env_id), TextInterface(wrapped(env_id))
    rng, names = np.random.default_rng(0), numbers.unwrapped.action_names
    for seed in range(3):
        options = {"task": seed + 50, "length": numbers.unwrapped.settings.length[1] - 1}
        numbers.reset(seed=seed, options=options)
        text.reset(seed=seed, options=options)
        over = False
        while not over:
            assert (text.action_masks() == numbers.action_masks()).all()
            action = int(rng.integers(len(names)))
            observation, *rest = text.step(as_text(names[action]))
            assert rest == list(numbers.step(action)[1:])
            assert observation in text.observation_space
            over = rest[1]


@pytest.mark.parametrize(("operation", "absent"), [("count", "swapped_"), ("swap", "counted")])
def test_every_value_of_the_observation_shows_in_the_words(operation, absent):
    settings = {"tasks": 4, "gap": 2, "kinds": 4, "trap_kinds": 1, "facts": 3}
    env = Notebook(gym.make("LongTask-v0", operation=operation, **settings))
    names = env.unwrapped.observation_names
    assert {x for x in EVERY_NAME if not x.startswith(("kind_", absent))} <= set(names)

    def words(**values):
        seen = np.array([values.get(name, 0) for name in names], np.float32)
        fixed = gym.wrappers.TransformObservation(env, lambda _: seen, None)
        return TextInterface(fixed).reset(seed=0)[0]

    base = {"needs_clue": 1, "looked_up": 1}
    feedback = ("lesson_", "house_rule", "feedback", "succeeded", "tasks_left")
    for name in names:
        if not name.startswith((*feedback, "kind_")):  # The one-hot kind repeats ``kind``.
            assert words(**base | {name: 0 if name in base else 0.75}) != words(**base), name


def test_counts_and_times_are_those_of_a_hand_worked_episode():
    env = TextInterface(gym.make("LongTaskCalm-v0", length=1000, irreversible_share=0))
    assert "Steps left: 1000. Time left: 481200 s." in env.reset(seed=0)[0]
    env.step(call("ask"))
    for _ in range(3):
        observation = env.step(call("do", option=1))[0]
    expected = "Steps left: 997. Time left: 481014 s. Steps done but not verified: 3. Asks left: 2."
    assert observation.startswith(expected)
    assert env.transcript()[-1]["seconds"] == 186


def test_the_transcript_keeps_the_worlds_time_when_observations_are_corrupt():
    calm = gym.make("LongTaskCalm-v0", length=100_000, irreversible_share=0)
    env = TextInterface(Latency(Noise(calm, corruption=1), 0.25))
    env.reset(seed=0)
    for _ in range(2):
        env.step(call("think"))
    assert [line["seconds"] for line in env.transcript()] == [0, 0, 6.25, 6.25, 12.5]


def test_recall_can_be_solved_from_the_words_alone():
    env, recalled = TextInterface(gym.make("LongTaskRecall-v0")), 0
    for seed in range(10):
        seen, past = env.reset(seed=seed)[0], {}
        while "you can submit" not in seen:
            option = re.search(r"Option (\d): leads", seen)[1]
            if wanted := re.search(r"here is the (.*) of the step labelled (\d+)", seen):
                option, recalled = past[wanted[2]][wanted[1]], recalled + 1
            label, clue = re.search(r"Label: (\d+). Clue: (\d)", seen).groups()
            past[label] = {"clue": clue, "right option": option}
            seen = env.step(call("do", option=int(option)))[0]
        assert env.step(call("submit"))[4]["is_success"]
    assert recalled > 30


def test_keyed_facts_can_be_solved_from_the_words_alone():
    env, recalled = TextInterface(gym.make("LongTaskMemoryEasy-v0", updates=0.5)), 0
    seen, facts = env.reset(seed=0)[0], {}
    while "you can submit" not in seen:
        option = re.search(r"Option (\d): leads", seen)[1]
        if wanted := re.search(r"that of key (\d+)", seen):
            option, recalled = facts[wanted[1]], recalled + 1
        facts.update(re.findall(r"key (\d+) has option (\d)", seen))
        seen = env.step(call("do", option=int(option)))[0]
    assert env.step(call("submit"))[4]["is_success"] and recalled > 8


def test_a_house_rule_in_the_feedback_holds_and_can_be_noted():
    env = TextInterface(Notebook(gym.make("LongTaskCareer-v0", length=1, kinds=1, clarity=1.0)))
    lure = re.search(r"Option (\d): leads", env.reset(seed=3)[0])[1]
    seen, *_, info = env.step(call("do", option=int(lure)))
    seen = seen if info else env.step(call("submit"))[0]
    rule = re.search(r"kind 0. The right option was (\d), which is its house rule", seen)[1]
    assert "Tasks left: 7." in seen
    assert "blind_spot" not in seen
    assert env.step(call("note", option=int(rule)))[0].startswith("Rules:")
    assert f"Your note for this kind: option {rule}." in env.step(call("look_up"))[0]
    env.step(call("do", option=int(rule)))
    assert env.step(call("submit"))[4]["is_success"]


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
@pytest.mark.parametrize("env_id", CHAIN_PRESETS)
def test_passes_the_checker(env_id):
    check_env(TextInterface(gym.make(env_id)), skip_render_check=True)


def test_survives_spec_copy_and_pickle():
    env = Notebook(TextInterface(Noise(gym.make("LongTaskCareer-v0"), "high")))
    remade = gym.make(env.spec)
    assert remade.reset(seed=4) == env.reset(seed=4)
    assert remade.step(call("look_up")) == env.step(call("look_up"))
    twins = [remade, copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    for action in [call("ponder"), "junk", call("do", option=1)] * 4:
        result = env.step(action)
        assert all(twin.step(action) == result for twin in twins)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["option", "x"]), inner),
    max_leaves=4,
)
CALLS = st.builds(
    lambda tool, args: json.dumps({"tool": tool, "args": args}),
    st.sampled_from(["do", "try", "think", "note"]) | VALUES,
    VALUES,
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(CALLS | VALUES | st.sampled_from(["[" * 15_000, "x" * 100_000, "\ud800", b"{}"]))
def test_whatever_is_sent_comes_back_as_an_observation(action):
    env = TextInterface(gym.make("LongTaskCalm-v0", length=2, irreversible_share=0))
    before = env.reset(seed=0)[0].rpartition("\n\n")[2]
    observation = env.step(action)[0]
    json.dumps(env.transcript(), ensure_ascii=False).encode()
    assert observation in env.observation_space
    if observation.startswith("Error: "):
        assert observation.endswith(before.replace("2160 s", "2154 s"))


@pytest.mark.parametrize("option", [True, 4, -1, 1.5, None, [1], "one"])
def test_a_bad_option_is_never_taken_for_a_good_one(option):
    env = TextInterface(gym.make("LongTask-v0"))
    env.reset(seed=0)
    assert env.step(call("do", option=option))[0].startswith("Error: do takes an option from 0")


def test_malformed_calls_neither_submit_nor_stall():
    env = TextInterface(gym.make("LongTaskCalm-v0", length=1, clarity=1.0, minutes_per_step=1e6))
    right = re.search(r"Option (\d): leads", env.reset(seed=0)[0])[1]
    env.step(call("do", option=int(right)))
    results = [env.step("junk") for _ in range(10)]
    assert [result[2] for result in results] == [False] * 9 + [True]
    assert results[-1][4]["cause"] == "timeout"


def test_refuses_what_it_cannot_wrap():
    with pytest.raises(LongTaskError, match="text already"):
        TextInterface(gym.make("LongTaskAssistant-v1"))
    with pytest.raises(LongTaskError, match="wraps one env"):
        TextInterface(gym.make_vec("LongTask-v0", 2))
