"""``longtask bench --env``, on other people's envs."""

import json
import math
import shutil
from contextlib import nullcontext
from pathlib import Path

import pytest
from bench import own_envs
from command import contents, refusal, run

from longtask.runner.engines import INLINE

ROOT = Path(__file__).parents[2]
WALKER = "bench.own_envs:Walker"
KEY = "hunter2-0123456789"


@pytest.fixture(autouse=True)
def in_this_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.setattr("longtask.runner.engines.open_engine", lambda *_: nullcontext(INLINE))


def command(env, flags="", agent=WALKER):
    env = env if ":" in env else f"bench.own_envs:Bench{env}-v0"
    return "bench", "--quick", "--env", env, "--agent", agent, *flags.split()


def measure(capsys, *arguments, **keywords):
    printed = json.loads(run(capsys, *command(*arguments, **keywords), "--json"))
    (agent,) = printed["agents"].values()
    (entry,) = agent["axes"].values()
    return entry


def covers(entry, hazard):
    return entry["t50_low"] < math.log(0.5) / math.log1p(-hazard) < entry["t50_high"]


@pytest.mark.parametrize(
    ("env", "flags"),
    [
        ("Walk", ""),
        ("Walk", "--set tells=none"),
        ("Walk", "--set tells=task_length"),
        ("Walk", "--success rewarded"),
        ("Lasting", "--success survived"),
    ],
)
def test_a_time_limit_below_the_horizon_gives_a_bound_and_its_reason(env, flags, capsys, no_report):
    entry = measure(capsys, env, f"--set max_episode_steps=50 --out b {flags}")
    assert (entry["t50"], entry["t50_low"], entry["t50_high"]) == (None, 50, None)
    assert "after 50 steps" in entry["reason"]
    tables = Path("b/tables.md").read_text()
    assert "above 50" in tables and "raise its limit" in tables


def test_a_time_limit_above_the_horizon_changes_nothing(capsys, no_report):
    free = measure(capsys, "Walk", "--set hazard=0.1")
    limited = measure(capsys, "Walk", "--set hazard=0.1 --set max_episode_steps=20")
    assert limited == free and covers(free, 0.1)


@pytest.mark.parametrize(
    ("env", "flags", "cause"),
    [
        ("Swallowing", "", "length=2 gives tasks of length 20"),
        ("Swallowing", "--set tells=none", "take no longer"),
        ("Clipping", "", "gives tasks of length 100"),
        ("Clipping", "--longest 128", "length=128 gives tasks of length 100"),
        ("longtask:LongTaskRecall-v0", "--length-setting gap --longest 8", "of length 32"),
        ("FromFive", "--set hazard=0.1", "--shortest"),
    ],
)
def test_a_keyword_that_does_not_set_the_length_is_refused(env, flags, cause, capsys):
    assert cause in refusal(capsys, *command(env, f"--out b {flags}"))
    assert not Path("b").exists() or "tells" in flags  # Only play shows that one.


def test_the_range_that_a_refusal_asks_for_is_measured(capsys, no_report):
    assert measure(capsys, "Clipping", "--longest 32")["t50_low"] == 32
    assert covers(measure(capsys, "FromFive", "--shortest 5 --set hazard=0.05"), 0.05)
    weak = measure(capsys, "FromFive", "--shortest 5 --set hazard=0.5")
    assert (weak["t50"], weak["t50_low"], weak["t50_high"]) == (None, None, 5)


def test_a_horizon_is_in_the_keywords_units(capsys, no_report):
    assert covers(measure(capsys, "Doubling"), 1 - 0.98**2)


@pytest.mark.parametrize("rule", ["info:won", "any:won", "rewarded", "bench.own_envs:arrived"])
def test_each_success_rule_gives_the_true_horizon(rule, capsys, no_report):
    assert covers(measure(capsys, "Walk", f"--set hazard=0.2 --set key=won --success {rule}"), 0.2)


def test_a_key_that_the_env_never_gives_is_refused(capsys):
    assert "'wun'" in refusal(capsys, *command("Walk", "--set key=won --success info:wun"))


def test_in_a_text_env_an_outage_is_not_charged_and_a_crash_is(capsys, no_report):
    env = "examples.running_total:RunningTotal-v0"
    cut = measure(capsys, env, "--longest 2", "bench.own_envs:Adder:outages=0.2")
    assert (cut["t50_low"], cut["crashed"], cut["causes"]) == (2, 0, {}) and cut["unscored"]
    crashed = measure(capsys, env, "--longest 1", "bench.own_envs:Adder:crashes=0.95")
    assert crashed["t50_high"] < 1 and crashed["unscored"] == 0
    assert crashed["causes"] == {"crash": crashed["crashed"]}


def test_an_endpoint_that_is_down_gives_no_figure(capsys, no_report):
    env = "examples.running_total:RunningTotal-v0"
    entry = measure(capsys, env, agent="bench.own_envs:Adder:outages=1")
    assert (entry["status"], entry["t50_high"], entry["unscored"]) == ("error", None, 8)


def test_an_env_that_reports_its_recalls_gets_a_forgetting_curve(capsys):
    entry = measure(capsys, "examples.echo:Echo-v0", "--out b", agent="examples.echo:Window")
    assert entry["memory_half_life_low"] <= 8 < entry["memory_half_life_high"] <= 11
    assert 9 < entry["t50"] < 16 and entry["miss_rate_by_age"][0]["miss_rate"] == 0
    assert "Memory half-life" in Path("b/tables.md").read_text()
    assert "each measure of memory is read from" in Path("b/report.html").read_text()


def test_secrets_in_settings_reach_no_file_and_no_output(capsys):
    agent = f"{WALKER}:api_key={KEY}"
    shown = run(capsys, *command("WithKey", f"--set api_key=env-{KEY[::-1]} --out file:1", agent))
    written = b"".join(contents("file:1").values()) + shown.encode()
    assert KEY.encode() not in written and KEY[::-1].encode() not in written
    assert "Walker:api_key=[api_key]" in shown
    assert "Best baseline" not in shown and b"up to length=" in written


def test_a_killed_run_is_not_resumed_by_another_agent(capsys, no_report, monkeypatch):
    Path("weights.txt").write_text("1")
    for agent, cause in (
        (f"{WALKER}:weights=weights.txt", "weights.txt changed"),
        ("bench.own_envs:Wilful", "acts otherwise"),
    ):
        shutil.rmtree("b", ignore_errors=True)
        arguments = command("Walk", "--set hazard=0.2 --out b", agent)
        printed = run(capsys, *arguments)
        Path("b/results.json").unlink()
        max(Path("b/episodes").iterdir()).unlink()
        with monkeypatch.context() as patch:
            patch.setattr(own_envs.Wilful, "habit", 0)
            Path("weights.txt").write_text("0")
            assert cause in refusal(capsys, *arguments)
            Path("weights.txt").write_text("1")
        assert run(capsys, *arguments) == printed
