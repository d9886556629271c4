from lorewright.books.activation.world_info import ScanSettings
from tests.books.activation.world_info_cases import CASES, TALE, as_book

_ACTIVATES = """async ({ book, settings, messages }) => {
    const worldInfo = await import("/scripts/world-info.js");
    await worldInfo.saveWorldInfo("rules", book, true);
    worldInfo.updateWorldInfoSettings(settings);
    const { allActivatedEntries } = await worldInfo.checkWorldInfo(messages, 16000, true, { trigger: "normal" });
    return [...allActivatedEntries].some((entry) => entry.uid === 0);
}"""


def as_sillytavern_has_it(book, question):
    chosen = ScanSettings(**{name: value for name, value in question.items() if name != "at"})
    same_names = {"include_names", "case_sensitive", "match_whole_words", "recursive", "max_recursion_steps"}
    settings = chosen.model_dump(include=same_names) | {"depth": chosen.scan_depth, "budget_cap": chosen.budget or 0}
    lines = TALE[: question.get("at", len(TALE)) + 1][::-1]
    return {
        "book": as_book(book),
        "settings": {f"world_info_{name}": value for name, value in settings.items()},
        "messages": [f"{line['name']}: {line['mes']}" if chosen.include_names else line["mes"] for line in lines],
    }


def test_sillytavern_agrees_with_every_case_that_the_diagnosis_is_held_to(tavern, new_tab):
    tavern.write_book("rules", as_book([]))
    tavern.write_chat("rules", TALE, world_info="rules")
    tab = new_tab()
    tab.open_chat("rules")

    verdicts = {name: tab.page.evaluate(_ACTIVATES, as_sillytavern_has_it(*case[:2])) for name, case in CASES.items()}
    assert verdicts == {name: not blockers for name, (_, _, blockers) in CASES.items()}
