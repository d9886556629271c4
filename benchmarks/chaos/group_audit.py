"""The further checks of a group story: its facts, secrets, tracker and renames, and what automation spent."""

from collections import Counter

from benchmarks.chaos.audit import Audit, memories_among
from benchmarks.chaos.model import serial_in, serials_in
from benchmarks.chaos.prompts import Remembered, check_prompts, is_private, is_tracker
from benchmarks.chaos.statements import codes_in
from lorewright.lazy import cached_property
from tests.support.api import segment


class GroupAudit(Audit):
    def _checks(self):
        further = self._places, self._secrets, self._prompts, self._renames, self._tracker, self._unasked
        return *super()._checks(), *further

    def _replies_saved(self):
        return memories_among(self._entries)

    @cached_property
    def _now(self):
        return Remembered.of(self._story, self._story.members)

    def _facts(self):
        """Each statement that the model reported is exactly one fact, for as long as its message stands."""
        stored = Counter(code for fact in self._now.facts for code in codes_in(fact["text"]))
        reported = Counter(each.code for each in self._story.standing if each.is_reported_by("extract"))
        self.counts["facts"] = len(self._now.facts)
        assert not (lost := reported - stored), f"facts are lost: {list(lost)}"
        assert not (extra := stored - reported), f"facts are saved twice, or outlast their message: {list(extra)}"

    def _places(self):
        """A place has ended if every reading of a later one said so. Each thing's last place reaches everyone."""
        story, said = self._story, {}
        for reply in filter(self._is_ours, story.model.replies):
            for code, replaced in reply.replaces.items():
                said[code] = said.get(code, replaced) & replaced
        places = [each for each in story.standing if each.thing]
        ended = set().union(*(said.get(each.code, ()) for each in places))
        self.counts["ended"] = len(self._now.codes("retired"))
        assert not (kept := ended & self._now.codes("active")), f"facts that were replaced are active: {kept}"
        present = set({each.thing: each.code for each in places}.values())
        for member, prompt in self._now.prompts.items():
            assert not (lacking := present - prompt.codes), f"{story.members[member]} is not told {lacking}"

    def _secrets(self):
        """Each secret is stored once by each kind that reported it, and reaches the member who knows it."""
        story, secrets = self._story, [each for each in self._story.standing if not each.thing]
        self.counts["secrets"] = len(secrets)
        in_use = [entry for entry in self._entries if is_private(entry) and not entry["disable"]]
        saved = sorted(code for entry in in_use for code in codes_in(entry["content"]))
        reported = [each.code for each in secrets if each.is_reported_by("memory")]
        assert saved == reported, f"private entries hold {saved}, not {reported}"
        for secret in secrets:
            member = story.speakers[secret.number]
            knowers, prompt = {story.members[member], story.player}, self._now.prompts[member]
            for fact in (fact for fact in self._now.facts if secret.code in codes_in(fact["text"])):
                assert {*fact["secret_to"]} == knowers, f"{secret.code} is known to {fact['secret_to']}, not {knowers}"
            assert secret.code in prompt.codes, f"{story.members[member]} is not told their own secret {secret.code}"

    def _prompts(self):
        check_prompts(self._story, self._now)
        self.counts.update(prompts=self._story.prompts, recalled=self._story.recalled)

    def _renames(self):
        story, now = self._story, self._now
        if before := story.before_renaming:
            for member, prompt in now.prompts.items():
                name, earlier = story.members[member], before.prompts[member]
                assert prompt.uids == earlier.uids, f"a rename changed {name}'s entries: {prompt.uids ^ earlier.uids}"
                assert prompt.codes == earlier.codes, (
                    f"a rename changed {name}'s prompt: {prompt.codes ^ earlier.codes}"
                )
        for entry in memories_among(self._entries):
            lines = {number for number, _ in story.model.replies[serial_in(entry["content"])].lines}
            spoke = {story.speakers.get(number) for number, _ in story.lines if number in lines} - {None}
            lacking = [story.members[member] for member in spoke if entry["uid"] not in now.prompts[member].uids]
            assert not lacking, f"entry {entry['uid']} does not reach {lacking}, who spoke in it"

    def _tracker(self):
        """Each run adds its line to the text before it, and the lines that are left cover the chat as it stands."""
        story = self._story
        found = list(filter(is_tracker, self._entries))
        assert len(found) == 1, f"it has {len(found)} trackers"
        revisions = self._api.items(f"/books/{segment(self._chat['book'])}/entries/{found[0]['uid']}/revisions")
        runs, before = [], []
        for revision in reversed(revisions):
            lines = serials_in(revision["entry"]["content"])
            if revision["action"] == "rewound":
                self.counts["rewinds"] += 1
            elif lines != before:
                assert lines[:-1] == before, f"a tracker run turned {before} into {lines}"
                runs.append(revision["job_id"])
            before = lines
        saved = [
            job["id"] for job in self._jobs if job["kind"] == "side_prompt" and (job["result"] or {}).get("updates")
        ]
        self.counts["tracker_runs"] = len(runs)
        assert sorted(runs) == sorted(saved), f"{len(saved)} jobs saved {len(runs)} tracker runs"
        read = Counter(line for serial in before for line in story.model.replies[serial].lines)
        assert not (gone := read.keys() - set(story.lines)), f"the tracker holds deleted messages: {gone}"
        assert not (unread := set(story.lines) - read.keys()), f"the tracker lacks messages: {unread}"
        # An approved backlog is read up to the present, which repeats what automation had gone on with.
        assert story.questions or max(read.values()) == 1, "the tracker has read a message twice"

    def _unasked(self):
        """A job's repeated attempts at a step are one call here. `_paid_once` accounts for those."""
        story = self._story
        steps = {
            job["id"]: len({call["step"] for call in self._calls[job["id"]] if not call["reused_from"]})
            for job in self._jobs
            if job["automatic"]
        }
        self.counts.update(unasked=sum(steps.values()), questions=story.questions)
        for round_ in reversed(story.rounds):
            calls = sum(steps.pop(id_) for id_ in steps.keys() - round_.earlier_jobs)
            allowed = round_.syncs * story.unasked_calls
            assert calls <= allowed, f"automation started {calls} calls unasked, where {allowed} were allowed"
