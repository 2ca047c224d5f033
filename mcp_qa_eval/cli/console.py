"""Results go to stdout; progress, notes and errors to stderr."""

import errno
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NoReturn, TypeVar

import typer
from rich.console import Console

from mcp_qa_eval.core.errors import OutageError, SetupError
from mcp_qa_eval.core.outputs import check_apart
from mcp_qa_eval.reports.screen import CI_COMMAND, print_unwrapped
from mcp_qa_eval.results import Document, Result, json_text

AnyDocument = TypeVar("AnyDocument", bound=Document)
AnyResult = TypeVar("AnyResult", bound=Result)


@contextmanager
def _writing_to(stream: IO[str]) -> Iterator[None]:
    """A reader that has left, as `head` does, changes neither the work nor its exit status."""
    try:
        yield
    except OSError as error:
        # Python flushes the stream again on exit, and would then exit with status 120.
        with suppress(OSError), Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        reader_left = isinstance(error, BrokenPipeError) or error.errno == errno.EINVAL  # As Windows says it.
        if stream is sys.stdout and not reader_left:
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


def require_stdout() -> None:
    if sys.stdout is None:
        raise SetupError("The result goes to stdout, which is closed. Send it to a file or a pipe.")


def print_verbatim(pieces: Iterable[str]) -> None:
    require_stdout()
    with _writing_to(sys.stdout):
        sys.stdout.writelines(pieces)
        sys.stdout.flush()


def print_json(result: Document) -> None:
    pieces = json_text(result, indent=2 if sys.stdout.isatty() else None)
    print_verbatim(CI_COMMAND.sub(lambda found: "\\u0023" + found[0][1:], piece) for piece in pieces)


@contextmanager
def outage_as_json(as_json: bool) -> Iterator[None]:
    """For work that an outage leaves with no result: `--json` gives a document at status 3 too."""
    try:
        yield
    except OutageError as error:
        if as_json:
            from mcp_qa_eval.results.listings import NoResult

            print_json(NoResult(str(error)))
        raise


def say(text: str, *, label: str = "", style: str = "") -> None:
    print_unwrapped(stderr, text, label=label, style=style)


def print_error(message: str) -> None:
    say(message, label="Error: ", style="bold red")


def check_outputs(paths: Sequence[Path] | None, kind: type[Document], other: Path | None = None) -> None:
    """Before the work, so that a slip in a report's name costs nothing. `other` is one more output."""
    from mcp_qa_eval.reports.files import check_report_path

    check_apart(other, paths or ())
    for path in paths or ():
        check_report_path(path, kind)


def print_result(
    result: AnyDocument,
    draw: Callable[[AnyDocument, Console], None],
    as_json: bool,
    outputs: Sequence[Path] | None,
) -> None:
    try:
        if as_json:
            print_json(result)
        else:
            draw(result, stdout)
    finally:  # A failed stdout must not cost the files.
        for path in outputs or ():
            from mcp_qa_eval.reports.files import write_report

            write_report(result, path)


def exit_with(result: Result) -> NoReturn:
    for outage in result.outages:
        print_error(outage)
    raise typer.Exit(result.exit_status)


def show(
    result: AnyResult,
    draw: Callable[[AnyResult, Console], None],
    as_json: bool,
    outputs: Sequence[Path] | None = None,
) -> NoReturn:
    """How a command ends."""
    print_result(result, draw, as_json, outputs)
    exit_with(result)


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
