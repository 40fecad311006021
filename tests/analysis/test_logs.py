"""Other programs' logs, read with no flag."""

import gzip
import json
import pickle
import shutil
import tracemalloc
import zipfile

import logs
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from logs import counts, noted, rates, result, save

from longtask.analysis import analyze, read_runs
from longtask.analysis.readers import documents, finding, inspect_files, text
from longtask.core.errors import LongTaskError


@pytest.mark.parametrize(
    ("make", "reader", "agent", "errors", "harness_rate"),
    [
        (logs.inspect, "inspect", "lab/small", 1, 5 / 8),
        (logs.tau_bench, "tau-bench", "small-airline", 0, 5 / 8),
        (logs.tau2_bench, "tau2-bench", "small", 1, 5 / 8),
        (logs.swe_bench, "swe-bench", "small.run1", 2, 5 / 10),
        (logs.terminal_bench, "terminal-bench", "terminus + small", 1, 5 / 9),
        (logs.harbor, "harbor", "terminus + small", 1, 5 / 9),
        (logs.are, "are", "output", 1, 5 / 8),
        (logs.monitor, "sb3-monitor", "small", 0, 5 / 8),
    ],
)
def test_each_format_gives_its_harness_figure_unless_told_otherwise(
    tmp_path, make, reader, agent, errors, harness_rate
):
    path = make(tmp_path)
    found = result(tmp_path)
    assert rates(found) == {agent: harness_rate}
    assert [source["reader"] for source in found["sources"]] == [reader]
    assert not noted(found, "aren't known logs") and not noted(found, "but the mean")

    dropped = result(path, unscored="drop")
    assert counts(dropped) == {agent: (8, errors)} and rates(dropped) == {agent: 5 / 8}
    if reader not in ("swe-bench", "sb3-monitor"):
        second = dropped["agents"][agent]["pass_at_k"][1]
        assert (second["tasks"], second["pass_at_k"], second["pass_all_k"]) == (4, 0.75, 0.5)
    if reader != "inspect":  # Inspect counts each task once, and one of these has three runs.
        assert rates(result(path, unscored="fail", agent="mine")) == {"mine": 5 / (8 + errors)}


@pytest.fixture(scope="module")
def eval_file(tmp_path_factory):
    library = pytest.importorskip("inspect_ai.log")
    path = tmp_path_factory.mktemp("logs") / "2026-01-01T00-00-00_errands_E1.eval"
    library.write_eval_log(library.EvalLog.model_validate(logs.inspect_log()), path)
    return path


def test_an_eval_file_gives_what_its_json_does(eval_file, tmp_path):
    def table(path, **columns):
        runs = read_runs(path, columns=columns)
        return sorted(map(tuple, runs.astype(str).to_numpy()))

    for length in ("metadata.timing.minutes", "store.steps"):
        assert table(eval_file, length=length) == table(logs.inspect(tmp_path), length=length)
    assert counts(result(eval_file.parent, tmp_path)) == {"lab/small": (8, 1)}


def test_an_eval_file_whose_header_lists_no_samples_is_read(eval_file, tmp_path):
    from inspect_ai.log import read_eval_log, write_eval_log

    log = read_eval_log(eval_file)
    log.eval.dataset.sample_ids = None
    write_eval_log(log, tmp_path / "older.eval")
    assert read_eval_log(tmp_path / "older.eval", header_only=True).eval.dataset.sample_ids is None
    assert counts(result(tmp_path / "older.eval")) == {"lab/small": (8, 1)}


def test_inspects_own_data_frame_counts_samples_as_tasks(eval_file, tmp_path):
    from inspect_ai.analysis import EvalModel, EvalTask, SampleSummary, samples_df

    frame = samples_df(str(eval_file), [*EvalTask, *EvalModel, *SampleSummary], quiet=True)
    with pytest.raises(LongTaskError, match="several scores"):
        analyze(frame)
    frame = frame.drop(columns="score_judge")
    frame.to_csv(tmp_path / "samples.csv")
    for found in (analyze(frame, bootstrap=0).to_dict(), result(tmp_path / "samples.csv")):
        assert counts(found) == {"lab/small": (8, 1)}
        assert found["agents"]["lab/small"]["pass_at_k"][1]["pass_all_k"] == 0.5


def test_a_damaged_or_huge_eval_file_is_refused(eval_file, tmp_path, monkeypatch):
    (tmp_path / "cut.eval").write_bytes(eval_file.read_bytes()[:-50])
    with zipfile.ZipFile(tmp_path / "other.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("summaries.json", " " * 2**21)
    for path in tmp_path.iterdir():
        with pytest.raises(LongTaskError, match="not a whole Inspect log"):
            read_runs(path)
    monkeypatch.setattr(inspect_files, "MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(
        LongTaskError, match=r"the limit for this kind of file.*inspect log convert"
    ):
        read_runs(tmp_path / "other.eval")


def test_columns_reach_nested_fields_and_the_logs_header(tmp_path):
    path = save(tmp_path / "log.json", logs.inspect_log(task_args={"steps": 7}), sort_keys=True)
    columns = {"length": "metadata.timing.minutes", "success": "scores.judge.value.kind"}
    runs = read_runs(path, columns=columns).dropna()
    assert dict(zip(runs["task_id"], runs["length"], strict=True)) == logs.LENGTHS
    assert set(runs["success"]) == {1}
    assert runs.attrs["longtask"]["sources"][0]["columns"].items() >= columns.items()
    assert set(read_runs(path, columns={"length": "eval.task_args.steps"})["length"]) == {7}
    assert noted(result(path), "--column success=scores.judge.value")
    with pytest.raises(LongTaskError, match=r"success=scores.judge.value.kind"):
        read_runs(path, columns={"success": "scores.judge.value"})
    with pytest.raises(LongTaskError, match=r"looked for 'metadata.mins'.*metadata.timing.minutes"):
        read_runs(path, columns={"length": "metadata.mins"})


def test_a_retry_replaces_its_errors_and_other_settings_stay_apart(tmp_path):
    logs.inspect(tmp_path)
    retry = logs.inspect_log()
    retry["samples"][0] |= {"error": None, "scores": {"match": {"value": "P"}}}
    save(tmp_path / "2026-01-02_errands.json", retry)
    assert result(tmp_path)["agents"]["lab/small"]["success_rate"] == pytest.approx(7 / 12)
    save(tmp_path / "2026-01-03_errands.json", logs.inspect_log(evaluation="E2"))
    assert counts(result(tmp_path)) == {"lab/small": (17, 1)}
    save(tmp_path / "2026-01-04_errands.json", logs.inspect_log(evaluation="E3", solver="react"))
    assert sorted(counts(result(tmp_path)).values()) == [(8, 1), (17, 1)]


def test_a_score_of_several_parts_gives_the_one_that_inspect_reports_first(tmp_path):
    log = logs.inspect_log()
    log["results"]["scores"][0]["name"] = "strict"
    for sample in log["samples"][1:]:
        sample["scores"]["match"]["value"] = {
            "loose": 1,
            "strict": sample["scores"]["match"]["value"],
        }
    found = result(save(tmp_path / "log.json", log))
    assert found["agents"]["lab/small"]["success_rate"] == 0.625
    assert noted(found, "scores.match.value.strict is used")


@pytest.mark.parametrize(("length", "total"), [(2.5, 22.5), ("2", 18), ("long", 0), (0, 0)])
def test_a_length_in_inspects_metadata_is_used_if_it_is_a_number(tmp_path, length, total):
    log = logs.inspect_log()
    log["samples"] = [sample | {"metadata": {"length": length}} for sample in log["samples"]]
    assert read_runs(save(tmp_path / "log.json", log))["length"].sum() == total


def test_logs_with_no_runs_are_named_and_dont_stop_their_folder(tmp_path):
    logs.inspect(tmp_path)
    save(tmp_path / "failed.json", logs.inspect_log() | {"status": "error", "samples": None})
    save(tmp_path / "monitor.csv", '#{"t_start": 1}\nr,l,t,is_success\n')
    found = result(tmp_path)
    assert counts(found) == {"lab/small": (8, 1)} and noted(found, "2 files can't be read")


def test_tau_benchs_exceptions_stay_failures_with_a_note(tmp_path):
    runs = json.loads(logs.tau_bench(tmp_path).read_text())
    runs[3] |= {"info": {"error": "HTTP 429"}, "traj": []}
    found = result(save(tmp_path / "a.json", runs))
    assert counts(found) == {"a": (8, 0)} and noted(found, "1 of 8 runs ended in an error")


def test_tasks_are_paired_only_within_a_domain(tmp_path):
    for name, domain in (("a", "Airline"), ("b", "Airline"), ("c", "Retail")):
        logs.tau_bench(tmp_path, name, domain)
    assert [pair["shared_tasks"] for pair in result(tmp_path)["comparisons"]] == [4, 0, 0]


def test_files_of_one_name_are_different_agents_but_a_vector_env_is_one(tmp_path):
    for name in ("a", "b"):
        logs.are(tmp_path / name)
        logs.monitor(tmp_path / name / "ppo", "0.monitor.csv")
        second = logs.monitor(tmp_path / name / "ppo", "1.monitor.csv")
        second.write_text(second.read_text() + "0.0,3,0.9,False\n")
    assert counts(result(tmp_path)) == {
        **{"a/output": (8, 1), "a/ppo": (17, 0), "b/output": (8, 1), "b/ppo": (17, 0)}
    }


def test_a_monitor_without_outcomes_says_how_to_log_them(tmp_path):
    path = save(tmp_path / "monitor.csv", '#{"t_start": 1, "env_id": "None"}\nr,l,t\n1,5,1\n0,9,2')
    with pytest.raises(LongTaskError, match=r"Log that with Monitor\(env, path, info_keywords"):
        read_runs(path)
    runs = read_runs(path, columns={"success": "r"})
    assert list(runs["success"]) == [1, 0] and runs["length"].isna().all()


def test_a_leaderboard_entry_needs_the_list_of_instances(tmp_path):
    entry = save(tmp_path / "results.json", {"no_generation": ["q1"], "resolved": ["q0"]})
    with pytest.raises(LongTaskError, match="doesn't list the instances that failed"):
        read_runs(entry)
    found = result(entry, lengths=save(tmp_path / "lengths.json", logs.LENGTHS))
    assert found["agents"]["results"]["success_rate"] == 0.25


def test_swe_bench_reports_of_single_instances_are_named_for_their_model(tmp_path):
    for name, resolved in (("a__b-1", True), ("a__b-2", False)):
        save(tmp_path / "small" / name / "report.json", {name: {"resolved": resolved}})
    assert result(tmp_path)["agents"]["small"]["success_rate"] == 0.5


def test_a_table_that_resembles_a_log_is_still_a_table(tmp_path):
    row = {"model": "a", "task_id": 1, "length": 3, "trial": 0, "reward": 9.5, "success": True}
    runs = read_runs(save(tmp_path / "a.json", [row]))
    assert runs[["agent", "length", "success"]].to_numpy().tolist() == [["a", 3, 1]]


def test_a_folder_says_what_it_left_out(tmp_path):
    logs.tau2_bench(tmp_path)
    save(tmp_path / "cut.json", json.dumps(logs.inspect_log())[:-9])
    save(tmp_path / "plain.csv", "agent,success\na,1")
    found = result(tmp_path)
    assert counts(found) == {"small": (8, 1)}
    assert noted(found, "cut.json, row 1 is not valid JSON") and noted(found, "'plain.csv'")


def test_a_reader_from_outside(tmp_path, monkeypatch):
    code = (
        "def read(path):\n"
        "    if path.suffix == '.log':\n"
        "        for task, word in map(str.split, path.read_text().splitlines()):\n"
        "            yield {'task_id': task, 'success': word == 'ok'}\n"
    )
    save(tmp_path / "site" / "own_reader.py", code)
    path = save(tmp_path / "logs" / "mine.log", "a ok\nb no\nc ok\nd ok")
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert result(path, reader="own_reader:read")["agents"]["mine"]["success_rate"] == 0.75
    with pytest.raises(LongTaskError, match="doesn't know"):
        read_runs(logs.are(tmp_path / "logs"), reader="own_reader:read")
    with pytest.raises(LongTaskError, match=r"own_reader:read failed on .*\(ValueError"):
        read_runs(save(tmp_path / "bad.log", "one"), reader="own_reader:read")

    package = tmp_path / "installed" / "own-1.dist-info"
    save(package / "METADATA", "Name: own\nVersion: 1")
    save(package / "entry_points.txt", "[longtask.readers]\nown = own_reader:read")
    monkeypatch.syspath_prepend(package.parent)
    assert [source["reader"] for source in result(path.parent)["sources"]] == ["own", "are"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl.gz", gzip.compress(b"{}"), "a gz archive. Unpack it"),
        ("a.csv", gzip.compress(b"{}"), "a gz archive"),
        ("a.zip", b"PK\x03\x04\0", "a zip archive"),
        ("a.pkl", pickle.dumps([]), "a Python pickle"),
        ("a.json", b"version https://git-lfs.example/spec/v1", "git lfs pull"),
        ("a.eval", b"\n<!DOCTYPE html>", "a web page"),
        ("a.jsonl", b'{"model_patch": "+"}\n' * 2, "SWE-bench's predictions"),
        ("a.json", b'{"n_total_trials": 1, "stats": {}}', "Harbor job. Name the folder"),
        ("a.json", b'{"runs": [{"r": {"ok": 1}}]}', "found 'r', 'r.ok'.*--reader module:function"),
        ("a.json", b'{"a": [{"score": 1}], "b": [{"score": 0}]}', "'a', 'b' name no tasks"),
        ("a.json", b'[{"score": 1},\n{"score": 1', "row 2 is not valid JSON"),
        ("a.json", b'[{"score": 1}] []', "more follows"),
        ("a.json", b'{"a": ' * 200, "nested over 100"),
        ("a.json", b"7", "not a JSON object"),
        ("a.json", b"", "no rows"),
    ],
    ids=range(15),
)
def test_a_file_that_we_dont_know_is_named_for_what_it_is(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(LongTaskError, match=message):
        read_runs(tmp_path / name)


def test_records_and_folders_have_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_RECORD_CHARS", 1000)
    monkeypatch.setattr(documents, "_CHUNK", 100)
    for name, start in (("a.json", '[{"a": "'), ("a.csv", "success\n")):
        with pytest.raises(LongTaskError, match="over 1,000 characters"):
            read_runs(save(tmp_path / name, start + "x" * 5000))
    (tmp_path / ("d/" * (finding.MAX_DEPTH + 1))).mkdir(parents=True)
    with pytest.raises(LongTaskError, match="folders deep"):
        read_runs(tmp_path)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text('a"\\\n\U0001f600é,]')
VALUES = st.recursive(
    SCALARS, lambda x: st.lists(x) | st.dictionaries(st.text("ab"), x), max_leaves=5
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(VALUES, max_size=4), VALUES, st.integers(1, 40), st.sampled_from([None, 1]))
def test_json_read_in_pieces_is_json_read_whole(tmp_path_factory, items, other, chunk, indent):
    path = tmp_path_factory.getbasetemp() / "pieces.json"
    save(path, {"before": other, "in": {"runs": items}, "after": 1.5e10}, indent=indent)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(documents, "_CHUNK", chunk)
        document = documents.Document(path)
        found = [item for _, item in document.records("in", "runs")]
        expected = json.loads(json.dumps(items), parse_constant=lambda name: None)
        assert documents.with_floats(found) == expected and document.outline["after"] == 1.5e10


@pytest.mark.parametrize("name", ["log.json", "table.jsonl", "table.csv"])
def test_transcripts_are_not_held_in_memory(tmp_path, name, monkeypatch):
    monkeypatch.setattr(documents, "_CHUNK", 2**14)
    monkeypatch.setattr(documents, "_FIRST_LINE_CHARS", 2**16)
    rows = [
        {"id": i, "score": 1, "text": "x" * 20_000, "scores": {"a": {"value": 1}}}
        for i in range(400)
    ]
    frame = pd.DataFrame(rows)
    forms = {
        "log.json": lambda: logs.inspect_log() | {"samples": rows},
        "table.jsonl": lambda: frame.to_json(orient="records", lines=True),
        "table.csv": frame.to_csv,
    }
    path = save(tmp_path / name, forms[name]())
    tracemalloc.start()
    try:
        assert len(read_runs(path, reader="inspect" if name == "log.json" else "table")) == 400
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 3
    finally:
        tracemalloc.stop()


def test_a_log_beside_its_copy_counts_once(tmp_path):
    shutil.copy(logs.tau2_bench(tmp_path), tmp_path / "copy.json")
    found = result(tmp_path)
    assert counts(found) == {"small": (8, 1)} and noted(found, "9 of 18 runs repeat")


def test_a_log_of_our_own_inspect_task_keeps_the_steps_before_an_outage(tmp_path):
    log = logs.inspect_log(metadata={"longtask": "0.1.0"})
    endings = [(True, 4, "success"), (False, 3, "slip"), (None, 2, "error")]
    log["samples"] = log["samples"][:1]
    for number, (success, progress, cause) in enumerate(endings):
        task = {"task_id": str(number), "seed": number, "length": 4, "success": success}
        verdict = {"metadata": {"tasks": [task | {"progress": progress, "cause": cause}]}}
        log["samples"].append({"id": number, "epoch": 1, "scores": {"verdict": verdict}})
    agent = result(save(tmp_path / "log.json", log))["agents"]["lab/small"]
    assert (agent["failures"], agent["exposure"], agent["unscored"]) == (1, 10, 2)


@pytest.mark.parametrize("small_bytes", [0, 2**20])
def test_what_pythons_json_writes_is_read_though_it_is_not_strict(
    tmp_path, monkeypatch, small_bytes
):
    monkeypatch.setattr(documents, "_SMALL_BYTES", small_bytes)
    odd = {"loss": float("-inf"), "seed": 2**64 - 1, "text": "\udc00 \ud83d \U0001f600"}
    rows = [{"task": "isNaN, \U0001f600", "score": 1}, odd | {"task": "b", "score": float("nan")}]
    runs = read_runs(save(tmp_path / "a.json", rows))
    assert list(runs["task_id"]) == ["isNaN, \U0001f600", "b"] and runs["success"].count() == 1
