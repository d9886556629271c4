"""What the service remembers of a chat, and what must be true of it after every step."""

from dataclasses import dataclass

from tests.chats.story_machine.texts import numbers_in
from tests.support.extraction import facts
from tests.support.trackers import SUFFIX


@dataclass
class Remembered:
    boundary: int | None
    gaps: list
    stale: set
    memories: dict
    tracker: dict | None
    facts: list
    """The text and the status of each."""
    summary: str
    summary_is_stale: bool
    hide: list
    unhide: list
    prompt: dict

    @classmethod
    def of(cls, api, name):
        chat, hiding = api.chat(name), api.get(f"/chats/{name}/hiding")
        entries = api.get(f"/books/{chat['book']}")["entries"].values()
        shown = ("uid", "comment", "content", "key", "disable", "STMB_start", "STMB_end")
        entries = [{field: entry.get(field) for field in shown} for entry in entries]
        living = facts(api, ["long_term", "summary"], name)
        summary = next((fact for fact in living if fact["tier"] == "summary"), {"text": "", "stale": False})
        return cls(
            boundary=chat["highest_processed"],
            gaps=_positions(chat["gaps"]),
            stale={entry["uid"] for entry in chat["stale"]},
            memories={entry["uid"]: entry for entry in entries if not entry["comment"].endswith(SUFFIX)},
            tracker=next((entry for entry in entries if entry["comment"].endswith(SUFFIX)), None),
            facts=[(fact["text"], fact["status"]) for fact in living if fact is not summary],
            summary=summary["text"],
            summary_is_stale=summary["stale"],
            hide=_positions(hiding["hide"]),
            unhide=_positions(hiding["unhide"]),
            prompt=prompt_of(api, name),
        )

    @property
    def tracker_runs(self):
        return numbers_in(self.tracker["content"]) if self.tracker else []

    def clues(self, *statuses):
        return [number for text, status in self.facts if status in statuses for number in numbers_in(text)]


def prompt_of(api, name, **request):
    return {block["tier"]: block["text"] for block in api.post(f"/chats/{name}/context", request)["blocks"]}


def _positions(spans):
    return [n for span in spans for n in range(span["start"], span["end"] + 1)]


def check(story, seen):
    for part in (_memories, _hiding, _facts, _summary, _tracker):
        part(story, seen)


def _memories(story, seen):
    assert (seen.boundary, seen.gaps) == (story.boundary, story.gaps)
    in_use = {uid: None if e["disable"] else (e["STMB_start"], e["STMB_end"]) for uid, e in seen.memories.items()}
    assert in_use == {uid: story.range_of(uid) for uid in story.memories}
    assert seen.stale & in_use.keys() == {uid for uid, read in story.memories.items() if story.has_changed(read)}


def _hiding(story, seen):
    """A message is hidden only while a memory covers its present text, and an edit unhides no other."""
    assert seen.unhide == story.positions(story.hidden & story.hidden_for_us - story.covered_as_they_read)
    assert set(seen.hide) <= set(story.positions(story.hidden_for_us & story.covered_as_they_read - story.hidden))


def _facts(story, seen):
    """A fact lasts exactly as long as the message that it cites."""
    supported = story.standing & story.learnt.keys()
    assert set(seen.clues("active", "retired")) == supported
    check_facts_in_use(story, supported, seen.clues("active"))
    assert sorted(numbers_in(seen.prompt.get("long_term", ""))) == sorted(seen.clues("active"))


def check_facts_in_use(story, supported, in_use):
    """A fact is out of use exactly while one that replaced it has its source."""
    assert supported - story.may_be_replaced(supported) <= set(in_use) <= supported - story.must_be_replaced(supported)


def _summary(story, seen):
    told = set(numbers_in(seen.summary))
    assert seen.summary in seen.prompt.get("summary", "")
    assert told.isdisjoint(story.clues_of(story.lost_future))
    assert seen.summary_is_stale or told <= story.standing


def _tracker(story, seen):
    runs = seen.tracker_runs
    assert not any(story.runs_that_lose(runs, story.lines.keys() - set(story.order)))
    if runs:
        assert not seen.tracker["disable"]
        assert (seen.tracker["uid"] in seen.stale) == any(story.has_changed(story.tracker_runs[run]) for run in runs)
