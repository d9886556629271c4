"""Files that ship beside the code, in a checkout and in the wheel alike."""

from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MIGRATIONS = ROOT / "migrations"
PROMPTS = ROOT / "prompts"
WEB = ROOT / "web"


@cache
def prompt(name: str) -> str:
    """The text of `prompts/<name>.txt`. `name` comes from code, never from a request."""
    return (PROMPTS / f"{name}.txt").read_text("utf-8").strip()


@cache
def prompts_in(folder: str) -> dict[str, str]:
    return {path.stem: prompt(f"{folder}/{path.stem}") for path in sorted((PROMPTS / folder).glob("*.txt"))}
