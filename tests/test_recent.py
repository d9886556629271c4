from lorewright.recent import Recent


def test_many_small_values_are_kept_and_the_least_recent_make_room_for_one_that_has_grown():
    dropped = []
    recent = Recent(100, len, dropped.append)
    values = [recent.use(n, lambda n=n: [n]) for n in range(100)]
    assert recent.use(0, list) is values[0]
    assert dropped == []

    values[0] += range(3)
    recent.use(99, list)
    assert dropped == [[1], [2]]


def test_the_latest_value_is_kept_whatever_its_size():
    recent = Recent(10, len)
    recent.put("small", "x")
    recent.put("huge", "x" * 1000)
    assert (recent.get("small"), len(recent.get("huge"))) == ("x", 1000)
    recent.put("small", "y")
    assert recent.get("huge") is None
