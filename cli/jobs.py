"""`lorewright jobs`: look at the queue and steer it."""

from itertools import islice
from typing import Annotated

import typer
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from cli.client import Client, connect, path
from cli.output import err, plain, print_json, print_table, say
from cli.usage import describe_usage
from lorewright.errors import LorewrightError
from lorewright.jsontext import JsonObject

app = typer.Typer(help="List, inspect, retry, cancel and watch jobs; pause and resume the queue.", no_args_is_help=True)

JobId = Annotated[str, typer.Argument(metavar="ID")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, as the API answers.")]


@app.command("list")
def list_jobs(
    chat: str | None = None,
    state: str | None = None,
    kind: str | None = None,
    limit: Annotated[int, typer.Option(min=1)] = 50,
    as_json: AsJson = False,
) -> None:
    """List jobs, newest first."""
    with connect(run_jobs=False) as client:
        found = list(islice(client.list_all(path("jobs"), chat=chat, state=state, kind=kind), limit))
    if as_json:
        print_json({"items": found})
    elif found:
        rows = ((j["id"], j["kind"], j["chat"], _range(j), j["state"], (j["error"] or {}).get("code")) for j in found)
        print_table(("ID", "KIND", "CHAT", "MESSAGES", "STATE", "ERROR"), rows)
    else:
        say("No jobs.")


@app.command()
def show(
    job_id: JobId,
    calls: Annotated[bool, typer.Option("--calls", help="Also print every prompt and raw reply.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show one job with its history."""
    with connect(run_jobs=False) as client:
        job = client.send("GET", path("jobs", job_id))
        job["history"] = list(client.list_all(path("jobs", job_id, "history")))
        if calls:
            job["calls"] = list(client.list_all(path("jobs", job_id, "calls")))
    _print(job, as_json)
    if not as_json:
        rows = ((e["at"][:19], e["state"], e["attempt"], (e["error"] or {}).get("message")) for e in job["history"])
        print_table(("TIME (UTC)", "STATE", "ATTEMPT", "ERROR"), rows)
        for call in job.get("calls", ()):
            say(f"\n--- Prompt, attempt {call['attempt']} ---\n{call['prompt']}\n--- Reply ---\n{call['reply']}")


@app.command()
def retry(
    job_id: JobId,
    scope: Annotated[str, typer.Option(help="all, or memory to leave out the work that follows a memory.")] = "all",
    profile: Annotated[str | None, typer.Option(help="Go on with another profile.")] = None,
    as_json: AsJson = False,
) -> None:
    """Resume a failed, blocked or canceled job."""
    with connect(run_jobs=False) as client:
        job = client.send("POST", path("jobs", job_id, "retry"), {"scope": scope, "profile": profile})
    _print(job, as_json)
    if client.is_temporary and job["state"] == "queued":
        say(f"No service is running. `lorewright up` or `lorewright jobs watch {job_id}` will run it.", console=err)


@app.command()
def cancel(job_id: JobId, as_json: AsJson = False) -> None:
    """Cancel a job and its unfinished children."""
    with connect(run_jobs=False) as client:
        _print(client.send("POST", path("jobs", job_id, "cancel")), as_json)


@app.command()
def watch(job_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None, as_json: AsJson = False) -> None:
    """Follow a job, or every active one, until it stops. If no service is running, this runs the queue meanwhile."""
    failed = []
    with connect(run_jobs=True) as client:
        active = client.list_all(path("jobs"), state=["queued", "running"], top_level=True)
        for watched in [job_id] if job_id else [job["id"] for job in active][::-1]:
            if as_json:
                for job in client.follow(watched):
                    print_json(job)
            else:
                job = show_progress(client, watched)
                _print(job, as_json)
            failed += [watched] if job["state"] in ("failed", "blocked", "canceled") else []
    if failed:
        raise LorewrightError(
            "job_stopped", f"Not completed: {', '.join(failed)}.", "`lorewright jobs retry ID` resumes."
        )


@app.command()
def pause() -> None:
    """Start nothing new. Calls in flight finish and are saved."""
    with connect(run_jobs=False) as client:
        client.send("POST", path("queue", "pause"))
    say("The queue is paused, across restarts too, until `lorewright jobs resume`.")


@app.command()
def resume() -> None:
    """End a pause, and try at once any server that was down."""
    with connect(run_jobs=False) as client:
        client.send("POST", path("queue", "resume"))
    say("The queue is no longer paused.")


@app.command()
def connections(as_json: AsJson = False) -> None:
    """Show whether each profile is taking calls, and what has been learnt about its server."""
    with connect(run_jobs=False) as client:
        queue = client.send("GET", path("queue"))
    if as_json:
        print_json(queue)
        return
    rows = (
        (
            profile["name"],
            connection["base_url"],
            f"{connection['in_flight']}/{profile['slots']}",
            profile["context_tokens"],
            ", ".join(profile["rejected_fields"]),
            profile["waiting"]["message"] if profile["waiting"] else "Ready",
        )
        for connection in queue["connections"]
        for profile in connection["profiles"]
    )
    print_table(("PROFILE", "SERVER", "CALLS", "CONTEXT", "REJECTED FIELDS", "STANDING"), rows)


def show_progress(client: Client, job_id: str) -> JsonObject:
    """Show a progress bar until the job is neither queued nor running, and return the job."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=err) as bar:
        task = bar.add_task("", total=None)
        for job in client.follow(job_id):
            title = f"{job['chat']} ({job['waiting']['message']})" if job["waiting"] else job["chat"]
            bar.update(
                task, description=plain(title), completed=job["progress"]["done"], total=job["progress"]["total"]
            )
    return job


def _range(job: JsonObject) -> str:
    params = job["params"]
    return "" if params.get("start") is None else f"{params['start']}-{params['end']}"


def _print(job: JsonObject, as_json: bool) -> None:
    if as_json:
        print_json(job)
        return
    progress, usage = "{done}/{total}".format(**job["progress"]), job["usage"]
    say(f"{job['id']}  {job['kind']} of {job['chat']} {_range(job)}: {job['state']}, {progress}")
    if usage["calls"]:
        say(describe_usage(usage))
    if job["fallback"]:
        say(f"Its calls went to the fallback profile {job['fallback']}.")
    if job["waiting"]:
        say(f"{job['waiting']['message']}.")
    if error := job["error"]:
        say(f"{error['message']} [{error['code']}]\n{error['hint']}".strip())
