"""Verdicts on a trial."""

from mcp_qa_eval.checks.matchers import match_answer

__all__ = ["match_answer"]
