"""Envs from outside the package, through eval, bench, MCP and export. See also Inspect and TRL."""

import asyncio
import json
import os
import re
import sys
import time
from pathlib import Path

import gymnasium as gym
import pytest
from command import contents, refusal, run
from language.endpoint import completion, endpoint
from outside_envs import DOORS, TOTAL, Adder, Doors, Opener, door_in, total_of

from longtask import check_env
from longtask.agents import ModelError, React, report_usage
from longtask.core.contract import BrokenContract
from longtask.core.errors import LongTaskError
from longtask.core.runs import RunFolder
from longtask.core.text_env import is_refusal, split_opening
from longtask.integrations.serving import ServeOptions, open_pool
from longtask.runner.config import EnvConfig
from longtask.runner.store import Store
from longtask.runner.text.episode import play_episode
from longtask.runner.text.session import TextSession
from longtask.train import evaluate

ROOT = Path(__file__).parents[2]
ADDER = "outside_envs:Adder"
OUTCOME = ["seed", "length", "success", "progress", "cause"]
TRUE_HAZARD = 9 / 99
KEY = "correct-horse-battery-staple"


def adding_model(request):
    assert "tools" not in request
    texts = [x["content"] for x in request["messages"] if x["role"] == "user"]
    return completion(f"<think>Let me add.</think>\n{total_of(texts)}", usage=None)


def test_the_example_is_short_stands_alone_and_keeps_the_contract():
    source = (ROOT / "examples" / "running_total.py").read_text()
    assert len(source.splitlines()) < 60
    assert not re.search("^(import|from) longtask", source, re.MULTILINE)
    check_env(gym.make(TOTAL))
    check_env(gym.make(DOORS, shifts=2))


def test_eval_measures_an_outside_env_and_writes_its_transcripts(capsys):
    flags = f"--env {TOTAL} --agent {ADDER} --episodes 100 --out run --json"
    summary = json.loads(run(capsys, "eval", *flags.split()))
    assert summary["hazard_low"] < TRUE_HAZARD < summary["hazard_high"] < 0.13
    trace = json.loads(Path("run/traces/000000.jsonl").read_text().splitlines()[0])
    kinds = [line["kind"] for line in trace["transcript"]]
    assert (kinds[:2], kinds[-2:]) == (["task", "call"], ["call", "verdict"])
    assert "Keep a running total" in Path("run/report.html").read_text()


def test_react_plays_an_env_without_tools_in_plain_replies_after_one_check(capsys, caplog):
    pytest.importorskip("openai")
    with endpoint(adding_model) as server:
        played = evaluate(React("m", server.url), TOTAL, episodes=4)
        assert played[OUTCOME].equals(evaluate(Adder(), TOTAL, episodes=4)[OUTCOME])
        server.script = lambda request: (401, {})
        flags = f"--env {TOTAL} --agent react:model=m,base_url={server.url} --episodes 10"
        assert "a first call failed" in refusal(capsys, "eval", *flags.split())


def test_a_stdio_client_plays_an_outside_env_that_prints():
    mcp = pytest.importorskip("mcp")
    source = (ROOT / "examples" / "running_total.py").read_text()
    loud = source.replace("        self.total += amount", "        self.total += amount; print(1)")
    Path("loud.py").write_text(loud)
    faults = []

    async def heard(message):
        if isinstance(message, Exception):
            faults.append(message)

    async def play():
        args = ["-m", "longtask", "serve", "loud:RunningTotal-v0", "--episodes=4", "--out=run"]
        command = mcp.StdioServerParameters(command=sys.executable, args=args, env=dict(os.environ))
        async with mcp.Client(command, mode="legacy", message_handler=heard) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            assert names == ["start", "reply", "give_up"]
            for _ in range(3):
                seen = [(await client.call_tool("start")).structured_content]
                while not seen[-1]["episode_over"]:
                    text = total_of([each["observation"] for each in seen])
                    seen.append(
                        (await client.call_tool("reply", {"text": text})).structured_content
                    )
            await client.call_tool("start")

    asyncio.run(play())
    served = RunFolder.open("run").records().to_pandas()[OUTCOME]
    assert served[:3].equals(evaluate(Adder(), TOTAL, episodes=3)[OUTCOME])
    assert served["cause"][3] == "left" and not faults


def test_an_export_of_an_env_without_tools_is_a_plain_chat(capsys):
    run(capsys, "export", TOTAL, "--agent", ADDER, "--episodes", 1, "--out", "chats.jsonl")
    chat = json.loads(Path("chats.jsonl").read_text())
    assert "tools" not in chat
    pytest.importorskip("openai")
    with endpoint(adding_model) as server:
        play_episode(React("m", server.url), EnvConfig(TOTAL), chat["seed"], chat["seed"])
    shown = server.requests[-1]["messages"]
    assert chat["messages"][:2] + chat["messages"][3::2] == shown[:2] + shown[3::2]
    assert chat["messages"][2]["content"] == total_of([shown[1]["content"]])


def test_an_outside_career_has_a_row_for_each_task_and_is_charged_on_its_clock():
    records = evaluate(Opener(), DOORS, episodes=1, shifts=3, length=2, latency=10)
    assert records["position"].tolist() == [0, 1, 2] and records["success"].all()
    assert records["world_seconds"].tolist() == [24, 24, 24]


@pytest.mark.parametrize("latency", [1, "measured"])
def test_latency_is_refused_for_an_env_with_no_clock(latency):
    with pytest.raises(LongTaskError, match="has no clock"):
        evaluate(Adder(), TOTAL, episodes=1, latency=latency)


def test_under_measured_latency_each_episode_pays_for_its_own_decisions(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])

    class Queued(Opener):
        concurrency = 4

        def predict(self, *arguments):
            now[0] += 1
            time.sleep(0.005)  # Any other episode in play would now take its turn.
            return super().predict(*arguments)

    records = evaluate(Queued(), DOORS, episodes=4, latency="measured")
    assert records["world_seconds"].tolist() == [3 * (1 + 2)] * 4


def test_an_outage_in_the_agent_or_the_env_keeps_the_steps_survived():
    class Tired(Opener):
        def predict(self, observation, state, *rest):
            if state == 6:
                raise ModelError("no answer")
            return super().predict(observation, state, *rest)[0], (state or 0) + 1

    records = evaluate(Tired(), DOORS, episodes=1, shifts=3)
    assert records["cause"].tolist() == ["success", "error", "error"]
    assert records["progress"].tolist()[:2] == records["actions"].tolist()[:2] == [3, 2]
    [row] = evaluate(Opener(), DOORS, episodes=1, outage_at=2).to_dict("records")
    assert (row["cause"], row["progress"], row["length"]) == ("error", 2, 3)


def test_an_outage_in_reset_leaves_its_episode_unscored(monkeypatch):
    def reset(self, *, seed=None, options=None):
        raise ConnectionError("the door service is down")

    monkeypatch.setattr(Doors, "reset", reset)
    played = play_episode(Opener(), EnvConfig(DOORS, {"shifts": 2}), 0, 0)
    assert played.records["cause"].to_pylist() == ["error"] * 2 and "is down" in played.error


def test_an_async_agent_plays_in_threads_and_its_usage_is_billed_to_each_task():
    class Remote(Opener):
        concurrency = 3
        reports_usage = True

        async def bind(self, view):
            self.view = view

        async def predict(self, *arguments):
            await asyncio.sleep(0)
            if not self.view.between_tasks:
                report_usage(input_tokens=10, cost=0.5)
            return super().predict(*arguments)

    records = evaluate(Remote(), DOORS, episodes=3, shifts=2)
    assert records["success"].all() and records["cost"].tolist() == [1.5] * 6


def test_a_secret_in_a_setting_is_shown_as_the_env_shows_it_and_never_stored(capsys, monkeypatch):
    monkeypatch.setattr(Store, "write_report", lambda self: None)
    agent = f"outside_envs:Opener:api_key=agent-{KEY[::-1]}"
    flags = ["--env", DOORS, "--set", f"api_key={KEY}", "--agent", agent, "--episodes", 1]
    run(capsys, "eval", *flags, "--out", "run")
    run(capsys, "export", *flags, "--out", "chats.jsonl")
    config = EnvConfig(DOORS, {"api_key": f"served-{KEY.upper()}", "outage_at": 1})
    with open_pool(config, Path("served"), ServeOptions(f"mine:token={KEY}")) as pool:
        answers = [pool.call("", "start", {})]
        for _ in range(2):
            answers.append(pool.call("", "open", {"door": door_in(answers[-1].text)}))
    assert answers[-1].outcome["tasks"][0]["cause"] == "error"
    everything = repr([answers[-1], contents(".")]).lower()
    assert KEY not in everything and KEY[::-1] not in everything
    assert f"served-{KEY.upper()}" in answers[0].text
    assert "[api_key]" in Path("chats.jsonl").read_text()


def test_an_env_that_raises_at_a_bad_reply_stops_the_server(monkeypatch):
    monkeypatch.setattr(Store, "write_report", lambda self: None)
    monkeypatch.setattr(Doors, "step", lambda self, action: int(action))
    pools = open_pool(EnvConfig(DOORS), Path("run"), ServeOptions(episodes=3))
    with pytest.raises(BrokenContract, match="raised ValueError"), pools as pool:
        assert pool.call("", "open", {}).is_error and pool.done


def test_the_servers_tools_give_way_to_an_envs_own(monkeypatch):
    monkeypatch.setattr(Store, "write_report", lambda self: None)
    with open_pool(EnvConfig(DOORS, {"tool": "start"}), Path("run"), ServeOptions()) as pool:
        assert [tool["name"] for tool in pool.tools("")] == ["longtask_start", "start", "give_up"]
        door = door_in(pool.call("", "longtask_start", {}).text)
        assert not pool.call("", "start", {"door": door}).outcome["task_over"]
        assert pool.call("", "give_up", {}).outcome["tasks"] == [
            {"success": False, "cause": "gave_up", "length": 3, "progress": 1}
        ]


@pytest.mark.parametrize(
    ("name", "value", "clause"),
    [
        ("tools", ["hammer"], "tools"),
        ("tools", lambda self: [{"name": "open"}], "tools"),
        ("transcript", lambda self: ["Hello"], "transcript"),
        ("open_requests", lambda self: "Door 3", "open requests"),
        ("give_up", lambda self: setattr(self, "step", lambda _: ("", 0, 0, 0, {})), "giving up"),
        ("step", lambda self, _: (None, 0, False, False, {}), "text"),
        ("step", lambda self, action: int(action), "text"),
        ("step", lambda self, _: ("Done.", 1, True, False, {}), "success"),
    ],
)
def test_an_env_that_breaks_a_clause_is_told_which(monkeypatch, name, value, clause):
    monkeypatch.setattr(Doors, name, value, raising=False)
    with pytest.raises(BrokenContract, match=f'"{clause}"'):
        session = TextSession(EnvConfig(DOORS), 0, 0)
        session.call("open", {"door": door_in(session.observation)})
        session.give_up("gave_up", "the test gave up")


@pytest.mark.parametrize(
    ("observation", "parts"),
    [
        (
            "Be good.\nTools:\nopen()\n\nGo.\n\nNow.",
            ("Be good.", "\nTools:\nopen()", "Go.\n\nNow."),
        ),
        ("Be good.\n\nTask:\nGo.", ("Be good.", "", "Go.")),
        ("Go.\nTools:\nnone", ("", "", "Go.\nTools:\nnone")),
        ("", ("", "", "")),
    ],
)
def test_an_opening_is_split_at_its_headings(observation, parts):
    assert split_opening(observation) == parts


def test_a_refusal_is_an_error_at_the_start_or_after_the_time():
    assert is_refusal("Error: no") and is_refusal("[09:00]\nError: no")
    assert not is_refusal("Result: a log\nError: no")
