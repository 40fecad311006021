"""Agents and memories that call a model themselves."""

from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import pytest
from language.endpoint import PRICES, hasty

from longtask.agents import Ensemble, React
from longtask.agents.react import ModelError, report_usage
from longtask.agents.react.billing import Bill, CallLog
from longtask.agents.react.usage import why_unbilled
from longtask.core.errors import LongTaskError
from longtask.train import evaluate
from longtask.wrappers import TextInterface

CALM = {"env": "LongTaskCalm-v0", "length": 1, "irreversible_share": 0}


class Silent:
    def remember(self, text):
        pass

    def recall(self, query):
        return []


class Paid(Silent):
    reports_usage = True
    price = 10

    async def recall(self, query):
        report_usage(input_tokens=7, cost=self.price)
        return []


class OwnAgent:
    reads_text = True
    reports_usage = True

    def predict(self, observation, state, episode_start, deterministic):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(report_usage, output_tokens=3, cost=0.5).result()
        reply = hasty({"messages": [{"content": observation}]})[1]["choices"][0]["message"]
        return reply["content"].splitlines()[2], None


def test_what_a_memory_reports_is_in_each_tasks_cost_and_the_agents_usage(server):
    agent = React("m", server.url, memory=Paid, **PRICES)
    records = evaluate(agent, episodes=3, **CALM)
    assert records["cost"].tolist() == (11 * records["actions"]).tolist()
    assert agent.usage()["input_tokens"] == 107 * len(server.requests)


def test_what_a_memory_reports_counts_against_the_budget(server):
    agent = React("m", server.url, memory=Paid, budget=50, **PRICES)
    records = evaluate(agent, episodes=10, **CALM)
    assert records["success"].notna().sum() == 2
    assert agent.usage()["cost"] == 44


def test_the_estimate_takes_a_memorys_calls_at_their_own_cost(server):
    agent, first = React("m", server.url, memory=Paid, **PRICES), Bill()
    env = TextInterface(gym.make("LongTaskCalm-v0"))
    agent.bind(env)
    with CallLog(first).listening():
        agent.predict(env.reset(seed=0)[0])
    expected = agent._cost_model.episode(first.sums, [None, None])
    assert (expected["calls"], expected["cost"]) == (4, pytest.approx(22))


def test_an_agent_of_ones_own_is_billed_even_from_a_thread_that_it_starts():
    records = evaluate(OwnAgent(), episodes=2, **CALM)
    assert records["cost"].tolist() == (0.5 * records["actions"]).tolist()


def test_a_report_that_fits_no_one_episode_is_paid_by_the_run_and_leaves_their_costs_unknown():
    run = Bill()
    first, second = CallLog(run), CallLog(run)
    with first.listening(), second.listening(), ThreadPoolExecutor(1) as pool:
        pool.submit(report_usage, cost=2).result()
    assert [bill.totals()["cost"] for bill in (run, first.episode, second.episode)] == [
        2,
        None,
        None,
    ]


def test_a_loop_of_calls_within_one_decision_stops_at_the_budget():
    run = Bill(3)
    with CallLog(run).listening(), pytest.raises(ModelError, match="budget of 3 is spent"):
        for _ in range(100):
            report_usage(cost=1)
    assert run.totals()["cost"] == 4, "the call that found it spent was made, and is counted"


def test_a_budget_that_cant_be_held_is_refused(server):
    with pytest.raises(LongTaskError, match=r"memory Silent.*reports_usage = True"):
        React("m", server.url, memory=Silent, budget=5, **PRICES)
    assert "memory Silent" in why_unbilled(Ensemble(React("m", server.url, memory=Silent)))
    assert "agent Silent" in why_unbilled(Silent())
    assert why_unbilled(Ensemble(OwnAgent())) is None
    assert why_unbilled(React("m", server.url, memory="retrieval")) is None

    unpriced = type("Unpriced", (Paid,), {"price": None})
    with pytest.raises(LongTaskError, match="without a cost"):
        evaluate(React("m", server.url, memory=unpriced, budget=5, **PRICES), episodes=1, **CALM)
    assert not server.requests


@pytest.mark.parametrize("figures", [{"cost": -1}, {"cost": float("nan")}, {"input_tokens": "9"}])
def test_a_figure_that_would_spoil_the_bill_is_refused(figures):
    with pytest.raises(LongTaskError, match="must be"):
        report_usage(**figures)
