"""The Gymnasium contract, reproducibility and the record."""

import copy
import hashlib
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import jsonschema
import pytest
from assistant.playing import DIFFICULTIES, call, do, finish, make, outcome, steps
from gymnasium.utils.env_checker import check_env

import longtask
from longtask.agents.simulated import Fallible, Forgetful, Idle, Oracle
from longtask.core.errors import LongTaskError
from longtask.core.records import make_table
from longtask.core.seeds import FOLLOW_ON, MAX_SEED
from longtask.envs.assistant import KINDS
from longtask.wrappers import Deadline, Latency, Noise, Notebook, SequentialMemory

PINNED = "f584cbd821f5fda5"
PINNED_FAILURES = "242b3638db0fb90d"


def busy():
    env = make(difficulty="hard", length=5, delegated=0.25, gap_chars=1)
    return Notebook(SequentialMemory(Noise(env, "medium"), 4, drift=0.5))


def digest(played):
    return hashlib.sha256(json.dumps(played).encode()).hexdigest()[:16]


def fingerprint():
    envs = [make(difficulty=x, split=y, length=30) for x in DIFFICULTIES for y in KINDS]
    return digest([list(steps(env, Oracle(), 7)) for env in (*envs, busy())])


def test_a_seeds_bytes_are_pinned():
    """If this changes after a release, the change belongs in a new version."""
    assert fingerprint() == PINNED


def test_failures_and_their_records_are_pinned():
    slow = Deadline(Latency(make(difficulty="hard", delegated=0.5, expert_error_rate=0.1), 9), 1)
    career = SequentialMemory(make(length=3, gap_chars=1, kinds="updated_fact"), 6, drift=0.3)
    cases = (make(split="test"), Fallible(0.3)), (slow, Fallible(0.1)), (career, Forgetful(20_000))
    played = [
        (list(steps(env, agent, seed)), env.unwrapped.finished_tasks())
        for env, agent in cases
        for seed in range(6)
    ]
    assert digest(played) == PINNED_FAILURES


def test_another_process_gives_the_same_bytes():
    code = "from assistant.test_env import fingerprint; print(fingerprint())"
    folder = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    variables = os.environ | {"PYTHONHASHSEED": "1", "PYTHONPATH": folder}
    printed = subprocess.check_output([sys.executable, "-P", "-c", code], env=variables, text=True)
    assert printed.strip() == PINNED


def test_it_keeps_gymnasiums_contract_and_ours():
    longtask.check_env(make(length=2))
    longtask.check_env(SequentialMemory(make(length=2, gap_chars=1), 3))
    check_env(make(length=2, render_mode="ansi").unwrapped)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_vector_envs_match_single_envs(mode):
    options = {"vector_kwargs": {"shared_memory": False}} if mode == "async" else {}
    envs = gym.make_vec("LongTaskAssistant-v1", 2, vectorization_mode=mode, **options)
    first, _ = envs.reset(seed=5)
    _, _, ended, _, info = envs.step((call("contacts.search"), call("user.reply")))
    restarted = envs.step((call("wait", seconds=1), "ignored"))[0][1]
    envs.close()
    assert first == (make().reset(seed=5)[0], make().reset(seed=6)[0])
    assert list(ended) == list(info["_cause"]) == [False, True]
    assert "Tools:" in restarted


def test_shared_memory_is_refused_because_it_corrupts_text():
    with pytest.raises(ValueError, match="shared_memory=False"):
        gym.make_vec("LongTaskAssistant-v1", 1, vectorization_mode="async")


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("cut", [0, 150])
def test_a_copy_has_the_same_future_and_leaves_the_original_alone(clone, cut):
    played = list(steps(busy(), Oracle(), 3))[1:]
    env = busy()
    env.reset(seed=3)
    for action, _, _ in played[:cut]:
        env.step(action)
    for each in (clone(env), env):
        assert [each.step(step[0])[0] for step in played[cut:]] == [x[1] for x in played[cut:]]
    assert len(played) > cut


def test_a_used_env_equals_a_fresh_one():
    used = busy()
    for seed in range(4):
        assert list(steps(used, Fallible(0.3), seed)) == list(steps(busy(), Fallible(0.3), seed))


def test_task_fixes_the_content_and_seed_the_luck():
    env = Noise(make(), "high")
    one, two = (list(steps(env, Oracle(), seed, task=MAX_SEED)) for seed in (1, MAX_SEED))
    assert one[0] == two[0] and one != two
    assert env.reset(seed=MAX_SEED)[0] == one[0][1] != env.reset(seed=1)[0]


def test_an_unseeded_episode_is_replayed_by_its_recorded_seed():
    env = make(length=(1, 20))
    env.reset(seed=0)
    played = list(steps(env, Fallible(0.2), None))
    (seed,) = env.unwrapped.finished_tasks()["seed"]
    assert FOLLOW_ON <= seed <= MAX_SEED
    assert list(steps(env, Fallible(0.2), seed)) == played


def test_a_range_of_lengths_reaches_both_ends():
    env = make(capability="time")
    assert {outcome(env, Idle(), s, length=(2, 4))["task_length"] for s in range(30)} == {2, 3, 4}


def test_only_the_last_step_has_an_outcome_a_reward_or_a_record():
    env = make(capability="search", length=2)
    played = list(steps(env, Oracle(), 0))
    assert all(set(info) == {"task_length", "progress"} for _, _, info in played[:-1])
    assert played[-1][2] == {
        "is_success": True,
        "task_length": 2,
        "progress": 2,
        "cause": "success",
        "reasons": (),
        "failed_subtask": 0,
        "kind": None,
    }
    (row,) = make_table(env.unwrapped.finished_tasks()).to_pylist()
    assert row["actions"] == row["world_seconds"] == len(played) - 1
    assert row["answer"] == row["target"] == json.loads(played[-1][0])["args"]["answer"].lower()
    env.reset(seed=0)
    assert env.unwrapped.finished_tasks()["length"] == []
    assert [env.step(step[0])[1] for step in played[1:]] == [0] * (len(played) - 2) + [1]


def test_a_wrong_answer_is_recorded_in_canonical_form():
    env = make(capability="search", length=1)
    seed = next(seed for seed in range(20) if "answer of your reply" in env.reset(seed=seed)[0])
    answers = set()
    for text in ("Nobody", " NOBODY. "):
        env.reset(seed=seed)
        assert finish(env, answer=text)["cause"] == "wrong_answer"
        answers |= set(env.unwrapped.finished_tasks()["answer"])
    assert answers == {"answered nobody"}


def test_the_first_observation_lists_every_tool_and_its_schema_is_valid():
    env = make()
    observation, _ = env.reset(seed=0)
    tools = env.unwrapped.tools()
    in_apps = [tool["name"].split(".")[0] for tool in tools if "." in tool["name"]]
    assert len(in_apps) >= 40 and len(set(in_apps)) >= 7
    for tool in tools:
        jsonschema.Draft202012Validator.check_schema(tool["parameters"])
        line = next(x for x in observation.splitlines() if x.startswith(tool["name"] + "("))
        assert tool["description"] in line
        assert all(f"{name}: " in line for name in tool["parameters"]["properties"])


def test_the_transcript_has_every_kind_in_time_order():
    env = make(render_mode="ansi")
    env.reset(seed=0)
    do(env, "think", text="x" * 80)
    do(env, "set_alarm", seconds=5, text="tea")
    do(env, "wait", seconds=9)
    finish(env)
    lines = json.loads(json.dumps(env.unwrapped.transcript()))
    assert [(line["seconds"], line["kind"]) for line in lines] == [
        *[(0, "user"), (0, "thought"), (1, "call"), (2, "result"), (2, "call")],
        *[(7, "notification"), (7, "result"), (7, "call"), (8, "result"), (8, "verdict")],
    ]
    assert "09:00:07 notification Alarm: tea" in env.render()


def test_a_bad_option_or_a_step_after_the_end_is_refused():
    env = make()
    env.reset(seed=0)
    with pytest.raises(LongTaskError, match="unknown option 'tsak'"):
        env.reset(options={"tsak": 1})
    finish(env)
    with pytest.raises(LongTaskError, match="reset"):
        finish(env)


@pytest.mark.parametrize("delegated", [0, 1])
def test_every_parameter_is_described_and_every_description_is_short(delegated):
    env = Notebook(make(delegated=delegated))
    env.reset(seed=0)
    tools = env.unwrapped.tools()
    for tool in tools:
        assert len(tool["description"]) < 256
        assert all(each["description"] for each in tool["parameters"]["properties"].values())
    assert "calendar.add_event" in json.dumps(tools)


def test_task_boundaries_progress_and_open_requests_can_be_read_at_any_step():
    env, seen = SequentialMemory(make(capability="search", difficulty="easy", length=2), 2), []
    world = env.unwrapped
    for _, observation, _ in steps(env, Oracle(), 0):
        if (mark := (world.position, world.progress, world.between_tasks)) not in seen:
            seen.append(mark)
            assert world.between_tasks or observation.endswith(*world.open_requests())
    each_task = [(0, False), (1, False), (2, True)]
    assert seen == [(task, *rest) for task in (0, 1) for rest in each_task]


def test_a_users_expert_gets_the_tools_and_the_time_and_no_answer_key():
    bound = []

    class Curious:
        def bind(self, view):
            bound.append(view)

        def predict(self, observation, **_):
            return call("expert.report", text="no"), None

    env = make(delegated=1, expert=Curious())
    env.reset(seed=0)
    do(env, "todo.delegate", request="look")
    public = [name for name in dir(bound[0]) if not name.startswith("_")]
    assert public == ["tools", "unwrapped", "world_seconds"]


@pytest.mark.parametrize("seed", range(4))
def test_progress_is_paid_at_each_graded_turn_and_adds_up_to_the_share_done(seed):
    env = make(difficulty="hard", length=10, reward="progress")
    actions = [action for action, _, _ in steps(env, Fallible(0.1), seed)][1:]
    assert env.reset(seed=seed)[1] == {"task_length": 10, "progress": 0}
    total = 0
    for action in actions:
        _, reward, _, _, info = env.step(action)
        total += reward
        assert total == pytest.approx(info["progress"] / 10)
        assert not reward or "user.reply" in action


def test_only_a_run_of_junk_ends_a_task():
    env = make()
    env.reset(seed=0)
    assert env.unwrapped.running_tasks()["progress"] == [0]
    junk = ["", "{", call("no.such"), call("wait", seconds="soon")]
    assert not any(env.step(action)[2] for action in [*junk, call("todo.search"), *junk])
    assert env.step(None)[4]["cause"] == "invalid_actions"
    assert env.unwrapped.running_tasks()["progress"] == []
