"""Token estimates for when the model's own tokenizer is out of reach."""

import math


def estimate_tokens(text: str) -> int:
    """About four ASCII characters make a token; an accented or Cyrillic letter is half of one, a CJK sign a whole."""
    extra_bytes = len(text.encode("utf-8", "replace")) - len(text)
    ascii_characters = len(text.encode("ascii", "ignore"))
    return math.ceil(ascii_characters / 3.8 + extra_bytes / 2)
