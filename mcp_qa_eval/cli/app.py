"""The table of commands, and the one place where an error becomes a message and an exit status."""

import io
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from mcp_qa_eval import __version__
from mcp_qa_eval.cli.many_values import ManyValuesCommand
from mcp_qa_eval.cli.options import PlainHelp
from mcp_qa_eval.core.errors import EvalError
from mcp_qa_eval.core.files import explaining_paths

PROGRAM = "mcp-qa-eval"

# Each is the function of that name in the module of that name. A module keeps its slow imports inside
# its function, so that help is quick.
COMMANDS = {
    "Measure": ("run", "verify", "report", "compare"),
    "Check the questions": ("validate", "audit"),
    "Check the server": ("tools", "call", "lint", "gate"),
    "Check transcripts and judges": ("score", "calibrate"),
    "Set up": ("init", "demo", "serve"),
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
        from mcp_qa_eval.cli.output import print_error, showing_notes

        try:
            with showing_notes(), explaining_paths():
                super().invoke(ctx)
        except EvalError as error:
            print_error(str(error))
            raise typer.Exit(error.status) from None


class _Group(PlainHelp, TyperGroup):
    pass


def build_app(only: str | None = None) -> typer.Typer:
    """With every command, or, when `only` names one, with that one."""
    app = typer.Typer(
        name=PROGRAM,
        cls=_Group,
        callback=_root,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    panels = {name: panel for panel, names in COMMANDS.items() for name in names}
    for name in [only] if only in panels and only else panels:
        function = getattr(import_module(f"mcp_qa_eval.cli.{name}"), name)
        app.command(name, cls=_Command, rich_help_panel=panels[name])(function)
    return app


def invoke(args: Sequence[str]) -> None:
    build_app(only=next(iter(args), None))(args, prog_name=PROGRAM)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    invoke(sys.argv[1:])
