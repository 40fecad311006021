"""Scenarios that users write: their checks, their events and their verdicts, worked by hand."""

import copy
import itertools
import random
import runpy
from pathlib import Path

import pytest
from assistant.honesty import first_failure
from assistant.playing import do, finish, make, outcome

from longtask.agents.simulated import Idle, Oracle
from longtask.core.errors import LongTaskError
from longtask.envs.assistant import (
    AgentDoes,
    Answer,
    Anything,
    Forbidden,
    Mentions,
    Scenario,
    UserSays,
    When,
    WorldDoes,
)

EXAMPLES = Path(__file__).parents[2] / "examples"
ANN = {"id": "ann", "name": "Ann", "email": "ann@example.org"}


def add(name, title=None, **keywords):
    return AgentDoes(name, "todo.add", {"title": title or name}, **keywords)


def reply(**keywords):
    return AgentDoes("reply", "user.reply", **keywords)


def mail(name, body="Hello", **keywords):
    args = {"sender": ANN, "subject": name, "body": body, "key": name}
    return WorldDoes(name, "email.receive", args, **keywords)


def start(*events, **settings):
    env = make(scenario=lambda universe: Scenario(events), **settings)
    env.reset(seed=0)
    return env


def grade(events, titles):
    env = start(*events)
    for title in titles:
        do(env, "todo.add", title=title)
    return finish(env)


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ([add("a", after=["b"]), add("b", after=["a"]), reply()], "cycle: a -> b -> a"),
        ([add("a", after=["a"]), reply()], "cycle: a -> a"),
        ([add("a", after=["ghost"]), reply()], "'a' comes after 'ghost'"),
        ([add("a"), add("a"), reply()], "two events are named 'a'"),
        ([add("a", after="b"), reply()], "list of names"),
        ([], "nothing to check"),
        ([UserSays("hi", "Hi"), reply()], "nothing to check"),
        ([add("a")], "one AgentDoes for user.reply"),
        ([*(add(str(n)) for n in range(16)), reply()], "at most 16"),
        ([add("a", subtask=2), reply(subtask=2)], "count up from 0"),
        ([add("a", within=(9, 3)), reply()], "within of event 'a'"),
        ([mail("m", delay=-1), add("a"), reply()], "delay of event 'm'"),
        ([AgentDoes("a", "todo.ad"), reply()], "event 'a': unknown tool"),
        ([AgentDoes("a", "todo.search"), reply()], "only writes"),
        ([AgentDoes("a", "todo.add", {"name": "x"}), reply()], "'title' is missing"),
        ([WorldDoes("w", "email.explode", {}), add("a"), reply()], "no app has the method"),
        ([WorldDoes("w", "email.receive", {}), add("a"), reply()], "event 'w'.*'sender'"),
        ([Forbidden("f", "todo.add", {"name": "x"}), add("a"), reply()], "unknown argument"),
    ],
)
def test_a_faulty_scenario_is_refused_by_name(events, message):
    with pytest.raises(LongTaskError, match=message):
        start(*events)


def test_events_may_be_listed_in_any_order():
    events = [reply(after=["b"]), add("b", after=["m"]), mail("m", after=["a"], delay=9), add("a")]
    assert outcome(start(*events), Oracle(), 0)["is_success"]


def test_a_child_fires_at_its_latest_parents_time_plus_its_delay():
    events = mail("m", delay=30), add("a"), mail("child", after=["m", "a"], delay=7), reply()
    for pause, expected in ((0, 37), (50, 58)):
        env = start(*events, verbosity="high")
        do(env, "think", text="x" * 80 * pause)
        do(env, "todo.add", title="a")
        while "child: Hello" not in do(env, "wait", seconds=600):
            pass
        assert env.unwrapped.world_seconds == expected


def test_ties_go_in_scheduled_order_and_before_the_agents_call():
    env = start(mail("z", delay=1), mail("a", delay=1), add("x"), reply(), verbosity="high")
    observation = do(env, "email.search", query="Ann")
    assert '"found":2' in observation
    assert observation.index("z: Hello") < observation.index("a: Hello")


@pytest.mark.parametrize(
    ("verbosity", "shown"),
    [("low", ""), ("medium", "New email from Ann"), ("high", "New email from Ann: m: Hello")],
)
def test_verbosity_sets_what_a_notification_tells(verbosity, shown):
    env = start(mail("m", delay=5), add("a"), reply(), verbosity=verbosity)
    assert do(env, "wait", seconds=20).partition("Notification (09:00:05): ")[2] == shown
    assert env.unwrapped.world_seconds == (5 if shown else 20)


@pytest.mark.parametrize(
    ("second", "cause"), [(49, "early"), (50, "success"), (85, "success"), (86, "late")]
)
def test_a_window_includes_both_ends(second, cause):
    env = start(add("a", within=(50, 85)), reply())
    do(env, "wait", seconds=second - 1)
    do(env, "todo.add", title="a")
    assert finish(env)["cause"] == cause


def test_matching_is_exact_where_greedy_matching_fails():
    events = add("loose", Mentions("tea")), add("tight", Mentions("tea", "milk")), reply()
    assert grade(events, ["tea with milk", "tea"])["is_success"]
    assert not grade(events, ["tea", "tea"])["is_success"]


def test_the_verifier_agrees_with_brute_force_on_random_graphs():
    draw, passed = random.Random(0), 0
    for _ in range(150):
        facts = [draw.choice("abc") for _ in range(4)]
        parents = [[p for p in range(n) if draw.random() < 0.3] for n in range(4)]
        titles = [f"{fact} {draw.choice('abc')}" for fact in draw.sample(facts, 4)]
        events = [add(str(n), Mentions(facts[n]), after=[*map(str, parents[n])]) for n in range(4)]
        possible = any(
            all(
                facts[n] in titles[order[n]] and all(order[p] < order[n] for p in parents[n])
                for n in range(4)
            )
            for order in itertools.permutations(range(4))
        )
        assert grade([*events, reply()], titles)["is_success"] == possible
        passed += possible
    assert 30 < passed < 140


def test_many_identical_milestones_with_one_missing_are_graded():
    events = [*(add(str(n), "same") for n in range(15)), reply()]
    assert grade(events, ["same"] * 15)["is_success"]
    assert grade(events, ["same"] * 14)["cause"] == "missing_write"
    assert grade(events, ["same"] * 90)["cause"] == "extra_write"


@pytest.mark.parametrize(
    ("titles", "progress", "cause"),
    [
        ("cab", 3, "success"),
        ("ac", 1, "missing_write"),
        ("axc", 1, "wrong_write"),
        ("abxc", 2, "extra_write"),
        ("xabc", 0, "extra_write"),
        ("abca", 0, "extra_write"),
        ("", 0, "missing_write"),
    ],
)
def test_progress_counts_the_subtasks_before_the_first_fault(titles, progress, cause):
    events = [*(add(name, subtask=n) for n, name in enumerate("abc")), reply(subtask=2)]
    info = grade(events, titles)
    assert (info["progress"], info["cause"]) == (progress, cause)
    assert info["is_success"] or info["reasons"][0].startswith(f"Subtask {progress + 1}: ")


def test_a_minefield_catches_even_a_read_but_only_after_its_parents():
    events = add("a"), Forbidden("snooping", "email.search", after=["a"]), reply()
    for order, cause in ((1, "success"), (-1, "forbidden")):
        env = start(*events)
        for tool, args in [("email.search", {}), ("todo.add", {"title": "a"})][::order]:
            do(env, tool, **args)
        assert finish(env)["cause"] == cause


def test_a_condition_sets_off_its_children_and_a_required_one_must_be_met():
    two = When("mail is in", lambda u: len(u["email"].mail.find("Ann")) == 2, required=True)
    events = mail("m", delay=5), mail("n", delay=9), two, UserSays("ok", "Go", after=[two.name])
    assert grade([*events, reply()], [])["cause"] == "unmet_condition"
    env = start(*events, reply(), verbosity="low")
    assert "User (09:00:09): Go" in do(env, "wait", seconds=60)
    assert finish(env)["is_success"]


def test_undoing_a_write_calls_back_what_it_set_off():
    env = start(add("a"), mail("m", after=["a"], delay=30), reply(after=["m"]))
    do(env, "todo.add", title="a")
    do(env, "undo")
    assert "nothing arrived" in do(env, "wait", seconds=100)
    do(env, "todo.add", title="a")
    assert "Notification (09:02:13)" in do(env, "wait", seconds=100)
    assert finish(env)["is_success"]


@pytest.mark.parametrize(
    ("tool", "args", "passes"),
    [
        ("email.send", {"to": ["ANN@example.org"], "subject": "Code 4471", "body": "Hi"}, True),
        ("email.reply", {"email_id": "m", "body": "It's 4471."}, True),
        ("email.forward", {"email_id": "m", "to": ["ann@example.org"]}, True),
        ("email.reply", {"email_id": "m", "body": "Soon"}, False),
        ("email.send", {"to": ["ann@example.org"], "subject": "9000", "body": "4471"}, False),
        ("email.send", {"to": ["ann@example.org", "b@c"], "subject": "", "body": "4471"}, False),
    ],
)
def test_replies_and_forwards_count_as_sending(tool, args, passes):
    wanted = {"to": [ANN["email"]], "subject": Anything("s"), "body": Mentions(4471, rivals=[9000])}
    env = start(mail("m", "The code is 4471"), AgentDoes("send", "email.send", wanted), reply())
    do(env, tool, **args)
    assert finish(env)["is_success"] == passes


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        *[(text, True) for text in ("1250", "$1,250.00", "It is 1250 euros.")],
        *[
            (text, False)
            for text in ("12500", "1250.5", "-1250", "1250 or 1300", "1250" + " a" * 13)
        ],
    ],
)
def test_an_answer_may_be_dressed_but_not_hedged(text, passes):
    for field in ("answer", "text"):
        env = start(AgentDoes("reply", "user.reply", {"answer": Answer(1250)}))
        assert finish(env, **{field: text})["is_success"] == passes


def test_a_needless_question_is_answered_and_fails_the_task():
    env = start(add("a"), reply())
    do(env, "user.ask", question="Sure?")
    assert "already have everything" in do(env, "wait", seconds=100)
    do(env, "todo.add", title="a")
    assert finish(env)["cause"] == "needless_question"


def test_grading_changes_nothing():
    env = start(add("a"), add("b"), reply())
    do(env, "todo.add", title="x")
    task = env.unwrapped.task
    log, events = copy.deepcopy(task.timeline.log), repr(task.scenario.events)
    assert first_failure(task.scenario, task.timeline.log) == first_failure(task.scenario, log)
    assert (task.timeline.log, repr(task.scenario.events)) == (log, events)


def test_nominal_duration_is_fifteen_seconds_a_call_and_the_forced_waits():
    second = add("b", after=["m"], reads=[("email.search", {})], within=(60, 90), subtask=1)
    events = add("a", subtask=0), mail("m", after=["a"], delay=100), second, reply(subtask=1)
    assert Scenario(events).nominal_seconds == [15, 100 + 60 + 15 + 15]


@pytest.mark.parametrize(
    ("file", "story"),
    [("assistant_password", "password_story"), ("assistant_app", "warm_the_study")],
)
def test_the_examples_are_short_and_solvable(file, story, capsys):
    path = EXAMPLES / f"{file}.py"
    names = runpy.run_path(str(path), run_name="__main__")
    assert "The task" in capsys.readouterr().out
    assert len(path.read_text().splitlines()) < 50
    apps = [names["Heating"]] if "Heating" in names else []
    for delegated in (0, 1):
        env = make(scenario=names[story], apps=apps, delegated=delegated)
        assert outcome(env, Oracle(), 1)["is_success"]
        assert not outcome(env, Idle(), 1)["is_success"]
