"""Generated tasks: their kinds, references, rules and splits."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from assistant.honesty import ungrounded_values
from assistant.playing import DIFFICULTIES, make, outcome
from assistant.solver import Solver

from longtask.agents.simulated import Fallible, Oracle
from longtask.core.records import make_table
from longtask.envs.assistant import KINDS, UserSays
from longtask.envs.assistant.audit import audit
from longtask.envs.assistant.checks import Only, Question
from longtask.envs.assistant.kinds.rule_wordings import TEMPLATES
from longtask.wrappers import Deadline, Noise

EXAMPLE = Path(__file__).parents[2] / "examples/assistant_kind.py"


def messages(env, seed=0):
    env.reset(seed=seed)
    events = env.unwrapped.task.scenario.events.values()
    return [x.text for x in events if isinstance(x, UserSays) and x.name.startswith("message")]


def kinds_of(split):
    return {kind for kinds in KINDS[split].values() for kind in kinds}


@pytest.mark.parametrize("split", KINDS)
def test_every_kind_and_rule_can_be_worked_out_from_the_observations(split):
    env = make(difficulty="hard", split=split, length=250)
    assert Solver(env).play(0)[0]["progress"] == 250
    said, task = "\n".join(messages(env)), env.unwrapped.task
    assert set(task.scenario.kinds) == kinds_of(split)
    assert all(f"New rule, on {template.about}" in said for template in TEMPLATES.values())
    for way in ("Drop my", "Pause my", "A change to", "Take back", "never covers", "is back"):
        assert way in said
    assert audit(task.scenario, task.universe) is task.scenario


@pytest.mark.parametrize("reach", [1, 6, 25])
def test_references_go_back_as_far_as_the_reach_and_no_further(reach):
    said, distances = (
        "\n".join(messages(make(difficulty="easy", reach=reach, length=200))),
        set(),
    )
    for number, text in re.findall(r"^#(\d+)\. (.*)", said, re.MULTILINE):
        distances |= {int(number) - int(each) for each in re.findall(r"#(\d+)", text)}
    assert distances - {0} == set(range(1, reach + 1))


def test_difficulty_sets_the_hops_rules_and_overlap():
    def measures(difficulty):
        said = messages(make(difficulty=difficulty, length=60))
        hops = len(re.findall("the (?:manager|deputy) of", " ".join(said)))
        return hops, said[0].count("New rule"), -len(said)

    easy, medium, hard = np.array([measures(difficulty) for difficulty in DIFFICULTIES])
    assert (easy < medium).all() and (medium < hard).all()


def test_the_splits_share_no_kind_person_or_topic():
    seen = {}
    for split in KINDS:
        messages(env := make(split=split, length=100))
        universe = env.unwrapped.task.universe
        people = universe["contacts"].people.rows.values()
        seen[split] = kinds_of(split) | set(universe["contacts"].people.rows) | universe._topics
        seen[split] |= {x[field] for x in people for field in ("name", "city", "job")}
    assert not seen["train"] & seen["test"]


@pytest.mark.parametrize("kind", sorted(kinds_of("train")) + sorted(kinds_of("test")))
def test_a_kind_plays_alone_and_is_named_when_it_fails(kind):
    env = make(kinds=kind, split="train" if kind in kinds_of("train") else "test", length=3)
    assert outcome(env, Oracle(), 0)["kind"] is None
    assert env.unwrapped.task.scenario.kinds == [kind] * 3
    assert outcome(env, Fallible(1), 0)["kind"] == kind
    assert make_table(env.unwrapped.finished_tasks())["kind"].to_pylist() == [kind]


def test_the_kind_that_is_named_is_that_of_the_subtask_that_failed():
    env = make(difficulty="hard", length=12)
    for seed in range(8):
        info = outcome(env, Fallible(0.4), seed)
        assert info["kind"] == env.unwrapped.task.scenario.kinds[info["failed_subtask"] - 1]


def test_a_users_kind_joins_the_chain_and_obeys_the_rules(capsys):
    assert len(EXAMPLE.read_text().splitlines()) < 50
    parking = runpy.run_path(str(EXAMPLE), run_name="__main__")["parking"]
    assert "parking code" in (shown := capsys.readouterr().out) and "task succeeded" in shown
    env = make(kinds=[parking, "time"], difficulty="hard", length=30)
    info, missing = ungrounded_values(env, 0, 30)
    assert info["is_success"] and not missing
    assert re.search(
        r"chat\w*\.send.*\d{6}, K\d{4}|email\.send.*\d{6}, K\d{4}", str(env.unwrapped.transcript())
    )
    assert "whose parking code you found in #" in " ".join(messages(env))


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        ("Dear Ann Lee, the code is 481516. Best wishes!", True),
        ("481,516", True),
        ("481516" + " word" * 30, True),
        ("481516" + " word" * 31, False),
        ("481516 " + "x" * 1000, False),
        ("481516 or 481517", False),
        ("481516, as in or123", False),
        ("481516 from Bob Ray", False),
        ("481516 at Oak Hall", False),
        ("-481516", False),
        ("48151", False),
    ],
)
def test_a_message_holds_its_values_and_little_else(text, passes):
    check = Only(481516, rivals=["Oak Hall"], names={"ann lee", "bob ray"}, allowed=["Ann Lee"])
    assert check.accepts(text) == passes


def test_a_question_must_name_what_is_unclear():
    check = Question("Amber Fox")
    assert check.accepts("Which amber-fox audit?")
    assert not any(map(check.accepts, ["", "Which one?", "Amber Fox" + " and" * 80]))


@pytest.mark.parametrize("settings", [{"delegated": 1}, {"verbosity": "low"}])
def test_the_oracle_finishes_under_every_condition(settings):
    env = Deadline(Noise(make(difficulty="hard", length=10, **settings), "high"), 2)
    assert all(outcome(env, Oracle(), seed)["is_success"] for seed in range(3))
