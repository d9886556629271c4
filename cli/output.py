"""Printing. Names and model text are data: never markup, and never escape codes for the terminal."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from lorewright.errors import Problem
from lorewright.text.strings import without_controls

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def plain(value: object) -> str:
    return "\n".join(map(without_controls, str(value).split("\n")))


def say(message: str, *, style: str = "", console: Console = out) -> None:
    console.print(Text(plain(message), style), soft_wrap=True)


def report(problem: Problem) -> None:
    say(f"Error: {problem.message} [{problem.code}]", style="red", console=err)
    if problem.hint:
        say(problem.hint, console=err)
    for field in problem.fields:
        say(f"  {field.path}: {field.message}", console=err)


def print_json(value: Any) -> None:
    print(json.dumps(value))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(heading, no_wrap=index == 0, overflow="fold")  # the first is an id to be copied
    for row in rows:
        table.add_row(*(Text("" if cell is None else plain(cell)) for cell in row))
    out.print(table)


def count(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def money(amount: float) -> str:
    return f"{amount:,.4f}" if 0 < amount < 0.1 else f"{amount:,.2f}"
