"""The least that does the job on the two SDKs: one client of each, and no log, check or report."""

import asyncio
import json
import sys
from pathlib import Path

import anthropic
import mcp

JOB = json.loads(Path(sys.argv[1]).read_text())


async def main():
    async with anthropic.AsyncAnthropic() as model, mcp.Client(JOB["url"]) as server:
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}
            for tool in (await server.list_tools()).tools
        ]
        room = asyncio.Semaphore(JOB["concurrency"] or len(JOB["answers"]))

        async def call(use):
            result = await server.call_tool(use.name, use.input)
            return {"type": "tool_result", "tool_use_id": use.id, "content": result.content[0].text}

        async def ask(question):
            messages = [{"role": "user", "content": question}]
            async with room:
                while True:
                    reply = await model.messages.create(
                        model=JOB["model"],
                        max_tokens=4096,
                        system=JOB["system"],
                        tools=tools,
                        messages=messages,
                    )
                    if reply.stop_reason != "tool_use":
                        return reply.content[0].text
                    results = [await call(block) for block in reply.content if block.type == "tool_use"]
                    messages += [reply.to_param(), {"role": "user", "content": results}]

        replies = await asyncio.gather(*map(ask, JOB["answers"]))
    answers = JOB["answers"].values()
    print(json.dumps([reply for reply, answer in zip(replies, answers, strict=True) if answer in reply]))


asyncio.run(main())
