"""Where we may write. An output replaces only an empty file, or an earlier output of its own kind."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from mcp_qa_eval.core.errors import SetupError

_OPENING_BYTES = 64 * 1024


def check_output(path: Path, kind: str, opening: str) -> None:
    """Refuse a path before the work is done. A file of this `kind` begins with the regex `opening`."""
    real = Path(os.path.realpath(path))
    try:
        fault = _fault(real, kind, opening)
    except OSError as error:
        fault = error.strerror
    if fault:
        raise SetupError(f"Cannot write the {kind} {path}: {fault}. Choose another place.")


def _fault(path: Path, kind: str, opening: str) -> str | None:
    if path.exists() and not path.is_file():
        return "it is not an ordinary file"
    if path.exists() and not (opens_with(path, opening) or opens_with(path, r"\Z")):
        return f"it holds something other than a {kind} of ours, which would be lost"
    if path.suffix == ".lock" and kind != "lock":
        return "that name is a lock's"
    folder = next(parent for parent in path.parents if parent.exists())
    if not folder.is_dir():
        return f"{folder} is not a folder"
    with TemporaryFile(dir=folder):
        return None


def opens_with(path: Path, opening: str) -> bool:
    with path.open("rb") as file:
        start = file.read(_OPENING_BYTES).decode("utf-8-sig", errors="replace")
    return re.match(opening, start.lstrip(), re.DOTALL) is not None


def check_apart(path: Path | None, others: Iterable[Path]) -> None:
    if path and os.path.realpath(path) in map(os.path.realpath, others):
        raise SetupError(f"{path} is named for two outputs, and one would replace the other. Rename one.")


@contextmanager
def one_writer(path: Path, *, wait: bool) -> Iterator[None]:
    """Hold a hidden file beside `path` locked. Without `wait`, raises `TimeoutError` if another does."""
    from filelock import FileLock

    real = path.resolve()
    beside = real.with_name(f".{real.name}.lock")
    with FileLock(beside, blocking=wait):
        try:
            yield
        finally:
            with suppress(OSError):
                beside.unlink()
