"""Reading a chat's whole bible, and searching it."""

from collections.abc import Iterable

from lorewright.bible.lines import LineMaker
from lorewright.bible.models import Bible, BibleLine, Source
from lorewright.bible.pages import pages_of
from lorewright.bible.present import Present
from lorewright.books import books, entries
from lorewright.books.entry_fields import EntryKind
from lorewright.chats import chats
from lorewright.context.prompt.story_so_far import is_in_use
from lorewright.context.search import Hit
from lorewright.living.entities import EntityRegistry
from lorewright.living.facts import Fact
from lorewright.living.folds import carried, fold_lookup
from lorewright.living.tiers.arcs import ARCS
from lorewright.living.tiers.base import Shape
from lorewright.living.tiers.deadlines import DEADLINES
from lorewright.living.tiers.scenes import SCENES
from lorewright.living.tiers.summary import SUMMARY
from lorewright.living.tiers.wishes import WISHES
from lorewright.text.cutting import beginning

_LONGEST_QUOTATION = 600


def bible_of(lines: LineMaker) -> Bible:
    editor, known = lines.editor, lines.known
    registry, scenes = EntityRegistry(known), _timeline(lines)

    def shown(facts: Iterable[Fact]) -> list[BibleLine]:
        return [line for fact in facts if (line := lines.of_fact(fact))]

    deadlines = sorted(filter(lines.is_true, known.of(DEADLINES)), key=lambda fact: fact.content.due_day or 0)
    threads = sorted(filter(lines.is_true, known.of(ARCS)), key=lambda f: (not f.is_pinned, -f.content.importance))
    pages, narrator = pages_of(lines, registry), editor.settings.cast.narrator
    cast = [member.name for member in editor.stores.members]
    roles = [role.name for role in narrator.members if narrator.enabled and not role.retired]
    people = [*cast, *roles, lines.player, *(page.name for page in pages if page.kind == "people")]
    return Bible(
        title=editor.chat.name,
        continues=chats.names_by_id(editor.tx, [editor.chat.continues_id]).get(editor.chat.continues_id or 0),
        now=Present(lines, registry).now(next((each for each in reversed(scenes) if not each.secret_to), None)),
        deadlines=shown(deadlines),
        threads=shown(threads),
        settled=shown(filter(lines.was_true, [*known.of(ARCS), *known.of(DEADLINES)])),
        wishes=shown(known.current(WISHES)),
        pages=pages,
        summary=next(iter(shown(known.active(SUMMARY))), None),
        scenes=scenes,
        people=[name for name in dict.fromkeys(people) if name],
        spoilers=len(lines.withheld),
    )


def inline_summaries(lines: LineMaker) -> list[BibleLine]:
    """The outermost inline summaries in story order, with those that the Inline Summary extension made."""
    tx, chat = lines.editor.tx, lines.editor.chat
    found = [(f.span.start, f.span.end, f.text) for f in fold_lookup.cached(tx, chat, lines.known) if not f.parent]
    found += [(message.position, message.position, message.text) for message in carried.every(tx, chat)]
    return [
        BibleLine(id=f"summary-{start}", text=text, source=Source(start=start, end=end))
        for start, end, whole in sorted(found)
        if (text := lines.prose(whole))
    ]


def lines_for(lines: LineMaker, hits: Iterable[Hit]) -> list[BibleLine]:
    """A search's hits as lines, each once. A hit that only stands next to a match is left out."""
    found = (_line_for(lines, hit) for hit in hits if hit.match > 0)
    return list({(line.title, line.text): line for line in found if line}.values())


def _line_for(lines: LineMaker, hit: Hit) -> BibleLine | None:
    tx = lines.editor.tx
    if hit.position is not None and hit.source == "messages":
        text, source = beginning(hit.text, _LONGEST_QUOTATION), Source(start=hit.position, end=hit.position)
        return BibleLine(id=f"message-{hit.position}", title=f"{hit.speaker} wrote", text=text, source=source)
    if hit.book is not None and hit.uid is not None:
        return lines.of_entry(entries.get(tx, books.get(tx, hit.book), hit.uid))
    fact = lines.known.facts.get(hit.fact or "")
    if fact is None or not fact.tier.editable or (line := lines.of_fact(fact)) is None:
        return None
    title = fact.content.subject if fact.tier.shape is Shape.CARDS and not fact.content.target else ""
    return line.model_copy(update={"title": title if lines.is_true(fact) else "No longer so"})


def _timeline(lines: LineMaker) -> list[BibleLine]:
    """The scene memories with their secrets, and living memory's scenes wherever no memory tells the story."""
    book = lines.editor.chat.book_id
    memories = [e for e in lines.entries if e.kind == EntryKind.MEMORY and e.book_id == book and is_in_use(e)]
    # Where members have books, each who knows a secret has a copy.
    secrets = {(e.start, e.hash): e for e in lines.entries if e.kind == EntryKind.PRIVATE and not e.retired}
    covered = {position for each in memories if each.span for position in range(each.span.start, each.span.end + 1)}

    def is_told(scene: Fact) -> bool:
        source = lines.source_of(scene)
        return source is not None and source.middle in covered

    untold = (scene for scene in lines.known.current(SCENES) if not is_told(scene))
    found = [*map(lines.of_entry, [*memories, *secrets.values()]), *map(lines.of_fact, untold)]
    return sorted(filter(None, found), key=lambda line: line.source.start if line.source else len(lines.ids))
