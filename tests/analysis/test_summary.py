"""The figures of eval: from parts, with censored tasks, and from pass or fail alone."""

import numpy as np
import pandas as pd
import pytest
import simulated as sim
from pytest import approx

from longtask.analysis import analyze, hazard, hazard_by, kaplan_meier
from longtask.analysis.estimators import summary
from longtask.analysis.estimators.summary import summarise
from longtask.core.records import make_table


def table(records):
    return make_table(dict(records.items()))


def played(level, count=4000, length=64, seed=0, **columns):
    columns = {"seed": np.arange(count), "task_id": np.arange(count).astype(str)} | columns
    records = sim.episodes(np.random.default_rng(seed), level, length, count, **columns)
    return records.assign(cause=np.where(records["success"], "success", "slip"))


def cut_off(records, limit):
    """As a time limit of ``limit`` steps would leave them."""
    cut = records["progress"] >= limit
    cut &= records["length"] > limit
    return records.assign(
        success=records["success"].astype(object).mask(cut, None),
        progress=records["progress"].mask(cut, limit),
        cause=records["cause"].mask(cut, "censored"),
    )


def test_the_summary_is_the_estimators_own():
    records = played(0.01, position=np.arange(4000) % 2)
    found, whole = summarise([table(records[:100]), table(records[100:])]), hazard(records)
    assert [found[x] for x in ("hazard", "hazard_low", "t50_high", "exposure")] == [
        *(whole.hazard, whole.low, whole.t50_high, whole.exposure)
    ]
    assert found["hazard_high_by_position"] == list(hazard_by(records, "position")["high"])
    assert found["causes"] == {"slip": whole.failures}
    assert found["success_rate_low"] < 0.99**64 < found["success_rate_high"]
    assert found["hazard_warning"] is None


def test_batches_give_the_interval_of_the_whole_even_with_repeats(monkeypatch):
    monkeypatch.setattr(summary, "BATCH_ROWS", 1000)
    records = played(0.01, 5000).loc[np.repeat(np.arange(5000), 7)].assign(seed=np.arange(35_000))
    parts = [table(records[start : start + 1000]) for start in range(0, 35_000, 1000)]
    assert 3 < len(list(summary.batches(parts))) < 7
    found, whole = summarise(parts), hazard(records)
    assert (found["hazard"], found["episodes"]) == (approx(whole.hazard), 35_000)
    assert found["hazard_high"] - found["hazard_low"] == approx(whole.high - whole.low, rel=0.02)


def test_censored_tasks_count_their_steps_and_are_no_errors():
    records = cut_off(played(0.01, length=256), 150)
    found = summarise([table(records)])
    assert (found["unscored"], found["censored"] + found["episodes"]) == (0, 4000)
    assert found["hazard_low"] < 0.01 < found["hazard_high"]
    assert found["success_rate"] is None and list(found["causes"]) == ["slip"]
    assert found["success_rate_low"] < 0.99**256 < found["success_rate_high"]
    assert kaplan_meier(records)["survival"].iloc[-1] == approx(0.99**150, abs=0.02)
    agent = analyze(records, bootstrap=0).to_dict()["agents"]["a"]
    assert (agent["unscored"], agent["censored"]) == (0, found["censored"])
    assert (agent["hazard"], agent["success_rate"]) == (found["hazard"], None)
    assert agent["weibull"]["shape"] == approx(1, abs=0.05)


def test_tasks_cut_off_with_no_progress_leave_hazard_only_bounds():
    records = cut_off(played(0.01), 50)
    untold = records.assign(
        progress=records["progress"].astype("Int64").mask(records["success"].isna())
    )
    found = summarise([table(untold)])
    assert found["hazard"] is None and found["hazard_low"] < 0.01 < found["hazard_high"]
    assert "every step" in found["hazard_warning"]


def test_a_hazard_that_is_lost_to_a_few_failures_with_no_progress_is_explained():
    records = played(0.01)
    late = ~records["success"] & (records["progress"] > 60)
    partly = summarise([table(records.assign(progress=records["progress"].mask(late)))])
    assert partly["hazard"] is None and "every step" in partly["hazard_warning"]
    assert summarise([table(records.assign(progress=None))])["hazard_warning"] is None


def test_one_censored_task_keeps_the_success_rate():
    records = played(0.01)
    more = pd.concat([records, cut_off(records[records["success"]][:1], 3)])
    assert summarise([table(more)])["success_rate"] == approx(records["success"].mean(), 1e-3)


def test_a_run_with_no_lengths_has_a_hazard_and_one_with_no_progress_has_none():
    records = played(0.01)
    whole = summarise([table(records)])
    assert summarise([table(records.assign(length=None))]) == whole
    found = summarise([table(records.assign(length=None, progress=None))])
    assert found["success_rate_low"] == whole["success_rate_low"]
    assert found["hazard"] is found["hazard_high"] is found["t50_low"] is None


def test_nothing_played_and_nothing_scored_give_counts_alone():
    assert summarise([])["episodes"] == 0
    found = summarise([table(played(0.1, 5).assign(success=None, cause="error"))])
    assert (found["unscored"], found["causes"], found["success_rate"]) == (5, {"error": 5}, None)


@pytest.mark.parametrize("count", [20, 200, 2000])
def test_a_constant_hazard_is_rarely_warned_of(count):
    found = [summarise([table(played(0.02, count, seed=seed))]) for seed in range(25)]
    assert sum(x["hazard_warning"] is not None for x in found) <= 1


def test_running_out_of_time_near_the_end_is_warned_of():
    records = sim.lives(np.random.default_rng(0).integers(25, 34, 500), 32, seed=np.arange(500))
    assert "far from constant" in summarise([table(records)])["hazard_warning"]
