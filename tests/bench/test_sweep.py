"""``longtask sweep``: definitions, formulas, measures and verdicts."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import contents

from longtask.analysis import hazard, incoherence
from longtask.analysis.estimators.intervals import Estimate
from longtask.analysis.estimators.measures import Sample
from longtask.core.errors import LongTaskError
from longtask.core.runs import RunFolder
from longtask.runner.engines import INLINE
from longtask.suites.sweep import reading
from longtask.suites.sweep.claims import verdict
from longtask.suites.sweep.definition import load
from longtask.suites.sweep.formulas import Formula
from longtask.suites.sweep.report import terminal
from longtask.suites.sweep.run import run_sweep
from longtask.train import evaluate

DOCS = (Path(__file__).parents[2] / "docs" / "sweeps.md").read_text(encoding="utf-8")
SMALL = """\
experiments:
  - name: One vote <i>
    agent: hasty:fumble={fumble}
    world: {env: LongTaskCalm-v0, clarity: 0.8, trap_kinds: 0}
    vary:
      fumble: [0, 1]
      length: [1, 2]
    episodes: 2000
    plot: {x: length, y: success()}
    claims:
      - text: Most tasks succeed
        value: success(fumble=0) - 0.5
        above: 0
        each: length
      - text: Fumbling helps
        value: hazard(fumble=1, length=2) - hazard(fumble=0, length=2)
        below: 0
"""


def written(folder, text):
    (path := folder / "mine.yaml").write_text(text, encoding="utf-8")
    return str(path)


def test_a_users_sweep_gives_the_closed_form_and_prints_a_failure(engine, home):
    results = run_sweep(load(written(home, SMALL)), engine, home / "small")
    (found,) = results["experiments"]
    assert [claim["verdict"] for claim in found["claims"]] == ["holds", "holds", "fails"]
    assert re.search(r"Fumbling helps +below 0 +0\.5\d* \(.*\) +fails", terminal(results))
    for point in found["plot"]:
        truth = {"fumble=0": 0.8, "fumble=1": 0.25}[point["line"]] ** point["x"]
        assert point["value"] == pytest.approx(truth, abs=0.03)
    assert (found["tasks"], found["unscored"]) == (8000, 0)
    assert "<i>" not in (home / "small" / "report.html").read_text(encoding="utf-8")
    assert (home / "small" / "plot-1.png").stat().st_size > 10_000
    assert run_sweep(load(written(home, SMALL)), engine, home / "small", resume=True) == results


def test_training_is_measured_at_each_checkpoint_on_test_seeds(engine, home):
    pytest.importorskip("stable_baselines3")
    text = """
    experiments:
      - {name: a, agent: ppo, world: {length: 2}, episodes: 20, vary: {seed: [4]},
         train: {steps: 2048, checkpoints: 2}, plot: {x: checkpoint, y: hazard()}}"""
    (found,) = run_sweep(load(written(home, text)), engine, home / "trained")["experiments"]
    records = RunFolder.open(home / "trained").records().to_pandas()
    assert list(records["train_steps"].unique()) == [0, 1024, 2048]
    assert records["seed"].min() >= 2**56
    for point, (_, tasks) in zip(found["plot"], records.groupby("train_steps"), strict=True):
        assert point["value"] == pytest.approx(hazard(tasks).hazard)


def test_any_env_is_swept_under_a_success_rule(engine, home):
    text = """
    experiments:
      - {name: a, agent: random, world: {env: CartPole-v1}, episodes: 100,
         claims: [{text: b, value: hazard(), above: 0.03, below: 0.06}]}"""
    results = run_sweep(load(written(home, text), success="survived"), engine, home / "pole")
    assert results["experiments"][0]["claims"][0]["verdict"] == "holds"


@pytest.mark.parametrize("rule", ["info:won", "any:won", "bench.own_envs:arrived"])
def test_an_outside_env_is_swept_under_each_rule_on_seeds_that_it_takes(rule, tmp_path):
    text = f"""
    experiments:
      - {{name: a, agent: "bench.own_envs:Walker", episodes: 400,
         world: {{env: "bench.own_envs:BenchWalk-v0", length: 2, hazard: 0.2, key: won,
                 success: "{rule}"}},
         claims: [{{text: b, value: success(), above: 0.5, below: 0.78}}]}}"""
    results = run_sweep(load(written(tmp_path, text)), INLINE, tmp_path / "file:1")
    assert results["experiments"][0]["claims"][0]["verdict"] == "holds"


def test_a_secret_in_a_definition_reaches_no_file_and_no_output(tmp_path):
    secrets = "hunter2-of-the-agent", "hunter2-of-the-env"
    text = f"""
    experiments:
      - {{name: a, agent: "bench.own_envs:Walker:api_key={{k}}", episodes: 20,
         world: {{env: "bench.own_envs:BenchWithKey-v0", api_key: {secrets[1]}}},
         vary: {{k: [{secrets[0]}], length: [1, 2]}}, plot: {{x: length, y: success()}},
         claims: [{{text: b, value: success(), above: 0, each: [k, length]}}]}}"""
    results = run_sweep(load(written(tmp_path, text)), INLINE, tmp_path / "out")
    assert b"hunter2" not in b"".join(contents(tmp_path / "out").values())
    assert "hunter2" not in terminal(results) and "k=[api_key]" in terminal(results)
    with pytest.raises(LongTaskError, match="differ only in a secret"):
        load(written(tmp_path, text.replace("k: [", "k: [hunter2-of-another, ")))


def test_a_killed_sweep_is_not_resumed_with_other_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = """
    experiments:
      - {name: a, agent: "bench.own_envs:Walker:weights=weights.txt", episodes: 20,
         world: {env: "bench.own_envs:BenchWalk-v0", length: 2},
         claims: [{text: b, value: success(), above: 0}]}"""
    Path("weights.txt").write_text("1")
    run_sweep(load(written(tmp_path, text)), INLINE, Path("out"))
    Path("out/results.json").unlink()
    Path("weights.txt").write_text("0")
    with pytest.raises(LongTaskError, match=r"weights\.txt changed"):
        run_sweep(load(written(tmp_path, text)), INLINE, Path("out"))


def test_a_simulated_agent_is_marked(engine, home):
    text = """
    experiments:
      - {name: a, agent: oracle, world: {env: LongTaskAssistant-v1, length: 1}, episodes: 20,
         claims: [{text: b, value: success(), above: 0.5}]}"""
    results = run_sweep(load(written(home, text)), engine, home / "oracle")
    assert "oracle: A simulated agent" in terminal(results)


def test_an_agent_that_raises_decides_nothing_even_in_a_pool(engine, home):
    text = """
    experiments:
      - {name: a, vary: {agent: ["own_agents:Raises", hasty]}, world: {env: LongTaskCareer-v0},
         episodes: 20, plot: {x: position, y: hazard()},
         claims: [{text: b, value: success(agent=all), above: 0},
                  {text: c, value: success(agent=hasty), above: 0}]}"""
    results = run_sweep(load(written(home, text)), engine, home / "raises")
    verdicts = [claim["verdict"] for claim in results["experiments"][0]["claims"]]
    assert verdicts == ["undecided", "holds"]
    assert "160 of 320 tasks weren't scored (RuntimeError" in terminal(results)


@pytest.mark.parametrize("name", sorted(set(reading.shipped()) - {"memory-models"}))
def test_every_shipped_claim_has_its_verdict_in_the_docs(name):
    results = (Path(__file__).parents[2] / "docs" / "results.md").read_text(encoding="utf-8")
    for experiment in load(name, quick=True).experiments:
        assert experiment.plot and experiment.note
        assert all(f"| {claim.text} |" in results for claim in experiment.claims)


def test_the_example_in_the_docs_loads(tmp_path):
    sweep = load(written(tmp_path, re.search(r"```yaml\n(.*?)```", DOCS, re.DOTALL)[1]))
    assert [cell.agent for cell in sweep.experiments[0].combinations[:4:3]] == [
        "thinker:lead=2",
        "thinker:lead=7",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(tmp_path, encoding):
    (path := tmp_path / "windows.yaml").write_bytes(SMALL.replace("\n", "\r\n").encode(encoding))
    assert load(str(path)).source == load(written(tmp_path, SMALL)).source


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("episodes: 2000", "episode: 2000", "Did you mean 'episodes'"),
        ("episodes: 2000", "episodes: 2000\n    episodes: 30", "line 9: episodes is given twice"),
        ("episodes: 2000", "episodes: 1000000\n    repeats: 9", "up to 5,000,000 tasks"),
        ("[1, 2]", '["1,200"]', "one number or a pair"),
        ("[1, 2]", "[1, 1,000]", "has a value twice"),
        ("[1, 2]", "[1, 0]", "length must be"),
        ("[1, 2]", "3", "vary: length: Input should be a valid list"),
        ("[1, 2]", "[" * 5000, "nests at most"),
        ("[1, 2]", "[&a 1, *a]", "no aliases"),
        ("[1, 2]", "[1, 2]" + " " * 100_000, "over 100,000 bytes"),
        ("[1, 2]", "[1, 2", "isn't valid YAML"),
        ("clarity: 0.8", "clearity: 0.8", "Did you mean 'clarity'"),
        ("={fumble}", "={tumble}", "isn't in vary"),
        ("        each: length\n", "", "claim 1: .* doesn't say which length"),
        ("        above: 0\n", "", "give `above`"),
        ("success(fumble=0) -", "success(fumble=2) -", "unknown value of fumble 2"),
        ("success(fumble=0) -", "sucess(fumble=0) -", "Did you mean 'success'"),
        ("success(fumble=0) -", "bias(fumble=0) -", "Set repeats"),
        ("success(fumble=0) -", "horizon(2, fumble=0) -", "at most 0.999"),
        ("success(fumble=0) -", "open('x').read() -", "can't hold"),
        ("success(fumble=0) -", "9**9**9 * success(fumble=0) -", "can't hold"),
        ("success(fumble=0) -", "1 + " * 40 + "success(fumble=0) -", "nests at most"),
        ("episodes: 2000", "episodes: true", "experiments 1: episodes: .* integer"),
        ("y: success()", "y: [a]", "plot: y: Input should be a valid string"),
        ("each: length", "each: width", "unknown variable 'width'"),
        ("  - name: One vote <i>\n   ", "  -", "name: Field required"),
        ("x: length", "x: width", "x must be one of"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_definition_is_refused_with_its_cause(tmp_path, old, new, message):
    assert old in SMALL
    with pytest.raises(LongTaskError, match=message):
        load(written(tmp_path, SMALL.replace(old, new, 1)))


def estimate(text, cells, tasks):
    formula = Formula(text, {"side": list(range(len(cells)))}, repeats=2)
    sample = Sample([({"side": i}, records) for i, records in enumerate(cells)], tasks)
    return sample.estimate(formula.evaluate({"side": 0}, sample.measure))


def test_measures_agree_with_the_analysis_package():
    records = evaluate("thinker:lead=2", length=6, episodes=400, repeats=8)
    cell = records.assign(task=np.arange(3200) // 8, checkpoint=0, success=1.0 * records["success"])
    split, rate = incoherence(records).iloc[0], hazard(records)
    for name in ("bias", "variance", "incoherence"):
        assert estimate(f"{name}()", [cell], 400).value == pytest.approx(split[name])
    found = estimate("hazard()", [cell], 400)
    assert found.value == pytest.approx(rate.hazard)
    assert (found.low, found.high) == pytest.approx((rate.low, rate.high), rel=0.03)
    in_time = records["success"] & (records["world_seconds"] <= 450)
    assert 0 < estimate("solved(7.5)", [cell], 400).value == pytest.approx(in_time.mean())


def lives(good, length=40):
    columns = {"success": 1.0 * (good >= length), "progress": np.minimum(good, length)}
    return pd.DataFrame({"task": np.arange(len(good)), "length": length, **columns})


def test_horizons_and_spans_of_steps_by_hand():
    cell = lives(np.array([0] * 50 + [1] * 25 + [9] * 25), length=4)
    assert estimate("horizon(0.75)", [cell], 100).value == pytest.approx(math.log2(4 / 3))
    assert estimate("horizon(0.3)", [cell], 100).value == pytest.approx(-math.log2(0.3))
    assert estimate("horizon(0.1)", [cell], 100).value is None
    assert estimate("hazard(2, 3)", [cell], 100).value == pytest.approx(25 / 75)
    none = estimate("hazard(3, 4)", [cell], 100)
    assert none.value == 0 and 0.02 < none.high < 0.1


@pytest.mark.parametrize("tasks", [20, 200])
def test_intervals_of_a_paired_ratio_cover(tasks):
    rng, covered = np.random.default_rng(5), []
    for _ in range(100):
        luck = np.log(rng.random(tasks))
        other = np.where(rng.random(tasks) < 0.5, luck, np.log(rng.random(tasks)))
        cells = lives(luck // math.log(0.9)), lives(other // math.log(0.95))
        found = estimate("hazard() / hazard(side=1)", cells, tasks)
        covered.append(found.low < 2 < found.high)
    assert np.mean(covered) > 0.88


@pytest.mark.parametrize(
    ("low", "high", "above", "below", "expected"),
    [
        (0.95, 1.05, 0.9, 1.1, "holds"),
        (0.85, 1.05, 0.9, 1.1, "undecided"),
        (1.2, None, 0.9, 1.1, "fails"),
        (1.2, None, 1, math.inf, "holds"),
        (None, None, -math.inf, 1, "undecided"),
    ],
)
def test_a_verdict_rests_on_the_whole_interval(low, high, above, below, expected):
    assert verdict(Estimate(1, low, high), above, below) == expected
