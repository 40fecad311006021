"""Search, with and without its index, and the form in which texts are compared."""

import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longtask.envs.assistant import Universe
from longtask.envs.assistant.rng import Rng
from longtask.envs.assistant.tables import SCANNED_ROWS, Table, roll_back, words


def test_search_finds_what_a_plain_scan_finds_as_a_table_grows_and_changes():
    draw, journal = random.Random(0), []
    table = Table("thing", 0, journal)
    vocabulary = ["tea", "Teapot", "CAFÉ", "café’s", "a.b", "12", "b", "red_tea"]
    for _ in range(5 * SCANNED_ROWS):
        journal.clear()
        key = f"k{draw.randrange(3 * SCANNED_ROWS)}"
        table.put({"id": key, "text": "\n".join(draw.sample(vocabulary, 3)), "_hidden": "tea"})
        if draw.random() < 0.2:
            table.remove(key)
        if draw.random() < 0.2:
            table.find("")
            roll_back(journal)
        if draw.random() < 0.2:
            query = " ".join(draw.sample(vocabulary, draw.randrange(3)))
            wanted = set(re.findall(r"[^\W_]+", query.lower()))
            expected = [
                row
                for _, row in sorted(table.rows.items())
                if wanted <= set(re.findall(r"[^\W_]+", row["text"].lower()))
            ]
            assert table.find(query) == expected
    assert len(table.rows) > SCANNED_ROWS


@pytest.mark.parametrize(
    ("text", "form"),
    [("$1,250.00", "1250"), ("12.50", "12.50"), ("3, 4", "3 4"), ("Ann's  CAFÉ.", "ann s café")],
)
def test_words_drop_case_punctuation_and_the_style_of_numbers(text, form):
    assert words(text) == form


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(st.text())
def test_a_full_stop_never_changes_the_words(text):
    assert words(text + " .") == words(text)


def test_names_stay_unique_after_the_word_lists_run_out():
    universe = Universe(Rng(0), "train")
    assert len({universe.topic() for _ in range(4500)}) == 4500
    assert len({universe.person("Ann")["email"] for _ in range(700)}) == 700
