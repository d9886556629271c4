"""A short chaos run, and the harsher faults one at a time."""

import subprocess
import sys
from contextlib import closing

import httpx
import pytest

if sys.platform != "linux":
    pytest.skip("the chaos run needs Linux", allow_module_level=True)

from benchmarks.chaos.disk import Disk
from benchmarks.chaos.mischief import Mischief
from benchmarks.chaos.victim import Victim
from tests.support.hosting.programs import program
from tests.support.hosting.service import ROOT
from tests.support.models.model_server import remembers
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def chaos(options):
    program("redis-server"), program("initdb", "usr/lib/postgresql/*/bin")
    command = [sys.executable, "-m", "benchmarks.chaos", *f"--jobs 1 --writers 2 --lease 1.5 {options}".split()]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
        try:
            return run.stdout.read(), run.wait()
        finally:
            run.terminate()  # after SIGKILL it would leave its servers running and its disk mounted


@pytest.mark.timeout(600)
def test_nothing_is_lost_or_doubled_under_every_fault():
    report, code = chaos(f"--mode server --faults {len(Mischief.ANYWHERE + Mischief.ON_A_SERVER)}")
    assert code == 0, report


def test_nor_in_embedded_mode():
    report, code = chaos("--mode embedded --faults 3 --only kill_worker freeze_worker fill_disk")
    assert code == 0, report


def test_the_audit_fails_without_the_lease_check():
    report, code = chaos("--mode server --faults 1 --writers 1 --only freeze_before_saving --no-lease-check")
    assert (code, "went on after it had completed" in report) == (1, True), report


def test_a_job_that_keeps_killing_its_worker_fails_and_the_one_beside_it_does_not(installation, model):
    with closing(Victim(installation, ["up", "--port", installation.port, "--no-flower"])) as service:
        service.wait_until_up()
        api = installation.owner()
        api.use(model)
        api.put_chat(10, "deadly")
        api.put_chat(20, "harmless")

        def calls_from(first):
            return sum(call.first == first for call in model.calls)

        model.script = lambda call: remembers(call, after=0.5 if call.first == 10 and calls_from(10) >= 3 else 3600)
        deadly, harmless = api.submit("memory", "deadly"), api.submit("memory", "harmless", start=10, end=19)
        for life in range(1, 9):
            wait_until(lambda life=life: calls_from(0) == life and calls_from(10) >= min(life, 3))
            service.restart()

        assert api.wait(deadly, "failed")["error"]["code"] == "worker_lost"
        assert (api.wait(harmless)["attempts"], calls_from(0)) == (4, 8)


def test_a_reply_and_its_lease_outlast_a_full_disk_that_also_holds_the_log(installation, model):
    installation.settings["lease_seconds"] = 2
    process, api = installation.up(), installation.owner()
    api.use(model)
    api.put_chat(10)
    release = model.hold()
    job = api.submit("memory")
    model.wait_for_calls(1)
    with Disk(installation.folder / "disk", 0, mount=False).full(process.pid):
        release.set()
        wait_until(lambda: httpx.get(f"{installation.url}/readyz", trust_env=False).json().get("workers") == "stalled")
        refused = api.request("PATCH", "/chats/tale", {"settings": {"language": "Welsh"}})
        assert (refused.status_code, refused.json()["error"]["code"]) == (503, "database_unavailable")
    assert (api.wait(job)["attempts"], len(model.calls), api.ranges()) == (1, 1, [(0, 9)])
