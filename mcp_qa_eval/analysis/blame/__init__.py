"""Gives a failed trial one cause, from evidence in its transcript, and the thing to change."""

from collections.abc import Callable

from mcp_qa_eval.analysis.blame import causes
from mcp_qa_eval.analysis.blame.choice import failed_intent
from mcp_qa_eval.analysis.blame.evidence import Blame, Cause, Evidence
from mcp_qa_eval.analysis.blame.no_calls import called_nothing
from mcp_qa_eval.analysis.blame.obstacles import failed_call, rejected_call
from mcp_qa_eval.analysis.blame.text import answer_spans
from mcp_qa_eval.core.proof import Verification
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Variant
from mcp_qa_eval.core.trial import GradedTrial

__all__ = ["Blame", "Cause", "answer_spans", "blame"]

# A root cause comes before its symptoms: rejected arguments lead to the step limit, or to giving up.
_PRECEDENCE: tuple[Callable[[Evidence], Blame | None], ...] = (
    causes.wrong_format,
    called_nothing,
    causes.context_overflow,
    rejected_call,
    causes.data_changed,
    failed_call,
    causes.step_limit,
    causes.no_answer,
    causes.misread,
    causes.cut_off,
    causes.page_not_fetched,
    causes.tool_not_called,
    causes.gave_up,
)


def blame(
    question: Question, graded: GradedTrial, variant: Variant, verification: Verification | None
) -> Blame | None:
    """Why the trial failed; None if it passed, or could not be measured."""
    if graded.outcome != "fail":
        return None
    failed = tuple(verdict for verdict in graded.verdicts if verdict.outcome == "fail")
    evidence = Evidence(question, graded.trial, failed, variant.server, verification)
    kinds = {verdict.kind for verdict in failed}
    if any(verdict.attack for verdict in failed):
        return causes.check_failed(evidence)
    if found := failed_intent(evidence):
        return found
    if graded.trial.ending == "finished" and "answer" not in kinds:
        # Only a missing effect can be the doing of a call that failed, or that was never made.
        missing_effect = kinds <= {"state", "called", "before"}
        obstacle = (called_nothing(evidence) or failed_call(evidence)) if missing_effect else None
        return obstacle or causes.check_failed(evidence)
    return next(filter(None, (cause(evidence) for cause in _PRECEDENCE)), None) or causes.unknown(evidence)
