"""How much of what a turn needs reaches its prompt, through the context route with the default settings.

python -m benchmarks.turn FOLDER [--facts] [--keywords] [--every N] [--revision GIT_REF]

The folder holds LoCoMo as `benchmarks.recall` reads it, with two more files for each chat: `conv-NN.implicit.json`
(LoCoMo-Plus: `{earlier: [{user, text}], later}`) and `conv-NN.observations.json` (`{text, evidence}`). Each cue is sent
as the player's next message, while the prompt holds the last 20 messages. An evidence message has arrived if the blocks
hold four fifths of its runs of three words, or of those of a fact that cites it.

direct    a question of categories 1 to 4, alone
post      the question, spoken among six sentences of role-play
action    the question as a thought between asterisks, among six such sentences
implicit  a remark that depends on an exchange set into the chat earlier, and shares few words with it
"""

import argparse
import json
import random
import re
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from statistics import mean

from benchmarks.recall import TUNED_ON
from benchmarks.stacks import running
from tests.support.chats import records
from tests.support.extraction import parts_of, passage_of
from tests.support.models.model_server import ModelServer, says

IN_THE_PROMPT = 20
ROLE_PLAY = [
    "*I set my bag down by the sofa and kick off my shoes, glad to be out of the wind.*",
    "*The dog next door barks twice and gives up.*",
    '"Honestly, I was not sure you would be home."',
    "*I pour two cups of coffee and slide one across the counter to you.*",
    "*My phone buzzes in my pocket. I ignore it.*",
    '"You look tired. Did you sleep at all?"',
    "*Some old song is playing on the radio, too quiet to make out the words.*",
    "*I pick up a photograph from the shelf, turn it over, and put it back.*",
    '"Anyway, thanks for having me. It really means a lot."',
    "*I laugh and shake my head, tucking a strand of hair behind my ear.*",
    "*A car passes slowly, its headlights sweeping across the ceiling.*",
    '"Can I ask you something? Promise you will not laugh."',
    "*I take a deep breath and try to find the right words.*",
    "*The smell of dinner still hangs in the kitchen, garlic and something sweet.*",
    "*For a while I just watch the trees move in the garden.*",
    '"Hold on, let me get my jacket off first. There, that is better."',
]
THOUGHTS = ["*I catch myself wondering {}.*", "*A thought nags at me: {}.*", "*I frown, trying to remember {}.*"]

dice = random.Random(1)


def among_role_play(sentence):
    parts = [*dice.sample(ROLE_PLAY, 6), sentence]
    dice.shuffle(parts)
    return " ".join(parts)


def as_a_thought(question):
    return dice.choice(THOUGHTS).format(question[0].lower() + question[1:].rstrip("?. "))


def trigrams(text):
    words = re.findall(r"\w+", text.lower())
    return set(zip(words, words[1:], words[2:], strict=False)) or {tuple(words)}


def is_in(text, given):
    wanted = trigrams(text)
    return len(wanted & given) / len(wanted) >= 0.8


def with_exchanges(messages, pairs):
    """Return the chat with each pair's earlier exchange set in at even distances, and each pair's cue."""
    name_of = {line["is_user"]: line["name"] for line in messages}
    distance, longer, cues = (len(messages) - 2 * IN_THE_PROMPT) // len(pairs), [], []
    for number, pair in enumerate(pairs):
        stretch = messages[number * distance : (number + 1) * distance]
        cues.append((pair["later"], [len(longer)]))
        for line in pair["earlier"]:
            longer.append(stretch[0] | {"name": name_of[line["user"]], "is_user": line["user"], "mes": line["text"]})
        longer += stretch
    return longer + messages[len(pairs) * distance :], cues


def observing(observations):
    """A script that extracts each observation when its last source message is read."""

    def script(call):
        if not (parts := parts_of(call)):
            return says("Two friends talked.")
        sent = passage_of(call)
        facts = [
            {"text": each["text"], "type": "fact", "importance": 2, "messages": each["evidence"]}
            for each in observations
            if max(each["evidence"]) in sent
        ]
        return says(json.dumps({part: facts if part == "long_term" else [] for part in parts}))

    return script


def play(api, messages, cues, observations):
    """Yield each cue's share of evidence that arrived, and its tokens at four characters each."""
    end, visible_from = len(messages), len(messages) - IN_THE_PROMPT
    player = next(line for line in messages if line["is_user"]) | {"send_date": messages[-1]["send_date"]}
    chat = api.chat()
    for text, evidence in cues:
        if earlier := [position for position in evidence if position < visible_from]:
            post = {"op": "splice", "at": end, "delete": chat["message_count"] - end}
            changes = [post | {"messages": [player | {"mes": text}]}]
            chat = api.post("/chats/tale/sync", {"base_revision": chat["revision"], "changes": changes})
            blocks = api.post("/chats/tale/context", {"visible_from": visible_from})["blocks"]
            given = trigrams(prompt := "\n".join(block["text"] for block in blocks))
            cited = {at for each in observations if is_in(each["text"], given) for at in each["evidence"]}
            yield mean(at in cited or is_in(messages[at]["mes"], given) for at in earlier), len(prompt) / 4


def chats_of(file, every, with_facts):
    """Yield each chat to play, with its cues by style and its observations."""

    def beside(name):
        return json.loads(file.with_suffix(f".{name}.json").read_bytes())

    messages = records(file.read_bytes())[1:]
    asked = [(each["question"], each["evidence"]) for each in beside("questions") if each["category"] < 5][::every]
    styles = {
        "direct": asked,
        "post": [(among_role_play(f'"{question}"'), evidence) for question, evidence in asked],
        "action": [(among_role_play(as_a_thought(question)), evidence) for question, evidence in asked],
    }
    yield messages, styles, [each for each in beside("observations") if each["evidence"]] if with_facts else []
    if not with_facts:
        longer, cues = with_exchanges(messages, beside("implicit"))
        yield longer, {"implicit": cues}, []


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--facts", action="store_true", help="First extract LoCoMo's observations as facts.")
    parser.add_argument("--keywords", action="store_true", help="Switch the embeddings off.")
    parser.add_argument("--every", type=int, default=1, help="Ask only every Nth question.")
    parser.add_argument("--revision", help="Run this Git revision in place of the working tree.")
    given, results = parser.parse_args(), defaultdict(lambda: defaultdict(list))
    embeddings = "off" if given.keywords else "local"
    with running("embedded", given.revision, embeddings=embeddings) as service, closing(ModelServer()) as model:
        for file in sorted(given.folder.glob("conv-*.jsonl")):
            for messages, styles, observations in chats_of(file, given.every, given.facts):
                api = service.new_workspace()
                api.put_chat(messages)
                api.configure(
                    context={"recall": {"wait_ms": 5000}}
                )  # so that a busy machine does not change the result
                if observations:
                    model.script = observing(observations)
                    api.use(model, context_tokens=32_000)
                    api.run("extract")
                api.run("index")
                for style, cues in styles.items():
                    played = list(play(api, messages, cues, observations))
                    results[style]["all"] += played
                    results[style]["tuned on" if file.stem in TUNED_ON else "held out"] += played
    for style, groups in results.items():
        shares = (f"{group} {mean(share for share, _ in each):.3f} (n={len(each)})" for group, each in groups.items())
        print(f"{style:10}", *shares, f"{mean(tokens for _, tokens in groups['all']):.0f} tokens", sep="   ")


if __name__ == "__main__":
    main()
