"""Other people's agents run as they are, or are refused with the cause."""

import asyncio
import json
import shutil
import time
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from coin import Coin, survived
from command import contents, refusal, run

from longtask.agents import Ensemble, make_agent, report_usage
from longtask.core.errors import LongTaskError
from longtask.core.runs import RunFolder
from longtask.runner.config import EnvConfig
from longtask.runner.driver import drive, fetch
from longtask.runner.engines import open_engine
from longtask.runner.shards import Shard
from longtask.runner.sources import AgentSource
from longtask.runner.store import Store
from longtask.train import evaluate

pytestmark = pytest.mark.usefixtures("home")
HERE = __name__
WRITE_REPORT = Store.write_report


class NotANumber:
    def predict(self, observation, *_):
        return np.full((len(observation), 1), np.nan), None


def test_nan_never_survives():
    with pytest.raises(LongTaskError, match="NaN"):
        survived("Pendulum-v1", NotANumber(), episodes=2)


def test_an_ensemble_votes_on_whole_actions():
    class Turns:
        votes = iter([[[0, 1], [1, 1]], [[1, 0], [1, 1]], [[1, 0], [0, 0]]])

        def predict(self, *_):
            return np.array(next(self.votes)), None

    assert Ensemble(Turns(), 3).predict(None)[0].tolist() == [[1, 0], [1, 1]]


class KeepsOwnMemory:
    def __init__(self, env):
        self.inner, self.memory = make_agent("solver", env), None

    def predict(self, observation, state, episode_start, deterministic):
        actions, self.memory = self.inner.predict(observation, self.memory, episode_start)
        return actions, None


def test_rows_keep_their_places_for_an_agent_with_memory_on_itself():
    options = {"env": "LongTaskMemoryEasy-v0", "episodes": 50, "length": (4, 32)}
    own, stated = evaluate(f"{HERE}:KeepsOwnMemory", **options), evaluate("solver", **options)
    assert list(own.actions) == list(stated.actions) and own.success.all()


@pytest.mark.parametrize("for_each_row", [True, False])
def test_under_measured_latency_an_episode_pays_for_its_own_decision(for_each_row, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("longtask.wrappers.conditions.perf_counter", lambda: now[0])
    inner = make_agent("thinker", gym.make("LongTask-v0"))

    class Slow:
        def predict(self, observation, *_):
            now[0] += 2 * (len(observation) if for_each_row else 1)
            return inner.predict(observation)

    measured, fixed = (
        evaluate(agent, episodes=6, length=2, latency=latency)
        for agent, latency in ((Slow(), "measured"), (inner, 2))
    )
    assert list(measured.world_seconds) == list(fixed.world_seconds)


class Awaits:
    def __init__(self, env):
        self.inner = make_agent("thinker", env)

    async def predict(self, observation, *_):
        await asyncio.sleep(0)
        return self.inner.predict(observation)


async def awaits(env):
    return Awaits(env)


@pytest.mark.parametrize("name", [f"{HERE}:Awaits", f"{HERE}:awaits", f"ensemble:of={HERE}:awaits"])
def test_an_async_agent_is_awaited(name):
    options = {"episodes": 5, "length": 3}
    assert evaluate(name, **options).answer.equals(evaluate("thinker", **options).answer)


class Spends:
    reads_text = True

    def predict(self, *_):
        return None, None


class Reports(Spends):
    reports_usage = True

    def predict(self, *_):
        report_usage(cost=0.25)
        return None, None


class ReportsInBatch:
    reports_usage = True

    def predict(self, observation, *_):
        report_usage(cost=0.25)
        return np.zeros(len(observation), int), None


@pytest.mark.parametrize("agent", ["Spends", "ReportsInBatch"])
def test_a_budget_that_cannot_be_held_is_refused(agent, capsys):
    flags = "--agent", f"{HERE}:{agent}", "--length", 1, "--episodes", 2, "--out", "e"
    assert "budget can't be held" in refusal(capsys, "eval", *flags, "--budget", 5)
    assert not Path("e").exists()
    run(capsys, "eval", *flags)


def test_reported_usage_is_billed_and_held_to_the_budget(capsys):
    flags = "--length", 1, "--json", "--agent"
    found = json.loads(run(capsys, "eval", *flags, f"{HERE}:Reports", "--budget", 5))
    assert 0 < found["usage"]["cost"] <= 5 and found["unplayed"] > 0
    found = json.loads(run(capsys, "eval", *flags, f"{HERE}:ReportsInBatch", "--episodes", 2))
    assert found["usage"]["cost"] == found["usage"]["calls"] / 4 > 0


def keyed(env, api_key, fails=False):
    if fails:
        raise PermissionError(f"bad key {api_key}")
    return make_agent("random", env)


def test_a_secret_in_a_setting_reaches_no_file_or_message(register, capsys, monkeypatch):
    monkeypatch.setattr(Store, "write_report", WRITE_REPORT)
    keys = "agents-Key-123", "envs-Key-456"
    agent = f"{HERE}:keyed:api_key={keys[0]}"
    flags = ["eval", "--env", register(Coin), "--success", "survived", "--episodes", 4]
    flags += ["--set", f"api_key={keys[1]}", "--set", "max_episode_steps=9", "--out", "file:1"]
    shown = [
        run(capsys, *flags, "--agent", agent, "--json"),
        run(capsys, *flags, "--agent", agent.replace("123", "789"), "--resume"),  # A new key.
        refusal(capsys, *flags, "--agent", agent, "--resume", "--seed", 1),
        refusal(capsys, *flags, "--agent", f"{agent},fails=true"),
        refusal(capsys, *flags, "--agent", agent, "--set", "poles=2"),
        RunFolder.open("file:1").records().to_pandas().to_csv(),
        survived("Own-v0", agent, episodes=2, api_key=keys[1]).to_csv(),
        str(contents("file:1")),
    ]
    assert "api_key=[api_key]" in shown[0] and Path("file:1/report.html").exists()
    assert not [text for text in shown for key in keys if key in text]


def test_evaluations_are_one_agents_unless_more_than_the_episodes_differ(capsys):
    def identity(*flags, agent="mine:A"):
        folder = f"e{time.monotonic_ns()}"
        run(capsys, "eval", "--agent", agent, "--episodes", 2, "--out", folder, *flags)
        return RunFolder.open(folder).identity()

    Path("mine.py").write_text(f"from {HERE} import Awaits as A")
    first = identity("--length", 2)
    assert first == identity("--length", 3, "--seed", 1) != identity("--noise", "low")
    Path("mine.py").write_text(f"from {HERE} import awaits as A")
    assert first != identity("--length", 2)


class Leans:
    def __init__(self, weights):
        self.weights, self.calls = np.array(weights), 0

    def predict(self, observation, *_):
        self.calls += 1
        return (observation @ self.weights > 0).astype(int), None


def test_two_objects_of_one_class_are_two_agents():
    def identity(agent, **options):
        return survived("CartPole-v1", agent, episodes=2, **options).identity[0]

    good, bad = Leans([0, 0, 1, 1]), Leans([0, 0, -1, -1])
    first = identity(good)
    assert first == identity(good, seed=1) == identity(Leans([0, 0, 1, 1]))
    assert identity(bad) != first != identity(good, noise="low")
    good.weights[0] = 1
    assert identity(good) != first


def test_an_agent_may_be_named_by_its_file():
    for folder, lead in (("a", 0), ("b", 7)):
        Path(folder).mkdir()
        Path(folder, "lead.py").write_text(f"LEAD = {lead}")
        Path(folder, "my-agent.py").write_text(
            "from lead import LEAD\nfrom longtask.agents import make_agent\n"
            "def Agent(env, more=0):\n    return make_agent(f'thinker:lead={LEAD + more}', env)"
        )
    for name, lead in (("a/my-agent.py:Agent", 0), ("./b/my-agent.py:Agent:more=1", 8)):
        records = evaluate(name, episodes=5, length=4)
        assert records.thoughts.equals(
            evaluate(f"thinker:lead={lead}", episodes=5, length=4).thoughts
        )
        assert "/lead.py" in records.identity[0]


def test_a_node_with_no_shared_disk_finds_the_files_that_were_named():
    Path("kit").mkdir()
    Path("kit/rule.py").write_text("def short(rewards, *_):\n    return len(rewards) < 20")
    Path("kit/part.py").write_text("NAME = 'random'")
    Path("kit/agent.py").write_text(
        "from part import NAME\nfrom longtask.agents import make_agent\n"
        "def Agent(env):\n    return make_agent(NAME, env)"
    )
    config = EnvConfig("CartPole-v1", success="kit/rule.py:short")
    source = replace(AgentSource.pack("kit/agent.py:Agent", [config]), remote=True)
    config.check_for_evaluation()  # As a command does before it sends any job.
    shutil.rmtree("kit")
    with open_engine(workers=1) as engine:
        found = drive({0: fetch([Shard("a", {}, source, config, 0, range(9))])}, engine, Store())[0]
    assert list(found.success) == list(found.actions < 20)
