"""Tables and logs that hold several conditions, or several outcomes, aren't read as one."""

import json

import logs
import numpy as np
import pandas as pd
import pytest
from logs import counts, noted, rates, result, save

from longtask.analysis import analyze, read_runs
from longtask.core.errors import LongTaskError


def two_halves(header, values, tasks=True):
    """Twelve tasks that are failed with the first value, and passed with the second."""
    table = pd.DataFrame({"agent": "a", header: np.repeat(values, 12)})
    table["success"] = np.repeat([0, 1], 12)
    return table.assign(task_id=[*range(12)] * 2) if tasks else table


def written(tmp_path, table):
    return save(tmp_path / "runs.csv", table.to_csv(index=False))


def notes(path, **reading):
    return " ".join(read_runs(path, **reading).attrs["longtask"]["notes"])


@pytest.mark.parametrize("tasks", [True, False])
@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("n_shots", [0, 1]),
        ("num_fewshot", [0, 5]),
        ("step", [1, 2]),
        ("global_step", [1000, 2000]),
        ("lr", [0.001, 0.0001]),
        ("base_url", ["https://me:first-secret@x.invalid", "https://me:other-secret@x.invalid"]),
        ("method", ["baseline", "ours"]),
        ("env_id", ["Acrobot", "CartPole"]),
    ],
)
def test_a_setting_keeps_runs_apart_with_or_without_task_ids(tmp_path, header, values, tasks):
    runs = read_runs(written(tmp_path, two_halves(header, values, tasks)))
    assert sorted(runs.groupby("agent", observed=True)["success"].mean()) == [0, 1]
    assert "-secret" not in runs.to_csv() + json.dumps(runs.attrs)


def test_an_unbalanced_setting_and_rows_of_counts_are_apart_too(tmp_path):
    unbalanced = written(tmp_path, two_halves("lr", [0.1, 0.2])[:-5])
    assert rates(result(unbalanced)) == {"a (lr=0.1)": 0, "a (lr=0.2)": 1}
    totals = save(tmp_path / "t.csv", "method,successes,runs\nours,3,4\nbase,1,4")
    assert rates(result(totals)) == {"t (method=ours)": 0.75, "t (method=base)": 0.25}


@pytest.mark.parametrize("tasks", [True, False])
@pytest.mark.parametrize("header", ["steps", "total_tokens", "duration", "error_text", "status"])
def test_a_measure_of_a_run_is_neither_split_on_nor_named(tmp_path, header, tasks):
    assert header not in notes(written(tmp_path, two_halves(header, [200, 10], tasks)))


@pytest.mark.parametrize("header", ["category", "difficulty"])
def test_a_description_of_a_task_is_neither_split_on_nor_named(tmp_path, header):
    table = two_halves(header, ["x", "y"]).assign(task_id=range(24))
    assert header not in notes(written(tmp_path, table))


def test_copies_of_a_vector_env_and_counted_trials_are_pooled_in_silence(tmp_path):
    table = two_halves("trial", [0, 1]).assign(success=[0, 1] * 12)
    assert not notes(written(tmp_path, table))
    assert not notes(written(tmp_path, table.assign(env_id=table["trial"])[["env_id", "success"]]))


@pytest.mark.parametrize(
    ("header", "tasks", "reason"),
    [("knob", True, "differs among"), ("knob", False, "predicts"), ("run_id", True, "predicts")],
)
def test_a_doubtful_column_is_named_with_a_flag_that_works(tmp_path, header, tasks, reason):
    half = two_halves(header, ["x", "y"], tasks)[:-2]
    path = written(tmp_path, pd.concat([half.assign(temperature=heat) for heat in (0, 1)]))
    assert reason in notes(path) and f"--column condition={header}" in notes(path)
    assert read_runs(path)["agent"].nunique() == 2
    assert read_runs(path, columns={"condition": header})["agent"].nunique() == 4


@pytest.mark.parametrize(("chosen", "score"), [("score", 0.9), ("success", 1)])
@pytest.mark.parametrize("rival", ["resolved", "is_correct"])
def test_outcomes_that_disagree_are_refused_with_a_flag_for_each(tmp_path, chosen, score, rival):
    table = pd.DataFrame({chosen: score, rival: [True, False, False, False]})
    path = written(tmp_path, table)
    for columns in ({}, {"condition": None}):
        with pytest.raises(LongTaskError, match=f"success={rival} or --column success={chosen}"):
            read_runs(path, columns=columns)
    with pytest.raises(LongTaskError, match="data frame"):
        analyze(table)
    assert read_runs(path, columns={"success": rival})["success"].mean() == 0.25
    assert read_runs(path, columns={"success": chosen})["success"].mean() == pytest.approx(score)


def test_a_plain_success_wins_with_a_note_on_another_verdict(tmp_path):
    table = pd.DataFrame({"success": [1, 0], "score": [0.9, 0.2], "passed": ["yes", "no"]})
    assert not notes(written(tmp_path, table))
    assert "--column success=passed" in notes(written(tmp_path, table.assign(passed="no")))


def beside_the_first(tmp_path, second, first=None):
    save(tmp_path / "a.json", first or logs.inspect_log())
    save(tmp_path / "b.json", second)
    return result(tmp_path)


@pytest.mark.parametrize("field", ["input", "target"])
def test_inspect_logs_with_other_samples_under_the_same_ids_are_apart(tmp_path, field):
    second = logs.inspect_log(evaluation="E2")
    for sample in second["samples"]:
        sample[field] = "other"
    found = beside_the_first(tmp_path, second)
    assert len(found["agents"]) == 2 and noted(found, "differ in inputs_and_targets")

    for sample in second["samples"]:
        sample["id"] += "-of-another-shard"
    assert counts(beside_the_first(tmp_path, second)) == {"lab/small": (16, 2)}
    second["eval"]["dataset"]["name"] = "harder"
    assert noted(beside_the_first(tmp_path, second), "differ in dataset")


def test_shuffled_choices_and_messages_ids_make_no_other_sample(tmp_path):
    both = [logs.inspect_log(evaluation=name) for name in ("E1", "E2")]
    for log, choices, target in zip(both, ("xy", "yx"), "AB", strict=True):
        for sample in log["samples"]:
            sample["input"] = [{"id": target, "role": "user", "content": "Go."}]
            sample |= {"choices": list(choices), "target": target}
    assert counts(beside_the_first(tmp_path, *both)) == {"lab/small": (16, 2)}


def test_other_scorer_options_are_apart_unless_the_log_was_scored_again(tmp_path):
    second = logs.inspect_log(evaluation="E2")
    second["results"]["scores"][0]["params"] = {"ignore_case": False}
    assert noted(beside_the_first(tmp_path, second), "differ in scorer.ignore_case")
    second["eval"]["task_id"] = "E1"
    assert counts(beside_the_first(tmp_path, second)) == {"lab/small": (8, 1)}
