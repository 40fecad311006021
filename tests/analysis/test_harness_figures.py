"""With no flag, a log gives the figure that its own harness gives, or is refused."""

import json
import re
import shlex
from pathlib import Path

import logs
import numpy as np
import pytest
from command import refusal, run
from logs import counts, noted, rates, result, save

from longtask.analysis import read_runs
from longtask.analysis.readers import formats
from longtask.core.errors import LongTaskError

INPUTS = Path(__file__).parents[1] / "fixtures" / "logs"
DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data is absent")


def only(found):
    (agent,) = found["agents"].values()
    return agent


@needs_data
@pytest.mark.parametrize(
    ("name", "rate", "runs"),
    [
        ("gpt-4o-airline.json", 0.42, 200),
        ("inspect-popularity.eval", 0.8, 10),
        ("inspect-streaming.eval", 0.75, 4),
        ("parking.monitor.csv", 0.6475, 400),
        ("panda-evaluations.npz", 1.0, 20),
    ],
)
def test_a_real_log_gives_its_published_figure(name, rate, runs):
    if name.endswith(".eval"):
        pytest.importorskip("inspect_ai")
    found = result(DATA / name)
    assert (only(found)["success_rate"], only(found)["runs"]) == (pytest.approx(rate), runs)
    assert not noted(found, "but the mean")


@needs_data
def test_tau_benchs_published_pass_hat_k():
    tries = only(result(DATA / "gpt-4o-airline.json"))["pass_at_k"]
    assert [row["pass_all_k"] for row in tries] == pytest.approx([0.42, 0.273, 0.22, 0.2], abs=5e-4)


def test_swe_benchs_total_counts_instances_that_no_list_names(tmp_path):
    report = {"total_instances": 4, "resolved_ids": ["a__b-1"], "unresolved_ids": []}
    found = result(save(tmp_path / "m.json", report | {"error_ids": ["a__b-2"]}))
    assert rates(found) == {"m": 0.25} and noted(found, "Of the other 2, 1 were resolved")


def test_an_instance_folder_with_no_report_is_a_failure(tmp_path):
    for number, report in enumerate([True, True, False, None, ""]):
        folder = save(tmp_path / "small" / f"a__b-{number}" / "run_instance.log", "log").parent
        if report is not None:
            save(
                folder / "report.json", "" if report == "" else {folder.name: {"resolved": report}}
            )
    found = result(tmp_path)
    assert rates(found) == {"small": 0.4} and noted(found, "empty patch")
    assert rates(result(tmp_path, unscored="drop")) == {"small": 2 / 3}


@pytest.mark.parametrize(("is_valid", "rate"), [(None, 5 / 9), (True, 5 / 8), (False, 4 / 7)])
def test_harbors_reward_after_an_exception_counts_as_harbor_says(tmp_path, is_valid, rate):
    for path in logs.harbor(tmp_path).glob("*/result.json"):
        trial = json.loads(path.read_text())
        is_chosen = path.parent.name == "q0__0"
        if is_chosen:
            trial["exception_info"] = {"exception_type": "AgentTimeoutError"}
        if is_valid is not None:
            trial["reward_valid"] = is_valid if is_chosen else bool(trial["verifier_result"])
        save(path, trial)
    assert only(result(tmp_path))["success_rate"] == pytest.approx(rate)


def test_inspects_first_scorer_is_used_though_it_skips_the_first_sample(tmp_path):
    log = logs.inspect_log()
    del log["samples"][1]["scores"]["match"]
    assert counts(result(save(tmp_path / "a.json", log))) == {"lab/small": (7, 2)}


@pytest.mark.parametrize("declared", [{"scorer": "judge", "score": "kind"}, {"metric": "mean"}])
def test_inspects_declared_headline_is_used(tmp_path, declared):
    log = logs.inspect_log()
    metrics = {"mean": {"name": "mean", "value": 1.0}}
    log["results"]["scores"].append({"name": "kind", "scorer": "judge", "metrics": metrics})
    log["results"]["headline"] = declared
    assert rates(result(save(tmp_path / "a.json", log))) == {"lab/small": 1}


def test_a_headline_that_is_no_mean_of_the_scores_is_shown_beside_ours(tmp_path):
    log = logs.inspect_log()
    log["results"]["scores"][0]["metrics"] = {"f1": {"name": "f1", "value": 0.3}}
    assert noted(result(save(tmp_path / "a.json", log)), "headline, f1, as 0.3, but the mean")


@pytest.fixture(scope="module")
def evaluate_in_inspect(tmp_path_factory):
    """Runs Inspect itself. Of 2 samples in 4 epochs, one passes twice, and one try of each errs."""
    inspect_ai = pytest.importorskip("inspect_ai")
    from inspect_ai.dataset import Sample
    from inspect_ai.scorer import match
    from inspect_ai.solver import solver

    @solver
    def scripted():
        async def solve(state, generate):
            if (state.sample_id, state.epoch) in {(1, 4), (2, 4), (2, 3)}:
                raise RuntimeError("an outage")
            state.output.completion = "yes" if state.sample_id == 1 and state.epoch < 3 else "no"
            return state

        return solve

    def evaluate(reducer, **options):
        samples = [Sample("Say yes.", target="yes", id=number) for number in (1, 2)]
        epochs = inspect_ai.Epochs(4, reducer)
        task = inspect_ai.Task(samples, solver=scripted(), scorer=match(), epochs=epochs)
        folder = str(tmp_path_factory.mktemp("inspect"))
        options |= {"fail_on_error": False, "display": "none", "log_dir": folder}
        with pytest.MonkeyPatch.context() as patch:
            for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME"):  # Inspect keeps traces there.
                patch.setenv(name, folder)
            return inspect_ai.eval(task, model="mockllm/model", **options)[0]

    return evaluate


@pytest.mark.parametrize(
    ("reducer", "options", "rate"),
    [
        ("mean", {}, 1 / 3),
        ("mean", {"score_on_error": True, "log_format": "json"}, 0.25),
        ("max", {}, 0.5),
        ("max", {"log_format": "json"}, 0.5),
    ],
)
def test_a_log_that_inspect_wrote_gives_inspects_figure(
    evaluate_in_inspect, reducer, options, rate
):
    log = evaluate_in_inspect(reducer, **options)
    found = result(log.location)
    assert log.results.scores[0].metrics["accuracy"].value == pytest.approx(rate)
    assert only(found)["success_rate"] == pytest.approx(rate)
    assert noted(found, "reducer 'max'") == (reducer == "max")
    each_epoch = result(log.location, columns={"success": "scores.match.value"}, unscored="drop")
    assert list(counts(each_epoch).values()) == [(5, 3)]


@pytest.mark.parametrize("suffix", [".eval", ".json"])
def test_invalidated_samples_are_unscored(tmp_path, suffix):
    library = pytest.importorskip("inspect_ai.log")
    log = logs.inspect_log() | {"invalidated": True}
    log["samples"][1]["invalidation"] = {"author": "me"}
    path = tmp_path / f"log{suffix}"
    library.write_eval_log(library.EvalLog.model_validate(log), path)
    assert counts(result(path)) == {"lab/small": (7, 2)}


def test_tool_calls_are_not_taken_for_runs_unless_the_user_says_so(capsys):
    path = INPUTS / "tool-events.json"
    flags = re.search(r"add (--list \w+)", refusal(capsys, "analyze", path))[1]
    printed = run(capsys, "analyze", path, *flags.split())
    assert "0.9" in printed and "the runs are the items of 'tool_events'" in printed


def test_a_file_that_lists_only_its_failures_is_refused(tmp_path):
    with pytest.raises(LongTaskError, match=r"gives accuracy as 0.8, but the mean .* is 0\."):
        read_runs(INPUTS / "failures-only.json", columns={"success": "valid"})
    wrong = [{"task_id": 3, "success": False}]
    for content, message in (
        ({"summary": {"total": 10}, "items": wrong}, "lists only 1 runs"),
        ({"pass_rate": 90, "items": wrong}, "gives pass_rate as 90"),
        ({"failures": wrong}, "only the runs with one outcome"),
    ):
        with pytest.raises(LongTaskError, match=message):
            read_runs(save(tmp_path / "a.json", content))


def test_lists_of_passes_and_of_failures_are_read_together_on_request(tmp_path, capsys):
    lists = {"passed": [{"task": "a", "score": 1}], "failed": [{"task": "b", "score": 0}]}
    path = save(tmp_path / "a.json", lists)
    flags = shlex.split(refusal(capsys, "analyze", path).partition("add ")[2])
    assert rates(json.loads(run(capsys, "analyze", path, "--json", *flags))) == {"a": 0.5}


@pytest.mark.parametrize(("stated", "runs"), [(0.667, 3), (66.7, 3), (0.5, 4)])
def test_a_line_that_sums_up_the_runs_is_no_run_and_says_how_errors_count(tmp_path, stated, runs):
    rows = [{"task": task, "score": score} for task, score in enumerate([1, 1, 0, None])]
    path = save(tmp_path / "a.jsonl", "\n".join(map(json.dumps, [*rows, {"accuracy": stated}])))
    assert counts(result(path)) == {"a": (runs, 4 - runs)}


def test_numbered_lists_are_one_agent_and_named_ones_are_apart(tmp_path):
    assert rates(result(INPUTS / "grouped-lists.json")) == {"grouped-lists": 0.4}
    lists = {"small": [{"task": "a", "score": 0}], "large": [{"task": "a", "score": 1}]}
    path = save(tmp_path / "a.json", lists)
    assert rates(result(path)) == {"a (condition=large)": 1, "a (condition=small)": 0}
    assert rates(result(path, columns={"agent": "list"})) == {"large": 1, "small": 0}


def test_sb3s_evaluations_give_success_over_training(capsys):
    assert re.search(r"logs +200 +0.75 ", run(capsys, "analyze", INPUTS / "evaluations.npz"))
    agent = only(result(INPUTS / "evaluations.npz"))
    assert agent["success_rate"] == 0.75
    assert [row["train_steps"] for row in agent["training_success"]] == [100, 200]


class Trap:
    def __reduce__(self):
        return pytest.fail, ("it was unpickled",)


def test_sb3s_evaluations_are_never_unpickled_or_guessed_at(tmp_path):
    path = tmp_path / "evaluations.npz"
    arrays = {"timesteps": [1], "results": [[1.0, 0.0]]}
    for successes, message in (
        ({"successes": np.array([Trap()])}, "Pickled arrays are never loaded"),
        ({"successes": [[True]]}, "for every episode"),
        ({}, "--column success=results"),
    ):
        np.savez(path, **arrays, **successes)
        with pytest.raises(LongTaskError, match=message):
            read_runs(path)
    assert read_runs(path, columns={"success": "results"})["success"].mean() == 0.5


def test_an_agent_with_no_scored_run_has_a_null_rate(tmp_path):
    assert rates(result(save(tmp_path / "a.csv", "task,success\nq,"))) == {"a": None}


@pytest.mark.parametrize(
    ("old", "new"),
    [("#{", "sep=,\n#{"), ("#{", "My run\n\n#{"), ("is_success\n", "is_success\n-,steps,(s),\n")],
)
def test_a_monitor_file_from_a_spreadsheet_reads_as_a_clean_one(tmp_path, old, new):
    path = logs.monitor(tmp_path)
    clean = result(path)
    assert result(save(path, path.read_text().replace(old, new))) == clean


def test_a_new_format_needs_only_its_own_file(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "logs.md").read_text("utf-8")
    (code,) = re.findall(r"```py\n(from \.\.\.\..*?)```", page, re.DOTALL)
    save(tmp_path / "formats" / "errands.py", code)
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path / "formats")])
    for limit in (5, 50):
        tries = [{"name": "a", "ok": True}, {"name": "b", "ok": limit > 5}]
        save(tmp_path / "logs" / f"{limit}.json", {"bot": "b", "limit": limit, "errands": tries})
    found = result(tmp_path / "logs")
    assert rates(found) == {"b (limit=5)": 0.5, "b (limit=50)": 1}
    assert found["sources"][0]["reader"] == "errands"


def test_an_object_with_a_task_is_one_run_whatever_its_tool_calls_say(tmp_path):
    one_run = {"task_id": "a", "success": False, "calls": [{"success": True}]}
    assert rates(result(save(tmp_path / "a.json", one_run))) == {"a": 0}


def test_an_sb3_folder_is_read_though_its_monitor_has_no_outcomes(tmp_path):
    save(tmp_path / "ppo" / "0.monitor.csv", '#{"t_start": 1}\nr,l,t\n1,5,1')
    np.savez(tmp_path / "ppo" / "evaluations.npz", timesteps=[1], results=[[3]], successes=[[1]])
    found = result(tmp_path)
    assert rates(found) == {"ppo": 1} and noted(found, "info_keywords")
