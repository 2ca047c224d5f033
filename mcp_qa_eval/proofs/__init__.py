"""Checks pinned answers against the live server, with no model: by a proof, or by a lock."""

from mcp_qa_eval.proofs.derivation import derive
from mcp_qa_eval.proofs.locks.drift import result_difference
from mcp_qa_eval.proofs.locks.lockfile import Lock, load_lock, lock_path
from mcp_qa_eval.proofs.locks.pinning import pin
from mcp_qa_eval.proofs.verification import verify

__all__ = ["Lock", "derive", "load_lock", "lock_path", "pin", "result_difference", "verify"]
