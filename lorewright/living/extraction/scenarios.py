"""The model test: three short stories, the items that a capable model extracts from each, and the scoring."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lorewright.documented import Documented
from lorewright.living.content import Content
from lorewright.living.tiers import TierName
from lorewright.living.tiers.arcs import ARCS
from lorewright.living.tiers.base import Tier
from lorewright.living.tiers.knowledge import KNOWLEDGE
from lorewright.living.tiers.long_term import LONG_TERM
from lorewright.living.tiers.session import SESSION
from lorewright.living.tiers.state import STATE

_PASS_MARK = 0.6
_COST_OF_A_FAULT = 0.15


@dataclass(frozen=True)
class ExpectedItem:
    """An expected item. It is recognised by patterns that must all match, so that any phrasing is accepted."""

    description: str
    patterns: tuple[str, ...]

    def is_in(self, items: Sequence[str]) -> bool:
        return any(all(re.search(pattern, item, re.IGNORECASE) for pattern in self.patterns) for item in items)


def _expect(description: str, *patterns: str) -> ExpectedItem:
    return ExpectedItem(description, patterns)


class Score(Documented):
    tier: TierName
    scenario: str
    hint: str
    passed: bool
    score: float
    expected: list[str]
    found: list[str]
    missed: list[str]
    faults: list[str]
    items: list[str]
    """The items that would have been remembered."""
    raw: str


@dataclass(frozen=True)
class Scenario:
    scenario: str
    tier: Tier
    hint: str
    expected: tuple[ExpectedItem, ...]
    mistakes: tuple[ExpectedItem, ...] = ()
    enough: int | None = None
    """How many expected items earn the full score, where a model may fairly put some in another tier."""

    def score(self, contents: Sequence[Content], faults: Sequence[str], raw: str) -> Score:
        items = [self.tier.wording(content) for content in contents]
        found = [expected_item.description for expected_item in self.expected if expected_item.is_in(items)]
        repeats = [f"Repeated: {item}" for item in dict.fromkeys(items) if items.count(item) > 1]
        faults = [
            *faults,
            *repeats,
            *(expected_item.description for expected_item in self.mistakes if expected_item.is_in(items)),
        ]
        share = min(1, len(found) / (self.enough or len(self.expected)))
        score = round(max(0, share - _COST_OF_A_FAULT * len(faults)), 2)
        expected = [expected_item.description for expected_item in self.expected]
        return Score(
            tier=self.tier.name,
            scenario=self.scenario,
            hint=self.hint,
            passed=score >= _PASS_MARK,
            score=score,
            expected=expected,
            found=found,
            missed=[description for description in expected if description not in found],
            faults=faults,
            items=items,
            raw=raw,
        )


PLAYED_BY_THE_MODEL = {"investigation": "Corvin", "secrets": "Bettany", "state": "Halvard"}

SCENARIOS = (
    Scenario(
        "investigation",
        LONG_TERM,
        "Five or more lasting facts about who these people are and what they are to each other.",
        (
            _expect("Corvin is the warden of Eddlemere", "corvin", "warden"),
            _expect("Corvin has lost a hand", "corvin", r"\bhand\b"),
            _expect("Ysolde is Corvin's sister", "ysolde", "sister|brother|sibling"),
            _expect("They have been estranged for years", "quarrel|estrang|three years|not spoken|falling"),
            _expect("Corvin drinks only nettle tea", r"\btea\b|spirits|alcohol"),
            _expect("Corvin is afraid of deep water", "water|boat", "terrif|afraid|fear"),
            _expect("Corvin has come to trust Tamsin", "trust", "tamsin"),
            _expect("The tide bell was taken", "bell", "vanish|stol|missing|gone|taken|disappear|theft"),
        ),
        enough=5,
    ),
    Scenario(
        "investigation",
        SESSION,
        "Four or more clues and developments of this scene.",
        (
            _expect("The bolts were undone with a key", r"bolts|\bkeys?\b"),
            _expect("Blue wax points to the Salters' Guild", "wax"),
            _expect("A brass button bears a heron", "button|heron"),
            _expect("The Ferryman paid four hundred crowns", "ferryman|crowns"),
            _expect("The bell was cracked", "bell", "crack"),
            _expect("Cart tracks lead to the salt mine", r"\bmine\b"),
            _expect("Corvin gave Tamsin his badge", "badge", "tamsin"),
        ),
        enough=4,
    ),
    Scenario(
        "investigation",
        ARCS,
        "Three or four threads that are still open, and nothing that has been settled.",
        (
            _expect("The bell must be found before the spring tide", "bell"),
            _expect("Ysolde is missing, and Tamsin has promised to find her", "ysolde|sister"),
            _expect("Nobody knows who the Ferryman is", "ferryman"),
            _expect("Nobody knows whose badge the heron is", "heron|button"),
            _expect("The sealed mine has yet to be searched", r"\bmine\b"),
        ),
        (_expect("Getting into the workshop is listed as open, though it is settled", "spare|crucible|locked"),),
        enough=3,
    ),
    Scenario(
        "secrets",
        KNOWLEDGE,
        "One entry for each of the five tags, each for the right person.",
        (
            _expect("Wren knows of the wrong medicine", r"^wren knows", "foxglove|bottle|medicine|mistake|swap|eye"),
            _expect("Wren suspects Pim of stealing", r"^wren suspects", "pim|apprentice"),
            _expect("Garrick wrongly believes in a curse", r"^garrick wrongly believes", "curse|well|fever"),
            _expect("Pim is unaware of Bettany's failing eyes", r"^pim does not know", "eye|sight|vision|foxglove"),
            _expect("Bettany is hiding her mistake from Garrick", r"^bettany is hiding", "garrick"),
        ),
        (
            _expect("Garrick is given a secret that he has not heard", r"^garrick (knows|is hiding)", "foxglove|swap"),
            _expect("A suspicion is filed as knowledge", r"^wren knows", "pim", "steal|stole|taking|thie"),
        ),
    ),
    Scenario(
        "state",
        STATE,
        "What can be seen of those who are there. Nothing for those who are only mentioned, and no padding.",
        (
            _expect("Nix has sprained her ankle", "^nix", "ankle"),
            _expect("Nix wears a cook's apron", "^nix", "apron"),
            _expect("Halvard's forearm is cut", "^halvard", "arm|gash"),
            _expect("Halvard has a crowbar", "^halvard", "crowbar"),
            _expect("The Amber Crown is cracked, and in Nix's sack", "crown", "crack|sack|nix"),
            _expect("The treasury is sealed and filling with gas", "treasury", "gas|sealed|portcullis"),
        ),
        (_expect("Somebody who is only mentioned has a state", "^(old )?marrow|^(the )?duchess"),),
        enough=5,
    ),
)
