"""`lorewright setup` on the outline of a SillyTavern folder. tests/browser/sillytavern/test_setup.py has a real one."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import yaml
from typer.testing import CliRunner

from cli.main import app
from cli.setup import commands, config_file
from cli.setup.installation import read_record, refresh
from cli.setup.tavern import Tavern
from lorewright.config import Config
from tests.support.hosting.service import ROOT

CONFIG = "# Mine, café\r\ndataRoot: './my data' # here\r\nport: 8123\r\nenableServerPlugins: false # careful\r\n"


def write(file, text=""):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())


def snapshot(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def install_by_url(folder):
    write(folder / "manifest.json", '{"display_name": "Lorewright", "version": "0.1.0"}')
    return folder


@pytest.fixture
def tavern(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("LOREWRIGHT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("LOREWRIGHT_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setattr(commands, "likely_folder", lambda: None)
    folder = tmp_path / "Мои [игры] & more" / "SillyTavern"
    write(folder / "package.json", '{"name": "sillytavern", "version": "1.19.0"}')
    for name in ("server.js", "plugins/package.json", "public/scripts/extensions/third-party/.gitkeep"):
        write(folder / name)
    for name in ("config.yaml", "default/config.yaml"):
        write(folder / name, CONFIG)
    return Tavern.at(folder)


def run(tavern, *options, typed=None):
    return CliRunner().invoke(app, ["setup", str(tavern.folder), *map(str, options)], input=typed)


@pytest.mark.parametrize("typed", ["n\n", "\n", ""])
def test_it_says_what_it_will_change_and_does_nothing_without_a_yes(tavern, typed):
    write(tavern.folder / "plugins" / "dormant" / "index.js")
    before = snapshot(tavern.folder)
    result = run(tavern, typed=typed)
    assert (result.exit_code, snapshot(tavern.folder)) == (1, before)
    for named in (tavern.plugin, tavern.shared_extensions, tavern.config, "will then run too: dormant"):
        assert str(named) in result.output


def test_it_installs_once_and_an_undo_restores_every_byte(tavern, monkeypatch):
    monkeypatch.setenv("LOREWRIGHT_SECRET_KEY", "the-secret-key")
    by_url = install_by_url(tavern.folder / "my data" / "ivo" / "extensions" / "Lorewright-main")
    install_by_url(tavern.shared_extensions / "lorewright")
    write(tavern.plugin / "index.mjs", "// the relay, copied by hand")
    before = snapshot(tavern.folder)

    assert run(tavern, typed="y\n").exit_code == 0
    installed = snapshot(tavern.folder)
    assert tavern.read_config() == CONFIG.replace("false", "true")
    assert not by_url.exists()
    (extension,) = tavern.extension_copies()
    manifest = json.loads((extension / "manifest.json").read_bytes())
    assert (extension / manifest["js"]).read_bytes() == (ROOT / manifest["js"]).read_bytes()
    assert not any(b"the-secret-key" in content for content in installed.values() if content)
    assert not any(path.is_symlink() for path in tavern.folder.rglob("*"))

    assert "already set up" in run(tavern).output
    assert snapshot(tavern.folder) == installed
    assert run(tavern, "--undo", typed="n\n").exit_code == 1
    assert run(tavern, "--undo", "--yes").exit_code == 0
    assert snapshot(tavern.folder) == before
    assert "nothing to undo" in run(tavern, "--undo").output


@pytest.mark.parametrize("reason", ["they were on", "a plugin was added"])
def test_an_undo_leaves_plugins_on_for_others(tavern, reason):
    if reason == "they were on":
        tavern.write_config("enableServerPlugins: true\n")
    run(tavern, "--yes")
    if reason == "a plugin was added":
        write(tavern.folder / "plugins" / "newcomer.mjs")
    run(tavern, "--undo", "--yes")
    assert yaml.safe_load(tavern.read_config())["enableServerPlugins"] is True
    assert not tavern.plugin.exists()


def test_a_config_file_elsewhere_is_made_from_the_defaults_and_remembered(tavern, tmp_path):
    elsewhere = tmp_path / "other.yaml"
    run(tavern, "--yes", "--config", elsewhere)
    assert (elsewhere.read_bytes().decode(), tavern.read_config()) == (CONFIG.replace("false", "true"), CONFIG)
    run(tavern, "--yes", "--undo")
    assert elsewhere.read_bytes().decode() == CONFIG


@pytest.mark.parametrize("place", ["my data/default-user/extensions", "public/scripts/extensions/third-party"])
def test_the_clone_that_it_runs_from_stays_and_no_account_gets_two_copies(tavern, monkeypatch, place):
    clone = install_by_url(tavern.folder / place / "Lorewright-main")
    monkeypatch.setattr("cli.setup.installation.ROOT", clone)
    before = snapshot(clone)
    assert run(tavern, "--yes").exit_code == 0
    assert set(tavern.extension_copies()) == {clone, tavern.shared_extensions / clone.name}
    run(tavern, "--yes", "--undo")
    assert (tavern.extension_copies(), snapshot(clone)) == ([clone], before)


def test_after_a_start_script_the_plugin_uses_its_launcher_and_installs_no_unwanted_extra(tavern, monkeypatch):
    monkeypatch.setenv("LOREWRIGHT_LAUNCHER", sys.executable)
    monkeypatch.setenv("LOREWRIGHT_EMBEDDINGS", "off")
    run(tavern, "--yes")
    record = read_record(tavern)
    assert record.command == [sys.executable, str(ROOT / "scripts" / "launch.py"), "run", "cli"]
    assert record.environment["LOREWRIGHT_EMBEDDINGS"] == "off"


def test_a_refresh_mends_the_copies_but_brings_back_none_that_was_removed(tavern):
    run(tavern, "--yes")
    installed, (extension,) = snapshot(tavern.folder), tavern.extension_copies()
    for outdated in (extension / "web/sillytavern/index.js", extension / "web/gone.js", tavern.plugin / "relay.mjs"):
        write(outdated, "// of an earlier version")
    refresh(tavern, read_record(tavern))
    assert snapshot(tavern.folder) == installed
    shutil.rmtree(extension)
    refresh(tavern, read_record(tavern))
    assert not extension.exists()


@pytest.mark.parametrize("code", ["not_sillytavern", "sillytavern_too_old", "bad_data_dir", "bad_file"])
def test_what_cannot_work_is_refused_before_any_change(tavern, monkeypatch, code):
    match code:
        case "not_sillytavern":
            write(tavern.folder / "package.json", "[]")
        case "sillytavern_too_old":
            write(tavern.folder / "package.json", '{"name": "sillytavern", "version": "1.9.12"}')
        case "bad_data_dir":
            monkeypatch.setenv("LOREWRIGHT_DATA_DIR", str(tavern.folder / "public" / "memory"))
        case "bad_file":
            tavern.config.unlink()
            tavern.config.mkdir()
    before = snapshot(tavern.folder)
    assert run(tavern, "--yes").exception.problem.code == code
    assert snapshot(tavern.folder) == before


@pytest.mark.parametrize(
    "text",
    [
        "",
        "port: 1",
        "\ufeffenableServerPlugins: false\n",
        "# enableServerPlugins: false\nenableServerPluginsAutoUpdate: false\n",
        "other:\n  enableServerPlugins: false\n'enableServerPlugins':   \"no\"   # why\n",
        "---\n  port: 1\n  enableServerPlugins:\n  listen: false\n",
        "enableServerPlugins: # unset\nport: 1\n",
        '{"port": 1, "enableServerPlugins": false}',
        '{\n  "port": 1\n}',
    ],
)
def test_one_value_changes_in_a_config_file_of_any_layout(text):
    changed = config_file.with_value(text, "enableServerPlugins", "true")
    assert yaml.safe_load(changed) == (yaml.safe_load(text) or {}) | {"enableServerPlugins": True}
    assert config_file.read_value(changed, "enableServerPlugins") == "true"
    assert changed.count("#") == text.count("#")


def test_the_question_is_asked_once_and_a_no_changes_nothing(tavern, monkeypatch):
    answers, before = [str(tavern.folder / "public"), f"'{tavern.folder}'", "n"], snapshot(tavern.folder)
    monkeypatch.setattr("builtins.input", lambda: answers.pop(0))
    for _ in range(2):
        commands.offer_setup(Config())
    assert (answers, snapshot(tavern.folder)) == ([], before)


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="It needs a pseudo-terminal")
def test_the_first_start_in_a_terminal_offers_it_and_then_runs(tavern, installation):
    keyboard, terminal = os.openpty()
    command = [sys.executable, "-m", "cli", "up", "--welcome", "--no-flower", "--port", str(installation.port)]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    installation.processes.append(process := subprocess.Popen(command, env=installation.environment, **streams))
    try:
        dragged = str(tavern.folder.parent).replace(" ", "\\ ")
        os.write(keyboard, f"{dragged} \ny\n".encode())
        installation.serving(process)
        assert tavern.extension_copies()
        assert yaml.safe_load(tavern.read_config())["enableServerPlugins"] is True
    finally:
        os.close(keyboard)
        os.close(terminal)
