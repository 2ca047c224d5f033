"""The server in this process, behind the official client, which holds each result to its output schema."""

from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from mcp import Client

from mcp_qa_eval.config.loading import load_settings
from mcp_qa_eval.mcp_server.server import build_server

SAMPLE = "sample_transcripts.jsonl"


@dataclass
class Caller:
    client: Client

    async def ask(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        return result.structured_content

    async def refusal(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.structured_content
        return result.content[0].text


@asynccontextmanager
async def served(budget=None, **flags):
    async with Client(build_server(load_settings(**flags), budget)) as client:
        yield Caller(client)


def configure(demo_url, top=""):
    Path("mcp-qa-eval.toml").write_text(
        f"{top}\n[targets.mine]\nurl = '{demo_url}'\ntoken = 'memos_pat_demo'"
    )


def questions(name="q.yaml", *answers, target=None):
    """Each one's proof derives 1."""
    proof = "[{call: auth_get_current_user}, {derive: '`1`'}]"
    cases = [
        f"- {{id: q{n}, question: Number {n}, answer: '{answer}', proof: {proof}}}"
        for n, answer in enumerate(answers or ["1"], 1)
    ]
    Path(name).write_text("\n".join([f"target: {target}" if target else "", "cases:", *cases]))
    return [str(name)]
