"""What living memory costs for 100 messages, in calls and prompt characters, alone and with `remember`.

python -m benchmarks.extraction [--against GIT_REF]

Characters are those of the prompt and of the reply's JSON schema, which most providers also bill.
Every tier is on, the continuity check is off, the frequency is medium and the context holds 16,000 tokens. The scripted
model never repeats itself, fills every list, and settles an arc on every pass.

The last row sets only `remember`, and counts all its calls: scene memories, extraction, the summary and the canon.
"""

import argparse
import json
from contextlib import closing

from benchmarks.stacks import WORKING_TREE, running
from tests.support.chats import message
from tests.support.extraction import extractions, parts_of, passage_of
from tests.support.models.inventor import Inventor
from tests.support.models.model_server import ModelServer, says

MESSAGES, MESSAGE_LENGTH, MEMORY_LENGTH, CONTEXT_TOKENS = 300, 356, 1200, 16_000


class WordyInventor(Inventor):
    """Its scene memories are longer, and their length decides how soon they need a summary."""

    def answer(self, call):
        if "keywords" not in parts_of(call):
            return super().answer(call)
        memory = {"title": self.word().title(), "content": self.retelling(call.prompt, MEMORY_LENGTH)}
        return says(json.dumps(memory | {"keywords": [self.word(), self.word()]}))


def memorize(api, messages):
    api.put_chat(messages)
    api.run("extract")
    api.wait_until_idle()


def play(api, messages):
    for count in range(2, len(messages) + 1):
        api.put_chat(messages[:count])
        api.wait_until_idle()


def characters_of(call):
    schema = call.body.get("response_format", {}).get("json_schema", {}).get("schema")
    return len(call.prompt) + (len(json.dumps(schema, separators=(",", ":"))) if schema else 0)


def measure(service, work, settings):
    """Returns the calls and the characters for 100 messages, and the number of facts."""
    with closing(ModelServer()) as model:
        api, inventor = service.new_workspace(), WordyInventor()
        messages = [message(n, mes=inventor.text(MESSAGE_LENGTH)) for n in range(MESSAGES)]
        model.script = inventor.answer
        api.use(model, context_tokens=CONTEXT_TOKENS)
        api.put_chat(messages[:1])
        api.configure(**settings, narration={"context_tokens": CONTEXT_TOKENS})
        work(api, messages)

        sent = {position for call in extractions(model) for position in passage_of(call)}
        assert sent == set(range(MESSAGES)), "every message must have been sent"
        assert not api.items("/jobs", state=["failed", "blocked"])
        share = 100 / MESSAGES
        characters = sum(map(characters_of, model.calls))
        return len(model.calls) * share, characters * share, api.get("/chats/tale/facts")["total"]


ROWS = [
    ("Memorize Chat", memorize, {"living": {"enabled": False}}),
    ("live play", play, {"living": {"enabled": True}}),
]
REMEMBER = ("remember", play, {"remember": True})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--against", default="ff9d4a2", help="The Git revision to compare with. It is 0.1.0 by default."
    )
    print(f"{'per 100 messages':<32}{'calls':>7}{'characters':>12}{'story alone':>13}{'facts':>7}")
    for revision in (parser.parse_args().against, None):
        with running("embedded", revision) as service:
            for name, work, settings in ROWS if revision else [*ROWS, REMEMBER]:
                calls, characters, facts = measure(service, work, settings)
                row = f"{name}, {revision or WORKING_TREE}"
                print(f"{row:<32}{calls:>7.1f}{characters:>12,.0f}{100 * MESSAGE_LENGTH:>13,}{facts:>7}")


if __name__ == "__main__":
    main()
