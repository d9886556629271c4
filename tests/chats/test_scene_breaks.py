import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorewright.chats.messages import Message
from lorewright.chats.scene_breaks import cut, scene_starts
from lorewright.ranges import Span


def starts_a_scene(before, after, field="mes"):
    lines = [{"mes": "They row on.", field: value} for value in (before, after)]
    return bool(scene_starts([Message(line, n, n) for n, line in enumerate(lines)]))


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("They sleep.\n\n---", "Gulls.", True),
        ("* * *", "Gulls.", True),
        ("They sleep.", "***\nGulls.", True),
        ("They sleep.", "*The next morning, gulls.*", True),
        ("They sleep.", "A few weeks later she wrote.", True),
        ("They sleep.", "[Time skip]", True),
        ("They sleep.", "*Tuesday morning. Gulls.*", True),
        ("They sleep.", "*Thursday, at six, in the shed.*", True),
        ("They sleep.", "*That evening in the galley, she counts.*", True),
        ("They sleep.", "That night had been the worst.", False),
        ("They sleep.", "Friday suits me.", False),
        ("They sleep.\n---\nHP: 10", "Gulls.", False),
        ("They sleep.", '"The next morning we sail," she says.', False),
        ("They sleep.", "***Wake up!***", False),
    ],
)
def test_dividers_and_time_skips(before, after, expected):
    assert starts_a_scene(before, after) is expected


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("2026-03-01T10:00:00.000Z", "2026-03-01T17:00:00.000Z", True),
        ("2026-03-01T10:00:00.000Z", "2026-03-01T11:00:00.000Z", False),
        ("June 19, 2023 2:20pm", "June 20, 2023 9:05am", True),
        ("2024-1-5 @14h 30m 15s 123ms", "2024-1-6 @14h 30m 15s 123ms", True),
        (1_700_000_000_000, 1_700_090_000_000, True),
        ("whenever", 10**400, False),
    ],
)
def test_long_pauses_in_every_date_style(before, after, expected):
    assert starts_a_scene(before, after, "send_date") is expected


@given(st.integers(0, 200), st.integers(1, 40), st.sets(st.integers(0, 200)))
def test_chunks_cover_the_range_and_automation_and_catch_up_cut_alike(end, size, starts):
    chunks = cut(Span(0, end), size, starts)
    assert [n for chunk in chunks for n in range(chunk.start, chunk.end + 1)] == list(range(end + 1))
    assert all(abs(len(chunk) - size) <= size // 4 for chunk in chunks[:-1])
    if whole := cut(Span(0, end), size, starts, whole_only=True):
        assert cut(Span(0, whole[-1].end), size, starts) == whole
