import json

import pytest

from lorewright.books.consolidation.reply import read_grouping
from lorewright.llm.exchange import Reply
from lorewright.llm.failures import ModelFailure

BATCH = [7, 1, 30]
"""Uids that could be mistaken for positions."""


def summary(ids):
    return {"title": "The toll", "summary": "Maren paid the toll twice.", "keywords": ["toll"], "member_ids": ids}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"summaries": [summary(["001", "003"])], "unassigned_items": []}),
        json.dumps({"summaries": [summary([3, "1", "001", 7, 30, 0, -2, True, None, {}])]}),
        json.dumps({"arcs": [summary("001, 003")], "unassigned_memories": [{"id": 2}]}),
        json.dumps({"summaries": [summary([1, 2, 3])], "unassigned_items": ["002"]}),
        json.dumps({"result": {"summaries": summary(["id: 001", "#3"])}}),
        f"<think>Two belong together.</think>Here:\n```json\n{json.dumps({'summaries': [summary([1, 3])]})}\n```",
    ],
)
def test_ids_are_positions_in_the_batch_however_they_are_written(text):
    assert [found.uids for found in read_grouping(Reply(text), BATCH).summaries] == [[7, 30]]


def test_a_model_may_find_that_nothing_belongs_together():
    text = json.dumps({"summaries": [], "unassigned_items": [{"id": "002", "reason": "A dream."}]})
    grouping = read_grouping(Reply(text), BATCH)
    assert (grouping.summaries, grouping.reasons) == ([], {1: "A dream."})


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"summaries": [summary([1]), summary([2]) | {"summary": " "}]}),
        json.dumps({"summaries": [summary([1]), summary([2])]})[:-30],
        json.dumps({"summaries": [summary([1])], "unassigned_items": [{"id": 1, "reason": "A dream."}]}),
        json.dumps({"summaries": ["The toll"]}),
        json.dumps({"title": "The toll", "content": "Maren paid the toll twice.", "keywords": []}),
    ],
)
def test_a_reply_that_is_only_partly_usable_is_not_taken_for_a_whole_one(text):
    with pytest.raises(ModelFailure):
        read_grouping(Reply(text), BATCH)
