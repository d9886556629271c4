"""World Info's rules as cases: a book, the settings, and what stops the book's first entry.

The service is held to them, and so is real SillyTavern.
"""

from tests.support.chats import message, story

TALE = [
    *story(18),
    message(18, mes="The lantern went out."),
    message(19, mes="We paid the tolls at the Salt Gate."),
    message(20, mes="Pell's café, then 灯台へ."),
]


def lore(*keys, **fields):
    return {"comment": "Lore", "content": "Some lore.", "key": list(keys), "selective": True, "order": 100} | fields


def as_book(entries):
    return {"entries": {str(uid): entry | {"uid": uid} for uid, entry in enumerate(entries)}}


ABSENT, SECONDARY = ["no_keyword_in_scan"], ["secondary_keywords"]
GATE = lore("gate", comment="Gate", content="Its keeper is Odo.")
LONG = lore("gate", content="Far too much lore. " * 40)
SIZABLE = "The old town has many small roads and one big hall. " * 8
PREFERRED = lore("salt", group="a", groupOverride=True)
OFF_AT_LEVEL_ONE = lore(delayUntilRecursion=1, disable=True)

CASES = {
    "a key in any case": ([lore("pell")], {}, []),
    "a key beyond scan depth": ([lore("lantern")], {}, ABSENT),
    "a deeper scan": ([lore("lantern")], {"scan_depth": 3}, []),
    "the entry's own depth": ([lore("lantern", scanDepth=3)], {}, []),
    "depth zero": ([lore("pell", scanDepth=0)], {}, ABSENT),
    "an earlier reply": ([lore("lantern")], {"at": 18}, []),
    "case sensitive": ([lore("pell")], {"case_sensitive": True}, ABSENT),
    "the entry's own case rule": ([lore("pell", caseSensitive=False)], {"case_sensitive": True}, []),
    "part of a word": ([lore("toll")], {}, ABSENT),
    "whole words off": ([lore("toll", matchWholeWords=False)], {}, []),
    "a phrase is never held to whole words": ([lore("the toll")], {}, []),
    "word boundaries are ASCII": ([lore("caf", keysecondary=["灯台"])], {}, []),
    "a speaker's name": ([lore("{{USER}}")], {}, []),
    "names left out": ([lore("{{user}}")], {"include_names": False}, ABSENT),
    "a regex": ([lore(r"/toll(?<s>s)?\b/")], {}, []),
    "a regex has its own flags": ([lore("/PELL/")], {}, ABSENT),
    "a regex anchored to a message": ([lore(r"/\x01{{user}}:[^\x01]*?salt/i")], {}, []),
    "an unescaped slash is no regex": ([lore("/Pell|a/b/")], {}, ABSENT),
    "and any": ([lore("pell", keysecondary=["moon", "gate"])], {}, []),
    "and any, unmet": ([lore("pell", keysecondary=["moon"])], {}, SECONDARY),
    "not all": ([lore("pell", keysecondary=["moon", "gate"], selectiveLogic=1)], {}, []),
    "not all, unmet": ([lore("pell", keysecondary=["gate"], selectiveLogic=1)], {}, SECONDARY),
    "not any": ([lore("pell", keysecondary=["moon"], selectiveLogic=2)], {}, []),
    "not any, unmet": ([lore("pell", keysecondary=["moon", "gate"], selectiveLogic=2)], {}, SECONDARY),
    "and all": ([lore("pell", keysecondary=["salt", "gate"], selectiveLogic=3)], {}, []),
    "and all, unmet": ([lore("pell", keysecondary=["moon", "gate"], selectiveLogic=3)], {}, SECONDARY),
    "not selective": ([lore("pell", keysecondary=["moon"], selective=False)], {}, []),
    "constant": ([lore(constant=True)], {}, []),
    "no keys": ([lore()], {}, ["no_keywords"]),
    "@@activate": ([lore(content="@@activate\nLore.")], {}, []),
    "@@dont_activate": ([lore("pell", content="@@dont_activate\nLore.")], {}, ["dont_activate"]),
    "recursion": ([lore("odo"), GATE], {}, []),
    "recursion off": ([lore("odo"), GATE], {"recursive": False}, ABSENT),
    "one step only": ([lore("odo"), GATE], {"max_recursion_steps": 1}, ABSENT),
    "recursion prevented": ([lore("odo"), GATE | {"preventRecursion": True}], {}, ABSENT),
    "recursion from a disabled entry": ([lore("odo"), GATE | {"disable": True}], {}, ABSENT),
    "non-recursable": ([lore("odo", excludeRecursion=True), GATE], {}, ["recursion_excluded"]),
    "delayed, alone": ([lore("pell", delayUntilRecursion=True)], {}, ["delayed_until_recursion"]),
    "delayed, with recursion": ([lore("pell", delayUntilRecursion=True), GATE], {}, []),
    "a second level always opens": ([lore("pell", delayUntilRecursion=2), OFF_AT_LEVEL_ONE], {}, []),
    "only for another": ([lore("pell", characterFilter={"names": ["Odo"]})], {}, ["character_filter"]),
    "only for the speaker": ([lore("pell", characterFilter={"names": ["Maren"]})], {}, []),
    "excluded": ([lore("pell", characterFilter={"names": ["Maren"], "isExclude": True})], {}, ["character_filter"]),
    "another trigger": ([lore("pell", triggers=["swipe"])], {}, ["trigger_filter"]),
    "too early": ([lore("pell", delay=22)], {}, ["delay"]),
    "just late enough": ([lore("pell", delay=21)], {}, []),
    "no chance": ([lore("pell", useProbability=True, probability=0)], {}, ["probability"]),
    "every blocker at once": ([lore("moon", disable=True, content="")], {}, ["empty", "disabled", *ABSENT]),
    "crowded out": ([lore("pell"), LONG | {"order": 200}], {"budget": 50}, ["over_budget"]),
    "first in line": ([lore("pell"), LONG | {"order": 1}], {"budget": 50}, []),
    "what recursed counts in later rounds": (
        [lore("odo", content=SIZABLE), GATE, lore("gate", content=SIZABLE)],
        {"budget": 150},
        ["over_budget"],
    ),
    "what does not recurse counts only in its own round": (
        [lore("odo", content=SIZABLE), GATE, lore("gate", content=SIZABLE, preventRecursion=True)],
        {"budget": 150},
        [],
    ),
    "an overflow ends recursion": ([lore("odo"), GATE, LONG | {"order": 1}], {"budget": 50}, ABSENT),
    "an overflow closes later levels": (
        [lore("pell", delayUntilRecursion=2), OFF_AT_LEVEL_ONE, LONG | {"preventRecursion": True}],
        {"budget": 50},
        ["over_budget"],
    ),
    "beyond the budget by choice": ([lore("pell", ignoreBudget=True), LONG | {"order": 200}], {"budget": 50}, []),
    "a group's preferred entry": ([lore("pell", group="a"), PREFERRED], {}, ["inclusion_group"]),
    "a group's entry of an earlier round": ([lore("odo", group="a"), GATE | {"group": "a"}], {}, ["inclusion_group"]),
    "a group's loser does not recurse": ([lore("odo"), GATE | {"group": "a"}, PREFERRED], {}, ABSENT),
    "a group's loser takes no budget": (
        [lore("pell"), LONG | {"order": 200, "group": "a"}, PREFERRED],
        {"budget": 50},
        [],
    ),
}
