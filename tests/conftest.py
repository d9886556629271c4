"""Most tests share one running service and keep apart by each having a workspace of their own."""

import gc
from contextlib import closing, contextmanager

import pytest
from hypothesis import HealthCheck, settings

from tests.support.hosting.in_process import InProcessService
from tests.support.hosting.programs import Postgres, Redis
from tests.support.hosting.service import ForkingInstallation
from tests.support.models.model_server import ModelServer

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_SLOWEST_FIRST = ("tests/browser/sillytavern/", "tests/engine/", "tests/guards/", "tests/browser/", "tests/cli/", "")
_NEED_A_PROCESS = {"browser", "embedded_process", "installation", "postgres", "redis"}


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    """Workers take whole files in this order, so none is left alone with a long one at the end."""
    items.sort(key=lambda item: [item.nodeid.startswith(folder) for folder in _SLOWEST_FIRST].index(True))
    for item in items:
        if _NEED_A_PROCESS.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk all that the imports built
    gc.set_threshold(20_000)  # as the `lorewright` command does


@pytest.fixture
def model():
    with closing(ModelServer()) as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres(durable=False)) as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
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
    with closing(ForkingInstallation(tmp_path)) as fresh:
        yield fresh


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    """The service in embedded mode, inside this process."""
    with closing(InProcessService(tmp_path_factory.mktemp("in-process"))) as service:
        yield service


@pytest.fixture(scope="session")
def embedded_process(tmp_path_factory):
    """`lorewright up` with Flower, in a process of its own."""
    with closing(ForkingInstallation(tmp_path_factory.mktemp("embedded"))) as service:
        service.up(flower=True)
        yield service


@pytest.fixture(scope="session")
def server(tmp_path_factory, postgres):
    """The API and two workers, on Redis and PostgreSQL."""
    with closing(Redis()) as broker:
        urls = {"database_url": postgres.new_database(), "broker_url": broker.url}
        with closing(ForkingInstallation(tmp_path_factory.mktemp("server"), **urls)) as service:
            service.start("worker")
            service.start("worker")
            service.start_api()
            yield service


@contextmanager
def _workspace_on(service):
    client, logged, known = service.new_workspace(), len(service.log), len(service.tokens)
    with client.http:
        yield client
        client.post("/stop")
        for token in service.tokens[known:]:  # the test's other workspaces
            client.send("POST", "/stop", headers={"authorization": f"Bearer {token}"})
    assert "Traceback" not in service.log[logged:], service.log[logged:]


@pytest.fixture
def api(embedded):
    with _workspace_on(embedded) as client:
        yield client


@pytest.fixture(params=["embedded", pytest.param("server", marks=pytest.mark.slow)])
def either_api(request):
    """Runs the test once in each of the two ways to run."""
    with _workspace_on(request.getfixturevalue(request.param)) as client:
        yield client
