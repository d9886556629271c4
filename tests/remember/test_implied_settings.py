"""`remember` is one layer of settings beneath the user's own."""

import pytest


def switches(settings):
    parts = (settings[name]["enabled"] for name in ("auto_memory", "living", "context"))
    return (*parts, settings["side_prompts"]["automatic"], settings["auto_hide"]["mode"])


@pytest.mark.parametrize(
    ("remember", "expected"),
    [
        (None, (False, False, True, True, "none")),
        (True, (True, True, True, True, "all")),
        (False, (False, False, False, False, "none")),
    ],
)
def test_the_switch_stands_for_the_single_switches(api, remember, expected):
    assert switches(api.send("PATCH", "/settings", {"remember": remember})) == expected
    assert switches(api.put_chat(4)["settings"]) == expected


def test_a_chat_has_its_own_switch_and_any_single_setting_overrides_it(api):
    api.send("PATCH", "/settings", {"remember": False, "auto_memory": {"interval": 70}})
    api.put_chat(4)
    settings = api.configure(remember=True, living={"tiers": {"state": False}}, auto_hide={"mode": "none"})["settings"]
    assert switches(settings) == (True, True, True, True, "none")
    assert settings["auto_memory"]["interval"] == 70
    assert settings["living"]["tiers"] == {"scenes": False, "state": False}
    assert api.configure(remember=None)["settings"]["context"]["enabled"] is False
    assert api.refused("PATCH", "/settings", {"remember": "yes"}) == "bad_settings"


def test_small_contexts_get_shorter_scenes_and_windows_and_hide_earlier(api, model):
    def sizes(**settings):
        now = api.configure(**settings)["settings"]
        return now["auto_memory"]["interval"], now["living"]["window"], now["auto_hide"]["leave_visible"]

    api.put_chat(4)
    api.use(model, context_tokens=128_000)
    assert sizes(remember=True, narration={"context_tokens": 64_000}) == (28, None, 20)
    assert sizes(narration={"context_tokens": 8192}) == (20, None, 9)
    api.use(model, context_tokens=4096)
    assert sizes(narration={"context_tokens": 64_000}) == (8, 10, 20)
