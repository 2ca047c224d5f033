"""How `run` and `report` hand over a Summary."""

import sys
from collections.abc import Sequence
from pathlib import Path

from mcp_qa_eval.analysis import Summary
from mcp_qa_eval.cli.output import print_error, stdout
from mcp_qa_eval.reports import print_summary, summary_json_lines, write_report


def deliver(summary: Summary, *, as_json: bool, outputs: Sequence[Path]) -> None:
    stopped = summary.run.stopped if summary.verdict == "incomplete" else None
    nothing_ran = stopped and summary.totals.missing == summary.totals.planned
    if stopped and (as_json or nothing_ran):
        print_error(stopped)
    try:
        if as_json:
            sys.stdout.writelines(summary_json_lines(summary))
        elif not nothing_ran:
            print_summary(summary, stdout)
    finally:  # A closed pipe must not cost the files.
        for path in outputs:
            write_report(summary, path)
