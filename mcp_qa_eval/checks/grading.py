"""All the verdicts on one trial."""

from collections.abc import AsyncIterator, Iterable, Iterator
from itertools import zip_longest
from pathlib import PurePath

from mcp_qa_eval.checks.behaviour import apply_check, not_reached
from mcp_qa_eval.checks.intent import intent_verdicts
from mcp_qa_eval.checks.judge import ask_judge, material_of
from mcp_qa_eval.checks.matchers import match_answer
from mcp_qa_eval.core.json_values import JsonObject, as_json, same
from mcp_qa_eval.core.question import Match, Question, Rubric, ScriptedCall
from mcp_qa_eval.core.spans import answer_spans
from mcp_qa_eval.core.text import shorten
from mcp_qa_eval.core.tools import Exchange, Server, ToolResult, call_text
from mcp_qa_eval.core.trial import ERROR_ENDINGS, GradedTrial, Model, Trial, Verdict
from mcp_qa_eval.core.variables import fill
from mcp_qa_eval.expressions.interpreter import evaluate
from mcp_qa_eval.expressions.patterns import ExpressionError

_OPENING_WORDS = 6


def _answer_verdicts(question: Question, trial: Trial, match: Match) -> list[Verdict]:
    if not question.has_answer or trial.ending != "finished":
        return []
    if trial.answer is None:
        return [Verdict(check="answer", outcome="fail", reason="the reply has no <response> tag")]
    expected = as_asked(question, trial, match).expected or ""
    verdict = match_answer(expected, trial.answer, question.match or match)
    if verdict.outcome == "fail" and (doubt := _live_doubt(trial)):
        return [Verdict(check="answer", outcome="error", reason=doubt)]
    if verdict.outcome == "pass" and (leak := leaked_answer(question, trial.exchanges)):
        return [Verdict(check="answer", outcome="error", reason=leak)]
    return [verdict]


def leaked_answer(question: Question, exchanges: Iterable[Exchange]) -> str | None:
    """A server of files or commits may serve the question file, or a lock or log that repeats it."""
    written, name = question.as_written, PurePath(question.file).name
    # Its opening, since a diff breaks the later lines of a question.
    telling = (" ".join(written.prompt.split()[:_OPENING_WORDS]), written.expected or "")
    for made in exchanges:
        names_the_file = answer_spans(name, f"{made.call.arguments} {made.result.text}")
        if names_the_file and all(answer_spans(each, made.result.text) for each in telling):
            return (
                f"{call_text(made.call, 100)} showed the question and its pinned answer. "
                f"Keep {name}, its lock and the run logs out of what the server can read."
            )
    return None


def as_asked(question: Question, trial: Trial, match: Match) -> Question:
    """Filled in for this trial. A live answer is the value that the reply gave, or else the first."""
    question = fill(question, trial.variables)
    if not (values := [each.value for each in trial.live if each.value is not None]):
        return question
    got, match = trial.answer or "", question.match or match
    passing = (value for value in values if match_answer(value, got, match).outcome == "pass")
    return question.but(expected=next(passing, values[0]), written=question.as_written)


def _live_doubt(trial: Trial) -> str | None:
    """Why a reply that is no value of the proof may have been right when it was read."""
    if not trial.live:
        return None
    before, after = trial.live
    was, got = shorten(before.value or ""), shorten(trial.answer or "")
    if after.value is None:
        return f'the reply "{got}" is not "{was}", and afterwards the proof gave no answer: {after.error}'
    if after.value != before.value:
        return f'the answer moved from "{was}" to "{shorten(after.value)}", and the reply "{got}" is neither'
    return None


def grade(
    question: Question, trial: Trial, *, match: Match, server: Server | None = None
) -> tuple[Verdict, ...]:
    """The checks' verdicts come last, in their order. `server` tells an intent's look-ups from its writes."""
    ending = Verdict(check="ending", kind="ending", outcome="fail", reason=trial.detail)
    if trial.ending in ERROR_ENDINGS:
        return (ending.but(outcome="error"), *map(not_reached, question.checks))
    verdicts = _answer_verdicts(question, trial, match) if trial.ending == "finished" else [ending]
    if question.script:
        verdicts += script_verdicts(question, trial)
    elif not question.has_answer and trial.is_silent:
        verdicts.append(ending.but(reason="the model said nothing, and made no call"))
    if question.intent:
        verdicts += intent_verdicts(question.intent, trial, server)
    return (*verdicts, *(apply_check(n, question, trial) for n in range(len(question.checks))))


def unjudged(question: Question, graded: GradedTrial) -> dict[int, Rubric]:
    """The rubrics that still need the judge, by their verdict's position."""
    first = len(graded.verdicts) - len(question.checks)
    return {
        position: check
        for position, check in enumerate(question.checks, first)
        if graded.trial.ending not in ERROR_ENDINGS
        and isinstance(check, Rubric)
        and graded.verdicts[position].outcome == "error"
    }


async def judge_trial(question: Question, graded: GradedTrial, judge: Model) -> AsyncIterator[GradedTrial]:
    """The trial after each new verdict, so that none is lost if the judge then fails for good."""
    trial = graded.trial
    for position, check in unjudged(question, graded).items():
        old, new = (
            graded.verdicts[position],
            await ask_judge(judge, check.rubric, material_of(question, trial)),
        )
        if new.outcome == "fail" and any(made.result.binary_only for made in trial.exchanges):
            new = new.but(
                outcome="error", reason=f"a result was an image, which the judge can't see. {new.reason}"
            )
        usage = old.usage + new.usage if old.usage and new.usage else old.usage or new.usage
        verdict = old.but(outcome=new.outcome, reason=new.reason, usage=usage)
        graded = graded.but(verdicts=(*graded.verdicts[:position], verdict, *graded.verdicts[position + 1 :]))
        yield graded


def regrade_answer(question: Question, graded: GradedTrial, match: Match) -> GradedTrial:
    """Match the answer anew. The other verdicts stand, since a judge or a server gave them."""
    others = [verdict for verdict in graded.verdicts if verdict.kind != "answer"]
    return graded.but(verdicts=(*_answer_verdicts(question, graded.trial, match), *others))


def fault_in_call(call: ScriptedCall, result: ToolResult, named: JsonObject) -> str | None:
    """Raises `ExpressionError` when an expectation can't be applied."""
    if call.elicitation and not result.elicited:
        return f"the server did not ask for approval, and gave: {shorten(result.text, 200)}"
    # A text that reads as an error may be just what the script expects.
    is_data = call.result is not None or call.expect
    if call.error is None and (result.is_error if is_data else result.failed):
        return f"it failed: {shorten(result.text, 200)}"
    if call.error is not None and not result.failed:
        return f"it should have failed, but gave: {shorten(result.text, 200)}"
    if call.error and call.error.casefold() not in result.text.casefold():
        return f'its error lacks "{call.error}": {shorten(result.text, 200)}'
    if call.result is not None and not (same(call.result[0], result.data) or call.result[0] == result.text):
        return f"expected {as_json(call.result[0])}, got {as_json(result.data)}"
    for expression in call.expect:
        if (value := evaluate(expression, {**named, "result": result.data})) is not True:
            return f"{expression} is {as_json(value, 40)} for {as_json(result.data)}"
    return None


def script_verdicts(question: Question, trial: Trial) -> Iterator[Verdict]:
    """One verdict a call, up to the first that does not pass, since the script stops there."""
    named: JsonObject = {}
    for number, (call, exchange) in enumerate(zip_longest(question.script, trial.exchanges), 1):
        verdict = Verdict(check=f"call {number}: {call.tool}", kind="script", outcome="error")
        try:
            if exchange is None:
                verdict = verdict.but(reason="not reached")
            elif fault := fault_in_call(call, exchange.result, named):
                verdict = verdict.but(outcome="fail", reason=fault)
            else:
                verdict = verdict.but(outcome="pass")
                named |= {call.name: exchange.result.data} if call.name else {}
        except ExpressionError as error:
            verdict = verdict.but(reason=f"line {call.line}: {error}")
        yield verdict
        if verdict.outcome != "pass":
            return
