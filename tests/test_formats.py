"""Run folders as released versions wrote them. Never rewrite one: add one for a new format."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from command import run

from longtask.analysis import hazard_by, read_runs
from longtask.core.records import FORMAT_VERSION, SCHEMA
from longtask.core.runs import RunFolder
from longtask.train import evaluate

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("algo", ["ppo", "recurrent-ppo", "notebook-ppo"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_run_opens_plays_and_resumes(version, algo, tmp_path, capsys):
    folder = shutil.copytree(FIXTURES / f"format-{version}" / algo, tmp_path / "run")
    stored, curve = RunFolder.open(folder), pd.read_csv(folder / "hazard.csv")
    records = stored.records().to_pandas()
    assert list(records) == SCHEMA.names and len(read_runs(folder)) == len(records)
    assert list(hazard_by(records, "train_steps").hazard) == pytest.approx(list(curve.hazard))

    world, last = (
        stored.settings["world"],
        records[records.train_steps == records.train_steps.max()],
    )
    again = evaluate(str(folder), world["env"], episodes=last.seed.nunique(), **world["settings"])
    assert (again.answer.to_numpy() == last.answer.to_numpy()).mean() > 0.95  # Rounding may differ.

    steps = stored.settings["recipe"]["steps"] + 2048
    run(capsys, "train", "--resume", "--out", folder, "--steps", steps, "--wandb", "disabled")
    assert len(pd.read_csv(folder / "hazard.csv")) > len(curve)
