"""An agent of your own, on Claude's API. Run it with:

mcp-qa-eval run memos_eval.xml --agent-command "python examples/agent.py" -m claude-haiku-5-5
"""

import json
import os
import sys

import anthropic
import anyio
import httpx2
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client


async def use(server, call):
    try:
        result = await server.call_tool(call.name, call.input)
        text, failed = "\n".join(getattr(block, "text", "") for block in result.content), result.is_error
        text = text or json.dumps(result.structured_content)
    except MCPError as error:
        text, failed = error.message, True
    return {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": failed}


async def main():
    messages = [{"role": "user", "content": sys.stdin.read()}]
    headers = {"Authorization": f"Bearer {os.environ['EVAL_MCP_TOKEN']}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=300) as http,
        Client(streamable_http_client(os.environ["EVAL_MCP_URL"], http_client=http)) as server,
        anthropic.AsyncAnthropic() as api,
    ):
        tools = [
            {"name": tool.name, "description": tool.description or "", "input_schema": tool.input_schema}
            for tool in (await server.list_tools()).tools
        ]
        model = os.environ.get("EVAL_MODEL", "claude-haiku-5-5")
        for _ in range(20):
            reply = await api.messages.create(model=model, max_tokens=4000, tools=tools, messages=messages)
            calls = [block for block in reply.content if block.type == "tool_use"]
            if not calls:
                break
            messages.append({"role": "assistant", "content": reply.content})
            messages.append({"role": "user", "content": [await use(server, call) for call in calls]})
    print("".join(block.text for block in reply.content if block.type == "text"))


anyio.run(main)
