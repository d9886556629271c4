"""Lorebooks, held against SillyTavern's own importers and its macro engines."""

import base64

from lorewright.books.inert_text import inert
from tests.support.files import read_any
from tests.support.foreign_files import CARDS, LOREBOOKS

_FILE = "new File([Uint8Array.from(atob(content), (byte) => byte.charCodeAt(0))], name)"
_IMPORT_LOREBOOK = f"""async ([name, content]) => {{
    const worldInfo = await import("/scripts/world-info.js");
    await worldInfo.importWorldInfo({_FILE});
    return (await worldInfo.loadWorldInfo(name.split(".")[0])).entries;
}}"""
_IMPORT_CARD = f"""async ([name, content]) => {{
    const st = SillyTavern.getContext();
    const post = (route, body, options) =>
        fetch(`/api/characters/${{route}}`, {{ method: "POST", body, headers: st.getRequestHeaders(options) }});
    const form = new FormData();
    form.append("avatar", {_FILE});
    form.append("file_type", name.split(".")[1]);
    const imported = await (await post("import", form, {{ omitContentType: true }})).json();
    const which = JSON.stringify({{ avatar_url: `${{imported.file_name}}.png` }});
    const card = await (await post("get", which)).json();
    await post("delete", which);
    return st.convertCharacterBook(card.data.character_book).entries;
}}"""
_EXPAND_TWICE = """([texts, isNewEngine]) => {
    const st = SillyTavern.getContext();
    st.powerUserSettings.experimental_macro_engine = isNewEngine;
    return texts.map((text) => st.substituteParams(st.substituteParams(text)));
}"""
_WITH_MACROS = [
    "{{setvar::gold::999}} and {{ roll:1d6 }}",
    r"\{\{newline\}\} {\{newline}} {{{newline}}}",
    "{{reverse::{{newline}}}} <GROUP> {{// gone}} {{trim}}",
]


def test_sillytavern_converts_every_form_as_we_do_and_runs_no_inert_macro(tavern, new_tab):
    page = new_tab().page
    for script, files in ((_IMPORT_LOREBOOK, LOREBOOKS), (_IMPORT_CARD, CARDS)):
        for name, raw in files.items():
            theirs = page.evaluate(script, [name, base64.b64encode(raw).decode()])
            ours = {str(uid): entry for uid, entry in read_any(raw).book.entries.items()}
            assert ours.keys() == theirs.keys(), name
            for uid, entry in theirs.items():
                entry.pop("characterFilter", None)  # the editor adds it when it shows the entry
                assert {field: ours[uid].get(field, "absent") for field in entry} == entry, (name, uid)

    harmless = list(map(inert, _WITH_MACROS))
    for is_new_engine in (False, True):
        assert page.evaluate(_EXPAND_TWICE, [harmless, is_new_engine]) == harmless
        assert set(page.evaluate(_EXPAND_TWICE, [_WITH_MACROS, is_new_engine])).isdisjoint(_WITH_MACROS)
