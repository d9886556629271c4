"""What living memory costs for 100 messages, in calls and prompt characters: Memorize Chat, and live play.

python -m benchmarks.extraction

Every tier is on, the continuity check is off, the frequency is medium and the context holds 16,000 tokens. The scripted
model never repeats itself, fills every list, and settles an arc on every pass.
"""

import json
import random
import re
from contextlib import closing

from benchmarks.stacks import running
from tests.support.chats import message
from tests.support.extraction import extractions, notes_of, parts_of, passage_of
from tests.support.model_server import ModelServer, says

MESSAGES, MESSAGE_LENGTH, CONTEXT_TOKENS = 300, 356, 16_000
TARGETS = {"Memorize Chat": (8, 90_000), "live play": (25, 220_000)}
_SYLLABLES = [start + end for start in "bdfgklmnprstvw" for end in ("a", "en", "ir", "ol", "us")]


class Inventor:
    def __init__(self):
        self.random = random.Random(7)

    def word(self):
        return "".join(self.random.choices(_SYLLABLES, k=3))

    def text(self, length):
        words = (self.random.choice(["the", "and", "of", self.word(), self.word()]) for _ in range(length))
        return " ".join(words)[: length - 1].strip().ljust(length - 1, "s").capitalize() + "."

    def retelling(self, prompt, length):
        """Half of the earlier text, then words of the material. An unrelated reply would be held for review."""
        earlier = "".join(re.findall(r"(?s)<(?:summary|history)_so_far>\n(.*?)\n</", prompt))
        words = re.findall(r"\b[a-z]+\b", " ".join(re.findall(r"(?s)<\w+>\n(.*?)\n</", prompt)))
        return " ".join(["Maren", earlier[-length // 2 :], *self.random.choices(words, k=length)])[: length - 1] + "."

    def answer(self, call):
        if not (parts := parts_of(call)):
            return says(self.retelling(call.prompt, 2000))
        positions = list(passage_of(call))
        threads = [label for label, text in notes_of(call).items() if text.startswith("Ivo must")]

        def cited(count, **fields):
            made = [
                {name: value() if callable(value) else value for name, value in fields.items()} for _ in range(count)
            ]
            return [item | {"messages": [self.random.choice(positions)]} for item in made]

        def sentence():
            return self.text(80)

        lists = {
            "long_term": cited(4, text=sentence, type="fact", importance=3, entities=["Maren"]),
            "session": cited(4, text=sentence, type="detail", importance=2),
            "scenes": [{"first_message": positions[0], "summary": self.text(300)}],
            "arcs": cited(2, text=lambda: f"Ivo must {self.text(70)}"),
            "resolved_arcs": cited(1, note=threads[-1:], outcome=lambda: self.text(200)),
            "relationships": cited(
                1, subject="Maren", target="Ivo", descriptors=[{"word": self.word(), "magnitude": "high"}]
            ),
            "knowledge": cited(2, subject="Maren", tag="suspects", text=sentence),
            "entities": [{"name": self.word().title(), "type": "place", "aliases": []}],
            "state": cited(1, name="Maren", field="location", value=self.word)
            + cited(1, name="Ivo", field="mood", value=self.word),
            "profiles": [
                {"name": "Maren"}
                | {part: self.text(150) for part in ("character_state", "world_state", "relationship_matrix")}
            ],
        }
        return says(json.dumps({part: lists.get(part, []) for part in parts}))


def memorize(api, messages):
    api.put_chat(messages)
    api.run("extract")
    api.wait_until_idle()


def play(api, messages):
    for count in range(2, len(messages) + 1):
        api.put_chat(messages[:count])
        api.wait_until_idle()


def main():
    print(f"{'per 100 messages':<18}{'calls':>7}{'characters':>12}{'target':>16}{'story alone':>13}{'facts':>7}")
    with running("embedded") as service:
        for (name, (most_calls, most_characters)), work in zip(TARGETS.items(), (memorize, play), strict=True):
            with closing(ModelServer()) as model:
                api, inventor = service.new_workspace(), Inventor()
                messages = [message(n, mes=inventor.text(MESSAGE_LENGTH)) for n in range(MESSAGES)]
                model.script = inventor.answer
                api.use(model, context_tokens=CONTEXT_TOKENS)
                api.put_chat(messages[:1])
                api.configure(living={"enabled": True}, narration={"context_tokens": CONTEXT_TOKENS})
                if work is memorize:
                    api.configure(living={"enabled": False})
                work(api, messages)

                sent = {position for call in extractions(model) for position in passage_of(call)}
                assert sent == set(range(MESSAGES)), "every message must have been sent"
                assert not api.items("/jobs", state=["failed", "blocked"])
                share = 100 / MESSAGES
                calls, characters = len(model.calls) * share, sum(len(call.prompt) for call in model.calls) * share
                target, facts = f"{most_calls}, {most_characters:,}", api.get("/chats/tale/facts")["total"]
                print(f"{name:<18}{calls:>7.1f}{characters:>12,.0f}{target:>16}{100 * MESSAGE_LENGTH:>13,}{facts:>7}")


if __name__ == "__main__":
    main()
