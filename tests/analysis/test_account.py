"""What was never reached counts neither for an agent nor against it. What it survived counts."""

import numpy as np
import pandas as pd
import pytest
import simulated as sim
from pytest import approx

from longtask.analysis import (
    analyze,
    forgetting,
    hazard,
    hazard_by,
    incoherence,
    kaplan_meier,
    pass_at_k,
)
from longtask.analysis.estimators.intervals import Estimate, wilson
from longtask.analysis.estimators.lengths import SuccessCurve
from longtask.analysis.estimators.measures import Sample
from longtask.analysis.estimators.success import success_rate
from longtask.analysis.estimators.summary import summarise
from longtask.core.records import make_table

SUCCESS = 0.95**16


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def played(rng, count=20_000, length=16, level=0.05, **columns):
    return sim.episodes(rng, level, length, count, **columns)


def analysed(runs, **options):
    return analyze(runs, bootstrap=0, **options).to_dict()["agents"]["a"]


def test_an_outage_by_hand():
    runs = pd.DataFrame(
        {
            "length": 4,
            "success": [True, False, False, None, None],
            "progress": [4, 0, 2, 1, None],
            "cause": ["success", "slip", "slip", "error", "error"],
        }
    )
    found = hazard(runs)
    assert (found.episodes, found.unscored, found.failures, found.exposure) == (3, 2, 2, 9)
    # The one cut after a step shares its weight between the two that got as far.
    assert success_rate(runs).value == approx(1.5 / 4)
    assert kaplan_meier(runs)["survival"].iloc[-1] == approx(1.5 / 4)


def test_failed_calls_move_no_figure_of_eval_or_analyze(rng):
    runs = sim.failing_calls(rng, played(rng, seed=np.arange(20_000)), 0.01)
    runs = runs.assign(cost=runs["progress"] + 1.0, interventions=0)
    assert runs["success"].dropna().mean() < 0.39  # What leaving them out would give.
    summary, agent = summarise([make_table(dict(runs.items()))]), analysed(runs)
    for found in (summary, agent):
        assert (found["hazard"], found["success_rate"]) == approx((0.05, SUCCESS), rel=0.03)
    assert agent["weibull"]["shape"] == approx(1, abs=0.03)
    assert (agent["budget"][-1]["solved"], agent["unaided_rate"]) == approx([SUCCESS] * 2, rel=0.03)
    assert agent["progress"] == approx(np.mean(0.95 ** np.arange(1, 17)), rel=0.02)
    assert analysed(runs, pass_fail=True)["exponential"]["t50"] == approx(13.5, rel=0.04)


def test_long_tasks_that_are_cut_more_often_keep_their_share(rng):
    whole = played(rng, length=rng.integers(1, 60, 20_000), level=0.02)
    # As in the chain's memory tasks, where no step counts until the work is submitted.
    is_cut = rng.random(20_000) > 0.97 ** whole["length"]
    runs = sim.cut_at(whole, np.where(is_cut, 0, 99)).assign(actions=1)
    assert success_rate(runs).value == approx(whole["success"].mean(), abs=0.01)


def test_where_only_pass_or_fail_is_known_actions_tell_how_far_a_task_got(rng):
    runs = sim.failing_calls(rng, played(rng), 0.03, calls_a_step=1)
    runs = runs.assign(actions=runs["progress"] + runs["success"].eq(False), progress=None)
    assert success_rate(runs).value == approx(SUCCESS, rel=0.03)


def test_runs_that_a_log_left_unscored_are_only_dropped():
    runs = pd.DataFrame({"agent": "a", "success": [1, 0, 0, None], "cause": [*"abc", "error"]})
    assert analysed(runs)["success_rate"] == approx(1 / 3)


def test_with_no_task_played_to_the_end_success_has_only_bounds(rng):
    runs = sim.cut_at(played(rng, 500), np.full(500, 10))
    found = success_rate(runs)
    assert found.value is None and found.holds(0) and found.holds(0.95**10)
    assert analysed(runs, pass_fail=True)["exponential"]["t50"] is None


def test_an_agent_with_no_scored_run_has_a_null_success_rate():
    runs = pd.DataFrame({"agent": "a", "success": [None] * 3, "cause": "error"})
    assert analysed(runs)["success_rate"] is None


def test_failed_calls_move_no_figure_of_repeats(rng):
    level = np.repeat(rng.choice([0.01, 0.1], 1000), 20)
    whole = played(rng, None, level=level, task_id=np.arange(20_000) // 20, target="16")
    whole["answer"] = whole["progress"].astype(str)
    runs = sim.failing_calls(rng, whole, 0.01)
    truth, found = (pass_at_k(side).set_index("k").loc[[1, 2, 4]] for side in (whole, runs))
    for name in ("pass_at_k", "pass_all_k"):
        assert list(found[name]) == approx(list(truth[name]), abs=0.015)
    assert incoherence(runs)["error"][0] == approx(incoherence(whole)["error"][0], rel=0.04)


def test_an_agent_with_a_worse_endpoint_is_no_worse_than_its_equal(rng):
    tasks = {"count": 4000, "task_id": np.arange(4000)}
    flaky = sim.failing_calls(rng, played(rng, **tasks), 0.01)
    runs = pd.concat([flaky, played(rng, **tasks, agent="b")], ignore_index=True)
    (by_outcome,) = analyze(runs, bootstrap=0, pass_fail=True).to_dict()["comparisons"]
    (by_step,) = analyze(runs, bootstrap=0).to_dict()["comparisons"]
    assert by_outcome["success_difference"] == approx(0, abs=0.03)
    assert by_outcome["success_p"] > 0.05 and by_step["log_rank_p"] > 0.05


def test_a_sweep_and_a_benchmark_count_alike(rng):
    whole = played(rng, 4000, task=np.arange(4000))
    runs = sim.failing_calls(rng, whole, 0.01)
    sample = Sample([({}, runs)], 4000)
    assert sample.measure("success", (), {})[0] == approx(success_rate(runs).value)
    assert sample.measure("hazard", (), {})[0] == approx(hazard(runs).hazard)
    assert SuccessCurve.of({16: runs}).rate[1] == approx(success_rate(runs).value)
    assert success_rate(whole, wilson=True) == approx(wilson(whole["success"].sum(), 4000))


def careers(missed):
    """A row of ``missed`` for each career, each of whose recalls is a task of its own."""
    seed = np.concatenate([[number] * len(row) for number, row in enumerate(missed)])
    recalls = {"recall_ages": [[1]] * len(seed), "recall_chance": 0.75}
    misses = [[bool(item)] for row in missed for item in row]
    return pd.DataFrame({"seed": seed, "recall_misses": misses, **recalls})


def test_one_miss_in_ten_careers_leaves_the_bound_of_none():
    missed = [np.zeros(size) for size in [21] * 8 + [22] * 2]
    highs = [forgetting(careers(missed))["miss_rate_high"]]
    for career in missed:
        career[0] = 1
        highs.append(forgetting(careers(missed))["miss_rate_high"])
    assert highs == approx([0.259] * 11, abs=0.001)


@pytest.mark.parametrize("seed", range(6))
def test_a_miss_never_lowers_an_upper_bound(seed):
    rng = np.random.default_rng(seed)
    missed = [np.zeros(size) for size in rng.integers(1, 12, rng.integers(2, 12))]
    places = [(row, item) for row in missed for item in range(len(row))]
    # Odd seeds fill one career after another, which makes careers differ the most.
    order = range(len(places)) if seed % 2 else rng.permutation(len(places))
    last = Estimate(0, 0, 0)
    for row, item in (places[index] for index in order):
        row[item] = 1
        now = Estimate.read(forgetting(careers(missed)), "miss_rate")
        assert now.high >= last.high - 1e-12 and now.low >= last.low - 1e-12
        last = now


@pytest.mark.parametrize(("clusters", "size"), [(30, 1), (3, 12), (10, 6), (400, 3)])
def test_a_failure_never_lowers_the_bound_on_hazard_or_raises_that_on_success(clusters, size, rng):
    seed = np.repeat(np.arange(clusters), size)
    failing_step = np.full(len(seed), 99)
    high, success_high = 0, 1
    for task in [None, *rng.permutation(len(seed))[:60]]:
        if task is not None:
            failing_step[task] = rng.integers(1, 17)
        runs = sim.lives(failing_step, 16, seed=seed)
        assert hazard(runs).high >= high and success_rate(runs).high <= success_high + 1e-12
        high, success_high = hazard(runs).high, success_rate(runs).high


def test_hazard_by_position_is_that_of_each_position_alone(rng):
    careers = {"seed": np.arange(600) // 5, "position": np.arange(600) % 5}
    runs = sim.failing_calls(
        rng, played(rng, 600, train_seed=np.arange(600) // 200, **careers), 0.01
    )
    for row in hazard_by(runs, "position").to_dict("records"):
        alone = hazard(runs[runs["position"] == row.pop("position")])
        assert row | {"mistakes": None, "t50_withheld": None} == approx(vars(alone))
