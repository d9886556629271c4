"""Holding what the API shows against what the users asked for and what the model saw and said."""

from collections import Counter
from datetime import datetime
from itertools import pairwise

from benchmarks.chaos.model import serial_in, serials_in
from benchmarks.chaos.statements import codes_in
from tests.support.api import segment
from tests.support.extraction import facts

_CUTS_A_CALL_OFF = ("worker_lost", "model_timeout")


def entries_of(story, chat):
    return list(story.api.get(f"/books/{segment(chat['book'])}")["entries"].values()) if chat["book"] else []


def memories_among(entries):
    return [entry for entry in entries if "STMB_start" in entry and not entry.get("stmbSummary")]


def _reply_in(story, entry):
    """The reply that the entry holds. Its lines with a code word are secrets, which have checks of their own."""
    serial = serial_in(text := "\n".join(line for line in entry["content"].split("\n") if not codes_in(line)))
    reply = None if serial is None else story.model.replies[serial]
    assert reply and (reply.text, reply.story) == (text, story.number), f"entry {entry['uid']} is no reply"
    return reply


def check_boundary(story):
    """Every message up to the boundary was shown to the model for exactly one memory, or is in a listed gap."""
    chat = story.api.chat(story.chat)
    memories = memories_among(entries_of(story, chat))
    told = Counter(number for entry in memories for number, _ in _reply_in(story, entry).lines)
    gaps = {position for gap in chat["gaps"] for position in range(gap["start"], gap["end"] + 1)}
    assert not (gaps and story.in_order), f"it has gaps: {chat['gaps']}"
    boundary = -1 if chat["highest_processed"] is None else chat["highest_processed"]
    for position, (number, _) in enumerate(story.lines):
        assert told[number] < 2, f"message {position} is in {told[number]} memories"
        assert told[number] or position > boundary or position in gaps, f"the boundary passed message {position}"


class Audit:
    """Of one story that has been played to its end."""

    def __init__(self, story, shutdowns):
        self._story, self._api, self._shutdowns = story, story.api, shutdowns
        self._jobs = self._api.items("/jobs", chat=story.chat)
        self._histories = {job["id"]: self._api.items(f"/jobs/{job['id']}/history") for job in self._jobs}
        self._calls = {job["id"]: self._api.items(f"/jobs/{job['id']}/calls") for job in self._jobs}
        self._chat = self._api.chat(story.chat)
        self._entries = entries_of(story, self._chat)
        self.counts = Counter({name: getattr(story, name) for name in ("edits", "renames", "cancels", "retries")})
        self.counts.update(jobs=sum(job["state"] == "completed" for job in self._jobs), entries=len(self._entries))
        self.findings = []
        story.in_order = True  # every job has been retried until it completed, so no gap is left
        for check in self._checks():
            try:
                check()
            except AssertionError as error:
                self.findings.append(f"{story.chat}: {error}")

    def _checks(self):
        return self._jobs_ended, self._saved_once, self._facts, self._entries_whole, self._boundary, self._paid_once

    def _replies_saved(self):
        """The entries that each hold exactly one reply."""
        return self._entries

    def _jobs_ended(self):
        asked_for = {job["id"] for job in self._jobs if not job["parent_id"] and not job["automatic"]}
        assert not (lost := self._story.accepted - asked_for), f"accepted jobs are gone: {lost}"
        assert not (extra := asked_for - self._story.accepted), f"a request made two jobs: {extra}"
        for job in self._jobs:
            assert job["state"] == "completed", f"job {job['id']} is {job['state']}"

    def _saved_once(self):
        for job in self._jobs:
            states = [event["state"] for event in self._histories[job["id"]]]
            assert "completed" not in states[:-1], f"job {job['id']} went on after it had completed"
            assert job["progress"]["done"] == job["progress"]["total"], f"job {job['id']} counts {job['progress']}"
        saved = sum(job["result"]["memories"] for job in self._jobs if job["kind"] == "memory" and job["result"])
        assert saved == len(found := memories_among(self._entries)), f"{saved} jobs saved {len(found)} memories"

    def _facts(self):
        windows = [job for job in self._jobs if job["kind"] == "extract" and job["result"]]
        added = sum(job["result"]["added"] for job in windows if not job["parent_id"])
        told = [fact["line"] for fact in facts(self._api, "session", self._story.chat)] if windows else []
        self.counts["facts"] = len(told)
        assert added == len(told) == len(set(told)), f"jobs added {added} facts, and there are {told}"

    def _entries_whole(self):
        story, now = self._story, set(self._story.lines)
        entries, stale = self._replies_saved(), [entry["uid"] for entry in self._chat["stale"]]
        assert len({_reply_in(story, entry).text for entry in entries}) == len(entries), "a reply is in two entries"
        for entry in memories_among(entries):
            name, lines = f"entry {entry['uid']}", _reply_in(story, entry).lines
            assert entry["comment"].endswith("Afloat") and entry["key"] == ["voyage"], f"{name} is half written"
            assert (entry["uid"] in stale) == (not now.issuperset(lines)), f"{name} is wrongly marked stale or fresh"

    def _boundary(self):
        check_boundary(self._story)

    def _paid_once(self):
        """A reply that the service did not keep must be explained by a run that was cut short, one for one."""
        kept = set()
        for job in self._jobs:
            calls = [call for call in self._calls[job["id"]] if not call["error"]]
            kept.update(*(serials_in(call["reply"] or "")[-1:] for call in calls))  # a tracker repeats earlier ones
            again = len(calls) - len({call["prompt"] for call in calls})
            assert again <= self._regenerations(job), f"job {job['id']} asked again for a reply that it had"
        replies = {n: reply.call for n, reply in enumerate(self._story.model.replies) if self._is_ours(reply)}
        lost = sorted(call.at for serial, call in replies.items() if serial not in kept)
        cut_short = sorted(at for past in self._histories.values() for at in _runs_cut_short(past, self._shutdowns))
        self.counts.update(replies=len(replies), repeated=len(lost), cut_short=len(cut_short))
        explained = len(lost) <= len(cut_short) and all(map(float.__le__, cut_short, lost))
        assert explained, f"{len(lost)} replies were lost, and only {len(cut_short)} runs were cut short"

    def _is_ours(self, reply):
        return reply.story == self._story.number and reply.call.answered

    def _regenerations(self, job):
        states = [event["state"] for event in self._histories[job["id"]]]
        return list(pairwise(states)).count(("needs_review", "queued"))


def _runs_cut_short(history, shutdowns):
    """When each began: those that a crash, a freeze, a cancel or a shutdown ended."""
    for run, end in pairwise(history):
        began, ended = (datetime.fromisoformat(event["at"]).timestamp() for event in (run, end))
        crashed = end["error"] and end["error"]["code"] in _CUTS_A_CALL_OFF
        handed_back = end["state"] == "queued" and any(since <= ended <= until for since, until in shutdowns)
        if run["stage"] == "working" and (crashed or handed_back or end["state"] == "canceled"):
            yield began
