"""The search index keeps its texts compressed and its vectors in single bytes, and gives the same answers."""

import numpy as np

from lorewright.cache import CHAT_CACHE
from lorewright.context.embeddings.embedder import unit
from lorewright.context.postings import Postings
from lorewright.context.text_store import TextStore
from lorewright.living.loading import _MEMORY
from lorewright.text.vectors import VectorTable
from tests.support.extraction import finds, prompt_for, read_all, saying


def test_every_text_comes_back_from_its_slot():
    store, texts = TextStore(), [f"{n} ÿ 灯台 \ud83d \x00\n" * (n % 4) + str(n) for n in range(50)] + [""]
    assert [store.add(text) for text in texts * 2] == [*range(51)] * 2
    assert [store[slot] for slot in (*range(51), 3, 40, 3)] == [*texts, texts[3], texts[40], texts[3]]
    assert (store.find(texts[7]), store.find("absent"), len(store)) == (7, None, 51)


def test_packed_vectors_keep_their_cosines():
    vectors = unit(np.random.default_rng(1).normal(size=(700, 384)).astype(np.float32))
    vectors[5], table = 0, VectorTable()
    for start in (600, 0, 300):
        table.put(list(range(700))[start : start + 300], vectors[start : start + 300])
    products = table.products(vectors[:23], 900)
    assert np.abs(products[:, :700] - vectors[:23] @ vectors.T).max() < 0.002
    assert not products[:, 700:].any() and np.flatnonzero(~table.has_one(701)).tolist() == [5, 700]


def test_a_table_that_two_threads_search_misses_no_row():
    vectors, table = unit(np.random.default_rng(1).normal(size=(9001, 64)).astype(np.float32)), VectorTable()
    table.put(range(9001), vectors)
    assert np.abs(table.products(vectors[:3], 9001) - vectors[:3] @ vectors.T).max() < 0.005


def test_only_the_latest_chat_of_a_story_holds_all_its_facts(api, model):
    before, sizes = set(CHAT_CACHE._chats), []
    api.use(model)
    found = ["Maren hid the {} ledger.", "Ivo rows a {} boat.", "The {} tower fell."]
    colours = ["red", "blue", "green"]
    model.script = finds({each: {"long_term": [text.format(each) for text in found]} for each in colours})
    for colour in colours:
        api.put_chat(saying(f"The sky is {colour}.", "Where is the ledger?"), colour)
        read_all(api, colour)
        prompt = prompt_for(api, chat=colour)
    assert all(f"{colour} ledger" in prompt for colour in colours)
    for key in {key for key, _ in set(CHAT_CACHE._chats) - before}:
        if (loaded := CHAT_CACHE.peek(key, _MEMORY)) and len(loaded.scope.line) > 1:
            sizes.append(len(loaded.memory.facts))
    assert sizes == [9]


def test_packed_postings_answer_as_before_and_take_new_texts():
    postings = Postings()
    postings.add(0, ["salt", "gate", "salt"])
    postings.add(70_000, ["salt"] * 300)
    postings.pack()
    postings.add(70_001, ["salt", "toll"])
    postings.pack()
    assert [part.tolist() for part in postings.holders_and_counts("salt")] == [[0, 70_000, 70_001], [2, 255, 1]]
    assert [postings.count_holders(term) for term in ("salt", "gate", "toll", "mill")] == [3, 1, 1, 0]
