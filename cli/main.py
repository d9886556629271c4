"""The commands, and the one place where an error becomes a message and an exit code."""

import gc
import io
import sys
from typing import Annotated

import typer

from cli import catchup, data, doctor, jobs, serve, tokens, transfer, usage
from cli.output import report
from cli.setup import commands as setup
from lorewright import __version__
from lorewright.errors import LorewrightError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for commands in (setup.app, serve.app, catchup.app, transfer.app, usage.app, data.app, doctor.app):
    app.add_typer(commands)
app.add_typer(jobs.app, name="jobs")
app.add_typer(tokens.app, name="token")


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def lorewright(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """A memory for long SillyTavern stories."""


def main() -> None:
    gc.set_threshold(20_000)  # an import or a query makes thousands of objects, and few of them form cycles
    sys.setswitchinterval(0.0005)  # otherwise a request waits 5 ms behind a busy job after each statement
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace", line_buffering=True)  # a Windows pipe is not UTF-8
    try:
        app(prog_name="lorewright")
    except LorewrightError as error:
        report(error.problem)
        sys.exit(1)
