"""``Monitor``, and the examples that use it."""

import runpy
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from command import refusal

from longtask.agents import make_agent
from longtask.analysis import hazard
from longtask.core.runs import RunFolder
from longtask.core.trained import unfinished
from longtask.train import Monitor, evaluate

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_checkpoint_is_an_evaluation_and_leaves_the_loops_chance_alone(tmp_path, capsys):
    class Seeding:
        predict = make_agent("thinker", gym.make("LongTask-v0")).predict

        def set_random_seed(self, seed):
            np.random.seed(seed), torch.manual_seed(seed)

    before = np.random.get_state(), torch.get_rng_state().tolist()
    with Monitor("LongTask-v0", tmp_path, length=8, episodes=200, seed=3) as monitor:
        row = monitor.checkpoint(Seeding(), 100)
        with pytest.raises(ValueError, match="has to rise"):
            monitor.checkpoint(Seeding(), 100)
    np.testing.assert_equal((np.random.get_state(), torch.get_rng_state().tolist()), before)
    assert row["hazard"] == hazard(evaluate("thinker", length=8, episodes=200, seed=3)).hazard
    assert pd.read_csv(tmp_path / "hazard.csv").hazard[0] == pytest.approx(row["hazard"])
    with pytest.raises(ValueError, match="closed"):
        monitor.checkpoint(Seeding(), 200)
    with pytest.raises(ValueError, match="never overwritten"):
        Monitor("LongTask-v0", tmp_path)
    assert unfinished(RunFolder.open(tmp_path)) is None
    assert "has no model" in refusal(capsys, "train", "--resume", "--out", tmp_path)


def test_a_loop_that_ends_in_an_error_is_unfinished(tmp_path):
    with pytest.raises(KeyboardInterrupt), Monitor("LongTask-v0", tmp_path):
        raise KeyboardInterrupt
    assert unfinished(RunFolder.open(tmp_path)) == "unfinished: stopped after 0 steps"


@pytest.mark.parametrize(
    ("name", "steps"), [("cleanrl_ppo", [4096, 8192]), ("sb3_monitor", [0, 512])]
)
def test_an_example_ends_in_a_curve_and_a_report(name, steps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name, str(steps[-1])])
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    (folder,) = tmp_path.glob("runs/*")
    assert pd.read_csv(folder / "hazard.csv").train_steps.tolist() == steps
    assert b"<img" in (folder / "report.html").read_bytes()
