"""Which messages and lorebook entries of one chat of the story a speaker may be reminded of."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import select

from lorewright.books import entries
from lorewright.books.activation.world_info import KeywordMatcher, ScannedEntry, ScanSettings
from lorewright.books.entry_fields import EntryKind
from lorewright.books.privacy.known_secrets import may_read, private_message_ids
from lorewright.books.privacy.private_entries import speakers_of
from lorewright.books.privacy.speakers import Speakers
from lorewright.cache import CHAT_CACHE, Derived
from lorewright.chats.messages import Message
from lorewright.context.prompt.history import History
from lorewright.context.prompt.speaker_view import SpeakerView
from lorewright.context.prompt.story_so_far import is_in_use
from lorewright.context.recall.earlier_chat import EarlierChat
from lorewright.context.transcript import MessageTable
from lorewright.context.view import SearchableChat
from lorewright.db.tables import Entry, MessageSource
from lorewright.lazy import cached_property
from lorewright.living.audience import Audience
from lorewright.text.vectors import Mask

_MOST_SPEAKERS = 16
_EARLIER_VIEWS = Derived[dict[Audience, SpeakerView]](lambda views: 10_000 * len(views), for_later_chats=True)


@dataclass
class RecallScope:
    view: SearchableChat
    """The chat to recall from."""
    speaker: SpeakerView
    history: History
    """The prompt of the story's present chat."""
    recent: Sequence[Message]

    @cached_property
    def speaker_then(self) -> SpeakerView:
        """The speaker's view of this chat's own memory, with the secrets that did not cross into the present chat."""
        now, known = self.speaker, self.view.known
        if not self.view.is_earlier:
            return now
        views = CHAT_CACHE.get(self.view.chat.key, _EARLIER_VIEWS, known, lambda _: {})
        if (then := views.get(audience := self._audience_then)) is None:
            if len(views) >= _MOST_SPEAKERS:
                views.clear()
            then = views[audience] = SpeakerView(known, audience, "plain", include_unaware=False)
        return then

    def out_of_the_prompt(self, story: MessageTable) -> Mask:
        if self.view.is_earlier:
            return np.ones(len(story.ids), np.bool_)
        visible_from = self.history.visible_from
        if visible_from is None:
            visible_from = self.view.chat.message_count - self.view.settings.context.recall.assume_visible
        gone: Mask = (story.positions < visible_from) | story.hidden
        for fold in self.history.folds:
            first, end = np.searchsorted(story.positions, (fold.span.start, fold.span.end + 1))
            gone[first:end] = True
        turn = self.recent[-self.view.settings.context.recall.recent_messages :]
        gone[np.searchsorted(story.positions, turn[0].position) :] = False
        return gone

    def messages(self, story: MessageTable) -> Mask:
        """Mark the messages that have left the prompt, that the speaker witnessed, and that hold no other's secret."""
        view, audience, gone = self.view, self.speaker.audience, self.out_of_the_prompt(story)
        if not self.history.view.settings.context.recall.include_hidden:
            gone &= story.readable
        cited = self.speaker.secret_messages | self.speaker_then.secret_messages
        secret_ids = {id_ for chat_id, id_ in cited if chat_id == view.chat.id}
        secret = np.isin(story.ids, list(secret_ids | private_message_ids(view.tx, view.chat, audience.names)))
        was_another_card = view.is_earlier and audience.key and not self._audience_then.key
        if view.stores.is_group or was_another_card or (view.is_earlier and audience.stores.is_group):
            gone &= story.witnessed_by(audience.names, view.known.clock.steps_in(view.chat.id), secret)
        if isinstance(view, EarlierChat):
            erased = {id_ for chat_id, id_ in self.speaker.deleted_sources if chat_id == view.chat.id}
            gone &= ~np.isin(story.ids, [*erased, *view.forgotten_ids])
            if view.chat.read_only_from is not None:
                gone &= story.ids < view.chat.read_only_from
        return gone & ~secret

    def without_secrets(self, text: str) -> str:
        text = self.speaker.without_secrets(text)
        return self.speaker_then.without_secrets(text) if self.view.is_earlier else text

    def prose_without_secrets(self, text: str) -> str:
        text = self.speaker.prose_without_secrets(text)
        return self.speaker_then.prose_without_secrets(text) if self.view.is_earlier else text

    def may_read(self, entry: Entry) -> bool:
        return may_read(self.view.tx, self.view.chat, entry, self.speaker.audience.names, self._speakers)

    def has_made(self, entry: Entry) -> bool:
        """Whether the entry tells of this chat. A book can also hold the memories of other stories and branches."""
        chat_id = self.view.chat.id
        shared = select(MessageSource.entry_id).filter_by(entry_id=entry.id, chat_id=chat_id).limit(1)
        return entry.chat_id in (None, chat_id) or self.view.tx.first(shared) is not None

    def lacks(self, entry: Entry, story: MessageTable) -> bool:
        """Whether the entry is in use, and neither SillyTavern nor the visible messages will supply it."""
        if not is_in_use(entry):
            return False
        if entry.kind == EntryKind.MEMORY and entry.chat_id == self.view.chat.id and (span := entry.span):
            first, end = np.searchsorted(story.positions, (span.start, span.end + 1))
            if not self.out_of_the_prompt(story)[first:end].any():
                return False
        return not (entries.in_use(entry) and entry.book in self.history.view.books and self._activates(entry))

    def _activates(self, entry: Entry) -> bool:
        """A regex key is taken not to match, because running it would hold up the turn."""
        matcher = KeywordMatcher(ScanSettings(), self.history.view.chat.names, lambda *_: None)
        scanned = ScannedEntry(entry.book.name, entry.data)
        shown = [message for message in self.recent if not message.hidden][::-1][: matcher.depth(scanned)]
        return matcher.fires(scanned, "\n".join(map(matcher.scanned, shown)))

    @cached_property
    def _speakers(self) -> Speakers:
        return speakers_of(self.view.tx, self.view.chat, self.view.settings)

    @cached_property
    def _audience_then(self) -> Audience:
        now, stores = self.speaker.audience, self.view.stores
        store = stores.named(now.key) or stores.named(now.name or "")
        return Audience(stores, now.name, store.key if store else "", now.names, now.narrates, now.player)
