"""``longtask sweep thinking`` and ``planted-errors``, on agents whose truth is known."""

import json

import own_thinker
import pytest
from command import refusal, run
from language.endpoint import PRICES, completion

from longtask.agents.bookkeepers import ExactBookkeeper
from longtask.analysis import analyze, read_runs
from longtask.analysis.estimators.intervals import Estimate
from longtask.core.errors import LongTaskError
from longtask.core.secrets import blank
from longtask.runner.driver import Stopped
from longtask.runner.engines import INLINE
from longtask.suites.sweep.one_agent import OneAgentSweep
from longtask.suites.sweep.planted import PlantedSweep
from longtask.suites.sweep.thinking import ThinkingSweep


@pytest.fixture
def no_report(monkeypatch):
    """Drawing takes longer than playing."""
    monkeypatch.setattr(OneAgentSweep, "_write_report", lambda *_: None)


def test_the_sweep_finds_where_a_simulated_agents_thought_stops_paying(tmp_path):
    agent = "fallible:error_rate=0.6,halving_tokens=20,floor=0.05"
    sweep = ThinkingSweep(agent, values=[600, 0, 200], episodes=6)
    results = sweep.run(INLINE, tmp_path / "run")
    for point in results["points"]:
        budget = point["thinking_tokens"]
        is_late = point["clock"] == "running" and budget == 600
        truth = 1 if is_late else 0.6 * 0.5 ** (budget / 20) + 0.05
        assert Estimate.read(point, "hazard").holds(truth)
        assert list(point["mistakes_by_cause"]) == ["late" if is_late else "wrong"]
        assert point["thoughts_per_step"] == budget
    instant, running = results["clocks"].values()
    assert (instant["enough"], instant["too_much"]) == (200, None)
    assert (running["enough"], running["too_much"]) == (200, 600)

    assert "stops paying at a budget of 200" in sweep.terminal(results)
    assert "charges 0.02 s for a token" in sweep.terminal(results)
    assert "simulated" in (tmp_path / "run/report.html").read_text(encoding="utf-8")
    agents = analyze(read_runs(tmp_path / "run")).tables["agents"]
    assert sorted(agents["hazard"]) == sorted(point["hazard"] for point in results["points"])


@pytest.mark.parametrize(("after", "verdict"), [(0.5, "more"), (0.1, "not rejected")])
def test_the_effect_of_planted_errors_is_found_where_it_is(after, verdict, tmp_path, no_report):
    sweep = PlantedSweep(f"fallible:error_rate=0.1,after_planted={after}", values=[0.5], episodes=8)
    results = sweep.run(INLINE, tmp_path / "run")
    control, planted = results["points"]
    assert results["verdict"] == verdict
    assert Estimate.read(control, "hazard").holds(0.1)
    assert Estimate.read(planted, "hazard_planted").holds(after)
    assert "Just after one" in sweep.terminal(results)


def test_a_users_agent_takes_the_budget_in_a_users_env_that_has_no_clock(tmp_path, no_report):
    agent = "own_thinker:Copier:effort={thinking_tokens}"
    sweep = ThinkingSweep(agent, {"env": own_thinker.ENV}, ["low", "high"], episodes=8)
    results = sweep.run(INLINE, tmp_path / "run")
    assert [point["exposure"] for point in results["points"]] == [80, 80]
    assert results["clocks"]["instant"]["verdict"] == "still pays"
    assert "no running clock was played" in sweep.terminal(results)

    pass_or_fail = {"env": own_thinker.ENV, "settings": {"tells_steps": False}}
    with pytest.raises(LongTaskError, match="longtask analyze"):
        ThinkingSweep(agent, pass_or_fail, ["low", "high"], episodes=2).run(INLINE, tmp_path / "b")
    assert len(analyze(read_runs(tmp_path / "b")).tables["agents"]) == 2


@pytest.mark.parametrize("pace", ["{seconds_per_token}", "0.016666667"])
def test_the_price_of_a_token_is_not_taken_for_a_secret(pace):
    agent = f"react:model=m,seconds_per_token={pace}"
    assert blank(agent) == agent


def test_a_models_sweep_is_priced_first_and_resumes(server, tmp_path, caplog, no_report):
    def solve(request):
        answer, _ = ExactBookkeeper().predict(request["messages"][-1]["content"])
        return completion(answer)

    def sweep(concurrency):
        prices = ",".join(f"{name}={price}" for name, price in PRICES.items())
        agent = f"react:model=m,base_url={server.url},{prices},concurrency={concurrency}"
        world = {"settings": {"length": 13, "entries": 1}}
        return ThinkingSweep(agent, world, [0, 64], episodes=2)

    server.script = solve
    with pytest.raises(Stopped, match="budget"):
        sweep(concurrency=1).run(INLINE, tmp_path / "run", budget=45)
    assert "about 100 calls" in caplog.text and "more than the budget" in caplog.text
    assert len(server.requests) <= 45

    results = sweep(concurrency=2).run(INLINE, tmp_path / "run", budget=200)
    assert [(point["cost"], point["cost_per_step"]) for point in results["points"]] == [(26, 1)] * 4
    assert len(server.requests) <= 2 + 104 + 13  # The first calls, and an episode that was cut.
    assert results["clocks"]["running"]["verdict"] == "no gain shown"


@pytest.mark.parametrize(("systematic", "least", "most"), [(1, 0, 0.01), (0, 0.3, 1)])
def test_eval_splits_the_error_of_repeated_steps(systematic, least, most, capsys):
    agent = f"fallible:error_rate=0.3,systematic={systematic}"
    world = ["--env", "LongTaskLedger-v0", "--set", "on_mistake=continue", "--length", 3]
    printed = run(capsys, "eval", "--agent", agent, *world, "--episodes=6", "--repeats=4", "--json")
    (found,) = json.loads(printed)["incoherence"]
    assert least <= found["incoherence"] <= most and least <= found["kl_incoherence"] <= most


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("thinking --thinking-tokens 64", "two budgets or more"),
        ("thinking --thinking-tokens 0,64 128", "put spaces between"),
        ("thinking --thinking-tokens 0,64", "put spaces between"),
        ("thinking --thinking-tokens 8 8", "given twice"),
        ("thinking --thinking-tokens low high", "SETTING={thinking_tokens}"),
        ("thinking --set thinking_tokens=8", "--thinking-tokens"),
        ("thinking --set entrys=8", "entries"),
        ("thinking --set seconds_per_token=-1", "seconds_per_token"),
        ("thinking --episodes 1", "episodes"),
        ("thinking --planted-errors 0.5", "--set planted_errors=VALUE"),
        ("thinking --seed 1 2", "one --seed"),
        ("planted-errors --planted-errors 25", "a planted share"),
        ("planted-errors --planted-errors 0", "above 0"),
        ("half-life --agent oracle", "only for the sweeps thinking"),
        ("thinkin", "thinking"),
    ],
)
def test_bad_input_is_refused_before_anything_is_played(arguments, words, tmp_path, capsys):
    assert words in refusal(capsys, "sweep", *arguments.split(), "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_ledger_gets_the_sweeps_settings_under_its_long_id_too():
    sweep = ThinkingSweep(env_fields={"env": "longtask:LongTaskLedger-v0"})
    assert sweep.world.settings == {"on_mistake": "continue", "deadline_seconds": 10}
