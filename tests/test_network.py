"""Proxies and certificates, on the way to a model, to Redis and to PostgreSQL."""

import os
import ssl
from contextlib import closing

import httpx
import pytest
from sqlalchemy import text

from lorewright import network
from lorewright.chats import chats
from lorewright.db import drivers, schema
from lorewright.db.database import Database
from lorewright.db.workspaces import DEFAULT_ID
from lorewright.errors import Invalid
from lorewright.llm.failures import ModelFailure
from lorewright.llm.transport import Transport
from tests.support.hosting.programs import Redis, free_port, self_signed
from tests.support.hosting.service import OWNER_TOKEN
from tests.support.models.model_server import ModelServer
from tests.support.proxies import Proxy
from worker.engine.celery_app import Publisher

HOSTED = "models.test"
"""A reserved name, which only the tests' proxy can reach."""


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)


@pytest.fixture
def proxy(model):
    with closing(Proxy(model.server_port)) as server:
        yield server


def fetch(url):
    with closing(Transport()) as transport:
        return transport.start(transport.send("GET", url, {}), 60).result()


def failure_of(url):
    with pytest.raises(ModelFailure) as failed:
        fetch(url)
    assert failed.value.problem.code == "model_unreachable"
    return failed.value.problem


@pytest.mark.parametrize(
    "host",
    [
        *("localhost", "127.0.0.2", "[::1]", "0.0.0.0", "192.168.1.20", "10.0.0.5", "172.17.0.1", "100.101.102.103"),
        *("[fd00::5]", "[fe80::1]", "host.docker.internal", "ollama", "GAMING-PC.local.", "nas.lan", "a.home.arpa"),
        "desk.tail1234.ts.net",
    ],
)
def test_the_rule_for_a_local_host_is_no_proxy(host):
    assert network.proxy_for(httpx.URL(f"http://{host}:5001/v1"), {"http": "proxy:1", "all": "proxy:1"}) is None


@pytest.mark.parametrize(
    ("host", "exceptions", "direct"),
    [
        ("api.example.com", "", False),
        ("plan.example", "", False),
        ("api.example.com", "localhost, *", True),
        ("api.example.com", "example.com", True),
        ("api.example.com", ".Example.com", True),
        ("api.example.com", "*.example.com", True),
        ("api.example.com", "https://api.example.com", True),
        ("api.example.com", "example.com:443", True),
        ("api.example.com", "example.com:8080", False),
        ("api.example.com", "ample.com,fd00::/8,[::1],10.0.0.0/8,.,<local>", False),
        ("11.1.2.3", "11.0.0.0/8", True),
        ("11.1.2.3", "11.1.2.3:443", True),
        ("11.1.2.3", "11.2.0.0/16 2600::/16", False),
        ("[2600::5]", "2600::/16", True),
        ("[2600::5]", "[2600::5]:443", True),
    ],
)
def test_the_rule_for_other_hosts_follows_no_proxy(host, exceptions, direct):
    chosen = network.proxy_for(httpx.URL(f"https://{host}"), {"https": "proxy:1", "all": "other:2", "no": exceptions})
    assert chosen == (None if direct else "http://proxy:1")


@pytest.mark.parametrize(
    ("variable", "scheme", "asked"),
    [
        ("HTTP_PROXY", "http://", f"GET http://{HOSTED}/v1/models"),
        ("http_proxy", "", f"GET http://{HOSTED}/v1/models"),
        ("ALL_PROXY", "socks5://", f"SOCKS {HOSTED}:80"),
        ("ALL_PROXY", "socks5h://", f"SOCKS {HOSTED}:80"),
        ("all_proxy", "socks://", f"SOCKS {HOSTED}:80"),
    ],
)
def test_only_a_hosted_model_is_reached_through_the_proxy(model, proxy, monkeypatch, variable, scheme, asked):
    monkeypatch.setenv(variable, scheme + proxy.address)
    assert fetch(f"{model.url}/models").status == 200
    assert fetch(f"http://{HOSTED}/v1/models").json["data"][0]["id"] == "scripted"
    assert proxy.asked == [asked]


@pytest.mark.parametrize(
    ("scheme", "refusal", "words"),
    [
        ("http", b"HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n", "407"),
        ("socks5", b"HTTP/1.1 400 Bad Request\r\n\r\n", ""),
        ("socks5", None, "connection refused"),
        ("socks4", None, "not an HTTP or SOCKS 5 address"),
    ],
)
def test_a_proxy_that_fails_is_named_without_its_password(proxy, monkeypatch, scheme, refusal, words):
    proxy.refusal = refusal
    address = proxy.address if refusal else f"127.0.0.1:{free_port()}"
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://ann:hunter2@{address}")
    problem = failure_of(f"https://{HOSTED}/v1/models")
    assert f"through the proxy {scheme}://{address}: " in problem.message and words in problem.message
    assert "hunter2" not in problem.message and "NO_PROXY" in problem.hint


def test_the_service_starts_and_remembers_behind_a_socks_proxy(installation, model, proxy, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks5://{proxy.address}")
    monkeypatch.setenv("NO_PROXY", "localhost,::1,fd00::/8,192.168.0.0/16")
    monkeypatch.setenv("SSL_CERT_FILE", str(installation.folder / "deleted.pem"))
    installation.up()
    api = installation.owner()
    api.use(model, base_url=f"http://{HOSTED}/v1")
    api.put_chat(10)
    api.run("memory")
    assert set(proxy.asked) == {f"SOCKS {HOSTED}:80"}


class TlsModelServer(ModelServer):
    def __init__(self, certificate, key):
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(certificate, key)
        super().__init__()

    def get_request(self):
        connection, address = super().get_request()
        return self._tls.wrap_socket(connection, server_side=True), address


@pytest.mark.parametrize("scheme", [None, "http", "socks5"])
def test_a_models_certificate_is_checked_with_or_without_a_proxy(tmp_path, monkeypatch, scheme):
    certificate, key = self_signed(tmp_path, f"IP:127.0.0.1,DNS:{HOSTED}")
    with closing(TlsModelServer(certificate, key)) as model, closing(Proxy(model.server_port)) as proxy:
        url = f"https://{HOSTED}/v1/models" if scheme else f"https://127.0.0.1:{model.server_port}/v1/models"
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://{proxy.address}")
        assert "SSL_CERT_FILE" in failure_of(url).hint
        assert not model.visits
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert fetch(url).status == 200


def test_every_authority_of_the_system_is_trusted():
    systems = ssl.create_default_context().get_ca_certs(binary_form=True)
    assert set(systems) <= set(network.trusted_certificates().get_ca_certs(binary_form=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options", "trusted"),
    [
        ("IP:127.0.0.1", "", False),
        ("IP:127.0.0.1", "?ssl_ca_certs={}", True),
        ("DNS:another.test", "?ssl_ca_certs={}", False),
        ("DNS:another.test", "?ssl_cert_reqs=none", True),
    ],
)
def test_the_certificate_of_redis_is_checked(tmp_path, name, options, trusted):
    tls = self_signed(tmp_path, name)
    with closing(Redis(tls)) as redis, closing(Publisher(redis.url + options.format(tls[0]))) as publisher:
        problem = publisher.broker_problem()
    assert (problem and problem.message) == (None if trusted else "Redis's certificate is not trusted.")


def test_a_misspelt_tls_option_of_redis_is_named():
    with pytest.raises(Invalid, match="ssl_cert_reqs"):
        Publisher(f"rediss://127.0.0.1:{free_port()}/0?ssl_cert_reqs=yes")


def test_jobs_and_flower_work_over_tls_and_through_pgbouncer(installation, postgres, model, tmp_path):
    tls = self_signed(tmp_path, "IP:127.0.0.1")
    with closing(Redis(tls)) as redis, postgres.pooler(sessions=4) as port:
        installation.settings["broker_url"] = f"{redis.url}?ssl_ca_certs={tls[0]}"
        installation.settings["database_url"] = postgres.new_database().replace(f":{postgres.port}/", f":{port}/")
        installation.up(flower=True)
        api = installation.owner()
        api.use(model)
        api.put_chat(40)
        api.run("catchup", interval=10)
        assert len(api.ranges()) == 4
        queues = httpx.get(f"{installation.flower_url}/api/queues/length", auth=("", OWNER_TOKEN))
        assert queues.json()["active_queues"][0]["name"] == "lorewright"
        assert "Traceback" not in installation.log
        installation.close()


def test_a_pooler_keeps_the_limit_on_idle_writers_and_its_session_keeps_nothing(postgres):
    limit, direct = text("SHOW idle_in_transaction_session_timeout"), postgres.new_database()
    with closing(Database(direct)) as database, database.writing() as session:
        assert session.scalar(limit) == "1min"
    with (
        postgres.pooler(sessions=1) as port,
        closing(Database(direct.replace(f":{postgres.port}/", f":{port}/"))) as database,
    ):
        schema.migrate(database)
        for number in range(10):  # often enough for psycopg to prepare a statement
            with database.write(DEFAULT_ID) as tx:
                chats.create(tx, f"chat {number}", None)
                assert tx.session.scalar(limit) == "1min"
        with database.reading() as session:
            assert session.scalar(limit) == "0"
            assert session.scalar(text("SELECT count(*) FROM pg_prepared_statements")) == 0


@pytest.mark.parametrize(
    ("rest", "password"),
    [
        ("p@ss@db:5432/tales", "p@ss"),
        ("@a/b:c@@db/tales?application_name=a@b", "@a/b:c@"),
        ("p%40ss@db/tales?application_name=a@b", "p@ss"),
    ],
)
def test_a_password_in_the_database_url_may_hold_an_at_sign(rest, password):
    url = drivers.parse_url(f"postgresql://ann:{rest}")
    assert (url.username, url.password, url.host, url.database) == ("ann", password, "db", "tales")
