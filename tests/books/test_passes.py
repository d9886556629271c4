from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from lorewright.books.consolidation.passes import Grouping, Passes, SourceEntry, SummaryDraft

small = st.integers(1, 8)


@given(st.lists(st.integers(1, 60), max_size=25), small, small, small, st.integers(0, 150), st.data())
def test_whatever_the_model_leaves_out_every_source_is_accounted_for_once(
    sizes, per_pass, max_passes, minimum, room, data
):
    passes = Passes([SourceEntry(uid, {}, tokens) for uid, tokens in enumerate(sizes)], per_pass, max_passes, minimum)
    offered = Counter()
    while batch := passes.next_batch(room):
        uids = [source.uid for source in batch]
        assert uids == sorted(uids)
        assert len(batch) <= per_pass
        assert len(batch) == 1 or sum(source.tokens for source in batch) <= room
        assert not offered.keys() >= set(uids), "a pass was paid for with nothing new in it"
        offered.update(uids)
        told = [uid for uid in uids if data.draw(st.booleans())]
        summaries = [SummaryDraft(title="Arc", content="Text.", keywords=[], uids=told)] if told else []
        passes.record(batch, Grouping(summaries, {}))

    draft = passes.draft()
    accounted = [uid for summary in draft.summaries for uid in summary.uids] + [item.uid for item in draft.unassigned]
    assert sorted(accounted) == list(range(len(sizes)))
    assert passes.done <= max_passes
    assert max(offered.values(), default=0) <= 2
