from tests.support.models.model_server import fails


def test_a_catch_up_is_one_item_with_its_open_parts_counted(either_api, model):
    api = either_api
    api.use(model, max_concurrency=1)
    api.put_chat(40)
    model.script = lambda call: fails(401) if call.first == 10 else None
    catchup = api.wait(api.submit("catchup", interval=10), "failed")

    (item,) = api.get("/activity")["items"]

    assert (item["id"], item["beneath"]) == (catchup["id"], {"failed": 1, "blocked": 2})


def test_open_work_is_listed_however_old(api, model):
    api.use(model)
    api.put_chat(10, "old")
    api.put_chat(30)
    waiting = api.wait(api.submit("memory", "old", review=True), "needs_review")
    finished = [api.run("memory", start=start, end=start + 9) for start in (0, 10, 20)]

    def listed(**query):
        return [item["id"] for item in api.get("/activity", recent=1, **query)["items"]]

    assert listed() == [finished[-1]["id"], waiting["id"]]
    assert listed(chat="tale") == [finished[-1]["id"]]


def test_it_answers_304_until_a_job_changes(api):
    api.put_chat(10)
    known = {"if-none-match": api.request("GET", "/activity").headers["etag"]}
    assert api.request("GET", "/activity", headers=known).status_code == 304

    api.submit("memory")

    assert api.request("GET", "/activity", headers=known).status_code == 200


def test_two_texts_are_compared_word_by_word(api):
    pieces = api.post("/compare", {"before": "the old ferry", "after": "the new ferry"})["pieces"]

    assert [(piece["op"], piece["text"]) for piece in pieces] == [
        ("same", "the "),
        ("removed", "old"),
        ("added", "new"),
        ("same", " ferry"),
    ]
