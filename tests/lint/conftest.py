import pytest

from tests.lint.servers import sound
from tests.support.mcp_servers import ScriptedServer, serving


@pytest.fixture(scope="package")
def listening():
    server = ScriptedServer()
    with serving(server) as url:
        yield server, url


@pytest.fixture
def server(listening):
    return sound(listening[0])


@pytest.fixture
def url(listening, server):
    return listening[1]
