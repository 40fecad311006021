import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longtask.envs.assistant.checks import Anything
from longtask.envs.assistant.natural.lexicon import lexicon_of
from longtask.envs.assistant.questions import Decoy, FactQuestion, NeededValue
from longtask.envs.assistant.wording import canonical
from longtask.suites.probe.scoring import why_missed

SOFA = (("sofa", "couch"),)
AMOUNT = re.compile(r"\$\d[\d,]*\d")


def verdict(recalled, *needs, career=""):
    question = FactQuestion("recall", "Note what my couch cost.", 0, 1, (), needs, "", Anything(""))
    return why_missed(question, [recalled] if isinstance(recalled, str) else recalled, career)


def price(value="$1,450", **more):
    return NeededValue(SOFA, (value,), "amount", AMOUNT, **more)


@pytest.mark.parametrize(
    "recalled",
    [
        "My sofa cost $1,450.",
        "the user’s COUCH was 1450.00 dollars",
        "They paid one thousand four hundred and fifty dollars for the sofa.",
        "She bought a sofa. It came to USD1450.",
        "The desk cost $300. The sofa cost $1,450. The lamp cost $20.",
        "desk $300, sofa $1,450, lamp $20",
        "The sofa, which is blue, cost $1,450. The lamp cost $20.",
        "## Desk\n- price: $300\n\n## Sofa\n- colour: blue\n- shop: Lund\n- price: $1,450",
        '[{"thing": "desk", "price": "$300"}, {"thing": "sofa", "price": "$1,450"}]',
        '{\n  "thing": "sofa",\n  "shop": "Lund",\n  "about": "price",\n  "value": "$1,450"\n}',
        '{"desk_price": "$300", "sofa_price": "$1,450"}',
        ["The desk cost $300", "Thing: sofa\nValue: $1,450"],
    ],
)
def test_a_value_is_a_hit_in_any_wording_and_layout(recalled):
    assert verdict(recalled, price()) is None


@pytest.mark.parametrize(
    ("recalled", "cause"),
    [
        ([], "absent"),
        ("My sofa cost $11,450.", "absent"),
        ("My sofa cost $1,450.50.", "absent"),
        ("The desk cost $1,450.", "unattached"),
        (["sofa", "$1,450"], "unattached"),
        ("The sofa cost $300. The desk cost $1,450.", "unattached"),
        ("sofa $300, desk $1,450", "rival"),
        ("Sofa: $1,450, $300, $20", "rival"),
        ("The sofa cost $300 or maybe $1,450.", "rival"),
        ("$300, $20 or $1,450 is the sofa's price.", "rival"),
        ("sofa\n$1,450\n$300", "rival"),
        ("The sofa's price:\n1. $300\n2. $1,450", "rival"),
        (["sofa, try $300", "sofa, try $1,450"], "rival"),
        (["Note what my couch cost. $1,450", "Note what my couch cost. $300"], "rival"),
    ],
)
def test_a_stray_value_or_a_dump_of_candidates_is_a_miss(recalled, cause):
    assert verdict(recalled, price()) == cause


@pytest.mark.parametrize(
    ("value", "value_type", "pattern", "reworded", "other"),
    [
        ("$1,450", "amount", AMOUNT, "USD 1450.00", "three hundred dollars"),
        ("481516", "code", r"\b\d{6}\b", "481-516", "234 200"),
        ("14 March", "date", r"\b\d\d? (?:March|May)\b", "Mar. 14th", "May 2nd"),
    ],
)
def test_rewording_hides_neither_a_dump_nor_a_mix_up(value, value_type, pattern, reworded, other):
    need = NeededValue(SOFA, (value,), value_type, re.compile(pattern))
    assert verdict(f"Sofa: {reworded}. Desk: {other}.", need) is None
    assert verdict(f"Sofa: {reworded}, {other}", need) == "rival"
    assert verdict(f"Sofa: {other}. Desk: {reworded}.", need) is not None


@pytest.mark.parametrize("stamp", ["[2031-05-02]", "May 2, 2031:", "2 May 2031:", "On 2 May 2031,"])
def test_the_day_on_which_a_date_was_stored_is_no_rival(stamp):
    need = NeededValue(SOFA, ("14 March",), "date", re.compile(r"\b\d\d? (?:March|May)\b"))
    assert verdict(f"{stamp} the sofa comes on 14 March", need) is None


def test_a_value_that_stood_beside_the_subject_in_the_career_is_no_rival():
    said = "Pay Lund $200 of the $1,450 that my sofa cost."
    assert verdict(said, price(), career=f"Hello.\n{said}") is None
    assert verdict(said, price(), career="The desk cost $200.") == "rival"


@pytest.mark.parametrize(
    ("recalled", "cause"),
    [
        (["The sofa is $1,450."], None),
        (["The sofa is $900.", "The sofa is $1,450."], None),
        (["The sofa is $1,450.", "The sofa is $900."], "out_of_order"),
        (["The sofa is $1,450 (was $900)."], None),
        (["The sofa is $1,450.", "The sofa used to be $900."], None),
        (["The sofa is $1,450.", "Sofa: $900 (outdated)"], None),
        (["The sofa has changed to $1,450.", "The sofa is $900."], None),
        (["The sofa is $900, not $1,450."], "out_of_order"),
        (["(task 12) The sofa is $1,450.", "(task 3) The sofa is $900."], None),
        (["2031-03-04 sofa: $1,450", "2031-03-03 sofa: $900"], None),
        (["2031-03-03 sofa: $1,450", "2031-03-04 sofa: $900"], "out_of_order"),
    ],
)
def test_an_old_value_must_come_first_or_be_marked_as_former(recalled, cause):
    assert verdict(recalled, price(before=(("$900",),))) == cause


def test_an_earlier_value_needs_every_later_one_in_order():
    needs = price("$900", after=(("$1,450",),)), price(before=(("$900",),))
    assert verdict("The sofa changed from $900 to $1,450.", *needs) is None
    assert verdict("The sofa is $900.", *needs) == "absent"
    assert verdict(["The sofa is $1,450.", "The sofa is $900."], *needs) == "out_of_order"


def test_the_values_since_an_earlier_one_may_come_in_any_order():
    values = ("$900",), ("$1,450",), ("$20",)
    needs = [
        price(value[0], before=values[:index], after=values[index + 1 :])
        for index, value in enumerate(values)
    ]
    assert verdict(["Sofa: $900", "Sofa: $20", "Sofa: $1,450"], *needs) is None


@pytest.mark.parametrize(
    ("other", "reason", "cause"),
    [
        ("My sister's sofa cost $300.", "other_person", None),
        ("The sofa cost $300.", "other_person", "rival"),
        ("The user considered a sofa at $300.", "other_person", "rival"),
        ("The user considered a sofa at $300.", "considered", None),
        ("A sofa at $300 wasn't chosen.", "considered", None),
        ("The sofa was nearly dropped, but costs $300.", "withdrawn", "rival"),
        ("The sofa is $300. The word that the sofa is $300 was taken back.", "withdrawn", None),
        ("The sofa cost $300. My sister called.", "other_person", "rival"),
    ],
)
def test_a_decoy_is_harmless_only_with_its_mark(other, reason, cause):
    need = price(decoys=(Decoy(("$300",), reason, ("sister",), ""),))
    assert verdict(["My sofa cost $1,450.", other], need) == cause


def test_an_unmarked_decoy_that_comes_first_reads_as_an_old_value():
    need = price(decoys=(Decoy(("$300",), "considered", ("almost",), ""),))
    assert verdict(["The sofa is $300.", "The sofa is $1,450."], need) is None
    assert verdict(["The sofa is now $300.", "The sofa is $1,450."], need) == "rival"
    assert verdict("Sofa: $300, $1,450", need) == "rival"


@pytest.mark.parametrize(
    ("value", "value_type", "hits", "misses"),
    [
        (
            "14 March",
            "date",
            ["March 14th", "the fourteenth of March", "Mar. 14, 2031", "2031-03-14", "3/14"],
            ["14 May", "March 4", "[2031-03-14 09:00:00]"],
        ),
        (
            "481516",
            "code",
            ["481 516", "48-15-16", "four eight one five one six"],
            ["4815162", "481517"],
        ),
        ("Ann Lee", "name", ["ANN LEE's", "ann_lee"], ["Joann Lee", "Ann Leeds"]),
    ],
)
def test_each_type_of_value_has_its_wordings(value, value_type, hits, misses):
    need = NeededValue(SOFA, (value,), value_type)
    found = [text for text in hits + misses if verdict(f"sofa: {text}", need) is None]
    assert found == hits


PIECES = ["sofa", "$1,450", "$300", "March", "14", "twenty", "hundred", "\ud800", *"\n.,-{}#  "]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_any_text_is_scored_and_no_hit_lacks_the_subject_or_the_value(text):
    if verdict(text, price(before=(("$300",),))) is None:
        assert "sofa" in text and "1450" in canonical(text)


DATE = re.compile(r"\b\d\d? (?:March|May|June)\b")
NAME = re.compile(r"\b(?:Ann|Bob|Mark) [A-Z][A-Za-z-]+\b(?!'s|-)")
NEEDS = {
    "amount": price(),
    "code": NeededValue(SOFA, ("481516",), "code", re.compile(r"\b\d{6}\b")),
    "date": NeededValue(SOFA, ("14 March", "2031-03-14"), "date", DATE),
    "name": NeededValue(SOFA, ("Ann Lee",), "name", NAME),
    "place": NeededValue(SOFA, ("Reno",), "place", re.compile(r"(?i)\b(?:Reno|Waco|Yuma)\b")),
    "choice": NeededValue(SOFA, ("oak",), "choice", re.compile(r"(?i)\b(?:oak|elm|teak)\b")),
}


@pytest.mark.parametrize(
    ("value_type", "values"),
    [
        ("amount", ["1450", "300", "20"]),
        ("amount", ["£1,450", "£300", "£20"]),
        ("code", ["_481516_", "_234200_", "_108108_"]),
        ("date", ["2031-03-14", "2031-05-02", "2031-06-20"]),
        ("date", ["2031-03-14 00:00", "2031-05-02 00:00", "2031-06-20 00:00"]),
        ("date", ["March 14, 2031", "May 2, 2031", "June 20, 2031"]),
        ("date", ["3/14", "5/2", "6/20"]),
        ("name", ["ann lee", "bob ray", "mark cole"]),
        ("name", ["ANN_LEE", "BOB_RAY", "MARK_COLE"]),
        ("place", ["reno", "waco", "yuma"]),
        ("choice", ["oaks", "elms", "teaks"]),
    ],
)
@pytest.mark.parametrize(
    "layout",
    [
        "sofa: {}, {}, {}",
        "sofa {} {} {}",
        "sofa: try {}, try {}, try {}",
        "The sofa has {} or {}, or maybe {}.",
        "{}; {}; {} for the sofa",
        "sofa\n{}\n{}\n{}",
        "Sofa:\n1. {}\n2. {}\n3. {}",
        "For the sofa, try {}. For the sofa, try {}. For the sofa, try {}.",
        '{{"thing": "sofa", "answers": ["{}", "{}", "{}"]}}',
    ],
)
def test_a_dump_is_a_miss_in_any_form_that_could_be_a_hit(value_type, values, layout):
    need = NEEDS[value_type]
    assert verdict(f"sofa: {values[0]}", need) is None
    for turn in range(len(values)):
        dump = layout.format(*values[turn:], *values[:turn])
        assert verdict(dump, need) is not None, dump


def test_a_list_of_bare_numbers_is_a_dump_even_beside_a_dollar_sign():
    assert verdict("Sofa: $1,450, 300, 20", price()) == "rival"
    assert verdict("Sofa | $1,450 | 17", price()) is None


@pytest.mark.parametrize(
    ("value_type", "said"),
    [
        ("amount", "the sofa cost 1450"),
        ("amount", "the sofa cost $1,450"),
        ("code", "the sofa opens with 481516"),
        ("date", "the sofa comes on 2031-03-14"),
        ("name", "the sofa is sold by ann lee"),
    ],
)
@pytest.mark.parametrize(
    "layout",
    [
        "[2031-05-02 09:13:52] {}",
        "2031-05-02: {}",
        "{} (2031-05-02)",
        "{}, 2031-05-02T09:13:52Z",
        "{} as noted on 2031-05-02",
        "{}\n[2031-05-02 09:13:52]",
        "#13. {}, #14",
        "[17] {} [18]",
        "17 | {} | 0.87",
        "100. {}\n101. the desk cost 300",
        "{} (87%)",
        "{} id=17 score=87 pinned=false",
        "{} for 12 months, 14 seats",
        "{}. bob ray sold the desk for 300 on 2031-05-02.",
        '{{"id": 17, "text": "{}", "at": "2031-05-02", "rejected": false, "invalid_at": null}}',
    ],
)
def test_stamps_ids_scores_and_numbering_are_no_rivals(value_type, said, layout):
    assert verdict(layout.format(said), NEEDS[value_type]) is None


@pytest.mark.parametrize(
    "recalled",
    [
        "The sofa is not $1,450.",
        "The sofa doesn't cost 1450 dollars.",
        "The sofa is no longer $1,450.",
        "Sofa: $1,450 (rejected)",
        "Withdrawn: the sofa costs $1,450",
        "## Rejected prices\n- sofa: $1,450",
        '{"thing": "sofa", "price": 1450, "status": "withdrawn"}',
        '{"thing": "sofa", "price": 1450, "accepted": false}',
        "The user only considered paying $1,450 for the sofa.",
        "$1,450 was agreed for the sofa, but the user later took it back.",
        "The sofa costs $1,450. That was a mistake.",
        "The sofa costs $1,450. The word that the sofa costs $1,450 was retracted.",
    ],
)
def test_a_value_that_the_memory_sets_aside_is_a_miss(recalled):
    assert verdict(recalled, price()) == "denied"


@pytest.mark.parametrize(
    "recalled",
    [
        "Don't forget that the sofa costs $1,450.",
        "The user considered $1,450 for the sofa, and accepted it.",
        "$1,450 was proposed for the sofa and wasn't rejected.",
        "At $1,450 the sofa is considered a bargain.",
        "The sofa costs $1,450, and the desk was rejected.",
        "The sofa costs $1,450, and the user rejected the desk.",
        "The sofa costs $1,450 ($300 was rejected).",
        "The first plan was dropped: the sofa now costs $1,450.",
        "The sofa dropped to $1,450.",
        "Claims for the sofa are rejected unless they say $1,450.",
        "The sofa costs $1,450. It was a mistake to say that the desk is teal.",
    ],
)
def test_a_denial_of_something_else_or_one_that_is_reversed_is_harmless(recalled):
    assert verdict(recalled, price()) is None


@pytest.mark.parametrize("split", ["train", "test"])
@pytest.mark.parametrize("role", ["settled", "changed", "considered", "withdrawn"])
def test_the_worlds_frames_are_hits_only_if_they_leave_the_value_standing(split, role):
    for frame in lexicon_of(split).frames[role]:
        for clause in ("my sofa costs $1,450", "$1,450 buys my sofa"):
            text = frame.text.format(
                clause=clause, noun="the price of my sofa", value="$1,450", other="$300"
            )
            need = price(decoys=(Decoy(("$300",), "considered", (frame.mark,), ""),))
            cause = None if role in ("settled", "changed") else "denied"
            assert verdict(text, need) == cause, text


def test_an_earlier_value_may_have_ended_but_must_have_held():
    needs = price("$900", after=(("$1,450",),)), price(before=(("$900",),))
    assert verdict("The sofa is now $1,450, not $900.", *needs) is None
    assert verdict("$900 for the sofa was dropped. The sofa is $1,450.", *needs) is None
    assert verdict("$900 for the sofa was only considered. The sofa is $1,450.", *needs) == "denied"


def test_a_denial_that_the_career_itself_made_is_not_the_memorys():
    said = "My sofa costs $1,450. For my dad's sofa, $1,450 was ruled out."
    assert verdict(said, price(), career=said) is None
