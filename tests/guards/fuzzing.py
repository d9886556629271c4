"""What the fuzz tests share. FUZZ=20 makes them twenty times as long, and FUZZ_POSTGRES=1 changes the database."""

import os

from hypothesis import strategies as st

from api.routes.queue import activity
from lorewright.cache import CHAT_CACHE
from tests.support.furnished import furnish, rows_of
from tests.support.operations import document_of

EFFORT = int(os.environ.get("FUZZ", "1"))

BAD_TEXT = ["a\0b", "half \ud83d", " "]
BAD_NUMBERS = [2**31, 2**63, 10**400, -1]
junk = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 2.5, 1e308, "", "²", "9" * 5000, "{{user}}", *BAD_TEXT, *BAD_NUMBERS])
    | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["", "0", "name", *BAD_TEXT]), inner),
    max_leaves=4,
)

_VIEWS = ("", "/entries", "/facts?spoilers=1", "/entities", "/narration", "/folds", "/context", "/search?q=ferry")


class Target:
    """A furnished workspace that can be put back as it was, and that notes whatever crashes."""

    def __init__(self, api, model):
        self.api, self.model = api, model
        self.things, self.document = furnish(api, model), document_of(api)
        self._rows, self._written = rows_of(api), False

    def crashes(self, request):
        """Whether the request or a job that it starts does. A refusal must have the usual shape."""
        response = request.send(self.api, self.model)
        if response.is_client_error:
            assert response.json()["error"].keys() - {"fields"} == {"code", "message", "hint"}
        self._written |= request.method != "GET" and response.is_success
        started = [id_ for _, id_ in self.api.messages]
        self.api.work()
        return response.is_server_error or any(self._broke(f"/jobs/{id_}") for id_ in started)

    def broken_views(self, chat="tale"):
        """What was accepted must not make later requests fail."""
        paths = [*(f"/chats/{chat}{view}" for view in _VIEWS), "/activity"] if self._written else []
        return [path for path in paths if self._broke(path)]

    def reset(self):
        if not self._written:
            return
        with self.api.engine.database.writing() as session:
            for table in reversed(self._rows):
                session.execute(table.delete())
            for table, rows in self._rows.items():
                if rows:
                    session.execute(table.insert().values([dict(row) for row in rows]))
        # These trust counters that, outside a test, never run backwards.
        for chat_key, _ in list(CHAT_CACHE._chats):
            CHAT_CACHE.drop(chat_key)
        activity._rendered.cache_clear()
        self._written = False

    def _broke(self, path):
        response = self.api.request("GET", path)
        return response.is_server_error or '"internal_error"' in response.text


def _places(value, path=()):
    yield path
    inner = value.items() if isinstance(value, dict) else enumerate(value[:3]) if isinstance(value, list) else ()
    for key, child in inner:
        yield from _places(child, (*path, key))


def _with(value, path, new):
    if not path:
        return new
    key, *rest = path
    if isinstance(value, dict):
        return value | {key: _with(value.get(key), rest, new)}
    if isinstance(value, list):
        return [_with(item, rest, new) if index == key else item for index, item in enumerate(value)]
    return value


def damaged(document, most=4):
    """The document with junk in a few places, which gets far deeper into a reader than junk alone."""

    def apply(changes):
        result = document
        for path, new in changes:
            result = _with(result, path, new)
        return result

    places = st.sampled_from(list(_places(document))[1:])
    return st.lists(st.tuples(places, junk), min_size=1, max_size=most).map(apply)
