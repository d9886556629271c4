"""What the setting `remember` implies. The implied settings lie beneath all that the user has set."""

from lorewright.jsontext import JsonObject

SCENE_MESSAGES, VISIBLE_MESSAGES, WINDOW_MESSAGES = 28, 20, 40
USUAL_BUDGET, _LEAST_BUDGET, _MOST_BUDGET = 4000, 300, 8000
_TOKENS_IN_A_MESSAGE = 200
_TOKENS_BESIDE_THE_MESSAGES = 2000
"""What a memory model's context also holds: instructions, notes and the reply."""

_OFF: JsonObject = {
    "auto_memory": {"enabled": False},
    "auto_hide": {"mode": "none"},
    "side_prompts": {"automatic": False},
    "living": {"enabled": False},
    "narration": {"recap": {"enabled": False}},
    "context": {"enabled": False},
}


def implied(remember: object, memory_context: int | None = None, role_play_context: int | None = None) -> JsonObject:
    """The settings that this value of `remember` stands for, sized to the two models' contexts where they are known."""
    if remember is not True:
        return _OFF if remember is False else {}
    readable = _messages_in(memory_context - _TOKENS_BESIDE_THE_MESSAGES) if memory_context else WINDOW_MESSAGES
    # A quarter of the role-play context is for memory, and another for the card and the reply.
    history = _messages_in(role_play_context // 2) if role_play_context else SCENE_MESSAGES + VISIBLE_MESSAGES
    visible = max(6, min(VISIBLE_MESSAGES, history * 2 // 5 + 1))
    # A scene grows by up to a quarter to reach a scene break, and must be remembered before it leaves the prompt.
    scene = max(8, min(SCENE_MESSAGES, readable * 4 // 5, history))
    window = {"window": max(6, readable)} if readable < WINDOW_MESSAGES else {}
    budget = budget_for(role_play_context) if role_play_context else USUAL_BUDGET
    return {
        "auto_memory": {"enabled": True, "interval": scene},
        "repair_memories": True,
        "end_at_scene_breaks": True,
        "auto_accept_participants": True,
        "auto_hide": {"mode": "all", "leave_visible": visible},
        "living": {"enabled": True, "frequency": "low", "tiers": {"scenes": False}} | window,
        # The story so far gets about 30% of the budget, and the summary leaves half of that to the memories after it.
        "narration": {"summary": {"length": max(50, budget * 15 // 100)}},
        "context": {"budget": budget},
    }


def budget_for(role_play_context: int) -> int:
    """The tokens that memory may add to a prompt, unless the user has set them."""
    return min(max(role_play_context // 4, _LEAST_BUDGET), _MOST_BUDGET)


def _messages_in(tokens: int) -> int:
    return tokens // _TOKENS_IN_A_MESSAGE
