"""Prompts that a user can choose between and change. The built-in ones are the files in `prompts/`."""

from functools import cache
from typing import Annotated, ClassVar

from pydantic import BaseModel, StringConstraints, field_validator

from lorewright import resources
from lorewright.library.documents import Collection
from lorewright.text.strings import Name


class Prompt(BaseModel, extra="forbid"):
    name: Name
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100_000)]

    required_placeholders: ClassVar[tuple[str, ...]] = ()

    @field_validator("text")
    @classmethod
    def _has_its_placeholders(cls, text: str) -> str:
        if missing := [name for name in cls.required_placeholders if name not in text]:
            raise ValueError(f"must contain {' and '.join(missing)}, or the model would never see its material")
        return text


class TopicalClipPrompt(Prompt):
    required_placeholders = ("{{SOURCE_MEMORIES}}",)


class CompactionPrompt(Prompt):
    required_placeholders = ("{{ENTRY_CONTENT}}",)


def _library(folder: str, model: type[Prompt] = Prompt) -> Collection[Prompt]:
    def built_in() -> dict[str, Prompt]:
        return {key: model(name=key.capitalize(), text=text) for key, text in resources.prompts_in(folder).items()}

    return Collection(f"{folder}_prompt", model, cache(built_in))


MEMORY = _library("memory")
GROUP = _library("group")
CONSOLIDATION = _library("consolidation")
TOPICAL_CLIP = _library("topical_clip", TopicalClipPrompt)
COMPACTION = _library("compaction", CompactionPrompt)
