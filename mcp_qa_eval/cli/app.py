"""The table of commands, and the one place where an error becomes a message and an exit status."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from glob import glob
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperGroup

from mcp_qa_eval import __version__
from mcp_qa_eval.cli import author, check, measure, start
from mcp_qa_eval.cli.console import print_error, require_stdout, say, showing_notes
from mcp_qa_eval.cli.many_values import ManyValuesCommand
from mcp_qa_eval.cli.options import PlainHelp
from mcp_qa_eval.core.errors import EvalError, ExitStatus
from mcp_qa_eval.core.files import explaining_paths, user_path

PROGRAM = "mcp-qa-eval"

# Each command imports its work inside its function, so that help and the light commands start quickly.
COMMANDS: dict[str, tuple[Callable[..., None], ...]] = {
    "Measure": (measure.run, measure.verify, measure.report, measure.compare),
    "Have an agent write": (author.draft, author.prove, author.improve),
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


def _expand_globs(names: Iterable[str]) -> list[str]:
    """Windows shells leave this to the program. typer's way would expand every option's value too."""
    expanded = []
    for name in names:
        matches = [] if os.path.lexists(name) else glob(str(user_path(name)), recursive=True)  # noqa: PTH207
        expanded += sorted(matches) or [name]
    return expanded


class _Command(ManyValuesCommand):
    def invoke(self, ctx: Any) -> None:
        try:
            with showing_notes(), explaining_paths():
                for param in self.params:
                    if isinstance(param, TyperArgument) and param.nargs == -1:
                        ctx.params[param.name] = _expand_globs(ctx.params[param.name] or ())
                if ctx.params.get("as_json"):
                    require_stdout()
                super().invoke(ctx)
        except EvalError as error:
            print_error(str(error))
            raise typer.Exit(error.status) from None
        except KeyboardInterrupt:
            say("Interrupted.")
            raise typer.Exit(ExitStatus.INTERRUPTED) from None
        except (EOFError, BrokenPipeError) as error:  # typer would turn these crashes into status 1.
            raise RuntimeError(error) from error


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
        os._exit(done.code if isinstance(done.code, int) else ExitStatus.UNMEASURED)
