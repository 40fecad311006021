"""Tables that lack a column or hold a trap, and what run folders pass on to the estimators."""

import errno
import json
import os
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import simulated as sim
from command import contents, run
from logs import save

from longtask.analysis import analyze, read_runs, study
from longtask.analysis.reports import export
from longtask.core.errors import LongTaskError

FIXTURES = Path(__file__).parents[1] / "fixtures"
TABLES = FIXTURES / "tables"


@pytest.fixture
def command(capsys, monkeypatch):
    monkeypatch.chdir(TABLES)
    return lambda *words: json.loads(run(capsys, "analyze", *words, "--bootstrap", 0, "--json"))


def noted(found, words):
    return any(words in note for note in found["notes"])


@pytest.mark.parametrize(
    ("words", "agent"),
    [
        ("with-agent.monitor.csv", "small"),
        ("indented-object.json", "small"),
        ("letter-grades.csv", "small"),
        ("no-agent.jsonl", "no-agent"),
        ("no-agent.jsonl --agent mine", "mine"),
    ],
)
def test_six_runs_in_several_forms(command, words, agent):
    found = command(*words.split())["agents"][agent]
    assert (found["runs"], found["success_rate"]) == (6, 0.5)
    assert found["logistic"]["t50"] == pytest.approx(32**0.5, rel=1e-3)


def test_inspects_task_id_is_not_taken_for_the_task(command):
    found = command("one-task-id.csv")
    small = found["agents"]["small"]
    assert (small["tasks"], small["pass_at_k"][1]["pass_all_k"]) == (6, 0.5)
    assert found["sources"][0]["columns"]["task_id"] == "id"
    assert (
        command("one-task-id.csv", "--column", "task_id=task_id")["agents"]["small"]["tasks"] == 1
    )


def test_inspects_table_is_known_with_other_case_or_a_bad_epoch(tmp_path):
    text = (TABLES / "one-task-id.csv").read_text().replace(",id,epoch", ",ID ,Epoch")
    assert (
        read_runs(save(tmp_path / "a.csv", text.replace("q0,1", "q0,")))["task_id"].nunique() == 6
    )


def test_names_that_are_nearly_alike_are_pointed_out():
    runs = pd.DataFrame({"agent": ["small", "Small.", "\uff53mall", "large"], "success": 1})
    assert noted(analyze(runs).to_dict(), "different agents: Small., small, \uff53mall.")


def test_row_numbers_beside_training_epochs_are_not_taken_for_tasks():
    runs = pd.DataFrame({"id": range(8), "epoch": [1, 2] * 4, "task_id": [*"aaaabbbb"]})
    assert analyze(runs.assign(success=1)).to_dict()["agents"]["agent"]["tasks"] == 2


def test_copies_count_once_with_a_note(command, tmp_path):
    found = command("repeated-runs.csv")
    assert found["agents"]["small"]["runs"] == 12 and noted(found, "12 of 24 runs repeat")
    found = command("two-agents.csv", shutil.copy("two-agents.csv", tmp_path))
    assert found["agents"]["small"]["runs"] == 6 and noted(found, "is a copy of two-agents.csv")
    pd.read_csv("two-agents.csv").to_csv(tmp_path / "again.tsv", sep="\t")
    assert noted(command("two-agents.csv", tmp_path / "again.tsv"), "has the same runs as")


def test_trials_that_share_an_experiments_id_all_count():
    found = analyze(pd.read_csv(TABLES / "no-length.csv").assign(run_id="monday")).to_dict()
    assert found["agents"]["small"]["runs"] == 8 and noted(found, "All are counted")


def test_a_partial_score_says_why_pass_at_k_is_missing(command):
    assert noted(command("one-partial-score.csv"), "no pass@k")


def test_pass_at_k_on_fewer_tasks_is_pointed_out():
    runs = pd.DataFrame({"task_id": [*"aabbccc"], "success": [0, 0, 0, 1, 1, 1, 1]})
    assert noted(analyze(runs).to_dict(), "for agent, k = 3 has 1 of 3")
    assert not noted(analyze(runs[:6]).to_dict(), "more often than others")


def test_no_lengths_still_give_rates_and_lengths_give_horizons(command, capsys):
    small = command("no-length.csv")["agents"]["small"]
    second = small["pass_at_k"][1]
    assert (small["success_rate"], second["pass_at_k"], second["pass_all_k"]) == (0.625, 0.75, 0.5)
    assert small["success_rate_low"] < 0.625 < small["success_rate_high"]
    assert small["exponential"]["t50"] is None
    printed = run(capsys, "analyze", "no-length.csv")
    assert "pass^k" in printed and "T50" not in printed
    assert "no-length.csv as table: agent=agent, success=success, task_id=task_id" in printed

    joined = command("no-length.csv", "--lengths", "no-length.lengths.csv")["agents"]["small"]
    merged = pd.read_csv("no-length.csv").merge(pd.read_csv("no-length.lengths.csv"))
    assert joined == analyze(merged, bootstrap=0).to_dict()["agents"]["small"]
    assert joined["exponential"]["t50"] > 0


def test_tasks_without_a_length_are_reported_and_stay_in_the_rate(command, tmp_path):
    path = save(tmp_path / "l.csv", "instance_id;Time;family\nq0;1,5;a\nq1;4;a\nq2;;b\nq9;3;b")
    found = command("no-length.csv", "--lengths", path, "--column", "length=Time")
    assert found["missing_lengths"] == ["q2", "q3"] and noted(found, "lacks 2 of the 4 tasks")
    small = found["agents"]["small"]
    assert (small["success_rate"], small["shortest"], small["clusters"]) == (0.625, 1.5, 3)
    for text, message in (
        ("q0,1\nq0,2", "row 3.*another length"),
        ("z,1", "has none of the tasks"),
    ):
        with pytest.raises(LongTaskError, match=message):
            read_runs("no-length.csv", lengths=save(path, f"task,length\n{text}"))


def test_a_paired_difference_finds_what_separate_intervals_miss():
    rng = np.random.default_rng(0)
    weak = rng.random(200) < 0.5
    strong = weak | (rng.random(200) < 0.15)
    runs = pd.DataFrame({"agent": np.repeat(["a", "b"], 200), "success": [*strong, *weak]})
    found = analyze(runs.assign(task_id=[*range(200)] * 2)).to_dict()
    (pair,) = found["comparisons"]
    assert found["agents"]["a"]["success_rate_low"] < found["agents"]["b"]["success_rate_high"]
    assert pair["success_difference"] == pytest.approx(strong.mean() - weak.mean())
    assert pair["success_difference_low"] > 0 and pair["success_p_holm"] < 0.01
    assert analyze(runs).to_dict()["comparisons"][0]["shared_tasks"] == 0


@pytest.mark.parametrize("length", [None, 3])
def test_a_report_needs_no_lengths_and_says_what_was_read(tmp_path, length, monkeypatch):
    monkeypatch.setattr(export, "figure_bytes", lambda figure, kind: b"picture")
    runs = pd.read_csv(TABLES / "no-length.csv").drop_duplicates("task_id")
    runs.to_csv(tmp_path / "a.csv")
    runs.assign(agent="b", length=length).to_csv(tmp_path / "b.csv")
    found = analyze(read_runs(tmp_path / "a.csv", tmp_path / "b.csv"), bootstrap=0)
    page = found.save(tmp_path / "out").read_text("utf-8")
    assert "a.csv as table: agent=agent" in page
    assert ("T50" in page) == bool(length)
    assert ("On 4 shared tasks" in page) == (not length)  # At another length it is another task.


def test_one_name_is_not_given_to_several_agents():
    with pytest.raises(LongTaskError, match="has several agents"):
        read_runs(TABLES / "two-agents.csv", agent="one")


@pytest.mark.parametrize("dates", ["nested-dates.yaml", "model-version-dates.csv"])
def test_dates_as_metr_and_epoch_publish_them(command, dates):
    trend = command("two-agents.csv", "--dates", dates)["trend"]
    assert trend["doubling_days"] == pytest.approx(183, abs=0.01)


@pytest.mark.parametrize(("words", "mean"), [("C P I N", 0.375), ("P P P F", 0.75)])
def test_p_is_partial_among_grades_and_a_pass_beside_f(tmp_path, words, mean):
    path = save(tmp_path / "a.csv", "\n".join(["score", *words.split()]))
    assert read_runs(path)["success"].mean() == mean


def test_nested_columns_in_json_and_parquet(tmp_path):
    rows = [{"who": {"name": "a"}, "out": {"a.b": {"ok": won}, "n": 4}} for won in (True, False)]
    pd.DataFrame(rows).to_parquet(tmp_path / "a.parquet")
    columns = {"agent": "who.name", "success": "out.a.b.ok", "length": "out.n"}
    for path in (tmp_path / "a.parquet", save(tmp_path / "a.json", {"in": {"runs": rows}})):
        runs = read_runs(path, columns=columns, runs_list="in.runs")
        assert runs.to_numpy().tolist() == [["a", 4, 1], ["a", 4, 0]]


def test_a_title_is_not_taken_for_the_header(tmp_path):
    runs = read_runs(save(tmp_path / "a.csv", "Score\n\ntask,outcome\nq,success\nr,failure"))
    assert list(runs["success"]) == [1, 0]


def test_merged_cells_read_as_the_same_table_in_csv(tmp_path):
    table = pd.read_csv(TABLES / "one-partial-score.csv").assign(trial=[0, 1] * 6)
    table.set_index(["agent", "task_id", "trial"]).to_excel(tmp_path / "a.xlsx")
    assert openpyxl.load_workbook(tmp_path / "a.xlsx").active.merged_cells.ranges
    assert read_runs(tmp_path / "a.xlsx").equals(read_runs(TABLES / "one-partial-score.csv"))


def test_a_very_long_cell_is_read(tmp_path):
    path = save(tmp_path / "a.csv", f'success,transcript\n1,"{"say, and stop" * 20_000}"\n0,x')
    assert list(read_runs(path)["success"]) == [1, 0]


@pytest.mark.parametrize("stored", [None, 0, 1])
def test_a_formula_needs_its_result(tmp_path, stored):
    pd.DataFrame({"success": [1, "=1*1"], "note": "=2"}).to_excel(tmp_path / "a.xlsx", index=False)
    with (
        zipfile.ZipFile(tmp_path / "a.xlsx") as old,
        zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new,
    ):
        for name in old.namelist():
            result = rb"\g<0>" if stored is None else b"1</f><v>%d</v>" % stored
            new.writestr(name, re.sub(rb"1</f><v( ?/|></v)>", result, old.read(name)))
    if stored:
        assert list(read_runs(tmp_path / "b.xlsx")["success"]) == [1, 1]
    else:
        with pytest.raises(
            LongTaskError, match="cell A3 holds a formula that was never calculated"
        ):
            read_runs(tmp_path / "b.xlsx")


def test_a_full_disk_leaves_the_earlier_analysis_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "figure_bytes", lambda figure, kind: b"picture")
    runs = pd.read_csv(TABLES / "no-length.csv").assign(length=1)
    analyze(runs).save(tmp_path)
    before, later, sync = contents(tmp_path), analyze(runs.drop(columns="task_id")), os.fsync
    for room in (0, 2, len(later.tables) + 1):
        left = iter(range(room))

        def fill(descriptor, left=left):
            if next(left, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(os, "fsync", fill)
        with pytest.raises(OSError, match="No space"):
            later.save(tmp_path)
        assert contents(tmp_path) == before and not list(tmp_path.rglob(".*"))
    monkeypatch.setattr(os, "fsync", sync)
    later.save(tmp_path)
    assert not (tmp_path / "tables/pass_at_k.csv").exists()


@pytest.fixture
def estimated(monkeypatch):
    """The runs that reach the estimators, by agent."""
    seen, agent = {}, study.AgentAnalysis

    def watch(name, runs, settings):
        seen[name] = runs
        return agent(name, runs, settings)

    def read(*paths, unscored="harness"):
        seen.clear()
        return seen, analyze(read_runs(*paths), bootstrap=0, unscored=unscored)

    monkeypatch.setattr(study, "AgentAnalysis", watch)
    return read


def test_training_seeds_of_old_folders_reach_the_estimators(tmp_path, estimated):
    for seed in (3, 4):
        folder = shutil.copytree(FIXTURES / "format-1" / "ppo", tmp_path / f"run{seed}")
        manifest = json.loads((folder / "run.json").read_text())
        manifest["settings"]["seed"] = seed
        save(folder / "run.json", manifest)
    seen, result = estimated(tmp_path)
    assert set(seen["ppo"]["train_seed"]) == {3, 4}
    assert not any("the seed of another" in note for note in result.notes)
    seen, _ = estimated(*sorted(tmp_path.iterdir()))
    assert [set(runs["train_seed"]) for runs in seen.values()] == [{3}, {4}]


@pytest.mark.parametrize(("marks", "marked"), [(None, "oracle / a"), (["mine"], "mine / a")])
def test_a_benchmarks_simulated_agents_are_marked(tmp_path, marks, marked):
    runs = pd.DataFrame({"agent": ["oracle / a", "mine / a", "mine2 / a"], "length": 1})
    folder = sim.run_folder(tmp_path, "bench", [runs.assign(success=True)], simulated=marks)
    assert list(read_runs(folder).dropna(subset="simulated")["agent"]) == [marked]


def test_censored_tasks_recall_columns_and_simulated_agents_come_through(tmp_path, estimated):
    rows = {"length": 9, "success": [True, False, None, None], "progress": [9, 2, 5, None]}
    part = pd.DataFrame(rows | {"cause": ["success", "slip", "censored", "error"]})
    recalls = {"recall_ages": [[1, 5], [2], [], None], "recall_chance": 0.75}
    recalls |= {
        "recall_loads": [[1, 1], [1], [], None],
        "recall_misses": [[False] * 2, [True], [], None],
    }
    parts = [part.assign(agent="mine", **recalls), part.assign(agent="mine")]
    mine = sim.run_folder(tmp_path / "a", "eval", parts, simulated=True)
    others = [part.assign(agent=name) for name in ("fallible:slip=0.1", "careful")]
    seen, result = estimated(mine, sim.run_folder(tmp_path / "b", "eval", others), unscored="fail")

    assert seen["careful"]["success"].fillna(-1).tolist() == [1, 0, -1, 0]
    assert seen["mine"]["recall_ages"].dropna().tolist() == [[1, 5], [2], []]
    assert seen["mine"]["recall_chance"].max() == 0.75
    marks = {name: found["simulated"] for name, found in result.to_dict()["agents"].items()}
    assert marks == {"careful": False, "fallible:slip=0.1": True, "mine": True}
    assert result.tables["fits"].groupby("agent")["simulated"].all().to_dict() == marks
