"""Every provider in a whole job, and where its key may go."""

import json
import re
import sqlite3
from base64 import b64decode
from contextlib import closing

import pytest
from redis import Redis

from tests.support.models.dialects import BY_NAME, DIALECTS
from tests.support.models.model_server import Answer
from tests.support.models.provider_line import KEY, MEMORY

GATE = "gate-planted-9876543210"


@pytest.mark.parametrize("provider", BY_NAME)
def test_a_job_runs_through_each_provider(api, model, provider):
    dialect = BY_NAME[provider]
    api.use(model, **dialect.profile_at(model))
    api.put_chat(10)
    model.answers(dialect.overload(), dialect.says(MEMORY, thinking=True))
    job = api.run("memory")
    assert (job["attempts"], job["usage"]["completion_tokens"]) == (1, 20)
    assert [entry["content"] for entry in api.entries()] == [json.loads(MEMORY)["content"]]
    assert model.calls[-1].lines == list(range(10))


def _echoes(dialect):
    """A server that repeats the secrets in every way that it can fail, and then in its reply."""
    both = f"{KEY} {GATE}"
    stream = f"data: {json.dumps({'error': {'message': both}})}\n\n".encode()
    return [
        dialect.rejects(f"The schema of {both} is wrong."),
        Answer(f"<p>{both}</p>".encode(), 500),
        Answer(stream),
        Answer(b"", headers={"x-echo": f"\r\n{both}"}),
        dialect.says(f"I'm sorry, but I can't help with {both}."),
        dialect.bad_key(both),
        dialect.bad_key(both),
        dialect.says(MEMORY.replace("crossed", both)),
    ]


def test_a_planted_key_reaches_its_provider_and_nothing_else(installation, redis, model):
    installation.settings |= {"broker_url": redis.url, "log_level": "debug"}
    installation.start("worker")
    installation.start_api()
    api, shown = installation.owner(), []
    api.http.event_hooks["response"] = [lambda response: shown.append(f"{response.headers} {response.read()}")]
    with Redis.from_url(redis.url) as broker, broker.monitor() as monitor:
        for dialect in DIALECTS:
            name = dialect.name
            secrets = {"api_key": KEY, "extra_headers": {"x-gate": f"Token {GATE}"}}
            api.use(model, name, max_attempts=9, **dialect.profile_at(model), **secrets)
            api.request("PUT", "/profiles/bad", {"provider": name, "extra_headers": {f"a {GATE}": KEY}, "api_key": KEY})
            api.put_chat(4, name)
            model.answers(*_echoes(dialect))
            job = api.wait(api.submit("memory", name, profile=name), "failed")
            assert "[key]" in job["error"]["message"]
            assert api.post(f"/profiles/{name}/test")["problem"]["code"] == "auth_failed"
            api.wait(api.act(job, "retry"))
            assert GATE in model.calls[-1].headers["x-gate"]
            for path in (f"/jobs/{job['id']}/calls", f"/jobs/{job['id']}/history", api.book_path(name)):
                api.get(path)
        for path in ("/profiles", "/jobs", "/usage", "/export/profiles", "/export/profiles/warnings"):
            api.get(path)
        broker.echo("the end")
        commands = list(iter(lambda: monitor.next_command()["command"], "ECHO the end"))
    # Celery wraps a message's body in base64.
    bodies = [b64decode(body) for command in commands for body in re.findall(r'"body": "([\w+/=]+)"', command)]
    assert any(job["id"].encode() in body for body in bodies)

    backup = installation.folder / "backup.db"
    assert installation.run("backup", backup).returncode == 0
    with closing(sqlite3.connect(installation.data_dir / "lorewright.db")) as database:
        assert [row for row in database.iterdump() if KEY in row or GATE in row] == []
    for place in (shown, commands, bodies, installation.log, backup.read_bytes()):
        assert "planted" not in str(place)


@pytest.mark.parametrize(
    "fields",
    [
        {"extra_headers": {"Host": "elsewhere"}},
        {"extra_headers": {"X-Gate": "one\r\nX-Other: two"}},
        {"extra_body": {"messages": []}},
        {"extra_body": {"big": "x" * 30_000}},
        {"prices": {"input": -1}},
        {"provider": "carrier-pigeon"},
    ],
)
def test_a_field_that_cannot_work_is_refused_by_name(api, model, fields):
    assert api.refused("PUT", "/profiles/main", {"base_url": model.url, "model": "m"} | fields) == "bad_request"
    assert next(iter(fields)) in api.last_error["fields"][0]["path"]


def test_headers_are_kept_like_a_key(api, model):
    api.use(model, extra_headers={"X-Gate": GATE})
    assert api.use(model, temperature=1)["extra_header_names"] == ["x-gate"]
    assert api.use(model, extra_headers={})["extra_header_names"] == []
    api.use(model, extra_headers={"X-Gate": GATE})
    assert api.use(model, base_url=f"{model.url}/other")["extra_header_names"] == []


def test_a_profile_leaves_for_memory_books_by_its_servers_openai_route(api, model):
    api.use(model, **BY_NAME["gemini"].profile_at(model), requests_per_minute=5)
    [exported] = api.get("/export/profiles")["profiles"]
    assert exported["connection"]["endpoint"].endswith(f":{model.server_port}/v1beta/openai/chat/completions")
    assert "requests_per_minute" in str(api.items("/export/profiles/warnings"))
