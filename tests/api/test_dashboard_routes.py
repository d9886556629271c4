from datetime import UTC, datetime, timedelta

import httpx
import pytest
from sqlalchemy import select, update

from lorewright import tickets
from lorewright.db import workspaces
from lorewright.db.tables import Job, Spending
from tests.support.hosting.service import OWNER_TOKEN
from tests.support.models.model_server import fails


@pytest.mark.parametrize("address", ["/", "/web/dashboard/main.js", "/web/components/style.css"])
def test_the_dashboard_is_served_under_a_strict_policy(api, address):
    response = api.http.get(api.url + address, headers={"authorization": ""})

    assert response.status_code == 200
    assert response.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")


def test_only_the_default_workspace_is_told_of_flower(embedded_process):
    owner, other = embedded_process.owner(), embedded_process.new_workspace()
    with owner.http, other.http:
        assert owner.get("/service")["flower_url"] == embedded_process.flower_url
        assert (other.get("/service")["flower_url"], other.get("/service")["flower_ticket"]) == (None, None)


def test_flower_needs_the_token_on_loopback_and_a_ticket_opens_only_its_pages(embedded_process):
    with httpx.Client(base_url=embedded_process.flower_url, trust_env=False) as flower:
        pages = ("/", "/tasks", "/workers?json=1", "/metrics")
        assert {flower.get(page).status_code for page in pages} == {401}
        assert {flower.get(page, auth=("", OWNER_TOKEN)).status_code for page in pages} == {200}
        assert flower.get("/healthcheck").status_code == 200
        expired, foreign = tickets.issue(OWNER_TOKEN, "link", -1), tickets.issue("another token", "link", 60)
        for ticket in (expired, foreign, tickets.issue(OWNER_TOKEN, "cookie", 60), "é", "."):
            assert flower.get("/", params={"ticket": ticket}).status_code == 401

        ticket = embedded_process.owner().get("/service")["flower_ticket"]
        assert flower.get("/", params={"ticket": ticket}).headers["location"] == "/"
        assert {flower.get(page).status_code for page in pages} == {200}
        assert OWNER_TOKEN not in str(flower.cookies)
        assert flower.get("/tasks", headers={"origin": "http://elsewhere.example"}).status_code == 401
        assert flower.post("/api/task/revoke/any").status_code == 401


def test_a_workspaces_id_is_its_own_and_outlasts_its_token(api, embedded):
    first = api.get("/service")
    with embedded.database() as database, database.writing() as session:
        token = workspaces.create_token(session, first["workspace"])
    assert api.send("GET", "/service", headers={"authorization": f"Bearer {token}"}) == first

    other = embedded.new_workspace()
    with other.http:
        assert other.get("/service")["workspace_id"] != first["workspace_id"]


def test_usage_counts_each_answered_call_once(either_api, model):
    api = either_api
    api.use(model)
    api.put_chat(20)
    api.put_chat(10, "other")
    model.answers(fails(500))
    api.send("DELETE", f"/jobs/{api.run('catchup', interval=10)['id']}")
    api.run("memory", "other")

    usage = api.get("/usage", days=7)

    assert usage["total"] == {
        "calls": 3,
        "prompt_tokens": 3000,
        "cached_tokens": 0,
        "completion_tokens": 60,
        "cost": None,
        "unpriced_calls": 3,
    }
    assert usage["models"] == {"scripted": usage["total"]}
    assert usage["kinds"] == {"memory": usage["total"]}
    assert {name: spent["calls"] for name, spent in usage["chats"].items()} == {"tale": 2, "other": 1}
    assert len(usage["days"]) == 7
    assert sum(day["calls"] for day in usage["days"].values()) == 3
    assert api.get("/usage", chat="other")["total"]["calls"] == 1


def test_days_follow_the_callers_clock(api, embedded, model):
    api.use(model)
    api.put_chat(10)
    job = api.run("memory")
    evening = (datetime.now(UTC) - timedelta(days=5)).replace(hour=22, minute=0)
    with embedded.database() as database, database.writing() as session:
        chat_id = session.scalar(select(Job.chat_id).filter_by(id=job["id"]))
        session.execute(update(Spending).filter_by(chat_id=chat_id).values(at=evening.timestamp()))

    def busy_days(**query):
        return [day for day, spent in api.get("/usage", **query)["days"].items() if spent["calls"]]

    assert busy_days() == [str(evening.date())]
    assert busy_days(utc_offset=180) == [str(evening.date() + timedelta(days=1))]
    assert busy_days(days=3) == []
