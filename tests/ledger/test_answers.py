"""The reader of answers: ordinary ways to write one are read, and several candidates are not."""

import json
from string import ascii_uppercase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longtask.core.text_env import estimate_tokens
from longtask.envs.ledger.answers import read_answer

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
MINUS = "\N{MINUS SIGN}"
NUMBERS = [
    "{:d}".format,
    "{:+d}".format,
    "{:,d}".format,
    "{:.2f}".format,
    "${:,d}".format,
    "**{}**".format,
    lambda number: str(number).replace("-", MINUS),
    lambda number: f"{'-' if number < 0 else ''}${abs(number)}",
    lambda number: f"{number:,d}".replace(",", "{,}"),
]
PAIRS = ["{}={}", "{} = {}", "{}: {}", "{} {}", "{} is {}", "**{}**: {}", "Account {} has {}"]
PAIRS += ["{} -> {}", "{} - {}", '"{}": {}', r"\text{{{}}} = {}", "{}'s balance is {}"]
SEPARATORS = [", ", "; ", " ", "\n", "\r\n", "\n\n", " and ", "\n- ", " | ", " / "]
FRAMES = ["{}", "Answer: {}", "**Final answer:**\n{}", "The answer is {}.", r"\boxed{{{}}}"]
FRAMES += ["```text\n{}\n```", "<answer>{}</answer>", "[{}]", "Answer: {}\nI hope that helps."]
WORKING = ["", "B is richer, so B pays A 58: 512 - 58 = 454.\nSo:\n", "Let me see. "]


@st.composite
def balances(draw):
    names = ascii_uppercase[: draw(st.sampled_from([2, 3, 4, 9, 26]))]
    return {name: draw(st.integers(-2000, 2_000_000)) for name in names}


@st.composite
def spellings(draw):
    """A function that writes balances in one ordinary way."""
    number = draw(st.sampled_from(NUMBERS))
    pair = draw(st.sampled_from([*PAIRS, "{1}"]))
    separator = draw(st.sampled_from(SEPARATORS))
    is_backwards = pair != "{1}" and draw(st.booleans())
    case = draw(st.sampled_from([str.upper, str.lower]))

    def spell(stated):
        items = [pair.format(case(name), number(balance)) for name, balance in stated.items()]
        return separator.join(items[::-1] if is_backwards else items)

    return spell


def read(reply, names="ABC"):
    answer = read_answer(reply, "".join(names))
    return answer and answer.balances


@quick
@given(balances(), spellings(), st.sampled_from(FRAMES), st.sampled_from(WORKING))
def test_any_ordinary_spelling_is_read(stated, spell, frame, working):
    assert read(working + frame.format(spell(stated)), stated) == stated


@quick
@given(
    balances(),
    spellings(),
    st.sampled_from(FRAMES[:5]),
    st.sampled_from([" or ", "\n", "\nor maybe\n", "\nAnswer: ", ", alternatively "]),
)
def test_two_candidates_are_never_read(stated, spell, frame, joint):
    other = stated | {"B": stated["B"] + 1}
    reply = frame.format(spell(stated) + joint + spell(other))
    if joint == "\nAnswer: " and frame == "{}":  # Only the second is offered as the answer.
        assert read(reply, stated) == other
    else:
        assert read(reply, stated) is None


@quick
@given(balances(), spellings())
def test_an_answer_that_lacks_a_balance_is_not_read(stated, spell):
    partial = {name: balance % 1000 for name, balance in stated.items() if name != "B"}
    assert read("Answer: " + spell(partial), stated) is None


@quick
@given(st.text("ABab 0159=,.-+\n|or$²٣\\", max_size=40) | st.text(max_size=40))
def test_any_text_gives_every_balance_or_nothing(reply):
    answer = read_answer(reply, "AB")
    assert answer is None or list(answer.balances) == ["A", "B"]
    assert answer is None or 0 < answer.tokens <= estimate_tokens(reply)


@pytest.mark.parametrize(
    "reply",
    [
        json.dumps({"balances": {"C": 1204, "A": 512, "B": -3}}, indent=2),
        json.dumps({"answer": [512, -3, 1204]}),
        "512,-3,1204",
        "A is 512 dollars, B is minus 3 dollars, and C is 1,204 dollars.",
        "(A, B, C) = (512, -3, 1,204)",
        "| Account | Balance |\n|---|---|\n| A | 512 |\n| B | -3 |\n| C | 1,204 |",
        "| A | B | C |\n|:-:|:-:|:-:|\n| 512 | -3 | 1204 |",
        "1. A: 512\n2. B: -3\n3. C: 1204",
        "A = 570 - 58 = 512\nB = -10 + 7 = -3\nC = 1204",
        "A has a balance of 512, B has -3 and C has 1204.",
        r"$$\begin{aligned} A &= 512 \\ B &= -3 \\ C &= 1\,204 \end{aligned}$$",
        "Start: A=570, B=-3, C=1146\nA pays C 58: A=512, C=1204\nA=512, B=-3, C=1204",
        "After 1: A=570, B=-3, C=1146\nAfter 2: A=512, B=-3, C=1204",
        "Is A or B richer? A=570, B=-3, C=1146, so A.\nAnswer: A=512, B=-3, C=1204",
        "Answer: A=512, B=-3, C=1204\n\nA was richer, and paid C 58.",
        "Answer: A=512, B=-3, C=1204\nCheck: the total is 1713.\nAnswer: 512, -3, 1204",
        "Answer: A=512, B=-3, C=1204 (total 1713)",
        "Answer: A=512, B=\N{NON-BREAKING HYPHEN}3, C=1\N{NO-BREAK SPACE}204",
        "Answer: A=512, B=\N{EM DASH}3, C=1 204",
        "Answer: A = 512, B = - 3, C = 1 204",
        "Answer: A=**512**, B=-**3**, C=**1204**",
        r"Answer: A=\$512, B=-\$3, C=\$1,204",
        r"A=\boxed{512}, B=\boxed{-3}, C=\boxed{1,204}",
        r"\boxed{A=512}, \boxed{B=-3}, \boxed{C=1204}",
        "Answer: A=512 (was 570), B=-3 (unchanged), C=1204",
        "A: 570 -> 512\nB: 4 -> -3\nC: 1,146 -> 1,204",
        "New A = 512, new B = -3, new C = 1204",
        "A becomes 512, B stays at -3 and C remains 1204",
        "Step 3: 512, -3, 1204",
        "Final balances: A=512, B=-3, C=1204\nCheck: A+B+C=1713",
        "Start: A=570, B=-3, C=1146\nA or B? A pays 58.\nSo A=512, B=-3, C=1204",
        "My previous answer: A=570, B=-3, C=1146\nA pays C 58.\nAnswer: A=512, B=-3, C=1204",
        "<think>Answer: A=570, B=-3, C=1146. No.</think>Answer: A=512, B=-3, C=1204",
        "Answer\N{FULLWIDTH COLON}A=512\N{FULLWIDTH COMMA}B=-3\N{FULLWIDTH COMMA}C=1204",
    ],
)
def test_these_replies_are_read(reply):
    assert read(reply) == {"A": 512, "B": -3, "C": 1204}


def test_a_list_without_spaces_is_no_single_number():
    assert read("Answer: 512,498,100") == {"A": 512, "B": 498, "C": 100}
    assert read("So far A=1, B=2, C=3.\nAnswer: 512,498,100") == {"A": 512, "B": 498, "C": 100}


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Answer: A=1 or 2, B=2, C=3",
        "Answer: A=1, B=2, C=3 or 4",
        "Answer: A=1, B=2, C=3 (or maybe C=4)",
        "Answer: A=1, B=2, C=3/4",
        "Answer: A=1, B=2, C=3-4",
        "Answer: A=1, B=2, C=3 ± 1",
        "Answer: A=1, B=2, C=3 +/- 1",
        "Answer: A=1, B=2, C=3 to 5",
        "Answer: A=1, B=2, C=3+4",
        "Answer: A=1, B=2, C≥3",
        "Answer: A=1, B=2, C=3. Or it might be that C is 4",
        "Answer: A=1, B=2, C=3\n\nIt may also be that C=4",
        "Answer 1: A=1, B=2, C=3\nAnswer 2: A=2, B=1, C=3",
        "Answers: A=1, B=2, C=3; also A=2, B=1, C=3",
        "A=1, B=2, C=3 vs A=2, B=1, C=3",
        "First guess: A=1, B=2, C=3\nSecond guess: A=2, B=1, C=3",
        "A=1, B=2, C=3\nAlternative: A=2, B=1, C=3",
        "Start: A=1, B=2, C=3\n512,498,100",
        "<think>Answer: A=1, B=2, C=3</think>",
        "Answer: A=9 or A=1, B=2, C=3",
        "Answer: A=1, B=2, C=3, A=2",
        "Answer: A=1, B=2, C=3\nC=4",
        "Answer: A=1, B=2, C=3.5",
        "Answer: A=1, B=2, B=3",
        "Answer: 1, 2, 3, 4",
        "Answer: A=1, B=2, C=3\nNo, wait.\nA=2, B=1, C=3",
        "Option 1: A=1, B=2, C=3\nOption 2: A=2, B=1, C=3",
        "If A is richer: A=1, B=2, C=3. If B is richer: A=2, B=1, C=3.",
        "It could be A=1, B=2, C=3, but it might be A=2, B=1, C=3.",
        "Start: A=1, B=2, C=3\nC pays A 1, so C=2 and",
        "Answer: A=1, B=2, C=" + "9" * 5000,
    ],
    ids=lambda reply: reply[:40],
)
def test_these_replies_are_not_read(reply):
    assert read(reply) is None


def test_only_the_answer_itself_counts_as_its_tokens():
    bare = read_answer("Answer: A=512, B=7", "AB")
    assert bare.tokens == estimate_tokens("Answer: A=512, B=7")
    worked = read_answer("A pays 58. Answer: A=570-58=512, B=7", "AB")
    assert (worked.tokens, worked.start) == (bare.tokens, len("A pays 58. "))
