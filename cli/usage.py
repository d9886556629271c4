"""`lorewright usage` and `lorewright cap`: spending so far, and the daily limit."""

import time
from enum import StrEnum, auto
from typing import Annotated

import typer

from cli.client import connect, path
from cli.output import money, print_json, print_table, say
from lorewright.errors import Invalid
from lorewright.jsontext import JsonObject

app = typer.Typer()


class GroupBy(StrEnum):
    DAY = auto()
    CHAT = auto()
    KIND = auto()
    PROFILE = auto()
    MODEL = auto()


@app.command()
def usage(
    by: GroupBy = GroupBy.DAY,
    days: Annotated[int, typer.Option(min=1, max=3660)] = 30,
    chat: str | None = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every grouping, as the API answers.")] = False,
) -> None:
    """Show tokens, and money where profiles have prices."""
    with connect(run_jobs=False) as client:
        report = client.send("GET", path("usage"), days=days, chat=chat, utc_offset=_utc_offset())
    if as_json:
        print_json(report)
        return
    counts = ("calls", "prompt_tokens", "cached_tokens", "completion_tokens")
    rows = (
        (name or "(deleted)", *(f"{spent[each]:,}" for each in counts), spent["cost"] and money(spent["cost"]))
        for name, spent in (
            report[f"{by}s"] | ({"(profile tests)": report["profile_tests"]} if by == "chat" else {})
        ).items()
        if spent["calls"]
    )
    print_table((by.name, "CALLS", "PROMPTS", "CACHED", "REPLIES", "COST"), rows)
    say(describe_usage(report["total"]))


@app.command()
def cap(
    tokens: Annotated[int | None, typer.Option(min=0, help="The most tokens in a day.")] = None,
    cost: Annotated[float | None, typer.Option(min=0, help="The most money in a day, at the profiles' prices.")] = None,
    off: Annotated[bool, typer.Option("--off", help="Remove the cap.")] = False,
) -> None:
    """Show the daily cap, or replace it. The day ends at this computer's midnight."""
    given = tokens is not None or cost is not None
    if off and given:
        raise Invalid("bad_options", "Give --off, or else --tokens and --cost.")
    wanted = {"tokens": tokens, "cost": cost, "utc_offset": _utc_offset()} if given or off else None
    with connect(run_jobs=False) as client:
        now = client.send("PUT" if wanted else "GET", path("usage", "cap"), wanted)
    if now["tokens"] is not None:
        say(f"Tokens today: {now['tokens_today']:,} of {now['tokens']:,}.")
    if now["cost"] is not None:
        say(f"Cost today: {money(now['cost_today'])} of {money(now['cost'])}.")
    if now["tokens"] is None and now["cost"] is None:
        say("There is no daily cap.")
    for warning in now["warnings"]:
        say(f"{warning['message']} {warning['hint']}")


def describe_usage(spent: JsonObject) -> str:
    cached = f" ({spent['cached_tokens']:,} cached)" if spent["cached_tokens"] else ""
    tokens = f"{spent['prompt_tokens']:,} in{cached}, {spent['completion_tokens']:,} out"
    cost = "" if spent["cost"] is None else f" Cost: {money(spent['cost'])}."
    if cost and (unpriced := spent.get("unpriced_calls")):
        cost += f" Calls without prices, which that leaves out: {unpriced:,}."
    return f"Calls: {spent['calls']}. Tokens: {tokens}.{cost}"


def _utc_offset() -> int:
    return time.localtime().tm_gmtoff // 60
