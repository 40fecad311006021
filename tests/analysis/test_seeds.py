"""Training seeds as the unit, and the curve that describes a fall in hazard."""

import numpy as np
import pandas as pd
import pytest
import simulated as sim
from pytest import approx
from scipy import stats

from longtask.analysis import analyze, halving_time, hazard, hazard_by
from longtask.analysis.estimators.intervals import probability_of_improvement
from longtask.analysis.estimators.measures import Sample
from longtask.analysis.reports.run_report import write_run_report, write_seeds_report
from longtask.core.errors import LongTaskError

STEPS = (np.arange(15) ** 2 * 1000).astype(int)


def trained(levels, count=2000, **columns):
    rng, seed = np.random.default_rng(len(levels)), np.repeat(range(len(levels)), count)
    tasks = np.tile(np.arange(count), len(levels))
    return sim.episodes(rng, np.array(levels)[seed], train_seed=seed, seed=tasks, **columns)


def run(levels, steps=STEPS, count=1000, seed=0):
    rng = np.random.default_rng(seed)
    records = sim.episodes(rng, np.repeat(levels, count), train_steps=np.repeat(steps, count))
    return records.assign(cause=np.where(records["success"], "success", "slip"))


@pytest.mark.parametrize("pass_fail", [False, True])
def test_the_interval_of_two_training_seeds_covers_both(pass_fail):
    runs = trained([0.115, 0.32], length=np.tile([2, 8], 2000))
    found = analyze(runs, bootstrap=100, pass_fail=pass_fail).to_dict()["agents"]["a"]
    key = "success_rate" if pass_fail else "hazard"
    assert all(found[f"{key}_low"] < x[key] < found[f"{key}_high"] for x in found["training_seeds"])
    fit = found["exponential"]
    assert fit["t50_low"] < np.log(0.5) / np.log(1 - 0.32) < 5.7 < fit["t50_high"]


@pytest.mark.parametrize("seeds", [2, 4, 5, 9])
def test_the_hazard_of_several_seeds_is_rliables_interquartile_mean(seeds):
    runs = trained([0.5, *np.linspace(0.01, 0.02, seeds - 1)], count=200)
    each = hazard_by(runs, "train_seed")["hazard"]
    assert hazard(runs).hazard == approx(stats.trim_mean(each, 0.25))


def test_the_probability_of_improvement_is_rliables():
    x, y = np.random.default_rng(0).integers(5, size=(2, 7))
    wins = stats.mannwhitneyu(x, y[:5], alternative="greater").statistic
    assert probability_of_improvement(x, y[:5]).value == approx(wins / 35)


@pytest.mark.parametrize("sizes", [(2, 2), (2, 5), (3, 3), (3, 4), (3, 5), (4, 4), (10, 10)])
def test_a_clean_win_is_beyond_chance_only_if_the_exact_test_says_so(sizes):
    x, y = np.arange(sizes[0]) + 100, np.arange(sizes[1])
    exact = stats.mannwhitneyu(x, y, method="exact").pvalue
    assert (probability_of_improvement(x, y).low > 0.5) == (exact < 0.05)


def test_agents_are_compared_seed_by_seed():
    runs = pd.concat([trained([1e-9, 0.01, 0.08], 200), trained([0.04, 0.2], 200, agent="b")])
    (pair,) = analyze(runs, bootstrap=0).to_dict()["comparisons"]
    assert pair["improvement"] == approx(5 / 6) and pair["improvement_low"] < 0.5
    assert "a has a lower hazard than one of b" in pair["improvement_sentence"]


def test_a_seed_that_stopped_early_counts_with_its_last_checkpoint():
    long, short = run([0.4, 0.1, 0.02], [0, 5, 10]), run([0.4, 0.1], [0, 5])
    result = analyze(
        pd.concat([long.assign(train_seed=0), short.assign(train_seed=1)]), bootstrap=0
    )
    assert list(result.tables["training_seeds"]["hazard"]) == approx([0.02, 0.1], rel=0.1)
    assert list(result.tables["training"]["train_steps"]) == [0, 5]
    assert any("trained for 5 to 10 steps" in note for note in result.notes)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("curve", "levels", "key", "truth"),
    [
        ("halving", 0.6 * 0.5 ** (STEPS / 30_000), "curve_steps", 30_000),
        ("power law", 0.6 / (1 + STEPS / 1000), "curve_power", 1),
        ("plateau", 0.005 + 0.6 * 0.5 ** (STEPS / 5000), "curve_floor", 0.005),
    ],
)
def test_the_curve_that_made_a_run_is_the_one_supported(curve, levels, key, truth, seed):
    found = halving_time(run(levels, seed=seed))
    assert (found.curve, getattr(found, key)) == (curve, approx(truth, rel=0.1))
    assert found.hazard_at(STEPS) == approx(levels, rel=0.15)
    assert ("no one halving time" in found.sentence) == (curve != "halving")


def test_a_fall_in_two_jumps_gets_no_curve(tmp_path):
    records = run(np.repeat([0.7, 0.03, 0.002], 5), count=300)
    found = halving_time(records)
    assert found.curve is None and "No one halving time describes" in found.sentence
    figure = write_run_report(sim.run_folder(tmp_path, "train", [records]))["hazard"]
    assert [label.get_text() for label in figure.legends[0].texts] == ["a"]


def test_one_report_covers_the_seeds_in_a_folder(tmp_path):
    for seed, last in enumerate([0.01, 0.02, 0.04]):
        records = run([0.5, last], [0, 100], 300, seed)
        sim.run_folder(tmp_path / f"seed-{seed}", "train", [records], {"seed": seed}, finished=True)
    assert "interquartile means over 3 seeds, hazard is 0.02" in write_seeds_report(tmp_path)
    assert "over the training seeds" in (tmp_path / "report.html").read_text(encoding="utf-8")
    sim.run_folder(tmp_path / "seed-9", "train", [records], {"seed": 9}, finished=False)
    said = write_seeds_report(tmp_path)
    assert "over 3 seeds" in said and "seed-9 is left out, as it is unfinished" in said
    sim.run_folder(
        tmp_path / "seed-3", "train", [records], {"seed": 3, "algo": "dqn"}, finished=True
    )
    with pytest.raises(LongTaskError, match="differ in more than their seed"):
        write_seeds_report(tmp_path)


def test_a_wide_band_over_seeds_doesnt_let_a_wrong_curve_pass():
    levels = 0.3 / (1 + STEPS / 1000)
    seeds = [run(levels * k, count=500, seed=k).assign(train_seed=k) for k in (1, 2)]
    found = halving_time(pd.concat(seeds, ignore_index=True))
    assert found.curve == "power law"
    assert found.hazard_at(STEPS) == approx(1.5 * levels, rel=0.2)


@pytest.mark.parametrize("seeds", [3, 8])
def test_a_sweep_over_all_seeds_covers_the_luck_of_training(seeds):
    rng, covered = np.random.default_rng(seeds), []
    for _ in range(40):
        levels = rng.uniform(0.02, 0.08, seeds)
        cells = [sim.episodes(rng, x, count=200, task=np.arange(200)) for x in levels]
        sample = Sample([({"seed": i}, x) for i, x in enumerate(cells)], 200, range(seeds))
        found = sample.estimate(sample.measure("hazard", (), {}))
        covered.append(found.low < 0.05 < found.high)
    assert found.value == approx(stats.trim_mean([hazard(x).hazard for x in cells], 0.25))
    assert np.mean(covered) >= 0.85
