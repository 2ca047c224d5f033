"""Checks that need no model: a server's tool contract and protocol, and a folder of skills."""

from mcp_qa_eval.lint.options import LintOptions, read_options
from mcp_qa_eval.lint.report import Finding, LintReport, Skipped
from mcp_qa_eval.lint.rules import RULES
from mcp_qa_eval.lint.server import check_server
from mcp_qa_eval.lint.skills import check_skills

__all__ = [
    "RULES",
    "Finding",
    "LintOptions",
    "LintReport",
    "Skipped",
    "check_server",
    "check_skills",
    "read_options",
]
