"""Runs are the same only where all that is known of them agrees."""

from hypothesis import given, settings
from hypothesis import strategies as st

from longtask.core.identity import Identity, differences, distinctions

FACTS = st.recursive(
    st.none() | st.integers(0, 2) | st.sampled_from(["a", "b"]),
    lambda inner: st.dictionaries(st.sampled_from("xyz"), inner),
    max_leaves=4,
).map(lambda value: {"agent": value})


@settings(derandomize=True, max_examples=100, deadline=None)
@given(FACTS, FACTS)
def test_identities_are_equal_exactly_when_nothing_differs(first, second):
    first, second = Identity.of(first), Identity.of(second)
    assert (first == second) == (not differences(first, second))


def test_order_spelling_and_keys_make_no_difference():
    first = Identity.of({"model": "m", "limits": {"time": 2.0, "cost": None}, "api_key": "one"})
    second = Identity.of({"api_key": "two", "limits": {"time": 2}, "model": "m"})
    assert differences(first, second) == []


def test_a_fact_known_of_only_one_sets_them_apart_and_is_named():
    first = Identity.of({"model": "m", "limits": {"time": 60}})
    second = Identity.of({"model": "m"})
    assert [str(found) for found in differences(first, second)] == [
        "limits.time (60 against unknown)"
    ]
    assert distinctions([first, second]) == ["limits.time=60", "limits.time=unknown"]
