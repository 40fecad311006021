import json

import numpy as np
import pandas as pd
import pytest
import simulated as sim

from longtask.analysis import analyze, forgetting, read_runs
from longtask.analysis.estimators import forgetting as module
from longtask.analysis.reports.memory import curves
from longtask.cli import main
from longtask.core.errors import LongTaskError
from longtask.train import evaluate

EASY, MEDIUM = "LongTaskMemoryEasy-v0", "LongTaskMemoryMedium-v0"


def records(ages, misses, **columns):
    return pd.DataFrame(
        {"recall_ages": list(ages), "recall_misses": list(misses), "recall_chance": 0.75}
    ).assign(**{"seed": range(len(ages)), "success": True, "length": 9, "progress": 9} | columns)


def fading(rng, episodes=60, half_life=20.0, spread=1.0, oldest=200):
    """Each episode has its own half-life. Together they are halfway to chance at ``half_life``."""
    ages = np.exp(rng.uniform(0, np.log(oldest), (episodes, 20))).astype(int)
    own = half_life * np.exp(spread * rng.normal(size=(episodes, 1)))
    return records(ages, rng.random(ages.shape) < 0.75 / (1 + (own / ages) ** 2))


def covers(found, key, truth):
    return (found[f"{key}_low"] or 0) <= truth <= (found[f"{key}_high"] or np.inf)


@pytest.mark.parametrize("window", [1, 5, 20, 45])
def test_the_half_life_recovers_a_window(window):
    found = forgetting(evaluate(f"solver:window={window}", MEDIUM, episodes=100))
    assert found["memory_half_life"] == pytest.approx(window + 0.5, abs=0.1)
    assert (found["memory_half_life_low"], found["memory_half_life_high"]) == (window, window + 1)
    for row in found["miss_rate_by_age"]:
        if row["last_age"] <= window:
            assert row["miss_rate"] == 0
        elif row["first_age"] > window:
            assert row["miss_rate"] == pytest.approx(0.75, abs=2 / row["recalls"] ** 0.5)


@pytest.mark.parametrize("capacity", [1, 4, 11])
def test_the_capacity_recovers_a_number_of_facts(capacity):
    found = forgetting(evaluate(f"solver:capacity={capacity}", MEDIUM, episodes=100))
    assert (found["memory_capacity_low"], found["memory_capacity_high"]) == (capacity, capacity + 1)
    assert [x["miss_rate"] > 0 for x in found["miss_rate_by_load"]] == [
        load > capacity for load in range(1, 17)
    ]


def test_a_curve_that_never_crosses_gives_a_bound():
    perfect = forgetting(evaluate("solver", EASY, episodes=50))
    assert [perfect[f"memory_half_life{end}"] for end in ("", "_low", "_high")] == [None, 16, None]
    assert perfect["miss_rate"] == 0
    assert perfect["miss_rate_high"] == pytest.approx(3 / 50, rel=0.05)  # Episodes, not recalls.
    blank = forgetting(evaluate("hasty", EASY, episodes=50))
    assert [blank[f"memory_half_life{end}"] for end in ("", "_low", "_high")] == [None, None, 1]


@pytest.mark.parametrize(
    "settings",
    [
        *({"env": EASY, "age": age} for age in (1, 48)),
        {"env": EASY, "facts": 32, "updates": 0.5},
        *({"env": "LongTaskRecall-v0", "length": 256, "gap": gap} for gap in (2, 200)),
    ],
    ids=str,
)
def test_no_setting_flatters_an_agent_without_memory(settings):
    found = forgetting(evaluate("hasty", episodes=600, **settings))
    assert found["miss_rate"] == pytest.approx(0.75, abs=0.04)
    assert found["memory_half_life"] is found["memory_half_life_low"] is None


def test_intervals_cover_when_episodes_differ():
    rng = np.random.default_rng(0)
    truth = np.mean(list(fading(rng, 20_000)["recall_misses"]))
    hits = []
    for _ in range(40):
        found = forgetting(fading(rng, spread=1.0))
        covered = covers(found, "miss_rate", truth), covers(found, "memory_half_life", 20)
        hits.append([*covered, found["memory_half_life_high"]])
    rate, half, high = np.transpose(hits)
    assert rate.mean() >= 0.87 and half.mean() >= 0.9 and np.median(high) < 45


def test_repeats_of_a_task_add_no_certainty():
    once = fading(np.random.default_rng(1)).assign(task_id=range(60))
    copies = pd.concat([once] * 5, ignore_index=True).assign(seed=range(300))
    assert forgetting(copies)["miss_rate_high"] == pytest.approx(
        forgetting(once)["miss_rate_high"], abs=0.003
    )


def test_training_seeds_are_the_unit():
    rng = np.random.default_rng(2)
    runs = [fading(rng, 300, x, 0).assign(train_seed=x) for x in (5, 20, 60)]
    found, each = forgetting(pd.concat(runs, ignore_index=True)), map(forgetting, runs)
    for alone in each:
        assert all(covers(found, key, alone[key]) for key in ("miss_rate", "memory_half_life"))


def test_ages_in_the_millions_are_resolved_to_a_hundredth():
    ages = np.exp(np.random.default_rng(3).uniform(9, 17, (500, 20))).astype(int)
    found = forgetting(records(ages, ages > 100_000, recall_chance=1.0))
    assert found["memory_half_life"] == pytest.approx(100_000, rel=0.01)
    assert covers(found, "memory_half_life", 100_000)
    assert len(found["miss_rate_by_age"]) < 50 and found["miss_rate_by_load"] == []


def test_batches_and_chunks_change_nothing(monkeypatch):
    whole = forgetting(runs := fading(np.random.default_rng(4)))
    monkeypatch.setattr("longtask.analysis.estimators.account._RECALL_CHUNK", 130)
    assert module.Recalls().add(runs[:25]).add(runs[25:]).summary() == whole


def test_what_was_answered_before_a_cut_counts():
    runs = records([[1], [1], [1]], [[False], [True], [False]], success=[True, None, None])
    found = forgetting(runs.assign(cause=["success", "error", "censored"]))
    assert (found["recalls"], found["miss_rate"]) == (3, 1 / 3)


def test_a_table_with_only_the_recall_columns_is_enough():
    whole = fading(np.random.default_rng(5))
    assert forgetting(whole.filter(like="recall_")) == forgetting(whole)


def test_an_agent_that_never_reaches_a_recall_has_no_figures():
    found = forgetting(records([[], []], [[], []]))
    assert found["recalls"] == 0 and found["miss_rate"] is found["memory_half_life_low"] is None


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        (records([[1, 2]], [[True]]), "equally long"),
        (records([[-1]], [[True]]), "recall_ages must be a number"),
        (records([[1, None]], [[True, True]]), "recall_ages must be a number"),
        (records([["old"]], [[True]]), "recall_ages must be a number"),
        (records([[1]], [[2]]), "true or false"),
        (records([3], [True]), "must hold lists"),
        (records([[1]], [[True]], recall_chance=75), "at most 1"),
        (records([None], [None]), "no recall_ages"),
    ],
)
def test_bad_records_are_refused(runs, message):
    with pytest.raises(LongTaskError, match=message):
        forgetting(runs)


def test_the_twin_splits_hazard_into_forgetting_and_the_rest():
    def share(agent):
        sides = (evaluate(agent, EASY, episodes=1000, observed=x) for x in (False, True))
        return forgetting(*sides)

    forgets, slips = share("hasty"), share("thinker:fumble=0.02")
    assert forgets["forgetting_share"] == 1 and forgets["forgetting_share_low"] > 0.99
    assert covers(slips, "twin_hazard", 0.015) and 0.85 < slips["forgetting_share"] < 0.95
    assert slips["twin_miss_rate"] == pytest.approx(0.015, abs=0.004)


def evaluated(capsys, *flags):
    main(["eval", "--episodes", "300", "--json", *flags])
    return json.loads(capsys.readouterr().out)


def test_a_perfect_memory_that_runs_out_of_time_misses_nothing(capsys):
    late = evaluated(capsys, "--env", EASY, "--agent", "solver", "--deadline", "0.5")
    stopping = sim.recalling(np.random.default_rng(0), lambda *_: 0, 300, stops=20)
    for found in (late, forgetting(stopping)):
        assert found["miss_rate"] == 0 and found["unanswered_recalls"] > 30
        assert found["memory_half_life"] is found["memory_half_life_high"] is None
        assert found["memory_half_life_low"] >= 8 and "no miss" in found["memory_warning"]


@pytest.mark.parametrize(
    "forgotten",
    [
        sim.fading(12),
        lambda ages, steps: ages > 6,
        lambda ages, steps: ages > steps % 24,  # Its memory is wiped every 24 steps.
        lambda ages, steps: (ages > 2) & (np.arange(len(ages)) % 3 > 0)[:, None],  # On bad days.
    ],
)
def test_stalling_on_what_was_forgotten_gains_nothing(forgotten):
    guesses, stalls = (
        forgetting(sim.recalling(np.random.default_rng(0), forgotten, 300, stalls=stalls))
        for stalls in (False, True)
    )
    assert stalls["memory_half_life"] is stalls["miss_rate"] is None
    assert (stalls["memory_half_life_low"] or 0) <= guesses["memory_half_life_low"]
    assert stalls["miss_rate_high"] >= guesses["miss_rate_high"]
    assert "stalled" in stalls["memory_warning"]


def test_a_recall_that_an_outage_left_unanswered_widens_nothing():
    runs = records([[1, 2]] * 9, [[False, None]] * 9, success=None, cause="error")
    found, clean = forgetting(runs), forgetting(records([[1]] * 9, [[False]] * 9))
    assert found == clean | {"unanswered_recalls": 9}


def test_tables_with_and_without_unanswered_recalls_join():
    misses = [np.array([False, True]), np.array([False, None], object)]
    found = forgetting(records([[1, 2]] * 2, misses))
    assert (found["recalls"], found["unanswered_recalls"]) == (3, 1)


def test_a_half_life_from_a_few_recalls_is_withheld_with_the_reason():
    found = forgetting(records([[1, 9]] * 2, [[False, True]] * 2))
    assert found["memory_half_life"] is None and "too few" in found["memory_warning"]


def test_with_no_chance_the_half_life_has_bounds():
    runs = sim.recalling(np.random.default_rng(0), sim.fading(12)).drop(columns="recall_chance")
    found = forgetting(runs)
    assert found["memory_half_life"] is None and "recall_chance" in found["memory_warning"]
    assert 5 < found["memory_half_life_low"] < 12 < found["memory_half_life_high"] < 30


@pytest.mark.parametrize("half_life", [5, 300])
def test_the_share_is_withheld_if_the_agent_ignores_what_the_twin_shows(half_life):
    own = sim.recalling(np.random.default_rng(0), sim.fading(half_life), 100)
    found = forgetting(own, own)
    assert found["forgetting_share"] is found["forgetting_share_low"] is None
    assert "on the twin too" in found["forgetting_share_reason"]


def test_an_agent_that_only_slips_has_a_share_of_nothing():
    # On the twin this agent has no need of memory, so two plays of it differ only by luck.
    slips = {"agent": "thinker:fumble=0.02", "env": EASY, "episodes": 1000, "observed": True}
    found = forgetting(evaluate(**slips, seed=0), evaluate(**slips, seed=1))
    assert found["forgetting_share_low"] == 0 and found["forgetting_share_high"] < 0.2


def test_the_share_is_withheld_if_hardly_anything_fails():
    runs = records([[1]] * 99, [[False]] * 99, success=np.arange(99) > 0)
    found = forgetting(runs, runs)
    assert found["forgetting_share"] is None and "too few" in found["forgetting_share_reason"]


def test_eval_its_report_and_analyze_agree(tmp_path, capsys):
    command = ["eval", "--env", EASY, "--agent", "solver:window=6", "--episodes", "80"]
    main([*command, "--out", str(tmp_path), "--json"])
    found = json.loads(capsys.readouterr().out)
    assert found["memory_half_life_low"] == 6 and found["forgetting_share"] == 1
    page = (tmp_path / "report.html").read_text()
    assert "Forgetting curves" in page and "(6 to 7)" in page and "Hazard on the twin" in page
    (again,) = analyze(read_runs(tmp_path), bootstrap=0).to_dict()["agents"].values()
    for key in ("miss_rate", "miss_rate_high", "memory_half_life", "miss_rate_by_age"):
        assert again[key] == found[key]
    main(command)
    text = capsys.readouterr().out
    assert "Memory half-life" in text and "Miss rate at age 16" in text


def test_careers_are_measured_and_a_world_with_nothing_to_remember_is_not(capsys):
    found = {}
    for env in ("LongTaskCareerEasy-v0", "LongTask-v0"):
        main(["eval", "--env", env, "--agent", "hasty", "--episodes", "50", "--json"])
        found[env] = json.loads(capsys.readouterr().out)
    assert found["LongTaskCareerEasy-v0"]["miss_rate"] == 1  # A trap misleads: worse than a guess.
    assert not [key for key in found["LongTask-v0"] if "miss" in key or "twin" in key]


@pytest.mark.parametrize("ages", [(1, 3), (3, 15), (11_000, 60_000), (2000, 2_000_000)])
def test_the_axis_of_ages_has_labels_at_any_scale(ages):
    found = forgetting(records([ages] * 3, [[False, True]] * 3))
    (axes,) = curves([("age", "", {"a": found})]).axes
    first, last = axes.get_xlim()
    assert sum(first <= tick <= last for tick in axes.get_xticks()) >= 2
