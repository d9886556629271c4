"""Other programs' chats. SillyTavern converts them with the speakers' names, which most of these files lack."""

from typing import Any

from lorewright.errors import Invalid


def refuse(document: Any) -> None:
    """Raise if the JSON document is a chat that SillyTavern can import."""
    match document:
        case {"savedsettings": _}:
            program = "Kobold Lite"
        case {"histories": _}:
            program = "Character.AI"
        case {"data_visible": list()}:
            program = "oobabooga's text generation web UI"
        case {"messages": [{"msg": _}, *_]}:
            program = "Agnai"
        case {"type": "risuChat"}:
            program = "RisuAI"
        case _:
            return
    hint = "Import it into SillyTavern first, under Manage chat files. Then open it there, or export it as JSONL."
    raise Invalid("foreign_chat", f"This is a chat from {program}.", hint)
