"""The miss rate by depth, what depth does to the half-life, and where training ended."""

import json

import numpy as np
import pandas as pd
import pytest

from longtask.analysis import analyze, forgetting, read_runs
from longtask.analysis.estimators.forgetting import Recalls
from longtask.analysis.estimators.intervals import Estimate
from longtask.analysis.estimators.recall_counts import crossing_over_seeds
from longtask.analysis.reports import memory_words
from longtask.analysis.reports.memory import curves
from longtask.cli import main
from longtask.core.errors import LongTaskError
from longtask.train import evaluate


def tracking(lost, seed=0, episodes=120, oldest=64, operations=0.2):
    """Each step since a fact was shown may operate on it, so age and depth go together.

    ``lost(ages, depths)`` is the chance that the agent has to guess among four options.
    """
    rng = np.random.default_rng(seed)
    ages = np.exp(rng.uniform(0, np.log(oldest + 1), (episodes, 40))).astype(int)
    depths = rng.binomial(ages - 1, operations)
    misses = rng.random(ages.shape) < 0.75 * lost(ages, depths)
    lists = {"recall_ages": ages, "recall_loads": ages // 2 + 1, "recall_depths": depths}
    frame = pd.DataFrame({name: list(x) for name, x in (lists | {"recall_misses": misses}).items()})
    return frame.assign(
        seed=range(episodes), success=True, length=99, progress=99, recall_chance=0.75
    )


def follows(depth):
    return lambda ages, depths: depths > depth


def depth_of(found):
    return Estimate.read(found, "memory_depth")


@pytest.mark.parametrize("depth", [0, 1, 3, 8])
def test_the_depth_of_an_agent_that_follows_so_many_operations_is_recovered(depth):
    found = forgetting(tracking(follows(depth)))
    assert depth_of(found) == (pytest.approx(depth + 0.5, abs=0.1), depth, depth + 1)
    curve = found["miss_rate_by_depth"]
    assert [point["depth"] for point in curve[:10]] == list(range(10))
    assert [point["miss_rate"] > 0 for point in curve[:10]] == [x > depth for x in range(10)]
    assert sum(point["recalls"] for point in curve) == found["recalls"]


@pytest.mark.parametrize("depth", [0, 5])
@pytest.mark.parametrize("env", ["LongTaskCount-v0", "LongTaskSwap-v0"])
def test_the_solvers_depth_is_recovered_and_is_no_half_life(env, depth):
    found = forgetting(evaluate(f"solver:depth={depth}", env, episodes=100))
    assert depth_of(found) == (pytest.approx(depth + 0.5, abs=0.1), depth, depth + 1)
    assert found["memory_half_life"] is found["memory_half_life_high"] is None


def test_an_answer_that_is_right_again_every_fourth_count_keeps_the_depth():
    stale = tracking(lambda ages, depths: (depths > 2) * (depths % 4 != 2) / 0.75)
    assert depth_of(forgetting(stale))[1:] == (2, 3)


def test_a_depth_that_is_never_or_always_passed_is_a_bound():
    perfect = forgetting(tracking(follows(999)))
    assert perfect["memory_depth"] is perfect["memory_depth_high"] is None
    assert perfect["memory_depth_low"] > 12 and perfect["memory_warning"] is None
    guesser = forgetting(tracking(follows(-1)))
    assert depth_of(guesser) == (None, None, 0)
    assert "misses at depth 0" in dict(memory_words.rows(guesser))["Memory depth"]


def test_missing_at_age_0_is_put_in_words():
    runs = tracking(follows(-1)).drop(columns="recall_depths")
    found = forgetting(runs.assign(recall_ages=[ages - 1 for ages in runs["recall_ages"]]))
    assert dict(memory_words.rows(found))["Memory half-life"] == "none: it misses at age 0"


@pytest.mark.parametrize(("depth", "operations"), [(0, 0.2), (3, 0.2), (40, 0.9)])
def test_losing_track_of_operations_gives_no_half_life(depth, operations):
    runs = tracking(follows(depth), operations=operations)
    assert forgetting(runs.drop(columns="recall_depths"))["memory_half_life"] is not None
    found = forgetting(runs)
    for key in ("memory_half_life", "memory_capacity"):
        assert found[key] is found[f"{key}_high"] is None and found[f"{key}_low"] > depth / 4
    assert f"depth above {depth}." in found["memory_warning"]
    assert sum(point["recalls"] for point in found["miss_rate_by_age"]) == found["recalls"]


@pytest.mark.parametrize("depth", [4, 999])
def test_a_window_is_found_beside_a_limit_on_depth(depth):
    runs = tracking(lambda ages, depths: (ages > 20) | (depths > depth), episodes=400)
    half_life = Estimate.read(forgetting(runs), "memory_half_life")
    assert half_life == (pytest.approx(20.5, abs=0.2), 20, 21)


def test_the_interval_holds_the_depth_at_which_a_smooth_curve_is_halfway():
    def fades(ages, depths):
        return depths**2 / (depths**2 + 4.5**2)

    found = [forgetting(tracking(fades, seed, episodes=30)) for seed in range(5)]
    assert all(depth_of(each).holds(4.5) for each in found)
    assert np.median([each["memory_depth"] for each in found]) == pytest.approx(4.5, abs=0.5)


def test_no_training_seeds_depth_is_taken_for_forgetting():
    seeds = [tracking(follows(depth), depth).assign(train_seed=depth) for depth in (1, 5, 6)]
    found = forgetting(pd.concat(seeds))
    assert 1 < found["memory_depth"] < 7 and found["memory_half_life_high"] is None


def test_seeds_that_were_asked_only_depth_0_have_a_lower_bound():
    seeds = [tracking(follows(9), operations=0).assign(train_seed=seed) for seed in (0, 1)]
    assert depth_of(forgetting(pd.concat(seeds))) == (None, 0, None)


def test_seeds_that_guess_at_the_youngest_facts_asked_have_only_an_upper_bound():
    seeds = []
    for seed in range(5):
        runs = tracking(lambda *_: 1, seed, episodes=30, oldest=8).drop(columns="recall_depths")
        runs["recall_ages"] += 30
        # One rare recall, which some seeds get right by luck, must not decide a crossing.
        runs["recall_ages"][0][0] = 20
        runs["recall_misses"][0][0] = seed < 2
        seeds.append(runs.assign(train_seed=seed))
    lucky = forgetting(seeds[-1])
    assert lucky["memory_half_life"] is None
    assert lucky["memory_half_life_high"] > 30
    value, low, high = Estimate.read(forgetting(pd.concat(seeds)), "memory_half_life")
    assert (value, low) == (None, None) and 31 <= high < 60


def test_joining_seeds_gives_no_end_and_no_value_that_they_lack():
    usual = Estimate(10, 9, 11)
    assert crossing_over_seeds([Estimate(10, None, 11)] * 3) == (None, None, pytest.approx(11))
    assert crossing_over_seeds([Estimate(10, 9, None)] * 3).high is None
    assert crossing_over_seeds([Estimate(None, 9, 14)] * 3).value is None
    outliers = [Estimate(high=1), Estimate(low=64)]
    assert crossing_over_seeds([usual] * 3 + outliers).value == pytest.approx(10)


def test_seeds_that_bound_the_depth_at_neither_end_leave_it_undetermined():
    joined = crossing_over_seeds([Estimate(high=0), Estimate(low=0), Estimate(low=0)])
    assert memory_words.measure(joined.fields("memory_depth"), "memory_depth") == "undetermined"


def test_batches_give_what_the_whole_does():
    runs = tracking(follows(3))
    assert Recalls().add(runs[:50]).add(runs[50:]).summary() == forgetting(runs)


def test_stalling_on_what_is_too_deep_earns_no_depth():
    runs = tracking(follows(2))
    stops = np.array([np.argmax(depths > 2) for depths in runs["recall_depths"]])
    for name in ("recall_ages", "recall_loads", "recall_depths"):
        runs[name] = [items[: stop + 1] for items, stop in zip(runs[name], stops, strict=True)]
    runs["recall_misses"] = [[False] * stop + [None] for stop in stops]
    found = forgetting(runs.assign(success=False, progress=3 * stops + 2))
    assert found["memory_depth"] is None and found["memory_depth_low"] <= 2


@pytest.mark.parametrize(("depths", "message"), [([1], "equally long"), ([-1] * 40, "0 or more")])
def test_faulty_depths_are_refused(depths, message):
    runs = tracking(follows(1), episodes=3).assign(recall_depths=[depths] * 3)
    with pytest.raises(LongTaskError, match=message):
        forgetting(runs)


def test_analyze_reads_depths_from_a_file(tmp_path, capsys):
    runs = tracking(follows(3))
    runs.to_parquet(tmp_path / "runs.parquet")
    (found,) = (
        analyze(read_runs(tmp_path / "runs.parquet"), bootstrap=0).to_dict()["agents"].values()
    )
    assert depth_of(found)[1:] == (3, 4) and found["miss_rate_by_depth"][3]["miss_rate"] == 0
    main(["analyze", str(tmp_path / "runs.parquet"), "--bootstrap", "0"])
    assert "Memory depth" in capsys.readouterr().out


def test_training_is_marked_only_on_the_curves_that_pass_it():
    found = forgetting(tracking(follows(3))) | {"max_trained_age": 64, "max_trained_depth": 5}
    by_age, by_depth = curves([(by, "", {"a": found}) for by in ("age", "depth")]).axes
    for axes, expected in ((by_age, []), (by_depth, [5])):
        assert [x.get_xdata()[0] for x in axes.lines if x.get_linestyle() == "--"] == expected
    assert dict(memory_words.rows(found))["Training ended at"] == "depth 5"
    rows = dict(memory_words.curve_rows(found))
    assert "past" not in rows["Miss rate at depth 5"] and "past" in rows["Miss rate at depth 6"]


def test_a_trained_agent_is_told_where_its_training_ended(tmp_path, capsys):
    run, out = str(tmp_path / "run"), tmp_path / "eval"
    train = "train --memory none --env LongTaskMemoryEasy-v0 --steps 8 --wandb disabled"
    main([*train.split(), "--hyper", "n_envs=1", "--hyper", "n_steps=8", "--out", run])
    command = ["eval", "--agent", run, "--episodes", "20", "--json"]
    capsys.readouterr()
    main(command)
    assert "max_trained_age" not in json.loads(capsys.readouterr().out)
    main([*command, "--env", "LongTaskMemoryMedium-v0", "--out", str(out)])
    found = json.loads(capsys.readouterr().out)
    met = pd.read_parquet(tmp_path / "run" / "episodes")["recall_ages"].explode().dropna().max()
    assert found["max_trained_age"] == met <= 16 < found["miss_rate_by_age"][-1]["age"]
    assert "Training ended at" in (out / "report.html").read_text()
    (again,) = analyze(read_runs(out), bootstrap=0).to_dict()["agents"].values()
    assert again["max_trained_age"] == met
