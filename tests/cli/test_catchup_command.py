import json
import signal
import sys
from collections import Counter

import pytest

from lorewright.db.tables import Chat, Job, StoredProfile
from tests.support.chats import FIXTURES, chat_file, fixture, hide, records, story
from tests.support.hosting.programs import free_port
from tests.support.hosting.service import ROOT, kill
from tests.support.models.model_server import fails, says
from tests.support.trackers import is_tracker
from tests.support.waiting import wait_until

OUT = "--out", "book.json"


def write_chat(installation, messages, name="tale.jsonl"):
    path = installation.folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(chat_file(messages))
    return path


def entries(installation):
    return list(json.loads((installation.folder / "book.json").read_bytes())["entries"].values())


def ranges(installation):
    return [(entry["STMB_start"], entry["STMB_end"]) for entry in entries(installation)]


def using(model):
    return "--base-url", model.url, "--model", "scripted"


@pytest.fixture
def shared(installation, api):
    """The installation's commands go to the shared service, which is quicker than starting one."""
    installation.settings |= {"url": api.url, "token": api.token}
    return api


def test_the_readmes_first_command_writes_excerpts_and_a_model_replaces_them_once(installation, model):
    example = ROOT / "examples" / "the-salt-ferry.jsonl"
    last = len(records(example.read_bytes())) - 2
    chunks = [(start, min(start + 19, last)) for start in range(0, last + 1, 20)]
    command = "catchup", example, "--interval", 20, *OUT

    assert "excerpts" in installation.run(*command).stdout
    assert ranges(installation) == chunks

    for _ in range(2):
        assert installation.run(*command, *using(model)).returncode == 0
    assert (ranges(installation), len(model.calls)) == (chunks, len(chunks))
    assert [entry["comment"] for entry in entries(installation)][:2] == ["001 - Lines ? to ?", "002 - Lines ? to ?"]


@pytest.mark.parametrize("how", ["Ctrl-C", "crash"])
def test_the_same_command_resumes(installation, model, how):
    if how == "Ctrl-C" and sys.platform == "win32":
        pytest.skip("needs POSIX signals")
    command = "catchup", write_chat(installation, story(60)), "--interval", 10, "--concurrency", 1, *OUT, *using(model)
    model.hold(lambda call: call.first == 30)
    process = installation.start(*command)
    model.wait_for_calls(4)
    if how == "crash":
        kill(process)
    else:
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert "same command" in installation.log and "Traceback" not in installation.log

    model.script = lambda call: None
    assert installation.run(*command).returncode == 0
    assert ranges(installation) == [(start, start + 9) for start in range(0, 60, 10)]
    assert Counter(call.first for call in model.calls) == {0: 1, 10: 1, 20: 1, 30: 2, 40: 1, 50: 1}


def test_with_a_running_service_a_failure_is_explained_and_the_jobs_commands_resume_it(installation, model):
    installation.up()
    installation.owner().use(model)
    model.script = lambda call: fails(402, "Top up \x1b[31m[bold]first.") if call.first == 10 else None
    failed = installation.run("catchup", write_chat(installation, story(30)), "--interval", 10, *OUT)
    assert (failed.returncode, "\x1b" in failed.stderr) == (1, False)
    assert "[bold]first." in failed.stderr and "1 of 3 chunks" in failed.stderr

    [job] = json.loads(installation.run("jobs", "list", "--kind", "catchup", "--json").stdout)["items"]
    assert "no_credit" in installation.run("jobs", "show", job["id"]).stdout
    model.hold()
    assert json.loads(installation.run("jobs", "retry", job["id"], "--json").stdout)["state"] == "queued"
    assert "canceled" in installation.run("jobs", "cancel", job["id"]).stdout
    model.script = lambda call: None
    installation.owner().act(job, "retry")
    watched = installation.run("jobs", "watch", job["id"], "--json").stdout
    assert json.loads(watched.splitlines()[-1])["state"] == "completed"


def test_another_story_of_the_same_name_gets_its_own_book_and_the_old_file_is_kept(installation):
    installation.up()
    installation.run("catchup", write_chat(installation, story(20)), *OUT)
    first = (installation.folder / "book.json").read_bytes()
    second = installation.run("catchup", write_chat(installation, hide(story(12, 500), {0}), "other/tale.jsonl"), *OUT)
    assert (ranges(installation), (installation.folder / "book.json.bak").read_bytes()) == ([(0, 11)], first)
    assert "1 hidden message" in second.stdout
    assert [chat["message_count"] for chat in installation.owner().items("/chats")] == [20, 12]


def test_an_edit_to_any_field_is_kept_but_renumbering_needs_no_copy(installation, shared):
    out, copy = installation.folder / "book.json", installation.folder / "book.json.bak"
    shared.put_chat(20)
    shared.run("memory", start=10, end=19)
    out.write_text(json.dumps(shared.get(shared.book_path())))
    command = "catchup", write_chat(installation, story(20)), "--interval", 10, *OUT
    installation.run(*command)
    assert ([entry["comment"][:3] for entry in entries(installation)], copy.exists()) == (["002", "001"], False)

    edited = out.read_bytes().replace(b'"disable": false', b'"disable": true', 1)
    out.write_bytes(edited)
    installation.run(*command)
    assert copy.read_bytes() == edited


def test_an_older_copy_is_taken_only_by_force_but_a_lost_last_message_is_ordinary(installation, shared):
    shared.put_chat(30)

    def run(length, *options):
        done = installation.run("catchup", write_chat(installation, story(length)), *OUT, *options)
        return done.returncode, "--force" in done.stderr, shared.chat()["message_count"]

    assert run(20) == (1, True, 30)
    assert run(29) == (0, False, 29)
    assert run(10, "--force") == (0, False, 10)


@pytest.mark.parametrize("started_by", ["automation", "the dashboard"])
def test_it_waits_for_a_catch_up_that_is_not_its_own(installation, shared, model, started_by):
    shared.use(model)
    shared.put_chat(20)
    release = model.hold()
    if started_by == "automation":
        shared.configure(auto_memory={"enabled": True, "interval": 10, "buffer": 0})
    else:
        shared.submit("catchup", interval=10, start=0, skip_remembered=True, replace_excerpts=True)
    process = installation.start("catchup", write_chat(installation, story(25)), *OUT)
    wait_until(lambda: "Waiting for job" in installation.log or process.poll() is not None)
    release.set()
    assert process.wait(60) == 0, installation.log
    assert (ranges(installation), len(model.calls)) == ([(0, 9), (10, 19), (20, 24)], 3)


def test_a_run_without_a_style_does_not_resume_one_that_had_it(installation, shared, model):
    shared.use(model)
    command = "catchup", write_chat(installation, story(10)), *OUT
    model.answers(fails(402))
    assert installation.run(*command, "--style", "minimal").returncode == 1
    assert installation.run(*command).returncode == 0
    assert model.calls[0].prompt != model.calls[1].prompt


def test_an_existing_book_is_added_to(installation, model):
    chat, book = FIXTURES / "chat-solo.jsonl", FIXTURES / "lorebook-stmb.json"
    installation.run("catchup", chat, "--book", book, *OUT, *using(model))
    *theirs, ours = entries(installation)
    assert theirs == list(json.loads(book.read_bytes())["entries"].values())
    assert (ours["STMB_start"], ours["STMB_end"], len(model.calls)) == (13, 16, 1)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("absent.jsonl", *OUT), "absent.jsonl: No such file"),
        ((FIXTURES / "lorebook-stmb.json", *OUT), "not a chat"),
        (("broken.jsonl", *OUT), "Line 4"),
        (("tale.jsonl", "--out", "nowhere/book.json"), "does not exist"),
        (("tale.jsonl", "--out", "tale.jsonl"), "the chat file itself"),
        (("tale.jsonl", *OUT, "--model", "m"), "--base-url"),
        (("tale.jsonl", *OUT, "--profile", "absent"), "no profile named"),
        (("tale.jsonl", *OUT, "--model", "m", "--base-url", "closed port"), "Cannot reach"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_message_and_changes_nothing(installation, arguments, words):
    broken = write_chat(installation, story(3)).read_bytes()[:-5]
    (installation.folder / "broken.jsonl").write_bytes(broken)
    closed = f"http://127.0.0.1:{free_port()}/v1"
    done = installation.run("catchup", *(closed if argument == "closed port" else argument for argument in arguments))

    assert (done.returncode, done.stdout, done.stderr.count("Error:")) == (1, "", 1)
    assert words in done.stderr
    assert not (installation.folder / "book.json").exists()
    if installation.data_dir.exists():
        with installation.database() as database, database.reading() as session:
            assert [session.query(table).count() for table in (Chat, Job, StoredProfile)] == [0, 0, 0]


def test_the_estimate_the_total_and_the_book_include_the_trackers(installation, shared, model):
    shared.use(model, prices={"input": 100})
    shared.post("/import", fixture("side-prompts-enabled.json"))
    model.script = lambda call: says("Cargo: salt and rope.") if is_tracker(call) else None
    done = installation.run("catchup", FIXTURES / "markup/plain.jsonl", "--interval", 10, *OUT)
    assert "6 model calls, about" in done.stderr and "which cost" in done.stderr
    assert "That took 6 model calls" in done.stdout and "and cost 0.60" in done.stdout
    assert (len(model.calls), len(entries(installation))) == (6, 4)
