"""A training run's folder, named as the agent."""

import json
import shutil
from pathlib import Path

import pytest
from command import refusal, run

from longtask.core.errors import LongTaskError
from longtask.core.runs import RunFolder
from longtask.train import evaluate

pytestmark = pytest.mark.usefixtures("home")
FIXTURES = Path(__file__).parents[1] / "fixtures"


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
