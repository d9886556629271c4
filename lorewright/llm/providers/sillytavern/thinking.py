"""The fields about thinking that SillyTavern's page adds to a request. Its server takes their absence for "off"."""

import re

from lorewright.jsontext import JsonObject

# For these sources the server turns the effort into a budget, and enables thinking if it is missing.
_BUDGETS_THINKING = {"claude", "makersuite", "vertexai"}
_TAKES_THREE_EFFORTS = {
    *("openai", "azure_openai", "custom", "xai", "aimlapi", "openrouter"),
    *("pollinations", "perplexity", "cometapi", "electronhub", "chutes"),
}
_EFFORTS = ("min", "low", "medium", "high", "max")


def fields_for(source: str, shows_thoughts: bool) -> JsonObject:
    """The fields that are always sent. An effort that the user chose replaces the one here, unless it is refused."""
    return {"include_reasoning": shows_thoughts} | ({"reasoning_effort": "auto"} if source in _BUDGETS_THINKING else {})


def effort_for(source: str, model: str, chosen: object, shows_thoughts: bool) -> str | None:
    """What the source calls the effort that the user chose, or `None` for the model's own."""
    if not isinstance(chosen, str) or chosen not in _EFFORTS:
        return None
    return _renamed_efforts(source, model, shows_thoughts).get(chosen, chosen)


def _renamed_efforts(source: str, model: str, shows_thoughts: bool) -> dict[str, str]:
    match source:
        case "deepseek":
            return {"min": "low", "medium": "high"}
        case "fireworks":
            return {"min": "low"}
        case "custom" if model.startswith("koboldcpp/"):
            return {"min": "minimal", "max": "xhigh"}
        case "openrouter" if not shows_thoughts:
            return {"min": "none", "max": "high"}
        case "openai" | "azure_openai":
            least = "none" if re.match(r"gpt-5\.[456]", model) else "min" if model.startswith("gpt-5") else "low"
            most = "max" if model.startswith("gpt-6-astra") else "xhigh" if model.startswith("gpt-5.6") else "high"
            return {"min": least, "max": most}
    return {"min": "low", "max": "high"} if source in _TAKES_THREE_EFFORTS else {}
