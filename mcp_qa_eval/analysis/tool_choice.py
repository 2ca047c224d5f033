"""How well one variant chose among tools and skills, over its graded intents."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, get_args

from mcp_qa_eval.checks.intent import NO_TOOL, SKILL_PREFIX, Choice
from mcp_qa_eval.core.question import Intent
from mcp_qa_eval.results.questions import VariantResult
from mcp_qa_eval.results.run import Accuracy, ConfusedPair, OptionScore, ToolChoice
from mcp_qa_eval.results.scores import Share


class _Graded(NamedTuple):
    intent: Intent
    choice: Choice
    passed: bool


def measure_choice(result: VariantResult) -> ToolChoice | None:
    """None when no intent was graded."""
    graded = [
        _Graded(intent, trial.choice, trial.outcome == "pass")
        for question in result.questions
        if (intent := question.case.intent)
        for trial in question.trials
        if trial.choice
    ]
    if not graded:
        return None
    choices = [each.choice for each in graded]
    cells = Counter((choice.expected, choice.chosen) for choice in choices)
    names = sorted(
        {name for cell in cells for name in cell}, key=lambda n: (n == NO_TOOL, n.startswith(SKILL_PREFIX), n)
    )
    matrix = tuple(tuple(cells[expected, chosen] for chosen in names) for expected in names)
    kinds = get_args(Intent.model_fields["kind"].annotation)
    of_kind = {kind: [each for each in graded if each.intent.kind == kind] for kind in kinds}
    return ToolChoice(
        variant=result.variant.name,
        options=tuple(
            OptionScore(name, Share(row[n], sum(other[n] for other in matrix)), Share(row[n], sum(row)))
            for n, (name, row) in enumerate(zip(names, matrix, strict=True))
        ),
        matrix=matrix,
        confused=tuple(ConfusedPair(*cell, n) for cell, n in cells.most_common() if cell[0] != cell[1]),
        overall=_accuracy(graded),
        by_kind={kind: _accuracy(found) for kind, found in of_kind.items() if found},
        not_held_out=_accuracy([each for each in graded if not each.intent.held_out]),
        held_out=_accuracy([each for each in graded if each.intent.held_out]),
        arguments=_share(choice.arguments_fit for choice in choices),
        recovery=_share(choice.recovered for choice in choices),
        needless_calls=sum(len(choice.needless) for choice in choices),
        needless_trials=_share(bool(choice.needless) for choice in choices),
    )


def _accuracy(graded: Sequence[_Graded]) -> Accuracy:
    return Accuracy(_share(each.choice.right for each in graded), _share(each.passed for each in graded))


def _share(results: Iterable[bool | None]) -> Share:
    known = [result for result in results if result is not None]
    return Share(sum(known), len(known))
