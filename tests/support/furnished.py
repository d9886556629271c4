"""A workspace that holds one of everything, in a service that can reach nothing but the scripted model."""

import json
from contextlib import contextmanager
from copy import copy
from unittest.mock import patch

import httpx

from lorewright.context.embeddings.local import LocalEmbedder
from lorewright.db import workspaces
from lorewright.db.tables import Base
from tests.support import extraction, folds, trackers
from tests.support.api import Api
from tests.support.chats import chat_file, message
from tests.support.hosting.stepping import stepping
from tests.support.models.model_server import says


@contextmanager
def fenced_service(folder, model, database_url=None):
    """A call to any other address, or for the local embedding model, is not made, and fails the test."""
    strays, send = [], httpx.AsyncClient.send

    async def send_to_the_model(client, request, **options):
        if (request.url.host, request.url.port) != model.server_address:
            strays.append(request.url)
            raise httpx.ConnectError("fenced in")
        return await send(client, request, **options)

    with (
        patch.object(httpx.AsyncClient, "send", send_to_the_model),
        patch.object(LocalEmbedder, "_embed", side_effect=AssertionError) as local_model,
        stepping(folder, database_url) as api,
    ):
        yield api
    assert not strays and not local_model.called


def neighbour_of(api, name):
    """A client of another workspace of the same stepped service."""
    with api.engine.database.writing() as session:
        token = workspaces.create_token(session, name)
    Api.__init__(neighbour := copy(api), api.url, token)
    return neighbour


def rows_of(api):
    with api.engine.database.reading() as session:
        return {table: session.execute(table.select()).mappings().all() for table in Base.metadata.sorted_tables}


def tale(word):
    lines = [message(n, mes=f"Line {n}. Maren rows the ferry to {word}.") for n in range(40)]
    return [*lines, folds.carrying(f"They left {word}.", [message(41, mes=f"Odo waves at {word}.")])]


def furnish(api, model, word="Saltmarsh", **profile):
    """Every text holds `word`. Returns, for each name that a parameter or field has, the values that mean something."""
    api.use(model, **profile)
    api.put_chat(tale(word), world_info="Memories", smartMemory={"storyArcs": [{"content": f"Who owns {word}?"}]})
    api.send("PUT", "/books/Lore", {"entries": {"0": {"uid": 0, "key": ["ferry"], "content": f"{word} is an isle."}}})
    _keep_one_of_each(api, word)
    model.script = lambda call: _writes_of(word, call)
    jobs = [api.run("catchup", interval=10, end=19), api.run("side_prompt", prompt="mine"), api.run("extract", end=19)]
    api.send("PATCH", api.entry_path(0), {"entry": {"content": f"Maren first saw {word}."}})
    facts = [
        extraction.add(api, f"The toll of {word} is unpaid.", "arcs", entities=["Odo"]),
        extraction.add(api, tier="state", subject="Maren", fields={"location": word}),
        extraction.add(api, f"They have come to {word}.", "summary"),
        *extraction.facts(api),
    ]
    fold = folds.fold(api, 22, 25, f"A quiet crossing to {word}.")
    api.post("/chats/tale/branches", {"id": "fork", "at": 35})
    api.post("/chats/tale/context", {})
    return {
        "job_id": [job["id"] for job in (*_unfinished_jobs(api, model), *jobs)],
        "fact": [fact["id"] for fact in facts],
        "line": [fact["id"] for fact in facts],
        "fold": [fold["id"]],
        "chat": ["tale", "fork"],
        "book": ["Memories", "Lore"],
        "key": ["mine"],
        "uid": [0, 1, 2],
        "position": [40],
        "profile": ["main"],
        "entity": ["Odo", "Maren"],
        "q": ["ferry"],
    }


def _keep_one_of_each(api, word):
    trackers.define(api, "mine", prompt=f"List the cargo for {word}.")
    trackers.define_set(api, "mine", {"prompt": "mine"})
    api.send("PUT", "/context-settings/mine", {"name": word, "entries": [{"book": "Lore", "uid": 0}]})
    api.send("PUT", "/fold-presets/mine", {"name": word})
    api.send("PUT", "/character-locks/Odo.png", {"name": word, "book": "Lore"})
    for prompts in ("memory", "group", "consolidation"):
        api.send("PUT", f"/prompts/{prompts}/mine", {"name": word, "text": f"Write as they do in {word}."})
    api.send("PATCH", "/settings", {"book_name_template": f"{word} {{{{chat}}}}"})


def _writes_of(word, call):
    if "messages" not in call.body:
        return says("Another provider's dialect.", usage={"prompt_tokens": 1, "completion_tokens": 1})
    if extraction.passage_of(call):
        found = {"long_term": [{"text": f"Maren owns the ferry of {word}.", "entities": ["Maren"]}]}
        return extraction.finds({"Line 3.": found})(call)
    memory = {"title": f"To {word}", "content": f"Maren rowed to {word}.", "keywords": ["ferry"]}
    return says(f"Salt for {word}." if trackers.is_tracker(call) else json.dumps(memory))


def _unfinished_jobs(api, model):
    """One in each state. The queued one stays so until the service restarts."""
    in_review = api.wait(api.submit("memory", start=20, end=29, review=True), "needs_review")
    blocked = api.wait(api.submit("memory", "fork", start=0, end=5), "blocked")
    script, model.script = model.script, lambda call: says("", finish="content_filter")
    failed = api.wait(api.submit("memory", "fork", start=20, end=29), "failed")
    model.script = script
    canceled = api.act(api.submit("recap"), "cancel")
    queued = api.submit("side_prompt", "fork", prompt="mine", start=30, end=35)
    api.messages.clear()
    return in_review, failed, blocked, queued, canceled


def file_for(path, word):
    """What the routes that take a file are sent."""
    if path.startswith("/books"):
        return json.dumps({"entries": {"0": {"content": word}}}).encode()
    return chat_file([*tale(word), message(42, mes=word)])
