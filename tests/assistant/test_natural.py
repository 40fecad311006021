"""Natural phrasing: facts in passing, among decoys, that are asked for in other words."""

import hashlib
import pickle
import re
from collections import Counter
from functools import cache

import gymnasium as gym
import pytest
from assistant.honesty import check_career
from assistant.playing import do, make, outcomes, steps
from assistant.solver import NaturalSolver

from longtask.agents.simulated import Fallible, Forgetful, Idle, Oracle
from longtask.core.errors import LongTaskError
from longtask.envs.assistant.checks import names
from longtask.envs.assistant.kinds import MEMORY_KINDS
from longtask.envs.assistant.natural.lexicon import lexicon_of
from longtask.envs.assistant.natural.subjects import SubjectDealer
from longtask.envs.assistant.rng import Rng
from longtask.envs.assistant.settings import MAX_GAP_CHARS
from longtask.envs.assistant.universe import SPLITS, Universe
from longtask.envs.assistant.wording import respelt
from longtask.wrappers import SequentialMemory

_SMALL_WORDS = "a an the of for on in at to is be that with from by up out off has have will one"
_SMALL_WORDS += " it when which who back during each into until over get gets thing value"


def career(**settings):
    small = {"tasks": 8, "length": 8, "facts": 2, "gap_chars": 1}
    return gym.make("LongTaskAssistantCareer-v0", **small | settings)


def column(infos, name):
    return [each for info in infos for each in info[f"recall_{name}"]]


@cache
def played(split):
    """The questions of one of the oracle's careers, each with all that was shown up to it."""
    env = career(split=split, tasks=16, facts=3)
    shown = ""
    asked = []
    for action, observation, _ in steps(env, Oracle(), 0):
        shown += (action or "") + observation
        asked += [(question, shown) for question in env.unwrapped.questions()]
    return asked


def sorts_of(split):
    lexicon = lexicon_of(split)
    of_matters = [sort for area in lexicon.areas for sort in area.sorts]
    return [*of_matters, *lexicon.people, *lexicon.procedures]


def content_words(*texts):
    return set(re.findall(r"[a-z]+", " ".join(texts).lower())) - set(_SMALL_WORDS.split())


# The lexicons


def test_the_splits_share_no_sort_matter_relation_town_or_frame():
    def contents(split):
        lexicon = lexicon_of(split)
        matters = [matter for area in lexicon.areas for matter in area.matters]
        return {
            *(word for synonyms in [*matters, *lexicon.relations] for word in synonyms),
            *(text for sort in sorts_of(split) for text in (sort.name, sort.noun, *sort.options)),
            *(frame.text for frames in lexicon.frames.values() for frame in frames),
            *lexicon.towns,
        }

    assert contents("train") & contents("test") == {"{clause}"}


@pytest.mark.parametrize("split", SPLITS)
def test_a_sort_is_asked_for_in_none_of_the_words_that_tell_it(split):
    shared = {
        sort.name: content_words(*sort.asked) & content_words(sort.noun, *sort.clauses)
        for sort in sorts_of(split)
    }
    assert {name: words for name, words in shared.items() if words} == {}


@pytest.mark.parametrize("split", SPLITS)
def test_a_sorts_words_are_in_all_its_sentences_and_in_none_of_a_like_sort(split):
    lexicon = lexicon_of(split)
    frames = [frame.text for frames in lexicon.frames.values() for frame in frames]
    shared_by_all = [*frames, *lexicon.openers["user"], *lexicon.openers["document"]]
    faults = []
    for area in lexicon.areas:
        sorts = [*area.sorts, *lexicon.procedures]
        for sort in sorts:
            alike = [other for other in sorts if other.type == sort.type and other is not sort]
            own = [sort.noun, *sort.clauses] if alike else []
            faults += [text for text in own if not any(names(text, word) for word in sort.words)]
            others = [text for other in alike for text in (other.noun, *other.clauses)]
            others += [*shared_by_all, *area.heads, *(" ".join(each) for each in area.matters)]
            faults += [(word, text) for word in sort.words for text in others if names(text, word)]
    assert faults == []


@pytest.mark.parametrize("split", SPLITS)
def test_a_matter_or_a_relation_is_named_only_where_it_is_meant(split):
    lexicon = lexicon_of(split)
    texts = [frame.text for frames in lexicon.frames.values() for frame in frames]
    texts += [
        text for sort in sorts_of(split) for text in (sort.noun, *sort.clauses, *sort.options)
    ]
    texts += [head for area in lexicon.areas for head in area.heads]
    groups = [*lexicon.relations, *(matter for area in lexicon.areas for matter in area.matters)]
    everything = " | ".join(texts)
    assert [word for group in groups for word in group if names(everything, word)] == []


@pytest.mark.parametrize("group", ["name", "procedure", "other"])
def test_subjects_never_repeat_or_run_out(group):
    rng = Rng(0)
    dealer = SubjectDealer(Universe(rng, "test"), lexicon_of("test"))
    subjects = [dealer.deal(rng, group) for _ in range(4000)]
    assert len({(subject.slot, subject.owner) for subject in subjects}) == 4000


# What is told and asked


@pytest.mark.parametrize("split", SPLITS)
def test_each_question_names_what_was_said_and_how_long_ago(split):
    assert {question.kind for question, _ in played(split)} == set(MEMORY_KINDS)
    for question, shown in played(split):
        assert question.query in shown[shown.rindex("\nUser (") :]
        assert [shown.count(passage) for passage in question.said] == [1] * len(question.said)
        assert question.age_chars == len(shown) - shown.index(question.said[0])
        assert question.must_ask == (question.kind in ("never_told", "forget_on_request"))
        for need, passage in zip(question.needs, question.said, strict=False):
            assert all(any(names(passage, word) for word in part) for part in need.subject)
            assert need.value[0].lower() in [each.lower() for each in need.pattern.findall(passage)]
            for decoy in need.decoys:
                assert decoy.passage in shown and names(decoy.passage, decoy.value[0])
                assert any(names(decoy.passage, mark) for mark in decoy.marks)


def test_facts_and_decoys_are_of_every_sort_and_most_need_a_tools_result():
    scored = [each for split in SPLITS for each in played(split) if not each[0].must_ask]
    needs = [need for question, _ in scored for need in question.needs]
    assert len({need.value_type for need in needs}) == 6
    assert len({decoy.reason for need in needs for decoy in need.decoys}) == 3

    def is_in_a_result(passage, shown):
        line_start = shown.rindex("\n", 0, shown.index(passage))
        return shown.startswith("\nResult", line_start)

    in_results = [any(is_in_a_result(x, shown) for x in each.said) for each, shown in scored]
    assert sum(in_results) > len(scored) / 2


def test_an_answer_passes_in_any_wording_but_not_beside_a_guess():
    for question, _ in played("test"):
        if question.must_ask:
            continue
        (need, *_) = [need for need in question.needs if need.value[0] == question.answer]
        assert all(question.check.accepts(f"It is {wording}.") for wording in need.value)
        for decoy in need.decoys:
            assert not question.check.accepts(decoy.value[0])
            assert not question.check.accepts(f"{question.answer}, {decoy.value[0]}")


@pytest.mark.parametrize("split", SPLITS)
def test_respelling_finds_no_new_value_in_the_worlds_own_text(split):
    _, shown = played(split)[-1]
    assert respelt(shown, "code") == respelt(shown, "date") == shown
    assert respelt(shown, "amount").replace("60 minutes", "sixty minutes") == shown


def test_no_app_holds_a_fact_by_the_time_that_it_is_wanted():
    env = career()
    checked = 0
    for _ in steps(env, Oracle(), 0):
        for question in env.unwrapped.questions():
            apps = env.unwrapped.task.universe.apps.values()
            tables = [x for app in apps for x in vars(app).values() if hasattr(x, "rows")]
            stored = str([table.rows for table in tables])
            assert not any(passage in stored for passage in question.said)
            checked += 1
    assert checked > 5


def test_a_document_that_is_never_read_tells_nothing():
    env = career(tasks=40, length=1, facts=4, kinds="recall")
    observation, _ = env.reset(seed=0)
    shown = observation
    asked = 0
    for _ in range(2 * 40 - 1):
        shown += do(env, "user.reply")
        for question in env.unwrapped.questions():
            assert all(passage in shown for passage in question.said)
            asked += 1
    assert asked


# Playing it


@pytest.mark.parametrize(
    ("split", "settings"),
    [("train", {}), ("test", {}), ("test", {"difficulty": "hard", "length": 4, "tasks": 6})],
)
def test_every_honesty_check_holds(split, settings):
    tally = check_career(career(split=split, **settings), split, seed=0)
    assert [check for check, held in tally if not held] == []


def test_the_solver_follows_drift_and_documents_in_several_parts():
    env = SequentialMemory(career(split="test", facts=40, length=5), 7, drift=0.1)
    solver = NaturalSolver(env, "test")
    assert all(info["is_success"] for info in solver.play(1))
    assert "memo-2.txt" in "".join(solver.transcript)


def test_the_observation_space_has_room_for_every_held_fact_to_drift():
    assert career().observation_space.max_length > 2 * MAX_GAP_CHARS


@pytest.mark.parametrize("kind", MEMORY_KINDS)
def test_a_kind_can_be_played_alone(kind):
    env = career(kinds=kind, tasks=7, length=4, facts=1)
    asked = Counter()
    for _, _, info in steps(env, Oracle(), 0):
        assert info.get("is_success", True)
        asked.update(question.kind for question in env.unwrapped.questions())
    assert set(asked) == {kind}


def test_forgetful_misses_just_the_facts_that_are_older_than_its_window():
    infos = outcomes(career(tasks=20, length=3, kinds="recall"), Forgetful(40_000), 0)
    misses = column(infos, "misses")
    assert misses == [age > 40_000 for age in column(infos, "ages")]
    assert set(misses) == {True, False}


def test_in_the_twin_an_agent_with_no_memory_of_earlier_tasks_misses_nothing():
    assert career().unwrapped.traits.twin == {"observed": True}
    misses = column(
        outcomes(career(observed=True, length=3, tasks=12), Forgetful(15_000), 0), "misses"
    )
    assert misses and not any(misses)


def test_a_failure_gives_the_request_what_was_done_and_what_was_wanted():
    env = make(difficulty="easy", length=1, kinds="execution")
    first, *_ = [observation for _, observation, _ in steps(env, Fallible(1.0), 0)]
    failure = env.unwrapped.failure()
    assert failure.request.startswith("#1. ") and failure.request in first
    assert failure.did[-1].startswith("user.reply(") and failure.wanted
    outcomes(env, Oracle(), 0)
    assert env.unwrapped.failure() is None


@pytest.mark.parametrize(("split", "digest"), [("train", "9d2424febf79"), ("test", "b14fa8faa824")])
def test_a_seeds_career_is_pinned(split, digest):
    """Published figures depend on every word. A change to one needs a new version of the id."""
    _, shown = played(split)[-1]
    assert hashlib.sha256(shown.encode()).hexdigest()[:12] == digest


def test_a_copy_goes_on_alike():
    env = career(tasks=5).unwrapped
    agent = Oracle()
    agent.bind(env)
    observation, _ = env.reset(seed=0)
    state = copy = None
    while not (env.position == 4 and env.between_tasks):
        if copy is None and env.position == 2:
            copy = pickle.loads(pickle.dumps(env))
        action, state = agent.predict(observation, state)
        observation = env.step(action)[0]
        assert copy is None or copy.step(action)[0] == observation


def test_natural_phrasing_needs_a_career():
    with pytest.raises(LongTaskError, match="phrasing has an effect only in a career"):
        make(phrasing="natural").reset(seed=0)
    with pytest.raises(LongTaskError, match="natural"):
        make(phrasing="naturel")
    assert len(outcomes(make(phrasing="natural", tasks=2, length=1), Idle(), 0)) == 2
