"""Promise 6 under random play: no text reaches a speaker outside its audience, no ended fact is told as present, and
no chat changes an earlier one.

Each statement has a code word of its own, so any trace of it in a prompt is found. The scripted model extracts
faithfully, and writes every statement, secret or not, into its scene summaries.
"""

import json
import re
from dataclasses import dataclass, field
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.casts import CREW, cards, set_cast
from tests.support.chats import message
from tests.support.extraction import facts, notes_of, parts_of, passage_of, path_of, read_all
from tests.support.models.model_server import says

THINGS = ("ledger", "skiff", "lantern")
members, anywhere = st.sampled_from(CREW), st.integers(0, 99)


def word(number):
    return "zu" + "".join("bdfgklmnpr"[int(digit)] + "o" for digit in str(number))


@dataclass(frozen=True)
class Event:
    code: str
    thing: str | None = None
    """For an open statement, the thing whose place it gives. It ends the one before."""
    knower: str | None = None
    """For a secret, who comes to know it."""
    is_telling: bool = False

    @property
    def statement(self):
        return (
            f"The {self.thing} lies at {self.code}." if self.thing else f"Ivo once robbed {self.code} of {self.code}x."
        )


@dataclass
class Chat:
    name: str
    player: str
    earlier: "Chat | None"
    events: list[Event] = field(default_factory=list)
    lines: list[dict] = field(default_factory=list)
    deleted: set[str] = field(default_factory=set)

    @property
    def line(self):
        return [*(self.earlier.line if self.earlier else []), self]

    def truth(self):
        """The code of each thing's present place, the ended codes, and who knows each secret."""
        places, ended, knowers = {}, set(), {}
        for event in (event for chat in self.line for event in chat.events):
            if event.thing:
                ended.add(places.get(event.thing))
                places[event.thing] = event.code
            else:
                knowers.setdefault(event.code, set()).add(event.knower)
        return set(places.values()), ended - {None}, knowers


class PresentTruth(RuleBasedStateMachine):
    def __init__(self, api, model, numbers):
        super().__init__()
        self.api, self.numbers, self.events, self.chats = api, numbers, {}, []
        self.group, self.visible_from, self.frozen = f"group {next(numbers)}", 0, {}
        model.script = self.answer

    @property
    def chat(self):
        return self.chats[-1]

    def answer(self, call):
        reply = {part: [] for part in parts_of(call)}
        for position, text in passage_of(call).items():
            event, notes = self.events[text.partition(": ")[2]], notes_of(call).items()
            item = {"text": event.statement, "messages": [position]}
            if event.is_telling:
                told = (label for label, note in notes if event.code in note)
                reply.setdefault("told", []).extend(
                    {"note": label, "to": [event.knower], "message": position} for label in told
                )
            elif event.thing:
                reply["long_term"].append(
                    item | {"replaces": [label for label, note in notes if f"The {event.thing} " in note]}
                )
            else:
                reply["long_term"].append(item | {"only_known_to": [self.chat.player, event.knower]})
            if not event.thing:
                reply["scenes"].append({"first_message": position, "summary": f"They rowed on. {event.statement}"})
        return says(json.dumps(reply))

    def say(self, event, speaker):
        number, chat = next(self.numbers), self.chat
        text = f"{event.statement} Remark {number}."
        self.events[text] = event
        chat.events.append(event)
        chat.lines.append(message(number, name=speaker, is_user=False, original_avatar=f"{speaker}.png", mes=text))
        self.api.put_chat(chat.lines, chat.name, force=True)
        read_all(self.api, chat.name)

    def open_chat(self, player, continues):
        if self.chats:
            self.frozen[self.chat.name] = self.stored(self.chat)
        latest = next((chat for chat in reversed(self.chats) if chat.player == player), None)
        self.chats.append(chat := Chat(f"chat {next(self.numbers)}", player, latest if continues else None))
        self.visible_from = 0
        self.api.put_chat([], chat.name)
        set_cast(self.api, chat.name, group="Crew", group_id=self.group, cards=cards(*CREW), persona=cards(player)[0])
        if not continues:
            self.api.send("PATCH", f"/chats/{chat.name}", {"continues": None})
        self.place("ledger", "Maren")

    def stored(self, chat):
        return [(fact["line"], fact["status"], fact["secret_to"]) for fact in facts(self.api, chat=chat.name)]

    @initialize()
    def begin(self):
        self.open_chat("Ivo", continues=True)
        self.confide("Odo")

    @rule(player=st.sampled_from(["Ivo", "Ivo", "Zed"]), continues=st.sampled_from([True, True, False]))
    def new_chat(self, player, continues):
        self.open_chat(player, continues)

    @rule(thing=st.sampled_from(THINGS), speaker=members)
    def place(self, thing, speaker):
        self.say(Event(word(next(self.numbers)), thing), speaker)

    @rule(knower=members)
    def confide(self, knower):
        self.say(Event(word(next(self.numbers)), knower=knower), knower)

    @precondition(lambda self: self.chat.truth()[2].keys() - self.gone())
    @rule(which=anywhere, hearer=members)
    def tell(self, which, hearer):
        secrets = sorted(self.chat.truth()[2].keys() - self.gone())
        self.say(Event(secrets[which % len(secrets)], knower=hearer, is_telling=True), hearer)

    @precondition(lambda self: len(self.chat.events) > 1)
    @rule()
    def take_back(self):
        self.chat.events.pop(), self.chat.lines.pop()
        self.api.put_chat(self.chat.lines, self.chat.name, force=True)

    @rule(which=anywhere)
    def delete(self, which):
        if active := facts(self.api, chat=self.chat.name, status="active"):
            fact = active[which % len(active)]
            self.api.send("DELETE", path_of(fact, self.chat.name))
            self.chat.deleted.add(re.search(r"zu[a-z]+", fact["text"])[0])

    @rule(at=anywhere)
    def move_the_history(self, at):
        self.visible_from = at % len(self.chat.lines)

    def gone(self):
        return {code for chat in self.chat.line for code in chat.deleted}

    @invariant()
    def each_speaker_is_told_the_present_truth(self):
        places, ended, knowers = self.chat.truth()
        visible = " ".join(line["mes"] for line in self.chat.lines[self.visible_from :])
        for speaker in CREW:
            request = {"speaker": speaker, "visible_from": self.visible_from, "explain": True}
            items = [
                item for item in self.api.post(f"/chats/{self.chat.name}/context", request)["items"] if item["included"]
            ]
            told, as_present = (
                set(re.findall(r"zu(?:[a-z]o)+", " ".join(texts)))
                for texts in (
                    [i["text"] for i in items],
                    [i["text"] for i in items if i["fact"] or "since" not in i["text"]],
                )
            )
            own = {code for code, names in knowers.items() if speaker in names}
            assert told <= places | ended | own | self.gone(), "a secret or another story has leaked"
            assert as_present.isdisjoint(ended), "an ended fact is told as present"
            assert all(code in told or code in visible for code in (places | own) - self.gone()), "a fact is missing"

    def teardown(self):
        for chat in self.chats[:-1]:
            assert self.stored(chat) == self.frozen[chat.name], "a later chat has changed an earlier one"


@pytest.mark.slow
def test_a_prompt_holds_what_is_true_now_in_this_story_that_this_speaker_may_know(api, model):
    api.use(model)
    api.send("PATCH", "/settings", {"living": {"tiers": {"summary": False, "canon": False}}})
    numbers = count(100)
    run_state_machine_as_test(
        lambda: PresentTruth(api, model, numbers), settings=settings(max_examples=6, stateful_step_count=15)
    )
