"""Child processes, started with no shell, that end with their block or when we are killed."""

import contextlib
import logging
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import IO

import anyio
from anyio.abc import Process
from anyio.streams.text import TextReceiveStream

from mcp_qa_eval.core import secrets
from mcp_qa_eval.core.errors import CommandError, SetupError
from mcp_qa_eval.core.files import is_file, user_path
from mcp_qa_eval.core.text import printable
from mcp_qa_eval.targets.spec import PORT

log = logging.getLogger(__name__)

_GRACE_SECONDS = 2
# Its input is a pipe that only we hold open, so `read` returns when we die, however we die.
_GUARD = 'read _; kill -s KILL -- "-$0"'
_reserved_ports: set[int] = set()

Stream = IO[bytes] | int

LOG_LINES = 2000
_LINES_SHOWN = 20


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


def find_program(program: str, folder: Path | None, env: Mapping[str, str]) -> str:
    """The program's path, not resolved: a virtual environment's Python works only through its link."""
    has_folder = os.sep in program or "/" in program
    beside = Path(folder or "").absolute() / user_path(program)
    found = shutil.which(beside if has_folder else program, path=env.get("PATH")) or shutil.which(beside)
    if found:
        return str(found)
    if is_file(beside):
        raise SetupError(f'{program} is not executable. Name its interpreter too, as in "python {program}".')
    raise SetupError(f"Cannot find the command {program}. Install it, or give its whole path.")


@dataclass(frozen=True)
class Running:
    origin: str
    exit_status: Callable[[], Awaitable[int | None]] | None = None
    output: Callable[[], Awaitable[str]] | None = None
    container: str | None = None


@asynccontextmanager
async def child(
    words: Sequence[str],
    folder: Path | None,
    env: Mapping[str, str],
    *,
    stdin: Stream = subprocess.DEVNULL,
    stdout: Stream,
    stderr: Stream = subprocess.STDOUT,
) -> AsyncIterator[Process]:
    """Run it in a process group of its own, and end the whole group afterwards."""
    command = [find_program(words[0], folder, env), *words[1:]]
    process = guard = None
    try:
        with anyio.CancelScope(shield=True):
            try:
                process = await anyio.open_process(
                    command,
                    cwd=folder,
                    env={**os.environ, **env},
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                )
            except OSError as error:
                raise SetupError(f"Cannot run {words[0]}: {error.strerror}. Check the command.") from error
            if sys.platform != "win32":
                guard = await anyio.open_process(
                    ["/bin/sh", "-c", _GUARD, str(process.pid)],
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
        assert process
        yield process
    finally:
        with anyio.CancelScope(shield=True):
            if process:
                await _end(process)
            if guard:
                guard.kill()
                await guard.aclose()


async def _end(process: Process) -> None:
    if sys.platform == "win32":
        await anyio.run_process(["taskkill", "/T", "/F", "/PID", str(process.pid)], check=False)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGTERM)
            with anyio.move_on_after(_GRACE_SECONDS):
                await process.wait()
            os.killpg(process.pid, signal.SIGKILL)
    await process.aclose()


def _tail(file: IO[bytes], most: int = 2**24) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - most, 0))
    return file.read().decode(errors="replace")


async def output_of(
    what: str,
    words: Sequence[str],
    folder: Path | None,
    env: Mapping[str, str] = {},
    *,
    hide_stdout: bool = False,
) -> str:
    """Run it to its end. A file, not a pipe, takes the output, which a grandchild could hold open."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        async with child(words, folder, env, stdout=stdout, stderr=stderr) as process:
            status = await process.wait()
        if status:
            printed = ("" if hide_stdout else _tail(stdout)) + _tail(stderr)
            raise CommandError(f"{what} failed with status {status}.", last_lines(printed))
        return _tail(stdout)


async def run_with_progress(what: str, words: Sequence[str], stdin: str = "", *, quiet: bool = False) -> None:
    printed = pending = ""
    with tempfile.TemporaryFile() as source:
        source.write(stdin.encode())
        source.seek(0)
        async with child(words, None, {}, stdin=source, stdout=subprocess.PIPE) as process:
            assert process.stdout
            async for text in TextReceiveStream(process.stdout, errors="replace"):
                printed = (printed + text)[-(2**16) :]
                *lines, pending = (pending + text).split("\n")
                for line in filter(str.strip, () if quiet else lines):
                    log.info("  %s", line.rstrip())
            status = await process.wait()
    if status:
        raise CommandError(f"{what} failed with status {status}.", last_lines(printed))


@contextmanager
def reserve_port(fixed: int | None) -> Iterator[int]:
    """The system may offer a port again before the server that we gave it to listens, so we keep a list."""
    port = fixed
    if fixed:
        with socket.socket() as probe:
            if fixed in _reserved_ports or probe.connect_ex(("127.0.0.1", fixed)) == 0:
                raise SetupError(
                    f"Port {fixed} is in use. Stop what is on it, or write {PORT} for a free one."
                )
    while not port or port in _reserved_ports:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
    _reserved_ports.add(port)
    try:
        yield port
    finally:
        _reserved_ports.remove(port)


@asynccontextmanager
async def serve_command(
    words: Sequence[str], folder: Path | None, env: Mapping[str, str], fixed_port: int | None
) -> AsyncIterator[Running]:
    with reserve_port(fixed_port) as port, tempfile.TemporaryFile("a+b") as output:
        words = [word.replace(PORT, str(port)) for word in words]
        env = {"PYTHONUNBUFFERED": "1"} | {name: text.replace(PORT, str(port)) for name, text in env.items()}
        async with child(words, folder, env, stdout=output) as process:

            async def exit_status() -> int | None:
                return process.returncode

            async def printed() -> str:
                return _tail(output, 2**20)

            yield Running(f"http://127.0.0.1:{port}", exit_status, printed)


def last_lines(output: str) -> list[str]:
    """Repeated lines are shown once, or our own health checks would fill the list."""
    lines = printable(secrets.redact(output)).strip().splitlines()[-LOG_LINES:]
    shown = []
    for _, run in groupby(lines, lambda line: re.sub(r"[\d.]+", "", line)):
        *alike, last = run
        shown += [*alike, last] if len(alike) < 3 else [f"({len(alike)} lines like the next)", last]
    return [line[:500] for line in shown[-_LINES_SHOWN:]]
