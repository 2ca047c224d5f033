"""File locks, which the system drops when their holder dies, however it dies."""

import os
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO

import anyio


def state_folder() -> Path:
    """Under the home folder where that can be written, since containers outlast a reboot and /tmp may not."""
    with suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "mcp-qa-eval")
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder.absolute()
    return Path(tempfile.gettempdir())


def try_lock(file: IO[bytes]) -> bool:
    """Lock it until it is closed. False if another holds it, in this process or any other."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


@asynccontextmanager
async def exclusive(name: str) -> AsyncIterator[None]:
    with (state_folder() / f"mcp-qa-eval-{name}.lock").open("ab") as file:
        while not try_lock(file):
            await anyio.sleep(0.1)
        yield
