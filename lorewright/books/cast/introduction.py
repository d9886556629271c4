"""Telling a model who plays a story, in a few lines."""

from lorewright.db.tables import Chat
from lorewright.library.settings import Card, CommonSettings
from lorewright.text.cutting import beginning
from lorewright.text.strings import fill

_LONGEST_DESCRIPTION = 300
_ALL_DESCRIPTIONS = 1200


def introduction(chat: Chat, settings: CommonSettings) -> str:
    """Name the player, and give the beginning of the persona's and each card's description."""
    persona = settings.cast.persona
    player = persona.name if persona else chat.user_name
    described = [card for card in (persona, *settings.cast.cards) if card and card.description]
    length = min(_LONGEST_DESCRIPTION, _ALL_DESCRIPTIONS // max(1, len(described)))

    def line(card: Card) -> str:
        names = chat.names | ({} if card is persona else {"char": card.name})
        return f"{card.name}: {beginning(' '.join(fill(card.description, names).split()), length)}"

    return "\n".join([*([f"The player writes {player}."] if player else []), *map(line, described)])
