"""A scripted model that never repeats itself: it fills every list, and writes a new memory for every scene."""

import json
import random
import re

from tests.support.extraction import notes_of, parts_of, passage_of
from tests.support.models.model_server import says

KEYWORDS = ["lighthouse", "sandbar", "tollgate"]
"""Each memory gets one of these."""
_SYLLABLES = [start + end for start in "bdfgklmnprstvw" for end in ("a", "en", "ir", "ol", "us")]


class Inventor:
    def __init__(self, seed=7):
        self.random = random.Random(seed)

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
        if '"keywords"' in call.prompt and not passage_of(call):
            scene = f"<scene>\n{call.prompt.rpartition('<scene>')[2].strip()}"
            memory = {"title": self.word(), "content": self.retelling(scene, 600)}
            return says(json.dumps(memory | {"keywords": [self.random.choice(KEYWORDS)]}))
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


class EventfulInventor(Inventor):
    """Its facts also replace, merge and confirm each other. Some are secrets, which get told, and the days pass."""

    def answer(self, call):
        answer, positions, dice = super().answer(call), list(passage_of(call)), self.random
        if not positions or "long_term" not in parts_of(call):
            return answer
        lists, notes = json.loads(answer.body["choices"][0]["message"]["content"]), notes_of(call)
        known = [label for label, text in notes.items() if " - " not in text]
        secrets = [label for label, text in notes.items() if "known only to" in text or "is hiding" in text]
        alike = re.findall(r"^(N\d+):", call.prompt.partition("<overlapping>")[2].partition("</")[0], re.MULTILINE)

        def about(labels, **fields):
            return [{"note": label, "messages": [dice.choice(positions)]} | fields for label in labels]

        def one_of(labels):
            return dice.sample(labels, min(1, len(labels)))

        replacing, secret, twin, original = lists["long_term"]
        replacing |= {"replaces": one_of(known), "importance": dice.randint(1, 3)}
        secret |= {"secret": True, "only_known_to": ["Maren"], "entities": [dice.choice(KEYWORDS).title()]}
        twin["text"] = f"{original['text'].rpartition(' ')[0]} {self.word()}."
        more = {
            "knowledge": about([""], subject="Ivo", tag="hiding", hidden_from="Maren", text=self.text(80)),
            "clock": [{"message": positions[0], "days_passed": 1, "time": "dawn"}],
            "confirms": about(one_of(known)),
            "told": about(one_of(secrets) if dice.random() < 0.3 else [], to=["Maren", "Ivo"]),
            "merges": [{"notes": alike[:2], "text": self.text(80)}] if alike else [],
        }
        return says(json.dumps({part: [*items, *more.get(part, ())] for part, items in lists.items()}))
