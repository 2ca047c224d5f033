from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mcp_qa_eval.cli.options import SERVER, AsJson, with_settings

if TYPE_CHECKING:
    from mcp_qa_eval.config.settings import Settings


@with_settings(
    *SERVER, "Tools", "Model", "repeat", "concurrency", "budget", "log", "resume", "replay", "Gate"
)
def gate(
    settings: "Settings",
    as_json: AsJson = False,
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the checklist too: .md, .xml (JUnit) or .json. Repeatable.",
            rich_help_panel="Output",
        ),
    ] = None,
) -> None:
    """Run the config's layers in order, as one release gate: tests, lint, scripted cases, verify, model.

    It stops at the first that fails.
    """
    from mcp_qa_eval.cli.interrupts import complete
    from mcp_qa_eval.cli.output import print_json, stdout
    from mcp_qa_eval.cli.progress import LiveProgress
    from mcp_qa_eval.cli.views.gate import check_output, checklist_json, print_checklist, write_checklist
    from mcp_qa_eval.commands.gate import run_gate

    for path in outputs or ():
        check_output(path)
    # In lines, since two layers run trials and a bar is for one.
    checklist = complete(run_gate(settings, progress=LiveProgress(bar=False)))
    try:
        if as_json:
            print_json(checklist_json(checklist))
        else:
            print_checklist(checklist, stdout)
    finally:  # A closed pipe must not cost the files.
        for path in outputs or ():
            write_checklist(checklist, path)
    raise typer.Exit(checklist.exit_status)
