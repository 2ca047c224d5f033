"""The client that the conformance suite runs: our `connect`, then the calls that a scenario expects."""

import json
import os
import sys
import webbrowser

import anyio
import httpx

from mcp_qa_eval.client import connect
from mcp_qa_eval.core.endpoint import HttpEndpoint, OAuth
from mcp_qa_eval.core.errors import EvalError
from mcp_qa_eval.core.tools import Elicitation, ToolCall

SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
SAMPLES = {"string": "sample", "number": 2, "integer": 2, "boolean": True}


def endpoint(url):
    oauth = OAuth(
        browser="client-credentials" not in SCENARIO,
        client_id=CONTEXT.get("client_id"),
        client_secret=CONTEXT.get("client_secret"),
        issuer=CONTEXT.get("issuer"),
    )
    return HttpEndpoint(url=url, transport="http", oauth=oauth if SCENARIO.startswith("auth/") else None)


def calls(server):
    if "toolCalls" in CONTEXT:
        return [ToolCall(**call) for call in CONTEXT["toolCalls"]]
    if echo := server.tool("json_schema_echo"):
        schema = server.tool("json_schema_2020_12_tool").input_schema
        return [ToolCall(name=echo.name, arguments={"schema": schema})]
    return [sample_call(tool) for tool in server.tools if not tool.synthetic]


def sample_call(tool):
    properties = tool.input_schema.get("properties", {})
    arguments = {
        name: SAMPLES[kind] for name in properties if (kind := properties[name].get("type")) in SAMPLES
    }
    return ToolCall(name=tool.name, arguments=arguments, elicitation=Elicitation(action="accept"))


async def main(url):
    async with connect(endpoint(url), timeout=15, elicits=True) as toolbox:
        for call in calls(toolbox.server):
            print(call.name, (await toolbox.call(call)).text)
        if toolbox.server.tool("read_resource"):
            for resource in (await toolbox.call(ToolCall(name="list_resources"))).data["resources"]:
                await toolbox.call(ToolCall(name="read_resource", arguments={"uri": resource["uri"]}))


if __name__ == "__main__":
    # The suite's authorization servers consent at once, so a browser would only follow redirects.
    webbrowser.open = lambda url: httpx.get(url, follow_redirects=True, trust_env=False)
    try:
        anyio.run(main, sys.argv[-1])
    except EvalError as error:
        sys.exit(str(error))
