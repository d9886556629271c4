"""A model that numbers every reply and remembers what it was shown, and that can be told to go wrong."""

import json
import random
import re
from collections import deque
from dataclasses import dataclass

from tests.support.extraction import passage_of
from tests.support.model_server import Answer, Call, ModelServer, fails, says
from tests.support.summaries import sources_in
from tests.support.trackers import is_tracker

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


def line_text(story, number, take):
    return f"Line {number}. Take {take} of story {story}: the ferry crosses the estuary once more."


def serial_in(text):
    return int(found[1]) if (found := re.search(r"Reply (\d+) ", text or "")) else None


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
        self.replies.append(Reply(text, story, tuple((int(number), int(take)) for number, take in scene), call))
        return says(_shaped(call, text), after=mishap)


def _shaped(call, text):
    if is_tracker(call):
        return text
    if passage_of(call):
        return json.dumps({"session": [{"text": text, "messages": list(passage_of(call))[:1]}]})
    entry = {"title": "The crossing", "keywords": ["ferry"]}
    if "member_ids" in call.prompt:
        summary = entry | {"summary": text, "member_ids": list(sources_in(call))}
        return json.dumps({"summaries": [summary], "unassigned_items": []})
    return json.dumps(entry | {"content": text})
