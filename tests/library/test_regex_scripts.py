from contextlib import closing

import pytest

from lorewright.jsregex import Pattern, RegexFailure, Searcher
from lorewright.library.regex_scripts import RegexScript

NAMES = {"char": "Dr. $1 (Maren)", "user": "Ivo"}


@pytest.mark.parametrize(
    ("script", "text", "expected"),
    [
        ({"find": "a", "replace": "-"}, "a a A", "- a A"),
        ({"find": "/a/gi", "replace": "-"}, "a a A", "- - -"),
        ({"find": "/a/b/c", "replace": "-"}, "x/a/b/c", "x-"),
        ({"find": "/^b.c$/ms", "replace": "-"}, "a\nb\nc\nd", "a\n-\nd"),
        ({"find": r"/\w+|\d/g", "replace": "-"}, "café ٣", "-é ٣"),
        ({"find": r"/(?<=a+)\p{Lu}[^]/u"}, "🚪aaÉ\n!", "🚪aa!"),
        ({"find": "/x*/g", "replace": "-"}, "é🚪", "-é-🚪-"),
        ({"find": "/a/gy", "replace": "-"}, "aaba", "--ba"),
        ({"find": "/a*/gy", "replace": "-"}, "aéa", "--é--"),
        ({"find": r"/(\S+) (?<last>\S+)(!)?/", "replace": "$<last>, $1$3$9$<no>"}, "Zoë Vale", "Vale, Zoë"),
        ({"find": "/b+/", "replace": "[{{Match}}|$0|$&]"}, "abbc", "a[bb|bb|$&]c"),
        ({"find": "/<.*>/", "replace": "<{{match}}", "trim": ["<", "{{user}}"]}, "Ivo <Ivo rows>", "Ivo < rows>"),
        ({"find": "/(x)/", "replace": "{{char}}{{newline}}{{other}}"}, "x", "Dr. $1 (Maren)\n{{other}}"),
        ({"find": "/.+/", "replace": "$0"}, "{{user}} pays $1", "{{user}} pays $1"),
        ({"find": "/{{user}}/", "replace": "-"}, "Ivo {{user}}", "Ivo -"),
        ({"find": "/{{USER}}+/", "replace": "-", "substitute": "raw"}, "Ivooo", "-"),
        ({"find": "/{{char}}/u", "replace": "-", "substitute": "escaped"}, "Dr. $1 (Maren)!", "-!"),
    ],
)
def test_a_script_replaces_as_sillytavern_does(script, text, expected):
    assert RegexScript(name="Test", **script).apply(text, NAMES) == expected


def test_a_keyword_is_a_pattern_only_between_slashes():
    assert [Pattern.parse(keyword) for keyword in ("ferry", "and/or", "/usr/bin", "/a/gg")] == [None] * 4
    with closing(Searcher()) as searcher:
        found = searcher.matches(Pattern.parse("/ferr(y|ies)/i"), ["Ferries", "ferret", "\ud83d ferry"])
    assert found == [True, False, True]


@pytest.mark.parametrize(
    ("find", "replace", "code"),
    [
        ("/(a/", "", "regex_invalid"),
        ("/(?P<python>a)/", "", "regex_invalid"),
        ("/(a+)+$/", "", "regex_timeout"),
        ("/a/g", "b" * 100_000, "regex_output_too_large"),
    ],
    ids=["unbalanced", "python", "runaway", "huge"],
)
def test_a_script_that_cannot_finish_is_named(find, replace, code):
    with pytest.raises(RegexFailure) as raised:
        RegexScript(name="Tidy", find=find, replace=replace).apply("a" * 200 + "!")
    assert raised.value.problem.code == code
    assert "'Tidy'" in raised.value.problem.message
