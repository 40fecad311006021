"""Runs are pooled only if they are known to be of one agent, and each run counts once."""

import json
import os
import shutil
from pathlib import Path

import logs
import numpy as np
import pandas as pd
import pytest
import simulated as sim
from command import run
from logs import counts, noted, rates, result, save

from longtask.analysis import analyze, read_runs

FIXTURES = Path(__file__).parents[1] / "fixtures"
INPUTS = FIXTURES / "logs"


def differing(found):
    (entry,) = found["kept_apart"]
    return list(next(iter(entry["agents"].values())))


def evaluation(path, seeds, hazard=0.1, length=9, settings=None, **manifest):
    luck = np.random.default_rng(0)
    played = sim.episodes(luck, hazard, count=40, seed=np.arange(40))
    records = played.assign(task_id=played["seed"].astype(str)).iloc[list(seeds)]
    world = {"env": "Sim-v0", "settings": {}}
    settings = {"agent": "a", "world": world, "episodes": len(records)} | (settings or {})
    return sim.run_folder(path, "eval", [records], settings, **manifest)


def test_an_agent_that_was_edited_between_evaluations_is_two_agents(tmp_path, capsys):
    before = evaluation(tmp_path / "before", range(20), 0.4, code={"mine.py": "aaa"})
    after = evaluation(tmp_path / "after", range(20, 40), 0.01, code={"mine.py": "bbb"})
    found = result(before, after)
    assert set(found["agents"]) == {f"a ({before})", f"a ({after})"}
    assert differing(found) == ["code.mine.py"]
    assert "code.mine.py ('aaa', 'bbb')" in run(capsys, "analyze", before, after, "--bootstrap", 0)
    pooled = result(before, after, agent="both")
    assert counts(pooled) == {"both": (40, 0)} and noted(pooled, "differ in 'code.mine.py'")

    joined = pd.concat([read_runs(before), read_runs(after)])
    assert len(analyze(joined, bootstrap=0).tables["agents"]) == 2


def test_a_users_agent_with_no_digest_is_not_known_to_be_the_same(tmp_path):
    for name, seeds in (("x", range(20)), ("y", range(20, 40))):
        evaluation(tmp_path / name, seeds, settings={"agent": "mine:Agent"})
    assert differing(result(tmp_path)) == ["path"]


def test_episodes_that_were_played_twice_in_the_same_way_count_once(tmp_path):
    few = evaluation(tmp_path / "few", range(10))
    more = evaluation(tmp_path / "more", range(30))
    found = result(few, more, shutil.copytree(more, tmp_path / "copy"), few)
    assert found["agents"] == result(more)["agents"] and noted(found, "count once")

    luckier = evaluation(tmp_path / "luckier", range(30), hazard=0.02)
    assert counts(result(more, luckier)) == {"a": (60, 0)}


def test_an_unfinished_training_is_named_and_never_grouped_with_finished_seeds(tmp_path):
    for seed in range(3):
        folder = shutil.copytree(FIXTURES / "format-1" / "ppo", tmp_path / f"seed-{seed}")
        manifest = json.loads((folder / "run.json").read_text())
        manifest["settings"]["seed"] = seed
        save(folder / "run.json", manifest)
    (folder / "model.zip").unlink()
    (folder / "episodes" / "000000002048.parquet").unlink()
    found = result(tmp_path)
    assert list(found["agents"]) == ["ppo", "ppo (unfinished: 0 of 2,048 steps)"]
    assert len(found["agents"]["ppo"]["training_seeds"]) == 2
    assert read_runs(tmp_path, agent="mine")["agent"].nunique() == 2


def test_records_of_an_old_env_or_protocol_open_whole_and_pool_with_no_others(tmp_path):
    text = FIXTURES / "format-1" / "eval-text"
    assert len(read_runs(text)) == len(pd.read_parquet(text / "episodes"))

    old = FIXTURES / "format-1" / "bench"
    new = shutil.copytree(old, tmp_path / "new")
    manifest = json.loads((new / "run.json").read_text())
    manifest["settings"]["protocol"] = 3
    save(new / "run.json", manifest)
    rows = len(pd.read_parquet(old / "episodes"))
    for agent in (None, "mine"):
        runs = read_runs(old, new, agent=agent)
        assert list(runs["agent"].value_counts()) == [rows, rows]
    assert any("protocol 1" in note for note in read_runs(old).attrs["longtask"]["notes"])


@pytest.mark.parametrize("name", ["terminal-bench-pooled", "terminal-bench-dropped"])
def test_terminal_bench_entries_that_name_no_model_are_apart(name, tmp_path):
    entries = shutil.copytree(INPUTS / name, tmp_path / name)
    shutil.copy(entries / "model_a" / "run_metadata.json", entries / "model_b")  # One run_id.
    expected = {"MyAgent (model_a)": 1, "MyAgent (model_b)": 0.25}
    assert rates(result(*entries.iterdir())) == rates(result(entries)) == expected
    assert counts(result(entries, agent="both")) == {"both": (8, 0)}


def test_runs_of_one_model_are_not_copies_for_having_the_same_trial_names(tmp_path):
    entries = shutil.copytree(INPUTS / "terminal-bench-dropped", tmp_path / "runs")
    for path in entries.glob("*/run_metadata.json"):
        save(path, json.loads(path.read_text()) | {"model_name": "m"})
    assert rates(result(entries)) == {"MyAgent + m": 5 / 8}


@pytest.mark.parametrize(
    ("change", "fact"),
    [
        ({"config": {"message_limit": 5}}, "message_limit"),
        ({"config": {"token_limit": 5}}, "token_limit"),
        ({"task_version": 2}, "task_version"),
        ({"task_args_passed": {"hard": True}}, "task_args.hard"),
        ({"model_roles": {"grader": {"model": "big"}}}, "model_roles.grader.model"),
        ({"model_generate_config": {"temperature": 0.5}}, "generate.temperature"),
        ({"plan": {"steps": [{"solver": "react", "params": {}}]}}, "plan.1.solver"),
        ({"model_generate_config": {"max_connections": 50}}, None),
        ({"plan": {"config": {"max_retries": 2}}, "config": {"max_samples": 2}}, None),
        ({"model_base_url": "http://localhost:1"}, None),
    ],
)
def test_inspect_logs_are_told_apart_as_inspect_does(tmp_path, change, fact):
    first = logs.inspect_log()
    second = logs.inspect_log(evaluation="E2")
    second["plan"] = change.get("plan", {})
    second["eval"] |= {key: value for key, value in change.items() if key != "plan"}
    found = result(save(tmp_path / "a.json", first), save(tmp_path / "b.json", second))
    if fact:
        assert differing(found) == [fact] and noted(found, f"They differ in {fact}")
    else:
        assert counts(found) == {"lab/small": (16, 2)}

    library = pytest.importorskip("inspect_ai.log")
    from inspect_ai._eval.evalset import task_identifier

    theirs = {task_identifier(library.EvalLog.model_validate(x), None) for x in (first, second)}
    assert len(theirs) == len(found["agents"])


@pytest.mark.parametrize(
    ("make", "setting", "fact"),
    [
        (logs.tau2_bench, {"retrieval_config": "bm25"}, "retrieval_config"),
        (logs.tau2_bench, {"speech_complexity": "regular"}, "speech_complexity"),
        (logs.tau2_bench, {"max_steps": 20}, "max_steps"),
        (logs.tau2_bench, {"seed": 1, "num_trials": 2}, None),
        (logs.harbor, {"version": "2.0"}, "version"),
        (logs.harbor, {"agent_timeout_multiplier": 2.5}, "agent_timeout_multiplier"),
        (logs.harbor, {"agent": {"skills": ["a", "b"]}}, "agent.skills"),
        (logs.harbor, {"agent": {"mcp_servers": [{"name": "a"}]}}, "agent.mcp_servers"),
        (logs.harbor, {"agent": {"n_concurrent": 8, "skills": []}, "job_id": "j"}, None),
    ],
)
def test_tau2_and_harbor_runs_with_other_settings_are_apart(tmp_path, make, setting, fact):
    make(tmp_path / "a")
    make(tmp_path / "b", **setting)
    runs = read_runs(tmp_path)
    assert list(runs["agent"].value_counts()) == ([9, 9] if fact else [18])
    assert not fact or differing(runs.attrs["longtask"]) == [fact]


def test_a_secret_in_a_logs_settings_is_never_shown(tmp_path):
    for name in ("a", "b"):
        settings = {
            "api_key": f"hunter2-{name}-secret",
            "url": f"https://me:pw-{name}-secret@{name}",
        }
        logs.tau2_bench(tmp_path / name, agent_info={"llm": "small", "llm_args": settings})
    save(tmp_path / "mine.csv", "agent,success\nmine:Agent:api_key=hunter2-c-secret,1")
    paths = [tmp_path / name for name in ("a", "b", "mine.csv")]
    shown = json.dumps(result(*paths)) + read_runs(*paths).to_csv()
    assert "-secret" not in shown and "llm_args.url" in shown


@pytest.mark.parametrize("scorer", ["match", "stricter"])
def test_a_rescored_inspect_log_replaces_its_original(tmp_path, scorer):
    rescored = logs.inspect_log()
    rescored["results"]["scores"][0] |= {"name": scorer, "scorer": scorer}
    for sample in rescored["samples"][1:]:
        sample["scores"] = {scorer: {"value": "I"}}
    paths = [
        save(tmp_path / "x-scored.json", rescored),
        save(tmp_path / "x.json", logs.inspect_log()),
    ]
    for order in (paths, paths[::-1], [tmp_path]):
        found = result(*order)
        assert counts(found) == {"lab/small": (8, 1)} and rates(found) == {"lab/small": 0}
        assert noted(found, "x-scored.json. Only their new scores count")

    # Under any other name, the time of its scoring tells.
    rescored["samples"][0]["events"] = [{"event": "score", "timestamp": "2026-02-01T00:00:00"}]
    paths[0].unlink()
    os.utime(save(tmp_path / "a.json", rescored), (0, 0))
    assert rates(result(tmp_path)) == {"lab/small": 0}


@pytest.mark.parametrize("known_by", ["trial_id", "path"])
def test_harbors_regraded_trials_replace_their_sources(tmp_path, known_by):
    source = logs.harbor(tmp_path / "first")
    for name in ("second", "third"):
        for path in source.glob("*/result.json"):
            trial = json.loads(path.read_text())
            reference = {"trial_id": trial["id"], "path": str(path.parent)}
            trial["config"] = {"source_trial": {known_by: reference[known_by]}}
            trial |= {"id": name + trial["id"], "trial_name": name + trial["trial_name"]}
            trial["verifier_result"] = {"rewards": {"reward": float(name == "third")}}
            save(tmp_path / name / trial["trial_name"] / "result.json", trial)
        source = tmp_path / name
    found = result(tmp_path)
    assert counts(found) == {"terminus + small": (9, 0)} and noted(found, "18 runs were scored")
    assert rates(found) == {"terminus + small": 1}


def test_two_providers_and_two_filters_are_two_agents_with_no_pass_at_2():
    filters = INPUTS / "two-filters.jsonl"
    by_filter = {
        "two-filters (filter=flexible-extract)": 0.75,
        "two-filters (filter=strict-match)": 0.25,
    }
    flags = {"success": "exact_match", "task_id": "doc_id"}
    for found, expected in (
        (result(INPUTS / "two-providers.json"), {"m1": 1, "m2": 0}),
        (result(filters), by_filter),
        (result(filters, columns=flags, agent="two-filters"), by_filter),
        (result(filters, columns=flags, reader="table"), by_filter),
    ):
        assert rates(found) == expected
        assert not any("pass_at_k" in agent for agent in found["agents"].values())


@pytest.mark.parametrize(
    ("header", "values", "agents"),
    [
        ("model_name", ["small", "large"], 2),
        ("temperature", [0, 1], 2),
        ("prompt", ["Think. " * 50, "Think. " * 51], 2),
        ("memory", ["none", "notes"], 2),
        ("trial", ["first", "second"], 1),
        ("seed_used", [17, 99], 1),
        ("take", [1, 2], 1),
    ],
)
def test_a_tables_other_column_may_hold_a_condition(tmp_path, header, values, agents):
    table = pd.DataFrame({"agent": "a", "task": [*"pqrpqr"], "success": [1, 1, 0, 1, 0, 0]})
    table[header] = np.repeat(values, 3)
    table["topic"] = [*"xyyxyy"]
    table.to_csv(tmp_path / "a.csv")
    table.to_parquet(tmp_path / "a.parquet")
    table.to_json(tmp_path / "a.json", orient="records")
    for path in tmp_path.iterdir():
        assert read_runs(path)["agent"].nunique() == agents
    assert len(analyze(table, bootstrap=0).tables["agents"]) == agents
    assert read_runs(path, columns={"condition": None})["agent"].nunique() == 1
    assert read_runs(path, columns={"condition": header})["agent"].nunique() == 2


@pytest.mark.parametrize("seed", range(4))
def test_runs_split_over_files_reordered_or_given_twice_give_the_same_result(tmp_path, seed):
    rng = np.random.default_rng(seed)
    table = sim.suite(rng, {"a": sim.logistic(8), "b": sim.logistic(40)}, families=6)
    table["length"] = table["length"].round(3)
    table["temperature"] = np.where(table["agent"] == "a", rng.integers(2, size=len(table)), 0)
    if seed % 2:
        table = table.drop(columns=["task_id", "family"])
    table.to_csv(tmp_path / "whole.csv", index=False)

    shuffled = table.sample(frac=1, random_state=seed)
    piece = rng.integers(3, size=len(table))
    paths = [tmp_path / name for name in ("x.csv", "y.jsonl", "z.parquet")]
    shuffled[piece == 0].to_csv(paths[0], index=False)
    shuffled[piece == 1].to_json(paths[1], orient="records", lines=True)
    shuffled[piece == 2].to_parquet(paths[2], index=False)
    paths += [paths[seed % 3], shutil.copy(paths[0], tmp_path / "copy.csv")]

    whole = analyze(read_runs(tmp_path / "whole.csv"), bootstrap=100).tables
    split = analyze(read_runs(*rng.permutation(paths)), bootstrap=100).tables
    assert len(whole["agents"]) == 3
    for name in whole.keys() - {"sources"}:
        pd.testing.assert_frame_equal(split[name], whole[name], rtol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_a_logs_runs_in_overlapping_files_give_the_same_result(tmp_path, seed):
    rng = np.random.default_rng(seed)
    path = logs.tau2_bench(tmp_path / "whole")
    log = json.loads(path.read_text())
    runs = list(rng.permutation(log["simulations"]))
    cut = int(rng.integers(2, 7))
    save(tmp_path / "split" / "a.json", log | {"simulations": runs[: cut + 1]})
    again = save(tmp_path / "split" / "b.json", log | {"simulations": runs[cut:]})
    assert result(again, tmp_path / "split")["agents"] == result(path)["agents"]


def test_blanking_a_secret_leaves_the_rest_of_a_name(tmp_path):
    names = [f"mine:Agent:api_key=hunter2-d-secret / {axis}" for axis in ("search", "memory")]
    found = analyze(pd.DataFrame({"agent": names, "success": 1})).to_dict()
    assert [name.partition("=")[2] for name in found["agents"]] == [
        "[api_key] / memory",
        "[api_key] / search",
    ]


def test_frames_of_two_objects_of_one_class_stay_apart():
    identities = [json.dumps({"weights": digest}) for digest in "aabb"]
    runs = pd.DataFrame({"agent": "Mine", "identity": identities, "success": [1, 1, 0, 0]})
    assert rates(analyze(runs).to_dict()) == {"Mine (weights=a)": 1, "Mine (weights=b)": 0}


def test_a_retry_whose_epochs_are_reduced_replaces_every_epoch_of_the_first_attempt(tmp_path):
    save(tmp_path / "1.json", logs.inspect_log() | {"status": "error", "results": None})
    retry = logs.inspect_log()
    retry["eval"]["created"] = "2026-01-02T00:00:00+00:00"
    retry["results"]["scores"][0]["reducer"] = "max"
    best = [{"sample_id": task, "value": max(tries)} for task, tries in logs.SCORES.items()]
    retry["reductions"] = [{"scorer": "match", "reducer": "max", "samples": best}]
    save(tmp_path / "2.json", retry)
    assert rates(result(tmp_path)) == {"lab/small": 0.75}
