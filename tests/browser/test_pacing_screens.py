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
