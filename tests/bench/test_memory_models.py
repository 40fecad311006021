"""``longtask sweep memory-models``: the protocol, a user's row, and the published table."""

import copy
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from command import refusal

pytest.importorskip("torch")
from longtask.agents.memory import matched_width, memory_size
from longtask.agents.memory_name import MATCHED_PARAMETERS
from longtask.analysis.reports.tables import markdown
from longtask.core.errors import LongTaskError
from longtask.core.runs import RunFolder, claim
from longtask.runner.engines import INLINE
from longtask.suites.memory_models import cells, run, tables
from longtask.suites.memory_models.measuring import measure
from longtask.suites.memory_models.plan import (
    COLUMNS,
    LEVELS,
    PARAMETER_MARGIN,
    SCRIPTED,
    SEEDS,
    STEPS,
    STOCK,
    TUNING_SEED,
    TablePlan,
)
from longtask.suites.memory_models.published import published
from longtask.train.recipes import recipe_for
from longtask.train.table_preset import KINDS, LEARNING_RATES
from longtask.train.training_envs import training_configs

ROOT = Path(__file__).parents[2]
MINE = "examples.memory_model:Leaky"
COUNT = replace(LEVELS["Count"], episodes=32, beyond={"depth": (0, 12)}, beyond_episodes=32)
PLAN = TablePlan((MINE,), (COUNT,), seeds=(1, 2), steps=6000)


@pytest.fixture(scope="module", autouse=True)
def in_a_clone():
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        yield


@pytest.fixture(scope="module")
def swept(tmp_path_factory, in_a_clone):
    out = tmp_path_factory.mktemp("sweep")
    return out, run.run_memory_models(PLAN, INLINE, out)


def entry_of(results):
    return results["models"][MINE]["levels"]["Count"]


def test_a_users_model_is_one_more_row_beside_the_published_ones(swept):
    out, results = swept
    rows = [(name, row["published"]) for name, row in results["models"].items()]
    assert rows == [*((name, True) for name in STOCK), (MINE, False)]
    assert list(results["scripted"]) == list(SCRIPTED)
    entry = entry_of(results)
    assert entry["miss_rate_low"] < entry["miss_rate"] < entry["miss_rate_high"]
    assert entry["memory_cost_low"] <= entry["memory_cost"] <= entry["memory_cost_high"]
    text = (out / "tables.md").read_text("utf-8")
    assert "gru (published)" in text
    assert "trained for another number of steps" in text
    assert "doesn't have the protocol's seeds, 20 to 24" in text
    assert "has 64 parameters, which is not within 5%" in text


def test_a_users_model_gets_the_rate_that_did_best_on_other_seeds_and_tasks(swept):
    out, results = swept
    entry = entry_of(results)
    trials = {trial["learning_rate"]: trial["miss_rate"] for trial in entry["tuning"]}
    assert tuple(trials) == LEARNING_RATES
    assert trials[entry["learning_rate"]] == min(trials.values())
    for folder in out.glob("trials/*/*/*"):
        settings = RunFolder.open(folder).settings
        assert (settings["seed"], settings["recipe"]["steps"]) == (TUNING_SEED, 2000)
    for folder in out.glob("models/*/*/*"):
        recipe = RunFolder.open(folder).settings["recipe"]
        assert recipe["learning_rate"][0] == entry["learning_rate"]
    chose_on = set(pd.read_parquet(out / "tuning")["seed"])
    tested_on = set(pd.read_parquet(out / "episodes")["seed"])
    assert chose_on and tested_on and not chose_on & tested_on


def test_a_row_is_measured_over_training_and_past_it(swept):
    entry = entry_of(swept[1])
    steps = [point["train_steps"] for point in entry["training_curve"]]
    assert len(steps) == 5 and steps == sorted(set(steps))
    assert steps[-1] == entry["steps"] == 5632  # The whole rollouts in the plan's 6,000.
    assert entry["training_curve"][-1]["miss_rate"] == entry["miss_rate"]
    assert entry["beyond"]["max_trained_depth"] == 8
    assert entry["beyond"]["miss_rate_by_depth"][-1]["depth"] == 12


def test_a_fixed_lag_has_a_miss_rate_and_no_half_life(tmp_path):
    level = replace(LEVELS["Recall"], episodes=32)
    plan = TablePlan(("none",), (level,), seeds=(1,), steps=6000, rates=LEARNING_RATES[:1])
    with claim(tmp_path, "sweep", {}, {}) as folder:
        (entry,) = measure(plan, INLINE, folder).values()
    assert entry["miss_rate"] > 0.5
    assert (entry["memory_half_life_low"], entry["memory_half_life_high"]) == (None, None)


def test_the_files_hold_the_results(swept):
    out, results = swept
    table = pd.read_csv(out / "table.csv").set_index("model")
    assert table.loc[MINE, "miss_rate"] == pytest.approx(entry_of(results)["miss_rate"])
    assert (table.loc[MINE, "state_size"], table.loc["solver", "miss_rate"]) == (64, 0)
    assert len(pd.read_csv(out / "training.csv")) == 5 * len(results["models"])
    assert r"memory\_model" in (out / "tables.tex").read_text("utf-8")
    for name in ("miss-rates", "training", "forgetting"):
        assert (out / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert b"<svg" in (out / f"{name}.svg").read_bytes()


def test_a_resumed_sweep_trains_only_what_is_missing_and_gives_the_same(
    swept, tmp_path, monkeypatch
):
    monkeypatch.setattr(run, "write_report", lambda *_: None)
    out = shutil.copytree(swept[0], tmp_path / "copy")
    for lost in ("results.json", "models/*/*/seed-2/model.npz", "episodes/*seed-2.parquet"):
        (file,) = out.glob(lost)
        file.unlink()
    kept = {file: file.stat().st_mtime_ns for file in out.glob("*/*/*/*/model.npz")}
    again = run.run_memory_models(PLAN, INLINE, out)
    assert len(kept) == 4
    assert kept == {file: file.stat().st_mtime_ns for file in kept}
    assert entry_of(again) | {"cpu_seconds": None} == entry_of(swept[1]) | {"cpu_seconds": None}
    with pytest.raises(LongTaskError, match="holds another run"):
        run.run_memory_models(replace(PLAN, seeds=(1,)), INLINE, out, resume=True)


def test_a_model_that_was_trained_otherwise_is_never_taken_over(swept, tmp_path):
    shutil.copytree(swept[0] / "trials", tmp_path / "trials")
    with pytest.raises(LongTaskError, match="holds another run"):
        run.run_memory_models(replace(PLAN, steps=9000), INLINE, tmp_path)


def test_a_seed_that_diverges_stays_in_its_cell_as_a_guess(tmp_path):
    plan = TablePlan(("own_parts:Exploding",), (COUNT,), (1,), steps=6000, rates=(0.008,))
    with claim(tmp_path, "sweep", {}, {}) as folder:
        (entry,) = measure(plan, INLINE, folder).values()
    assert entry["seeds"] == entry["failed_seeds"] == [1]
    assert entry["miss_rate_low"] < 0.75 < entry["miss_rate_high"]
    results = copy.deepcopy(published())
    results["models"]["gru"]["levels"]["Count"] = entry
    miss_rates = next(tables.tables(results))[1].set_index("Model")
    assert miss_rates.loc["gru", "Count"].endswith("‡")


def test_a_rate_that_diverges_or_stalls_loses_and_a_tie_goes_to_the_first():
    def best(*trials):
        keys = ("learning_rate", "diverged", "miss_rate")
        return cells.best_rate([dict(zip(keys, trial, strict=True)) for trial in trials])

    assert best((1, True, 0.74), (2, False, None), (3, False, 0.76)) == 3
    assert best((1, False, 0.0), (2, False, 0.0)) == 1


def test_a_model_wins_only_beyond_the_intervals_of_rivals_that_were_trained_alike():
    def winner(quick=False, **changes):
        best = {"steps": 9, "seeds": [1, 2], "miss_rate_low": 0.1, "miss_rate_high": 0.2}
        rival = best | {"miss_rate_low": 0.3, "miss_rate_high": 0.4} | changes
        models = {
            "best": {"quick": False, "levels": {"Count": best}},
            "rival": {"quick": quick, "levels": {"Count": rival}},
        }
        return tables.winner({"models": models}, "Count")

    assert winner() == "best"
    assert winner(miss_rate_low=0.19) is winner(steps=5) is winner(seeds=[1]) is None
    assert winner(quick=True) is None


def test_no_two_models_share_a_folder_and_any_system_can_store_its_name():
    def file_name(model):
        return cells.TableCell(COUNT, model).file_name

    assert [file_name(model) for model in STOCK] == list(STOCK)
    assert file_name("mine:Model:heads=2,decay=0.9") == "mine-Model-heads=2,decay=0.9"
    paths = ["a/b", "a-b", "a:b", "a\\b", "a*b", "é" * 200, "a" * 300, "a" * 301]
    names = {file_name(f"mine:Model:path={path}") for path in paths}
    assert len(names) == len(paths)
    assert all(re.fullmatch("[a-zA-Z0-9=-]{1,100}", name) for name in names)


@pytest.mark.parametrize("model", STOCK[1:])
def test_the_stock_models_parameters_match(model):
    row = published()["models"][model]
    assert row["width"] == matched_width(model)
    assert (row["parameters"], row["state_size"]) == memory_size(model, row["width"])
    assert row["parameters"] == pytest.approx(MATCHED_PARAMETERS, rel=PARAMETER_MARGIN)


def test_a_width_follows_the_models_settings_unless_it_is_one_of_them():
    assert matched_width("gru:layers=2") == 24
    assert matched_width("gru:width=100") == 100


@pytest.mark.parametrize("level", LEVELS.values(), ids=LEVELS)
def test_no_training_env_has_older_or_deeper_facts_than_its_level(level):
    own = level.config.make().unwrapped.settings
    recipe = recipe_for("fast-ppo", "table", "none", level.config)
    assert len(recipe.mixture) == 8
    for config in training_configs(recipe, level.config):
        eased = config.make().unwrapped.settings
        for name in ("age", "depth", "length"):
            assert max(getattr(eased, name) or [0]) <= max(getattr(own, name) or [0])


def test_the_published_rows_follow_the_protocol_and_are_those_of_the_manual():
    shipped = published()
    assert list(shipped["models"]) == list(STOCK)
    assert [level.env for level in COLUMNS] == list(KINDS)
    for model, row in shipped["models"].items():
        assert set(row["levels"]) == {level.name for level in COLUMNS}
        for name, entry in row["levels"].items():
            assert (entry["steps"], tuple(entry["seeds"])) == (STEPS, SEEDS)
            assert tuple(trial["learning_rate"] for trial in entry["tuning"]) == LEARNING_RATES
            # What `longtask train --env ID --memory MODEL` uses is what won.
            recipe = recipe_for("fast-ppo", "default", model, LEVELS[name].config)
            assert (recipe.steps, recipe.width) == (STEPS, row["width"] or recipe.width)
            assert recipe.learning_rate[0] == entry["learning_rate"]
    manual = (ROOT / "docs/results.md").read_text("utf-8")
    assert markdown(next(tables.tables(shipped))[1]) in manual


def test_a_kind_that_lacks_a_stock_model_says_so_and_has_no_winner():
    results = copy.deepcopy(published())
    del results["models"]["lstm"]["levels"]["Count"]
    assert any("Count has no published result for lstm." in x for x in tables.notes(results))
    assert tables.winner(results, "Count") is None


def test_another_sweeps_rows_can_stand_beside_a_users(swept):
    assert entry_of(published(swept[0])) == json.loads(json.dumps(entry_of(swept[1])))
    rows = run._beside(published(swept[0])["models"], {}, PLAN)
    assert [name for name, row in rows.items() if not row["published"]] == [MINE]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"sweep": "memory-models", "models": {}}', "is from protocol 1"),
        ('{"sweep": "memory-models", "protocol": 3}', "is from protocol 3"),
        ('{"sweep": "memory-models", "protocol": 2, "models": {"a": 1}}', "can't read"),
        ('{"sweep": "half-life"}', "something else wrote it"),
        ("model,level", "can't read"),
    ],
)
def test_rows_of_another_protocol_or_none_are_refused(content, message, capsys, tmp_path):
    (tmp_path / "results.json").write_text(content)
    flags = ["--memory", "gru", "--beside", tmp_path, "--out", tmp_path / "out"]
    assert message in refusal(capsys, "sweep", "memory-models", *flags)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("memory-models --memory grue", "unknown memory model"),
        ("memory-models --memory delta gru:heads=2", "unknown setting of gru"),
        ("memory-models --memory gru gru", "given twice"),
        ("memory-models --level Easy", "unknown level"),
        ("memory-models --steps 10", "steps must be"),
        ("memory-models --seed 0 1", "chooses the learning rate"),
        ("memory-models --budget 1", "isn't for"),
        ("half-life --memory gru", "is only for"),
    ],
)
def test_bad_input_is_refused_before_a_folder_is_made(arguments, message, capsys, tmp_path):
    assert message in refusal(capsys, "sweep", *arguments.split(), "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
