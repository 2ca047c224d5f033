from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mcp_qa_eval.cli.options import AsJson, Outputs, with_settings

if TYPE_CHECKING:
    from mcp_qa_eval.config.settings import Settings


@with_settings("match", "config", "Gate")
def report(
    settings: "Settings",
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="RUN...", help="A run log, or the logs of all its shards. Default: last."),
    ] = None,
    question: Annotated[
        str | None, typer.Option(metavar="ID", help="Print this question's transcripts.")
    ] = None,
    as_recorded: Annotated[
        bool, typer.Option("--as-recorded", help="Don't regrade by today's question files.")
    ] = False,
    save_baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the run as a small baseline, fit to commit.")
    ] = None,
    as_json: AsJson = False,
    outputs: Outputs = None,
) -> None:
    """Show a saved run, regraded where its answers or matchers have changed."""
    from mcp_qa_eval.analysis.gates import make_baseline, write_baseline
    from mcp_qa_eval.analysis.summary import summarise
    from mcp_qa_eval.cli.output import say, stdout
    from mcp_qa_eval.cli.results import deliver
    from mcp_qa_eval.commands.report import gate_from, open_run, revise
    from mcp_qa_eval.core.errors import SetupError
    from mcp_qa_eval.reports.files import check_report_path
    from mcp_qa_eval.reports.terminal import print_transcript

    if question and (as_json or outputs):
        raise SetupError(
            "--question prints to the terminal. For transcripts in a file, use -o report.html alone."
        )
    for path in outputs or ():
        check_report_path(path)
    run = revise(
        open_run(runs or ["last"]), match=settings.match, gate=gate_from(settings), reread=not as_recorded
    )
    summary = summarise(run)
    if save_baseline:
        write_baseline(make_baseline(run), save_baseline)
        say(f"Saved the baseline as {save_baseline}.")
    if question:
        print_transcript(summary, question, stdout)
    else:
        deliver(summary, as_json=as_json, outputs=outputs or ())
    raise typer.Exit(summary.exit_status)
