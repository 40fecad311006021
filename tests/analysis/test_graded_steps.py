"""Tasks that go on after a mistake: the share of wrong steps, its tests, and repeated answers."""

import math

import calibration
import numpy as np
import pandas as pd
import pytest
import simulated as sim
from command import refusal, run
from pytest import approx
from scipy import stats

from longtask.analysis import (
    analyze,
    hazard,
    hazard_by,
    hazard_ratio,
    incoherence,
    kaplan_meier,
    read_runs,
)
from longtask.analysis.estimators.dependence import _association_p
from longtask.analysis.estimators.measures import Sample
from longtask.analysis.estimators.summary import summarise
from longtask.analysis.reports.run_report import write_run_report
from longtask.core.errors import LongTaskError
from longtask.core.records import make_table


def played(level=0.1, seed=0, **design):
    return sim.graded(sim.marks(np.random.default_rng(seed), level, **design))


def evaluated(records):
    return summarise([make_table(dict(records.items()))])


def by_hand(*tasks):
    """Tasks of length 4, each as its marks, its success and its cause."""
    records = pd.DataFrame(tasks, columns=["step_mistakes", "success", "cause"])
    progress = [[*(marks or []), True].index(True) for marks in records["step_mistakes"]]
    return records.assign(length=4, progress=progress, actions=4, task_id=records.index.astype(str))


def test_every_reader_gives_the_share_of_wrong_steps():
    records = played()
    mistakes = sum(map(sum, records["step_mistakes"]))
    found = hazard(records)
    assert (found.hazard, found.mistakes, found.exposure) == (mistakes / 1000, mistakes, 1000)
    assert found.low < 0.1 < found.high < 1.7 * found.low
    assert found.t50 == approx(math.log(0.5) / math.log(1 - found.hazard))

    summary = evaluated(records)
    agent = analyze(records).to_dict()["agents"]["a"]
    for figures in (summary, agent | agent["exponential"]):
        for key, value in (("hazard", found.hazard), ("hazard_low", found.low), ("t50", found.t50)):
            assert figures[key] == value
        assert sum(span["mistakes"] for span in figures["hazard_by_step"]) == figures["mistakes"]
    assert agent["weibull"]["t50"] is None and "median_step" not in agent

    sample = Sample([({}, records.assign(task=records["seed"]))], 20)
    assert sample.measure("hazard", (), {})[0] == found.hazard
    late = np.array(records["step_mistakes"].tolist())[:, 10:30].mean()
    assert sample.measure("hazard", (11, 30), {})[0] == approx(late)
    assert hazard_by(records.assign(position=0), "position")["hazard"][0] == found.hazard


@pytest.mark.parametrize(
    ("task", "steps", "mistakes"),
    [
        (([False, True, True, False], False, "wrong"), 4, 2),
        (([False, False], None, "error"), 2, 0),
        (([True, False], None, "error"), 2, 1),
        (([False, False], False, "crash"), 3, 1),
        (([True, False], False, "wrong"), 2, 1),
        (([False, True], False, "gave_up"), 2, 1),
        (([False, False], False, "deadline"), 3, 1),
        (([True, False], False, "deadline"), 3, 2),
        ((None, False, "crash"), 1, 1),
        ((None, None, "error"), 0, 0),
    ],
)
def test_a_step_counts_if_it_was_graded_or_the_agent_broke_down_on_it(task, steps, mistakes):
    records = by_hand(([False] * 4, True, "success"), task)
    found = hazard(records)
    assert (found.exposure, found.mistakes) == (4 + steps, mistakes)
    assert evaluated(records)["mistakes"] == mistakes


def test_a_task_that_was_cut_after_a_mistake_has_failed():
    records = by_hand(([False] * 4, True, "success"), ([False, True], None, "error"))
    summary = evaluated(records)
    assert (summary["success_rate"], summary["unscored"]) == (0.5, 1)
    assert kaplan_meier(records)["survival"].iloc[-1] == 0.5


@pytest.mark.parametrize(
    ("design", "reason"),
    [
        ({"stickiness": 0.5}, "depend on earlier"),
        ({"level": np.linspace(0, 0.3, 20)[:, None]}, "depend on earlier"),
        ({"level": np.linspace(0, 0.3, 50)}, "changes along"),
    ],
)
def test_the_half_life_is_withheld_with_its_reason(design, reason):
    records = played(**design)
    found = hazard(records)
    assert found.hazard and (found.t50, found.t50_low, found.t50_high) == (None, None, None)
    assert reason in found.t50_withheld
    summary = evaluated(records)
    assert summary["t50"] is summary["t50_low"] is None and reason in summary["hazard_warning"]
    analysis = analyze(records)
    assert analysis.tables["fits"].filter(regex=r"^t\d\d").isna().all(axis=None)
    assert any(reason in note for note in analysis.notes)


def test_with_no_mistake_there_is_a_bound():
    summary = evaluated(played(0))
    assert summary["hazard"] is None and summary["hazard_high"] == approx(0.003, rel=0.01)
    assert summary["t50_low"] and summary["dependence"]["verdict"] is None


def test_tasks_that_go_on_are_never_pooled_or_compared_with_tasks_that_end(tmp_path, capsys):
    going_on = played()
    ending = played(seed=1).drop(columns="step_mistakes").assign(seed=range(20, 40))
    both = pd.concat([going_on, ending], ignore_index=True)
    with pytest.raises(LongTaskError, match="can't be pooled"):
        hazard(both)
    with pytest.raises(LongTaskError, match="can't be pooled"):
        hazard_ratio(going_on, ending)
    summary = summarise([make_table(dict(records.items())) for records in (going_on, ending)])
    assert summary["hazard"] is None and "can't be pooled" in summary["hazard_warning"]

    folder = sim.run_folder(tmp_path / "both", "eval", [going_on, ending])
    assert "--pass-fail" in refusal(capsys, "analyze", folder)
    assert "Success rate" in run(capsys, "analyze", folder, "--pass-fail", "--bootstrap", 0)
    apart = analyze(both.assign(agent=["a"] * 20 + ["b"] * 20), bootstrap=0)
    assert "comparisons" not in apart.tables
    assert apart.tables["agents"]["likelihood"].tolist() == ["every_step", "steps"]


def test_a_learning_curve_over_seeds_is_of_the_share_of_wrong_steps():
    parts = [
        played(level, seed, stickiness=0.5).assign(train_steps=steps, train_seed=seed)
        for steps, level in ((0, 0.4), (100, 0.2), (200, 0.1))
        for seed in range(3)
    ]
    agent = analyze(pd.concat(parts, ignore_index=True)).to_dict()["agents"]["a"]
    assert [row["hazard"] for row in agent["training"]] == approx([0.4, 0.2, 0.1], rel=0.15)
    assert [row["t50"] for row in agent["training"]] == [None] * 3
    assert agent["halving"]["steps"] == approx(100, rel=0.15)


def test_the_reports_show_wrong_steps_and_no_survival_curve(tmp_path, capsys):
    records = played(stickiness=0.8)
    causes = [["late" if wrong else None for wrong in task] for task in records["step_mistakes"]]
    sticky = sim.run_folder(tmp_path / "a", "eval", [records.assign(step_causes=causes)])
    assert list(write_run_report(sticky)) == ["mistakes_by_step"]
    page = (sticky / "report.html").read_text(encoding="utf-8")
    assert "the half-life is withheld" in page and "late" in page and "Kaplan" not in page

    worse = sim.run_folder(tmp_path / "b", "eval", [played(0.5).assign(agent="b")])
    printed = run(capsys, "analyze", sticky, worse, "--out", tmp_path / "analysis")
    assert "a: Mistakes depend on earlier ones" in printed
    assert "The hazard of a is 0." in printed and "Weibull" not in printed
    assert (tmp_path / "analysis/plots/mistakes_by_step.png").exists()
    assert not (tmp_path / "analysis/plots/survival.png").exists()


def test_marks_are_read_from_a_file_that_keeps_lists_and_refused_as_text(tmp_path):
    records = played()
    records.to_parquet(tmp_path / "runs.parquet")
    records.to_json(tmp_path / "runs.jsonl", orient="records", lines=True)
    records.to_csv(tmp_path / "runs.csv")
    for name in ("runs.parquet", "runs.jsonl"):
        assert hazard(read_runs(tmp_path / name)) == hazard(records)
    with pytest.raises(LongTaskError, match="--column step_mistakes="):
        read_runs(tmp_path / "runs.csv")
    first_mistakes = read_runs(tmp_path / "runs.csv", columns={"step_mistakes": None})
    assert hazard(first_mistakes) == hazard(records.drop(columns="step_mistakes"))


@pytest.mark.parametrize("marks", [[0.5], [None], ["yes"], "1,0"])
def test_marks_that_are_not_true_or_false_are_refused(marks):
    with pytest.raises(LongTaskError, match="step_mistakes must"):
        hazard(pd.DataFrame({"success": [0], "length": 1, "step_mistakes": [marks]}))


@pytest.mark.parametrize(("exposed", "wrong", "both"), [(20, 20, 5), (10, 4, 2), (100, 60, 21)])
def test_the_test_of_association_is_near_fishers_exact_test(exposed, wrong, both):
    step = np.arange(200)
    is_wrong = (step < both) | (step >= 200 - wrong + both)
    law = stats.hypergeom(200, exposed, wrong)
    exact = 2 * min(law.cdf(both), law.sf(both - 1))
    found = _association_p(np.zeros(200, int), step < exposed, is_wrong, None)
    assert 0.95 * exact < found < 1.3 * exact


@pytest.mark.parametrize(
    ("scenario", "ranges"),
    [
        ("steps", {"ends within 1.7 times": (0.9, 1), "dependence found": (0, 0.05)}),
        ("runs-of-5", {"hazard covered": (0.9, 1), "constant hazard rejected": (0, 0.1)}),
        ("steps-repeated", {"hazard covered": (0.9, 1), "dependence found": (0, 0.05)}),
        ("rising", {"constant hazard rejected": (0.55, 1), "dependence found": (0, 0.05)}),
        ("hump", {"constant hazard rejected": (0.8, 1)}),
        ("planted-ignored", {"effect found within the run": (0, 0.1)}),
        ("planted-doubles", {"effect found within the run": (0.8, 1)}),
    ],
)
def test_intervals_cover_and_tests_find_only_what_is_there(scenario, ranges):
    found = calibration.shares(scenario, 40)
    for quantity, (least, most) in ranges.items():
        assert least <= found[quantity] <= most, quantity


def test_a_uniform_guess_among_four_has_the_known_incoherence_in_each_form():
    answer = np.random.default_rng(0).integers(4, size=30_000)
    runs = pd.DataFrame({"task_id": np.arange(30_000) // 30, "answer": answer, "target": 0})
    found = incoherence(runs).iloc[0]
    assert found["incoherence"] == approx(0.5, abs=0.01)
    assert found["kl_incoherence"] == approx(0.86, abs=0.01)
    truth = calibration.expected_kl_incoherence(((0.5, 0.4, 0.1),), 5)
    answer = np.random.default_rng(0).choice(3, 30_000, p=(0.5, 0.4, 0.1))
    found = incoherence(runs.assign(task_id=np.arange(30_000) // 5, answer=answer)).iloc[0]
    assert found["kl_incoherence"] == approx(truth, abs=0.015)
    assert incoherence(runs.assign(answer=1)).iloc[0]["kl_incoherence"] == approx(0, abs=1e-9)


def test_a_step_is_a_question_for_the_repeats_that_were_right_until_it():
    wrong = np.array([[0, 0, 1, 1], [0, 0, 1, 0], [0, 1, 0, 0], [1, 1, 1, 1]], bool)
    runs = sim.graded(wrong, task_id="t", answer=["7", "7", "7", "9"], target="8")
    found = incoherence(runs).iloc[0]
    # Steps 1 and 2 have one wrong answer among 4 and 3. Step 3 has the same wrong answer twice.
    assert (found["tasks"], found["runs"]) == (3, 9)
    assert found["error"] == approx(2 * (1 / 4 + 1 / 3 + 1) / 3)
    assert found["bias"] == approx(2 / 3)
    planted = [[0, 0, 1, 0], [0] * 4, [0] * 4, [0] * 4]
    assert incoherence(runs.assign(step_planted=planted)).iloc[0]["bias"] == approx(0)


def test_the_steps_of_a_repeat_that_was_cut_off_are_answers_too():
    runs = by_hand(([True, False], False, "wrong"), ([False], None, "error"))
    runs = runs.assign(task_id="t", answer=["7", None], target=["8", None])
    assert incoherence(runs)["error"].tolist() == [1]
    assert incoherence(runs.assign(answer=None)).empty
    once = runs.assign(task=[0, 1], checkpoint=0, position=None)
    assert np.isnan(Sample([({}, once)], 2).measure("kl_incoherence", (), {})).all()
