import pytest

from lorewright.llm.exchange import Reply
from lorewright.llm.tokens import calibrated, estimate_tokens, looks_truncated

ENGLISH = "The ferry left the salt pier at dawn, and nobody waved. " * 200
JAPANESE = "渡し船は夜明けに塩の桟橋を離れ、誰も手を振らなかった。" * 200
THAI = "เรือข้ามฟากออกจากท่าตอนรุ่งสางและไม่มีใครโบกมือ" * 200


def counted(tokens, **how):
    return Reply("", prompt_tokens=int(tokens), **how)


def test_a_cjk_sign_counts_as_a_token():
    assert estimate_tokens(JAPANESE) == len(JAPANESE)
    assert estimate_tokens(ENGLISH) == pytest.approx(len(ENGLISH) / 4, rel=0.1)


def test_calibration_moves_towards_what_the_server_counts():
    scale = calibrated(None, JAPANESE, counted(len(JAPANESE) * 1.4))
    assert estimate_tokens(JAPANESE, scale) == pytest.approx(len(JAPANESE) * 1.4, abs=2)
    assert 1 < calibrated(scale, JAPANESE, counted(len(JAPANESE))) < scale


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        (ENGLISH, Reply("")),
        (ENGLISH, counted(10)),
        (ENGLISH, counted(1024)),
        (ENGLISH, counted(90_000)),
        (ENGLISH, counted(2000, counts_whole_prompt=False)),
        ("Hello.", counted(4)),
    ],
    ids=["untold", "made up", "truncated", "wild", "partly cached", "short"],
)
def test_a_doubtful_count_teaches_nothing(prompt, reply):
    assert calibrated(1.1, prompt, reply) == 1.1


@pytest.mark.parametrize(
    ("prompt", "characters_a_token"),
    [(ENGLISH, 5), (JAPANESE, 2), (THAI, 4), (ENGLISH + "-" * 50_000, 20)],
    ids=range(4),
)
def test_a_thrifty_tokenizer_is_not_taken_for_truncation(prompt, characters_a_token):
    assert not looks_truncated(prompt, counted(len(prompt) / characters_a_token))
    assert looks_truncated(prompt, counted(1024))
