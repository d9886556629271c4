"""The load of group chats: secrets, facts that are replaced, a tracker, rewinds and renames, with automation on."""

from dataclasses import dataclass

from benchmarks.chaos.audit import check_boundary
from benchmarks.chaos.group_audit import GroupAudit
from benchmarks.chaos.model import LOGBOOK, line_text
from benchmarks.chaos.prompts import Remembered, check_prompts
from benchmarks.chaos.statements import QUESTION, THINGS, Statement, syllables
from benchmarks.chaos.stories import INTERVAL, Story
from lorewright.living.tiers import TIERS
from tests.support.casts import cards, set_cast
from tests.support.chats import message
from tests.support.trackers import define, define_set

_FEWEST_KEPT = INTERVAL
_ROUNDS = ((1, 2), (2, 2), (3, 1), (3, 0))
"""How many scenes one sync brings, at three calls each, and how often the user then meddles.

Most meddling is a sync with an allowance of its own, so only the last kind of round shows the limit exactly.
"""


def prepare_for_groups(api):
    define(api, "logbook", prompt=LOGBOOK, after_memory=True, enabled=False)
    define_set(api, "crew", {"prompt": "logbook"})
    api.send("PATCH", "/settings", {"side_prompts": {"default_group_set": "crew"}})


@dataclass
class Round:
    """From a sync that finds the chat at rest to the next such sync."""

    earlier_jobs: set[str]
    syncs: int = 0
    """Each may start `unasked_calls` calls."""


class GroupStory(Story):
    """Of every four messages, two move a thing, one tells a secret and the last is the player's question."""

    audit = GroupAudit

    def __init__(self, *args):
        super().__init__(*args)
        self.members = [f"{name}{syllables(self.number)}" for name in ("Mar", "Od", "Pel")]  # a card's name is unique
        self.player = "Ivo"
        self.statements, self.speakers = {}, {}
        """By the number of the message. A speaker is an index into `members`."""
        self.unasked_calls = self._random.choice([4, 6, 8])
        self.rounds = [Round(set())]
        self.questions = self.prompts = self.recalled = 0
        self.before_renaming = None
        self.in_order = False  # automation skips what is over its limit

    @property
    def standing(self):
        """The statements of the messages that the chat has now, in order."""
        return [self.statements[number] for number, _ in self.lines if number in self.statements]

    def play(self):
        self._begin()
        # The first stories are short, so that a short run is.
        for scenes, meddling in self._random.sample(_ROUNDS, min(len(_ROUNDS), 1 + self.number // 2)):
            self._write(scenes * INTERVAL)
            self._see_through(meddling)
            self._approve_backlog()
            self._next_round()
        self._rewind()
        self._write(INTERVAL - len(self.lines) % INTERVAL)
        self._see_through(meddling=0)
        self._read_the_rest()
        self._rename_everything()

    def _begin(self):
        self._write(1)
        crew = {"group": f"Crew {self.number}", "cards": cards(*self.members)}
        set_cast(self.api, self.chat, **crew, persona=cards(self.player)[0])
        tiers = {name: name in ("long_term", "scenes") for name in TIERS}
        self.api.configure(
            self.chat,
            unasked_calls=self.unasked_calls,
            auto_memory={"enabled": True, "interval": INTERVAL, "buffer": 0},
            living={"enabled": True, "frequency": "high", "window": INTERVAL, "tiers": tiers},
        )
        self.rounds = [Round(set())]

    def _next_round(self):
        self.rounds.append(Round({job["id"] for job in self._all_jobs()}))

    def _all_jobs(self):
        jobs = self.api.items("/jobs", chat=self.chat)
        self.jobs = len(jobs)
        return jobs

    def _write(self, count):
        for number, position in enumerate(range(len(self.lines), len(self.lines) + count), self._written):
            if (turn := position % INTERVAL) < 3:
                self.statements[number] = Statement(number, (THINGS[0], None, THINGS[1])[turn])
                self.speakers[number] = self._random.randrange(len(self.members))
        super()._write(count)

    def _sync(self):
        self.api.put_chat([self._message(*line) for line in self.lines], self.chat, force=True)
        self.rounds[-1].syncs += self.api.times_sent

    def _message(self, number, take):
        text = line_text(self.number, number, take)
        if number not in self.statements:
            return message(number, name=self.player, is_user=True, mes=f"{text} {QUESTION}")
        name, text = self.members[self.speakers[number]], f"{text} {self.statements[number].as_said}"
        return message(number, name=name, is_user=False, original_avatar=f"{name}.png", mes=text)

    def _meddle(self, unfinished):
        renames = [self._rename_chat, self._rename_card, self._rename_player]
        self._random.choice([self._rewind, self._rewind, self._cancel, *renames])(unfinished)
        check_boundary(self)
        check_prompts(self, Remembered.of(self, self._random.sample(self.members, 1)))

    def _rewind(self, _=None):
        del self.lines[max(_FEWEST_KEPT, len(self.lines) - self._random.randint(2, 6)) :]
        self.edits += 1
        self._sync()

    def _rename_card(self, _=None):
        """SillyTavern renames the card, and then its messages."""
        old = self._random.choice(self.members)
        self.members[self.members.index(old)] = new = f"{old}n"
        self.api.send("PATCH", f"/cards/{old}.png", {"avatar": f"{new}.png", "name": new})
        self.renames += 1
        self._sync()

    def _rename_player(self, _=None):
        self.player += "n"
        self.renames += 1
        self._sync()
        set_cast(self.api, self.chat, persona=cards(self.player)[0])

    def _approve_backlog(self):
        while question := self.api.chat(self.chat)["automation"]["backlog"]:
            self.questions += 1
            assert self.questions < 20, f"the question keeps coming back: {question}"
            yes = {"action": "run", "calls": question["estimate"]["calls"]}
            answer = self.api.send_once("POST", f"/chats/{self.chat}/automation/backlog", yes)
            # If the answer was lost, only the list of jobs can say what was accepted.
            jobs = answer["jobs"] if answer else self.api.items("/jobs", chat=self.chat, top_level=True)
            self.accepted |= {job["id"] for job in jobs if not job["automatic"]}
            self._see_through(meddling=0)

    def _read_the_rest(self):
        """Ask for what automation has left for later, so that the audit can expect every statement."""
        self._approve_backlog()
        last = len(self.lines) - 1
        if (boundary := self.api.chat(self.chat)["highest_processed"]) != last:
            self._submit("catchup", start=0 if boundary is None else boundary + 1, interval=INTERVAL)
        self._submit("extract", end=last)
        self._see_through(meddling=0)
        if self.api.preflight("side_prompt", self.chat, prompt="logbook")["ok"]:
            self._submit("side_prompt", prompt="logbook")
            self._see_through(meddling=0)

    def _rename_everything(self):
        """With nothing left to read, a rename must start no job and change nothing that any speaker is given."""
        before, jobs = Remembered.of(self, self.members), len(self._all_jobs())
        check_prompts(self, before)
        self._rename_chat()
        self._rename_card()
        self._rename_player()
        if self._random.random() < 0.5:
            for offer in self.api.chat(self.chat)["renames"]:
                self.api.send_once("POST", f"/chats/{self.chat}/renames", {"old": offer["old"], "change_memory": True})
        assert len(self._all_jobs()) == jobs, "a rename started a job"
        self.before_renaming = before
