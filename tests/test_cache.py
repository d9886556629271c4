from concurrent.futures import ThreadPoolExecutor

from lorewright.cache import ChatCache, Derived
from tests.support.waiting import wait_until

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


def test_a_reader_who_arrives_during_a_build_gets_its_value():
    cache, arrivals = ChatCache(10 * MB), []

    def build(_):
        arrivals.append(pool.submit(cache.get, "tale", INDEX, None, never))
        wait_until(lambda: any(cache._building._waiting.values()))
        assert cache.get("tale", FACTS, None, lambda _: ["another sort"]) == ["another sort"]
        return ["first"]

    with ThreadPoolExecutor(1) as pool:
        assert cache.get("tale", INDEX, None, build) is arrivals[0].result()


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


def test_a_value_that_grew_is_counted_without_being_used():
    cache = ChatCache(10 * MB)
    cache.get("old", FACTS, 1, lambda _: [0] * 4)
    cache.get("tale", INDEX, 1, lambda _: []).extend([0] * 7)
    cache.measure_again("tale", INDEX)
    assert (cache.peek("old", FACTS), cache.bytes // MB) == (None, 7)


def test_an_earlier_chat_keeps_only_what_its_story_needs_and_a_turn_never_evicts_that():
    cache, own = ChatCache(10 * MB), Derived(lambda value: MB * len(value), for_later_chats=True)
    cache.get("first", FACTS, 1, lambda _: [0] * 4)
    cache.note_turn("second", ["first"])
    cache.get("first", own, 1, lambda _: [0] * 5)
    cache.get("second", FACTS, 1, lambda _: [0] * 7)
    assert (cache.peek("first", FACTS), cache.peek("first", own)) == (None, [0] * 5)
    cache.drop("first")
    assert cache.peek("first", own) is None


def test_a_chat_goes_when_it_is_pushed_out_of_its_last_group():
    cache = ChatCache(10 * MB)
    for name in "abcde":
        cache.get(name, FACTS, 1, lambda _: [0])
        cache.join(name, "loaded", 2)
        if name == "a":
            cache.join(name, "played", 2)
    assert [name for name in "abcde" if cache.peek(name, FACTS)] == ["a", "d", "e"]
    assert cache.bytes // MB == 3
