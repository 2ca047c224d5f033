"""The job in Inspect, with no display, no live log and no streaming."""

import json
import sys
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.scorer import CORRECT, includes
from inspect_ai.solver import solver, system_message
from inspect_ai.tool import mcp_connection, mcp_server_http

JOB = json.loads(Path(sys.argv[1]).read_text())
SERVER = mcp_server_http(url=JOB["url"], timeout=60)


@solver
def tool_loop():
    async def solve(state, generate):
        # Otherwise each call would open a connection of its own.
        async with mcp_connection(SERVER):
            state.tools = await SERVER.tools()
            return await generate(state)

    return solve


[log] = inspect_ai.eval(
    inspect_ai.Task(
        dataset=[Sample(input=question, target=answer) for question, answer in JOB["answers"].items()],
        solver=[system_message(JOB["system"]), tool_loop()],
        scorer=includes(),
    ),
    model=f"anthropic/{JOB['model']}",
    model_args={"streaming": False},
    max_tokens=4096,
    max_connections=JOB["concurrency"],
    display="none",
    log_realtime=False,
    log_model_api=False,
    ctl_server=False,
)
# The reductions hold each score, which saves reading every sample back from the log.
print(json.dumps([score.answer for score in log.reductions[0].samples if score.value in (CORRECT, 1)]))
