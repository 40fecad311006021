"""What the agent is told agrees with how it is graded, and a model's games keep their verdicts."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from assistant.playing import do, finish, make

from longtask.envs.assistant import AgentDoes, Mentions, Scenario

ROOT = Path(__file__).parents[2]
SCRIPT, LOG = ROOT / "benchmarks/model_played.py", ROOT / "benchmarks/model_played.json"


def expecting(tool, **args):
    events = AgentDoes("write", tool, args), AgentDoes("reply", "user.reply")
    env = make(scenario=lambda universe: Scenario(events))
    env.reset(seed=0)
    return env


def expecting_email():
    return expecting("email.send", to=["ann.lee@example.org"], subject="Hi", body=Mentions(4471))


def test_the_model_played_log_keeps_its_verdicts():
    log = json.loads(LOG.read_text())
    replay = runpy.run_path(str(SCRIPT))["Episode"]
    infos = {name: replay(name, actions).info for name, actions in log.items()}
    assert sum(info["progress"] for info in infos.values()) == 310
    failed = {name: info["kind"] for name, info in infos.items() if info.get("kind")}
    assert failed == {"hard-30-3101": "shortest_round"}


def test_the_script_logs_moves_and_scores_them(tmp_path):
    log, reply = tmp_path / "log.json", '{"tool": "user.reply", "args": {}}'
    moves = f"esay-1-0\neasy-1\nhard-1-0\neasy-1-0 {reply}\neasy-1-0 {reply}\n"
    command = [sys.executable, SCRIPT, log]
    shown = subprocess.check_output([*command, "--play"], input=moves, text=True)
    assert "Did you mean 'easy'" in shown and "DIFFICULTY-LENGTH-SEED" in shown
    assert json.loads(log.read_text()) == {"hard-1-0": [], "easy-1-0": [reply]}
    score = subprocess.check_output(command, text=True)
    assert "hard-1-0 0 unfinished" in score
    assert "easy: 1 episodes, 1 failures in 1 subtasks; exact 95% interval" in score


@pytest.mark.parametrize(
    "address",
    ["Ann Lee <ann.lee@example.org>", "mailto:ann.lee@example.org", "a@b.org, c@d.org", "ann@"],
)
def test_an_address_that_is_not_bare_is_refused_and_does_no_harm(address):
    env = expecting_email()
    assert "not a bare email address" in do(
        env, "email.send", to=[address], subject="", body="4471"
    )
    do(env, "email.send", to=["ann.lee@example.org"], subject="Hi", body="4471")
    assert finish(env)["is_success"]


@pytest.mark.parametrize(
    ("address", "passes"),
    [
        (" Ann.Lee@example.org", True),
        ("ann_lee@example.org", False),
        ("ann@lee.example.org", False),
    ],
)
def test_punctuation_counts_in_an_address(address, passes):
    env = expecting_email()
    assert "sent to" in do(env, "email.send", to=[address], subject="Hi", body="4471")
    assert finish(env)["is_success"] == passes


@pytest.mark.parametrize(
    ("path", "passes"),
    [
        *[(path, True) for path in ("/audit/iron-fern", "audit/iron-fern/")],
        *[(path, False) for path in ("/audit/iron fern", "/audit/iron/fern", "/Audit/Iron-Fern")],
    ],
)
def test_a_path_passes_only_if_the_files_app_takes_it_for_the_same(path, passes):
    env = expecting("files.create", path="/audit/iron-fern", text="x")
    do(env, "files.create", path=path, text="x")
    assert ("Error" not in do(env, "files.read", path="/audit/iron-fern")) == passes
    assert finish(env)["is_success"] == passes


def test_the_rules_say_that_only_undo_takes_a_write_back():
    env = expecting("todo.add", title="a")
    assert "Reversing it with another write doesn't" in env.reset(seed=0)[0]
    wrong = re.search(r'"id":"(\w+)"', do(env, "todo.add", title="b"))[1]
    do(env, "todo.delete", todo_id=wrong)
    do(env, "todo.add", title="a")
    assert finish(env)["cause"] == "extra_write"


def test_a_turn_has_the_time_and_the_actions_that_the_rules_promise():
    env = expecting("todo.add", title="a")
    promise = re.search(r"at least (\d+) minutes and (\d+) actions", env.reset(seed=0)[0])
    minutes, actions = map(int, promise.groups())
    for _ in range(actions - 3):
        do(env, "todo.search")
    do(env, "wait", seconds=60 * minutes - (actions - 1))
    do(env, "todo.add", title="a")
    assert finish(env)["is_success"]
    assert env.unwrapped.world_seconds == 60 * minutes


def test_without_notifications_the_rules_say_where_answers_come():
    assert "by chat or by email, whichever way" in make(verbosity="low").reset(seed=0)[0]
