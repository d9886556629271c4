"""Embed a whole chat now. Search and context do so gradually, but a caller can wait for this job.

The job also drops the vectors of text that is gone. It fails if the embeddings do, unless the local model is only not
installed or cannot be downloaded. Retry goes on from the vectors already made.
"""

from functools import partial
from typing import Any

from lorewright.batches import batches
from lorewright.context import embeddings
from lorewright.context.embeddings.embedder import Unavailable
from lorewright.context.index import Index
from lorewright.context.indexer import IndexStatus, in_background
from lorewright.context.view import SearchableChat
from lorewright.jsontext import JsonObject
from worker.engine.attempt import Attempt
from worker.engine.commit import Commit
from worker.engine.kind import ChangeSet, Kind, Params, Preflight, Request

_TEXTS_PER_BATCH = 512
_NOT_INSTALLED = ("embeddings_not_installed", "embedding_download_failed")
"""Without the local model or its libraries, keywords are the whole index."""


class Indexed(ChangeSet):
    status: IndexStatus

    def apply(self, commit: Commit[Any]) -> JsonObject:
        return self.status.model_dump()


class IndexKind(Kind[Params]):
    name = "index"
    label = "Indexing"
    routine = True
    undoable = False
    params = Params
    changes = Indexed
    calls_model = False
    needs_profile = False

    def preflight(self, request: Request[Params], report: Preflight) -> None:
        """Report no problems, because the index works with keywords alone."""

    def run(self, attempt: Attempt[Params]) -> Indexed:
        index = Index()
        with attempt.read() as request:
            view = SearchableChat(attempt.engine.config, attempt.engine.database, request.tx, request.chat)
            index.follow(view)
            choice, vectors, slots = view.choice, view.vectors, index.slots()
        attempt.close()
        done = 0
        if vectors:
            vectors.embedder.end_cooldown()
            try:
                for texts in batches(index.texts(slots), _TEXTS_PER_BATCH):
                    done += len(stored := vectors.stored(texts))
                    making = partial(next, vectors.make([text for text in texts if text not in stored]), None)
                    while made := attempt.lease.wait_for(in_background(making)):
                        done += len(made)
                vectors.keep_only(index.texts(slots))
            except Unavailable as failure:
                if failure.problem.code not in _NOT_INSTALLED:
                    raise  # the vectors made so far are stored, so Retry goes on from them
        general = dict(embeddings.status(choice))
        return Indexed(status=IndexStatus(**general, ready=True, embedded=done, total=len(slots)))


KIND = IndexKind()
