"""Checks pinned answers against the live server, with no model: by a proof, or by a lock."""

from mcp_qa_eval.proofs.derivation import derive
from mcp_qa_eval.proofs.verification import verify

__all__ = ["derive", "verify"]
