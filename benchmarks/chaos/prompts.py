"""What each speaker of a group story is given, held against what the story's messages state."""

from dataclasses import dataclass

from benchmarks.chaos.audit import entries_of
from benchmarks.chaos.statements import codes_in
from tests.support.extraction import facts
from tests.support.trackers import SUFFIX


@dataclass
class Prompt:
    """The code words that reach one speaker, by the path that they take, and the uids of the speaker's entries."""

    paths: dict[str, set[str]]
    uids: set[int]

    @property
    def codes(self):
        return set().union(*self.paths.values())


@dataclass
class Remembered:
    facts: list[dict]
    private: set[str]
    """The codes in private entries."""
    prompts: dict[int, Prompt]
    """By the member's index."""

    @classmethod
    def of(cls, story, speakers):
        """Jobs may be saving meanwhile, so what the service knows is read before what it tells."""
        api, chat = story.api, story.api.chat(story.chat)
        known, private = facts(api, chat=story.chat), filter(is_private, entries_of(story, chat))
        remembered = cls(known, codes_in(" ".join(entry["content"] for entry in private)), {})
        for name in speakers:
            remembered.prompts[story.members.index(name)] = _prompt_of(story, name)
        return remembered

    def codes(self, *statuses):
        return codes_in(" ".join(fact["text"] for fact in self.facts if fact["status"] in statuses))


def is_private(entry):
    return entry["comment"].startswith("Private: ")


def is_tracker(entry):
    return entry["comment"].endswith(SUFFIX)


def _prompt_of(story, speaker):
    """Only the last message is still in the history, so that memory has to tell the rest."""
    api, paths, uids = story.api, {}, set()
    request = {"speaker": speaker, "visible_from": len(story.lines) - 1}
    for block in api.post(f"/chats/{story.chat}/context", request)["blocks"]:
        paths.setdefault(f"the block {block['tier']!r}", set()).update(codes_in(block["text"]))
    for book in api.get(f"/chats/{story.chat}/lore", speaker=speaker)["books"]:
        uids.update(book["uids"])
        for entry in entries_of(story, {"book": book["name"]}):
            if entry["uid"] in book["uids"]:
                path = "the tracker" if is_tracker(entry) else f"entry {entry['uid']}"
                paths[path] = codes_in(" ".join([entry["comment"], entry["content"], *entry["key"]]))
    story.prompts += 1
    story.recalled += "the block 'recalled'" in paths
    return Prompt(paths, uids)


def check_prompts(story, remembered):
    """Nobody is given another's secret once it is stored as one, a place that has ended, or one that was taken back."""
    stored = remembered.private | remembered.codes("active")
    secrets = [each for each in story.standing if not each.thing and each.code in stored]
    taken_back = {each.code for each in story.statements.values() if each.thing and each not in story.standing}
    for member, prompt in remembered.prompts.items():
        forbidden = {
            "the secret": {each.code for each in secrets if story.speakers[each.number] != member},
            "the ended fact": remembered.codes("retired"),
            "the deleted message's fact": taken_back,
        }
        leaks = [
            f"{path} gives {story.members[member]} {what} {min(told & codes)}"
            for path, told in prompt.paths.items()
            for what, codes in forbidden.items()
            if told & codes
        ]
        assert not leaks, "; ".join(leaks)
