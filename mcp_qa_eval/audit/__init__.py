"""Asks whether a question file is a good eval."""

from mcp_qa_eval.audit.findings import Audit, Finding, Note, Outage, Skipped
from mcp_qa_eval.audit.guessing import audit_guessing
from mcp_qa_eval.audit.live import LIVE_RULES, audit_server
from mcp_qa_eval.audit.wording import audit_wording

__all__ = [
    "LIVE_RULES",
    "Audit",
    "Finding",
    "Note",
    "Outage",
    "Skipped",
    "audit_guessing",
    "audit_server",
    "audit_wording",
]
