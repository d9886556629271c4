"""What an answer must not rest on: the secrets that the player does not know, and the messages that hold them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from lorewright.books.privacy.known_secrets import kept_from_the_player
from lorewright.books.privacy.leaks import LeakFinder
from lorewright.books.privacy.private_entries import speakers_of
from lorewright.context.view import SearchableChat
from lorewright.db.tables import Chat
from lorewright.living.facts import Fact
from lorewright.living.secrets import as_secrets
from lorewright.living.tiers.base import Shape


@dataclass(frozen=True)
class SpoilerGuard:
    """With no arguments, it withholds nothing."""

    facts: set[str] = field(default_factory=set)
    messages: set[tuple[int | None, int]] = field(default_factory=set)
    """Chat and message ids."""
    leaks: LeakFinder = field(default_factory=lambda: LeakFinder([], []))

    @classmethod
    def of(cls, view: SearchableChat, story: Sequence[Chat]) -> Self:
        speakers, known = speakers_of(view.tx, view.chat, view.settings), view.known
        spoilers = [fact for fact in known.facts.values() if fact.is_spoiler and fact.status != "deleted"]
        stated = dict(zip((fact.id for fact in spoilers), as_secrets(known, spoilers), strict=True))

        def is_the_players(fact: Fact) -> bool:
            return bool(fact.content.knowers) and speakers.has_the_player(stated[fact.id].known_to)

        def is_kept_from_the_player(fact: Fact) -> bool:
            """What another character wrongly believes, or does not know, hides no event from the player."""
            content = fact.content
            is_unknown = content.type == "unaware" and speakers.has_the_player([content.subject])
            return bool(content.secret_to) or (fact.is_current and (content.type == "hiding" or is_unknown))

        withheld = [fact for fact in spoilers if not is_the_players(fact)]
        kept = [fact for fact in withheld if is_kept_from_the_player(fact)]
        secrets = [stated[fact.id] for fact in kept if fact.tier.shape is Shape.SENTENCES]
        messages = {(each.chat_id, id_) for fact in kept for each in fact.evidence for id_ in each.read}
        for chat in story:
            for secret, ids in kept_from_the_player(view.tx, chat).items():
                secrets.append(secret)
                messages |= {(chat.id, id_) for id_ in ids}
        return cls({fact.id for fact in withheld}, messages, LeakFinder(secrets, speakers.names))
