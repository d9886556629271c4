"""`lorewright setup`, and the same offer on the first start in a terminal."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from cli.output import out, report, say
from cli.setup import installation
from cli.setup.installation import SetupStep
from cli.setup.tavern import Tavern, likely_folder
from lorewright.config import Config
from lorewright.errors import Invalid, LorewrightError

app = typer.Typer()

Folder = Annotated[Path, typer.Argument(metavar="SILLYTAVERN_FOLDER", help="The folder that holds its server.js.")]

_START_SCRIPT = r".\Start.bat" if os.name == "nt" else "./start.sh"
_ASKED = "setup-offered"
_DONE = (
    "Done. Start SillyTavern, or restart it if it is running: Lorewright now starts with it.\n"
    'Then open a chat and press "Remember my stories".'
)


@app.command()
def setup(
    folder: Folder,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Make the changes without asking.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take Lorewright out again. Its data is kept.")] = False,
    config: Annotated[
        Path | None, typer.Option(dir_okay=False, help="SillyTavern's config.yaml, if it is not in that folder.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Lorewright's port, instead of 8484. 0 takes any free one.")
    ] = None,
) -> None:
    """Install the extension and the plugin that starts Lorewright with SillyTavern."""
    with _naming_file_errors():
        tavern = _tavern_at(folder, config)
        if not (_undo(tavern, yes) if undo else _set_up(tavern, Config.from_environment(), yes, port)):
            raise typer.Exit(1)


@app.command(hidden=True)
def supervised(folder: Folder) -> None:
    """Run for SillyTavern's server plugin, until standard input closes."""
    from cli.setup.supervised import run

    run(Tavern.at(folder))


def offer_setup(config: Config) -> None:
    """Ask once whether to set Lorewright up in SillyTavern."""
    asked = config.data_file(_ASKED)
    if asked.exists():
        return
    say("Lorewright can install itself in SillyTavern and start with it, so that this window need not stay open.")
    likely = likely_folder()
    on_enter = f"Press Enter for {likely}, or type no to skip." if likely else "Press Enter to skip."
    while True:
        say(f"Type SillyTavern's folder, or drag it here. {on_enter}")
        answer = _ask("Folder: ")
        folder = _typed_path(answer) if answer else likely
        if answer is None or answer.lower() in ("n", "no") or folder is None:
            break
        try:
            with _naming_file_errors():
                if _set_up(_tavern_at(folder, None), config, yes=False, port=None):
                    return
            break
        except LorewrightError as error:
            report(error.problem)
    asked.touch()
    say(f"To do it later, run: {_START_SCRIPT} setup SILLYTAVERN_FOLDER")


def _typed_path(answer: str) -> Path:
    """A terminal quotes or escapes the name of a folder that is dragged into it."""
    if quoted := re.fullmatch(r"""(?:& )?(["'])(.*)\1""", answer):
        return Path(quoted[2])
    return Path(answer if os.name == "nt" else re.sub(r"\\(.)", r"\1", answer))


def _tavern_at(folder: Path, config: Path | None) -> Tavern:
    tavern = Tavern.at(folder, config)
    record = installation.read_record(tavern)
    return Tavern.at(folder, Path(record.config)) if record and record.config and not config else tavern


def _set_up(tavern: Tavern, config: Config, yes: bool, port: int | None) -> bool:
    changes = installation.plan_setup(tavern, config, port)
    if changes and not _carry_out(changes, yes):
        return False
    config.data_file(_ASKED).touch()
    say(_DONE if changes else f"Lorewright is already set up in {tavern.folder}, and up to date.")
    return True


def _undo(tavern: Tavern, yes: bool) -> bool:
    changes = installation.plan_undo(tavern)
    if changes and not _carry_out(changes, yes):
        return False
    done = "Done. Restart SillyTavern if it is running. Your chats, lorebooks and Lorewright's data are kept."
    say(done if changes else f"Lorewright is not set up in {tavern.folder}, so there is nothing to undo.")
    return True


def _carry_out(changes: list[SetupStep], yes: bool) -> bool:
    say("\n".join(["This will:", *(f"  - {change.description}" for change in changes)]))
    answer = "yes" if yes else _ask("Go ahead? [y/N] ")
    if (answer or "").lower() not in ("y", "yes"):
        say("Nothing was changed." + (" In a script, add --yes." if answer is None else ""))
        return False
    for change in changes:
        change.apply()
    return True


def _ask(question: str) -> str | None:
    """The answer, or `None` if there is nobody to give one."""
    try:
        return out.input(question, markup=False).strip()
    except EOFError:
        say("")
        return None


@contextmanager
def _naming_file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        hint = "Close SillyTavern, check that you may change its folder, and try again."
        raise Invalid("bad_file", f"{error.filename or 'A file'}: {error.strerror or error}.", hint) from None
