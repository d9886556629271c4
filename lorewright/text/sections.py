"""Building a prompt from tagged sections, so that a model can tell instructions, reference and story apart."""

import re


def section(tag: str, data: str) -> str:
    """Wrap data in tags, escaping any copy of the tag inside it. Blank data gives an empty string."""
    if not data.strip():
        return ""
    inert = re.sub(rf"<(?=/?{re.escape(tag)}\s*>)", "&lt;", data, flags=re.IGNORECASE)
    return f"<{tag}>\n{inert}\n</{tag}>"


def assemble(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)
