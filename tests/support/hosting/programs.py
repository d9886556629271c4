"""Private Redis, PostgreSQL and PgBouncer servers on free ports."""

import itertools
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import pytest

from tests.support.waiting import wait_until

_FIRST_PORT, _SHARES = 12_000, 32


def missing(what):
    """A user without the program skips its tests. CI must have them all."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def program(name, *usual_places):
    found = [str(path) for pattern in usual_places for path in sorted(Path("/").glob(f"{pattern}/{name}"))]
    return (found[-1] if found else shutil.which(name)) or missing(name)


def _claim_share():
    """A number that no other running process has. The claim is a UDP port, which is held until this process ends."""
    for share in range(_SHARES):
        with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as claim:
            claim.bind(("127.0.0.1", _FIRST_PORT + share))
            claim.detach()
            return share
    return os.getpid() % _SHARES


@cache
def _own_ports():
    """Below those that the system hands out, and apart from those of other test workers and benchmarks."""
    ports = list(range(_FIRST_PORT + _claim_share(), 32_000, _SHARES))
    return itertools.cycle(random.SystemRandom().sample(ports, len(ports)))


def free_port():
    """Nothing else takes it while its server is starting or being restarted."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", next(_own_ports()))) as probe:
            return probe.getsockname()[1]


def accepts(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


def self_signed(folder, name):
    """The files of a certificate for `name`, such as `IP:127.0.0.1`, and of its key."""
    certificate, key = (Path(folder, f"{uuid.uuid4().hex}.pem") for _ in range(2))
    request = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test"]
    files = ["-out", certificate, "-keyout", key]
    command = [program("openssl"), *request, "-addext", f"subjectAltName={name}", *files]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


class Redis:
    def __init__(self, tls=None):
        """`tls` is a certificate and its key."""
        self.port, self._tls = free_port(), tls
        self.url = f"{'rediss' if tls else 'redis'}://127.0.0.1:{self.port}/0"
        self.start()

    def start(self):
        command = [program("redis-server"), "--port", "0" if self._tls else str(self.port)]
        command += ["--bind", "127.0.0.1", "--save", ""]
        if self._tls:
            command += ["--tls-port", str(self.port), "--tls-auth-clients", "no"]
            command += ["--tls-cert-file", self._tls[0], "--tls-key-file", self._tls[1]]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=tempfile.gettempdir())
        wait_until(lambda: accepts(self.port))

    def close(self):
        self.process.kill()
        self.process.wait()


class Postgres:
    def __init__(self, inside=None, *, durable=True):
        """A server that is not `durable` never waits for the disk."""
        try:
            import psycopg
        except ImportError:
            missing("psycopg")
        self._psycopg, self._durable = psycopg, durable
        self._bin = Path(program("initdb", "usr/lib/postgresql/*/bin")).resolve().parent
        self.port = free_port()
        self.folder = tempfile.mkdtemp(prefix="lorewright-postgres-", dir=inside)
        self._as_user = {"cwd": self.folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if hasattr(os, "geteuid") and os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self.folder, "nobody")
            self._as_user["user"] = "nobody"
        options = ["-U", "test", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"]
        subprocess.run([self._bin / "initdb", "-D", self.folder, *options], check=True, **self._as_user)
        self.start()

    def start(self):
        options = ["-p", str(self.port), "-h", "127.0.0.1", "-k", "", *(() if self._durable else ("-F",))]
        self.process = subprocess.Popen([self._bin / "postgres", "-D", self.folder, *options], **self._as_user)
        wait_until(self.answers)

    def answers(self):
        return self._execute("SELECT 1")

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        assert self._execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def require_password(self, user, password):
        """Add a user who can log in only with this password."""
        assert self._execute(f"CREATE ROLE {user} SUPERUSER LOGIN PASSWORD '{password}'")
        rules = Path(self.folder, "pg_hba.conf")
        rules.write_text(f"host all {user} 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
        assert self._execute("SELECT pg_reload_conf()")
        wait_until(lambda: not self._execute("SELECT 1", user))

    @contextmanager
    def pooler(self, sessions):
        """The port of a PgBouncer that shares so many sessions of each database between all transactions."""
        port, settings, users = free_port(), Path(self.folder, "pgbouncer.ini"), Path(self.folder, "users.txt")
        users.write_text('"test" ""\n')
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {users}\npool_mode = transaction\ndefault_pool_size = {sessions}\n"
        )
        with subprocess.Popen([program("pgbouncer", "usr/sbin"), settings], **self._as_user) as process:
            try:
                wait_until(lambda: accepts(port))
                yield port
            finally:
                process.kill()

    def drop(self, url):
        assert self._execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def _url(self, name, user="test"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{name}"

    def _execute(self, statement, user="test"):
        with (
            suppress(self._psycopg.OperationalError),
            self._psycopg.connect(self._url("postgres", user), autocommit=True) as db,
        ):
            return db.execute(statement)
