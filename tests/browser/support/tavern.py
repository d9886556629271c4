"""Real SillyTavern: installed once from npm, and started on a data folder of the test's own."""

import json
import os
import shutil
import subprocess
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from filelock import FileLock
from platformdirs import user_cache_path

from lorewright.jsontext import merge_patch
from tests.browser.support.chromium import DESKTOP
from tests.browser.support.streaming_model import StreamingModel
from tests.support.chats import chat_file, records
from tests.support.hosting.programs import free_port, program
from tests.support.hosting.service import ROOT
from tests.support.waiting import wait_until

VERSION = "1.19.0"
CACHE = user_cache_path("lorewright", appauthor=False) / f"sillytavern-{VERSION}"
PACKAGE = CACHE / "node_modules" / "sillytavern"
EXTENSION_URL = "/scripts/extensions/third-party/lorewright"
CHARACTER, AVATAR = "Maren", "Maren.png"
PATIENCE = 140
"""Seconds. On a busy machine both the first start and a page load can take most of a minute."""

_LOCK = FileLock(CACHE.with_name(f"{CACHE.name}.lock"))
_OFFLINE = {
    "browserLaunch": {"enabled": False},
    "extensions": {"autoUpdate": False, "models": {"autoDownload": False}},
    "enableDownloadableTokenizers": False,
    "enableServerPluginsAutoUpdate": False,
    "whitelistDockerHosts": False,
    "logging": {"minLogLevel": 1, "enableAccessLog": False},
}
_UNNEEDED_EXTENSIONS = [
    *("assets", "attachments", "caption", "expressions", "gallery", "memory", "quick-reply"),
    *("stable-diffusion", "token-counter", "translate", "tts", "vectors"),
]
"""SillyTavern's own. They are a large part of a page load."""
_IN_PAGE = (Path(__file__).parent / "in-page.js").read_text("utf-8")


def install():
    with _LOCK:
        if not (CACHE / "installed").exists():
            CACHE.mkdir(parents=True, exist_ok=True)
            (CACHE / "package.json").write_text('{"private": true}')
            # Shallow, because SillyTavern loads its image codecs only from inside its own folder.
            options = ["--install-strategy=shallow", "--no-audit", "--no-fund"]
            subprocess.run([program("npm"), "install", f"sillytavern@{VERSION}", *options], cwd=CACHE, check=True)
            (CACHE / "installed").touch()
        (CACHE / "bundle").mkdir(exist_ok=True)


class Tavern:
    """A server that is past onboarding and connected to `model`. `config` overrides keys of its config.yaml."""

    def __init__(self, folder, basic_auth=None, **config):
        install()
        self.folder, self.port = Path(folder), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.user_folder = self.folder / "data" / "default-user"
        self.extension_folder = self.user_folder / "extensions" / "lorewright"
        self.config = merge_patch(_OFFLINE, config)
        self.model = StreamingModel()
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False, verify=False)
        if basic_auth:  # it counts only with `listen`
            loopback = {"listen": True, "listenAddress": {"ipv4": "127.0.0.1"}}
            self.config |= loopback | {"basicAuthMode": True, "basicAuthUser": basic_auth}
            self.http.auth = basic_auth["username"], basic_auth["password"]
        self.process = None
        self.extension_folder.parent.mkdir(parents=True)
        (self.folder / "data" / "_webpack").symlink_to(CACHE / "bundle")  # it takes half a minute to build
        self.reset_settings()

    def start(self, **environment):
        (self.folder / "config.yaml").write_text(json.dumps(self.config))
        places = ["--configPath", self.folder / "config.yaml", "--dataRoot", self.folder / "data"]
        return self._run(PACKAGE, places, os.environ | environment)

    def _run(self, package, options, environment):
        command = [program("node"), "server.js", *options, "--port", str(self.port)]
        with _LOCK, (self.folder / "tavern.log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=package, env=environment, stdout=log, stderr=log)
            self.http.headers["x-csrf-token"] = wait_until(self._csrf_token, PATIENCE, what=lambda: self.log)
        return self

    def _csrf_token(self):
        assert self.process.poll() is None, self.log
        with suppress(httpx.TransportError):
            return self.http.get("/csrf-token").raise_for_status().json()["token"]

    @property
    def log(self):
        return (self.folder / "tavern.log").read_text("utf-8")

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.http.close()
        self.model.close()

    def post(self, path, **body):
        response = self.http.post(path, json=body)
        assert response.is_success, f"{path}: {response.status_code} {response.text}"
        return response.json() if "json" in response.headers.get("content-type", "") else response.text

    def link_extension(self):
        """Install this checkout as the extension, unless it is there already. The next page load runs it."""
        if not self.extension_folder.exists():
            self.extension_folder.symlink_to(ROOT)

    def reset(self):
        """Forget all that earlier tests left, except the character Maren."""
        for folder in ("characters", "chats/Maren", "extensions", "group chats", "groups", "worlds"):
            for left in (self.user_folder / folder).glob("*"):
                if left.is_dir() and not left.is_symlink():
                    shutil.rmtree(left)
                elif left.name != AVATAR:
                    left.unlink()
        self.reset_settings()
        self.model.reset()

    def reset_settings(self):
        stock = (PACKAGE / "default" / "content" / "settings.json").read_bytes()
        (self.user_folder / "settings.json").write_bytes(stock)
        self.change_settings(
            firstRun=False,
            username="Ivo",
            main_api="openai",
            oai_settings={
                "chat_completion_source": "custom",
                "custom_url": self.model.url,
                "custom_model": "scripted",
                "openai_max_context": 16000,
                "max_context_unlocked": True,
            },
            power_user={"auto_connect": True, "fast_ui_mode": True, "reduced_motion": True},
            extension_settings={
                "disabledExtensions": _UNNEEDED_EXTENSIONS,
                "lorewright_chat": {"contextWait": PATIENCE},
            },
        )

    def change_settings(self, **patch):
        """A JSON merge patch on the user's settings file. An open page would overwrite it."""
        file = self.user_folder / "settings.json"
        file.write_text(json.dumps(merge_patch(json.loads(file.read_bytes()), patch)))

    def add_character(self, name=CHARACTER):
        """Its avatar's file name. A page knows only the characters that were there when it loaded."""
        return self.post("/api/characters/create", ch_name=name, first_mes="All aboard.", description="A ferrywoman.")

    def write_chat(self, name, messages, avatar=AVATAR, **metadata):
        lines = records(chat_file(messages, **metadata))
        self.post("/api/chats/save", avatar_url=avatar, file_name=name, chat=lines, force=True)

    def read_chat(self, name, avatar=AVATAR):
        """The header, and then the messages."""
        return self.post("/api/chats/get", avatar_url=avatar, file_name=name)

    def write_book(self, name, book):
        self.post("/api/worldinfo/edit", name=name, data=book)

    def entries(self, book):
        return list(self.post("/api/worldinfo/get", name=book)["entries"].values())


class StockTavern(Tavern):
    """A SillyTavern in a folder of its own, with the stock config.yaml, that a test may install things in."""

    def __init__(self, folder):
        super().__init__(folder)
        shared = ("node_modules", "dist")
        left_out = {*shared, "backups", "lorewright"}
        shutil.copytree(PACKAGE, self.folder, ignore=lambda _, names: left_out & set(names), dirs_exist_ok=True)
        for name in shared:
            (PACKAGE / name).mkdir(exist_ok=True)
            (self.folder / name).symlink_to(PACKAGE / name)
        # The cached bundle is valid only for the folder that it was built in.
        (self.folder / "webpack.config.js").write_text(
            f"import config from {json.dumps((PACKAGE / 'webpack.config.js').as_uri())};\n"
            f"export default (options) => ({{ ...config(options), context: {json.dumps(str(PACKAGE))} }});\n"
        )

    def start(self, **config):
        """Settings go in the environment, which leaves config.yaml as it is."""
        outside = {name: value for name, value in os.environ.items() if not name.startswith("LOREWRIGHT_")}
        return self._run(self.folder, [], outside | dict(_as_variables(self.config | config)))


def _as_variables(config, prefix="SILLYTAVERN"):
    for key, value in config.items():
        name = f"{prefix}_{key.upper()}"
        yield from _as_variables(value, name) if isinstance(value, dict) else [(name, json.dumps(value))]


class Tab:
    """SillyTavern's page in a browser."""

    def __init__(self, page, tavern):
        self.page, self.tavern = page, tavern
        self.errors = []
        page.on("pageerror", self._note)

    def _note(self, error):
        if "replaceChild is not a function" not in error.message:  # SillyTavern's own, on every load
            self.errors.append(error.stack or error.message)

    def load(self):
        """Load or reload. Either ends on the welcome screen, with no chat open."""
        patience = PATIENCE * 1000
        self.page.goto(self.tavern.url, timeout=patience)
        self.page.wait_for_function("globalThis.SillyTavern?.getContext", timeout=patience)
        self.evaluate("st.eventSource.once(st.eventTypes.APP_READY, () => { globalThis.appIsReady = true; })")
        connected = "globalThis.appIsReady && SillyTavern.getContext().onlineStatus !== 'no_connection'"
        self.page.wait_for_function(connected, timeout=patience)
        self.page.evaluate(_IN_PAGE)
        return self

    def tidy(self):
        """Back to the welcome screen on a desktop, with nothing open, selected, intercepted or announced."""
        for other in self.page.context.pages:
            if other is not self.page:
                other.close()
        self.page.unroute_all(behavior="ignoreErrors")
        self.page.set_viewport_size(DESKTOP)
        self.evaluate("testing.tidy()")

    def toasts(self, level=""):
        """Every toast since the test began, however long ago it faded. `level` is such as "error"."""
        return self.page.locator(f"#toast-log > .toast{level and f'-{level}'}")

    def evaluate(self, expression, arg=None):
        """JavaScript that may await, with `st` for a fresh `SillyTavern.getContext()` and `arg` for the argument."""
        return self.page.evaluate(
            f"async (arg) => {{ const st = SillyTavern.getContext(); return {expression}; }}", arg
        )

    def save_settings(self):
        """Left to itself, a page writes them a second after a change."""
        self.evaluate("(await import('/script.js')).saveSettings()")

    def open_chat(self, name, avatar=AVATAR):
        assert self.evaluate("testing.openChat(...arg)", [name, avatar]) == name

    def open_group(self, name):
        assert self.evaluate("testing.openGroup(arg)", name)

    def run(self, script):
        """What the slash commands in `script` pipe out."""
        return self.evaluate("(await st.executeSlashCommandsWithOptions(arg)).pipe", script)

    def say(self, text):
        """One whole turn. Returns the call that the role-play model got."""
        return self.reply_to(f"/send {text} | /trigger await=true")

    def reply_to(self, script):
        """The one call that `script` makes to the role-play model."""
        calls = self.tavern.model.calls
        earlier = len(calls)
        self.run(script)
        (call,) = (call for call in calls[earlier:] if "<scene>" not in call.prompt)
        return call

    def message(self, position):
        return self.page.locator(f'#chat .mes[mesid="{position}"]')


if __name__ == "__main__":  # CI gets the slow first start over with while it does other things
    with TemporaryDirectory() as scratch, closing(Tavern(scratch)) as first:
        first.start()
