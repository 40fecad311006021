"""Whatever an agent sends comes back as an observation. Time, dry runs and undo."""

import json
import random

import pytest
from assistant.playing import call, do, finish, make, steps
from hypothesis import given, settings
from hypothesis import strategies as st

from longtask.agents.simulated import Oracle
from longtask.core.calls import ToolError, format_call, parse_call
from longtask.wrappers import Notebook

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.text() | st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner),
    max_leaves=6,
)
quick = settings(max_examples=120, derandomize=True, database=None, deadline=None)


@pytest.fixture
def env():
    env = make()
    env.reset(seed=0)
    return env


def state(env):
    return [
        dict(table.rows)
        for app in env.unwrapped.task.universe.apps.values()
        for table in vars(app).values()
        if hasattr(table, "rows")
    ]


@pytest.mark.parametrize(
    ("action", "problem"),
    [
        ("", "not valid JSON"),
        ('{"tool": "wait", "args": {"seconds": NaN}}', "not valid JSON"),
        ('{"tool": "think", "args": {"text": "\ud800"}}', "not valid JSON"),
        ('{"tool": "think", "args": {"text": "\\ud800"}}', "not valid JSON"),
        ('{"tool": "think", "args": {"text": ' + "[" * 300 + "]" * 300 + "}}", "recursion limit"),
        ("[" * 15_000, "recursion limit"),
        ("x" * 1_000_000, "the limit is 16,000"),
        (7, "not int"),
        (None, "not NoneType"),
        ("[1]", 'names a "tool"'),
        ('{"tool": "wait", "seconds": 3}', 'under "args"'),
        ('{"tool": "wait", "args": [3]}', 'under "args"'),
        (call("email.sned"), "Did you mean 'email.send'"),
        (call("email.receive"), "unknown tool"),
        (call("wait"), "'seconds' is missing"),
        (call("wait", seconds=-1), "'seconds' has the wrong type or value"),
        ('{"tool": "wait", "args": {"seconds": 1e999}}', "'seconds' has the wrong type or value"),
        (call("wait", seconds=1, why="x"), "'why' is unknown"),
        (call("calendar.add_event", title="a", start="noon", minutes=5), "such as 2031-05-17"),
        (call("chats.send", contact_id="Bob", text="hi"), "no contact has the id 'Bob'"),
        (call("dry_run", tool="dry_run", args={}), "only an app's writes"),
        (call("undo"), "no such write"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_action_is_explained_and_changes_nothing(env, action, problem):
    before = state(env)
    observation, _, ended, _, _ = env.unwrapped.step(action)
    assert "\nError: " in observation and problem in observation and len(observation) < 2000
    assert not ended and state(env) == before
    json.dumps([observation, env.unwrapped.transcript()], ensure_ascii=False).encode()


@quick
@given(st.text(), st.dictionaries(st.text(), JSON, max_size=3), st.data())
def test_the_parser_reads_what_is_written_and_refuses_the_rest(tool, args, data):
    text = format_call(tool, args)
    assert parse_call(text) == (tool, args)
    cut = data.draw(st.integers(0, len(text) - 1))
    with pytest.raises(ToolError):
        parse_call(text[:cut])
    damaged = text[:cut] + data.draw(st.text(max_size=3)) + text[cut + 1 :]
    try:
        name, given = parse_call(damaged)
    except ToolError:
        return
    assert (name, given) == (json.loads(damaged)["tool"], json.loads(damaged).get("args", {}))


@pytest.mark.parametrize("delegated", [0, 0.5])
def test_no_tool_raises_on_any_arguments(delegated):
    env, draw = Notebook(make(delegated=delegated)), random.Random(0)
    odd = ["", "/", "a@b", "é\0", "9" * 5000, "0001-01-01", 0, 1, 3, -1, 10**40, 0.5, None, True]
    odd += [[], ["a@b.c"], {}, {"a": [[]]}, "inbox", "phone", "2031-04-01 10:00", "todo.add"]
    worked = set()
    for seed in range(80):
        env.reset(seed=seed)
        keys = [draw.choice(list(rows)) for rows in state(env) if rows]
        tools = [tool for tool in env.unwrapped.tools() if tool["name"] != "user.reply"]
        ended = False
        while not ended:
            tool = draw.choice(tools)
            names = tool["parameters"]["properties"]
            args = {name: draw.choice(draw.choice([odd, keys])) for name in names}
            observation, _, ended, _, _ = env.step(call(tool["name"], **args))
            assert observation in env.observation_space
            if "\nResult" in observation:
                worked.add(tool["name"])
    assert len(worked) > 0.6 * len(tools)


def test_wait_wakes_exactly_for_an_alarm(env):
    do(env, "set_alarm", seconds=60, text="tea")
    assert "Alarm: tea" in do(env, "wait", seconds=600)
    assert env.unwrapped.world_seconds == 61
    assert "nothing arrived" in do(env, "wait", seconds=2.5)
    assert env.unwrapped.world_seconds == 63.5


@pytest.mark.parametrize(
    ("settings", "seconds"),
    [({}, 5), ({"seconds_per_token": 0}, 0), ({"seconds_per_token": 0, "think_seconds": 2}, 2)],
)
def test_thinking_costs_world_time_and_changes_no_app(settings, seconds):
    env = make(**settings)
    env.reset(seed=0)
    before = state(env)
    do(env, "think", text="x" * 400)
    assert (env.unwrapped.world_seconds, state(env)) == (seconds, before)


@pytest.mark.parametrize(
    "action", [call("think", text=""), call("wait", seconds=0), call("todo.search")]
)
def test_every_loop_ends(action):
    env = make(length=1)
    env.reset(seed=0)
    for _ in range(200):
        _, reward, ended, truncated, info = env.step(action)
        if ended:
            break
    assert (ended, truncated, reward, info["cause"]) == (True, False, 0, "timeout")


def test_dry_runs_and_undone_writes_leave_no_trace():
    actions = [action for action, _, _ in steps(make(length=30), Oracle(), 1)][1:]
    env, undone = make(length=30), 0
    env.reset(seed=1)
    kinds = {tool["name"]: tool["description"] for tool in env.unwrapped.tools()}
    for action in actions:
        sent, before = json.loads(action), state(env)
        if "[write" in kinds[sent["tool"]]:
            assert "would be accepted" in do(env, "dry_run", **sent)
        if kinds[sent["tool"]].endswith("[write]"):
            env.step(action)
            assert state(env) != before
            assert "is undone" in do(env, "undo")
            undone += 1
        assert state(env) == before
        info = env.step(action)[4]
    assert info["is_success"] and undone > 10


def test_an_undone_write_is_gone_from_searches(env):
    do(env, "todo.add", title="Feed the axolotl")
    assert '"found":1' in do(env, "todo.search", query="AXOLOTL feed")
    do(env, "undo")
    assert '"found":0' in do(env, "todo.search", query="axolotl")


def test_a_sent_message_and_a_changed_row_cannot_be_undone(env):
    do(env, "email.send", to=["a@example.org"], subject="s", body="b")
    assert "can't be undone" in do(env, "undo")
    item = json.loads(do(env, "todo.add", title="x").split(": ", 1)[1])
    do(env, "todo.complete", todo_id=item["id"])
    assert "changed again" in do(env, "undo", write=2)
    assert "write 3 is undone" in do(env, "undo")
    assert "write 2 is undone" in do(env, "undo")
    extra = [reason for reason in finish(env)["reasons"] if "a@example.org" in reason]
    assert len(extra) == 1


def test_pages_cover_every_row_once():
    env = make(length=20)
    env.reset(seed=0)
    page, ids = {"next_page": 1}, []
    while "next_page" in page:
        page = json.loads(do(env, "contacts.search", page=page["next_page"]).split(": ", 1)[1])
        ids += [item["id"] for item in page["items"]]
    assert len(ids) == len(set(ids)) == page["found"] > 20
