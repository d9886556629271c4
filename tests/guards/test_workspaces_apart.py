"""Every route in the OpenAPI document needs a token, and keeps to that token's workspace."""

import re

import httpx
import pytest

from tests.support.api import Api
from tests.support.furnished import fenced_service, furnish, neighbour_of, rows_of
from tests.support.operations import document_of, operations_in

SECRET, KEY = "Zanzibar", "sk-only-the-owners"
OPEN = {"/healthz", "/readyz"}
MOMENT = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
NOTHING = {"job_id": ["none"]}


@pytest.fixture
def owner(tmp_path, model):
    with fenced_service(tmp_path, model) as api:
        yield api


def requests(api, things, *methods):
    wanted = (each for each in operations_in(document_of(api)) if not methods or each.method in methods)
    return [request for operation in wanted for request in operation.requests(things)]


def test_every_route_refuses_a_missing_or_wrong_token(owner, model):
    document = document_of(owner)
    assert {path for path in document["paths"] if not path.startswith("/v1/")} == OPEN | {"/metrics"}
    strangers = [Api(owner.url, token) for token in ("none", "guess", owner.token[:-1])]
    del strangers[0].http.headers["authorization"]
    for operation in operations_in(document):
        for stranger in strangers:
            response = operation.requests(NOTHING)[0].send(stranger, model)
            assert (response.status_code, response.json()["error"]["code"]) == (401, "unauthorized"), operation
    assert httpx.get(f"{owner.url}/metrics", trust_env=False).status_code == 401


@pytest.mark.slow
def test_what_others_do_changes_no_answer_to_an_empty_workspace(owner, model):
    def answers():
        names = NOTHING | {"chat": ["tale"], "book": ["Memories"], "key": ["mine"], "profile": ["main"]}
        asked = requests(stranger, names, "GET")
        return {each.path: MOMENT.sub("", each.send(stranger, model).text) for each in asked}

    stranger = neighbour_of(owner, "stranger")
    before = answers()
    things = furnish(owner, model, SECRET)
    owner.post("/queue/pause")
    owner.send("PUT", "/queue/replying", {})
    owner.send("PUT", "/usage/cap", {"tokens": 5})
    for request in requests(owner, things, "GET"):
        request.send(owner, model)  # whatever is cached is now the owner's
    after = answers()
    assert [path for path in before if after[path] != before[path]] == []


@pytest.mark.slow
def test_no_route_reads_changes_or_stops_the_things_of_another_workspace(owner, model):
    theirs = furnish(owner, model, SECRET, api_key=KEY)
    reads = requests(owner, theirs, "GET")
    assert sum(SECRET in request.send(owner, model).text for request in reads) > 30
    rows, calls, visits = rows_of(owner), len(model.calls), len(model.visits)

    neighbour = neighbour_of(owner, "neighbour")
    ours = furnish(neighbour, model)
    assert not {*theirs["job_id"], *theirs["fold"]} & {*ours["job_id"], *ours["fold"]}
    foreign = {*theirs["job_id"], *theirs["fact"], *theirs["fold"]} - set(ours["fact"])
    reached = set()
    for operation in operations_in(document_of(owner)):
        prying = [each for each in operation.requests(theirs) if each not in operation.requests(ours)]
        for request in (*prying, *operation.requests(ours)):
            response = request.send(neighbour, model)
            neighbour.work()
            assert response.status_code < 500 and SECRET not in response.text, request
            if foreign & set(request.parts.values()):
                assert response.status_code == 404, request
            elif request not in prying:
                assert not any(id_ in response.text for id_ in foreign), request
            if response.is_success:
                reached.add(str(operation))
    assert len(reached) > 150

    now = rows_of(owner)
    changed = {table.name for table in rows if any(row not in now[table] for row in rows[table])}
    assert changed <= {"tallies"}  # the installation's metrics
    sent = repr([*model.calls[calls:], *model.visits[visits:]])
    assert SECRET not in sent and KEY not in sent
    assert not any("Saltmarsh" in request.send(owner, model).text for request in reads)
