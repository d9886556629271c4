"""What one message of play costs a server: processor time by part, rows on disk, and memory. It needs Linux.

python -m benchmarks.players [--against ff9d4a2]

Several players go on with long chats, with automatic memories, living memory and local embeddings. Each turn is a post
and a reply. A player makes the requests of the extension of the service's own version, which `tabs.py` lists, and
waits for the turn's jobs. The baselines are the same stack when idle and, with `--against`, another version.
"""

import argparse
import os
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import func, select

from benchmarks.extraction import CONTEXT_TOKENS, MESSAGE_LENGTH, Inventor
from benchmarks.idle import megabytes
from benchmarks.stacks import Result, add_comparison_options, compare, running_versions
from benchmarks.tabs import AVATAR, CHAT, open_tab
from tests.support.api import MOVING
from tests.support.chats import message
from tests.support.models.model_server import ModelServer

PLAYERS, HISTORY, MESSAGES, IDLE_ROUNDS, IDLE_SECONDS = 3, 500, 60, 100, 10


class Player:
    def __init__(self, service, model, inventor, history):
        self.api, self._inventor = service.new_workspace(), inventor
        api = self.api
        api.use(model, context_tokens=CONTEXT_TOKENS)
        api.put_chat([self._message(n) for n in range(history + 1)])  # with the greeting
        api.send("PATCH", f"{CHAT}/cast", {"cards": [{"avatar": AVATAR, "name": "Maren"}]})
        self._run("extract")
        self._run("catchup", interval=50)
        api.configure(
            living={"enabled": True}, narration={"context_tokens": CONTEXT_TOKENS}, auto_memory={"enabled": True}
        )
        api.wait_until_idle()
        for held in api.items("/jobs", state="needs_review"):  # a first summary of invented words may be doubted
            api.act(held, "review", {"decision": "approve"})
        api.wait_until_idle()
        self._run("index")
        self.tab = open_tab(api, CONTEXT_TOKENS)
        self.tab.ask_for_context()

    def play_turn(self):
        count = self.tab.view["message_count"]
        self.tab.play_turn(self._message(count), self._message(count + 1))

    def _run(self, kind, **params):
        """Reading the whole history takes longer than a test would wait."""
        job = self.api.submit(kind, **params)
        while self.api.job(job)["state"] in MOVING:
            time.sleep(1)
        self.api.wait(job)

    def _message(self, n):
        return message(n, mes=self._inventor.text(MESSAGE_LENGTH))


def seconds_so_far(service):
    """Processor seconds by part. A process counts with all that it has started, whether or not they still run."""
    ticks, children = {}, defaultdict(list)
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            fields = (folder / "stat").read_text().rpartition(")")[2].split()
            ticks[int(folder.name)] = sum(map(int, fields[11:15]))
            children[int(fields[1])].append(int(folder.name))

    def seconds(pid):
        return ticks[pid] / os.sysconf("SC_CLK_TCK") + sum(map(seconds, children[pid]))

    worker, api = (seconds(process.pid) for process in service.processes)
    stores = sum(seconds(server.pid) for server in service.servers)
    return Counter({"API": api, "worker": worker, "PostgreSQL and Redis": stores})


def milliseconds(service, work, count):
    before = seconds_so_far(service)
    work()
    after = seconds_so_far(service)
    parts = {part: 1000 * (after[part] - before[part]) / count for part in after}
    return parts | {"in all": sum(parts.values())}


def as_text(parts):
    return ", ".join(f"{part} {spent:.1f} ms" for part, spent in parts.items())


def sizes(service):
    """The database's and the API's, in megabytes."""
    with service.database() as database, database.reading() as session:
        stored = session.scalar(select(func.pg_database_size(func.current_database()))) / 2**20
    return stored, megabytes(Path(f"/proc/{service.processes[-1].pid}/status").read_text())


def play(players, turns):
    for _ in range(turns):
        for player in players:
            player.play_turn()
        for player in players:
            player.tab.wait_for_jobs()
    for player in players:  # what a turn's last job started belongs to the play too
        player.api.wait_until_idle()
        player.tab.poll()


def measure(service, options):
    with closing(ModelServer()) as model:
        inventor = Inventor()
        model.script = lambda call: None if "</scene>" in call.prompt else inventor.answer(call)
        players, held = [], []
        for _ in range(options.players):
            players.append(Player(service, model, inventor, options.history))
            held.append(sizes(service)[1])
        stored, calls, count = sizes(service)[0], len(model.calls), options.players * options.messages
        playing = milliseconds(service, lambda: play(players, options.messages // 2), count)
        assert not any(player.api.items("/jobs", state=["failed", "blocked", "needs_review"]) for player in players)
        grown, calls = (sizes(service)[0] - stored) * 1024 / count, (len(model.calls) - calls) / count
        tab = players[0].tab
        polling = milliseconds(service, lambda: [tab.idle_half_minute() for _ in range(IDLE_ROUNDS)], IDLE_ROUNDS)
        idle = milliseconds(service, lambda: time.sleep(IDLE_SECONDS), IDLE_SECONDS)
    lines = [
        f"a message: {as_text(playing)}; {calls:.2f} model calls, {grown:.1f} kB stored",
        f"an open tab's idle half-minute: {as_text(polling)}",
        f"a second without a tab: {as_text(idle)}",
        f"API memory after each player has joined: {', '.join(f'{size:.0f}' for size in held)} MB",
    ]
    figures = {f"ms a message, {part}": spent for part, spent in playing.items()}
    return Result("".join(f"\n  {line}" for line in lines), figures | {"ms an idle half-minute": polling["in all"]})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--players", type=int, default=PLAYERS)
    parser.add_argument("--history", type=int, default=HISTORY, help="the messages that each chat starts with")
    parser.add_argument("--messages", type=int, default=MESSAGES, help="the messages that each chat gains")
    add_comparison_options(parser)
    options = parser.parse_args()
    with running_versions("server", options.against, embeddings="local") as services:
        compare("players", lambda service: measure(service, options), services, options.rounds)


if __name__ == "__main__":
    main()
