"""Long role-play posts with swipes, as SillyTavern saves them. 20,000 of them make a file of about 230 MB."""

import json
import random

from tests.support.chats import message
from tests.support.models.inventor import Inventor

_SENTENCES = 20_000


def posts(count, seed=1):
    """Posts of 1,500 to 3,000 characters. Each reply has 5 to 10 swipes, and no two texts are the same."""
    inventor, chance = Inventor(seed), random.Random(seed)
    sentences = [inventor.text(chance.randint(40, 160)) for _ in range(_SENTENCES)]
    sentences = [f"“{each}”" if n % 4 == 0 else each for n, each in enumerate(sentences)]

    def text(n):
        return f"Line {n}. {' '.join(chance.choices(sentences, k=45))}"[: chance.randint(1500, 3000) - 1] + "."

    for n in range(count):
        post = message(n, mes=text(n))
        if not post["is_user"]:
            swipes = [text(n) for _ in range(chance.randint(4, 9))] + [post["mes"]]
            about = {"send_date": post["send_date"], "gen_started": post["send_date"], "extra": {"api": "openai"}}
            post |= {"swipes": swipes, "swipe_id": len(swipes) - 1, "swipe_info": [about] * len(swipes)}
        yield post


def write_chat(path, count):
    with path.open("w", encoding="utf-8") as file:
        print(json.dumps({"chat_metadata": {}, "user_name": "unused", "character_name": "unused"}), file=file)
        for post in posts(count):
            print(json.dumps(post, ensure_ascii=False), file=file)
    return path
