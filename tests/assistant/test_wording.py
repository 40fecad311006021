"""An answer is right in any ordinary wording, and wrong beside another candidate in any."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longtask.envs.assistant.checks import AnyWording, Only, Quotes
from longtask.envs.assistant.wording import canonical, finder, respelt, respelt_answer

TYPES = {
    "18 April": "date",
    "2 May": "date",
    "21 September": "date",
    "$1,450": "amount",
    "$40": "amount",
    "466745": "code",
    "cherries": "choice",
    "yurt": "choice",
    "Ann Lee": "name",
}
RIGHT = {
    "18 April": [
        "18 April 2031",
        "Friday, April 18th, 2031",
        "the eighteenth of April",
        "apr. 18",
        "18-Apr-2031",
        "2031-04-18",
        "4/18/31",
        "18/04/2031",
        "April 18 (previously March 5th, 2031)",
    ],
    "2 May": ["May 2nd", "The first session is on the second of May.", "5/2"],
    "21 September": ["the twenty-first of Sept. 2032", "September twenty-first, 2031"],
    "$1,450": ["1450", "USD1,450.00", "1450usd", "one thousand four hundred and fifty dollars"],
    "$40": ["Forty dollars for one term", "40.00 USD, not fifty"],
    "466745": ["466-745", "466\u2011745", "46 67 45", "466,745", "four six six seven four five"],
    "cherries": ["Cherries.", "a cherry each"],
    "yurt": ["hired yurts"],
    "Ann Lee": ["Dr. ANN LEE"],
}
WRONG = {
    "18 April": [
        "8 April 2031",
        "not April 18th, 2031",
        "18 April 2031, May 3rd",
        "April 18, 19",
        "17-18 April",
        "the seventeenth or eighteenth of April",
        "April 18 or the nineteenth",
        "2031-04-18 2031-04-19",
    ],
    "2 May": ["the twenty-second of May", "2/5", "May 2031"],
    "$1,450": ["USD 1,450.50", "11450 dollars", "1450 dollars, three hundred dollars", "-1450 USD"],
    "$40": ["forty-five dollars", "a hundred and forty", "forty or fifty dollars"],
    "466745": ["466-746", "466-745-1", "466-745, 123-456", "not 466 745"],
    "cherries": ["cherry or grapes", "grapes"],
    "Ann Lee": ["Ann", "Bob Lee, Ann Kim", "Ann Lee, Bob Kim"],
}


def cases(answers):
    return [(wanted, answer) for wanted in answers for answer in answers[wanted]]


def check_for(wanted):
    only = Only(wanted, rivals=["5 March", "grapes"], names={"bob kim"})
    return AnyWording(only, TYPES[wanted])


@pytest.mark.parametrize(("wanted", "answer"), cases(RIGHT))
def test_the_grader_and_the_score_both_know_each_ordinary_wording(wanted, answer):
    assert check_for(wanted).accepts(answer)
    assert finder((wanted,), TYPES[wanted]).search(canonical(answer))


@pytest.mark.parametrize(("wanted", "answer"), cases(WRONG))
def test_a_near_miss_a_denial_or_a_second_candidate_is_wrong(wanted, answer):
    assert not check_for(wanted).accepts(answer)


@pytest.mark.parametrize(("wanted", "answer"), [("Ann Lee", "Lee, Ann"), ("18 April", "18.4.2031")])
def test_an_answer_may_have_a_wording_that_would_be_ambiguous_in_a_passage(wanted, answer):
    assert check_for(wanted).accepts(answer)


def test_a_step_may_quote_its_code_in_groups_but_no_other():
    check = AnyWording(Quotes("815848", re.compile(r"\b\d{6}\b")), "code")
    assert check.accepts("Write 845 815-848, which is the amount and the tag")
    assert not check.accepts("Write the tag 815-848, and the tag 123 456")


def test_dates_side_by_side_are_each_read_in_their_own_order():
    text = "It is 17 March. 18 August was floated, as were Dec. 4th and May twenty-first, 2031."
    assert respelt(text, "date") == text.replace("Dec. 4th", "4 December")
    assert canonical("26 January replaces Dec 4") == "26 january replaces 4 december"


PIECES = ["May", "sept", "ſix", "twenty", "first", "hundred", "usd", "2031", "0", "14", "9" * 5000]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*PIECES, *"  -/.,\n\ud800"]), max_size=12).map("".join))
def test_any_text_can_be_respelt_and_keeps_its_lines(text):
    for wanted, value_type in TYPES.items():
        assert isinstance(respelt_answer(text, wanted, value_type), str)
        assert respelt(text, value_type).count("\n") == text.count("\n")
