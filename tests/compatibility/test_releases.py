"""What each release's manual shows still works, and so do its data and tokens.

docs/architecture.md says how one is recorded.
"""

import json
import re
import shutil
from contextlib import closing

import pytest

from lorewright import __version__
from tests.compatibility import breaks, manual
from tests.compatibility.record import RELEASES, answer_to
from tests.support.api import Api
from tests.support.furnished import fenced_service, rows_of
from tests.support.hosting.service import ROOT, Installation
from tests.support.operations import document_of

CHANGED_DEFAULTS = re.compile(r"(?<!own_)settings\.context\.(?:tiers\.\w+\.(?:budget|depth|position)|recall\.\w+) was")
"""The changelog lists these. What a user has set is compared under `own_settings`."""
each_release = pytest.mark.parametrize("release", sorted(folder.name for folder in RELEASES.iterdir()))


def recorded(release, name):
    return json.loads((RELEASES / release / f"{name}.json").read_bytes())


def breaks_since(release, document):
    promised = manual.reduced_to(recorded(release, "shown"), recorded(release, "openapi"))
    # The schema of 0.1.0 listed this among the tiers, but its manual did not, and no route would list or take one.
    return [each for each in breaks.in_documents(promised, document) if not each.endswith("lacks 'readings'")]


@each_release
def test_no_documented_route_parameter_or_field_has_gone_or_become_required(release, tmp_path, model):
    with fenced_service(tmp_path, model) as api:
        assert breaks_since(release, document_of(api)) == []


@each_release
def test_its_database_opens_whole_and_its_jobs_go_on(release, tmp_path, model):
    shutil.copy(RELEASES / release / "lorewright.db", tmp_path)
    with fenced_service(tmp_path, model) as api:
        assert rows_of(api)  # every column of every table is there
        answers = recorded(release, "answers").items()
        changes = [lost for path, old in answers for lost in breaks.in_answers(old, answer_to(api, path), path)]
        assert [change for change in changes if not CHANGED_DEFAULTS.search(change)] == []

        api.use(model)
        jobs = {job["state"]: job for job in api.items("/jobs")}
        assert api.act(jobs["needs_review"], "review", {"decision": "approve"})["state"] == "completed"
        api.wait(api.act(jobs["failed"], "retry"))
        api.restart()
        api.wait(jobs["queued"])
        assert api.ranges() == [(0, 9), (10, 19), (20, 29)]
        assert "Saltmarsh" in api.get("/chats/tale/search", q="ferry")["items"][0]["text"]


@each_release
@pytest.mark.slow
def test_its_generated_and_created_tokens_open_their_own_workspaces(release, tmp_path):
    with closing(Installation(tmp_path, token=None)) as installation:
        shutil.copytree(RELEASES / release / "tokens", installation.data_dir)
        installation.up()
        for workspace, token in recorded(release, "tokens/issued").items():
            assert [chat["id"] for chat in Api(installation.url, token).items("/chats")] == [workspace]
        assert Api(installation.url, token[:-1]).request("GET", "/chats").status_code == 401


def test_the_package_the_extension_and_the_changelog_name_one_version():
    assert json.loads((ROOT / "manifest.json").read_bytes())["version"] == __version__
    assert re.findall(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE)[0] == __version__


def test_breaks_are_noticed_and_additions_are_not():
    old, new = recorded("0.1.0", "openapi"), recorded("0.1.0", "openapi")
    paths, schemas = new["paths"], new["components"]["schemas"]
    del paths["/v1/stop"], schemas["Progress"]["properties"]["done"], schemas["NewBranch"]["properties"]["at"]
    paths["/v1/usage"]["get"]["parameters"].pop(0)
    paths["/v1/character-locks"]["get"]["parameters"][0]["required"] = True
    schemas["Review"]["required"].append("draft")
    schemas["Review"]["properties"]["decision"]["enum"].remove("reject")
    assert set(breaks_since("0.1.0", new)) >= {
        "POST /stop is gone",
        "GET /jobs: answer 200.items[].progress.done is gone",
        "POST /chats/{chat}/branches: body.at is gone",
        "GET /usage: query.days is gone",
        "GET /character-locks: query.limit has become required",
        "POST /jobs/{job_id}/review: body.draft has become required",
        "POST /jobs/{job_id}/review: body.decision lacks 'reject'",
    }
    assert list(breaks.in_documents(new, old)) == []
    assert list(breaks.in_answers({"a": [1], "b": 1}, {"a": [2], "c": 1}, "x")) == [
        "x.a[0] was 1 and is 2",
        "x.b is gone",
    ]


@pytest.mark.parametrize(
    ("schema", "field", "report"),
    [
        ("ChatView", "gaps", "GET /chats/{chat}: answer 200.gaps is gone"),
        ("Block", "always_on", "POST /chats/{chat}/context: answer 200.blocks[].always_on is gone"),
        ("Consolidation", "per_pass", "GET /settings: answer 200.consolidation.per_pass is gone"),
        ("NewFact", "importance", "POST /chats/{chat}/facts: body.importance is gone"),
    ],
)
def test_a_documented_field_may_not_go(schema, field, report):
    new = recorded("0.1.0", "openapi")
    del new["components"]["schemas"][schema]["properties"][field]
    assert report in breaks_since("0.1.0", new)


def test_what_only_our_screens_use_may_go():
    new = recorded("0.1.0", "openapi")
    paths, schemas = new["paths"], new["components"]["schemas"]
    del paths["/v1/reachability"], paths["/v1/chats/{chat}/facts/{fact}"]["get"]
    del schemas["LivingView"]["properties"]["is_group"], schemas["Activity"]["properties"]["paused"]
    jobs = paths["/v1/jobs"]["get"]
    jobs["parameters"] = [each for each in jobs["parameters"] if each["name"] != "top_level"]
    assert len(list(breaks.in_documents(recorded("0.1.0", "openapi"), new))) >= 5
    assert breaks_since("0.1.0", new) == []


@pytest.mark.parametrize(
    ("page", "routes"),
    [
        ("Call `GET /v1/chats/tale/search?q=ferry`.", {"GET /v1/chats/{chat}/search"}),
        ("```sh\ncurl -X PUT http://127.0.0.1:8484/v1/profiles/local\n```", {"PUT /v1/profiles/{name}"}),
        (
            "Under `POST /v1/jobs/{id}/skip`:\n\n| `GET /calls` |",
            {"POST /v1/jobs/{job_id}/skip", "GET /v1/jobs/{job_id}/calls"},
        ),
        ("`GET /v1/chats/{chat}/folds/carried`", {"GET /v1/chats/{chat}/folds/carried"}),
        ("It is at `/v1/usage`.", {"GET /v1/usage", "GET /v1/usage/cap", "PUT /v1/usage/cap"}),
        ("Everything under `/v1` needs a token. Type `/lw-stop`.", set()),
    ],
)
def test_routes_are_found_however_a_page_writes_them(page, routes):
    assert manual.shown_in([page], recorded("0.1.0", "openapi"))["routes"].keys() == routes


def test_a_field_of_an_answer_is_shown_only_by_a_page_that_shows_its_route():
    pages = ["`POST /v1/compare` answers `{pieces}`.", "`GET /v1/service` has a `version`. An `op` is something else."]
    fields = manual.shown_in(pages, recorded("0.1.0", "openapi"))["fields"]
    assert (fields["Difference"], fields["Piece"], fields["ServiceView"]) == (["pieces"], [], ["version"])
