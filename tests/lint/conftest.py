import pytest

from tests.lint.servers import sound


@pytest.fixture
def server(scripted):
    return sound(scripted)


@pytest.fixture
def url(scripted, server):
    return scripted.url
