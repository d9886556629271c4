"""A tracker is one use of a Side Prompt: the prompt, a label and macro values, and the entry that they keep."""

import secrets
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from lorewright.books.entry_fields import OUR_FIELD, TRACKER_SNAPSHOT, TRACKER_SUFFIX, content_of, new_entry
from lorewright.books.trackers import macros
from lorewright.books.trackers.side_prompts import SetRow, SidePrompt, SidePromptSet
from lorewright.errors import Invalid, Problem
from lorewright.jsontext import JsonObject, digest, object_at
from lorewright.lazy import cached_property
from lorewright.ranges import Span
from lorewright.text.strings import without_controls

LANE_PREFIX = "tracker:"

_ORDER = 100
_SET_BY_THE_PROMPT = (
    *("comment", "key", "constant", "vectorized", "position", "outletName", "order"),
    *("preventRecursion", "delayUntilRecursion", "ignoreBudget"),
)


@dataclass(frozen=True)
class Tracker:
    key: str
    template: SidePrompt
    label: str = ""
    given: Mapping[str, str] = field(default_factory=dict)

    @property
    def heading(self) -> str:
        return self.template.title or self.label or self.template.name

    @property
    def texts(self) -> list[str]:
        """The texts in which macros are expanded."""
        return [self.template.prompt, self.template.response_format, self.heading, *self.template.keywords]

    @cached_property
    def values(self) -> dict[str, str]:
        """The values of the given macros that the tracker uses."""
        used = macros.names_in(*self.texts)
        return {name: value for name, value in self.given.items() if name.lower() in used}

    @cached_property
    def needs(self) -> list[str]:
        return [name for name in macros.unresolved(self.texts, self.values) if name not in macros.STANDARD]

    @property
    def name(self) -> str:
        return macros.expand(self.heading, self.values)

    @property
    def lane(self) -> str:
        return LANE_PREFIX + digest(self.name)

    def require_macros(self) -> None:
        if self.needs:
            raise _macros_missing(self.name, self.needs)

    def title(self, standard: Mapping[str, str]) -> str:
        heading = macros.expand(self.heading, {**standard, **self.values})
        return without_controls(heading).strip().removesuffix(TRACKER_SUFFIX) + TRACKER_SUFFIX

    def wrote(self, entry: JsonObject) -> bool:
        """Whether this tracker wrote `entry`, even if the tracker or the entry has been renamed since."""
        snapshot = object_at(entry, TRACKER_SNAPSHOT)
        return (
            snapshot.get("templateKey") == self.key
            and macros.without_braces(object_at(snapshot, "runtimeMacros")) == self.values
            and object_at(entry, OUR_FIELD).get("label", "") == self.label
        )

    def entry(self, old: JsonObject | None, content: str, standard: Mapping[str, str]) -> JsonObject:
        """Return the updated entry. A field that the user edited is kept until the prompt's setting for it changes."""
        keywords = (macros.expand(keyword, {**standard, **self.values}).strip() for keyword in self.template.keywords)
        fresh = new_entry(self.title(standard), content, list(filter(None, keywords)), self.template.entry, _ORDER)
        wanted = {name: fresh[name] for name in _SET_BY_THE_PROMPT if name in fresh}
        ours = object_at(old, OUR_FIELD)
        before = object_at(ours, "set_by_prompt") or wanted
        changed = {name: value for name, value in wanted.items() if before.get(name) != value}
        marks = {"id": secrets.token_hex(6)} | ours | {"label": self.label, "set_by_prompt": wanted}
        return (old or fresh) | changed | {"content": content, OUR_FIELD: marks}

    def run_fields(self, old: JsonObject | None, chat: str, span: Span, checkpoint: int, now: datetime) -> JsonObject:
        """Return the fields that record a run, in the format that Memory Books needs to continue or regenerate."""
        run_at = now.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        marks: JsonObject = {}
        for prefix in (f"STMB_sp_{self.key}", "STMB_tracker"):
            marks |= {f"{prefix}_lastMsgId": checkpoint, f"{prefix}_lastRunAt": run_at}
        marks[TRACKER_SNAPSHOT] = {
            "version": 1,
            "templateKey": self.key,
            "priorContent": content_of(old or {}),
            "sceneStart": span.start,
            "sceneEnd": span.end,
            "chatId": chat,
            "runtimeMacros": {macros.braced(name): value for name, value in self.values.items()},
        }
        return marks


@dataclass
class RunnableTrackers:
    """The trackers that can run, in order, and why others cannot."""

    trackers: list[Tracker] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    def add(self, tracker: Tracker) -> None:
        tracker.require_macros()
        if any(other.lane == tracker.lane for other in self.trackers):
            message = f"The entry {tracker.name!r} is already kept by an earlier one."
            raise Invalid("tracker_repeated", message, "Give it a label or a title of its own.")
        self.trackers.append(tracker)

    def skip(self, what: str, error: Invalid) -> None:
        self.warnings.append(error.problem.model_copy(update={"message": f"{what} is skipped. {error}"}))


def trackers_of_prompts(templates: Mapping[str, SidePrompt]) -> RunnableTrackers:
    runnable = RunnableTrackers()
    for key, template in templates.items():
        try:
            runnable.add(Tracker(key, template))
        except Invalid as error:
            runnable.skip(f"The Side Prompt {key!r}", error)
    return runnable


def trackers_of_set(
    chosen: SidePromptSet, templates: Mapping[str, SidePrompt], given: Mapping[str, str], names: Mapping[str, str]
) -> RunnableTrackers:
    """Return a tracker for each row of a set. A row's values may use the `given` macros and the chat's `names`."""
    runnable, uses = RunnableTrackers(), Counter(row.prompt for row in chosen.rows)
    for number, row in enumerate(chosen.rows, 1):
        try:
            runnable.add(_row_tracker(row, templates, given, names, repeated=uses[row.prompt] > 1))
        except Invalid as error:
            runnable.skip(f"Row {number} of {chosen.name!r}", error)
    return runnable


def _row_tracker(
    row: SetRow,
    templates: Mapping[str, SidePrompt],
    given: Mapping[str, str],
    names: Mapping[str, str],
    *,
    repeated: bool,
) -> Tracker:
    if (template := templates.get(row.prompt)) is None:
        raise Invalid("side_prompt_not_found", f"There is no Side Prompt {row.prompt!r}.", "Edit the set.")
    known = {**names, **given}
    if missing := macros.unresolved(list(row.macros.values()), known):
        raise _macros_missing(template.name, missing)
    values = {**given} | {name: macros.expand(value, known) for name, value in row.macros.items() if value.strip()}
    tracker = Tracker(row.prompt, template, row.label, values)
    if len(tracker.values) > macros.MOST_VALUES or any(len(v) > macros.LONGEST_VALUE for v in tracker.values.values()):
        message = f"A run takes {macros.MOST_VALUES} macro values of {macros.LONGEST_VALUE:,} characters at most."
        raise Invalid("macros_too_large", message, "Shorten the row's values.")
    if repeated and tracker.values and tracker.name == template.name:
        # Rows that differ only in their macro values would otherwise overwrite each other's entry.
        return Tracker(row.prompt, template, f"{template.name}: {', '.join(tracker.values.values())}"[:300], values)
    return tracker


def _macros_missing(name: str, missing: list[str]) -> Invalid:
    return Invalid(
        "macro_missing",
        f"{name!r} needs a value for {', '.join(map(macros.braced, missing))}.",
        "Give it in the job's macros, or store it in a set's row.",
    )
