"""Other people's envs and agents run as they are, or are refused with the cause."""

import asyncio
import json
import random
import shutil
import time
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from command import contents, refusal, run
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from longtask.agents import Ensemble, make_agent, report_usage
from longtask.analysis import hazard
from longtask.cli import build_parser
from longtask.core.errors import LongTaskError
from longtask.core.runs import RunFolder
from longtask.core.seeds import benchmark_seed, evaluation_seed, narrow_seed, training_seed
from longtask.runner.actions import check_actions
from longtask.runner.config import EnvConfig
from longtask.runner.driver import drive, fetch
from longtask.runner.engines import open_engine
from longtask.runner.shards import Shard
from longtask.runner.sources import AgentSource
from longtask.runner.store import Store
from longtask.train import evaluate

pytestmark = pytest.mark.usefixtures("home")
HERE = __name__
FIXTURES = Path(__file__).parents[1] / "fixtures"
WRITE_REPORT = Store.write_report


class Coin(gym.Env):
    """Each step is the last with a chance of 0.1. Subclasses differ in where that comes from."""

    observation_space = action_space = spaces.Discrete(2)
    chance = 0.1

    def __init__(self, api_key=None):
        self.api_key = api_key

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def draw(self):
        return self.np_random.random()

    def step(self, action):
        return 0, 1.0, bool(self.draw() < self.chance), False, {}


class SeedsNumpy(Coin):
    def reset(self, *, seed=None, options=None):
        np.random.seed(seed)
        return 0, {}

    def draw(self):
        return np.random.random()


class CutsSeed(Coin):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed % 2**32)


class IgnoresSeed(Coin):
    def __init__(self):
        self.rng = np.random.default_rng()

    def draw(self):
        return self.rng.random()


class OddInfo(Coin):
    def step(self, action):
        observation, _, *flags, _ = super().step(action)
        return observation, np.ones(1), *flags, {"near": np.zeros(self.np_random.integers(5))}


class SeededOnce(IgnoresSeed):
    chance = 1e-4  # Too rare to show in a few episodes.

    def __init__(self):
        self.rng = np.random.default_rng(0)


class SeededOnceGlobally(Coin):
    def __init__(self):
        random.seed(0)

    def draw(self):
        return random.random()


class WalksAList(Coin):
    def __init__(self):
        self.episode = 0

    def reset(self, *, seed=None, options=None):
        self.episode += 1
        return self.episode % 2, {}


def survived(env_id, agent="random", **options):
    return evaluate(agent, env_id, success="survived", max_episode_steps=30, **options)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [SeedsNumpy, CutsSeed, IgnoresSeed, OddInfo])
def test_an_outside_env_gives_its_hazard_on_other_episodes_in_each_block(kind, register):
    first, second = (survived(register(kind), episodes=300, seed=seed) for seed in (0, 1))
    assert hazard(first).hazard == pytest.approx(0.1, abs=0.03)
    assert list(first.progress) != list(second.progress)
    assert not set(first.seed) & set(second.seed) and 2**30 <= first.seed.min() < 2**31


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(0, 2**20 - 1001), st.integers(1, 1000), st.integers(0, 300))
def test_narrow_seeds_keep_training_blocks_and_tests_apart(block, step, segment):
    training = narrow_seed(training_seed(block, segment))
    evaluation, test = narrow_seed(evaluation_seed(block)), narrow_seed(benchmark_seed(block))
    assert training + 4096 <= 2**30 <= evaluation < test - 10**8 and test + 10**8 < 2**31
    assert abs(narrow_seed(evaluation_seed(block + step)) - evaluation) >= 100_000


@pytest.mark.parametrize("kind", [SeededOnce, SeededOnceGlobally, WalksAList])
def test_an_env_that_seeds_itself_once_is_refused(kind, register):
    state = random.getstate()
    with pytest.raises(LongTaskError, match="seeds itself once"):
        survived(register(kind))
    assert kind is SeededOnceGlobally or random.getstate() == state


BOX = spaces.Box(-1, 1, (2,))
NESTED = spaces.Dict(move=BOX, rest=spaces.Tuple([spaces.Discrete(3, start=1), BOX]))


@pytest.mark.parametrize(
    ("space", "good", "bad"),
    [
        (BOX, [[1.0, -1]], [[np.nan, 0]]),
        (BOX, [[1.1, -9]], [[0, 0, 0]]),
        (spaces.Box(0, 0.1, (1,)), [[0.1]], [0.1]),
        (spaces.Box(-np.inf, np.inf, (1,)), [[1e9]], [[np.inf]]),
        (spaces.Discrete(3, start=1), [3], [0]),
        (spaces.Discrete(3), [2], [1.5]),
        (spaces.Discrete(3), [2], [None]),
        (spaces.MultiDiscrete([[2, 3]]), [[[1, 2]]], [[[2, 2]]]),
        (spaces.MultiBinary(2), [[1.0, 0.0]], [[0.5, 0]]),
        (spaces.Text(3), ("ab",), ("abcd",)),
        (
            NESTED,
            {"move": [[0, 0]], "rest": ([1], [[0, 0]])},
            {"move": [[0, 0]], "rest": ([1], [[0, np.nan]])},
        ),
        (NESTED, {"move": [[0, 0]], "rest": ([1], [[0, 0]])}, {"move": [[0, 0]]}),
    ],
)
def test_an_action_that_no_env_can_take_is_refused(space, good, bad):
    check_actions(good, space, 1)
    with pytest.raises(LongTaskError, match="don't fit the env"):
        check_actions(bad, space, 1)


class NotANumber:
    def predict(self, observation, *_):
        return np.full((len(observation), 1), np.nan), None


def test_nan_never_survives():
    with pytest.raises(LongTaskError, match="NaN"):
        survived("Pendulum-v1", NotANumber(), episodes=2)


class Nested(Coin):
    observation_space = action_space = NESTED

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return NESTED.sample(), {}

    def step(self, action):
        assert action in NESTED
        return action, *super().step(0)[1:]


def test_dict_and_tuple_spaces_are_played(register):
    assert survived(register(Nested), episodes=40).success.count() == 40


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


def trained_run(**world):
    shutil.copytree(FIXTURES / "format-2/fast-ppo", "run")
    folder = RunFolder.open("run")
    folder.settings["world"] |= world
    folder.update()
    return folder


def test_a_run_folder_plays_the_env_that_it_trained_on(capsys):
    trained_run(env="LongTaskCalm-v0", noise="low")

    def played(*flags):
        flags = "eval", "--agent", "run", "--episodes", 3, *flags
        found = json.loads(run(capsys, *flags, "--json"))
        assert found["env"] in run(capsys, *flags)
        return found["env"], found["length"], found["world"]["noise"]

    assert played() == ("LongTaskCalm-v0", 2, "low")
    assert played("--length", "3..5") == ("LongTaskCalm-v0", [3, 5], "low")
    assert played("--env", "LongTask-v0", "--length", 1) == ("LongTask-v0", 1, None)
    assert set(evaluate(Path("run"), episodes=2).env) == {"LongTaskCalm-v0"}


@pytest.mark.parametrize("module", ["theirs", "run/../theirs.py"])
def test_a_module_that_only_the_folder_names_needs_trust(module, capsys):
    Path("theirs.py").write_text("open('imported', 'w').close()")
    trained_run(env=f"{module}:LongTask-v0")
    command = "eval", "--agent", "ensemble:of=run", "--episodes", 2
    assert "add --trust" in refusal(capsys, *command)
    with pytest.raises(LongTaskError, match="trust=True"):
        evaluate("run")
    run(capsys, *command, "--env", "LongTask-v0", "--length", 1)
    assert not Path("imported").exists()
    run(capsys, *command, "--trust")
    assert Path("imported").exists()


def test_an_unfinished_training_is_named_so(capsys):
    folder = trained_run()
    finished = folder.identity(across_seeds=True)
    for part in sorted(folder.episodes.iterdir())[1:]:
        part.unlink()
    assert folder.identity(across_seeds=True) != finished
    printed = run(capsys, "eval", "--agent", "run", "--episodes", 2, "--out", "e")
    assert "run (unfinished: 0 of 2,048 steps)" in printed
    assert "unfinished" in RunFolder.open("e").records()["agent"][0].as_py()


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


@pytest.mark.parametrize(
    ("flags", "message", "mended"),
    [
        ("--length 1,500", "Write 1500, or 1..500", "--length 1..500"),
        ("--set max_episode_steps=1,000", "as 1000", "--set max_episode_steps=1000"),
        ("--set gap=1 --set gap=2", "gap is given twice", "--set gap=2"),
        ("--seed 0 --seed 1", "--seed is given twice", "--seed 1"),
        ("--noise low --noise high", "--noise is given twice", "--noise low --noise low"),
        ("--noise 0.1", "--noise action_failure=0.1,corruption=0.02", "--noise action_failure=0.1"),
        ("--noise slip=0.1", "action_failure", "--noise action_failure=0.1,corruption=0.02"),
        (
            "--env CartPole-v1 --success survived --set deadline_steps=9",
            "Add --deadline 1",
            "--env CartPole-v1 --success survived --set deadline_steps=9 --deadline 1",
        ),
        (
            "--env CartPole-v1 --success survived --set seconds_per_step=2",
            "Add --latency",
            "--env CartPole-v1 --success survived --set seconds_per_step=2 --latency 3",
        ),
    ],
)
def test_an_unclear_flag_is_refused_with_advice_that_works(flags, message, mended, capsys):
    command = "eval", "--agent", "random", "--episodes", 2
    assert message in refusal(capsys, *command, *flags.split())
    run(capsys, *command, *mended.split())


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        ("runs/gone", "no such folder: runs/gone"),
        ("gone", "no such folder"),
        ("gone.py:Agent", "no such file: gone.py"),
        ("mine.py", "as in mine.py:Agent"),
        ("thinker:lead=1,lead=2", "lead is given twice"),
    ],
)
def test_an_agent_that_is_not_found_gets_the_reason(agent, message, capsys):
    assert message in refusal(capsys, "eval", "--agent", agent)


def test_advice_can_be_followed_into_the_same_folder(capsys):
    command = "eval", "--agent", "random", "--env", "CartPole-v1", "--episodes", 2, "--out", "e"
    assert "--success survived" in refusal(capsys, *command)
    run(capsys, *command, "--success", "survived")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("method", "message"),
    [
        ({"reset": lambda self: (0, {})}, "seed and options"),
        ({"reset": lambda self, seed=None, options=None: 0}, r"\(observation, info\)"),
        ({"step": lambda self, action: (0, 1.0, True, {})}, "terminated, truncated"),
        ({"step": lambda self, action: ([0, 1], 1.0, False, False, {})}, "observations don't fit"),
    ],
)
def test_an_env_that_is_not_gymnasiums_is_told_the_clause(method, message, register):
    broken = register(type("Broken", (Coin,), method), disable_env_checker=True)
    with pytest.raises(LongTaskError, match=f'clause "spaces".*{message}'):
        survived(broken, episodes=2)


def test_several_seeds_add_up_where_a_command_takes_several():
    assert build_parser().parse_args(["train", "--seed", "0", "--seed", "1", "2"]).seed == [0, 1, 2]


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
