"""``longtask bench``, from agents' names to the files that it writes."""

import json
import math
import os
import shutil
import subprocess
import sys
import time

import pandas as pd
import pytest
from browser import inspect_page

from longtask.cli import main
from longtask.core.errors import LongTaskError
from longtask.core.runs import RunFolder
from longtask.suites.bench import tables
from longtask.suites.bench.competitors import enter
from longtask.suites.bench.protocol import AXES
from longtask.suites.bench.results import _regret
from longtask.suites.bench.run import run_bench

ODD = r"<b>x</b> | $a_1$ \input{y} [red]"
NAMES = ["reasoning", "recall", "memory", "calm", "search"]
SECRET = "sk-0123456789abcdef"


@pytest.fixture(scope="module")
def mixed(engine, home):
    """One run with good agents and bad ones."""
    agents = [f"{ODD}=thinker", "random", "hasty", "careful", "fallible:error_rate=0.2"]
    agents += ["own_agents:Raises", "own_agents:Reader"]
    return run_bench(enter(agents), NAMES, engine, home / "mixed", quick=True, is_baseline=True)


@pytest.mark.parametrize(
    ("agent", "axis", "truth"),
    [
        ("hasty", "reasoning", 1),  # One vote is right half of the time.
        ("careful", "recall", 4 + math.log(0.5) / math.log(1 - 0.25 * 0.75)),
        ("fallible:error_rate=0.2", "search", math.log(0.5) / math.log(0.8)),
    ],
)
def test_half_lives_agree_with_closed_forms(mixed, agent, axis, truth):
    entry = mixed["agents"][agent]["axes"][axis]
    assert entry["t50_low"] < truth < entry["t50_high"] < truth * 3


def test_scores_run_from_the_floor_agent_to_the_best_baseline(mixed):
    scores = {name: agent["axes"]["reasoning"]["score"] for name, agent in mixed["agents"].items()}
    assert scores["random"] == 0 < scores["hasty"] < scores["careful"] == 1
    assert "fallible:error_rate=0.2 (simulated)" in tables.terminal(mixed, [AXES["search"]])


def test_an_axis_that_an_agent_cannot_play_is_not_a_zero(mixed):
    for agent, axis in (("own_agents:Raises", "search"), ("fallible:error_rate=0.2", "recall")):
        entry = mixed["agents"][agent]["axes"][axis]
        assert (entry["status"], entry["t50"], entry["score"]) == ("cannot play", None, None)


def test_regret_is_the_optimum_less_the_reward_that_the_env_paid(mixed):
    from longtask.agents import make_agent
    from longtask.core.seeds import benchmark_seed

    envs = AXES["calm"].world.make_vec(500)
    agent, (observations, _) = (
        make_agent("careful", envs),
        envs.reset(seed=benchmark_seed(AXES["calm"].block)),
    )
    live, paid = [True] * 500, 0
    while any(live):
        observations, rewards, done, _, _ = envs.step(agent.predict(observations)[0])
        paid, live = paid + rewards @ live, live & ~done
    regret = mixed["agents"]["careful"]["fixed"]["calm"]["regret"]
    assert regret == pytest.approx(mixed["optimum"]["value"] - paid / 500, abs=1e-4)


def test_a_models_bill_is_no_part_of_its_regret_and_a_crash_leaves_none(mixed, home):
    records = RunFolder.open(home / "mixed").records().to_pandas()
    tasks = records[records["agent"] == "careful / calm"].astype({"success": float})
    regret = mixed["agents"]["careful"]["fixed"]["calm"]["regret"]
    assert _regret(tasks.assign(cost=25.0)).value == pytest.approx(regret)
    assert mixed["agents"]["own_agents:Reader"]["fixed"]["calm"]["regret"] is None


def test_errors_are_counted_and_shown_and_the_rest_goes_on(mixed, home):
    axes = mixed["agents"]["own_agents:Raises"]["axes"]
    assert (axes["memory"]["status"], axes["memory"]["unscored"]) == ("error", 32)
    assert axes["memory"]["t50"] is None and axes["reasoning"]["t50"] > 1
    text = mixed["agents"]["own_agents:Reader"]["axes"]["search"]
    assert (text["tasks"], text["unscored"]) == (24, 0) and 0 < text["crashed"] < 24
    shown = tables.terminal(mixed, [AXES[x] for x in NAMES])
    assert "32 of 32 tasks weren't scored (RuntimeError: bad key [SOME_API_KEY])" in shown
    assert f"own error or hang failed {text['crashed']} of 24 tasks" in shown
    assert any("'unlucky'" in path.read_text() for path in (home / "mixed").glob("traces/*"))


def test_a_secret_in_an_error_reaches_no_file(mixed, home):
    files = [path for path in (home / "mixed").rglob("*") if path.is_file()]
    assert len(files) > 20 and not any(SECRET.encode() in path.read_bytes() for path in files)


def test_names_stay_text_and_the_page_stands_alone(mixed, home):
    out = home / "mixed"
    assert r"&#60;b&#62;x&#60;/b&#62; \| &#36;a\_1&#36; \\input" in (out / "tables.md").read_text()
    assert r"\$a\_1\$ \textbackslash{}input\{y\}" in (out / "tables.tex").read_text()
    assert ODD in tables.terminal(mixed, [AXES[x] for x in NAMES])
    page = inspect_page(out / "report.html")
    assert ODD in page["text"] and "b" not in page["tags"]
    assert {"Profile", "Survival", "Failures by cause", "Baselines"} <= set(page["headings"])
    assert len(page["images"]) == 5 and all(page["images"])
    assert not page["addresses"] and not page["overflows"]


def test_training_seeds_are_grouped_and_sent_to_wandb(engine, trained, home, no_report):
    competitors = enter([str(folder) for folder in trained])
    found = run_bench(
        competitors, ["noise", "memory"], engine, home / "seeds", quick=True, wandb="offline"
    )
    group = found["groups"]["ppo"]
    assert group["members"] == list(map(str, trained))
    assert group["axes"]["noise"]["status"] == "measured"
    assert group["axes"]["memory"]["tasks"] == 2 * 200
    (log,) = (home / "seeds").glob("wandb/offline-*/*.wandb")
    assert b"ppo/noise/t50_high" in log.read_bytes()


@pytest.mark.parametrize(
    ("agents", "message"),
    [
        (["hasty", "hasty"], "given twice"),
        (["hasty=careful", "hasty"], "two agents are called hasty"),
        (["a="], "NAME=AGENT"),
        (["a\x1b[2J=hasty"], "plain text"),
        (["hasty", "carefull"], "Did you mean 'careful'"),
        (["thinker:lead=99"], "lead must be"),
        (["own_agents:Absent"], "can't load the agent"),
        (["oracle"], "can't play horizon"),
        (
            ["react:model=m,base_url=http://127.0.0.1:1/v1,budget=1,input_price=1,output_price=1"],
            "Give --budget",
        ),
    ],
)
def test_bad_agents_are_refused_before_a_folder_is_made(engine, home, agents, message):
    with pytest.raises(LongTaskError, match=message):
        run_bench(enter(agents), ["horizon"], engine, home / "refused", quick=True)
    assert not (home / "refused").exists()


@pytest.mark.parametrize(
    "flags",
    [["--axis", "nois"], ["--workers", "0"], ["--timeout", "0"], ["--resume"], ["--shortest", "0"]],
)
def test_bad_flags_get_one_line(flags, capsys):
    assert main(["bench", "--agent", "hasty", *flags]) == 2
    assert capsys.readouterr().err.count("\n") == 1


def test_a_finished_folder_or_a_changed_agent_is_not_resumed(mixed, engine, home):
    shutil.copytree(home / "mixed", out := home / "copy")
    settings = RunFolder.open(out).settings
    given = [agent if name == agent else f"{name}={agent}" for name, agent in settings["agents"]]
    with pytest.raises(LongTaskError, match="already holds a run"):
        run_bench(enter(given), settings["axes"], engine, out, quick=True)
    with (home / "own_agents.py").open("a") as file:
        file.write("# Changed.\n")
    with pytest.raises(LongTaskError, match=r"own_agents\.py changed"):
        run_bench(enter(given), settings["axes"], engine, out, quick=True, resume=True)


def test_a_hanging_agent_loses_only_its_shard(engine, home, no_report):
    found = run_bench(
        enter(["own_agents:Hangs"]), ["memory"], engine, home / "hung", quick=True, timeout=0.5
    )
    entry = found["agents"]["own_agents:Hangs"]["axes"]["memory"]
    assert (entry["status"], entry["unscored"]) == ("error", 32) and "hung" in entry["reason"]
    assert run_bench(enter(["hasty"]), ["reasoning"], engine, home / "after", quick=True)["agents"]


def test_kills_and_workers_change_nothing(engine, home, no_report):
    axes = ["horizon", "noise", "recall"]
    expected = run_bench(enter(["own_agents:Dithering"]), axes, engine, home / "calm", quick=True)
    out = home / "killed"
    command = [sys.executable, "-m", "longtask", "bench", "--agent", "own_agents:Dithering"]
    command += ["--quick", "--json", "--out", str(out), "--axis", *axes]

    with subprocess.Popen([*command, "--workers", "1"], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(out.glob("episodes/[!.]*")):
            time.sleep(0.005)
        process.kill()
    assert not (out / "results.json").exists()
    kept = {path: path.stat().st_mtime_ns for path in out.glob("*/[!.]*.parquet")}

    (order := home / "kill-worker").touch()
    env = os.environ | {"KILL": str(order)}
    done = subprocess.run([*command, "--workers", "2"], env=env, capture_output=True, check=True)
    assert not order.exists()
    assert json.loads(done.stdout) == expected
    assert kept and kept == {path: path.stat().st_mtime_ns for path in kept}
    records = RunFolder.open(out).records().to_pandas()
    pd.testing.assert_frame_equal(records, RunFolder.open(home / "calm").records().to_pandas())
    assert not records.duplicated(["agent", "seed", "length"]).any()
    assert records["seed"].between(2**56, 2**62).all()
