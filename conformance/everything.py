"""Checks our client against the reference server, server-everything, over each transport."""

import os
import subprocess
from contextlib import contextmanager

import anyio

from mcp_qa_eval.client import connect
from mcp_qa_eval.core.endpoint import HttpEndpoint, StdioEndpoint
from mcp_qa_eval.core.tools import Elicitation, ToolCall
from mcp_qa_eval.targets.process import free_port

COMMAND = "mcp-server-everything"
PATHS = {"streamableHttp": "/mcp", "sse": "/sse"}
TRANSPORTS = ("stdio", *PATHS)
CHECKS = {
    "text": ("echo", {"message": "héllo"}, lambda got: got.text == "Echo: héllo"),
    "numbers": ("get-sum", {"a": 2, "b": 3}, lambda got: "is 5" in got.text),
    "2 MB result": ("echo", {"message": "x" * 2**21}, lambda got: len(got.text) == 2**21 + len("Echo: ")),
    "structured": (
        "get-structured-content",
        {"location": "Chicago"},
        lambda got: "humidity" in got.structured,
    ),
    "image": ("get-tiny-image", {}, lambda got: [image.media_type for image in got.images] == ["image/png"]),
    "links": (
        "get-resource-links",
        {"count": 2},
        lambda got: got.text.count("[link to resource demo://") == 2,
    ),
    "embedded": ("get-resource-reference", {}, lambda got: "[resource demo://" in got.text),
    "delayed": (
        "trigger-long-running-operation",
        {"duration": 0.2, "steps": 2},
        lambda got: "completed" in got.text,
    ),
    "bad arguments": ("get-sum", {"a": "two"}, lambda got: got.is_error),
    "unknown tool": ("no-such-tool", {}, lambda got: got.is_error),
    "list resources": ("list_resources", {}, lambda got: got.data["resources"] and got.data["templates"]),
    "read resource": (
        "read_resource",
        {"uri": "demo://resource/dynamic/text/7"},
        lambda got: got.text.startswith("Resource 7"),
    ),
    "elicitation": ("trigger-elicitation-request", {}, lambda got: got.elicited and "Ada" in got.text),
}


@contextmanager
def started(transport):
    if transport == "stdio":
        yield StdioEndpoint(command=COMMAND, args=("stdio",))
        return
    # One of its tools returns its environment.
    env = {"PATH": os.environ["PATH"], "NODE_OPTIONS": os.environ["NODE_OPTIONS"]}
    with (
        free_port() as port,
        subprocess.Popen(
            [COMMAND, transport],
            env=env | {"PORT": str(port)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        ) as server,
    ):
        try:
            next(line for line in server.stderr if str(port).encode() in line)
            yield HttpEndpoint(url=f"http://127.0.0.1:{port}{PATHS[transport]}")
        finally:
            server.kill()


async def failed_checks(endpoint):
    answer = Elicitation(action="accept", content={"name": "Ada"})
    async with connect(endpoint, timeout=20, elicits=True) as toolbox:
        failed = list(toolbox.server.defects)
        for label, (name, arguments, holds) in CHECKS.items():
            result = await toolbox.call(ToolCall(name=name, arguments=arguments, elicitation=answer))
            if not holds(result):
                failed.append(f"{label}: {result.text[:200]}")
        return toolbox.server, failed


def check(transport):
    with started(transport) as endpoint:
        server, failed = anyio.run(failed_checks, endpoint)
    facts = (
        f"{server.protocol}, {sum(not tool.synthetic for tool in server.tools)} tools, {len(CHECKS)} checks"
    )
    print(
        f"{'FAIL' if failed else 'pass'}  server-everything over {transport} ({facts})",
        *failed,
        sep="\n      ",
    )
    return not failed
