import asyncio
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time

import pytest

from longtask.agents import make_agent
from longtask.agents.react.tools import api_name
from longtask.cli import main
from longtask.core.runs import RunFolder
from longtask.core.seeds import evaluation_seed
from longtask.integrations.serving import ANOTHER, LEFT_EARLY, NONE_LEFT, OVER, open_pool
from longtask.runner.config import EnvConfig
from longtask.runner.plan import Plan
from longtask.runner.store import Store
from longtask.runner.text.episode import TextEpisode
from longtask.train import evaluate

mcp = pytest.importorskip("mcp")
SEED = evaluation_seed(0)
ASSISTANT = "LongTaskAssistant-v0"
WORLD = EnvConfig(ASSISTANT, {"length": 6}, noise="high")
FLAGS = ASSISTANT, "--length=6", "--noise=high"
SERVE = [sys.executable, "-m", "longtask", "serve"]
GIVE_UP = "user__reply", {"text": "No."}


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(Store, "write_report", lambda self: None)


async def solve(session):
    """Play the next episode as the oracle does in a twin of it, and return the last outcome."""
    result = await session.call_tool("start")
    seed = SEED + result.structured_content["episode"] - 1
    twin, state = TextEpisode(WORLD, seed, seed), None
    oracle = make_agent("oracle", twin.env)
    oracle.bind(twin.env)
    seen, opening = twin.reset(), result.content[0].text
    assert opening.startswith(seen[:500]) and opening.endswith(seen[-100:])
    assert "Tools:" not in opening, "the client has them as schemas"
    while not twin.over:
        action, state = oracle.predict(seen, state)
        name, args = json.loads(action).values()
        result, seen = await session.call_tool(api_name(name), args), twin.step(action)
        assert result.content[0].text == result.structured_content["observation"]
        assert result.content[0].text.partition(f"\n\n{OVER}")[0] == seen
        assert result.is_error == ("\nError: " in seen)
    listed = (await session.list_tools()).tools[1:]
    assert [x.name for x in listed] == [api_name(x["name"]) for x in twin.tools()]
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", x.name) for x in listed)
    return result.structured_content


def assert_as_in_eval(folder, episodes):
    served = RunFolder.open(folder).records().to_pandas()[:episodes].drop(columns=["agent", "cost"])
    expected = evaluate("oracle", ASSISTANT, episodes=episodes, length=6, noise="high")
    assert served.astype(object).equals(expected.drop(columns=["agent", "cost"]).astype(object))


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
    assert LEFT_EARLY in (tmp_path / "report.html").read_text()


def test_a_signal_loses_nothing_and_resume_serves_the_next_episode(tmp_path, no_report):
    with open_pool(EnvConfig(ASSISTANT), tmp_path, "mcp-client", Plan(1), False, None) as pool:
        assert pool.call("", "think", {"text": "Hm."}).text.count("\nUser") == 1
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    flags = "--env", ASSISTANT, "--resume", "--out", tmp_path
    with subprocess.Popen([*SERVE, *flags], **pipes) as server:
        requests = {"initialize": hello, "tools/call": {"name": "start"}}
        for number, (method, params) in enumerate(requests.items()):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            assert "result" in json.loads(server.stdout.readline())
        assert len(RunFolder.open(tmp_path).records()) == 2, "a kill would lose no record"
        server.send_signal(signal.SIGTERM)
        assert server.wait(120) == 0
    records = RunFolder.open(tmp_path).records().to_pydict()
    assert records["seed"] == [SEED, SEED + 1]
    assert (records["success"], records["cause"]) == ([None, None], ["error", "error"])
    assert f"Episode 2, seed {SEED + 1}: not scored" in (tmp_path / "report.html").read_text()


def test_a_careers_finished_tasks_are_on_disk_at_once(tmp_path, no_report):
    world = EnvConfig(ASSISTANT, {"tasks": 3, "length": 1})
    with open_pool(world, tmp_path, "a", Plan(1), False, None) as pool:
        assert pool.tools("") and not len(RunFolder.open(tmp_path).records())
        first = pool.call("", "start", {})
        outcome = pool.call("", *GIVE_UP).outcome
        told = [outcome[key] for key in ("task_over", "episode_over", "success", "tasks")]
        assert told == [True, False, False, []]
        assert RunFolder.open(tmp_path).records()["success"].to_pylist() == [False, None, None]
        assert first != pool.call("", "start", {}) == pool.call("", "start", {})


def test_a_silent_client_times_out_and_the_others_play_on(tmp_path, monkeypatch, no_report):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    with open_pool(EnvConfig("LongTaskCalm-v0"), tmp_path, "a", Plan(3), False, 10) as pool:
        for now[0], client in ((0, "slow"), (0, "quick"), (9, "quick"), (12, "quick")):
            pool.expire()
            assert not pool.call(client, "think", {}).is_error
        late = pool.call("slow", "think", {})
        assert late.is_error and "no call came in 10 seconds" in late.text and ANOTHER in late.text
        assert pool.call("quick", "do", {"option": "nine"}).is_error
        assert pool.call("slow", "start", {}).outcome["episode"] == 3
        assert pool.call("third", "start", {})[:2] == (NONE_LEFT, True)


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
