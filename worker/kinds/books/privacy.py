"""What the jobs that write for several speakers know and say about the story's secrets."""

from collections.abc import Iterable
from typing import Any, TypeVar

from lorewright import resources
from lorewright.books.cast.introduction import introduction
from lorewright.books.entry_fields import MemoryDraft
from lorewright.books.excerpts import distinctive_words
from lorewright.books.privacy.known_secrets import KnownSecrets
from lorewright.books.privacy.leaks import NOTHING_PUBLIC, LeakFinder, Secret
from lorewright.books.privacy.speakers import Speakers
from lorewright.text.cutting import beginning
from lorewright.text.sections import assemble, section
from lorewright.workflows.redacting import known_secrets
from worker.engine.kind import Request

Draft = TypeVar("Draft", bound=MemoryDraft)

_MOST_LISTED = 8
_LONGEST_LISTED = 240


def secrets_for(request: Request[Any]) -> KnownSecrets:
    """`known_secrets`, cached on the request, because a job builds its prompt several times."""
    if "known_secrets" not in vars(request):
        vars(request)["known_secrets"] = known_secrets(request.tx, request.chat)
    known: KnownSecrets = vars(request)["known_secrets"]
    return known


def secrets_section(finder: LeakFinder, material: str, also: Iterable[Secret] = ()) -> str:
    """List the secrets that `material` touches. Listing the others would cost tokens, and tempt a small model."""
    texts = list(dict.fromkeys(secret.text for secret in (*also, *finder.touched_by(material))))[:_MOST_LISTED]
    listed = "\n".join(f"- {beginning(' '.join(text.split()), _LONGEST_LISTED)}" for text in texts)
    return listed and assemble(resources.prompt("parts/leave_out_secrets"), section("secrets", listed))


def cast_section(request: Request[Any], speakers: Speakers) -> str:
    names = ", ".join(member.name for member in speakers.members if not member.retired)
    return section("cast", f"The cast: {names}.\n{introduction(request.chat, request.settings)}".strip())


def public_draft(finder: LeakFinder, draft: Draft) -> Draft:
    """Return a summary's draft without the sentences, keywords and title that give a secret away."""
    if not finder.secrets:
        return draft
    content = finder.redact(draft.content)
    keywords = [word for word in draft.keywords if not finder.hints(word, content)] or distinctive_words(content)
    title = draft.title if finder.redact(draft.title) == draft.title else next(iter(keywords), "Summary")
    return draft.model_copy(
        update={"title": title, "content": content or NOTHING_PUBLIC, "keywords": keywords or [title]}
    )
