from contextlib import asynccontextmanager

from mcp import Client

from mcp_qa_eval.demo.serve import build_server


class Caller:
    """The official client, which also checks every result against its tool's output schema."""

    def __init__(self, client):
        self.client = client

    async def ok(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        return result.structured_content

    async def error(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.structured_content
        assert result.structured_content is None
        return result.content[0].text


@asynccontextmanager
async def calling(name, **options):
    async with Client(build_server(name, **options)) as client:
        yield Caller(client)
