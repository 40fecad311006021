"""Each server here answers as a provider does, by its reference or by public reports."""

import json
import time
from email.utils import formatdate

import gymnasium as gym
import pytest
from language.endpoint import PRICES, answer, completion, hasty, in_turn

from longtask.agents import ModelError, React, make_agent
from longtask.agents.react.tools import api_name
from longtask.analysis.reports.transcripts import usage_rows
from longtask.core.errors import LongTaskError
from longtask.train import evaluate
from longtask.wrappers import TextInterface

ASSISTANT = "LongTaskAssistant-v1"
THINK = '{"tool": "think", "args": {}}'
GOOD = completion(None, ("think", "{}"))


def error(message, **more):
    return {"error": {"message": message, "type": "invalid_request_error", **more}}


def ended(**choice):
    return 200, {"choices": [choice]}


def chars(request):
    return len(json.dumps(request, ensure_ascii=False))


def play(server, decisions=1, env=None, **settings):
    """The agent, and its actions with the observations after them."""
    env = env or TextInterface(gym.make("LongTaskCalm-v0", length=30))
    agent, state, played = React("m", server.url, env=env, **settings), None, []
    observation, info = env.reset(seed=0)[0], {}
    while len(played) < decisions and "is_success" not in info:
        action, state = agent.predict(observation, state)
        observation, *_, info = env.step(action)
        played.append((action, observation))
    return agent, played


def oracle(env, **fields):
    """A script that answers with the simulated oracle's next call."""
    solver, states = make_agent("oracle", env), [None]
    solver.bind(env)

    def script(request):
        action, states[0] = solver.predict("", states[0])
        name, args = json.loads(action).values()
        return completion(None, (api_name(name), json.dumps(args)), **fields)

    return script


def test_long_reasoning_never_pushes_out_the_rules_or_the_open_request(server):
    env = gym.make(ASSISTANT, length=5).unwrapped
    solve, wanted = oracle(env, reasoning_content="Hm. " * 1500), []

    def script(request):
        wanted.append(env.open_requests())
        return solve(request)

    server.script = script
    agent, played = play(server, 1000, env, context_chars=50_000)
    assert "The task succeeded" in played[-1][1]
    prompts = ["".join(x.get("content", "") for x in r["messages"]) for r in server.requests]
    for prompt, requests in zip(prompts, wanted, strict=True):
        assert requests and all(request in prompt for request in requests)
        assert prompts[0][:1500] in prompt
    assert max(map(chars, server.requests)) <= 50_000
    marked = sum("were cut here" in prompt for prompt in prompts)
    assert any("still open" in prompt for prompt in prompts)
    assert ("Prompts with earlier text cut", str(marked)) in usage_rows(agent.usage())


@pytest.mark.parametrize("context_chars", [50_000, 35_000])
def test_the_users_earlier_messages_are_the_last_to_be_cut(server, context_chars):
    env = gym.make("LongTaskAssistant-v1", length=12, difficulty="hard").unwrapped
    server.script = oracle(env, reasoning_content="Hm. " * 150)
    agent, played = play(server, 1000, env, context_chars=context_chars)
    assert "The task succeeded" in played[-1][1] and agent.usage()["trimmed_prompts"]
    assert max(map(chars, server.requests)) <= context_chars
    last = "".join(x.get("content", "") for x in server.requests[-1]["messages"])
    counts = [last.count(x["text"]) for x in env.transcript() if x["kind"] == "user"]
    assert counts == sorted(counts) and counts[-1] == 1, "the oldest go first, and none is doubled"
    assert (counts[0], "already answered" in last) == (context_chars == 50_000, True)


@pytest.mark.parametrize(
    "refusal",
    [
        (400, error("This model's maximum context length is 8192 tokens.")),
        (400, error("prompt is too long: 200251 tokens > 200000 maximum")),
        (400, [error("The input token count (9) exceeds the maximum number of tokens allowed")]),
        (500, error("the request exceeds the available context size, try increasing it")),
        (413, b"<html>Request Entity Too Large</html>"),
    ],
    ids=["openai", "anthropic", "gemini", "llama.cpp", "proxy"],
)
def test_a_prompt_that_is_refused_as_too_long_is_cut_and_sent_again(server, refusal):
    server.script = lambda request: refusal if chars(request) > 8000 else GOOD
    agent, played = play(server, 12, retries=0)
    assert [action for action, _ in played] == [THINK] * 12
    assert 1 <= agent.usage()["refused_prompts"] <= 2
    assert agent.usage()["failed_calls"] == 0


def test_a_window_too_small_for_the_task_stops_the_run(server):
    server.script = lambda request: (400, error("x", code="context_length_exceeded"))
    with pytest.raises(LongTaskError, match="context is too small"):
        evaluate(React("m", server.url), episodes=1)


def counting(window, how):
    """A server that counts tokens, and cuts a prompt past its window without a word."""

    def script(request):
        system, *rest = request["messages"]
        while how == "drops old messages" and chars(request) // 4 > window and rest[1:]:
            rest = rest[1:]
            request = request | {"messages": [system, *rest]}
        usage = {"prompt_tokens": min(chars(request) // 4, window), "completion_tokens": 9}
        return completion(None, ("think", "{}"), usage=usage)

    return script


@pytest.mark.parametrize("how", ["drops old messages", "drops tokens"])
def test_a_server_that_cuts_in_silence_stops_the_run_with_the_fix(server, how):
    server.script = counting(2048, how)
    with pytest.raises(LongTaskError, match="OLLAMA_CONTEXT_LENGTH"):
        evaluate(React("m", server.url), "LongTaskCalm-v0", episodes=1, length=30)
    assert sum(chars(x) > 4 * 2048 for x in server.requests) <= 3


@pytest.mark.parametrize("window", [400, 900, 1500])
def test_a_count_that_falls_as_the_prompt_grows_is_noticed_at_once_however_small(server, window):
    def script(request):
        """Ollama: whole messages go from the front, and the first holds the rules."""
        shown = request["messages"][1:]
        while chars(shown) // 4 > window and shown[1:]:
            shown = shown[1:]
        had_rules.append(len(shown) == len(request["messages"]) - 1)
        usage = {"prompt_tokens": chars(shown) // 4, "completion_tokens": 9}
        return completion(json.dumps({"tool": "think", "args": {}}), usage=usage)

    server.script, had_rules = script, []
    with pytest.raises(LongTaskError, match="OLLAMA_CONTEXT_LENGTH"):
        play(server, 30, calls="json")
    assert had_rules.count(False) == 2, "the first cut prompt, and the second look at it"


def test_a_first_prompt_that_is_cut_is_noticed_before_its_reply_is_played(server):
    server.script = counting(4096, "drops tokens")
    with pytest.raises(LongTaskError, match="OLLAMA_CONTEXT_LENGTH"):
        play(server, env=gym.make(ASSISTANT))


def test_a_server_that_only_drops_old_reasoning_is_not_taken_for_one_that_cuts(server):
    def script(request):
        shown = [x | {"reasoning_content": ""} for x in request["messages"]]
        usage = {"prompt_tokens": chars(request | {"messages": shown}) // 4, "completion_tokens": 9}
        return completion(None, ("think", "{}"), usage=usage, reasoning_content="Hm. " * 1500)

    server.script = script
    assert len(play(server, 6)[1]) == 6 < len(server.requests)
    server.script, server.requests = counting(10**6, ""), []
    assert len(play(server, 6)[1]) == len(server.requests), "an honest count needs no second look"


@pytest.mark.parametrize(
    "rejection",
    [
        (400, error("Failed to call a function.", code="tool_use_failed", failed_generation="<f")),
        (500, {"error": "error parsing tool call: raw='{\"option', err=unexpected end of JSON"}),
        (500, error("Failed to parse tool call arguments as JSON", code=500)),
        (
            500,
            error("The model produced output that does not match the expected peg-native format"),
        ),
        (500, error("XML syntax error on line 3: element <parameter> closed by </function>")),
        (500, error("failed to parse JSON: invalid character '}'")),
        (500, error("failed to parse XML: unexpected EOF")),
        (500, error('llama-server returned invalid tool call arguments for "do"')),
        (500, error('unexpected tokens remaining in message header: ["to=functions.do"]')),
        ended(finish_reason="error", native_finish_reason="MALFORMED_FUNCTION_CALL"),
        ended(finish_reason="stop", native_finish_reason="MALFORMED_FUNCTION_CALL", message={}),
        ended(finish_reason="function_call_filter: MALFORMED_FUNCTION_CALL"),
        ended(finish_reason="error", error={"code": 502, "message": "tool_use_failed"}),
    ],
    ids=range(13),
)
def test_a_bad_call_that_the_endpoint_reports_is_the_models_mistake(server, rejection):
    server.script = in_turn(rejection, GOOD)
    agent, played = play(server, 2)
    assert played[0][1].startswith("Error: ") and played[1][0] == THINK
    assert (agent.usage()["rejected_replies"], agent.usage()["retries"]) == (1, 0)
    server.script = lambda request: rejection
    assert evaluate(agent, episodes=1, length=1)["success"].tolist() == [False]


def test_a_gateway_that_cant_parse_its_server_is_an_outage(server):
    server.script = in_turn((502, error("failed to parse JSON from upstream")), GOOD)
    assert play(server)[1][0][0] == THINK


NEW_WORDS = (500, error("grammar machine derailed"))


def test_an_unknown_500_on_one_prompt_is_reported_and_is_the_models_mistake(server, caplog):
    server.script = lambda request: NEW_WORDS if len(request["messages"]) == 4 else GOOD
    agent, played = play(server, 3)
    assert [action for action, _ in played] == [THINK, "", THINK]
    assert (agent.usage()["recurring_errors"], agent.usage()["failed_calls"]) == (1, 0)
    assert "while it answers others" in caplog.text and "derailed" in caplog.text


def test_a_model_that_never_writes_a_readable_call_fails_whatever_the_wording(server):
    def script(request):
        is_harmless = (
            request.get("max_tokens") == 1 or "OK" in request["messages"][1]["content"][:7]
        )
        return completion("I", finish="length") if is_harmless else NEW_WORDS

    server.script = script
    agent = React("m", server.url, retries=2)
    assert evaluate(agent, episodes=1, length=1)["success"].tolist() == [False]


def test_prompts_that_the_server_cant_take_are_not_charged_to_the_model(server):
    server.script = lambda request: NEW_WORDS if len(request["messages"]) >= 4 else GOOD
    with pytest.raises(ModelError, match=r"while it answers others.*no outage"):
        play(server, 3)


@pytest.mark.parametrize("burst", range(1, 8))
def test_a_burst_of_500s_is_never_the_models_mistake(server, burst):
    server.script = in_turn(GOOD, *[NEW_WORDS] * burst, GOOD, GOOD)
    if burst < 6:  # Five attempts and a control.
        assert [action for action, _ in play(server, 2)[1]] == [THINK, THINK]
    else:
        with pytest.raises(ModelError, match=r"^HTTP 500"):
            play(server, 2)


def test_a_cache_that_other_slots_fill_is_waited_out_and_shrinks_no_context(server, caplog):
    full = (500, error("Context size has been exceeded.", code=500))
    server.script = in_turn(*[GOOD] * 5, full, full, *[GOOD] * 5)
    agent, _ = play(server, 10)
    assert len(server.requests[-1]["messages"]) == 20
    assert (agent.usage()["retries"], agent.usage()["trimmed_prompts"]) == (2, 0)
    assert "concurrency" in caplog.text
    server.script = lambda request: full
    with pytest.raises(ModelError, match="Lower react's concurrency"):
        play(server)


def test_a_reply_that_a_full_context_cuts_off_is_asked_for_again_with_room(server):
    def script(request):
        tokens = chars(request) // 4
        usage = {"prompt_tokens": tokens, "completion_tokens": min(200, 2500 - tokens)}
        finish = "length" if tokens > 2300 else "stop"
        return completion(None, ("think", "{}"), usage=usage, finish=finish)

    server.script, server.models = script, [{"id": "m", "max_model_len": 2500}]
    agent, played = play(server, 20)
    assert [action for action, _ in played] == [THINK] * 20
    assert agent.usage()["cut_off_replies"] and agent.usage()["trimmed_prompts"]


def test_a_model_that_refuses_encrypted_reasoning_is_asked_without_it(server):
    thought = {"type": "reasoning", "id": "rs_1", "summary": []}
    call = {"type": "function_call", "id": "fc_1", "call_id": "c", "name": "think", "arguments": ""}

    def script(request):
        if "include" in request:
            return 400, error("Encrypted content is not supported with this model.")
        if any("id" in item for item in request["input"]):
            return 404, error("Item not found. Items are not persisted when store is false")
        return 200, {"output": [thought, call]}

    server.script = script
    assert [action for action, _ in play(server, 3, api="responses", retries=0)[1]] == [THINK] * 3
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    "finish", ["insufficient_system_resource", "aborted", "content_filter", "network_error", None]
)
def test_a_reply_that_the_service_broke_off_is_retried_and_then_unscored(server, finish):
    server.script = in_turn(broken := completion("I" if finish else "", finish=finish), GOOD)
    assert play(server)[1][0][0] == THINK
    server.script = lambda request: broken
    records = evaluate(React("m", server.url, retries=1, **PRICES), episodes=1)
    assert (records["cause"][0], records["cost"][0]) == ("error", 2)


@pytest.mark.parametrize(
    ("reply", "low", "high"),
    [
        ((429, {}, {"Retry-After": "130"}), 130, 130),
        ((503, {}, {"Retry-After": formatdate(1300, usegmt=True)}), 300, 300),
        ((429, [error("Quota", details=[{"retryDelay": "37s"}])], {}), 37, 37),
        ((200, error("Provider returned error", code=429), {}), 4, 5),
    ],
    ids=["seconds", "date", "gemini", "openrouter"],
)
def test_a_rate_limit_is_waited_out(server, waits, monkeypatch, reply, low, high):
    monkeypatch.setattr(time, "time", lambda: 1000.0)
    server.script = in_turn(reply, GOOD)
    assert play(server)[1][0][0] == THINK
    assert low <= sum(waits) <= high


def test_default_retries_outlast_a_minutes_limit_but_nobody_waits_a_day(server, waits):
    server.script = lambda request: (429, {}, {}) if sum(waits) < 60 else GOOD
    assert play(server)[1][0][0] == THINK
    server.script = lambda request: (429, {}, {"Retry-After": "86400"})
    with pytest.raises(ModelError, match="wait of 86,400 s"):
        play(server)


def test_fields_that_an_endpoint_refuses_are_replaced_once(server):
    def script(request):
        if "seed" in request:
            return 400, [error('Invalid JSON payload received. Unknown name "seed"')]
        if "max_tokens" in request:
            return 400, error("Unsupported parameter. Use 'max_completion_tokens' instead.")
        return GOOD

    server.script = script
    assert len(play(server, 3, max_tokens=99, retries=0)[1]) == len(server.requests) - 2
    assert server.requests[-1]["max_completion_tokens"] == 99


def test_an_endpoint_that_wants_the_responses_api_gets_it_by_a_setting(server):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"}
    call = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "think"}
    call["arguments"] = "{}"
    done = {"status": "completed", "error": None, "output": [thought, call]}
    done["usage"] = {"input_tokens": 100, "output_tokens": 10}
    cut = done | {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    failed = {"status": "failed", "error": {"code": "server_error", "message": "x"}}
    refusal = error("Function tools with reasoning_effort are not supported. Use /v1/responses")
    replies = done, failed, cut | {"output": [thought]}, done
    server.script = in_turn((400, refusal), *((200, x) for x in replies))
    settings = {"extra": {"reasoning_effort": "low"}, "max_tokens": 99, **PRICES}
    with pytest.raises(LongTaskError, match="api=responses"):
        play(server, **settings)
    agent, played = play(server, 3, api="responses", **settings)
    assert [action for action, _ in played] == [THINK, "", THINK]
    assert [agent.usage()[x] for x in ("cost", "retries", "cut_off_replies")] == [3, 1, 1]
    sent = server.requests[-1]
    assert " ".join(sorted(sent)) == "include input max_output_tokens model reasoning store tools"
    assert (sent["reasoning"], sent["tools"][0]["name"]) == ({"effort": "low"}, "do")
    result = {"type": "function_call_output", "call_id": "c1", "output": played[0][1]}
    assert sent["input"][2:5] == [thought, call, result]
    assert [x["role"] for x in sent["input"][5:]] == ["assistant", "user"]


def test_deepseek_gets_back_even_empty_reasoning_and_no_reply_that_it_never_wrote(server):
    def script(request):
        replies = [x for x in request["messages"] if x["role"] == "assistant"]
        if any(x.get("reasoning_content") != "" for x in replies):
            return 400, error("The reasoning_content in the thinking mode must be passed back")
        status, body = hasty(request)
        body["choices"][0]["message"]["reasoning_content"] = ""
        return status, body

    server.script = script
    records = evaluate(React("m", server.url), "LongTaskCareer-v0", episodes=1, tasks=2, length=1)
    assert records["success"].notna().tolist() == [True, True]


def test_null_arguments_and_the_endpoints_name_inside_a_dry_run_are_played(server):
    server.script = lambda request: completion(None, ("think", "null"))
    assert play(server)[1][0][0] == THINK
    server.script = lambda x: answer(x, "dry_run", tool="todo__add", args={"title": "Tea"})
    ((action, observation),) = play(server, env=gym.make(ASSISTANT))[1]
    assert json.loads(action)["args"]["tool"] == "todo.add"
    assert "Error" not in observation


def test_a_reply_without_usage_is_estimated_and_counted_against_the_budget(server):
    server.script = in_turn(GOOD, completion(None, ("think", "{}"), usage=None), GOOD)
    usage = play(server, 3, budget=1000, **PRICES)[0].usage()
    assert usage["calls_without_usage"] == 1
    assert usage["input_tokens"] == 200 + chars(server.requests[1]) // 4
    assert usage["cost"] == pytest.approx(usage["input_tokens"] / 200 + usage["output_tokens"] / 20)


@pytest.mark.parametrize("settings", [{}, {"delegated": 1.0}, None])
def test_tools_are_described_briefly_and_once(server, settings):
    server.script = lambda request: GOOD
    play(server, env=None if settings is None else gym.make(ASSISTANT, **settings))
    (request,) = server.requests
    said = "".join(message["content"] for message in request["messages"])
    for tool in (x["function"] for x in request["tools"]):
        assert len(tool["description"]) <= 1024
        assert tool["description"][:60] not in said
        assert all(x["description"] for x in tool["parameters"]["properties"].values())
