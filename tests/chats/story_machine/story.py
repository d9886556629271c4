"""A small model of the rules. It knows each message's identity outright, where the service has to work it out."""

from dataclasses import dataclass, field

from tests.chats.story_machine.texts import Clue, written


@dataclass
class Story:
    name: str
    speakers: dict = field(default_factory=lambda: {True: "Ivo", False: "Maren"})  # by `is_user`
    hero: str = "Pell"  # the name in every clue
    order: list = field(default_factory=list)  # identities

    # By identity.
    lines: dict = field(default_factory=dict)
    meanings: dict = field(default_factory=dict)
    styles: dict = field(default_factory=dict)
    before_edit: dict = field(default_factory=dict)

    processed: set = field(default_factory=set)
    lost_future: set = field(default_factory=set)
    """The messages that a rewind or a branch cut off."""
    auto_hide: bool = False
    hidden_for_us: set = field(default_factory=set)
    """The messages that auto-hide may have taken. The user leaves their hidden flag alone."""

    # Each of these readings is {identity: the meaning that was read, or None if the message was skipped}.
    memories: dict = field(default_factory=dict)  # by uid
    tracker_runs: dict = field(default_factory=dict)  # by the number that the run wrote into the tracker

    # By a clue's number.
    clues: dict = field(default_factory=dict)
    said_in: dict = field(default_factory=dict)
    learnt: dict = field(default_factory=dict)
    """For each extracted clue, those that the model said it replaces when it first read it."""
    ever_replaced: dict = field(default_factory=dict)
    """The same, over all its readings."""

    def write(self, identity, meaning, styles=frozenset()):
        self.meanings[identity], self.styles[identity] = meaning, styles
        self.lines[identity]["mes"] = written(meaning, self.hero, styles)
        if isinstance(meaning, Clue):
            self.clues[meaning.number], self.said_in[meaning.number] = meaning, identity

    @property
    def messages(self):
        return [self.lines[identity] for identity in self.order]

    def positions(self, identities):
        return [n for n, identity in enumerate(self.order) if identity in identities]

    def reading(self, start, end):
        """What a job reads of a range: all but the messages that the user hid."""
        return {
            i: None if self.lines[i]["is_system"] and i not in self.hidden_for_us else self.meanings[i]
            for i in self.order[start : end + 1]
        }

    def still_says(self, identity, meaning):
        return identity in self.order and self.meanings[identity] == meaning

    def has_changed(self, reading):
        return any(meaning and not self.still_says(i, meaning) for i, meaning in reading.items())

    # Memories and hiding

    @property
    def boundary(self):
        return max(self.positions(self.processed), default=None)

    def process_up_to(self, position):
        self.processed = set(self.order[: 0 if position is None else position + 1])

    def read_by(self, uid):
        return {identity: meaning for identity, meaning in self.memories[uid].items() if meaning}

    def range_of(self, uid):
        positions = self.positions(self.memories[uid])
        return (positions[0], positions[-1]) if self.positions(self.read_by(uid)) else None

    @property
    def covered(self):
        return {identity for uid in self.memories for identity in self.read_by(uid)}

    @property
    def covered_as_they_read(self):
        return {i for uid in self.memories for i, meaning in self.read_by(uid).items() if self.still_says(i, meaning)}

    @property
    def gaps(self):
        below = self.order[: 0 if self.boundary is None else self.boundary + 1]
        return [n for n, identity in enumerate(below) if identity not in self.covered]

    @property
    def hidden(self):
        return {identity for identity in self.order if self.lines[identity]["is_system"]}

    # Facts

    @property
    def standing(self):
        """The clues that the story holds now."""
        return {number for number, clue in self.clues.items() if self.still_says(self.said_in[number], clue)}

    def clues_of(self, identities):
        """Every clue that these messages hold or once held."""
        return {number for number, identity in self.said_in.items() if identity in identities}

    def is_before(self, first, second):
        """Whether both clues stand, in this order."""
        return {first, second} <= self.standing and (
            self.order.index(self.said_in[first]) < self.order.index(self.said_in[second])
        )

    def learn(self, number, replaces):
        self.learnt.setdefault(number, set(replaces))
        self.ever_replaced.setdefault(number, set()).update(replaces)

    def rewordings(self, number):
        """The clues on the same topic that the clue's message has held, itself included."""
        return {n for n in self.clues_of({self.said_in[number]}) if self.clues[n].topic == self.clues[number].topic}

    def must_be_replaced(self, facts):
        """Those of `facts` that another of them replaced. Rewording the earlier message does not undo that."""
        return {
            old
            for new in facts
            for old in facts
            if old in self.learnt[new] or (self.is_before(old, new) and self.rewordings(old) & self.learnt[new])
        }

    def may_be_replaced(self, facts):
        return {old for new in facts for old in facts if self.rewordings(old) & self.ever_replaced[new]}

    # Trackers

    def runs_that_lose(self, runs, identities):
        """For each of a tracker's runs, whether it read one of these messages."""
        return [any(self.tracker_runs[run].get(identity) for identity in identities) for run in runs]
