"""Evidence recall@10 through the search route on LoCoMo, beside two baselines worked out in the same run.

python -m benchmarks.recall FOLDER

The folder holds `conv-NN.jsonl`, as SillyTavern chats, and `conv-NN.questions.json`, a list of
`{question, category, evidence: [positions]}`. Category 5, which has no answers, is left out.
"""

import json
import sys
from collections import Counter, defaultdict
from datetime import datetime
from pathlib import Path

import numpy as np

from benchmarks.stacks import running
from lorewright.config import Config
from lorewright.context.embeddings.local import LocalEmbedder
from lorewright.text.terms import terms, words
from tests.support.chats import records
from tests.support.waiting import wait_until

K = 10
TUNED_ON = ("conv-01", "conv-02", "conv-03")


def top(scores):
    return np.argsort(-scores, kind="stable")[:K].tolist()


def standard(scores):
    return (scores - scores.mean()) / (scores.std() or 1)


def word_overlap(messages):
    """What Smart Memory falls back on."""
    bags = [set(f"{line['name']}: {line['mes']}".lower().split()) for line in messages]

    def rank(question):
        asked = set(question.lower().split())
        return top(np.array([len(asked & bag) / len(asked | bag) for bag in bags]))

    return rank


def hybrid(messages, embedder):
    """BM25 over text and date plus MiniLM, as z-scores, with neighbours' shares and a lift for the named speaker."""
    texts = [f"{line['name']}: {line['mes']}" for line in messages]
    sent = [datetime.fromisoformat(line["send_date"]) for line in messages]
    bags = [Counter(terms(f"{text} {at.day} {at:%B %Y}")) for text, at in zip(texts, sent, strict=True)]
    lengths = np.array([bag.total() for bag in bags])
    sitting = np.cumsum([0, *(np.abs(np.diff([at.timestamp() for at in sent])) > 3600)])
    speakers, vectors = np.array([line["name"].lower() for line in messages]), embedder.embed(texts)

    def bm25(term):
        counts = np.array([bag[term] for bag in bags])
        holders = np.count_nonzero(counts)
        saturated = counts / (counts + 1.2 * (0.25 + 0.75 * lengths / lengths.mean()))
        return np.log(1 + (len(bags) - holders + 0.5) / (holders + 0.5)) * saturated

    def rank(question):
        own = standard(sum(map(bm25, set(terms(question))), np.zeros(len(bags))))
        own += standard(vectors @ embedder.embed([question])[0])
        scores = own.copy()
        for distance, share in ((1, 0.4), (2, 0.2)):
            together = sitting[distance:] == sitting[:-distance]
            scores[distance:] += share * own[:-distance] * together
            scores[:-distance] += share * own[distance:] * together
        named = set(speakers) & set(words(question))
        return top(scores + 2 * (speakers == named.pop()) if len(named) == 1 else scores)

    return rank


def through_the_route(api, chat):
    return lambda q: [hit["position"] for hit in api.items(f"/chats/{chat}/search", q=q, k=K, source="messages")]


def main(folder):
    embedder, recalls = LocalEmbedder(Config().embedding_model), defaultdict(lambda: defaultdict(list))
    with running("embedded", embeddings="local") as service:
        api, without_model = service.owner(), service.new_workspace()
        without_model.send("PUT", "/embeddings", {"provider": "off"})
        for file in sorted(Path(folder).glob("conv-*.jsonl")):
            chat, raw = file.stem, file.read_bytes()
            for client in (api, without_model):
                client.put_chat(raw, chat)
            job, messages = api.submit("index", chat), records(raw)[1:]
            methods = {
                "Lorewright": through_the_route(api, chat),
                "Lorewright without embeddings": through_the_route(without_model, chat),
                "Baseline: BM25 and MiniLM": hybrid(messages, embedder),
                "Baseline: word overlap": word_overlap(messages),
            }
            assert wait_until(lambda job=job: api.job(job)["result"])["state"] == "on", api.job(job)
            for question in json.loads(file.with_suffix(".questions.json").read_bytes()):
                if question["category"] < 5 and (evidence := set(question["evidence"])):
                    for name, rank in methods.items():
                        recall = len(evidence.intersection(rank(question["question"]))) / len(evidence)
                        recalls[name]["all"].append(recall)
                        recalls[name]["tuned on" if chat in TUNED_ON else "held out"].append(recall)
    for name, groups in recalls.items():
        print(f"{name:32}", *(f"{group} {np.mean(each):.3f} (n={len(each)})  " for group, each in groups.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
