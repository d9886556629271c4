"""The process that SillyTavern's plugin starts. It runs the service, or stands by while another process does.

The two exchange lines of JSON. This process sends `{}` once the installed files are up to date, and `{url}` whenever
the service's address changes. It answers `{id, handle, created}`, which names an account, with `{id, token}`.
It stops when its input closes. That works on Windows, which has no stop signal, and also if SillyTavern is killed.
"""

import hmac
import json
import os
import socket
import threading
from contextlib import ExitStack, closing, suppress

from cli import process
from cli.client import running_service
from cli.output import err, say
from cli.setup import installation
from cli.setup.tavern import Tavern, read_object
from lorewright import logs
from lorewright.config import Config
from lorewright.errors import Invalid, LorewrightError
from lorewright.jsontext import JsonObject

_LOOPBACK = "127.0.0.1"
_STANDBY_SECONDS = 1
_FIRST_ACCOUNT = "default-user"
_TOKEN_LABEL = "SillyTavern's plugin"


class PluginChannel:
    def __init__(self, config: Config) -> None:
        self._config, self._lock = config, threading.Lock()
        # The pipes move off the standard streams. Stray output would corrupt one, and on Windows a pending read of
        # standard input blocks the loading of native libraries.
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.dup(1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        threading.Thread(target=self._answer_requests, name="plugin", daemon=True).start()

    def send(self, message: JsonObject) -> None:
        with self._lock, suppress(OSError):  # SillyTavern has gone, which the closed input also shows
            os.write(self._output, f"{json.dumps(message)}\n".encode())

    def _answer_requests(self) -> None:
        try:
            for line in self._input:
                request = json.loads(line)
                token = account_token(self._config, request["handle"], request.get("created"))
                self.send({"id": request["id"], "token": token})
        finally:
            process.request_stop()


def account_token(config: Config, handle: str, created: int | None) -> str:
    """The token of an account's workspace. It is derived from a secret, so it is stored nowhere and never changes."""
    from lorewright.db import workspaces
    from lorewright.db.database import Database

    # With the time of its creation, a new account cannot inherit the stories of a deleted one of the same name.
    workspace = workspaces.DEFAULT_NAME if handle == _FIRST_ACCOUNT else f"{handle}-{created}"
    secret = config.read_or_create_secret("sillytavern-secret")
    token = f"lw_{hmac.new(secret.encode(), workspace.encode(), 'sha256').hexdigest()}"
    with closing(Database.of(config)) as database, database.writing() as session:
        workspaces.ensure_token(session, workspace, _TOKEN_LABEL, token)
    return token


def run(tavern: Tavern) -> None:
    record = installation.read_record(tavern)
    if record is None:
        raise Invalid("not_set_up", f"Lorewright is not set up in {tavern.folder}.", "Run its set-up again.")
    saved = read_object(Config.from_environment().data_dir / installation.SETTINGS)
    for name, value in ({"LOREWRIGHT_LOG_LEVEL": "warning"} | saved).items():  # the log is SillyTavern's window
        os.environ.setdefault(name, value)
    config = Config.from_environment()
    logs.configure(config.log_level, config.log_format)
    process.defer_stop_signals()
    channel = PluginChannel(config)
    _refresh(tavern, record)
    channel.send({})

    announced = None
    while (url := running_service(config)) or not _serve(config, record.port, channel):
        if url and url != announced:
            _refresh(tavern, record)  # that service may have been started after an update
            channel.send({"url": (announced := url)})
        if process.wait_for_stop(_STANDBY_SECONDS):
            return


def _refresh(tavern: Tavern, record: installation.SetupRecord) -> None:
    try:
        installation.refresh(tavern, record)
    except (OSError, LorewrightError) as error:
        say(f"The extension could not be updated. {error}", console=err)


def _serve(config: Config, port: int, channel: PluginChannel) -> bool:
    """Run the service until it is stopped. Returns False at once if another process has the data directory."""
    from cli import hosting
    from worker.engine.node import running_worker

    with ExitStack() as stack:
        try:
            stack.enter_context(hosting.instance_lock(config))
        except hosting.AlreadyRunning:
            return False
        listener = stack.enter_context(_listen(port))
        engine = stack.enter_context(hosting.open_engine(config))
        worker = stack.enter_context(running_worker(engine, events=False))
        api = stack.enter_context(hosting.running_api(engine, listener))
        channel.send({"url": hosting.address_of(listener)})
        process.serve_until_stopped(worker, api)
    return True


def _listen(port: int) -> socket.socket:
    """The plugin is told the address, so any port will do if the usual one is taken."""
    from cli import hosting

    try:
        return hosting.listen(_LOOPBACK, port, "--port")
    except LorewrightError:
        return hosting.listen(_LOOPBACK, 0, "--port")
