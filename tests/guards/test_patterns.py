"""Our regular expressions must match alike on every supported Python."""

import re
from importlib import import_module
from re import _parser

import pytest

from tests.support.hosting.service import ROOT

ONE_CHARACTER = {_parser.ANY, _parser.IN, _parser.LITERAL, _parser.NOT_LITERAL}


def compiled_patterns():
    for path in (ROOT / "lorewright").rglob("*.py"):
        if b"re.compile(" in path.read_bytes():
            module = import_module(".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"))
            yield from (value for value in vars(module).values() if isinstance(value, re.Pattern))


def repeats_a_plain_group_possessively(node):
    if isinstance(node, tuple) and node[0] is _parser.POSSESSIVE_REPEAT:
        (operator, _), *more = node[1][2]
        if more or operator not in {*ONE_CHARACTER, _parser.ATOMIC_GROUP}:
            return True
    return isinstance(node, tuple | list | _parser.SubPattern) and any(map(repeats_a_plain_group_possessively, node))


@pytest.mark.parametrize(("pattern", "found"), [("a|(b(?:cd)*+)", True), ("a|(b(?>cd)*+)", False), ("[ab]++", False)])
def test_a_possessive_group_is_found_at_any_depth(pattern, found):
    assert repeats_a_plain_group_possessively(_parser.parse(pattern)) is found


def test_a_group_that_is_repeated_possessively_is_atomic():
    """Before 3.11.5, as on Debian 12, `(?:ab)*+` keeps what its last, failed round consumed. `(?>ab)*+` does not."""
    patterns = list(compiled_patterns())
    assert len(patterns) > 50
    assert [p.pattern for p in patterns if repeats_a_plain_group_possessively(_parser.parse(p.pattern, p.flags))] == []
