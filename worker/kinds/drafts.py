"""The draft of a plain text, and a change set that offers its text as one when it is held for review."""

from typing import Any

from pydantic import BaseModel, computed_field, model_validator

from lorewright.books.entry_fields import NonBlank
from worker.engine.kind import ChangeSet


class TextDraft(BaseModel, extra="forbid"):
    content: NonBlank


class DraftedText(ChangeSet):
    """A change set whose `text` a reviewer sees and edits as the draft's `content`."""

    text: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def draft(self) -> TextDraft | None:
        return TextDraft(content=self.text) if self.text else None

    @model_validator(mode="before")
    @classmethod
    def _take_edit(cls, stored: Any) -> Any:
        return stored | {"text": TextDraft.model_validate(stored["draft"]).content} if stored.get("edited") else stored
