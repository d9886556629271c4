import re

from playwright.sync_api import expect

from tests.browser.support.dashboard import press


def test_a_pause_and_the_daily_cap_say_why_a_job_waits_and_can_be_lifted(dashboard, page, api, model):
    api.use(model, max_concurrency=1, prices={"input": 100})
    api.put_chat(8)
    api.send("PUT", "/usage/cap", {"tokens": 2200})
    dashboard.sign_in().open("Jobs")
    press(page, "Pause")
    expect(dashboard.main).to_contain_text("paused in all chats")
    api.submit("catchup", interval=2)
    page.reload()
    expect(dashboard.jobs("queued")).to_contain_text("The queue is paused")

    press(page, "Resume")
    expect(dashboard.jobs("blocked")).to_contain_text("the daily cap of 2,200 tokens")
    expect(dashboard.jobs("blocked")).to_contain_text("2,040 tokens · cost 0.20")

    dashboard.open("Tokens")
    expect(page.get_by_role("table", name="Tokens by profile")).to_contain_text("0.20")
    expect(dashboard.main).to_contain_text("Today: 2,040 tokens")
    page.get_by_label("Tokens a day").fill("")
    press(page, "Save the cap")
    expect(dashboard.main).to_contain_text("4,080 tokens in 4 model calls")


def test_the_backlog_is_asked_about_in_the_chat_list_and_the_drawer(dashboard, page, api, model):
    api.use(model, prices={"input": 100})
    api.send("PATCH", "/settings", {"auto_memory": {"enabled": True, "interval": 10}})
    api.put_chat(1)
    api.put_chat(132)
    api.wait_until_idle()
    question = page.get_by_role("group", name="Backlog")
    dashboard.sign_in().open("Chats")
    expect(question).to_contain_text(re.compile(r"About 12 model calls and [\d,]+ prompt tokens, which cost \d"))

    dashboard.follow("tale")
    question = page.get_by_role("region", name="Jobs").get_by_role("group", name="Backlog").last
    expect(question).to_contain_text("Memories · messages 0–119 · 12 calls")
    press(question, "Not now")
    expect(question).to_contain_text("Older messages are unread")
    assert len(model.calls) == 1

    press(question, "Catch up now")
    expect(question).to_have_count(0)
    api.wait_until_idle()
    assert (len(model.calls), api.gaps()) == (13, [])


def test_a_cap_on_money_names_the_profile_that_it_cannot_hold_for(dashboard, page, api, model):
    api.use(model)
    dashboard.sign_in().open("Tokens")
    page.get_by_label("Cost a day").fill("2")
    press(page, "Save the cap")
    expect(dashboard.main).to_contain_text("cannot hold for the profile 'main'")
