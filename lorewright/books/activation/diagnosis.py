"""Explaining why an entry is not in a reply's prompt, with all the reasons at once."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass

from lorewright.books.activation.keyword_checks import KeywordCheck, KeywordReport
from lorewright.books.activation.scan import Scan
from lorewright.books.activation.world_info import KeywordMatcher, Logic, RegexTest, ScannedEntry, ScanSettings
from lorewright.books.entry_fields import content_of, disabled_by
from lorewright.chats.messages import Message
from lorewright.documented import Documented
from lorewright.errors import Problem
from lorewright.jsontext import as_index, object_at
from lorewright.text.strings import counted, well_formed

_OUTLET = 7
_TOLD = "Its text is in the prompt, as part of the story so far, so the entry is not inserted as well."
_CARD_FIELDS = (
    *("matchPersonaDescription", "matchCharacterDescription", "matchCharacterPersonality"),
    *("matchCharacterDepthPrompt", "matchScenario", "matchCreatorNotes"),
)
_SECONDARY_RULES = {
    Logic.AND_ANY: "one of them must be there",
    Logic.AND_ALL: "all of them must be there",
    Logic.NOT_ANY: "none of them may be there",
    Logic.NOT_ALL: "at least one must be absent",
}


class Diagnosis(Documented):
    activates: bool
    summary: str
    blockers: list[Problem]
    """The problems that keep the entry out of the prompt. Any one of them is enough."""
    notes: list[Problem]
    """Settings that may change the outcome, but depend on chance or on something that only SillyTavern knows."""
    keywords: list[KeywordReport]


@dataclass(frozen=True)
class ScanInput:
    """One entry, and the state of the chat before one reply."""

    entry: ScannedEntry
    retired: bool
    sources: Sequence[Message]
    active_books: Sequence[str]
    active_entries: Sequence[ScannedEntry]
    """The entries of the active books, in order of priority. They include `entry` if its book is active."""
    recent: Sequence[Message]
    visible: Sequence[Message]
    visible_count: int
    user: str
    speaker: str
    speaker_file: str
    """The name of the speaker's card file without its extension, which character filters name."""
    settings: ScanSettings
    told: Container[str] = ()
    """The texts of the memories that the prompt's head tells whole. The extension leaves those entries out."""

    def is_told(self, entry: ScannedEntry) -> bool:
        is_memory = entry.data.get("stmemorybooks") and not entry.data.get("constant")
        return bool(is_memory) and content_of(entry.data) in self.told


def diagnose(scan_input: ScanInput, regex_test: RegexTest, count_tokens: Callable[[str], int]) -> Diagnosis:
    """Report everything that blocks the entry.

    The entry is scanned as if it passed every filter, so that fixing one blocker does not just reveal the next.
    """
    entry = scan_input.entry
    matcher = KeywordMatcher(scan_input.settings, {"user": scan_input.user, "char": scan_input.speaker}, regex_test)
    candidates = (
        scan_input.active_entries if entry in scan_input.active_entries else [*scan_input.active_entries, entry]
    )
    scan = Scan(matcher, scan_input.visible, count_tokens)
    scan.run(candidates, lambda other: other is not entry and any(_filters(scan_input, other)), until=entry)

    keywords = KeywordCheck(
        matcher, entry, scan.text(entry), [m for m in scan_input.recent if m.is_story], scan_input.sources
    )
    reports = keywords.reports()
    blockers = [*_out_of_use(scan_input), *_filters(scan_input, entry), *_scan_blockers(scan, entry, reports)]
    left_out = _TOLD if scan_input.is_told(entry) else "It would be left out of the prompt."
    return Diagnosis(
        activates=not blockers,
        summary=left_out if blockers else _cause(scan, entry),
        blockers=blockers,
        notes=list(_notes(scan, entry)),
        keywords=reports,
    )


def _problem(code: str, message: str, hint: str = "") -> Problem:
    return Problem(code=code, message=message, hint=hint)


def _quoted(words: Sequence[object]) -> str:
    return ", ".join(map(repr, words))


def _out_of_use(scan_input: ScanInput) -> Iterator[Problem]:
    entry = scan_input.entry
    if entry.book not in scan_input.active_books:
        hint = "Bind it to the chat in SillyTavern, unless it is a global, character or persona book."
        yield _problem("book_not_bound", f"The book {entry.book!r} is not this chat's lorebook.", hint)
    if scan_input.retired:
        message = "It is switched off, because none of its story is in the chat any more."
        yield _problem("sources_gone", message, "Confirm the entry to keep it in use.")
    if not entry.content.strip():
        yield _problem("empty", "It has no text.")
    if entry.data.get("position") == _OUTLET and not entry.data.get("outletName"):
        yield _problem(
            "outlet_missing", "It goes to an outlet, but names none.", "Name one, or choose another position."
        )


def _filters(scan_input: ScanInput, entry: ScannedEntry) -> Iterator[Problem]:
    """Yield the problems that exclude an entry whatever the messages say."""
    data = entry.data
    if scan_input.is_told(entry):
        message = "The story so far, above the chat history, already tells it whole."
        yield _problem("told_in_head", message, "Nothing needs changing. It activates as usual once that changes.")
    if data.get("disable") and disabled_by(data) is not None:
        message = "It was disabled in favour of a summary that was made from it."
        yield _problem("disabled", message, "Ask about the summary, or enable the entry again.")
    elif data.get("disable"):
        yield _problem("disabled", "It is disabled.", "Enable it.")
    if isinstance(triggers := data.get("triggers"), list) and triggers and scan_input.settings.trigger not in triggers:
        yield _problem(
            "trigger_filter", f"It is only for replies of the kind {_quoted(triggers)}.", "Clear its triggers."
        )
    character_filter = object_at(data, "characterFilter")
    names, excludes = character_filter.get("names"), bool(character_filter.get("isExclude"))
    if isinstance(names, list) and names and (scan_input.speaker_file in names) == excludes:
        rule = f"It is {'hidden from' if excludes else 'only for'} {_quoted(names)}"
        yield _problem("character_filter", f"{rule}, and {scan_input.speaker!r} is speaking.", "Change its filter.")
    if scan_input.visible_count < (delay := as_index(data.get("delay")) or 0):
        message = f"It waits for {delay} messages, and {scan_input.visible_count} are visible."
        yield _problem("delay", message, "Lower its delay. Hidden messages do not count.")
    if "@@dont_activate" in entry.decorators and "@@activate" not in entry.decorators:
        yield _problem("dont_activate", "Its text starts with @@dont_activate.", "Remove that line.")
    if entry.probability <= 0:
        yield _problem("probability", "Its trigger probability is 0%.", "Raise it.")


def _scan_blockers(scan: Scan, entry: ScannedEntry, reports: list[KeywordReport]) -> Iterator[Problem]:
    if entry in scan.over_budget:
        budget = scan.matcher.settings.budget
        message = f"It was triggered, but does not fit in what is left of the World Info budget of {budget:,} tokens."
        yield _problem("over_budget", message, "Raise the budget or its order, or compact long entries.")
    elif winner := scan.beaten_by.get(entry):
        message = f"It was triggered, but only one entry of its inclusion group is used, and that is {winner.title!r}."
        yield _problem("inclusion_group", message, "Take it out of the group, or turn on Prioritize Inclusion for it.")
    elif entry not in scan.activated:
        delayed = entry.recursion_level > scan.level
        if delayed:
            message = "It is delayed until recursion, and the scan ends before that."
            yield _problem("delayed_until_recursion", message, "Turn Delay Until Recursion off.")
        if not scan.matcher.fires(entry, scan.text(entry)):
            yield _keyword_blocker(scan, entry, reports)
        elif not delayed:
            message = "Only recursion could activate it, and it is marked non-recursable."
            yield _problem("recursion_excluded", message, "Turn Non-recursable off.")


def _keyword_blocker(scan: Scan, entry: ScannedEntry, reports: list[KeywordReport]) -> Problem:
    if not entry.keys:
        return _problem("no_keywords", "It has no keywords and is not constant.", "Add keywords, or make it constant.")
    primary = [report for report in reports if not report.secondary]
    if any(report.in_scan for report in primary):
        found = _quoted([report.keyword for report in reports if report.secondary and report.in_scan]) or "none"
        message = f"A keyword matches, but of its secondary keywords {_SECONDARY_RULES[entry.logic]} (found: {found})."
        return _problem("secondary_keywords", message, "Change the secondary keywords or their logic.")
    message = f"None of its keywords is in the last {counted(scan.matcher.depth(entry), 'visible message')}."
    hint = "Add a keyword that the story uses now, or make it constant."
    if seen := [(report.last_seen, report.keyword) for report in primary if report.last_seen is not None]:
        position, keyword = max(seen)
        hint = f"{keyword!r} was last used in message {position}. {hint}"
        if any(message.position == position for message in scan.visible):
            hint += f" A scan depth of {sum(m.position >= position for m in scan.visible)} would reach it."
    return _problem("no_keyword_in_scan", message, hint)


def _cause(scan: Scan, entry: ScannedEntry) -> str:
    if entry.needs_no_key:
        return "It is always active."
    if in_chat := scan.matcher.found(entry, entry.keys, scan.text(entry, chat_only=True)):
        return f"It activates on {_quoted(in_chat)}."
    for other in scan.recursed:
        if found := scan.matcher.found(entry, entry.keys, scan.matcher.substituted(other.content)):
            return f"It activates by recursion: {other.title!r} mentions {_quoted(found)}."
    return "It activates by recursion."


def _notes(scan: Scan, entry: ScannedEntry) -> Iterator[Problem]:
    data, triggered = entry.data, entry in scan.activated
    if 0 < entry.probability < 100:
        yield _problem("probability", f"When triggered, it is used only {entry.probability:g}% of the time.")
    rivals = [other.title for other, winner in scan.beaten_by.items() if winner is entry]
    if rivals and not data.get("groupOverride"):
        yield _problem("inclusion_group", f"It shares a group with {_quoted(rivals)}, and only one of a group is used.")
    if object_at(data, "characterFilter").get("tags"):
        yield _problem("tag_filter", "It is filtered by character tags, which only SillyTavern knows.")
    if triggered and (cooldown := as_index(data.get("cooldown"))):
        yield _problem("cooldown", f"After each use it rests for {cooldown} messages.")
    if data.get("position") == _OUTLET and (outlet := well_formed(data.get("outletName"))):
        yield _problem("outlet", f"It reaches the prompt only where a prompt has {{{{outlet::{outlet}}}}}.")
    if triggered:
        return
    if sticky := as_index(data.get("sticky")):
        yield _problem("sticky", f"If it was used in the last {sticky} messages, it is still active.")
    if data.get("vectorized"):
        yield _problem("vectorized", "Vector Storage can still activate it, if that is enabled for World Info.")
    if any(data.get(name) for name in _CARD_FIELDS):
        yield _problem("matches_card", "Its keywords are also looked for in the character card or the persona.")
