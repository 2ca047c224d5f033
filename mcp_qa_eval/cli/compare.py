from pathlib import Path
from typing import Annotated

import typer

from mcp_qa_eval.analysis.comparison import compare as compare_runs
from mcp_qa_eval.cli.options import AsJson


def compare(
    first: Annotated[
        str, typer.Argument(metavar="FIRST", help="A run log, a folder of shards' logs, or last.")
    ],
    second: Annotated[str, typer.Argument(metavar="SECOND", help="The run after your change.")],
    as_json: AsJson = False,
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write it as .md, .html or .json too.",
            rich_help_panel="Output",
        ),
    ] = None,
) -> None:
    """Test whether two runs really differ, and show what changed."""
    from mcp_qa_eval.cli.output import print_json, stdout
    from mcp_qa_eval.commands.report import open_run
    from mcp_qa_eval.reports.files import write_comparison
    from mcp_qa_eval.reports.json_report import comparison_json
    from mcp_qa_eval.reports.terminal import print_comparison

    comparison = compare_runs(open_run([first]), open_run([second]))
    for path in outputs or ():
        write_comparison(comparison, path)
    if as_json:
        print_json(comparison_json(comparison))
    else:
        print_comparison(comparison, stdout)
