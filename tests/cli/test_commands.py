"""``longtask eval`` and ``longtask play``, and what every command does with bad input."""

import errno
import io
import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browser import inspect_page
from command import contents, refusal, run
from hypothesis import given, settings
from hypothesis import strategies as st

from longtask.agents import learned
from longtask.cli import main
from longtask.core import records
from longtask.core.errors import LongTaskError
from longtask.core.keywords import parse_keywords, parse_value
from longtask.core.runs import RunFolder
from longtask.core.trained import SB3_MODEL
from longtask.runner import plan
from longtask.train import evaluation

EXAMPLES = Path(__file__).parents[2] / "examples"
HASTY = ["eval", "--agent", "hasty"]


def test_json_holds_the_censored_estimate(tmp_path, capsys):
    found = json.loads(run(capsys, "eval", "--agent", "checker", "--json", "--out", tmp_path))
    rows = pd.read_parquet(tmp_path / "episodes")
    failed = rows[~rows.success]
    expected = len(failed) / (64 * rows.success.sum() + (failed.progress + 1).sum())
    assert found["episodes"] == len(rows) == 2000 and found["causes"] == dict(
        failed.cause.value_counts()
    )
    assert found["hazard_low"] < found["hazard"] == pytest.approx(expected)
    assert found["t50"] == pytest.approx(math.log(0.5) / math.log(1 - expected))
    assert found["success_rate"] == pytest.approx(rows.success.mean())


def test_no_failures_give_a_bound(capsys):
    arguments = ["eval", "--agent", "rememberer", "--env", "LongTaskRecall-v0", "--episodes", 100]
    found = json.loads(run(capsys, *arguments, "--json"))
    assert found["hazard"] is found["t50"] is None and found["causes"] == {}
    assert found["hazard_high"] == pytest.approx(1 - 0.05 ** (1 / 3200), rel=0.02)
    assert "Hazard per step" in run(capsys, *arguments)


def test_a_career_shows_hazard_by_position_and_the_gain_from_memory(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    arguments = ["--env", "LongTaskCareer-v0", "--agent", "memory_agent:NoteTaker", "--json"]
    found = json.loads(run(capsys, "eval", *arguments, "--out", tmp_path))
    first, *_, last = found["hazard_by_position"]
    assert len(found["hazard_by_position"]) == 8 and last < first / 2
    page = inspect_page(tmp_path / "report.html")
    assert "Memory across tasks" in page["headings"] and "control" in page["text"]


def test_world_flags_reach_the_world(capsys):
    def causes(*flags):
        arguments = ["eval", "--agent", "careful", "--episodes", 200, "--json", *flags]
        return set(json.loads(run(capsys, *arguments))["causes"])

    assert causes() == {"blind_spot"} and not causes("--set", "blind_share=0", "--length", "2,9")
    assert "deadline" in causes("--deadline", 2) and "slip" in causes("--noise", "high")
    assert "request_expired" in causes("--latency", 200)


def test_a_full_disk_is_reported_and_eval_resumes(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(plan, "BATCH_SHARD", 100)
    monkeypatch.setattr("longtask.runner.references._REFERENCE_STEPS", 0)  # Slow in 100s.
    arguments = [*HASTY, "--episodes", "300", "--out"]
    run(capsys, *arguments, tmp_path / "whole")
    write = records.pq.write_table

    def fill_up(table, file, **options):
        if "000000000001" in file.name:
            file.write(b"PAR1")
            raise OSError(errno.ENOSPC, "No space left on device")
        write(table, file, **options)

    with monkeypatch.context() as patch:
        patch.setattr(records.pq, "write_table", fill_up)
        assert main([*arguments, str(tmp_path / "cut")]) == 1
    assert "Free some space" in capsys.readouterr().err
    assert len(RunFolder.open(tmp_path / "cut").records()) == 100
    run(capsys, *arguments, tmp_path / "cut", "--resume")
    assert contents(tmp_path / "cut") == contents(tmp_path / "whole")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["eval", "--agent", "nobody"], "unknown agent 'nobody'"),
        (["eval", "--agent", ""], "unknown agent ''"),
        ([*HASTY, "--env", "LongTask-v9"], "Did you mean 'LongTask-v0'"),
        ([*HASTY, "--env", "CartPole-v1"], "hasty plays only"),
        ([*HASTY, "--set", "traps=3"], "unknown setting 'traps'"),
        ([*HASTY, "--set", "traps"], "KEY=VALUE"),
        ([*HASTY, "--set", "threads=2"], "unknown setting"),
        ([*HASTY, "--set", "tasks=0"], "tasks must be"),
        ([*HASTY, "--length", "0"], "length must be"),
        ([*HASTY, "--length", "long"], "length must be"),
        ([*HASTY, "--episodes", "0"], "episodes must be"),
        ([*HASTY, "--seed", "-1"], "seed must be"),
        ([*HASTY, "--noise", "loud"], "unknown noise level"),
        ([*HASTY, "--deadline", "0"], "slack must be"),
        ([*HASTY, "--deadline", "nan"], "slack must be"),
        ([*HASTY, "--latency", "soon"], "unknown latency"),
        (["train", "--algo", "sac"], "unknown algorithm"),
        (["train", "--preset", "best"], "unknown preset"),
        (["train", "--steps", "0"], "steps must be"),
        (["train", "--length", "0"], "length must be"),
        (["train", "--device", "abacus"], "can't use the device"),
        (["train", "--env", "LongTaskAssistant-v1"], "language agents"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(arguments, message, tmp_path, capsys):
    assert message in refusal(capsys, *arguments, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["results.json", "tables.tex", "actions.csv", "plot-2.png"])
def test_a_users_own_files_are_never_overwritten(name, tmp_path, capsys):
    (tmp_path / name).write_text("mine")
    assert f"holds {name}" in refusal(capsys, *HASTY, "--out", tmp_path, "--resume")
    assert "is a file" in refusal(capsys, *HASTY, "--out", tmp_path / name)
    assert [(x.name, x.read_text()) for x in tmp_path.iterdir()] == [(name, "mine")]


def test_a_part_that_lost_a_column_is_named(tmp_path, capsys):
    table = records.make_table({"length": [3], "success": [True]}, agent="a")
    records.write_part(tmp_path, "cut", table.drop_columns("cause"))
    assert "cut.parquet is damaged" in refusal(capsys, "analyze", tmp_path)


def test_a_missing_extra_is_named(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    assert 'pip install ".[train]"' in refusal(capsys, "train", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


class Numeric:
    def predict(self, observation, *_):
        return np.zeros(len(observation), int), None


class Reader:
    reads_text = True

    def predict(self, *_):
        return None, None


class Buggy:
    def predict(self, *_):
        raise KeyError("lost")


@pytest.mark.parametrize("env", ["LongTask-v0", "LongTaskAssistant-v1"])
def test_an_agent_that_raises_gets_one_line_with_the_place(env, capsys):
    message = refusal(capsys, "eval", "--agent", f"{__name__}:Buggy", "--env", env)
    assert f"raised KeyError('lost') in {__file__}, line" in message


def test_an_agent_that_sends_no_text_is_refused_and_not_scored(capsys):
    arguments = ["--agent", f"{__name__}:Numeric", "--env", "LongTaskAssistant-v1"]
    assert "must be a string" in refusal(capsys, "eval", *arguments)


def test_any_text_agent_gets_few_episodes_by_default(capsys):
    arguments = ["--agent", f"{__name__}:Reader", "--length", 1, "--json"]
    assert json.loads(run(capsys, "eval", *arguments))["episodes"] == 20


def test_a_resume_refuses_a_model_that_has_changed(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(learned, "load_agent", lambda *_, trust: Numeric())
    monkeypatch.setattr("longtask.analysis.reports.run_report._Report.sections", lambda self: [])
    monkeypatch.setattr("longtask.runner.eval_run.references", lambda *_: {})
    arguments = ["eval", "--agent", tmp_path, "--episodes", 5, "--out", tmp_path / "x", "--resume"]
    RunFolder(tmp_path, {}).update(format_version=1, command="train", settings={}, seeds={})
    (tmp_path / SB3_MODEL).write_text("early")
    assert run(capsys, *arguments) == run(capsys, *arguments)
    (tmp_path / SB3_MODEL).write_text("late")
    assert "model.zip changed since" in refusal(capsys, *arguments)
    assert evaluation.evaluate(tmp_path, episodes=1).agent[0].startswith(str(tmp_path))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((Numeric,), "is no agent"),
        ((None,), "is no agent"),
        (("hasty", 5), "unknown env id"),
        ((type("Slow", (Numeric,), {"decision_seconds": "long"})(),), "decision_seconds must be"),
    ],
)
def test_evaluate_names_a_bad_argument(arguments, message):
    with pytest.raises(LongTaskError, match=message):
        evaluation.evaluate(*arguments, episodes=1)


@pytest.mark.parametrize("command", [HASTY, ["serve"], ["sweep", "memory"]])
def test_a_resume_needs_its_folder(command, capsys):
    assert "--resume needs the --out" in refusal(capsys, *command, "--resume")


def test_a_person_can_play(capsys, monkeypatch):
    def play(typed):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        return run(capsys, "play", "--length", 1, "--seed", 0, "--set", "irreversible_share=0")

    endings = [play(f"p\nnonsense\n{option}\nSubmit\n") for option in range(4)]
    assert sum("Success: 1 steps in 0:01:54" in text for text in endings) == 1
    assert sum("first mistake at step 1" in text for text in endings) == 3
    assert "Left before the end" in play("t\n")
    assert "has option" in run(capsys, "play", "--env", "LongTaskMemoryEasy-v0")
    assert "no words to show" in refusal(capsys, "play", "--env", "CartPole-v1")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("8", 8),
        ("1e-3", 0.001),
        ("2,48", (2, 48)),
        ("[2, 48]", [2, 48]),
        ("True", True),
        ("e", "e"),
    ],
)
def test_values_are_read_as_typed(text, value):
    assert parse_keywords(f"a={text},b={text}") == {"a": value, "b": value}


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("-+.,_eE019()[]'\" \\x\0") | st.text())
def test_any_text_is_some_value(text):
    assert isinstance(parse_value(text), str | int | float | tuple | list | None)


def test_a_reader_that_stops_early_gets_no_error():
    command = [sys.executable, "-m", "longtask", "eval", "--agent", "hasty", "--episodes", "10"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141
