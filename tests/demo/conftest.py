import pytest

from tests.demo.calling import calling


@pytest.fixture
async def memos():
    async with calling("memos") as caller:
        yield caller


@pytest.fixture
async def notes():
    async with calling("notes") as caller:
        yield caller


@pytest.fixture
async def helpdesk():
    async with calling("helpdesk") as caller:
        yield caller
