"""A workspace's Side Prompts and their sets."""

from functools import cache

from lorewright import resources
from lorewright.books.cast import chat_cast
from lorewright.books.trackers.side_prompts import SidePrompt, SidePromptSet
from lorewright.books.trackers.tracker import RunnableTrackers, trackers_of_prompts, trackers_of_set
from lorewright.db.database import Tx
from lorewright.db.tables import Chat
from lorewright.errors import Problem
from lorewright.library.chat_settings import settings_of
from lorewright.library.documents import Collection
from lorewright.library.settings import SidePromptChoices


@cache
def _built_in() -> dict[str, SidePrompt]:
    """Load the built-in Side Prompts. They start disabled, because each costs a call after every memory."""
    return {
        key: SidePrompt(name=key.replace("-", " ").capitalize(), prompt=text, enabled=False, after_memory=True)
        for key, text in resources.prompts_in("side").items()
    }


SIDE_PROMPTS = Collection("side_prompt", SidePrompt, _built_in)
SETS = Collection("side_prompt_set", SidePromptSet)


def automatic(tx: Tx, chat: Chat, choices: SidePromptChoices) -> RunnableTrackers:
    """Return the trackers with an automatic trigger. A chosen set overrides the enabled flags, even if deleted."""
    templates = SIDE_PROMPTS.all(tx)
    triggered = {key: template for key, template in templates.items() if template.after_memory or template.interval}
    if not (set_key := _chosen_set(tx, chat, choices)):
        return trackers_of_prompts({key: template for key, template in triggered.items() if template.enabled})
    if (chosen := SETS.find(tx, set_key)) is None:
        message = f"The Side Prompt set {set_key!r} no longer exists, so no tracker runs by itself."
        hint = "Choose another set, or the individually enabled prompts."
        return RunnableTrackers(warnings=[Problem(code="side_prompt_set_not_found", message=message, hint=hint)])
    runnable = trackers_of_set(chosen, templates, {}, chat.names)
    return RunnableTrackers([tracker for tracker in runnable.trackers if tracker.key in triggered], runnable.warnings)


def _chosen_set(tx: Tx, chat: Chat, choices: SidePromptChoices) -> str:
    if choices.set is not None:
        return choices.set
    differ = choices.default_group_set != choices.default_solo_set
    in_group = differ and chat_cast.of(tx, chat, settings_of(tx, chat)).kind == "group"
    return choices.default_group_set if in_group else choices.default_solo_set
