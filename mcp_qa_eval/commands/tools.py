"""Looks at a server by hand: its tools, and one call."""

import logging
from collections.abc import Sequence
from pathlib import Path

from mcp_qa_eval.analysis.baselines import replaced_baseline, write_baseline
from mcp_qa_eval.client import connect
from mcp_qa_eval.client.credentials import curl_line, with_fetched_headers
from mcp_qa_eval.client.overlay import described, load_descriptions
from mcp_qa_eval.client.wrappers import ReadOnly
from mcp_qa_eval.config.settings import Settings
from mcp_qa_eval.core.baseline import Baseline, Contract
from mcp_qa_eval.core.endpoint import HttpEndpoint, Target
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.question import QuestionFile
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import count, did_you_mean, shorten
from mcp_qa_eval.core.tools import ToolCall
from mcp_qa_eval.core.variables import filled
from mcp_qa_eval.results.listings import CallResult, ToolsResult
from mcp_qa_eval.runner.servers import open_toolbox
from mcp_qa_eval.targets.choose import choose, choose_targets

log = logging.getLogger(__name__)


def one_target(settings: Settings, files: Sequence[QuestionFile] = ()) -> Target:
    target, *others = choose_targets(settings, files)
    if others:
        raise SetupError("Only `run` takes several targets. Give one.")
    return target


async def list_tools(
    settings: Settings, *, with_schemas: bool = False, save_baseline: Path | None = None
) -> ToolsResult:
    replaced = replaced_baseline(save_baseline) if save_baseline else Baseline()
    overlay = load_descriptions(settings.describe) if settings.describe else None
    async with open_toolbox(one_target(settings), settings) as toolbox:
        server = described(toolbox, overlay).server
    for defect in server.defects:
        log.warning("%s", defect)
    if server.hidden_tools:
        log.info(
            "Not offered to a model: %s.", shorten(", ".join(tool.name for tool in server.hidden_tools), 300)
        )
    if save_baseline:
        write_baseline(replaced.but(contract=Contract.of(server)), save_baseline)
        kept = " Its scores are kept." * bool(replaced.questions)
        log.info("Saved %s in %s.%s", count(len(server.own_tools), "tool"), save_baseline, kept)
    return ToolsResult(server.tools, with_schemas)


async def call_tool(call: ToolCall, settings: Settings) -> CallResult:
    """The result is shown as it came, even if it tells of an outage."""
    async with (
        one_target(settings).start() as endpoint,
        connect(endpoint, timeout=settings.tool_timeout) as toolbox,
    ):
        if toolbox.server.tool(call.name) is None:
            hint = did_you_mean(call.name, (tool.name for tool in toolbox.server.tools))
            raise SetupError(f"The server has no tool {call.name}.{hint or ' `tools` lists them.'}")
        if not (settings.allow_writes or ReadOnly(toolbox, settings.allow_tool).permits(call.name)):
            raise SetupError(f"{call.name} is not marked read-only. To call it anyway, add --allow-writes.")
        return CallResult(await toolbox.call(call.but(arguments=filled(call.arguments, endpoint.variables))))


async def curl_for(call: ToolCall, settings: Settings) -> str:
    """The call is not made."""
    target = one_target(settings)
    async with target.start() as endpoint:
        if not isinstance(endpoint, HttpEndpoint):
            raise SetupError(
                f"{target.name} speaks stdio, which curl cannot. Give an HTTP server with --url."
            )
        if target.throwaway:
            log.warning("%s is gone when this command ends. For a line that lasts, give --url.", target.name)
        return curl_line(await with_fetched_headers(endpoint), call)


async def sign_out(settings: Settings) -> None:
    """No server is started or asked for its tools."""
    from mcp_qa_eval.client import http

    for choice in choose(settings):
        if not (url := choice.spec.url):
            raise SetupError(f"{choice.name} is {choice.spec.kind}. Give the --url that you signed in to.")
        endpoint = HttpEndpoint(url=url, oauth=choice.spec.sign_in, ca_bundle=choice.spec.ca_bundle)
        revoked = " Its issuer has revoked the grant." if await http.sign_out(endpoint) else ""
        log.info("Signed out of %s.%s", redact(choice.name), revoked)
