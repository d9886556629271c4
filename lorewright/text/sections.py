"""Putting a request together so that a model can tell instructions, reference and story apart."""

import re


def section(tag: str, data: str) -> str:
    """Wrap data in tags that it cannot close from inside. No data, no section."""
    if not data.strip():
        return ""
    inert = re.sub(rf"<(?=/?{re.escape(tag)}\s*>)", "&lt;", data, flags=re.IGNORECASE)
    return f"<{tag}>\n{inert}\n</{tag}>"


def assemble(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)
