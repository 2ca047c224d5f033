"""A run's failures, grouped by the one change that each calls for."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from mcp_qa_eval.analysis.results import QuestionResult
from mcp_qa_eval.analysis.trial_result import TrialResult


class Fix(NamedTuple):
    example: TrialResult
    trials: int
    questions: tuple[QuestionResult, ...]


def rank_fixes(questions: Sequence[QuestionResult]) -> list[Fix]:
    """The one behind the most failed trials first."""
    alike: defaultdict[tuple[str | None, str], list[TrialResult]] = defaultdict(list)
    for question in questions:
        for trial in question.trials:
            if trial.outcome == "fail":
                alike[trial.cause, trial.fix].append(trial)
    at = {question.position: question for question in questions}
    fixes = (
        Fix(trials[0], len(trials), tuple(at[n] for n in dict.fromkeys(t.key.question for t in trials)))
        for trials in alike.values()
    )
    return sorted(fixes, key=lambda fix: -fix.trials)
