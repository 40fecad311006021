import json
import re
from contextlib import nullcontext

import pytest
from language.endpoint import completion

from longtask.agents import React, make_agent
from longtask.agents.react.tools import api_name
from longtask.cli import main
from longtask.runner.config import EnvConfig
from longtask.runner.engines import INLINE
from longtask.runner.sources import Live
from longtask.runner.text.preflight import preflight

ASSISTANT = "LongTaskAssistant-v1"
SWEEP = """
title: Paid
experiments:
  - name: one
    agent: "{agent}"
    world: {{env: LongTaskCalm-v0, length: 8}}
    episodes: 50
    claims: [{{text: It works, value: success(), above: 0}}]
"""


@pytest.mark.parametrize("command", ["eval", "bench", "sweep"])
@pytest.mark.parametrize(
    ("more", "message", "calls"),
    [([], "the key was refused", 1), (["--budget=5"], "input_price and output_price", 0)],
)
def test_a_refused_key_or_a_budget_without_prices_stops_a_long_run_before_it_starts(
    server, command, more, message, calls, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("longtask.runner.engines.open_engine", lambda *_: nullcontext(INLINE))
    server.script = lambda request: (401, {})
    agent = f"react:model=m,base_url={server.url}"
    (tmp_path / "paid.yaml").write_text(SWEEP.format(agent=agent))
    flags = {
        "eval": ["--agent", agent],
        "bench": ["--agent", agent, "--quick", "--axis=horizon"],
        "sweep": [str(tmp_path / "paid.yaml")],
    }
    assert main([command, *flags[command], *more, "--out", str(tmp_path / "run")]) == 2
    assert message in capsys.readouterr().err
    assert ["tools" in request for request in server.requests] == [True] * calls
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("world", "settings"),
    [({"length": 3}, {"context_chars": 34_000}), ({"length": 1, "tasks": 3}, {"memory": "none"})],
)
def test_the_estimate_is_near_the_bill_of_a_model_that_plays_as_the_solver(
    server, caplog, world, settings
):
    config = EnvConfig(ASSISTANT, world)
    env, states = config.make(), [None]
    oracle = make_agent("oracle", env)
    oracle.bind(env)

    def script(request):
        action, states[0] = oracle.predict("", states[0])
        name, args = json.loads(action).values()
        usage = {"prompt_tokens": len(json.dumps(request)) // 4, "completion_tokens": 30}
        return completion(None, (api_name(name), json.dumps(args)), usage=usage)

    server.script = script
    agent = React("m", server.url, env=env, input_price=2, output_price=8, **settings)
    for seed in (50, 51):
        observation, state, over, states[0] = env.reset(seed=seed)[0], None, False, None
        while not over:
            action, state = agent.predict(observation, state)
            observation, _, over, _, info = env.step(action)
            states[0] = None if "is_success" in info else states[0]
    each, calls = agent.usage()["cost"] / 2, len(server.requests)
    usage = {"prompt_tokens": len(json.dumps(server.requests[0])) // 4, "completion_tokens": 30}
    server.script = lambda request: completion("Hello", usage=usage)
    bill = preflight(INLINE, [(Live(agent), config, 1000)], None, 5, None)
    assert bill.totals()["calls"] == len(server.requests) - calls == 1
    said = re.search(r"That costs ([\d,.]+), more than the budget", caplog.text)[1]
    assert float(said.replace(",", "")) == pytest.approx(1000 * each, rel=0.35)


def test_a_second_look_at_the_window_is_billed_but_not_expected_of_every_call(server, caplog):
    def script(request):
        usage = {"prompt_tokens": len(json.dumps(request)) // 7, "completion_tokens": 30}
        return completion("Hello", usage=usage)

    server.script = script
    work = [(Live(React("m", server.url)), EnvConfig(ASSISTANT, {"length": 1}), 100)]
    spent = [preflight(INLINE, work, None, None, None).totals()["calls"] for _ in range(2)]
    assert spent == [2, 1]
    assert len(set(caplog.messages)) == 1


def test_a_short_run_gets_no_check_and_an_endless_one_a_lower_bound(server, caplog):
    source = Live(React("m", server.url))
    preflight(INLINE, [(source, EnvConfig(settings={"length": 1}), 3)], None, None, None)
    assert not server.requests
    endless = EnvConfig("LongTaskCalm-v0", {"length": 100_000, "clarity": 1.0})
    preflight(INLINE, [(source, endless, 3)], None, None, None)
    assert "takes over 6,000 calls" in caplog.text
    assert "Give input_price" in caplog.text


@pytest.mark.parametrize("command", ["eval", "bench"])
def test_no_unpriced_call_is_made_under_a_budget_that_a_resume_adds(
    server, command, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("longtask.runner.engines.open_engine", lambda *_: nullcontext(INLINE))
    monkeypatch.setattr("longtask.runner.text.preflight.LONG_RUN_DECISIONS", 10**9)
    server.script = lambda request: (401, {})
    size = {"eval": ["--episodes=1"], "bench": ["--quick", "--axis=horizon"]}[command]
    flags = [command, f"--agent=react:model=m,base_url={server.url}", *size, f"--out={tmp_path}"]
    main(flags)
    before = len(server.requests)
    assert main([*flags, "--resume", "--budget=5"]) == 2
    assert "input_price and output_price" in capsys.readouterr().err
    assert len(server.requests) == before > 0
