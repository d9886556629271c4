"""`lorewright catchup`: a chat file goes in, a lorebook file comes out."""

import io
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count as numbers
from pathlib import Path
from typing import IO, Annotated

import typer
from pydantic import ValidationError

from cli import files, process
from cli.book_file import write_book
from cli.client import Client, ServiceGone, connect, path
from cli.jobs import show_progress
from cli.output import count, err, money, say
from lorewright.books.entry_fields import EntryKind, is_excerpt, kind_of
from lorewright.chats.alignment import shared_message_count
from lorewright.chats.incoming import IncomingLine
from lorewright.config import Config
from lorewright.errors import Conflict, Invalid, LorewrightError
from lorewright.formats.chat_file import read_chat
from lorewright.formats.lorebook_file import read_lorebook
from lorewright.formats.memory_books_profiles import USUAL_SILLYTAVERN_URL
from lorewright.jsontext import JsonObject
from lorewright.llm.profile import Profile, ProviderName
from lorewright.validation import describe

app = typer.Typer()

_USUAL_ADDRESSES: dict[ProviderName, str] = {
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com",
    "ollama": "http://127.0.0.1:11434",
    "koboldcpp": "http://127.0.0.1:5001",
    "sillytavern": USUAL_SILLYTAVERN_URL,
}
_KEY_PREFIX = "lorewright-catchup-"
"""The prefix of the idempotency keys of this command's jobs. The command resumes or cancels no other jobs."""
_DELETABLE_MESSAGES = 2
"""The number of messages that ordinary play may delete from a chat's end."""
_RESUME = "Run the same command to resume; nothing that was answered is paid for again."


@app.command()
def catchup(
    chat_file: Annotated[Path, typer.Argument(metavar="CHAT_FILE", help="A SillyTavern chat.")],
    out: Annotated[Path, typer.Option(help="The lorebook to write.")],
    interval: Annotated[int, typer.Option(min=1, max=200_000, help="Messages in each memory.")] = 50,
    provider: Annotated[ProviderName | None, typer.Option(help="Whose API it is. Left out: openai.")] = None,
    base_url: Annotated[str | None, typer.Option(help="The API's address. Left out: the provider's usual one.")] = None,
    model: Annotated[str | None, typer.Option(help="The model to call there.")] = None,
    api_key: Annotated[str | None, typer.Option(envvar="LOREWRIGHT_API_KEY", help="The key for that API.")] = None,
    profile: Annotated[str | None, typer.Option(help="A stored profile, instead of --base-url.")] = None,
    concurrency: Annotated[int | None, typer.Option(min=1, max=256, help="Model calls at once.")] = None,
    include_hidden: Annotated[bool, typer.Option("--include-hidden", help="Read hidden messages too.")] = False,
    style: Annotated[str | None, typer.Option(help="A summary style, such as minimal or synopsis.")] = None,
    book: Annotated[Path | None, typer.Option(help="The chat's present lorebook, to be added to.")] = None,
    name: Annotated[str | None, typer.Option(help="The chat's id. A new one starts a new book.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Take an older, shorter copy of a known chat.")] = False,
) -> None:
    """Write a memory for every part of a chat that has none. Without a model, memories are excerpts."""
    if provider == "tab":
        raise Invalid("bad_options", "Save a profile for the tab provider, and give its name as --profile.")
    base_url = base_url or (provider and _USUAL_ADDRESSES[provider])
    if (bool(base_url) != bool(model) and provider != "sillytavern") or (base_url and profile):
        raise Invalid("bad_options", "Give --model with --base-url or --provider, or else --profile.")
    params = {"interval": interval, "include_hidden": include_hidden, "style": style or None}
    with files.opened(chat_file) as chat_content:
        run = _Catchup(chat_file, chat_content, out, params, name, book, profile, concurrency, force)
        run.read_inputs()
        if base_url:
            run.use_model(provider or "openai", base_url, model or "", api_key)
        _run_to_the_end(run)


def _run_to_the_end(run: "_Catchup") -> None:
    while True:
        try:
            with connect(run_jobs=True) as client:
                return run.execute(client)
        except ServiceGone:
            if Config.from_environment().url or not run.job_id:
                raise
            run.job_id = None
            say("The service stopped, so this command carries on by itself.", console=err)


@dataclass
class _Catchup:
    chat_file: Path
    chat_content: IO[bytes]
    out: Path
    params: JsonObject
    name: str | None
    book_file: Path | None
    profile: str | None
    concurrency: int | None
    force: bool
    new_profile: JsonObject | None = None
    job_id: str | None = None
    lines: Sequence[IncomingLine] = ()
    book_bytes: bytes = b""

    def read_inputs(self) -> None:
        with files.naming_in_errors(self.chat_file):
            self.lines = read_chat(self.chat_content).lines
            if not any(line.load().is_story for line in self.lines):
                raise Invalid("chat_empty", "The chat has no messages.")
        if self.book_file:
            self.book_bytes = files.read_file(self.book_file)
            with files.naming_in_errors(self.book_file):
                read_lorebook(self.book_bytes)
        files.require_writable(self.out)
        if self.out.exists() and self.out.samefile(self.chat_file):
            raise Invalid("bad_options", "--out names the chat file itself.", "Choose another name for the lorebook.")

    def use_model(self, provider: str, base_url: str, model: str, api_key: str | None) -> None:
        self.new_profile = {"provider": provider, "base_url": base_url, "model": model}
        self.new_profile |= {"api_key": api_key} if api_key else {}
        try:
            checked = Profile.model_validate(self.new_profile)
        except ValidationError as error:
            raise Invalid("bad_options", f"{describe(error)}.") from None
        self.profile = f"{model[:200] or provider} ({checked.connection[:6]})"

    def execute(self, client: Client) -> None:
        process.treat_sigterm_as_ctrl_c()
        self._set_up_profile(client)
        chat = self._send_chat(client)
        try:
            earlier = self._earlier_jobs(client, chat["id"])
            _wait_for_others(client, chat["id"])
            finished = [self._wait(client, self._resume(client, job)) for job in earlier]
            now = client.send("GET", path("chats", chat["id"]))
            if not finished or now["gaps"] or now["highest_processed"] != now["message_count"] - 1:
                finished.append(self._wait(client, self._submit(client, chat["id"])))
        except KeyboardInterrupt:
            if self.job_id:
                client.send("POST", path("jobs", self.job_id, "cancel"))
            say(f"Stopped. {_RESUME}", console=err)
            raise typer.Exit(130) from None
        self._write_book(client, client.send("GET", path("chats", chat["id"])), finished)

    def _set_up_profile(self, client: Client) -> None:
        """Choose or create the profile. An unreachable model is reported before anything is stored."""
        stored = {profile["name"]: profile for profile in client.list_all(path("profiles"))}
        name = self.profile or next((name for name, profile in stored.items() if profile["default"]), None)
        if name is None:
            return
        if name not in stored and not self.new_profile:
            raise Invalid(
                "profile_not_found",
                f"There is no profile named {name!r}.",
                f"There are: {', '.join(stored) or 'none'}.",
            )
        fields = {key: value for key, value in stored.get(name, {}).items() if key in Profile.model_fields}
        wanted = fields | (self.new_profile or {}) | ({"max_concurrency": self.concurrency} if self.concurrency else {})
        if problem := client.send("POST", path("reachability"), wanted)["problem"]:
            raise LorewrightError(**problem)
        if wanted != fields:
            client.send("PUT", path("profiles", name), wanted, default=False)

    def _send_chat(self, client: Client) -> JsonObject:
        """Upload the chat. A different story with the same file name gets its own id and does not replace the first."""
        stem = self.chat_file.stem[:250]
        for name in [self.name] if self.name else (stem if n == 1 else f"{stem} ({n})" for n in numbers(1)):
            older = not self.name and self._is_older_copy(client, name)
            if older and not self.force:
                message = f"{self.chat_file} is an older, shorter copy of the stored chat {name!r}."
                hint = "Give it a new --name, or add --force to drop the later messages and disable their memories."
                raise Invalid("older_copy", message, hint)
            force = self.force and bool(older or self.name)
            try:
                chat: JsonObject = client.send_file("PUT", path("chats", name), self.chat_content, force=force)
                break
            except LorewrightError as error:
                if self.name or error.problem.code != "would_lose_messages":
                    raise
        if self.book_file:
            book = chat["book"] or self.book_file.stem
            client.send("PUT", path("books", book), self.book_bytes, merge=True)
            chat = client.send("PATCH", path("chats", name), {"book": book})
        return chat

    def _is_older_copy(self, client: Client, name: str) -> bool:
        """Whether the file is mostly the stored chat's beginning, and stops well short of its end."""
        lines = self.lines
        length = next((chat["message_count"] for chat in client.list_all(path("chats")) if chat["id"] == name), 0)
        if length - len(lines) <= _DELETABLE_MESSAGES:
            return False
        stored = read_chat(io.BytesIO(client.download(path("chats", name, "export"))))
        shared = shared_message_count(stored.lines, lines)
        return 2 * shared > len(lines) and length - shared > _DELETABLE_MESSAGES

    def _earlier_jobs(self, client: Client, chat: str) -> list[JsonObject]:
        """This command's interrupted catch-ups. One with other options is dropped, but what it saved stays."""
        resumable = []
        for job in list(client.list_all(path("jobs"), chat=chat, kind="catchup")):
            if job["state"] == "completed" or not _is_ours(job):
                continue
            same = all(job["params"].get(key) == value for key, value in self.params.items())
            if same and (self.profile or not job["profile"] or job["profile"] == self._default_profile(client)):
                resumable.append(job)
            if job not in resumable or (self.profile and job["profile"] != self.profile):
                client.send("POST", path("jobs", job["id"], "cancel"))
        return resumable

    def _resume(self, client: Client, job: JsonObject) -> JsonObject:
        say(f"Resuming after {count(job['progress']['done'], 'saved chunk')}.", console=err)
        resumed: JsonObject = client.send("POST", path("jobs", job["id"], "retry"), {"profile": self.profile})
        return resumed

    def _default_profile(self, client: Client) -> str | None:
        return next((profile["name"] for profile in client.list_all(path("profiles")) if profile["default"]), None)

    def _submit(self, client: Client, chat: str) -> JsonObject:
        params = self.params | {"start": 0, "skip_remembered": True, "replace_excerpts": True}
        request = {"kind": "catchup", "chat": chat, "params": params, "profile": self.profile, "review": False}
        report = client.send("POST", path("preflight"), request)
        if report["problems"]:
            raise LorewrightError(**report["problems"][0])
        if calls := report["estimate"]["calls"]:
            tokens, cost = report["estimate"]["prompt_tokens"], report["estimate"]["cost"]
            price = "" if cost is None else f", which cost {money(cost)} before the replies"
            say(f"{count(calls, 'model call')}, about {tokens:,} prompt tokens{price}.", console=err)
        job: JsonObject = client.submit(request, _KEY_PREFIX + secrets.token_hex(8))
        return job

    def _wait(self, client: Client, job: JsonObject) -> JsonObject:
        self.job_id = job["id"]
        job = show_progress(client, job["id"])
        if job["state"] != "completed":
            problem = job["error"] or {"code": job["state"], "message": f"The job was {job['state']}.", "hint": ""}
            saved = f"{job['progress']['done']} of {job['progress']['total']} chunks are saved."
            raise LorewrightError(problem["code"], problem["message"], f"{problem['hint']}\n{saved} {_RESUME}".strip())
        return _wait_for_trackers(client, job)

    def _write_book(self, client: Client, chat: JsonObject, jobs: list[JsonObject]) -> None:
        book = client.send("GET", path("books", chat["book"])) if chat["book"] else {"entries": {}}
        memories = [entry for entry in book["entries"].values() if kind_of(entry) is EntryKind.MEMORY]
        hidden = jobs[-1]["result"]["hidden_skipped"]
        if not memories:
            raise Invalid("nothing_visible", f"All {hidden:,} story messages are hidden.", "Add --include-hidden.")
        write_book(client, chat["book"], book, self.out)

        written = count(len(memories), "memory", "memories")
        say(f"Wrote {written} of {count(chat['message_count'], 'message')} to {self.out}.")
        if calls := sum(job["usage"]["calls"] for job in jobs):
            tokens = sum(job["usage"]["prompt_tokens"] + job["usage"]["completion_tokens"] for job in jobs)
            costs = [job["usage"]["cost"] for job in jobs if job["usage"]["cost"] is not None]
            price = f", and cost {money(sum(costs))}" if costs else ""
            say(f"That took {count(calls, 'model call')} and {tokens:,} tokens{price}.")
        if excerpts := sum(map(is_excerpt, memories)):
            which = "They are" if excerpts == len(memories) else f"{excerpts} of them are"
            say(f"{which} word-for-word excerpts: no model is set up. For summaries, add --base-url and --model.")
        elif not any(job["result"]["memories"] for job in jobs):
            say("They were already written, so no model was called. To start a new book, give the chat a new --name.")
        if hidden:
            say(f"Skipped {count(hidden, 'hidden message')}. To remember them too, add --include-hidden.")
        if chat["stale"]:
            uids = ", ".join(str(entry["uid"]) for entry in chat["stale"])
            say(f"Stale, because the chat changed after they were written: entries {uids}.")
        say("In SillyTavern, import the file under World Info and bind it to the chat.")


def _is_ours(job: JsonObject) -> bool:
    return (job["idempotency_key"] or "").startswith(_KEY_PREFIX)


def _wait_for_trackers(client: Client, catchup: JsonObject) -> JsonObject:
    """Wait for the chat's trackers, so that the book and the totals include them. Returns the updated catch-up."""
    moving = {"chat": catchup["chat"], "kind": "side_prompt", "state": ["queued", "running"]}
    while trackers := list(client.list_all(path("jobs"), **moving)):
        say(f"Waiting for {count(len(trackers), 'tracker update')}.", console=err)
        show_progress(client, trackers[0]["id"])
    updated: JsonObject = client.send("GET", path("jobs", catchup["id"]))
    return updated


def _wait_for_others(client: Client, chat: str) -> None:
    """Wait for memory jobs that someone else submitted, or that uploading the chat started."""
    active = {"kind": ["memory", "catchup"], "state": ["queued", "running", "needs_review"], "top_level": True}
    while others := [job for job in client.list_all(path("jobs"), chat=chat, **active) if not _is_ours(job)]:
        if draft := next((job for job in others if job["state"] == "needs_review"), None):
            message = f"Job {draft['id']} has a memory of this chat that awaits review."
            raise Conflict("awaiting_review", message, "Approve or reject it, then run the same command.")
        first = min(others, key=lambda job: job["params"]["start"])
        say(f"Waiting for job {first['id']}, which is already writing this chat's memories.", console=err)
        show_progress(client, first["id"])
