"""Random edits, deletions, swipes, branches and jobs against the real service, checked by a small model of the rules.

The model knows each message's identity outright, where the service has to work it out from the file.
"""

import copy
from dataclasses import dataclass, field
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.support.chats import message

anywhere = st.integers(0, 99)
texts = st.sampled_from(["Yes.", "No.", "The tide turns.", "The lamp is lit."])


@dataclass
class Story:
    name: str
    lines: dict = field(default_factory=dict)  # by identity
    order: list = field(default_factory=list)
    processed: set = field(default_factory=set)
    memories: dict = field(default_factory=dict)  # by uid: {identity: the text that was read, or None}

    @property
    def messages(self):
        return [self.lines[identity] for identity in self.order]

    @property
    def boundary(self):
        return max((n for n, identity in enumerate(self.order) if identity in self.processed), default=None)

    def process_up_to(self, position):
        self.processed = set(self.order[: 0 if position is None else position + 1])

    def read_by(self, uid):
        return {identity: text for identity, text in self.memories[uid].items() if text is not None}

    def is_stale(self, uid):
        return any(i not in self.order or self.lines[i]["mes"] != text for i, text in self.read_by(uid).items())

    def range_of(self, uid):
        positions = [n for n, identity in enumerate(self.order) if identity in self.memories[uid]]
        return (positions[0], positions[-1]) if self.read_by(uid).keys() & set(self.order) else None

    @property
    def covered(self):
        return {identity for uid in self.memories for identity in self.read_by(uid)}

    @property
    def gaps(self):
        below = self.order[: 0 if self.boundary is None else self.boundary + 1]
        return [n for n, identity in enumerate(below) if identity not in self.covered]


class StoryMachine(RuleBasedStateMachine):
    def __init__(self, api, numbers):
        super().__init__()
        self.api, self.numbers = api, numbers
        self.story = Story(f"chat {next(numbers)}")
        self.others = []

    def new_line(self, text):
        identity = next(self.numbers)
        self.story.lines[identity] = message(identity, mes=text)
        return identity

    def pick(self, at):
        position = at % len(self.story.order)
        return position, self.story.lines[self.story.order[position]]

    def send(self, change, by_delta):
        story = self.story
        story.process_up_to(story.boundary)
        if by_delta:
            delta = {"base_revision": self.api.chat(story.name)["revision"], "changes": [change]}
            self.api.post(f"/chats/{story.name}/sync", delta, force=True)
        else:
            self.api.put_chat(story.messages, story.name, force=True)

    @initialize(opening=st.lists(texts, min_size=12, max_size=12))
    def begin(self, opening):
        self.story.order = [self.new_line(text) for text in opening]
        self.send(None, by_delta=False)
        self.remember(0, 4)
        self.remember(4, 4)

    @rule(at=anywhere, text=texts, by_delta=st.booleans())
    def insert(self, at, text, by_delta):
        position = min(at % 20, len(self.story.order))
        self.story.order.insert(position, self.new_line(text))
        self.send({"op": "splice", "at": position, "messages": [self.story.messages[position]]}, by_delta)

    @rule(at=anywhere, text=texts, how=st.sampled_from(["edit", "swipe", "hide"]), by_delta=st.booleans())
    def change(self, at, text, how, by_delta):
        position, line = self.pick(at)
        swiped = {"mes": text, "swipes": [line["mes"], text], "send_date": f"later {next(self.numbers)}"}
        line |= {"edit": {"mes": text}, "swipe": swiped, "hide": {"is_system": not line["is_system"]}}[how]
        self.send({"op": "update", "at": position, "message": line}, by_delta)

    @rule(at=anywhere, length=st.integers(1, 5), by_delta=st.booleans())
    def delete(self, at, length, by_delta):
        order, (position, _) = self.story.order, self.pick(at)
        length = min(length, len(order) - position, len(order) - 1)
        del order[position : position + length]
        self.send({"op": "splice", "at": position, "delete": length}, by_delta)

    @rule(at=anywhere, to=anywhere, by_delta=st.booleans())
    def move(self, at, to, by_delta):
        order, (position, _), (target, _) = self.story.order, self.pick(at), self.pick(to)
        order.insert(target, order.pop(position))
        self.send({"op": "move", "at": position, "to": target}, by_delta)

    @rule(at=anywhere, length=st.integers(1, 5))
    def remember(self, at, length):
        story, (start, _) = self.story, self.pick(at)
        scene = story.order[start : start + length]
        read = {i: None if story.lines[i]["is_system"] else story.lines[i]["mes"] for i in scene}
        job = self.api.submit("memory", story.name, start=start, end=start + len(scene) - 1)
        if not any(read.values()) or any(text and identity in story.covered for identity, text in read.items()):
            assert job["state"] == "blocked"
        else:
            story.memories[self.api.wait(job)["result"]["uid"]] = read
            story.process_up_to(max(start + len(scene) - 1, story.boundary or 0))

    @rule(which=anywhere)
    def forget(self, which):
        if uids := sorted(self.story.memories):
            uid = uids[which % len(uids)]
            self.api.send("DELETE", self.api.entry_path(uid, self.story.name))
            del self.story.memories[uid]

    @rule(at=anywhere)
    def branch(self, at):
        parent, (fork, _) = self.story, self.pick(at)
        twig = copy.deepcopy(parent)
        twig.name, twig.order = f"chat {next(self.numbers)}", parent.order[: fork + 1]
        ranges = {uid: span for uid in parent.memories if (span := parent.range_of(uid)) and span[1] <= fork}
        twig.memories = {uid: parent.memories[uid] for uid in ranges}
        if (parent.boundary or 0) > fork:
            twig.process_up_to(max((end for _, end in ranges.values()), default=None))
        self.api.post(f"/chats/{parent.name}/branches", {"id": twig.name, "at": fork})
        self.others.append(parent)
        self.story = twig

    @invariant()
    def the_service_agrees(self):
        self.check(self.story)

    def teardown(self):
        for story in self.others:
            self.check(story)

    def check(self, story):
        chat = self.api.chat(story.name)
        assert chat["highest_processed"] == story.boundary
        assert [n for gap in chat["gaps"] for n in range(gap["start"], gap["end"] + 1)] == story.gaps
        assert {entry["uid"] for entry in chat["stale"]} == set(filter(story.is_stale, story.memories))
        entries = self.api.get(f"/books/{chat['book']}")["entries"].values()
        in_use = {e["uid"]: None if e["disable"] else (e["STMB_start"], e["STMB_end"]) for e in entries}
        assert in_use == {uid: story.range_of(uid) for uid in story.memories}


@pytest.mark.timeout(900)
def test_memory_follows_the_story(either_api, model):
    either_api.use(model)
    numbers = count()
    quick = settings(max_examples=10, stateful_step_count=25)
    run_state_machine_as_test(lambda: StoryMachine(either_api, numbers), settings=quick)
