"""Run folders as released versions wrote them. Never rewrite one: add one for a new format."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from command import contents, refusal, run

from longtask.analysis import hazard_by, read_runs
from longtask.core.records import SCHEMA
from longtask.core.runs import RunFolder
from longtask.core.trained import is_retired, unfinished
from longtask.train import evaluate

FIXTURES = Path(__file__).parent / "fixtures"
TRAINED = sorted(FIXTURES.glob("format-*/*/hazard.csv"))
CAREER = "format-1/eval-batch"
FALLIBLE, SOLVER = "eval --agent fallible:error_rate=0.3", "eval --agent solver:window=4"


@pytest.mark.parametrize("fixture", [x.relative_to(FIXTURES).parent for x in TRAINED], ids=str)
def test_a_stored_run_opens_plays_and_resumes(fixture, tmp_path, capsys):
    folder = shutil.copytree(FIXTURES / fixture, tmp_path / "run")
    stored, curve = RunFolder.open(folder), pd.read_csv(folder / "hazard.csv")
    records = stored.records().to_pandas()
    assert list(records)[: len(SCHEMA)] == SCHEMA.names
    assert len(read_runs(folder)) == len(records)
    assert list(hazard_by(records, "train_steps").hazard) == pytest.approx(list(curve.hazard))

    world, last = (
        stored.settings["world"],
        records[records.train_steps == records.train_steps.max()],
    )
    again = evaluate(str(folder), world["env"], episodes=last.seed.nunique(), **world["settings"])
    assert (again.answer.to_numpy() == last.answer.to_numpy()).mean() > 0.95  # Rounding may differ.

    steps = stored.settings["recipe"]["steps"] + 2048
    resume = "train", "--resume", "--out", folder, "--steps", steps, "--wandb", "disabled"
    assert unfinished(stored) is None
    assert is_retired(stored) == (fixture.name in ("notebook-ppo", "recurrent-ppo"))
    if is_retired(stored):
        before = contents(folder)
        assert "plays but no longer trains" in refusal(capsys, *resume)
        assert contents(folder) == before
    else:
        run(capsys, *resume)
        assert len(pd.read_csv(folder / "hazard.csv")) > len(curve)


def covers(printed, key, value):
    low, high = printed.get(f"{key}_low"), printed.get(f"{key}_high")
    return value is None or ((low is None or low <= value) and (high is None or value <= high))


def holds(now, then):
    """Whether everything that a release printed is still printed.

    The ends of an interval follow today's method, so they need only hold the release's value.
    """
    if isinstance(then, dict):
        values = [key for key in then if not key.endswith(("_low", "_high"))]
        return then.keys() <= now.keys() and all(
            holds(now[key], then[key]) and covers(now, key, then[key]) for key in values
        )
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == (pytest.approx(then, rel=1e-3) if isinstance(then, float) else then)


@pytest.mark.parametrize(
    ("name", "command"),
    [
        (CAREER, "eval --agent thrifty --env LongTaskCareer-v0 --episodes 10"),
        ("format-2/eval-memory", f"{SOLVER} --env LongTaskMemoryEasy-v0 --episodes 20"),
        ("format-3/eval-depth", "eval --agent solver:depth=3 --env LongTaskCount-v0 --episodes 20"),
        ("format-2/eval-text", f"{FALLIBLE} --env LongTaskAssistant-v1 --length 2 --episodes 2"),
    ],
)
def test_a_stored_run_that_was_cut_off_resumes_to_its_figures(name, command, tmp_path, capsys):
    folder = shutil.copytree(FIXTURES / name, tmp_path / "run")
    stored = RunFolder.open(folder).records().to_pandas()
    max(folder.glob("episodes/*")).unlink()
    printed = json.loads(run(capsys, *command.split(), "--out", folder, "--resume", "--json"))
    then = json.loads((folder / "printed.json").read_bytes())
    if name == CAREER:  # Format 1 gave every mistake in a career the same cause.
        assert then.pop("causes") == {"blind_spot": sum(printed["causes"].values())}
    assert holds(printed, then)
    same = [column for column in stored if column != "cause" or name != CAREER]
    pd.testing.assert_frame_equal(RunFolder.open(folder).records(same).to_pandas(), stored[same])
