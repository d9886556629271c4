"""`lorewright doctor`: what is wrong, and how to fix it."""

from contextlib import closing
from typing import Annotated

import typer

from cli.client import connect, path, running_service
from cli.output import count, print_json, say
from lorewright import logs
from lorewright.config import Config
from lorewright.jsontext import JsonObject

app = typer.Typer()

_STYLES = {"ok": "green", "warning": "yellow", "failed": "red", "skipped": "dim"}
_MODELS_SHOWN = 8


@app.command()
def doctor(
    profile: Annotated[list[str] | None, typer.Option(help="Only this profile. It may be repeated.")] = None,
    call: Annotated[bool, typer.Option(help="Ask each model for one short memory, which is paid for.")] = True,
    models: Annotated[bool, typer.Option("--models", help="List all of each server's models.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Check the installation and every profile, and say how to fix what fails."""
    report = _examine({"profiles": profile or None, "call": call})
    if as_json:
        print_json(report)
    else:
        _print_checks("Lorewright", report["checks"])
        for name, trial in report["profiles"].items():
            _print_checks(f"\nProfile {name}", trial["checks"])
            _print_models(trial["models"], everything=models)
    raise typer.Exit(0 if report["ok"] else 1)


def _examine(order: JsonObject) -> JsonObject:
    """Run the checks without starting a service, which would migrate and needs the parts being checked."""
    config = Config.from_environment()
    if config.url or running_service(config):
        with connect(run_jobs=False) as client:
            report: JsonObject = client.send("POST", path("doctor"), order)
            return report

    from lorewright.db import workspaces
    from worker.doctor import DoctorRequest, examine
    from worker.engine.engine import Engine

    logs.configure("error")
    with closing(Engine(config)) as engine:
        return examine(
            engine, workspaces.DEFAULT_ID, DoctorRequest.model_construct(**order), serving=False
        ).model_dump()


def _print_checks(heading: str, checks: list[JsonObject]) -> None:
    say(heading, style="bold")
    for check in checks:
        code = f" [{check['code']}]" if check["code"] else ""
        name = check["name"].replace("_", " ")
        say(f"  {check['status']:<8} {name:<18} {check['message']}{code}", style=_STYLES[check["status"]])
        if check["hint"]:
            say(f"  {'':<27} Fix: {check['hint']}")


def _print_models(models: list[str], *, everything: bool) -> None:
    shown = models if everything else models[:_MODELS_SHOWN]
    if shown:
        rest = f", and {len(models) - len(shown):,} more that --models shows" if shown != models else ""
        say(f"  The server offers {count(len(models), 'model')}: {', '.join(shown)}{rest}.")
