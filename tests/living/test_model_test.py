"""The model test runs fixed stories through the real extraction, and scores what comes back."""

import json

from tests.support.models.model_server import says


def told(*texts):
    return [{"text": text} for text in texts]


def knows(subject, tag, text, **fields):
    return {"subject": subject, "tag": tag, "text": text} | fields


def state(name, field, value):
    return {"name": name, "field": field, "value": value}


CAPABLE = {
    "long_term": told(
        "Corvin Hale has been the warden for nineteen years.",
        "Corvin lost his left hand in a flood.",
        "Ysolde, the bell-founder, is Corvin's sister.",
        "Corvin drinks nothing but nettle tea.",
        "Corvin now trusts Tamsin.",
    ),
    "session": told(
        "The bolts were undone.", "Blue wax was on the beam.", "The bell was cracked.", "A button lay there."
    ),
    "arcs": told("Who took the tide bell?", "Tamsin promised to find Ysolde.", "Who is the Ferryman?"),
    "knowledge": [
        knows("Wren", "knows", "Bettany gave the boy foxglove."),
        knows("Wren", "suspects", "Pim takes the coins."),
        knows("Garrick", "believes", "The tinker cursed the well."),
        knows("Pim", "unaware", "Bettany's eyes are failing."),
        knows("Bettany", "hiding", "She poisoned the boy.", hidden_from="Garrick"),
    ],
    "state": [
        state("Nix", "injuries", "sprained ankle"),
        state("Nix", "outfit", "a cook's apron"),
        state("Halvard", "injuries", "a gash on the forearm"),
        state("Halvard", "carrying", "crowbar"),
        state("Treasury", "hazards", "green gas"),
    ],
}


def test_a_capable_model_passes_in_three_calls_and_no_story_is_touched(api, model):
    api.use(model)
    api.put_chat(10)
    api.configure(language="Welsh")
    model.script = lambda call: says(json.dumps(CAPABLE))

    result = api.run("model_test")["result"]

    assert result["passed"] and result["score"] == 1
    assert [tier["tier"] for tier in result["tiers"]] == list(CAPABLE)
    assert "Corvin is afraid of deep water" in result["tiers"][0]["missed"]
    assert len(model.calls) == 3 and not any("Line 1." in call.prompt or "Welsh" in call.prompt for call in model.calls)
    assert not api.items("/chats/tale/facts", spoilers=True)


def test_a_weak_model_is_marked_down_tier_by_tier_without_being_asked_again(api, model):
    api.use(model)
    api.put_chat(2)
    padded = [*CAPABLE["state"][:4], state("Old Marrow", "mood", "smug"), state("Nix", "goal", "unknown")]
    replies = [CAPABLE, "Once upon a time.", {"arcs": []}, CAPABLE, {"state": padded}]
    model.answers(*(says(json.dumps(reply)) for reply in replies))

    result = api.run("model_test", split=True)["result"]

    assert [tier["passed"] for tier in result["tiers"]] == [True, False, False, True, False] and not result["passed"]
    _, session, arcs, _, ledger = result["tiers"]
    assert (session["raw"], session["faults"]) == ('"Once upon a time."', ["The reply holds no JSON object."])
    assert arcs["missed"] == arcs["expected"] and len(ledger["faults"]) == 2 and len(model.calls) == 5
