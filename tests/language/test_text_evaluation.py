import json
import pickle
import threading
import time

import pandas as pd
import pytest
from browser import inspect_page
from language.endpoint import PRICES, answer, completion, hasty

from longtask.agents import Ensemble, ModelError, React
from longtask.agents.simulated import Oracle
from longtask.analysis.reports.transcripts import text_sections
from longtask.cli import main
from longtask.core.errors import LongTaskError
from longtask.core.runs import RunFolder
from longtask.runner.config import EnvConfig
from longtask.runner.store import Store
from longtask.runner.text.episode import play_episode
from longtask.train import evaluate

ASSISTANT = "LongTaskAssistant-v1"
TWO_CALLS = {
    "length": 1,
    "irreversible_share": 0,
    "changes_per_minute": 0,
    "requests_per_minute": 0,
}


@pytest.fixture
def run_eval(server, capsys, tmp_path):
    """``longtask eval`` on tasks that take two calls, and so cost 2."""

    def run(settings, *flags):
        prices = ",".join(f"{name}={price}" for name, price in PRICES.items())
        agent = f"react:model=m,{settings},base_url={server.url},{prices}"
        world = [f"--set={name}={value}" for name, value in TWO_CALLS.items()]
        status = main(["eval", "--agent", agent, "--json", "--out", str(tmp_path), *world, *flags])
        return status, json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("longtask.analysis.reports.run_report._Report.sections", lambda self: [])


def test_episodes_overlap_and_results_do_not_depend_on_that(server):
    def seeded(request):
        if "you can submit" in request["messages"][-1]["content"]:
            return answer(request, "submit")
        return answer(request, "do", option=request["seed"] % 4)

    def together(request):
        if len(request["messages"]) == 2:
            barrier.wait(timeout=60)
        return seeded(request)

    barrier, results = threading.Barrier(4), []
    for server.script, width in ((seeded, 1), (together, 4)):
        agent = React("m", server.url, concurrency=width, retries=0, **PRICES)
        results.append(evaluate(agent, episodes=8, **TWO_CALLS).drop(columns="identity"))
    assert results[0].equals(results[1])
    assert results[0]["answer"].nunique() > 2


@pytest.mark.parametrize("env", ["LongTaskCareer-v0", ASSISTANT])
def test_a_failed_call_leaves_the_rest_of_its_career_unscored(server, env):
    def works(request):
        return answer(request, "user.reply", text="No.") if env == ASSISTANT else hasty(request)

    def breaks(request):
        return (500, {}) if "A new task starts" in json.dumps(request) else works(request)

    results = []
    for server.script in (works, breaks):
        agent = React("m", server.url, retries=0, **PRICES)
        results.append(evaluate(agent, env, episodes=1, tasks=3, length=(1, 4)))
    whole, broken = results
    pd.testing.assert_frame_equal(broken[:1], whole[:1], check_dtype=False)
    assert broken["cause"].tolist()[1:] == ["error", "error"]
    assert broken["success"][1:].isna().all() and not broken["progress"][1:].any()
    known = ["seed", "position"]
    assert broken[known].equals(whole[known])


def test_failed_calls_are_counted_and_shown(server, run_eval, tmp_path, monkeypatch, no_figures):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-test-0123456789abcdef")
    server.script = lambda x: hasty(x) if len(server.requests) <= 3 else (500, {"error": key})
    status, summary = run_eval("retries=0,concurrency=1", "--episodes=4", "--set=clarity=1.0")
    assert (status, summary["episodes"], summary["unscored"]) == (0, 1, 3)
    assert (summary["usage"]["failed_calls"], summary["usage"]["input_tokens"]) == (3, 300)
    assert pd.read_parquet(tmp_path / "episodes")["cost"].tolist() == [2, 1, 0, 0]
    page = (tmp_path / "report.html").read_text()
    assert "is 0.25 if every unscored task would have failed, and 1 if" in page
    assert "HTTP 500" in page
    assert not any(key.encode() in file.read_bytes() for file in tmp_path.rglob("*.*"))


def test_an_endpoint_that_dies_stops_the_run_and_fails_the_command(server, run_eval, no_figures):
    server.script = lambda request: (404, {}) if server.requests[1:] else hasty(request)
    status, summary = run_eval("retries=0,concurrency=1", "--episodes=1000")
    assert (status, summary["success_rate"], summary["hazard"]) == (1, None, None)
    assert (summary["unscored"], summary["unplayed"]) == (32, 968)


def test_the_budget_holds_over_shards_and_resumes(server, run_eval, tmp_path, no_figures):
    for _ in range(2):
        summary = run_eval("budget=38", "--episodes=22", "--resume")[1]
        assert (summary["episodes"], summary["unscored"], summary["unplayed"]) == (18, 0, 4)
        assert summary["usage"]["cost"] == len(server.requests) == 36 + 1, "and the first check"
    assert "planned but not played: 4. The budget" in (tmp_path / "report.html").read_text()
    summary = run_eval("budget=50,concurrency=2", "--episodes=22", "--resume")[1]
    assert (summary["unplayed"], summary["stopped"], summary["usage"]["cost"]) == (0, None, 45)
    resumed = pd.read_parquet(tmp_path / "episodes")
    columns = ["seed", "success", "answer"]
    assert resumed[columns].equals(evaluate("hasty", episodes=22, **TWO_CALLS)[columns])


def test_money_spent_on_a_lost_shard_still_counts(server, run_eval, monkeypatch, no_figures):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Store, "keep", lambda *_: 1 / 0)
        run_eval("budget=10", "--episodes=4")
    summary = run_eval("budget=10", "--episodes=4", "--resume")[1]
    assert (summary["episodes"], summary["usage"]["cost"], len(server.requests)) == (4, 10, 10)


def test_a_budget_holds_over_the_workers_of_a_benchmark(server, tmp_path, capsys):
    prices = ",".join(f"{name}={price}" for name, price in PRICES.items())
    agent = f"react:model=m,base_url={server.url},{prices}"
    flags = ["--axis", "horizon", "noise", "--quick", "--workers=2", "--out", str(tmp_path)]
    assert main(["bench", "--agent", agent, "--budget=45", *flags]) == 2
    assert "The budget has no room" in capsys.readouterr().err
    spent = json.loads((tmp_path / "bill.json").read_text())["cost"]
    assert 30 < spent == len(server.requests) <= 45
    assert not (tmp_path / "results.json").exists()


def test_the_budget_cuts_off_an_episode_that_runs_away(server):
    server.script = lambda request: answer(request, "think")
    records = evaluate(React("m", server.url, budget=5, **PRICES), episodes=3)
    assert records["cause"].tolist() == ["error"] * 3
    assert records["cost"].tolist() == [5, 0, 0]
    assert len(server.requests) == 5


def test_an_ensembles_samples_and_an_experts_calls_are_on_the_bill(server):
    model = React("m", server.url, **PRICES)
    assert evaluate(Ensemble(model, 3), episodes=1, **TWO_CALLS)["cost"].tolist() == [6]

    def script(request):
        if "You operate the" in request["messages"][1]["content"]:
            return answer(request, "expert.report", text="Nothing.")
        if len(request["messages"]) == 2:
            return answer(request, "email.delegate", request="Anything new?")
        return answer(request, "user.reply", text="No.")

    server.script = script
    records = evaluate(model, ASSISTANT, episodes=1, delegated=1.0, expert=model)
    assert (records["actions"][0], records["cost"][0]) == (2, 3)


def test_tokens_and_waiting_cost_world_time_but_retries_do_not(server, monkeypatch):
    agent = React("m", server.url, seconds_per_token=0.5)
    assert evaluate(agent, episodes=1, **TWO_CALLS)["world_seconds"][0] == 60 + 6 + 2 * 5

    def flaky(request):
        if len(server.requests) % 2:
            return hasty(request)
        skipped[0] += 100
        return 429, {}

    skipped, clock, server.script = [0], time.perf_counter, flaky
    monkeypatch.setattr(time, "perf_counter", lambda: clock() + skipped[0])
    records = evaluate(React("m", server.url), episodes=1, latency="measured", **TWO_CALLS)
    assert skipped[0] >= 100
    assert 66 < records["world_seconds"][0] < 166


def test_evaluate_plays_as_many_episodes_at_once_as_the_agent_asks():
    barrier = threading.Barrier(24)

    class Wide:
        reads_text, concurrency = True, barrier.parties

        def predict(self, observation, state, *_):
            if state is None:
                barrier.wait(timeout=30)
            return "", True

    assert len(evaluate(Wide(), episodes=24, length=1)) == 24


def test_a_bug_in_an_agent_is_raised_and_not_recorded():
    class Broken:
        reads_text, concurrency = True, 2

        def predict(self, *arguments):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        evaluate(Broken(), episodes=3)


def test_traces_hold_the_models_words_before_its_call(server):
    played = play_episode(React("m", server.url), EnvConfig(settings=TWO_CALLS), 7, 7)
    lines = [(line["seconds"], line["kind"]) for line in played.traces[0]["transcript"]]
    first, second = [(0, "model"), (0, "call"), (60, "result")], [(60, "model"), (60, "call")]
    assert lines == [(0, "task"), *first, *second, (66, "verdict")]
    assert played.action_counts == {"do": 1, "submit": 1}


def test_a_models_text_stays_text_in_the_report(server, tmp_path):
    markup = '</pre></details><script>alert(1)</script><iframe src="x"></iframe> {{ 7*7 }}'
    server.script = lambda x: completion(markup, ("user__reply", json.dumps({"text": markup})))
    agent = f"react:model=m,base_url={server.url}"
    flags = ["--env", ASSISTANT, "--length=1", "--episodes=1", "--out", str(tmp_path)]
    assert main(["eval", "--agent", agent, *flags]) == 0
    verdict = json.loads((tmp_path / "traces/000000.jsonl").read_text())["transcript"][-1]
    page = inspect_page(tmp_path / "report.html")
    assert markup in page["text"]
    assert verdict["kind"] == "verdict"
    assert verdict["text"][:200] in page["text"]
    assert not {"script", "iframe"} & set(page["tags"])
    assert not page["addresses"]
    assert not page["overflows"]


def test_the_transcript_view_is_bounded_and_names_a_damaged_file(tmp_path):
    line = {"seconds": 3725.0, "kind": "result", "text": "x" * 2000}
    task = {"success": False, "cause": "slip", "length": 3, "progress": 1}
    trace = {"seed": 1, "error": None, "tasks": [task], "transcript": [line] * 200}
    (tmp_path / "traces").mkdir()
    (tmp_path / "traces/000000.jsonl").write_text((json.dumps(trace) + "\n") * 12)
    intro, *shown = text_sections(RunFolder(tmp_path, {}))[0].blocks
    assert intro.startswith("10 of 12 episodes")
    assert (len(shown), len(shown[0].blocks)) == (10, 121)
    assert shown[0].blocks[40] == "80 lines left out."
    assert shown[0].blocks[0].label == "1:02:05  result"
    assert shown[0].blocks[0].text.endswith("x… (800 more characters)")
    (tmp_path / "traces/000001.jsonl").write_text('{"seed"')
    with pytest.raises(LongTaskError, match=r"000001\.jsonl is damaged"):
        text_sections(RunFolder(tmp_path, {}))


class Bound:
    """Gives up each task at once, and logs what ``bind`` lets it see."""

    reads_text = True

    def __init__(self):
        self.seen = []

    def bind(self, env):
        self.env = env

    def predict(self, *_):
        self.seen.append(pickle.dumps(self.env))
        return '{"tool": "user.reply", "args": {"text": "No."}}', None


def test_bind_gets_tools_time_and_task_boundaries_but_not_the_env():
    agent = Bound()
    play_episode(agent, EnvConfig(ASSISTANT, {"tasks": 2, "length": 1}), 1, 1)
    assert not any(b"longtask.envs" in view for view in agent.seen)
    views = list(map(pickle.loads, agent.seen))
    stages = [(x.position, x.between_tasks, x.succeeded) for x in views]
    assert stages == [(0, False, None), (0, True, False), (1, False, False)]
    assert views[0].world_seconds < views[1].world_seconds
    assert "user.reply" in [tool["name"] for tool in views[0].tools()]
    with pytest.raises(AttributeError, match="reads_key"):
        _ = views[0].unwrapped.task


def test_only_an_agent_that_declares_it_reads_the_key():
    class Undeclared(Oracle):
        reads_key = False

    config = EnvConfig(ASSISTANT, {"length": 1})
    assert play_episode(Ensemble(Oracle(), 1), config, 1, 1).records["success"][0].as_py()
    with pytest.raises(LongTaskError):
        play_episode(Undeclared(), config, 1, 1)


def test_a_key_is_blanked_wherever_an_agent_puts_it(monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "sk-abc/def-0123456789")

    class Leaky:
        def predict(self, observation, state, *_):
            if state:
                raise ModelError(r'{"error": "bad key sk-abc\/def-0123456789"}')
            return '{"tool": "user.reply", "args": {"text": "sk-abc/def-0123456789"}}', True

    played = play_episode(Leaky(), EnvConfig(ASSISTANT, {"tasks": 2, "length": 1}), 1, 1)
    stored = json.dumps([played.traces, played.records.to_pylist()])
    assert "0123456789" not in stored
    assert stored.count("[MY_API_KEY]") >= 3
