"""The rolling summary's base version, the messages that are not in it yet, and its prompt."""

from collections.abc import Iterable

from pydantic import Field

from lorewright.books.entry_fields import content_of
from lorewright.books.privacy.known_secrets import secrets_of
from lorewright.chats import chats, latest
from lorewright.context.prompt.assembler import room_for_the_story
from lorewright.context.settings import Settings
from lorewright.db.tables import Entry
from lorewright.lazy import cached_property
from lorewright.library.chat_settings import settings_as
from lorewright.living import versions
from lorewright.living.facts import Fact, Revision, VersionBasis
from lorewright.living.secrets import secret_facts
from lorewright.living.summary import SummaryChunk, packed, pieces_of
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.living.tiers.scenes import SCENES
from lorewright.living.tiers.session import SESSION
from lorewright.living.tiers.summary import SUMMARY
from lorewright.llm.tokens import estimate_tokens
from lorewright.ranges import Position, Span
from lorewright.text.sections import assemble, section
from worker.engine.kind import Params
from worker.kinds.living import scene_memories
from worker.kinds.living.base import LivingJobContext, TextLength, fitting, instructions, listed, living_settings
from worker.kinds.living.summary_repair import SummaryRepair

_USUAL_CONTEXT = 16_000
_LONGEST_PROMPT = 20_000
_FOR_EACH_LIST = 400
_MOST_PRIVATE = 5
_FOR_INSTRUCTIONS = 400


class RollingParams(Params):
    end: Position | None = None
    """The last message to summarise. If omitted, the chat's last, unless that reply can still be swiped."""
    rebuild: bool = False
    """Start again from the first message. Manual edits are lost."""
    mend: bool = True
    """If the summary is stale, correct it, or continue from its last version that is not."""
    from_scenes: bool = False
    """Read the scene summaries in place of the messages that they cover."""
    from_memories: bool = False
    """Read the scene memories in place of the messages that they cover. With `remember` on, that is always done."""
    since: Position | None = None
    """Read from this message, on top of the last version that ends before it or that you have edited."""
    part: bool = Field(False, description="Set on the parts of a long backlog, each of which builds on the one before.")


class RollingPlan(LivingJobContext[RollingParams]):
    @cached_property
    def head(self) -> Fact | None:
        return self.text_of(SUMMARY)

    @cached_property
    def base(self) -> Fact | None:
        """The version that this job writes on top of."""
        request, params = self.request, self.request.params
        if params.since is not None and not params.rebuild:
            return self._version_before(params.since)
        if params.part and request.pinned is not None:
            start = request.span.start
            return next(versions.newest_first(self.head, lambda revision: self._reach(revision) < start), None)
        if params.rebuild or self.head is None:
            return None
        return versions.last_valid(self.head) if params.mend and self.head.stale and not self.repair else self.head

    @cached_property
    def repair(self) -> SummaryRepair | None:
        """How to correct a stale summary in place, if that reads much less than going back to a valid version."""
        request, params, head = self.request, self.request.params, self.head
        if not (head and head.stale and params.mend) or params.rebuild or params.part or params.since is not None:
            return None
        if (valid := versions.last_valid(head)) is head:  # the user has written in it
            return None
        repair = SummaryRepair.of(request.tx, request.chat, head, self.reach_of(head))
        if repair is None or 0 < self.reach_of(head) - self.reach_of(valid) <= 2 * len(repair.messages):
            return None
        return repair if estimate_tokens(self.repair_prompt(repair)) <= self._room else None

    def repair_prompt(self, repair: SummaryRepair) -> str:
        assert self.head
        return assemble(
            instructions("summary_repair"),
            section("summary_so_far", self.head.text),
            section("secrets", self._secrets_for(SummaryChunk(repair.messages, repair.text))),
            section("scene", repair.text),
            instructions("summary_repair_closing", self.length),
            self.request.language_rule,
        )

    def reach_of(self, version: Fact | None) -> int:
        """Return the last position that the version covers. One that the user began covers all earlier messages."""
        if version:
            return self._position(version.version, version.first)
        request, erased = self.request, self.known.readings.fresh_start
        if erased is None or request.params.rebuild:
            return -1
        start = latest.position_at(request.tx, request.chat, erased)
        return min(start, request.span.start - 1) if request.params.part and request.pinned is not None else start

    @property
    def tokens_due(self) -> int:
        request = self.request
        narration, model = living_settings(request).narration, request.model
        context = narration.context_tokens or (model and model.profile.context_tokens) or _USUAL_CONTEXT
        return max(1, context * narration.summary.threshold // 100)

    def tokens_after(self, position: int, enough: int) -> int:
        """Count the tokens of the messages after `position`, stopping at `enough`."""
        tokens = 0
        for message in latest.backwards(self.request.tx, self.request.chat):
            if message.position <= position or tokens >= enough:
                break
            tokens += estimate_tokens(message.speaker) + estimate_tokens(message.text)
        return tokens

    @cached_property
    def length(self) -> TextLength:
        return TextLength.of(self.request, living_settings(self.request).narration.summary.length)

    @cached_property
    def memories(self) -> list[Entry]:
        """The scene memories that the story so far tells after the summary, newest first."""
        return scene_memories.after(self.request.tx, self.request.chat, self.reach_of(self.head))

    @property
    def sizes_of_memories(self) -> list[int]:
        return [estimate_tokens(content_of(entry.data)) for entry in self.memories]

    @property
    def room_for_memories(self) -> int:
        """What the summary leaves of the story so far. An overlong summary must not make every memory overflow."""
        room = room_for_the_story(settings_as(Settings, self.request.tx, self.request.chat))
        return room - min(room // 2, estimate_tokens(self.head.text) if self.head else 0)

    @property
    def end_of_overflow(self) -> int | None:
        """If the memories no longer fit in the story so far, the end of the last but one. The newest stays whole."""
        overflows = scene_memories.overflow(self.sizes_of_memories, self.room_for_memories)
        return self.memories[1].end if overflows else None

    def pieces(self, end: int) -> list[SummaryChunk]:
        """The story between the base and `end`, with scenes or memories in place of their messages where wanted."""
        tx, chat, params = self.request.tx, self.request.chat, self.request.params
        start = self.reach_of(self.base) + 1 if params.since is None else params.since
        messages = chats.messages(tx, chat, Span(start, end))
        if params.from_memories or self.request.settings.remember:
            return pieces_of(messages, scene_memories.in_place_of(tx, chat, messages))
        scenes = self.known.current(SCENES) if params.from_scenes else []
        return pieces_of(
            messages, (("" if scene.is_spoiler else scene.text, self._read_for(scene)) for scene in scenes)
        )

    @property
    def tokens_beside_a_passage(self) -> int:
        summary = max(self.length.tokens, estimate_tokens(self.base.text) if self.base else 0)
        return summary + 2 * self._list_room + _FOR_INSTRUCTIONS

    @property
    def room_for_a_passage(self) -> int:
        return max(1, self._room // 4, self._room - self.tokens_beside_a_passage)

    def passages(self, end: int) -> list[SummaryChunk]:
        """Return all passages between the base and `end`, so that a part also covers what the previous one lost."""
        pieces, room = self.pieces(end), self.room_for_a_passage
        if self.request.params.part:  # a part was sized by estimates; split it only if it really does not fit
            whole = packed(pieces, self._room, estimate_tokens)
            if len(whole) == 1 and estimate_tokens(self.prompt(whole[0])) <= self._room:
                return whole
        return packed(pieces, room, estimate_tokens)

    def prompt(self, passage: SummaryChunk) -> str:
        facts = [*self.known.current(LONG_TERM), *self.known.current(SESSION)]
        open_facts = [fact for fact in facts if fact.status == "active" and not fact.is_spoiler]
        return assemble(
            instructions("summary", self.length),
            section("summary_so_far", self.base.text if self.base else ""),
            section("already_recorded", self._nearest(open_facts, passage)),
            section("secrets", self._secrets_for(passage)),
            section("scene", passage.text or "(Nothing that may be told.)"),
            instructions("summary_closing", self.length),
            self.request.language_rule,
        )

    @property
    def place_after(self) -> int:
        """A message id that puts the new version after its base, and after the present one once it has caught up."""
        record = self.record_of(SUMMARY)
        ahead_of = record if self.reach_of(self.head) <= self.request.span.end else self.base
        return ahead_of.last.last_source_id if ahead_of else -1

    def _secrets_for(self, passage: SummaryChunk) -> str:
        """Living memory's secrets, and those of the scene memories that the passage touches on."""
        private = secrets_of(self.request.tx, self.request.chat).kept_from_readers(None).touched_by(passage.text)
        listed_here = self._nearest(secret_facts(self.known), passage)
        return "\n".join(filter(None, [listed_here, *(f"- {secret.text}" for secret in private[:_MOST_PRIVATE])]))

    @cached_property
    def _room(self) -> int:
        return self.room_for(_LONGEST_PROMPT + self.length.tokens, self.length.reply)

    @property
    def _list_room(self) -> int:
        return min(_FOR_EACH_LIST, self._room // 16)

    def _version_before(self, position: int) -> Fact | None:
        """The newest version that ends before `position`, or the head if going back would lose the user's edits."""
        for version in versions.newest_first(self.head):
            if self.reach_of(version) < position:
                return version
            if version.last.job_id is None:
                return self.head
        return None

    def _read_for(self, scene: Fact) -> set[int]:
        """Return the ids of the messages read for a scene, without the position markers of an imported scene."""
        here = (revision for revision in scene.evidence if revision.chat_id == self.request.chat.id)
        return {id_ for revision in here for id_, hash_ in revision.read.items() if hash_}

    def _nearest(self, facts: Iterable[Fact], passage: SummaryChunk) -> str:
        """List the facts, this passage's first. Facts from later in the story are left out."""
        chat_id, ids = self.request.chat.id, {message.id for message in passage.messages}
        newest = max(ids)
        reached = (f for f in facts if f.first.chat_id != chat_id or min(f.first.read, default=0) <= newest)
        ranked = sorted(reached, key=lambda f: (ids.isdisjoint(f.message_ids(chat_id)), -self.known.worth(f)))
        return listed(fitting(ranked, self._list_room))

    def _reach(self, revision: Revision) -> int:
        return self._position(revision.version, revision)

    def _position(self, version: VersionBasis | None, written: Revision) -> int:
        through = version.through if version else None
        message_id = written.last_source_id if through is None else through
        return latest.position_at(self.request.tx, self.request.chat, message_id)
