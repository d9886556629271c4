"""Steps that the tests of inline summaries share."""

from tests.support.chats import message


def fold(api, start, end, text=None, chat="tale"):
    return api.post(f"/chats/{chat}/folds", {"start": start, "end": end, "text": text or f"Of {start} to {end}."})


def folds(api, chat="tale"):
    return api.items(f"/chats/{chat}/folds")


def in_use(api, chat="tale"):
    return [(one["start"], one["end"], one["text"]) for one in folds(api, chat) if one["in_use"]]


def carrying(text, originals):
    """A summary as the Inline Summary extension leaves it."""
    return message(0, name="Summary", mes=text, send_date=text, extra={"ILS_Data": {"OriginalMessages": originals}})
