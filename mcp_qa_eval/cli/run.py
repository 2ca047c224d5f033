from typing import TYPE_CHECKING

import typer

from mcp_qa_eval.cli.options import FLAGS, AsJson, Files, Outputs, with_settings

if TYPE_CHECKING:
    from mcp_qa_eval.config.settings import Settings


@with_settings(*FLAGS)
def run(settings: "Settings", files: Files, as_json: AsJson = False, outputs: Outputs = None) -> None:
    """Start the target, have a model answer each question, grade and report.

    Give several models or targets to compare them in one go.
    """
    from mcp_qa_eval.cli.asking import TerminalApprover, someone_is_there
    from mcp_qa_eval.cli.interrupts import complete
    from mcp_qa_eval.cli.progress import LiveProgress
    from mcp_qa_eval.cli.results import deliver
    from mcp_qa_eval.commands.run import NotPinnedError, run_files
    from mcp_qa_eval.reports.files import check_report_path

    for path in outputs or ():
        check_report_path(path)
    may_ask = someone_is_there() and ("ask" in settings.defence or settings.each_defence)
    try:
        with LiveProgress(bar=not may_ask) as progress:
            ask_user = TerminalApprover() if may_ask else None
            summary = complete(run_files(files, settings, progress=progress, ask_user=ask_user))
    except NotPinnedError as error:
        deliver(error.summary, as_json=as_json, outputs=outputs or ())
        raise
    deliver(summary, as_json=as_json, outputs=outputs or ())
    raise typer.Exit(summary.exit_status)
