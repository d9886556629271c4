"""What one message of play costs a server: processor time by part, rows on disk, and memory. It needs Linux.

python -m benchmarks.players

Several players go on with long chats, with automatic memories, living memory and local embeddings. Each message makes
the requests that the extension makes, and the drawer is polled while jobs run. The baseline is the same stack, idle.
"""

import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from sqlalchemy import func, select

from benchmarks.extraction import CONTEXT_TOKENS, MESSAGE_LENGTH, Inventor
from benchmarks.idle import cpu_seconds, megabytes
from benchmarks.stacks import running
from tests.support.chats import message
from tests.support.model_server import ModelServer
from tests.support.waiting import wait_until

PLAYERS, HISTORY, MESSAGES, POLLS, IDLE_SECONDS = 3, 500, 60, 500, 10


class Player:
    def __init__(self, service, model, inventor):
        self.api, self._inventor, self._etag = service.new_workspace(), inventor, ""
        api = self.api
        api.use(model, context_tokens=CONTEXT_TOKENS)
        api.put_chat([self._message(n) for n in range(HISTORY)])
        api.run("extract")
        api.run("catchup", interval=50)
        api.configure(
            living={"enabled": True}, narration={"context_tokens": CONTEXT_TOKENS}, auto_memory={"enabled": True}
        )
        api.wait_until_idle()
        api.run("index")
        self._book, self._pulled = api.book_path(), 0
        self._sync_round()
        self.ask_for_context()

    def write(self):
        """Every second message is a reply, which is written with a context."""
        api, count = self.api, self._chat["message_count"]
        if count % 2 == 0:
            api.send("PUT", "/queue/replying")
            self.ask_for_context()
            api.send("DELETE", "/queue/replying")
        changes = [{"op": "append", "messages": [self._message(count)]}]
        api.post("/chats/tale/sync", {"base_revision": self._chat["revision"], "changes": changes})
        self._sync_round()
        if self.poll():
            wait_until(lambda: time.sleep(0.3) or not self.poll())
            self._sync_round()

    def ask_for_context(self):
        self.api.post("/chats/tale/context", {"visible_from": self._chat["message_count"] - 40})

    def poll(self):
        """Whether there is news."""
        response = self.api.request("GET", "/activity", headers={"if-none-match": self._etag})
        self._etag = response.headers["etag"]
        return response.status_code == 200

    def _sync_round(self):
        self._pulled = self.api.get(f"{self._book}/changes", since=self._pulled, limit=500)["revision"]
        self.api.get("/chats/tale/hiding")
        self._chat = self.api.chat()

    def _message(self, n):
        return message(n, mes=self._inventor.text(MESSAGE_LENGTH))


def machine_seconds():
    user, nice, system, _, _, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + sum(interrupts)) / 100


def costs(service, work):
    """Processor seconds. Whatever is not Lorewright or this client is counted as PostgreSQL and Redis."""

    def so_far():
        worker, api = map(cpu_seconds, service.processes)
        rest = machine_seconds() - worker - api - time.process_time()
        return Counter({"API": api, "worker": worker, "PostgreSQL and Redis": rest})

    before = so_far()
    work()
    return so_far() - before


def show(what, seconds, count):
    print(
        f"{what}: {', '.join(f'{part} {1000 * spent / count:.1f} ms' for part, spent in seconds.items())}", flush=True
    )


def sizes(service):
    """The database's and the API's, in megabytes."""
    with service.database() as database, database.reading() as session:
        stored = session.scalar(select(func.pg_database_size(func.current_database()))) / 2**20
    return stored, megabytes(Path(f"/proc/{service.processes[-1].pid}/status").read_text())


def main():
    with running("server", embeddings="local") as service, closing(ModelServer()) as model:
        inventor = Inventor()
        model.script = lambda call: None if "</scene>" in call.prompt else inventor.answer(call)
        players = [Player(service, model, inventor) for _ in range(2)]  # by then the embedding model is loaded
        _, first = sizes(service)
        players += [Player(service, model, inventor) for _ in range(PLAYERS - 2)]
        stored, held = sizes(service)
        print(f"API memory: {first:.0f} MB, and {(held - first) / (PLAYERS - 2):.0f} more a chat of {HISTORY:,}")

        show("a second, idle", costs(service, lambda: time.sleep(IDLE_SECONDS)), IDLE_SECONDS)
        show("a poll without news", costs(service, lambda: [players[0].poll() for _ in range(POLLS)]), POLLS)
        count, calls = PLAYERS * MESSAGES, len(model.calls)
        show("a message", costs(service, lambda: [p.write() for _ in range(MESSAGES) for p in players]), count)
        assert not any(player.api.items("/jobs", state=["failed", "blocked"]) for player in players)
        grown = (sizes(service)[0] - stored) * 1024 / count
        print(f"a message: {(len(model.calls) - calls) / count:.2f} model calls, {grown:.1f} kB stored")


if __name__ == "__main__":
    main()
