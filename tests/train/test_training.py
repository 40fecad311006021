"""``longtask train``, on short runs. Long ones are in ``benchmarks/``."""

import functools
import json
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest
from browser import inspect_page
from command import contents, refusal, run, wandb_records, wandb_values

from longtask.analysis import hazard
from longtask.cli import main
from longtask.core.runs import RunFolder, claim
from longtask.train import curve, evaluate, learner, training
from longtask.train.recipes import RECIPES

SHORT = ["train", "--steps", "4096", "--length", "4", "--set", "minutes_per_step=2"]
QUIET = [*SHORT, "--wandb", "disabled"]
TABLES = ["hazard.csv", "actions.csv"]


@pytest.fixture(autouse=True)
def few_checkpoints(monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINTS", 3)
    monkeypatch.setattr(curve, "EVALUATION_STEPS", 400)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("train") / "run"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "CHECKPOINTS", 3)
        patch.setattr(curve, "EVALUATION_STEPS", 400)
        assert main([*SHORT, "--out", str(folder)]) == 0
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run", ignore=shutil.ignore_patterns("wandb"))


def assert_same_run(a, b):
    assert RunFolder.open(a).records() == RunFolder.open(b).records()
    assert all((a / name).read_text() == (b / name).read_text() for name in TABLES)


def test_the_run_folder_is_whole(original):
    table = pd.read_csv(original / "hazard.csv")
    assert list(table) == ["train_steps", "hazard", "hazard_low", "hazard_high", "t50"]
    assert list(table.train_steps) == [0, 512, 2048, 4096]
    records = pd.read_parquet(original / "episodes")
    assert records.seed.between(2**40, 2**56).all()
    for row, (_, played) in zip(table.itertuples(), records.groupby("train_steps"), strict=True):
        exposure = (played.progress + 1).clip(upper=4).sum()
        assert row.hazard == pytest.approx((~played.success).sum() / exposure)
        assert row.hazard_low <= row.hazard <= row.hazard_high
    manifest = json.loads((original / "run.json").read_text())
    assert manifest["format_version"] == 3 and manifest["versions"]["torch"]
    assert manifest["references"]["floor"] == 0.00125


def test_the_report_opens_offline_in_chromium(original):
    page = inspect_page(original / "report.html")
    assert {"Hazard over training", "Survival", "Failures by cause"} <= set(page["headings"])
    assert len(page["images"]) >= 4 and all(page["images"]) and not page["addresses"]
    assert "careful" in page["text"] and "floor" in page["text"]


def test_wandb_gets_the_values_of_hazard_csv(original):
    (log,) = original.glob("wandb/offline-*/*.wandb")
    records = list(wandb_records(log))
    history = [wandb_values(x.history.item) for x in records if x.HasField("history")]
    expected = pd.read_csv(original / "hazard.csv", float_precision="round_trip")
    logged = pd.DataFrame([row for row in history if "train_steps" in row])
    assert logged[list(expected)].to_dict() == expected.to_dict()
    assert any(key.startswith("plots/hazard") for key in history[-1])
    started = next(x.run for x in records if x.HasField("run"))
    assert wandb_values(started.config.update)["algo"] == "ppo"


def test_the_saved_model_repeats_its_last_checkpoint(original):
    again = evaluate(str(original), length=4, minutes_per_step=2, episodes=100)
    assert hazard(again).hazard == pytest.approx(pd.read_csv(original / "hazard.csv").hazard[3])


def test_the_seed_decides_the_run(original, tmp_path, capsys):
    for seed in "01":
        run(capsys, *QUIET, "--seed", seed, "--out", tmp_path / seed)
    assert_same_run(original, tmp_path / "0")
    assert (original / "actions.csv").read_text() != (tmp_path / "1/actions.csv").read_text()


@pytest.mark.parametrize(
    ("owner", "method"), [(learner.Learner, "learn"), (curve.TrainingCurve, "add")]
)
def test_a_resumed_run_equals_one_never_interrupted(original, tmp_path, capsys, owner, method):
    calls, real = [], getattr(owner, method)

    def interrupted(*arguments, **keywords):
        calls.append(1)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return real(*arguments, **keywords)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, method, interrupted)
        assert main([*QUIET, "--out", str(tmp_path)]) == 130
    assert "--resume" in capsys.readouterr().err and (tmp_path / "report.html").exists()
    run(capsys, "train", "--resume", "--out", tmp_path, "--wandb", "disabled")
    assert_same_run(original, tmp_path)


def test_ctrl_c_leaves_a_whole_folder(tmp_path):
    command = [sys.executable, "-m", "longtask", "train", "--length", "4"]
    # A shell's background jobs ignore Ctrl-C, and so would their children.
    listen = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=listen
    ) as process:
        assert any("steps: hazard" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        rest = process.stderr.read()
    assert process.returncode == 130 and "Traceback" not in rest
    folder = tmp_path / "runs/ppo-seed0"
    assert pd.read_csv(folder / "hazard.csv").train_steps[0] == 0
    assert (folder / "report.html").exists() and len(evaluate(str(folder), episodes=5)) == 5


def test_resume_lengthens_a_run_and_keeps_its_rows(folder, capsys):
    before = (folder / "hazard.csv").read_text()
    run(capsys, "train", "--resume", "--out", folder, "--steps", 8192, "--wandb", "disabled")
    after = (folder / "hazard.csv").read_text()
    assert after.startswith(before) and after.splitlines()[-1].startswith("8192,")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (QUIET, "never overwritten"),
        (["eval", "--agent", "hasty"], "never overwritten"),
        (["eval", "--agent", "hasty", "--resume"], "holds another run"),
        (["train", "--resume", "--seed", "5"], "seed (0 against 5)"),
        (["train", "--resume", "--noise", "low"], "holds another run"),
        (["train", "--resume", "--steps", "100"], "can only lengthen"),
    ],
)
def test_a_run_is_never_overwritten(folder, capsys, arguments, message):
    before = contents(folder)
    assert message in refusal(capsys, *arguments, "--out", folder)
    assert contents(folder) == before


def test_two_processes_cant_write_one_folder(folder, capsys):
    with claim(folder, "train", RunFolder.open(folder).settings, {}, resume=True):
        assert "another longtask process" in refusal(capsys, "train", "--resume", "--out", folder)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("run.json", lambda data: data[:40], "damaged"),
        ("run.json", lambda data: b"[]", "damaged"),
        ("run.json", lambda data: data.replace(b'"recipe"', b'"x"'), "damaged"),
        ("run.json", lambda data: data.replace(b'version": 3', b'version": 4'), "Upgrade"),
        ("model.zip", lambda data: data[:500], "damaged"),
        ("episodes/000000000512.parquet", lambda data: data[:500], "damaged"),
    ],
)
def test_a_damaged_or_newer_folder_is_named_and_left_alone(folder, capsys, name, change, message):
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    before = contents(folder)
    assert message in refusal(capsys, "train", "--resume", "--out", folder)
    if not name.endswith("parquet"):
        assert message in refusal(capsys, "eval", "--agent", folder)
    assert contents(folder) == before


@pytest.mark.parametrize("algo", [algo for algo in RECIPES if algo != "ppo"])
def test_every_algorithm_trains_and_loads(algo, tmp_path, capsys):
    flags = ["--algo", algo, "--steps", 4096, "--length", 5]  # Longer than Recall's gap.
    flags += ["--set", "minutes_per_step=2", "--set", "extra_minutes=1", "--wandb", "disabled"]
    run(capsys, "train", *flags, "--out", tmp_path)
    world = RunFolder.open(tmp_path).settings["world"]
    settings = world["settings"]
    records = pd.read_parquet(tmp_path / "episodes")
    last = records[records.train_steps == records.train_steps.max()]
    again = evaluate(str(tmp_path), world["env"], episodes=last.seed.nunique(), **settings)
    assert list(again.actions) == list(last.actions) and list(again.answer) == list(last.answer)
    assert (tmp_path / "control").exists() == (world["env"] == "LongTaskCareer-v0")
