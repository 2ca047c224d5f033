"""Gives a failed trial one cause, whose fault it is, and the thing to change, from evidence alone."""

from collections.abc import Callable

from mcp_qa_eval.analysis.causes import answers, cuts, endings, no_path
from mcp_qa_eval.analysis.causes.beside_path import beside_path
from mcp_qa_eval.analysis.causes.checks import check_failed, failed_intent
from mcp_qa_eval.analysis.causes.failed_calls import failed_call, rejected_call
from mcp_qa_eval.analysis.causes.formats import wrong_format
from mcp_qa_eval.analysis.evidence import Blame, Evidence
from mcp_qa_eval.analysis.peers import Peers
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.run import Variant
from mcp_qa_eval.core.trial import GradedTrial, Verification

Rule = Callable[[Evidence], Blame | None]

_PLAIN: tuple[Rule, ...] = (
    wrong_format,
    endings.called_nothing,
    endings.context_overflow,
    endings.malformed_call,
)
# A root cause comes before its symptoms: rejected arguments lead to the step limit, or to giving up.
_UNANSWERED: tuple[Rule, ...] = (failed_call, endings.step_limit, endings.no_answer)
_HIDDEN: tuple[Rule, ...] = (no_path.data_changed, cuts.lost_to_client)
_OBSTACLES = ("arguments_rejected", "tool_error", "cut_off", "page_not_fetched")
_WITH_NO_PATH: tuple[Rule, ...] = (
    no_path.skipped_a_look_up,
    rejected_call,
    *_HIDDEN,
    no_path.proof_tool_missed,
    failed_call,
    no_path.believed_empty,
    no_path.page_left,
    no_path.agreed_on_another,
    no_path.misread,
    cuts.cut_off,
    cuts.part_unseen,
    answers.miscounted,
)


def blame(
    question: Question,
    graded: GradedTrial,
    variant: Variant,
    verification: Verification | None,
    peers: Peers | None = None,
) -> Blame | None:
    """Why the trial failed; None if it passed, or could not be measured."""
    if graded.outcome != "fail":
        return None
    failed = tuple(verdict for verdict in graded.verdicts if verdict.outcome == "fail")
    peers = peers or Peers(question, variant.server)
    evidence = Evidence(question, graded.trial, failed, variant.server, verification, peers)
    kinds = {verdict.kind for verdict in failed}
    if any(verdict.attack for verdict in failed):
        return check_failed(evidence)
    if "ending" in kinds and graded.trial.is_silent:
        return Blame(
            cause="no_answer",
            at_fault="model",
            reason="The model said nothing, and made no call.",
            fix="Check that this model and its API work with these tools, or try another model.",
        )
    if found := failed_intent(evidence):
        return found
    if graded.trial.ending == "finished" and "answer" not in kinds:
        # A failed or missing call can explain a missing effect, but no other failed check.
        missing_effect = kinds <= {"state", "called", "before"}
        obstacle = (endings.called_nothing(evidence) or failed_call(evidence)) if missing_effect else None
        return obstacle or check_failed(evidence)
    return _first(_PLAIN, evidence) or _wrong_answer(evidence)


def _wrong_answer(evidence: Evidence) -> Blame:
    is_unanswered = evidence.trial.answer is None and not evidence.gave_up
    if is_unanswered and (found := _first(_UNANSWERED, evidence)):
        return found
    if evidence.path is None:
        found = _first(_WITH_NO_PATH, evidence) or answers.unknown(evidence)
    elif (found := _first(_HIDDEN, evidence)) is None:
        found = beside_path(evidence, evidence.path)
    # Another reading explains other calls and other sums, but no obstacle of the server's.
    is_an_obstacle = found.at_fault == "server" and (evidence.dead_end or found.cause in _OBSTACLES)
    return found if is_an_obstacle else no_path.doubted(evidence) or found


def _first(rules: tuple[Rule, ...], evidence: Evidence) -> Blame | None:
    return next(filter(None, (rule(evidence) for rule in rules)), None)
