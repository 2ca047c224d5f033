"""Verdicts on a trial."""

from mcp_qa_eval.checks.grading import grade, regrade_answer
from mcp_qa_eval.checks.matchers import match_answer

__all__ = ["grade", "match_answer", "regrade_answer"]
