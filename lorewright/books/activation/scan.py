"""How SillyTavern 1.19 picks the lorebook entries for a reply, as far as chat and books decide it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count

from lorewright.books.activation.scanned_text import ScannedText
from lorewright.books.activation.world_info import KeywordMatcher, ScannedEntry
from lorewright.chats.messages import Message


class Scan:
    """Rounds of keyword matching. The entries that one round activates are added to the text of the next."""

    def __init__(self, matcher: KeywordMatcher, visible: Sequence[Message], count_tokens: Callable[[str], int]) -> None:
        self.matcher = matcher
        self.visible = visible
        """The visible messages, oldest first."""
        self.activated: list[ScannedEntry] = []
        self.over_budget: list[ScannedEntry] = []
        self.beaten_by: dict[ScannedEntry, ScannedEntry] = {}
        """The entries that were triggered, but lost to another entry of their inclusion group."""
        self.recursed: list[ScannedEntry] = []
        """The entries whose content was searched in the last round."""
        self.level = 0
        """The highest "delay until recursion" level that the scan reached."""
        self._count_tokens, self._recursed_tokens = count_tokens, 0
        self._first_of_group: dict[str, ScannedEntry] = {}
        self._text = ScannedText(matcher, (), ())

    def text(self, entry: ScannedEntry, *, chat_only: bool = False) -> str:
        return self._text.as_seen_by(entry, chat_only=chat_only)

    def run(
        self, candidates: Sequence[ScannedEntry], ruled_out: Callable[[ScannedEntry], bool], until: ScannedEntry
    ) -> None:
        """Scan `candidates`, which are in order of priority. An excluded entry still adds its recursion level.

        After the first round, only the entries whose keywords or level were touched by the last one are looked at.
        """
        settings, by_level = self.matcher.settings, defaultdict(list)
        for entry in candidates:
            by_level[entry.recursion_level].append(entry)
        later_levels = sorted(by_level.keys() - {0}, reverse=True)
        level = later_levels.pop() if later_levels else 0
        waiting = {entry: place for place, entry in enumerate(candidates) if not ruled_out(entry)}
        self._text, touched = ScannedText(self.matcher, self.visible, list(waiting)), set(waiting)
        for step in count(1):
            in_order = sorted((entry for entry in touched if entry in waiting), key=waiting.__getitem__)
            new = [entry for entry in in_order if self._fires_now(entry, recursing=step > 1)]
            for entry in new:
                del waiting[entry]
            self._admit(winners := self._one_of_each_group(new, until))
            feeding = [entry for entry in winners if not entry.data.get("preventRecursion")]
            if until in new or step == settings.max_recursion_steps:
                return
            touched = set(by_level.pop(level, ()))
            if not (settings.recursive and feeding and not self.over_budget):
                if not later_levels:
                    return
                level = later_levels.pop()
            self.level = level
            self.recursed += feeding
            self._recursed_tokens += sum(map(self._tokens_of, feeding))
            touched |= self._text.add(feeding).union(by_level.pop(level, ()))

    def _fires_now(self, entry: ScannedEntry, recursing: bool) -> bool:
        excluded = recursing and self.matcher.settings.recursive and entry.data.get("excludeRecursion")
        return entry.recursion_level <= self.level and not excluded and self._text.fires(entry)

    def _one_of_each_group(self, new: list[ScannedEntry], favoured: ScannedEntry) -> list[ScannedEntry]:
        """Only a group's winner takes budget and recurses. Where chance decides, `favoured` is taken to win."""
        groups = defaultdict(list)
        for entry in new:
            for name in sorted(entry.groups):
                groups[name].append(entry)
        for name, rivals in groups.items():
            preferred = max((e for e in rivals if e.data.get("groupOverride")), key=lambda e: e.order, default=None)
            winner = self._first_of_group.get(name) or preferred or (favoured if favoured in rivals else rivals[0])
            self.beaten_by |= {entry: winner for entry in rivals if entry is not winner}
        return [entry for entry in new if entry not in self.beaten_by]

    def _admit(self, new: list[ScannedEntry]) -> None:
        """Of earlier rounds, SillyTavern counts only the entries that recursed. After an overflow it admits no more."""
        budget, tokens = self.matcher.settings.budget, self._recursed_tokens
        for entry in new:
            tokens += self._tokens_of(entry)
            if budget is None or entry.data.get("ignoreBudget") or (tokens < budget and not self.over_budget):
                self.activated.append(entry)
                if isinstance(group := entry.data.get("group"), str):
                    self._first_of_group.setdefault(group, entry)
            else:
                self.over_budget.append(entry)

    def _tokens_of(self, entry: ScannedEntry) -> int:
        is_counted = self.matcher.settings.budget is not None
        return self._count_tokens(self.matcher.substituted(entry.content)) if is_counted else 0
