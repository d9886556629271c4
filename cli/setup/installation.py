"""What a set-up changes in SillyTavern's folder, how the copies are kept up to date, and how it is undone."""

import json
import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import BaseModel, ValidationError

from cli.files import write_file
from cli.setup import config_file
from cli.setup.tavern import Tavern, read_object
from lorewright import private_files
from lorewright.config import Config
from lorewright.errors import Invalid
from lorewright.resources import ROOT, WEB

RECORD = "setup.json"
SETTINGS = "sillytavern-settings.json"
"""In the data directory, since the `LOREWRIGHT_*` variables that it keeps may be secrets."""

_MARKER = "installed-by-setup.txt"
_MARKER_TEXT = b"Lorewright replaces the files in this folder whenever SillyTavern starts it.\n"
_SET_ASIDE = ".lorewright-replaced"
_PLUGINS_KEY = "enableServerPlugins"
_DEFAULT_PORT = 8484


class SetupRecord(BaseModel):
    """Tells the plugin how to start Lorewright, and an undo what to put back. It holds no secret."""

    command: list[str] = []
    environment: dict[str, str] = {}
    port: int = _DEFAULT_PORT
    config: str | None = None
    """SillyTavern's config file, if it is not in the usual place."""
    extension: str = "lorewright"
    plugins_before: list[str] | None = None
    """The other plugins at the time when set-up turned plugins on. `None` if they were on already."""
    set_aside: dict[str, str] = {}
    """Where each replaced folder was, by its name in the folder that now keeps it."""


@dataclass(frozen=True)
class SetupStep:
    description: str
    apply: Callable[[], object]


def read_record(tavern: Tavern) -> SetupRecord | None:
    try:
        return SetupRecord.model_validate_json((tavern.plugin / RECORD).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValidationError):
        return None


def plan_setup(tavern: Tavern, config: Config, port: int | None) -> list[SetupStep]:
    """The changes that are still needed, in order. After a failure, the next plan holds what is left."""
    tavern.require_supported_version()
    if tavern.serves(config.data_dir):
        message = f"SillyTavern could show the files in {config.data_dir} to its visitors."
        raise Invalid("bad_data_dir", message, "Set LOREWRIGHT_DATA_DIR to a folder outside SillyTavern's.")
    earlier = read_record(tavern)
    record = earlier.model_copy(deep=True) if earlier else SetupRecord()
    record.command, record.environment = _start_command(config)
    record.port = record.port if port is None else port
    record.config = None if tavern.config == tavern.folder / "config.yaml" else str(tavern.config)

    copies = tavern.extension_copies()
    # An account's own extension hides the shared one of the same name, so this program's folder can stay.
    running_from = next((copy for copy in copies if copy.parent.resolve() / copy.name == ROOT), None)
    record.extension = running_from.name if running_from else record.extension
    extension = tavern.shared_extensions / record.extension
    in_the_way = [
        path
        for path in dict.fromkeys([tavern.plugin, extension, *copies])
        if os.path.lexists(path) and path != running_from and not _is_managed(path)
    ]
    outdated = [copy for copy in copies if _is_managed(copy) and copy != extension]

    # The plugin comes first, so that its record lists every other move before that is made.
    moves = {path: _set_aside(tavern, record, path) for path in in_the_way}
    changes = [moves.pop(tavern.plugin)] if tavern.plugin in moves else []
    needs_plugins = not _plugins_enabled(tavern)
    if needs_plugins:
        record.plugins_before = tavern.other_plugins()

    settings = _settings_in_environment()
    is_current = record == earlier and settings == read_object(config.data_dir / SETTINGS)
    if not is_current or _differs(tavern.plugin, _plugin_files()):
        kept = f" It keeps your {', '.join(settings)}." if settings else ""
        description = (
            f"Install the server plugin in {tavern.plugin}. It starts and stops Lorewright with SillyTavern, "
            f"and gives each account its own memory, which is stored in {config.data_dir}.{kept}"
        )
        changes.append(SetupStep(description, partial(_install_plugin, tavern, record, config, settings)))
    changes += moves.values()
    changes += [SetupStep(f"Remove the earlier copy in {path}.", partial(shutil.rmtree, path)) for path in outdated]
    if extension != running_from and _differs(extension, files := _extension_files()):
        changes.append(
            SetupStep(f"Install the extension for every account, in {extension}.", partial(_mirror, extension, files))
        )
    if needs_plugins:
        others = (
            f" These plugins will then run too: {', '.join(record.plugins_before)}." if record.plugins_before else ""
        )
        description = f"Turn on server plugins ({_PLUGINS_KEY}) in {tavern.config}.{others}"
        changes.append(SetupStep(description, partial(_enable_plugins, tavern, True)))
    return changes


def plan_undo(tavern: Tavern) -> list[SetupStep]:
    record = read_record(tavern) or SetupRecord()
    shared = [path for path in tavern.shared_extensions.glob("*") if _is_managed(path)]
    changes = [
        SetupStep(f"Remove the extension in {path}.", partial(shutil.rmtree, path))
        for path in dict.fromkeys([*shared, *filter(_is_managed, tavern.extension_copies())])
    ]
    # A plugin that was added since needs the setting to stay on.
    before = record.plugins_before
    if before is not None and set(tavern.other_plugins()) <= set(before) and _plugins_enabled(tavern):
        changes.append(
            SetupStep(f"Turn server plugins off again in {tavern.config}.", partial(_enable_plugins, tavern, False))
        )
    if _is_managed(tavern.plugin):
        changes.append(
            SetupStep(f"Remove the server plugin in {tavern.plugin}.", partial(shutil.rmtree, tavern.plugin))
        )
    for name, place in record.set_aside.items():
        kept, original = tavern.plugin.with_name(_SET_ASIDE) / name, tavern.folder / place
        is_free = _is_managed(original) or not os.path.lexists(original)
        if os.path.lexists(kept) and is_free and original.parent.is_dir():
            changes.append(SetupStep(f"Put back the copy that was in {original}.", partial(_put_back, kept, original)))
    return changes


def refresh(tavern: Tavern, record: SetupRecord) -> None:
    """Bring the installed copies up to this version. One that the user has removed stays removed."""
    copies = {tavern.plugin: _plugin_files, tavern.shared_extensions / record.extension: _extension_files}
    for folder, files in copies.items():
        if _is_managed(folder):
            _mirror(folder, files())


def _start_command(config: Config) -> tuple[list[str], dict[str, str]]:
    environment = {"LOREWRIGHT_DATA_DIR": str(config.data_dir), "PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"}
    # The start scripts' launcher also installs the dependencies that an update adds.
    if python := os.environ.get("LOREWRIGHT_LAUNCHER"):
        if config.embeddings == "off":  # the launcher runs before the saved settings are read
            environment["LOREWRIGHT_EMBEDDINGS"] = "off"
        return [python, str(ROOT / "scripts" / "launch.py"), "run", "cli"], environment
    return [sys.executable, "-P", "-m", "cli"], environment


def _settings_in_environment() -> dict[str, str]:
    names = (f"LOREWRIGHT_{field.upper()}" for field in Config.model_fields if field not in ("data_dir", "url"))
    return {name: os.environ[name] for name in names if os.environ.get(name)}


def _install_plugin(tavern: Tavern, record: SetupRecord, config: Config, settings: dict[str, str]) -> None:
    private_files.write(config.data_file(SETTINGS), json.dumps(settings))
    _mirror(tavern.plugin, _plugin_files())
    write_file(tavern.plugin / RECORD, record.model_dump_json(indent=2).encode())


def _plugins_enabled(tavern: Tavern) -> bool:
    return config_file.read_value(tavern.read_config(), _PLUGINS_KEY).lower() == "true"


def _enable_plugins(tavern: Tavern, enabled: bool) -> None:
    tavern.write_config(config_file.with_value(tavern.read_config(), _PLUGINS_KEY, json.dumps(enabled)))


def _set_aside(tavern: Tavern, record: SetupRecord, path: Path) -> SetupStep:
    kept = tavern.plugin.with_name(_SET_ASIDE) / f"{path.name}-{uuid.uuid4().hex[:8]}"
    record.set_aside[kept.name] = str(path.relative_to(tavern.folder) if path.is_relative_to(tavern.folder) else path)

    def move() -> None:
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, kept)

    return SetupStep(f"Move the copy in {path} to {kept.parent}, so that only one runs.", move)


def _put_back(kept: Path, original: Path) -> None:
    shutil.move(kept, original)
    if not any(kept.parent.iterdir()):
        kept.parent.rmdir()


def _is_managed(folder: Path) -> bool:
    """Whether a set-up made this folder. No other is ever overwritten or deleted."""
    return (folder / _MARKER).is_file()


def _files_in(folder: Path) -> Iterator[tuple[Path, bytes]]:
    return ((file.relative_to(folder), file.read_bytes()) for file in folder.rglob("*") if file.is_file())


def _plugin_files() -> dict[Path, bytes]:
    return {Path(_MARKER): _MARKER_TEXT, **dict(_files_in(WEB / "plugin"))}


def _extension_files() -> dict[Path, bytes]:
    """Only the browser's code, because SillyTavern serves the whole folder. The manifest is written last."""
    code = {"web" / name: content for name, content in _files_in(WEB) if name.parts[0] != "plugin"}
    manifest = json.loads((ROOT / "manifest.json").read_bytes()) | {"auto_update": False}  # this copy is no git clone
    return {Path(_MARKER): _MARKER_TEXT, **code, Path("manifest.json"): json.dumps(manifest, indent=2).encode()}


def _installed(folder: Path) -> dict[Path, bytes]:
    return {name: content for name, content in _files_in(folder) if name != Path(RECORD)}


def _differs(folder: Path, files: dict[Path, bytes]) -> bool:
    return not _is_managed(folder) or _installed(folder) != files


def _mirror(folder: Path, files: dict[Path, bytes]) -> None:
    """Make the folder hold these files. Unchanged ones are not touched, so browsers keep them in their cache."""
    installed = _installed(folder)
    for name in installed.keys() - files.keys():
        (folder / name).unlink()
    for name, content in files.items():
        if installed.get(name) != content:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_file(folder / name, content)
