"""Providers are tested at their interface, against loopback servers that speak their formats."""

from contextlib import closing

import pytest

from lorewright.llm.transport import Transport
from tests.support.models.dialects import BY_NAME
from tests.support.models.provider_line import Line


@pytest.fixture(scope="session")
def transport():
    with closing(Transport()) as shared:
        yield shared


@pytest.fixture
def line_to(transport, model):
    return lambda provider, **fields: Line(transport, model, BY_NAME[provider], fields)


@pytest.fixture(params=BY_NAME)
def line(request, line_to):
    """Runs the test once for each provider."""
    return line_to(request.param)
