"""The stdio transport. The SDK's own reads a line of any length, and leaves a server's children running."""

import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import IO, Any

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream
from anyio.streams.buffered import BufferedByteReceiveStream
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from mcp_qa_eval.client.faults import CURRENT, MAX_MESSAGE_BYTES, quote, too_large
from mcp_qa_eval.client.parsing import mended
from mcp_qa_eval.client.session import Route
from mcp_qa_eval.core.endpoint import StdioEndpoint, Workarounds
from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.process import child, empty, last_lines, let_exit, output_file, tail

_GONE = (anyio.IncompleteRead, anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)


@asynccontextmanager
async def stdio_route(endpoint: StdioEndpoint) -> AsyncIterator[Route]:
    """The child's stderr is kept off the terminal, and at hand for messages."""
    command = quote(endpoint.command)
    if endpoint.cwd and not endpoint.cwd.is_dir():
        raise SetupError(f"Cannot start {command} in {endpoint.cwd}, which is not a folder. Check the path.")
    async with output_file() as stderr:
        yield Route(
            f"The server `{command}`",
            partial(_transport, endpoint, stderr),
            one_stream=True,
            workarounds=endpoint.workarounds,
            stderr_tail=lambda: last_lines(tail(stderr)),
        )


@asynccontextmanager
async def _transport(endpoint: StdioEndpoint, stderr: IO[bytes]) -> AsyncIterator[Any]:
    words, env = [endpoint.command, *endpoint.args], get_default_environment() | endpoint.env
    empty(stderr)  # Or a restart would show the same complaint twice.
    received, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, unsent = anyio.create_memory_object_stream[SessionMessage]()
    with received, incoming, outgoing, unsent:
        async with (
            child(
                words, endpoint.cwd, env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr
            ) as process,
            anyio.create_task_group() as pipes,
        ):
            assert process.stdin
            assert process.stdout
            pipes.start_soon(_read, process.stdout, received, endpoint.workarounds)
            pipes.start_soon(_write, unsent, process.stdin, received)
            try:
                yield incoming, outgoing
            finally:
                pipes.cancel_scope.cancel()
                # The protocol's way to stop a server: close its input, and wait before any signal.
                with anyio.CancelScope(shield=True), suppress(*_GONE):
                    await process.stdin.aclose()
                await let_exit(process)


async def _read(
    stdout: ByteReceiveStream, received: MemoryObjectSendStream[SessionMessage], workarounds: Workarounds
) -> None:
    lines = BufferedByteReceiveStream(stdout)
    with received, suppress(*_GONE):
        while True:
            try:
                line = await lines.receive_until(b"\n", MAX_MESSAGE_BYTES)
            except anyio.DelimiterNotFound:
                CURRENT.get().abandon(too_large())
                return
            try:
                message = jsonrpc_message_adapter.validate_json(mended(line, workarounds), by_name=False)
            except ValueError:
                if line.strip() and "stdout" not in workarounds:  # A banner, or a line of its log.
                    workarounds["stdout"] = quote(line.decode(errors="replace"), 80)
                continue
            await received.send(SessionMessage(message))


async def _write(
    unsent: MemoryObjectReceiveStream[SessionMessage],
    stdin: ByteSendStream,
    received: MemoryObjectSendStream[SessionMessage],
) -> None:
    try:
        async for each in unsent:
            await stdin.send(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
    except _GONE:
        received.close()  # Or a request would wait for an answer that can't come.
