import http.client
import re

import httpx
import pytest

from tests.support.api import Api, segment
from tests.support.chats import chat_file, story


def test_every_route_refuses_a_missing_or_wrong_token(embedded):
    routes = httpx.get(f"{embedded.url}/openapi.json", timeout=60).json()["paths"]
    stranger = Api(embedded.url, "guess")
    guarded = [(method, re.sub(r"\{\w+\}", "1", path)) for path in routes for method in routes[path] if "/v1" in path]
    assert len(guarded) > 30
    for method, path in guarded:
        assert stranger.refused(method, path.removeprefix("/v1")) == "unauthorized"
    assert httpx.get(f"{embedded.url}/v1/jobs").status_code == 401
    assert httpx.get(f"{embedded.url}/healthz").json()["status"] == "ok"


def test_a_workspace_sees_and_stops_only_its_own(api, embedded, model):
    api.use(model)
    api.put_chat(20)
    api.run("memory", start=0, end=9)
    model.hold()
    job = api.submit("memory")

    neighbour = embedded.new_workspace()
    assert [neighbour.items(path) for path in ("/chats", "/books", "/jobs", "/profiles")] == [[]] * 4
    assert neighbour.refused("GET", "/chats/tale") == "chat_not_found"
    assert neighbour.refused("GET", api.book_path()) == "book_not_found"
    assert neighbour.refused("POST", f"/jobs/{job['id']}/cancel") == "job_not_found"
    assert neighbour.post("/stop") == {"canceled": 0}
    assert neighbour.put_chat(3)["message_count"] == 3
    assert api.post("/stop") == {"canceled": 1}


def test_a_browser_on_another_origin_may_call_and_read_errors_and_etags(api):
    origin = {"origin": "http://127.0.0.1:8000"}
    asks = {"access-control-request-method": "PUT", "access-control-request-headers": "authorization,if-match"}
    assert httpx.options(f"{api.url}/v1/books/x", headers=origin | asks).status_code == 200
    assert httpx.get(f"{api.url}/v1/jobs", headers=origin).headers["access-control-allow-origin"] == "*"
    assert api.request("GET", "/jobs", headers=origin).headers["access-control-expose-headers"] == "ETag"


def test_an_idempotency_key_gives_the_same_job_again(either_api):
    api = either_api
    api.put_chat(10)
    request, key = {"kind": "memory", "chat": "tale"}, {"idempotency-key": "once"}
    first = api.wait(api.send("POST", "/jobs", request, key))
    assert api.send("POST", "/jobs", request, key)["id"] == first["id"]
    assert api.refused("POST", "/jobs", request | {"review": True}, key) == "idempotency_key_reused"
    assert len(api.items("/jobs")) == 1


def test_an_unchanged_job_list_is_a_304(either_api):
    api = either_api
    api.put_chat(10)
    job = api.run("memory")
    known = {"if-none-match": api.request("GET", "/jobs").headers["etag"]}
    assert api.request("GET", "/jobs", headers=known).status_code == 304
    assert api.request("GET", "/jobs", headers=known, state="failed").status_code == 200
    api.send("DELETE", f"/jobs/{job['id']}")
    assert api.request("GET", "/jobs", headers=known).json()["items"] == []


def test_jobs_are_listed_newest_first_filtered_and_paged(api):
    api.put_chat(50)
    api.put_chat(5, "other")
    parent, single = api.run("catchup", interval=10), api.run("memory", "other")

    pages = [api.get("/jobs", limit=3)]
    while pages[-1]["next"]:
        pages.append(api.get("/jobs", limit=3, cursor=pages[-1]["next"]))
    ids = [job["id"] for page in pages for job in page["items"]]
    assert (len(pages), len(set(ids)), ids[0], ids[-1]) == (3, 7, single["id"], parent["id"])
    filters = {"chat": "other"}, {"kind": "catchup"}, {"parent": parent["id"]}, {"state": "failed"}, {"top_level": True}
    assert [len(api.items("/jobs", **wanted)) for wanted in filters] == [1, 1, 5, 0, 2]
    assert api.refused("GET", "/jobs", limit=501) == "bad_request"


def test_only_a_finished_job_can_be_dismissed(api, model):
    api.use(model)
    api.put_chat(10)
    model.hold()
    job = api.submit("memory")
    assert api.refused("DELETE", f"/jobs/{job['id']}") == "job_not_finished"
    api.act(job, "cancel")
    api.send("DELETE", f"/jobs/{job['id']}")
    assert api.refused("GET", f"/jobs/{job['id']}") == "job_not_found"


@pytest.mark.parametrize("name", ["a/b/export", "100% ?#&", "%2F", "夜の門 🚪", "'; DROP TABLE chats; --"])
def test_a_name_is_any_text(either_api, name):
    assert either_api.put_chat(3, name)["id"] == name
    either_api.send("PUT", f"/books/{segment(name)}", {"entries": {}})
    assert either_api.send("PATCH", f"/chats/{segment(name)}", {"book": name})["book"] == name
    assert either_api.run("memory", name)["chat"] == name


@pytest.mark.parametrize(
    ("method", "path", "body", "code"),
    [
        ("POST", "/jobs", b"{not json", "bad_json"),
        ("POST", "/jobs", b"[" * 5000 + b"]" * 5000, "json_too_deep"),
        ("PATCH", "/settings", b'{"token_threshold": NaN}', "bad_json"),
        ("PATCH", "/settings", {"auto_memory": {"interval": 0}}, "bad_settings"),
        ("PUT", "/profiles/p", {"base_url": "ftp://host", "model": "m"}, "bad_request"),
        ("PUT", "/chats/a%00b", chat_file(story(1)), "bad_request"),
        ("GET", "/nowhere", None, "not_found"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_gets_the_usual_error_shape(api, method, path, body, code):
    assert api.refused(method, path, body) == code
    assert api.last_error.keys() - {"fields"} == {"code", "message", "hint", "status"}


def test_an_oversized_request_is_refused_before_it_is_read(api, embedded):
    connection = http.client.HTTPConnection("127.0.0.1", embedded.port)
    headers = {"authorization": f"Bearer {api.token}", "content-length": str(201 * 2**20)}
    connection.request("PUT", "/v1/chats/huge", headers=headers)
    response = connection.getresponse()
    assert (response.status, b"200 MB" in response.read()) == (413, True)


def test_fields_are_described_by_their_docstrings_even_inherited_ones(api):
    document = httpx.get(f"{api.url}/openapi.json", trust_env=False, timeout=60).json()
    fields = document["components"]["schemas"]["CatchupParams"]["properties"]
    assert fields["interval"]["description"] == "The number of messages in each chunk."
    assert fields["replace_excerpts"]["description"].startswith("Treat excerpt-only memories as absent")
