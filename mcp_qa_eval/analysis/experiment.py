"""Designs and judges the test of new descriptions: which questions are held out, and what is a gain."""

from collections.abc import Sequence
from typing import NamedTuple

from mcp_qa_eval.analysis.effort import found_nothing
from mcp_qa_eval.core.question import Question
from mcp_qa_eval.core.text import folded
from mcp_qa_eval.core.tools import Server
from mcp_qa_eval.core.trial import Trial
from mcp_qa_eval.results.comparison import ALPHA, Comparison
from mcp_qa_eval.results.questions import QuestionResult
from mcp_qa_eval.results.run import RunResult
from mcp_qa_eval.results.statistics import Share, stratified_p_value

FEWEST_QUESTIONS = 4
FEWEST_REPEATS = 4
"""With fewer, curing one question that always failed could be chance."""
MOST_REPEATS = 10


class Split(NamedTuple):
    tuning: list[QuestionResult]
    held_out: list[QuestionResult]


def without_twins(questions: Sequence[Question]) -> list[Question]:
    """A question is not held out if the writer has seen its twin."""
    first: dict[str, Question] = {}
    for question in questions:
        first.setdefault(folded(question.prompt), question)
    return list(first.values())


def took_a_detour(trial: Trial, server: Server) -> bool:
    return any(not made.succeeded or found_nothing(made, server) for made in trial.exchanges)


def _failing(result: RunResult) -> list[QuestionResult]:
    """No description cures an answer that differs in form alone."""
    return [
        each for each in result.questions if any(t.outcome == "fail" and not t.near_miss for t in each.trials)
    ]


def has_room(attempt: RunResult, first: RunResult) -> bool:
    """Whether a try left some of the kind of trouble that the first run was split by."""
    return bool(_failing(attempt) if len(_failing(first)) >= 2 else troubled(attempt))


def troubled(result: RunResult) -> list[QuestionResult]:
    """Those that failed. If fewer than two did, those with a detour too."""
    failing = _failing(result)
    if len(failing) >= 2:
        return failing
    server = result.run.header.variants[0].server
    detoured = {each.key.question for each in result.run.trials() if took_a_detour(each.trial, server)}
    return [each for each in result.questions if each.position in detoured or each in failing]


def split(questions: Sequence[QuestionResult], in_trouble: Sequence[QuestionResult]) -> Split:
    """Dealt in turn, with alike troubles side by side, so that a fault shows in both parts if it can."""

    def likeness(question: QuestionResult) -> tuple[object, ...]:
        failed = [trial for trial in question.trials if trial.outcome == "fail"]
        blamed = min(((trial.blamed_tools[:1], trial.cause or "") for trial in failed), default=((), ""))
        return not failed, blamed, question.position

    positions = {each.position for each in in_trouble}
    dealt = [
        *sorted(in_trouble, key=likeness),
        *(each for each in questions if each.position not in positions),
    ]
    return Split(*(sorted(dealt[first::2], key=lambda each: each.position) for first in (0, 1)))


def repeats_needed(held_out: Sequence[QuestionResult]) -> int:
    """The fewest with which curing these would be beyond chance."""
    for repeats in range(FEWEST_REPEATS, MOST_REPEATS):
        before = [Share(round(repeats * (each.share.rate or 0)), repeats) for each in held_out]
        cured = [(share, Share(repeats, repeats)) for share in before]
        if all(each.share.rate == 1 for each in held_out) or stratified_p_value(cured) < ALPHA:
            return repeats
    return MOST_REPEATS


def is_a_gain(comparison: Comparison) -> bool:
    if comparison.difference > 0 and comparison.on_these_questions.significant:
        return True
    savings = [each.growth < 0 and each.beyond_noise for each in comparison.effort]
    return comparison.difference >= 0 and bool(savings) and all(savings)
