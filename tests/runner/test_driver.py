"""Playing, storing and resuming: what every command gets from the one driver."""

import dataclasses
import json
import sys
from concurrent.futures import Future
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from command import refusal, run
from gymnasium.envs.registration import WrapperSpec

from longtask.agents import ModelError
from longtask.cli import main
from longtask.core.runs import RunFolder, free_folder
from longtask.runner import plan as plans
from longtask.runner.config import EnvConfig
from longtask.runner.engines import INLINE, Engine
from longtask.runner.eval_run import run_eval
from longtask.runner.references import references
from longtask.runner.sources import AgentSource
from longtask.runner.worker import Died
from longtask.suites.bench.competitors import enter
from longtask.suites.bench.run import run_bench
from longtask.train import evaluate

HERE = __name__
ASSISTANT = ["--env", "LongTaskAssistant-v1", "--length", "1"]
pytestmark = pytest.mark.usefixtures("home")


def records_in(folder):
    return RunFolder.open(folder).records().to_pandas()


class Replier:
    """Gives up at once. ``trouble`` is raised in the episodes from ``after`` on."""

    reads_text, trouble, after, begun = True, None, 0, 0

    def predict(self, observation, state, *_):
        Replier.begun += state is None
        if self.trouble is not None and self.begun > self.after:
            raise self.trouble
        return '{"tool": "user.reply", "args": {"text": "no"}}', True


@pytest.fixture
def trouble(monkeypatch):
    def start(error, after=0):
        for name, value in {"trouble": error, "after": after, "begun": 0}.items():
            monkeypatch.setattr(Replier, name, value)

    return start


def write_agent():
    Path("kit").mkdir()
    Path("kit/__init__.py").touch()
    Path("kit/parts.py").write_text("from .deep import LEAD\n")
    Path("kit/deep.py").write_text("LEAD = 3\n")
    Path("unused.py").touch()
    Path("mine.py").write_text(
        "from longtask.agents import make_agent\nfrom kit import parts\n"
        "def A(env, lead=parts.LEAD):\n    return make_agent(f'thinker:lead={lead}', env)\n"
    )


@pytest.mark.parametrize("file", ["mine.py", "kit/deep.py"])
def test_a_resume_refuses_edited_code_and_names_it(file, capsys):
    write_agent()
    command = ["eval", "--agent", "mine:A", "--episodes", 5, "--out", "e", "--resume"]

    def bench():
        return run_bench(
            enter(["mine:A"]), ["reasoning"], INLINE, Path("b"), quick=True, resume=True
        )

    first = run(capsys, *command), bench()
    Path("unused.py").write_text("x = 1")
    assert (run(capsys, *command), bench()) == first
    Path(file).write_text(Path(file).read_text() + "# Edited.\n")
    assert f"{file} changed since" in refusal(capsys, *command)
    with pytest.raises(ValueError, match=f"{file} changed since"):
        bench()


def test_a_users_agent_takes_settings(capsys):
    write_agent()
    columns = ["seed", "success", "thoughts"]
    mine, built_in = (evaluate(x, episodes=50) for x in ("mine:A:lead=5", "thinker:lead=5"))
    assert mine[columns].equals(built_in[columns])
    assert "Did you mean 'lead'" in refusal(capsys, "eval", "--agent", "mine:A:leed=5")


def test_an_envs_module_travels_with_the_agent():
    write_agent()
    found = AgentSource.pack("hasty", [EnvConfig("mine:LongTask-v0")]).code
    assert set(found) == {"mine.py", "kit/__init__.py", "kit/parts.py", "kit/deep.py"}


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt(), 130), (KeyError("x"), 2)])
def test_each_text_episode_is_on_disk_when_it_ends(error, status, trouble, capsys):
    command = ["eval", "--agent", f"{HERE}:Replier", *ASSISTANT, "--out", "cut"]
    trouble(error, after=15)
    assert main(command) == status
    assert len(records_in("cut")) == 15
    assert sum(len(x.read_text().splitlines()) for x in Path("cut/traces").iterdir()) == 15
    trouble(None)
    run(capsys, *command, "--resume")
    assert Replier.begun == 5
    run(capsys, *command[:-1], "whole")
    pd.testing.assert_frame_equal(records_in("cut"), records_in("whole"))


def test_a_resume_plays_the_unscored_episodes_again(trouble, capsys):
    command = ["eval", "--agent", f"{HERE}:Replier", *ASSISTANT, "--out", "r", "--json", "--resume"]
    trouble(ModelError("down"), after=7)
    assert json.loads(run(capsys, *command))["unscored"] == 13
    trouble(None)
    found = json.loads(run(capsys, *command))
    assert (found["episodes"], found["unscored"], Replier.begun) == (20, 0, 13)
    traces = [json.loads(x) for file in Path("r/traces").iterdir() for x in file.open()]
    assert len(traces) == 20 and not any(trace["error"] for trace in traces)


def test_bench_survives_any_error_text_and_resumes_after_an_outage(trouble):
    def bench():
        agents = enter([f"{HERE}:Replier"])
        found = run_bench(agents, ["search"], INLINE, Path("b"), quick=True, resume=True)
        return found["agents"][f"{HERE}:Replier"]["axes"]["search"]

    trouble(ConnectionError("half a pair: \ud83d"))
    assert bench()["reason"] == r"ConnectionError: half a pair: \ud83d"
    trouble(None)
    assert (bench()["status"], bench()["unscored"]) == ("measured", 0)


def test_a_shard_whose_process_keeps_dying_is_unscored():
    jobs = []

    def submit(function, *arguments, listener=None):
        if listener is None:
            return INLINE.submit(function, *arguments)
        jobs.append(job := Future())
        job.set_exception(Died("its process died"))
        return job

    found = run_eval("hasty", EnvConfig(), Engine(submit, 1), episodes=9)
    assert (found["episodes"], found["unscored"], len(jobs)) == (0, 9, 3)


class Dithers:
    def predict(self, observation, *_):
        return np.random.randint(2, size=len(observation)), None


@pytest.mark.parametrize(
    "flags",
    [
        ["--agent", "mine:Dithers", "--env", "CartPole-v1", "--success", "survived"],
        ["--agent", "fallible:error_rate=0.5", *ASSISTANT],
    ],
)
def test_workers_give_the_records_of_one_process(flags, capsys, monkeypatch):
    monkeypatch.setattr(plans, "SINGLES_SHARD", 16)
    Path("mine.py").write_text(
        "import numpy as np\nclass Dithers:\n    def predict(self, seen, *_):\n"
        "        return np.random.randint(2, size=len(seen)), None\n"
    )
    command = ["eval", *flags, "--episodes", 40, "--json", "--out"]
    assert run(capsys, *command, "here") == run(capsys, *command, "there", "--workers", 1)
    assert len(list(Path("there/episodes").iterdir())) == 3
    pd.testing.assert_frame_equal(records_in("here"), records_in("there"))


def test_evaluate_leaves_the_global_generators_alone():
    np.random.seed(5)
    evaluate("hasty", episodes=3)
    assert np.random.random() == np.random.RandomState(5).random()


@pytest.mark.parametrize(
    "given", [{"latency": np.int16(60)}, {"deadline": np.float32(4)}, {"seed": np.int8(3)}]
)
def test_numpy_scalars_act_as_pythons(given):
    plain = {name: value.item() for name, value in given.items()}
    found = evaluate(
        "careful", length=np.int8(8), episodes=np.int8(100), repeats=np.int8(2), **given
    )
    assert found.equals(evaluate("careful", length=8, episodes=100, repeats=2, **plain))


@pytest.mark.parametrize(
    ("out", "folder"), [("file:1", "file:1"), ("run-10:35", "run-10:35"), ("~/x", "me/x")]
)
def test_any_folder_name_works(out, folder, home, capsys, monkeypatch):
    monkeypatch.setenv("HOME", str(home / "me"))
    run(capsys, "eval", "--agent", "hasty", "--episodes", 7, f"--out={out}")
    assert len(records_in(home / folder)) == 7 and not Path("~").exists()
    assert '"hasty"' in run(capsys, "analyze", Path(out).expanduser(), "--bootstrap", 0, "--json")


def test_commands_that_start_together_get_folders_of_their_own():
    assert [free_folder("bench").name for _ in range(2)] == ["bench", "bench-2"]


def test_references_are_left_out_where_they_would_cost_more_than_the_run():
    assert list(references(EnvConfig("LongTaskNines-v0", {"length": 10**6}), 0)) == ["floor"]
    assert references(EnvConfig(settings={"length": 50}), 0)["hasty"] > 0.3


class Quits:
    def predict(self, *_):
        sys.exit(0)


class QuitsEarly(Quits):
    def set_random_seed(self, seed):
        sys.exit(0)


@pytest.mark.parametrize("agent", ["Quits", "QuitsEarly"])
def test_an_agent_that_exits_fails_the_command(agent, capsys):
    assert main(["eval", "--agent", f"{HERE}:{agent}"]) != 0
    assert "sys.exit(0)" in capsys.readouterr().err


class Writes:
    uses_notebook = True

    def __init__(self, env):
        self.shape = env.observation_space.shape

    def predict(self, observation, *_):
        assert observation.shape[1:] == self.shape
        return np.zeros(len(observation), int), None


def writes(env):
    return Writes(env)


@pytest.mark.parametrize("factory", ["Writes", "writes"])
def test_a_factory_gets_the_env_that_its_agent_will_play(factory):
    assert len(evaluate(f"{HERE}:{factory}", episodes=2, length=1)) == 2


def test_an_agent_that_reads_the_key_is_marked_under_any_name(capsys):
    name = "longtask.agents.simulated:Oracle"
    printed = run(capsys, "eval", "--agent", name, *ASSISTANT, "--episodes", 1, "--out", "e")
    assert "simulated" in printed
    assert RunFolder.open("e").manifest["simulated"] is True
    found = run_bench(enter([name, "hasty"]), ["mixed", "reasoning"], INLINE, Path("b"), quick=True)
    assert [row["simulated"] for row in found["agents"].values()] == [True, False]


class Blindfold(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    def observation(self, observation):
        return np.zeros_like(observation)


class Endless(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, 0.0, False, False, {}


def test_a_users_wrapper_is_never_bypassed(register):
    wrapped = (WrapperSpec("Blindfold", f"{HERE}:Blindfold", {}),)
    spec = dataclasses.replace(gym.spec("LongTask-v0"), id="Blind-v0", additional_wrappers=wrapped)
    register(spec)
    seen = []

    class Looks:
        def predict(self, observation, *_):
            seen.append(observation.any())
            return np.zeros(len(observation), int), None

    assert len(evaluate(Looks(), "Blind-v0", episodes=3, length=2)) == 3
    assert seen and not any(seen)


def test_a_single_env_gives_the_records_of_the_batch(register):
    spec = dataclasses.replace(gym.spec("LongTaskCareer-v0"), id="One-v0", vector_entry_point=None)
    register(spec)
    options = {"episodes": 20, "repeats": 2, "length": 3, "noise": "low"}
    single, batch = (evaluate("thrifty", x, **options) for x in ("One-v0", "LongTaskCareer-v0"))
    pd.testing.assert_frame_equal(single.drop(columns="env"), batch.drop(columns="env"))


@pytest.mark.parametrize(
    ("flags", "fix"),
    [
        (["--env", "CartPole-v1"], "--success"),
        (["--success", "survived"], "Leave out --success"),
        (["--env", "CartPole-v1", "--success", "won"], "survived"),
        (["--env", "CartPole-v1", "--success", "survived", "--set", "poles=2"], "--set"),
        (["--env", "CartPole-v1", "--success", "survived", "--agent", "hasty"], "--agent"),
        (
            ["--env", "Pendulum-v1", "--success", "survived", "--agent", f"{HERE}:Dithers"],
            "--agent",
        ),
        (["--env", "Endless-v0", "--success", "survived"], "--set max_episode_steps"),
        (["--env", "nowhere:Task-v0"], "import nowhere"),
    ],
)
def test_an_env_that_cannot_be_measured_gets_the_flag_that_mends_it(
    flags, fix, register, capsys, monkeypatch
):
    monkeypatch.setattr("longtask.runner.slots.MAX_STEPS", 100)
    register(Endless, "Endless-v0")
    agent = [] if "--agent" in flags else ["--agent", "random"]
    assert fix in refusal(capsys, "eval", "--episodes", 2, *agent, *flags)


def test_a_text_episode_that_is_cut_off_is_censored_and_not_lost(capsys):
    whole = evaluate("oracle", "LongTaskAssistant-v1", length=2, episodes=6)
    limit = int(whole.actions.min())
    cut = evaluate("oracle", "LongTaskAssistant-v1", length=2, episodes=6, max_episode_steps=limit)
    assert list(cut.cause) == ["censored" if x > limit else "success" for x in whole.actions]
    assert set(cut.actions) == {limit} and cut.progress[cut.cause == "censored"].max() == 1
    flags = "--agent", "oracle", "--episodes", 3, "--set", "max_episode_steps=1", "--json"
    found = json.loads(run(capsys, "eval", *ASSISTANT, *flags))
    assert (found["censored"], found["unplayed"]) == (3, 0)


class Overrule(gym.Wrapper):
    def step(self, action):
        *result, info = self.env.step(action)
        return *result, info | {"is_success": False, "cause": "overruled"} if result[2] else info


def test_a_users_wrapper_has_its_say_in_text_too(monkeypatch):
    wrapper = WrapperSpec("Overrule", f"{HERE}:Overrule", {})
    spec = dataclasses.replace(gym.spec("LongTaskAssistant-v1"), additional_wrappers=(wrapper,))
    monkeypatch.setitem(gym.registry, spec.id, spec)
    records = evaluate("oracle", spec.id, length=1, episodes=2)
    assert set(records.cause) == {"overruled"} and not records.success.any()
