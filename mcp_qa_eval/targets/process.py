"""Runs a target's commands: a server on a free port, a seeding step, a build."""

import logging
import os
import random
import shlex
import shutil
import socket
import subprocess
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from anyio.streams.text import TextReceiveStream

from mcp_qa_eval.core.errors import CommandError, SetupError
from mcp_qa_eval.core.files import is_file, user_path
from mcp_qa_eval.core.process import child, last_lines, output_file, tail
from mcp_qa_eval.core.text import without_colours
from mcp_qa_eval.targets.spec import PORT

log = logging.getLogger(__name__)

# The system hands out ports from 32768 up, and could give ours away before a slow server listens on it.
_PORTS = range(20000, 30000)
_fixed_ports: set[int] = set()


def split_command(command: str | Sequence[str], folder: Path | None) -> tuple[str, ...]:
    if not isinstance(command, str):
        return tuple(command)
    if is_file(Path(folder or "", user_path(command))) or shutil.which(command):
        return (command,)
    # A line copied from a web page may have no-break spaces.
    command = command.replace("\xa0", " ")
    try:
        words = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError:
        raise SetupError("The command has a quote that is never closed. Close it, or escape it.") from None
    if not words:
        raise SetupError('The command is empty. Give a program, as in -c "python server.py".')
    return tuple(words)


@dataclass(frozen=True)
class Running:
    origin: str
    exit_status: Callable[[], Awaitable[int | None]] | None = None
    output: Callable[[], Awaitable[str]] | None = None
    container: str | None = None


async def output_of(
    what: str,
    words: Sequence[str],
    folder: Path | None,
    env: Mapping[str, str] = os.environ,
    *,
    hide_stdout: bool = False,
) -> str:
    """Run it to its end, and return the end of what it printed."""
    async with output_file() as stdout, output_file() as stderr:
        async with child(words, folder, env, stdout=stdout, stderr=stderr) as process:
            status = await process.wait()
        if status:
            printed = ("" if hide_stdout else tail(stdout)) + tail(stderr)
            raise CommandError(f"{what} failed with status {status}.", last_lines(printed))
        return tail(stdout)


async def run_with_progress(what: str, words: Sequence[str], stdin: str = "", *, quiet: bool = False) -> None:
    printed = pending = ""
    with tempfile.TemporaryFile() as source:
        source.write(stdin.encode())
        source.seek(0)
        async with child(words, None, os.environ, stdin=source, stdout=subprocess.PIPE) as process:
            assert process.stdout
            async for text in TextReceiveStream(process.stdout, errors="replace"):
                printed = (printed + text)[-(2**16) :]
                *lines, pending = (pending[-(2**16) :] + text).split("\n")
                for line in filter(str.strip, () if quiet else lines):
                    log.info("  %s", without_colours(line).rstrip())
            status = await process.wait()
    if status:
        raise CommandError(f"{what} failed with status {status}.", last_lines(printed))


@contextmanager
def free_port() -> Iterator[int]:
    """Kept from every other run by holding its number for UDP, which leaves it to the server for TCP."""
    for port in random.sample(_PORTS, len(_PORTS)):
        with socket.socket(type=socket.SOCK_DGRAM) as claim:
            try:
                claim.bind(("127.0.0.1", port))
                with socket.socket() as probe:
                    probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            yield port
            return
    raise SetupError(f"No port from {_PORTS[0]} to {_PORTS[-1]} is free. Give the target a fixed `port`.")


@contextmanager
def _fixed_port(port: int) -> Iterator[int]:
    with socket.socket() as probe:
        if port in _fixed_ports or probe.connect_ex(("127.0.0.1", port)) == 0:
            raise SetupError(f"Port {port} is in use. Stop what is on it, or write {PORT} for a free one.")
    _fixed_ports.add(port)
    try:
        yield port
    finally:
        _fixed_ports.remove(port)


@asynccontextmanager
async def serve_command(
    words: Sequence[str], folder: Path | None, env: Mapping[str, str], fixed_port: int | None
) -> AsyncIterator[Running]:
    with _fixed_port(fixed_port) if fixed_port else free_port() as port:
        words = [word.replace(PORT, str(port)) for word in words]
        env = {"PYTHONUNBUFFERED": "1"} | {name: text.replace(PORT, str(port)) for name, text in env.items()}
        async with output_file() as output, child(words, folder, env, stdout=output) as process:

            async def exit_status() -> int | None:
                return process.returncode

            async def printed() -> str:
                return tail(output)

            yield Running(f"http://127.0.0.1:{port}", exit_status, printed)
