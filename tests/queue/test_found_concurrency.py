"""Without a limit of its own, a profile finds out how many calls a hosted provider takes at once."""

import threading

import pytest

from lorewright.llm.profile import Profile
from tests.support.models.model_server import fails, remembers
from tests.support.waiting import wait_until


def slots(api):
    return {each["name"]: each["slots"] for each in api.get("/queue")["connections"][0]["profiles"]}


@pytest.mark.parametrize(
    ("provider", "address", "finds"),
    [
        ("openai", "https://models.example/v1", True),
        ("anthropic", "https://models.example", True),
        ("openrouter", "http://127.0.0.1:8080/v1", True),
        ("openai", "http://127.0.0.1:8080/v1", False),
        ("openai", "http://192.168.1.20:1234/v1", False),
        ("anthropic", "http://attic.local:8080", False),
        ("koboldcpp", "https://models.example", False),
        ("sillytavern", "https://models.example", False),
    ],
)
def test_only_a_hosted_provider_without_a_set_limit_finds_its_own(provider, address, finds):
    fields = {"provider": provider, "base_url": address, "model": "any"}
    assert Profile(**fields).finds_its_concurrency is finds
    assert not Profile(**fields, max_concurrency=4).finds_its_concurrency


def test_the_limit_grows_only_while_jobs_wait_and_binds_no_other_profile(api, model):
    api.use(model, provider="openrouter")
    api.use(model, "narrow", provider="openrouter", max_concurrency=2)
    api.use(model, "wide", provider="openrouter", max_concurrency=30)
    api.put_chat(48)
    api.run("catchup", interval=2, end=7)
    assert slots(api)["main"] == 4

    first_round, rest = threading.Event(), threading.Event()
    model.script = lambda call: remembers(call, after=first_round if call.first < 16 else rest)
    job = api.submit("catchup", interval=2)
    first_round.set()
    wait_until(lambda: len(api.ranges()) == 8 and len(model.calls) == 16)
    assert (slots(api), model.in_flight) == ({"main": 8, "narrow": 2, "wide": 30}, 8)
    assert api.get("/queue")["connections"][0]["narrowed_to"] is None
    rest.set()
    api.wait(job)
    assert slots(api)["main"] > 8


def test_a_refusal_narrows_the_limit_that_was_found(api, model):
    api.use(model, provider="openrouter", max_attempts=1)
    api.put_chat(40)
    release = threading.Event()

    def takes_six(call):
        if call.first >= 8 and not release.is_set():
            return fails(429) if model.in_flight >= 6 else remembers(call, after=release)
        return None

    model.script = takes_six
    job = api.submit("catchup", interval=2)
    wait_until(lambda: (api.get("/queue")["connections"][0]["narrowed_to"] or 8) < 8)
    assert slots(api)["main"] < 8
    release.set()
    assert {child["attempts"] for child in api.children(api.wait(job))} == {1}


def test_a_local_server_stays_at_four(api, model):
    api.use(model)
    api.put_chat(24)
    api.run("catchup", interval=2)
    assert (slots(api)["main"], model.most_in_flight <= 4) == (4, True)
