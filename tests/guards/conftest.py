import os
from contextlib import closing

import pytest

from tests.guards.fuzzing import Target
from tests.support.furnished import fenced_service
from tests.support.models.model_server import ModelServer


@pytest.fixture(scope="module")
def target(tmp_path_factory, request):
    url = request.getfixturevalue("postgres").new_database() if os.environ.get("FUZZ_POSTGRES") else None
    with closing(ModelServer()) as model, fenced_service(tmp_path_factory.mktemp("target"), model, url) as api:
        yield Target(api, model)
