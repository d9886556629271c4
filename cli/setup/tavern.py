"""A SillyTavern installation: where its parts are."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from cli.setup import config_file
from lorewright.errors import Invalid
from lorewright.jsontext import JsonObject
from lorewright.resources import ROOT

_OLDEST_VERSION = (1, 19)
_PLUGIN_SUFFIXES = (".js", ".cjs", ".mjs")


def read_object(file: Path) -> JsonObject:
    """The JSON object in a file. It is empty if the file is missing or holds something else."""
    try:
        content: Any = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def _is_sillytavern(folder: Path) -> bool:
    return read_object(folder / "package.json").get("name") == "sillytavern" and (folder / "server.js").is_file()


def likely_folder() -> Path | None:
    """A SillyTavern that holds this program, or lies beside it or in the home folder."""
    candidates = (*ROOT.parents, ROOT.parent / "SillyTavern", Path.home() / "SillyTavern")
    return next(filter(_is_sillytavern, candidates), None)


@dataclass(frozen=True)
class Tavern:
    folder: Path
    config: Path

    @classmethod
    def at(cls, folder: Path, config: Path | None = None) -> Self:
        folder = folder.expanduser().resolve()
        # SillyTavern's launcher keeps it one folder down.
        found = next(filter(_is_sillytavern, (folder, folder / "SillyTavern")), None)
        if not found:
            hint = "Choose the folder that holds SillyTavern's server.js and Start.bat."
            raise Invalid("not_sillytavern", f"SillyTavern is not in {folder}.", hint)
        return cls(found, config.expanduser().resolve() if config else found / "config.yaml")

    def require_supported_version(self) -> None:
        version = str(read_object(self.folder / "package.json").get("version"))
        if tuple(map(int, re.findall(r"\d+", version))) < _OLDEST_VERSION:
            message = f"This is SillyTavern {version}, and Lorewright needs 1.19 or later."
            raise Invalid("sillytavern_too_old", message, "Update SillyTavern, then try again.")

    @property
    def plugin(self) -> Path:
        return self.folder / "plugins" / "lorewright"

    @property
    def shared_extensions(self) -> Path:
        """The folder of the extensions that every account loads."""
        return self.folder / "public" / "scripts" / "extensions" / "third-party"

    @property
    def data_root(self) -> Path:
        return (self.folder / (config_file.read_value(self.read_config(), "dataRoot") or "data")).resolve()

    def read_config(self) -> str:
        """Before SillyTavern's first start there are only its defaults."""
        file = self.config if self.config.exists() else self.folder / "default" / "config.yaml"
        return file.read_bytes().decode(errors="surrogateescape")

    def write_config(self, text: str) -> None:
        # In place, because the file may hold passwords and must keep its owner and permissions.
        self.config.write_bytes(text.encode(errors="surrogateescape"))

    def serves(self, path: Path) -> bool:
        """Whether a browser might be able to fetch files from there."""
        return any(path.is_relative_to(folder) for folder in ((self.folder / "public").resolve(), self.data_root))

    def extension_copies(self) -> list[Path]:
        """Every installed Lorewright extension, whatever its folder is called."""
        manifests = [
            *self.shared_extensions.glob("*/manifest.json"),
            *self.data_root.glob("*/extensions/*/manifest.json"),
        ]
        return sorted(file.parent for file in manifests if read_object(file).get("display_name") == "Lorewright")

    def other_plugins(self) -> list[str]:
        found = (path for path in self.plugin.parent.glob("[!.]*") if path != self.plugin)
        return sorted(path.name for path in found if path.is_dir() or path.suffix in _PLUGIN_SUFFIXES)
