"""A resumed run is the same agent's, and is neither better nor worse for having been cut."""

import json
import os
import random
import shutil
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import pytest
from command import refusal, run

from longtask.agents import make_agent
from longtask.analysis import hazard
from longtask.cli import main
from longtask.core.records import make_table
from longtask.core.runs import RunFolder
from longtask.runner import plan
from longtask.runner.config import EnvConfig
from longtask.runner.driver import drive, fetch
from longtask.runner.engines import INLINE, Engine, open_engine
from longtask.runner.eval_run import run_eval
from longtask.runner.played import Played
from longtask.runner.shards import Shard
from longtask.runner.sources import AgentSource
from longtask.runner.store import Store
from longtask.runner.worker import Hung
from longtask.suites.bench.competitors import enter
from longtask.suites.bench.run import run_bench

pytestmark = pytest.mark.usefixtures("home")
HERE = __name__
FIXTURES = Path(__file__).parents[1] / "fixtures"

STAIRS = '''
import os, time
import gymnasium as gym
from longtask.agents import ModelError

WEATHER = os.environ  # It stands for what no digest can see.

class Stairs(gym.Env):
    """Shows its step and a number from its seed. Any action but "up" is a fall."""
    observation_space = action_space = gym.spaces.Text(20, min_length=0)
    def __init__(self, length=6):
        self.length = length
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.done, self.name = 0, seed % 4
        return f"{self.name}x0", {"task_length": self.length, "progress": 0}
    def step(self, action):
        self.done += action == "up"
        info = {"task_length": self.length, "progress": self.done}
        over = action != "up" or self.done == self.length
        if over:
            info["is_success"] = action == "up"
        return f"{self.name}x{self.done}", 0.0, over, False, info

gym.register("Stairs-v0", Stairs)

class Climber:
    """In one episode in four, it does ``trouble`` at the fourth step."""
    reads_text = True
    def __init__(self, trouble="none"):
        self.trouble = trouble
    def predict(self, seen, *_):
        trouble = WEATHER.get("TROUBLE", self.trouble)
        if seen == "1x3" and trouble != "none":
            {"hang": lambda: time.sleep(60), "die": lambda: os._exit(3), "bug": lambda: {}[0]}.get(
                trouble, self.throw)()
        return WEATHER.get("ACTION", "up"), None
    def throw(self):
        raise {"outage": ConnectionError, "interrupt": KeyboardInterrupt}[WEATHER["TROUBLE"]]()
'''
ON_STAIRS = ["eval", "--env", "stairs:Stairs-v0", "--episodes", "8", "--out", "e", "--resume"]


@pytest.fixture
def stairs(monkeypatch):
    Path("stairs.py").write_text(STAIRS)
    monkeypatch.setattr("gymnasium.envs.registration.logger.warn", lambda *_: None)


def records_in(folder):
    return RunFolder.open(folder).records().to_pandas()


def drop_last_part(folder):
    max(Path(folder, "episodes").iterdir()).unlink()


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("mine:Agent:weights=w.npy", "w.npy"),
        ("ensemble:of=mine:Agent:weights=w.npy", "w.npy"),
        ("mine:Agent:weights=w", "w.npy"),
        ("mine:Agent:weights=model", "model/layer.npy"),
        ("mine:Agent:weights=prompt.txt", "prompt.txt"),
        ("mine:Agent", "default.npy"),
    ],
)
def test_a_resume_refuses_changed_weights(name, file, capsys):
    Path("mine.py").write_text(
        "from longtask.agents import make_agent\n"
        "def Agent(env, weights='default.npy'):\n    return make_agent('hasty', env)\n"
    )
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_text("early")
    command = ["eval", "--agent", name, "--episodes", 5, "--out", "e", "--resume"]
    assert run(capsys, *command) == run(capsys, *command)
    before = AgentSource.pack(name)
    Path(file).write_text("later")
    assert f"{file} changed since" in refusal(capsys, *command)
    if file.endswith(".npy"):
        with pytest.raises(ValueError, match="changed since the run began"):
            before.load(EnvConfig())


def test_a_log_that_the_agent_writes_is_no_part_of_it():
    Path("calls.txt").touch()
    assert "calls.txt" not in AgentSource.pack("mine:Agent:log_file=calls.txt").fingerprints


def test_an_installed_agent_or_env_has_a_digest_too():
    config = EnvConfig("minigrid:MiniGrid-Empty-5x5-v0", success="info:solved")
    assert list(AgentSource.pack("random", [config]).fingerprints) == ["the package minigrid"]


def by_environment(env):
    return make_agent(dict(os.environ)["NAME"], env)  # In a way that no digest sees.


class Unseeded:
    """Its luck is beyond any seed's reach."""

    def __init__(self, env, rate):
        self.inner, self.rate = make_agent("thinker", env), rate

    def predict(self, observation, *_):
        actions, _ = self.inner.predict(observation)
        return np.where(np.random.default_rng().random(len(actions)) < self.rate, 0, actions), None


@pytest.mark.parametrize("names", [("thinker", "hasty"), ("hasty:fumble=0.1", "hasty:fumble=0.3")])
def test_a_resume_refuses_an_agent_that_acts_otherwise(names, monkeypatch, capsys):
    monkeypatch.setattr(plan, "BATCH_SHARD", 50)
    agent = f"{HERE}:by_environment"
    command = ["eval", "--agent", agent, "--episodes", 100, "--length", 8, "--out", "e", "--resume"]
    monkeypatch.setenv("NAME", names[0])
    whole = run(capsys, *command)
    drop_last_part("e")
    monkeypatch.setenv("NAME", names[1])
    assert "acts otherwise" in refusal(capsys, *command)
    assert len(records_in("e")) == 50
    monkeypatch.setenv("NAME", names[0])
    assert run(capsys, *command) == whole


def test_bench_refuses_an_agent_that_acts_otherwise(monkeypatch):
    def bench():
        agents = enter([f"{HERE}:by_environment"])
        run_bench(agents, ["reasoning"], INLINE, Path("b"), quick=True, resume=True)

    monkeypatch.setenv("NAME", "hasty")
    bench()
    drop_last_part("b")
    monkeypatch.setenv("NAME", "thinker")
    with pytest.raises(ValueError, match="acts otherwise"):
        bench()


def test_an_agent_with_luck_of_its_own_resumes(monkeypatch, capsys):
    monkeypatch.setattr(plan, "BATCH_SHARD", 50)
    agent = f"{HERE}:Unseeded:rate=0.05"
    command = ["eval", "--agent", agent, "--episodes", 100, "--length", 8, "--out", "e", "--resume"]
    run(capsys, *command)
    drop_last_part("e")
    run(capsys, *command)
    assert len(records_in("e")) == 100


@pytest.mark.parametrize(
    ("folder", "flags"),
    [
        ("format-1/eval-batch", "--agent thrifty --env LongTaskCareer-v0 --episodes 10"),
        (
            "format-2/eval-memory",
            "--agent solver:window=4 --env LongTaskMemoryEasy-v0 --episodes 20",
        ),
        (
            "format-2/eval-text",
            "--agent fallible:error_rate=0.3 --env LongTaskAssistant-v1 --length 2 --episodes 2",
        ),
    ],
)
def test_a_stored_run_of_an_earlier_format_resumes(folder, flags, capsys):
    shutil.copytree(FIXTURES / folder, "e")
    stored = records_in("e")
    drop_last_part("e")
    run(capsys, "eval", *flags.split(), "--out", "e", "--resume")
    columns = ["seed", "success", "progress", "actions"]
    assert records_in("e")[columns].equals(stored[columns])


def test_a_stored_run_on_an_outside_env_keeps_its_wide_seeds(capsys, monkeypatch):
    monkeypatch.setattr(plan, "SINGLES_SHARD", 4)
    command = ["eval", "--agent", "random", "--env", "CartPole-v1", "--success", "survived"]
    command += ["--episodes", 8, "--out", "e", "--resume"]
    with monkeypatch.context() as earlier:
        earlier.setattr("longtask.core.records.FORMAT_VERSION", 2)
        earlier.setattr("longtask.runner.store.Store.read", lambda *_: None)
        earlier.setattr("longtask.runner.eval_run._Evaluation._summarise", lambda self: {})
        run_eval("random", EnvConfig("CartPole-v1", success="survived"), episodes=8, out=Path("e"))
    drop_last_part("e")
    run(capsys, *command)
    assert list(records_in("e").seed) == list(range(2**40, 2**40 + 8))


def test_a_stored_run_on_a_removed_env_opens_and_does_not_resume(capsys):
    shutil.copytree(FIXTURES / "format-1/eval-text", "e")
    flags = "--agent fallible:error_rate=0.3 --env LongTaskAssistant-v1 --length 1 --out e --resume"
    assert "LongTaskAssistant-v0 against" in refusal(capsys, "eval", *flags.split())
    assert len(records_in("e")) == 20


def one_try(luck, outages, rate=0.1, length=12):
    """The columns of a task whose steps fail at ``rate``, and of which 8% meet an outage."""
    for step in range(length):
        if outages and outages.random() < 0.08:
            return {"success": None, "progress": step, "cause": "error", "actions": step}
        if luck.random() < rate:
            return {"success": False, "progress": step, "cause": "slip", "actions": step + 1}
    return {"success": True, "progress": length, "cause": "success", "actions": length}


def keep_tries(store, tries):
    columns = {name: [row[name] for row in tries.values()] for name in next(iter(tries.values()))}
    records = make_table(columns | {"seed": list(tries), "length": [12] * len(tries)})
    return store.keep("episodes/0", Played(records))


@pytest.mark.parametrize("has_own_luck", [True, False])
@pytest.mark.parametrize("outages_go_on", [True, False])
def test_playing_cut_tasks_again_leaves_the_hazard_as_it_is(has_own_luck, outages_go_on):
    """Plain replacement would give 0.13 for an agent with luck of its own."""
    outages, fresh = random.Random(0), random.Random(1)
    store, seeds = Store(), range(6000)
    for number in range(4):
        down = outages if number == 0 or outages_go_on else None
        tries = {x: one_try(fresh if has_own_luck else random.Random(x), down) for x in seeds}
        keep_tries(store, tries)
        seeds = sorted(set(seeds) - store.scored("episodes/0"))
        if not seeds:
            break
    records = store.read("episodes/0").to_pandas()
    found = hazard(records)
    assert len(records) == 6000 and found.low < 0.1 < found.high < 0.106
    if not (has_own_luck or outages_go_on):
        uncut = [one_try(random.Random(seed), None)["progress"] for seed in range(6000)]
        assert list(records.progress) == uncut


def test_where_nothing_counts_steps_a_new_try_must_outlast_the_cut():
    store = Store()
    keep_tries(store, {7: {"success": None, "cause": "error", "actions": 5}})
    assert keep_tries(store, {7: {"success": True, "cause": "success", "actions": 3}}) == {7}
    assert not keep_tries(store, {7: {"success": False, "cause": "failure", "actions": 6}})
    assert store.read("episodes/0")["success"].to_pylist() == [False]


def test_a_task_of_a_career_keeps_its_first_outcome():
    store = Store()
    for outcomes in ([True, None, None], [False, False, None], [None, None, None]):
        causes = [{True: "success", False: "slip", None: "error"}[x] for x in outcomes]
        columns = {"seed": [7] * 3, "position": [0, 1, 2], "length": [1] * 3}
        records = make_table(columns | {"success": outcomes, "cause": causes})
        store.keep("episodes/0", Played(records, error="down"))
    assert store.read("episodes/0")["success"].to_pylist() == [True, False, None]


@pytest.mark.parametrize("is_killed", [False, True])
def test_an_interrupted_episode_keeps_the_steps_that_it_survived(
    is_killed, stairs, monkeypatch, capsys
):
    command = [*ON_STAIRS, "--agent", "stairs:Climber"]
    with monkeypatch.context() as first:
        first.setenv("TROUBLE", "interrupt")
        if is_killed:
            first.setattr("longtask.runner.in_play._SAVE_SECONDS", -1)
            first.setattr("longtask.runner.driver._Driver.keep_interrupted", lambda self: None)
        assert main(command) == 130
    assert Path("e/in-play.json").exists() == is_killed
    monkeypatch.setenv("ACTION", "fall")
    run(capsys, *command)
    records = records_in("e")
    assert list(records.progress) == [6, 3, 0, 0, 0, 0, 0, 0] and records.cause[1] == "error"
    monkeypatch.delenv("ACTION")
    run(capsys, *command)
    assert list(records_in("e").progress[:3]) == [6, 6, 0]
    assert len(Path("e/other-tries/000000.jsonl").read_text().splitlines()) == 10
    assert not Path("e/in-play.json").exists()


def test_resuming_does_not_forgive_the_crash_that_ended_a_run(stairs, monkeypatch, capsys):
    command = [*ON_STAIRS, "--agent", "stairs:Climber", "--json"]
    monkeypatch.setenv("TROUBLE", "bug")
    assert "KeyError" in refusal(capsys, *command)
    monkeypatch.delenv("TROUBLE")
    assert json.loads(run(capsys, *command))["causes"] == {"crash": 1}


@pytest.mark.parametrize(("trouble", "cause"), [("hang", "hang"), ("die", "crash")])
def test_a_task_in_which_the_agent_hangs_or_dies_fails_there(trouble, cause, stairs):
    with open_engine(workers=1) as engine:
        name, config = f"stairs:Climber:trouble={trouble}", EnvConfig("stairs:Stairs-v0")
        found = run_eval(name, config, engine, episodes=3, timeout=0.5, out=Path("e"))
    assert found["causes"] == {cause: 1} and list(records_in("e").progress) == [6, 3, 6]


@pytest.mark.parametrize(("trouble", "cause"), [("bug", "crash"), ("outage", "error")])
def test_in_a_suite_an_agents_own_exception_fails_its_task(
    trouble, cause, stairs, monkeypatch, caplog
):
    monkeypatch.setenv("TROUBLE", trouble)
    source, config = AgentSource.pack("stairs:Climber"), EnvConfig("stairs:Stairs-v0")
    shard = Shard("episodes/0", {"agent": "a"}, source, config, 0, range(3))
    records = drive({0: fetch([shard])}, INLINE, Store())[0]
    assert list(records.cause) == ["success", cause, "success"]
    assert list(records.progress) == [6, 3, 6]
    assert ("KeyError" if cause == "crash" else "ConnectionError") in caplog.text


def test_no_figure_is_given_beside_a_shard_that_the_agent_lost(monkeypatch):
    def submit(function, source, *arguments, listener=None):
        if listener is None or arguments[0].episodes[0] == 0:
            return INLINE.submit(function, source, *arguments, listener=listener)
        job = Future()
        job.set_exception(Hung("it hung"))
        return job

    monkeypatch.setattr(plan, "BATCH_SHARD", 5)
    with pytest.raises(ValueError, match=r"lost to the agent \(it hung\)"):
        run_eval("hasty", EnvConfig(), Engine(submit, 1), episodes=10)
