import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longtask.envs.assistant.checks import Anything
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
