"""Child processes, started with no shell, that end with their block or when we are killed."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import IO

import anyio
from anyio.abc import Process

from mcp_qa_eval.core.errors import SetupError
from mcp_qa_eval.core.files import is_file, user_path
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import printable, without_colours

GRACE_SECONDS = 2
"""How long a child has to exit by itself, once it is asked to."""
MAX_OUTPUT_BYTES = 64 * 2**20
LOG_LINES = 2000

_LINES_SHOWN = 20
# Its input is a pipe that only we hold open, so `read` returns when we die, however we die.
_GUARD = 'read _; kill -s KILL -- "-$0"'

Stream = IO[bytes] | int


def find_program(program: str, folder: Path | None, env: Mapping[str, str]) -> str:
    """The program's path, not resolved: a virtual environment's Python works only through its link."""
    has_folder = os.sep in program or "/" in program
    beside = Path(folder or "").absolute() / user_path(program)
    path = str(beside)  # On Windows, `which` takes no Path before Python 3.12.
    if found := shutil.which(path if has_folder else program, path=env.get("PATH")) or shutil.which(path):
        return found
    if is_file(beside):
        raise SetupError(f'{program} is not executable. Name its interpreter too, as in "python {program}".')
    raise SetupError(f"Cannot find the command {program}. Install it, or give its whole path.")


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
    """Run it in a process group of its own, and end the whole group afterwards. It gets only `env`."""
    command = [find_program(words[0], folder, env), *words[1:]]
    process = guard = None
    try:
        with anyio.CancelScope(shield=True):
            try:
                process = await anyio.open_process(
                    command,
                    cwd=folder,
                    env=env,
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
                    env={},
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
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGTERM)
            await let_exit(process)
            os.killpg(process.pid, signal.SIGKILL)
    await process.aclose()


async def end_marked(process: Process, variable: str, value: str) -> None:
    """End a child with what has left its process group: its descendants, and the heirs of this variable."""
    import psutil

    def end() -> None:
        found = []
        if process.returncode is None:
            with suppress(psutil.Error):
                found += [root := psutil.Process(process.pid), *root.children(recursive=True)]
        for each in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if each.create_time() >= since and each.environ().get(variable) == value:
                    found.append(each)
        for each in found:
            with suppress(psutil.Error):
                each.kill()

    since = psutil.Process().create_time()
    with anyio.CancelScope(shield=True):
        await anyio.to_thread.run_sync(end)


async def let_exit(process: Process) -> None:
    with anyio.move_on_after(GRACE_SECONDS, shield=True):
        await process.wait()


@asynccontextmanager
async def output_file() -> AsyncIterator[IO[bytes]]:
    """Takes a child's output, and is emptied when it grows too large. A grandchild could hold a pipe open."""

    async def trim() -> None:
        while True:
            await anyio.sleep(0.2)
            if os.fstat(file.fileno()).st_size > MAX_OUTPUT_BYTES:
                empty(file)

    with tempfile.TemporaryFile(buffering=0) as file:
        # Not in a task group, which would wrap the block's errors.
        trimming = asyncio.create_task(trim())
        try:
            yield file
        finally:
            trimming.cancel()


def empty(file: IO[bytes]) -> None:
    """The child shares our position in it, and would write on from there."""
    file.seek(0)
    file.truncate()


def tail(file: IO[bytes], most: int = 2**20) -> str:
    start = file.seek(max(file.seek(0, os.SEEK_END) - most, 0))
    text = file.read(most).decode(errors="replace")
    return text.partition("\n")[2] if start else text  # Half a line may hold half a secret.


def last_lines(output: str) -> list[str]:
    """Repeated lines are shown once, or our own health checks would fill the list."""
    lines = printable(redact(without_colours(output))).strip().splitlines()[-LOG_LINES:]
    shown = []
    for _, run in groupby(lines, lambda line: re.sub(r"[\d.]+", "", line)):
        *alike, last = run
        shown += [*alike, last] if len(alike) < 3 else [f"({len(alike)} lines like the next)", last]
    return [line[:500] for line in shown[-_LINES_SHOWN:]]
