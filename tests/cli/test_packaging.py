"""What is shipped: the wheel, and the commands in the Compose file."""

import json
import re
import subprocess
import sys
import zipfile
from contextlib import closing

import httpx
import yaml

from tests.support.hosting.service import OWNER_TOKEN, ROOT, Installation
from tests.support.waiting import wait_until

COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text("utf-8"))["services"]


def test_the_wheel_runs_outside_the_checkout(installation, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        assert {"prompts/memory/summary.txt", "web/components/style.css", "manifest.json"} <= set(wheel.namelist())
    command = [sys.executable, "-m", "cli", "catchup", ROOT / "examples/the-salt-ferry.jsonl", "--out", "book.json"]
    subprocess.run(command, cwd=tmp_path, env=installation.environment | {"PYTHONPATH": "site"}, check=True)
    assert json.loads((tmp_path / "book.json").read_bytes())["entries"]


def test_compose_publishes_ports_on_loopback_only():
    ports = [port for service in COMPOSE.values() for port in service.get("ports", ())]
    assert ports == ["127.0.0.1:8484:8484", "127.0.0.1:5555:5555"]


def test_compose_passes_any_database_password_on(installation, postgres, monkeypatch):
    password, user = "p@ss:w/rd?#%41", COMPOSE["postgres"]["environment"]["POSTGRES_USER"]
    postgres.require_password(user, password)
    name = postgres.new_database().rpartition("/")[2]
    environment = {
        variable: re.sub(r"\$\{POSTGRES_PASSWORD.*?\}", password, value)
        for variable, value in COMPOSE["migrate"]["environment"].items()
    }
    here = f"@127.0.0.1:{postgres.port}/{name}"
    installation.settings["database_url"] = environment["LOREWRIGHT_DATABASE_URL"].replace("@postgres/lorewright", here)
    assert "password" in installation.run("migrate").stderr
    monkeypatch.setenv("PGPASSWORD", environment["PGPASSWORD"])
    assert installation.run("migrate").returncode == 0


def test_composes_commands_and_health_checks_work_as_processes(tmp_path, redis, postgres, model):
    def here(words):
        swaps = {"0.0.0.0": "127.0.0.1", "8484": service.port, "5555": service.flower_port}
        return [re.sub("|".join(swaps), lambda match: str(swaps[match[0]]), word) for word in words]

    def healthy(name):
        _, program, *arguments = here(COMPOSE[name]["healthcheck"]["test"])
        if program == "lorewright":
            return service.run(*arguments).returncode == 0
        return subprocess.run([sys.executable, *arguments], capture_output=True).returncode == 0

    with closing(Installation(tmp_path, broker_url=redis.url, database_url=postgres.new_database())) as service:
        assert service.run(*COMPOSE["migrate"]["command"]).returncode == 0
        for name in ("api", "flower", "worker"):
            assert not healthy(name)
            service.start(*here(COMPOSE[name]["command"]))
            wait_until(lambda name=name: healthy(name), what=lambda: service.log)
        api = service.owner()
        api.use(model)
        api.put_chat(10)
        job = api.run("memory")
        wait_until(lambda: job["id"] in httpx.get(f"{service.flower_url}/api/tasks", auth=("", OWNER_TOKEN)).text)
