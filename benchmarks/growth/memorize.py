"""How the processor time of Memorize Chat grows with the chat.

python -m benchmarks.growth.memorize [--against GIT_REF] [--messages N] [--embeddings off|local] [--eventful]

A chat of N short messages, and one of a tenth of that, are each memorized by a service of their own, with the summary
and the canon that follow. The scripted model finds about 13 new facts in every passage. With `--eventful`, they also
replace and merge each other, and some are secrets.
"""

import time
from contextlib import closing

from benchmarks.growth.resources import megabytes, new_parser, processor_seconds, versions
from benchmarks.stacks import running
from tests.support.api import MOVING
from tests.support.chats import message
from tests.support.extraction import extractions, passage_of
from tests.support.models.inventor import EventfulInventor, Inventor
from tests.support.models.model_server import ModelServer

MESSAGE_LENGTH, CONTEXT_TOKENS = 100, 16_000
SETTINGS = {"living": {"enabled": True}, "narration": {"canon": {"automatic": True}}}


def measure(service, count, inventor):
    """Returns the service's processor seconds, the model's calls and the number of facts."""
    with closing(ModelServer()) as model:
        api = service.owner()
        api.http.timeout, model.script = 600, inventor.answer
        api.use(model, context_tokens=CONTEXT_TOKENS)
        api.put_chat([message(n, mes=inventor.text(MESSAGE_LENGTH)) for n in range(count)])
        api.post("/queue/pause")
        before = processor_seconds(service)
        job = api.submit("extract")
        api.configure(**SETTINGS)
        api.post("/queue/resume")
        while api.items("/jobs", state=MOVING, limit=1):
            time.sleep(1)  # asking more often would add to the time that is measured
        seconds = processor_seconds(service) - before

        assert api.job(job)["state"] == "completed" and not api.items("/jobs", state=["failed", "blocked"])
        assert {position for call in extractions(model) for position in passage_of(call)} == set(range(count))
        return seconds, len(model.calls), api.get("/chats/tale/facts", limit=1)["total"]


def main():
    parser = new_parser(__doc__)
    parser.add_argument("--messages", type=int, default=20_000)
    parser.add_argument("--embeddings", choices=("off", "local"), default="off")
    parser.add_argument("--eventful", action="store_true")
    given = parser.parse_args()
    for name, revision in versions(given).items():
        times = []
        for count in (given.messages // 10, given.messages):
            with running("embedded", revision, embeddings=given.embeddings) as service:
                seconds, calls, facts = measure(service, count, EventfulInventor() if given.eventful else Inventor())
                used = f"{seconds:.1f} s of processor time, {megabytes(service):.0f} MB"
            print(f"{name}, {count:,} messages: {used}, {calls:,} calls, {facts:,} facts", flush=True)
            times.append(seconds)
        print(f"{name}: ten times the messages cost {times[1] / times[0]:.1f} times as much", flush=True)


if __name__ == "__main__":
    main()
