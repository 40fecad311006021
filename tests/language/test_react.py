import copy
import json
import pickle
import socket
import traceback

import gymnasium as gym
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from language.endpoint import HANG, PRICES, answer, completion, hasty, in_turn

from longtask.agents import ModelError, React, make_agent
from longtask.agents.react.memory import Retrieval
from longtask.agents.react.prompts import short_action, short_chat
from longtask.agents.react.replies import written_action
from longtask.agents.react.tools import Offer
from longtask.core.errors import LongTaskError
from longtask.train import evaluate
from longtask.wrappers import Noise, TextInterface

KEY = "sk-test-0123456789abcdef"
THINK = '{"tool": "think", "args": {}}'
GOOD = completion(None, ("think", "{}"))


def start(server, **settings):
    env = TextInterface(gym.make("LongTaskCalm-v0", length=3))
    return React("m", server.url, env=env, **settings), env, env.reset(seed=0)[0]


@pytest.mark.parametrize("calls", ["native", "json"])
def test_a_model_that_plays_hasty_gets_hastys_records(server, calls):
    world = {"length": 3, "episodes": 8, "noise": "low", "clarity": 0.8}
    played = evaluate(React("m", server.url, calls=calls), **world)
    expected = evaluate("hasty", **world)
    same = [name for name in played if name not in ("agent", "identity", "cost")]
    assert played[same].equals(expected[same])
    assert played["success"].nunique() == 2
    assert played["cost"].isna().all(), "without prices the cost is unknown, not zero"
    assert ("tools" in server.requests[0]) == (calls == "native")


def test_native_calls_solve_the_assistant_world_while_noise_renames_tools(server):
    env = Noise(gym.make("LongTaskAssistant-v1", length=6), "high")
    oracle, states = make_agent("oracle", env), [None]
    oracle.bind(env)

    def script(request):
        action, states[0] = oracle.predict(request["messages"][-1]["content"], states[0])
        name, args = json.loads(action).values()
        assert name.replace(".", "__") in [tool["function"]["name"] for tool in request["tools"]]
        return completion(None, (name.replace(".", "__"), json.dumps(args)))

    server.script = script
    agent = React("m", server.url, env=env)
    observation, state, info = env.reset(seed=2)[0], None, {}
    while "is_success" not in info:
        action, state = agent.predict(observation, state)
        observation, *_, info = env.step(action)
    assert info["is_success"]
    assert server.requests[0]["tools"] != server.requests[-1]["tools"]


def test_failures_are_retried_and_counted(server):
    agent, _, observation = start(server, retries=5, **PRICES)
    broken = [(429, {}), (200, b"<html>"), (500, {}), (200, {"choices": []}), (503, {})]
    server.script = in_turn(*broken, GOOD)
    assert agent.predict(observation)[0] == THINK
    used = {name: amount for name, amount in agent.usage().items() if amount}
    assert used == {"calls": 1, "input_tokens": 100, "output_tokens": 10, "retries": 5, "cost": 1}


@pytest.mark.parametrize(
    ("reply", "attempts", "message"),
    [
        ((502, {"error": "on fire"}), 3, "HTTP 502.*on fire"),
        ((429, {}), 3, "HTTP 429"),
        ((400, {"error": "no such model"}), 1, "no such model"),
        ((200, b""), 3, "no chat completion"),
        ((200, b"[" * 100_000), 3, "no chat completion"),
        (completion("half a", finish="error"), 3, "broke off"),
    ],
    ids=range(6),
)
def test_a_call_with_no_answer_raises_after_its_retries(server, reply, attempts, message):
    agent, _, observation = start(server, retries=2)
    server.script = lambda request: reply
    with pytest.raises(ModelError, match=message):
        agent.predict(observation)
    assert len(server.requests) == attempts == agent.usage()["retries"] + 1
    assert agent.usage()["failed_calls"] == 1


def test_a_silent_server_times_out_and_a_closed_port_is_named(server):
    agent, _, observation = start(server, timeout=0.05, retries=0)
    server.script = lambda request: HANG
    with pytest.raises(ModelError, match=r"no answer within 0\.05 s"):
        agent.predict(observation)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        with pytest.raises(ModelError, match=f"can't reach {url}"):
            React("m", url, calls="json", retries=0).predict(observation)


@pytest.mark.parametrize(
    ("reply", "counted"),
    [
        (completion(None), "empty_replies"),
        (completion("  "), "empty_replies"),
        (completion(f"I could {THINK} but", finish="length"), "cut_off_replies"),
        (completion(None, ("do", '{"option": 1'), finish="length"), "cut_off_replies"),
        (completion(None, ("do", '{"option": 1')), "calls"),
        (completion(None, ("do", "[" * 50_000)), "calls"),
        (completion(None, ("no such tool!", "{}")), "calls"),
        (completion(None, (None, None)), "calls"),
        (completion("Option 1, or 0, 2 or 3."), "calls"),
    ],
    ids=range(9),
)
def test_a_bad_reply_is_the_models_own_mistake_and_play_goes_on(server, reply, counted):
    agent, env, observation = start(server)
    server.script = in_turn(reply, GOOD)
    action, state = agent.predict(observation)
    assert agent.usage()[counted] == 1
    observation = env.step(action)[0]
    assert observation.startswith("Error: ")
    assert agent.predict(observation, state)[0] == THINK


def test_only_the_first_of_several_calls_is_made_and_the_model_is_told(server):
    agent, env, observation = start(server)
    server.script = in_turn(completion(None, ("think", ""), ("submit", "{}")), GOOD)
    action, state = agent.predict(observation)
    agent.predict(env.step(action)[0], state)
    assert action == THINK
    assert server.requests[1]["messages"][-1]["content"].startswith("Only the first")


@pytest.mark.parametrize(
    ("text", "action"),
    [
        (f"Sets like {{1, 2}} aside, {THINK}. So: {THINK}", THINK),
        (f'<think>{{"tool": "submit"}} or {{"broken</think>{THINK}', THINK),
        ('<tool_call>{"name": "think", "arguments": {}}</tool_call>', THINK),
        (f'{{"tool": "submit"}}? No.\n</think>\n{THINK}', THINK),
        (quoted := '{"tool": "a", "args": {"text": "<think></think>"}}', quoted),
        (f"<think>perhaps {THINK}", None),
        (f'[THINK]{{"tool": "submit"}}[/THINK]{THINK}', THINK),
        (f"[THINK]perhaps {THINK}", None),
        (f'{THINK} {{"tool": "submit"}}', None),
        (f'{{"tool": "dry_run", "args": {THINK}', None),
        ('Send {"tool": "NAME", "args": {...}}', None),
        ('{"a":' * 200_000, None),
    ],
    ids=range(12),
)
def test_a_written_call_is_taken_only_when_there_is_exactly_one(text, action):
    assert written_action(text, Offer()) == action


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.text('ab \n}"`é'), st.text('a{}"\\\n</think>é'), st.text('{}[]":, tol\\1'))
def test_a_call_is_found_in_any_prose_and_junk_never_raises(prose, value, junk):
    call = {"tool": "a.b", "args": {"text": value}}
    assert json.loads(written_action(prose + json.dumps(call) + prose, Offer())) == call
    found = written_action(junk, Offer())
    assert found is None or "tool" in json.loads(found)


def test_old_turns_are_dropped_but_never_the_rules(server):
    agent, env, observation = start(server, context_chars=8000)
    opening, state, server.script = observation, None, lambda request: GOOD
    for _ in range(20):
        action, state = agent.predict(observation, state)
        observation = env.step(action)[0]
    rules = opening.partition("\nTools:")[0].rstrip()
    assert all(request["messages"][1]["content"].startswith(rules) for request in server.requests)
    assert 7000 < max(len(json.dumps(request)) for request in server.requests) <= 8000
    assert "were cut here" in server.requests[-1]["messages"][1]["content"]
    agent.predict(opening, state, episode_start=[True])
    assert len(server.requests[-1]["messages"]) == 2


@pytest.mark.parametrize("env", ["LongTaskCareer-v0", "LongTaskAssistant-v1"])
@pytest.mark.parametrize("memory", ["none", "transcript", "notes"])
def test_memory_decides_what_reaches_the_next_task(server, env, memory):
    def script(request):
        if "new notes" in request["messages"][-1]["content"]:
            return completion("- Tea, never coffee.\nNONE")
        return hasty(request) if "Career" in env else answer(request, "user.reply", text="No.")

    server.script = script
    agent = React("m", server.url, memory=memory, **PRICES)
    records = evaluate(agent, env, episodes=1, tasks=2, length=1)
    assert records["success"].notna().tolist() == [True, True]
    last = json.dumps(server.requests[-1]["messages"])
    assert ("The task failed" in last or "The task succeeded" in last) == (memory == "transcript")
    assert ("- Tea, never coffee." in last) == (memory == "notes")
    assert last.count(json.dumps(server.requests[0]["messages"][1]["content"][:99])[1:-1]) == 1
    calls = records["actions"].sum() + (memory == "notes")
    assert len(server.requests) == calls == records["cost"].sum()


def test_the_model_is_asked_between_tasks_when_the_world_has_a_notebook(server):
    def script(request):
        between = "A new task starts" in request["messages"][-1]["content"]
        return answer(request, "note", option=1) if between else hasty(request)

    server.script = script
    agent = React("m", server.url)
    records = evaluate(agent, "LongTaskCareer-v0", episodes=1, tasks=3, notebook=True)
    assert len(server.requests) == records["actions"].sum() + 2


def test_retrieval_finds_an_old_note_among_many_newer_ones():
    notes = ("Bill Ana's orders to the blue card", *(f"Lesson {n} of the day" for n in range(99)))
    memory = Retrieval(20)
    for note in notes:
        memory.remember(note)
    assert memory.recall("Order the lamp for Ana") == [notes[0], *notes[-19:]]


@pytest.mark.parametrize("status", [200, 400, 401, 500])
def test_the_key_reaches_the_endpoint_and_nothing_else(server, monkeypatch, status):
    monkeypatch.setenv("MY_KEY", KEY)
    agent, _, observation = start(server, key_variable="MY_KEY", retries=0)
    server.script = lambda request: (status, {"error": f"{'x' * 265} bad key {KEY}"})
    with pytest.raises(ModelError) as caught:
        agent.predict(observation)
    assert server.keys == {f"Bearer {KEY}"}
    assert KEY[:6] not in "".join(traceback.format_exception(caught.value))
    assert KEY.encode() not in pickle.dumps(copy.deepcopy(agent))


def test_a_secret_in_extra_is_blanked_where_the_endpoint_repeats_it(server):
    agent, _, observation = start(server, extra={"provider": {"api_key": "open-sesame-42"}})
    server.script = lambda request: (400, {"error": "open-sesame-42 is no good here"})
    with pytest.raises(ModelError, match=r"\[api_key\] is no good"):
        agent.predict(observation)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("react", "needs a model"),
        ("react:model=m", "has no default"),
        ("react:model=m,base_url=127.0.0.1:1", "http or https"),
        ("react:model=m,base_url=http://127.0.0.1:SECRET/v1", "http or https"),
        ("react:model=m,base_url=http://me:SECRET@127.0.0.1/v1", "no user, password"),
        ("react:model=m,base_url=http://127.0.0.1/v1?key=SECRET", "no user, password"),
        ("react:model=m,api_key=SECRET", "unknown setting"),
        ("react:model=m,base_url=http://127.0.0.1,key_variable=SECRET", "not set"),
        ("react:model=m,budget=5", "input_price"),
        ("react:model=m,memory=mine:Store:api_key=SECRET", "unknown memory"),
        ("react:model=m,memory=all", "unknown memory"),
        ('react:model=m,extra={"stream":true}', "leaves out"),
    ],
)
def test_bad_settings_are_refused_without_repeating_a_secret(name, message):
    pytest.importorskip("openai")
    with pytest.raises(LongTaskError, match=message) as caught:
        make_agent(name, gym.make("LongTask-v0"))
    assert "SECRET" not in str(caught.value)


def test_settings_reach_the_request(server):
    env = TextInterface(gym.make("LongTask-v0"))
    extra = 'extra={"top_p":0.5,"user":"me"},temperature=0,max_tokens=9,seeded=false,memory=none'
    make_agent(f"react:model=a/b:8b,base_url={server.url},{extra}", env).predict(env.reset()[0])
    sent = {key: x for key, x in server.requests[0].items() if key not in ("messages", "tools")}
    assert sent == {
        "model": "a/b:8b",
        "top_p": 0.5,
        "user": "me",
        "temperature": 0,
        "max_tokens": 9,
    }


def test_the_short_prompt_in_play_is_the_one_that_is_exported(server):
    env = TextInterface(gym.make("LongTask-v0", length=4), "short")
    teacher, replies = make_agent("careful", env.unwrapped), {}
    for seed in evaluate("careful", episodes=3, length=4)["seed"]:
        observation, info = env.reset(seed=seed)[0], {}
        while "is_success" not in info:
            action = env.call_for(teacher.predict(env.numbers)[0])
            *prompt, reply = short_chat(observation, action)
            replies[json.dumps(prompt)] = reply["content"]
            observation, *_, info = env.step(action)
    server.script = lambda request: completion(replies[json.dumps(request["messages"])])
    played = evaluate(React("m", server.url, prompt="short"), episodes=3, length=4)
    columns = ["success", "actions", "world_seconds"]
    assert played[columns].equals(evaluate("careful", episodes=3, length=4)[columns])
    assert short_action("do N, think, ponder") == short_action("do 1 or do 2") == ""
