"""Shards, episodes, copies of an env and runs share nothing that would bend a figure."""

import asyncio
import random
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from command import refusal
from gymnasium import spaces

from longtask import check_env
from longtask.agents import Ensemble
from longtask.agents.protocol import seed_agent
from longtask.agents.react.billing import Bill
from longtask.core.errors import LongTaskError
from longtask.integrations.frameworks import config_of
from longtask.runner.config import EnvConfig
from longtask.runner.shards import PLAYED, Shard
from longtask.runner.sources import AgentSource, Live
from longtask.runner.text.copies import copy_for_episode
from longtask.train import evaluate

pytestmark = pytest.mark.usefixtures("home")
HERE = __name__
MODULE_LUCK = random.Random(1)


class Parrot(gym.Env):
    """Say each number back."""

    observation_space = action_space = spaces.Text(9, min_length=0)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.done = 0
        return self.ask(), {}

    def ask(self):
        self.number = str(self.np_random.integers(10**6))
        return self.number

    def is_right(self, action):
        return action == self.number

    def step(self, action):
        right = self.is_right(action)
        self.done += right
        if right and self.done < 10:
            return self.ask(), 0.0, False, False, {}
        return "", 0.0, True, False, {"is_success": right, "progress": self.done, "task_length": 10}


class Slips:
    reads_text = True

    def __init__(self, concurrency=1):
        self.concurrency = concurrency
        self.luck = random.Random(1)

    def predict(self, seen, *_):
        return "" if self.luck.random() < 0.2 else seen, None


def progress_in(source, config, episodes):
    played = []
    shard = Shard("part", {}, source, config, 100, episodes, strict=True)
    shard.play(source, Bill(), lambda kind, message: kind == PLAYED and played.append(message))
    rows = sorted((x.records["seed"][0].as_py(), x.records["progress"][0].as_py()) for x in played)
    return [progress for _, progress in rows]


def test_an_agent_that_seeds_itself_has_new_luck_in_each_shard_wherever_it_plays(register):
    config = EnvConfig(register(Parrot))
    remade = AgentSource(f"{HERE}:Slips")
    first, second = (progress_in(remade, config, range(start, start + 16)) for start in (0, 16))
    assert first != second

    agent = Slips(concurrency=4)
    assert progress_in(Live(agent), config, range(32)) == first + second
    assert agent.luck.getstate() == random.Random(1).getstate(), "the user may draw from it too"


def test_every_kind_of_generator_that_an_agent_holds_is_reseeded():
    torch = pytest.importorskip("torch")

    class Holder:
        of_class = np.random.default_rng(0)

        def __init__(self):
            self.parts = {"old": [np.random.RandomState(0)], "slips": Slips()}
            self.torch = torch.Generator().manual_seed(0)
            self.space = spaces.Dict(choice=spaces.Discrete(2**40), seed=0)

        def predict(self):
            return [
                *(self.of_class.random(), MODULE_LUCK.random(), self.parts["old"][0].rand()),
                *(self.parts["slips"].luck.random(), self.space.sample()["choice"]),
                *(torch.rand(1, generator=self.torch).item(), torch.rand(1).item()),
            ]

    def draws(seed):
        torch.manual_seed(0)
        agent = Holder()
        AgentSource.seed_globals(seed)
        seed_agent(agent, seed)
        return np.array(agent.predict())

    assert all(draws(1) == draws(1)) and all(draws(1) != draws(2))


class Notes:
    def __init__(self):
        self.lines = []


class Remembers:
    reads_text = True
    concurrency = 4
    of_class = []

    def __init__(self):
        self.history = []
        self.parts = {"notes": Notes()}

    async def predict(self, seen, state, episode_start, deterministic):
        lists = self.history, self.parts["notes"].lines, self.of_class
        for lines in lists:
            if episode_start[0]:
                lines.clear()
            lines.append(seen)
        await asyncio.sleep(0.001)
        return seen if all(lines[-1] == seen for lines in lists) else "", None


def test_episodes_that_run_at_once_have_their_own_history(register):
    assert evaluate(Remembers(), register(Parrot), episodes=12).success.all()


def test_episodes_share_clients_and_what_has_a_lock():
    agent = Remembers()
    agent.client = subprocess.CompletedProcess([], 0)
    agent.limiter = Notes()
    agent.limiter.lock = threading.Lock()
    inner = copy_for_episode(Ensemble(agent)).agent
    assert inner.client is agent.client and inner.limiter is agent.limiter
    assert inner.history is not agent.history


class Walk(gym.Env):
    """Ten steps of the action 1, counted by a simulator."""

    observation_space = action_space = spaces.Discrete(2)

    def __init__(self):
        self.simulator = {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.done = self.simulator["time"] = 0
        return 0, {}

    def step(self, action):
        self.done += 1
        self.simulator["time"] += 1
        fine = bool(action == 1 and self.simulator["time"] == self.done)
        over = self.done == 10 or not fine
        return 0, 0.0, over, False, {"is_success": fine} if over else {}


class SharedWalk(Walk):
    simulator = {}

    def __init__(self):
        pass


class HiddenWalk(Walk):
    """As behind a library's handle, its simulator shows only in how it plays."""

    def __init__(self):
        pass

    @property
    def simulator(self, _only={}):  # noqa: B006
        return _only


class CountedWalk(Walk):
    resets = 0

    def reset(self, *, seed=None, options=None):
        CountedWalk.resets += 1
        np.random.seed(seed)
        return super().reset(seed=seed)

    def step(self, action):
        return np.random.randint(2), *super().step(action)[1:]


class SharedParrot(Parrot):
    number = ""

    def ask(self):
        SharedParrot.number = str(self.np_random.integers(10**6))
        return self.number


class Walker:
    def predict(self, seen, *_):
        return np.ones(len(seen), int), None


@pytest.mark.parametrize(
    ("kind", "agent"), [(SharedWalk, Walker), (HiddenWalk, Walker), (SharedParrot, Remembers)]
)
def test_an_env_with_shared_state_is_played_a_copy_at_a_time_or_refused(kind, agent, register):
    name = register(kind)
    assert evaluate(agent(), name, episodes=6).success.all()
    for use in (
        lambda: check_env(kind()),
        lambda: check_env(gym.make(name)),
        lambda: config_of(name, {}),
        lambda: EnvConfig(name).make_vec(2),
    ):
        with pytest.raises(LongTaskError, match='clause "copies"'):
            use()


@pytest.mark.parametrize("kind", [Walk, CountedWalk, Parrot])
def test_a_counter_or_the_global_generator_is_no_shared_state(kind, register):
    assert EnvConfig(register(kind)).shared_state is None


READER = """
import json, os
from pathlib import Path
TALLY = "tally.txt"
class Agent:
    def __init__(self, path=TALLY):
        self.path = path
        json.load(open("cfg.json"))
        (Path(__file__).parent / "prompts" / "role.md").read_text()
        os.environ.get("SLIP"), os.getenv("MY_API_KEY"), os.environ["SLURM_JOB_ID"]
        open(self.path, "a"), Path("seen.json").write_text("")
"""


def test_what_a_module_reads_is_in_the_fingerprints_and_what_it_writes_is_not(monkeypatch):
    Path("prompts").mkdir()
    for name in ("cfg.json", "prompts/role.md", "tally.txt", "seen.json"):
        Path(name).touch()
    Path("mine.py").write_text(READER)
    monkeypatch.setenv("MY_API_KEY", "a-long-secret-0")
    unset = AgentSource.pack("mine:Agent").fingerprints
    assert unset.keys() == {"mine.py", "cfg.json", "prompts/role.md", "$SLIP"}
    monkeypatch.setenv("SLIP", "0.25")
    assert AgentSource.pack("mine:Agent").fingerprints["$SLIP"] not in (unset["$SLIP"], "0.25")


def test_the_endpoint_that_react_uses_is_in_the_fingerprints(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://me:word@127.0.0.1:1/v1?key=1")
    for name in ("react:model=default", "ensemble:of=react:model=default"):
        assert AgentSource.pack(name).fingerprints == {"$OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}
    assert not AgentSource.pack("react:model=m,base_url=http://127.0.0.1:2/v1").fingerprints


def test_a_length_that_the_env_refuses_is_named(capsys):
    flags = "--agent random --env CartPole-v1 --success survived --length 5"
    assert refusal(capsys, "eval", *flags.split()).strip().endswith("Check --length")


def test_a_script_without_a_main_guard_is_told_so():
    Path("script.py").write_text(
        "from longtask.cli import main\n"
        "main('eval --agent hasty --episodes 1 --workers 1'.split())\n"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert '__name__ == "__main__"' in done.stderr and "Traceback" not in done.stderr
