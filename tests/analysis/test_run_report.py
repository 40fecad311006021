import json

import numpy as np
import pandas as pd
import pytest
from browser import inspect_page
from simulated import episodes, run_folder

from longtask.analysis import analyze, hazard
from longtask.analysis.estimators.survival import Durations, failures_by_cause, hazard_by_step
from longtask.analysis.reports.page import Section, figure_bytes
from longtask.analysis.reports.run_report import write_run_report
from longtask.analysis.reports.step_plots import by_step
from longtask.analysis.reports.summaries import footnotes, headline, horizons, outcomes
from longtask.analysis.words import estimate
from longtask.core.errors import LongTaskError
from longtask.core.records import make_table, write_part

NAME = "<b>$\\oops{$</b>"


def checkpoint(level, steps=None, count=300, **columns):
    rng = np.random.default_rng(steps or 0)
    columns = {"agent": NAME, "seed": np.arange(count), "train_steps": steps} | columns
    records = episodes(rng, level, count=count, **columns)
    records["cause"] = np.where(records["success"], "success", rng.choice(["slip", "trap"], count))
    return records


def text(folder):
    return (folder / "report.html").read_text(encoding="utf-8")


def test_training_report_shows_everything_in_a_browser(tmp_path):
    levels = [0.64, 0.16, 0.04, 0.01, 0.009, 0.01]
    parts = [checkpoint(level, 1000 * i) for i, level in enumerate(levels)]
    references = {"hasty": 0.38, "careful": None, "floor": 0.00125}
    run_folder(tmp_path, "train", parts, {"algo": "ppo"}, references=references)
    (tmp_path / "actions.csv").write_text("train_steps,DO_0,DO_1,THINK\n0,3,3,2\n5000,1,1,6\n")

    figures = write_run_report(tmp_path, [Section("Extra", ["More."])])

    assert set(figures) == {"hazard", "survival", "hazard_by_step", "causes", "actions"}
    assert [label.get_text() for label in figures["actions"].legends[0].texts] == ["THINK", "DO"]
    drawn = figures["hazard"].axes[0].lines[0].get_ydata()
    assert list(drawn) == [hazard(part).hazard for part in parts]
    seen, last = inspect_page(tmp_path / "report.html"), hazard(parts[-1])
    assert seen["title"] == f"{NAME} on Sim-v0"
    assert estimate(last.hazard, last.low, last.high) in seen["text"]
    assert "4 checkpoints from 0 to 3,000 steps" in seen["text"]
    assert "Extra" in seen["headings"]
    assert len(seen["images"]) == 5 and all(seen["images"])
    assert "b" not in seen["tags"] and not seen["addresses"] and not seen["overflows"]


@pytest.mark.parametrize(
    ("parts", "says"),
    [
        ([], "No task has been scored yet"),
        ([checkpoint(1.0, 0)], "needs two checkpoints"),
        ([checkpoint(1e-12, 0, count=1)], "one-sided 95% bounds"),
        ([checkpoint(0.1, 0).assign(success=None)], "300 of 300 tasks have no outcome"),
    ],
)
def test_interrupted_or_odd_training_still_gets_a_report(tmp_path, parts, says):
    write_run_report(run_folder(tmp_path, "train", parts))
    assert says in text(tmp_path)


def test_career_is_compared_with_its_control(tmp_path):
    where = {"seed": np.repeat(np.arange(200), 3), "position": np.tile([0, 1, 2], 200)}
    run_folder(tmp_path, "eval", [checkpoint(np.tile([0.2, 0.1, 0.05], 200), None, 600, **where)])
    control = checkpoint(0.2, None, 600, **where)
    write_part(tmp_path / "control", "0", make_table(dict(control.items())))

    figures = write_run_report(tmp_path)

    memory, control = (line.get_ydata() for line in figures["position"].axes[0].lines)
    assert memory == pytest.approx([0.2, 0.1, 0.05], rel=0.2)
    assert control == pytest.approx([0.2] * 3, rel=0.2)
    assert "times the control&#39;s, paired by seed" in text(tmp_path)


def test_repeats_add_incoherence_and_the_bytes_repeat(tmp_path):
    task = np.repeat(np.arange(30), 10)
    records = checkpoint(0.02, task_id=task.astype(str), thoughts=task, target="correct")
    records["answer"] = records["cause"].replace("success", "correct")
    run_folder(tmp_path, "eval", [records])
    (tmp_path / "actions.csv").write_text("train_steps,DO_0,THINK\n,3,1\n")

    assert {"incoherence", "actions", "causes"} <= set(write_run_report(tmp_path))
    first = text(tmp_path)
    write_run_report(tmp_path)
    assert text(tmp_path) == first


@pytest.mark.parametrize("command", ["eval", "train"])
def test_pass_or_fail_alone_gives_success_and_no_hazard(tmp_path, command):
    parts = [checkpoint(x, n).assign(length=None, progress=None) for x, n in ((0.1, 0), (0.01, 9))]
    figures = write_run_report(run_folder(tmp_path, command, parts))
    assert list(figures) == ["success"] * (command == "train")
    assert "only pass or fail" in text(tmp_path) and "half-life" not in text(tmp_path)


def test_censored_tasks_of_a_simulated_agent_with_no_lengths_are_no_errors(tmp_path):
    records = checkpoint(0.01).assign(length=None).astype({"success": object})
    records.loc[records["success"].eq(True), ["success", "cause"]] = None, "censored"
    assert "survival" in write_run_report(run_folder(tmp_path, "eval", [records], simulated=True))
    assert "were cut off" in text(tmp_path) and "no outcome" not in text(tmp_path)
    assert "(simulated) on Sim-v0" in text(tmp_path)


def test_a_large_run_is_summed_up_whole_and_drawn_from_its_first_tasks(tmp_path, monkeypatch):
    monkeypatch.setattr("longtask.analysis.estimators.summary.BATCH_ROWS", 1000)
    monkeypatch.setattr("longtask.analysis.reports.run_report._Report.survival", lambda *_: [])
    write_run_report(run_folder(tmp_path, "eval", [checkpoint(0.1, count=1000)] * 3))
    assert "Of 3,000 tasks" in text(tmp_path) and "the first 1,000 of these" in text(tmp_path)


def test_damaged_action_counts_are_named(tmp_path):
    run_folder(tmp_path, "eval", [checkpoint(0.1)])
    (tmp_path / "actions.csv").write_text("train_steps,DO_0\n0,many\n")
    with pytest.raises(LongTaskError, match=r"actions\.csv is damaged"):
        write_run_report(tmp_path)


@pytest.mark.parametrize(("length", "scale"), [(8, "linear"), (64, "linear"), (1000, "log")])
def test_only_long_tasks_get_a_logarithmic_step_axis(length, scale):
    table = hazard_by_step(Durations.of(checkpoint(0.001, length=length)))
    assert by_step({"a": table}).axes[0].get_xscale() == scale


@pytest.mark.parametrize(("pass_fail", "name"), [(False, "Half-life"), (True, "50% horizon")])
def test_analyze_names_t50_for_what_it_was_fitted_to(pass_fail, name):
    tables = analyze(checkpoint(0.02), bootstrap=0, pass_fail=pass_fail).tables
    assert f"{name}, exponential" in headline(tables)


@pytest.mark.parametrize(("level", "is_outside"), [(0.001, True), (0.1, False)])
def test_the_star_is_explained_only_under_a_table_that_has_one(level, is_outside):
    tables = analyze(checkpoint(level, length=32), bootstrap=0).tables
    assert bool(footnotes(headline(tables))) == is_outside


def test_analyze_marks_a_simulated_agent_in_its_tables():
    runs = pd.concat([checkpoint(0.02, agent=x, simulated=x == "b") for x in "ab"])
    tables = analyze(runs, bootstrap=0).tables
    for shown in (headline(tables), horizons(tables["fits"]), outcomes(tables["agents"])):
        assert set(shown["Agent"]) == {"a", "b (simulated)"}


def test_a_key_in_a_stored_run_reaches_neither_the_page_nor_its_pictures(tmp_path):
    key = "Zq7" * 9
    name = f"mine:Agent:api_key={key}"
    run_folder(tmp_path, "eval", [checkpoint(0.05, agent=name)])
    manifest = json.loads((tmp_path / "run.json").read_bytes())
    manifest["settings"] = {"agent": name, "world": {"settings": {"password": "abc"}}}
    (tmp_path / "run.json").write_text(json.dumps(manifest))  # As format 2 stored it.

    figures = write_run_report(tmp_path, [Section("Errors", [f"401 for {key}"])])

    drawn = b"".join(map(figure_bytes, figures.values())).decode()
    assert "Zq7Zq7" not in text(tmp_path) + drawn and "abc&#34;" not in text(tmp_path)
    assert "api_key=[api_key]" in text(tmp_path)


def test_hazard_by_step_is_the_same_when_many_tasks_are_dealt_into_groups(monkeypatch):
    steps = np.random.default_rng(0).geometric(0.05, 20_000)
    tasks = Durations(np.minimum(steps, 150), steps <= 150, np.arange(len(steps)))
    exact = hazard_by_step(tasks)
    monkeypatch.setattr("longtask.analysis.estimators.survival._MANY_TASKS", 0)
    dealt = hazard_by_step(tasks)
    pd.testing.assert_frame_equal(dealt.iloc[:, :5], exact.iloc[:, :5])
    widths = (dealt["high"] - dealt["low"]) / (exact["high"] - exact["low"])
    assert widths.between(0.85, 1.15).all() and widths.iloc[0] != 1 == widths.iloc[-1]


def test_causes_that_read_alike_are_one_and_none_is_lost():
    causes = pd.Series([None, "not given", 1, "1"])
    table, _ = failures_by_cause(Durations(np.arange(1, 5), np.ones(4, bool), np.arange(4)), causes)
    assert dict(zip(table["cause"], table["failures"], strict=True)) == {"1": 2, "not given": 2}
