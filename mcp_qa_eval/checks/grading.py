"""All the verdicts on one trial."""

from mcp_qa_eval.checks.behaviour import apply_check, not_reached
from mcp_qa_eval.checks.intent import intent_verdicts
from mcp_qa_eval.checks.matchers import match_answer
from mcp_qa_eval.checks.script import script_verdicts
from mcp_qa_eval.core.case import Match
from mcp_qa_eval.core.conversation import Model
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.tools import Server
from mcp_qa_eval.core.trial import ERROR_ENDINGS, GradedTrial, Trial, Verdict


def _answer_verdicts(question: Question, trial: Trial, match: Match) -> list[Verdict]:
    if question.expected is None or trial.ending != "finished":
        return []
    if trial.answer is None:
        return [Verdict(check="answer", outcome="fail", reason="the reply has no <response> tag")]
    return [match_answer(question.expected, trial.answer, question.match or match)]


async def grade(
    question: Question,
    trial: Trial,
    *,
    match: Match,
    judge: Model | None = None,
    server: Server | None = None,
) -> tuple[Verdict, ...]:
    """`server` tells an intent's look-ups from its writes."""
    ending = Verdict(check="ending", kind="ending", outcome="fail", reason=trial.detail)
    if trial.ending in ERROR_ENDINGS:
        return (ending.but(outcome="error"), *map(not_reached, question.checks))
    verdicts = _answer_verdicts(question, trial, match) if trial.ending == "finished" else [ending]
    if question.script:
        verdicts += script_verdicts(question, trial)
    if question.intent:
        verdicts += intent_verdicts(question.intent, trial, server)
    verdicts += [await apply_check(n, question, trial, judge) for n in range(len(question.checks))]
    return tuple(verdicts)


def regrade_answer(question: Question, graded: GradedTrial, match: Match) -> GradedTrial:
    """Match the answer anew. The other verdicts stand, since a judge or a server gave them."""
    others = [verdict for verdict in graded.verdicts if verdict.kind != "answer"]
    return graded.but(verdicts=(*_answer_verdicts(question, graded.trial, match), *others))
