"""``react``, ``serve``, Inspect and TRL play the ledger through the contract alone."""

import re
from pathlib import Path

import gymnasium as gym
import pytest
from language.endpoint import completion, endpoint

from longtask.agents import React
from longtask.agents.bookkeepers import ExactBookkeeper, ShownStep
from longtask.agents.react.prompts import ANSWER_NOW
from longtask.core.errors import LongTaskError
from longtask.core.runs import RunFolder
from longtask.core.text_env import estimate_tokens
from longtask.envs.ledger.wording import as_answer
from longtask.integrations.serving import ServeOptions, open_pool
from longtask.runner.config import EnvConfig
from longtask.runner.store import Store
from longtask.train import evaluate

ROOT = Path(__file__).parents[2]
LEDGER = "LongTaskLedger-v0"
HIDDEN_TOKENS = 300
WORKING = "Let me work it out."


def right(text):
    return ExactBookkeeper().predict(text)[0]


def reasoner(prompt, max_tokens):
    """A scripted model that thinks unless told not to: its text, tokens, and whether it was cut."""
    answer = right(prompt)
    if ANSWER_NOW in prompt:
        return answer, estimate_tokens(answer), False
    tokens = HIDDEN_TOKENS + estimate_tokens(answer)
    if max_tokens is not None and tokens > max_tokens:
        return WORKING, max_tokens, True
    return answer, tokens, False


def by_react(**settings):
    """The record of one task, and the texts of the last prompt."""
    pytest.importorskip("openai")

    def script(request):
        text, tokens, is_cut = reasoner(
            request["messages"][-1]["content"], request.get("max_tokens")
        )
        usage = {"prompt_tokens": 100, "completion_tokens": tokens}
        return completion(text, finish="length" if is_cut else "stop", usage=usage)

    with endpoint(script) as server:
        agent = React("m", server.url)
        [row] = evaluate(agent, LEDGER, episodes=1, **settings).to_dict("records")
    assert agent.usage()["cut_off_replies"] == 0
    return row, [message["content"] for message in server.requests[-1]["messages"]]


def run_inspect(script, settings, **options):
    inspect_ai = pytest.importorskip("inspect_ai")
    from inspect_ai.model import get_model

    from longtask.integrations.inspect_tasks import text

    model = get_model("mockllm/model", custom_outputs=script)
    [log] = inspect_ai.eval(text(LEDGER, episodes=1, **settings), model, display="none", **options)
    assert log.status == "success", log.error
    [row] = next(iter(log.samples[0].scores.values())).metadata["tasks"]
    return row


def by_inspect(**settings):
    model_module = pytest.importorskip("inspect_ai.model")
    prompts = []

    def script(messages, tools, tool_choice, config):
        prompts.append([message.text for message in messages])
        text, tokens, is_cut = reasoner(messages[-1].text, config.max_tokens)
        reason = "max_tokens" if is_cut else "stop"
        output = model_module.ModelOutput.from_content("m", text, stop_reason=reason)
        if is_cut:  # As a reasoning model is, before it has written any text.
            output.message.content = [model_module.ContentReasoning(reasoning=text)]
        output.usage = model_module.ModelUsage(output_tokens=tokens, total_tokens=tokens)
        return output

    return run_inspect(script, settings), prompts[-1]


harnesses = pytest.mark.parametrize("play", [by_react, by_inspect])


@harnesses
@pytest.mark.parametrize(("budget", "thought"), [(0, 0), (100, 100), (1000, HIDDEN_TOKENS)])
def test_a_model_is_kept_within_the_budget_and_still_answers(play, budget, thought):
    row, prompt = play(length=2, thinking_tokens=budget)
    assert (row["cause"], row["thoughts"]) == ("success", 2 * thought)
    assert "write nothing else" not in prompt[0]
    is_forced = budget == 100
    assert (WORKING in prompt[2]) == (WORKING in prompt[3]) == is_forced


@harnesses
def test_hidden_reasoning_is_charged_and_a_planted_error_enters_the_history(play):
    row, prompt = play(length=2, deadline_seconds=5, on_mistake="continue", planted_errors=1)
    assert list(row["step_causes"]) == ["late", "late"] and list(row["step_planted"]) == [0, 1]
    assert row["world_seconds"] == 10 + HIDDEN_TOKENS * 0.02
    assert prompt[2] == as_answer(ShownStep.of(prompt[3]).balances) != right(prompt[1])


def test_react_in_a_loop_of_ones_own_tells_the_env_its_tokens():
    pytest.importorskip("openai")
    env = gym.make(LEDGER)
    opening, _ = env.reset(seed=0)
    usage = {"prompt_tokens": 100, "completion_tokens": 50 + estimate_tokens(right(opening))}
    with endpoint(lambda request: completion(right(opening), usage=usage)) as server:
        action, _ = React("m", server.url, env=env).predict(opening)
        assert env.step(action)[-1]["thoughts"] == 50
        with pytest.raises(LongTaskError, match="--set seconds_per_token"):
            React("m", server.url, env=env, seconds_per_token=0.1).predict(opening)
        assert len(server.requests) == 1


def test_an_inspect_solver_that_calls_tools_pays_for_its_reasoning_alone():
    pytest.importorskip("inspect_ai")
    from inspect_ai.model import ModelOutput, ModelUsage
    from inspect_ai.solver import generate

    def script(messages, tools, tool_choice, config):
        output = ModelOutput.from_content("m", "Done.")
        if "Step" in messages[-1].text:
            arguments = {"text": right(messages[-1].text)}
            output = ModelOutput.for_tool_call("m", "reply", arguments, content="Hmm")
        output.usage = ModelUsage(output_tokens=200, reasoning_tokens=99, total_tokens=200)
        return output

    row = run_inspect(script, {"length": 3}, solver=generate())
    assert (row["cause"], row["thoughts"]) == ("success", 3 * 100)


def test_a_client_of_the_server_plays_on_after_a_mistake(monkeypatch):
    monkeypatch.setattr(Store, "write_report", lambda self: None)
    config = EnvConfig(LEDGER, {"length": 3, "on_mistake": "continue"})
    with open_pool(config, Path("run"), ServeOptions(episodes=1)) as pool:
        shown = pool.call("", "start", {}).text
        shown = pool.call("", "reply", {"text": f"Hmm {right(shown)}"}).text
        shown = pool.call("", "reply", {"text": "1, 2, 3, 4"}).text
        assert pool.call("", "reply", {"text": right(shown)}).outcome["episode_over"]
    [row] = RunFolder.open("run").records().to_pylist()
    assert (row["step_causes"], row["thoughts"]) == ([None, "wrong", None], 1)


def test_trl_pays_for_the_steps_before_the_first_mistake():
    pytest.importorskip("trl")
    from longtask.integrations import grpo

    rollout = grpo.environment(LEDGER, length=4)()
    shown = rollout.reset(seed=0)
    for _ in range(3):
        shown = rollout.reply(text=right(shown))
    assert "over" in rollout.reply(text="1, 2, 3, 4") and rollout.get_reward() == 0.75


def test_no_harness_has_code_for_this_world():
    folders = ["runner", "integrations", "wrappers", "agents/react"]
    files = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    assert files and not [path for path in files if re.search("(?i)ledger", path.read_text())]
