"""What counts as a message's story, and which edits change it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorewright.chats.meaning import meaning_of, renames_in
from lorewright.chats.messages import Line, TextRules
from lorewright.chats.panels import recurring_labels, split_panels


def story_of(text, **fields):
    return Line({"name": "Maren", "mes": text} | fields, rules=TextRules("Ivo", "Maren")).text


@pytest.mark.parametrize(
    "text",
    [
        "I love it <3 and you >:)",
        "If a < b and b > c, then a<b and c>d.",
        "<Can you hear me?> she thought. <I can> came the answer.",
        "<a ship is coming> <i know> <Time> <Run!>",
        "<Беги> <逃げて>",
        "Salt & pepper &copy=1 [sic] {{random}} data: none",
        "She kept her <!-- doubts to herself.",
        "Two lines,\n\n\n\n  indented.",
        "He began to <think> about it.",
    ],
)
def test_text_that_only_looks_like_markup_is_unchanged(text):
    assert story_of(text) == text


@pytest.mark.parametrize(
    ("text", "story"),
    [
        ("<think>\nPoison the well?\n</think>\nShe smiles.", "She smiles."),
        ("Poison the well?</think>She smiles.", "She smiles."),
        ("<THINKING>Poison <b>it</b></THINKING>She smiles.<reasoning>No.</reasoning>", "She smiles."),
        ("<think>Poison the well, and then", ""),
        ("<thought>Poison?</thought>She smiles.", "She smiles."),
        ("She smiles. <thought>He knows.</thought>", "She smiles.\nHe knows."),
        ("[THINK]Poison?[/THINK]She smiles.", "She smiles."),
        ("<details><summary>Thinking…</summary>Poison?</details>She smiles.", "She smiles."),
        ("She <b>smiles</b>.<style>p{color:red}</style><script>x('<b>')</script><!-- note -->", "She smiles."),
        ('<font color="#f00">"Run,"</font> she says. <3 <Now!>', '"Run," she says. <3 <Now!>'),
        ("<p>One.</p><p>Two &amp; three.<br>Four.</p>", "One.\n\nTwo & three.\nFour."),
        (
            '<div style="a:b"><div>Dear Ivo,</div><div>Come home.</div></div>She folds it.',
            "Dear Ivo,\nCome home.\nShe folds it.",
        ),
        ("<span>W</span><span>ind</span> rose.", "Wind rose."),
        ("```html\n<div>Keep out.</div>\n```", "Keep out."),
        ("<content>She smiles.</content>", "She smiles."),
        ("<正文>她笑了。</正文>", "她笑了。"),
        ("Before.<hr>After.", "Before.\n\n---\n\nAfter."),
        ("Look. ![a sketch of the key](data:image/png;base64,QUJD+/==)", "Look. a sketch of the key"),
        ('Look. <img alt="the key" src="data:image/png;base64,QUJD">', "Look. the key"),
        ("Look. data:image/png;base64,QUJD", "Look."),
        ("She smiles.\n<StatusPlaceHolderImpl/>", "She smiles."),
        ("She smiles.<UpdateVariable><Analysis>x</Analysis>_.set('love', 1, 2);</UpdateVariable>", "She smiles."),
        ("{{setvar::gold::{{roll:6}}}}She pays.{{// a note}}{{getvar::gold}}", "She pays."),
        ("{{Char}} waves {{user}} aboard. <USER> nods.", "Maren waves Ivo aboard. Ivo nods."),
    ],
)
def test_markup_goes_and_its_words_stay(text, story):
    assert story_of(text) == story


def test_attachments_and_captions_are_read_as_sillytavern_sends_them():
    extra = {
        "files": [{"name": "letter.txt", "text": "Meet me at the mill."}],
        "media": [{"title": "A brass key.", "append_title": True}, {"title": "IMG_0042.png"}],
    }
    assert story_of("Read this.", extra=extra) == "Meet me at the mill.\n\nRead this.\n\nA brass key."
    assert Line({"mes": "", "extra": {"file": {"text": "A letter."}}}).is_story
    assert Line({"mes": "Read this.", "extra": {"files": [{"url": "/user/files/1.txt"}]}}).has_unread_file


@given(
    st.lists(st.sampled_from(["<", ">", "<b>", "</b>", "<div>", "<td>", "<!--", "-->", "{{", "}}", "a", "\n", ": "]))
)
def test_any_markup_can_be_read(pieces):
    assert "\v" not in story_of("".join(pieces))


PANELS = [
    "Health: {n}/100\nMood: wary\nThoughts: He must not find the key, whatever it costs me.",
    "---\n**Location:** River road\n\n**Time:** 8:0{n}\n---",
    "[Location: River road | Time: 8:0{n} | Mood: wary]",
    '```json\n{{\n  "health": {n},\n  "mood": "Wary."\n}}\n```',
    '{{"health": {n}, "mood": "wary"}}',
    "| Stat | Value |\n|---|---|\n| Health | {n} |\n| Mood | wary |",
    "<table><tr><th>Health</th><td>{n}</td></tr><tr><th>Mood</th><td>wary</td></tr></table>",
    "<details><summary>Status</summary><div><span>Health: {n}</span><span>Mood: wary</span></div></details>",
    "<div><div>Health</div><div>{n}</div><div>Mood</div><div>wary</div></div>",
    "<div><span>❤ {n}0</span><span>⚡ 4{n}</span></div>",
    "<status>\n- 地点：河边\n- 时间：8:0{n}\n</status>",
    "Affection: {n}0%",
]


@pytest.mark.parametrize("panel", PANELS)
@pytest.mark.parametrize("layout", ["{story}\n\n{panel}", "{panel}\n\n{story}"])
def test_a_panel_is_story_once_and_no_story_when_it_recurs(panel, layout):
    stories = [f'*She rows.* "Stroke {n}," she says.\n\nThe bank draws near.' for n in range(4)]
    replies = [story_of(layout.format(story=story, panel=panel.format(n=n))) for n, story in enumerate(stories)]
    assert recurring_labels([replies[0], *stories], {"Maren"}) == set()
    labels = recurring_labels(replies, {"Maren"})
    assert [split_panels(reply, labels)[0] for reply in replies] == stories


@pytest.mark.parametrize(
    "reply",
    [
        'Guard: Halt! Who goes there?\nCaptain: "Let them through."',
        "Guard: Halt.\nCaptain: No.\nGuard: Why not.\nCaptain: Orders.",
        "Maren: yes\nTess: no",
        "Day {n}: We sailed north until the light failed.\nNight: Nobody on board could sleep at all.",
        "Secret {n}: the key is under the mat",
    ],
)
def test_dialogue_and_diaries_are_no_panels(reply):
    replies = [reply.format(n=n) for n in range(8)]
    labels = recurring_labels(replies, {"Maren", "Tess"})
    assert [split_panels(each, labels)[0] for each in replies] == replies


def test_a_signpost_stays_in_a_chat_that_has_panels():
    sign = "She reads the poster.\n\nName: Joss Pell\nReward: 400 crowns\n\nShe tears it down."
    assert split_panels(f"{sign}\n\nHealth: 9\nMood: wary", {"health", "mood"}) == (sign, "Health: 9\nMood: wary")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a fish-hook", "a fishhook"),
        ("a fish hook", "A *fishhook*!"),
        ("She's here...", "“Shes  here…”\n"),
        ("_Run_, Ivo", "> **RUN** — `Ivo`~"),
        ("1,000 crowns", "1000 crowns."),
        ("她笑了。", "她笑了！"),
    ],
)
def test_a_cosmetic_edit_keeps_the_meaning(old, new):
    assert meaning_of(old) == meaning_of(new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("He lied.", "He died."),
        ("1.5 miles", "15 miles"),
        ("at -5 degrees", "at 5 degrees"),
        ("2-3 days", "23 days"),
        ("5%", "5"),
        ("I trust you", "I ~~trust~~ you"),
        ("Fine 🙂", "Fine 😡"),
        ("año", "ano"),
    ],
)
def test_any_other_edit_changes_it(old, new):
    assert meaning_of(old) != meaning_of(new)


@pytest.mark.parametrize(
    ("old", "new"), [("Pell", "Pellam"), ("Pell", "Pell Marrow"), ("Joss Pell", "Orin"), ("Пелл", "Пеллам")]
)
def test_a_name_replaced_in_several_messages_is_found(old, new):
    texts = ["{0} rows on.", "They wait for {0}, who is late.", "It is {0}'s boat.", '"Hush, {0}."']
    assert renames_in([(text.format(old), text.format(new)) for text in texts], {}) == {old: new}


def test_a_name_is_found_in_a_script_without_spaces():
    texts = ["{0}划船。", "他们在等{0}回来。", "这是{0}的船。"]
    assert renames_in([(text.format("小明"), text.format("小红")) for text in texts], {}) == {"小明": "小红"}


@pytest.mark.parametrize(
    "edits",
    [
        [("Pell rows.", "Joss rows.")] * 2,
        [("He lied again.", "He died again.")] * 5,
        [("Pell rows.", "Joss rows.")] * 3 + [("Pell hit Joss.", "Joss hit Joss.")],
    ],
)
def test_other_replacements_are_no_renames(edits):
    assert renames_in(edits, {}) == {}
