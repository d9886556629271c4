"""The start scripts' choice of a Python, and what they say when pip fails."""

import os
import sys
import tarfile
from pathlib import Path

import pytest

from scripts import launch
from tests.support.hosting.programs import free_port

pytestmark = pytest.mark.skipif(os.name == "nt", reason="The stand-ins for other Pythons are shell scripts")


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    (tmp_path / ".venv").mkdir()
    for name, value in {"ROOT": tmp_path, "VENV": tmp_path / ".venv", "PYTHON": Path(sys.executable)}.items():
        monkeypatch.setattr(launch, name, value)
    return tmp_path


def program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def test_a_supported_python_is_preferred_to_the_newest(checkout, monkeypatch):
    newest, calls = program(checkout / "newest", "echo 3.15"), checkout / "calls"
    monkeypatch.setattr(sys, "executable", str(newest))
    monkeypatch.setattr(launch, "PYTHON", newest)
    monkeypatch.setenv("PATH", str(checkout))
    (checkout / ".venv" / "created").touch()
    assert launch.supported_python() is None
    assert "Python 3.15 on this system. Install Python 3.14" in launch.cause_of("Failed building wheel for pystemmer")

    program(checkout / "python3.14", "echo 3.14t")
    program(checkout / "py", f'[ "$1" = -3.13 ] || exit 103\necho 3.13\n[ "$2" = -c ] || echo "$@" > {calls}')
    launch.create_environment()
    assert calls.read_text().split() == ["-3.13", "-m", "venv", "--clear", str(checkout / ".venv")]


def source_that_needs_a_compiler(folder):
    (source := folder / "stemmer-1.0").mkdir()
    (source / "pyproject.toml").write_text('[build-system]\nrequires = []\nbuild-backend = "b"\nbackend-path = ["."]')
    (source / "b.py").write_text("raise SystemExit('Microsoft Visual C++ 14.0 or greater is required.')")
    with tarfile.open(folder / "stemmer-1.0.tar.gz", "w:gz") as packed:
        packed.add(source, source.name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trouble", "cause"), [("source", "no ready-made build"), ("network", "the network"), ("socks", "SOCKS proxy")]
)
def test_a_failed_installation_names_its_cause(checkout, monkeypatch, trouble, cause):
    for name in [name for name in os.environ if name.startswith("PIP_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    closed = f"127.0.0.1:{free_port()}"
    settings = {"PIP_CONFIG_FILE": os.devnull, "PIP_RETRIES": "1", "PIP_INDEX_URL": f"http://{closed}/simple"}
    if trouble == "source":
        source_that_needs_a_compiler(checkout)
        settings |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(checkout), "PIP_NO_CACHE_DIR": "1"}
    elif trouble == "socks":
        settings["ALL_PROXY"] = f"socks5://{closed}"
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    (checkout / "pins.txt").write_text("stemmer==1.0")

    with pytest.raises(SystemExit, match=cause):
        launch.install("pins.txt")
    assert not launch.stamp_of("pins.txt").exists()
