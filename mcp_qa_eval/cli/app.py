"""The table of commands, and the one place where an error becomes a message and an exit status."""

import io
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from mcp_qa_eval import __version__
from mcp_qa_eval.cli import check, measure, start
from mcp_qa_eval.cli.console import print_error, require_stdout, say, showing_notes
from mcp_qa_eval.cli.many_values import ManyValuesCommand
from mcp_qa_eval.cli.options import PlainHelp
from mcp_qa_eval.core.errors import EvalError, ExitStatus
from mcp_qa_eval.core.files import explaining_paths

PROGRAM = "mcp-qa-eval"

# Each command imports its work inside its function, so that help and the light commands start quickly.
COMMANDS: dict[str, tuple[Callable[..., None], ...]] = {
    "Measure": (measure.run, measure.verify, measure.report, measure.compare),
    "Check the questions": (check.validate, check.audit),
    "Check the server": (check.tools, check.call, check.lint, check.gate),
    "Check transcripts and judges": (check.score, check.calibrate),
    "Set up": (start.init, start.demo, start.serve),
}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"{PROGRAM} {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find out whether a model can really use your MCP server, and what to fix.

    Try it on the bundled server: mcp-qa-eval run memos_eval.xml
    """


class _Command(ManyValuesCommand):
    def invoke(self, ctx: Any) -> None:

        try:
            with showing_notes(), explaining_paths():
                if ctx.params.get("as_json"):
                    require_stdout()
                super().invoke(ctx)
        except EvalError as error:
            print_error(str(error))
            raise typer.Exit(error.status) from None
        except KeyboardInterrupt:
            say("Interrupted.")
            raise typer.Exit(ExitStatus.INTERRUPTED) from None


class _Group(PlainHelp, TyperGroup):
    pass


def build_app(only: str | None = None) -> typer.Typer:
    """With every command, or just the one that `only` names: reading all their options is slow."""
    app = typer.Typer(
        name=PROGRAM,
        cls=_Group,
        callback=_root,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    panels = {command: panel for panel, commands in COMMANDS.items() for command in commands}
    for command in [each for each in panels if each.__name__ == only] or panels:
        app.command(cls=_Command, rich_help_panel=panels[command])(command)
    return app


def invoke(args: Sequence[str]) -> None:
    build_app(only=next(iter(args), None))(args, prog_name=PROGRAM)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        invoke(sys.argv[1:])
    except SystemExit as done:
        # Skip Python's teardown, which takes over a second with the SDKs loaded. All is closed by now.
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(OSError):
                stream.flush()
        os._exit(done.code if isinstance(done.code, int) else 1)
