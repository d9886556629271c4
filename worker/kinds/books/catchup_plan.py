"""Planning a catch-up from the messages' stored token counts, without building its chunks' prompts.

Text is read only where the counts cannot tell, and then one chunk at a time: for regex scripts, for the participants in
a group, and for a chunk that seems too long.
"""

from dataclasses import dataclass, field

from lorewright.books.cast import chat_cast
from lorewright.books.cast.members import Cast
from lorewright.books.cast.routing import Destination
from lorewright.chats import chats
from lorewright.chats.messages import Message, MessageOutline
from lorewright.chats.scene_breaks import halves
from lorewright.chats.scenes import Scene
from lorewright.db.tables import Entry
from lorewright.lazy import cached_property
from lorewright.library.message_scripts import MessageScripts
from lorewright.llm.tokens import estimate_tokens
from lorewright.ranges import Span, spans_of
from lorewright.text.sections import section
from worker.engine.kind import Preflight
from worker.kinds.books.scene_plan import LENGTH_BEFORE, S, SceneOutline, ScenePlan, chunks_of

_SCENE_TAGS = estimate_tokens(section("scene", "."))
_JUST_BEFORE_TAGS = estimate_tokens(section("just_before", "."))
_MOST_JUST_BEFORE = estimate_tokens("." * LENGTH_BEFORE)


@dataclass
class CatchupPlan(ScenePlan[S]):
    _scripted_tokens: dict[int, int] = field(default_factory=dict)
    """By position, the counts that replace the stored ones once the regex scripts have run."""
    _frames: dict[tuple[bool, str | None], int] = field(default_factory=dict)
    """The tokens of a prompt without its scene, by whether it is the canonical one and by its point of view."""

    def chunks(self, interval: int) -> list[Span]:
        stretches = [self.request.span]
        if self.skips_remembered and self.remembered:
            story = sorted(at for at, each in self._outlines.items() if each.is_story and at not in self.remembered)
            stretches = spans_of(story, across={at for at, message in self._outlines.items() if not message.is_story})
        return [chunk for stretch in stretches for chunk in chunks_of(self.request, stretch, interval)]

    @cached_property
    def cast(self) -> Cast:
        return chat_cast.of(self.request.tx, self.request.chat, self.request.settings)

    def positions_to_read(self, span: Span) -> list[int]:
        return self._read_and_hidden(span, self.skips_remembered)[0]

    def outline(self, span: Span) -> SceneOutline:
        has_scripts = MessageScripts.of(self.request.tx, self.request.chat) is not None
        if self.cast.kind == "solo" and not has_scripts:
            read, hidden = self._read_and_hidden(span, self.skips_remembered)
            return SceneOutline(span, read, hidden, self.participants_in(Scene.of(span, [])))
        scene = self.scene(span)
        if has_scripts:
            self._scripted_tokens |= {message.position: estimate_tokens(message.text) for message in scene.messages}
        return self._outline_of(scene)

    @cached_property
    def _outlines(self) -> dict[int, MessageOutline]:
        return chats.outlines(self.request.tx, self.request.chat, self.request.span)

    def _messages_in(self, span: Span) -> list[Message]:
        return chats.messages(self.request.tx, self.request.chat, span)

    def _is_all_remembered(self) -> bool:
        return not self._read_and_hidden(self.request.span, True)[0]

    def _read_and_hidden(self, span: Span, skip_remembered: bool) -> tuple[list[int], int]:
        left_out = self.remembered if skip_remembered else ()
        story = [at for at in range(span.start, span.end + 1) if self._outlines[at].is_story and at not in left_out]
        read = [at for at in story if self.request.params.include_hidden or self._outlines[at].readable]
        return read, len(story) - len(read)

    def _count_calls(self, report: Preflight, outline: SceneOutline, previous: list[Entry], extra: int) -> None:
        story = _SCENE_TAGS + round(sum(self._tokens_at(at) + self._label_tokens for at in outline.read)) + extra
        before = 0 if previous else self._tokens_just_before(outline.span)
        sizes = [
            self._frame(destination, previous) + story + (0 if member else before)
            for member, destination in self.versions(outline.participants).items()
        ]
        if self.request.fits(max(sizes)) and max(sizes) <= self.request.settings.token_threshold:
            for tokens in sizes:
                report.count_call(self.request, tokens, f"messages {outline.span}")
        else:
            self._count_pieces(report, outline.span, previous, extra)

    def _count_pieces(self, report: Preflight, span: Span, previous: list[Entry], extra: int) -> None:
        """Count a chunk by its real prompts, and if it does not fit, as the pieces into which its job will cut it."""
        scene = self.scene(span)
        sizes = [estimate_tokens(prompt) + extra for prompt in self.prompts(scene, previous).values()]
        pieces = [] if self.request.fits(max(sizes)) else halves(span, scene.messages)
        for piece in pieces:
            self._count_pieces(report, piece, previous, extra)
        for tokens in () if pieces else sizes:
            report.count_call(self.request, tokens, f"messages {span}")

    def _tokens_at(self, position: int) -> int:
        return self._scripted_tokens.get(position, self._outlines[position].tokens)

    @cached_property
    def _label_tokens(self) -> float:
        """The mean for a speaker's name and the layout, less the half token by which a count was rounded up."""
        names = self.request.chat.names
        return estimate_tokens(f"{names['user']}: \n\n{names['char']}: \n\n") / 2 - 0.5

    def _tokens_just_before(self, span: Span) -> int:
        if span.start == 0:
            return 0
        last = self._tokens_at(max(span.start - 1, self.request.span.start))
        return _JUST_BEFORE_TAGS + round(self._label_tokens) + min(last, _MOST_JUST_BEFORE)

    def _frame(self, destination: Destination, previous: list[Entry]) -> int:
        viewpoint = self.viewpoint_of(destination)
        key = destination.canonical, viewpoint.id if viewpoint else None
        if key not in self._frames:
            self._frames[key] = estimate_tokens(self.prompt(Scene.of(Span(0, -1), []), previous, destination))
        return self._frames[key]
