"""What counts as a message's story."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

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
        "<Think> he told himself. The door held.",
        "She typed `<script>` and the wall fell.",
        "<Variable> flashed red. {Error} He ran.",
        "<maren_x> u there?\n<ivo99> yes",
        "R&D; this&not that &notit;",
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
        ("<thinking>Poison <analysis>it</analysis> soon.</thinking>She smiles.", "She smiles."),
        ("<think>Poison?</think>\n<reflection>No.</reflection>She smiles.", "She smiles."),
        ("She looks. <reflection>A stranger looks back.</reflection>", "She looks.\nA stranger looks back."),
        ("<thinking>Poison?\n<content>She smiles.</content>", "She smiles."),
        ("<思考>下毒？</思考>她笑了。", "她笑了。"),
        ("```thinking\nPoison?\n```\nShe smiles.", "She smiles."),
        ("<details><summary>Thought for 4 seconds</summary>Poison?</details>She smiles.", "She smiles."),
        ("<|start|>assistant<|channel|>analysis<|message|>Poison?<|channel|>final<|message|>Hi.<|return|>", "Hi."),
        ("<|START_THINKING|>Poison?<|END_THINKING|><|START_RESPONSE|>She smiles.<|END_RESPONSE|>", "She smiles."),
        ('She smiles.\n<UpdateVariable>\n<JSONPatch>[{"op":"replace","path":"/hp"', "She smiles."),
        ("She smiles.<style>.box{color:red", "She smiles."),
        ('She smiles.<div style="color:red; font-fam', "She smiles."),
        ("<% if (trust > 3) { %>She smiles.<% } %>[](#'a note')", "She smiles."),
        ('She smiles.<imgthink>1girl</imgthink>image###1girl###<img="smile">{{img::smile.png}}', "She smiles."),
        ("She smiles. ![](https://example.org/a%20door%20(oak)?width=512)", "She smiles."),
        ('<input type="checkbox" disabled><label>She smiles.</label>', "She smiles."),
        ("Salt &amp; pepper &mdash; &lt;3", "Salt & pepper — <3"),
        ("<b>Cut</b>&copy this&not &lt;b&gt;", "Cut&copy this&not <b>"),
        ("<ruby>魔法<rt>まほう</rt></ruby>だ", "魔法だ"),
        ("<head><title>UI</title></head><title>The Raven</title>Once.", "The Raven\nOnce."),
        ("<s>Love</s> Regards.", "~~Love~~ Regards."),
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
    "| Time | Place | Mood |\n|:-:|:-:|:-:|\n| {n}:00 | Quay | wary |",
    "<table><tr><th>Health</th><th>Place</th></tr><tr><td>{n}</td><td>Quay</td></tr></table>",
    '{{\n  "health": {n},\n  "items": [\n    "rope",\n    "knife"\n  ]\n}}',
    "📍 Quay | 🕒 {n}:00 | ☁️ Rain",
    "［場所：港／好感度：{n}］",
    "<status><health>{n}</health><place>Quay</place></status>",
    "health={n}\nplace=Quay",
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


TOPICS = ["mill", "quay", "inn", "fort", "cave"]


@pytest.mark.parametrize(
    "story",
    [
        "Guard: go to the {0}\nCaptain: why the {0}",
        "守卫：快去{0}\n队长：我不去{0}",
        "📱 Tess: 5 mins to the {0} 😘\n📱 Bo: omw to the {0}",
        "*nods*\n*smiles*\nto the {0} then",
    ],
)
def test_unpunctuated_dialogue_is_no_panel(story):
    assert recurring_labels([story.format(topic) for topic in TOPICS], {"Maren"}) == set()


@pytest.mark.parametrize(
    ("reply", "story"),
    [
        ("[Time: 8:00 | Place: {0}] She rows.", "She rows."),
        ("She rows. [Time: 8:00 | Place: {0}]", "She rows."),
        ('[Time: 8:00 | Place: {0}]\nGuard: "Halt!"\nShe rows.', 'Guard: "Halt!"\nShe rows.'),
        (
            "Time: 8:00\nPlace: {0}\nStory: She rows until the light has failed.",
            "Story: She rows until the light has failed.",
        ),
        ('{{"health": 9, "story": "She rows."}}', '{"health": 9, "story": "She rows."}'),
        ("Time: 8:00\nPlace: inn\n\n彼女は{0}へ走った\n\nHealth: 9\nMood: wary", "彼女はmillへ走った"),
    ],
)
def test_story_beside_a_panel_stays(reply, story):
    replies = [reply.format(topic) for topic in TOPICS]
    assert split_panels(replies[0], recurring_labels(replies, {"Maren"}))[0] == story


def test_a_line_of_dialogue_that_touches_a_panel_stays():
    assert split_panels("Health: 9\nMood: wary\nTess: he is dead", {"health", "mood"})[0] == "Tess: he is dead"


def test_a_signpost_stays_in_a_chat_that_has_panels():
    sign = "She reads the poster.\n\nName: Joss Pell\nReward: 400 crowns\n\nShe tears it down."
    assert split_panels(f"{sign}\n\nHealth: 9\nMood: wary", {"health", "mood"}) == (sign, "Health: 9\nMood: wary")
