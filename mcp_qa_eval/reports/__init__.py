"""Draws a Summary or a Comparison. Nothing here derives a verdict."""

from mcp_qa_eval.reports.files import check_report_path, write_comparison, write_report
from mcp_qa_eval.reports.json_report import comparison_json, summary_json, summary_json_lines
from mcp_qa_eval.reports.markdown import comparison_markdown, summary_markdown
from mcp_qa_eval.reports.terminal import print_comparison, print_summary
from mcp_qa_eval.reports.transcript import print_transcript

__all__ = [
    "check_report_path",
    "comparison_json",
    "comparison_markdown",
    "print_comparison",
    "print_summary",
    "print_transcript",
    "summary_json",
    "summary_json_lines",
    "summary_markdown",
    "write_comparison",
    "write_report",
]
