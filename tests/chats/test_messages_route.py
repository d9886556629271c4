from tests.support.chats import hide, story


def test_a_range_of_messages_is_paged_and_stops_where_the_chat_does(api):
    api.put_chat(hide(story(6), {4}))
    first = api.get("/chats/tale/messages", start=3, end=99, limit=2)
    assert [(each["position"], each["speaker"], each["hidden"]) for each in first["items"]] == [
        (3, "Ivo", False),
        (4, "Maren", True),
    ]
    rest = api.get("/chats/tale/messages", start=3, end=99, cursor=first["next"])
    assert ([each["text"][:7] for each in rest["items"]], rest["next"]) == (["Line 5."], None)
    assert api.items("/chats/tale/messages", start=6) == api.items("/chats/tale/messages", start=3, end=2) == []
    assert api.refused("GET", "/chats/tale/messages", start=-1) == "bad_request"
