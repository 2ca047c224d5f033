"""Decides whether a pinned answer is still true."""

from mcp_qa_eval.checks import match_answer
from mcp_qa_eval.core.case import Match
from mcp_qa_eval.core.proof import Derivation, Verification
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Toolbox
from mcp_qa_eval.proofs.derivation import derive
from mcp_qa_eval.proofs.locks.lockfile import Lock
from mcp_qa_eval.proofs.locks.replay import verify_by_lock


async def verify(
    question: Question, toolbox: Toolbox, *, match: Match, lock: Lock | None = None
) -> Verification:
    """A proof decides where there is one; a lock then only tells whether its evidence has changed."""
    match = question.match or match
    by_lock = await verify_by_lock(question, toolbox, lock, match) if lock else None
    if question.proof is None:
        return by_lock or Verification(status="unproven", reason="it has no proof and no lock")
    by_proof = _by_proof(question, await derive(question.proof, toolbox), match)
    return by_proof.but(changed=by_lock is not None and by_lock.changed)


def _by_proof(question: Question, derivation: Derivation, match: Match) -> Verification:
    stale = Verification(status="stale", by="proof", derived=derivation.value, exchanges=derivation.exchanges)
    if derivation.broken_premise is not None:
        return stale.but(reason=f"the premise no longer holds: {derivation.broken_premise}")
    if derivation.value is None:
        return stale.but(status="error", reason=derivation.error)
    if question.expected is None:
        return stale.but(status="unproven", reason="it has no pinned answer")
    verdict = match_answer(question.expected, derivation.value, match)
    if verdict.outcome == "pass":
        return stale.but(status="holds", exchanges=())
    if verdict.outcome == "error":
        return stale.but(status="error", reason=verdict.reason)
    note = f" ({verdict.reason})" if verdict.near_miss else ""
    return stale.but(reason=f'the proof now derives "{shorten(derivation.value)}"{note}')
