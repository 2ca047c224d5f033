"""Decides whether a pinned answer is still true."""

from mcp_qa_eval.checks import match_answer
from mcp_qa_eval.core.case import Match
from mcp_qa_eval.core.proof import Derivation, Verification
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Toolbox
from mcp_qa_eval.proofs.derivation import derive


async def verify(question: Question, toolbox: Toolbox, *, match: Match, lock: None = None) -> Verification:
    if question.proof is None:
        return Verification(status="unproven", reason="it has no proof and no lock")
    return _by_proof(question, await derive(question.proof, toolbox), question.match or match)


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
