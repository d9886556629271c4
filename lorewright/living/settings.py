"""What a user can choose about living memory. A null value means that the preset decides."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, Field, create_model

from lorewright.documented import Documented
from lorewright.library.settings import CommonSettings
from lorewright.living.narration_settings import Narration
from lorewright.living.tiers import EXTRACTED, TIERS, TierName
from lorewright.living.tiers.base import Tier
from lorewright.text.strings import Name

Preset = Literal["local", "hosted"]
Cap = Annotated[int, Field(ge=1, le=100_000)]

_REPLIES_A_PASS = {"low": 5, "medium": 3, "high": 1}
_LOCAL_PROVIDERS = ("ollama", "koboldcpp")


_CAP_FIELDS: dict[str, Any] = {tier.name: (Cap, tier.cap) for tier in TIERS.values() if tier.cap}
if TYPE_CHECKING:
    Caps = BaseModel
else:
    _ABOUT_CAPS = "How many stay active. The rest are archived, where search and recall still find them."
    Caps = create_model("Caps", __doc__=_ABOUT_CAPS, __config__={"extra": "forbid"}, **_CAP_FIELDS)


class Merging(Documented, extra="forbid"):
    enabled: bool = True
    """Whether overlapping facts are merged, in the next extraction call. Your own words and secrets are never
    rewritten.
    """
    after: dict[str, Annotated[int, Field(ge=1, le=1000)]] = {}
    """How many new items of a type wait for consolidation, where that is not the usual three or four."""

    def threshold(self, type_: str) -> int:
        return self.after.get(type_, 4 if type_ in ("fact", "event") else 3)


class ProfileTimer(Documented, extra="forbid"):
    every: int = Field(20, ge=1, le=10_000)
    """Profiles are brought up to date once this many messages have been read since the last time."""
    stale_minutes: int = Field(30, ge=1, le=1_000_000)
    """They are also brought up to date with the first messages that are sent this long after the last time."""


class Living(Documented, extra="forbid"):
    enabled: bool = False
    """Whether living memory is updated automatically. Jobs that you start run either way."""
    profile: Annotated[str, Field(max_length=300, pattern=r"^[^\x00]*$")] = ""
    """The profile for extraction, the summary, canon, recaps, checks and questions. Empty means the default profile."""
    preset: Preset | Literal["auto"] = "auto"
    """`local` reads 16 messages a call and leaves `knowledge` and `state` off, and `hosted` reads 25. `auto` is `local`
    for Ollama and KoboldCpp.
    """
    frequency: Literal["low", "medium", "high"] = "medium"
    """New messages are read every 5 (`low`), 3 (`medium`) or 1 (`high`) replies."""
    split: bool = False
    """Make one call for each tier, which works better with small models. The transcript comes first, so a prompt cache
    is reused.
    """
    window: int | None = Field(None, ge=1, le=500)
    """The most messages that one call reads. Null leaves it to the preset. Fewer are sent if the context is small."""
    tiers: dict[TierName, bool] = {}
    """The tiers that are turned on or off against the preset, such as `{"state": false}`."""
    scene_breaks: Literal["rule", "model"] = "rule"
    """`rule` ends a scene at a divider, a time skip or a six-hour pause, and `model` lets the same call decide. Either
    way a scene ends after 40 messages, or once it has run into another day.
    """
    from_other_chats: bool = True
    """If false, a chat sees only its own facts and those that you typed for its cards."""
    caps: Caps = Caps()
    consolidation: Merging = Merging()
    profiles: ProfileTimer = ProfileTimer()

    @property
    def replies_a_pass(self) -> int:
        return _REPLIES_A_PASS[self.frequency]

    @property
    def extracted_tiers(self) -> int:
        return sum(map(self.is_on, EXTRACTED))

    @property
    def extracts(self) -> bool:
        """Whether extraction runs automatically."""
        return self.enabled and self.extracted_tiers > 0

    @property
    def caps_by_tier(self) -> dict[Tier, int]:
        return {TIERS[name]: cap for name, cap in self.caps}

    def preset_for(self, provider: str | None) -> Preset:
        if self.preset == "auto":
            return "local" if provider in _LOCAL_PROVIDERS else "hosted"
        return self.preset

    def is_on(self, tier: Tier, preset: Preset = "hosted") -> bool:
        by_default = self.is_on(tier.on_with, preset) if tier.on_with else preset == "hosted" or tier.suits_small_models
        return self.tiers.get(tier.name, by_default)


class FoldChoices(Documented, extra="forbid"):
    preset: Name = "default"
    """The key of the preset for inline summaries."""
    review: bool = False
    """Whether the screens ask for a review of each summary that a model writes."""


class LivingSettings(CommonSettings):
    narration: Narration = Narration()
    living: Living = Living()
    folds: FoldChoices = FoldChoices()
