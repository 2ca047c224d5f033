from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mcp_qa_eval.cli.options import SERVER, AsJson, with_settings

if TYPE_CHECKING:
    from mcp_qa_eval.config.settings import Settings


@with_settings(*SERVER)
def lint(
    settings: "Settings",
    folder: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FOLDER]", help="Check these skills instead of a server.", show_default=False
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check a server's tool contract and protocol, or a folder of skills."""
    from mcp_qa_eval.cli.interrupts import complete
    from mcp_qa_eval.cli.output import print_error, print_json, stdout
    from mcp_qa_eval.cli.views.lint import print_lint
    from mcp_qa_eval.commands.lint import lint_server, lint_skills

    report = complete(lint_server(settings)) if folder is None else lint_skills(folder, settings)
    if as_json:
        print_json(report.document())
    elif report.measured:
        print_lint(report, stdout)
    if report.outage:
        print_error(report.outage)
    raise typer.Exit(report.exit_status)
