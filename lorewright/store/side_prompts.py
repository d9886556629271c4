"""A workspace's Side Prompts and their sets."""

from functools import cache

from lorewright import resources
from lorewright.store.documents import Collection
from lorewright.story.side_prompts import SidePrompt, SidePromptSet


@cache
def _built_in() -> dict[str, SidePrompt]:
    """They cost a call after every memory, so each waits to be enabled."""
    return {
        key: SidePrompt(name=key.replace("-", " ").capitalize(), prompt=text, enabled=False, after_memory=True)
        for key, text in resources.prompts_in("side").items()
    }


SIDE_PROMPTS = Collection("side_prompt", SidePrompt, _built_in)
SETS = Collection("side_prompt_set", SidePromptSet)
