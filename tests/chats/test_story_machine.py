"""Random edits, renames, rewinds, branches and jobs against the real service, checked by a small model of the rules."""

import copy
import re
from contextlib import contextmanager
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from lorewright.living.tiers import EXTRACTED
from tests.chats.story_machine import script
from tests.chats.story_machine.checks import Remembered, check, check_facts_in_use, prompt_of
from tests.chats.story_machine.story import Story
from tests.chats.story_machine.texts import PLAIN, STYLES, TOPICS, Clue, new_name, numbers_in
from tests.support.chats import message
from tests.support.trackers import define

anywhere = st.integers(0, 99)
subjects = st.sampled_from([*TOPICS, *PLAIN, *TOPICS])
either = st.booleans()


class StoryMachine(RuleBasedStateMachine):
    def __init__(self, api, model, numbers):
        super().__init__()
        self.api, self.model, self.numbers = api, model, numbers
        self.story = Story(f"chat {next(numbers)}")
        self.others, self.tracker_jobs = [], set()
        self.seen = None
        """What the service remembered after the last step."""
        self.is_seen = False
        """Whether the present step has already read it."""
        model.script = lambda call: script.answer(call, self.story, numbers)

    def meaning(self, subject):
        return Clue(subject, next(self.numbers)) if subject in TOPICS else subject

    def new_line(self, subject):
        story, identity = self.story, next(self.numbers)
        story.lines[identity] = line = message(identity, is_user=len(story.lines) % 2 == 0)
        line["name"] = story.speakers[line["is_user"]]
        story.write(identity, self.meaning(subject))
        return identity

    def pick(self, at):
        position = at % len(self.story.order)
        return position, self.story.order[position]

    def send(self, *changes, by_delta=False):
        story = self.story
        story.process_up_to(story.boundary)
        if by_delta:
            delta = {"base_revision": self.api.chat(story.name)["revision"], "changes": changes}
            self.api.post(f"/chats/{story.name}/sync", delta, force=True)
        else:
            self.api.put_chat(story.messages, story.name, force=True)

    def send_updates(self, identities, by_delta):
        story = self.story
        updates = ({"op": "update", "at": n, "message": story.messages[n]} for n in story.positions(identities))
        self.send(*updates, by_delta=by_delta)

    def look(self):
        """Read what the service remembers. Call it last in a rule, since the invariant then does not read again."""
        self.seen, self.is_seen = Remembered.of(self.api, self.story.name), True
        return self.seen

    def run(self, kind, **params):
        """Run a job, unless it has nothing to read."""
        if not self.api.preflight(kind, self.story.name, **params)["problems"]:
            self.api.run(kind, self.story.name, **params)

    @initialize(opening=st.lists(subjects, min_size=10, max_size=10), is_long=either, hides=either)
    def begin(self, opening, is_long, hides):
        """Only in a long story is the summary repaired in place. In a short one it is written again."""
        told = [*opening[:8], *PLAIN * 5 * is_long, *opening[8:], *TOPICS]  # clues last, for any rewind to cut off
        self.story.order = [self.new_line(subject) for subject in told]
        self.send()
        self.remember(0, 4)
        self.remember(4, 4)
        self.extract(0, 8)
        self.summarise(7)
        self.summarise(-1)
        self.track()
        if hides:
            self.auto_hide(by_delta=False)

    # What the writer does to the story

    @rule(at=anywhere, subject=subjects, by_delta=either)
    def insert(self, at, subject, by_delta):
        position = min(at % 20, len(self.story.order))
        self.story.order.insert(position, self.new_line(subject))
        self.send({"op": "splice", "at": position, "messages": [self.story.messages[position]]}, by_delta=by_delta)

    @rule(turns=st.lists(subjects, min_size=1, max_size=4), by_delta=either)
    def play_on(self, turns, by_delta):
        self.story.order += [self.new_line(subject) for subject in turns]
        self.send({"op": "append", "messages": self.story.messages[-len(turns) :]}, by_delta=by_delta)

    @rule(at=anywhere, subject=subjects, is_swipe=either, by_delta=either)
    def edit(self, at, subject, is_swipe, by_delta):
        story, (_, identity) = self.story, self.pick(at)
        line, old_text = story.lines[identity], story.lines[identity]["mes"]
        story.before_edit[identity] = story.meanings[identity]
        story.write(identity, self.meaning(subject))
        if is_swipe:
            line |= {"swipes": [old_text, line["mes"]], "send_date": f"later {next(self.numbers)}"}
        self.send_edit(identity, by_delta)

    @rule(which=anywhere, by_delta=either)
    def undo_an_edit(self, which, by_delta):
        story = self.story
        if edited := [identity for identity in story.order if identity in story.before_edit]:
            identity = edited[which % len(edited)]
            story.write(identity, story.before_edit.pop(identity))
            self.send_edit(identity, by_delta)

    def send_edit(self, identity, by_delta):
        summary = self.seen.summary
        self.send_updates({identity}, by_delta)
        assert self.look().summary == summary

    @rule(at=anywhere, by_delta=either)
    def hide_or_show(self, at, by_delta):
        story, (_, identity) = self.story, self.pick(at)
        if identity not in story.hidden_for_us:
            story.lines[identity]["is_system"] ^= True
            self.send_updates({identity}, by_delta)

    @rule(at=anywhere, length=st.integers(1, 5), by_delta=either)
    def delete(self, at, length, by_delta):
        story, (position, _) = self.story, self.pick(at)
        length = min(length, len(story.order) - position, len(story.order) - 1)
        deleted, runs = story.order[position : position + length], self.seen.tracker_runs
        losses = story.runs_that_lose(runs, deleted)
        if losses != sorted(losses):
            return  # workflows/test_edits.py covers deletions in an earlier run
        if position + length == len(story.order):
            story.lost_future.update(deleted)
        del story.order[position : position + length]
        self.send({"op": "splice", "at": position, "delete": length}, by_delta=by_delta)
        assert self.look().tracker_runs == runs[: losses.count(False)]

    @rule(length=st.integers(1, 8), by_delta=either)
    def rewind(self, length, by_delta):
        self.delete(max(1, len(self.story.order) - length), length, by_delta)

    @rule(at=anywhere, to=anywhere, by_delta=either)
    def move(self, at, to, by_delta):
        order, (position, _), (target, _) = self.story.order, self.pick(at), self.pick(to)
        order.insert(target, order.pop(position))
        self.send({"op": "move", "at": position, "to": target}, by_delta=by_delta)

    @rule(at=anywhere)
    def branch(self, at):
        parent, (fork, _) = self.story, self.pick(at)
        twig = copy.deepcopy(parent)
        twig.name, twig.order = f"chat {next(self.numbers)}", parent.order[: fork + 1]
        twig.lost_future.update(parent.order[fork + 1 :])
        ranges = {uid: span for uid in parent.memories if (span := parent.range_of(uid)) and span[1] <= fork}
        twig.memories = {uid: parent.memories[uid] for uid in ranges}
        if (parent.boundary or 0) > fork:
            twig.process_up_to(max((end for _, end in ranges.values()), default=None))
        self.api.post(f"/chats/{parent.name}/branches", {"id": twig.name, "at": fork})
        self.others.append(parent)
        self.story = twig

    @rule()
    def ask_for_a_swipe(self):
        story = self.story
        if not story.messages[-1]["is_user"]:
            prompt, swiped = prompt_of(self.api, story.name, swiping=True), story.clues_of({story.order[-1]})
            assert swiped.isdisjoint(numbers_in(" ".join(prompt.values())))
            before = story.standing & story.learnt.keys() - swiped
            check_facts_in_use(story, before, numbers_in(prompt.get("long_term", "")))

    # Changes that alter no meaning

    @contextmanager
    def costing_nothing(self):
        """Automation is on and has caught up, so any call would be the change's doing."""
        self.automate(True)
        self.send()
        self.api.wait_until_idle()
        self.note_tracker_run()
        before, calls = self.everything(), len(self.model.calls)
        yield
        self.api.wait_until_idle()
        assert [call.prompt for call in self.model.calls[calls:]] == []
        assert self.everything() == before
        self.automate(False)

    def automate(self, is_on):
        self.api.configure(self.story.name, living={"enabled": is_on}, auto_memory={"enabled": is_on, "interval": 500})
        define(self.api, interval=1, enabled=is_on)

    def everything(self):
        """Recall is left out, because it quotes messages as they are now written."""
        unread = self.api.get(f"/chats/{self.story.name}/living")["unread"]
        return vars(self.look()) | {"prompt": None, "unread": unread}

    @rule(places=st.lists(anywhere, min_size=1, max_size=4), style=st.sampled_from(list(STYLES)), by_delta=either)
    def restyle(self, places, style, by_delta):
        story, identities = self.story, {self.pick(at)[1] for at in places}
        with self.costing_nothing():
            for identity in identities:
                story.write(identity, story.meanings[identity], story.styles[identity] ^ {style})
            self.send_updates(identities, by_delta)

    @rule(at=anywhere, change_memory=either, by_delta=either)
    def rename_a_speaker(self, at, change_memory, by_delta):
        story, (_, identity) = self.story, self.pick(at)
        is_user, new = story.lines[identity]["is_user"], new_name(next(self.numbers))
        old, theirs = story.speakers[is_user], {i for i in story.order if story.lines[i]["is_user"] == is_user}
        with self.costing_nothing():
            story.speakers[is_user] = new
            for identity in theirs:
                story.lines[identity]["name"] = new
            self.send_updates(theirs, by_delta)
        self.answer_the_offer(old, new, change_memory)

    @rule(change_memory=either, by_delta=either)
    def replace_a_name(self, change_memory, by_delta):
        story, old, new = self.story, self.story.hero, new_name(next(self.numbers))
        if sum(old in line["mes"] for line in story.messages) < 3:
            return  # fewer are ordinary edits
        with self.costing_nothing():
            story.hero = new
            story.before_edit.clear()
            for identity in story.order:
                story.write(identity, story.meanings[identity], story.styles[identity])
            self.send_updates(story.order, by_delta)
        self.answer_the_offer(old, new, change_memory)

    def answer_the_offer(self, old, new, change_memory):
        api, name, calls = self.api, self.story.name, len(self.model.calls)
        before = vars(self.seen) | {"prompt": None}
        assert api.chat(name)["renames"] == [{"old": old, "new": new}]
        assert api.post(f"/chats/{name}/renames", {"old": old, "change_memory": change_memory})["renames"] == []
        expected = renamed(before, old, new) if change_memory else before
        assert vars(self.look()) | {"prompt": None} == expected
        assert len(self.model.calls) == calls

    # Jobs

    @rule(at=anywhere, length=st.integers(1, 5))
    def remember(self, at, length):
        story, (start, _) = self.story, self.pick(at)
        read = story.reading(start, start + length - 1)
        job = self.api.submit("memory", story.name, start=start, end=start + len(read) - 1)
        if not any(read.values()) or any(text and identity in story.covered for identity, text in read.items()):
            assert job["state"] == "blocked"
        else:
            story.memories[self.api.wait(job)["result"]["uid"]] = read
            story.process_up_to(max(start + len(read) - 1, story.boundary or 0))

    @rule(which=anywhere)
    def forget(self, which):
        if uids := sorted(self.story.memories):
            uid = uids[which % len(uids)]
            self.api.send("DELETE", self.api.entry_path(uid, self.story.name))
            del self.story.memories[uid]

    @rule(by_delta=either)
    def auto_hide(self, by_delta):
        """Switch it on, and hide and unhide as the extension would."""
        story, was_on = self.story, self.story.auto_hide
        self.api.configure(story.name, auto_hide={"mode": "all", "leave_visible": 0})
        seen, story.auto_hide = Remembered.of(self.api, story.name), True
        self.note_what_may_be_hidden()
        check(story, seen)
        assert was_on or seen.hide == story.positions(story.covered_as_they_read - story.hidden)
        if toggled := {story.order[position] for position in seen.hide + seen.unhide}:
            for identity in toggled:
                story.lines[identity]["is_system"] ^= True
            self.send_updates(toggled, by_delta)

    def note_what_may_be_hidden(self):
        if self.story.auto_hide:
            self.story.hidden_for_us |= self.story.covered - self.story.hidden

    @rule(at=anywhere, length=st.integers(1, 8))
    def extract(self, at, length):
        story, (start, _) = self.story, self.pick(at)
        read = story.reading(start, start + length - 1)
        self.run("extract", start=start, end=start + len(read) - 1)
        assert {meaning.number for meaning in read.values() if isinstance(meaning, Clue)} <= story.learnt.keys()

    @rule(at=st.just(-1) | anywhere)
    def summarise(self, at):
        self.run("rolling_summary", end=self.pick(at)[0])

    @rule()
    def track(self):
        self.run("side_prompt", prompt="cargo")
        self.note_tracker_run()

    def note_tracker_run(self):
        api, story = self.api, self.story
        for job in api.items("/jobs", chat=story.name, kind="side_prompt", state="completed", limit=1):
            if job["id"] not in self.tracker_jobs:
                self.tracker_jobs.add(job["id"])
                text = api.get(api.entry_path(job["result"]["uid"], story.name))["entry"]["content"]
                story.tracker_runs[numbers_in(text)[-1]] = story.reading(job["params"]["start"], job["params"]["end"])

    @invariant()
    def the_service_agrees(self):
        self.note_what_may_be_hidden()
        check(self.story, self.seen if self.is_seen else self.look())
        self.is_seen = False

    def teardown(self):
        for story in self.others:
            check(story, Remembered.of(self.api, story.name))


def renamed(value, old, new):
    if isinstance(value, str):
        return re.sub(rf"\b{old}\b", new, value)
    if isinstance(value, dict):
        return {key: renamed(each, old, new) for key, each in value.items()}
    return type(value)(renamed(each, old, new) for each in value) if isinstance(value, list | tuple) else value


def machines(api, model):
    api.use(model)
    define(api)
    tiers = {tier.name: tier.name == "long_term" for tier in EXTRACTED} | {"canon": False}
    living = {"tiers": tiers, "window": 4, "frequency": "high", "from_other_chats": False}
    api.send("PATCH", "/settings", {"living": living})
    numbers = count(100)
    return lambda: StoryMachine(api, model, numbers)


@pytest.mark.timeout(900)
@pytest.mark.slow
def test_memory_follows_the_story(either_api, model):
    run_state_machine_as_test(machines(either_api, model), settings=settings(max_examples=8, stateful_step_count=20))
