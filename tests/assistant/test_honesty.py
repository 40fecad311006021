"""A slice of ``benchmarks/assistant_honesty.py`` and ``benchmarks/assistant_shortcuts.py``."""

from collections import Counter

import pytest
from assistant.honesty import check_scenario, ungrounded_values
from assistant.playing import DIFFICULTIES, make, outcome
from assistant.solver.shortcuts import CLOSED, NoRules, OneAtATime, passes
from assistant.tampering import CHANGES, Tamperer

from longtask.agents.simulated import Oracle
from longtask.envs.assistant import KINDS
from longtask.envs.assistant.kinds.context import Context


@pytest.mark.parametrize("difficulty", DIFFICULTIES)
@pytest.mark.parametrize("split", KINDS)
def test_every_honesty_check_holds(difficulty, split):
    env, tally = make(difficulty=difficulty, split=split), Counter()
    for seed in range(4):
        tally += check_scenario(env, seed, length=2 + 2 * seed)
    assert [check for check, held in tally if not held] == []
    assert tally["alter is rejected", True] == tally["restyle is accepted", True] == 4


def test_the_oracle_turns_the_page_for_a_person_with_many_namesakes():
    env = make(difficulty="hard", split="test")
    assert ungrounded_values(env, 269, 2)[1] == []
    assert '"page": 2' in str(env.unwrapped.transcript())


def test_the_grounding_check_notices_an_oracle_that_skips_the_cards(monkeypatch):
    monkeypatch.setattr(Context, "look_up", lambda *args, **kwargs: None)
    info, missing = ungrounded_values(make(), 0, 4)
    assert info["is_success"] and missing


@pytest.mark.parametrize("shortcut", CLOSED, ids=lambda each: each.__name__)
def test_a_shortcut_passes_no_task(shortcut):
    assert [passes(shortcut, difficulty, range(5)) for difficulty in DIFFICULTIES] == [0, 0, 0]


def test_rules_bind_subtasks_that_do_not_mention_them():
    assert passes(NoRules, "hard", range(5)) == 0


def test_requests_overlap_so_that_one_at_a_time_is_too_late():
    assert passes(OneAtATime, "easy", range(5)) == 5 > passes(OneAtATime, "hard", range(5))


def test_every_kind_of_change_is_tried():
    tamperers = [Tamperer(make(), seed, 8) for seed in range(4)]
    for change in CHANGES:
        assert any(tamperer.run(change) for tamperer in tamperers), change


def test_the_oracle_finishes_a_thousand_subtasks():
    assert outcome(make(difficulty="easy", length=1000), Oracle(), 1)["progress"] == 1000
