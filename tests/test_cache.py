from lorewright.cache import ChatCache, Derived

MB = 1_000_000
FACTS, INDEX = Derived(lambda value: MB * len(value)), Derived(lambda value: MB * len(value))


def never(old):
    raise AssertionError("the cached value should have served")


def test_a_value_serves_until_its_version_changes_and_is_then_built_from_the_old_one():
    cache = ChatCache(10 * MB)
    first = cache.get("tale", FACTS, 1, lambda old: [old])
    assert first == [None]
    assert cache.get("tale", FACTS, 1, never) is first
    assert cache.get("tale", FACTS, 2, lambda old: [*old, "new"]) == [None, "new"]
    assert cache.get("tale", INDEX, 2, lambda old: [old]) == [None]
    assert cache.get("other", FACTS, 2, lambda old: [old]) == [None]


def test_a_value_built_from_uncommitted_data_is_not_kept():
    cache = ChatCache(10 * MB)
    committed = cache.get("tale", FACTS, 1, lambda _: ["committed"])
    assert cache.get("tale", FACTS, 2, lambda old: [*old, "rolled back"], keep=False) == ["committed", "rolled back"]
    assert cache.peek("tale", FACTS) is committed


def test_two_readers_who_build_the_same_version_share_one_value():
    cache = ChatCache(10 * MB)

    def overtaken(_):
        cache.get("tale", INDEX, None, lambda _: ["first"])
        return ["second"]

    assert cache.get("tale", INDEX, None, overtaken) == ["first"]


def test_all_values_share_one_bound_and_the_least_recent_chats_make_room_for_one_that_has_grown():
    cache = ChatCache(21 * MB)
    for n in range(10):
        cache.get(f"chat {n}", FACTS, 1, lambda _: [1])
        cache.get(f"chat {n}", INDEX, 1, lambda _: [1])
    assert all(cache.peek(f"chat {n}", INDEX) for n in range(10))

    cache.get("chat 0", INDEX, 1, never).extend(range(3))
    cache.get("chat 0", FACTS, 1, never)
    for what in (FACTS, INDEX):
        assert [n for n in range(10) if cache.peek(f"chat {n}", what) is None] == [1, 2]


def test_the_latest_chat_is_kept_whatever_its_size():
    cache = ChatCache(10 * MB)
    cache.get("small", FACTS, 1, lambda _: "x")
    cache.get("huge", FACTS, 1, lambda _: "x" * 1000)
    assert (cache.peek("small", FACTS), len(cache.peek("huge", FACTS))) == (None, 1000)
    cache.get("small", FACTS, 1, lambda _: "y")
    assert cache.peek("huge", FACTS) is None
