"""The scan searches each part of its text once, and must still answer as a search of the whole text would."""

import random
import subprocess
from contextlib import closing

import pytest
import regress

from lorewright.books.activation.scan import Scan
from lorewright.books.activation.scanned_text import ScannedText
from lorewright.books.activation.world_info import KeywordMatcher, ScannedEntry, ScanSettings
from lorewright.chats.messages import Message
from lorewright.jsregex import Pattern, RegexFailure, Searcher
from lorewright.jsregex.helper import Matcher
from lorewright.jsregex.syntax import required_texts
from tests.books.activation.world_info_cases import lore
from tests.support.chats import message

NAMES = {"user": "Ivo", "char": "Maren"}
WORDS = ["salt", "Salt", "salty", "gate", "GATE", "toll", "old mill", "Éa", "ΟΔΟΣ", "灯台", "x", "7", "{{user}}"]
PATTERNS = [
    *(r"/sal+t/", r"/\bgate\b/i", r"/toll\s/", r"/^\x01/", r"/mill$/", r"/gate$/m", r"/salt[\s\S]*toll/", r"/(x|7)\n/"),
    *(r"/x(?!\s)/", r"/salty?|éa/i", r"/\d/", r"/(unclosed/", r"/gate.+7/s", r"/\s\Sx/", r"/.salt/y", r"/^$/", "/x*/"),
]


def regex_test(source, flags, texts):
    try:
        return Matcher(source, flags).matches(texts)
    except regress.RegressError:
        return None


def prose(dice):
    return " ".join(dice.choices(WORDS, k=dice.randint(0, 3)))


def random_entry(dice):
    fields = {
        "content": prose(dice),
        "keysecondary": dice.sample(WORDS + PATTERNS, dice.choice([0, 0, 1, 2])),
        "selectiveLogic": dice.randrange(4),
        "scanDepth": dice.choice([None, None, 0, 1, 3]),
        "caseSensitive": dice.choice([None, True]),
        "matchWholeWords": dice.choice([None, False]),
    }
    return lore(*dice.sample([*WORDS, " ", *PATTERNS], dice.randint(1, 2)), **fields)


@pytest.mark.parametrize("seed", range(3))
def test_a_growing_text_matches_as_the_whole_text_does_and_names_every_entry_that_changes(seed):
    dice, matcher = random.Random(seed), KeywordMatcher(ScanSettings(), NAMES, regex_test)
    for _ in range(40):
        entries = [ScannedEntry("world", random_entry(dice)) for _ in range(20)]
        visible = [Message(message(n, mes=prose(dice)), n, n) for n in range(dice.randrange(5))]
        text, before, touched = ScannedText(matcher, visible, entries), {}, set(entries)
        for _ in range(5):
            now = {entry: matcher.fires(entry, text.as_seen_by(entry)) for entry in entries}
            assert {entry for entry in entries if now[entry] != before.get(entry)} <= touched
            for entry in dice.sample(entries, 12):
                assert text.fires(entry) == now[entry], (entry.data, text.as_seen_by(entry))
            before, touched = now, text.add(dice.sample(entries, dice.randint(1, 2)))


@pytest.mark.parametrize(
    ("source", "required"),
    [
        (r"\bferr(y|ies)\b", {"ferr"}),
        (r"(?:red|green) ?fox", {"fox"}),
        (r"a(cat|dog)+|birds?", {"cat", "dog", "bird"}),
        (r"(lantern)?x{2}(?!harbour)", {""}),
        (r"\x41BC[de)]\u00e9", {"BC"}),
        (r"\p{Letter}ab", {""}),
    ],
)
def test_the_texts_that_a_pattern_requires(source, required):
    assert required_texts(source) == required


@pytest.mark.parametrize("key", ["link{}x", r"/\blink{}x\s*/i"])
def test_a_chain_is_searched_in_proportion_to_its_length(key):
    searched = []

    class Counting(KeywordMatcher):
        def plain_hits(self, entry, key, texts):
            searched.extend(texts)
            return super().plain_hits(entry, key, texts)

    def counting_test(source, flags, texts):
        searched.extend(texts)
        return regex_test(source, flags, texts)

    chain = [ScannedEntry("world", lore(key.format(n), content=f"On to link{n + 1}x.")) for n in range(400)]
    scan = Scan(Counting(ScanSettings(), NAMES, counting_test), [Message(message(0, mes="link0x"), 0, 0)], len)
    scan.run(chain[::-1], lambda _: False, until=chain[-1])
    assert scan.activated == chain
    assert sum(map(len, searched)) < 2 * sum(len(entry.content) for entry in chain)


def test_one_process_runs_every_pattern_and_outlasts_an_invalid_one(monkeypatch):
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *args, **more: started.append(popen(*args, **more)) or started[-1])
    with closing(Searcher()) as searcher:
        assert searcher.matches(Pattern("a"), []) == []
        with pytest.raises(RegexFailure, match="not a JavaScript regular expression"):
            searcher.matches(Pattern("("), ["7", "12"])
        found = [searcher.matches(Pattern(f"^{n}$"), ["7", "12"]) for n in range(50)]
    assert found == [[n == 7, n == 12] for n in range(50)]
    assert [process.poll() is not None for process in started] == [True]
