from playwright.sync_api import expect

from tests.browser.support.extension import begin, jobs
from tests.support.waiting import wait_until


def test_background_work_waits_while_sillytavern_writes_a_reply(paired_tab, api, model):
    tab = paired_tab
    api.use(model, waits_for_replies=True)
    chat = begin(tab, "patient")
    release = tab.tavern.model.hold()
    tab.run("/send Onward. | /trigger")
    wait_until(lambda: api.get("/queue")["replying"])

    job = api.submit("memory", chat, profile="main", start=0, end=4)
    expect(jobs(tab)).to_contain_text("Waiting until your chat reply is written")
    assert model.calls == []
    release.set()
    wait_until(lambda: not api.get("/queue")["replying"], timeout=60)  # sooner than it would lapse
    api.wait(job)
