"""How `run` and `report` hand over a Summary."""

from collections.abc import Sequence
from pathlib import Path

from mcp_qa_eval.analysis.summary import Summary
from mcp_qa_eval.cli.output import print_error, print_verbatim, stdout
from mcp_qa_eval.core.run import Run
from mcp_qa_eval.reports.files import write_report
from mcp_qa_eval.reports.json_report import summary_json_lines
from mcp_qa_eval.reports.terminal import print_summary


def deliver(summary: Summary, *, as_json: bool, outputs: Sequence[Path]) -> None:
    stopped = summary.run.stopped if summary.verdict == "incomplete" else None
    nothing_ran = stopped and summary.totals.missing == summary.totals.planned
    if stopped and (as_json or nothing_ran):
        print_error(stopped)
    elif as_json and summary.totals.errors:
        print_error(_first_error(summary.run))
    try:
        if as_json:
            print_verbatim(summary_json_lines(summary))
        elif not nothing_ran:
            print_summary(summary, stdout)
    finally:  # A failed stdout must not cost the files.
        for path in outputs:
            write_report(summary, path)


def _first_error(run: Run) -> str:
    graded = next(graded for graded in run.trials() if graded.outcome == "error")
    reasons = (verdict.reason for verdict in graded.verdicts if verdict.outcome == "error")
    question = run.header.questions[graded.key.question]
    return f"Question {question.id} could not be measured: {graded.trial.detail or next(reasons, '')}"
