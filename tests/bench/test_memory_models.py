"""``longtask sweep memory-models``: a user's row, resuming, and the published table."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from command import refusal

pytest.importorskip("torch")
from longtask.agents.recipe import Recipe
from longtask.analysis.reports.tables import markdown
from longtask.core.errors import LongTaskError
from longtask.runner.engines import INLINE
from longtask.suites.memory_models import report, run
from longtask.suites.memory_models.plan import LEVELS, SEEDS, STOCK, TablePlan

ROOT = Path(__file__).parents[2]
MINE = "examples.memory_model:Leaky"
PLAN = TablePlan.of([MINE], ["MemoryEasy"], [0, 1], steps=20_000, quick=True)


@pytest.fixture(scope="module", autouse=True)
def in_a_clone():
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        yield


@pytest.fixture(scope="module")
def swept(tmp_path_factory, in_a_clone):
    out = tmp_path_factory.mktemp("sweep")
    return out, run.run_memory_models(PLAN, INLINE, out)


def test_a_users_model_is_one_more_row_beside_the_published_ones(swept):
    out, results = swept
    assert [(name, x["published"]) for name, x in results["models"].items()] == [
        *((name, True) for name in STOCK),
        (MINE, False),
    ]
    entry = results["models"][MINE]["levels"]["MemoryEasy"]
    low, high = min(entry["miss_rate_by_seed"]), max(entry["miss_rate_by_seed"])
    assert entry["miss_rate_low"] < low < high < entry["miss_rate_high"]
    assert entry["memory_cost_low"] <= entry["memory_cost"] <= entry["memory_cost_high"]
    table = (out / "tables.md").read_text()
    assert "gru (published)" in table and "trained for another number of steps" in table
    assert (out / report.PICTURE).read_bytes().startswith(b"\x89PNG")


def test_a_resumed_sweep_trains_only_what_is_missing_and_gives_the_same(
    swept, tmp_path, monkeypatch
):
    monkeypatch.setattr(run, "write_report", lambda *_: None)
    out = shutil.copytree(swept[0], tmp_path / "copy")
    for lost in ("results.json", "models/*/*/seed-1/model.npz", "episodes/*seed-1.parquet"):
        (file,) = out.glob(lost)
        file.unlink()
    (kept,) = out.glob("models/*/*/seed-0/model.npz")
    written = kept.stat().st_mtime_ns
    again = run.run_memory_models(PLAN, INLINE, out)
    assert kept.stat().st_mtime_ns == written
    first, second = (x["models"][MINE]["levels"]["MemoryEasy"] for x in (swept[1], again))
    assert first | {"cpu_seconds": None} == second | {"cpu_seconds": None}
    with pytest.raises(LongTaskError, match="holds another run"):
        run.run_memory_models(replace(PLAN, seeds=(0,)), INLINE, out, resume=True)


def test_a_model_that_was_trained_otherwise_is_never_taken_over(swept, tmp_path):
    shutil.copytree(swept[0] / "models", tmp_path / "models")
    with pytest.raises(LongTaskError, match="holds another run"):
        run.run_memory_models(TablePlan.of([MINE], ["MemoryEasy"], [0], 30_000), INLINE, tmp_path)


def test_the_published_rows_follow_the_plan_and_are_those_of_the_manual():
    shipped = run.published()
    assert list(shipped["models"]) == list(STOCK) and not shipped["quick"]
    for model in shipped["models"].values():
        budgets = {name: (x["steps"], tuple(x["seeds"])) for name, x in model["levels"].items()}
        assert budgets == {name: (level.steps, SEEDS) for name, level in LEVELS.items()}
    for name, level in LEVELS.items():
        stored = Recipe.from_json(shipped["recipes"][name] | {"memory": "none"})
        assert stored == Recipe.from_json(level.training("none")["recipe"])
    assert markdown(next(report.tables(shipped))[1]) in (ROOT / "docs/results.md").read_text(
        "utf-8"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("memory-models --memory grue", "unknown memory model"),
        ("memory-models --memory gru gru", "given twice"),
        ("memory-models --level Easy", "unknown level"),
        ("memory-models --steps 10", "steps must be"),
        ("memory-models --budget 1", "isn't for"),
        ("half-life --memory gru", "is only for"),
    ],
)
def test_bad_input_is_refused_before_a_folder_is_made(arguments, message, capsys, tmp_path):
    assert message in refusal(capsys, "sweep", *arguments.split(), "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
