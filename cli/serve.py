"""Running the service: all in one process, or one part to a process."""

import socket
import sys
from contextlib import ExitStack
from typing import Annotated

import typer

from cli import process, worker_processes
from cli.output import say
from cli.setup.commands import offer_setup
from lorewright import logs
from lorewright.config import Config
from lorewright.errors import Conflict, Invalid

app = typer.Typer()

Host = Annotated[str, typer.Option(help="The address to listen on. 0.0.0.0 lets other devices in.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")]

_LOOPBACK = "127.0.0.1"
_PING_SECONDS = 5


def _configured(*, needs_broker: bool) -> Config:
    config = Config.from_environment()
    if needs_broker and not config.broker_url:
        raise Invalid(
            "broker_missing",
            "Separate processes need Redis between them, and LOREWRIGHT_BROKER_URL is not set.",
            "Set it to redis://host:6379/0, or run everything in one process with `lorewright up`.",
        )
    logs.configure(config.log_level, config.log_format)
    process.treat_sigterm_as_ctrl_c()
    process.begin_start_up()
    return config


def _link(config: Config, url: str) -> str:
    return f"{url}/#token={'YOUR_LOREWRIGHT_TOKEN' if config.token else config.owner_token}"


@app.command()
def up(
    host: Host = _LOOPBACK,
    port: Port = 8484,
    flower_port: Port = 5555,
    flower: Annotated[bool, typer.Option(help="Also serve Flower, the queue monitor.")] = True,
    welcome: Annotated[bool, typer.Option(hidden=True, help="For a start script that was given no command.")] = False,
) -> None:
    """Run the API, a worker and Flower in this process."""
    config = _configured(needs_broker=False)
    if welcome and sys.stdin.isatty() and sys.stdout.isatty():
        from cli.client import running_service

        offer_setup(config)
        if running := running_service(config):  # usually because SillyTavern has started it
            say(f"Lorewright is already running. This link opens its dashboard:\n  {_link(config, running)}")
            input("Press Enter to close.")
            return
    from cli import hosting
    from worker.engine.node import running_worker

    with ExitStack() as stack:
        listener = stack.enter_context(hosting.listen(host, port, "--port"))
        flower_listener = stack.enter_context(hosting.listen(host, flower_port, "--flower-port")) if flower else None
        stack.enter_context(hosting.instance_lock(config))
        engine = stack.enter_context(hosting.open_engine(config))
        process.defer_stop_signals()
        url = hosting.address_of(listener)
        lines = ["Lorewright is running. Ctrl-C stops it; jobs resume at the next start.", f"  Service   {url}"]
        parts = []
        if flower_listener:
            from worker.engine.monitor import running_flower

            parts.append(stack.enter_context(running_flower(config, flower_listener)))
            config.flower_url = config.flower_url or hosting.address_of(flower_listener)
            lines.append(f"  Flower    {config.flower_url}")
        parts.append(stack.enter_context(running_worker(engine, events=flower)))
        parts.append(stack.enter_context(hosting.running_api(engine, listener)))
        lines += [
            f"  API docs  {url}/docs",
            f"  Data      {config.data_dir}",
            "To pair a client, give it this link. What follows `token=` is the API's bearer token; keep it private.",
            f"  {_link(config, url)}",
        ]
        say("\n".join(lines))
        process.serve_until_stopped(*parts)


@app.command()
def api(host: Host = _LOOPBACK, port: Port = 8484) -> None:
    """Run only the API. Needs Redis."""
    config = _configured(needs_broker=True)
    from cli import hosting

    with hosting.listen(host, port, "--port") as listener, hosting.open_engine(config) as engine:
        process.defer_stop_signals()
        with hosting.running_api(engine, listener) as part:
            say(f"The API is at {hosting.address_of(listener)}")
            process.serve_until_stopped(part)


@app.command()
def worker(
    ping: Annotated[bool, typer.Option("--ping", help="Only check that one on this host answers.")] = False,
    child: Annotated[bool, typer.Option(hidden=True, help="Run as a further process of a worker.")] = False,
) -> None:
    """Run only a worker, in several processes if there are cores to spare. Needs Redis."""
    config = _configured(needs_broker=True)
    if ping:
        _require_local_worker(config)
        return
    from cli import hosting
    from worker.engine.node import running_worker

    sys.setswitchinterval(0.005)  # no request waits in this process, so its threads need not take turns so often
    with hosting.open_engine(config) as engine:
        process.defer_stop_signals()
        if child:
            worker_processes.stop_with_parent()
        further = 0 if child else worker_processes.count(config, on_sqlite=bool(engine.database.file)) - 1
        with worker_processes.running(further) as others, running_worker(engine) as part:
            say("The worker is running.")
            process.serve_until_stopped(part, *others)


def _require_local_worker(config: Config) -> None:
    from worker.engine.celery_app import a_worker_answers

    if not a_worker_answers(config.broker_url, host=socket.gethostname(), seconds=_PING_SECONDS):
        raise Conflict("worker_missing", "No worker on this host answers.")


@app.command()
def flower(host: Host = _LOOPBACK, port: Port = 5555) -> None:
    """Run only Flower, the queue monitor. Needs Redis."""
    config = _configured(needs_broker=True)
    from cli import hosting
    from worker.engine.monitor import running_flower

    process.defer_stop_signals()
    with hosting.listen(host, port, "--port") as listener, running_flower(config, listener) as part:
        say(f"Flower is at {hosting.address_of(listener)}")
        process.serve_until_stopped(part)
