"""Results go to stdout; progress, notes and errors to stderr."""

import json
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from rich.console import Console
from rich.text import Text

from mcp_qa_eval.core.errors import OutageError
from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import printable


@contextmanager
def _writing_to(stream: IO[str]) -> Iterator[None]:
    """A reader that has left, as `head` does, changes neither the work nor its exit status."""
    try:
        yield
    except OSError as error:
        # Python flushes the stream again on exit, and would then exit with status 120.
        with suppress(OSError), Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            raise OutageError(f"Cannot write to stdout: {error.strerror}. Send it elsewhere.") from error


class _Console(Console):
    def print(self, *objects: Any, **options: Any) -> None:
        with _writing_to(self.file):
            super().print(*objects, **options)

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


# Each finds its stream when it prints, so a live progress bar can reroute stderr around itself.
stdout = _Console(highlight=False, markup=False, emoji=False)
stderr = _Console(stderr=True, highlight=False, markup=False, emoji=False)


def print_verbatim(pieces: Iterable[str]) -> None:
    with _writing_to(sys.stdout):
        sys.stdout.writelines(pieces)
        sys.stdout.flush()


def print_json(document: Any) -> None:
    print_verbatim([json.dumps(document, indent=2 if sys.stdout.isatty() else None), "\n"])


def say(text: str, *, label: str = "", style: str = "", console: Console = stderr) -> None:
    """Print text that may be someone else's. It is not wrapped, so that it can be copied and searched."""
    for line in printable(redact(text)).split("\n"):
        console.print(Text.assemble((label, style), without_ci_commands(line)), soft_wrap=True)
        label = " " * len(label)


def without_ci_commands(line: str) -> str:
    """CI runners obey `##[` anywhere in a log, and `::` at the start of a line."""
    line = line.replace("##[", "##\\[")
    return line.replace("::", "\\::", 1) if line.lstrip().startswith("::") else line


def print_error(message: str) -> None:
    say(message, label="Error: ", style="bold red")


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR:
            print_error(record.getMessage())
        else:
            say(
                record.getMessage(),
                label="Warning: " if record.levelno >= logging.WARNING else "",
                style="yellow",
            )


@contextmanager
def showing_notes() -> Iterator[None]:
    """Print our own log. The libraries' is dropped: it repeats our errors, with tracebacks and addresses."""
    ours, notes, silence = logging.getLogger("mcp_qa_eval"), _Notes(), logging.NullHandler()
    ours.setLevel(logging.INFO)
    ours.addHandler(notes)
    logging.root.addHandler(silence)
    try:
        yield
    finally:
        ours.removeHandler(notes)
        logging.root.removeHandler(silence)
