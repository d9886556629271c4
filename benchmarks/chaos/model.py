"""A model that numbers every reply and remembers what it was shown, and that can be told to go wrong."""

import json
import random
import re
from collections import deque
from dataclasses import dataclass

from benchmarks.chaos.statements import codes_in, statements_in
from tests.support.extraction import notes_of, parts_of, passage_of
from tests.support.models.model_server import Answer, Call, ModelServer, fails, says
from tests.support.narration import tagged
from tests.support.summaries import sources_in
from tests.support.trackers import is_tracker

LOGBOOK = "Add a line to the logbook."
"""The prompt of the tracker that keeps a line for each of its runs."""
FAILURES = (
    fails(500),
    fails(503),
    fails(429, headers={"retry-after": "0.2"}),
    fails(401),
    Answer(drop=True),
    Answer(b"<html>Bad gateway</html>"),
)
BABBLE = (
    says(""),
    says('{"title": "Half a", "content": "thought that never', "length"),
    says("<think>Round and round and round", "length"),
    says("ferry " * 2000, "length"),
)


@dataclass(frozen=True)
class Reply:
    """A usable one."""

    text: str
    story: int
    lines: tuple[tuple[int, int], ...]
    """The number and the take of each message that it was made from."""
    call: Call
    replaces: dict[str, set[str]]
    """For the code of each place that it reports, the codes of the places that it says have ended."""


def line_text(story, number, take):
    return f"Line {number}. Take {take} of story {story}: the ferry crosses the estuary once more."


def serial_in(text):
    return int(found[1]) if (found := re.search(r"Reply (\d+) ", text or "")) else None


def serials_in(text):
    return [int(serial) for serial in re.findall(r"Reply (\d+) ", text)]


class FickleModel(ModelServer):
    def __init__(self, seed):
        super().__init__()
        self.replies = []
        self.mishaps = deque()
        """One for each of the next calls: an answer to give instead, or seconds to stall for."""
        self._random = random.Random(seed)
        self.script = self._answer

    def _answer(self, call):
        mishap = self.mishaps.popleft() if self.mishaps else self._random.uniform(0.01, 0.25)
        if isinstance(mishap, Answer):
            return mishap
        story = int(re.search(r"of story (\d+)", call.prompt)[1])
        scene = re.findall(r"Line (\d+)\. Take (\d+)", call.prompt.rpartition("<scene>")[2])
        text = f"Reply {len(self.replies)} tells of story {story}."
        lines = tuple((int(number), int(take)) for number, take in scene)
        self.replies.append(reply := Reply(text, story, lines, call, {}))
        return says(_shaped(call, reply), after=mishap)


def _shaped(call, reply):
    """The model reports statements faithfully, but also repeats every secret in the prose that all speakers share."""
    said = list(statements_in(tagged(call, "passage") or tagged(call, "scene")))
    prose = "\n".join([reply.text, *(statement.text for _, _, statement in said if not statement.thing)])
    if is_tracker(call):
        # Without some words of its own, an update that repeats many statements would rightly be refused as a copy.
        prose += "".join(f"\nnote{serial_in(reply.text)}x{n}" for n in range(prose.count("\n")))
        return f"{tagged(call, 'tracker')}\n{prose}".strip() if LOGBOOK in call.prompt else prose
    if passage := passage_of(call):
        if "long_term" not in parts_of(call):
            return json.dumps({"session": [{"text": reply.text, "messages": [min(passage)]}]})
        scene = {"first_message": min(passage), "summary": prose}
        return json.dumps({"long_term": list(_facts(call, reply, said)), "scenes": [scene]})
    entry = {"title": "Afloat", "keywords": ["voyage"]}  # in no message, so never taken for part of a secret
    if "member_ids" in call.prompt:
        summary = entry | {"summary": prose, "member_ids": list(sources_in(call))}
        return json.dumps({"summaries": [summary], "unassigned_items": []})
    private = [
        {"text": statement.text, "known_to": _knowers(call, speaker)}
        for _, speaker, statement in said
        if statement.is_reported_by("memory")
    ]
    return json.dumps(entry | {"content": prose, "private": private})


def _facts(call, reply, said):
    for position, speaker, statement in said:
        fact = {"text": statement.text, "messages": [position]}
        if statement.thing:
            earlier = {
                label: note
                for label, note in notes_of(call).items()
                if f"The {statement.thing} " in note and max(codes_in(note)) < statement.code
            }
            reply.replaces[statement.code] = codes_in(" ".join(earlier.values()))
            yield fact | {"replaces": list(earlier)}
        elif statement.is_reported_by("extract"):
            yield fact | {"only_known_to": _knowers(call, speaker)}


def _knowers(call, speaker):
    return [re.search(r"The player writes (\w+)", call.prompt)[1], speaker]
