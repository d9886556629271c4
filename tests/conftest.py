"""Most tests share one running service and keep apart by each having a workspace of their own."""

from contextlib import closing, contextmanager

import pytest
from hypothesis import HealthCheck, settings

from tests.support.model_server import ModelServer
from tests.support.programs import Postgres, Redis
from tests.support.service import Installation

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_SLOWEST_FIRST = ("tests/browser/sillytavern/", "tests/cli/", "tests/browser/", "tests/engine/", "")


def pytest_collection_modifyitems(items):
    """Workers take whole files in this order, so none is left alone with a long one at the end."""
    items.sort(key=lambda item: [item.nodeid.startswith(folder) for folder in _SLOWEST_FIRST].index(True))


@pytest.fixture
def model():
    with closing(ModelServer()) as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'it.db'}"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def redis():
    with closing(Redis()) as server:
        yield server


@pytest.fixture
def installation(tmp_path):
    """An installation of this test's own, with nothing started."""
    with closing(Installation(tmp_path)) as fresh:
        yield fresh


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    with closing(Installation(tmp_path_factory.mktemp("embedded"))) as service:
        service.up(flower=True)
        yield service


@pytest.fixture(scope="session")
def server(tmp_path_factory, postgres):
    """The API and two workers, on Redis and PostgreSQL."""
    with closing(Redis()) as broker:
        urls = {"database_url": postgres.new_database(), "broker_url": broker.url}
        with closing(Installation(tmp_path_factory.mktemp("server"), **urls)) as service:
            service.start("worker")
            service.start("worker")
            service.start_api()
            yield service


@contextmanager
def _workspace_on(service):
    client, logged = service.new_workspace(), len(service.log)
    with client.http:
        yield client
        client.post("/stop")
    assert "Traceback" not in service.log[logged:], service.log[logged:]


@pytest.fixture
def api(embedded):
    with _workspace_on(embedded) as client:
        yield client


@pytest.fixture(params=["embedded", "server"])
def either_api(request):
    """Runs the test once in each of the two ways to run."""
    with _workspace_on(request.getfixturevalue(request.param)) as client:
        yield client
