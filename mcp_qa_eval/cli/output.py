"""Results go to stdout; progress, notes and errors to stderr."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.text import Text

from mcp_qa_eval.core.secrets import redact
from mcp_qa_eval.core.text import printable

# Each finds its stream when it prints, so a live progress bar can reroute stderr around itself.
stdout = Console(highlight=False, markup=False, emoji=False)
stderr = Console(stderr=True, highlight=False, markup=False, emoji=False)


def print_json(document: Any) -> None:
    json.dump(document, sys.stdout, indent=2 if sys.stdout.isatty() else None)
    sys.stdout.write("\n")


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
