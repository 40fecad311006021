import asyncio
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from longtask.agents import make_agent
from longtask.agents.react.tools import api_name
from longtask.cli import main
from longtask.core.errors import LongTaskError
from longtask.core.runs import RunFolder
from longtask.core.seeds import evaluation_seed
from longtask.integrations.serving import NONE_LEFT, OVER, ServeOptions, open_pool
from longtask.runner.config import EnvConfig
from longtask.runner.store import Store
from longtask.runner.text.session import TextSession
from longtask.train import evaluate

mcp = pytest.importorskip("mcp")
SEED = evaluation_seed(0)
ASSISTANT = "LongTaskAssistant-v1"
WORLD = EnvConfig(ASSISTANT, {"length": 6}, noise="high")
FLAGS = ASSISTANT, "--length=6", "--noise=high"
SERVE = [sys.executable, "-m", "longtask", "serve"]
TOTAL = EnvConfig("examples.running_total:RunningTotal-v0")
EXAMPLE = Path(__file__).parents[2] / "examples" / "running_total.py"


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE.parents[1])
    monkeypatch.setattr(Store, "write_report", lambda self: None)


async def solve(session):
    """Play the next episode as the oracle does in a twin of it, and return the last outcome."""
    result = await session.call_tool("start")
    seed = SEED + result.structured_content["episode"] - 1
    twin, state = TextSession(WORLD, seed, seed), None
    oracle = make_agent("oracle", twin.env)
    oracle.bind(twin.env)
    seen, opening = twin.observation, result.content[0].text
    assert opening.startswith(seen[:500]) and opening.endswith(seen[-100:])
    assert "Tools:" not in opening, "the client has them as schemas"
    while not twin.over:
        action, state = oracle.predict(seen, state)
        name, args = json.loads(action).values()
        result, seen = await session.call_tool(api_name(name), args), twin.step(action)
        assert result.content[0].text == result.structured_content["observation"]
        assert result.content[0].text.partition(f"\n\n{OVER}")[0] == seen
        assert result.is_error == ("\nError: " in seen)
    listed = (await session.list_tools()).tools[1:-1]
    assert [x.name for x in listed] == [api_name(x["name"]) for x in twin.tools()]
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", x.name) for x in listed)
    return result.structured_content


def assert_as_in_eval(folder, episodes):
    served = RunFolder.open(folder).records().to_pandas()[:episodes]
    assert not served.pop("restarts").any()
    served = served.drop(columns=["agent", "cost"])
    expected = evaluate("oracle", ASSISTANT, episodes=episodes, length=6, noise="high")
    assert served.astype(object).equals(expected[served.columns].astype(object))


def test_a_stdio_client_plays_episodes_in_turn_as_eval_would(tmp_path):
    changes = []

    async def heard(message):
        changes.append(isinstance(message, mcp.types.ToolListChangedNotification))

    async def play():
        args = [*SERVE[1:], *FLAGS, "--episodes=3", "--out", str(tmp_path)]
        command = mcp.StdioServerParameters(command=SERVE[0], args=args, env=dict(os.environ))
        async with mcp.Client(command, mode="legacy", message_handler=heard) as session:
            with pytest.raises(mcp.MCPError, match="unknown tool") as caught:
                await session.call_tool("fly")
            assert caught.value.code == -32602
            first = await solve(session)
            assert first["tasks"] == [
                {"success": True, "cause": "success", "length": 6, "progress": 6}
            ]
            assert (await session.call_tool("wait")).is_error
            assert (await solve(session))["episodes_left"] == 1
            await session.call_tool("start")
            assert (await session.call_tool("todo__add", {"colour": 1})).is_error
            assert not (await session.call_tool("user.reply", {"text": "No."})).is_error
            assert NONE_LEFT in (await session.call_tool("start")).content[0].text

    asyncio.run(play())
    assert any(changes), "the client hears that noise renamed a tool"
    assert_as_in_eval(tmp_path, 2)
    assert "Transcripts" in (tmp_path / "report.html").read_text()


def test_http_clients_play_at_once_and_a_foreign_origin_is_refused(tmp_path):
    httpx = pytest.importorskip("httpx2")

    async def one(url, **options):
        async with mcp.Client(url, **options) as session:
            await session.call_tool("start")
            await together.wait()
            return (await solve(session))["episode"]

    async def play(url):
        with pytest.raises(mcp.MCPError, match="its own URL"):
            async with mcp.Client(url, mode="2026-07-28") as session:
                try:
                    await session.call_tool("start")
                except mcp.MCPError as error:
                    refusal = error
            raise refusal
        numbers = await asyncio.gather(one(url), one(url), one(f"{url}/a", mode="2026-07-28"))
        assert sorted(numbers) == [1, 2, 3]
        async with mcp.Client(url) as session:
            await session.call_tool("start")

    together = asyncio.Barrier(3)
    flags = *FLAGS, "--episodes=4", "--port=0", "--out", tmp_path
    with subprocess.Popen([*SERVE, *flags], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            for headers, status in (({"Origin": "https://a.test"}, 403), ({"Host": "a.test"}, 421)):
                for era in ({}, {"Mcp-Protocol-Version": "2026-07-28"}):
                    assert httpx.post(url, json={}, headers=headers | era).status_code == status
            asyncio.run(play(url))
            assert server.wait(120) == 0, "it ends when its last episode does"
        finally:
            server.kill()
    assert_as_in_eval(tmp_path, 3)
    assert outcomes(tmp_path)[3] == (False, "left", 0), "it closed its session"


def outcomes(folder):
    rows = RunFolder.open(folder).records().to_pylist()
    return [(row["success"], row["cause"], row["progress"]) for row in rows]


def traces(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.glob("traces/*.jsonl"))]


def pool_of(folder, config=TOTAL, resume=False, **options):
    return open_pool(config, folder, ServeOptions(**options), resume)


def add_up(pool, steps, client="", connection=""):
    """Start a running total, and do this many steps right."""
    text = pool.call(client, "start", {}, connection).text
    total = 0
    for _ in range(steps):
        total += int(re.search(r"Add (\d+)", text)[1])
        text = pool.call(client, "reply", {"text": total}, connection).text
    return total + int(re.search(r"Add (\d+)", text)[1])


def test_a_client_that_kills_its_server_has_left_and_resume_serves_the_next(tmp_path, no_report):
    with pool_of(tmp_path, EnvConfig(ASSISTANT)) as pool:
        assert pool.call("", "think", {"text": "Hm."}).text.count("\nUser") == 1
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    flags = "--env", ASSISTANT, "--resume", "--out", tmp_path
    expected = [(None, "error", 0), (False, "left", 0)]
    with subprocess.Popen([*SERVE, *flags], **pipes) as server:
        requests = {"initialize": hello, "tools/call": {"name": "start"}}
        for number, (method, params) in enumerate(requests.items()):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            assert "result" in json.loads(server.stdout.readline())
        assert outcomes(tmp_path) == expected, "SIGKILL would give the same"
        server.send_signal(signal.SIGTERM)
        assert server.wait(120) == 0
    assert outcomes(tmp_path) == expected
    assert f"Episode 2, seed {SEED + 1}: failed (left)" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("leaving", "expected"), [("failure", (False, "left", 3)), ("unscored", (None, "error", 3))]
)
def test_leaving_is_a_failure_unless_the_user_says_otherwise(
    tmp_path, no_report, leaving, expected
):
    with pool_of(tmp_path, leaving=leaving) as pool:
        add_up(pool, 3)
        pool.leave("")
    assert outcomes(tmp_path) == [expected]


def test_a_stopped_server_charges_nobody_and_keeps_the_steps_survived(tmp_path, no_report):
    with pool_of(tmp_path) as pool:
        add_up(pool, 3)
        assert outcomes(tmp_path) == [(None, "error", 3)], "a kill would lose nothing"
    assert outcomes(tmp_path) == [(None, "error", 3)]
    assert "the server was stopped" in traces(tmp_path)[0]["error"]


def test_a_client_can_give_up_a_task_and_its_career_goes_on(tmp_path, no_report):
    with pool_of(tmp_path, EnvConfig(ASSISTANT, {"tasks": 3, "length": 1})) as pool:
        assert pool.tools("") and pool.call("", "give_up", {}).is_error
        assert not outcomes(tmp_path), "neither starts an episode"
        first = pool.call("", "start", {})
        outcome = pool.call("", "give_up", {}).outcome
        told = [outcome[key] for key in ("task_over", "episode_over", "success", "tasks")]
        assert told == [True, False, False, []]
        assert outcomes(tmp_path) == [(False, "gave_up", 0), *[(None, "error", None)] * 2]
        assert pool.call("", "give_up", {}).is_error
        assert first != pool.call("", "start", {}) == pool.call("", "start", {})
        pool.leave("")
    assert [cause for _, cause, _ in outcomes(tmp_path)] == ["gave_up", "left", "error"]


@pytest.mark.parametrize(
    ("calls", "restarts"),
    [
        ([("start", "a")], 1),
        ([("start", "b"), ("start", "b")], 1),
        ([("reply", "b")], 1),
        ([("reply", "a")], 0),
    ],
)
def test_a_restart_is_recorded(tmp_path, no_report, calls, restarts):
    with pool_of(tmp_path) as pool:
        total = add_up(pool, 2, "/name", "a")
        for name, connection in calls:
            result = pool.call("/name", name, {"text": str(total)}, connection)
            assert not result.is_error and "Add" in result.text
    assert RunFolder.open(tmp_path).records()["restarts"].to_pylist() == [restarts]
    [trace] = traces(tmp_path)
    assert (
        trace["restarts"] == [x["kind"] for x in trace["transcript"]].count("restart") == restarts
    )


def test_a_client_that_connects_anew_for_each_call_has_not_restarted(tmp_path, no_report):
    with pool_of(tmp_path, EnvConfig("LongTaskCalm-v0")) as pool:
        for connection in "abcd":
            outcome = pool.call("/name", "think", {}, connection).outcome
    assert outcome["restarts"] == 0


def test_a_silent_client_has_left_and_the_others_play_on(tmp_path, monkeypatch, no_report):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    with pool_of(tmp_path, EnvConfig("LongTaskCalm-v0"), episodes=3, timeout=10) as pool:
        for now[0], client in ((0, "slow"), (0, "quick"), (9, "quick"), (12, "quick")):
            pool.expire()
            assert not pool.call(client, "think", {}).is_error
        late = pool.call("slow", "think", {})
        assert late.is_error and "no call came in 10 seconds" in late.text
        assert "Call start for another" in late.text
        assert pool.call("quick", "do", {"option": "nine"}).is_error
        assert pool.call("slow", "start", {}).outcome["episode"] == 3
        assert pool.call("third", "start", {})[:2] == (NONE_LEFT, True)
    assert [cause for _, cause, _ in outcomes(tmp_path)] == ["left", "error", "error"]


def test_measured_latency_runs_from_the_observation_whatever_is_read_again(
    tmp_path, monkeypatch, no_report
):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    with pool_of(tmp_path, EnvConfig("LongTaskCalm-v0", latency="measured")) as pool:
        for now[0], name in ((100, "start"), (110, "start"), (130, "think")):
            pool.call("", name, {})
    assert RunFolder.open(tmp_path).records()["world_seconds"].to_pylist() == [30 + 6]


def test_resume_refuses_another_agent_rule_or_version_of_the_env(tmp_path, monkeypatch, no_report):
    monkeypatch.chdir(tmp_path)
    module = Path("served_total.py")
    module.write_text(EXAMPLE.read_text().replace("RunningTotal-v0", "ServedTotal-v0"))
    config = EnvConfig("served_total:ServedTotal-v0")

    def serve_one(config=config, **options):
        with pool_of(Path("run"), config, resume=True, **options) as pool:
            pool.call("", "start", {})

    serve_one()
    serve_one(timeout=5)
    for other in ({"agent": "b"}, {"leaving": "unscored"}, {"seed": 1}):
        with pytest.raises(LongTaskError, match="holds another run"):
            serve_one(**other)
    with pytest.raises(LongTaskError, match="holds another run"):
        serve_one(config.with_settings(length=3))
    module.write_text(module.read_text() + "# Changed.\n")
    with pytest.raises(LongTaskError, match=r"served_total\.py changed"):
        serve_one()
    assert len(set(RunFolder.open("run").records()["seed"].to_pylist())) == 2


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--length=0", "length must be"),
        ("--episodes=0", "episodes must be"),
        ("--timeout=0", "timeout must be"),
        ("--port=70000", "port must be"),
        ("--port={busy}", "Choose another --port"),
        ("CartPole-v1", "can't be put into words"),
    ],
)
def test_bad_settings_leave_no_folder(tmp_path, capsys, flag, message):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        flag = flag.format(busy=busy.getsockname()[1])
        assert main(["serve", flag, "--out", str(tmp_path / "run")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
