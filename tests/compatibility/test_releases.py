"""Every release's clients and databases still work. docs/architecture.md says how one is recorded."""

import json
import shutil

import pytest

from lorewright import __version__
from tests.compatibility import breaks
from tests.compatibility.record import RELEASES, answer_to
from tests.support.furnished import fenced_service, rows_of
from tests.support.operations import document_of

each_release = pytest.mark.parametrize("release", sorted(folder.name for folder in RELEASES.iterdir()))


def recorded(release, name):
    return json.loads((RELEASES / release / f"{name}.json").read_bytes())


@each_release
def test_no_route_parameter_or_field_has_gone_or_become_required(release, tmp_path, model):
    with fenced_service(tmp_path, model) as api:
        assert list(breaks.in_documents(recorded(release, "openapi"), document_of(api))) == []


@each_release
def test_its_database_opens_whole_and_its_jobs_go_on(release, tmp_path, model):
    shutil.copy(RELEASES / release / "lorewright.db", tmp_path)
    with fenced_service(tmp_path, model) as api:
        assert rows_of(api)  # every column of every table is there
        answers = recorded(release, "answers").items()
        assert [lost for path, old in answers for lost in breaks.in_answers(old, answer_to(api, path), path)] == []

        api.use(model)
        jobs = {job["state"]: job for job in api.items("/jobs")}
        assert api.act(jobs["needs_review"], "review", {"decision": "approve"})["state"] == "completed"
        api.wait(api.act(jobs["failed"], "retry"))
        api.restart()
        api.wait(jobs["queued"])
        assert api.ranges() == [(0, 9), (10, 19), (20, 29)]
        assert "Saltmarsh" in api.get("/chats/tale/search", q="ferry")["items"][0]["text"]


def test_breaks_are_noticed_and_additions_are_not():
    old, new = recorded(__version__, "openapi"), recorded(__version__, "openapi")
    paths, schemas = new["paths"], new["components"]["schemas"]
    del paths["/v1/stop"], schemas["Progress"]["properties"]["done"], schemas["NewBranch"]["properties"]["at"]
    paths["/v1/usage"]["get"]["parameters"].pop(0)
    paths["/v1/books"]["get"]["parameters"][0]["required"] = True
    schemas["Review"]["required"].append("draft")
    schemas["Review"]["properties"]["decision"]["enum"].remove("reject")
    assert set(breaks.in_documents(old, new)) >= {
        "POST /stop is gone",
        "GET /jobs: answer 200.items[].progress.done is gone",
        "POST /chats/{chat}/branches: body.at is gone",
        "GET /usage: query.days is gone",
        "GET /books: query.limit has become required",
        "POST /jobs/{job_id}/review: body.draft has become required",
        "POST /jobs/{job_id}/review: body.decision lacks 'reject'",
    }
    assert list(breaks.in_documents(new, old)) == []
    assert list(breaks.in_answers({"a": [1], "b": 1}, {"a": [2], "c": 1}, "x")) == [
        "x.a[0] was 1 and is 2",
        "x.b is gone",
    ]
