from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorewright.chats.alignment import Shift, align
from lorewright.chats.messages import Line
from lorewright.ranges import Span
from tests.support.chats import edit, hide, message, story

A, B, C, D = FOUR = story(4)


def fate(old, new):
    """Where each old message is now."""
    matches = align([Line(line) for line in old], [Line(line) for line in new])
    return [matches.get(index) for index in range(len(old))]


def says(text):
    return message(0, mes=text)


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        pytest.param(story(6), [0, 1, 2, 3], id="append"),
        pytest.param(edit(FOUR, 1), [0, 1, 2, 3], id="edit"),
        pytest.param(hide(FOUR, {0, 1}), [0, 1, 2, 3], id="hide"),
        pytest.param([A, B, message(8, swipes=[C["mes"], "new"]), message(20), D], [0, 1, 2, 4], id="swipe"),
        pytest.param([A, B, C, message(9), message(10)], [0, 1, 2, 3], id="regenerate and go on"),
        pytest.param([A, C, B, D], [0, 2, 1, 3], id="move"),
        pytest.param([A, D], [0, None, None, 1], id="delete"),
        pytest.param([A, message(9), B, C, D], [0, 2, 3, 4], id="insert"),
        pytest.param([A, D | {"mes": "Changed."}], [0, None, None, 1], id="delete beside an edit"),
        pytest.param([A, message(11), message(12), message(13)], [0, None, None, None], id="another ending"),
        pytest.param([line | {"send_date": 1} for line in (A, C, D)], [0, None, 1, 2], id="dates rewritten"),
    ],
)
def test_identity_survives(new, expected):
    assert fate(FOUR, new) == expected


def test_identical_texts_are_told_apart_by_their_dates():
    twins = [message(n * 2, mes="Yes.") for n in range(4)]
    assert fate(twins, [twins[0], *twins[2:]]) == [0, None, 1, 2]


def test_wholly_identical_messages_are_told_apart_by_their_neighbours():
    yes = says("Yes.")
    assert fate([yes, B, yes, D, yes], [yes, B, D, yes]) == [0, 1, None, 2, 3]
    assert fate([yes] * 5, edit([yes] * 5, 2)) == [0, 1, 2, 3, 4]


@given(*[st.lists(st.sampled_from("abc").map(says), max_size=12)] * 2)
def test_no_two_messages_become_one(old, new):
    kept = [index for index in fate(old, new) if index is not None]
    assert len(kept) == len(set(kept))


@given(st.permutations(range(12)), st.integers(0, 12))
def test_ranges_that_did_not_overlap_never_do(order, survivors):
    shift = Shift(0, {old: new for new, old in enumerate(order[:survivors])})
    moved = [span for chunk in (Span(n, n + 2) for n in range(0, 12, 3)) if (span := shift.span(chunk))]
    assert all(earlier.end < later.start for earlier, later in pairwise(moved))


def test_a_range_keeps_a_message_that_moved_within_it():
    assert Shift(0, {0: 0, 1: 2, 2: 1, 3: 3}).span(Span(1, 2)) == Span(1, 2)
