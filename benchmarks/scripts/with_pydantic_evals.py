"""The job in pydantic-evals, with one agent and one MCP connection for all cases."""

import asyncio
import json
import sys
from pathlib import Path

from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected

JOB = json.loads(Path(sys.argv[1]).read_text())


async def main():
    agent = Agent(
        f"anthropic:{JOB['model']}",
        instructions=JOB["system"],
        toolsets=[MCPToolset(JOB["url"])],
        model_settings={"max_tokens": 4096},
    )
    cases = [
        Case(inputs=question, expected_output=f"<response>{answer}</response>")
        for question, answer in JOB["answers"].items()
    ]
    dataset = Dataset(name="records", cases=cases, evaluators=[EqualsExpected()])

    async def ask(question):
        return (await agent.run(question)).output

    async with agent:
        report = await dataset.evaluate(ask, max_concurrency=JOB["concurrency"], progress=False)
    print(json.dumps([case.output for case in report.cases if case.assertions["EqualsExpected"].value]))


asyncio.run(main())
