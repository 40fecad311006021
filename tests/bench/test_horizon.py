"""The benchmark's estimates, against agents whose 50% horizons are known."""

import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from longtask.analysis.estimators import lengths
from longtask.analysis.estimators.intervals import Estimate, interquartile_mean
from longtask.analysis.estimators.lengths import SuccessCurve
from longtask.runner.sources import AgentSource
from longtask.suites.bench.ladder import next_length, rungs
from longtask.suites.bench.measure import Measurement
from longtask.suites.bench.protocol import AXES, FULL_SIZES
from longtask.suites.bench.search import Pairing

LADDER = rungs(1, 1_000_000)
TASKS = FULL_SIZES["batch"].tasks

# The chance of success at a length, as a multiple of the horizon.
SHAPES = {
    "constant": lambda x: 0.5**x,
    "falling": lambda x: 0.5 ** (x**0.4),
    "rising": lambda x: 0.5 ** (x**3),
    "late start": lambda x: 0.5 ** max(2 * x - 1, 0),
}


def climb(chance, luck, start, shared=True):
    """Follow the rule. A task passes at a length if its luck is below the chance there."""
    counts, length = {}, start
    while length is not None:
        draws = (
            luck
            if shared
            else np.random.default_rng([length, int(luck[0] * 1e9)]).random(len(luck))
        )
        counts[length] = (draws < chance(length)).sum(), len(luck)
        length = next_length(SuccessCurve(counts), LADDER)
    return SuccessCurve(counts)


def near(length):
    return min(LADDER, key=lambda rung: abs(rung - length))


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_horizons_are_unbiased_and_covered_whatever_the_hazard_does(shape, shared):
    rng, errors, covered = np.random.default_rng(1), [], []
    for truth in np.geomspace(6, 500_000, 300):
        start = near(truth * rng.lognormal(0, 0.5))
        curve = climb(lambda x: SHAPES[shape](x / truth), rng.random(TASKS), start, shared)  # noqa: B023
        value, low, high = tuple(curve.horizon())
        errors.append(math.log(value / truth))
        covered.append(low <= truth <= (high or math.inf))
    assert abs(np.mean(errors)) < 0.02
    assert np.mean(covered) > 0.92


def test_where_the_search_starts_does_not_move_the_estimate():
    luck = np.random.default_rng(2).random(TASKS)
    found = {climb(lambda x: 0.5 ** (x / 300), luck, x).horizon() for x in LADDER}
    assert len(found) == 1


def test_a_cliff_between_two_rungs_is_found():
    found = climb(lambda x: float(x <= 300), np.full(TASKS, 0.5), 1).horizon()
    assert found.low == found.value == 300 < found.high < 301


def test_no_success_and_no_failure_give_bounds():
    assert SuccessCurve({1: (0, 800)}).horizon() == Estimate(high=pytest.approx(0.13, abs=0.005))
    assert SuccessCurve({256: (16, 16)}).horizon() == Estimate(low=256)


def test_success_that_rises_with_length_is_flagged():
    assert SuccessCurve({2: (450, 800), 8: (700, 800), 11: (300, 800)}).rises
    assert not SuccessCurve({2: (450, 800), 8: (460, 800), 11: (300, 800)}).rises


def play_constant_hazard(truth, shortest=1, outages=0.0):
    """Answer the whole procedure, pilot included, with the records of a made-up agent."""
    pairing = Pairing(0, "x", AgentSource("x"), AXES["horizon"], "batch", quick=False)
    procedure, store, steps = pairing.measure(), None, 0
    try:
        while shards := procedure.send(store):
            seeds = np.concatenate([shard.seeds_and_tasks()[0] for shard in shards])
            rng = np.random.default_rng([shards[0].first // 2**32 % 2**24, int(min(truth, 1e9))])
            good = rng.geometric(1 - 0.5 ** (1 / truth), len(seeds)) - 1
            length = shards[0].config.settings["length"]
            good *= length >= shortest
            served = rng.geometric(outages, len(seeds)) - 1 if outages else length
            cut = served < np.minimum(good + 1, length)
            progress = np.minimum(good, np.minimum(served, length))
            records = pd.DataFrame({"seed": seeds, "progress": progress}).assign(
                length=length,
                success=np.where(cut, np.nan, good >= length),
                cause=np.where(cut, "error", "ended"),
                actions=progress + 1,
                error=np.where(cut, "down", ""),
                lost=False,
            )
            store = SimpleNamespace(frame=lambda _, records=records: records)
            steps += progress.sum()
    except StopIteration as end:
        return end.value, steps


def test_outages_neither_shorten_nor_lengthen_a_horizon():
    truths = range(12, 20)
    found = [play_constant_hazard(truth, outages=0.05)[0].horizon for truth in truths]
    assert abs(np.mean(np.log([x.value for x in found]) - np.log(truths))) < 0.08
    assert sum(x.low < truth < x.high for x, truth in zip(found, truths, strict=True)) >= 7


def test_outages_that_cut_off_every_long_task_leave_a_bound_and_its_reason():
    measured, _ = play_constant_hazard(1e12, outages=0.05)
    assert measured.horizon.high is None and 30 < measured.horizon.low < 200
    assert "outages cut off too many tasks" in measured.ceiling


@pytest.mark.parametrize("truth", [1, 3, 40, 2500, 800_000])
def test_the_stated_precision_and_cost_hold_up_to_the_longest_task(truth):
    measured, steps = play_constant_hazard(truth)
    value, low, high = tuple(measured.horizon)
    assert 0.85 < low / value < 0.93 and 1.07 < high / value < 1.15
    assert value == pytest.approx(truth, rel=0.15)
    assert steps < 3000 * truth


def test_failing_the_shortest_tasks_does_not_hide_a_long_horizon():
    measured, _ = play_constant_hazard(150, shortest=20)
    assert measured.rises and not play_constant_hazard(150)[0].rises
    assert measured.horizon == play_constant_hazard(150)[0].horizon


def test_a_hump_that_barely_passes_a_half_has_an_interval_that_reaches_down():
    counts = {1: 0, 16: 380, 23: 410, 32: 416, 45: 390, 64: 340}
    found = SuccessCurve({length: (wins, 800) for length, wins in counts.items()}).horizon()
    assert found.low is None and 32 < found.value < 45 < found.high < 64


def measured_with(truth, luck):
    curve = climb(lambda x: 0.5 ** (x / truth), luck, near(truth))
    seeds = np.arange(len(luck))
    return Measurement(
        {
            length: pd.DataFrame({"seed": seeds, "success": 1.0 * (luck < 0.5 ** (length / truth))})
            for length in curve.lengths[1:]
        }
    )


def test_pairing_narrows_a_ratio_and_keeps_it_covered():
    rng, covered, gains = np.random.default_rng(3), [], []
    for _ in range(150):
        luck = rng.random(TASKS)
        other = np.where(rng.random(TASKS) < 0.2, rng.random(TASKS), luck)
        a, b = measured_with(110, luck), measured_with(100, other)
        ends = a.horizon, b.horizon
        paired = lengths.horizon_ratio(*ends, a.success_at_horizon(), b.success_at_horizon())
        apart = lengths.horizon_ratio(*ends, *[pd.Series(dtype=float)] * 2)
        covered.append(paired.low <= 1.1 <= paired.high)
        gains.append(math.log(paired.high / paired.low) / math.log(apart.high / apart.low))
    assert np.mean(covered) > 0.91
    assert np.mean(gains) < 0.6


@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_the_interquartile_mean_covers_the_spread_of_training_seeds(seeds):
    rng, covered = np.random.default_rng(4), []
    for _ in range(400):
        values = rng.normal(5, 0.3, seeds) + rng.normal(0, 0.05)
        found = interquartile_mean([Estimate(x, x - 0.098, x + 0.098) for x in values])
        covered.append(found.low <= 5 <= found.high)
    assert found.value == pytest.approx(stats.trim_mean(values, 0.25))
    assert 0.92 < np.mean(covered) < 0.99


def test_a_group_ignores_an_outlier_and_is_a_bound_if_a_seed_in_it_is():
    usual, bound = Estimate(10, 9, 11), Estimate(low=256)
    assert lengths.horizon_over_seeds([usual, usual, usual, bound]).value == pytest.approx(10)
    assert lengths.horizon_over_seeds([bound] * 3) == bound
    mixed = lengths.horizon_over_seeds([Estimate(200, 180, 220), bound, bound])
    assert mixed.value is mixed.high is None and mixed.low < 200


def test_scores_run_from_the_floor_to_the_best():
    def score(horizon):
        return lengths.score(horizon, floor=0, best=255, longest=255)

    assert tuple(score(Estimate(15, 3, 63))) == pytest.approx((0.5, 0.25, 0.75))
    assert score(Estimate(low=255)) == Estimate(1, 1, 1)
    assert score(Estimate(low=15)) == Estimate(low=pytest.approx(0.5))
    assert tuple(score(Estimate(high=1))) == pytest.approx((0, 0, 0.125))
