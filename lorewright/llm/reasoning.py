"""Separating a model's answer from the thinking that some servers leave in its text."""

import re

from lorewright.llm.failures import ModelFailure
from lorewright.llm.loose_json import MAX_OBJECTS, read_object

_TAGS = r"think|thinking|thought|thoughts|reasoning|reflection|analysis|scratchpad|seed:think"
_OPENS = rf"""<(?:{_TAGS})> | \[THINK\] | ◁think▷ | <\|begin_of_thought\|> | <\|START_THINKING\|>
           | <\|channel\|>(?:analysis|commentary) | <\|channel>thought"""
_CLOSES = rf"""</(?:{_TAGS})> | \[/THINK\] | ◁/think▷ | <\|end_of_thought\|> | <\|END_THINKING\|>
            | <\|channel\|>final.{{0,60}}?<\|message\|> | <channel\|> | assistantfinal"""
_OPENING, _CLOSING = (re.compile(marker, re.VERBOSE | re.IGNORECASE) for marker in (_OPENS, _CLOSES))
_MARKER = re.compile(
    rf"""(?P<opens> {_OPENS} )
       | (?P<closes> {_CLOSES} )
       | (?P<noise> <\|(?:return|end|im_end|eot_id|endoftext|(?:START|END)_RESPONSE|(?:begin|end)_of_solution)\|>
                  | <\|start\|>assistant | <end_of_turn> | </?answer> )
       | (?P<object> \{{ (?=\s*["'“]) )""",
    re.VERBOSE | re.IGNORECASE,
)
_UNCLOSED_OBJECTS_TRIED = 20


def answer_in(text: str) -> str:
    """The text without the model's reasoning. A marker inside a JSON string is story text and is kept."""
    kept: list[str] = []
    thinking = False
    tried = unclosed = at = 0
    while marker := _MARKER.search(text, at):
        end = marker.end()
        if marker["object"] and unclosed < _UNCLOSED_OBJECTS_TRIED and tried < MAX_OBJECTS:
            tried += 1
            found = read_object(text, marker.start())
            if found.value is None or _swallows_an_answer(text[found.start : found.end]):
                unclosed += 1
            else:
                end = found.end
        if not thinking:
            kept.append(text[at : end if marker["object"] else marker.start()])
        if marker["closes"] and not thinking:
            kept.clear()  # the opening tag was part of the prompt, so everything until here was thought
        if marker["opens"] or marker["closes"]:
            thinking = bool(marker["opens"])
        at = end
    answer = "".join(kept if thinking else [*kept, text[at:]]).strip(" \t\r\n\ufeff\u200b")
    if thinking and not answer:
        raise ModelFailure("reply_cut_off", "The reply ended while the model was still thinking.")
    return answer


def leading_thinking(text: str) -> tuple[str, str]:
    """The thinking that the text begins with, and the rest. This is quick and rough, and serves only to measure."""
    text = text.lstrip()
    opening = _OPENING.match(text)
    closing = None if text.startswith("{") else _CLOSING.search(text)
    if closing:
        return text[opening.end() if opening else 0 : closing.start()], text[closing.end() :]
    return (text[opening.end() :], "") if opening else ("", text)


def _swallows_an_answer(object_text: str) -> bool:
    """Whether an abandoned draft only seems to close, by running on past the thinking into the real answer."""
    return any(
        marker["closes"] and re.match(r"\s*(?:```\w*\s*)?\{\s*\"", object_text[marker.end() : marker.end() + 200])
        for marker in _MARKER.finditer(object_text)
    )
