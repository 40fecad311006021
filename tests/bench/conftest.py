import shutil
from pathlib import Path

import pytest

from longtask.envs.chain.actions import OPTIONS
from longtask.runner.engines import open_engine

SECRET = "sk-0123456789abcdef"


@pytest.fixture(scope="session")
def workplace(tmp_path_factory):
    """A user's folder with their agents in it, and one worker, which is slow to start."""
    folder = tmp_path_factory.mktemp("home")
    shutil.copy(Path(__file__).with_name("own_agents.py"), folder)
    with open_engine(workers=1) as opened:
        yield folder, opened


@pytest.fixture(scope="module")
def home(workplace):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(workplace[0])
        patch.setenv("SOME_API_KEY", SECRET)
        yield workplace[0]


@pytest.fixture(scope="module")
def engine(workplace, home):
    return workplace[1]


@pytest.fixture
def no_report(monkeypatch):
    """Drawing takes longer than playing."""
    monkeypatch.setattr("longtask.suites.bench.run.write_report", lambda *_: {})


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Two run folders that differ only in their training seed."""
    pytest.importorskip("stable_baselines3")
    from longtask.agents.recipe import Recipe
    from longtask.core.runs import claim
    from longtask.runner.config import EnvConfig
    from longtask.train.learner import Learner
    from longtask.train.recipes import find_recipe
    from longtask.train.training import describe

    folders = [tmp_path_factory.mktemp("run") for _ in range(2)]
    for seed, folder in enumerate(folders):
        settings = describe("ppo", "default", find_recipe("ppo", "default"), EnvConfig(), seed, 512)
        with claim(folder, "train", settings, {}):
            learner = Learner(Recipe.from_json(settings["recipe"]), EnvConfig(), seed)
            learner.learn(512, 1)
            # Barely trained, it may never pick an option, and then every task runs to its limit.
            learner.algorithm.model.policy.action_net.bias.data[:OPTIONS] += 10
            learner.algorithm.save(folder)
    return folders
