"""A user's command, as the words of a process. No shell is involved."""

import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from mcp_qa_eval.core.errors import SetupError


def split_command(command: str | Sequence[str], folder: Path | None) -> tuple[str, ...]:
    if not isinstance(command, str):
        return tuple(command)
    if os.path.isfile(Path(folder or "", os.path.expanduser(command))) or shutil.which(command):  # noqa: PTH111, PTH113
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
    path = os.path.expanduser(program)  # noqa: PTH111
    has_folder = os.sep in path or "/" in path
    beside = Path(folder or "").absolute() / path
    found = shutil.which(beside if has_folder else path, path=env.get("PATH")) or shutil.which(beside)
    if found:
        return str(found)
    if os.path.isfile(beside):  # noqa: PTH113
        raise SetupError(f'{program} is not executable. Name its interpreter too, as in "python {program}".')
    raise SetupError(f"Cannot find the command {program}. Install it, or give its whole path.")
