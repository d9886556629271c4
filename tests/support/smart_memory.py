"""State as Smart Memory stores it, with a record of every kind."""

from datetime import datetime

from tests.support.chats import message

MESSAGES = [message(n, send_date=f"2026-03-01T10:{n:02}:00Z") for n in range(20)]


def after(position):
    return datetime.fromisoformat(MESSAGES[position]["send_date"]).timestamp() * 1000 + 5


def memory(id_, content, **fields):
    return {"id": id_, "type": "fact", "content": content, "ts": after(5), "superseded_by": None} | fields


CHAT = {
    "schema_version": 5,
    "lastActive": after(19),
    "summary": "Theirs",
    "summaryEnd": 12,
    "sessionMemories": [
        memory("s1", "The rope is frayed.", type="detail", entities=["e2"]),
        memory("s2", "The rope is mended.", type="development", ts=after(15), supersedes=["s1"]),
    ],
    "sessionEntities": [{"id": "e2", "name": "McRae's Rope", "type": "object", "aliases": ["the line"]}],
    "sceneHistory": [{"summary": "They set out.", "ts": after(6), "source_memory_ids": []}],
    "storyArcs": [{"content": "Who cut it?", "ts": after(3)}, {"content": "The old debt.", "persistent": True}],
    "arcSummaries": [{"arc": "Where is the oar?", "summary": "It was in the reeds.", "ts": after(17)}],
    "profiles": {"Maren": {"character_state": "Wary.", "world_state": "Fog.", "generated_at": after(19)}},
    "pendingRepair": "The ferry is green.",
    "epistemic_knowledge": [
        {"id": "k1", "type": "hiding", "subject": "Maren", "target": "Ivo", "content": "the leak", "ts": after(2)}
        | {"source_messages": [[1, 2]]}
    ],
    "state_ledger": {"mcrae's rope|object": {"condition": "wet"}, "ivo|character": {"carried_items": "a lamp"}},
}
MAREN = {
    "memories": [
        memory("m1", "Maren lives in town.", superseded_by="m2"),
        memory("m2", "Maren lives on the quay.", superseded_by="m3"),
        memory("m3", "Maren lives aboard.", importance=3, confidence=0.9, contradicts=["m4"]),
        memory("m4", "Maren never sleeps afloat.", type="preference", expiration="session"),
        memory("m5", "Maren has a dog.", superseded_by="lost"),
    ],
    "entities": [{"id": "e1", "name": "Maren", "type": "character", "aliases": [], "memory_ids": ["m3", "gone"]}],
    "canon": {"text": "She was born aboard.", "ts": after(1)},
    "persistent_arcs": [{"content": "The old debt.", "persistent": True}],
}


def settings_file(characters, **settings):
    return {"extension_settings": {"smart_memory": {"schema_version": 5, "characters": characters} | settings}}
